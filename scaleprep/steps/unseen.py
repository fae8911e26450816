"""Telling a run record which values each fitted step knows."""

from functools import partial
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from scaleprep import arrays
from scaleprep.engine import journal
from scaleprep.engine.plan import Operation, Plan
from scaleprep.engine.program import Program
from scaleprep.schema import value_type

if TYPE_CHECKING:
    from scaleprep.steps.chain import Link


def note_known_values(link: "Link", plan: Plan) -> None:
    """The plan is the step's input."""
    if (kept := journal.current()) is None:
        return
    # Steps are built on chains, which call this.
    from scaleprep.steps.codes import LookupStep
    from scaleprep.steps.encode import OneHot
    from scaleprep.steps.merge import MergeRare

    step = link.step
    if not isinstance(step, LookupStep | OneHot | MergeRare):
        return
    for name in filter(partial(_is_given, plan), link.columns):
        known = link.learned[name]["kept" if isinstance(step, MergeRare) else "values"]
        values = known.values if isinstance(step, LookupStep) else known
        kept.vocabularies[id(plan.source), id(link), name] = journal.Vocabulary(
            plan, step.recipe_name, name, partial(_is_unknown, values)
        )


def _is_given(plan: Plan, name: str) -> bool:
    """New data may lack a column that no result needs."""
    actions = Program.of(plan.select([name])).actions
    return all(action.function for action in actions if isinstance(action, Operation))


def _is_unknown(known: pa.Array, values: pa.Array) -> Any:
    if pa.types.is_null(values.type):
        return ()
    known = known.cast(value_type(values.type), safe=False)
    return arrays.positions_in(values, known, absent=-1, missing=0) < 0
