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
        | {"place": places[one["name"]], "charts": _charts(one), "medians": _medians(one)}
        | {"remarks": comparisons.remarks(one)}
        for one in comparisons.worst_first(comparison)
    ]
    verdict = comparisons.verdict(comparison).rstrip(".")
    return rendered("comparison", report=comparison, cards=cards, verdict=verdict)


def _charts(column: dict[str, Any]) -> list[tuple[str, Plot | list[Bar]]]:
    """One of both sides or, if they cannot be compared, one of each."""
    if column["apart"] is None:
        return [("", _chart(column, ["before", "main"]))]
    sides = zip(("In a", "In b"), column["apart"], ("before", "main"), strict=True)
    return [(title, _chart(own, [style])) for title, own, style in sides if own]


def _chart(figures: dict[str, Any], styles: list[str]) -> Plot | list[Bar]:
    if drawn := figures.get("histogram"):
        options = {"clock": figures["clock"], "open_ends": drawn["open"], "style": styles[0]}
        return charts.histogram(drawn["edges"], drawn["counts"], **options)
    values = figures.get("values") or []
    top = max((max(one["shares"]) for one in values), default=1)
    return [
        Bar(
            label(one["value"]),
            [(style, part / top) for style, part in zip(styles, one["shares"], strict=True)],
            " → ".join(map(share, one["shares"])),
            paired=len(styles) > 1,
        )
        for one in values
    ]


def _medians(column: dict[str, Any]) -> str | None:
    if not column["histogram"]:
        return None
    edges = column["histogram"]["edges"]
    spread, clock = edges[-1] - edges[0], column["clock"]
    return " → ".join(
        one if isinstance(one, str) else on_axis(one, spread, clock) for one in column["medians"]
    )
