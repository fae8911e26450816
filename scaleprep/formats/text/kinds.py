"""Settling each text column's kind, type and spelling from the evidence of all its rows."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from scaleprep.errors import ScaleprepError, listing
from scaleprep.formats.source import Wanted
from scaleprep.formats.text.evidence import AMBIGUOUS, MOST_EXAMPLES, Evidence
from scaleprep.kernels import cells as k
from scaleprep.kernels import times
from scaleprep.schema import Column, Kind, kind_of, value_type


@dataclass(frozen=True)
class Witness:
    """The evidence of one file."""

    file: str
    columns: Mapping[str, Evidence]
    separator: str = ""
    baskets: bool = False


@dataclass(frozen=True)
class Settled:
    column: Column
    decimals: Sequence[str | None] = ()
    """The decimal mark in each file, for a column of numbers."""

    def in_file(self, index: int) -> Column:
        if not self.decimals:
            return self.column
        return replace(
            self.column, spelling=replace(self.column.spelling, decimal=self.decimals[index])
        )


def settle(witnesses: Sequence[Witness], wanted: Mapping[str, Wanted]) -> dict[str, Settled]:
    totals: dict[str, Evidence] = {}
    for witness in witnesses:
        for name, evidence in witness.columns.items():
            totals[name] = totals[name] + evidence if name in totals else evidence
    typed = (e for e in totals.values() if e.values and e.values in (e.numbers, e.dates, e.truths))
    used_words = frozenset[str]().union(*(evidence.words for evidence in typed))
    file_marks = [_marks_shown(witness.columns.values()) for witness in witnesses]
    return {
        name: _Judge(
            name, total, wanted.get(name, Wanted()), witnesses, file_marks, used_words
        ).settle()
        for name, total in totals.items()
    }


def _marks_shown(columns: Iterable[Evidence]) -> set[str]:
    flags = 0
    for evidence in columns:
        if evidence.numbers == evidence.values and not evidence.number_flags & k.MAYBE_CODE:
            flags |= evidence.number_flags
    return _marks(flags)


def _marks(flags: int) -> set[str]:
    return {mark for mark, flag in ((".", k.POINT), (",", k.COMMA)) if flags & flag}


@dataclass(frozen=True)
class _Judge:
    name: str
    total: Evidence
    wanted: Wanted
    witnesses: Sequence[Witness]
    file_marks: Sequence[set[str]]
    used_words: frozenset[str]
    """The words that mean missing in the table's number, date and boolean columns."""

    def settle(self) -> Settled:
        total, wanted = self.total, self.wanted
        if wanted.kind is not None:
            return self._as_declared(wanted.kind)
        if not total.values:
            weak = {word for word in total.words if word.lower() in k.WEAK_MISSING_WORDS}
            empty = weak <= self.used_words and not total.quoted_blanks
            return Settled(self._column(pa.null(), "numeric")) if empty else self._as_text()
        if total.truths == total.values:
            return Settled(self._column(pa.bool_(), "boolean"))
        if total.dates == total.values:
            return self._as_times()
        flags = total.number_flags
        if self._has_codes():
            return self._as_text()
        if total.numbers == total.values:
            if flags & k.INEXACT and flags & k.FRACTION:
                return self._in_doubt(
                    "mixes fractions with integers too long for a float",
                    f"Set types={{{self.name!r}: 'numeric'}} to round them",
                )
            return self._as_numbers()
        return self._as_mixture()

    def _has_codes(self) -> bool:
        flags = self.total.number_flags
        return bool(flags & k.CODE or (flags & k.MAYBE_CODE and not flags & k.FRACTION))

    def _as_declared(self, kind: Kind) -> Settled:
        stored = self.wanted.type
        natural = kind if stored is None else kind_of(value_type(stored))
        if stored is not None and pa.types.is_null(stored):
            natural, stored = "numeric", None
        if self.witnesses[0].baskets:
            return Settled(self._column(pa.list_(pa.string()), "items"))
        if natural in ("items", "other"):
            raise ScaleprepError(
                f"Column {self.name!r} of {self.witnesses[0].file} is text, which cannot be read "
                f"as {stored or kind}. Use Parquet for nested columns, or format='baskets'."
            )
        if natural == "numeric" and self.wanted.carried and self._has_codes():
            return self._as_text()
        if natural == "numeric":
            settled = self._as_numbers()
        elif natural == "boolean":
            settled = Settled(self._column(pa.bool_(), "boolean"))
        elif natural == "time" and (stored is None or _is_date_or_stamp(stored)):
            settled = self._as_times()
        else:
            settled = self._as_text()
        found = settled.column
        if found.doubt:
            return replace(settled, column=replace(found, unreadable=True))
        if stored is not None and not _must_widen(stored, found.type, self.wanted.carried):
            found = replace(found, type=stored)
        return replace(settled, column=replace(found, kind=kind, levels=self.wanted.levels))

    def _column(self, stored: pa.DataType, kind: Kind) -> Column:
        return Column(self.name, stored, kind, spelling=self.wanted.spelling)

    def _as_text(self) -> Settled:
        known, lengths = self.wanted.spelling, self.total.code_lengths
        # NA among two-letter codes is Namibia.
        codes = {w for w in ("NA", "NAN", "NAT", "NIL", "NULL", "NONE") if lengths == {len(w)}}
        literal = (codes - {*known.missing_words}) | {*known.literal_words}
        missing = {*known.missing_words} | (self.used_words - literal - _spelt(self.wanted.levels))
        literal |= self.total.words - missing
        spelling = replace(
            known, missing_words=tuple(sorted(missing)), literal_words=tuple(sorted(literal))
        )
        return Settled(Column(self.name, pa.string(), "nominal", spelling=spelling))

    def _in_doubt(self, finding: str, remedy: str, kind: Kind = "numeric") -> Settled:
        holders = [witness.file for witness in self.witnesses if self.name in witness.columns]
        where = holders[0] if len(holders) == 1 else f"{holders[0]} and the files after it"
        doubt = (
            f"Column {self.name!r} of {where} {finding}. {remedy}, or set "
            f"types={{{self.name!r}: 'nominal'}} to treat it as categories."
        )
        return Settled(replace(self._as_text().column, kind=kind, doubt=doubt))

    def _as_mixture(self) -> Settled:
        total = self.total
        if total.others and total.all_amounts and total.others + total.numbers == total.values:
            shown = listing(total.examples[:3])
            return self._in_doubt(f"has numbers with signs, such as {shown}", "Remove the signs")
        kind: Kind = "numeric" if total.numbers >= total.dates else "time"
        typed = max(total.numbers, total.dates)
        strays, distinct = total.values - typed, len(total.examples)
        measured = total.number_flags & k.FRACTION or typed >= 1000
        if not (
            (strays <= typed and distinct < MOST_EXAMPLES)
            or strays <= typed / 20
            or (measured and strays == total.others and distinct <= 3)
        ):
            return self._as_text()
        shown, words = (
            listing(total.examples) or "values of another kind",
            listing(total.examples, 10),
        )
        above = "If they are the true header, set skip=. " if strays <= 3 < typed else ""
        return self._in_doubt(
            f"holds {'numbers' if kind == 'numeric' else 'dates'}, but also {shown} "
            f"({strays:,} of {total.values:,} values)",
            f"{above}If they mean missing, set missing={{{self.name!r}: [{words}]}}",
            kind,
        )

    def _as_numbers(self) -> Settled:
        marks: list[str | None] = []
        whole = not self.total.number_flags & k.FRACTION
        for witness, in_file in zip(self.witnesses, self.file_marks, strict=True):
            flags = witness.columns.get(self.name, Evidence()).number_flags
            mark, shown = self.wanted.spelling.decimal, _marks(flags)
            if mark is None and (shown or flags & AMBIGUOUS):
                choices = shown or in_file or self._usual_marks(witness.separator, flags)
                # In a file of decimal points, "1,2" may as well be a list.
                rivals = "." in in_file or (witness.separator == "," and flags & k.POINT_AND_THREE)
                listlike = choices == {","} and rivals and witness.separator != ";"
                # Semicolons go with decimal commas, whatever a column of versions shows.
                doubted = not shown and witness.separator == ";" and flags & k.COMMA_AND_THREE
                if (
                    len(choices) > 1
                    or (doubted and choices == {"."})
                    or (listlike and not (shown and self.wanted.kind))
                ):
                    return self._in_doubt(
                        "has numbers in which a point or a comma could be the decimal mark",
                        "Set decimal='.' or decimal=','",
                    )
                (mark,) = choices
            whole &= not flags & (k.COMMA_AND_THREE if mark == "," else k.POINT_AND_THREE)
            marks.append(mark)
        flags = self.total.number_flags
        too_long = flags & k.MAYBE_CODE and flags & k.FLOAT and not flags & AMBIGUOUS
        column = self._column(pa.int64() if whole and not too_long else pa.float64(), "numeric")
        agreed = set(marks) - {None}
        spelling = replace(column.spelling, decimal=agreed.pop() if len(agreed) == 1 else None)
        return Settled(replace(column, spelling=spelling), marks)

    def _usual_marks(self, separator: str, flags: int) -> set[str]:
        """The decimal mark when nothing in the file shows it."""
        pairs = zip(self.witnesses, self.file_marks, strict=True)
        alike = set[str]().union(*(marks for other, marks in pairs if other.separator == separator))
        if alike:
            return alike
        sure = separator == "," or (separator != ";" and not flags & k.COMMA_AND_THREE)
        return {"."} if sure else {".", ","}

    def _as_times(self) -> Settled:
        flags, order = self.total.date_flags, self.wanted.spelling.date_order
        if order and "%" in order and self.wanted.kind is None:
            order = None
        elif order and "%" in order:
            clock = any(code in order for code in ("%H", "%I", "%M", "%S", "%T", "%z"))
            stamp = pa.timestamp("us", "UTC" if "%z" in order else None)
            return Settled(self._column(stamp if clock else pa.date32(), "time"))
        if flags & times.ZONE and flags & times.NO_ZONE:
            return self._in_doubt("has times with and without a zone", "Give all a zone", "time")
        fitting = _orders(flags)
        if order is None and (not fitting or (len(fitting) > 1 and flags & times.DIFFERS)):
            settled = self._in_doubt(
                self._order_finding(fitting),
                f"Set date_order to {' or '.join(map(repr, fitting or times.ORDERS[:2]))}",
                "time",
            )
            return Settled(replace(settled.column, unreadable=True))
        stored = pa.date32()
        if flags & times.CLOCK:
            unit = "ns" if flags & times.NANOSECONDS else "us"
            stored = pa.timestamp(unit, "UTC" if flags & times.ZONE else None)
        column = self._column(stored, "time")
        order = order or (fitting[0] if len(fitting) == 1 else None)
        return Settled(replace(column, spelling=replace(column.spelling, date_order=order)))

    def _order_finding(self, fitting: list[str]) -> str:
        if fitting:
            return "has dates, but no row settles the order of day and month"
        sure = {
            orders[0]: witness.file
            for witness in self.witnesses
            if len(orders := _orders(witness.columns.get(self.name, Evidence()).date_flags)) == 1
        }
        detail = "; ".join(f"{order} in {file}" for order, file in sure.items())
        return "has dates in more than one order of day and month" + (
            f" ({detail})" if sure else ""
        )


def _orders(date_flags: int) -> list[str]:
    return [order for bit, order in enumerate(times.ORDERS) if not date_flags & 1 << bit]


def _is_date_or_stamp(stored: pa.DataType) -> bool:
    return bool(pa.types.is_date(stored) or pa.types.is_timestamp(stored))


def _must_widen(declared: pa.DataType, found: pa.DataType, carried: bool) -> bool:
    """Whether the type of training might not hold the numbers that the new file has."""
    if pa.types.is_integer(declared):
        return bool(found == pa.float64() or (found == pa.int64() and declared.bit_width < 64))
    return bool(carried and pa.types.is_floating(declared) and declared.bit_width < 64)


def _spelt(levels: Sequence[object] | None) -> set[str]:
    return {str(level) for level in levels or ()}
