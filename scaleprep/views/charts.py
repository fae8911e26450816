"""The geometry of charts. The macros in templates/charts.html turn these into inline SVG.

A plot is 100 units high and 10 wide for each bar, and is stretched to fit.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import Literal

from scaleprep.views.numerals import label, number, on_axis, share

MOST_CLASSES = 20
_LEAST_HEIGHT = 1.5


@dataclass(frozen=True)
class Plot:
    """Bars side by side."""

    description: str
    layers: list[tuple[str, str]]
    """Each a CSS class and a path."""
    ticks: list[tuple[float, str]]
    """Labels, at percentages of the width."""
    tips: list[str]
    """What each bar says when it is pointed at."""
    size: Literal["strip", "small", "large"] = "small"


@dataclass(frozen=True)
class Bar:
    """A labelled row, whose parts are a CSS class and a share of the full length."""

    label: str
    parts: Sequence[tuple[str, float]]
    figure: str
    tip: str = ""
    paired: bool = False
    """The parts lie one above the other, and not end to end."""

    @property
    def spans(self) -> list[tuple[str, float, float]]:
        lengths = [100 * max(length, 0) for _, length in self.parts]
        starts = [0.0] * len(lengths) if self.paired else accumulate(lengths, initial=0.0)
        return [
            (style, round(start, 1), max(round(length, 1), 0.5))
            for (style, _), start, length in zip(self.parts, starts, lengths, strict=False)
            if length
        ]


@dataclass(frozen=True)
class HeatMap:
    rows: Sequence[str]
    columns: Sequence[str]
    values: Sequence[Sequence[float | None]]
    """From -1 to 1."""


@dataclass(frozen=True)
class Picture:
    """A chart with a title."""

    title: str
    chart: Plot | HeatMap | list[Bar]
    caption: str = ""
    legend: Sequence[tuple[str, str]] = field(default=(), kw_only=True)
    wide: bool = field(default=False, kw_only=True)


def histogram(
    edges: Sequence[float],
    series: Sequence[Sequence[int]],
    *,
    clock: str | None = None,
    open_ends: Sequence[bool] = (False, False),
    cuts: Iterable[float] = (),
    style: str = "main",
) -> Plot:
    """One series, or two that are overlaid as shares. The edges are even."""
    spread, bars = edges[-1] - edges[0], len(edges) - 1
    shares = [[count / (sum(own) or 1) for count in own] for own in series]
    top = max(map(max, shares)) or 1
    first, *second = ([one / top for one in own] for own in shares)
    layers = [("before" if second else style, _bars(first))]
    layers += [("after", _steps(own)) for own in second]
    places = {round(bars * _place(cut, edges) / 10, 1) for cut in cuts if spread}
    if lines := "".join(f"M{x:g} 0V100" for x in sorted(places) if 0 <= x <= 10 * bars):
        layers.append(("cut", lines))
    if len(series) == 1:
        amounts = [f"{n:,} ({share(part)})" for n, part in zip(series[0], shares[0], strict=True)]
    else:
        amounts = [" → ".join(map(share, both)) for both in zip(*shares, strict=True)]
    names = _bin_names(edges, clock, open_ends)
    ends = [on_axis(edge, spread, clock) for edge in (edges[0], edges[-1])]
    tips = [f"{name}: {amount}" for name, amount in zip(names, amounts, strict=True)]
    ticks = [(50.0, names[0])] if bars == 1 else None if clock else _round_ticks(edges)
    ticks = ticks or [(0, ends[0]), (100, ends[1])]
    return Plot(f"Histogram from {ends[0]} to {ends[1]}", layers, ticks, tips)


def _place(value: float, edges: Sequence[float]) -> float:
    """A percentage of the width. Halves do not overflow."""
    return 100 * ((value / 2 - edges[0] / 2) / (edges[-1] / 2 - edges[0] / 2 or 1))


def _bin_names(edges: Sequence[float], clock: str | None, open_ends: Sequence[bool]) -> list[str]:
    spread, pairs = edges[-1] - edges[0], list(pairwise(edges))
    if clock is None and spread and all(edge % 1 == 0.5 for edge in edges):
        pairs = [(int(low + 0.5), int(high - 0.5)) for low, high in pairs]
    ends = [[on_axis(edge, spread, clock) for edge in pair] for pair in pairs]
    names = [low if low == high else f"{low} to {high}" for low, high in ends]
    if open_ends[0]:
        names[0] = f"up to {ends[0][1]}"
    if open_ends[1]:
        names[-1] = "all values" if open_ends[0] and len(names) == 1 else f"from {ends[-1][0]}"
    return names


def _round_ticks(edges: Sequence[float]) -> list[tuple[float, str]] | None:
    """None if round numbers would be too long to fit side by side."""
    spread = edges[-1] - edges[0]
    if not 1e-300 < spread < 1e300 or abs(edges[0]) > 1e9 * spread:
        return None
    unit = 10.0 ** math.floor(math.log10(spread / 5))
    step = next(unit * times for times in (1, 2, 5, 10) if spread / (unit * times) <= 5.5)
    step = max(step, 1) if all(edge % 1 == 0.5 for edge in edges) else step
    values = [step * n for n in range(math.ceil(edges[0] / step), math.floor(edges[-1] / step) + 1)]
    ticks = [(round(_place(value, edges), 1), number(value, spread)) for value in values]
    ticks = ticks if sum(len(text) for _, text in ticks) <= 26 else ticks[::2]
    return ticks if len(ticks) > 1 and sum(len(text) for _, text in ticks) <= 26 else None


def _bars(heights: Sequence[float], floors: Sequence[float] | None = None) -> str:
    """Whatever is not zero can be seen."""
    least = _LEAST_HEIGHT if floors is None else 0
    return "".join(
        f"M{10 * at + 0.5:g} {100 - 100 * (floors[at] if floors else 0):.3g}h9"
        f"v-{max(round(100 * height, 1), least):g}h-9z"
        for at, height in enumerate(heights)
        if height > 0
    )


def _steps(heights: Sequence[float]) -> str:
    return f"M0 100{''.join(f'V{100 - 100 * height:.1f}h10' for height in heights)}V100"


def class_strip(
    labels: Sequence[str], classes: Sequence[str], counts: Sequence[Sequence[int]]
) -> Plot:
    """A full bar for each label, divided among the classes. `counts` has a row for each class."""
    totals = [sum(own) or 1 for own in zip(*counts, strict=True)]
    floors, layers = [0.0] * len(labels), []
    for code, own in enumerate(counts):
        shares = [count / total for count, total in zip(own, totals, strict=True)]
        layers.append((f"c{code}", _bars(shares, floors)))
        floors = [min(floor + part, 1) for floor, part in zip(floors, shares, strict=True)]
    names = list(map(label, labels))
    by_label = zip(names, zip(*counts, strict=True), strict=True)
    tips = [f"{name}: {class_shares(classes, own)}" for name, own in by_label]
    ends = [name if len(name) <= 19 else f"{name[:17]}…" for name in (names[0], names[-1])]
    ticks = [(0.0, ends[0]), (100.0, ends[1])][: len(names)]
    return Plot("Shares of the classes", layers, ticks, tips, "strip")


def class_shares(classes: Sequence[str], counts: Sequence[int]) -> str:
    """The commonest three."""
    order = sorted(range(len(counts)), key=lambda at: -counts[at])[:3]
    said = (f"{label(classes[at])} {share(counts[at] / sum(counts))}" for at in order if counts[at])
    return ", ".join(said) or "no rows"


def class_parts(counts: Sequence[int], length: float) -> list[tuple[str, float]]:
    return [(f"c{code}", length * count / (sum(counts) or 1)) for code, count in enumerate(counts)]


def class_legend(classes: Iterable[object]) -> list[tuple[str, str]]:
    return [(f"c{code}", label(name)) for code, name in enumerate(classes)]


def scree(shares: Sequence[float]) -> Plot:
    """Each component's share of the variance as a bar, the first at full height, and their sum."""
    totals, count = list(accumulate(shares)), len(shares)
    heights = [one / (shares[0] or 1) for one in shares]
    line = "L".join(f"{10 * at + 5} {100 - 100 * total:.1f}" for at, total in enumerate(totals))
    layers = [("rule", f"M0 0H{10 * count}M0 50H{10 * count}"), ("main", _bars(heights))]
    layers += [("trace", f"M{line}"), ("dots", f"M{line.replace('L', 'h0M')}h0")]
    ticks = [(100 * (at + 0.5) / count, f"pc{at + 1}") for at in range(0, count, -(-count // 6))]
    tips = [f"pc{at + 1}: {share(shares[at])}, in all {share(totals[at])}" for at in range(count)]
    return Plot("Scree plot", layers, ticks, tips, "large")
