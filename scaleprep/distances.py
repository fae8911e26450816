"""Rows as points, the ways to measure between them, and the search for the nearest."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from scaleprep import arrays
from scaleprep.kernels import Floats, Ints
from scaleprep.kernels.baskets import Items
from scaleprep.kernels.neighbors import search

Similarity = Literal["lin", "overlap", "frequency"]
NOBODY = np.iinfo(np.int64).max
_COSTS_AT_ONCE = 1 << 20
_TILE, _COMPACT_TILE = 512, 128
_FEW_NUMBERS, _MANY_QUERIES = 10, 500


@dataclass(frozen=True, eq=False)
class Points:
    """Matrices with a column for each row of the table. A missing number is NaN."""

    numbers: Floats
    codes: Items
    ids: Ints
    """Equal distances go to the lesser id, and a point is no neighbour of one with its id."""

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, chosen: arrays.Numbers) -> "Points":
        return Points(self.numbers.take(chosen, 1), self.codes.take(chosen, 1), self.ids[chosen])

    @classmethod
    def joined(cls, parts: Sequence["Points"]) -> "Points":
        return cls(
            *(
                np.concatenate(own, -1)
                for own in zip(*(vars(p).values() for p in parts), strict=True)
            )
        )


@dataclass(frozen=True, eq=False)
class Nearest:
    """For each query a row of neighbours, nearest first. Places that are unfilled hold `NOBODY`."""

    distances: Floats
    ids: Ints

    @classmethod
    def none(cls, queries: int, k: int) -> "Nearest":
        return cls(np.full((queries, k), np.inf), np.full((queries, k), NOBODY))

    def merged(self, other: "Nearest") -> "Nearest":
        distances, ids = (
            np.hstack([self.distances, other.distances]),
            np.hstack([self.ids, other.ids]),
        )
        order = np.lexsort((ids, distances))[:, : self.ids.shape[1]]
        return Nearest(np.take_along_axis(distances, order, 1), np.take_along_axis(ids, order, 1))


@dataclass(frozen=True, eq=False)
class Metric:
    """A sum over the columns of differences, or of their squares."""

    unknown: Floats
    """For each column of codes, the difference when either is missing."""
    squared: bool = False
    similarity: Similarity = "overlap"
    shares: Floats | None = None
    """The share of the rows that have each code, which are numbered across all the columns."""
    owners: Ints | None = None
    """The column of each of those codes."""

    def nearest(self, queries: Points, references: Points, k: int) -> Nearest:
        found = Nearest.none(len(queries), k)
        self.improve(found, queries, references)
        return found

    def improve(self, found: Nearest, queries: Points, references: Points) -> None:
        """Let more references displace those found so far."""
        # In few dimensions, most tiles of rows that lie together can be skipped.
        compact = 0 < len(references.numbers) <= _FEW_NUMBERS and len(queries) >= _MANY_QUERIES
        if compact:
            references = references.take(_in_compact_tiles(references.numbers))
        norms = self._norms(references)
        step = _COSTS_AT_ONCE if self.shares is None else max(1, _COSTS_AT_ONCE // len(self.shares))
        for start in range(0, len(queries), step):
            own = queries.take(np.arange(start, min(start + step, len(queries))))
            search(
                np.ascontiguousarray(own.numbers.T),
                np.ascontiguousarray(own.codes.T),
                own.ids,
                references.numbers,
                references.codes,
                references.ids,
                _COMPACT_TILE if compact else _TILE,
                self.squared,
                self.unknown,
                self._costs(own),
                self._norms(own),
                norms,
                found.distances[start : start + step],
                found.ids[start : start + step],
            )

    def _costs(self, queries: Points) -> Floats:
        """How unlike each query's value is to each code, after Boriah, Chandola and Kumar."""
        if self.shares is None or self.similarity == "overlap":
            return np.empty((len(queries), 0))
        own = np.ascontiguousarray(queries.codes.T[:, self.owners])
        p, q = self.shares[own], self.shares
        if self.similarity == "lin":
            costs = np.log((p + q) ** 2 / (p * q))
        else:
            costs = 1 - 1 / (1 + np.log(p) * np.log(q))
        return np.where(own == np.arange(len(q)), 0.0, costs)

    def _norms(self, points: Points) -> Floats:
        if self.shares is None or self.similarity != "lin":
            return np.empty(0)
        norms: Floats = -np.log(self.shares)[points.codes].sum(axis=0)
        return np.maximum(norms, 1e-300)


@np.errstate(all="ignore")
def _in_compact_tiles(numbers: Floats) -> Ints:
    """The order of a k-d tree's leaves, each of which is one tile."""
    order, spans = np.arange(numbers.shape[1]), [(0, numbers.shape[1])]
    numbers = np.nan_to_num(numbers)
    while spans:
        start, stop = spans.pop()
        if half := -(-(stop - start) // _COMPACT_TILE) // 2 * _COMPACT_TILE:
            own = order[start:stop]
            spreads = np.abs(np.diff(numbers.take(own[:: len(own) // 64], 1))).sum(axis=1)
            own[:] = own[np.argpartition(numbers[spreads.argmax()].take(own), half)]
            spans += [(start, start + half), (start + half, stop)]
    return order
