"""What can be computed of a group from its parts.

Each block gives a state for each of its groups, and states are merged until one is left.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scaleprep import arrays
from scaleprep.errors import ScaleprepError
from scaleprep.formats.memory import whole
from scaleprep.kernels import Floats, Ints, folds
from scaleprep.relational.keys import Groups, absent, or_null
from scaleprep.relational.quantiles import rank_of
from scaleprep.schema import Column, holds_numbers, is_text, value_type

State = Sequence[pa.Array]


@dataclass(frozen=True)
class Measure(ABC):
    function: str
    column: Column

    @property
    def inputs(self) -> tuple[Column, ...]:
        """What `start` takes."""
        return (self.column,)

    def takes(self, column: Column) -> bool:
        return holds_numbers(column.type)

    def checked(self) -> Self:
        column = self.inputs[-1]
        if self.function != "count":
            column.require_settled()
        if not self.takes(column):
            raise ScaleprepError(
                f"Cannot take the {self.function} of {column.name!r}, which is {column.kind} "
                f"({value_type(column.type)}). Choose another column, or give it another kind in "
                "types=."
            )
        return self

    def output(self, name: str) -> Column:
        """Its type follows from what `finish` gives."""
        return Column(name, pa.float64(), "numeric")

    @abstractmethod
    def start(self, groups: Groups, *inputs: pa.Array) -> State: ...

    def merge(self, groups: Groups, *state: pa.Array) -> State:
        return [_added(groups, arrays.view(part)) for part in state]

    def finish(self, *state: pa.Array) -> State:
        return state


def _present(values: pa.Array) -> Ints:
    return (~absent(values)).astype(np.int64)


def _added(groups: Groups, numbers: arrays.Numbers) -> pa.Array:
    if numbers.dtype.kind == "f":
        # Here NaN is no gap, but the sum of opposite infinities.
        return arrays.wrap(np.bincount(groups.of_rows, numbers, len(groups)).astype(np.float64))
    return arrays.wrap(folds.whole_sums(groups.of_rows, len(groups), numbers))


def _where(numbers: arrays.Numbers, counts: pa.Array, least: int = 1) -> State:
    return [arrays.wrap(numbers, arrays.bitmap(arrays.view(counts) >= least))]


class _Count(Measure):
    def takes(self, column: Column) -> bool:
        return True

    def start(self, groups: Groups, *inputs: pa.Array) -> State:
        (values,) = inputs
        return [_added(groups, _present(values))]


class _Sum(Measure):
    """Also the mean."""

    def start(self, groups: Groups, *inputs: pa.Array) -> State:
        (values,) = inputs
        counts, sums = folds.counts_and_sums(groups.of_rows, len(groups), arrays.floats(values)).T
        return [arrays.wrap(counts.astype(np.int64)), arrays.wrap(sums)]

    def finish(self, *state: pa.Array) -> State:
        counts, sums = state
        divisor = 1 if self.function == "sum" else np.maximum(arrays.view(counts), 1)
        return _where(arrays.view(sums) / divisor, counts)


class _WholeSum(_Sum):
    """Exact. A sum of floats beside it shows whether it wrapped."""

    def start(self, groups: Groups, *inputs: pa.Array) -> State:
        (values,) = inputs
        exact = np.where(absent(values), 0, arrays.view(values).astype(np.int64))
        return [*super().start(groups, values), _added(groups, exact)]

    def finish(self, *state: pa.Array) -> State:
        counts, rough, exact = state
        if (np.abs(arrays.view(rough) - arrays.view(exact)) > 2.0**63).any():
            raise ScaleprepError(
                f"A sum of {self.column.name!r} does not fit in 64 bits. Cast it to floats first."
            )
        return _where(arrays.view(exact), counts)


class _DecimalSum(Measure):
    def start(self, groups: Groups, *inputs: pa.Array) -> State:
        (values,) = inputs
        stored = value_type(values.type)
        return self.merge(groups, arrays.decoded(values).cast(pa.decimal256(76, stored.scale)))

    def merge(self, groups: Groups, *state: pa.Array) -> State:
        if not len(state[0]):
            return [pa.nulls(len(groups), state[0].type)]
        table = pa.table({"group": arrays.wrap(groups.of_rows), "x": state[0]})
        sums = table.group_by("group", use_threads=False).aggregate([("x", "sum")])
        return [whole(sums.sort_by("group")["x_sum"])]

    def finish(self, *state: pa.Array) -> State:
        try:
            return [state[0].cast(pa.decimal128(38, state[0].type.scale))]
        except pa.ArrowInvalid:
            raise ScaleprepError(
                f"A sum of {self.column.name!r} has over 38 digits. Cast it to floats first."
            ) from None


class _Spread(Measure):
    """Squares are taken about each group's mean, so that a large offset costs no precision."""

    def start(self, groups: Groups, *inputs: pa.Array) -> State:
        (values,) = inputs
        parts = _present(values), arrays.floats(values), np.zeros(len(values))
        return self.merge(groups, *map(arrays.wrap, parts))

    def merge(self, groups: Groups, *state: pa.Array) -> State:
        counts, means, squares = map(arrays.view, state)
        pooled = folds.pooled(groups.of_rows, len(groups), counts, means, squares)
        return [arrays.wrap(part) for part in pooled]

    def finish(self, *state: pa.Array) -> State:
        counts, _, squares = state
        variance: Floats = arrays.view(squares) / np.maximum(arrays.view(counts) - 1, 1)
        return _where(variance if self.function == "var" else np.sqrt(variance), counts, 2)


class _Choice(Measure):
    """One of the group's own values that is not missing: the least, greatest, first or last."""

    def takes(self, column: Column) -> bool:
        return self.function in ("first", "last") or column.kind not in ("items", "other")

    def output(self, name: str) -> Column:
        return Column(name, self.column.type, self.column.kind, self.column.levels)

    def start(self, groups: Groups, *inputs: pa.Array) -> State:
        return self.merge(groups, *inputs)

    def merge(self, groups: Groups, *state: pa.Array) -> State:
        (values,) = state
        ranks = self._ranks(values)
        ranks = ~ranks if self.function in ("max", "last") else ranks
        rows = folds.least_rows(groups.of_rows, len(groups), ranks, absent(values))
        return [values.take(or_null(rows))]

    def _ranks(self, values: pa.Array) -> Ints:
        if self.function in ("first", "last") or pa.types.is_null(values.type):
            return np.arange(len(values))
        plain = arrays.decoded(values)
        if self.column.kind == "ordinal" and self.column.levels:
            levels = pa.array(self.column.levels).cast(plain.type)
            return arrays.positions_in(plain, levels, 0, 0).astype(np.int64)
        if is_text(plain.type) or not pa.types.is_primitive(plain.type):
            return arrays.view(pc.rank(plain)).view(np.int64)
        return arrays.order_keys(arrays.view(plain))


class _FloatExtreme(_Choice):
    """The same for floats, which need no ranks."""

    def merge(self, groups: Groups, *state: pa.Array) -> State:
        sign = 1.0 if self.function == "max" else -1.0
        best = folds.extremes(groups.of_rows, len(groups), arrays.floats(state[0]), sign)
        stored = value_type(self.column.type)
        return [arrays.wrap(best, arrays.bitmap(~np.isnan(best))).cast(stored)]


@dataclass(frozen=True)
class Quantile(Measure):
    """From a column that holds only its neighbours, and one whose values are counted."""

    share: float
    counted: Column

    @property
    def inputs(self) -> tuple[Column, ...]:
        return self.column, self.counted

    def start(self, groups: Groups, *inputs: pa.Array) -> State:
        near, counted = inputs
        return self.merge(groups, near, near, arrays.wrap(_present(counted)))

    def merge(self, groups: Groups, *state: pa.Array) -> State:
        low, high = (
            arrays.wrap(folds.extremes(groups.of_rows, len(groups), arrays.floats(part), sign))
            for part, sign in zip(state, (-1.0, 1.0), strict=False)
        )
        return [low, high, _added(groups, arrays.view(state[2]))]

    def finish(self, *state: pa.Array) -> State:
        low, high, counts = map(arrays.view, state)
        past = rank_of(self.share, counts) % 1
        with np.errstate(invalid="ignore"):
            return _where(np.where(low == high, low, low * (1 - past) + high * past), state[2])


MEASURES: dict[str, type[Measure]] = {
    "count": _Count,
    **dict.fromkeys(("sum", "mean", "avg"), _Sum),
    **dict.fromkeys(("std", "stddev", "var"), _Spread),
    **dict.fromkeys(("min", "max", "first", "last"), _Choice),
}


def measure_of(function: str, column: Column) -> Measure:
    stored, made = value_type(column.type), MEASURES[function]
    if function == "sum" and (pa.types.is_integer(stored) or pa.types.is_boolean(stored)):
        made = _WholeSum
    elif function == "sum" and pa.types.is_decimal(stored):
        made = _DecimalSum
    elif function in ("min", "max") and column.kind == "numeric" and pa.types.is_floating(stored):
        made = _FloatExtreme
    return made(function, column).checked()
