"""Pictures of what steps learned, and of rankings."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from scaleprep.kernels import Floats
from scaleprep.views import charts
from scaleprep.views.charts import Bar, HeatMap, Picture
from scaleprep.views.fits import plural
from scaleprep.views.numerals import label, number, share

_MOST_COMPONENTS = 50
_LOADED_COMPONENTS = 8
_LOADED_COLUMNS = 15


def cuts_on_histogram(name: str, cuts: Sequence[float], outline: Mapping[str, Any]) -> Picture:
    edges = outline["edges"]
    # A cut at a whole number belongs after that number's bar.
    whole = all(edge % 1 == 0.5 for edge in edges)
    places = [cut // 1 + 0.5 if whole else cut for cut in cuts]
    plot = charts.histogram(edges, outline["counts"], open_ends=outline["open"], cuts=places)
    beyond = sum(not edges[0] <= place <= edges[-1] for place in places)
    unseen = f", with {plural(beyond, 'cut')} beyond the chart" * bool(beyond)
    return Picture(name, plot, plural(len(cuts) + 1, "bin") + unseen)


def classes_in_bins(name: str, cuts: Sequence[float], table: Mapping[str, Any]) -> Picture:
    spread = min(np.diff(cuts), default=0)
    ends = [number(cut, spread) for cut in cuts]
    names = [*(f"≤ {end}" for end in ends), f"> {ends[-1]}" if ends else "all"]
    top, classes = max(map(sum, table["counts"])) or 1, table["classes"]
    bars = [
        Bar(
            one, charts.class_parts(n, sum(n) / top), f"{sum(n):,}", charts.class_shares(classes, n)
        )
        for one, n in zip(names, table["counts"], strict=True)
    ]
    return Picture(name, bars, "Rows in each bin", legend=charts.class_legend(classes))


def components(names: Sequence[str], shares: Floats, vectors: Floats) -> list[Picture]:
    first = vectors[:_LOADED_COMPONENTS]
    heaviest = np.argsort(-(shares[: len(first)] @ first**2), kind="stable")[:_LOADED_COLUMNS]
    loadings = HeatMap(
        [names[at] for at in heaviest],
        [f"pc{at + 1}" for at in range(len(first))],
        first[:, heaviest].T.tolist(),
    )
    kept = (
        f"{share(round(shares.sum(), 9))} of the variance is in {plural(len(shares), 'component')}."
    )
    kept += f" The first {_MOST_COMPONENTS} are drawn." * (len(shares) > _MOST_COMPONENTS)
    legend = [
        ("main", f"each, from {share(round(shares[0], 9))} down"),
        ("c1", "running total, of 100%"),
    ]
    some = f"The {len(heaviest)} heaviest of {len(names):,} columns" * (len(heaviest) < len(names))
    plot = charts.scree(shares[:_MOST_COMPONENTS].round(9).tolist())
    return [
        Picture("Variance explained", plot, kept, legend=legend, wide=True),
        Picture("Loadings", loadings, some, wide=True),
    ]


def scores(ranking: Sequence[Mapping[str, Any]], kept: Collection[str] | None = None) -> Picture:
    top = max((row["score"] or 0 for row in ranking), default=0)
    bars = [
        Bar(
            label(row["column"]) + (f" ({row['note']})" if row["note"] else ""),
            [("main" if kept is None or row["column"] in kept else "before", length)],
            number(row["score"]),
        )
        for row in ranking
        for length in [(row["score"] or 0) / top if top > 0 else 0]
    ]
    legend = [] if kept is None else [("main", "kept"), ("before", "dropped")]
    return Picture("Scores", bars, legend=legend, wide=True)
