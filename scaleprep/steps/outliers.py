"""Finding values far from the rest."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from fractions import Fraction
from functools import partial
from statistics import NormalDist
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from scaleprep import arrays, hashing
from scaleprep.engine.plan import Operation
from scaleprep.errors import ScaleprepError
from scaleprep.formats.conform import converted
from scaleprep.learners.quantiles import finite_quantiles
from scaleprep.models.strays import Improbable, Judge, Sample, Sparse, Unclustered
from scaleprep.schema import Column
from scaleprep.steps.base import Step
from scaleprep.steps.chain import ALL, Context, Learned
from scaleprep.summaries import Learner, Moments, Ranks, Sketch
from scaleprep.validation import at_least, within

_EFFECTS = {"flag": "flagged", "clip": "clipped", "missing": "made_missing", "drop": "dropped"}
_JUDGES: dict[str, type[Judge]] = {
    "probability": Improbable,
    "density": Sparse,
    "cluster": Unclustered,
}
_MOST_NEIGHBORS = 2_500


@dataclass(eq=False, repr=False)
class Outliers(Step):
    """Flag, clip, blank or drop values far from the rest. Columns with no spread are spared.

    Args:
        method: "iqr" puts bounds `factor` interquartile ranges beyond each column's quartiles, and
            "zscore" puts them `factor` standard deviations from its mean. The others judge whole
            rows: "probability" by a fitted normal distribution, "density" by the share of rows
            within a radius, and "cluster" by the distance from k-means clusters.
        factor: How far out the bounds are, or a radius that is not given.
        probability: The share of the fitted distribution that is far enough out.
        multivariate: Whether "probability" fits one distribution to all the columns, or bounds to
            each. By default it fits one, unless the action is "clip" or "missing".
        radius: For "density" and "cluster". By default it is learned.
        share: For "density", a row is an outlier if at most this share of the rows is within the
            radius. For "cluster", a cluster with at most this share does not count.
        k: How many clusters.
        standardize: Measure distances, and the radius, in standard deviations of each column.
        rows: How many rows "density" and "cluster" sample.
        seed: Another number gives another sample.
        action: "flag" adds one boolean column, true where a row is an outlier or holds one.
            "clip" moves values to the bound, and "missing" removes them. "drop" removes their
            rows from the training view; `transform` leaves all rows as they are.
        name: The name of the flag column.
        columns: Names or a selector. The default is all numeric columns.

    >>> clip = Outliers("iqr", action="clip")
    >>> clip.fit_transform({"x": [1, 2, 3, 4, 99]}).to_arrow()["x"].to_pylist(), clip.bounds_
    ([1, 2, 3, 4, 10], {'x': (-4, 10)})
    >>> line = {"x": [*range(30), 5], "y": [*range(30), 25]}
    >>> Outliers("probability").fit_transform(line).to_arrow()["outlier"].to_pylist().index(True)
    30
    """

    method: Literal["iqr", "zscore", "probability", "density", "cluster"] = "iqr"
    _: KW_ONLY
    factor: float = 3.0
    action: Literal["flag", "clip", "missing", "drop"] = "flag"
    name: str = "outlier"
    probability: float = 0.001
    multivariate: bool | None = None
    radius: float | None = None
    share: float = 0.01
    k: int = 8
    standardize: bool = True
    rows: int = 10_000
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= self.factor < math.inf:
            raise ScaleprepError(f"In Outliers, factor must be 0 or more, not {self.factor}.")
        if not 0 < self.probability < 1:
            raise ScaleprepError(f"probability must be between 0 and 1, not {self.probability}.")
        if self.radius is not None and not 0 <= self.radius < math.inf:
            raise ScaleprepError(f"In Outliers, radius must be 0 or more, not {self.radius}.")
        if not 0 <= self.share < 1:
            raise ScaleprepError(f"share must be 0 or more and below 1, not {self.share}.")
        within("k", self.k, 1, 1_000)
        within("rows", self.rows, 10, 1_000_000)
        at_least("seed", self.seed, 0)
        if self.method == "density" and self.share * self.rows > _MOST_NEIGHBORS:
            raise ScaleprepError(
                f"share times rows can be at most {_MOST_NEIGHBORS:,}. Lower either."
            )
        if self.multivariate is not None and self.method != "probability":
            raise ScaleprepError("Outliers takes multivariate only with the method 'probability'.")
        if self.radius is not None and not self.random:
            raise ScaleprepError("Outliers takes a radius only with 'density' or 'cluster'.")
        if self._judges_rows and self.action in ("clip", "missing"):
            raise ScaleprepError(
                f"Outliers({self.method!r}) judges whole rows, so it cannot tell which value to "
                "change. Use the action 'flag' or 'drop'."
            )

    @property
    def random(self) -> bool:  # type: ignore[override]
        return self.method in ("density", "cluster")

    @property
    def only_reads(self) -> bool:  # type: ignore[override]
        return self.action == "drop"

    @property
    def iterates(self) -> bool:
        return False

    @property
    def _judges_rows(self) -> bool:
        if self.method == "probability" and self.multivariate is None:
            return self.action in ("flag", "drop")
        return self.random or bool(self.multivariate)

    @property
    def bounds_(self) -> dict[str, tuple[float, float]]:
        """The least and the greatest value that is not an outlier, unless whole rows are judged."""
        each = {} if self._judges_rows else self._each("bounds")
        return {name: (low, high) for name, (low, high) in each.items()}

    @property
    def radius_(self) -> float | None:
        """The radius of "density", or the widest of "cluster"."""
        radius: float | None = self._chain.links[0].learned.get(ALL, {}).get("radius")
        return radius if self.random else None

    def learn_all(self, columns: Sequence[Column], context: Context) -> Learner[dict[str, Learned]]:
        if not (self._judges_rows and columns):
            return (yield from super().learn_all(columns, context))
        names, spared = [column.name for column in columns], {"effect": {"left_alone": True}}
        judge: Judge
        if self.method == "probability":
            judge = yield from Improbable.of(names, self.probability)
            return {ALL: {"judge": judge} if judge.space.names else spared}
        salt = hashing.salt(self.seed, "outliers", context.draws)
        sample = yield from Sample.of(names, self.rows, self.standardize, salt)
        if not sample.space.names:
            return {ALL: spared}
        if self.method == "density":
            judge = Sparse.of(sample, self.share, self.factor, self.radius)
            return {ALL: {"judge": judge, "radius": judge.radius}}
        judge = Unclustered.of(sample, self.k, self.share, self.factor, self.radius, salt)
        return {ALL: {"judge": judge, "radius": float(judge.radii.max())}}

    def stored(self, learned: Learned) -> Learned:
        return learned | ({"judge": learned["judge"].to_plain()} if "judge" in learned else {})

    def restored(self, stored: Learned) -> Learned:
        if "judge" not in stored:
            return stored
        return stored | {"judge": _JUDGES[self.method].from_plain(stored["judge"])}

    def shown(self, learned: Learned) -> dict[str, Any]:
        used = {"columns": learned["judge"].space.names} if "judge" in learned else {}
        return used | {key: one for key, one in super().shown(learned).items() if key != "judge"}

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
        factor = self.factor
        if self.method == "probability":
            factor = -NormalDist().inv_cdf(self.probability / 2)
        reach = spread * (int(factor) if float(factor).is_integer() else factor)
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
        function = None
        if learned and not self._judges_rows:
            function = partial(_rows, [learned[name] for name in names], drops)
        elif learned:
            judge = learned[ALL].get("judge")
            names = tuple(judge.space.names) if judge else names[:1]
            function = partial(_whole_rows, judge, drops)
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


def _whole_rows(judge: Judge | None, inverted: bool, *columns: pa.Array) -> list[pa.Array]:
    found = judge.flags(columns) if judge else np.zeros(len(columns[0]), bool)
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
        clipped = numbers.clip(low, high, out=arrays.allocate(len(numbers), numbers.dtype))
    return arrays.wrap(clipped, arrays.validity(values))
