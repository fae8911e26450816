"""What exact samples need to know: the strata, when their rows arrive, and the distinct keys."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import pyarrow as pa

from scaleprep import arrays, hashing
from scaleprep.block import Block
from scaleprep.errors import BadValue, ScaleprepError, listing
from scaleprep.kernels import Floats, Ints
from scaleprep.kernels import hashes as k
from scaleprep.kernels.hashes import Codes, Hashes
from scaleprep.summaries.base import Summary

MOST_STRATA = 2_000_000
_WEIGHTS = (1e-290, 1e290)


def rates_of(name: str, weights: pa.Array) -> Floats:
    rates = arrays.floats(weights)
    if len(bad := np.flatnonzero(~((rates >= 0) & (rates <= _WEIGHTS[1])))):
        raise BadValue(
            f"the weight in {name!r} is {weights[bad[0]].as_py()}. Weights must be finite and 0 or "
            "more; Impute can fill missing ones.",
            int(bad[0]),
        )
    return np.where(rates < _WEIGHTS[0], 0.0, rates)


@dataclass(frozen=True)
class Census:
    """The strata in order of their hashes. Only rows with some weight are drawable."""

    hashes: Hashes
    keys: list[pa.Array]
    rows: Ints
    drawable: Ints
    weights: Floats

    def name(self, stratum: int) -> str:
        return listing(key[stratum].as_py() for key in self.keys)


@dataclass
class _Counting:
    numbering: hashing.Numbering = field(default_factory=hashing.Numbering)
    keys: list[list[pa.Array]] = field(default_factory=list)
    sums: Floats = field(default_factory=lambda: np.zeros((3, 0)))


@dataclass(frozen=True)
class Strata(Summary[_Counting | Census, Census]):
    """Rows by the hash of their keys. With no keys, all are one stratum."""

    keys: tuple[str, ...]
    weights: str | None = None
    size: ClassVar[int] = 64 * MOST_STRATA

    @property
    def columns(self) -> tuple[str, ...]:
        return (*self.keys, self.weights) if self.weights else self.keys

    def empty(self) -> _Counting:
        return _Counting()

    def update(self, state: _Counting | Census, block: Block) -> _Counting:
        assert isinstance(state, _Counting)
        keys = [block[name] for name in self.keys]
        rates = rates_of(self.weights, block[self.weights]) if self.weights else None
        if not keys:
            each = (
                [len(block)] * 3
                if rates is None
                else [len(block), np.sign(rates).sum(), rates.sum()]
            )
            if len(block):
                self._add(state, np.zeros(1, np.uint64), [], [*np.array(each, float)[:, None]])
            return state
        terms: list[Floats | None] = [None] if rates is None else [None, np.sign(rates), rates]
        distinct, places = hashing.distinct_keys(keys)
        if places is not None and rates is None:
            counts = np.bincount(places)
            used = np.flatnonzero(counts)
            keys, terms = [distinct[0].take(arrays.wrap(used))], [counts[used].astype(float)]
        self._add(state, hashing.of_keys(keys), keys, terms)
        return state

    def _add(
        self,
        state: _Counting,
        hashes: Hashes,
        keys: Sequence[pa.Array],
        terms: Sequence[Floats | None],
    ) -> None:
        """Add three terms to the three sums, or one to them all. None is a term of ones."""
        codes, firsts = state.numbering.add(hashes)
        count = state.numbering.count
        if count > MOST_STRATA:
            raise ScaleprepError(
                f"{listing(self.keys)} gives more than {MOST_STRATA:,} strata, the limit. Choose "
                "coarser columns, or bin them first."
            )
        if len(firsts):
            new = (arrays.decoded(key.take(arrays.wrap(firsts))) for key in keys)
            state.keys.append([arrays.canonical(key) for key in new])
            state.sums = np.pad(state.sums, [(0, 0), (0, len(firsts))])
        state.sums += [np.bincount(codes, term, count) for term in terms]

    def pack(self, state: _Counting | Census) -> Census:
        assert isinstance(state, _Counting)
        order = np.argsort(state.numbering.hashes)
        keys = (pa.concat_arrays(parts) for parts in zip(*state.keys, strict=True))
        rows, drawable, weights = state.sums[:, order]
        return Census(
            state.numbering.hashes[order],
            [key.take(arrays.wrap(order)) for key in keys],
            rows.astype(np.int64),
            drawable.astype(np.int64),
            weights,
        )

    def merge(self, left: _Counting | Census, right: _Counting | Census) -> Census:
        state = self.empty()
        for side in map(self.finish, (left, right)):
            terms = [side.rows.astype(float), side.drawable.astype(float), side.weights]
            self._add(state, side.hashes, side.keys, terms)
        return self.pack(state)

    def finish(self, state: _Counting | Census) -> Census:
        assert isinstance(state, Census)
        return state


@dataclass(frozen=True, eq=False)
class Draw:
    """One way for rows to arrive; `kernels.hashes` explains the idea."""

    strata: Strata
    numbering: hashing.Numbering
    salt: int
    replace: bool = False

    @classmethod
    def of(cls, strata: Strata, hashes: Hashes, salt: int, replace: bool = False) -> "Draw":
        numbering = hashing.Numbering()
        numbering.add(hashes)
        return cls(strata, numbering, salt, replace)

    def counts(self, limits: Floats, ids: Ints, *columns: pa.Array) -> Ints:
        """How often each row arrives before the limit of its stratum."""
        return k.arrivals_before(*self.arguments(ids, columns), limits)

    def arguments(
        self, ids: Ints, columns: Sequence[pa.Array]
    ) -> tuple[Ints, int, Floats, bool, Codes]:
        keys, weights = columns[: len(self.strata.keys)], self.strata.weights
        rates = rates_of(weights, columns[-1]) if weights else np.ones(len(ids) * self.replace)
        codes = np.empty(0, np.int32)
        if keys:
            distinct, places = hashing.distinct_keys(keys)
            codes = self.numbering.find(hashing.of_keys(distinct))
            codes = codes if places is None else codes.take(places)
        if len(codes) and codes.min() < 0:
            raise ScaleprepError("The table has changed since it was sampled. Sample it again.")
        return ids, self.salt, rates, self.replace, codes


@dataclass(frozen=True, eq=False)
class Arrivals(Summary[Ints, Ints]):
    """Histograms of the times at which rows arrive, in a window for some of the strata."""

    draw: Draw
    windows: Ints
    shape: tuple[int, int]

    @property
    def columns(self) -> tuple[str, ...]:
        return self.draw.strata.columns

    def empty(self) -> Ints:
        return np.zeros(self.shape, np.int64)

    def update(self, state: Ints, block: Block) -> Ints:
        columns = [block[name] for name in self.columns]
        k.count_arrivals(*self.draw.arguments(block.ids, columns), self.windows, state)
        return state

    def merge(self, left: Ints, right: Ints) -> Ints:
        return left + right

    def finish(self, state: Ints) -> Ints:
        return state


@dataclass(frozen=True)
class LeastKeys(Summary[list[Hashes], Hashes]):
    """The least `capacity` distinct salted hashes of some key columns, from `start` on."""

    keys: tuple[str, ...]
    salt: int
    capacity: int
    start: int = 0
    size: ClassVar[int] = 32 << 20

    @property
    def columns(self) -> tuple[str, ...]:
        return self.keys

    def hashes(self, columns: Sequence[pa.Array]) -> Hashes:
        return hashing.remixed(hashing.of_keys(columns), self.salt)

    def empty(self) -> list[Hashes]:
        return [np.empty(0, np.uint64)]

    def update(self, state: list[Hashes], block: Block) -> list[Hashes]:
        hashes = self.hashes([block[name] for name in self.keys])
        wanted = hashes >= self.start
        if len(state[0]) == self.capacity:
            wanted &= hashes < state[0][-1]
        state.append(hashes[wanted])
        return self.pack(state) if sum(map(len, state)) > 2 * self.capacity else state

    def pack(self, state: list[Hashes]) -> list[Hashes]:
        ordered = np.sort(np.concatenate(state))
        firsts = np.append(True, ordered[1:] != ordered[:-1])[: len(ordered)]
        return [ordered[firsts][: self.capacity]]

    def merge(self, left: list[Hashes], right: list[Hashes]) -> list[Hashes]:
        return self.pack(left + right)

    def finish(self, state: list[Hashes]) -> Hashes:
        return state[0]


_Kept = list[tuple[Hashes, pa.Table]]


@dataclass(frozen=True)
class Reservoir(Summary[_Kept, pa.Table]):
    """So many random rows, in a random order that no block size changes. Text is spelt out."""

    names: tuple[str, ...]
    capacity: int
    salt: int
    without: int | None = None
    """Leave out the rows whose first column has this hash."""
    size: ClassVar[int] = 16 << 20

    @property
    def columns(self) -> tuple[str, ...]:
        return self.names

    def empty(self) -> _Kept:
        return []

    def update(self, state: _Kept, block: Block) -> _Kept:
        keys = k.mixed(block.ids, self.salt)
        limit = state[0][0].max() if state and len(state[0][0]) == self.capacity else ~np.uint64(0)
        chosen = np.flatnonzero(keys <= limit)
        if self.without is not None:
            chosen = chosen[hashing.of_keys([block[self.names[0]]])[chosen] != self.without]
        if len(chosen) > self.capacity:
            chosen = chosen[np.argpartition(keys[chosen], self.capacity)[: self.capacity]]
        rows = block.take(chosen)
        state.append((keys[chosen], pa.table({n: arrays.decoded(rows[n]) for n in self.names})))
        return (
            self.pack(state) if sum(len(own) for own, _ in state) > 1.5 * self.capacity else state
        )

    def pack(self, state: _Kept) -> _Kept:
        if not state:
            return state
        keys = np.concatenate([own for own, _ in state])
        order = np.argsort(keys)[: self.capacity]
        return [(keys[order], pa.concat_tables(rows for _, rows in state).take(arrays.wrap(order)))]

    def merge(self, left: _Kept, right: _Kept) -> _Kept:
        return self.pack(left + right)

    def finish(self, state: _Kept) -> pa.Table:
        return state[0][1] if state else pa.table(dict.fromkeys(self.names, pa.nulls(0)))
