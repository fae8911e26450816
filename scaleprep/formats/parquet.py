"""Reading Parquet a few row groups at a time, in blocks whatever the row groups' size."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import pyarrow as pa
import pyarrow.parquet as pq

from scaleprep.block import Block, BlockLimit
from scaleprep.config import MB
from scaleprep.errors import ScaleprepError
from scaleprep.formats.files import File
from scaleprep.formats.source import Piece, Source, bundled, task_size
from scaleprep.schema import KINDS, Column, Schema, is_text

KINDS_KEY = b"scaleprep.kinds"


@dataclass(frozen=True)
class _RowGroups(Piece):
    file: File
    groups: dict[int, range]
    decoded_bytes: int

    @property
    def size(self) -> int:
        return self.decoded_bytes

    @property
    def spans(self) -> Sequence[range]:
        return list(self.groups.values())

    def blocks(self, columns: Sequence[str], limit: BlockLimit) -> Iterator[Block]:
        name = str(self.file)
        needed = {index: span[: limit.needed(span)] for index, span in self.groups.items()}
        if not any(needed.values()):
            return
        with self.file.open() as stream:
            footer = pq.ParquetFile(stream)
            leaves = _leaves(footer, columns)
            for index, span in needed.items():
                if not span:
                    continue
                group = footer.metadata.row_group(index)
                chunks = {leaf: group.column(leaf) for leaf in leaves}
                width = sum(map(_decoded_bytes, chunks.values())) / max(group.num_rows, 1)
                encoded = [i for i, text in leaves.items() if text and _is_dictionary(chunks[i])]
                # Only with both of these options does a large row group stream in bounded memory.
                reader = pq.ParquetFile(
                    stream,
                    metadata=footer.metadata,
                    read_dictionary=encoded,
                    pre_buffer=False,
                    buffer_size=1 << 16,
                    page_checksum_verification=True,
                ).reader
                row, rows = span.start, min(limit.rows_at(width), len(span))
                for batch in reader.iter_batches(rows, [index], list(leaves), use_threads=False):
                    arrays = dict(zip(batch.schema.names, batch.columns, strict=True))
                    block = Block(arrays, range(row, row + len(batch)), name)
                    row += len(block)
                    del batch
                    yield block
                    if row >= span.stop:
                        break


def open_file(file: File, total_size: int) -> Source:
    with file.open() as stream:
        footer = pq.ParquetFile(stream)
    metadata = footer.metadata
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    sizes = [max(g.total_byte_size, 4 * g.num_rows * g.num_columns) for g in groups]
    edges = [0, *accumulate(group.num_rows for group in groups)]
    pieces = [
        _RowGroups(
            file, {i: range(edges[i], edges[i + 1]) for i in bundle}, sum(sizes[i] for i in bundle)
        )
        for bundle in bundled(range(len(groups)), sizes, task_size(total_size))
    ]
    return Source(schema_of(footer.schema_arrow, str(file)), pieces)


def schema_of(stored: pa.Schema, where: str) -> Schema:
    """The columns, with the kinds that scaleprep recorded when it wrote them."""
    try:
        recorded = dict(json.loads((stored.metadata or {}).get(KINDS_KEY, b"{}")))
    except (ValueError, TypeError):
        recorded = {}
    columns = []
    for column in map(Column.of, stored):
        match recorded.get(column.name):
            # Another tool may have changed the column and kept the note, which is then void.
            case [str(written), kind, list() | None as levels] if (
                written == str(column.type) and kind in KINDS
            ):
                column = replace(column, kind=kind, levels=tuple(levels) if levels else None)
        columns.append(column)
    try:
        return Schema(columns)
    except ScaleprepError as error:
        raise ScaleprepError(f"{where}: {error}") from None


def stored_schema(schema: Schema) -> pa.Schema:
    """The Arrow schema, with a note of the kinds that types alone would not give back."""
    recorded = {
        column.name: [str(column.type), column.kind, column.levels]
        for column in schema.values()
        if column.levels or column.kind != Column.of(column.field).kind
    }
    return schema.to_arrow().with_metadata({KINDS_KEY: json.dumps(recorded)} if recorded else {})


def _leaves(footer: pq.ParquetFile, columns: Sequence[str]) -> dict[int, bool]:
    """The stored columns behind these names, and whether each is plain text.

    Asking pyarrow for names would confuse a column "a.b" with the field b of a column "a".
    """
    wanted = set(columns)
    texts = {field.name for field in footer.schema_arrow if is_text(field.type)}
    paths = enumerate(footer.reader.column_paths)
    return {leaf: path[0] in texts for leaf, path in paths if path[0] in wanted}


def _decoded_bytes(chunk: pq.ColumnChunkMetaData) -> int:
    return int(max(chunk.total_uncompressed_size, 8 * chunk.num_values))


def _is_dictionary(chunk: pq.ColumnChunkMetaData) -> bool:
    """Whether text is stored as codes. If not, a dictionary would grow with the row group."""
    beyond_codes = chunk.total_uncompressed_size - 3 * chunk.num_values
    return bool(chunk.has_dictionary_page and beyond_codes < min(3 * chunk.num_values, 8 * MB))
