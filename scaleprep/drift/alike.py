"""Reading two tables alike, since a small text file can hide what its columns are."""

from collections.abc import Iterable
from dataclasses import replace

import pyarrow as pa

from scaleprep.dataset import Dataset
from scaleprep.engine.planner import learn
from scaleprep.formats.text.evidence import MOST_EXAMPLES, Evidence
from scaleprep.reading import Spellings, Training
from scaleprep.schema import Column, Schema, is_text
from scaleprep.summaries.base import asking

_MOST_STRAYS = 0.05


def read_alike(a: Dataset, b: Dataset, names: list[str]) -> tuple[Dataset, Dataset, dict[str, str]]:
    """The two tables, and notes on the columns of `a` that reading left in doubt."""
    if not _is_text_file(b):
        return a, b, {}
    shared = [name for name in names if name in a.schema and name in b.schema]
    notes = {}
    if _is_text_file(a) and (mixed := _mixed(a, shared)):
        strays = _strays(a, b, mixed)
        a, b = (_without(one, strays) for one in (a, b))
        rest = _mixed(a, shared)
        a = _as(a, (_as_text(a.schema[name]) for name in rest))
        notes = dict.fromkeys(strays, "Values of another kind than the rest count as missing.")
        notes |= dict.fromkeys(rest, "It mixes kinds of values, so they count as categories.")
    models = [own for name in shared if (own := _model(a.schema[name], b.schema[name]))]
    return a, _as(b, models), notes


def _is_text_file(table: Dataset) -> bool:
    return table._derived is None and table._reader._opened.settles_kinds


def _mixed(table: Dataset, names: list[str]) -> list[str]:
    return [
        name for name in names if table.schema[name].doubt and not table.schema[name].unreadable
    ]


def _strays(a: Dataset, b: Dataset, names: list[str]) -> dict[str, tuple[str, ...]]:
    """The few values, in either table, that keep columns from being numbers or times."""

    def evidence(table: Dataset) -> dict[str, Evidence]:
        own = _mixed(table, names)
        requests = [Spellings(name, table.schema[name].spelling) for name in own]
        return dict(zip(own, learn(table._plan, asking(requests)), strict=True))

    before, after = evidence(a), evidence(b)
    both = {name: one + after.get(name, Evidence()) for name, one in before.items()}
    return {
        name: tuple(one.examples)
        for name, one in both.items()
        if 0 < len(one.examples) < MOST_EXAMPLES
        and before[name].others <= _MOST_STRAYS * before[name].values
    }


def _without(table: Dataset, strays: dict[str, tuple[str, ...]]) -> Dataset:
    if not strays:
        return table
    declarations = table._reader.declarations
    missing = dict(declarations.missing or {})
    missing |= {name: [*missing.get(name, ()), *own] for name, own in strays.items()}
    return Dataset(replace(table._reader, declarations=replace(declarations, missing=missing)))


def _as_text(column: Column) -> Column:
    kind = column.kind if column.kind == "text" else "nominal"
    return Column(column.name, pa.string(), kind, spelling=column.spelling)


def _model(first: Column, second: Column) -> Column | None:
    """How the second column should be read, if its own file does not show that."""
    if first.doubt or pa.types.is_null(first.type):
        return None
    if not is_text(first.type):
        # Just the spelling, such as the order of dates, or a changed kind would be an error.
        return replace(first, type=pa.null()) if second.doubt else None
    same = is_text(second.type) and not second.doubt and first.spelling == second.spelling
    return None if same else _as_text(first)


def _as(table: Dataset, columns: Iterable[Column]) -> Dataset:
    schema = Schema(columns)
    like = Training(schema, table._reader.options, False, frozenset(schema))
    return table._like(like) if schema else table
