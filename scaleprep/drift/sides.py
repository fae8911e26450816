"""What one pass learns of each column of a table."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from scaleprep.learners.counts import common_values
from scaleprep.learners.outlines import counts_upto
from scaleprep.schema import Column, holds_numbers, is_text, kind_of, value_type
from scaleprep.summaries import Learner, Missing, Ranks, Rows, Sketch, Tally, Zoom, together
from scaleprep.summaries.base import asking

RANK_ERROR = 0.002
Family = Literal["numbers", "times", "categories", "unmeasured"]


@dataclass(frozen=True)
class Seen:
    column: Column
    missing: int
    rows: int
    sketch: Sketch | None = None
    tally: Tally | None = None

    @property
    def present(self) -> int:
        return self.rows - self.missing


def family(column: Column) -> Family:
    if column.doubt or column.kind in ("text", "other"):
        return "unmeasured"
    if column.kind in ("numeric", "time"):
        return "numbers" if column.kind == "numeric" else "times"
    stored = value_type(column.type)
    plain = is_text(stored) or holds_numbers(stored) or kind_of(stored) in ("time", "items")
    return "categories" if plain else "unmeasured"


def surveyed(columns: list[Column]) -> Learner[tuple[int, dict[str, Seen]]]:
    work: list[Learner[Any]] = [asking(Rows()), *map(_seen, columns)]
    rows, *found = yield from together(work)
    return rows, {one.column.name: one for one in found}


def _seen(column: Column) -> Learner[Seen]:
    if column.unreadable:
        column.require_settled()
    if family(column) in ("numbers", "times"):
        sketch = yield from _fine_sketch(column.name)
        return Seen(column, sketch.missing, sketch.rows, sketch)
    work: list[Learner[Any]] = [asking(Missing(column.name))]
    if family(column) == "categories":
        work.append(common_values(column.name))
    (missing, rows), *tally = yield from together(work)
    return Seen(column, missing, rows, None, *tally)


def _fine_sketch(name: str) -> Learner[Sketch]:
    """A sketch that knows the share of values up to any point within `RANK_ERROR`."""
    sketch: Sketch = yield Ranks(name)
    while (vague := sketch.below[1:] - sketch.upto[:-1] > RANK_ERROR * sketch.count).any():
        closer = yield Zoom.between(name, sketch.values[:-1][vague], sketch.values[1:][vague])
        sketch = _combined(sketch, closer).thinned()
    return sketch


def _combined(*sketches: Sketch) -> Sketch:
    """The tightest bounds that several sketches of one column give."""
    values = np.unique(np.concatenate([one.values for one in sketches]))
    below = [np.append(one.below, one.count)[one.values.searchsorted(values)] for one in sketches]
    upto = [counts_upto(one, values)[0] for one in sketches]
    return Sketch(values, np.min(below, axis=0), np.max(upto, axis=0), sketches[0].missing)
