"""What k-means needs of each pass: a sample of the rows, or their sums by nearest centre."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from scaleprep import arrays, hashing
from scaleprep.block import Block
from scaleprep.kernels import Floats, Ints
from scaleprep.kernels.nearest import add_by_label, least_rows
from scaleprep.summaries.base import Summary
from scaleprep.summaries.matrices import finite_matrix

_SCORES_IN_CACHE = 1 << 15


def nearest(points: Floats, centres: Floats, scales: Floats | None = None) -> tuple[Ints, Floats]:
    """Each point's nearest centre and squared distance. Both matrices have a row for a feature."""
    stretch = np.ones(len(points)) if scales is None else scales**-2.0
    doubled, norms = np.ascontiguousarray(-2 * stretch * centres.T), stretch @ centres**2
    count, step = points.shape[1], max(_SCORES_IN_CACHE // len(norms), 64)
    labels, distances = np.empty(count, np.int64), np.empty(count)
    for start in range(0, count, step):
        own = slice(start, start + step)
        least_rows(doubled @ points[:, own], norms, labels[own], distances[own])
    distances += np.einsum("i,ij,ij->j", stretch, points, points)
    return labels, np.maximum(distances, 0, out=distances)


def sums_by_label(points: Floats, labels: Ints, k: int, weights: Floats | None = None) -> Floats:
    sums = np.zeros((len(points), k))
    add_by_label(points, labels, np.empty(0) if weights is None else weights, sums)
    return sums


@dataclass(frozen=True)
class Points:
    """Some rows, in the order of a key that no block size changes."""

    keys: Floats
    points: Floats

    @classmethod
    def joined(cls, parts: list["Points"], most: int | None = None) -> "Points":
        keys = np.concatenate([part.keys for part in parts])
        order = np.argsort(keys, kind="stable")[:most]
        return cls(keys[order], np.hstack([part.points for part in parts]).take(order, axis=1))


@dataclass(frozen=True)
class Sampled(Summary[list[Points], Points]):
    """Each row with the same chance, which bounds the size once the rows have been counted."""

    names: tuple[str, ...]
    chance: float
    salt: int
    size: ClassVar[int] = 64 << 20

    @property
    def columns(self) -> tuple[str, ...]:
        return self.names

    def empty(self) -> list[Points]:
        return [Points(np.empty(0), np.empty((len(self.names), 0)))]

    def update(self, state: list[Points], block: Block) -> list[Points]:
        keys = hashing.uniform(block.ids, self.salt)
        chosen = np.flatnonzero(keys < self.chance)
        rows = block.take(chosen)
        points = arrays.stacked([rows[name] for name in self.names], len(rows))
        state.append(Points(keys[chosen], points))
        return state

    def merge(self, left: list[Points], right: list[Points]) -> list[Points]:
        return left + right

    def finish(self, state: list[Points]) -> Points:
        return Points.joined(state)


@dataclass(frozen=True)
class Members:
    counts: NDArray[np.int64]
    sums: Floats
    inertia: float
    farthest: Points
    """The rows farthest from their centres, keyed by minus their squared distance."""


@dataclass(frozen=True, eq=False)
class NearestSums(Summary[Members, Members]):
    """Rows less `shift`, summed by their nearest centre."""

    names: tuple[str, ...]
    shift: Floats
    scales: Floats
    centres: Floats
    farthest: int
    size: ClassVar[int] = 16 << 20

    @property
    def columns(self) -> tuple[str, ...]:
        return self.names

    def empty(self) -> Members:
        nothing = Points(np.empty(0), np.empty((len(self.names), 0)))
        return Members(np.zeros(self.centres.shape[1], np.int64), 0 * self.centres, 0.0, nothing)

    def update(self, state: Members, block: Block) -> Members:
        points = finite_matrix(self.names, [block[name] for name in self.names], self.shift)
        labels, distances = nearest(points, self.centres, self.scales)
        k, known = len(state.counts), -state.farthest.keys
        far = np.flatnonzero(distances > (known[-1] if len(known) == self.farthest else 0))
        if len(far) > self.farthest:
            far = far[
                distances[far] >= np.partition(distances[far], -self.farthest)[-self.farthest]
            ]
        counts, sums = np.bincount(labels, minlength=k), sums_by_label(points, labels, k)
        farthest = Points(-distances[far], points[:, far])
        return self.merge(state, Members(counts, sums, float(distances.sum()), farthest))

    def merge(self, left: Members, right: Members) -> Members:
        return Members(
            left.counts + right.counts,
            left.sums + right.sums,
            left.inertia + right.inertia,
            Points.joined([left.farthest, right.farthest], self.farthest),
        )

    def finish(self, state: Members) -> Members:
        return state
