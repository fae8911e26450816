"""Whether rows that agree in some columns agree in others. Columns come as 64-bit hashes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from scaleprep import arrays, hashing
from scaleprep.block import Block
from scaleprep.kernels import Ints
from scaleprep.kernels.hashes import Hashes
from scaleprep.summaries.base import Summary

_EVERY_HASH = (1 << 64) - 1
_SLICE_CELLS = 1 << 18


def combined(columns: Sequence[Hashes], rows: int) -> Hashes:
    """One hash for each row. With no columns, all rows are alike."""
    hashes = columns[0] if len(columns) else np.zeros(rows, np.uint64)
    for column in columns[1:]:
        hashes = hashing.remixed(hashes, 1) + column
    return hashes


def violations(left: Hashes, rights: Sequence[Hashes], weights: Ints | None = None) -> Ints:
    """The fewest rows that must go for `left` to determine each right and, last, to be a key."""
    groups, firsts = hashing.Numbering().add(left)
    rows = len(left) if weights is None else int(weights.sum())
    found = np.append(np.zeros(len(rights), np.int64), rows - len(firsts))
    leaders = firsts[groups]
    for index, right in enumerate(rights if len(firsts) < len(left) else ()):
        split = np.zeros(len(firsts), bool)
        split[groups[right != right[leaders]]] = True
        if len(at := np.flatnonzero(split[groups])):
            cells, starts = hashing.Numbering().add(combined([left[at], right[at]], len(at)))
            counts = np.bincount(cells, None if weights is None else weights[at]).astype(np.int64)
            commonest = np.zeros(len(firsts), np.int64)
            np.maximum.at(commonest, groups[at[starts]], counts)
            found[index] = counts.sum() - commonest.sum()
    return found


@dataclass
class _Kept:
    parts: list[tuple[Hashes, Ints]] = field(default_factory=list)
    """Distinct rows as a matrix, whose first line is the left side's hash, and their counts."""
    limit: int = _EVERY_HASH


@dataclass(frozen=True, eq=False)
class Violations(Summary[_Kept, tuple[Ints, float]]):
    """What `violations` gives, and the share of all hashes that it covers.

    Past `capacity` distinct rows, only the groups with the least hashes are kept. They are kept
    whole, so they show violations that a sample of rows would hardly ever hold both halves of. Each
    broken group then counts once, so that no single group can sway an estimate.
    """

    left: tuple[str, ...]
    rights: tuple[str, ...]
    capacity: int
    size: ClassVar[int] = 1 << 16

    @property
    def columns(self) -> tuple[str, ...]:
        return (*self.left, *self.rights)

    def empty(self) -> _Kept:
        return _Kept([(np.empty((1 + len(self.rights), 0), np.uint64), np.empty(0, np.int64))])

    def update(self, state: _Kept, block: Block) -> _Kept:
        # In slices, the limit falls before a wide block has been copied whole.
        step = max(_SLICE_CELLS // (1 + len(self.rights)), 1)
        step = step if state.limit == _EVERY_HASH else max(len(block), 1)
        for start in range(0, len(block), step):
            state = self._add(state, block.slice(start, start + step))
        return state

    def _add(self, state: _Kept, block: Block) -> _Kept:
        left = combined([arrays.view(block[name]) for name in self.left], len(block))
        lines = [left, *(arrays.view(block[name]) for name in self.rights)]
        if state.limit < _EVERY_HASH:
            at = np.flatnonzero(left <= state.limit)
            lines = [line[at] for line in lines]
        state.parts.append(distinct_rows(lines))
        held = sum(len(counts) for _, counts in state.parts)
        return self.pack(state) if held > 2 * self.capacity else state

    def pack(self, state: _Kept) -> _Kept:
        lines, counts = (np.concatenate(own, axis=-1) for own in zip(*state.parts, strict=True))
        (lines, counts), limit = distinct_rows(list(lines), counts), state.limit
        if len(counts) > self.capacity:
            limit = min(limit, int(np.partition(lines[0], self.capacity)[self.capacity]) - 1)
        kept = lines[0] <= limit
        return _Kept([(np.ascontiguousarray(lines[:, kept]), counts[kept])], limit)

    def merge(self, left: _Kept, right: _Kept) -> _Kept:
        return self.pack(
            replace(left, parts=left.parts + right.parts, limit=min(left.limit, right.limit))
        )

    def finish(self, state: _Kept) -> tuple[Ints, float]:
        lines, counts = state.parts[0]
        if state.limit == _EVERY_HASH:
            return violations(lines[0], list(lines[1:]), counts), 1.0
        groups, firsts = hashing.Numbering().add(lines[0])
        differing = [line != line[firsts[groups]] for line in lines[1:]]
        broken = [np.count_nonzero(np.bincount(groups[own])) for own in differing]
        repeated = np.count_nonzero(np.bincount(groups, counts) > 1)
        return np.array([*broken, repeated]), min((state.limit + 1) / 2**64, 1 - 2**-53)


def distinct_rows(lines: Sequence[Hashes], weights: Ints | None = None) -> tuple[Hashes, Ints]:
    codes, firsts = hashing.Numbering().add(combined(lines, 0))
    return np.array([line[firsts] for line in lines]), np.bincount(codes, weights).astype(np.int64)


@dataclass(frozen=True)
class Orphans(Summary[Ints, Ints]):
    """At [i, j], the rows in which column i is missing and column j is not."""

    names: tuple[str, ...]
    size: ClassVar[int] = 8 << 20

    @property
    def columns(self) -> tuple[str, ...]:
        return self.names

    def empty(self) -> Ints:
        return np.zeros((len(self.names),) * 2, np.int64)

    def update(self, state: Ints, block: Block) -> Ints:
        gaps = np.array([arrays.flags(arrays.is_missing(block[name])) for name in self.names])
        for index in np.flatnonzero(gaps.any(axis=1)):
            state[index] += (~gaps[:, gaps[index]]).sum(axis=1)
        return state

    def merge(self, left: Ints, right: Ints) -> Ints:
        return left + right

    def finish(self, state: Ints) -> Ints:
        return state
