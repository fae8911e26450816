"""A comparison of two tables, for a terminal."""

from typing import Any

from scaleprep.views.fits import percent, plural
from scaleprep.views.terminal import printable, table

_MOST_ROWS = 40


def verdict(comparison: dict[str, Any]) -> str:
    columns, rows = comparison["columns"], comparison["rows"]
    if (rows[0] == 0) != (rows[1] == 0):
        return f"Drift: the {'second' if rows[0] else 'first'} table has no rows."
    count = sum(one["drifted"] for one in columns)
    return (
        f"{f'Drift in {count:,} of' if count else 'No drift in'} {plural(len(columns), 'column')}."
    )


def worst_first(comparison: dict[str, Any]) -> list[dict[str, Any]]:
    return sorted(
        comparison["columns"],
        key=lambda one: (not one["drifted"], one["change"] == "added", -(one["psi"] or 0)),
    )


def remarks(column: dict[str, Any]) -> list[str]:
    """What is worth knowing of a column, though it is no drift."""
    found = [column["note"]] if column["note"] else []
    if column["change"] == "type":
        was, now = map("{} ({})".format, column["kinds"], column["types"])
        found.append(f"It was {was}, and is now {now}.")
    if column["clock"] == "moment" and not column["drifted"]:
        found.append("Later dates are no drift, unless the column is named.")
    return found


def text(comparison: dict[str, Any]) -> str:
    columns = worst_first(comparison)
    listed, rows = columns[:_MOST_ROWS], comparison["rows"]
    headers = ["column", "drift", "missing a", "missing b", "PSI", "KS", "new", "vanished"]
    lines = [table(headers, map(_row, listed))]
    if rest := len(columns) - len(listed):
        lines.append(f"... and {plural(rest, 'more column')}; a page or JSON has them all.")
    notes = [
        printable(f"{one['name']}: {said}")
        for one in listed
        for said in [*one["reasons"], *remarks(one)]
    ]
    lines += ["", *notes] * bool(notes)
    sizes = f"a has {plural(rows[0], 'row')}, and b {rows[1]:,}."
    return "\n".join([*lines, "", f"{verdict(comparison)} {sizes}"])


def _row(one: dict[str, Any]) -> list[Any]:
    return [
        one["name"],
        "yes" if one["drifted"] else "",
        *(None if share is None else percent(share) for share in one["missing"]),
        *(None if one[key] is None else round(one[key], 3) for key in ("psi", "ks")),
        *(one[key] and one[key]["count"] for key in ("new", "vanished")),
    ]
