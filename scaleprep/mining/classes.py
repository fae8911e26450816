"""Finding frequent itemsets by prefix classes, in bounded memory and in any row order.

If the distinct baskets fit in memory, all tasks share them. Otherwise a class that fits is sent its
baskets by a shuffle, and one that does not is split by counting its extensions over the table.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
from dask.task_spec import TaskRef

from scaleprep import arrays
from scaleprep.block import Block
from scaleprep.engine import scheduler
from scaleprep.engine.buckets import only_table, scattered
from scaleprep.engine.graphs import Graph
from scaleprep.engine.plan import Plan
from scaleprep.engine.planner import learn
from scaleprep.errors import ScaleprepError
from scaleprep.formats.memory import whole
from scaleprep.formats.source import Piece, bundled
from scaleprep.itemsets import Index, Sets
from scaleprep.kernels import Ints
from scaleprep.kernels import frequent as k
from scaleprep.kernels.baskets import Items, transposed
from scaleprep.kernels.hashes import Codes
from scaleprep.mining.counting import Distinct, Masses, Supports, capacity
from scaleprep.mining.items import Vocabulary
from scaleprep.mining.search import Search
from scaleprep.schema import Schema
from scaleprep.summaries.base import asking

MOST_COUNTED = 1 << 21
MOST_CLASSES = 1_000_000
_COPIES_AT_ONCE = 1 << 22
_SHARES_PER_WORKER = 8


@dataclass(frozen=True)
class _Class:
    """The sets that add only earlier items to some fixed ones."""

    fixed: tuple[int, ...]
    free: tuple[int, ...]
    count: int
    others: Ints
    """The items that were frequent beside its parent."""
    cells: int = 0
    """At most how many cells its baskets take."""

    @property
    def record(self) -> list[int]:
        head = [self.count & 0xFFFFFFFF, self.count >> 32, len(self.fixed), len(self.free)]
        return [*head, *self.fixed, *self.free]


def _records(classes: Sequence[_Class]) -> Items:
    return np.array([number for one in classes for number in one.record], np.uint32)


def frequent_records(plan: Plan, vocabulary: Vocabulary, rows: int, search: Search) -> list[Items]:
    graph, room = Graph(), capacity()
    root = _Class((), (), rows, np.arange(len(vocabulary)))
    baskets: Sets | None = learn(plan, asking(Distinct(vocabulary, room)))
    if baskets is None:
        counts, masses = learn(plan, asking(Masses(vocabulary)))
        done, classes = _split_to_fit(plan, vocabulary, search, root, counts, masses, room // 2)
        groups = bundled(classes, [one.cells for one in classes], room // 2)
        if groups:
            route = partial(_to_groups, vocabulary, search.kind, *_index_of(groups))
            plan = scattered(plan, route, len(groups), Schema([]))
        mine = partial(_mine_bucket, search, len(vocabulary), [_records(one) for one in groups])
        tasks = graph.over("mine", mine, plan, [[one] for one in plan.source.pieces[: len(groups)]])
    else:
        holders = transposed(baskets.offsets, baskets.items, len(vocabulary))
        done, classes = _split(search, root, baskets.item_counts(len(vocabulary)))
        shared, miner = graph.share((baskets, *holders)), graph.share(search.mine)
        ways = min(len(classes), _SHARES_PER_WORKER * scheduler.worker_count())
        shares = (_records(classes[way::ways]) for way in range(ways))
        tasks = [graph.call("mine", miner, shared, *share) for share in enumerate(shares)]
        graph.weights = {task.key: 1 for task in tasks}
    return [_records(done), *_gathered(graph, tasks, search)]


def _gathered(graph: Graph, tasks: list[TaskRef], search: Search) -> list[Items]:
    """On a cluster, too many results fail before they are fetched."""
    sizes = [graph.add("measure", search.size_of, task) for task in tasks]
    check = graph.add("check", search.require_room, *sizes)
    return graph.compute([check, *tasks], "Mining")[1:]


def _split(search: Search, parent: _Class, counts: Ints) -> tuple[list[_Class], list[_Class]]:
    """A class as a result if it is one, and its subclasses, from the counts of its `others`."""
    last = parent.fixed[-1] if parent.fixed else 1 << 32
    always = parent.others[counts == parent.count]
    if parent.count < search.least or (always > last).any():
        return [], []
    frequent = (counts >= search.least) & (counts < parent.count)
    others = parent.others[frequent]
    grown = replace(parent, free=(*parent.free, *always.tolist()))
    own = [grown] if search.kind != k.MAXIMAL or not len(others) else []
    if len(grown.fixed) + len(grown.free) * (search.kind != k.ALL) >= search.longest:
        return own, []
    tail = zip(others[others < last].tolist(), counts[frequent].tolist(), strict=False)
    return own, [
        _Class(
            (*grown.fixed, item), grown.free, count, others[:at] if search.kind == k.ALL else others
        )
        for at, (item, count) in enumerate(tail)
    ]


def _split_to_fit(
    plan: Plan,
    vocabulary: Vocabulary,
    search: Search,
    root: _Class,
    counts: Ints,
    masses: Ints,
    room: int,
) -> tuple[list[_Class], list[_Class]]:
    """The results met on the way, and classes that each fit."""
    done, level = _split(search, root, counts)
    fitting: list[_Class] = []
    while level:
        large: list[_Class] = []
        for one in level:
            cells = int(masses[list(one.fixed)].min())
            if search.kind != k.ALL or len(one.others):
                (fitting if cells <= room else large).append(replace(one, cells=cells))
            else:
                done.append(one)
        level = []
        for batch in bundled(large, [len(one.others) for one in large], MOST_COUNTED):
            for one, counted in _counted(plan, vocabulary, batch):
                own, subclasses = _split(search, one, counted)
                done += own
                level += subclasses
            search.require_room(search.size_of(_records(done)))
            if len(done) + len(level) + len(fitting) > MOST_CLASSES:
                raise ScaleprepError(
                    f"More than {MOST_CLASSES:,} itemsets each have too many baskets to hold in "
                    "memory. Raise min_support, set max_size, or mine a sample."
                )
    return done, fitting


def _counted(
    plan: Plan, vocabulary: Vocabulary, classes: list[_Class]
) -> Iterator[tuple[_Class, Ints]]:
    """Each class with the counts of its other items. The classes are in order."""
    classes = [replace(one, others=one.others[one.others != one.fixed[-1]]) for one in classes]
    sizes = [len(one.others) for one in classes]
    paths = np.array([one.fixed for one in classes], np.uint32)
    offsets = np.arange(len(paths) + 1) * paths.shape[1]
    stems = Index.of(Sets(offsets, paths.ravel(), np.array(sizes)))
    parents = np.repeat(np.arange(*stems.trie.levels[-2:]), sizes)
    trie = stems.trie.deeper(parents, np.concatenate([one.others for one in classes]))
    counts = learn(plan, asking(Supports(vocabulary, trie, trie.leading_to())))
    return zip(classes, np.split(counts, np.cumsum(sizes)[:-1]), strict=True)


def _index_of(groups: list[list[_Class]]) -> tuple[Index, Codes, Ints]:
    """The classes' fixed items, each class's group, and the last item that each group needs."""
    fixed = [one.fixed for group in groups for one in group]
    offsets = np.cumsum([0, *map(len, fixed)])
    index = Index.of(Sets.of_lists(offsets, np.concatenate(fixed).astype(np.int32)))
    owners = np.repeat(np.arange(len(groups), dtype=np.int32), [len(group) for group in groups])
    return index, owners, np.array([max(one.fixed[0] for one in group) for group in groups])


def _to_groups(
    vocabulary: Vocabulary, kind: int, index: Index, owners: Codes, lasts: Ints, block: Block
) -> Iterator[tuple[pa.Table, Items]]:
    """Each distinct basket, once for each group in which it holds a class."""
    baskets = vocabulary.baskets([block[name] for name in vocabulary.columns]).distinct()[0]
    step = max(64, _COPIES_AT_ONCE // len(owners))
    for start in range(0, len(baskets), step):
        part = baskets.slice(start, start + step)
        groups = index.within(part).recoded(owners)
        copies = part.take(groups.owners)
        if kind == k.ALL:
            needed = copies.items <= np.repeat(lasts[groups.items], copies.sizes)
            offsets = np.append(0, np.cumsum(needed))[copies.offsets]
            copies = Sets(offsets, copies.items[needed], copies.counts)
        yield (
            pa.table([copies.to_arrow(), arrays.wrap(copies.counts)], ["items", "n"]),
            groups.items,
        )


def _mine_bucket(
    search: Search, item_count: int, groups: list[Items], index: int, pieces: list[Piece]
) -> Items:
    table = only_table(pieces)
    assert table is not None
    sets = Sets.from_arrow(whole(table[0]), arrays.view(whole(table[1])), item_count).distinct()[0]
    del table
    return search.mine(
        (sets, *transposed(sets.offsets, sets.items, item_count)), index, groups[index]
    )
