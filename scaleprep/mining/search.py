"""Running the miner within a limit on its results, and putting those in order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import numpy as np

from scaleprep.arrays import Numbers
from scaleprep.engine import scheduler
from scaleprep.engine.graphs import run_tasks
from scaleprep.errors import ScaleprepError
from scaleprep.itemsets import Sets
from scaleprep.kernels import Floats, Ints
from scaleprep.kernels import frequent as k
from scaleprep.kernels.baskets import Items, taken
from scaleprep.kernels.hashes import Hashes
from scaleprep.kernels.itemsets import describe, expand, measure, record_starts

R = TypeVar("R")
ITEMS_PER_RESULT = 20
_FIRST_ROOM = 1 << 22
_SETS_AT_ONCE = 1 << 16


@dataclass(frozen=True)
class Search:
    kind: int
    least: int
    longest: int
    most_results: int
    found: dict[object, Floats] = field(default_factory=dict)
    """What each task of this process has found so far, so that together they stop in time."""

    def size_of(self, records: Items) -> Floats:
        """How many sets, and how many items in all."""
        sizes = measure(records, record_starts(records), self.kind == k.ALL, self.longest)
        return np.array(sizes.sum(axis=1))

    def require_room(self, *sizes: Floats) -> None:
        sets, items = sum(sizes, np.zeros(2))
        if sets > self.most_results or items > ITEMS_PER_RESULT * self.most_results + 1e6:
            raise self._too_many()

    def _too_many(self) -> ScaleprepError:
        fewer = ["kind='closed' or 'maximal'", "kind='maximal'", "fewer columns"][self.kind]
        return ScaleprepError(
            f"A least count of {self.least:,} gives more than {self.most_results:,} itemsets, or "
            f"more than {ITEMS_PER_RESULT} times as many items in all. Raise min_support, set "
            f"max_size, or ask for {fewer}. If there is memory for them, raise max_results."
        )

    def mine(self, baskets: tuple[Sets, Ints, Items], task: object, classes: Items) -> Items:
        sets, edges, holders = baskets
        offsets, items, counts = (
            _writable(sets.offsets),
            _writable(sets.items),
            _writable(sets.counts),
        )
        edges, holders = _writable(edges), _writable(holders)
        parts, at, room, size = [np.empty(0, np.uint32)], 0, _FIRST_ROOM, np.zeros(2)
        most = (ITEMS_PER_RESULT + k.HEAD) * self.most_results + 2_000_000
        while at < len(classes):
            scheduler.stop_if_cancelled()
            out = np.empty(min(room, most), np.uint32)
            state = np.array([self.kind, self.least, self.longest, 0, 0, 0])
            before, at = at, k.mine(offsets, items, counts, edges, holders, classes, at, state, out)
            if at == before and room >= most:
                raise self._too_many()
            room *= 8 if at == before else 1
            parts.append(out[: state[k.WRITTEN]])
            self.found[task] = size = size + self.size_of(parts[-1])
            self.require_room(*list(self.found.values()))
        return np.concatenate(parts)

    def in_order(self, parts: Sequence[Items], codes: Ints, finish: Callable[[Sets], R]) -> list[R]:
        """The records' sets by falling count, recoded, and finished in runs."""
        records = np.concatenate(parts)
        starts = record_starts(records)
        sizes = measure(records, starts, self.kind == k.ALL, self.longest)
        self.require_room(sizes.sum(axis=1))
        order = _order(*describe(records, starts))
        ends = np.flatnonzero(np.diff(np.cumsum(sizes[0, order]) // _SETS_AT_ONCE)) + 1
        work = [
            (taken(starts, records, run)[1], np.rint([own.take(run).sum() for own in sizes]))
            for run in np.split(order, ends)
        ]
        return run_tasks(partial(self._finished, codes, finish), work, "")

    def _finished(self, codes: Ints, finish: Callable[[Sets], R], run: tuple[Items, Floats]) -> R:
        records, size = run
        subsets = self.kind == k.ALL
        return finish(Sets(*expand(records, subsets, self.longest, codes, *map(int, size))))


def _writable(array: Numbers) -> Numbers:
    """One that came from another process is not."""
    return np.require(array, requirements="W")


def _order(counts: Ints, sizes: Ints, hashes: Hashes) -> Ints:
    """Commonest and then shortest first. Hashes break ties alike however the work was divided."""
    groups = (counts.max(initial=0) - counts) * (sizes.max(initial=0) + 1) + sizes
    room = 63 - int(groups.max(initial=1)).bit_length()
    keys = groups << room | (hashes >> (64 - room)).view(np.int64)
    order = np.argsort(keys)
    return order if np.diff(keys[order]).all() else np.lexsort((hashes, groups))
