"""How rows travel through a shuffle, and are put back in order."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from scaleprep import arrays
from scaleprep.block import Block, BlockLimit, cast
from scaleprep.engine import buckets
from scaleprep.engine.derived import derived
from scaleprep.engine.numbering import numbered, spans_of
from scaleprep.engine.plan import Operation, Plan
from scaleprep.formats.memory import Slice, whole
from scaleprep.formats.source import Wrapper
from scaleprep.kernels import Floats, Ints
from scaleprep.schema import Column, Schema, is_text, value_type

ROW = Column("\0row", pa.int64(), "numeric")
"""A row's place in its table's source. Rows that were filtered out leave gaps."""
SAMPLES_PER_BUCKET = 64
Work = Callable[[list[pa.Table], Sequence[str]], Iterable[pa.Table]]
"""Makes tables with at least these columns from a bucket's fragments."""


def placed(plan: Plan) -> Plan:
    """The plan with ids that rise from row to row."""
    return numbered(derived(plan) if any(one.repeats for one in plan.operations) else plan)


def extent(plan: Plan) -> int:
    """More than any id of a placed plan."""
    return max((span.stop for span in spans_of(plan)), default=0)


def with_places(plan: Plan, place: Column = ROW) -> Plan:
    # Only random operations are given ids, but this one must not change what later ones draw.
    plan = placed(plan)
    return replace(plan.then([Operation((), (place,), _places, random=True)]), draws=plan.draws)


def _places(ids: Ints | None = None) -> list[pa.Array]:
    return [arrays.wrap(np.empty(0, np.int64) if ids is None else ids)]


def some_rows(block: Block, place: str, share: float) -> Block:
    """The draw depends on the blocks, so it may only decide to which buckets rows go."""
    rng = np.random.default_rng(block[place][0].as_py())
    count = rng.binomial(len(block), min(share, 1))
    return block.take(rng.choice(len(block), count, replace=False))


def table_of(columns: dict[str, pa.Array], schema: Schema, fragments: int = 1) -> pa.Table:
    """The rows, ready to be cut into this many fragments, each of which holds whole dictionaries.

    So text stays encoded only if its dictionary is short, or gives an order.
    """
    return pa.table({n: _light(columns[n], c.type, fragments) for n, c in schema.items()})


def _light(values: pa.Array, stored: pa.DataType, fragments: int) -> pa.Array:
    if getattr(stored, "ordered", False):
        return cast(values, stored)
    if pa.types.is_dictionary(values.type) and is_text(stored):
        known = values.dictionary
        # Arrow cannot unite dictionaries that hold a null.
        if len(known) * fragments <= 2 * len(values) and not known.null_count:
            return cast(values, pa.dictionary(pa.int32(), value_type(stored)))
    return cast(values, value_type(stored))


def no_rows(schema: Schema) -> pa.Table:
    return pa.table({name: pa.nulls(0, column.type) for name, column in schema.items()})


def block_of(*tables: pa.Table) -> Block:
    """Tables with the same columns end to end, whether or not each has its text encoded."""
    columns = {}
    for name in tables[0].column_names:
        parts = [table[name] for table in tables]
        types = {part.type for part in parts}
        stored = value_type(parts[0].type) if len(types) > 1 else parts[0].type
        chunks = [cast(chunk, stored) for part in parts for chunk in part.chunks]
        columns[name] = whole(pa.chunked_array(chunks, stored))
    return Block(columns, range(sum(map(len, tables))))


def as_declared(values: pa.Array, column: Column) -> pa.Array:
    """Text in blocks need not be encoded as its schema says, but all else must."""
    return values if is_text(values.type) else cast(values, column.type)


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


def worked(sent: Plan, work: Work | Sequence[Work]) -> Plan:
    """What a function makes of each bucket. It is sent on in large blocks, whatever was asked."""
    works = work if isinstance(work, Sequence) else [work] * len(sent.source.pieces)
    pieces = [_Worked(*pair) for pair in zip(sent.source.pieces, works, strict=True)]
    return replace(sent, source=replace(sent.source, pieces=pieces), block_rows=None)


def place_of(block: Block, order: Sequence[str], others: int) -> Floats:
    """A number that rises with a row's place and, within that, its place among the `others`."""
    places = arrays.floats(block[order[0]])
    return places + arrays.floats(block[order[1]], 0) / (others + 1) if order[1:] else places


def by_place(
    plan: Plan, edges: Floats, order: Sequence[str] = (ROW.name,), others: int = 0
) -> Plan:
    """Send the rows to buckets, among which the `edges` divide the places."""
    route = partial(_by_place, plan.schema, edges, order, others)
    return buckets.scattered(plan, route, len(edges) + 1, plan.schema)


def _by_place(
    schema: Schema, edges: Floats, order: Sequence[str], others: int, block: Block
) -> Iterator[tuple[pa.Table, Ints]]:
    rows = table_of(block.columns, schema, len(edges) + 1)
    yield rows, edges.searchsorted(place_of(block, order, others), "right")


def in_order(
    plan: Plan, schema: Schema, edges: Floats, order: Sequence[str] = (ROW.name,), others: int = 0
) -> Plan:
    """The schema's columns, sorted by `order`."""
    result = worked(by_place(plan, edges, order, others), partial(_sorted, order, schema))
    return replace(result, source=replace(result.source, schema=schema), schema=schema)


def _sorted(
    order: Sequence[str], schema: Schema, fragments: list[pa.Table], names: Sequence[str]
) -> Iterator[pa.Table]:
    rows = block_of(*(one.select([*order, *names]) for one in fragments))
    sorting = arrays.wrap(np.lexsort([arrays.view(rows[name]) for name in reversed(order)]))
    columns = {name: as_declared(rows[name].take(sorting), schema[name]) for name in names}
    yield pa.table({ROW.name: sorting} | columns)
