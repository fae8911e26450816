"""A plan as the source of another, for functions that make rows of their own."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from scaleprep.block import Block, BlockLimit
from scaleprep.engine.graphs import program_for
from scaleprep.engine.numbering import numbered
from scaleprep.engine.plan import Plan
from scaleprep.engine.program import Program
from scaleprep.formats.memory import Slice
from scaleprep.formats.source import Source, Wrapper
from scaleprep.schema import Schema

Rows = Callable[[Block], Iterable[pa.Table]]


@dataclass(frozen=True)
class _Derived(Wrapper):
    plan: Plan
    """Its source has no pieces, so that it is light to send."""
    function: Rows | None
    name: str

    @property
    def spans(self) -> None:
        return None

    def blocks(self, columns: Sequence[str], limit: BlockLimit) -> Iterator[Block]:
        program = Program.of(self.plan if self.function else self.plan.select(columns))
        program, rows = replace(program, limit=replace(program.limit, size=limit.size)), 0
        for block in program.blocks([self.piece]):
            if self.function is None:
                step = limit.rows or len(block)
                whole = Block(block.columns, range(rows, rows + len(block)), self.name)
                yield from (whole.slice(at, at + step) for at in range(0, len(block), step))
                rows += len(block)
                continue
            for table in self.function(block):
                yield from Slice(table, rows, self.name).blocks(columns, limit)
                rows += len(table)


def derived(plan: Plan, schema: Schema | None = None, function: Rows | None = None) -> Plan:
    """The rows that a function makes of each block or, with no function, the plan's own."""
    if function:
        program_for(plan)
    light = replace(plan, source=Source(plan.source.schema, []))
    pieces = [
        _Derived(piece, light, function, f"part {number} of the table")
        for number, piece in enumerate(plan.source.pieces, 1)
    ]
    schema = plan.schema if schema is None else schema
    columnar = plan.source.columnar and function is None
    source = Source(schema, pieces, columnar, plan.source.graph, plan.source.owned)
    return Plan(source, (), schema, plan.block_rows, plan.draws)


def positioned(plan: Plan) -> Plan:
    """The plan with ids that count its own rows from 0, even if some of its source's are gone."""
    return numbered(derived(plan) if any(one.filters for one in plan.operations) else plan)
