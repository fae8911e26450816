"""The loops around the matrix product that finds each point's nearest centre.

Points are the columns of a matrix, as Arrow's columns stacked give them.
"""

import numpy as np
from numpy.typing import NDArray

from scaleprep.kernels import Floats, kernel

Labels = NDArray[np.int64]


@kernel("f8[,] f8[] i8[]! f8[]!")
def least_rows(scores: Floats, added: Floats, labels: Labels, least: Floats) -> None:
    """For each column, the first row whose score plus its `added` is least, and that sum."""
    least[:] = np.inf
    labels[:] = 0
    for row in range(len(scores)):
        own, extra = scores[row], added[row]
        for i in range(len(least)):
            score = own[i] + extra
            better = score < least[i]
            labels[i] = row if better else labels[i]
            least[i] = score if better else least[i]


@kernel("f8[,] i8[] f8[] f8[,]!")
def add_by_label(points: Floats, labels: Labels, weights: Floats, sums: Floats) -> None:
    """Add each point to its label's column of `sums`. No weights means all are 1."""
    for feature in range(len(points)):
        own, into = points[feature], sums[feature]
        for i in range(len(labels)):
            into[np.uint64(labels[i])] += own[i] * (weights[i] if len(weights) else 1.0)
