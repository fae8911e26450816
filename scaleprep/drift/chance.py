"""How likely a difference is if both tables' rows come from one distribution.

Each figure errs on the high side, however few the rows, so that chance seldom raises an alarm.
"""

import math

import numpy as np

from scaleprep.kernels import Ints


def of_shares(hits_a: int, rows_a: int, hits_b: int, rows_b: int) -> float:
    """A bound on twice the smaller tail of Fisher's exact test."""
    if hits_a * rows_b == hits_b * rows_a:
        return 1.0
    if hits_a * rows_b < hits_b * rows_a:
        return of_shares(hits_b, rows_b, hits_a, rows_a)
    here = _ways(rows_a, hits_a) + _ways(rows_b, hits_b) - _ways(rows_a + rows_b, hits_a + hits_b)
    # Later terms fall off faster than this ratio of the first two.
    ratio = (rows_a - hits_a) * hits_b / ((hits_a + 1) * (rows_b - hits_b + 1))
    return min(1.0, 2 * math.exp(here) / (1 - ratio))


def _ways(count: int, chosen: int) -> float:
    return math.lgamma(count + 1) - math.lgamma(chosen + 1) - math.lgamma(count - chosen + 1)


def of_bins(a: Ints, b: Ints) -> float:
    """The bin that differs most surely, allowing for the number of bins."""
    rows_a, rows_b = int(a.sum()), int(b.sum())
    each = [of_shares(x, rows_a, y, rows_b) for x, y in zip(a.tolist(), b.tolist(), strict=True)]
    return min(1.0, len(each) * min(each))


def of_distance(distance: float, rows_a: int, rows_b: int) -> float:
    """The first term of Kolmogorov's series, which is more than the whole."""
    return min(1.0, 2 * math.exp(-2 * distance**2 * rows_a * rows_b / (rows_a + rows_b)))


def of_strangers(own: Ints, other: Ints) -> tuple[float, float]:
    """The share of one side whose values chance would keep from the other, and Chernoff's bound.

    A value in c rows falls wholly on a side that has the share p of all rows with a chance of at
    most p to the power c. So identifiers and other rare values are expected to be strangers.
    """
    rows, found = int(own.sum()), int(own[other == 0].sum())
    sizes, values = np.unique(own + other, return_counts=True)
    alone = sizes * math.log(rows / (rows + int(other.sum())))
    expected = float((values * sizes) @ np.exp(alone))
    slopes = np.geomspace(1e-4, 30, 120)[:, None]
    growth = np.logaddexp(np.log(-np.expm1(alone)), alone + slopes * sizes) @ values
    return expected / rows, math.exp(min(0.0, (growth - slopes[:, 0] * found).min()))
