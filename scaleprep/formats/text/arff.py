"""The header of Weka's ARFF, whose rows are delimited text."""

import codecs
import re
from collections.abc import Iterator

import pyarrow as pa

from scaleprep.config import MB
from scaleprep.errors import ScaleprepError, listing
from scaleprep.formats.source import Wanted
from scaleprep.formats.text.layout import Layout, unique_names
from scaleprep.formats.text.rows import MOST_COLUMNS, MOST_ROW_BYTES, Dialect
from scaleprep.formats.text.stream import Text
from scaleprep.kernels.tokens import QUOTED
from scaleprep.schema import Spelling

_Declared = tuple[Wanted, bytes]
"""What is declared of a column, and the cell that a sparse row leaves out."""
_TOKEN = re.compile(
    r"""\s*(?:'((?:[^'\\]|\\.)*+)'|"((?:[^"\\]|\\.)*+)"|([{},])|%.*|([^\s{},%'"][^\s{},%]*))"""
)
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "\\": "\\", "'": "'", '"': '"', "%": "%"}
_DATE_CODES = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m"}
_DATE_CODES |= {"dd": "%d", "d": "%d", "HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "mm": "%M"}
_DATE_CODES |= {"ss": "%S", "a": "%p", "EEE": "%a", "EEEE": "%A", "Z": "%z", "XXX": "%z", "X": "%z"}


def layout_of(text: Text) -> Layout:
    names: list[str] = []
    declared: list[_Declared] = []
    for number, (line, end) in enumerate(_lines(text), 1):
        try:
            keyword, *rest = _tokens(line) or [""]
            if keyword.lower() == "@attribute" and len(rest) >= 2:
                names.append(rest[0])
                declared.append(_attribute(rest[1], rest[2:]))
            elif keyword.lower() == "@data" and names:
                return _layout(text, end, unique_names(names), declared)
            elif keyword and keyword.lower() != "@relation":
                raise ValueError("is not @relation, @attribute NAME TYPE, or @data after those")
            if len(names) > MOST_COLUMNS:
                raise ValueError(f"declares more than {MOST_COLUMNS:,} columns, the limit")
        except ValueError as error:
            raise ScaleprepError(
                f"Line {number} of {text.file} {error}. Mend the header."
            ) from None
    raise ScaleprepError(f"{text.file} has no @data line. It is cut short, or it is not ARFF.")


def _layout(text: Text, start: int, names: list[str], declared: list[_Declared]) -> Layout:
    dialect = Dialect(",", "'\"", "\\", "%", arff=True, fewest=len(names), width=len(names))
    wanted, unstated = zip(*declared, strict=True)
    by_name = dict(zip(names, wanted, strict=True))
    return Layout(text, dialect, start, tuple(names), declared=by_name, unstated=unstated)


def _lines(text: Text) -> Iterator[tuple[str, int]]:
    """Each line of the header, and where the next one starts."""
    size = MB
    while b"@data" not in (head := text.head(size)).lower()[: size - 1024] and len(head) == size:
        if size >= MOST_ROW_BYTES or b"@attribute" not in head.lower():
            break
        size *= 4
    end = len(codecs.BOM_UTF8) * head.startswith(codecs.BOM_UTF8)
    for line in head[end:].splitlines(keepends=True):
        end += len(line)
        yield line.decode(errors="replace").strip(), end


def _tokens(line: str) -> list[str]:
    """Words and quoted strings. A brace or comma is marked with a NUL, to tell it from text."""
    if line.lower().startswith("@relation"):
        return ["@relation"]
    tokens, position = [], 0
    while position < len(line):
        match = _TOKEN.match(line, position)
        if match is None:
            raise ValueError("has a quote that is never closed")
        single, double, mark, bare = match.groups()
        if single is not None or double is not None:
            tokens.append(
                re.sub(r"\\(.)", lambda m: _ESCAPES.get(m[1], m[0]), single or double or "")
            )
        elif mark or bare:
            tokens.append(bare or f"\0{mark}")
        position = match.end()
    return tokens


def _attribute(kind: str, rest: list[str]) -> _Declared:
    if kind == "\0{" and rest[-1:] == ["\0}"]:
        levels = tuple(dict.fromkeys(level for level in rest[:-1] if level != "\0,"))
        if levels == ("false", "true"):
            return Wanted("boolean"), b"false"
        first = bytes([QUOTED]) + levels[0].encode() if levels else b"?"
        return Wanted("nominal", levels or None), first
    match kind.lower():
        case "numeric" | "real" | "integer":
            return Wanted("numeric", spelling=Spelling(decimal=".")), b"0"
        case "string":
            return Wanted("text", type=pa.string()), b"?"
        case "date":
            order = _date_order(rest[0]) if rest else None
            return Wanted("time", spelling=Spelling(date_order=order)), b"?"
    raise ValueError(
        f"declares the type {listing([kind.strip(chr(0))])}, which is not numeric, "
        "{values}, string or date"
    )


def _date_order(pattern: str) -> str | None:
    """A Java date pattern as a strptime one, or None if it is a form of ISO 8601."""
    if re.fullmatch(r"yyyy-MM-dd(('T'| )HH:mm(:ss(\.S+)?)?(X+|Z)?)?", pattern):
        return None

    def translated(part: re.Match[str]) -> str:
        if part[1] is None and part[0] not in _DATE_CODES:
            raise ValueError(f"has a date pattern with {part[0]!r}, which cannot be read")
        return _DATE_CODES[part[0]] if part[1] is None else part[1]

    return re.sub(r"'([^']*)'|([A-Za-z])\2*", translated, pattern.replace("%", "%%"))
