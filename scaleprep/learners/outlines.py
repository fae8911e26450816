"""Histograms to look at, drawn from sketches without another pass."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from scaleprep.kernels import Floats
from scaleprep.summaries import Sketch

_BARS = 32
_TAIL = 0.005


def outline(sketches: Sequence[Sketch]) -> dict[str, Any] | None:
    """Even `edges`, and `counts` between them for each sketch. None if nothing is finite.

    Bars are closed on the right. Far tails would flatten the rest, so the outer bars take them in,
    which `open` says of each end.
    """
    filled = [sketch for sketch in sketches if sketch.finite_ranks]
    if not filled:
        return None
    least, low, high, greatest = np.array([_landmarks(sketch) for sketch in filled]).T
    start, stop = float(low.min()), float(high.max())
    reach = stop / 2 - start / 2 or math.inf
    start = float(least.min()) if start - float(least.min()) <= reach else start
    stop = float(greatest.max()) if float(greatest.max()) - stop <= reach else stop
    whole = not any(np.modf(sketch.finite_values)[0].any() for sketch in filled)
    edges = _edges(start, stop, whole and max(-start, stop) < 2**50)
    return {
        "edges": edges.tolist(),
        "counts": [_counts(sketch, edges).tolist() for sketch in sketches],
        "open": [bool(least.min() < edges[0]), bool(greatest.max() > edges[-1])],
    }


def _landmarks(sketch: Sketch) -> Floats:
    finite = sketch.finite_ranks
    tail = int(len(finite) * _TAIL)
    inner, _ = sketch.nearest(np.array([finite[tail], finite[-1 - tail]]))
    ends = sketch.finite_values[[0, -1]]
    return np.sort(np.concatenate([ends, inner.clip(*ends)])).astype(float)


def _edges(start: float, stop: float, whole: bool) -> Floats:
    if whole:
        step = math.ceil((stop - start + 1) / (_BARS * 1.5))
        return start - 0.5 + step * np.arange(math.ceil((stop - start + 1) / step) + 1.0)
    shares = np.linspace(0, 1, _BARS + 1)
    edges = np.unique((start * (1 - shares) + stop * shares).clip(start, stop))
    return edges if len(edges) > 1 else np.array([start, stop])


def _counts(sketch: Sketch, edges: Floats) -> Any:
    finite = sketch.finite_ranks
    fewest, most = counts_upto(sketch, edges[1:-1])
    return np.diff([finite.start - 1, *(fewest + most) // 2, finite.stop - 1])


def counts_upto(sketch: Sketch, points: Any) -> tuple[Any, Any]:
    """The fewest and the most values that can be no greater than each point."""
    at = sketch.values.searchsorted(points, "right")
    return np.append(0, sketch.upto)[at], np.append(sketch.below, sketch.count)[at]
