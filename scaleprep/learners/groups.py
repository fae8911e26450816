"""Groups of rows by their keys, and each group's exact median or mode."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scaleprep import arrays, hashing
from scaleprep.kernels import Floats, Ints
from scaleprep.kernels.hashes import Codes
from scaleprep.learners.lookup import by_hash
from scaleprep.schema import Column
from scaleprep.summaries import Counts, Learner, Tally
from scaleprep.summaries.draws import Census, Strata
from scaleprep.summaries.grouped import (
    MOST_CELLS,
    Extents,
    Grouped,
    GroupExtents,
    Narrowed,
    Selected,
    Windows,
)

_WIDEST, _NARROWEST = 13, 3
_CELLS_IN_CACHE = 1 << 15


@dataclass(frozen=True, eq=False)
class KnownGroups:
    """The keys met in training, a column each. A missing key is a group."""

    names: tuple[str, ...]
    keys: list[pa.Array]

    def __len__(self) -> int:
        return len(self.keys[0]) if self.keys else 0

    @cached_property
    def _numbering(self) -> hashing.Numbering:
        numbering = hashing.Numbering()
        if self.keys:
            numbering.add(hashing.of_keys(self.keys))
        return numbering

    def codes(self, columns: Sequence[pa.Array]) -> Codes:
        """Each row's group, or -1."""
        return by_hash(self._numbering.find, *columns)

    def of(self, column: str) -> Grouped:
        return Grouped(column, self.names, self.codes, len(self))


def of_groups(method: str, groups: KnownGroups, column: Column) -> Learner[pa.Array | None]:
    """Each group's mean, median or mode, or null. None if there are too many values for modes."""
    if method == "mode" or column.kind != "numeric":
        tally: Tally = yield Counts(column.name)
        countable = tally.exact and len(tally.values)
        return (yield from group_modes(groups, column)) if countable else None
    extents: Extents = yield GroupExtents(groups.of(column.name))
    numbers: arrays.Numbers = extents.means
    if method == "median":
        keys = yield from group_medians(groups.of(column.name), extents)
        numbers = arrays.from_order_keys(keys, arrays.view(pa.nulls(0, column.type)).dtype)
    return arrays.wrap(numbers, arrays.bitmap((extents.counts > 0) & np.isfinite(numbers)))


def group_medians(of: Grouped, extents: Extents) -> Learner[Ints]:
    """The order key of each group's lower middle value. An empty group's means nothing.

    Each pass narrows a group's window to the cell that holds its median. The first spreads its
    cells over one deviation either side of the mean, where a median always lies. Once the windows
    hold few enough values, a last pass fetches those.
    """
    window, ranks, first = extents.cells.copy(), (extents.counts + 1) // 2, True
    # One array serves every pass, because the planner keeps each request until the fit ends.
    windows = np.empty((of.count, 4), np.int64)
    while True:
        counts, lows, highs = window.T
        (active,) = np.nonzero((lows < highs) & (ranks > 1) & (ranks < counts))
        medians: Ints = np.where(ranks > 1, highs, lows)
        if not len(active):
            return medians
        left = int(counts[active].sum())
        # No more cells than leave few enough values, since more would not stay in the cache.
        enough = max(_CELLS_IN_CACHE // len(active), 8 * left // MOST_CELLS)
        worthwhile = min(MOST_CELLS // len(active), enough, 32 * int(counts[active].max()))
        bits = int(np.clip(worthwhile.bit_length() - 1, _NARROWEST, _WIDEST))
        spans = np.frexp((highs - lows)[active].view(np.uint64).astype(float))[1]
        windows[:] = 1, 0, 0, 0
        starts = np.arange(len(active)) << bits
        windows[active] = np.column_stack(
            [lows[active], highs[active], np.maximum(spans - bits, 0), starts]
        )
        grids = _grids(extents, 1 << bits) if first else np.empty((0, 2))
        sought = Windows(of, windows, grids, 1 << bits, ranks[active])
        if left <= MOST_CELLS:
            medians[active] = yield Selected(sought)
            return medians
        window[active], ranks[active] = yield Narrowed(sought)
        first = False


@np.errstate(all="ignore")
def _grids(extents: Extents, width: int) -> Floats:
    return np.column_stack([extents.means - extents.deviations, width / (2 * extents.deviations)])


def group_modes(groups: KnownGroups, column: Column) -> Learner[pa.Array]:
    """Each group's commonest value, or null. Of tied ones the least, or the first declared."""
    pairs: Census = yield Strata((*groups.names, column.name))
    *keys, values = pairs.keys
    usable = pc.is_finite(values) if pa.types.is_floating(values.type) else values.is_valid()
    (rows,) = np.nonzero(arrays.flags(pc.and_kleene(values.is_valid(), usable)))
    codes, places = groups.codes(keys), arrays.view(pc.rank(values))
    order = np.lexsort((places, declared_places(column, values), -pairs.rows, codes))
    order = order[np.isin(order, rows)]
    found, firsts = np.unique(codes[order], return_index=True)
    best = np.full(len(groups), -1)
    best[found] = order[firsts]
    return values.take(arrays.wrap(best, arrays.bitmap(best >= 0)))


def declared_places(column: Column, values: pa.Array) -> Ints:
    """Where each value is among the column's levels. Any others come after those."""
    if not column.levels:
        return np.zeros(len(values), np.int64)
    places = {str(level): place for place, level in enumerate(column.levels)}
    return np.array([places.get(str(one), len(places)) for one in values.to_pylist()], np.int64)
