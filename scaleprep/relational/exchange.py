"""Bringing rows with equal keys together, and then putting them back in order."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from scaleprep import arrays, hashing
from scaleprep.block import Block, BlockLimit, cast
from scaleprep.engine import buckets
from scaleprep.engine.derived import derived, positioned
from scaleprep.engine.graphs import collect
from scaleprep.engine.plan import Operation, Plan
from scaleprep.formats.memory import Slice, whole
from scaleprep.formats.source import Source, Wrapper
from scaleprep.kernels import Floats, Ints
from scaleprep.relational.keys import comparable
from scaleprep.schema import Column, Schema, is_text

ROW = Column("\0row", pa.int64(), "numeric")
"""A row's place in its table."""
Combine = Callable[[Block], dict[str, pa.Array]]
"""Makes one row of each key, with its first `ROW`, from rows in order."""
Work = Callable[[list[pa.Table], Sequence[str]], Iterable[pa.Table]]
"""Makes tables with at least these columns from a bucket's fragments."""


def with_places(plan: Plan, place: Column = ROW) -> Plan:
    # Only random operations are given ids, but this one must not change what later ones draw.
    placed = positioned(plan).then([Operation((), (place,), _places, random=True)])
    return replace(placed, draws=plan.draws)


def _places(ids: Ints | None = None) -> list[pa.Array]:
    return [arrays.wrap(np.empty(0, np.int64) if ids is None else ids)]


def in_transit(schema: Schema) -> Schema:
    """Every fragment would hold a whole dictionary, so only those that give an order are kept."""
    return Schema(
        replace(c, type=c.type.value_type)
        if pa.types.is_dictionary(c.type) and not c.type.ordered
        else c
        for c in schema.values()
    )


def table_of(columns: dict[str, pa.Array], schema: Schema) -> pa.Table:
    return pa.table({name: cast(columns[name], column.type) for name, column in schema.items()})


def block_of(table: pa.Table) -> Block:
    return Block({name: whole(table[name]) for name in table.column_names}, range(len(table)))


def rows_per_bucket(row_bytes: float) -> int:
    return max(1, int(buckets.BUCKET_BYTES / max(row_bytes, 1)))


@dataclass(frozen=True)
class _Worked(Wrapper):
    work: Work

    def blocks(self, columns: Sequence[str], limit: BlockLimit) -> Iterator[Block]:
        assert isinstance(self.piece, buckets.Bucket)
        fragments, rows = self.piece.fragments(), 0
        for table in self.work(fragments, columns) if fragments else ():
            yield from Slice(table, rows, "a shuffle").blocks(columns, limit)
            rows += len(table)


def worked(sent: Plan, work: Work) -> Plan:
    """What a function makes of each bucket. It is sent on in large blocks, whatever was asked."""
    pieces = [_Worked(piece, work) for piece in sent.source.pieces]
    return replace(sent, source=replace(sent.source, pieces=pieces), block_rows=None)


def place_of(block: Block, order: Sequence[str], others: int) -> Floats:
    """A number that rises with a row's place and, within that, its place among the `others`."""
    places = arrays.floats(block[order[0]])
    return places + arrays.floats(block[order[1]], 0) / (others + 1) if order[1:] else places


def in_order(
    plan: Plan, schema: Schema, edges: Floats, order: Sequence[str] = (ROW.name,), others: int = 0
) -> Plan:
    """The schema's columns, sorted by `order`. The `edges` divide the places among buckets."""
    route = partial(_by_place, in_transit(plan.schema), edges, order, others)
    return buckets.scattered(plan, route, len(edges) + 1, schema, partial(_sorted, order, schema))


def _by_place(
    schema: Schema, edges: Floats, order: Sequence[str], others: int, block: Block
) -> Iterator[tuple[pa.Table, Ints]]:
    yield (
        table_of(block.columns, schema),
        edges.searchsorted(place_of(block, order, others), "right"),
    )


def _sorting(rows: pa.Table, order: Sequence[str]) -> pa.Array:
    return arrays.wrap(np.lexsort([arrays.view(whole(rows[name])) for name in reversed(order)]))


def _sorted(order: Sequence[str], schema: Schema, rows: pa.Table, names: Sequence[str]) -> pa.Table:
    sorting = _sorting(rows, order)
    columns = {name: whole(rows[name]).take(sorting) for name in names}
    # Text in blocks need not be encoded as its schema says.
    typed = {n: v if is_text(v.type) else cast(v, schema[n].type) for n, v in columns.items()}
    return pa.table({ROW.name: sorting} | typed)


def reduced(plan: Plan, keys: Sequence[str], schema: Schema, combine: Combine) -> Plan:
    """One row for each key, in the order in which the keys first appear. Runs now.

    `combine` is applied to each block, and again to its own results, so that a common key
    sends one row from each block.
    """
    plan = with_places(plan.select(schema))
    rows, size = buckets.size_of(plan)
    count, transit = 1 + size // buckets.BUCKET_BYTES, in_transit(plan.schema)
    if count == 1:
        parts = collect(derived(plan, transit, partial(_combined, transit, combine)))
        (table,) = _merged(transit, combine, [parts], ())
        table = _sorted([ROW.name], schema, table, schema.names)
        return replace(plan, source=Source(schema, [Slice(table)]), operations=(), schema=schema)
    sent = buckets.scattered(plan, partial(_by_key, transit, combine, keys, count), count, transit)
    merged = worked(sent, partial(_merged, transit, combine))
    result = in_order(merged, schema, np.linspace(0, rows, count + 1)[1:-1])
    return replace(result, block_rows=plan.block_rows)


def _combined(schema: Schema, combine: Combine, block: Block) -> Iterator[pa.Table]:
    for part in block.decodable(BlockLimit(buckets.BUCKET_BYTES)):
        yield table_of(combine(part), schema)


def _by_key(
    schema: Schema, combine: Combine, keys: Sequence[str], count: int, block: Block
) -> Iterator[tuple[pa.Table, Ints]]:
    columns = combine(block)
    values = [comparable(columns[name]) for name in keys]
    hashes = hashing.of_keys(values) if keys else np.zeros(1, np.uint64)
    yield table_of(columns, schema), buckets.bucket_of(hashes, count)


def _merged(
    schema: Schema, combine: Combine, fragments: list[pa.Table], _: Sequence[str]
) -> Iterator[pa.Table]:
    # Each fragment is a run of its own rows in order, so sorting the fragments sorts the rows.
    fragments = sorted(fragments, key=lambda rows: rows[ROW.name][:1].to_pylist())
    yield table_of(combine(block_of(pa.concat_tables(fragments))), schema)
