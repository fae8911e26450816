"""Giving each row its place in the whole table, on which everything random depends."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from scaleprep.block import Block, BlockLimit
from scaleprep.engine.graphs import Graph
from scaleprep.engine.plan import Plan
from scaleprep.engine.program import Program
from scaleprep.formats.source import Piece, Wrapper


@dataclass(frozen=True)
class Placed(Wrapper):
    origin: int
    places: Sequence[range]
    """The piece's spans, as ids."""

    def blocks(self, columns: Sequence[str], limit: BlockLimit) -> Iterator[Block]:
        in_file = replace(limit, needed=lambda rows: limit.needed(_moved(rows, self.origin)))
        return map(partial(replace, origin=self.origin), self.piece.blocks(columns, in_file))


def numbered(plan: Plan) -> Plan:
    """The plan with ids on its blocks. A source that does not know its size is counted."""
    pieces = plan.source.pieces
    if all(isinstance(piece, Placed) for piece in pieces):
        return plan
    graph = Graph()
    unknown = [[piece] for piece in pieces if piece.spans is None]
    count = partial(_count, Program.of(replace(plan, operations=()), []))
    tasks = graph.over("count", count, plan.select([]), unknown)
    counts = iter(graph.compute(tasks, "Counting rows"))
    placed, rows = [], 0
    for piece in pieces:
        spans = piece.spans or [range(next(counts))]
        origin = rows - spans[0].start
        placed.append(Placed(piece, origin, [_moved(span, origin) for span in spans]))
        rows += sum(map(len, spans))
    return replace(plan, source=replace(plan.source, pieces=placed))


def spans_of(plan: Plan) -> list[range]:
    """The runs of ids that a numbered plan's source can read apart, such as row groups."""
    pieces = (piece for piece in plan.source.pieces if isinstance(piece, Placed))
    return [span for piece in pieces for span in piece.places]


def _count(program: Program, _: int, pieces: list[Piece]) -> int:
    return sum(map(len, program.read(pieces)))


def _moved(rows: range, by: int) -> range:
    return range(rows.start + by, rows.stop + by)
