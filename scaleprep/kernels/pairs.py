"""Sums over the rows in which both columns of a pair have a value."""

import numpy as np

from scaleprep.kernels import Floats, Ints, kernel, summing_helper
from scaleprep.kernels.hashes import Codes


@summing_helper
def _zero_gaps(values: Floats) -> tuple[float, float, float]:
    count, total, squares = 0.0, 0.0, 0.0
    for row in range(len(values)):
        present = abs(values[row]) < np.inf
        value = values[row] if present else 0.0
        values[row] = value
        count += 1.0 if present else 0.0
        total += value
        squares += value * value
    return count, total, squares


@kernel("f8[,]! f8[,]! f8[,,]!")
def set_gaps_aside(matrix: Floats, totals: Floats, lost: Floats) -> None:
    """Put 0 for what is not finite, and add up each column's count, sum and sum of squares.

    `lost[j, i]` takes those of column i over the rows in which column j has a gap.
    """
    columns, rows = matrix.shape
    for j in range(columns):
        for row in range(rows):
            if not abs(matrix[j, row]) < np.inf:
                for i in range(columns):
                    value = matrix[i, row]
                    if abs(value) < np.inf:
                        lost[j, i, 0] += 1
                        lost[j, i, 1] += value
                        lost[j, i, 2] += value * value
    for i in range(columns):
        count, total, squares = _zero_gaps(matrix[i])
        totals[i, 0] += count
        totals[i, 1] += total
        totals[i, 2] += squares


@kernel("i4[] i4[] i8[,]!")
def count_pairs(left: Codes, right: Codes, counts: Ints) -> None:
    for row in range(len(left)):
        counts[np.uint64(left[row]), np.uint64(right[row])] += 1


@summing_helper
def _dot(left: Codes, right: Codes, left_scores: Floats, right_scores: Floats) -> float:
    total = 0.0
    for row in range(len(left)):
        total += left_scores[np.uint64(left[row])] * right_scores[np.uint64(right[row])]
    return total


@kernel("i4[] i4[] f8[] f8[]")
def sum_products(left: Codes, right: Codes, left_scores: Floats, right_scores: Floats) -> float:
    return _dot(left, right, left_scores, right_scores)
