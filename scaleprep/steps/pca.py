"""Principal components."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial, reduce
from typing import Any, Literal, Self

import numpy as np
import pyarrow as pa

from scaleprep import arrays, hashing
from scaleprep.dataset import Data, Dataset, read
from scaleprep.engine.plan import Operation, Plan
from scaleprep.engine.planner import learn
from scaleprep.errors import ScaleprepError
from scaleprep.kernels import Floats
from scaleprep.learners import components
from scaleprep.schema import Column, Schema, require_columns
from scaleprep.steps.base import MatrixStep
from scaleprep.steps.chain import ALL, Context, Learned, Link, accepted
from scaleprep.summaries import Learner
from scaleprep.summaries.base import asking
from scaleprep.summaries.matrices import Scatter, finite_matrix
from scaleprep.views import pictures
from scaleprep.views.charts import Picture

EXACT_COLUMNS = 2_000
MOST_EXACT_COLUMNS = 10_000


@dataclass(eq=False, repr=False)
class PCA(MatrixStep):
    """Replace columns by their principal components `pc1`, `pc2`, …, the largest first.

    Args:
        components: How many to keep. The default is all.
        variance: Keep the fewest that hold this share of the variance.
        standardize: Divide each column by its standard deviation first.
        whiten: Scale each component to a variance of 1.
        solver: "exact" takes one pass. "randomized" takes several, in less memory, and "auto"
            chooses it for more than 2,000 columns.
        seed: The randomised solver's start.
        columns: Names or a selector. The default is all numeric columns.

    >>> pca = PCA(1).fit({"x": [1, 2, 3], "y": [2, 4, 6]})
    >>> pca.explained_variance_ratio_.round(6), pca.loadings_["y"].round(4)
    (array([1.]), array([0.7071]))
    """

    components: int | None = None
    variance: float | None = None
    standardize: bool = True
    _: KW_ONLY
    whiten: bool = False
    solver: Literal["auto", "exact", "randomized"] = "auto"
    seed: int = 0

    def __post_init__(self) -> None:
        if isinstance(self.components, float) and 0 < self.components < 1:
            raise ScaleprepError(f"In PCA, a share is given as variance={self.components}.")
        super().__post_init__()
        if self.components is not None and self.variance is not None:
            raise ScaleprepError("PCA takes either components or variance. Leave one out.")
        if self.components is not None and self.components < 1:
            raise ScaleprepError(f"In PCA, components must be at least 1, not {self.components}.")
        if self.variance is not None and not 0 < self.variance <= 1:
            raise ScaleprepError(f"In PCA, variance must be a share up to 1, not {self.variance}.")

    @property
    def components_(self) -> Floats:
        """A unit vector for each component, over `columns_`. Its largest entry is positive."""
        return self._array("components").reshape(-1, len(self.columns_))

    @property
    def loadings_(self) -> dict[str, Floats]:
        """Each column's entry in each component."""
        return dict(zip(self.columns_, self.components_.T, strict=True))

    @property
    def explained_variance_(self) -> Floats:
        """Each component's variance, dividing by n - 1."""
        return self._array("variances")

    @property
    def explained_variance_ratio_(self) -> Floats:
        """Each component's share of the variance of all columns."""
        return self._array("variances") / float(self._learned["total"] or 1)

    @property
    def mean_(self) -> Floats:
        """What is subtracted from each of `columns_`."""
        return self._array("pivot") + self._array("offset")

    @property
    def scale_(self) -> Floats:
        """What each is then divided by."""
        return self._array("scales")

    @property
    def iterates(self) -> bool:
        return self.solver == "randomized"

    def _array(self, key: str) -> Floats:
        return arrays.view(self._learned[key]).copy()

    def learn_together(self, names: tuple[str, ...], context: Context) -> Learner[Learned]:
        arguments = names, self.standardize, self.components, self.variance
        if self._is_exact(len(names)):
            found = yield from components.exact(*arguments)
        else:
            salt = hashing.salt(self.seed, "pca", 0)
            found = yield from components.randomized(*arguments, salt)
        scatter, kept = found.scatter, float(found.variances.sum() / (found.total or 1))
        numbers = {"pivot": scatter.pivot, "offset": scatter.offset, "products": scatter.products}
        numbers |= {
            "scales": found.scales,
            "variances": found.variances,
            "components": found.vectors,
        }
        learned = {key: arrays.wrap(values.ravel()) for key, values in numbers.items()}
        effect = {"of_variance_kept": kept, "residual": found.residual}
        return learned | {"rows": scatter.rows, "total": found.total, "effect": effect}

    def _is_exact(self, width: int) -> bool:
        if (self.components or 0) > width:
            raise ScaleprepError(
                f"{width:,} columns cannot give {self.components:,} components. Ask for fewer."
            )
        if self.solver == "exact" and width > MOST_EXACT_COLUMNS:
            raise ScaleprepError(
                f"The exact solver takes at most {MOST_EXACT_COLUMNS:,} columns. Set solver='auto'."
            )
        if self.solver == "exact" or (self.solver == "auto" and width <= EXACT_COLUMNS):
            return True
        if self.variance is None and not 0 < (self.components or 0) <= components.MOST_SOLVED:
            raise ScaleprepError(
                f"With {width:,} columns, PCA uses its randomised solver, which needs variance= or "
                f"components= of at most {components.MOST_SOLVED}. Give one, or set solver='exact'."
            )
        return False

    def operation(self, names: tuple[str, ...], learned: Learned | None) -> Operation:
        if learned is None:
            return Operation(
                names, (Column("pc", pa.float64(), "numeric", pending=True),), None, True
            )
        pivot, offset, scales, vectors, spreads = self._parts(learned, len(names))
        weights = vectors / scales * np.divide(1, spreads, out=0 * spreads, where=spreads > 0)
        function = partial(_mapped, names, pivot, weights, -(weights @ offset))
        return Operation(names, _numbers(_pcs(len(vectors))), function, consumes=True)

    def _parts(self, learned: Learned, width: int) -> tuple[Floats, ...]:
        """The pivot, offset, scales and vectors, and what each component is divided by."""
        keys = ("pivot", "offset", "scales", "components", "variances")
        pivot, offset, scales, vectors, variances = (arrays.view(learned[key]) for key in keys)
        spreads = np.sqrt(variances) if self.whiten else np.ones(len(variances))
        return pivot, offset, scales, vectors.reshape(-1, width), spreads[:, None]

    def inverse_transform(self, data: Data) -> Dataset:
        """Replace the components by the columns that they stand for, as nearly as they can.

        >>> pca = PCA().fit({"x": [1, 2, 4], "y": [5, 3, 4]})
        >>> pca.inverse_transform(pca.transform({"x": [2], "y": [7]})).to_pandas().round(6).values
        array([[2., 7.]])
        """
        data = read(data)
        pivot, offset, scales, vectors, spreads = self._parts(self._learned, len(self.columns_))
        names = _pcs(len(vectors))
        require_columns(names, data._names)
        for name in names:
            accepted(self, data.schema[name])
        function = partial(_mapped, names, None, (vectors * scales * spreads).T, pivot + offset)
        return data._with(
            data._plan.then([Operation(names, _numbers(self.columns_), function, True)])
        )

    def partial_fit(self, data: Data, target: str | None = None) -> Self:
        """Add rows to those already learned from. The result is that of one fit on all of them.

        The exact solver reads only the new rows, also after `load`. The randomised one reads the
        earlier data again, so it must have been given that through `partial_fit` too.

        >>> PCA().partial_fit({"x": [1, 2]}).partial_fit({"x": [6]}).mean_
        array([3.])
        """
        data = read(data)
        if "_fitted" not in vars(self):
            self.fit(data, target)
            vars(self)["_earlier"] = self._learned, [data._plan]
            return self
        chain, learned, names = self._chain, self._learned, tuple(self.columns_)
        plans, earlier = [chain.conformed(data)._plan], None
        for name in names:
            accepted(self, plans[0].schema[name])
        if self._is_exact(len(names)):
            pivot, offset, products = (self._array(key) for key in ("pivot", "offset", "products"))
            if len(products) == len(names) ** 2:
                earlier = Scatter(learned["rows"], pivot, offset, products.reshape(len(names), -1))
        if earlier is None:
            of_fit, before = vars(self).get("_earlier", (None, []))
            if of_fit is not learned:
                raise ScaleprepError(
                    "The randomised solver must read the earlier rows again, and no longer has "
                    "them. Use partial_fit from the start, fit on all files, or set solver='exact'."
                )
            plans = [*before, *plans]
        learned = _over(
            self.learn_together(names, Context(None, 0, Schema([]), ())), plans, earlier
        )
        link = Link(replace(self), chain.links[0].columns, {ALL: learned})
        self._adopt(replace(chain, links=(link,)))
        vars(self)["_earlier"] = (learned, plans) if earlier is None else (None, [])
        return self

    def shown(self, learned: Learned) -> dict[str, Any]:
        return {"variances": learned["variances"].to_pylist()}

    def pictures(self, columns: Sequence[str], learned: Mapping[str, Learned]) -> list[Picture]:
        own = learned[ALL]
        shares = arrays.view(own["variances"]) / (own["total"] or 1)
        vectors = arrays.view(own["components"]).reshape(-1, len(columns))
        return pictures.components(columns, shares, vectors)


def _over(learner: Learner[Learned], plans: Sequence[Plan], earlier: Scatter | None) -> Learned:
    """Run a learner of co-moments as if on several tables in a row."""
    answer = None
    while True:
        try:
            summary: Any = learner.send(answer)
        except StopIteration as finished:
            return dict(finished.value)
        answer = reduce(summary.merge, (learn(plan, asking(summary)) for plan in plans), earlier)


def _pcs(count: int) -> tuple[str, ...]:
    return tuple(f"pc{number}" for number in range(1, count + 1))


def _numbers(names: Sequence[str]) -> tuple[Column, ...]:
    return tuple(Column(name, pa.float64(), "numeric", complete=True) for name in names)


def _mapped(
    names: Sequence[str], shift: Floats | None, weights: Floats, added: Floats, *columns: pa.Array
) -> list[pa.Array]:
    out = arrays.allocate(len(weights) * len(columns[0]), float).reshape(
        len(weights), len(columns[0])
    )
    np.matmul(weights, finite_matrix(names, columns, shift), out=out)
    out += added[:, None]
    return [arrays.wrap(row) for row in out]
