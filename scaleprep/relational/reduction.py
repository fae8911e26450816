"""One row for each key: in one pass if the keys are few, and otherwise by a shuffle."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np
import pyarrow as pa

from scaleprep import hashing
from scaleprep.block import Block
from scaleprep.engine import buckets
from scaleprep.engine.graphs import Graph, program_for, runs_of
from scaleprep.engine.plan import Plan
from scaleprep.engine.program import Program
from scaleprep.formats.memory import Slice
from scaleprep.formats.source import Piece, Source
from scaleprep.kernels import Ints
from scaleprep.relational.exchange import (
    ROW,
    as_declared,
    block_of,
    extent,
    in_order,
    no_rows,
    placed,
    rows_per_bucket,
    table_of,
    with_places,
    worked,
)
from scaleprep.relational.keys import Groups, comparable, grouped
from scaleprep.schema import Schema

Fold = Callable[[Block, Groups], dict[str, pa.Array]]
_FAN_IN, _RUN_ROWS = 4, 1 << 17


def _nothing(block: Block, groups: Groups) -> dict[str, pa.Array]:
    return {}


@dataclass(frozen=True)
class Reduction:
    keys: Sequence[str]
    schema: Schema
    """Of the result. The columns that the folds do not give come from each group's first row."""
    start: Fold = _nothing
    """Folds the table's rows."""
    merge: Fold = _nothing
    """Folds, in order, what the folds gave."""

    def folded(self, fold: Fold, block: Block) -> dict[str, pa.Array]:
        groups = grouped([block[name] for name in self.keys], len(block))
        made = fold(block, groups)
        rest = block.only([name for name in self.schema if name not in made])
        return (rest if len(groups) == len(block) else rest.take(groups.firsts)).columns | made

    def merged(self, parts: Sequence[pa.Table]) -> pa.Table:
        return table_of(self.folded(self.merge, block_of(*parts)), self.schema)


def reduced(plan: Plan, reduction: Reduction) -> Plan:
    """The groups in the order in which they first appear. Runs now."""
    if not reduction.keys:
        return in_memory(plan, reduction)
    if few := if_few(plan, reduction):
        return few
    rows, size = buckets.size_of(plan)
    size += 8 * rows * max(len(reduction.schema) - len(plan.schema), 0)
    if size < buckets.BUCKET_BYTES:
        return in_memory(plan, reduction)
    plan = placed(plan)
    edges = np.arange(0.0, extent(plan), rows_per_bucket(size / rows))[1:]
    result = in_order(scattered_firsts(plan, reduction, size), reduction.schema, edges)
    return replace(result, block_rows=plan.block_rows)


def in_memory(plan: Plan, reduction: Reduction) -> Plan:
    result = _within(math.inf, plan, reduction)
    assert result is not None
    return result


def if_few(plan: Plan, reduction: Reduction) -> Plan | None:
    """The result in memory, or None if it is large, which is most often soon known."""
    return _within(buckets.BUCKET_BYTES / 2, plan, reduction)


def _within(most: float, plan: Plan, reduction: Reduction) -> Plan | None:
    graph = Graph()
    merge = graph.share(partial(_merged_if_few, reduction, most))
    task = partial(_folded_if_few, reduction, most, program_for(plan), plan.schema)
    level = graph.over("reduce", task, plan, runs_of(plan))
    while len(level) > 1:
        branches = (level[at : at + _FAN_IN] for at in range(0, len(level), _FAN_IN))
        level = [graph.call("merge", merge, *branch) for branch in branches]
    (table,) = graph.compute(level, "Grouping")
    if table is None:
        return None
    rows, schema = block_of(table), reduction.schema
    table = pa.table({name: as_declared(rows[name], column) for name, column in schema.items()})
    return replace(plan, source=Source(schema, [Slice(table)]), operations=(), schema=schema)


def _folded_if_few(
    reduction: Reduction, most: float, program: Program, schema: Schema, _: int, pieces: list[Piece]
) -> pa.Table | None:
    parts, held = [], 0
    for block in _short_one_first(program.decodable_blocks(pieces)):
        parts.append(table_of(reduction.folded(reduction.start, block), reduction.schema))
        if len(parts[-1]) > max(len(block), _RUN_ROWS) // 2 and most < math.inf:
            return None
        held += parts[-1].nbytes
        if held > min(most, buckets.BUCKET_BYTES):
            if (merged := _merged_if_few(reduction, most, *parts)) is None:
                return None
            parts, held = [merged], 0
    if not parts:
        empty = block_of(no_rows(schema))
        return table_of(reduction.folded(reduction.start, empty), reduction.schema)
    return _merged_if_few(reduction, most, *parts)


def _short_one_first(blocks: Iterator[Block]) -> Iterator[Block]:
    """It soon shows whether the keys are many."""
    for first in islice(blocks, 1):
        yield from filter(len, [first.slice(0, _RUN_ROWS), first.slice(_RUN_ROWS, len(first))])
        del first
    yield from blocks


def _merged_if_few(reduction: Reduction, most: float, *parts: pa.Table | None) -> pa.Table | None:
    tables = [part for part in parts if part is not None]
    if len(tables) < len(parts):
        return None
    tables = [table for table in tables if len(table)] or tables[:1]
    merged = reduction.merged(tables) if len(tables) > 1 else tables[0]
    return merged if merged.nbytes <= most else None


def scattered_firsts(plan: Plan, reduction: Reduction, size: int) -> Plan:
    """The result in no order, with each group's first `ROW`. It may take `size` bytes.

    Each block is folded before it is sent, so a common key sends one row from each.
    """
    reduction = replace(reduction, schema=Schema([*reduction.schema.values(), ROW]))
    count = 1 + size // buckets.BUCKET_BYTES
    route = partial(_by_key, reduction, count)
    sent = buckets.scattered(with_places(plan), route, count, reduction.schema)
    return worked(sent, partial(_merged_bucket, reduction))


def _by_key(reduction: Reduction, count: int, block: Block) -> Iterator[tuple[pa.Table, Ints]]:
    columns = reduction.folded(reduction.start, block)
    hashes = hashing.of_keys([comparable(columns[name]) for name in reduction.keys])
    yield table_of(columns, reduction.schema, count), buckets.bucket_of(hashes, count)


def _merged_bucket(
    reduction: Reduction, fragments: list[pa.Table], wanted: Sequence[str]
) -> Iterator[pa.Table]:
    # Each fragment is a run of its own rows in order, so sorting the fragments sorts the rows.
    starts = np.array([rows[ROW.name][0].as_py() for rows in fragments])
    only = replace(reduction, schema=Schema(reduction.schema[name] for name in wanted))
    yield only.merged([fragments[at] for at in np.argsort(starts)])
