"""JSON Lines, with types widened over all rows."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from scaleprep.arrays import EXACT_IN_FLOAT
from scaleprep.block import Block, BlockLimit
from scaleprep.config import MB
from scaleprep.errors import ScaleprepError, listing
from scaleprep.formats.conform import converted, widened
from scaleprep.formats.memory import whole
from scaleprep.formats.source import Piece, RunTasks, Source, task_size
from scaleprep.formats.text.layout import first_position
from scaleprep.formats.text.rows import MOST_COLUMNS, MOST_ROW_BYTES
from scaleprep.formats.text.scratch import Copy, Scratch
from scaleprep.formats.text.stream import Text
from scaleprep.schema import Column, Schema

_CHUNK_BYTES = 8 * MB


@dataclass(frozen=True)
class _Lines(Piece):
    """The lines that start from `start` up to `stop`. JSON has no line breaks inside values."""

    text: Text
    start: int
    stop: int | None
    at_line_start: bool
    copy: Copy | None = None
    first_row: int = 0
    rows: int = 0
    schema: Schema | None = None

    @property
    def spans(self) -> Sequence[range]:
        return [range(self.first_row, self.first_row + self.rows)]

    @property
    def size(self) -> int:
        return 8 * self.rows * len(self.schema or ())

    def chunks(self) -> Iterator[tuple[int, bytes]]:
        position, skipping, rest = (
            self.start - (not self.at_line_start),
            not self.at_line_start,
            b"",
        )
        with self.text.open(position) as stream:
            while self.stop is None or position < self.stop:
                more = stream.read(max(_CHUNK_BYTES, len(rest)))
                data = rest + more
                cut = data.find(b"\n") + 1 if skipping else data.rfind(b"\n") + 1
                if not skipping and self.stop is not None and position + cut > self.stop:
                    cut = data.index(b"\n", self.stop - position - 1) + 1
                if not more and not cut:
                    cut = len(data)
                if not data:
                    return
                if not cut and len(data) > MOST_ROW_BYTES:
                    raise self.error(position, f"is over {MOST_ROW_BYTES // MB} MB, the limit")
                if not skipping and data[:cut].strip():
                    yield position, data[:cut]
                position, skipping, rest = position + cut, skipping and not cut, data[cut:]

    def tables(self) -> Iterator[tuple[int, pa.Table]]:
        for position, data in self.chunks():
            if b"NaN" in data:  # Python writes this, though JSON has no such value.
                data = re.sub(
                    rb'("(?:[^"\\\n]|\\.)*+")|NaN', lambda found: found[1] or b"null", data
                )
            try:
                table = _parsed(data, None)
                as_text = pa.schema([_with_text_for_times(field) for field in table.schema])
                table = table if as_text == table.schema else _parsed(data, as_text)
                table.validate(full=True)
            except pa.ArrowInvalid as error:
                self._require_exact(position, data, lambda _, number: abs(number) >= 1 << 63)
                raise self._explained(position, data, error) from None
            if huge := [name for name in table.column_names if _has_huge_floats(table[name])]:
                self._require_exact(position, data, partial(_is_rounded, huge))
            if table.num_columns > MOST_COLUMNS:
                raise self.error(position, f"starts more than {MOST_COLUMNS:,} keys, the limit")
            yield position, table

    def _require_exact(self, position: int, data: bytes, lost: Callable[[str, int], bool]) -> None:
        for found in re.finditer(rb'("(?:[^"\\\n]|\\.)*+")\s*:\s*(-?\d{16,999})\s*[,}]', data):
            key = json.loads(found[1].decode(errors="replace"), strict=False)
            if lost(key, int(found[2])):
                raise ScaleprepError(
                    f"Line {self.text.line_at(position + found.start())} of {self.text.file} has "
                    f"an integer in {key!r} that the column's numbers cannot hold exactly. Write "
                    "that key's values as strings."
                )

    def _explained(self, position: int, data: bytes, error: Exception) -> ScaleprepError:
        problem = re.sub(r"JSON parse error: | in row \d+$", "", str(error)).rstrip(".")
        row = re.search(r"in row (\d+)$", str(error))
        for index, line in enumerate(re.finditer(rb"\S[^\n]*", data)):
            try:
                if not isinstance(json.loads(line[0], parse_constant=int), dict):
                    raise ValueError
            except (ValueError, RecursionError):
                return self.error(position + line.start(), "is not one whole JSON object")
            if row and index == int(row[1]):
                return self.error(position + line.start(), f"cannot be read: {listing([problem])}")
        return self.error(position, f"or one after it cannot be read: {listing([problem])}")

    def error(self, position: int, problem: str) -> ScaleprepError:
        return ScaleprepError(
            f"Line {self.text.line_at(position)} of {self.text.file} {problem}. JSON Lines has one "
            "object on each line, with no array around them, and each key must keep one type."
        )

    def blocks(self, columns: Sequence[str], limit: BlockLimit) -> Iterator[Block]:
        assert self.copy is not None and self.schema is not None
        self.text.file.require_unchanged()
        chunks = (
            self.copy.read(columns)
            if self.copy.is_here()
            else ((len(table), _columns(table)) for _, table in self.tables())
        )
        row, step = self.first_row, limit.rows_at(8 * len(columns))
        for count, raw in chunks:
            block = Block({}, range(row, row + count), str(self.text.file))
            with block.located():
                for name in columns:
                    block.columns[name] = converted(
                        raw.get(name, pa.nulls(count)), self.schema[name]
                    )
            for start in range(0, count, step):
                yield block.slice(start, start + step)
            row += count


def _has_huge_floats(column: pa.ChunkedArray) -> bool:
    return column.type == pa.float64() and (pc.max(pc.abs(column)).as_py() or 0) >= EXACT_IN_FLOAT


def _is_rounded(floats: list[str], key: str, number: int) -> bool:
    return key in floats and float(number) != number


def _parsed(data: bytes, schema: pa.Schema | None) -> pa.Table:
    reading = pa.json.ReadOptions(use_threads=False, block_size=len(data) + 1)
    return pa.json.read_json(pa.BufferReader(data), reading, pa.json.ParseOptions(schema))


def _with_text_for_times(field: pa.Field) -> pa.Field:
    """pyarrow takes some strings for times, chunk by chunk. That is settled over all rows later."""
    if pa.types.is_struct(field.type):
        return field.with_type(pa.struct([_with_text_for_times(part) for part in field.type]))
    if pa.types.is_list(field.type):
        return field.with_type(pa.list_(_with_text_for_times(field.type.value_field)))
    return field.with_type(pa.string()) if pa.types.is_timestamp(field.type) else field


def _columns(table: pa.Table) -> dict[str, pa.Array]:
    return {name: whole(table[name]) for name in table.column_names}


def _survey(scratch: Path, lines: _Lines) -> tuple[_Lines, list[tuple[int, pa.Schema]]]:
    copy, rows, schemas = Copy(scratch), 0, list[tuple[int, pa.Schema]]()
    for position, table in lines.tables():
        copy.add(_columns(table))
        rows += len(table)
        if not schemas or schemas[-1][1] != table.schema:
            schemas.append((position, table.schema))
    return replace(lines, copy=copy, rows=rows), schemas


def sources(texts: Sequence[Text], run: RunTasks) -> list[Source]:
    scratch = Scratch()
    size = task_size(sum(text.file.size for text in texts))
    by_file = [_spans(text, size) for text in texts]
    spans = [span for own in by_file for span in own]
    surveys = iter(run(partial(_survey, scratch.folder), spans, "Checking types"))
    return [replace(_source([next(surveys) for _ in own]), owned=scratch) for own in by_file]


def _spans(text: Text, size: int) -> list[_Lines]:
    start = first_position(text, None)[0]
    cuts = range(start + size, text.file.size, size) if text.splittable else ()
    edges: list[int | None] = [start, *cuts, None]
    return [_Lines(text, one or 0, stop, one == start) for one, stop in pairwise(edges)]


def _source(surveys: list[tuple[_Lines, list[tuple[int, pa.Schema]]]]) -> Source:
    types: dict[str, pa.DataType] = {}
    for lines, schemas in surveys:
        for position, field in ((position, field) for position, one in schemas for field in one):
            before = types.get(field.name, pa.null())
            types[field.name] = widened(before, field.type)
            if types[field.name] is None:
                problem = f"or one after it has {field.name!r} as {field.type}, not {before}"
                raise lines.error(position, problem)
    if not types:
        raise ScaleprepError(
            f"{surveys[0][0].text.file} is empty: it has no keys. Export it again."
        )
    schema = Schema(Column.of(pa.field(*pair)) for pair in types.items())
    pieces, row = [], 0
    for lines, _ in surveys:
        pieces.append(replace(lines, first_row=row, schema=schema))
        row += lines.rows
    return Source(schema, pieces)
