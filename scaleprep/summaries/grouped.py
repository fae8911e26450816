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

    @property
    def size(self) -> int:  # type: ignore[override]
        return 96 * self.of.count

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
class Windows:
    """Spans of each group's values, as `find_in_windows` has them, and a rank in each open one."""

    of: Grouped
    bounds: Ints
    grids: Floats
    width: int
    ranks: Ints

    def inside(self, block: Block) -> Ints:
        """A row for each value in a window: its cell and its key."""
        found = arrays.allocate(2 * len(block), np.int64).reshape(-1, 2)
        cells = self.of.cells_of(block)
        return found[: k.find_in_windows(*cells, self.bounds, self.grids, self.width, found)]


@dataclass(frozen=True, eq=False)
class Narrowed(Summary[Ints, tuple[Ints, Ints]]):
    """For each open window, which of its cells holds its rank, and that rank in the cell."""

    windows: Windows

    @property
    def size(self) -> int:  # type: ignore[override]
        return 48 * len(self.windows.ranks) * self.windows.width

    @property
    def columns(self) -> tuple[str, ...]:
        return self.windows.of.columns

    def empty(self) -> Ints:
        return _no_cells(len(self.windows.ranks) * self.windows.width)

    def update(self, state: Ints, block: Block) -> Ints:
        k.count_in_cells(self.windows.inside(block), state)
        return state

    def merge(self, left: Ints, right: Ints) -> Ints:
        return _merged(left, right)

    def finish(self, state: Ints) -> tuple[Ints, Ints]:
        upto = np.cumsum(state[:, k.COUNT])
        below = upto - state[:, k.COUNT]
        ranks = below[:: self.windows.width] + self.windows.ranks
        at = upto.searchsorted(ranks)
        return state[at], ranks - below[at]


@dataclass(frozen=True, eq=False)
class Selected(Summary[list[Ints], Ints]):
    """The key at a rank in each open window. The windows hold at most `MOST_CELLS` values."""

    windows: Windows
    size: ClassVar[int] = 16 * MOST_CELLS

    @property
    def columns(self) -> tuple[str, ...]:
        return self.windows.of.columns

    def empty(self) -> list[Ints]:
        return [np.empty((0, 2), np.int64)]

    def update(self, state: list[Ints], block: Block) -> list[Ints]:
        return [*state, self.windows.inside(block).copy()]

    def merge(self, left: list[Ints], right: list[Ints]) -> list[Ints]:
        return [np.concatenate(left + right)]

    def finish(self, state: list[Ints]) -> Ints:
        cells, keys = np.concatenate(state).T
        groups = cells // self.windows.width
        counts = np.bincount(groups)
        order = np.argsort(keys)
        narrow = groups[order].astype(np.min_scalar_type(len(counts)))
        order = order[np.argsort(narrow, kind="stable")]
        selected: Ints = keys[order[np.cumsum(counts) - counts + self.windows.ranks - 1]]
        return selected


def _no_cells(count: int) -> Ints:
    limits = np.iinfo(np.int64)
    cells = arrays.allocate(3 * count, np.int64).reshape(count, 3)
    cells[:] = 0, limits.max, limits.min
    return cells


def _merged(left: Ints, right: Ints) -> Ints:
    merged = arrays.allocate(left.size, np.int64).reshape(left.shape)
    for at, way in enumerate((np.add, np.minimum, np.maximum)):
        way(left[:, at], right[:, at], out=merged[:, at])
    return merged
