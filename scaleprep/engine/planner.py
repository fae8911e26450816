"""Fitting a chain of stages in as few passes as their dependencies allow.

Every stage starts learning at once. A request is answered from what is already known, or by
carrying an earlier summary through the operations in between, or by the next scan.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from scaleprep.engine.keeping import scan
from scaleprep.engine.plan import Operation, Plan
from scaleprep.engine.program import Program, Tap
from scaleprep.schema import Schema
from scaleprep.summaries import Learner, Rows, Summary, together

R = TypeVar("R")
_NOT_YET = object()
_ASSUMED = object()


class Stage(Protocol):
    def can_start(self, schema: Schema) -> bool:
        """False while its choice of columns hangs on names that are yet to be learned."""

    def learner(self, schema: Schema) -> Learner[Any]: ...

    def operations(self, schema: Schema, learned: Any) -> list[Operation]:
        """What it does to the training rows. While `learned` is None, they have no functions."""


@dataclass(frozen=True)
class PlanOf(Rows):
    """Answered with the plan of these columns, for work that no summary can do."""

    names: tuple[str, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        return self.names


@dataclass(frozen=True)
class Pass:
    columns: tuple[str, ...]
    """The source columns read."""
    stages: tuple[int, ...]
    """The stages that wait for it."""


@dataclass(frozen=True)
class Outcome:
    learned: list[Any]
    inputs: list[Schema]
    """Each stage's input."""
    plan: Plan
    passes: list[Pass]


@dataclass(frozen=True)
class _Version:
    """A column's values, or the set of rows, as one stage left them. None stands for the input."""

    stage: int
    end: int
    """How many operations the plan has once that stage is in it."""
    operation: Operation
    inputs: tuple["_Version | None", ...]
    rows: "_Version | None"
    ready: bool
    """Whether it can be computed yet."""


class _Planner:
    def __init__(self, plan: Plan, stages: Sequence[Stage], dry: bool) -> None:
        self.input, self.stages, self.dry = plan, stages, dry
        self.learning: dict[int, tuple[Learner[Any], Any]] = {}
        self.learned: dict[int, Any] = {}
        self.known: dict[Any, Any] = {}
        self.wanted: dict[Any, Tap] = {}
        self.waiting: list[int] = []
        self.asked = False

    def run(self) -> Outcome:
        passes: list[Pass] = []
        while True:
            plan, inputs = self._walk()
            if len(self.learned) == len(self.stages):
                learned = [self.learned[index] for index in range(len(self.stages))]
                return Outcome(learned, inputs, plan, passes)
            taps = list(self.wanted.values())
            passes.append(Pass(Program.of(plan, taps).columns, tuple(self.waiting)))
            count = len(passes[-1].columns)
            label = f"Pass {len(passes)}: {count:,} column{'' if count == 1 else 's'}"
            results = [_ASSUMED] * len(taps) if self.dry else scan(plan, taps, label)
            self.known.update(zip(self.wanted, results, strict=True))

    def _walk(self) -> tuple[Plan, list[Schema]]:
        """Take every stage as far as it can go without a scan, and note what they then want."""
        self.wanted, self.waiting = {}, []
        plan, inputs = self.input, []
        versions: dict[str, _Version] = {}
        rows: _Version | None = None
        for index, stage in enumerate(self.stages):
            earlier_done = all(earlier in self.learned for earlier in range(index))
            if not earlier_done and not stage.can_start(plan.schema):
                break
            inputs.append(plan.schema)
            if index not in self.learned:
                self._advance(index, plan, versions, rows)
            start = len(plan.operations)
            plan = plan.then(stage.operations(plan.schema, self.learned.get(index)))
            for operation in plan.operations[start:]:
                sources = tuple(versions.get(name) for name in operation.inputs)
                needs = [*sources, rows] if operation.filters else sources
                ready = index in self.learned and _all_ready(needs)
                version = _Version(index, len(plan.operations), operation, sources, rows, ready)
                versions.update({column.name: version for column in operation.outputs})
                rows = version if operation.filters else rows
        return plan, inputs

    def _advance(
        self, index: int, plan: Plan, versions: dict[str, _Version], rows: _Version | None
    ) -> None:
        learner, requests = self.learning.get(index) or (
            together([self.stages[index].learner(plan.schema)]),
            None,
        )
        while True:
            answers = None
            if requests is not None:
                self.learning[index] = learner, requests
                self.asked = False
                answers = [
                    self._obtain(summary, tuple(map(versions.get, summary.columns)), rows, True)
                    for summary in requests
                ]
                answers = [
                    plan.select(answer.names) if isinstance(answer, PlanOf) else answer
                    for answer in answers
                ]
                if any(answer is _NOT_YET for answer in answers):
                    self.waiting += [index] * self.asked
                    return
                if self.dry and answers:
                    self.learned[index] = None
                    return
            try:
                requests = learner.send(answers)
            except StopIteration as finished:
                self.learned[index] = finished.value[0]
                return

    def _obtain(
        self,
        summary: Summary[Any, Any],
        versions: tuple[_Version | None, ...],
        rows: _Version | None,
        may_scan: bool,
    ) -> Any:
        # By name alone, a mean would be wrongly shared across an imputation.
        key = (summary, tuple(version and version.stage for version in (*versions, rows)))
        if key in self.known:
            return self.known[key]
        ready = _all_ready([*versions, rows])
        if ready and isinstance(summary, PlanOf) and not self.dry:
            return summary
        last = versions[0] if len(versions) == 1 else None
        if last and last.rows is rows and _carries(last.operation, summary):
            before = self._obtain(summary, last.inputs, rows, may_scan and not ready)
            if ready and before is not _NOT_YET:
                carry = last.operation.carry
                after = before if carry is None or before is _ASSUMED else carry(before)
                if after is not None:
                    self.known[key] = after
                    return after
        if ready and may_scan:
            position = max([len(self.input.operations), *(v.end for v in (*versions, rows) if v)])
            self.wanted[key] = Tap(position, summary)
            self.asked = True
        return _NOT_YET


def _all_ready(versions: Sequence[_Version | None]) -> bool:
    return all(version is None or version.ready for version in versions)


def _carries(operation: Operation, summary: Summary[Any, Any]) -> bool:
    return type(summary) in operation.carries and summary.columns == operation.inputs


def fit(plan: Plan, stages: Sequence[Stage]) -> Outcome:
    return _Planner(plan, stages, dry=False).run()


def rehearse(plan: Plan, stages: Sequence[Stage]) -> Outcome:
    """The passes that `fit` would make if each stage's first requests were its last."""
    return _Planner(plan, stages, dry=True).run()


@dataclass(frozen=True)
class _Question:
    question: Learner[Any]

    def can_start(self, schema: Schema) -> bool:
        return True

    def learner(self, schema: Schema) -> Learner[Any]:
        return self.question

    def operations(self, schema: Schema, learned: Any) -> list[Operation]:
        return []


def learn(plan: Plan, learner: Learner[R]) -> R:
    """Run one learner over a table."""
    result: R = fit(plan, [_Question(learner)]).learned[0]
    return result
