"""Reading a span of delimited text as chunks of cells."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scaleprep import arrays
from scaleprep.config import MB
from scaleprep.errors import ScaleprepError
from scaleprep.formats.text.stream import Text
from scaleprep.kernels import Bytes, Ints
from scaleprep.kernels import tokens as k
from scaleprep.kernels.distinct import number_cells

MOST_COLUMNS = 100_000
MOST_ROW_BYTES = 64 * MB
_MARKED_BYTES = 8
_NO_END = 1 << 62


@dataclass(frozen=True)
class Dialect:
    separator: str = ","
    quotes: str = '"'
    escape: str = ""
    comment: str = ""
    quotes_protect: bool = True
    """A quoted "?" or "NA" is text. Not so in a file that quotes cells without need."""
    keeps_blanks: bool = False
    """A blank line between rows is a row too."""
    arff: bool = False
    """A row may be written as {index value, ...}, and escapes such as \\n are undone."""
    fewest: int = 0
    width: int = 0
    """The cells in each row, of which the first `fewest` must be there. Zero allows any number."""

    def rules(self, mark_all: bool = False) -> Ints:
        characters = [self.separator, self.quotes[:1], self.quotes[1:], self.escape, self.comment]
        marked = k.MOST_CELL_BYTES if mark_all else _MARKED_BYTES if self.quotes_protect else -1
        codes = [ord(character) if character else -1 for character in characters]
        return np.array(
            [*codes, marked, self.keeps_blanks, self.arff, self.fewest, self.width], np.int64
        )


@dataclass(frozen=True)
class Cells:
    """Rows of cells in a buffer that the next chunk reuses."""

    data: Bytes
    starts: k.Places
    ends: k.Places
    row_ends: k.Places
    next_row: int
    """Where in the file the next row starts."""
    base: int
    """Where in the file the buffer starts."""

    def __len__(self) -> int:
        return len(self.row_ends)

    def binary(self, which: slice | arrays.Numbers = slice(None)) -> pa.Array:
        return _binary(self.data, self.starts[which], self.ends[which])

    def encoded(self, width: int, columns: Sequence[int]) -> list[pa.DictionaryArray]:
        """Some columns of rows that are `width` cells wide, as dictionaries of bytes."""

        def scratch(*shape: int) -> k.Places:
            size = len(columns) * math.prod(shape)
            return arrays.allocate(size, np.int32).reshape(len(columns), *shape)

        rows = len(self.starts) // width
        codes, distinct = scratch(rows), scratch(rows, 2)
        tables = scratch(1 << (3 * rows // 2).bit_length())
        tables.fill(-1)
        grid = self.starts.reshape(-1, width), self.ends.reshape(-1, width)
        counts = number_cells(
            self.data, *grid, np.array(columns, np.int64), codes, distinct, tables
        )
        return [
            pa.DictionaryArray.from_arrays(
                arrays.wrap(own), _binary(self.data, *firsts[:count].T), safe=False
            )
            for own, firsts, count in zip(codes, distinct, counts, strict=True)
        ]

    def lists(self, missing: Sequence[str]) -> pa.Array:
        """Each ragged row as a list of its cells that are neither empty nor missing."""
        (cells,) = self.encoded(1, [0])
        codes, edges = arrays.view(cells.indices), np.append(0, self.row_ends)
        words = cells.dictionary.view(pa.string())
        if len(joined := np.flatnonzero(arrays.flags(pc.match_substring(words, "\n")))):
            raise BadRow(
                self.base + int(self.starts[np.argmax(codes == joined[0])]),
                "has a quote that closes on a later line. If quotes are text, set quote='none'.",
            )
        absent = arrays.flags(pc.is_in(words, value_set=arrays.strings(["", *missing])))
        if absent.any():
            empty = np.flatnonzero(absent[codes])
            codes, edges = np.delete(codes, empty), edges - empty.searchsorted(edges)
        items = pa.DictionaryArray.from_arrays(arrays.wrap(codes), words, safe=False)
        return pa.ListArray.from_arrays(arrays.wrap(edges.astype(np.int32)), items)

    def with_unstated(self, spelt: Sequence[bytes]) -> "Cells":
        """Put each column's value in the cells that sparse rows left out."""
        if not spelt or not (unstated := self.starts == k.UNSTATED).any():
            return self
        edges = np.cumsum([len(self.data), *map(len, spelt)], dtype=np.int32)
        data = np.append(self.data, np.frombuffer(b"".join(spelt) + bytes(k.PADDING), np.uint8))
        starts = np.where(unstated, np.tile(edges[:-1], len(self)), self.starts)
        ends = np.where(unstated, np.tile(edges[1:], len(self)), self.ends)
        return replace(self, data=data, starts=starts, ends=ends)


def _binary(data: Bytes, starts: k.Places, ends: k.Places) -> pa.Array:
    offsets, joined = k.gather(data, np.ascontiguousarray(starts), np.ascontiguousarray(ends))
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(joined)]
    return pa.Array.from_buffers(pa.binary(), len(starts), buffers)


class BadRow(Exception):
    """A row that cannot be split. It is only an error if the span truly starts at a row."""

    def __init__(self, position: int, problem: str) -> None:
        super().__init__(position, problem)
        self.position, self.problem = position, problem

    def explained(self, text: Text) -> ScaleprepError:
        return ScaleprepError(f"Line {text.line_at(self.position)} of {text.file} {self.problem}")


def chunks(
    text: Text,
    dialect: Dialect,
    start: int,
    stop: int | None,
    chunk_bytes: int,
    *,
    row_by_row: bool = False,
) -> Iterator[Cells]:
    """The rows that start in a span. The last chunk tells where the row after them starts.

    `row_by_row` gives one row a chunk, with every quoted cell marked.
    """
    rules = dialect.rules(row_by_row)
    starts, ends, row_ends = _places(max(chunk_bytes // 8, 2 * dialect.width + 2))
    data, base, position, size, final = np.empty(0, np.uint8), start, 0, 0, False
    status = k.NEEDS_MORE
    with text.open(start) as stream:
        while status != k.DONE:
            if status == k.NEEDS_MORE:
                kept = size - position
                if kept > MOST_ROW_BYTES:
                    raise BadRow(base + position, _problem(status, dialect, 0))
                wanted = (
                    chunk_bytes if stop is None else min(chunk_bytes, stop - base - size + 4096)
                )
                wanted = max(wanted, kept, 4096)
                old = data
                if len(data) < kept + wanted + k.PADDING:  # With room to spare, it is reused.
                    data = arrays.allocate(kept + wanted + k.PADDING + wanted // 64, np.uint8)
                data[:kept] = old[position:size]
                got = _fill(stream, data[kept : kept + wanted])
                base, position, size, final = base + position, 0, kept + got, got < wanted
                data[size : size + k.PADDING] = ord("\n")
                _require_utf8(data, size, final, base)
            end = _NO_END if stop is None else stop - base
            status, position, rows, cells = k.split_rows(
                data,
                position,
                end,
                size,
                final,
                rules,
                starts,
                ends,
                row_ends[: 1 if row_by_row else None],
            )
            if status == k.DONE and position < end and not final:
                status = k.NEEDS_MORE
            if rows or status == k.DONE:
                used = row_ends[rows - 1] if rows else 0
                yield Cells(
                    data, starts[:used], ends[:used], row_ends[:rows], base + position, base
                )
            elif status == k.FULL:
                if cells > max(MOST_COLUMNS, 10 * MOST_COLUMNS * dialect.keeps_blanks):
                    raise BadRow(base + position, _problem(status, dialect, cells))
                starts, ends, row_ends = _places(2 * len(starts))
            if status > k.FULL:
                raise BadRow(base + position, _problem(status, dialect, cells))


def _places(count: int) -> list[k.Places]:
    return [arrays.allocate(count, np.int32) for _ in range(3)]


def _fill(stream: pa.NativeFile, space: Bytes) -> int:
    filled = 0
    while filled < len(space) and (got := stream.readinto(space[filled:])):
        filled += got
    return filled


def _require_utf8(data: Bytes, size: int, final: bool, base: int) -> None:
    while not final and size and data[size - 1] >= 0x80:
        size -= 1  # The last character may be cut; the next buffer starts before it.
    offsets = pa.py_buffer(np.array([0, size], np.int32))
    try:
        pa.Array.from_buffers(pa.string(), 1, [None, offsets, pa.py_buffer(data)]).validate(
            full=True
        )
    except pa.ArrowInvalid:
        try:
            data[:size].tobytes().decode()
        except UnicodeDecodeError as error:
            raise BadRow(
                base + error.start,
                "is not valid UTF-8. Name the file's encoding, such as encoding='cp1252', or "
                "save it as UTF-8.",
            ) from None


def _problem(status: int, dialect: Dialect, cells: int) -> str:
    quoting = (
        "A quote inside a quoted field is written twice. If this file puts a backslash before it, "
        "set escape='\\\\'; if its quotes are just text, set quote='none'; or set separator=."
    )
    if status == k.RAGGED:
        return (
            f"has {cells:,} field{'s' * (cells != 1)} where the table has {dialect.fewest:,}. Mend "
            f"the line, or the file if it was cut short. If {dialect.separator!r} is not its "
            "separator, set separator=; to pass over lines around the table, set skip= or footer=. "
            "For a basket of items on each line, set format='baskets'."
        )
    if status == k.OPEN_QUOTE:
        return f"opens a quote that is never closed, so the file may be cut short. {quoting}"
    if status == k.AFTER_QUOTE:
        return f"has text after the closing quote of field {cells}. {quoting}"
    if status == k.BAD_SPARSE:
        return (
            f"is not a sparse row: {{index value, ...}}, with indices rising from 0 to at most "
            f"{dialect.width - 1:,} and no weight after it. Mend the line."
        )
    if status == k.FULL:
        return f"has more than {cells // MOST_COLUMNS * MOST_COLUMNS:,} fields, which is the limit."
    what, most = ("field", k.MOST_CELL_BYTES) if status == k.LONG_CELL else ("row", MOST_ROW_BYTES)
    return (
        f"starts a {what} of more than {most // MB} MB, which is the limit. Is a quote left open?"
    )
