"""Reading Parquet a few row groups at a time, in blocks whatever the row groups' size."""

import json
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate

import pyarrow as pa
import pyarrow.parquet as pq

from scaleprep.block import MOST_ROWS, Block, BlockLimit
from scaleprep.config import MB
from scaleprep.errors import ScaleprepError
from scaleprep.formats.files import File
from scaleprep.formats.source import Piece, Source, bundled, task_size
from scaleprep.schema import KINDS, Column, Schema, Value, is_text

KINDS_KEY, FOLDERS_KEY = b"scaleprep.kinds", b"scaleprep.folders"
_SKEW = 16
"""How much longer than their average the strings of one block may be, and still fit."""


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
            has_bytes = any(map(_is_blob, footer.schema_arrow.types))
            for index, span in needed.items():
                if not span:
                    continue
                group = footer.metadata.row_group(index)
                chunks = {leaf: group.column(leaf) for leaf in leaves}
                size = sum(_decoded_bytes(chunk, limit) for chunk in chunks.values())
                # Each column's reader holds a dictionary and a page, which leaves less for blocks.
                held = sum(min(chunk.total_uncompressed_size, 2 * MB) for chunk in chunks.values())
                size *= 3 if held > 4 * limit.size and group.num_rows > MOST_ROWS else 1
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
                row, rows = span.start, min(limit.rows_at(size / group.num_rows), len(span))
                for batch in reader.iter_batches(rows, [index], list(leaves), use_threads=False):
                    arrays = dict(zip(batch.schema.names, batch.columns, strict=True))
                    block = Block(arrays, range(row, row + len(batch)), name)
                    row += len(block)
                    del batch
                    # Unlike text, bytes do not stay encoded on their way.
                    yield from block.decodable(limit) if has_bytes else [block]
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
    schema = with_levels(schema_of(footer.schema_arrow, str(file)), partial(_dictionaries, pieces))
    return Source(schema, pieces, folders=folders_of(footer.schema_arrow))


def _dictionaries(pieces: Sequence[Piece], name: str) -> list[pa.Array]:
    first_rows = BlockLimit(MB, needed=lambda rows: 1)
    return [block[name] for piece in pieces for block in piece.blocks([name], first_rows)]


def with_levels(schema: Schema, parts_of: Callable[[str], Sequence[pa.Array]]) -> Schema:
    """Declare the values of ordered dictionaries, which some parts of each column show."""
    columns = dict(schema)
    for name, column in schema.items():
        if pa.types.is_dictionary(column.type) and column.type.ordered and not column.levels:
            known = (part.dictionary for part in parts_of(name) if hasattr(part, "dictionary"))
            levels = dict.fromkeys(level for one in known for level in one.drop_null().to_pylist())
            if levels and all(isinstance(level, Value) for level in levels):
                columns[name] = replace(column, levels=tuple(levels))
    return Schema(columns.values())


def folders_of(stored: pa.Schema) -> Schema | None:
    try:
        recorded = b64decode((stored.metadata or {})[FOLDERS_KEY])
        return schema_of(pa.ipc.read_schema(pa.py_buffer(recorded)), "The folders")
    except (KeyError, ValueError, OSError):
        return None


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


def stored_schema(schema: Schema, folders: Schema | None = None) -> pa.Schema:
    """The Arrow schema, with notes of what types and folder names alone would not give back."""
    recorded = {
        column.name: [str(column.type), column.kind, column.levels]
        for column in schema.values()
        if column.levels or column.kind != Column.of(column.field).kind
    }
    notes = {KINDS_KEY: json.dumps(recorded).encode()} if recorded else {}
    if folders:
        notes[FOLDERS_KEY] = b64encode(stored_schema(folders).serialize())
    return schema.to_arrow().with_metadata(notes)


def _leaves(footer: pq.ParquetFile, columns: Sequence[str]) -> dict[int, bool]:
    """The stored columns behind these names, and whether each is plain text or bytes.

    Asking pyarrow for names would confuse a column "a.b" with the field b of a column "a".
    """
    wanted = set(columns)
    texts = {
        field.name for field in footer.schema_arrow if is_text(field.type) or _is_blob(field.type)
    }
    paths = enumerate(footer.reader.column_paths)
    return {leaf: path[0] in texts for leaf, path in paths if path[0] in wanted}


def _is_blob(stored: pa.DataType) -> bool:
    """Bytes of any length. Those of a fixed length cannot be read as a dictionary."""
    return stored in (pa.binary(), pa.large_binary())


def _decoded_bytes(chunk: pq.ColumnChunkMetaData, limit: BlockLimit) -> int:
    size = int(max(chunk.total_uncompressed_size, 8 * chunk.num_values))
    long = chunk.physical_type == "BYTE_ARRAY" and chunk.total_uncompressed_size > limit.size
    return size * _SKEW if long else size


def _is_dictionary(chunk: pq.ColumnChunkMetaData) -> bool:
    """Whether text is stored as codes. If not, a dictionary would grow with the row group."""
    beyond_codes = chunk.total_uncompressed_size - 3 * chunk.num_values
    # Writers give up on a dictionary once it passes a megabyte.
    most = min(max(3 * chunk.num_values, 1.1 * MB), 8 * MB)
    return bool(chunk.has_dictionary_page and beyond_codes < most)
