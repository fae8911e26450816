"""Cuts that follow the classes, from histograms that are refined only where it could matter."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scaleprep import arrays
from scaleprep.arrays import Numbers
from scaleprep.engine.plan import Operation, Plan
from scaleprep.engine.planner import learn
from scaleprep.errors import ScaleprepError
from scaleprep.kernels import Ints
from scaleprep.kernels.intervals import best_intervals, entropy_splits
from scaleprep.learners.quantiles import MOST_BINS
from scaleprep.learners.targets import Classes
from scaleprep.schema import Column
from scaleprep.summaries import Learner, Ranks, together
from scaleprep.summaries.labelled import Cells, ClassGrid, ClassZoom

LABELS = "\0labels"
HELD_COUNTS = 1 << 19
MOST_ERROR_BINS = 100
_COLUMNS_AT_ONCE = 40
Mask = NDArray[np.bool_]
Splitter = Callable[[Cells], tuple[Ints, Mask]]
"""Gives the cells at which bins start, and the cells that it must see more finely to be sure."""


@dataclass(frozen=True, eq=False)
class Binning:
    cuts: Numbers
    counts: Ints
    """A row for each bin and a last for the other rows, and a column for each class."""


def labelled(plan: Plan, classes: Classes) -> Plan:
    """The rows that have a class, with its code in the column `LABELS`."""
    codes = Column(LABELS, pa.int32(), "numeric", complete=True)
    plan = plan.then([Operation((classes.target,), (codes,), partial(_labels, classes))])
    return plan.then([Operation((LABELS,), (), _known, filters=True)] * bool(classes.unlabelled))


def _labels(classes: Classes, cells: pa.Array) -> list[pa.Array]:
    return [arrays.wrap(classes.labels(cells))]


def _known(labels: pa.Array) -> list[pa.Array]:
    return [arrays.wrap(arrays.view(labels) >= 0)]


def binnings(
    plan: Plan, names: Sequence[str], classes: Classes, splitter: Splitter
) -> list[Binning]:
    plan = labelled(plan, classes)
    batches = (names[at : at + _COLUMNS_AT_ONCE] for at in range(0, len(names), _COLUMNS_AT_ONCE))
    learners = (together(_binning(name, classes, splitter) for name in own) for own in batches)
    return [one for learner in learners for one in learn(plan, learner)]


def _binning(name: str, classes: Classes, splitter: Splitter) -> Learner[Binning]:
    cells: Cells
    grid, cells = yield ClassGrid(Ranks(name), LABELS, len(classes))
    while True:
        starts, unsure = splitter(cells)
        if len(starts) >= MOST_BINS:
            raise ScaleprepError(
                f"The classes divide {name!r} into {MOST_BINS:,} bins or more, as an identifier "
                "would. Leave it out."
            )
        if not (unsure := unsure & (cells.least != cells.greatest)).any():
            break
        room, spans = _room(cells), cells[unsure]
        bits = 64 if spans.counts.sum() <= room else max((room // len(spans) // 4).bit_length(), 3)
        cells = cells.refined(unsure, (yield ClassZoom(grid, LABELS, len(classes), spans, bits)))
    counts = (
        np.add.reduceat(cells.counts, np.append(0, starts))
        if len(cells)
        else classes.counts[None] * 0
    )
    cuts = _between(cells.greatest[starts - 1], cells.least[starts])
    return Binning(cuts, np.vstack([counts, classes.counts - counts.sum(axis=0)]))


def _room(cells: Cells) -> int:
    """How many rows may be looked at one by one."""
    return HELD_COUNTS // max(cells.counts.shape[1], 4)


def _between(below: Numbers, above: Numbers) -> Numbers:
    """Midpoints, or the lower value where a float cannot come between the two."""
    if below.dtype.kind != "f" and np.abs([below, above], dtype=float).max(initial=0) > 1 << 52:
        return np.array(
            [(int(a) + int(b)) // 2 for a, b in zip(below, above, strict=True)], below.dtype
        )
    middles = below.astype(float) / 2 + above.astype(float) / 2
    return np.where(middles < above, middles, below)


def _is_mixed(cells: Cells) -> Mask:
    """No best cut lies inside a run of one class."""
    return np.asarray(
        (cells.least != cells.greatest)
        & (cells.counts.max(axis=1, initial=0) < cells.counts.sum(axis=1))
    )


def by_errors(bins: int, cells: Cells) -> tuple[Ints, Mask]:
    """Moving a cut to the nearer edge of its cell costs at most half of that cell's rows."""
    unsure, rows = _is_mixed(cells), cells.counts.sum(axis=1)
    if rows.sum() > _room(cells):
        unsure &= rows * (bins - 1) * 500 > rows.sum()
    return np.empty(0, np.int64) if unsure.any() else best_intervals(cells.counts, bins), unsure


def by_mdl(better_encoding: bool, cells: Cells) -> tuple[Ints, Mask]:
    wide = cells.least != cells.greatest
    rows = cells.counts.sum(axis=1)
    columns = [*cells.counts.T, 1 + wide, np.where(wide, rows, 1)]
    sums = np.zeros((len(cells) + 1, len(columns)))
    np.cumsum(np.transpose(columns), axis=0, out=sums[1:])
    starts, unsure = entropy_splits(
        sums, _is_mixed(cells), better_encoding, _room(cells), MOST_BINS
    )
    return np.sort(starts), unsure
