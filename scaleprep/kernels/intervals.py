"""The intervals with the fewest misclassified rows, by dynamic programming."""

import numpy as np

from scaleprep.kernels import Ints, kernel


@kernel("i8[,] i8")
def best_intervals(counts: Ints, most: int) -> Ints:
    """Where each interval but the first starts, for as few as do best. `counts` is [cell, class].

    `right[j, c]` is the most rows so far that j + 1 intervals get right, if the last says class c.
    """
    right, starts = (
        np.zeros((most, counts.shape[1]), np.int64),
        np.zeros((most, counts.shape[1]), np.int32),
    )
    best, last_starts = np.zeros(most, np.int64), np.zeros((len(counts), most), np.int32)
    for cell in range(len(counts)):
        for j in range(most - 1, -1, -1):
            fewer = best[j - 1] if j else -1
            for label in range(counts.shape[1]):
                if fewer > right[j, label]:
                    right[j, label], starts[j, label] = fewer, cell
                right[j, label] += counts[cell, label]
                if right[j, label] > best[j] or not label:
                    best[j], last_starts[cell, j] = right[j, label], starts[j, label]
    j = 0
    while best[j] < best[most - 1]:
        j += 1
    found, end = np.empty(j, np.int64), len(counts)
    for interval in range(j, 0, -1):
        found[interval - 1] = end = last_starts[end - 1, interval]
    return found
