"""Count, mean, spread, shape and extremes of a column's finite values."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scaleprep import arrays
from scaleprep.block import Block
from scaleprep.kernels import Floats, Ints
from scaleprep.kernels import moments as k
from scaleprep.summaries.base import ColumnSummary


@dataclass(frozen=True)
class Measures:
    """Moments of one column: scalars, or arrays with one entry a group. Undefined ones are NaN."""

    state: Floats

    def _field(self, field: int) -> Any:
        return self.state[..., field][()]

    def _where(self, defined: Any, compute: Callable[[], Any]) -> Any:
        with np.errstate(all="ignore"):
            return np.where(defined, compute(), np.nan)[()]

    @property
    def count(self) -> Any:
        return self._field(k.COUNT).astype(np.int64)

    @property
    def missing(self) -> Any:
        return self._field(k.MISSING).astype(np.int64)

    @property
    def infinite(self) -> Any:
        return self._field(k.INFINITE).astype(np.int64)

    @property
    def rows(self) -> Any:
        return self.count + self.missing + self.infinite

    @property
    def min(self) -> Any:
        return self._where(self.count > 0, lambda: self._field(k.LOW))

    @property
    def max(self) -> Any:
        return self._where(self.count > 0, lambda: self._field(k.HIGH))

    @property
    def mean(self) -> Any:
        return self._where(self.count > 0, lambda: self._field(k.PIVOT) + self._field(k.OFFSET))

    @property
    def exact_mean(self) -> Fraction:
        """One column's mean, with the digits that a float loses for integers beyond 2**53."""
        return Fraction(self._field(k.PIVOT)) + Fraction(self._field(k.OFFSET))

    @property
    def is_huge(self) -> bool:
        return bool(max(-self.min, self.max) >= arrays.EXACT_IN_FLOAT)

    def std(self, ddof: int) -> Any:
        m2, unit = self._field(k.M2), self._field(k.UNIT)
        return self._where(self.count > ddof, lambda: np.sqrt(m2 / (self.count - ddof)) * unit)

    @property
    def skew(self) -> Any:
        m2, m3 = self._field(k.M2), self._field(k.M3)
        return self._where(m2 > 0, lambda: np.sqrt(self.count) * m3 / m2**1.5)

    @property
    def kurtosis(self) -> Any:
        m2, m4 = self._field(k.M2), self._field(k.M4)
        return self._where(m2 > 0, lambda: self.count * m4 / m2**2 - 3)

    def filled(self, fill: pa.Array) -> "Measures":
        """The moments once every missing value has become `fill`."""
        added = _measure(fill, np.array([0, 1]))[0]
        added[[k.COUNT, k.INFINITE]] *= self.missing
        merged = _merge(self.state, added)
        merged[k.MISSING] = 0
        return Measures(merged)

    def scaled(self, centre: float, scale: float) -> "Measures":
        """The moments of (x - centre) / scale, for a positive scale."""
        state = self.state.copy()
        state[[k.LOW, k.HIGH, k.PIVOT]] -= centre
        state[[k.LOW, k.HIGH, k.PIVOT, k.OFFSET, k.UNIT]] /= scale
        return Measures(state)


@dataclass(frozen=True)
class Moments(ColumnSummary[Floats, Measures]):
    def empty(self) -> Floats:
        return np.zeros(k.FIELDS)

    def update(self, state: Floats, block: Block) -> Floats:
        return _merge(state, self.summarise_runs(block, np.array([0, len(block)]))[0])

    def merge(self, left: Floats, right: Floats) -> Floats:
        return _merge(left, right)

    def finish(self, state: Floats) -> Measures:
        return Measures(state)

    def summarise_runs(self, block: Block, bounds: Ints) -> Floats:
        return _measure(block[self.column], bounds)

    def merge_runs(self, states: Floats, bounds: Ints) -> Floats:
        return k.merge_runs(states, bounds)

    def finish_each(self, states: Floats) -> Measures:
        return Measures(states)


def _merge(left: Floats, right: Floats) -> Floats:
    merged: Floats = k.merge_runs(np.array([left, right]), np.array([0, 2]))[0]
    return merged


def _measure(values: pa.Array, bounds: Ints) -> Floats:
    values = arrays.as_numbers(values)
    base, valid = _base_of_huge_integers(values), arrays.validity_bytes(values)
    if not base:
        return k.measure_runs(arrays.view(values).astype(float, copy=False), valid, bounds)
    shifted = (arrays.view(values) - base).view(np.int64)
    states = k.measure_runs(shifted.astype(float), valid, bounds)
    states[:, k.OFFSET] += states[:, k.PIVOT]
    states[:, k.PIVOT] = base
    states[:, [k.LOW, k.HIGH]] += base
    return states


def _base_of_huge_integers(values: pa.Array) -> int:
    """What to subtract from close integers beyond 2**53, so that floats can tell them apart."""
    if values.type not in (pa.int64(), pa.uint64()) or values.null_count == len(values):
        return 0
    low, high = pc.min_max(values).as_py().values()
    if max(-low, high) <= arrays.EXACT_IN_FLOAT or high - low > arrays.EXACT_IN_FLOAT // 2:
        return 0
    return int(low) >> 12 << 12  # A float holds this exactly.
