"""Steps that are no function of a row, and take the whole table through a shuffle."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol, runtime_checkable

from scaleprep.engine import planner
from scaleprep.engine.graphs import readers_of
from scaleprep.engine.numbering import numbered
from scaleprep.engine.plan import Plan
from scaleprep.engine.program import Program


@runtime_checkable
class Shuffling(Protocol):
    def shuffles(self) -> bool:
        """Whether it will in this fit, so that later steps must wait for it."""

    def shuffled(self, plan: Plan, learned: Mapping[str, Any], training: bool) -> Plan:
        """The plan after the step, from the plan after its operations."""

    def rehearsed(self, plan: Plan) -> tuple[Plan, list[Plan]]:
        """An outline of that plan in training, and what each pass on the way to it would read."""


def after(step: object, plan: Plan, learned: Mapping[str, Any]) -> Plan:
    """New data's plan after the step, from the plan after its operations."""
    return step.shuffled(plan, learned, False) if isinstance(step, Shuffling) else plan


def fit(
    plan: Plan, stages: Sequence[planner.Stage], steps: Sequence[object]
) -> tuple[planner.Outcome, int]:
    """Fit each run of stages up to one that shuffles. Also gives how often the data was read."""
    end, step = _first_shuffle(steps)
    plan = numbered(plan) if step else plan
    with readers_of(plan) as passes:
        first = planner.fit(plan, stages[:end])
    if step is None:
        return first, len(passes)
    _, own = step.rehearsed(first.plan)
    plan = step.shuffled(first.plan, first.learned[-1], True)
    rest, more = fit(plan, stages[end:], steps[end:])
    learned, inputs = first.learned + rest.learned, first.inputs + rest.inputs
    outcome = planner.Outcome(learned, inputs, rest.plan, first.passes + rest.passes)
    return outcome, len(passes) + len(own) + more


def rehearse(
    plan: Plan, stages: Sequence[planner.Stage], steps: Sequence[object]
) -> list[planner.Pass]:
    """The passes that `fit` would make if each stage's first requests were its last."""
    end, step = _first_shuffle(steps)
    first = planner.rehearse(plan, stages[:end])
    if step is None:
        return first.passes
    plan, reads = step.rehearsed(first.plan)
    own = [planner.Pass(Program.of(read).columns, (end - 1,)) for read in reads]
    rest = rehearse(plan, stages[end:], steps[end:])
    later = [replace(one, stages=tuple(end + index for index in one.stages)) for one in rest]
    return [*first.passes, *own, *later]


def _first_shuffle(steps: Sequence[object]) -> tuple[int, Shuffling | None]:
    """The first step that shuffles, and how many steps there are up to and with it."""
    shuffling = (s if isinstance(s, Shuffling) and s.shuffles() else None for s in steps)
    return next(((n, s) for n, s in enumerate(shuffling, 1) if s), (len(steps), None))
