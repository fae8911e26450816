"""Delimited files as one table: surveyed in parallel, with every split point verified."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from pathlib import Path

import pyarrow as pa

from scaleprep.block import Block, BlockLimit
from scaleprep.config import MB
from scaleprep.errors import ScaleprepError
from scaleprep.formats.conform import converted, require_levels
from scaleprep.formats.source import Piece, RunTasks, Source, Wanted, task_size
from scaleprep.formats.text import evidence, rows, values
from scaleprep.formats.text.evidence import AMBIGUOUS, Evidence
from scaleprep.formats.text.kinds import Witness, settle
from scaleprep.formats.text.layout import Layout
from scaleprep.formats.text.rows import BadRow
from scaleprep.formats.text.scratch import Copy, Scratch
from scaleprep.formats.text.totals import require_no_totals
from scaleprep.schema import Column, Schema, Value, is_text

_GUESSES = 200


@dataclass(frozen=True)
class _Hint:
    """How to parse a column for now. A wrong hint costs a second parse, never a wrong value."""

    as_text: bool
    decimal: str
    missing: tuple[Value, ...]


@dataclass(frozen=True)
class _Span:
    """The rows of a file that start from `start` up to `stop`."""

    layout: Layout
    start: int
    stop: int | None
    hints: Mapping[str, _Hint]
    guessed: bool = False
    """`start` is any byte, and the first row is thought to follow the next line end."""


@dataclass
class _Survey:
    start: int
    end: int
    copy: Copy
    rows: int = 0
    evidence: dict[str, Evidence] = field(default_factory=dict)
    as_numbers: set[str] = field(default_factory=set)
    """Columns of which some chunk was kept as numbers, and so has lost its spelling."""
    bad: BadRow | None = None
    last_label: bytes = b""
    """The first few cells of the last row, end to end."""


def _parse(
    span: _Span, columns: Sequence[str], chunk_bytes: int
) -> Iterator[tuple[rows.Cells, dict[str, tuple[Evidence | None, pa.Array]]]]:
    """Each chunk's columns: as numbers with their evidence, or as dictionary-encoded cells."""
    layout, width = span.layout, len(span.layout.names)
    places = {name: place for place, name in enumerate(layout.names)}
    tried = [name for name in columns if not span.hints[name].as_text]
    marks = [span.hints[name].decimal for name in tried]
    chosen = [places[name] for name in tried]
    for cells in rows.chunks(layout.text, layout.dialect, span.start, span.stop, chunk_bytes):
        if not layout.dialect.width:
            missing = {name: list(map(values.spelt, span.hints[name].missing)) for name in columns}
            yield cells, {name: (Evidence(), cells.lists(missing[name])) for name in columns}
            continue
        cells = cells.with_unstated(layout.unstated)
        grid = cells.starts.reshape(-1, width), cells.ends.reshape(-1, width)
        reads = values.read_columns(cells.data, *grid, chosen, marks, numbers_only=True)
        parsed: dict[str, tuple[Evidence | None, pa.Array]] = {
            name: evidence.of_numbers(read, span.hints[name].missing)
            for name, read in zip(tried, reads, strict=True)
            if read is not None
        }
        if texts := [name for name in columns if name not in parsed]:
            encoded = cells.encoded(width, [places[name] for name in texts])
            parsed |= {name: (None, own) for name, own in zip(texts, encoded, strict=True)}
        yield cells, parsed


def _survey(scratch: Path, chunk_bytes: int, span: _Span) -> _Survey:
    """Parse a span, keep a copy, and gather its evidence. A guessed start may take a few tries."""
    survey = None
    for start in _line_starts(span) if span.guessed else [span.start]:
        survey = _Survey(start, start, Copy(scratch))
        try:
            if span.guessed:  # A start inside a quoted field usually fails at once.
                text, dialect = span.layout.text, span.layout.dialect
                for _ in rows.chunks(text, dialect, start, start + 4096, 4096):
                    pass
            _gather(replace(span, start=start), survey, chunk_bytes)
        except BadRow as bad:
            survey.bad = bad
            survey.copy.discard()
            if bad.position - start < 4096:
                continue
        break
    return survey or _Survey(-1, -1, Copy(scratch))


def _line_starts(span: _Span) -> list[int]:
    with span.layout.text.open(span.start - 1) as stream:
        ends = re.finditer(rb"\r\n|\n|\r(?=.)", stream.read(MB // 4), re.DOTALL)
    return [span.start - 1 + end.end() for end, _ in zip(ends, range(_GUESSES), strict=False)]


def _gather(span: _Span, survey: _Survey, chunk_bytes: int) -> None:
    names = span.layout.names
    for cells, parsed in _parse(span, names, chunk_bytes):
        survey.end, survey.rows = cells.next_row, survey.rows + len(cells)
        for name, (found, array) in parsed.items():
            if found is None:
                found = evidence.of_text(array, span.hints[name].decimal, span.hints[name].missing)
            elif len(cells) and span.layout.dialect.width:
                survey.as_numbers.add(name)
            survey.evidence[name] = survey.evidence.get(name, Evidence()) + found
        if len(cells):
            survey.copy.add({name: parsed[name][1] for name in names})
            last = len(cells.starts) - len(names)
            survey.last_label = b",".join(cells.binary(slice(last, last + 3)).to_pylist())


@dataclass(frozen=True)
class _SpanPiece(Piece):
    span: _Span
    copy: Copy
    first_row: int
    rows: int
    columns: Mapping[str, Column]

    @property
    def spans(self) -> Sequence[range]:
        return [range(self.first_row, self.first_row + self.rows)]

    @property
    def size(self) -> int:
        return 8 * self.rows * len(self.columns)

    def blocks(self, columns: Sequence[str], limit: BlockLimit) -> Iterator[Block]:
        file, row = self.span.layout.text.file, self.first_row
        file.require_unchanged()
        if self.copy.is_here():
            chunks = self.copy.read(columns)
        else:
            parsed = _parse(self.span, columns, limit.size // 2)
            chunks = ((len(cells), {n: found[n][1] for n in columns}) for cells, found in parsed)
        step = limit.rows_at(8 * len(columns))
        for count, raw in chunks:
            block = Block(raw, range(row, row + count), str(file))
            row += count
            if not limit.needed(range(row - count, row)):
                continue
            with block.located():
                raw.update({name: _typed(raw[name], self.columns[name]) for name in columns})
            for start in range(0, count, step):
                yield block.slice(start, start + step)


def _typed(raw: pa.Array, column: Column) -> pa.Array:
    if pa.types.is_dictionary(raw.type):
        raw = (values.as_text if is_text(column.type) else values.parsed)(raw, column)
    elif pa.types.is_floating(column.type):
        raw = raw.cast(column.type, safe=False)  # Settling has already weighed any rounding.
    typed = converted(raw, column)
    require_levels(typed, column)
    return typed


def sources(
    layouts: Sequence[Layout], wanted: Mapping[str, Wanted], run: RunTasks, block_size: int
) -> list[Source]:
    """A source for each file, with kinds settled over all rows of all of them."""
    scratch = Scratch()
    survey = partial(_survey, scratch.folder, block_size // 2)
    size = task_size(sum(layout.text.file.size for layout in layouts))
    wanted = {name: _with_declared(name, wanted.get(name), layouts) for name in _names(layouts)}
    by_file = [_spans(layout, _first_hints(layout, wanted), size) for layout in layouts]
    spans = [span for spans in by_file for span in spans]
    surveys = run(survey, spans, "Checking types")
    _verify_starts(spans, surveys, partial(run, survey, label="Checking types"))

    owners = [index for index, own in enumerate(by_file) for _ in own]
    totals: list[dict[str, Evidence]] = [dict.fromkeys(one.names, Evidence()) for one in layouts]
    for owner, done in zip(owners, surveys, strict=True):
        for name, found in done.evidence.items():
            totals[owner][name] += found
    witnesses = [_witness(layout, total) for layout, total in zip(layouts, totals, strict=True)]
    settled = settle(witnesses, wanted)
    columns = [{n: settled[n].in_file(i) for n in w.columns} for i, w in enumerate(witnesses)]

    again = []
    for index, (owner, span, done) in enumerate(zip(owners, spans, surveys, strict=True)):
        hints = {**span.hints, **{name: _hint(column) for name, column in columns[owner].items()}}
        spans[index] = replace(span, start=done.start, hints=hints, guessed=False)
        if any(_was_wrong(span.hints[n], hints[n], done.evidence[n]) for n in done.as_numbers):
            done.copy.discard()
            again.append(index)
    for index, done in zip(again, run(survey, [spans[i] for i in again], "Rereading"), strict=True):
        surveys[index] = done

    pieces: list[list[Piece]] = [[] for _ in layouts]
    counts = [0] * len(layouts)
    for owner, span, done in zip(owners, spans, surveys, strict=True):
        pieces[owner].append(_SpanPiece(span, done.copy, counts[owner], done.rows, columns[owner]))
        counts[owner] += done.rows
    found_sources = [
        Source(Schema(settled[name].column for name in own), own_pieces, owned=scratch)
        for own, own_pieces in zip(columns, pieces, strict=True)
    ]
    labels = {
        owner: done.last_label for owner, done in zip(owners, surveys, strict=True) if done.rows
    }
    for owner, label in labels.items():
        if layouts[owner].may_end_in_totals:
            require_no_totals(str(layouts[owner].text.file), label, found_sources[owner])
    return found_sources


def _names(layouts: Sequence[Layout]) -> dict[str, None]:
    return {name: None for layout in layouts for name in layout.names}


def _with_declared(name: str, wanted: Wanted | None, layouts: Sequence[Layout]) -> Wanted:
    """What the user wants of a column, and where the user is silent, what the files declare."""
    wanted = wanted or Wanted()
    declared = [layout.declared[name] for layout in layouts if name in layout.declared]
    if not declared:
        return wanted
    first = declared[0]
    spelling = replace(first.spelling, missing=wanted.spelling.missing)
    if wanted.kind is not None:
        return replace(wanted, spelling=spelling)
    levels = dict.fromkeys(level for one in declared for level in one.levels or ())
    return replace(first, levels=tuple(levels) or None, spelling=spelling)


def _first_hints(layout: Layout, wanted: Mapping[str, Wanted]) -> dict[str, _Hint]:
    usual = "," if layout.dialect.separator == ";" else "."
    return {
        name: _Hint(
            want.kind not in (None, "numeric")
            or (want.type is not None and _needs_text(want.type)),
            want.spelling.decimal or usual,
            want.spelling.missing,
        )
        for name in layout.names
        for want in [wanted[name]]
    }


def _hint(column: Column) -> _Hint:
    return _Hint(_needs_text(column.type), column.spelling.decimal or ".", column.spelling.missing)


def _needs_text(stored: pa.DataType) -> bool:
    types = pa.types
    return not (types.is_integer(stored) or types.is_floating(stored) or types.is_null(stored))


def _was_wrong(used: _Hint, right: _Hint, found: Evidence) -> bool:
    other_mark = values.mark_flag("," if right.decimal == "." else ".")
    return bool(
        right.as_text
        or found.number_flags & other_mark
        or (used.decimal != right.decimal and found.number_flags & AMBIGUOUS)
    )


def _spans(layout: Layout, hints: Mapping[str, _Hint], size: int) -> list[_Span]:
    starts = range(layout.start, (layout.stop or layout.text.file.size) - size // 2, size)
    edges = [layout.start, *(starts[1:] if layout.text.splittable else ()), layout.stop]
    return [
        _Span(layout, start or 0, stop, hints, guessed=index > 0)
        for index, (start, stop) in enumerate(pairwise(edges))
    ]


def _verify_starts(
    spans: list[_Span], surveys: list[_Survey], run: "partial[list[_Survey]]"
) -> None:
    """Survey again each span that did not start where the one before it ended.

    A file's first span starts at a row, so by induction all do, whatever quotes hold.
    """
    for index, span in enumerate(spans):
        if span.guessed and surveys[index].start != surveys[index - 1].end:
            surveys[index].copy.discard()
            (surveys[index],) = run([replace(span, start=surveys[index - 1].end, guessed=False)])
        bad = surveys[index].bad
        if bad is not None:
            raise bad.explained(span.layout.text)


def _witness(layout: Layout, found: dict[str, Evidence]) -> Witness:
    for name in reversed(layout.names):
        if name not in layout.unnamed or found[name].values or found[name].words:
            break
        del found[name]
    typed = [(name, one) for name, one in found.items() if one.numbers + one.dates >= one.others]
    repeated = [one.examples == (name,) for name, one in typed if one.numbers + one.dates]
    if len(repeated) > 1 and all(repeated):
        raise ScaleprepError(
            f"{layout.text.file} repeats its header among the rows, as when files are joined end "
            "to end. Remove the repeats, or read the separate files together."
        )
    dialect = layout.dialect
    return Witness(str(layout.text.file), found, dialect.separator, baskets=not dialect.width)
