"""Turning cells of text into the values of a column whose type is settled."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from scaleprep import arrays
from scaleprep.errors import BadValue, listing
from scaleprep.kernels import Bytes, Floats, Ints, times
from scaleprep.kernels import cells as k
from scaleprep.kernels.tokens import PADDING, QUOTED, Places
from scaleprep.schema import Column, Value, is_text, kind_of, value_type

Mask = NDArray[np.bool_]
NUMBER = k.INTEGER | k.FLOAT
_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


@dataclass(frozen=True)
class Read:
    """What the kernel made of one column's cells."""

    flags: k.Flags
    bits: Ints

    def having(self, flags: int) -> Mask:
        return (self.flags & np.uint16(flags)).astype(bool)

    def floats(self) -> Floats:
        floats = self.bits.view(np.float64)
        if len(whole := np.flatnonzero(self.having(k.INTEGER))):
            floats = floats.copy()
            floats[whole] = self.bits[whole]
        return floats

    def equal_to_any(self, wanted: Sequence[Value]) -> Mask:
        found = self.having(k.INTEGER) & equal_to_any(self.bits, wanted)
        return found | (self.having(k.FLOAT) & equal_to_any(self.bits.view(np.float64), wanted))

    def words(self, among: Mask) -> frozenset[str]:
        packed = np.unique(self.bits[among & self.having(k.WORD)])
        return frozenset(word.tobytes().rstrip(b"\0").decode() for word in packed)


def read_columns(
    data: Bytes,
    starts: Places,
    ends: Places,
    columns: Sequence[int],
    decimals: Sequence[str],
    *,
    numbers_only: bool,
) -> list[Read | None]:
    """Read columns from a grid of cells. With `numbers_only`, one that holds text gives None."""
    shape = (len(columns), len(starts))
    flags = arrays.allocate(shape[0] * shape[1], np.uint16).reshape(shape)
    bits = arrays.allocate(shape[0] * shape[1], np.int64).reshape(shape)
    marks = np.frombuffer("".join(decimals).encode(), np.uint8)
    chosen = np.array(columns, np.int64)
    given_up = k.read_cells(data, starts, ends, chosen, marks, numbers_only, flags, bits)
    for index in np.flatnonzero(~given_up & (np.bitwise_or.reduce(flags, axis=1) & k.HARD != 0)):
        for row in np.flatnonzero(flags[index] & k.HARD):
            cell = data[starts[row, chosen[index]] : ends[row, chosen[index]]].tobytes()
            bits[index, row] = _slow_float(cell, int(flags[index, row])).view(np.int64)
    return [
        None if skip else Read(*pair) for skip, *pair in zip(given_up, flags, bits, strict=True)
    ]


def _slow_float(cell: bytes, flags: int) -> np.float64:
    if flags & k.COMMA:
        cell = cell.replace(b".", b"").replace(b",", b".")
    return np.float64(float(re.sub(rb"[^-+.eE0-9]", b"", cell.replace("−".encode(), b"-"))))


@dataclass(frozen=True)
class Strings:
    """Distinct cells in a padded buffer, as kernels take them. A null is an empty cell."""

    data: Bytes
    offsets: Places

    @classmethod
    def of(cls, values: pa.Array) -> "Strings":
        values = pc.fill_null(values.cast(pa.binary()), arrays.single("").cast(pa.binary())[0])
        if not len(values):
            return cls(np.zeros(PADDING, np.uint8), np.zeros(1, np.int32))
        offsets = np.frombuffer(values.buffers()[1], np.int32, len(values) + 1, 4 * values.offset)
        data = np.frombuffer(values.buffers()[2] or b"", np.uint8)[offsets[0] : offsets[-1]]
        return cls(np.append(data, np.zeros(PADDING, np.uint8)), offsets - offsets[0])

    def read(self, decimal: str) -> Read:
        starts, ends = self.offsets[:-1, None], self.offsets[1:, None]
        (read,) = read_columns(self.data, starts, ends, [0], [decimal], numbers_only=False)
        assert read is not None
        return read

    def times(self, order: str | None) -> tuple[Bytes, Ints, Ints]:
        return times.read_times(self.data, self.offsets, times.ORDERS.index(order or "dmy"))

    def are_values(self) -> Mask:
        """Which cells are numbers, dates or truth values."""
        values: Mask = self.read(".").having(NUMBER | k.TRUTH) | (self.times(None)[0] != 0)
        return values

    def text(self) -> pa.Array:
        """The cells as strings, without the marks on quoted ones."""
        data, offsets = self.data, self.offsets
        marked = (data[offsets[:-1]] == QUOTED) & (offsets[1:] > offsets[:-1])
        if marked.any():
            data, offsets = data[data != QUOTED], offsets - np.append(0, np.cumsum(marked))
        buffers = [None, pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(data)]
        return pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)

    def among(self, wanted: Sequence[Value], read: Read) -> Mask:
        if not wanted:
            return np.zeros(len(self.offsets) - 1, bool)
        words = [spelt(value).strip() for value in wanted]
        truths = [word for word in words if word in ("true", "false")]
        spellings = arrays.strings([*words, *map(str.title, truths), *map(str.upper, truths)])
        found = arrays.flags(pc.is_in(pc.ascii_trim_whitespace(self.text()), value_set=spellings))
        return found | read.equal_to_any(wanted)


def mark_flag(mark: str) -> int:
    return k.COMMA if mark == "," else k.POINT


def spelt(value: Value) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def among(values: pa.Array, wanted: Sequence[Value]) -> Mask:
    strings = Strings.of(values)
    return strings.among(wanted, strings.read("."))


def equal_to_any(numbers: arrays.Numbers, wanted: Sequence[Value]) -> Mask:
    """Which numbers equal a wanted one, compared in the numbers' own type."""
    found = np.zeros(len(numbers), bool)
    for value in wanted:
        if isinstance(value, str):
            if not re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", value):  # Which may be thousands.
                value = value.replace(",", ".")
            if not re.fullmatch(r"[-+]?(inf|(\d+\.?\d*|\.\d+)(e[-+]?\d+)?)", value, re.IGNORECASE):
                continue
            value = int(value) if value.lstrip("+-").isdigit() else float(value)
        with np.errstate(all="ignore"):
            found |= numbers == value
    return found


def as_text(encoded: pa.DictionaryArray, column: Column) -> pa.Array:
    """A text column from its cells, with nulls for those that mean missing."""
    strings = Strings.of(encoded.dictionary)
    read, text = strings.read(column.spelling.decimal or "."), strings.text()
    gone = (read.flags == k.BLANK) | strings.among(column.spelling.missing, read)
    if read.having(k.WORD).any():
        words = arrays.strings(column.spelling.missing_words)
        gone |= read.having(k.WORD) & arrays.flags(pc.is_in(text, value_set=words))
    if not gone.any() and text.nbytes == encoded.dictionary.nbytes:
        return pa.DictionaryArray.from_arrays(encoded.indices, text, safe=False)
    kept = pc.if_else(arrays.wrap(gone), pa.nulls(1, pa.string())[0], text).dictionary_encode()
    return pa.DictionaryArray.from_arrays(kept.indices.take(encoded.indices), kept.dictionary)


def parsed(values: pa.Array, column: Column) -> pa.Array:
    """Text read as the column's kind of value, each distinct cell once. The caller narrows it."""
    encoded = values if pa.types.is_dictionary(values.type) else values.dictionary_encode()
    target, spelling = value_type(column.type), column.spelling
    strings = Strings.of(encoded.dictionary)
    read = strings.read(spelling.decimal or ".")
    missing = read.having(k.BLANK | k.WORD | k.LITERAL) | strings.among(spelling.missing, read)
    result, good = _as_type(strings, read, missing, target, column)
    if not (good | missing).all():
        rows = pc.indices_nonzero(arrays.wrap(~(good | missing)).take(encoded.indices))
        if len(rows):
            row = rows[0].as_py()
            value = strings.text()[encoded.indices[row].as_py()].as_py()
            raise BadValue(_unreadable(value, column), row)
    return pc.if_else(arrays.wrap(missing), pa.nulls(1, result.type)[0], result).take(
        encoded.indices
    )


def _as_type(
    strings: Strings, read: Read, missing: Mask, target: pa.DataType, column: Column
) -> tuple[pa.Array, Mask]:
    assert not is_text(target)
    if pa.types.is_null(target):
        return pa.nulls(len(missing)), missing
    if pa.types.is_boolean(target):
        good = read.having(k.TRUTH) | read.equal_to_any([0, 1])
        return arrays.wrap(read.bits != 0), good
    if pa.types.is_date(target) or pa.types.is_timestamp(target):
        return _as_times(strings, target, column.spelling.date_order)
    if kind_of(target) == "time" or pa.types.is_decimal(target):
        good = read.having(NUMBER) | (kind_of(target) == "time")
        return pc.ascii_trim_whitespace(strings.text()), good
    wrong_mark = mark_flag("." if column.spelling.decimal == "," else ",")
    good = read.having(NUMBER) & ~read.having(wrong_mark)
    exact = pa.types.is_integer(target) and not (read.having(k.FLOAT) & ~missing).any()
    return arrays.wrap(read.bits if exact else read.floats()), good


def _as_times(strings: Strings, target: pa.DataType, order: str | None) -> tuple[pa.Array, Mask]:
    if order and "%" in order:
        text = pc.ascii_trim_whitespace(strings.text())
        stamps = pc.strptime(text, order, "s", error_is_null=True)
        return stamps, arrays.flags(stamps.is_valid())
    flags, days, nanoseconds = strings.times(order)
    good = flags & (1 << times.ORDERS.index(order or "dmy")) != 0
    if pa.types.is_date(target):
        return arrays.wrap(days.astype(np.int32)).view(pa.date32()), good & (nanoseconds == 0)
    unit = _NANOSECONDS[target.unit]
    per_day = 86_400 * 10**9 // unit
    good &= (nanoseconds % unit == 0) & (np.abs(days) < (2**63 - 1) // per_day - 1)
    good &= flags & (times.ZONE if target.tz else times.NO_ZONE) != 0
    return arrays.wrap(days * per_day + nanoseconds // unit).view(target), good


def _unreadable(value: str, column: Column) -> str:
    spelling, how = column.spelling, ""
    if column.kind == "time" and spelling.date_order:
        how = f" with date_order={spelling.date_order!r}"
    elif column.kind == "numeric" and re.fullmatch(r"[-+]?[\d.,]+", value):
        how = f" with decimal={spelling.decimal or '.'!r}"
    return (
        f"column {column.name!r} holds {listing([value])}, which cannot be read as {column.kind} "
        f"({column.type}){how}. Correct it, list it in missing=, or change how the column is read."
    )
