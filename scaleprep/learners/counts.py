"""The commonest values of a column, however many distinct values it has."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from scaleprep import arrays
from scaleprep.schema import Column, is_text
from scaleprep.summaries import Counts, Learner, Missing, Ranks, Sketch, Tally, together
from scaleprep.summaries.base import asking
from scaleprep.summaries.draws import LeastKeys

_PROBED = 1 << 14
_FEWEST_IDENTIFIED = 30


def common_values(column: str, capacity: int = Counts.capacity) -> Learner[Tally]:
    """Exact counts of every value or, past the capacity, of each that fills over 1 / (it + 1).

    Which rarer values are candidates depends on the blocks, so they are all left out.
    """
    tally: Tally = yield Counts(column, capacity)
    if tally.exact:
        return tally
    if len(tally.values):
        tally = yield Counts(column, capacity, only=tally.values)
    common = tally.counts > (tally.rows - tally.missing) // (capacity + 1)
    values = tally.values.filter(arrays.wrap(common))
    return replace(tally, values=values, counts=tally.counts[common])


def distinct_count(column: str) -> Learner[float]:
    """Missing counts as a value. Past 16,384 values this is an estimate, off by about 1%."""
    least = yield LeastKeys((column,), 0, _PROBED)
    return len(least) if len(least) < _PROBED else (_PROBED - 1) * 2.0**64 / float(least[-1])


def is_identifier(column: Column) -> Learner[bool]:
    """Whether whole numbers or text hardly ever repeat. Past 16,384 values that is an estimate."""
    if not is_text(column.type) and column.kind not in ("numeric", "nominal"):
        return False
    if pa.types.is_floating(column.type) or pa.types.is_decimal(column.type):
        sketch: Sketch = yield Ranks(column.name)
        if np.modf(sketch.finite_values)[0].any():
            return False
    work: list[Learner[Any]] = [asking(Missing(column.name)), distinct_count(column.name)]
    (missing, rows), distinct = yield from together(work)
    return bool(
        rows - missing >= _FEWEST_IDENTIFIED and distinct - (missing > 0) > 0.96 * (rows - missing)
    )
