"""Reading Parquet a few row groups at a time, in blocks whatever the row groups' size."""

import json
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, pairwise
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from scaleprep.block import MOST_ROWS, Block, BlockLimit
from scaleprep.config import MB
from scaleprep.errors import ScaleprepError
from scaleprep.formats.files import File
from scaleprep.formats.source import Piece, RunTasks, Source, bundled, task_size
from scaleprep.schema import KINDS, Column, Schema, Value, is_text

KINDS_KEY, FOLDERS_KEY = b"scaleprep.kinds", b"scaleprep.folders"
_SKEW = 16
"""How much longer than their average the strings of one block may be, and still fit."""
_PAGES = 2 * MB
"""A dictionary and a page, at the sizes that writers usually give them."""
_BUFFER = 1 << 16
_BLOBS = pa.binary().id, pa.large_binary().id
"""Bytes of any length. Those of a fixed length cannot be read as a dictionary."""
_PARSED_FOOTER = 11
"""How many times larger a footer is in memory."""
_FOOTERS_HERE, _FOOTER_TASKS = 64, 256


@dataclass(frozen=True)
class _RowGroups(Piece):
    file: File
    first: int
    edges: tuple[int, ...]
    """The row at which each group starts, and the last one's end."""
    decoded_bytes: int
    column_bytes: int
    """What the reader holds for each column, on average."""
    footer_bytes: int

    @property
    def size(self) -> int:
        return self.decoded_bytes

    def overhead(self, columns: int) -> int:
        return _PARSED_FOOTER * self.footer_bytes + columns * self.column_bytes

    @property
    def spans(self) -> Sequence[range]:
        return [range(*pair) for pair in pairwise(self.edges)]

    def blocks(self, columns: Sequence[str], limit: BlockLimit) -> Iterator[Block]:
        name = str(self.file)
        needed = [span[: limit.needed(span)] for span in self.spans]
        if not any(needed):
            return
        with self.file.open() as stream:
            footer = _reader(stream)
            stored = footer.schema_arrow
            types = dict(zip(stored.names, stored.types, strict=True))
            types = {name: types[name] for name in columns}
            leaves, ids = (
                _leaves(types, paths := footer.column_paths),
                {t.id for t in types.values()},
            )
            has_bytes, is_flat = not ids.isdisjoint(_BLOBS), max(map(len, paths), default=1) == 1
            reader, reader_encodes = footer, list[int]()
            for index, span in enumerate(needed, self.first):
                if not span:
                    continue
                group = footer.metadata.row_group(index)
                if group.total_byte_size <= _BUFFER and is_flat:
                    # Weighing each column of a tiny group would take longer than reading it.
                    row_bytes, encoded = 8.0 * len(leaves), [i for i in leaves if leaves[i]]
                else:
                    row_bytes, encoded = _weighed(group, leaves, limit)
                if encoded != reader_encodes:
                    reader = _reader(stream, metadata=footer.metadata, read_dictionary=encoded)
                    reader_encodes = encoded
                row, rows = span.start, min(limit.rows_at(row_bytes), len(span))
                for batch in reader.iter_batches(rows, [index], list(leaves), use_threads=False):
                    arrays = dict(zip(batch.schema.names, batch.columns, strict=True))
                    block = Block(arrays, range(row, row + len(batch)), name)
                    row += len(block)
                    del batch
                    # Unlike text, bytes do not stay encoded on their way.
                    yield from block.decodable(limit) if has_bytes else [block]
                    if row >= span.stop:
                        break


def _weighed(
    group: pq.RowGroupMetaData, leaves: dict[int, bool], limit: BlockLimit
) -> tuple[float, list[int]]:
    """The bytes to allow for each row, and the leaves whose text should stay encoded."""
    chunks = {leaf: group.column(leaf) for leaf in leaves}
    size = sum(_decoded_bytes(chunk, limit) for chunk in chunks.values())
    # Each column's reader holds a dictionary and a page, which leaves less for blocks.
    held = sum(min(chunk.total_uncompressed_size, _PAGES) for chunk in chunks.values())
    size *= 3 if held > 4 * limit.size and group.num_rows > MOST_ROWS else 1
    encoded = [i for i, text in leaves.items() if text and _is_dictionary(chunks[i])]
    return size / group.num_rows, encoded


def _reader(stream: pa.NativeFile, **options: Any) -> pq.ParquetReader:
    reader = pq.ParquetReader()
    # Only with the first two of these options does a large row group stream in bounded memory.
    reader.open(
        stream,
        pre_buffer=False,
        buffer_size=_BUFFER,
        page_checksum_verification=True,
        arrow_extensions_enabled=True,
        **options,
    )
    return reader


@dataclass(frozen=True)
class _Footers:
    """Not a bare list, whose items a cluster would send one by one, each with its own schema."""

    each: list[tuple[pa.Schema, list[tuple[Any, ...]]]]
    """A file's schema, and its pieces' fields but for the file, which the driver has already."""


def open_files(files: Sequence[File], run: RunTasks) -> list[Source]:
    """A source for each file. Files that are alike share one schema, so that many cost little."""
    read = partial(_footers, task_size(sum(file.size for file in files)))
    if len(files) <= _FOOTERS_HERE:
        found = [read(files)]
    else:
        step = max(_FOOTERS_HERE, len(files) // _FOOTER_TASKS)
        shares = [files[start : start + step] for start in range(0, len(files), step)]
        found = run(read, shares, "Reading footers")
    footers = chain.from_iterable(share.each for share in found)
    sources, last = [], None
    for file, (stored, fields) in zip(files, footers, strict=True):
        if stored is not last:
            last, schema, folders = stored, schema_of(stored, str(file)), folders_of(stored)
            ordered = any(map(_lacks_levels, schema.values()))
        pieces = [_RowGroups(file, *own) for own in fields]
        own_schema = with_levels(schema, partial(_dictionaries, pieces)) if ordered else schema
        sources.append(Source(own_schema, pieces, folders=folders))
    return sources


def _footers(piece_bytes: int, files: Sequence[File]) -> _Footers:
    footers = []
    last, last_notes = None, None
    for file in files:
        with file.open(checked=False) as stream:  # A change is met when its rows are read.
            reader = _reader(stream)
            stored, metadata = reader.schema_arrow, reader.metadata
        notes = list(map((stored.metadata or {}).get, (KINDS_KEY, FOLDERS_KEY)))
        if notes != last_notes or not stored.equals(last):
            last, last_notes = stored, notes
        footers.append((last, list(_pieces(metadata, piece_bytes))))
    return _Footers(footers)


def _pieces(metadata: pq.FileMetaData, piece_bytes: int) -> Iterator[tuple[Any, ...]]:
    columns, edges, sizes, largest = max(metadata.num_columns, 1), [0], [], 0
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        edges.append(edges[-1] + group.num_rows)
        sizes.append(max(group.total_byte_size, 4 * group.num_rows * metadata.num_columns))
        largest = max(largest, group.total_byte_size)
    # A page is held both as it is stored and decompressed, and the allocator rounds up.
    column_bytes = min(2 * largest // columns, _PAGES) * 6 // 5
    for bundle in bundled(range(len(sizes)), sizes, piece_bytes):
        first, stop = bundle[0], bundle[-1] + 1
        own = tuple(edges[first : stop + 1])
        yield first, own, sum(sizes[first:stop]), column_bytes, metadata.serialized_size


def _dictionaries(pieces: Sequence[Piece], name: str) -> list[pa.Array]:
    first_rows = BlockLimit(MB, needed=lambda rows: 1)
    return [block[name] for piece in pieces for block in piece.blocks([name], first_rows)]


def with_levels(schema: Schema, parts_of: Callable[[str], Sequence[pa.Array]]) -> Schema:
    """Declare the values of ordered dictionaries, which some parts of each column show."""
    columns = dict(schema)
    for name, column in schema.items():
        if _lacks_levels(column):
            known = (part.dictionary for part in parts_of(name) if hasattr(part, "dictionary"))
            levels = dict.fromkeys(level for one in known for level in one.drop_null().to_pylist())
            if levels and all(isinstance(level, Value) for level in levels):
                columns[name] = replace(column, levels=tuple(levels))
    return Schema(columns.values())


def _lacks_levels(column: Column) -> bool:
    return bool(pa.types.is_dictionary(column.type) and column.type.ordered and not column.levels)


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


def _leaves(types: dict[str, pa.DataType], paths: list[list[str]]) -> dict[int, bool]:
    """The stored columns behind these names, and whether each is plain text or bytes.

    Asking pyarrow for names would confuse a column "a.b" with the field b of a column "a".
    """
    texts = {name for name, stored in types.items() if is_text(stored) or stored.id in _BLOBS}
    return {leaf: path[0] in texts for leaf, path in enumerate(paths) if path[0] in types}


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
