"""Tables end to end."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from scaleprep.block import Block
from scaleprep.dataset import Data, Dataset, read
from scaleprep.engine.derived import derived
from scaleprep.engine.plan import Plan
from scaleprep.engine.planner import learn
from scaleprep.errors import BadValue, ScaleprepError
from scaleprep.formats.conform import converted, require_levels, widened
from scaleprep.formats.union import united
from scaleprep.schema import Column, Schema, is_text, value_type
from scaleprep.summaries import Rows
from scaleprep.summaries.base import asking


def concat(datasets: Iterable[Data]) -> Dataset:
    """The rows of each table in turn, lazily.

    Columns are matched by name and their types widened. One that a table lacks is missing there.

    >>> concat([{"x": [1]}, {"x": [2.5], "c": ["a"]}]).to_arrow().to_pydict()
    {'x': [1.0, 2.5], 'c': [None, 'a']}
    """
    several = isinstance(datasets, list | tuple) or hasattr(datasets, "__next__")
    tables = [read(data) for data in datasets] if several else []
    if not tables:
        raise ScaleprepError("concat takes a list of one or more tables, as in concat([a, b]).")
    first, *others = tables
    return first._with(
        stacked([table._plan for table in tables]),
        (name for table in others for name in table._carried),
        (file for table in others for file in table._files),
    )


def stacked(plans: Sequence[Plan]) -> Plan:
    names = {name: None for plan in plans for name in plan.schema}
    for name in names:
        _require_common_type(name, plans)
    sources = [derived(plan).source for plan in plans]
    source = united([None] * len(plans), sources, [], names)
    schema = Schema(
        _with_levels(_in_all(column, plans), plans) for column in source.schema.values()
    )
    graph = {key: task for one in sources for key, task in one.graph.items()}
    source = replace(source, schema=schema, graph=graph, owned=[one.owned for one in sources])
    return Plan(source, (), schema, plans[0].block_rows, max(plan.draws for plan in plans))


def _require_common_type(name: str, plans: Sequence[Plan]) -> None:
    common = pa.null()
    for number, plan in enumerate(plans, 1):
        own = plan.schema[name].type if name in plan.schema else pa.null()
        if (wider := widened(common, own)) is None:
            raise ScaleprepError(
                f"Column {name!r} is {own} in table {number}, but {common} before it. Give it one "
                "kind in all of them with types=, or leave it out with columns=."
            )
        common = wider


@dataclass(frozen=True)
class _Undeclared(Rows):
    column: Column

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column.name,)

    def update(self, state: int, block: Block) -> int:
        try:
            require_levels(converted(block[self.column.name], self.column), self.column)
        except BadValue:
            return state + 1
        return state


def _with_levels(column: Column, plans: Sequence[Plan]) -> Column:
    """One table's order of values holds for all, if no other has other values or another order."""
    own = [(plan, plan.schema[column.name]) for plan in plans if column.name in plan.schema]
    declared = [one.levels for _, one in own if one.kind == "ordinal" and one.levels]
    if column.levels or not declared:
        return column
    if is_text(column.type):
        # United dictionaries would show an order that no table declared.
        column = replace(column, type=value_type(column.type), kind="nominal")
    levels = max(declared, key=len)
    if any(tuple(filter(set(some).__contains__, levels)) != some for some in declared):
        return column
    ordinal = replace(column, kind="ordinal", levels=levels)
    for plan, one in own:
        if one.unreadable or (
            not (one.kind == "ordinal" and one.levels) and learn(plan, asking(_Undeclared(ordinal)))
        ):
            return column
    return ordinal


def _in_all(column: Column, plans: Sequence[Plan]) -> Column:
    """A column is complete only if it is so in every table, and in doubt if it is so in any."""
    own = [plan.schema[column.name] for plan in plans if column.name in plan.schema]
    worst = max(own, key=lambda one: (one.unreadable, one.doubt is not None))
    complete = len(own) == len(plans) and all(one.complete for one in own)
    # Numbers that one table declares to be codes are not to be measured in another.
    if any(one.kind == "nominal" for one in own) and column.kind == "numeric":
        column = replace(column, kind="nominal")
    return replace(column, complete=complete, doubt=worst.doubt, unreadable=worst.unreadable)
