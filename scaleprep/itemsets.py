"""Many sets of item numbers at once: as lists, and as a prefix tree."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scaleprep import arrays
from scaleprep.kernels import Ints
from scaleprep.kernels import baskets as k
from scaleprep.kernels.baskets import Items
from scaleprep.kernels.hashes import Codes, Hashes
from scaleprep.kernels.tries import count_leaves, held_sets

_BITSET_WORDS = 1 << 19
_MOST_BITSET_ROWS = 1 << 17
_MOST_TEXT_BYTES = 1 << 30


@dataclass(frozen=True, eq=False)
class Sets:
    """Set i is `items[offsets[i]:offsets[i + 1]]`, rising, and occurs `counts[i]` times."""

    offsets: Ints
    items: Items
    counts: Ints

    @classmethod
    def of_lists(cls, offsets: Ints, codes: Codes) -> "Sets":
        """Negative codes and repeats are left out."""
        return cls(*k.as_sets(offsets, codes), np.ones(len(offsets) - 1, np.int64))

    @classmethod
    def of_rows(cls, codes: arrays.Numbers, counts: Ints | None = None) -> "Sets":
        offsets = np.arange(len(codes) + 1) * codes.shape[1]
        sets = cls.of_lists(offsets, np.ascontiguousarray(codes, np.int32).ravel())
        return sets if counts is None else replace(sets, counts=counts)

    @classmethod
    def joined(cls, parts: Sequence["Sets"]) -> "Sets":
        if len(parts) == 1:
            return parts[0]
        sizes = np.concatenate([np.zeros(1, np.int64), *(part.sizes for part in parts)])
        items = np.concatenate([np.empty(0, np.uint32), *(part.items for part in parts)])
        counts = np.concatenate([np.empty(0, np.int64), *(part.counts for part in parts)])
        return cls(np.cumsum(sizes), items, counts)

    @classmethod
    def from_arrow(cls, lists: pa.Array, counts: Ints, item_count: int) -> "Sets":
        offsets, items = arrays.view(lists.offsets).astype(np.int64), arrays.view(lists.flatten())
        if len(lists) != len(counts) or lists.null_count or (items >= item_count).any():
            raise ValueError("the sets do not fit their counts or their items")
        return cls(offsets - offsets[0], items, counts)

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def sizes(self) -> Ints:
        return np.diff(self.offsets)

    @property
    def cells(self) -> int:
        """Its size in memory, in items."""
        return len(self.items) + 4 * len(self)

    @property
    def hashes(self) -> Hashes:
        return k.hashes_of(self.offsets, self.items)

    @property
    def owners(self) -> Ints:
        """The set of each of `items`."""
        return np.repeat(np.arange(len(self)), self.sizes)

    def item_counts(self, item_count: int) -> Ints:
        return k.weigh_items(self.offsets, self.items, self.counts, item_count)

    def take(self, chosen: Ints | NDArray[np.bool_]) -> "Sets":
        rows = np.flatnonzero(chosen) if chosen.dtype == bool else chosen.astype(np.int64)
        return Sets(*k.taken(self.offsets, self.items, rows), self.counts[rows])

    def slice(self, start: int, stop: int) -> "Sets":
        edges = self.offsets[start : stop + 1]
        return Sets(edges - edges[0], self.items[edges[0] : edges[-1]], self.counts[start:stop])

    def recoded(self, codes: arrays.Numbers) -> "Sets":
        recoded = Sets.of_lists(self.offsets, codes.astype(np.int32)[self.items])
        return replace(recoded, counts=self.counts)

    def distinct(self) -> tuple["Sets", Codes]:
        """Each set once, in order of appearance and with counts summed, and each one's place."""
        places, firsts, counts = k.number_sets(self.offsets, self.items, self.hashes, self.counts)
        return Sets(*k.taken(self.offsets, self.items, firsts), counts), places

    def positions_in(self, known: "Sets") -> Ints:
        """Each set's place among some distinct ones, or -1."""
        both = Sets.joined([known, self])
        places = k.number_sets(both.offsets, both.items, both.hashes, both.counts)[0][len(known) :]
        return np.where(places < len(known), places, np.int64(-1))

    def order(self) -> Ints:
        """The order of distinct sets in a dictionary."""
        order, open_, done = np.arange(len(self)), np.arange(len(self)), 0
        keys, bits = (
            np.zeros(len(self), np.int64),
            (int(self.items.max(initial=0)) + 1).bit_length(),
        )
        while len(open_):
            digits, rows = (63 - int(keys.max()).bit_length()) // bits, order[open_]
            k.append_digits(self.offsets, self.items, rows, done, digits, bits, keys)
            moves = np.argsort(keys)
            order[open_], keys, done = rows[moves], keys[moves], done + digits
            starts = np.append(True, keys[1:] != keys[:-1])
            tied = ~(starts & np.append(starts[1:], True))
            open_, keys = open_[tied], np.cumsum(starts[tied])
        return order

    def to_arrow(self) -> pa.Array:
        return pa.LargeListArray.from_arrays(arrays.wrap(self.offsets), arrays.wrap(self.items))

    def spelt(self, names: pa.Array, chosen: Ints | None = None) -> pa.ChunkedArray:
        """The sets, or those at some positions, as lists of text."""
        longest = int(np.diff(np.frombuffer(names.buffers()[1], np.int32)).max(initial=0))
        step = _MOST_TEXT_BYTES // ((longest + 4) * int(self.sizes.max(initial=1)) + 1)
        step, chunks = min(max(step, 1), 1 << 18), []
        for start in range(0, len(self if chosen is None else chosen), step):
            stop = start + step
            part = self.slice(start, stop) if chosen is None else self.take(chosen[start:stop])
            edges = arrays.wrap(part.offsets.astype(np.int32))
            chunks.append(pa.ListArray.from_arrays(edges, names.take(arrays.wrap(part.items))))
        return pa.chunked_array(chunks, pa.list_(pa.string()))


@dataclass(frozen=True, eq=False)
class Trie:
    """A prefix tree, as `kernels.tries` lays it out."""

    labels: Items
    first: Items
    levels: tuple[int, ...]
    """Where the nodes of each depth start, and where the last end."""

    @classmethod
    def root(cls) -> "Trie":
        return cls(np.zeros(1, np.uint32), np.ones(2, np.uint32), (0, 1))

    @property
    def depth(self) -> int:
        return len(self.levels) - 2

    def deeper(self, parents: arrays.Numbers, labels: arrays.Numbers) -> "Trie":
        """With another level, whose nodes are in order and have their parents in the last one."""
        start, end = self.levels[-2:]
        children = np.bincount(parents - start, minlength=end - start)
        first = np.full(end + len(labels) + 1, end + len(labels), np.uint32)
        first[: start + 1], first[start + 1 : end + 1] = (
            self.first[: start + 1],
            np.cumsum(children),
        )
        first[start + 1 : end + 1] += end
        labels = np.concatenate([self.labels, labels.astype(np.uint32, copy=False)])
        return Trie(labels, first, (*self.levels, len(labels)))

    def upto(self, depth: int) -> "Trie":
        end = self.levels[depth + 1]
        return Trie(
            self.labels[:end], np.minimum(self.first[: end + 1], end), self.levels[: depth + 2]
        )

    def paths(self, nodes: Ints) -> Items:
        """The labels on the way to each of some nodes of the last level, a row each."""
        paths = np.empty((len(nodes), self.depth), np.uint32)
        for place in reversed(range(self.depth)):
            paths[:, place] = self.labels[nodes]
            nodes = self.first.searchsorted(nodes.astype(np.uint32), "right") - 1
        return paths

    def leading_to(self, leaves: NDArray[np.bool_] | None = None) -> NDArray[np.bool_]:
        """Which nodes are on the way to these nodes of the last level, or to any."""
        needed = np.zeros(len(self.labels), bool)
        needed[self.levels[-2] :] = True if leaves is None else leaves
        for (start, end), (_, after) in reversed(list(pairwise(pairwise(self.levels)))):
            before = np.append(0, np.cumsum(needed[end:after], dtype=np.int32))
            needed[start:end] = np.diff(before[self.first[start : end + 1] - end]) > 0
        return needed

    def count(self, item_count: int, needed: NDArray[np.bool_], baskets: Sequence[Sets]) -> Ints:
        """How many of the baskets hold each needed path of the last level."""
        found = np.zeros(self.levels[-1] - self.levels[-2], np.int64)
        for part in baskets:
            self.add_counts(item_count, needed, part, found)
        return found

    def add_counts(
        self, item_count: int, needed: NDArray[np.bool_], baskets: Sets, into: Ints
    ) -> None:
        step = min(max(64 * _BITSET_WORDS // max(item_count, 1), 256), _MOST_BITSET_ROWS)
        for start in range(0, len(baskets), step):
            offsets, counts = (
                baskets.offsets[start : start + step + 1],
                baskets.counts[start:][:step],
            )
            tree = self.labels, self.first, needed, self.depth
            count_leaves(offsets, baskets.items, counts, item_count, *tree, into)


@dataclass(frozen=True, eq=False)
class Index:
    """Distinct sets, arranged for finding those within a basket."""

    trie: Trie
    set_at: Ints
    """The set that ends at each node, or -1."""

    @classmethod
    def of(cls, sets: Sets) -> "Index":
        trie, nodes, sizes = Trie.root(), np.zeros(len(sets), np.int64), sets.sizes
        for place, longer in enumerate(_longer_than_each(sizes)):
            edges = nodes[longer] << 32 | sets.items[sets.offsets[longer] + place]
            edges, places = np.unique(edges, return_inverse=True)
            nodes[longer] = len(trie.labels) + places
            trie = trie.deeper(edges >> 32, edges & 0xFFFFFFFF)
        set_at = np.full(len(trie.labels), -1)
        set_at[nodes] = np.arange(len(sets))
        return cls(trie, set_at)

    @property
    def arrays(self) -> tuple[Items, Items, Ints]:
        return self.trie.labels, self.trie.first, self.set_at

    def within(self, baskets: Sets) -> Sets:
        """For each basket, the positions of the sets that it holds."""
        held = held_sets(baskets.offsets, baskets.items, *self.arrays, self.trie.depth)
        return Sets(*held, baskets.counts)

    def holders(self, baskets: Sets) -> Sets:
        return baskets.take(self.within(baskets).sizes > 0)


def _longer_than_each(sizes: Ints) -> Iterator[Ints]:
    rows = np.arange(len(sizes))
    for size in range(int(sizes.max(initial=0))):
        rows = rows[sizes[rows] > size]
        yield rows
