"""What a file's first rows show: titles above the table, a header, and what its quotes mean.

A wrong guess here loses a row without trace, so rows that could be read in two ways are refused.
"""

import re
from collections import Counter
from collections.abc import Container
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa

from scaleprep.errors import ScaleprepError, listing
from scaleprep.formats.source import Options
from scaleprep.formats.text import rows
from scaleprep.formats.text.rows import BadRow, Dialect
from scaleprep.formats.text.stream import Text
from scaleprep.formats.text.values import Strings
from scaleprep.kernels import cells as k
from scaleprep.kernels.tokens import QUOTED

NEEDS_QUOTES = r"""[,;\t|"\r\n]|^[ '\x{feff}]|^#[ #]| $"""
_NEEDS_QUOTES = re.compile(NEEDS_QUOTES.replace(r"\x{feff}", "\ufeff"))
_SAMPLE_ROWS = 100
_SAMPLE_CELLS = 20_000
_MOST_TITLE_ROWS = 30
_MOST_LABELLED_ROWS = 12
_YEAR, _DATE = r"(19|20)\d\d", r"\d{1,4}[-/]\d\d?[-/]\d{1,4}"


@dataclass(frozen=True)
class Row:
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

    @property
    def is_comment(self) -> bool:
        """A first name such as # or #id is not one."""
        return not self.quoted[0] and self.cells[0].startswith(("# ", "##"))

    def quoted_needlessly(self, column: int) -> bool:
        return self.quoted[column] and not _NEEDS_QUOTES.search(self.cells[column])


def first_rows(text: Text, dialect: Dialect, start: int, stop: int | None) -> list[Row]:
    cells: list[bytes] = []
    spans: list[tuple[int, int, int, int]] = []
    try:
        for chunk in rows.chunks(text, dialect, start, stop, 1 << 16, row_by_row=True):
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
    return [Row(texts[a:b], quoted[a:b], classes[a:b], *span) for a, b, *span in spans]


def _value_columns(below: list[Row], width: int) -> list[int]:
    """The columns that mostly hold numbers, dates or truth values."""
    grid = zip(*(row.classes.ljust(width)[:width] for row in below), strict=True)
    return [i for i, cells in enumerate(grid) if cells.count("v") > cells.count("w")]


def _named_columns(sample: list[Row]) -> tuple[list[int], list[int]]:
    """The columns of values that have a word in the first row, and those that do not."""
    first, below = sample[0], sample[1:]
    bare = [row for row in below if len(row.cells) == len(first.cells)]
    columns: tuple[list[int], list[int]] = [], []
    for i in _value_columns(below, len(first.cells)):
        stands_out = first.quoted[i] and not any(row.quoted[i] for row in bare)
        columns[not (first.classes[i] == "w" or stands_out)].append(i)
    return columns


def title_rows(sample: list[Row], text: Text, options: Options) -> int:
    """How many rows stand above the table. When in doubt none do, and the ragged row is named."""
    width = Counter(len(row.cells) for row in reversed(sample)).most_common(1)[0][0]
    fullest = max(row.filled for row in sample if len(row.cells) == width)
    comments = next((i for i, row in enumerate(sample) if not row.is_comment), 0)
    if comments and options.header is not False and _heads_values(sample[comments:]):
        return comments if " " not in sample[comments].classes else 0
    for count, row in enumerate(sample[: _MOST_TITLE_ROWS + 1]):
        titles = sample[:count]
        if len(row.cells) < width or row.filled < max(2, fullest - 1):
            continue
        if row.filled < fullest and (not titles or _heads_values(sample[count + 1 :])):
            continue
        if not titles:
            break
        if row.filled > max(title.filled for title in titles):
            if _are_titles(titles, sample[count:], text, options):
                return count
            if row.filled == fullest:
                break
    return 0


def _heads_values(sample: list[Row]) -> bool:
    """Whether the first row has only words, and one above each column of values but an index."""
    if not sample or set(sample[0].classes.strip()) != {"w"}:
        return False
    named, unnamed = _named_columns(sample)
    return bool(named or unnamed) and len(unnamed) <= 1


def _are_titles(titles: list[Row], table: list[Row], text: Text, options: Options) -> bool:
    first = table[0]
    labelled = [title for title in titles if not title.is_lone]
    if len(labelled) > _MOST_LABELLED_ROWS or any(
        title.classes[0] == "v" or title.cells[: title.filled] == first.cells[: title.filled]
        for title in labelled
    ):
        return False  # These are a table of their own, or this one before it gained a column.
    if options.header is not False and _heads_values(table):
        return True
    parted = bool(re.match(rb"[ ,;\t|]*[\r\n]", text.head(first.end)[first.start :]))
    if all(len(title.cells) == 1 for title in titles):
        worded = all(title.classes == "w" for title in titles)
        phrase = " " in titles[0].cells[0] or bool(options.separator or options.names)
        typed = _value_columns(table, len(first.cells))
        prose = not typed and ", " in text.head(first.end)[first.start :].decode(errors="ignore")
        if (
            parted
            or (worded and len(typed) > 2)
            or (worded and phrase and not prose and first.classes != "vv")
        ):
            return True
        raise ScaleprepError(
            f"{text.file} has one field in its first line and more after it, as in "
            f"{listing(first.cells)}. If the table starts there, set skip={len(titles)}. If it is "
            "one column, set separator='tab', or decimal=',' for decimal commas."
        )
    stated = options.header is not None or bool(options.names)
    small = all(2 * title.filled <= first.filled and title.classes[0] == "w" for title in titles)
    named = set(first.classes.strip()) == {"w"} or (parted and not labelled)
    return small and named and len(first.cells) > 2 and (parted or not (labelled or stated))


def is_header(sample: list[Row], text: Text, names_given: bool) -> bool:
    first, below = sample[0], sample[1:]
    named, unnamed = _named_columns(sample)
    values = [i for i in unnamed if first.classes[i] == "v"]
    if names_given and not named:
        return False
    if _quotes_only_its_values(first) or _is_indexed(sample) or len(named) > len(values):
        return True
    if values and _are_numbered([first.cells[i] for i in values], values, below):
        return True
    gaps = [i for i in unnamed if not first.quoted[i] and first.classes[i] in ("m " if i else "m")]
    years = all(re.fullmatch(_YEAR, first.cells[i]) for i in values) and not any(
        re.fullmatch(_YEAR, cell) for cell in _under(values, below)
    )
    if named or (values and years and len(below) > 1) or (gaps and not values):
        raise ScaleprepError(
            f"The first row of {text.file}, {listing(first.cells)}, could be names or data. Set "
            "header=True or header=False."
        )
    if values:
        return False
    if not below:
        return all(first.quoted[i] for i, kind in enumerate(first.classes) if kind == "v")
    return not _recurs(first, below)


def _recurs(first: Row, below: list[Row]) -> bool:
    """Whether a first row of words is like the rows below it."""
    columns = [
        [row.cells[i] for row in below if i < len(row.cells)] for i in range(len(first.cells))
    ]
    pairs = list(zip(first.cells, columns, strict=True))
    for cell, column in pairs:
        shape = re.sub(r"\d+", "9", cell)  # Such as $5.00 or 10:05:00.
        alike = sum(re.sub(r"\d+", "9", other) == shape for other in column)
        if re.fullmatch(r"\W*9[9\W]*", shape) and 2 * alike > len(column):
            return not first.quoted[first.cells.index(cell)]
    distinct = len(set(first.cells)) == len(first.cells)
    if distinct and (len(below) < 20 or any(row.cells == first.cells for row in below[:3])):
        return False
    return len(pairs) >= 2 and sum(cell in column for cell, column in pairs) >= 0.8 * len(pairs)


def _under(columns: list[int], below: list[Row]) -> list[str]:
    return [row.cells[i] for row in below for i in columns if row.classes[i : i + 1] == "v"]


def _quotes_only_its_values(row: Row) -> bool:
    """Data has its words quoted and its numbers bare, if anything. Names may have the reverse."""
    values = [row.quoted_needlessly(i) for i, kind in enumerate(row.classes) if kind == "v"]
    words = [row.quoted[i] for i, kind in enumerate(row.classes) if kind == "w"]
    return bool(values) and all(values) and not all(words)


def _is_indexed(sample: list[Row]) -> bool:
    """Whether the first column is a data frame's index: no name, and then 0, 1, 2."""
    return len(sample) > 2 and [row.cells[0] for row in sample[:3]] == ["", "0", "1"]


def _are_numbered(cells: list[str], columns: list[int], below: list[Row]) -> bool:
    """Whether numbers in the first row are names: years, dates or steps above unlike values."""
    under = _under(columns, below)
    fractions = 2 * sum(bool(re.search(r"\d[.,]\d", cell)) for cell in under) > len(under)
    if len(set(cells)) < len(cells):
        return False
    for pattern in (_YEAR, _DATE):
        if all(re.fullmatch(pattern, cell) for cell in cells):
            unlike = 2 * sum(bool(re.fullmatch(pattern, cell)) for cell in under) < len(under)
            return unlike and (len(cells) > 1 or fractions)
    if not (fractions and all(re.fullmatch(r"[0-9]{1,6}", cell) for cell in cells)):
        return False
    steps = {int(b) - int(a) for a, b in pairwise(cells)}
    return len(steps) == 1 and (len(cells) > 2 or cells == ["0", "1"])


def quotes_by_habit(sample: list[Row], has_header: bool, apart: Container[int] = ()) -> bool:
    """Whether any cell is quoted without need, other than in the columns set apart."""
    header, below = (sample[0], sample[1:]) if has_header else (None, sample)
    # A lone name is quoted to show that its spaces separate nothing.
    if header and not (len(header.cells) == 1 and " " in header.cells[0]):
        words = (i for i, kind in enumerate(header.classes) if kind == "w" and i not in apart)
        if any(map(header.quoted_needlessly, words)):
            return True
    return any(
        kind in "wv" and i not in apart and row.quoted_needlessly(i)
        for row in below
        for i, kind in enumerate(row.classes)
    )


def quoted_as_text(sample: list[Row]) -> set[int]:
    """Columns that alone are quoted, name and all, which is how we write text such as "10027"."""
    header, below = sample[0], [row for row in sample[1:] if len(row.cells) == len(sample[0].cells)]
    found = {
        i
        for i, name in enumerate(header.cells)
        if header.quoted[i]
        and all(row.quoted[i] or row.classes[i] not in "wv" for row in below)
        and (
            (header.quoted_needlessly(i) and " " not in name and header.classes[i] == "w")
            or any(row.classes[i] in "wv" and row.quoted_needlessly(i) for row in below)
        )
    }
    bare = any(not q and c != " " for r in sample for q, c in zip(r.quoted, r.classes, strict=True))
    return found if bare and not quotes_by_habit(sample, True, found) else set()
