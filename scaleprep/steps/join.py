"""Adding the columns of another table."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, asdict, dataclass, replace
from inspect import signature
from typing import Any, Literal

import pyarrow as pa

from scaleprep.dataset import Dataset, read
from scaleprep.engine.buckets import size_of
from scaleprep.engine.plan import Operation, Plan
from scaleprep.engine.planner import learn
from scaleprep.engine.program import Program
from scaleprep.errors import ScaleprepError, listing, unknown
from scaleprep.formats.files import File, locate
from scaleprep.formats.source import Options
from scaleprep.reading import Training
from scaleprep.relational.beside import FoundRows, where_found
from scaleprep.relational.broadcast import Lookup, broadcast_unit, count_matches
from scaleprep.relational.copies import keeping_ids
from scaleprep.relational.distinct import distinct
from scaleprep.relational.exchange import block_of
from scaleprep.relational.partitioned import looked_up
from scaleprep.relational.sides import (
    STAYS_IF_FOUND,
    Key,
    On,
    added_names,
    key_names,
    optional,
    require_present,
)
from scaleprep.schema import Column, Schema
from scaleprep.selectors import OfKind, Selector, as_selector
from scaleprep.steps.base import Step
from scaleprep.steps.chain import ALL, Context, Learned
from scaleprep.summaries import Learner, Rows, together
from scaleprep.summaries.base import asking

READ_OPTIONS = list(signature(read).parameters)[1:]


@dataclass(frozen=True)
class _Large:
    """A table that workers cannot hold, so that no operation on a row can join it."""

    plan: Plan
    keys: Sequence[Key]
    names: Mapping[str, str]

    def operations(self, how: str) -> list[Operation]:
        return []

    def outline(self) -> Operation:
        added = (optional(self.plan.schema[old], new) for old, new in self.names.items())
        return Operation(tuple(key.left for key in self.keys), tuple(added), None, adds=True)


@dataclass(eq=False, repr=False)
class Join(Step):
    """Add the columns of the one row of another table that shares each row's key.

    What is saved names the table's files, which are read again. `load(path, inputs={name: table})`
    replaces them. A table that has no files is saved whole.

    Args:
        table: Anything that `read` takes. One of over 128 MB in memory is joined by a shuffle.
        on: The key's columns, or `{name here: name there}`. They may be among those kept.
        how: "inner" also drops the training rows that have no match. "semi" does only that, and
            "anti" the opposite. `transform` drops no rows.
        suffix: Added to those of the table's names that are taken.
        name: What the table is called. The default is its file's name, up to the first dot.
        read: The options of `read`, for the table.
        columns: The table's columns to add. The default is all but the key.

    >>> step = Join({"carrier": ["AA"], "airline": ["American"]}, on="carrier")
    >>> step.fit_transform({"carrier": ["AA", "ZZ"]}).to_arrow().to_pydict(), step.match_rate_
    ({'carrier': ['AA', 'ZZ'], 'airline': ['American', None]}, 0.5)
    """

    table: Any
    on: On
    how: Literal["left", "inner", "semi", "anti"] = "left"
    _: KW_ONLY
    suffix: str | None = None
    name: str | None = None
    read: dict[str, Any] | None = None

    waits = True

    def __post_init__(self) -> None:
        self._found: list[str] | None = None
        """Its paths as they were when it was opened, whatever the working folder is by now."""
        table = self.table
        super().__post_init__()
        self.table = table  # Checking went by `arguments`, which has only its paths.
        key_names(self.on)
        for option in self.read or ():
            if option not in READ_OPTIONS:
                raise unknown("read option", option, READ_OPTIONS)
        if self.name is None:
            parts = re.split(r"[/\\]", re.sub(r"[?#].*", "", next(iter(self._paths), "")))
            stems = [part.split(".")[0] for part in parts if not re.search(r"[*@:]", part)]
            self.name = next(filter(None, reversed(stems)), "table")
        self._lookup: Lookup | _Large | None = None
        self._small: bool | None = None
        self._opened: Dataset | None = None

    @property
    def match_rate_(self) -> float:
        """The share of the training rows that found a match."""
        return float(self._chain.links[0].learned[ALL]["effect"]["matched"])

    @property
    def selector(self) -> Selector:
        return OfKind(())

    @property
    def _paths(self) -> list[str]:
        table = self.table
        if isinstance(table, Dataset):
            return [] if table._derived else [str(file) for file in table._files]
        paths = table if isinstance(table, list | tuple) else [table]
        return [os.fspath(path) for path in paths if isinstance(path, str | os.PathLike)]

    @property
    def _right(self) -> Dataset:
        if self.table is None:
            raise ScaleprepError(
                f"The address of the table {self.name!r} was not saved, since it may hold a "
                f"credential. Give it with --input {self.name}=PATH, or inputs= when loading."
            )
        if self._opened is None:
            options = {} if isinstance(self.table, Dataset) else self.read or {}
            try:
                self._opened, self._found = read(self.table, **options), self._absolute_paths()
            except ScaleprepError as error:
                raise ScaleprepError(
                    f"Cannot open the table {self.name!r} to join it. {error} To use another, give "
                    f"--input {self.name}=PATH, or inputs= when loading."
                ) from None
        return self._opened

    def files(self) -> Sequence[File]:
        return self._right._files

    def brings(self) -> Sequence[str]:
        if not self._adds:
            return ()
        keys, right = key_names(self.on).values(), self._right
        names = right._names if self.columns is None else self._chosen
        others = [name for name in names if name not in keys]
        return [*others, *(f"{name}{self.suffix}" for name in others if self.suffix)]

    @property
    def _chosen(self) -> list[str]:
        schema = self._right.schema
        if self.columns is None:
            return schema.names
        return [column.name for column in as_selector(self.columns).select(schema)]

    def consults(self, learned: Mapping[str, Learned]) -> Sequence[str]:
        return list(key_names(self.on))

    def learn_all(self, columns: Sequence[Column], context: Context) -> Learner[dict[str, Learned]]:
        pairs, right = key_names(self.on), self._right
        require_present(pairs, context.schema, "the left table")
        require_present(pairs.values(), right._names, f"the table {self.name!r}")
        if leaking := [name for name in pairs if name in context.labels]:
            raise ScaleprepError(
                f"Joining on {listing(leaking)} would give the target away. Use another key."
            )
        names = added_names(context.schema, self._chosen if self._adds else (), pairs, self.suffix)
        learned: Learned = {
            "keys": Schema(context.schema[name] for name in pairs),
            "schema": Schema(right.schema[name] for name in [*pairs.values(), *names]),
            "names": names,
            "read": asdict(right._reader.options),
        }
        self._lookup = self._looked_up(right, learned, strict=True)
        if isinstance(self._lookup, _Large):
            return {ALL: learned}
        rows, matched = yield from together(
            [asking(Rows()), count_matches(self._lookup, self._adds)]
        )
        return {ALL: learned | {"effect": {"matched": matched / max(rows, 1)}}}

    @property
    def _adds(self) -> bool:
        return self.how in ("left", "inner")

    def _looked_up(self, right: Dataset, learned: Learned, strict: bool) -> Lookup | _Large:
        if lacking := [name for name in learned["schema"] if name not in right.schema]:
            raise ScaleprepError(
                f"The table {self.name!r} lacks {listing(lacking)}, which the pipeline was fitted "
                "on. Add what is missing, or fit again without it."
            )
        plan = right._plan.select(learned["schema"])
        keys = [
            Key.of(_wide(learned["keys"][ours]), plan.schema[theirs], strict=strict)
            for ours, theirs in key_names(self.on).items()
        ]
        return (Lookup if self._is_small(plan) else _Large)(plan, keys, learned["names"])

    def _is_small(self, table: Plan) -> bool:
        if self._small is None:
            self._small = size_of(table)[1] <= 4 * broadcast_unit()
        return self._small

    def shuffles(self) -> bool:
        keys, right = key_names(self.on).values(), self._right
        require_present(keys, right._names, f"the table {self.name!r}")
        names = dict.fromkeys([*keys, *(self._chosen if self._adds else ())])
        return not self._is_small(right._plan.select(names))

    def shuffled(self, plan: Plan, learned: Mapping[str, Learned], training: bool) -> Plan:
        large = self._lookup
        if not isinstance(large, _Large) or not (training or large.names):
            return plan
        inputs = large.outline().inputs
        if _lacks_input(plan.select(inputs)):
            return plan.then([large.outline()])
        if any(one.repeats for one in plan.operations) and _lacks_input(plan):
            raise ScaleprepError(
                f"The large table {self.name!r} is joined after a step that repeats rows, so new "
                "data needs every column that earlier steps read. Add them, or join first."
            )
        table = large.plan if self._adds else distinct(large.plan, large.plan.schema.names)
        flagged = keeping_ids(plan, lambda left: looked_up(left, table, large.keys, large.names))
        if training:
            rows, matched = learn(flagged, asking([Rows(), FoundRows()]))
            learned[ALL]["effect"] = {"matched": matched / max(rows, 1)}
        return where_found(flagged, STAYS_IF_FOUND[self.how if training else "left"])

    def rehearsed(self, plan: Plan) -> tuple[Plan, list[Plan]]:
        large = self._lookup
        assert isinstance(large, _Large)
        outline = large.outline()
        keys, counted = plan.select(outline.inputs), plan.select([])
        numbering = [counted] * any(one.repeats for one in plan.operations)
        # The keys are measured, sampled and shuffled, and then the matches are counted.
        reads = [*numbering, keys, keys, keys, counted]
        return plan.then([replace(outline, inputs=())]), reads

    def operations(
        self, columns: Sequence[Column], learned: Mapping[str, Learned] | None, training: bool
    ) -> list[Operation]:
        if self._lookup is None:
            if learned is None:
                return self._outline(columns)
            own = learned[ALL]
            trained = Training(
                own["schema"], Options(**own["read"]), True, frozenset(own["schema"])
            )
            self._lookup = self._looked_up(self._right._like(trained), own, strict=False)
        operations = self._lookup.operations(self.how if training else "left")
        return operations if learned else [replace(one, function=None) for one in operations]

    def _outline(self, columns: Sequence[Column]) -> list[Operation]:
        """The names that it may add, from the header alone."""
        taken, keys = {column.name for column in columns}, key_names(self.on).values()
        others = [name for name in self._right._names if self._adds and name not in keys]
        names = (name + (self.suffix or "") * (name in taken) for name in others)
        return [Operation((), tuple(Column(name, pa.null(), "numeric") for name in names), None)]

    def stored(self, learned: Learned) -> Learned:
        if self._paths or self.table is None:
            return learned
        rows = self._right._with(self._right._plan.select(learned["schema"])).to_arrow()
        return learned | {"rows": block_of(rows).columns}

    def restored(self, stored: Learned) -> Learned:
        if "rows" in stored:
            self.table, self.read = pa.table(stored["rows"]), None
        return {key: value for key, value in stored.items() if key != "rows"}

    def shown(self, learned: Learned) -> dict[str, Any]:
        return {"table": self.name, "on": list(learned["keys"]), "columns": len(learned["names"])}

    def _absolute_paths(self) -> list[str]:
        return [path if "://" in path else locate(path)[1] for path in self._paths]

    def arguments(self, *, changed_only: bool = False) -> dict[str, Any]:
        """With the table as its paths, or as None if it has none that are safe to keep or show."""
        paths = self._found or self._absolute_paths()
        if any("://" in path and re.search(r"[?@#]", path) for path in paths):
            paths = []
        table = paths[0] if len(paths) == 1 else paths or None
        return super().arguments(changed_only=changed_only) | {"table": table}


def _lacks_input(plan: Plan) -> bool:
    """Whether it hangs on a column that new data does not have."""
    return any(getattr(action, "function", True) is None for action in Program.of(plan).actions)


def _wide(key: Column) -> Column:
    """A new key may be larger than any in training."""
    narrow = pa.types.is_integer(key.type) and key.type != pa.uint64()
    return replace(key, type=pa.int64()) if narrow else key


def give_inputs(steps: Sequence[Step], inputs: Mapping[str, Any]) -> None:
    """Replace the tables of these names."""
    joins = [step for step in steps if isinstance(step, Join)]
    for name, table in inputs.items():
        named = [step for step in joins if step.name == name]
        if not named:
            raise unknown("input", name, (str(step.name) for step in joins))
        for step in named:
            step.table, step._found = table, None
