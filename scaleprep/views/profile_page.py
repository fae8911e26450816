"""A profile as one page that works offline."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from scaleprep.views import charts
from scaleprep.views.charts import Bar, HeatMap, Plot
from scaleprep.views.fits import plural
from scaleprep.views.numerals import label, number, share
from scaleprep.views.pages import rendered
from scaleprep.views.profile_data import ColumnFigures, Finding, ProfileData
from scaleprep.views.terminal import shown

_MEASURES = {
    "spearman": "Spearman’s ρ",
    "cramers_v": "Cramér’s V",
    "correlation_ratio": "Correlation ratio",
}
_TELLING_COLUMNS = 8


def page(profile: ProfileData) -> str:
    columns, target, matrix = profile["columns"], profile["target"], profile["correlations"]
    classes = [one["label"] for one in target["classes"]] if target else []
    about: dict[str, list[Finding]] = defaultdict(list)
    for finding in profile["findings"]:
        for name in finding["columns"]:
            about[name].append(finding)
    pairs = [
        Bar(
            f"{label(one['a'])} · {label(one['b'])}",
            [("main" if one["value"] > 0 else "c1", abs(one["value"]))],
            f"{one['value']:.2f}",
            _MEASURES.get(one["measure"], one["measure"]),
        )
        for one in profile["relationships"]
    ]
    aim = target["name"] if target else None
    cards = [
        _card(one, profile["rows"], classes, about[one["name"]], one["name"] == aim)
        for one in columns
    ]
    return rendered(
        "profile",
        profile=profile,
        cards=cards,
        places={one["name"]: at for at, one in enumerate(columns)},
        missing_share=sum(one["missing_share"] for one in columns) / max(len(columns), 1),
        legend=charts.class_legend(classes),
        balance=_balance(profile),
        gains=_gains(columns),
        pairs=pairs,
        heat=HeatMap(matrix["columns"], matrix["columns"], matrix["values"]),
    )


def _balance(profile: ProfileData) -> list[Bar]:
    classes = profile["target"]["classes"] if profile["target"] else []
    top = max((one["share"] for one in classes), default=0) or 1
    return [
        Bar(
            label(one["label"]),
            [(f"c{code}", one["share"] / top)],
            f"{one['count']:,} · {share(one['share'])}",
        )
        for code, one in enumerate(classes)
    ]


def _gains(columns: list[ColumnFigures]) -> list[Bar]:
    gains = [(one["information_gain"] or 0, one["name"]) for one in columns]
    best = sorted((one for one in gains if one[0] >= 0.0005), key=lambda one: -one[0])[
        :_TELLING_COLUMNS
    ]
    return [Bar(label(name), [("main", gain / best[0][0])], f"{gain:.3f}") for gain, name in best]


def _card(
    column: ColumnFigures, rows: int, classes: list[str], findings: list[Finding], is_target: bool
) -> dict[str, Any]:
    plot, by_class = _histogram(column), column["by_class"]
    coloured = {}
    if by_class and not plot:
        counts = zip(*by_class["counts"], strict=True)
        coloured = dict(zip(by_class["labels"], counts, strict=False))
    elif is_target:
        coloured = {name: tuple(int(name == one) for one in classes) for name in classes}
    values = _common(column, rows, classes, coloured)
    strip = None
    if (
        classes
        and by_class
        and by_class["labels"]
        and not any(len(bar.parts) > 1 for bar in values)
    ):
        strip = charts.class_strip(by_class["labels"], classes, by_class["counts"])
    figures = list(_figures(column))
    return {**column, "plot": plot, "strip": strip, "bars": values, "figures": figures} | {
        "findings": findings,
        "badges": dict.fromkeys(
            (one["kind"].replace("_", " "), one["severity"]) for one in findings
        ),
    }


def _histogram(column: ColumnFigures) -> Plot | None:
    drawn, stored = column["histogram"], column["type"]
    if not drawn or not drawn["counts"]:
        return None
    clock = None
    if column["kind"] == "time":
        clock = {"time3": "day", "time6": "day", "durat": "span"}.get(stored[:5], "moment")
    return charts.histogram(drawn["edges"], [drawn["counts"]], clock=clock)


def _common(
    column: ColumnFigures, rows: int, classes: list[str], by_class: dict[str, tuple[int, ...]]
) -> list[Bar]:
    bars = []
    for one in column["common"]:
        count, length = one["count"], one["count"] / (column["common"][0]["count"] or 1)
        exact = count == one["at_most"]
        tip = plural(count, "row") if exact else f"{count:,} to {one['at_most']:,} rows"
        parts = [("main", length)]
        own = by_class.get(str(one["value"])) or by_class.get(shown(one["value"]))
        if own and sum(own):
            parts = charts.class_parts(own, length)
            tip += f": {charts.class_shares(classes, own)}"
        bars.append(Bar(label(one["value"]), parts, "≥ " * (not exact) + share(count / rows), tip))
    return bars


def _figures(column: ColumnFigures) -> Iterator[tuple[str, str]]:
    """The most telling first, since the rest are folded away."""

    def marked(key: str, text: str) -> str:
        return "≈ " * (key in column["approximate"]) + text

    yield "Missing", share(column["missing_share"])
    if column["distinct"] is not None:
        yield "Distinct", marked("distinct", f"{column['distinct']:,}")
    if column["information_gain"] is not None:
        yield "Gain, bits", marked("information_gain", f"{column['information_gain']:.3f}")
    if times := column["times"]:
        yield from (("First", times["first"]), ("Last", times["last"]))
    if own := column["numbers"]:
        spread, quantiles = own["max"] - own["min"], own["quantiles"]
        yield "Min", number(own["min"], spread)
        yield "Median", marked("quantiles", number(quantiles["50%"], spread))
        yield "Max", number(own["max"], spread)
        yield from (("Mean", number(own["mean"], spread)), ("Std", number(own["std"])))
        yield from (("Skew", number(own["skew"])), ("Kurtosis", number(own["kurtosis"])))
        for name, value in quantiles.items():
            if name != "50%":
                yield name, marked("quantiles", number(value, spread))
        if own["infinite"]:
            yield "Infinite", f"{own['infinite']:,}"
    if lengths := column["lengths"]:
        yield (
            "Length",
            " to ".join(dict.fromkeys(f"{n:,}" for n in (lengths["min"], lengths["max"]))),
        )
        yield "Mean length", number(lengths["mean"])
    yield from (("Missing rows", f"{column['missing']:,}"), ("Stored as", column["type"]))
