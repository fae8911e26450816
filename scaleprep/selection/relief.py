"""ReliefF: a column is good if it differs between near rows of other classes, and not of one."""

from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np
import pyarrow as pa

from scaleprep import arrays
from scaleprep.block import Block
from scaleprep.distances import NOBODY, Metric, Nearest, Points
from scaleprep.engine.graphs import run_tasks
from scaleprep.engine.plan import Operation, Plan
from scaleprep.engine.planner import learn
from scaleprep.errors import ScaleprepError
from scaleprep.kernels import Floats, Ints
from scaleprep.kernels.neighbors import weighted_differences
from scaleprep.models.features import Features
from scaleprep.models.neighbors import HELD_CELLS, Space, labels_of, point_ids
from scaleprep.selection.survey import Survey
from scaleprep.summaries import Counts, Summary
from scaleprep.summaries.base import asking

ALL_PROBED = 30_000
USUAL_PROBES = 1_000
_PROBES_AT_ONCE = 512


def relieff(survey: Survey, k: int, probes: int | None, salt: int) -> Floats:
    classes = survey.classes
    columns = [replace(c, kind="nominal") if c.kind == "boolean" else c for c in survey.columns]
    features = learn(survey.plan, Features.of(columns, Counts.capacity))
    sizes = [len(columns[at].levels or features.each[at].known or ()) for at in features.nominal]
    space, metric = Space(features, classes, True), Metric(1 - 1 / np.maximum(sizes, 1.0))
    everything, room = (
        classes.drawn(survey.plan, np.ones(len(classes)), salt),
        HELD_CELLS // (len(columns) + 1),
    )
    fits = classes.rows <= room
    most = classes.rows if fits else max(room // (k * len(classes)), 1)
    if probes is not None and min(probes, classes.rows) > most:
        raise ScaleprepError(
            f"With this many columns and classes, probes can be at most {most:,}. Lower it."
        )
    wanted = probes or min(classes.rows if classes.rows <= ALL_PROBED else USUAL_PROBES, most)
    chances = np.full(len(classes), min(max(wanted, 20) / classes.rows, 1))
    chosen = space.gathered(classes.drawn(survey.plan, chances, salt))
    if not fits:  # The rows that are anyone's neighbours do as well as all of them.
        search = _Neighbors(space, metric, chosen, k, tuple(everything.schema))
        everything = _only(everything, learn(everything, asking(search)))
    references = chosen if wanted >= classes.rows else space.gathered(everything)
    by_class = [
        references.take(np.flatnonzero(labels_of(references.ids) == label))
        for label in range(len(classes))
    ]
    weigh = partial(_weights, metric, by_class, classes.counts / classes.rows, k)
    parts = np.array_split(np.arange(len(chosen)), 1 + len(chosen) // _PROBES_AT_ONCE)
    sums = sum(run_tasks(weigh, [chosen.take(part) for part in parts], "Finding neighbours"))
    ordered = [at for at in range(len(columns)) if at not in features.nominal]
    return np.asarray(
        np.take(sums, np.argsort([*ordered, *features.nominal])) / max(len(chosen), 1)
    )


def _weights(
    metric: Metric, by_class: list[Points], shares: Floats, k: int, probes: Points
) -> Floats:
    own, sums = labels_of(probes.ids), np.zeros(len(probes.numbers) + len(probes.codes))
    for label, points in enumerate(by_class):
        if len(points):
            ids = metric.nearest(probes, points, k).ids
            found, order = ids != NOBODY, np.argsort(points.ids)
            places = order[points.ids.searchsorted(ids, sorter=order) * found]
            weights = np.where(own == label, -1, shares[label] / (1 - shares[own]))
            weights = found * (weights / np.maximum(found.sum(axis=1), 1))[:, None]
            matrices = probes.numbers, probes.codes, points.numbers, points.codes
            sums += weighted_differences(*matrices, metric.unknown, places, weights)
    return sums


@dataclass(frozen=True, eq=False)
class _Neighbors(Summary[list[Nearest], Ints]):
    """The ids of the rows that are among any probe's nearest of their class."""

    space: Space
    metric: Metric
    probes: Points
    k: int
    names: tuple[str, ...]
    size: ClassVar[int] = 32 << 20

    @property
    def columns(self) -> tuple[str, ...]:
        return self.names

    def empty(self) -> list[Nearest]:
        return [Nearest.none(len(self.probes), self.k) for _ in range(len(self.space.classes))]

    def update(self, state: list[Nearest], block: Block) -> list[Nearest]:
        points = self.space.points(block)
        for label, found in enumerate(state):
            own = points.take(np.flatnonzero(labels_of(points.ids) == label))
            self.metric.improve(found, self.probes, own)
        return state

    def merge(self, left: list[Nearest], right: list[Nearest]) -> list[Nearest]:
        return [one.merged(other) for one, other in zip(left, right, strict=True)]

    def finish(self, state: list[Nearest]) -> Ints:
        return np.unique([found.ids for found in state])


def _only(plan: Plan, ids: Ints) -> Plan:
    return plan.then(
        [Operation((), (), partial(_among, ids - labels_of(ids)), filters=True, random=True)]
    )


def _among(wanted: Ints, ids: Ints) -> list[pa.Array]:
    return [arrays.wrap(np.isin(point_ids(ids, 0), wanted))]
