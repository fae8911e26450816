"""Scores against a target that is a quantity, not a column of classes."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from scaleprep.engine.plan import Plan
from scaleprep.engine.planner import learn
from scaleprep.learners.associations import associations
from scaleprep.learners.targets import per_class
from scaleprep.schema import Column
from scaleprep.selection.survey import GIVEAWAY, IDENTIFIER, ranking
from scaleprep.summaries.classes import NotClasses


def is_continuous(plan: Plan, target: Column) -> bool:
    try:
        learn(plan, per_class(target))
    except NotClasses:
        return True
    return False


def correlation_ranking(plan: Plan, columns: Sequence[Column], target: str) -> pa.Table:
    """Pearson's r without its sign or, for a nominal column, the correlation ratio."""
    names = [column.name for column in columns]
    found = associations(plan.select([*names, target]), only=target)
    scores = np.nan_to_num([abs(found.between(name, target).value) for name in names])
    notes = ["its rarer values count as one" if found.is_pooled(name) else None for name in names]
    for at, name in enumerate(names):
        tally = found.tallies.get(name)
        if tally and len(tally.values) > 0.96 * (tally.rows - tally.missing) > 0:
            notes[at] = IDENTIFIER
        elif scores[at] > 0.9999:
            notes[at] = GIVEAWAY
    return ranking(names, scores, notes)
