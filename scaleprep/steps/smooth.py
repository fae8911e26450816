"""Taking the noise out of numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from scaleprep import arrays
from scaleprep.arrays import Numbers
from scaleprep.engine.plan import Operation
from scaleprep.errors import ScaleprepError
from scaleprep.kernels import groups as k
from scaleprep.kernels.hashes import Codes
from scaleprep.learners.normal import Normal, normal_of
from scaleprep.learners.quantiles import (
    MOST_BINS,
    allowed_error,
    quantile_cuts,
    values_at,
    width_cuts,
)
from scaleprep.schema import Column, Spelling, holds_numbers
from scaleprep.steps.base import Step
from scaleprep.steps.chain import Context, Learned
from scaleprep.steps.predictors import predictors_of
from scaleprep.summaries import Learner, Ranks, Sketch
from scaleprep.summaries.grouped import Extents, Grouped, GroupExtents
from scaleprep.validation import within


@dataclass(eq=False, repr=False)
class Smooth(Step):
    """Replace numbers by a value of their bin, or by a regression. Gaps and infinities stay.

    Args:
        method: "means" and "medians" give each value that of its bin. "boundaries" gives it the
            nearer of the bin's least and greatest value, or on a tie the least. "regression"
            gives it its least-squares fit to the predictors.
        bins: How many bins to aim for.
        binning: "quantile" or "width", as in `Discretize`.
        predictors: For "regression", columns to fit to, which are themselves left as they are.
            By default each column is fitted to all other numeric ones, but never to the target.
        columns: Names or a selector. The default is all numeric columns.

    >>> prices = {"price": [4, 8, 15, 21, 21, 24, 25, 28, 34]}
    >>> Smooth("means", bins=3).fit_transform(prices).to_arrow()["price"].to_pylist()
    [9.0, 9.0, 9.0, 22.0, 22.0, 22.0, 29.0, 29.0, 29.0]
    >>> Smooth("boundaries", bins=3).fit_transform(prices).to_arrow()["price"].to_pylist()
    [4, 4, 15, 21, 21, 24, 25, 25, 34]
    """

    method: Literal["means", "medians", "boundaries", "regression"] = "means"
    _: KW_ONLY
    bins: int = 10
    binning: Literal["quantile", "width"] = "quantile"
    predictors: str | list[str] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        within("bins", self.bins, 2, MOST_BINS)
        if self.predictors is not None and self.method != "regression":
            raise ScaleprepError("Smooth takes predictors only with the method 'regression'.")

    @property
    def waits(self) -> bool:  # type: ignore[override]
        return self.method == "regression"

    @property
    def iterates(self) -> bool:
        return self.method != "regression"

    @property
    def cuts_(self) -> dict[str, Numbers]:
        """The upper end of every bin but the last, for each column."""
        return {name: cuts.copy() for name, cuts in self._found("cuts").items()}

    @property
    def values_(self) -> dict[str, Numbers]:
        """Each bin's mean or median, or a row of its two boundaries, for each column."""
        return {name: values.copy() for name, values in self._found("values").items()}

    @property
    def coefficients_(self) -> dict[str, dict[str, float]]:
        """For each column that is smoothed by regression, the weight of each predictor."""
        return {name: dict(weights) for name, weights in self._found("weights").items()}

    @property
    def intercepts_(self) -> dict[str, float]:
        """For each column that is smoothed by regression, its fit where all predictors are 0."""
        return self._found("intercept")

    def _found(self, key: str) -> dict[str, Any]:
        return {name: one[key] for name, one in self._chain.links[0].learned.items() if key in one}

    def learn_all(self, columns: Sequence[Column], context: Context) -> Learner[dict[str, Learned]]:
        if self.method != "regression" or not columns:
            return (yield from super().learn_all(columns, context))
        names = [column.name for column in columns]
        given = predictors_of(self.predictors, context, ("numeric",), ("boolean", "ordinal"))
        for column in given:
            if not holds_numbers(column.type):
                raise ScaleprepError(f"The predictor {column.name!r} is not numbers. Encode it.")
        inputs = [column.name for column in given]
        if len({*names, *inputs}) < 2 or not inputs:
            raise ScaleprepError(
                f"There is no other numeric column to fit {names[0]!r} to. Name one in "
                "predictors=, or smooth by bins."
            )
        normal = yield from normal_of(list(dict.fromkeys([*names, *inputs])))
        spared = inputs if self.predictors is not None else []
        return {name: _regression(normal, name, [] if name in spared else inputs) for name in names}

    def learn(self, column: Column) -> Learner[Learned]:
        name, learner = column.name, quantile_cuts if self.binning == "quantile" else width_cuts
        cuts = yield from learner(name, self.bins)
        sketch: Sketch = yield Ranks(name)
        if not sketch.finite_ranks:
            return {"effect": {"left_alone": True}}
        bins = Grouped(name, (name,), partial(_bins, cuts), len(cuts) + 1)
        extents: Extents = yield GroupExtents(bins)
        # An empty bin is joined to the next, so that every value has somewhere to go.
        (used,) = np.nonzero(extents.counts)
        counts = extents.counts[used]
        ends = arrays.from_order_keys(extents.cells[used, k.LEAST :], sketch.values.dtype)
        if self.method == "means":
            values = extents.means[used]
            if not np.isfinite(values).all():
                raise ScaleprepError(f"The values of {name!r} are too large to add. Use 'medians'.")
        elif self.method == "boundaries":
            values = ends
        else:
            ranks = sketch.finite_ranks[0] + np.cumsum(counts) - counts + (counts - 1) // 2
            allowed = min(allowed_error(int(counts.sum())), int(counts.min()) // 100)
            values = yield from values_at(name, sketch, ranks, allowed)
        effect = {"bins_lost": self.bins - len(used)}
        return {"cuts": cuts[used[:-1]], "values": values, "effect": effect}

    def apply(self, learned: Learned, values: pa.Array) -> Sequence[pa.Array]:
        values = arrays.as_numbers(values)
        if "values" not in learned:
            return [values]
        numbers, table = arrays.view(values), learned["values"]
        codes = arrays.bin_codes(numbers, learned["cuts"]).astype(np.intp)
        if self.method == "boundaries":
            lows, highs = (end.take(codes) for end in table.T)
            smoothed = np.where(_nearer_the_top(numbers, lows, highs), highs, lows)
        else:
            smoothed = table.take(codes)
        if numbers.dtype.kind == "f":
            smoothed = smoothed.astype(numbers.dtype, copy=False)
            np.copyto(smoothed, numbers, where=~np.isfinite(numbers))
        return [arrays.wrap(smoothed, arrays.validity(values))]

    def operations(
        self, columns: Sequence[Column], learned: Mapping[str, Learned] | None, training: bool
    ) -> list[Operation]:
        if self.method != "regression" or learned is None:
            return super().operations(columns, learned, training)
        fits = {c.name: learned[c.name] for c in columns if "weights" in learned[c.name]}
        inputs = tuple(dict.fromkeys([*fits, *self.consults(learned)]))
        outputs = tuple(replace(c, spelling=Spelling()) for c in columns if c.name in fits)
        return [Operation(inputs, outputs, partial(_fitted, fits, inputs))] if fits else []

    def consults(self, learned: Mapping[str, Learned]) -> Sequence[str]:
        return [name for one in learned.values() for name in one.get("weights", ())]

    def shown(self, learned: Learned) -> dict[str, Any]:
        if "weights" in learned:
            return {"intercept": learned["intercept"], "weights": list(learned["weights"].values())}
        return {"values": learned["values"].ravel().tolist()} if "values" in learned else {}


def _bins(cuts: Numbers, columns: list[pa.Array]) -> Codes:
    return arrays.bin_codes(arrays.view(columns[0]), cuts).astype(np.int32)


@np.errstate(all="ignore")
def _nearer_the_top(numbers: Numbers, lows: Numbers, highs: Numbers) -> Numbers:
    inside = np.clip(numbers, lows, highs)
    below, above = inside - lows, highs - inside
    if below.dtype.kind == "f":
        # 0.2 is as far from 0.1 as from 0.3, whatever their last bits say.
        rounding = np.finfo(below.dtype).eps * np.maximum(np.abs(lows), np.abs(highs))
        return np.asarray((below - above > 2 * rounding) | (above == 0))
    unsigned = f"u{below.itemsize}"  # A difference of integers may wrap.
    return np.asarray(below.view(unsigned) > above.view(unsigned))


def _regression(normal: Normal, name: str, predictors: list[str]) -> Learned:
    others = [at for at, other in enumerate(normal.names) if other != name and other in predictors]
    if name not in normal.names or not others:
        return {"effect": {"left_alone": True}}
    own = normal.names.index(name)
    among, towards = normal.correlations[np.ix_(others, others)], normal.correlations[others, own]
    standard = np.linalg.lstsq(among, towards, rcond=1e-10)[0]
    weights = standard * normal.deviations[own] / normal.deviations[others]
    return {
        "weights": {normal.names[at]: float(w) for at, w in zip(others, weights, strict=True)},
        "intercept": float(normal.means[own] - weights @ normal.means[others]),
        "effect": {"of_variance_kept": float(standard @ towards)},
    }


@np.errstate(all="ignore")
def _fitted(fits: dict[str, Learned], names: Sequence[str], *columns: pa.Array) -> list[pa.Array]:
    """A value stays as it is if a predictor is missing."""
    cells = dict(zip(names, map(arrays.as_numbers, columns), strict=True))
    numbers, results = {name: arrays.floats(own) for name, own in cells.items()}, []
    for name, fit in fits.items():
        total = np.full(len(numbers[name]), fit["intercept"])
        for other, weight in fit["weights"].items():
            total += weight * numbers[other]
        np.copyto(total, numbers[name], where=~(np.isfinite(total) & np.isfinite(numbers[name])))
        results.append(arrays.wrap(total, arrays.validity(cells[name])))
    return results
