"""Summaries of pairs of columns, each over the rows in which both have a value.

A coded column holds 32-bit codes, in which 0 is missing. `sizes` says how many codes each has.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pyarrow as pa

from scaleprep import arrays
from scaleprep.arrays import Numbers
from scaleprep.block import Block
from scaleprep.kernels import Floats
from scaleprep.kernels.classes import class_moments, in_runs
from scaleprep.kernels.pairs import count_pairs, set_gaps_aside, sum_products
from scaleprep.summaries.base import Summary
from scaleprep.summaries.classes import pooled

Pair = tuple[str, str]
_PIVOT_ROWS = 63
_STACKED_VALUES, _LEAST_STACKED_ROWS = 1 << 17, 2040
_CANCELLED = 1e-6


@dataclass(frozen=True)
class PairScatter:
    moments: Floats
    """At [i, :, j], the count, pivot, offset and squares of column i where column j is present."""
    products: Floats


@dataclass(frozen=True)
class PairMoments(Summary[PairScatter, PairScatter]):
    """Moments of each two columns of numbers, over the rows in which both are finite."""

    names: tuple[str, ...]
    size: ClassVar[int] = 40 << 20

    @property
    def columns(self) -> tuple[str, ...]:
        return self.names

    def empty(self) -> PairScatter:
        width = len(self.names)
        return PairScatter(np.zeros((width, 4, width)), np.zeros((width, width)))

    @np.errstate(all="ignore")
    def update(self, state: PairScatter, block: Block) -> PairScatter:
        numbers, width = [arrays.floats(block[name]) for name in self.names], len(self.names)
        pivots = np.array([_typical(column) for column in numbers])
        totals, lost = np.zeros((width, 3)), np.zeros((width, width, 3))
        products = np.zeros((width, width))
        step = max(_STACKED_VALUES // width, _LEAST_STACKED_ROWS) | 8
        room = arrays.allocate(width * min(step, len(block)), np.float64)
        for start in range(0, len(block), step):
            matrix = room[: width * min(step, len(block) - start)].reshape(width, -1)
            for column, pivot, out in zip(numbers, pivots, matrix, strict=True):
                np.subtract(column[start : start + step], pivot, out=out)
            set_gaps_aside(matrix, totals, lost)
            products += matrix @ matrix.T
        count, total, squares = (totals - lost).T
        offset = total / np.maximum(count, 1)
        squares, products = squares - total * offset, products - total * offset.T
        moments = np.stack([count, np.repeat(pivots[:, None], width, 1), offset, squares], 1)
        # Where the shared rows are far from the pivot, or small beside the rest, digits are lost.
        doubtful = (squares < _CANCELLED * totals[:, 2:]) & (count > 0)
        for i, j in np.argwhere(np.triu(doubtful | doubtful.T)):
            moments[i, 1:, j], moments[j, 1:, i], product = _of_pair(numbers[i], numbers[j])
            products[i, j] = products[j, i] = product
        return self.merge(state, PairScatter(moments, np.where(count > 0, products, 0)))

    @np.errstate(all="ignore")
    def merge(self, left: PairScatter, right: PairScatter) -> PairScatter:
        n, m = left.moments[:, 0], right.moments[:, 0]
        gap = (right.moments[:, 1:3] - left.moments[:, 1:3]).sum(axis=1)
        between = np.where(n * m > 0, gap * gap.T * (n * m / (n + m)), 0)
        products = left.products + right.products + between
        return PairScatter(pooled(left.moments, right.moments), products)

    def finish(self, state: PairScatter) -> PairScatter:
        return state


def _typical(numbers: Floats) -> float:
    """A value that occurs, which makes a constant column exactly zero."""
    for part in (numbers[:_PIVOT_ROWS], numbers):
        if len(finite := part[np.isfinite(part)][:_PIVOT_ROWS]):
            return float(np.sort(finite)[len(finite) // 2])
    return 0.0


def _of_pair(left: Floats, right: Floats) -> tuple[list[float], list[float], float]:
    both, figures, centred = np.isfinite(left) & np.isfinite(right), [], []
    for values in (left[both], right[both]):
        pivot = _typical(values)
        offset = float((values - pivot).mean())
        centred.append(values - pivot - offset)
        figures.append([pivot, offset, float(centred[-1] @ centred[-1])])
    return figures[0], figures[1], float(centred[0] @ centred[1])


@dataclass(frozen=True, eq=False)
class _OfCodes(Summary[list[Numbers], list[Numbers]]):
    sizes: dict[str, int]
    pairs: list[Pair]
    size: ClassVar[int] = 32 << 20

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for pair in self.pairs for name in pair))

    def _codes(self, block: Block) -> dict[str, Numbers]:
        return {name: arrays.view(block[name]) for name in self.columns}

    def merge(self, left: list[Numbers], right: list[Numbers]) -> list[Numbers]:
        return [one + other for one, other in zip(left, right, strict=True)]

    def finish(self, state: list[Numbers]) -> list[Numbers]:
        return state


class Contingencies(_OfCodes):
    """For each pair of coded columns, how often each two codes meet."""

    def empty(self) -> list[Numbers]:
        return [np.zeros((self.sizes[a], self.sizes[b]), np.int64) for a, b in self.pairs]

    def update(self, state: list[Numbers], block: Block) -> list[Numbers]:
        codes = self._codes(block)
        for (a, b), counts in zip(self.pairs, state, strict=True):
            count_pairs(codes[a], codes[b], counts)
        return state


class Margins(_OfCodes):
    """For each pair, the counts of the first column's codes where the second has a value."""

    def empty(self) -> list[Numbers]:
        return [np.zeros(self.sizes[a], np.int64) for a, _ in self.pairs]

    def update(self, state: list[Numbers], block: Block) -> list[Numbers]:
        codes = self._codes(block)
        gaps = {name: np.flatnonzero(own == 0) for name, own in codes.items()}
        totals = {name: np.bincount(own, minlength=self.sizes[name]) for name, own in codes.items()}
        for (a, b), counts in zip(self.pairs, state, strict=True):
            counts += totals[a] - np.bincount(codes[a][gaps[b]], minlength=len(counts))
        return state


@dataclass(frozen=True, eq=False)
class ScoreProducts(_OfCodes):
    """For each pair, the sum of the products of its codes' scores."""

    scores: dict[Pair, Floats]
    """For a pair in either order, those of its first column."""

    def empty(self) -> list[Numbers]:
        return [np.zeros(len(self.pairs))]

    def update(self, state: list[Numbers], block: Block) -> list[Numbers]:
        codes, scores = self._codes(block), self.scores
        state[0] += [
            sum_products(codes[a], codes[b], scores[a, b], scores[b, a]) for a, b in self.pairs
        ]
        return state


@dataclass(frozen=True, eq=False)
class GroupMoments(Summary[list[Floats], list[Floats]]):
    """For each coded column, the moments of the numbers by code, as `pooled` has them."""

    sizes: dict[str, int]
    numbers: tuple[str, ...]
    size: ClassVar[int] = 32 << 20

    @property
    def columns(self) -> tuple[str, ...]:
        return (*self.sizes, *self.numbers)

    def empty(self) -> list[Floats]:
        return [np.zeros((len(self.numbers), 4, size)) for size in self.sizes.values()]

    def update(self, state: list[Floats], block: Block) -> list[Floats]:
        runs = [in_runs(arrays.view(block[name]), size) for name, size in self.sizes.items()]
        added = self.empty()
        for index, name in enumerate(self.numbers):
            cells: pa.Array = arrays.as_numbers(block[name])
            values = arrays.view(cells).astype(float, copy=False)
            for moments, own in zip(added, runs, strict=True):
                moments[index] = class_moments(values, arrays.validity_bytes(cells), *own).T
        return self.merge(state, added)

    def merge(self, left: list[Floats], right: list[Floats]) -> list[Floats]:
        return [pooled(one, other) for one, other in zip(left, right, strict=True)]

    def finish(self, state: list[Floats]) -> list[Floats]:
        return state
