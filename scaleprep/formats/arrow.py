"""Arrow IPC files and streams, which include Feather."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from scaleprep.block import Block, BlockLimit
from scaleprep.formats.files import File
from scaleprep.formats.memory import Slice
from scaleprep.formats.parquet import folders_of, schema_of
from scaleprep.formats.source import Piece, Source


@dataclass(frozen=True)
class _Batches(Piece):
    """A whole file. Its record batches are read one at a time, each of them whole."""

    file: File
    names: tuple[str, ...]

    @property
    def size(self) -> int:
        return self.file.size

    def blocks(self, columns: Sequence[str], limit: BlockLimit) -> Iterator[Block]:
        wanted = set(columns)
        fields = [index for index, name in enumerate(self.names) if name in wanted] or [0]
        row = 0
        with self.file.open() as stream:
            reader = _reader(
                stream, pa.ipc.IpcReadOptions(included_fields=fields, use_threads=False)
            )
            if isinstance(reader, pa.ipc.RecordBatchFileReader):
                reader = map(reader.get_batch, range(reader.num_record_batches))
            for batch in reader:
                batch.validate(full=True)  # Offsets in a corrupt file could point anywhere.
                yield from Slice(pa.table(batch), row, str(self.file)).blocks(columns, limit)
                row += len(batch)


def _reader(
    stream: pa.NativeFile, options: pa.ipc.IpcReadOptions | None = None
) -> pa.RecordBatchReader:
    is_file = stream.read(6) == b"ARROW1"
    stream.seek(0)
    return (pa.ipc.open_file if is_file else pa.ipc.open_stream)(stream, options=options)


def open_file(file: File) -> Source:
    with file.open() as stream:
        stored = _reader(stream).schema
    return Source(
        schema_of(stored, str(file)),
        [_Batches(file, tuple(stored.names))],
        folders=folders_of(stored),
    )


def write(blocks: Iterable[Block], stored: pa.Schema, sink: pa.NativeFile) -> None:
    # A file may not change its dictionaries from batch to batch.
    for index, field in enumerate(stored):
        if pa.types.is_dictionary(field.type):
            stored = stored.set(index, field.with_type(field.type.value_type))
    with pa.ipc.new_file(sink, stored) as writer:
        for block in blocks:
            writer.write_batch(block.to_batch(stored))
