"""The classifiers."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Literal

import pyarrow as pa

from scaleprep import hashing
from scaleprep.block import Block
from scaleprep.engine.derived import spread
from scaleprep.engine.plan import Plan
from scaleprep.engine.planner import PlanOf
from scaleprep.errors import ScaleprepError
from scaleprep.learners.domains import tick_of
from scaleprep.learners.targets import Classes, classes_of, per_class
from scaleprep.models import estimators, partitioned
from scaleprep.models.base import Fitted, Model
from scaleprep.models.bayes import Bayes
from scaleprep.models.combining import Combine
from scaleprep.models.features import MOST_CODES, Features
from scaleprep.models.neighbors import Neighborhood, Space
from scaleprep.schema import Column
from scaleprep.steps.base import Step, step_from_plain
from scaleprep.steps.classifier import Classifier
from scaleprep.summaries import Counts, Learner, together
from scaleprep.summaries.base import answered
from scaleprep.validation import at_least, within

MOST_MEMBERS = 256
MOST_NEIGHBORS = 200
MOST_ONE_HOT = 100
SHORT_NAMES = {
    "partitioned": "partitioned_classifier",
    "naive-bayes": "naive_bayes",
    "neighbors": "neighbors_classifier",
}


def _surveyed(
    columns: Sequence[Column], target: Column, most_values: int
) -> Learner[tuple[Classes, Features]]:
    work: list[Learner[Any]] = [classes_of(target), Features.of(columns, most_values)]
    classes, features = yield from together(work)
    return classes, features


def _plan_of(columns: Sequence[Column], target: Column) -> PlanOf:
    return PlanOf((*(column.name for column in columns), target.name))


@dataclass(eq=False, repr=False)
class PartitionedClassifier(Classifier):
    """Members that each learn from a stratified draw from all the rows, and answer together.

    Args:
        estimator: The default is boosted trees, which take any columns as they are. Or give a
            classifier in scikit-learn's style, or the name of one of scikit-learn's.
        combine: "average" of the probabilities, "vote", "weighted" by held-out accuracy, or
            "stack", which learns from the held-out predictions.
        members: How many. The default is as few as hold all the rows, up to four. If this is
            given alone, they share out the rows.
        member_rows: The rows that each draws. The default is 250,000, or fewer if wide.
        seed: Another number gives other draws.
        columns: Names or a selector. The default is all but text and lists.

    >>> table = {"size": [1, 2, 3, 7, 8, 9], "kind": list("sssLLL")}
    >>> model = PartitionedClassifier().fit(table, "kind")
    >>> model.predict({"size": [0, 20]}).to_arrow()["prediction"].to_pylist()
    ['s', 'L']
    """

    estimator: Any = None
    combine: Combine = "average"
    _: KW_ONLY
    members: int | None = None
    member_rows: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if isinstance(self.estimator, pa.Array):
            self.estimator = estimators.restored(self.estimator)
        super().__post_init__()
        self._estimator = None if self.estimator is None else estimators.resolved(self.estimator)
        if self.members is not None:
            within("members", self.members, 1, MOST_MEMBERS)
        if self.member_rows is not None:
            at_least("member_rows", self.member_rows, 10)

    @property
    def held_out_accuracy_(self) -> float | None:
        """The accuracy on training rows that no member had seen. None if there were too few."""
        accuracy: float | None = self._learned["fitted"].figures["held_out_accuracy"]
        return accuracy

    @property
    def members_(self) -> list[Any]:
        """The fitted members. An estimator's classes are positions in `classes_`."""
        return list(self._learned["fitted"].model.members)

    def train(self, columns: Sequence[Column], target: Column, draws: int) -> Learner[Fitted]:
        classes, features = yield from _surveyed(columns, target, self._most_values)
        plan = yield _plan_of(columns, target)
        options = self._estimator, self.combine, self.members, self.member_rows
        salt = hashing.salt(self.seed, "members", draws)
        return Fitted(classes, *partitioned.train(plan, classes, features, *options, salt))

    def train_on(
        self, block: Block, columns: Sequence[Column], target: Column, salt: int
    ) -> Fitted:
        classes, features = answered(_surveyed(columns, target, self._most_values), block)
        return Fitted(
            classes, partitioned.alone(block, classes, features, self._estimator, salt), {}
        )

    @property
    def _most_values(self) -> int:
        return MOST_CODES if self.estimator is None else MOST_ONE_HOT

    def model_from(self, plain: dict[str, Any], classes: Classes) -> Model:
        return partitioned.Ensemble.from_plain(plain, self._estimator)

    def to_plain(self) -> dict[str, Any]:
        plain = isinstance(self.estimator, str | Mapping | None)
        return super().to_plain() | (
            {} if plain else {"estimator": estimators.stored(self.estimator)}
        )


@dataclass(eq=False, repr=False)
class NaiveBayes(Classifier):
    """Naive Bayes, exact and in one pass: normal curves for numbers, and counts for the rest.

    Args:
        alpha: Added to each count, as in scikit-learn's `CategoricalNB`.
        var_smoothing: This share of the greatest variance is added to all, as in `GaussianNB`.
        columns: Names or a selector. The default is all but text and lists.

    >>> table = {"size": [1, 2, 8, 9], "color": ["red", "red", "red", "blue"], "big": [0, 0, 1, 1]}
    >>> NaiveBayes().fit(table, "big").predict({"size": [7], "color": ["red"]}).head().to_pylist()
    [{'size': 7, 'color': 'red', 'prediction': 1}]
    """

    _: KW_ONLY
    alpha: float = 1.0
    var_smoothing: float = 1e-9

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (0 < self.alpha < math.inf and 0 < self.var_smoothing < math.inf):
            raise ScaleprepError("In NaiveBayes, alpha and var_smoothing must be above 0.")

    @property
    def iterates(self) -> bool:
        return False

    def train(self, columns: Sequence[Column], target: Column, draws: int) -> Learner[Fitted]:
        ticks = [tick_of(c.type) if c.kind in ("numeric", "time") else None for c in columns]
        numbers = [column.name for column, tick in zip(columns, ticks, strict=True) if tick]
        categories = [column.name for column in columns if column.name not in numbers]
        classes, found = yield from per_class(target, numbers, categories)
        unused = [name for name, table in zip(categories, found.tables, strict=True) if not table]
        model = Bayes.of(found, ticks, self.alpha, self.var_smoothing)
        return Fitted(classes, model, {"too_many_values": unused} if unused else {})

    def train_on(
        self, block: Block, columns: Sequence[Column], target: Column, salt: int
    ) -> Fitted:
        return answered(self.train(columns, target, 0), block)

    def model_from(self, plain: dict[str, Any], classes: Classes) -> Model:
        return Bayes(**plain)


@dataclass(eq=False, repr=False)
class NeighborsClassifier(Classifier):
    """The commonest class among exactly the k nearest training rows, however many those are.

    Distance is Euclidean. Categories that differ, or are missing, are 1 apart.

    Args:
        k: How many neighbours. Of equally near rows, the earlier wins.
        weights: "distance" weighs each neighbour by 1 / its distance.
        scale: Measure each column of numbers in its own range, not all in the widest.
        condense: Replace the training rows by about so many means, which is faster and not exact.
        seed: Another number gives other means.
        columns: Names or a selector. The default is all but text and lists.

    >>> model = NeighborsClassifier(1).fit({"x": [0, 4, 5, 9], "y": list("aabb")}, "y")
    >>> model.predict({"x": [4.4, 4.6]}).to_arrow()["prediction"].to_pylist()
    ['a', 'b']
    """

    k: int = 5
    _: KW_ONLY
    weights: Literal["uniform", "distance"] = "uniform"
    scale: bool = True
    condense: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        within("k", self.k, 1, MOST_NEIGHBORS)
        if self.condense is not None:
            at_least("condense", self.condense, 2)

    def train(self, columns: Sequence[Column], target: Column, draws: int) -> Learner[Fitted]:
        classes, features = yield from _surveyed(columns, target, Counts.capacity)
        plan = yield _plan_of(columns, target)
        options = self.k, self.weights == "distance", self.condense
        salt = hashing.salt(self.seed, "neighbors", draws)
        model = Neighborhood.of(Space(features, classes, self.scale), plan, *options, salt)
        return Fitted(classes, model, {})

    def train_on(
        self, block: Block, columns: Sequence[Column], target: Column, salt: int
    ) -> Fitted:
        classes, features = answered(_surveyed(columns, target, Counts.capacity), block)
        space = Space(features, classes, self.scale)
        return Fitted(
            classes,
            Neighborhood(space, self.k, self.weights == "distance", space.points(block)),
            {},
        )

    def model_from(self, plain: dict[str, Any], classes: Classes) -> Model:
        return Neighborhood.from_plain(
            plain, classes, self.k, self.weights == "distance", self.scale
        )

    def prepared(self, plan: Plan, fitted: Fitted) -> Plan:
        assert isinstance(fitted.model, Neighborhood)
        fitted.model.require_reachable()
        return spread(plan)


def as_classifier(given: Any) -> Classifier:
    """One of ours, also as a recipe names it, or an estimator to partition."""
    table = {"use": SHORT_NAMES.get(given, given)} if isinstance(given, str) else given
    # Recipes spell our classifiers in lower case, and scikit-learn's start with a capital.
    if isinstance(table, Mapping) and not str(table.get("use"))[:1].isupper():
        given = step_from_plain(table)
    if isinstance(given, Step) and not isinstance(given, Classifier):
        raise ScaleprepError(f"{given!r} is not a classifier. Give one such as NaiveBayes().")
    return replace(given) if isinstance(given, Classifier) else PartitionedClassifier(given)
