"""Writing CSV and ARFF so that what is written reads back the same.

The libraries' writers quote either every string or only those with separators. Neither lets a
reader tell the text "?" from a missing value.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from io import BytesIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scaleprep import arrays
from scaleprep.block import Block
from scaleprep.formats.text.headers import NEEDS_QUOTES
from scaleprep.formats.text.values import Mask, Strings, spelt
from scaleprep.kernels import cells as k
from scaleprep.schema import Column, Schema, is_text, kind_of, value_type

_ARFF_ESCAPES = {"\\": "\\\\", "'": "\\'", "\n": "\\n", "\r": "\\r", "\t": "\\t"}


def _text(value: str) -> pa.Scalar:
    return arrays.single(value)[0]


def _joined(*parts: pa.Array | pa.Scalar) -> pa.Array:
    return pc.binary_join_element_wise(*parts, _text(""), null_handling="replace")


def _writable(values: pa.Array) -> pa.Array:
    """Floats and integers as they are, with NaN missing, and anything else as text."""
    values = arrays.decoded(values)
    if pa.types.is_floating(values.type):
        values = values.cast(pa.float32()) if values.type == pa.float16() else values
        numbers = arrays.view(values)
        if arrays.has_nan(numbers):
            return arrays.wrap(numbers, pc.invert(arrays.is_missing(values)).buffers()[1])
        return values
    return values if pa.types.is_integer(values.type) else values.cast(pa.string())


def _as_strings(values: pa.Array) -> pa.Array:
    """As `_write_rows` would spell them."""
    import polars as pl

    return pl.Series(values).cast(pl.String).to_arrow().cast(pa.string())


def _write_rows(cells: Sequence[pa.Array], separator: str, gap: str, sink: pa.NativeFile) -> None:
    """Polars spells floats five times as fast as Arrow. Text has been quoted already."""
    import polars as pl

    frame = pl.DataFrame(pa.table(cells, names=list(map(str, range(len(cells))))))
    lines = BytesIO()
    frame.write_csv(
        lines, include_header=False, separator=separator, null_value=gap, quote_style="never"
    )
    sink.write(lines.getbuffer())


def _in_slices(blocks: Iterable[Block]) -> Iterable[Block]:
    """Text takes several times the room of numbers."""
    return (b.slice(at, at + 16_384) for b in blocks for at in range(0, len(b), 16_384))


@dataclass(frozen=True)
class Csv:
    schema: Schema
    separator: str = ","
    as_text: frozenset[str] = frozenset()
    """Text columns that would pass for another kind. They alone are quoted, name and all."""

    def header(self) -> bytes:
        names = arrays.strings(self.schema.names)
        lone = len(self.schema) == 1  # Its spaces could be taken for separators.
        marked = np.array([name in self.as_text or (lone and " " in name) for name in self.schema])
        names = _quoted(names, marked | ~_are_words(names))
        return f"{self.separator.join(names.to_pylist())}\n".encode()

    def write(self, blocks: Iterable[Block], sink: pa.NativeFile) -> None:
        columns = list(self.schema.values())
        # A row with no values must show something. Most tools take NaN for a missing number.
        numeric = [at for at, c in enumerate(columns) if kind_of(value_type(c.type)) == "numeric"]
        at, mark = (numeric[0], "NaN") if numeric else (0, "?")
        for block in _in_slices(blocks):
            cells = [self._cells(block[name], name in self.as_text) for name in self.schema]
            if all(column.null_count for column in cells):
                empty = np.logical_and.reduce([arrays.flags(column.is_null()) for column in cells])
                if empty.any():
                    cells[at] = pc.if_else(arrays.wrap(empty), _text(mark), _as_strings(cells[at]))
            _write_rows(cells, self.separator, "", sink)

    def _cells(self, values: pa.Array, always_quoted: bool) -> pa.Array:
        if not is_text(values.type):
            return _writable(values)
        if pa.types.is_dictionary(values.type) and len(values.dictionary) < len(values):
            return self._cells(values.dictionary, always_quoted).take(values.indices)
        text = values.cast(pa.string())
        return _quoted(text, Strings.of(text).read(".").having(k.BLANK | k.WORD) | always_quoted)


def _quoted(text: pa.Array, regardless: Mask) -> pa.Array:
    needed = pc.or_(pc.match_substring_regex(text, NEEDS_QUOTES), arrays.wrap(regardless))
    if not needed.true_count:
        return text
    quoted = _joined(_text('"'), pc.replace_substring(text, '"', '""'), _text('"'))
    return pc.if_else(needed, quoted, text)


def _are_words(text: pa.Array) -> Mask:
    strings = Strings.of(text)
    return ~(strings.are_values() | strings.read(".").having(k.BLANK | k.WORD))


def passes_for_values(text: pa.Array) -> bool:
    """Whether some of the text looks like numbers, amounts, dates or truth values."""
    text = text.cast(pa.string())
    amounts = pc.match_substring_regex(text, r"^\PL*\d\PL*$")
    return bool(amounts.true_count or Strings.of(text).are_values().any())


@dataclass(frozen=True)
class Arff:
    """A nominal column is declared with its levels, or as a string if it has none."""

    schema: Schema
    relation: str
    sparse: bool = False

    def header(self) -> bytes:
        lines = [f"@relation {_arff_words([self.relation])[0]}", ""]
        for name, column in zip(_arff_words(self.schema.names), self.schema.values(), strict=True):
            lines.append(f"@attribute {name} {self._declaration(column)}")
        return "\n".join([*lines, "", "@data", ""]).encode()

    def _declaration(self, column: Column) -> str:
        stored = value_type(column.type)
        if column.levels:
            return f"{{{','.join(_arff_words([spelt(level) for level in column.levels]))}}}"
        if pa.types.is_boolean(stored):
            return "{false,true}"
        if pa.types.is_date(stored):
            return "date yyyy-MM-dd"
        if pa.types.is_timestamp(stored):
            digits = {"s": 0, "ms": 3, "us": 6, "ns": 9}[stored.unit]
            fraction, zone = "." * bool(digits) + "S" * digits, "X" * bool(stored.tz)
            return f"date 'yyyy-MM-dd HH:mm:ss{fraction}{zone}'"
        return "numeric" if kind_of(stored) == "numeric" else "string"

    def write(self, blocks: Iterable[Block], sink: pa.NativeFile) -> None:
        for block in _in_slices(blocks):
            cells = [self._cells(block[name]) for name in self.schema]
            _write_rows([self._sparse(cells)] if self.sparse else cells, ",", "?", sink)

    def _cells(self, values: pa.Array) -> pa.Array:
        if pa.types.is_timestamp(values.type) and values.type.tz:
            values = values.cast(pa.timestamp(values.type.unit, "UTC"))
        cells = _writable(values)
        if pa.types.is_floating(cells.type) and np.isinf(arrays.view(cells)).any():
            return pc.replace_substring(_as_strings(cells), "inf", "Infinity")
        return (
            cells
            if kind_of(value_type(values.type)) in ("numeric", "boolean")
            else _arff_quoted(cells)
        )

    def _sparse(self, cells: list[pa.Array]) -> pa.Array:
        stated = []
        for index, (column, own) in enumerate(zip(self.schema.values(), cells, strict=True)):
            text = pc.fill_null(_as_strings(own), _text("?"))
            declaration = self._declaration(
                replace(column, levels=column.levels and column.levels[:1])
            )
            zeros = ["0", "0.0"] if declaration == "numeric" else []
            if declaration.startswith("{"):
                zeros = [declaration[1:-1]] if column.levels else ["false"]
            entry = _joined(_text(f",{index} "), text)
            stated.append(
                pc.if_else(pc.is_in(text, value_set=arrays.strings(zeros)), _text(""), entry)
            )
        return _joined(_text("{"), pc.ascii_ltrim(_joined(*stated), ","), _text("}"))


def _arff_quoted(text: pa.Array) -> pa.Array:
    needed = pc.match_substring_regex(text, r"""[\s\pZ\pC,'"%{}\\]|^\??$""")
    if not needed.true_count:
        return text
    escaped = text
    for character, escape in _ARFF_ESCAPES.items():
        escaped = pc.replace_substring(escaped, character, escape)
    return pc.if_else(needed, _joined(_text("'"), escaped, _text("'")), text)


def _arff_words(words: Sequence[str]) -> list[str]:
    return list(_arff_quoted(arrays.strings(words)).to_pylist())
