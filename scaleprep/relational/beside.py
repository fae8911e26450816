"""Columns that a shuffle found for some of a table's rows, read beside the table itself.

The table's own columns never move, and keep their order without being sorted.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any
from uuid import uuid4

import numpy as np
import pyarrow as pa
from dask.task_spec import List, Task, TaskRef

from scaleprep import arrays
from scaleprep.block import Block, BlockLimit
from scaleprep.engine.buckets import Bucket
from scaleprep.engine.numbering import Placed
from scaleprep.engine.plan import Operation, Plan
from scaleprep.formats.source import Piece, Wrapper, bundled
from scaleprep.kernels import Ints
from scaleprep.relational.exchange import (
    ROW,
    as_declared,
    block_of,
    by_place,
    no_rows,
    rows_per_bucket,
)
from scaleprep.relational.keys import or_null
from scaleprep.schema import Column, Schema
from scaleprep.summaries import Rows

FOUND = Column("\0found", pa.bool_(), "boolean", nullable=False)
"""Whether the shuffle had anything for the row."""
_LEAST_BUCKETS, _PIECES_PER_BUCKET = 32, 8


class _Found:
    """What one bucket holds, by id."""

    def __init__(self, ids: range, bucket: Bucket, wanted: Sequence[Column]) -> None:
        names = [ROW.name, *(column.name for column in wanted if column.name != FOUND.name)]
        fragments = bucket.fragments() or [no_rows(Schema([ROW, *wanted]))]
        self.ids, self.rows = ids, block_of(*(one.select(names) for one in fragments))
        self.positions = np.full(len(ids), -1, np.int32)
        at = arrays.view(self.rows[ROW.name]) - ids.start
        self.positions[at] = np.arange(len(at), dtype=np.int32)

    def values(self, ids: Ints, wanted: Sequence[Column]) -> Iterator[pa.Array]:
        positions = self.positions[ids - self.ids.start]
        for column in wanted:
            if column.name == FOUND.name:
                yield arrays.wrap(positions >= 0)
            else:
                yield as_declared(self.rows[column.name].take(or_null(positions)), column)


@dataclass(frozen=True)
class _Beside(Wrapper):
    origin: int
    buckets: Sequence[tuple[range, Bucket]]
    added: dict[str, Column]
    """The buckets' columns, by their names in the source."""
    row_bytes: float
    key: str | None = None
    """Of the task that gathers all that this awaits."""
    awaiting: tuple[bool, ...] = ()
    """Which of the parts await something."""

    @property
    def parts(self) -> list[Piece]:
        return [self.piece, *(bucket for _, bucket in self.buckets)]

    def overhead(self, columns: int) -> int:
        return self.piece.overhead(columns) + max(
            (one.overhead(0) for _, one in self.buckets), default=0
        )

    @property
    def awaits(self) -> Any:
        # Each part is asked, since it refuses if its cluster has gone.
        return self.key if [part for part in self.parts if part.awaits] else None

    def given(self, result: Any) -> Piece:
        results, parts = iter(result), zip(self.parts, self.awaiting, strict=True)
        piece, *rest = (part.given(next(results)) if waits else part for part, waits in parts)
        given = zip(self.buckets, rest, strict=True)
        buckets = [(ids, one) for (ids, _), one in given if isinstance(one, Bucket)]
        return replace(self, piece=piece, buckets=buckets)

    def blocks(self, columns: Sequence[str], limit: BlockLimit) -> Iterator[Block]:
        own = [name for name in columns if name not in self.added]
        wanted = {name: self.added[name] for name in columns if name in self.added}
        if not wanted:
            yield from self.piece.blocks(own, limit)
            return
        buckets, found = iter(self.buckets), None
        # A block's room is shared between both tables' columns and the bucket.
        limit = replace(limit, size=limit.size // 4)
        for block in self.piece.blocks(own, replace(limit, rows=limit.rows_at(self.row_bytes))):
            ids, start = replace(block, origin=self.origin).original_ids, 0
            while start < len(ids):
                if found is None or ids[start] >= found.ids.stop:
                    span, bucket = next(one for one in buckets if ids[start] < one[0].stop)
                    del found  # Otherwise two would be held at once.
                    found = _Found(span, bucket, list(wanted.values()))
                stop = int(ids.searchsorted(found.ids.stop))
                part = block.slice(start, stop)
                values = found.values(ids[start:stop], list(wanted.values()))
                part.columns.update(zip(wanted, values, strict=True))
                yield part
                start = stop


def beside(plan: Plan, found: Plan, row_bytes: float = 0) -> Plan:
    """A placed plan with `FOUND`, and with the other columns of the row that has its `ROW`."""
    pieces = [piece for piece in plan.source.pieces if isinstance(piece, Placed)]
    spans = [range(piece.places[0].start, piece.places[-1].stop) for piece in pieces]
    # They are held all through whatever reads the result, so they are half the usual size.
    edges = _edges(spans, rows_per_bucket(2 * row_bytes + 16))
    sent = by_place(found, edges[1:-1].astype(np.float64))
    buckets = [
        (range(*ends), bucket)
        for ends, bucket in zip(pairwise(edges.tolist()), sent.source.pieces, strict=True)
        if isinstance(bucket, Bucket)
    ]
    columns = [FOUND, *(column for column in found.schema.values() if column.name != ROW.name)]
    added = {f"\0{len(plan.source.schema)} {column.name}": column for column in columns}
    graph, widened = dict(plan.source.graph), []
    for piece, span in zip(pieces, spans, strict=True):
        first, last = edges.searchsorted(span.start, "right") - 1, edges.searchsorted(span.stop)
        inner = _Beside(piece.piece, piece.origin, buckets[first:last], added, row_bytes)
        if any(awaited := [part.awaits for part in inner.parts]):
            key = f"beside-{uuid4().hex}"
            graph[key] = Task(key, list, List(*map(TaskRef, filter(None, awaited))))
            inner = replace(inner, key=key, awaiting=tuple(map(bool, awaited)))
        widened.append(replace(piece, piece=inner))
    hidden = [replace(column, name=name) for name, column in added.items()]
    source = replace(
        plan.source,
        schema=Schema([*plan.source.schema.values(), *hidden]),
        pieces=widened,
        graph=graph,
        owned=[plan.source.owned, sent.source.owned],
    )
    joined = replace(plan, source=source, schema=Schema([*plan.schema.values(), *hidden]))
    renamed = joined.copied({name: column.name for name, column in added.items()})
    return renamed.select([*plan.schema, *(column.name for column in columns)])


def _edges(spans: Sequence[range], most: int) -> Ints:
    """Buckets end where pieces do, so that few are read twice."""
    sizes = [len(span) for span in spans]
    target = min(most, sum(sizes) // max(_LEAST_BUCKETS, len(spans) // _PIECES_PER_BUCKET))
    runs = bundled(spans, sizes, target)
    starts = {at for run in runs for at in range(run[0].start, run[-1].stop, most)}
    return np.array([*sorted({0, *starts}), max((span.stop for span in spans), default=0) + 1])


@dataclass(frozen=True)
class FoundRows(Rows):
    @property
    def columns(self) -> tuple[str, ...]:
        return (FOUND.name,)

    def update(self, state: int, block: Block) -> int:
        return state + int(block[FOUND.name].true_count)


def where_found(plan: Plan, wanted: bool | None = True) -> Plan:
    """Without `FOUND`, and with the rows in which it is as wanted. None keeps all."""
    if wanted is not None:
        plan = plan.then([Operation((FOUND.name,), (), _same if wanted else _not, filters=True)])
    return plan.select(name for name in plan.schema if name != FOUND.name)


def _same(flags: pa.Array) -> list[pa.Array]:
    return [flags]


def _not(flags: pa.Array) -> list[pa.Array]:
    return [arrays.wrap(~arrays.flags(flags))]
