"""Hall's merit of a subset: its columns go with the class, and not with one another."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar

import numpy as np

from scaleprep import arrays
from scaleprep.block import Block
from scaleprep.engine.planner import learn
from scaleprep.formats.source import bundled
from scaleprep.kernels import Ints
from scaleprep.kernels.classes import count_pairs
from scaleprep.learners.class_cuts import labelled
from scaleprep.learners.domains import Domain
from scaleprep.selection.measures import merged, symmetrical_uncertainty
from scaleprep.selection.searches import Subset
from scaleprep.selection.survey import Survey
from scaleprep.summaries import Summary
from scaleprep.summaries.base import asking

MOST_CODES = 254
_FETCHED_AT_ONCE = 24
_CELLS_AT_ONCE = 1 << 22


class Cfs:
    """Pairs of columns are counted only when a search needs them, and the likeliest next too."""

    def __init__(self, survey: Survey, names: Sequence[str]) -> None:
        tables = [own for name in names if (own := survey.tables[name])]
        self.plan = labelled(survey.plan, survey.classes)
        self.coders = [_Coder.of(*own) for own in tables]
        self.with_class = np.array(
            [_correlation(np.pad(counts, [(0, 0), (0, 1)])) for _, counts in tables]
        )
        # Weka takes columns that have nothing to do with each other for fully redundant.
        self.varied = np.array([len(counts) > 2 for _, counts in tables], bool)
        self.pairs = np.where(np.outer(self.varied, self.varied), np.nan, 1).astype(np.float32)
        np.fill_diagonal(self.pairs, 1)

    def __call__(self, subsets: list[Subset]) -> list[float]:
        chosen = [np.array(sorted(subset), int) for subset in subsets]
        needed = np.zeros(self.pairs.shape, bool)
        for own in chosen:
            needed[own[:, None], own] = True
        self._fetch(needed)
        return [
            float(
                self.with_class[own].sum()
                / np.sqrt(self.pairs[own[:, None], own].sum(dtype=float) or 1)
            )
            for own in chosen
        ]

    def with_locally_predictive(self, subset: Subset) -> Subset:
        """Add each column that goes with the class more than with any that is chosen already."""
        chosen = sorted(subset)
        for column in np.argsort(-self.with_class, kind="stable").tolist():
            if column not in subset and self.with_class[column] > 0:
                if not (self.pairs[column, chosen] > self.with_class[column]).any():
                    needed = np.zeros(self.pairs.shape, bool)
                    needed[column, chosen] = needed[chosen, column] = True
                    self._fetch(needed)
                chosen += [column] * (
                    not (self.pairs[column, chosen] > self.with_class[column]).any()
                )
        return frozenset(chosen)

    def _fetch(self, needed: arrays.Numbers) -> None:
        needed, rows = needed & np.isnan(self.pairs), list[int]()
        while needed.any():
            rows.append(int(needed.sum(axis=1).argmax()))
            needed[rows[-1]] = needed[:, rows[-1]] = False
        if not rows:
            return
        unknown = np.isnan(self.pairs).sum(axis=1)
        likely = [
            one for one in np.argsort(-self.with_class).tolist() if unknown[one] and one not in rows
        ]
        rows += likely[: max(_FETCHED_AT_ONCE - len(rows), 0)]
        columns = np.flatnonzero(unknown)
        coders = tuple(self.coders[column] for column in columns)
        width = sum(coder.size for coder in coders)
        for batch in bundled(rows, [self.coders[row].size * width for row in rows], _CELLS_AT_ONCE):
            tables = learn(self.plan, asking(_Pairs(coders, columns.searchsorted(batch))))
            for row, own in zip(batch, tables, strict=True):
                found = np.array([_correlation(table) for table in own])
                found = np.where((found < 1e-6) | (columns == row), 1, found)
                self.pairs[row, columns] = self.pairs[columns, row] = found


def _correlation(table: Ints) -> float:
    """Weka keeps them as 32-bit floats."""
    return float(np.float32(symmetrical_uncertainty(merged(table))))


@dataclass(frozen=True, eq=False)
class _Coder:
    """A byte for each cell. Missing is the last code, and the rarest of many values share one."""

    domain: Domain
    codes: arrays.Numbers

    @classmethod
    def of(cls, domain: Domain, counts: Ints) -> "_Coder":
        codes = np.minimum(
            np.argsort(np.argsort(-counts[:-1].sum(axis=1), kind="stable")), MOST_CODES
        )
        return cls(domain, np.append(codes, codes.max(initial=-1) + 1).astype(np.uint8))

    @property
    def size(self) -> int:
        return int(self.codes[-1]) + 1


@dataclass(frozen=True, eq=False)
class _Pairs(Summary[Ints, list[list[Ints]]]):
    """The table of counts of each chosen column against each column."""

    coders: tuple[_Coder, ...]
    chosen: Ints
    size: ClassVar[int] = 8 * _CELLS_AT_ONCE

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(coder.domain.column for coder in self.coders)

    @property
    def _starts(self) -> Ints:
        return np.cumsum([0, *(coder.size for coder in self.coders)])

    def empty(self) -> Ints:
        return np.zeros((np.diff(self._starts)[self.chosen].sum(), self._starts[-1]), np.int64)

    def update(self, state: Ints, block: Block) -> Ints:
        codes = [one.codes.take(one.domain.places(block[one.domain.column])) for one in self.coders]
        count_pairs(np.array(codes), self.chosen, self._starts, state)
        return state

    def merge(self, left: Ints, right: Ints) -> Ints:
        return left + right

    def finish(self, state: Ints) -> list[list[Ints]]:
        lines = np.split(state, np.cumsum(np.diff(self._starts)[self.chosen])[:-1])
        return [[own[:, a:b] for a, b in pairwise(self._starts)] for own in lines]
