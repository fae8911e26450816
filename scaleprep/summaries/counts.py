"""Counts of rows, of missing values, and of each value."""

from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scaleprep import arrays
from scaleprep.block import Block
from scaleprep.kernels import Ints
from scaleprep.schema import is_list
from scaleprep.summaries.base import ColumnSummary, Summary


@dataclass(frozen=True)
class Rows(Summary[int, int]):
    @property
    def columns(self) -> tuple[str, ...]:
        return ()

    def empty(self) -> int:
        return 0

    def update(self, state: int, block: Block) -> int:
        return state + len(block)

    def merge(self, left: int, right: int) -> int:
        return left + right

    def finish(self, state: int) -> int:
        return state


@dataclass(frozen=True)
class Missing(ColumnSummary[Ints, tuple[int, int]]):
    """How many values are missing, and of how many rows."""

    def empty(self) -> Ints:
        return np.zeros(2, np.int64)

    def update(self, state: Ints, block: Block) -> Ints:
        missing = arrays.is_missing(block[self.column]).true_count
        return self.merge(state, np.array([missing, len(block)]))

    def merge(self, left: Ints, right: Ints) -> Ints:
        return left + right

    def finish(self, state: Ints) -> tuple[int, int]:
        return int(state[0]), int(state[1])


@dataclass(frozen=True)
class Tally:
    """Distinct values with their counts, the commonest first and ties in rising order."""

    values: pa.Array
    counts: Ints
    missing: int
    rows: int
    least: pa.Array
    """The least value in the column, if there is one."""
    exact: bool
    """If false, the values are only candidates, and their counts may be too low."""

    def filled(self, fill: pa.Array) -> "Tally | None":
        """The tally once every missing value has become `fill`, if that can be known."""
        if not self.exact or not len(self.values) or fill.type != self.values.type:
            return None
        if not self.missing:
            return self
        values, counts = _summed([(self.values, self.counts), (fill, np.array([self.missing]))])
        values, counts = commonest_first(values, counts)
        return Tally(values, counts, 0, self.rows, _least([self.least, fill]), True)


_Part = tuple[pa.Array, Ints]


@dataclass
class _Counting:
    parts: list[_Part] = field(default_factory=list)
    least: list[pa.Array] = field(default_factory=list)
    missing: int = 0
    rows: int = 0
    exact: bool = True


@dataclass(frozen=True)
class Counts(ColumnSummary[_Counting, Tally]):
    """How often each value occurs: exact while there are at most `capacity` distinct values.

    Beyond that it is a Misra-Gries summary, which keeps every value that fills more than
    1 / (capacity + 1) of the column. `only` counts just the values given, exactly. In a
    column of lists, each element is a row.
    """

    capacity: int = 1 << 18
    only: pa.Array | None = field(default=None, hash=False)
    size: ClassVar[int] = 16 << 20

    def empty(self) -> _Counting:
        return _Counting()

    def update(self, state: _Counting, block: Block) -> _Counting:
        cells = block[self.column]
        cells = cells.flatten() if is_list(cells.type) else cells
        values, counts = _counted(cells)
        state.rows += len(cells)
        state.missing += len(cells) - int(counts.sum())
        if not len(values):
            return state
        state.least = [_least([*state.least, values])]
        if self.only is not None:
            wanted = pc.is_in(values, value_set=self.only)
            values, counts = values.filter(wanted), counts[arrays.flags(wanted)]
        state.parts.append((values, counts))
        held = sum(len(counts) for _, counts in state.parts)
        return self.pack(state) if held > 2 * self.capacity or len(state.parts) > 64 else state

    def pack(self, state: _Counting) -> _Counting:
        if not state.parts:
            return state
        values, counts = _summed(state.parts)
        exact = state.exact and len(counts) <= self.capacity
        if len(counts) > self.capacity:
            counts = counts - np.partition(counts, -self.capacity - 1)[-self.capacity - 1]
            values, counts = values.filter(arrays.wrap(counts > 0)), counts[counts > 0]
        return replace(state, parts=[(values, counts)], least=[_least(state.least)], exact=exact)

    def merge(self, left: _Counting, right: _Counting) -> _Counting:
        return self.pack(
            _Counting(
                left.parts + right.parts,
                left.least + right.least,
                left.missing + right.missing,
                left.rows + right.rows,
                left.exact and right.exact,
            )
        )

    def finish(self, state: _Counting) -> Tally:
        if not state.parts:
            return Tally(
                pa.nulls(0), np.empty(0, np.int64), state.rows, state.rows, pa.nulls(0), True
            )
        values, counts = commonest_first(*state.parts[0])
        return Tally(values, counts, state.missing, state.rows, state.least[0], state.exact)


def _counted(values: pa.Array) -> _Part:
    if pa.types.is_null(values.type):
        return values[:0], np.empty(0, np.int64)
    if not pa.types.is_dictionary(values.type):
        values = arrays.canonical(values).dictionary_encode()
    dictionary = arrays.canonical(values.dictionary)
    indices = arrays.view(values.indices.drop_null()).astype(np.intp)
    counts = np.bincount(indices, minlength=len(dictionary))
    used = (counts > 0) & arrays.flags(dictionary.is_valid())
    return dictionary.filter(arrays.wrap(used)), counts[used]


def _summed(parts: list[_Part]) -> _Part:
    encoded = pa.concat_arrays([values for values, _ in parts]).dictionary_encode()
    totals = np.zeros(len(encoded.dictionary), np.int64)
    np.add.at(totals, arrays.view(encoded.indices), np.concatenate([n for _, n in parts]))
    return encoded.dictionary, totals


def commonest_first(values: pa.Array, counts: Ints) -> _Part:
    table = pa.table({"count": arrays.wrap(counts), "value": values})
    order = pc.sort_indices(table, [("count", "descending"), ("value", "ascending")])
    return values.take(order), counts[arrays.view(order)]


def _least(several: list[pa.Array]) -> pa.Array:
    values = pa.concat_arrays(several)
    return values.take(pc.bottom_k_unstable(values, 1))
