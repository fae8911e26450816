"""How two columns go together, from their table of counts, by Weka's conventions.

A table's last row and last column count the missing values. Entropies are in bits.
"""

from collections.abc import Callable

import numpy as np

from scaleprep.arrays import Numbers
from scaleprep.kernels import Floats

_NOTHING = 1e-6


def merged(table: Numbers) -> Floats:
    """The table with the rows that lack a value shared out among the values, in proportion."""
    known = table[:-1, :-1].astype(float)
    rows, columns = table[:-1].sum(axis=1), table[:, :-1].sum(axis=0)
    if not (rows.any() and columns.any()):
        return known
    both = known * (table[-1, -1] / max(known.sum(), 1))
    return np.asarray(
        known
        + np.outer(rows / rows.sum(), table[-1, :-1])
        + np.outer(table[:-1, -1], columns / columns.sum())
        + both
    )


def _entropy(counts: Floats) -> float:
    shares = counts[counts > 0] / counts.sum()
    return float(-(shares * np.log2(shares)).sum())


def info_gain(table: Floats) -> float:
    gain = _entropy(table.sum(axis=0)) + _entropy(table.sum(axis=1)) - _entropy(table)
    return gain if gain > 1e-13 else 0.0


def gain_ratio(table: Floats) -> float:
    split = _entropy(table.sum(axis=1))
    return info_gain(table) / split if split > _NOTHING else 0.0


def symmetrical_uncertainty(table: Floats) -> float:
    entropies = _entropy(table.sum(axis=0)), _entropy(table.sum(axis=1))
    return 2 * info_gain(table) / sum(entropies) if min(entropies) > _NOTHING else 0.0


def chi_squared(table: Floats) -> float:
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / max(table.sum(), 1)
    statistic = float((np.square(table - expected)[expected > 0] / expected[expected > 0]).sum())
    return statistic if info_gain(table) else 0.0


OF_TABLES: dict[str, Callable[[Floats], float]] = {
    measure.__name__: measure
    for measure in (info_gain, gain_ratio, symmetrical_uncertainty, chi_squared)
}


@np.errstate(all="ignore")
def correlation_of_numbers(moments: Floats, classes: Numbers) -> float:
    """Pearson's r with each class's indicator, without its sign, averaged by the classes' shares.

    A missing number is taken to be the mean.
    """
    count, pivot, offset, squares = moments
    means = np.where(count > 0, (pivot - pivot[count.argmax()]) + offset, 0)
    gaps, shares = means - count @ means / count.sum(), classes / classes.sum()
    r = count * gaps / np.sqrt((squares.sum() + count @ gaps**2) * classes * (1 - shares))
    return float(np.nan_to_num(np.abs(r) @ shares, posinf=0))


@np.errstate(all="ignore")
def correlation_of_values(table: Numbers) -> float:
    """The same for each value's indicator, averaged by the values' shares. Missing is the mode."""
    counts = table[:-1].astype(float)
    if len(counts) < 2:
        return 0.0
    counts[counts.sum(axis=1).argmax()] += table[-1]
    p, q = counts.sum(axis=1) / counts.sum(), counts.sum(axis=0) / counts.sum()
    r = (counts / counts.sum() - np.outer(p, q)) / np.sqrt(np.outer(p * (1 - p), q * (1 - q)))
    return float(p @ np.nan_to_num(np.abs(r), posinf=0) @ q)
