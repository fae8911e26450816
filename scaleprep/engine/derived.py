"""Sources made of other plans or sources."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from scaleprep.block import Block, BlockLimit
from scaleprep.engine.graphs import program_for
from scaleprep.engine.numbering import numbered
from scaleprep.engine.plan import Plan
from scaleprep.engine.program import Program
from scaleprep.formats.memory import Slice
from scaleprep.formats.source import Piece, Source, Wrapper
from scaleprep.schema import Schema

_STRIPES, _LEAST_STRIPE_ROWS = 16, 512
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


@dataclass(frozen=True)
class _Stripe(Wrapper):
    rows: range

    @property
    def size(self) -> int:
        return 1 << 30

    @property
    def spans(self) -> Sequence[range]:
        return [self.rows]

    def blocks(self, columns: Sequence[str], limit: BlockLimit) -> Iterator[Block]:
        for block in self.piece.blocks(columns, replace(limit, needed=len)):
            first = int(block.rows[0]) if len(block) else 0
            if first >= self.rows.stop:
                return
            if first + len(block) > self.rows.start:
                yield block.slice(max(self.rows.start - first, 0), self.rows.stop - first)


def spread(plan: Plan) -> Plan:
    """A small source as many tasks, for work that costs far more than reading it again."""
    ways, pieces = _STRIPES // max(len(plan.source.pieces), 1), list[Piece]()
    for piece in plan.source.pieces:
        spans = piece.spans or [range(0)]
        rows = range(spans[0].start, spans[-1].stop)
        step = max(-(-len(rows) // max(ways, 1)), _LEAST_STRIPE_ROWS)
        stripes = [_Stripe(piece, rows[at : at + step]) for at in range(0, len(rows), step)]
        pieces += stripes if len(stripes) > 1 else [piece]
    return replace(plan, source=replace(plan.source, pieces=pieces))


def positioned(plan: Plan) -> Plan:
    """The plan with ids that count its own rows from 0, even if some of its source's are gone."""
    return numbered(derived(plan) if any(one.filters for one in plan.operations) else plan)
