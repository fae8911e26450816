"""Three ways to tell that a whole row is far from the rest.

Points are the columns of a matrix. A row with gaps is judged by the values that it has.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scaleprep import arrays
from scaleprep.block import Block
from scaleprep.distances import Metric, Points
from scaleprep.formats.memory import whole
from scaleprep.kernels import Floats
from scaleprep.kernels.balls import in_any_ball, settle
from scaleprep.learners.kmeans import kmeans
from scaleprep.learners.normal import by_pattern, normal_of, require_complete_rows, varying
from scaleprep.summaries import Learner, Moments
from scaleprep.summaries.base import answered
from scaleprep.summaries.clusters import nearest
from scaleprep.summaries.draws import Reservoir

Flags = NDArray[np.bool_]
SAMPLE_VALUES = 4_000_000
_FLAT = 1e-9
"""The variance, of 1 for a column, below which a direction has none."""
_ON_THE_EDGE = 1 + 1e-8
_ROUNDING = 1e-12
"""How far a mean of equal points may be from them."""
_ANCHORS = (8, 64, 512, 2048)
_IN_CACHE = 1 << 16
_FAR = 1e100


@dataclass(frozen=True, eq=False)
class Space:
    """The columns that vary, with the origin and the unit of each."""

    names: list[str]
    shift: Floats
    scales: Floats

    @np.errstate(all="ignore")
    def points(self, columns: Sequence[pa.Array]) -> Floats:
        points = arrays.stacked(columns, len(columns[0]), self.shift)
        points /= self.scales[:, None]
        return points


@dataclass(frozen=True, eq=False)
class Judge(ABC):
    space: Space

    def flags(self, columns: Sequence[pa.Array]) -> Flags:
        step = max(4 * _IN_CACHE // len(columns), 1024)
        numbers = [arrays.as_numbers(column) for column in columns]
        found = np.empty(len(columns[0]), bool)
        for start in range(0, len(found), step):
            own = [column[start : start + step] for column in numbers]
            points = arrays.stacked(own, len(own[0]), self.space.shift)
            known, gaps = np.empty(points.shape, bool), np.zeros(len(own[0]), np.int16)
            infinite = np.zeros(len(gaps), bool)
            settle(points, self.space.scales, _FAR, known, gaps, infinite)
            strays = self.strays(points, known, gaps)
            found[start : start + step] = infinite | (strays & (gaps < len(own)))
        return found

    @abstractmethod
    def strays(self, points: Floats, known: Flags, gaps: NDArray[np.int16]) -> Flags:
        """The points are finite, with 0 for what is not known. `gaps` counts those."""

    def to_plain(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in self.__dataclass_fields__}
        return own | {"space": vars(self.space)}

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "Judge":
        judge = cls(**plain | {"space": Space(**plain["space"])})
        matrices = (one for one in plain.values() if np.ndim(one) == 2)
        if any(len(matrix) != len(judge.space.names) for matrix in matrices):
            raise ValueError("the columns and their learned values differ")
        if isinstance(judge, Unclustered) and judge.centres.shape[1:] != judge.radii.shape:
            raise ValueError("the clusters and their radii differ")
        if isinstance(judge, Sparse) and judge.needed < 1:
            raise ValueError("no neighbours are needed")
        return judge


@dataclass(frozen=True, eq=False)
class Improbable(Judge):
    """Rows whose squared Mahalanobis distance is in the tail of the chi-squared distribution."""

    correlations: Floats
    limits: Floats
    """For each number of degrees of freedom."""

    @classmethod
    def of(cls, names: Sequence[str], probability: float) -> Learner["Improbable"]:
        from scipy.special import chdtri

        normal = yield from normal_of(names)
        limits = chdtri(np.maximum(np.arange(len(normal.names) + 1), 1), probability)
        space = Space(normal.names, normal.means, normal.deviations)
        return cls(space, normal.correlations, limits)

    @cached_property
    def _whole(self) -> tuple[Floats, int]:
        return _whitening(self.correlations)

    def strays(self, points: Floats, known: Flags, gaps: NDArray[np.int16]) -> Flags:
        whitening, freedom = self._whole
        limits = (
            self.limits.take(freedom - gaps, mode="clip") if gaps.any() else self.limits[freedom]
        )
        found: Flags = _squares(whitening @ points) > limits
        # Any value in a gap overstates the distance, so only these rows need a closer look.
        for own, rows in by_pattern(known, np.flatnonzero(found & (gaps > 0))):
            whitening, freedom = _whitening(self.correlations[np.ix_(own, own)])
            found[rows] = _squares(whitening @ points[:, rows][own]) > self.limits[freedom]
        return found


@dataclass(frozen=True, eq=False)
class Unclustered(Judge):
    """Rows beyond the radius of every cluster."""

    centres: Floats
    radii: Floats

    @classmethod
    def of(
        cls, sample: "Sample", k: int, share: float, factor: float, radius: float | None, salt: int
    ) -> "Unclustered":
        points = sample.points
        names, rows = tuple(sample.space.names), points.shape[1]
        block = Block(
            dict(zip(names, map(arrays.wrap, points), strict=True)), range(rows), origin=0
        )
        # A cluster of a few rows says nothing of how far from it a row may be.
        found = answered(kmeans(names, max(1, min(k, rows // 10)), False, salt), block)
        # Distant rows draw centres to themselves, and would then be near one.
        large = found.counts > max(1, share * rows)
        large[0] = True
        centres = np.ascontiguousarray((found.centres[large] + found.shift).T)
        if radius is not None:
            return cls(sample.space, centres, np.full(large.sum(), float(radius)))
        labels, squares = nearest(points, centres)
        overall = _fence(np.sqrt(squares), factor)
        fences = (_fence(np.sqrt(squares[labels == at]), factor) for at in range(large.sum()))
        return cls(sample.space, centres, np.maximum(list(fences), overall))

    def strays(self, points: Floats, known: Flags, gaps: NDArray[np.int16]) -> Flags:
        return ~in_any_ball(points, known, self.centres, self.radii * _ON_THE_EDGE + _ROUNDING)


@dataclass(frozen=True, eq=False)
class Sparse(Judge):
    """Rows with fewer than `needed` of the references within the radius."""

    references: Floats
    needed: int
    radius: float
    reaches: Floats
    """For the first references, the distance within which they have as many as are needed."""

    @classmethod
    def of(cls, sample: "Sample", share: float, factor: float, radius: float | None) -> "Sparse":
        points = sample.points
        needed = max(1, int(share * points.shape[1] + 1e-9)) + 1
        reaches = _reaches(points[:, : _ANCHORS[-1]], points, needed)
        if radius is None:
            radius = factor * float(np.quantile(reaches, 0.95, method="lower"))
        return cls(sample.space, points, needed, radius, reaches)

    def strays(self, points: Floats, known: Flags, gaps: NDArray[np.int16]) -> Flags:
        # By the triangle inequality, a row near a reference with room to spare has enough too.
        (roomy,) = np.nonzero(self.reaches < self.radius)
        rows = np.arange(points.shape[1])
        for anchors in np.split(roomy, _ANCHORS[:-1]):
            spare = self.radius - self.reaches[anchors]
            own = points.take(rows, 1), known.take(rows, 1)
            rows = rows[~in_any_ball(*own, self.references.take(anchors, 1), spare)]
        found = np.zeros(points.shape[1], bool)
        for has, alike in by_pattern(known, rows):
            reaches = _reaches(points[:, alike][has], self.references[has], self.needed)
            found[alike] = reaches > self.radius * _ON_THE_EDGE
        return found


@dataclass(frozen=True, eq=False)
class Sample:
    """The complete ones among some random rows."""

    space: Space
    points: Floats

    @classmethod
    def of(cls, names: Sequence[str], rows: int, standardize: bool, salt: int) -> Learner["Sample"]:
        drawn = Reservoir(tuple(names), min(rows, max(SAMPLE_VALUES // len(names), 2)), salt)
        table, *measures = yield [drawn, *map(Moments, names)]
        used = varying(names, measures)
        # Without their last digits, which depend on the blocks, these always give the same points.
        digits, powers = np.frexp([one.std(0) if standardize else 1.0 for one in used.values()])
        scales = np.ldexp(np.round(digits * 2**32), powers - 32)
        space = Space(list(used), np.zeros(len(used)), scales)
        if not used:
            return cls(space, np.empty((0, 0)))
        columns = [whole(table[name]) for name in used]
        raw = arrays.stacked(columns, len(table))
        complete = np.isfinite(raw).all(axis=0)
        require_complete_rows(
            space.names, int(complete.sum()), min(len(table), 2 + len(table) // 100)
        )
        space = replace(space, shift=np.quantile(raw[:, complete], 0.5, axis=1, method="lower"))
        return cls(space, np.clip(space.points(columns).compress(complete, 1), -_FAR, _FAR))


def _squares(points: Floats) -> Floats:
    squares: Floats = np.einsum("ij,ij->j", points, points)
    return squares


def _whitening(correlations: Floats) -> tuple[Floats, int]:
    """Where columns determine each other, a row that breaks the rule is very far away."""
    variances, directions = np.linalg.eigh(correlations)
    return (directions / np.sqrt(np.maximum(variances, _FLAT))).T, int((variances > _FLAT).sum())


def _fence(distances: Floats, factor: float) -> float:
    if not len(distances):
        return 0.0
    lower, upper = np.quantile(distances, [0.25, 0.75], method="inverted_cdf")
    return float(upper + factor * (upper - lower))


def _reaches(queries: Floats, references: Floats, k: int) -> Floats:
    """Each query's distance from its k-th nearest reference."""
    metric, others = Metric(np.empty(0), squared=True), _as_points(references, 0)
    parts = np.array_split(queries, 1 + queries.shape[1] * k // (16 * _IN_CACHE), axis=1)
    found = (metric.nearest(_as_points(part, len(others)), others, k) for part in parts)
    squares: Floats = np.concatenate([one.distances[:, -1].copy() for one in found])
    return np.sqrt(squares)


def _as_points(numbers: Floats, first_id: int) -> Points:
    count = numbers.shape[1]
    no_codes = np.empty((0, count), np.uint32)
    return Points(np.ascontiguousarray(numbers), no_codes, first_id + np.arange(count))
