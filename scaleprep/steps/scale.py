"""Bringing columns to a common scale."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from scaleprep import arrays
from scaleprep.dataset import Data, Dataset, read
from scaleprep.engine.plan import Operation
from scaleprep.errors import ScaleprepError
from scaleprep.kernels import Floats
from scaleprep.kernels.encoding import interpolate
from scaleprep.learners.quantiles import finite_quantiles
from scaleprep.schema import Column, holds_numbers, require_columns
from scaleprep.steps.base import Step
from scaleprep.steps.chain import Learned, accepted
from scaleprep.summaries import Learner, Measures, Moments, Ranks, Sketch

MOST_KNOTS = 1001


@dataclass(eq=False, repr=False)
class Scale(Step):
    """Subtract a center and divide by a scale. With no spread the scale is 1, so constants give 0.

    Args:
        method: "standard" takes the mean and the standard deviation (dividing by n), "minmax" the
            least value and the range, and "robust" the median and the interquartile range.
            "quantile" instead gives each value's share of the ranks, from 0 to 1.
        columns: Names or a selector. The default is all numeric columns.

    >>> scale = Scale("standard")
    >>> scale.fit_transform({"x": [2, 4, None]}).to_arrow()["x"].to_pylist()
    [-1.0, 1.0, None]
    >>> scale.centers_, scale.scales_
    ({'x': 3.0}, {'x': 1.0})
    """

    method: Literal["standard", "minmax", "robust", "quantile"] = "standard"

    other_kinds = ("boolean", "ordinal")

    @property
    def centers_(self) -> dict[str, float]:
        """What is subtracted from each column."""
        return self._each("center") if self.method != "quantile" else {}

    @property
    def scales_(self) -> dict[str, float]:
        """What each column is then divided by."""
        return self._each("scale") if self.method != "quantile" else {}

    @property
    def quantiles_(self) -> dict[str, Floats]:
        """For "quantile", each column's values at evenly spaced ranks."""
        return self._each("quantiles") if self.method == "quantile" else {}

    def takes(self, column: Column) -> bool:
        return super().takes(column) and holds_numbers(column.type)

    def learn(self, column: Column) -> Learner[Learned]:
        if self.method == "quantile":
            return (yield from _even_quantiles(column.name))
        rest = 0.0
        if self.method == "standard":
            moments: Measures = yield Moments(column.name)
            center, scale = (float(moments.mean), moments.std(0)) if moments.count else (0.0, 0.0)
            if pa.types.is_integer(column.type) and moments.is_huge:
                center, rest = math.floor(moments.exact_mean), float(moments.exact_mean % 1)
        else:
            shares = [0, 0, 1] if self.method == "minmax" else [0.25, 0.5, 0.75]
            spread = yield from finite_quantiles(column.name, shares)
            low, center, high = spread.values.tolist() or (0.0, 0.0, 0.0)
            scale = high - low
        _require_finite(column.name, scale)
        learned = {
            "center": center,
            "scale": float(scale) or 1.0,
            "effect": {"no_spread": not scale},
        }
        return learned | ({"center_fraction": rest} if rest else {})

    def outputs(self, column: Column, learned: Learned | None) -> list[Column]:
        return [replace(column, kind="numeric", levels=None)]

    def apply(self, learned: Learned, values: pa.Array) -> Sequence[pa.Array]:
        if self.method == "quantile":
            return [_like(_shares(learned["knots"], arrays.floats(values)), values)]
        numbers, center = arrays.view(values), learned["center"]
        out = arrays.allocate(len(numbers), np.float64)
        with np.errstate(all="ignore"):
            if numbers.dtype.kind in "iu" and numbers.itemsize == 8:
                # Floats cannot tell large integers apart, so subtract the high and low bits apart.
                base = int(center) >> 12 << 12 if abs(center) > arrays.EXACT_IN_FLOAT else 0
                numbers, center = (
                    ((numbers >> 12 << 12) - float(base)) + (numbers & 4095),
                    center - base + learned.get("center_fraction", 0),
                )
            np.subtract(numbers, float(center), out=out, dtype=np.float64)
            out /= learned["scale"]
        return [_like(out, values)]

    def carries(self) -> tuple[type, ...]:
        return (Ranks,) if self.method == "quantile" else (Ranks, Moments)

    def stored(self, learned: Learned) -> Learned:
        return {key: value for key, value in learned.items() if key != "knots"}

    def restored(self, stored: Learned) -> Learned:
        if self.method != "quantile":
            return stored
        quantiles = np.sort(np.asarray(stored["quantiles"], np.float64).ravel())
        if not 0 < len(quantiles) <= MOST_KNOTS or not np.isfinite(quantiles).all():
            raise ValueError("the quantiles are not a short list of numbers")
        return stored | {"knots": _knots(quantiles)}

    def shown(self, learned: Learned) -> dict[str, Any]:
        if self.method != "quantile":
            return super().shown(learned)
        quantiles = learned["quantiles"].tolist()
        return {
            "min": quantiles[0],
            "median": quantiles[(len(quantiles) - 1) // 2],
            "max": quantiles[-1],
        }

    def carry(self, learned: Learned, column: Column, result: Any) -> Any:
        if not isinstance(result, Measures):
            return result.mapped(lambda values: self.apply(learned, values)[0])
        # Rounding to 32 bits, or of an integer center, would show in the moments.
        exact = column.type != pa.float32() and abs(learned["center"]) < arrays.EXACT_IN_FLOAT
        return result.scaled(learned["center"], learned["scale"]) if exact else None

    def inverse_transform(self, data: Data) -> Dataset:
        """Bring scaled columns back to their own units.

        >>> scale = Scale("minmax").fit({"x": [10, 30]})
        >>> scale.inverse_transform({"x": [0.5]}).to_arrow()["x"].to_pylist()
        [20.0]
        """
        data, learned = read(data), self._chain.links[0].learned
        require_columns(learned, data._names)
        operations = (
            Operation((name,), (accepted(self, data.schema[name]),), partial(_unscaled, one))
            for name, one in learned.items()
        )
        return data._with(data._plan.then(operations))


def _require_finite(name: str, scale: float) -> None:
    if not math.isfinite(scale):
        raise ScaleprepError(
            f"The range of {name!r} is too wide for a float. List its extreme values in "
            "missing=, or clip them first."
        )


def _even_quantiles(name: str) -> Learner[Learned]:
    sketch: Sketch = yield Ranks(name)
    quantiles = np.zeros(1)
    if count := len(sketch.finite_ranks):
        ranks = np.linspace(1, count, min(count, MOST_KNOTS)).round()
        spread = yield from finite_quantiles(name, ((ranks - 0.5) / count).tolist())
        quantiles = np.sort(spread.values.astype(np.float64))
    width = float(quantiles[-1]) - float(quantiles[0])
    _require_finite(name, width)
    return {"quantiles": quantiles, "knots": _knots(quantiles), "effect": {"no_spread": not width}}


def _knots(quantiles: Floats) -> Floats:
    """What `interpolate` takes. Ties get the middle of their shares, but the ends get 0 and 1."""
    values, firsts, counts = np.unique(quantiles, return_index=True, return_counts=True)
    shares = np.linspace(0, 1, len(quantiles))
    before, after = shares[firsts], shares[firsts + counts - 1]
    middle = (before + after) / 2
    middle[-1], middle[0] = 1, 0
    return np.column_stack([values, before, middle, after])


def _shares(knots: Floats, numbers: Floats) -> Floats:
    out, below = (
        arrays.allocate(len(numbers), np.float64),
        arrays.bin_codes(numbers, knots[:, 0].copy()),
    )
    interpolate(numbers, below, knots, out)
    return out


def _unscaled(learned: Learned, values: pa.Array) -> list[pa.Array]:
    if (quantiles := learned.get("quantiles")) is not None:
        shares = arrays.floats(values)
        numbers = np.interp(shares, np.linspace(0, 1, len(quantiles)), quantiles)
        return [_like(np.where(np.isnan(shares), np.nan, numbers), values)]
    with np.errstate(all="ignore"):
        return [_like(arrays.floats(values) * learned["scale"] + float(learned["center"]), values)]


def _like(numbers: arrays.Numbers, values: pa.Array) -> pa.Array:
    """The result with the input's nulls, and in 32 bits if the input was."""
    result = arrays.wrap(numbers, arrays.validity(values))
    return result.cast(values.type, safe=False) if values.type == pa.float32() else result
