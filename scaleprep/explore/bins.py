"""Histograms."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from numbers import Integral
from typing import Literal

import numpy as np
import pyarrow as pa

from scaleprep import arrays
from scaleprep.arrays import Numbers
from scaleprep.block import Block
from scaleprep.dataset import Data, read
from scaleprep.engine.planner import learn
from scaleprep.errors import ScaleprepError
from scaleprep.explore.numbers import chosen_columns
from scaleprep.kernels import Floats
from scaleprep.learners.quantiles import MOST_BINS, quantile_cuts, width_cuts
from scaleprep.summaries import Learner, Ranks, Sketch, Summary
from scaleprep.validation import checked


def histogram(
    data: Data,
    column: str,
    bins: int | Sequence[float] = 10,
    *,
    method: Literal["width", "frequency"] = "width",
) -> pa.Table:
    """A row for each bin: its edges `low` and `high`, and its values' exact `count` and `mean`.

    Bins are closed on the right, as those of `Discretize` are, and the first also holds its low
    edge. Missing and infinite values are in no bin, nor are values beyond the edges given.

    Args:
        data: A Dataset, or anything that `read` takes.
        column: A numeric column.
        bins: How many bins, or their rising edges, of which the outer ones may be infinite.
        method: Bins of equal "width" or equal "frequency". Ties give fewer of the latter.

    >>> histogram({"x": [0, 1, 5, 8, None]}, "x", 2).to_pydict()
    {'low': [0.0, 4.0], 'high': [4.0, 8.0], 'count': [2, 2], 'mean': [0.5, 6.5]}
    """
    method = checked("histogram", "method", method, Literal["width", "frequency"])
    asked = _checked_bins(bins)
    data = read(data)
    chosen_columns(data, [column], ("numeric",))
    edges, (counts, sums) = learn(data._plan, _histogram(column, asked, method))
    means = _anchors(edges) + sums / np.maximum(counts, 1)
    return pa.table(
        {
            "low": arrays.wrap(edges[:-1]),
            "high": arrays.wrap(edges[1:]),
            "count": arrays.wrap(counts.astype(np.int64)),
            "mean": arrays.wrap(means, arrays.bitmap(counts > 0)),
        }
    )


def _checked_bins(bins: object) -> int | Numbers:
    if isinstance(bins, Integral) and 1 <= int(bins) <= MOST_BINS:
        return int(bins)
    edges = np.array(bins if isinstance(bins, Sequence | np.ndarray) else [], object)
    numbers = edges.ndim == 1 and all(isinstance(edge, int | float | np.number) for edge in edges)
    if not (
        numbers and 2 <= len(edges) <= MOST_BINS + 1 and all(a < b for a, b in pairwise(edges))
    ):
        raise ScaleprepError(
            f"bins must be a number from 1 to {MOST_BINS:,}, or that many bins' edges in rising "
            "order, such as [0, 10, 100]."
        )
    exact = np.array(edges.tolist())
    return exact.astype(float) if exact.dtype == object else exact


def _histogram(column: str, bins: int | Numbers, method: str) -> Learner[tuple[Numbers, Floats]]:
    if isinstance(bins, int):
        sketch: Sketch = yield Ranks(column)
        if not len(known := sketch.finite_values):
            return np.empty(0), np.empty((2, 0))
        cutter = width_cuts if method == "width" else quantile_cuts
        cuts = (yield from cutter(column, bins)) if bins > 1 else known[:0]
        bins = np.concatenate([known[:1], cuts, known[-1:]])
    return bins, (yield _Binned(column, bins))


def _anchors(edges: Numbers) -> Floats:
    """The point of each bin nearest zero. Sums taken from there lose no digits to an offset."""
    anchors: Floats = np.clip(0.0, edges[:-1], edges[1:])
    return anchors


@dataclass(frozen=True, eq=False)
class _Binned(Summary[Floats, Floats]):
    column: str
    edges: Numbers

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)

    def empty(self) -> Floats:
        return np.zeros((2, len(self.edges) - 1))

    @np.errstate(all="ignore")
    def update(self, state: Floats, block: Block) -> Floats:
        numbers, edges = arrays.view(block[self.column].drop_null()), self.edges
        inside = (numbers >= edges[0]) & (numbers <= edges[-1]) & np.isfinite(numbers)
        numbers = numbers if inside.all() else numbers[inside]
        codes = arrays.bin_codes(numbers, edges[1:-1]).astype(np.intp)
        state[0] += np.bincount(codes, minlength=len(edges) - 1)
        state[1] += np.bincount(codes, numbers - _anchors(edges)[codes], len(edges) - 1)
        return state

    def merge(self, left: Floats, right: Floats) -> Floats:
        return left + right

    def finish(self, state: Floats) -> Floats:
        return state
