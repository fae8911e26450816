"""Comparing two tables, and deciding what counts as drift."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import pyarrow as pa

from scaleprep.dataset import Data, Dataset, read
from scaleprep.drift import chance, measures
from scaleprep.drift.alike import read_alike
from scaleprep.drift.sides import Seen, family, surveyed
from scaleprep.engine.planner import learn
from scaleprep.errors import ScaleprepError, listing
from scaleprep.schema import Column, is_text, value_type
from scaleprep.selectors import Columns, as_selector
from scaleprep.validation import checked
from scaleprep.views import comparisons
from scaleprep.views.fits import percent, plural
from scaleprep.views.reports import PagedReport

_TESTS_OF_A_COLUMN = 4
_FIGURES = ("psi", "ks", "ks_error", "p_value", "medians", "histogram", "values", "new", "vanished")


@dataclass(frozen=True)
class _Thresholds:
    max_psi: float
    max_ks: float
    max_missing: float
    max_new: float
    significance: float

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if not checked("compare", name, value, float) >= 0:
                raise ScaleprepError(f"{name} must be 0 or more, not {value}.")
        if not 0 < self.significance < 1:
            raise ScaleprepError(f"significance must be between 0 and 1, not {self.significance}.")


@dataclass(frozen=True, repr=False)
class Comparison(PagedReport):
    """What `compare` found. It has `to_dict()` and `write(path)`, and shows itself."""

    @property
    def drifted(self) -> bool:
        """Whether anything is past its threshold."""
        return bool(self.data["drifted"])

    def _page(self) -> str:
        from scaleprep.views.comparison_page import page

        return page(self.data)


def compare(
    a: Data,
    b: Data,
    *,
    columns: Columns | None = None,
    ignore: Columns | None = None,
    max_psi: float = 0.2,
    max_ks: float = 0.1,
    max_missing: float = 0.05,
    max_new: float = 0.01,
    significance: float = 0.01,
) -> Comparison:
    """How `b` differs from `a`: in its columns, missing shares, distributions and categories.

    A difference is drift if it is past its threshold and too large to be chance. Time moves on,
    so the distribution of dates counts only if `columns` names them.

    Args:
        a: The reference: a Dataset, or anything that `read` takes.
        b: The new data, or `a` after a pipeline.
        columns: Names or a selector. The default is every column of either table.
        ignore: Columns to leave out, such as serial numbers.
        max_psi: The greatest population stability index that is no drift.
        max_ks: The same for the Kolmogorov-Smirnov distance, which is within 0.002.
        max_missing: The same for the change in a column's missing share.
        max_new: The same for the share of rows in new or vanished categories, beyond chance.
        significance: How often two samples of one distribution may raise any alarm.

    >>> report = compare({"x": list(range(100))}, {"x": list(range(50, 150))})
    >>> report.drifted, round(report.to_dict()["columns"][0]["ks"], 6)
    (True, 0.5)
    >>> compare({"x": [1, 2, 3]}, {"x": [4, 5, 6]}).drifted
    False
    """
    limits = _Thresholds(max_psi, max_ks, max_missing, max_new, significance)
    tables = read(a), read(b)
    names = _chosen(tables, columns, ignore)
    *alike, notes = read_alike(*tables, names)
    (rows_a, before), (rows_b, after) = (
        learn(one._plan, surveyed([one.schema[name] for name in names if name in one.schema]))
        for one in alike
    )
    unlikely = significance / (_TESTS_OF_A_COLUMN * max(len(before.keys() & after.keys()), 1))
    named = {} if columns is None else as_selector(columns).named
    found = []
    for name in names:
        one = _measured(name, before.get(name), after.get(name))
        one["note"] = one["note"] or notes.get(name)
        reasons = list(_reasons(one, limits, unlikely, name in named))
        found.append(one | {"drifted": bool(reasons), "reasons": reasons})
    emptied = (rows_a == 0) != (rows_b == 0)
    data = {
        "drifted": emptied or any(one["drifted"] for one in found),
        "sources": [str(one._reader) if one._reader.files else None for one in tables],
        "rows": [rows_a, rows_b],
        "thresholds": {name: float(value) for name, value in asdict(limits).items()},
        "columns": found,
    }
    return Comparison(comparisons.text(data), data, [*tables[0]._files, *tables[1]._files])


def _chosen(tables: tuple[Dataset, ...], columns: Any, ignore: Any) -> list[str]:
    header = [Column(name, pa.null(), "other") for one in tables for name in one._names]

    def picked(given: Any) -> set[str]:
        selector = as_selector(given)
        selector.check_names(header)
        return {c.name for one in tables for c in one.schema.values() if selector.matches(c)}

    left_out = set() if ignore is None else picked(ignore)
    names = dict.fromkeys(column.name for column in header)
    wanted = names.keys() if columns is None else picked(columns)
    if chosen := [name for name in names if name in wanted and name not in left_out]:
        return chosen
    raise ScaleprepError("No column is left to compare. Choose more in columns=, or ignore fewer.")


def _measured(name: str, a: Seen | None, b: Seen | None) -> dict[str, Any]:
    """Pairs are lists of two: the first for `a`, the second for `b`."""
    sides = (a, b)
    found: dict[str, Any] = {
        "name": name,
        "change": "added" if a is None else "removed" if b is None else _change(a, b),
        "kinds": [one and one.column.kind for one in sides],
        "types": [one and str(value_type(one.column.type)) for one in sides],
        "missing": [one.missing / one.rows if one and one.rows else None for one in sides],
        "missing_p_value": None,
        "clock": None,
        "apart": None,
        "note": next((one.column.doubt for one in sides if one and one.column.doubt), None),
    } | dict.fromkeys(_FIGURES)
    if a and b:
        found["missing_p_value"] = chance.of_shares(a.missing, a.rows, b.missing, b.rows)
    if not (a and a.present and b and b.present) or found["change"] == "kind":
        return found | {"apart": [measures.alone(one) for one in sides]}
    if a.sketch and b.sketch:
        return found | measures.of_numbers(a, b) | {"clock": measures.clock(a.column.type)}
    if a.tally and b.tally and all(one.rows > one.missing for one in (a.tally, b.tally)):
        return found | measures.of_categories(a.tally, b.tally)
    return found


def _change(a: Seen, b: Seen) -> str | None:
    """A change of "kind" if the values cannot be compared, or of "type" if they still can."""
    if not (a.present and b.present):  # The kind of an empty column of a text file is a guess.
        return None
    first, second = a.column, b.column
    stored = value_type(first.type), value_type(second.type)
    if family(first) != family(second) or measures.clock(stored[0]) != measures.clock(stored[1]):
        return "kind"
    if first.kind != second.kind and (
        family(first) != "categories" or "items" in (first.kind, second.kind)
    ):
        return "kind"
    if a.tally and b.tally and not measures.common_type(a.tally.values.type, b.tally.values.type):
        return "kind"
    same = stored[0] == stored[1] or all(map(is_text, stored))
    return None if same and first.kind == second.kind else "type"


def _reasons(
    one: dict[str, Any], limits: _Thresholds, unlikely: float, named: bool
) -> Iterator[str]:
    if one["change"] in ("added", "removed"):
        yield f"The column was {one['change']}."
        return
    if one["change"] == "kind":
        was, now = map("{} ({})".format, one["kinds"], one["types"])
        yield f"It was {was}, and is now {now}."
    was, now = one["missing"]
    if one["missing_p_value"] < unlikely and abs(now - was) > limits.max_missing:
        yield f"Missing values went from {percent(was)} to {percent(now)}."
    if one["psi"] is not None and one["p_value"] < unlikely and (named or one["clock"] != "moment"):
        past = [
            f"{name.upper()} {one[name]:.3g} is above {limit:g}"
            for name, limit in (("psi", limits.max_psi), ("ks", limits.max_ks))
            if one[name] is not None and one[name] > limit
        ]
        if past:
            yield f"The distribution moved: {', and '.join(past)}."
    for word, tense in (("new", "now"), ("vanished", "before")):
        own = one[word]
        if (
            own
            and own["p_value"] < unlikely
            and own["share"] - own["expected_share"] > limits.max_new
        ):
            examples = listing(value["value"] for value in own["values"][:3])
            yield (
                f"{plural(own['count'], f'{word} value')}, in {percent(own['share'])} of rows "
                f"{tense}: {examples}{', ...' * (own['count'] > 3)}"
            )
