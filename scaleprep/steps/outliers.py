"""Finding values far from the rest."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from fractions import Fraction
from functools import partial
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from scaleprep import arrays
from scaleprep.engine.plan import Operation
from scaleprep.errors import ScaleprepError
from scaleprep.formats.conform import converted
from scaleprep.learners.quantiles import finite_quantiles
from scaleprep.schema import Column
from scaleprep.steps.base import Step
from scaleprep.steps.chain import Learned
from scaleprep.summaries import Learner, Moments, Ranks, Sketch

_EFFECTS = {"flag": "flagged", "clip": "clipped", "missing": "made_missing", "drop": "dropped"}


@dataclass(eq=False, repr=False)
class Outliers(Step):
    """Flag, clip, blank or drop values beyond learned bounds. Columns with no spread are spared.

    Args:
        method: "iqr" puts the bounds `factor` interquartile ranges beyond the quartiles, and
            "zscore" puts them `factor` standard deviations from the mean.
        factor: How far out the bounds are.
        action: "flag" adds one boolean column, true where any of the columns is out of bounds.
            "clip" moves values to the bound, and "missing" removes them. "drop" removes their
            rows from the training view; `transform` leaves all rows as they are.
        name: The name of the flag column.
        columns: Names or a selector. The default is all numeric columns.

    >>> clip = Outliers("iqr", action="clip")
    >>> clip.fit_transform({"x": [1, 2, 3, 4, 99]}).to_arrow()["x"].to_pylist(), clip.bounds_
    ([1, 2, 3, 4, 10], {'x': (-4, 10)})
    """

    method: Literal["iqr", "zscore"] = "iqr"
    _: KW_ONLY
    factor: float = 3.0
    action: Literal["flag", "clip", "missing", "drop"] = "flag"
    name: str = "outlier"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= self.factor < math.inf:
            raise ScaleprepError(f"In Outliers, factor must be 0 or more, not {self.factor}.")

    @property
    def bounds_(self) -> dict[str, tuple[float, float]]:
        """The least and the greatest value that is not an outlier, for each column."""
        return {name: (low, high) for name, (low, high) in self._each("bounds").items()}

    def learn(self, column: Column) -> Learner[Learned]:
        sketch: Sketch
        if self.method == "iqr":
            quartiles = yield from finite_quantiles(column.name, [0.25, 0.75])
            sketch = quartiles.sketch
            lower, upper = quartiles.values.tolist() or (0, 0)
            spread = upper - lower
        else:
            moments, sketch = yield [Moments(column.name), Ranks(column.name)]
            lower = upper = float(moments.mean)
            spread = float(moments.std(0)) if moments.count else 0
            if pa.types.is_integer(column.type) and moments.is_huge:
                lower = upper = moments.exact_mean
        if not spread:
            return {"bounds": [-math.inf, math.inf], "effect": {"left_alone": True}}
        reach = spread * (int(self.factor) if float(self.factor).is_integer() else self.factor)
        low, high = lower - reach, upper + reach
        ends = sketch.values[[0, -1]].tolist()
        if isinstance(ends[0], int) and max(map(abs, ends)) > arrays.EXACT_IN_FLOAT:
            # Floats would round these, and clipping must not make the column float.
            low, high = math.floor(lower - Fraction(reach)), math.ceil(upper + Fraction(reach))
        fewest, most = (count / sketch.rows for count in sketch.count_outside(low, high))
        effect = {_EFFECTS[self.action]: (fewest + most) / 2, "margin": (most - fewest) / 2}
        return {"bounds": [low, high], "effect": effect}

    def operations(
        self, columns: Sequence[Column], learned: Mapping[str, Learned] | None, training: bool
    ) -> list[Operation]:
        if self.action in ("clip", "missing"):
            return super().operations(columns, learned, training)
        if not columns or (self.action == "drop" and not training):
            return []
        names, drops = tuple(column.name for column in columns), self.action == "drop"
        function = partial(_rows, [learned[name] for name in names], drops) if learned else None
        flag = Column(self.name, pa.bool_(), "boolean", complete=True)
        return [Operation(names, () if drops else (flag,), function, adds=True, filters=drops)]

    def outputs(self, column: Column, learned: Learned | None) -> list[Column]:
        return [
            replace(column, nullable=True, complete=False) if self.action == "missing" else column
        ]

    def apply(self, learned: Learned, values: pa.Array) -> Sequence[pa.Array]:
        low, high = learned["bounds"]
        if (low, high) == (-math.inf, math.inf):
            return [arrays.as_numbers(values) if pa.types.is_null(values.type) else values]
        if self.action == "clip":
            return [_clipped(arrays.as_numbers(values), low, high)]
        nothing = pa.nulls(1, values.type)[0]
        return [pc.if_else(arrays.wrap(_outside(learned, values)), nothing, values)]

    def carries(self) -> tuple[type, ...]:
        return (Ranks,) if self.action == "clip" else ()

    def carry(self, learned: Learned, column: Column, result: Any) -> Any:
        return result.mapped(lambda values: self.apply(learned, values)[0])


def _outside(learned: Learned, values: pa.Array) -> NDArray[np.bool_]:
    (low, high), numbers = learned["bounds"], arrays.view(values)
    with np.errstate(all="ignore"):
        outside: NDArray[np.bool_] = (numbers < low) | (numbers > high)
    return outside & arrays.flags(values.is_valid()) if values.null_count else outside


def _rows(learned: list[Learned], inverted: bool, *columns: pa.Array) -> list[pa.Array]:
    found = np.zeros(len(columns[0]), bool)
    for bounds, values in zip(learned, columns, strict=True):
        found |= _outside(bounds, values)
    return [arrays.wrap(found ^ inverted)]


def _clipped(values: pa.Array, low: float, high: float) -> pa.Array:
    """Integers stay integers if the bounds are whole."""
    if pa.types.is_integer(values.type):
        limits = np.iinfo(arrays.view(values).dtype)
        inner = max(low, limits.min), min(high, limits.max)
        if inner[0] <= inner[1] and all(bound == int(bound) for bound in inner):
            low, high = map(int, inner)
        else:
            values = converted(values, Column("", pa.float64(), "numeric"))
    numbers = arrays.view(values)
    with np.errstate(all="ignore"):
        clipped = np.clip(numbers, low, high, out=arrays.allocate(len(numbers), numbers.dtype))
    return arrays.wrap(clipped, arrays.validity(values))
