"""k-means, as a step that labels rows and as a verb that condenses a table."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from scaleprep import arrays, hashing
from scaleprep.dataset import Data, read
from scaleprep.engine.plan import Operation
from scaleprep.errors import ScaleprepError
from scaleprep.kernels import Floats, Ints
from scaleprep.learners.kmeans import kmeans
from scaleprep.schema import Column
from scaleprep.selectors import Columns
from scaleprep.steps.base import MatrixStep
from scaleprep.steps.chain import Context, Learned
from scaleprep.summaries import Learner
from scaleprep.summaries.clusters import nearest
from scaleprep.summaries.matrices import finite_matrix

MOST_CLUSTERS = 10_000


@dataclass(eq=False, repr=False)
class Cluster(MatrixStep):
    """Add a nominal column with each row's k-means cluster, from 0 for the largest.

    Args:
        k: How many clusters. There are fewer if the rows do not differ enough.
        standardize: Measure distances in standard deviations of each column.
        name: The name of the new column.
        seed: Another number gives another start.
        columns: Names or a selector. The default is all numeric columns.

    >>> cluster = Cluster(2)
    >>> cluster.fit_transform({"x": [1, 2, 3, 50]}).to_arrow()["cluster"].to_pylist()
    [0, 0, 0, 1]
    >>> cluster.centers_.tolist(), cluster.weights_.tolist()
    ([[2.0], [50.0]], [3, 1])
    """

    k: int
    _: KW_ONLY
    standardize: bool = False
    name: str = "cluster"
    seed: int = 0

    random = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 1 <= self.k <= MOST_CLUSTERS:
            raise ScaleprepError(f"k must be from 1 to {MOST_CLUSTERS:,}, not {self.k}.")

    @property
    def centers_(self) -> Floats:
        """A row for each cluster, over `columns_`. A row's cluster is that of its nearest."""
        return self._rows("centers")

    @property
    def weights_(self) -> Ints:
        """The training rows in each cluster."""
        return arrays.view(self._learned["weights"]).copy()

    @property
    def inertia_(self) -> float:
        """The sum of the training rows' squared distances from their centres."""
        return float(self._learned["inertia"])

    def _rows(self, key: str) -> Floats:
        shift = arrays.view(self._learned["shift"])
        rows: Floats = arrays.view(self._learned[key]).reshape(-1, len(shift)) + shift
        return rows

    def learn_together(self, names: tuple[str, ...], context: Context) -> Learner[Learned]:
        salt = hashing.salt(self.seed, "cluster", context.draws)
        found = yield from kmeans(names, self.k, self.standardize, salt)
        numbers: dict[str, arrays.Numbers] = {"shift": found.shift, "scales": found.scales}
        numbers |= {"centers": found.centres, "means": found.means, "weights": found.counts}
        learned = {key: arrays.wrap(values.ravel()) for key, values in numbers.items()}
        effect = {"clusters_lost": self.k - len(found.counts)}
        return learned | {"inertia": found.inertia, "effect": effect}

    def operation(self, names: tuple[str, ...], learned: Learned | None) -> Operation:
        levels = tuple(range(len(learned["weights"]))) if learned else None
        label = Column(self.name, pa.int16(), "nominal", levels, complete=True)
        return Operation(
            names, (label,), partial(_labels, names, learned) if learned else None, adds=True
        )

    def shown(self, learned: Learned) -> dict[str, Any]:
        return {"weights": learned["weights"].to_pylist(), "inertia": learned["inertia"]}


def _labels(names: Sequence[str], learned: Learned, *columns: pa.Array) -> list[pa.Array]:
    shift, scales, centres = (arrays.view(learned[key]) for key in ("shift", "scales", "centers"))
    points = finite_matrix(names, columns, shift)
    labels, _ = nearest(points, centres.reshape(-1, len(names)).T, scales)
    return [arrays.wrap(labels.astype(np.int16))]


def condense(
    data: Data,
    k: int,
    *,
    columns: Columns | None = None,
    standardize: bool = False,
    name: str = "weight",
    seed: int = 0,
) -> pa.Table:
    """k rows that stand for the table: the mean of each k-means cluster, and its number of rows.

    Row i is the cluster that `Cluster`, given the same options, labels i. The weighted mean of the
    rows is the table's mean. `name` is that of the column of weights.

    >>> condense({"x": [1, 2, 3, 50]}, 2).to_pydict()
    {'x': [2.0, 50.0], 'weight': [3, 1]}
    """
    data = read(data)
    # No label is ever made, so its name only needs to be free.
    label = "_".join(["cluster", max(data._names, key=len, default="")])
    step = Cluster(k, columns=columns, standardize=standardize, name=label, seed=seed)
    if name in data._names and step.selector.matches(data.schema[name]):
        raise ScaleprepError(f"There already is a column {name!r}. Give the weights another name=.")
    step.fit(data)
    means = dict(zip(step.columns_, map(arrays.wrap, step._rows("means").T), strict=True))
    return pa.table(means | {name: arrays.wrap(step.weights_)})
