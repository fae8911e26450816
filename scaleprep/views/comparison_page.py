"""A comparison of two tables as a page."""

from typing import Any

from scaleprep.views import charts, comparisons
from scaleprep.views.charts import Bar, Plot
from scaleprep.views.numerals import label, on_axis, share
from scaleprep.views.pages import rendered


def page(comparison: dict[str, Any]) -> str:
    places = {one["name"]: at for at, one in enumerate(comparison["columns"])}
    cards = [
        one
        | {"place": places[one["name"]], "chart": _chart(one), "medians": _medians(one)}
        | {"remarks": comparisons.remarks(one)}
        for one in comparisons.worst_first(comparison)
    ]
    verdict = comparisons.verdict(comparison).rstrip(".")
    return rendered("comparison", report=comparison, cards=cards, verdict=verdict)


def _chart(column: dict[str, Any]) -> Plot | list[Bar]:
    if drawn := column["histogram"]:
        edges, counts = drawn["edges"], drawn["counts"]
        return charts.histogram(edges, counts, clock=column["clock"], open_ends=drawn["open"])
    values = column["values"] or []
    top = max((max(one["shares"]) for one in values), default=1)
    return [
        Bar(
            label(one["value"]),
            [("before", one["shares"][0] / top), ("c0", one["shares"][1] / top)],
            " → ".join(map(share, one["shares"])),
            paired=True,
        )
        for one in values
    ]


def _medians(column: dict[str, Any]) -> str | None:
    if not column["histogram"]:
        return None
    edges = column["histogram"]["edges"]
    return " → ".join(on_axis(m, edges[-1] - edges[0], column["clock"]) for m in column["medians"])
