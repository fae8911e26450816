"""Steps that are no function of a row, and take the whole table through a shuffle."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, runtime_checkable

from scaleprep.engine import planner
from scaleprep.engine.graphs import readers_of
from scaleprep.engine.numbering import numbered
from scaleprep.engine.plan import Plan


@runtime_checkable
class Shuffling(Protocol):
    def shuffles(self) -> bool:
        """Whether it will in this fit, so that later steps must wait for it."""

    def shuffled(self, plan: Plan, learned: Mapping[str, Any], training: bool) -> Plan:
        """The plan after the step, from the plan after its operations."""


def after(step: object, plan: Plan, learned: Mapping[str, Any]) -> Plan:
    """New data's plan after the step, from the plan after its operations."""
    return step.shuffled(plan, learned, False) if isinstance(step, Shuffling) else plan


def fit(
    plan: Plan, stages: Sequence[planner.Stage], steps: Sequence[object]
) -> tuple[planner.Outcome, int]:
    """Fit each run of stages up to one that shuffles. Also gives how often the data was read."""
    shuffling = (s if isinstance(s, Shuffling) and s.shuffles() else None for s in steps)
    end, step = next(((n, s) for n, s in enumerate(shuffling, 1) if s), (len(stages), None))
    plan = numbered(plan) if step else plan
    with readers_of(plan) as passes:
        first = planner.fit(plan, stages[:end])
        if step is None:
            return first, len(passes)
        plan = step.shuffled(first.plan, first.learned[-1], True)
    rest, more = fit(plan, stages[end:], steps[end:])
    learned, inputs = first.learned + rest.learned, first.inputs + rest.inputs
    outcome = planner.Outcome(learned, inputs, rest.plan, first.passes + rest.passes)
    return outcome, len(passes) + more
