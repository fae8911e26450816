"""Where the table in a delimited file starts, how it is delimited, and its columns' names."""

import codecs
import re
from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np
import pyarrow as pa

from scaleprep.errors import ScaleprepError, listing
from scaleprep.formats.source import Options, Wanted
from scaleprep.formats.text import rows
from scaleprep.formats.text.rows import BadRow, Dialect
from scaleprep.formats.text.stream import Text
from scaleprep.formats.text.values import Strings
from scaleprep.kernels import cells as k
from scaleprep.kernels.tokens import QUOTED

SEPARATORS = ",;\t|"
NEEDS_QUOTES = r"""[,;\t|"\r\n]|^[ '\x{feff}]| $"""
_NEEDS_QUOTES = re.compile(NEEDS_QUOTES.replace(r"\x{feff}", "\ufeff"))
_SNIFFED_BYTES = 1 << 16
_SAMPLE_ROWS = 100
_SAMPLE_CELLS = 20_000
_MOST_TITLE_ROWS = 30


@dataclass(frozen=True)
class Layout:
    text: Text
    dialect: Dialect
    start: int
    """Where the first row of data starts."""
    names: tuple[str, ...]
    unnamed: frozenset[str] = frozenset()
    """Columns at the end that have no name, and go if they have no values either."""
    declared: dict[str, Wanted] = field(default_factory=dict)
    """What the file itself says of its columns."""
    unstated: tuple[bytes, ...] = ()
    """For each column, the cell that a sparse row leaves out."""


@dataclass(frozen=True)
class _Row:
    cells: list[str]
    quoted: list[bool]
    classes: str
    """A letter for each cell: `v` for a number, date or truth value, `w` for a word, `m` for a
    word that means missing, and a space for nothing."""
    start: int
    end: int

    @property
    def filled(self) -> int:
        return len(self.classes.replace(" ", ""))

    @property
    def is_lone(self) -> bool:
        return self.filled == 1 and self.classes[0] != " "


def first_position(text: Text, skip: int | None) -> tuple[int, str]:
    """Where reading starts, after a byte-order mark and skipped lines, and the text from there."""
    head = text.head(_SNIFFED_BYTES + 1024 * (skip or 0))
    start = len(codecs.BOM_UTF8) * head.startswith(codecs.BOM_UTF8)
    if head.count(b"\0") > len(head) / 8:
        raise ScaleprepError(
            f"{text.file} is not text, or not {text.encoding}. Set format= or encoding=."
        )
    start += sum(map(len, head[start:].splitlines(keepends=True)[: skip or 0]))
    return start, head[start:].decode(errors="ignore")


def layout_of(text: Text, options: Options) -> Layout:
    start, head = first_position(text, options.skip)
    separator = options.separator
    if declared := re.match(r"sep=([,;\t|])[,;\t|]*(\r\n|\r|\n)", head):
        start, head, separator = (
            start + declared.end(),
            head[declared.end() :],
            separator or declared[1],
        )
    dialect = _sniffed(head, separator, options.decimal)
    sample = _sample(text, dialect, start)
    if not sample:
        raise ScaleprepError(
            f"{text.file} is empty: it has no header and no rows. Export it again."
        )
    if options.skip is None:
        sample = sample[_title_rows(sample, text, options) :]
    first = sample[0]
    has_header = options.header
    if has_header is None:
        has_header = _is_header(sample) and not (options.names and not _words_over_values(sample))
    names = first.cells if has_header else [""] * len(first.cells)
    fewest = max(1, len((first.classes if has_header else _widest(sample)).rstrip()))
    if given := options.names:
        if len(given) > len(names):
            given = [name for name in given if name != options.spare_name]
        if not fewest <= len(given) <= len(names):
            raise ScaleprepError(
                f"names= has {len(options.names)} names, but {text.file} has {len(names)} columns."
            )
        names, fewest = [*given, *[""] * (len(names) - len(given))], len(given)
    if len(names) > rows.MOST_COLUMNS:
        raise ScaleprepError(f"{text.file} has more than {rows.MOST_COLUMNS:,} columns, the limit.")
    if len(names) == 1 and not separator and not first.quoted[0]:
        _require_one_column(sample, text)
    names = unique_names(names)
    as_text = _quoted_as_text(sample) if has_header else set()
    dialect = replace(
        dialect,
        quotes_protect=not _quotes_by_habit(sample, has_header, as_text),
        keeps_blanks=len(names) == 1,
        fewest=fewest if has_header or options.names else len(names),
        width=len(names),
    )
    start = first.end if has_header else first.start
    declared_text = {names[column]: Wanted("nominal") for column in as_text}
    return Layout(text, dialect, start, tuple(names), frozenset(names[fewest:]), declared_text)


def unique_names(names: Sequence[str]) -> list[str]:
    """Name the unnamed by position, and number repeats: a, a_2, a_3."""
    taken, result = set(names), dict[str, None]()
    for position, given in enumerate(names, 1):
        name = stem = given or f"column{position}"
        copy = 1
        while name in result or (name != given and name in taken):
            copy += 1
            name = f"{stem}_{copy}"
        result[name] = None
    return list(result)


def _sniffed(head: str, separator: str | None, decimal: str | None) -> Dialect:
    lines = re.split(r"\r\n|\r|\n", head.replace("\0", ""))
    whole = lines[:-1] if len(head.encode()) > _SNIFFED_BYTES - 4 and len(lines) > 1 else lines
    fitting = int(np.searchsorted(np.cumsum([len(line) for line in whole]), 4096))
    sample = "\n".join(whole[: max(fitting, 3)])
    unquoted = re.sub(r'(?:^|(?<=[,;\t| \n]))"(?:[^"]|"")*+(?:"|$)', "x", sample)
    present = [one for one in SEPARATORS if one in unquoted and one != decimal]
    candidates = (
        [separator]
        if separator
        else present or [";" if decimal == "," and '"' not in sample else ","]
    )
    if len(candidates) == 1 and not re.search(r"(^|[,;\t| \n])'|\\\"", sample):
        return Dialect(candidates[0])
    from clevercsv import Detector

    found = Detector().detect(sample, delimiters=candidates)
    if found is None:
        return Dialect(candidates[0])
    return Dialect(
        found.delimiter if found.delimiter in candidates else candidates[0],
        "'" if found.quotechar == "'" and unquoted == sample else '"',
        "\\" if found.escapechar == "\\" and '\\"' in sample and '"' in unquoted else "",
    )


def _sample(text: Text, dialect: Dialect, start: int) -> list[_Row]:
    cells: list[bytes] = []
    spans: list[tuple[int, int, int, int]] = []
    try:
        for chunk in rows.chunks(text, dialect, start, None, _SNIFFED_BYTES, row_by_row=True):
            if len(chunk):
                spans.append((len(cells), len(cells) + len(chunk.starts), start, chunk.next_row))
                cells += chunk.binary().to_pylist()
                start = chunk.next_row
            if len(spans) == _SAMPLE_ROWS or (len(cells) > _SAMPLE_CELLS and len(spans) > 5):
                break
    except BadRow as bad:
        raise bad.explained(text) from None
    offsets = np.cumsum([0, *map(len, cells)], dtype=np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(cells))]
    strings = Strings.of(pa.Array.from_buffers(pa.binary(), len(cells), buffers))
    read, texts = strings.read("."), strings.text().to_pylist()
    is_empty = np.array([not text for text in texts], bool)
    conditions = [strings.are_values(), is_empty, read.having(k.WORD | k.BLANK | k.LITERAL)]
    classes = "".join(np.select(conditions, ["v", " ", "m"], "w"))
    quoted = [cell[:1] == bytes([QUOTED]) for cell in cells]
    return [_Row(texts[a:b], quoted[a:b], classes[a:b], *span) for a, b, *span in spans]


def _widest(sample: list[_Row]) -> str:
    return max((row.classes.rstrip() for row in sample), key=len)[: len(sample[0].cells)]


def _value_columns(below: list[_Row], width: int) -> list[int]:
    """The columns that mostly hold numbers, dates or truth values."""
    grid = zip(*(row.classes.ljust(width)[:width] for row in below), strict=True)
    return [i for i, cells in enumerate(grid) if cells.count("v") > cells.count("w")]


def _words_over_values(sample: list[_Row]) -> int:
    """How many columns of values have a word in the first row."""
    first, below = sample[0], sample[1:]
    bare = [row for row in below if len(row.cells) == len(first.cells)]
    return sum(
        first.classes[i] == "w" or (first.quoted[i] and not any(row.quoted[i] for row in bare))
        for i in _value_columns(below, len(first.cells))
    )


def _title_rows(sample: list[_Row], text: Text, options: Options) -> int:
    """How many rows stand above the table. When in doubt none do, and the ragged row is named."""
    widths = Counter(len(row.cells) for row in reversed(sample))
    width = widths.most_common(1)[0][0]
    fullest = max(row.filled for row in sample if len(row.cells) == width)
    for count, row in enumerate(sample[: _MOST_TITLE_ROWS + 1]):
        titles = sample[:count]
        if len(row.cells) < width or row.filled < max(2, fullest - 1):
            continue
        if not titles:
            if row.filled == fullest:
                return 0
            continue
        if row.filled <= max(title.filled for title in titles):
            continue
        values = _value_columns(sample[count + 1 :], width)
        heads_values = values and _words_over_values(sample[count:]) >= len(values) - (
            " " in row.classes
        )
        all_words = set(row.classes.strip()) == {"w"}
        if (
            row.filled < fullest
            and values
            and _words_over_values(sample[count + 1 :]) == len(values)
        ):
            continue
        lone = all(title.is_lone for title in titles)
        if lone and all(len(title.cells) == 1 for title in titles):
            if row.classes == "vv" and not options.separator:
                raise ScaleprepError(
                    f"{text.file} has one field in its first line and two after it, as in "
                    f"{listing([','.join(row.cells)])}. For one column of decimal commas, set "
                    "decimal=','. If the first line is a title, set skip=1."
                )
            return count
        small = all(2 * title.filled <= row.filled and title.classes[0] != " " for title in titles)
        parted = _follows_blank_line(text, row)
        if (heads_values and all_words) or (all_words and (parted or lone) and small and width > 2):
            return count
        if row.filled == fullest:
            break
    return 0


def _follows_blank_line(text: Text, row: _Row) -> bool:
    return bool(re.match(rb"[ ,;\t|]*[\r\n]", text.head(row.end)[row.start :]))


def _is_header(sample: list[_Row]) -> bool:
    first, below = sample[0], sample[1:]
    if _words_over_values(sample) or _quotes_only_its_values(first):
        return True
    values = [i for i in _value_columns(below, len(first.cells)) if first.classes[i] == "v"]
    if values:
        return _are_numbered([first.cells[i] for i in values], values, below)
    if not below:
        return "v" not in first.classes or all(
            first.quoted[i] for i, c in enumerate(first.classes) if c == "v"
        )
    recurring = sum(
        any(row.cells[i : i + 1] == [cell] for row in below) for i, cell in enumerate(first.cells)
    )
    repeats = len(set(first.cells)) < len(first.cells) or len(below) >= 20
    if any(row.cells == first.cells for row in below[:3]) and len(set(first.cells)) == len(
        first.cells
    ):
        return True
    return not (repeats and len(first.cells) >= 2 and recurring >= 0.8 * len(first.cells))


def _quotes_only_its_values(row: _Row) -> bool:
    """Data has its words quoted and its numbers bare, if anything. Names may have the reverse."""
    cells = list(zip(row.cells, row.quoted, row.classes, strict=True))
    values = [quoted and not _NEEDS_QUOTES.search(cell) for cell, quoted, c in cells if c == "v"]
    return bool(values) and all(values) and any(c == "w" and not quoted for _, quoted, c in cells)


def _are_numbered(cells: list[str], columns: list[int], below: list[_Row]) -> bool:
    """Whether numbers in the first row are names: years, dates or 0, 1, 2, above unlike values."""
    under = [row.cells[i] for row in below for i in columns if row.classes[i : i + 1] == "v"]
    if len(cells) < 2:
        return False
    for pattern in (r"(19|20)\d\d", r"\d{1,4}[-/]\d\d?[-/]\d{1,4}"):
        if all(re.fullmatch(pattern, cell) for cell in cells) and len(set(cells)) == len(cells):
            return sum(bool(re.fullmatch(pattern, cell)) for cell in under) < len(under) / 2
    if not all(cell.isascii() and cell.isdigit() and len(cell) < 7 for cell in cells):
        return False
    counting = cells[0] == "0" and all(int(b) == int(a) + 1 for a, b in pairwise(cells))
    return counting and sum("." in cell for cell in under) > len(under) / 2


def _require_one_column(sample: list[_Row], text: Text) -> None:
    """Refuse what looks like a table separated by spaces, which would pass for one text column."""
    parts = [row.cells[0].split() for row in sample if len(row.cells) == 1]
    numeric = [sum(bool(re.fullmatch(r"[-+]?[\d.]+(e[-+]?\d+)?", p)) for p in row) for row in parts]
    even = len({len(row) for row in parts}) == 1 and len(parts[0]) > 1
    if (
        even
        and len(parts) > 1
        and min(numeric[1:]) > 0
        and not any(row.quoted[0] for row in sample)
    ):
        raise ScaleprepError(
            f"{text.file} seems to be separated by spaces. If so, set separator=' '; if it is "
            "one column of text, set separator=','."
        )


def _quotes_by_habit(sample: list[_Row], has_header: bool, apart: Container[int] = ()) -> bool:
    """Whether any cell is quoted without need, other than in the columns set apart."""
    return any(
        quoted
        and column not in apart
        and not _NEEDS_QUOTES.search(row.cells[column])
        and row.classes[column] in ("w" if has_header and row is sample[0] else "wv")
        for row in sample
        for column, quoted in enumerate(row.quoted)
    )


def _quoted_as_text(sample: list[_Row]) -> set[int]:
    """Columns that alone are quoted, name and all, which is how we write text such as "10027"."""
    header, below = sample[0], [row for row in sample[1:] if len(row.cells) == len(sample[0].cells)]
    found = {
        i
        for i, name in enumerate(header.cells)
        if header.quoted[i]
        and all(row.classes[i] != "w" and (row.quoted[i] or row.classes[i] != "v") for row in below)
        and (
            (name.isidentifier() and header.classes[i] == "w")
            or any(r.classes[i] == "v" and not _NEEDS_QUOTES.search(r.cells[i]) for r in below)
        )
    }
    bare = any(not q and c != " " for r in sample for q, c in zip(r.quoted, r.classes, strict=True))
    return found if bare and not _quotes_by_habit(sample, True, found) else set()
