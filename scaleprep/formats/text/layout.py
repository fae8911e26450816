"""Where the table in a delimited file starts, how it is delimited, and its columns' names."""

import codecs
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from scaleprep.errors import ScaleprepError
from scaleprep.formats.files import SEPARATOR_OF, suffixes
from scaleprep.formats.source import Options, Wanted
from scaleprep.formats.text import headers, rows
from scaleprep.formats.text.headers import Row
from scaleprep.formats.text.rows import Dialect
from scaleprep.formats.text.stream import Text

SEPARATORS = ",;\t|"
_SNIFFED_BYTES = 1 << 16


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
    stop: int | None = None
    """Where a footer starts."""
    may_end_in_totals: bool = False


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
    usual = SEPARATOR_OF.get(suffixes(text.file.path)[0])
    dialect = _sniffed(head, separator, options, usual)
    stop = text.before_last(options.footer) if options.footer else None
    sample = headers.first_rows(text, dialect, start, stop)
    if not sample:
        raise ScaleprepError(
            f"{text.file} is empty: it has no header and no rows. Export it again."
        )
    if options.skip is None and len(sample) > 1:
        sample = sample[headers.title_rows(sample, text, options) :]
    first = sample[0]
    has_header = options.header
    if has_header is None:
        has_header = headers.is_header(sample, text, bool(options.names))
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
    if len(names) == 1 and not separator:
        _require_one_column(sample, text)
    names = unique_names(names)
    as_text = headers.quoted_as_text(sample) if has_header else set()
    dialect = replace(
        dialect,
        quotes_protect=not headers.quotes_by_habit(sample, has_header, as_text),
        keeps_blanks=len(names) == 1,
        fewest=fewest if has_header or options.names else len(names),
        width=len(names),
    )
    start = first.end if has_header else first.start
    declared_text = {names[column]: Wanted("nominal") for column in as_text}
    layout = Layout(text, dialect, start, tuple(names), frozenset(names[fewest:]), declared_text)
    return replace(layout, stop=stop, may_end_in_totals=options.footer is None)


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


def _sniffed(head: str, separator: str | None, options: Options, usual: str | None) -> Dialect:
    lines = re.split(r"\r\n|\r|\n", head.replace("\0", ""))
    whole = lines[:-1] if len(head.encode()) > _SNIFFED_BYTES - 4 and len(lines) > 1 else lines
    fitting = int(np.searchsorted(np.cumsum([len(line) for line in whole]), 4096))
    sample = "\n".join(whole[: max(fitting, 3)])
    unquoted = re.sub(r'(?:^|(?<=[,;\t| \n]))"(?:[^"]|"")*+(?:"|$)', "x", sample)
    present = [one for one in SEPARATORS if one in unquoted and one != options.decimal]
    if separator or (usual and (usual in present or not present)):
        candidates = [separator or usual or ""]
    else:
        candidates = _likeliest(present, unquoted)
        candidates = candidates or [";" if options.decimal == "," and '"' not in sample else ","]
    # One word in apostrophes is no sign of a dialect, unless they shield a separator.
    apostrophes = (
        re.findall(r"(?:^|(?<=[,;\t| \n]))'[^'\n]*'", sample) if unquoted == sample else []
    )
    single = len(apostrophes) >= sample.count("\n") > 0 or any(
        one in cell for cell in apostrophes for one in candidates
    )
    escaped = '\\"' in sample and '"' in unquoted
    dialect = Dialect(candidates[0])
    if len(candidates) > 1 or single or escaped:
        from clevercsv import Detector

        if found := Detector().detect(sample, delimiters=candidates):
            dialect = Dialect(
                found.delimiter if found.delimiter in candidates else candidates[0],
                "'" if found.quotechar == "'" and single else '"',
                "\\" if found.escapechar == "\\" and escaped else "",
            )
    given = {"quotes": options.quote, "escape": options.escape}
    return replace(dialect, **{key: one for key, one in given.items() if one is not None})  # type: ignore[arg-type]


def _likeliest(separators: list[str], sample: str) -> list[str]:
    """Of several that cut all lines alike, the one that gives most numbers, or the rarest."""
    lines = sample.split("\n")[:50]
    even = [one for one in separators if len({line.count(one) for line in lines if line}) == 1]
    if len(even) < 2:
        return separators

    def numbers(separator: str) -> float:
        cells = [cell for line in lines for cell in line.split(separator)]
        return sum(bool(re.fullmatch(r" *[-+]?[\d.,]+ *", cell)) for cell in cells) / len(cells)

    return [max(even, key=lambda one: (numbers(one), ",|;\t".index(one)))]


def _widest(sample: list[Row]) -> str:
    return max((row.classes.rstrip() for row in sample), key=len)[: len(sample[0].cells)]


def _require_one_column(sample: list[Row], text: Text) -> None:
    """Refuse what looks like a table separated by spaces, which would pass for one text column."""
    if any(row.quoted[0] or row.classes == "v" for row in sample):
        return
    head, *below = (row.cells[0].removeprefix("#") for row in sample)
    aligned = "  " in head.strip() and all("  " in line for line in below)
    even = len({len(line.split()) for line in [head, *below]}) == 1 and len(head.split()) > 1
    number = re.compile(r"(^| )[-+]?[\d.]+(e[-+]?\d+)?( |$)")
    if below and (even or aligned) and all(map(number.search, below)):
        raise ScaleprepError(
            f"{text.file} seems to be separated by spaces. If so, set separator=' '; if it is "
            "one column of text, set separator=','."
        )
