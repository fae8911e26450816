"""Exact totals for every value of a column."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scaleprep import arrays, hashing
from scaleprep.block import Block
from scaleprep.errors import ScaleprepError
from scaleprep.kernels import Floats, Ints
from scaleprep.kernels.encoding import add_by_value
from scaleprep.kernels.hashes import Codes
from scaleprep.schema import value_type
from scaleprep.summaries.base import ColumnSummary
from scaleprep.summaries.classes import Coder

MOST_VALUES = 1 << 20
MOST_CELLS = 1 << 22
MOST_TEXT_BYTES = 64 << 20
_NO_WEIGHTS = np.empty(0)


@dataclass(frozen=True, eq=False)
class Totals:
    values: pa.Array
    cells: Floats
    """By value, of which the first is missing, then by fold, then by what is totalled."""


@dataclass
class _Adding:
    cells: Floats
    coder: Coder = field(default_factory=Coder)


def folds_of(ids: Ints, salt: int, folds: int) -> Codes:
    return (hashing.uniform(ids, salt) * folds).astype(np.int32)


@dataclass(frozen=True)
class ByValue(ColumnSummary[_Adding | Totals, Totals]):
    """The rows that have each value, in sorted order. A column with too many is refused."""

    size: ClassVar[int] = 8 * MOST_CELLS

    @property
    def shape(self) -> tuple[int, int]:
        """The folds, and the totals in each."""
        return 1, 1

    @property
    def most_values(self) -> int:
        return min(MOST_VALUES, MOST_CELLS // (self.shape[0] * self.shape[1]))

    def rows_of(self, block: Block) -> tuple[Codes, Codes, Floats]:
        """The folds, labels and weights that `add_by_value` takes."""
        zeros = np.zeros(len(block), np.int32)
        return zeros, zeros, _NO_WEIGHTS

    def empty(self) -> _Adding:
        return _Adding(np.zeros((1, *self.shape)))

    def update(self, state: _Adding | Totals, block: Block) -> _Adding:
        assert isinstance(state, _Adding)
        codes = state.coder.codes(block[self.column])
        self._make_room(state)
        add_by_value(codes, *self.rows_of(block), state.cells)
        return state

    def pack(self, state: _Adding | Totals) -> Totals:
        assert isinstance(state, _Adding)
        return Totals(state.coder.values, state.cells[: len(state.coder) + 1])

    def merge(self, left: _Adding | Totals, right: _Adding | Totals) -> Totals:
        assert isinstance(left, Totals) and isinstance(right, Totals)
        state = self.empty()
        state.coder.distinct(left.values)
        codes = state.coder.distinct(right.values)
        self._make_room(state)
        state.cells[: len(left.cells)] = left.cells
        state.cells[np.append(0, codes + 1)] += right.cells
        return self.pack(state)

    def finish(self, state: _Adding | Totals) -> Totals:
        assert isinstance(state, Totals)
        order = arrays.view(pc.sort_indices(state.values)).astype(np.int64)
        return Totals(state.values.take(arrays.wrap(order)), state.cells[np.append(0, order + 1)])

    def _make_room(self, state: _Adding) -> None:
        count, held = len(state.coder), state.cells
        if count > self.most_values:
            raise self._refusal(f"more than {self.most_values:,} distinct values")
        if sum(part.nbytes for part in state.coder.parts) > MOST_TEXT_BYTES:
            raise self._refusal(f"more than {MOST_TEXT_BYTES >> 20} MB of distinct values")
        if count >= len(held):
            room = min(max(count, 2 * len(held)), self.most_values) + 1
            state.cells = np.zeros((room, *self.shape))
            state.cells[: len(held)] = held

    def _refusal(self, what: str) -> ScaleprepError:
        return ScaleprepError(
            f"{self.column!r} has {what}, too many to encode one by one. If it identifies rows, "
            "list it in keep=. Otherwise put Hash or MergeRare before this step."
        )


@dataclass(frozen=True)
class TargetByValue(ByValue):
    """For each value and fold, the rows of each class or, with no classes, a count and a sum."""

    target: str
    classes: pa.Array | None = field(hash=False)
    folds: int
    salt: int

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column, self.target)

    @property
    def shape(self) -> tuple[int, int]:
        return self.folds, 2 if self.classes is None else len(self.classes)

    def rows_of(self, block: Block) -> tuple[Codes, Codes, Floats]:
        folds, target = folds_of(block.original_ids, self.salt, self.folds), block[self.target]
        if self.classes is None:
            numbers = arrays.floats(target)
            return folds, np.isfinite(numbers).astype(np.int32) - 1, numbers
        known = self.classes.cast(value_type(target.type), safe=False)
        return folds, arrays.positions_in(target, known, absent=-1, missing=-1), _NO_WEIGHTS
