"""Values that occur in a column, with bounds on their ranks."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from scaleprep import arrays
from scaleprep.arrays import Numbers
from scaleprep.kernels import Ints

EXACT_VALUES = 10_000
_KEPT_RANKS = 2_500


@dataclass(frozen=True)
class Sketch:
    """Some of a column's values in rising order, the least and the greatest among them.

    At most `below[i]` values are less than `values[i]`, and at least `upto[i]` are no greater. So
    a sketch knows the error of each answer it gives, also after being carried through a step.
    Infinities are values like any other, and their counts are exact. Ranks start at 1.
    """

    values: Numbers
    below: Ints
    upto: Ints
    missing: int

    @classmethod
    def of_cells(cls, least: Numbers, greatest: Numbers, counts: Ints, missing: int) -> "Sketch":
        ends = np.cumsum(counts)
        starts = ends - counts
        values = np.column_stack([least, greatest]).ravel()
        below = np.column_stack([starts, ends - 1]).ravel()
        upto = np.column_stack([starts + 1, ends]).ravel()
        return cls(values, below, upto, missing)._without_repeats()

    @property
    def count(self) -> int:
        return int(self.upto[-1]) if len(self.upto) else 0

    @property
    def rows(self) -> int:
        return self.count + self.missing

    @property
    def finite_ranks(self) -> range:
        """The ranks that finite values hold."""
        first, last = 1, self.count
        if last and self.values[0] == -np.inf:
            first += int(self.upto[0])
        if last and self.values[-1] == np.inf:
            last = int(self.below[-1])
        return range(first, last + 1)

    @property
    def finite_values(self) -> Numbers:
        finite: Numbers = self.values[np.isfinite(self.values)]
        return finite

    def around(self, ranks: Ints) -> tuple[Ints, Ints]:
        """Positions of two values between which the value of each rank is sure to lie."""
        above = self.upto.searchsorted(ranks)
        return np.minimum(self.below.searchsorted(ranks) - 1, above), above

    def nearest(self, ranks: Ints) -> tuple[Numbers, Ints]:
        """The best value for each rank, and the most ranks by which it can be off."""
        under, over = self.around(ranks)
        too_low = np.maximum(ranks - self.upto[under], 0)
        too_high = np.maximum(self.below[over] + 1 - ranks, 0)
        return self.values[np.where(too_low < too_high, under, over)], np.minimum(too_low, too_high)

    def count_outside(self, low: float, high: float) -> tuple[int, int]:
        """The fewest and the most values that can be below `low` or above `high`."""
        surely_upto, maybe_below = np.append(0, self.upto), np.append(self.below, self.count)
        first, stop = (self.values < low).sum(), (self.values <= high).sum()
        fewest = surely_upto[first] + self.count - maybe_below[stop]
        return int(fewest), int(
            min(maybe_below[first] + self.count - surely_upto[stop], self.count)
        )

    def thinned(self) -> "Sketch":
        """Keep the values around 2,500 even ranks, and more in the tails, where outliers are."""
        if len(self.values) <= EXACT_VALUES:
            return self
        finite = self.finite_ranks
        tail = np.geomspace(1, len(finite), 400).astype(np.int64) - 1
        even = np.linspace(1, self.count, _KEPT_RANKS + 1).astype(np.int64)
        ranks = np.concatenate([even, finite[0] + tail, finite[-1] - tail])
        above = self.upto.searchsorted(ranks)
        kept = np.zeros(len(self.values), bool)
        kept[above] = kept[np.maximum(above - 1, 0)] = True
        return Sketch(self.values[kept], self.below[kept], self.upto[kept], self.missing)

    def mapped(self, function: Callable[[pa.Array], pa.Array]) -> "Sketch":
        """The sketch of the column after a function that never reverses the order of values."""
        values = arrays.view(function(arrays.wrap(self.values)))
        return replace(self, values=values)._without_repeats()

    def filled(self, fill: pa.Array) -> "Sketch":
        """The sketch once every missing value has become `fill`, which has the column's type."""
        value = arrays.view(fill)
        values = self.values.astype(value.dtype)
        if not self.missing:
            return replace(self, values=values)._without_repeats()
        at = int(values.searchsorted(value[0]))
        below = np.append(self.below, self.count)[at]
        upto = np.append(0, self.upto)[at]
        return Sketch(
            np.insert(values, at, value),
            np.insert(self.below + self.missing * (values > value), at, below),
            np.insert(self.upto + self.missing * (values >= value), at, upto + self.missing),
            0,
        )._without_repeats()

    def _without_repeats(self) -> "Sketch":
        if not len(self.values):
            return self
        changes = self.values[1:] != self.values[:-1]
        first, last = np.append(True, changes), np.append(changes, True)
        return Sketch(self.values[first], self.below[first], self.upto[last], self.missing)
