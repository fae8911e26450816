"""Handing a plan's rows to other libraries."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from scaleprep.arrays import EXACT_IN_FLOAT
from scaleprep.engine.graphs import Graph, as_table, program_for, runs_of, stream
from scaleprep.engine.plan import Plan
from scaleprep.engine.program import Program
from scaleprep.formats.source import Piece
from scaleprep.schema import is_text


def batches(plan: Plan, rows: int | None) -> Iterator[pa.RecordBatch]:
    schema = plan.schema.to_arrow()
    held: list[pa.RecordBatch] = []
    room = rows
    for block in stream(plan):
        start = 0
        while start < len(block):
            held.append(block.slice(start, start + (room or len(block))).to_batch(schema))
            start, room = start + len(held[-1]), room and room - len(held[-1])
            if not room:
                yield pa.concat_batches(held) if len(held) > 1 else held[0]
                held, room = [], rows
    if held:
        yield pa.concat_batches(held)


def to_pandas(table: pa.Table) -> Any:
    """pandas holds integers with nulls as floats, which is kept only where it is exact."""
    frame = table.to_pandas()
    for name, values in zip(table.column_names, table.columns, strict=True):
        if values.type in (pa.int64(), pa.uint64()) and 0 < values.null_count < len(values):
            low, high = pc.min_max(values).as_py().values()
            if max(-low, high) > EXACT_IN_FLOAT:
                frame[name] = values.to_pandas(types_mapper=_nullable)
    return frame


def _nullable(stored: pa.DataType) -> Any:
    import pandas as pd

    if pa.types.is_integer(stored):
        return pd.api.types.pandas_dtype(str(stored).replace("int", "Int").replace("u", "U"))
    if pa.types.is_boolean(stored):
        return pd.BooleanDtype()
    # Anything else would be a column of objects, which Dask turns into strings.
    own = (
        pa.types.is_floating,
        pa.types.is_timestamp,
        pa.types.is_duration,
        pa.types.is_dictionary,
    )
    return None if is_text(stored) or any(test(stored) for test in own) else pd.ArrowDtype(stored)


def to_dask(plan: Plan) -> Any:
    """Every partition must have the same types, so they are nullable or Arrow's own."""
    import dask.dataframe as dd
    from dask.dataframe.utils import clear_known_categories
    from dask.delayed import Delayed

    schema, graph = plan.schema.to_arrow(), Graph()
    frame = partial(_partition, program_for(plan), schema, plan.source.owned)
    parts = [
        Delayed(ref.key, graph.tasks) for ref in graph.over("read", frame, plan, runs_of(plan))
    ]
    meta = clear_known_categories(schema.empty_table().to_pandas(types_mapper=_nullable))
    return dd.from_delayed(parts, meta=meta, verify_meta=False)


def _partition(
    program: Program, schema: pa.Schema, _owned: object, task: int, pieces: list[Piece]
) -> Any:
    return as_table(program, schema, task, pieces).to_pandas(types_mapper=_nullable)
