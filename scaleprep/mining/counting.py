"""What one pass can learn of a table's baskets."""

from dataclasses import dataclass, replace
from typing import ClassVar, Generic

import numpy as np
from numpy.typing import NDArray

from scaleprep import hashing
from scaleprep.block import Block
from scaleprep.engine.scheduler import block_size
from scaleprep.itemsets import Index, Sets, Trie
from scaleprep.kernels import Ints
from scaleprep.mining.items import Vocabulary
from scaleprep.summaries.base import Result, State, Summary


def capacity() -> int:
    """The most cells of baskets that are held at once."""
    return 3 * block_size() // 4


@dataclass(frozen=True, eq=False)
class OfBaskets(Summary[State, Result], Generic[State, Result]):
    vocabulary: Vocabulary
    size: ClassVar[int] = 64 << 20

    @property
    def columns(self) -> tuple[str, ...]:
        return self.vocabulary.columns

    def baskets(self, block: Block) -> Sets:
        return self.vocabulary.baskets([block[name] for name in self.columns])


@dataclass(frozen=True, eq=False)
class Distinct(OfBaskets[list[Sets] | None, Sets | None]):
    """The distinct baskets with their counts, or None if they take more than so many cells."""

    capacity: int
    holding: Index | None = None
    """Only the baskets that hold one of these sets."""

    def empty(self) -> list[Sets] | None:
        return []

    def update(self, state: list[Sets] | None, block: Block) -> list[Sets] | None:
        if state is None:
            return None
        baskets = self.baskets(block).distinct()[0]
        return self.merge(state, [self.holding.holders(baskets) if self.holding else baskets])

    def pack(self, state: list[Sets] | None) -> list[Sets] | None:
        return [Sets.joined(state).distinct()[0]] if state and len(state) > 2 else state

    def merge(self, left: list[Sets] | None, right: list[Sets] | None) -> list[Sets] | None:
        if left is None or right is None:
            return None
        parts = left + right
        cells = [0, *(part.cells for part in parts)]
        # Merging only once the parts have grown by a share keeps its cost linear.
        if sum(cells) > max(1.3 * max(cells), self.capacity // 2):
            parts = [Sets.joined(parts).distinct()[0]]
        return parts if max([0, *(part.cells for part in parts)]) <= self.capacity else None

    def finish(self, state: list[Sets] | None) -> Sets | None:
        if state is None:
            return None
        baskets = state[0] if len(state) == 1 else Sets.joined(state).distinct()[0]
        return baskets if baskets.cells <= self.capacity else None


@dataclass(frozen=True, eq=False)
class Pool(OfBaskets[Sets, Sets]):
    """A seeded choice of at most so many distinct baskets, each with its full count."""

    capacity: int
    salt: int

    def empty(self) -> Sets:
        return Sets.joined([])

    def update(self, state: Sets, block: Block) -> Sets:
        baskets = self.baskets(block)
        if len(state) == self.capacity:
            baskets = baskets.take(self._keys(baskets) <= self._keys(state).max())
        return self.merge(state, baskets)

    def merge(self, left: Sets, right: Sets) -> Sets:
        both = Sets.joined([left, right]).distinct()[0]
        return both.take(np.argsort(self._keys(both))[: self.capacity])

    def finish(self, state: Sets) -> Sets:
        return state

    def _keys(self, baskets: Sets) -> NDArray[np.uint64]:
        return hashing.remixed(baskets.hashes, self.salt)


@dataclass(frozen=True, eq=False)
class _Sums(OfBaskets[Ints, Ints]):
    def merge(self, left: Ints, right: Ints) -> Ints:
        return left + right

    def finish(self, state: Ints) -> Ints:
        return state


@dataclass(frozen=True, eq=False)
class Supports(_Sums):
    """How many baskets hold each needed path of a tree's last level."""

    trie: Trie
    needed: NDArray[np.bool_]

    def empty(self) -> Ints:
        return np.zeros(self.trie.levels[-1] - self.trie.levels[-2], np.int64)

    def update(self, state: Ints, block: Block) -> Ints:
        baskets = self.baskets(block).distinct()[0]
        self.trie.add_counts(
            len(self.vocabulary), self.needed, baskets.take(baskets.order()), state
        )
        return state


@dataclass(frozen=True, eq=False)
class Masses(_Sums):
    """For each item, how many baskets hold it, and how many cells those take."""

    def empty(self) -> Ints:
        return np.zeros((2, len(self.vocabulary)), np.int64)

    def update(self, state: Ints, block: Block) -> Ints:
        baskets = self.baskets(block)
        state[0] += baskets.item_counts(state.shape[1])
        state[1] += replace(baskets, counts=baskets.sizes + 4).item_counts(state.shape[1])
        return state


@dataclass(frozen=True, eq=False)
class Examples(OfBaskets[Ints, Ints]):
    """For each of some sets, the first rows that hold it, as a row of sets and one of row ids."""

    sets: Index
    each: int

    def empty(self) -> Ints:
        return np.empty((2, 0), np.int64)

    def update(self, state: Ints, block: Block) -> Ints:
        held = self.sets.within(self.baskets(block))
        return self.merge(state, np.array([held.items, block.ids[held.owners]]))

    def merge(self, left: Ints, right: Ints) -> Ints:
        both = np.hstack([left, right])
        both = both[:, np.lexsort(both[::-1])]
        return both[:, np.arange(both.shape[1]) - both[0].searchsorted(both[0]) < self.each]

    def finish(self, state: Ints) -> Ints:
        return state
