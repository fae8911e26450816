"""Values at given ranks, within a guaranteed error or exactly."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from scaleprep import arrays
from scaleprep.arrays import Numbers
from scaleprep.kernels import Ints
from scaleprep.summaries import Learner, Ranks, Sketch, Zoom
from scaleprep.summaries.sketch import EXACT_VALUES

MOST_BINS = 10_000


def allowed_error(count: int) -> int:
    """Ranks by which an answer may be off: 0.1%, less one for rounding the rank itself."""
    return 0 if count <= EXACT_VALUES else count // 1000 - 1


def ranks_of(shares: Sequence[float] | Numbers, count: int) -> Ints:
    """The ranks that NumPy's `inverted_cdf` takes."""
    ranks: Ints = np.clip(np.ceil(np.asarray(shares) * count), 1, count).astype(np.int64)
    return ranks


def values_at(column: str, sketch: Sketch, ranks: Ints, allowed: int) -> Learner[Numbers]:
    """Answer from the sketch where it is good enough, and zoom in where it is not."""
    answers = np.empty(len(ranks), sketch.values.dtype)
    unanswered = np.arange(len(ranks))
    while True:
        answers[unanswered], errors = sketch.nearest(ranks[unanswered])
        unanswered = unanswered[errors > allowed]
        if not len(unanswered):
            return answers
        under, over = sketch.around(ranks[unanswered])
        sketch = yield Zoom.between(column, sketch.values[under], sketch.values[over])


@dataclass(frozen=True)
class Spread:
    """Quantiles of the finite values, which are all that a step may learn from."""

    values: Numbers
    sketch: Sketch


def finite_quantiles(column: str, shares: Sequence[float]) -> Learner[Spread]:
    """The values are empty if nothing is finite."""
    sketch: Sketch = yield Ranks(column)
    count = len(sketch.finite_ranks)
    ranks = ranks_of(shares, count) if count else np.empty(0, np.int64)
    return Spread((yield from _finite_values_at(column, sketch, ranks)), sketch)


def _finite_values_at(column: str, sketch: Sketch, ranks: Ints) -> Learner[Numbers]:
    finite = sketch.finite_ranks
    if not finite:
        return sketch.values[:0]
    values = yield from values_at(column, sketch, ranks + finite[0] - 1, allowed_error(len(finite)))
    clipped: Numbers = np.clip(values, sketch.finite_values[0], sketch.finite_values[-1])
    return clipped


def quantile_cuts(column: str, bins: int) -> Learner[Numbers]:
    """The upper ends of bins of equal frequency, without repeats and without the last bin's."""
    sketch: Sketch = yield Ranks(column)
    count, known = len(sketch.finite_ranks), sketch.finite_values
    if len(known) < 2:
        return known[:0]
    ranks = np.array([-(-i * count // bins) for i in range(1, bins)], np.int64)
    cuts = np.unique((yield from _finite_values_at(column, sketch, ranks)))
    if cuts[0] < known[-1]:
        below_top: Numbers = cuts[cuts < known[-1]]
        return below_top
    # Nearly every value is the greatest. Those that are not still get a bin of their own.
    top = int(sketch.values.searchsorted(known[-1]))
    if sketch.below[top] != sketch.upto[top - 1]:
        sketch = yield Zoom.between(column, known[-1:], known[-1:])
    return sketch.finite_values[-2:-1]


def bin_labels(cuts: Iterable[object]) -> tuple[str, ...]:
    """Cuts are spelt in full, so that a label says exactly which values it holds."""
    edges = ["-inf", *(str(cut).removesuffix(".0") for cut in cuts), "inf"]
    return tuple(f"({a}, {b}{')' if b == 'inf' else ']'}" for a, b in pairwise(edges))


def width_cuts(column: str, bins: int) -> Learner[Numbers]:
    sketch: Sketch = yield Ranks(column)
    known = sketch.finite_values
    if len(known) < 2:
        return np.empty(0)
    low, high = known[0].item(), known[-1].item()
    if isinstance(low, int) and max(-low, high) > arrays.EXACT_IN_FLOAT:
        whole = {low + i * (high - low) // bins for i in range(1, bins)}
        return np.array(sorted(whole), known.dtype)
    cuts = np.unique(2 * (low / 2 + (high / 2 - low / 2) / bins * np.arange(1, bins)))
    below_top: Numbers = cuts[cuts < high]
    return below_top
