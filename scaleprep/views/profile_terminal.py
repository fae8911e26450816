"""A profile for a terminal: a line for each column, then the findings."""

import shutil
import textwrap
from collections.abc import Iterator, Sequence
from itertools import groupby

from rich.cells import cell_len, set_cell_size

from scaleprep.errors import listing
from scaleprep.views.fits import plural
from scaleprep.views.numerals import number, share
from scaleprep.views.profile_data import ColumnFigures, Finding, ProfileData
from scaleprep.views.terminal import printable, shown

_BARS = "▁▂▃▄▅▆▇█"
_SPARKS, _NAME_WIDTH, _LEAST_SUMMARY = 12, 24, 24
_MOST_COLUMNS, _MOST_OF_A_KIND, _MOST_RELATIONSHIPS = 100, 3, 5


def text(data: ProfileData) -> str:
    width = max(shutil.get_terminal_size((120, 0)).columns, 40)
    parts = [_heading(data, width), _columns(data, width), _findings(data["findings"], width)]
    parts += [_relationships(data, width), _wrapped(data["notes"], width)]
    return "\n\n".join("\n".join(lines) for part in parts if (lines := list(part)))


def sparkline(counts: Sequence[int]) -> str:
    """Only a count of zero is blank."""
    step = max(-(-len(counts) // _SPARKS), 1)
    sums = [sum(counts[start : start + step]) for start in range(0, len(counts), step)]
    most = max(sums, default=0)
    return "".join(_BARS[(count * len(_BARS) - 1) // most] if count else " " for count in sums)


def _wrapped(sentences: Sequence[str], width: int, label: str = "") -> Iterator[str]:
    wrapper = textwrap.TextWrapper(width, label, " " * len(label), break_on_hyphens=False)
    for sentence in sentences:
        yield from wrapper.wrap(printable(sentence))


def _heading(data: ProfileData, width: int) -> Iterator[str]:
    repeats, source = data["duplicates"], f"{data['source']}: " * bool(data["source"])
    size = f"{plural(data['rows'], 'row')}, {plural(len(data['columns']), 'column')}"
    copies = "~" * repeats["approximate"] + plural(repeats["count"], "duplicate row")
    yield from _wrapped([f"{source}{size}, {copies}"], width)
    if (target := data["target"]) and target["classes"]:
        about = "~" * target["approximate"]
        shares = (f"{one['label']} {about}{share(one['share'])}" for one in target["classes"])
        yield from _wrapped([f"Target {target['name']}: {', '.join(shares)}"], width)


def _summary(column: ColumnFigures, rows: int) -> str:
    if numbers := column["numbers"]:
        low, high, middle = numbers["min"], numbers["max"], numbers["quantiles"]["50%"]
        about = "~" * ("quantiles" in column["approximate"])
        first, last, median = (number(one, high - low) for one in (low, high, middle))
        return f"{first} to {last}, median {about}{median}"
    if times := column["times"]:
        return f"{times['first']} to {times['last']}"
    if not column["common"] and (lengths := column["lengths"]):
        return f"length {lengths['min']:,} to {lengths['max']:,}"
    return ", ".join(
        f"{shown(one['value'])[:40]} {'~' * (one['count'] < one['at_most'])}"
        f"{share((one['count'] + one['at_most']) / 2 / rows)}"
        for one in column["common"][:3]
    )


def _cells(column: ColumnFigures, data: ProfileData) -> list[str]:
    distinct, gain, histogram = column["distinct"], column["information_gain"], column["histogram"]
    counts = histogram["counts"] if histogram else [one["count"] for one in column["common"]]
    about = {name: "~" * (name in column["approximate"]) for name in ("distinct", "by_class")}
    return [
        printable(column["name"]),
        column["kind"],
        share(column["missing_share"]) if column["missing"] else "-",
        "-" if distinct is None else f"{about['distinct']}{distinct:,}",
        *["-" if gain is None else f"{about['by_class']}{gain:.3f}"] * bool(data["target"]),
        sparkline(counts),
        _summary(column, data["rows"]),
    ]


def _cut(cell: str, width: int) -> str:
    return cell if cell_len(cell) <= width else set_cell_size(cell, width - 1) + "…"


def _columns(data: ProfileData, width: int) -> Iterator[str]:
    headers = ["column", "kind", "missing", "distinct", *["gain"] * bool(data["target"]), "shape"]
    rows = [[*headers, "values"], *(_cells(one, data) for one in data["columns"][:_MOST_COLUMNS])]
    widths = [max(cell_len(row[place]) for row in rows) for place in range(len(headers))]
    others = sum(widths[1:]) + 2 * len(widths)
    widths[0] = min(widths[0], max(_NAME_WIDTH, width - others - 2 * _LEAST_SUMMARY))
    room = max(width - others - widths[0], _LEAST_SUMMARY // 2)
    for *cells, summary in rows:
        padded = (
            cell.rjust(size)
            if 1 < place < len(cells) - 1
            else set_cell_size(_cut(cell, size), size)
            for place, (cell, size) in enumerate(zip(cells, widths, strict=True))
        )
        yield "  ".join([*padded, _cut(summary, room)]).rstrip()
    if (more := len(data["columns"]) - _MOST_COLUMNS) > 0:
        yield f"And {plural(more, 'more column')}, which the page and the JSON have."
    if any(one["approximate"] for one in data["columns"]):
        yield "~ is approximate."


def _findings(findings: list[Finding], width: int) -> Iterator[str]:
    yield "Findings" if findings else "Nothing seems wrong."
    for (severity, _), run in groupby(findings, lambda one: (one["severity"], one["kind"])):
        alike, label = list(run), f"  {severity:<8}"
        listed = alike if len(alike) <= _MOST_OF_A_KIND + 1 else alike[:_MOST_OF_A_KIND]
        sentences = [one["message"] + " (sample)" * one["sampled"] for one in listed]
        if rest := alike[len(listed) :]:
            names = dict.fromkeys(one["columns"][0] for one in rest)
            sentences.append(f"And {len(rest):,} more like this, in {listing(names)}.")
        yield from _wrapped(sentences, width, label)
        advice = dict.fromkeys(f"-> {one['advice']}" for one in listed)
        yield from _wrapped(list(advice), width, " " * len(label))


def _relationships(data: ProfileData, width: int) -> Iterator[str]:
    if strongest := data["relationships"][:_MOST_RELATIONSHIPS]:
        yield "Strongest relationships"
    for one in strongest:
        pair = f"{one['a']} and {one['b']} ({one['measure'].replace('_', ' ')})"
        yield from _wrapped([pair], width, f"  {one['value']:>5.2f}   ")
