"""Sums for each value of a column, and the maps that encode values."""

import numpy as np
from numpy.typing import NDArray

from scaleprep.kernels import Floats, kernel
from scaleprep.kernels.hashes import Codes


@kernel("i4[] i4[] i4[] f8[] f8[,,]!")
def add_by_value(codes: Codes, folds: Codes, labels: Codes, weights: Floats, cells: Floats) -> None:
    """Count each row under its code + 1, fold and label, unless the label is -1.

    Weights, if there are any, are summed in the place after the label's.
    """
    for i in range(len(codes)):
        if labels[i] >= 0:
            value, fold, label = np.uint64(codes[i] + 1), np.uint64(folds[i]), labels[i]
            cells[value, fold, np.uint64(label)] += 1
            if len(weights):
                cells[value, fold, np.uint64(label + 1)] += weights[i]


@kernel("i4[] i4[] f8[,,] f8[,]!")
def look_up(codes: Codes, folds: Codes, table: Floats, out: Floats) -> None:
    """A column of `out` for each row, from its code's and fold's entry. No folds means fold 0."""
    for i in range(len(codes)):
        value, fold = np.uint64(codes[i]), np.uint64(folds[i] if len(folds) else 0)
        for output in range(len(out)):
            out[output, i] = table[value, fold, output]


@kernel("f8[] i2[] f8[,] f8[]!")
def interpolate(values: Floats, below: NDArray[np.int16], knots: Floats, out: Floats) -> None:
    """Map values to shares, given how many knots are below each.

    A knot is a value, and the shares just before it, at it and just after it.
    """
    for i in range(len(values)):
        value, at = values[i], np.uint64(min(below[i], len(knots) - 1))
        if value != value:
            out[i] = value
        elif value > knots[at, 0]:
            out[i] = 1.0
        elif value == knots[at, 0]:
            out[i] = knots[at, 2]
        elif at == 0:
            out[i] = 0.0
        else:
            left = at - np.uint64(1)
            part = (value - knots[left, 0]) / (knots[at, 0] - knots[left, 0])
            out[i] = min(knots[left, 3] + part * (knots[at, 1] - knots[left, 3]), knots[at, 1])
