"""What a step declares, from which its checking, recipe form and saving follow."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, dataclass, field, fields, replace
from functools import partial
from typing import Any, ClassVar, TypeVar, get_type_hints

import pyarrow as pa

from scaleprep.engine.plan import Operation
from scaleprep.errors import ScaleprepError, unknown
from scaleprep.formats.files import File
from scaleprep.schema import Column, Kind, Spelling, holds_numbers
from scaleprep.selectors import Columns, OfKind, Selector, as_selector
from scaleprep.steps.chain import ALL, Context, Learned
from scaleprep.steps.serving import Serving
from scaleprep.steps.showing import Showing
from scaleprep.summaries import Learner, together
from scaleprep.validation import checked
from scaleprep.views.charts import Picture

T = TypeVar("T")
REGISTRY: dict[str, type["Step"]] = {}


@dataclass(eq=False, repr=False)
class Step(Showing, Serving):
    """A step that treats each of its columns on its own.

    A subclass is a dataclass of its arguments, with `learn` and `apply`.
    """

    columns: Columns | None = field(default=None, kw_only=True)

    recipe_name: ClassVar[str]
    default_kinds: ClassVar[tuple[Kind, ...]] = ("numeric",)
    other_kinds: ClassVar[tuple[Kind, ...]] = ()
    """Kinds that it takes only when `columns` asks for them."""
    consumes: ClassVar[bool] = False
    """Its outputs take the place of the column."""
    random: ClassVar[bool] = False
    """It needs the rows' ids."""
    waits: ClassVar[bool] = False
    """It needs its columns' final types and levels, so it waits for all earlier steps."""
    reshapes: ClassVar[bool] = False
    """Which columns it leaves is only known once it has learned, so later steps wait for it."""
    takes_doubts: ClassVar[bool] = False
    """It takes as text a column that may hold numbers with slips among them."""
    only_reads: ClassVar[bool] = False
    """It leaves its columns as they are, so it may name the target and kept columns."""
    only_moves: ClassVar[bool] = False
    """It makes no features, so it may name the columns that the target is made from."""
    edits_target: ClassVar[bool] = False
    """It changes values in their place, and may do so to the target if it names it."""
    takes_any_name: ClassVar[bool] = False
    """It has keyword arguments of the user's own naming."""

    def __init_subclass__(cls, *, abstract: bool = False) -> None:
        cls.recipe_name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", cls.__name__).lower()
        if not abstract:
            REGISTRY.setdefault(cls.recipe_name, cls)

    def __post_init__(self) -> None:
        hints = get_type_hints(type(self))
        for name, value in self.arguments(changed_only=True).items():
            if name == "columns":
                self.columns = as_selector(value)
            else:
                setattr(self, name, checked(type(self).__name__, name, value, hints[name]))

    def learn(self, column: Column) -> Learner[Learned]:
        """Return plain data and Arrow arrays. Under "effect", put what the summary should show."""
        raise NotImplementedError

    def apply(self, learned: Learned, values: pa.Array) -> Sequence[pa.Array]:
        """Give an array for each output. Types may depend on the input's type, not its values."""
        raise NotImplementedError

    def outputs(self, column: Column, learned: Learned | None) -> list[Column]:
        """The names and kinds that it writes. `learned` is None while passes are being planned."""
        return [column]

    def carries(self) -> tuple[type, ...]:
        """The summaries that `carry` takes."""
        return ()

    def carry(self, learned: Learned, column: Column, result: Any) -> Any:
        """A summary's result after this step, from its result before, or None if it is unknown."""
        return None

    def consults(self, learned: Mapping[str, Learned]) -> Sequence[str]:
        """The columns beside its own that `transform` reads."""
        return ()

    def files(self) -> Sequence[File]:
        """The files that it reads beside the data, which no output may replace."""
        return ()

    def stored(self, learned: Learned) -> Learned:
        """What a saved file holds of what was learned: plain data, and Arrow and NumPy arrays."""
        return learned

    def restored(self, stored: Learned) -> Learned:
        """The reverse. Raises ValueError for what would lead a kernel out of its arrays."""
        return stored

    def shown(self, learned: Learned) -> dict[str, Any]:
        """What the summary shows of what was learned."""
        return {
            key: value.to_pylist() if isinstance(value, pa.Array) else value
            for key, value in learned.items()
            if key not in ("effect", "drawn")
        }

    def pictures(self, columns: Sequence[str], learned: Mapping[str, Learned]) -> list[Picture]:
        """Charts for its page. What only these need is learned under "drawn"."""
        return []

    @property
    def iterates(self) -> bool:
        """Whether its first pass is always followed by others."""
        return self.random

    @property
    def origins(self) -> Mapping[str, Sequence[str]]:
        """The columns that it makes under names of the user's, each with those it is made from."""
        return {}

    def brings(self) -> Sequence[str]:
        """The names that it may add from outside the data. The target may be among them."""
        return ()

    def require_columns(self) -> None:
        if self.columns is None:
            raise ScaleprepError(f"{type(self).__name__} needs its columns. Name them in columns=.")

    def takes(self, column: Column) -> bool:
        return column.kind in self.default_kinds + self.other_kinds

    @property
    def selector(self) -> Selector:
        return OfKind(self.default_kinds) if self.columns is None else as_selector(self.columns)

    def learn_all(self, columns: Sequence[Column], context: Context) -> Learner[dict[str, Learned]]:
        learned = yield from together(self.learn(column) for column in columns)
        return {column.name: one for column, one in zip(columns, learned, strict=True)}

    def operations(
        self, columns: Sequence[Column], learned: Mapping[str, Learned] | None, training: bool
    ) -> list[Operation]:
        return [self._operation(c, None if learned is None else learned[c.name]) for c in columns]

    def _operation(self, column: Column, learned: Learned | None) -> Operation:
        # How the input was spelt says nothing of the values that come out.
        outputs = tuple(replace(c, spelling=Spelling()) for c in self.outputs(column, learned))
        outline = Operation((column.name,), outputs, None, self.consumes, carries=self.carries())
        if learned is None:
            return outline
        function, carry = partial(self.apply, learned), partial(self.carry, learned, column)
        return replace(outline, function=function, carry=carry)

    @property
    def _steps(self) -> list["Step"]:
        return [self]

    def _each(self, key: str) -> dict[str, Any]:
        """One thing learned, by column."""
        return {name: learned[key] for name, learned in self._chain.links[0].learned.items()}

    def arguments(self, *, changed_only: bool = False) -> dict[str, Any]:
        given = ((f.name, getattr(self, f.name), f.default) for f in fields(self))
        return {
            name: value
            for name, value, default in given
            if not changed_only or default is MISSING or value is not default
        }

    def __repr__(self) -> str:
        given = self.arguments(changed_only=True)
        first = [repr(given.pop("method"))] if "method" in given else []
        return (
            f"{type(self).__name__}({', '.join(first + [f'{k}={v!r}' for k, v in given.items()])})"
        )

    def to_plain(self) -> dict[str, Any]:
        """The step as a recipe has it, with its defaults spelt out in case they ever change."""
        columns = None if self.columns is None else as_selector(self.columns).to_plain()
        return {"use": self.recipe_name, **self.arguments(), "columns": columns}


@dataclass(eq=False, repr=False)
class MatrixStep(Step, abstract=True):
    """A step that takes its columns together, as a matrix of numbers with none missing.

    A subclass has `learn_together` and `operation`.
    """

    other_kinds = ("boolean", "ordinal")

    def learn_together(self, names: tuple[str, ...], context: Context) -> Learner[Learned]:
        raise NotImplementedError

    def operation(self, names: tuple[str, ...], learned: Learned | None) -> Operation:
        """What it does. While `learned` is None, the operation has no function."""
        raise NotImplementedError

    def takes(self, column: Column) -> bool:
        return super().takes(column) and holds_numbers(column.type)

    def learn_all(self, columns: Sequence[Column], context: Context) -> Learner[dict[str, Learned]]:
        if not columns:
            raise ScaleprepError(
                "There are no numeric columns to work on. Encode some, or name them in columns=."
            )
        return {ALL: (yield from self.learn_together(tuple(c.name for c in columns), context))}

    def operations(
        self, columns: Sequence[Column], learned: Mapping[str, Learned] | None, training: bool
    ) -> list[Operation]:
        names = tuple(column.name for column in columns)
        return [self.operation(names, learned[ALL] if learned else None)] if names else []

    @property
    def columns_(self) -> list[str]:
        """The columns that it was fitted on."""
        return self._chain.links[0].columns.names

    @property
    def _learned(self) -> Learned:
        return self._chain.links[0].learned[ALL]


def known(learned: T) -> Learner[T]:
    """The learner of a step that needs nothing from the data."""
    yield from ()
    return learned


def step_from_plain(table: Mapping[str, Any]) -> Step:
    arguments = dict(table)
    name = arguments.pop("use", None)
    if name is None:
        raise ScaleprepError('A step needs its name, as in use = "impute".')
    if not isinstance(name, str) or name not in REGISTRY:
        raise unknown("step", name, REGISTRY)
    accepted = [one.name for one in fields(REGISTRY[name])]
    for argument in arguments:
        if argument not in accepted and not REGISTRY[name].takes_any_name:
            raise unknown(f"{name} argument", argument, accepted)
    for one in fields(REGISTRY[name]):
        if one.default is one.default_factory is MISSING and one.name not in arguments:
            raise ScaleprepError(f"The step {name} needs a value for {one.name}.")
    return REGISTRY[name](**arguments)
