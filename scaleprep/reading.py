"""From what `read` was given to a plan, reading no more than each question needs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any

import pyarrow as pa

from scaleprep import arrays
from scaleprep.block import Block
from scaleprep.engine.keeping import run_surveys
from scaleprep.engine.plan import Operation, Plan
from scaleprep.engine.planner import learn
from scaleprep.engine.scheduler import block_size
from scaleprep.formats import memory
from scaleprep.formats.conform import as_wanted, conformed, would_change
from scaleprep.formats.files import File
from scaleprep.formats.opening import already_typed, open_files
from scaleprep.formats.source import Opened, Options, Wanted
from scaleprep.formats.text.evidence import Evidence, of_text
from scaleprep.formats.text.kinds import Witness, settle
from scaleprep.formats.union import united
from scaleprep.schema import (
    Column,
    Kind,
    Schema,
    Spelling,
    Value,
    is_text,
    kind_of,
    require_columns,
    value_type,
)
from scaleprep.summaries.base import ColumnSummary, asking


@dataclass(frozen=True)
class Declarations:
    """The options of `read` that are about columns."""

    columns: Sequence[str] | None = None
    types: Mapping[str, Kind | Sequence[Value]] | None = None
    missing: Mapping[str, Sequence[Value]] | None = None
    """By column, and under "*" for all columns."""
    date_order: str | None = None
    block_rows: int | None = None

    def named(self) -> list[str]:
        by_column = [name for name in self.missing or () if name != "*"]
        return [*(self.columns or ()), *(self.types or ()), *by_column]

    def wanted(self, name: str, decimal: str | None, before: Wanted) -> Wanted:
        """What is said here wins over what training says, and missing values add up."""
        missing = [value for key in ("*", name) for value in (self.missing or {}).get(key, ())]
        spelling = replace(
            before.spelling,
            missing=tuple(dict.fromkeys([*before.spelling.missing, *missing])),
            decimal=decimal or before.spelling.decimal,
            date_order=self.date_order or before.spelling.date_order,
        )
        declared = (self.types or {}).get(name)
        if declared is None or declared == before.kind:
            return replace(before, spelling=spelling)
        if isinstance(declared, str):
            return Wanted(declared, spelling=spelling)  # type: ignore[arg-type]
        return Wanted("ordinal", tuple(declared), spelling=spelling)


@dataclass(frozen=True)
class Training:
    """How a pipeline's training data was read."""

    schema: Schema
    options: Options
    only_these_columns: bool
    used: frozenset[str] = frozenset()
    """The columns that steps work on."""

    def wanted(self) -> dict[str, Wanted]:
        return {name: Wanted.like(one, name not in self.used) for name, one in self.schema.items()}


@dataclass(frozen=True, eq=False)
class Reader:
    files: Sequence[File]
    table: Any
    """The table in memory, if there are no files."""
    options: Options
    declarations: Declarations
    training: Training | None = None

    def __str__(self) -> str:
        more = f" (with {len(self.files) - 1:,} more)" if len(self.files) > 1 else ""
        return f"{self.files[0]}{more}" if self.files else "The table"

    def like(self, training: Training) -> "Reader":
        """Read the same input as the training data was read."""
        unset = (f.name for f in fields(Options) if getattr(self.options, f.name) is None)
        inherited = {name: getattr(training.options, name) for name in unset if name != "format"}
        if training.options.format == "baskets" and self.options.format is None:
            inherited["format"] = (
                None if self.files and self.files[0].format() != "csv" else "baskets"
            )
        reader = replace(self, options=replace(self.options, **inherited), training=training)
        same = replace(reader.options, spare_name=None) == self.options or not self.files
        if same and "_opened" in vars(self):
            vars(reader)["_opened"] = self._opened
        return reader

    @cached_property
    def _opened(self) -> Opened:
        if self.files:
            return open_files(self.files, self.options, run_surveys)
        return already_typed([memory.open_table(self.table)])

    @cached_property
    def _folder_values(self) -> dict[str, list[str]]:
        values: dict[str, list[str]] = {}
        for name, value in (pair for file in self.files for pair in file.partitions):
            values.setdefault(name, []).extend([] if value is None else [value])
        return values

    @cached_property
    def _all_names(self) -> list[str]:
        names = list(dict.fromkeys([*self._opened.names, *self._folder_values]))
        require_columns(self.declarations.named(), names)
        return names

    @property
    def names(self) -> list[str]:
        """The columns' names, from headers alone."""
        return self._chosen(self._all_names)

    def _chosen(self, present: Iterable[str]) -> list[str]:
        if self.declarations.columns is not None:
            return list(self.declarations.columns)
        if self.training and self.training.only_these_columns:
            return [name for name in present if name in self.training.schema]
        return list(present)

    @cached_property
    def plan(self) -> Plan:
        trained = self.training.wanted() if self.training else {}
        wanted = {
            name: self.declarations.wanted(name, self.options.decimal, trained.get(name, Wanted()))
            for name in self._all_names
        }
        sources = self._opened.sources(wanted, run_surveys, block_size())
        folders = self._folder_columns(wanted, sources[0].folders or Schema([]))
        source = united(self.files or [None], sources, folders, set(self.names))
        plan = Plan(source, (), source.schema, self.declarations.block_rows)
        plan = plan.select(name for name in self._chosen(source.schema) if name in source.schema)
        if self._opened.settles_kinds:
            wanted = {column.name: wanted[column.name] for column in folders}
        return as_declared(plan, wanted, self._opened.dates_are_text)

    def _folder_columns(self, wanted: Mapping[str, Wanted], recorded: Schema) -> list[Column]:
        evidence = {
            name: of_text(arrays.strings(values).dictionary_encode(), ".", ())
            for name, values in self._folder_values.items()
            if name not in self._opened.names
        }
        # Folder names have their own way to say missing, so a word like NA is just a word.
        kinds = {
            name: Wanted("nominal") if one.words and wanted[name].kind is None else wanted[name]
            for name, one in evidence.items()
        }
        kinds |= {
            n: Wanted.like(recorded[n]) for n in kinds if n in recorded and not wanted[n].kind
        }
        settled = settle([Witness("the folder names", evidence, ",")], kinds)
        return [replace(one.column, spelling=_unspelt(one.column)) for one in settled.values()]


def _unspelt(column: Column) -> Spelling:
    return replace(column.spelling, missing=())


def as_declared(plan: Plan, wanted: Mapping[str, Wanted], find_dates: bool = False) -> Plan:
    """Convert the typed columns of a plan to what is wanted of them."""
    present = {name: wanted[name] for name in plan.schema if name in wanted}
    for name, want in present.items():
        if want.carried and would_change(plan.schema[name].type, want.type):
            present[name] = Wanted(spelling=want.spelling)
    parsed = _settle_text(plan, present, find_dates)
    operations = []
    for name, want in present.items():
        column = parsed.get(name) or as_wanted(plan.schema[name], want)
        if column != plan.schema[name]:
            operations.append(Operation((name,), (column,), partial(_conform, column)))
    return plan.then(operations)


def _conform(column: Column, values: pa.Array) -> list[pa.Array]:
    return [conformed(values, column)]


def _settle_text(plan: Plan, wanted: Mapping[str, Wanted], find_dates: bool) -> dict[str, Column]:
    """Text that is wanted as numbers, times or truth values gets its type as a CSV column does."""

    def is_parsed(want: Wanted) -> bool:
        kind = want.kind if want.type is None else kind_of(value_type(want.type))
        return kind in ("numeric", "boolean", "time") or (find_dates and kind is None)

    names = [n for n, want in wanted.items() if is_text(plan.schema[n].type) and is_parsed(want)]
    found = learn(plan, asking([Spellings(name, wanted[name].spelling) for name in names]))
    settled = settle([Witness("the table", dict(zip(names, found, strict=True)), ",")], wanted)
    columns = {name: one.in_file(0) for name, one in settled.items()}
    for name, column in list(columns.items()):
        if wanted[name].kind is not None:
            column.require_settled()
        elif column.kind != "time" or column.doubt:
            del columns[name]
    return columns


@dataclass(frozen=True)
class Spellings(ColumnSummary[Evidence, Evidence]):
    spelling: Spelling

    def empty(self) -> Evidence:
        return Evidence()

    def update(self, state: Evidence, block: Block) -> Evidence:
        encoded = block[self.column].dictionary_encode()
        return state + of_text(encoded, self.spelling.decimal or ".", self.spelling.missing)

    def merge(self, left: Evidence, right: Evidence) -> Evidence:
        return left + right

    def finish(self, state: Evidence) -> Evidence:
        return state
