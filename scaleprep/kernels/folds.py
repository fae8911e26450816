"""Rows folded into their groups, which are numbered from 0. NaN stands for a missing number."""

import numpy as np

from scaleprep.kernels import Floats, Ints, kernel
from scaleprep.kernels.hashes import Codes


@kernel("i8[] i8")
def renumbered(codes: Ints, bound: int) -> tuple[Codes, Ints]:
    """Codes below a small bound, numbered as they appear, and the first row of each."""
    numbers, groups = np.full(bound, -1, np.int32), np.empty(len(codes), np.int32)
    firsts, count = np.empty(min(bound, len(codes)), np.int64), 0
    for i in range(len(codes)):
        code = np.uint64(codes[i])
        if numbers[code] < 0:
            numbers[code], firsts[count] = count, i
            count += 1
        groups[i] = numbers[code]
    return groups, firsts[:count]


@kernel("i8[] i8")
def sorted_by_group(groups: Ints, count: int) -> tuple[Ints, Ints]:
    """The rows of each group in turn, and the bounds between the groups."""
    bounds, rows = np.zeros(count + 2, np.int64), np.empty(len(groups), np.int64)
    for group in groups:
        bounds[np.uint64(group + 2)] += 1
    for group in range(count + 1):
        bounds[group + 1] += bounds[group]
    for i in range(len(groups)):
        at = np.uint64(groups[i] + 1)
        rows[np.uint64(bounds[at])] = i
        bounds[at] += 1
    return rows, bounds[:-1]


@kernel("i4[] i8 i8[]")
def whole_sums(groups: Codes, count: int, numbers: Ints) -> Ints:
    sums = np.zeros(count, np.int64)
    for i in range(len(groups)):
        sums[np.uint64(groups[i])] += numbers[i]
    return sums


@kernel("i4[] i8 f8[]")
def counts_and_sums(groups: Codes, count: int, numbers: Floats) -> Floats:
    cells = np.zeros((count, 2))
    for i in range(len(groups)):
        at, present = np.uint64(groups[i]), numbers[i] == numbers[i]
        cells[at, 0] += present
        cells[at, 1] += numbers[i] if present else 0.0
    return cells


@kernel("i4[] i8 f8[] f8")
def extremes(groups: Codes, count: int, numbers: Floats, sign: float) -> Floats:
    """The greatest of each group or, if the sign is -1, the least."""
    best, bottomless = np.full(count, -np.inf), False
    for i in range(len(groups)):
        at, number = np.uint64(groups[i]), numbers[i] * sign
        best[at] = number if number > best[at] else best[at]
        bottomless |= number == -np.inf
    for group in range(count):
        best[group] = np.nan if best[group] == -np.inf else best[group]
    for i in range(len(groups) * bottomless):
        if numbers[i] * sign == -np.inf and best[groups[i]] != best[groups[i]]:
            best[groups[i]] = -np.inf
    best *= sign
    return best


@kernel("i4[] i8 i8[] b1[]")
def least_rows(groups: Codes, count: int, ranks: Ints, skipped: np.ndarray) -> Ints:
    """The first row of least rank in each group, or -1."""
    rows, best = np.full(count, -1, np.int64), np.empty(count, np.int64)
    for i in range(len(groups)):
        at = np.uint64(groups[i])
        if not skipped[i] and (rows[at] < 0 or ranks[i] < best[at]):
            rows[at], best[at] = i, ranks[i]
    return rows


@kernel("i4[] i8 i8[] f8[] f8[]")
def pooled(
    groups: Codes, count: int, sizes: Ints, means: Floats, squares: Floats
) -> tuple[Ints, Floats, Floats]:
    """Each group's size, mean and sum of squares about that, from those of its parts.

    The mean is found as a gap from the first part's, so that equal values have no spread at all.
    """
    total, mean, square = np.zeros(count, np.int64), np.zeros(count), np.zeros(count)
    gaps = np.zeros(count)
    for i in range(len(groups)):
        at = np.uint64(groups[i])
        if sizes[i]:
            if not total[at]:
                mean[at] = means[i]
            total[at] += sizes[i]
            gaps[at] += sizes[i] * (means[i] - mean[at])
    for group in range(count):
        mean[group] += gaps[group] / max(total[group], 1)
    for i in range(len(groups)):
        at = np.uint64(groups[i])
        if sizes[i]:
            square[at] += squares[i] + sizes[i] * (means[i] - mean[at]) ** 2
    return total, mean, square
