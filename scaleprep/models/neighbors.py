"""The classes of the nearest training rows, which are held, condensed, or read again each time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from scaleprep.block import Block
from scaleprep.distances import NOBODY, Metric, Nearest, Points
from scaleprep.engine import scheduler
from scaleprep.engine.graphs import Graph, program_for, run_tasks, runs_of
from scaleprep.engine.plan import Plan
from scaleprep.engine.program import Program
from scaleprep.errors import ScaleprepError
from scaleprep.formats.source import Piece
from scaleprep.kernels import Floats, Ints
from scaleprep.kernels.neighbors import UNKNOWN
from scaleprep.learners.targets import Classes
from scaleprep.models.features import Features

HELD_CELLS = 1 << 24
_LABEL_BITS = 10
_ROWS_PER_PROTOTYPE = 20
_CONDENSING_ROUNDS = 5


@dataclass(frozen=True, eq=False)
class Space:
    """Turns training blocks into points, each with its class in the last bits of its id."""

    features: Features
    classes: Classes
    scaled: bool

    @property
    def metric(self) -> Metric:
        return Metric(np.ones(len(self.features.nominal)), squared=True)

    def points(self, block: Block) -> Points:
        ids = point_ids(block.ids, self.classes.labels(block[self.classes.target]))
        columns = [cells for name, cells in block.columns.items() if name != self.classes.target]
        return self.features.points(columns, ids, self.scaled)

    def gathered(self, plan: Plan) -> Points:
        graph = Graph()
        tasks = graph.over(
            "points", partial(self._points_of, program_for(plan)), plan, runs_of(plan)
        )
        return Points.joined([part for parts in graph.compute(tasks, "Reading") for part in parts])

    def _points_of(self, program: Program, _: int, pieces: list[Piece]) -> list[Points]:
        return [self.points(block) for block in program.blocks(pieces)]


def point_ids(ids: Ints, labels: Any) -> Ints:
    return np.asarray((ids & ((1 << 52) - 1)) << _LABEL_BITS | labels)


def labels_of(ids: Any) -> Any:
    return ids & ((1 << _LABEL_BITS) - 1)


@dataclass(frozen=True, eq=False)
class Neighborhood:
    space: Space
    k: int
    by_distance: bool
    references: Points | Plan

    @classmethod
    def of(
        cls, space: Space, plan: Plan, k: int, by_distance: bool, size: int | None, salt: int
    ) -> "Neighborhood":
        classes, most = space.classes, HELD_CELLS // (len(space.features.each) + 1)
        if size is None or size >= classes.rows:
            plan = classes.drawn(plan, np.ones(len(classes)), salt)
            return cls(
                space, k, by_distance, space.gathered(plan) if classes.rows <= most else plan
            )
        if size > most:
            raise ScaleprepError(f"With these columns, condense can be at most {most:,}. Lower it.")
        chances = classes.chances(min(_ROWS_PER_PROTOTYPE * size, most))
        sample = space.gathered(classes.drawn(plan, chances, salt))
        shares = np.maximum(np.rint(size * classes.counts / classes.rows), 1).astype(int)
        parts = [
            (sample.take(np.flatnonzero(labels_of(sample.ids) == c)), n)
            for c, n in enumerate(shares)
        ]
        prototypes = run_tasks(partial(_condensed, space.metric, salt), parts, "Condensing")
        return cls(space, k, by_distance, Points.joined(prototypes))

    def probabilities(self, columns: Sequence[pa.Array]) -> Floats:
        rows = len(columns[0])
        queries = self.space.features.points(columns, np.full(rows, -1), self.space.scaled)
        found = Nearest.none(rows, self.k)
        for references in self._references():
            self.space.metric.improve(found, queries, references)
        weights = (found.ids != NOBODY).astype(float)
        if self.by_distance:
            exact, distances = found.distances == 0, np.sqrt(np.minimum(found.distances, 1e300))
            weights *= np.where(exact[:, :1], exact, 1 / np.where(exact, 1, distances))
        cells = labels_of(np.where(weights > 0, found.ids, 0)) * rows + np.arange(rows)[:, None]
        votes = np.bincount(cells.ravel(), weights.ravel(), len(self.space.classes) * rows)
        return np.asarray(votes.reshape(-1, rows) / weights.sum(axis=1))

    def _references(self) -> Iterator[Points]:
        if isinstance(self.references, Points):
            return iter([self.references])
        return map(
            self.space.points, Program.of(self.references).blocks(self.references.source.pieces)
        )

    def require_reachable(self) -> None:
        plan = self.references
        pieces = plan.source.pieces if isinstance(plan, Plan) and scheduler.active_client() else []
        if any(piece.awaits for piece in pieces):
            raise ScaleprepError(
                "Each worker reads this model's training rows, so they must be in files. Write "
                "them first, or set condense=."
            )

    def to_plain(self) -> dict[str, Any]:
        if isinstance(self.references, Plan):
            raise ScaleprepError(
                f"This NeighborsClassifier has more than {HELD_CELLS:,} cells of training data, "
                "too many to save. Fit it with condense=, or on a sample."
            )
        return {"features": self.space.features.to_plain(), "points": vars(self.references)}

    @classmethod
    def from_plain(
        cls, plain: dict[str, Any], classes: Classes, k: int, by_distance: bool, scaled: bool
    ) -> "Neighborhood":
        features, points = Features.from_plain(plain["features"]), Points(**plain["points"])
        heights = len(features.each) - len(features.nominal), len(features.nominal)
        if [points.numbers.shape, points.codes.shape] != [(n, len(points)) for n in heights]:
            raise ValueError("the training rows do not fit their columns")
        return cls(Space(features, classes, scaled), k, by_distance, points)


def _condensed(metric: Metric, salt: int, task: tuple[Points, int]) -> Points:
    """k-means for mixed columns: each prototype has its rows' means and modes."""
    points, size = task
    centres = points.take(np.random.default_rng(salt % (1 << 63)).permutation(len(points))[:size])
    queries, size = replace(points, ids=np.full(len(points), -1)), len(centres)
    for _ in range(_CONDENSING_ROUNDS):
        owners = metric.nearest(queries, replace(centres, ids=np.arange(size)), 1).ids[:, 0]
        for own, numbers in zip(centres.numbers, points.numbers, strict=True):
            known = ~np.isnan(numbers)
            counts = np.bincount(owners[known], minlength=size)
            np.divide(
                np.bincount(owners[known], numbers[known], size), counts, own, where=counts > 0
            )
        for modes, codes in zip(centres.codes, points.codes, strict=True):
            pairs, counts = np.unique((owners << 32 | codes)[codes != UNKNOWN], return_counts=True)
            pairs = pairs[np.argsort(counts, kind="stable")]
            modes[pairs >> 32] = pairs & UNKNOWN
    return centres
