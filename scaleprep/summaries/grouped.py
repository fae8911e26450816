"""One column's finite values in groups that are known beforehand, which spares `By`'s sorting."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pyarrow as pa

from scaleprep import arrays
from scaleprep.block import Block
from scaleprep.kernels import Floats, Ints
from scaleprep.kernels import groups as k
from scaleprep.kernels.hashes import Codes
from scaleprep.summaries.base import Summary
from scaleprep.summaries.classes import pooled

MOST_CELLS = 1 << 19


@dataclass(frozen=True, eq=False)
class Grouped:
    """A column, and a function of the `keys` columns that gives each row's group, or -1."""

    column: str
    keys: tuple[str, ...]
    codes: Callable[[list[pa.Array]], Codes]
    count: int

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([self.column, *self.keys]))

    def cells_of(self, block: Block) -> tuple[Codes, Floats, Ints, bool]:
        values = arrays.as_numbers(block[self.column])
        numbers, groups = arrays.view(values), self.codes([block[name] for name in self.keys])
        return (
            groups,
            arrays.floats(values),
            arrays.bit_patterns(numbers),
            numbers.dtype.kind == "f",
        )


@dataclass(frozen=True, eq=False)
class Extents:
    cells: Ints
    """For each group its count, and the order keys of its least and greatest value."""
    sums: Floats
    """A pivot; then the sum and squares about it or, once packed, an offset and the scatter."""

    @property
    def counts(self) -> Ints:
        return self.cells[:, k.COUNT]

    @property
    def means(self) -> Floats:
        return self.sums[:, 0] + self.sums[:, 1]

    @property
    def deviations(self) -> Floats:
        return np.sqrt(np.maximum(self.sums[:, 2], 0) / np.maximum(self.counts, 1))


@dataclass(frozen=True, eq=False)
class GroupExtents(Summary[Extents, Extents]):
    of: Grouped
    size: ClassVar[int] = 48 * MOST_CELLS

    @property
    def columns(self) -> tuple[str, ...]:
        return self.of.columns

    def empty(self) -> Extents:
        return Extents(_no_cells(self.of.count), np.zeros((self.of.count, 3)))

    def update(self, state: Extents, block: Block) -> Extents:
        k.measure(*self.of.cells_of(block), state.cells, state.sums)
        return state

    @np.errstate(all="ignore")
    def pack(self, state: Extents) -> Extents:
        pivots, totals, squares = state.sums.T
        offsets = totals / np.maximum(state.counts, 1)
        return Extents(state.cells, np.column_stack([pivots, offsets, squares - totals * offsets]))

    def merge(self, left: Extents, right: Extents) -> Extents:
        moments = pooled(*(np.vstack([side.counts, side.sums.T]) for side in (left, right)))
        return Extents(_merged(left.cells, right.cells), moments[1:].T)

    def finish(self, state: Extents) -> Extents:
        return state


@dataclass(frozen=True, eq=False)
class Narrowed(Summary[Ints, tuple[Ints, Ints]]):
    """For each open window, which of its `width` cells holds a rank, and that rank in the cell.

    `kernels.groups.count_in_windows` explains the windows and the grids.
    """

    of: Grouped
    windows: Ints
    grids: Floats
    ranks: Ints
    width: int
    size: ClassVar[int] = 48 * MOST_CELLS

    @property
    def columns(self) -> tuple[str, ...]:
        return self.of.columns

    def empty(self) -> Ints:
        return _no_cells(len(self.ranks) * self.width)

    def update(self, state: Ints, block: Block) -> Ints:
        k.count_in_windows(*self.of.cells_of(block), self.windows, self.grids, self.width, state)
        return state

    def merge(self, left: Ints, right: Ints) -> Ints:
        return _merged(left, right)

    def finish(self, state: Ints) -> tuple[Ints, Ints]:
        upto = np.cumsum(state[:, k.COUNT])
        below = upto - state[:, k.COUNT]
        ranks = below[:: self.width] + self.ranks
        at = upto.searchsorted(ranks)
        return state[at], ranks - below[at]


def _no_cells(count: int) -> Ints:
    limits = np.iinfo(np.int64)
    return np.tile(np.array([0, limits.max, limits.min]), (count, 1))


def _merged(left: Ints, right: Ints) -> Ints:
    merged = np.empty_like(left)
    for at, way in enumerate((np.add, np.minimum, np.maximum)):
        way(left[:, at], right[:, at], out=merged[:, at])
    return merged
