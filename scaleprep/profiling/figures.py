"""One column's figures as plain data."""

import math

import numpy as np

from scaleprep import arrays
from scaleprep.arrays import Numbers
from scaleprep.kernels import Floats
from scaleprep.learners.domains import tick_of
from scaleprep.learners.quantiles import ranks_of
from scaleprep.profiling.survey import SHARES, Surveyed, plain
from scaleprep.schema import value_type
from scaleprep.summaries import Measures, Sketch
from scaleprep.views.profile_data import ColumnFigures, Histogram, NumberFigures

_BINS = 20


def column_figures(one: Surveyed) -> ColumnFigures:
    common, variety = one.commonest, one.variety
    each = zip(plain(common.values), common.at_least.tolist(), common.at_most.tolist(), strict=True)
    figures: ColumnFigures = {
        "name": one.name,
        "kind": one.column.kind,
        "type": str(value_type(one.column.type)),
        "missing": one.missing,
        "missing_share": one.missing / max(one.rows, 1),
        "distinct": one.distinct if variety else None,
        "common": [{"value": value, "count": low, "at_most": high} for value, low, high in each],
        "numbers": None,
        "histogram": None,
        "lengths": None,
        "times": None,
        "by_class": None,
        "information_gain": None,
        "approximate": [],
    }
    if variety and not one.is_exact:
        figures["approximate"].append("distinct")
        if one.cells is not None and len(one.cells) < one.rows:
            figures["approximate"].append("common")
    if variety and variety.lengths:
        least, most, total = variety.lengths
        figures["lengths"] = {"min": least, "mean": total / one.present, "max": most}
    if one.sketch and one.measures and one.quantiles is not None:
        _add_distribution(figures, one, one.sketch, one.measures, one.quantiles)
    return figures


def _add_distribution(
    figures: ColumnFigures, one: Surveyed, sketch: Sketch, measures: Measures, quantiles: Numbers
) -> None:
    stored, ends, finite = value_type(one.column.type), sketch.finite_values, sketch.finite_ranks
    edges = _edges(ends, quantiles)
    figures["histogram"], bin_error = _histogram(sketch, edges, tick_of(stored))
    figures["approximate"] += ["histogram"] * (bin_error > 0)
    if one.column.kind == "time":
        first, last = plain(arrays.wrap(ends[[0, -1]]).view(stored))
        figures["times"] = {"first": first, "last": last}
        return
    error = int(sketch.nearest(ranks_of(SHARES, len(finite)) + finite[0] - 1)[1].max())
    figures["approximate"] += ["quantiles"] * (error > 0)
    low, high, *values = plain(arrays.wrap(np.append(ends[[0, -1]], quantiles)))
    numbers: NumberFigures = {
        "mean": _finite(measures.mean),
        "std": _finite(measures.std(1)),
        "skew": _finite(measures.skew),
        "kurtosis": _finite(measures.kurtosis),
        "min": low,
        "max": high,
        "quantiles": {f"{share:.0%}": value for share, value in zip(SHARES, values, strict=True)},
        "rank_error": max(error, bin_error) / len(finite),
        "infinite": int(measures.infinite),
    }
    figures["numbers"] = numbers


def _finite(number: float) -> float | None:
    return float(number) if math.isfinite(number) else None


def _edges(values: Numbers, quantiles: Numbers) -> Floats:
    """Bins over all the values, unless a few are so far out that the rest would share one."""
    low, high = float(values[0]), float(values[-1])
    for tail in range(3):
        inner, outer = float(quantiles[tail]), float(quantiles[-1 - tail])
        half = outer / 2 - inner / 2
        rest = float(quantiles[-3]) / 2 - float(quantiles[2]) / 2
        if half and (tail == 2 or not rest or half / 200 < rest):
            reach = half * (1, 2, 6)[tail]
            low, high = max(low, inner - reach), min(high, outer + reach)
            break
    if low == high:
        return np.array([low, high])
    if max(-low, high) < 2**52 and (values.dtype.kind != "f" or not np.modf(values)[0].any()):
        # Each bin takes equally many whole numbers, or their counts would seem to have teeth.
        first, span = math.ceil(low), math.floor(high) - math.ceil(low) + 1
        width = 1 if span <= 31 else -(-span // _BINS)
        return first - 0.5 + width * np.arange(-(-span // width) + 1.0)
    edges = 2 * (low / 2 + (high / 2 - low / 2) / _BINS * np.arange(_BINS))
    return np.unique(np.clip(np.append(edges, [low, high]), low, high))


def _histogram(sketch: Sketch, edges: Floats, tick: float) -> tuple[Histogram, int]:
    """Also the most values that can be on the wrong side of an edge."""
    values, finite = sketch.values.astype(float), sketch.finite_ranks
    places = np.append(values.searchsorted(edges[:-1]), values.searchsorted(edges[-1], "right"))
    fewest, most = np.append(0, sketch.upto)[places], np.append(sketch.below, sketch.count)[places]
    under = (fewest + most) // 2
    histogram: Histogram = {
        "edges": (edges * tick).tolist(),
        "counts": np.diff(under).tolist(),
        "below": int(under[0]) - (finite[0] - 1),
        "above": finite[-1] - int(under[-1]),
    }
    return histogram, int((most - under).max())
