"""Tables that are already in memory, or in a Dask graph."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from scaleprep.block import Block, BlockLimit
from scaleprep.errors import ScaleprepError
from scaleprep.formats.parquet import schema_of, with_levels
from scaleprep.formats.source import Piece, Source, task_size
from scaleprep.schema import Schema


@dataclass(frozen=True)
class Slice(Piece):
    table: pa.Table
    first_row: int = 0
    file: str = ""

    @property
    def size(self) -> int:
        return int(self.table.nbytes)

    @property
    def spans(self) -> Sequence[range]:
        return [range(self.first_row, self.first_row + len(self.table))]

    def blocks(self, columns: Sequence[str], limit: BlockLimit) -> Iterator[Block]:
        table = self.table.select(columns)
        rows = limit.rows_at(max(8 * len(columns), table.nbytes / max(len(self.table), 1)))
        for start in range(0, len(self.table), rows):
            stop = min(start + rows, len(self.table))
            arrays = {name: whole(table[name][start:stop]) for name in columns}
            yield Block(arrays, range(self.first_row + start, self.first_row + stop), self.file)

    def __reduce__(self) -> tuple[Any, ...]:
        # A pickled slice would drag the whole table's buffers along.
        return _unpickled, (as_ipc(self.table), self.first_row, self.file)


def as_ipc(table: pa.Table) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue()


def _unpickled(stream: pa.Buffer, first_row: int, file: str) -> Slice:
    return Slice(pa.ipc.open_stream(stream).read_all(), first_row, file)


@dataclass(frozen=True)
class _DaskPartition(Piece):
    key: Any
    index: int
    graph: Mapping[Any, Any] | None

    @property
    def size(self) -> int:
        return 1 << 30

    @property
    def awaits(self) -> Any:
        return self.key

    def given(self, result: Any) -> Piece:
        return Slice(_to_arrow(result), 0, f"partition {self.index}")

    def blocks(self, columns: Sequence[str], limit: BlockLimit) -> Iterator[Block]:
        from dask.delayed import Delayed

        return self.given(Delayed(self.key, self.graph).compute()).blocks(columns, limit)

    def __reduce__(self) -> tuple[Any, ...]:
        return _DaskPartition, (self.key, self.index, None)


def open_table(table: Any) -> Source:
    if _is_a(table, "dask.dataframe", "DataFrame"):
        partitions = table.to_delayed()
        graph = dict(partitions[0].dask)
        pieces = [_DaskPartition(part.key, i, graph) for i, part in enumerate(partitions)]
        # Only values show what a column of objects holds, or which categories there are.
        vague = any(dtype in (object, "category") for dtype in table.dtypes)
        sample = _to_arrow(table.partitions[0].compute() if vague else table._meta_nonempty)
        return Source(_schema_of(sample), pieces, False, graph)
    table = _to_arrow(table)
    rows = max(1, len(table) * task_size(table.nbytes) // max(table.nbytes, 1))
    slices = [Slice(table.slice(start, rows), start) for start in range(0, len(table), rows)]
    return Source(_schema_of(table), slices)


def _schema_of(table: pa.Table) -> Schema:
    return with_levels(schema_of(table.schema, "The table"), lambda name: table[name].chunks)


def snapshot(table: Any) -> Any:
    """Arrow shares a frame's memory. While a shallow copy lives, pandas copies before writing."""
    return table.copy(deep=False) if _is_a(table, "pandas", "DataFrame") else table


def _to_arrow(table: Any) -> pa.Table:
    if _is_a(table, "polars", "LazyFrame") or isinstance(table, pa.RecordBatchReader):
        raise ScaleprepError(
            f"A {type(table).__name__} would have to be collected in memory. Write it to Parquet "
            "and read that, or collect it yourself if it fits."
        )
    try:
        if _is_a(table, "pandas", "DataFrame"):
            return _from_pandas(table)
        if _is_a(table, "polars", "DataFrame"):
            return table.to_arrow()
        if isinstance(table, Mapping):
            return pa.table(dict(table))
        if hasattr(table, "__arrow_c_stream__"):
            return table if isinstance(table, pa.Table) else pa.table(table)
    except (pa.ArrowException, ValueError, TypeError, OverflowError) as error:
        reasons = "; ".join(map(str, error.args))
        raise ScaleprepError(
            f"The table cannot be converted to Arrow: {reasons}. Give each column its own name, "
            "one type and the same length."
        ) from None
    baskets = " For a list of baskets, give {'items': baskets}." * isinstance(table, list)
    raise ScaleprepError(
        f"Cannot read a {type(table).__name__}. Give a path, a list of paths, a dict of columns, "
        f"or an Arrow, pandas, Polars or Dask table.{baskets}"
    )


def _from_pandas(frame: Any) -> pa.Table:
    """A named index is data. An unnamed one is only the rows' positions."""
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = (frame.reset_index(named) if named else frame).rename(columns=str)
    for name, dtype in frame.dtypes.items():
        if hasattr(getattr(dtype, "categories", None), "closed"):  # The intervals of `pandas.cut`.
            frame[name] = frame[name].cat.rename_categories(str)
    return pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()


def whole(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _is_a(table: object, module: str, name: str) -> bool:
    """Check without importing: a library that is not loaded cannot have made the table."""
    return module in sys.modules and isinstance(table, getattr(sys.modules[module], name))
