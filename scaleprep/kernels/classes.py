"""Sums for each class. A negative label is no class."""

import numpy as np
from numpy.typing import NDArray

from scaleprep.kernels import Bytes, Floats, Ints, kernel, summing_helper
from scaleprep.kernels.hashes import Codes
from scaleprep.kernels.words import fill_nulls

_CHUNK = 2048
_PAIRED = 4096
Places = NDArray[np.uint16]


@kernel("i4[] i4[] i4[] i8[,]!")
def cross_count(places: Codes, codes: Codes, labels: Codes, table: Ints) -> None:
    """Count each row under its label and the code at its place. The last row takes no code."""
    for i in range(len(labels)):
        if labels[i] >= 0:
            table[codes[np.uint32(places[i])], np.uint32(labels[i])] += 1


@kernel("i4[] i8")
def occurring(places: Codes, size: int) -> NDArray[np.bool_]:
    seen = np.zeros(size, np.bool_)
    for place in places:
        seen[np.uint32(place)] = True
    return seen


@kernel("i4[] i8")
def in_runs(labels: Codes, classes: int) -> tuple[Places, Ints]:
    """For each chunk of rows, their order by class, and where each class's run starts in that."""
    order = np.empty(len(labels), np.uint16)
    starts = np.zeros((-(-len(labels) // _CHUNK), classes + 3), np.int64)
    for chunk, own in enumerate(starts):
        part, places = labels[chunk * _CHUNK :][:_CHUNK], order[chunk * _CHUNK :]
        for label in part:
            own[label + 3] += 1
        for label in range(classes + 2):
            own[label + 1] += own[label]
        for row, label in enumerate(part):
            places[own[label + 2]] = row
            own[label + 2] += 1
    return order, starts


@summing_helper
def _add(values: Floats, pivot: float, sums: Floats) -> None:
    count, total, squares = 0.0, 0.0, 0.0
    for i in range(len(values)):
        finite = abs(values[i]) < np.inf
        gap = values[i] - pivot if finite else 0.0
        count, total, squares = count + (1.0 if finite else 0.0), total + gap, squares + gap * gap
    sums[0], sums[2], sums[3] = sums[0] + count, sums[2] + total, sums[3] + squares


@kernel("f8[] u1[] u2[] i8[,]")
def class_moments(values: Floats, validity: Bytes, order: Places, starts: Ints) -> Floats:
    """A row for each class: the count of its finite values, their mean as a pivot and an offset,
    and their sum of squares about that."""
    filled, run, moments = np.empty(_CHUNK), np.empty(_CHUNK), np.zeros((starts.shape[1] - 3, 4))
    for chunk in range(len(starts)):
        own, places = values[chunk * _CHUNK :][:_CHUNK], order[chunk * _CHUNK :]
        if len(validity):
            for i in range(len(own)):
                filled[i] = own[i]
            own = filled[: len(own)]
            fill_nulls(validity, chunk * _CHUNK, np.nan, own)
        for i in range(len(own)):
            run[i] = own[places[i]]
        for label, sums in enumerate(moments):
            part = run[starts[chunk, label + 1] : starts[chunk, label + 2]]
            for value in part[: len(part) * (sums[0] == 0)]:
                sums[1] = value if abs(value) < np.inf else sums[1]
            _add(part, sums[1], sums)
    for sums in moments:
        if sums[0]:
            sums[2], sums[3] = sums[2] / sums[0], max(sums[3] - sums[2] ** 2 / sums[0], 0)
    return moments


@kernel("u1[,] i8[] i8[] i8[,]!")
def count_pairs(codes: Bytes, chosen: Ints, starts: Ints, table: Ints) -> None:
    """Cross some rows of `codes` with all of them.

    Row i's codes have the table's columns from `starts[i]`. The chosen ones' have its lines.
    """
    lines, cells = np.empty(_PAIRED, np.uint32), table.ravel()
    for chunk in range(0, codes.shape[1], _PAIRED):
        first = 0
        for one in chosen:
            own = codes[one, chunk : chunk + _PAIRED]
            for i in range(len(own)):
                lines[i] = (first + own[i]) * table.shape[1]
            for other in range(len(codes)):
                theirs, into = codes[other, chunk:], cells[starts[other] :]
                for i in range(len(own)):
                    into[np.uint64(lines[i]) + np.uint64(theirs[i])] += 1
            first += starts[one + 1] - starts[one]
