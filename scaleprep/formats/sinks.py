"""How a table is laid out in files, and what one task writes of it."""

import os
import posixpath
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, pairwise
from urllib.parse import quote

import pyarrow as pa

from scaleprep.block import Block, BlockLimit, cast
from scaleprep.errors import ScaleprepError, listing, unknown
from scaleprep.formats import arrow, parquet_writer
from scaleprep.formats.files import FORMATS, SEPARATOR_OF, PathLike, suffixes
from scaleprep.formats.output import Staging
from scaleprep.formats.parquet import stored_schema
from scaleprep.formats.text.writers import Arff, Csv
from scaleprep.schema import Schema, kind_of, value_type
from scaleprep.summaries.groups import sorted_into_groups

WRITTEN = ("parquet", "csv", "arff", "arrow")
MOST_PARTITIONS = 10_000


@dataclass(frozen=True)
class Shape:
    """The format and the division into files that a path and the options of `write` ask for."""

    format: str
    is_folder: bool
    name: str = ""
    compression: str | None = None
    partition_by: tuple[str, ...] = ()
    file_rows: int | None = None
    file_size: int | None = None
    sparse: bool = False

    @classmethod
    def of(cls, path: PathLike, named: str | None = None) -> "Shape":
        text = os.fspath(path).replace(os.sep, "/")
        extension, compression = ("", None) if text.endswith("/") else suffixes(text)
        if named is not None and named not in WRITTEN:
            raise unknown("output format", named, WRITTEN)
        found = named or FORMATS.get(extension, extension or compression or "parquet")
        if found not in WRITTEN or (compression and found not in ("csv", "arff")):
            raise ScaleprepError(
                f"Cannot tell how to write {text}. End it with .parquet, .arrow, .csv, .tsv or "
                ".arff (the last three may add .gz, .zst or .bz2), or with / for a folder."
            )
        return cls(found, not (extension or compression), posixpath.basename(text), compression)

    @property
    def joins_parts(self) -> bool:
        """Text can be written in parts and joined end to end, also when compressed."""
        return not self.is_folder and self.format in ("csv", "arff")


@dataclass(frozen=True)
class Sink:
    shape: Shape
    schema: Schema
    """The columns inside the files, which leaves out those that name folders."""
    limit: BlockLimit
    folders: Schema
    as_text: frozenset[str] = frozenset()

    @property
    def text(self) -> Csv | Arff | None:
        if self.shape.format == "arff":
            return Arff(self.schema, self.shape.name.split(".")[0] or "table", self.shape.sparse)
        separator = SEPARATOR_OF.get(suffixes(self.shape.name)[0], ",")
        return Csv(self.schema, separator, self.as_text) if self.shape.format == "csv" else None

    def check(self) -> None:
        """Refuse columns that the format cannot hold."""
        if not self.schema:
            raise ScaleprepError("There are no columns to write. Leave one out of partition_by.")
        for column in self.schema.values() if self.text else ():
            stored = value_type(column.type)
            if kind_of(stored) in ("items", "other") or pa.types.is_duration(stored):
                raise ScaleprepError(
                    f"Column {column.name!r} holds {column.type}, which {self.shape.format} "
                    "cannot. Write Parquet, or leave the column out with columns=."
                )

    def write(self, staging: Staging, task: int, blocks: Iterable[Block], tasks: int) -> int:
        """Write one task's share, and return its number of rows."""
        feed = _Feed(iter(blocks))
        if not self.shape.is_folder:
            with staging.create(f"part-{task}" if self.shape.joins_parts else "out") as sink:
                self._encode(feed.upto(None), sink, header=task == 0)
            return feed.rows
        stem, numbers = f"part-{task:0{max(5, len(str(tasks)))}}", count()
        if not self.shape.partition_by:
            self._write_files(staging, f"out/{stem}", numbers, feed, always=task == 0)
        while self.shape.partition_by and feed.has_more():
            for folder, own in self._by_folder(feed.upto(None, 4 * self.limit.size)):
                self._write_files(staging, f"out/{folder}/{stem}", numbers, _Feed(iter(own)))
        return feed.rows

    def _write_files(
        self,
        staging: Staging,
        stem: str,
        numbers: Iterator[int],
        feed: "_Feed",
        always: bool = False,
    ) -> None:
        shape = self.shape
        several = shape.partition_by or shape.file_rows or shape.file_size
        while feed.has_more() or always:
            number = f"-{next(numbers):06}" if several else ""
            with staging.create(f"{stem}{number}.{shape.format}") as sink:
                self._encode(self._one_file(feed, sink), sink, header=True)
            always = False

    def _one_file(self, feed: "_Feed", sink: pa.NativeFile) -> Iterator[Block]:
        size = self.shape.file_size
        for block in feed.upto(self.shape.file_rows, each=size and size // 16):
            yield block
            if size and sink.tell() >= 0.8 * size:
                return

    def _encode(self, blocks: Iterable[Block], sink: pa.NativeFile, *, header: bool) -> None:
        text = self.text
        if text is not None:
            codec = self.shape.compression
            stream = pa.CompressedOutputStream(sink, codec) if codec else sink
            stream.write(text.header() if header else b"")
            text.write(blocks, stream)
            stream.close()
        elif self.shape.format == "arrow":
            arrow.write(blocks, stored_schema(self.schema, self.folders), sink)
        else:
            group_bytes = min(2 * self.limit.size, (self.shape.file_size or 1 << 62) // 8)
            parquet_writer.write(
                blocks, stored_schema(self.schema, self.folders), sink, group_bytes
            )

    def _by_folder(self, blocks: Iterable[Block]) -> Iterable[tuple[str, list[Block]]]:
        names = self.shape.partition_by
        held: dict[str, list[Block]] = {}
        for block in blocks:
            keys, order, bounds = sorted_into_groups([block[name] for name in names])
            grouped = block.take(order)
            spelt = zip(*(cast(key, pa.string()).to_pylist() for key in keys), strict=True)
            for values, (start, stop) in zip(spelt, pairwise(bounds), strict=True):
                held.setdefault(_folder(names, values), []).append(grouped.slice(start, stop))
                if len(held) > MOST_PARTITIONS:
                    raise ScaleprepError(
                        f"Partitioning by {listing(names)} gives more than {MOST_PARTITIONS:,} "
                        "folders, the limit. Choose columns with fewer values."
                    )
        return held.items()

    def join_parts(self, staging: Staging, tasks: int) -> None:
        with staging.create("out") as sink:
            for task in range(tasks):
                with staging.system.open(f"{staging.folder}/part-{task}", "rb") as part:
                    sink.upload(part, 1 << 22)


def _folder(names: Sequence[str], values: Sequence[str | None]) -> str:
    return "/".join(
        f"{quote(name, safe=' ').replace('.', '%2E')}="
        + ("__HIVE_DEFAULT_PARTITION__" if value is None else quote(value, safe=" "))
        for name, value in zip(names, values, strict=True)
    )


@dataclass
class _Feed:
    """Blocks handed out to one file after another."""

    blocks: Iterator[Block]
    rows: int = 0
    held: Block | None = None

    def has_more(self) -> bool:
        self.held = self.held or next(self.blocks, None)
        return self.held is not None

    def upto(
        self, rows: int | None, size: int | None = None, each: int | None = None
    ) -> Iterator[Block]:
        """Blocks of at most `each` bytes, until there have been so many rows or bytes."""
        while rows != 0 and (size is None or size > 0) and self.has_more():
            assert self.held is not None
            block, weight = self.held, sum(values.nbytes for values in self.held.columns.values())
            taken = min(len(block), rows or len(block))
            if each is not None and weight > each:
                taken = min(taken, max(1, len(block) * each // weight))
            self.held = block.slice(taken, len(block)) if taken < len(block) else None
            self.rows += taken
            rows, size = rows and rows - taken, size and size - weight
            yield block.slice(0, taken)
