"""Fitting and applying steps in a row. A step on its own is a chain of one."""

from abc import ABC, abstractmethod
from collections.abc import Container, Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import pyarrow as pa

from scaleprep import store
from scaleprep.dataset import Data, Dataset, read
from scaleprep.engine import keeping
from scaleprep.engine.numbering import numbered
from scaleprep.engine.plan import Operation, Plan
from scaleprep.engine.program import Program
from scaleprep.errors import NotFitted, ScaleprepError, listing
from scaleprep.formats.files import File, PathLike
from scaleprep.formats.output import Destination
from scaleprep.formats.source import Options
from scaleprep.reading import Training
from scaleprep.schema import Column, Schema, require_columns
from scaleprep.selectors import column_name
from scaleprep.steps import shuffling
from scaleprep.steps.roles import Roles
from scaleprep.steps.unseen import note_known_values
from scaleprep.summaries import Learner
from scaleprep.views import fits
from scaleprep.views.terminal import Report

if TYPE_CHECKING:
    from scaleprep.steps.base import Step

Learned = dict[str, Any]
ALL = "*"
"""Stands for a column's name, in what a step learned of all its columns together."""


@dataclass(frozen=True)
class Context:
    """What a step may need to know beside its own columns."""

    target: Column | None
    draws: int
    """Differs for each step of a pipeline, so that equal seeds give unrelated numbers."""
    schema: Schema
    """The step's whole input."""
    reserved: Container[str]
    """The columns that are no features: the target, and those that are only carried along."""
    labels: tuple[str, ...] = ()
    """The target and the columns that it is made from, which new data may lack."""


@dataclass(frozen=True)
class Link:
    """A private copy of a step, with the columns that it was given and what it learned of each."""

    step: "Step"
    columns: Schema
    learned: dict[str, Learned]

    @property
    def reads(self) -> list[str]:
        return [*self.columns, *self.step.consults(self.learned)]


@dataclass(frozen=True)
class Chain:
    links: tuple[Link, ...]
    training: Training
    target: str | None
    passes: int
    keep: tuple[str, ...] = ()

    @property
    def carried(self) -> list[str]:
        return [*self.keep, *([] if self.target is None else [self.target])]

    @property
    def files(self) -> list[File]:
        return [file for link in self.links for file in link.step.files()]

    @property
    def roles(self) -> Roles:
        return Roles.of([link.step for link in self.links], self.target, self.keep)

    def alone(self, index: int) -> "Chain":
        """One link as a chain. Only the first was fitted on the files as they are."""
        link = self.links[index]
        training = self.training if index == 0 else Training(link.columns, Options(), False)
        return replace(self, links=(link,), training=training)

    def conformed(self, data: Dataset) -> Dataset:
        """The data as the training data was read, with its columns in that order."""
        trained = self.training.schema
        used = {name: None for link in self.links for name in link.reads if name in trained}
        data = data._like(replace(self.training, used=frozenset(used)))
        plan = data._plan
        order = dict.fromkeys([*(name for name in trained if name in plan.schema), *plan.schema])
        return data._with(plan.select(order), joined=self.files)

    def apply(self, data: Dataset) -> Dataset:
        data = self.conformed(data)
        return data._with(self.applied(data, data._plan), self.carried)

    def applied(self, data: Dataset, plan: Plan, wanted: Sequence[str] | None = None) -> Plan:
        """The data's plan after the steps. It may lack what no result, or none wanted, needs."""
        trained = self.training.schema
        used = {name: None for link in self.links for name in link.reads if name in trained}
        absent = [name for name in used if name not in plan.schema]
        stand_ins = [Operation((), (trained[name],), None) for name in absent]
        plan = plan.then(stand_ins)
        for link in self.links:
            note_known_values(link, plan)
            columns = [accepted(link.step, plan.schema[name]) for name in link.columns]
            plan = plan.then(link.step.operations(columns, link.learned, training=False))
            plan = shuffling.after(link.step, plan, link.learned)
        roles = self.roles
        unknown = {
            name
            for name in (*roles.labels, *(name for name in roles.keep if name not in trained))
            if absent and name in plan.schema and _needs_any(plan.select([name]), stand_ins)
        }
        plan = plan.select(name for name in roles.remaining(plan.schema) if name not in unknown)
        needed = (
            Program.of(plan if wanted is None else plan.select(wanted)).actions if absent else ()
        )
        if lacking := [name for name, one in zip(absent, stand_ins, strict=True) if one in needed]:
            raise ScaleprepError(
                f"{data._reader} lacks {listing(lacking)}, which the pipeline was fitted on. Its "
                f"columns are {listing(data._names, 12)}. Add what is missing, or fit again "
                "without it."
            )
        return plan

    def to_plain(self) -> dict[str, Any]:
        return {
            "target": self.target,
            "keep": self.keep,
            "passes": self.passes,
            "schema": self.training.schema,
            "read": asdict(self.training.options),
            "only_these_columns": self.training.only_these_columns,
            "steps": [
                {
                    "step": link.step.to_plain(),
                    "columns": link.columns,
                    "learned": {name: link.step.stored(one) for name, one in link.learned.items()},
                }
                for link in self.links
            ],
        }


def _needs_any(plan: Plan, operations: Sequence[Operation]) -> bool:
    return any(action in operations for action in Program.of(plan).actions)


def accepted(step: "Step", column: Column) -> Column:
    if not step.takes_doubts:
        column.require_settled()
    if not step.takes(column):
        kinds = " or ".join(step.default_kinds)
        raise ScaleprepError(
            f"{type(step).__name__} takes {kinds} columns, and {column.name!r} is {column.kind} "
            f"({column.type}). Leave it out, or give it another kind in types=."
        )
    return column


@dataclass(frozen=True)
class _Stage:
    """A step as the planner sees it."""

    step: "Step"
    reserved: Container[str]
    """The target, the kept columns, and those that an earlier pipeline only carried."""
    roles: Roles
    position: int
    waits: bool
    draws: int = 0

    def columns(self, schema: Schema) -> list[Column]:
        selector = self.step.selector
        named = selector.named
        return [
            accepted(self.step, column)
            for column in selector.select(schema)
            if column.name not in self.reserved
            and (column.name in named or self.step.takes(column) or column.doubt is not None)
        ]

    def can_start(self, schema: Schema) -> bool:
        step = self.step
        pending = (column for column in schema.values() if column.pending)
        return not self.waits and all(step.selector.matches(column) is False for column in pending)

    def learner(self, schema: Schema) -> Learner[Any]:
        target = None if self.roles.target is None else schema.get(self.roles.target)
        context = Context(
            target, self.draws + self.position, schema, self.reserved, self.roles.labels
        )
        return self.step.learn_all(self.columns(schema), context)

    def operations(self, schema: Schema, learned: Any) -> list[Operation]:
        return self.step.operations(self.columns(schema), learned, training=True)


class Transformer(ABC):
    """What steps and pipelines can both do."""

    @property
    @abstractmethod
    def _steps(self) -> Sequence["Step"]: ...

    @property
    def _keep(self) -> Sequence[str]:
        return ()

    @property
    def _chain(self) -> Chain:
        if "_fitted" not in vars(self):
            raise NotFitted(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        chain: Chain = vars(self)["_fitted"]
        return chain

    def _adopt(self, chain: Chain) -> None:
        for index, step in enumerate(self._steps):
            vars(step)["_fitted"] = chain.alone(index)
        vars(self)["_fitted"] = chain

    @property
    def passes_(self) -> int:
        """How many times the fit read the data."""
        return self._chain.passes

    def fit(self, data: Data, target: str | None = None) -> Self:
        """Learn from the data. The target is carried along, and is not a feature.

        >>> import scaleprep as sp
        >>> sp.Impute("mean").fit({"x": [1.0, None, 4.0]}).fills_
        {'x': 2.5}
        """
        self.fit_transform(data, target)
        return self

    def fit_transform(self, data: Data, target: str | None = None) -> Dataset:
        """Fit, and give the training view, in which learned rules may have dropped rows.

        >>> import scaleprep as sp
        >>> sp.Outliers(action="drop").fit_transform({"x": [1, 2, 3, 4, 99]}).count()
        4
        """
        data = read(data)
        data._expect()
        steps = {f"step {number}": step.arguments() for number, step in enumerate(self._steps, 1)}
        kinds = {"steps": [step.recipe_name for step in self._steps]}
        keeping.expect("recipe", steps | kinds | {"target": target, "keep": list(self._keep)})
        stages = self._stages(data, target)
        plan = numbered(data._plan) if any(step.random for step in self._steps) else data._plan
        drawn = [replace(stage, draws=plan.draws) for stage in stages]
        outcome, passes = shuffling.fit(plan, drawn, [stage.step for stage in stages])
        # Only now is it known which of a joined table's names took a suffix.
        seen = [name for schema in (*outcome.inputs, outcome.plan.schema) for name in schema]
        require_columns([*self._keep, *([] if target is None else [target])], seen)
        links = tuple(
            Link(stage.step, Schema(stage.columns(schema)), learned)
            for stage, schema, learned in zip(stages, outcome.inputs, outcome.learned, strict=True)
        )
        for stage, link in zip(stages, links, strict=True):
            stage.roles.check_consulted(link.step, link.step.consults(link.learned))
        training = _training(data, links, target)
        self._adopt(Chain(links, training, target, passes, tuple(self._keep)))
        plan = outcome.plan.select(self._chain.roles.remaining(outcome.plan.schema))
        return data._with(plan, self._chain.carried, self._chain.files)

    def transform(self, data: Data) -> Dataset:
        """Apply what was learned, lazily. Files are read as the training data was.

        No row is dropped by a learned rule, and the target is not needed.

        >>> import scaleprep as sp
        >>> scale = sp.Scale("minmax").fit({"x": [0, 10]})
        >>> scale.transform({"x": [5, 20]}).to_arrow()["x"].to_pylist()
        [0.5, 2.0]
        """
        return self._chain.apply(read(data))

    def explain(self, data: Data, target: str | None = None) -> Report:
        """The passes that a fit would make, and the columns that each would read.

        >>> import scaleprep as sp
        >>> prep = sp.Pipeline([sp.Impute("median"), sp.Discretize()])
        >>> prep.explain({"x": [1.0, 2.0]}).to_dict()["passes"]
        [{'steps': ['impute', 'discretize'], 'columns': ['x']}]
        """
        data = read(data)
        stages = self._stages(data, target)
        passes = [
            {
                "steps": [stages[i].step.recipe_name for i in one.stages],
                "columns": list(one.columns),
            }
            for one in shuffling.rehearse(data._plan, stages, [stage.step for stage in stages])
        ]
        source = data._plan.source
        iterating = [step.recipe_name for step in self._steps if step.iterates]
        return fits.explanation(passes, len(source.schema), source.owned is not None, iterating)

    def summary(self) -> Report:
        """What each step learned of each column, and its effect on the training data.

        >>> import scaleprep as sp
        >>> print(sp.Impute("median").fit({"x": [1, None, 3, 4]}).summary())
        step    column  learned  effect
        impute  x       fill 3   25.00% filled
        <BLANKLINE>
        Learned in 1 pass over the data.
        """
        rows = [
            {
                "step": link.step.recipe_name,
                "column": name,
                "learned": link.step.shown(learned),
                "effect": learned.get("effect", {}),
            }
            for link in self._chain.links
            for name, learned in link.learned.items()
        ]
        return fits.summary(self.passes_, rows)

    def save(self, path: PathLike, overwrite: bool = False) -> None:
        """Save what was learned, for `load`. The file holds data only, never code.

        >>> import tempfile, scaleprep as sp
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     sp.Impute("mode").fit({"x": ["a", "a", "b"]}).save(f"{folder}/prep.scaleprep")
        ...     sp.load(f"{folder}/prep.scaleprep").fills_
        {'x': 'a'}
        """
        content = self._content()
        store.save(content, Destination.checked(path, is_folder=False, overwrite=overwrite))

    def _content(self) -> dict[str, Any]:
        return {"alone": list(self._steps) == [self], **self._chain.to_plain()}

    def _stages(self, data: Dataset, target: str | None) -> list[_Stage]:
        """Check every name against the header, before any pass over the data."""
        given = [*self._keep, *([] if target is None else [column_name("target", target)])]
        made = [name for step in self._steps for name in (*step.origins, *replace(step).brings())]
        require_columns(given, [*data._names, *made])
        roles = Roles.of(self._steps, target, self._keep)
        known = {name: Column(name, pa.null(), "numeric") for name in data._names}
        stages = [
            _Stage(
                replace(step),
                (roles.reserved | data._carried).difference(step.selector.named),
                roles,
                i,
                step.waits or any(earlier.reshapes for earlier in self._steps[:i]),
            )
            for i, step in enumerate(self._steps)
        ]
        for number, stage in enumerate(stages, 1):
            where = f"Step {number} ({stage.step.recipe_name})"
            try:
                stage.step.selector.check_names(known.values())
            except ScaleprepError as error:
                raise ScaleprepError(f"{where}: {error}") from None
            roles.check(stage.step, where)
            real = [column for column in known.values() if not column.pending]
            outline = stage.step.operations(real, None, training=True)
            known |= {column.name: column for one in outline for column in one.outputs}
        return stages


def _training(data: Dataset, links: Sequence[Link], target: str | None) -> Training:
    used = {name for link in links for name in link.reads}
    # A step that took an empty column for numbers needs numbers there from now on.
    columns = (
        replace(c, type=pa.float64()) if c.name in used and pa.types.is_null(c.type) else c
        for c in data.schema.values()
    )
    reader = data._reader
    options = replace(reader.options, spare_name=target)
    return Training(Schema(columns), options, reader.declarations.columns is not None)
