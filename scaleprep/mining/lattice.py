"""The search for forbidden itemsets, level by level, which can be repeated cheaply after edits."""

from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from scaleprep.engine.graphs import run_tasks
from scaleprep.engine.scheduler import stop_if_cancelled, worker_count
from scaleprep.errors import ScaleprepError
from scaleprep.itemsets import Index, Sets, Trie
from scaleprep.kernels import Floats, Ints
from scaleprep.kernels.baskets import Items
from scaleprep.kernels.lattice import denominators, join_siblings
from scaleprep.mining.counting import Distinct, Supports, capacity
from scaleprep.mining.items import Vocabulary
from scaleprep.summaries import Learner

MOST_CANDIDATES = 30_000_000
_MOST_IN_LEVEL = 12_000_000
_ROUNDING = 1 - 1e-9
_ROWS_AT_ONCE = 1 << 17
_JOINED_AT_ONCE = 1 << 18
Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Table:
    """A table's baskets: in memory if they fit, and otherwise read again for each question."""

    vocabulary: Vocabulary
    rows: int
    parts: list[Sets] | None

    @classmethod
    def of(cls, vocabulary: Vocabulary, rows: int) -> Learner["Table"]:
        baskets: Sets | None = yield Distinct(vocabulary, capacity())
        if baskets is None:
            return cls(vocabulary, rows, None)
        # In order, the baskets that hold a set share words of the bitsets.
        ways = worker_count() * (1 + len(baskets) // (_ROWS_AT_ONCE * worker_count()))
        parts = np.array_split(baskets.order(), min(ways, 1 + len(baskets) // 4096))
        return cls(vocabulary, rows, [baskets.take(part) for part in parts])

    def supports(self, trie: Trie, leaves: Mask) -> Learner[Ints]:
        needed = trie.leading_to(leaves)
        if self.parts is None:
            found: Ints = yield Supports(self.vocabulary, trie, needed)
            return found
        ways = min(worker_count(), len(self.parts))
        count = partial(trie.count, len(self.vocabulary), needed)
        found, *others = run_tasks(count, [self.parts[way::ways] for way in range(ways)], "")
        return sum(others, found)

    def holders(self, sets: Index) -> Learner[Sets | None]:
        """The distinct baskets that hold any of the sets, or None if they do not fit in memory."""
        if self.parts is None:
            found: Sets | None = yield Distinct(self.vocabulary, capacity(), sets)
            return found
        return Sets.joined(run_tasks(sets.holders, self.parts, ""))


@dataclass(frozen=True, eq=False)
class _Level:
    """The candidates of one size."""

    keys: Ints
    """Each one's parent in the upper half, and its last item."""
    unedited: Ints
    """Its count in the table as it was given."""
    alive: Mask
    """Whether a forbidden set could contain it."""
    margins: NDArray[np.float32]
    """At least how many baskets it must lose to be forbidden."""


@dataclass(eq=False)
class Lattice:
    table: Table
    max_lift: float
    longest: int
    removed: list[Sets] = field(default_factory=list)
    added: list[Sets] = field(default_factory=list)
    """What edits have done to the table."""
    trie: Trie = field(default_factory=Trie.root)
    counts: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    levels: list[_Level] = field(default_factory=list)

    @property
    def singles(self) -> Ints:
        return self.counts[1 : 1 + len(self.table.vocabulary)]

    def mine(self) -> Learner[tuple[Sets, Floats]]:
        """The minimal forbidden sets and their lifts, least first. No set is ever counted twice."""
        rows, items = self.table.rows, len(self.table.vocabulary)
        need = rows / self.max_lift * _ROUNDING
        earlier, self.levels, self.trie, self.counts = (
            self.levels,
            [],
            Trie.root(),
            np.array([rows]),
        )
        edges = np.array([np.zeros(items), np.arange(items)], np.uint32)
        bounds, most = np.full((2, items), np.inf)
        renamed, earlier_nodes, found, lifts = np.zeros(1, np.int64), 1, [], [np.empty(0)]
        while edges.size:
            old = earlier.pop(0) if earlier else None
            known = _matches(old, renamed[edges[0] - self.trie.levels[-2]] << 32 | edges[1])
            unedited, counts = yield from self._count(self.trie.deeper(*edges), old, known)
            alive = np.ones(len(counts), bool)
            if self.trie.depth:
                low = np.flatnonzero((counts > 0) & (counts * need <= bounds))
                bounds[low] = _denominators(self.trie, self.counts, edges[:, low])
                low = low[float(rows) * counts[low] / bounds[low] <= self.max_lift]
                found.append(_sets(self.trie, edges[:, low], counts[low]))
                lifts.append(float(rows) * counts[low] / bounds[low])
                alive = (counts * float(rows) >= need) & (counts <= most) & (bounds >= need)
                alive[low] = False
            margins = (counts - bounds / need).astype(np.float32)
            keys = edges[0].astype(np.int64) << 32 | edges[1]
            self.levels.append(_Level(keys, unedited, alive, margins))
            renamed = np.full(alive.sum(), -1)
            if old is not None:
                nodes = np.where(old.alive, earlier_nodes + np.cumsum(old.alive) - 1, -1)
                renamed, earlier_nodes = (
                    np.append(nodes, -1)[known[alive]],
                    earlier_nodes + old.alive.sum(),
                )
            self.trie = self.trie.deeper(*edges[:, alive])
            self.counts, bounds = np.append(self.counts, counts[alive]), bounds[alive]
            if self.trie.depth >= self.longest:
                break
            del edges, most, known, counts, old
            edges, (bounds, most) = self._candidates(bounds, need)
        order = np.argsort(np.concatenate(lifts), kind="stable")
        return Sets.joined(found).take(order), np.concatenate(lifts)[order]

    def _count(self, trie: Trie, old: _Level | None, known: Ints) -> Learner[tuple[Ints, Ints]]:
        """The last level's counts before and after the edits."""
        unedited = (
            np.zeros(len(known), np.int64) if old is None else np.append(old.unedited, 0)[known]
        )
        if (known < 0).any():
            unedited += yield from self.table.supports(trie, known < 0)
        if not self.added:
            return unedited, unedited
        count = partial(trie.count, len(self.table.vocabulary), trie.leading_to())
        added, removed = run_tasks(count, [self.added, self.removed], "")
        return unedited, unedited + added - removed

    def _candidates(self, bounds: Floats, need: float) -> tuple[Items, Floats]:
        room = min(MOST_CANDIDATES - sum(len(level.keys) for level in self.levels), _MOST_IN_LEVEL)
        join = partial(
            _joined, self.trie, self.counts, self.table.vocabulary.exclusive, bounds, need, room
        )
        ways = min(worker_count(), 1 + len(bounds) // 4096)
        cuts = [self.trie.levels[-2] + len(bounds) * way // ways for way in range(ways + 1)]
        parts = [part for own in run_tasks(join, list(pairwise(cuts)), "") for part in own]
        if sum(edges.shape[1] for edges, _ in parts) > room:
            size = self.trie.depth
            shorter = f", or set max_size={size}" if size > 1 else ""
            raise ScaleprepError(
                f"Itemsets of {size + 1} items bring too many candidates: the limits are "
                f"{_MOST_IN_LEVEL:,} of one size and {MOST_CANDIDATES:,} in all. Choose fewer "
                f"columns, lower max_lift{shorter}."
            )
        return np.hstack([edges for edges, _ in parts]), np.hstack([own for _, own in parts])

    def endangered(self, dirty: Sets) -> tuple[Sets, Ints]:
        """The sets that editing these baskets could make forbidden, and at which counts.

        They are those that could lose enough baskets, and those that no basket holds yet.
        """
        found, limits, planned = [], [np.empty(0, np.int64)], dirty.counts.sum()
        for depth, level in enumerate(self.levels[1:], 1):
            stems = self.trie.upto(depth)
            edges = np.array([level.keys >> 32, level.keys & 0xFFFFFFFF], np.uint32)
            trie = stems.deeper(*edges)
            count = partial(trie.count, len(self.table.vocabulary))
            lost = count(trie.leading_to(level.margins <= planned), [dirty])
            near = level.margins <= lost
            needed = trie.leading_to(near)
            counts = (level.unedited + count(needed, self.added) - count(needed, self.removed))[
                near
            ]
            least = _denominators(stems, self.counts, edges[:, near])
            limit = (least * self.max_lift / self.table.rows / _ROUNDING).astype(np.int64)
            watched = np.maximum(counts - lost[near], 1) <= limit
            found.append(_sets(stems, edges[:, near][:, watched], counts[watched]))
            limits.append(limit[watched])
        return Sets.joined(found), np.concatenate(limits)


def _matches(old: _Level | None, keys: Ints) -> Ints:
    """Each key's position in an earlier search's level, or -1."""
    if old is None:
        return np.full(len(keys), -1)
    places = np.minimum(old.keys.searchsorted(keys), len(old.keys) - 1)
    return np.where(old.keys[places] == keys, places, -1)


def _denominators(trie: Trie, counts: Ints, edges: Items) -> Floats:
    parents, items = np.ascontiguousarray(edges)
    return denominators(trie.labels, trie.first, counts, trie.depth, parents, items)


def _sets(trie: Trie, edges: Items, counts: Ints) -> Sets:
    return Sets.of_rows(np.column_stack([trie.paths(edges[0].astype(np.int64)), edges[1]]), counts)


def _joined(
    trie: Trie,
    counts: Ints,
    columns: Ints,
    bounds: Floats,
    need: float,
    room: int,
    nodes: tuple[int, int],
) -> list[tuple[Items, Floats]]:
    """The candidates that some nodes are the parents of, or more of them than there is room for."""
    (node, stop), singles = nodes, counts[1 : 1 + len(columns)].astype(float)
    edges = np.empty((2, _JOINED_AT_ONCE + len(columns)), np.uint32)
    figures, parts = np.empty(edges.shape), []
    while True:
        stop_if_cancelled()
        level = trie.labels, trie.first, counts, singles, columns, bounds, trie.depth
        node, found = join_siblings(*level, need, node, stop, edges, figures)
        parts.append((edges[:, :found].copy(), figures[:, :found].copy()))
        room -= found
        if node == stop or room < 0:
            return parts
