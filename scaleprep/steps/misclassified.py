"""Removing training rows whose class is probably wrong."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from scaleprep import arrays, hashing
from scaleprep.engine.plan import Operation
from scaleprep.engine.planner import PlanOf, learn
from scaleprep.errors import ScaleprepError
from scaleprep.kernels import Ints
from scaleprep.learners.domains import Domain
from scaleprep.learners.targets import classes_of, required
from scaleprep.models.base import Fitted
from scaleprep.schema import Column
from scaleprep.steps.base import Step
from scaleprep.steps.chain import ALL, Context, Learned
from scaleprep.steps.classifier import Classifier
from scaleprep.steps.classifiers import as_classifier
from scaleprep.summaries import Learner
from scaleprep.summaries.base import asking
from scaleprep.summaries.classes import ByClass
from scaleprep.validation import within


@dataclass(eq=False, repr=False)
class RemoveMisclassified(Step):
    """Drop from the training view the rows that a classifier gets wrong without having seen them.

    `transform` leaves all rows as they are. Rows with no class stay, and so does a class that
    would lose all its rows.

    Args:
        classifier: One of scaleprep's or scikit-learn's. The default is `PartitionedClassifier()`.
        folds: Each row is judged by a model of all the folds but its own.
        confidence: Drop a row only if the class predicted has at least this probability.
        seed: Another number gives other folds.
        columns: Names or a selector. The default is those that the classifier takes.

    >>> table = {"x": [0] * 20 + [1] * 20, "y": ["a"] * 19 + ["b"] * 21}
    >>> step = RemoveMisclassified()
    >>> step.fit_transform(table, "y").count(), step.removed_
    (39, {'a': 0, 'b': 1})
    """

    classifier: Any = None
    _: KW_ONLY
    folds: int = 5
    confidence: float = 0.0
    seed: int = 0

    default_kinds = Classifier.default_kinds
    random = waits = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._judge = as_classifier(self.classifier)
        within("folds", self.folds, 2, 20)
        if not 0 <= self.confidence <= 1:
            raise ScaleprepError(f"confidence must be from 0 to 1, not {self.confidence}.")
        self.columns = self._judge.columns if self.columns is None else self.columns

    @property
    def removed_(self) -> dict[Any, int]:
        """The rows dropped of each class."""
        learned = self._chain.links[0].learned[ALL]
        return dict(
            zip(learned["classes"].to_pylist(), learned["removed"].to_pylist(), strict=True)
        )

    def takes(self, column: Column) -> bool:
        return self._judge.takes(column)

    def learn_all(self, columns: Sequence[Column], context: Context) -> Learner[dict[str, Learned]]:
        target = required(context.target, "RemoveMisclassified")
        if not columns:
            raise ScaleprepError(
                "No columns are left to learn from. Check columns=, keep= and any earlier steps."
            )
        names = (*(column.name for column in columns), target.name)
        classes = yield from classes_of(target)
        plan = yield PlanOf(names)
        salt, judges = hashing.salt(self.seed, "misclassified", context.draws), []
        for fold in range(self.folds):
            others = Operation(
                (),
                (),
                partial(_outside, salt, self.folds, fold),
                filters=True,
                random=True,
                original=True,
            )
            own = plan.then([others])
            enough = len(learn(own, asking(ByClass(target.name))).counts) > 1
            judges.append(
                learn(own, self._judge.train(columns, target, context.draws)) if enough else None
            )
        function = partial(_kept, judges, salt, self.confidence)
        keep = Operation(names, (), function, filters=True, random=True, original=True)
        left = learn(plan.then([keep]), asking(ByClass(target.name)))
        removed, survivors = np.zeros_like(classes.counts), classes.labels(left.classes)
        removed[survivors] = classes.counts[survivors] - left.counts
        keep = replace(
            keep, function=partial(_sparing, Domain(target.name, left.classes), function)
        )
        effect = {"dropped": int(removed.sum()) / (classes.rows + classes.unlabelled)}
        learned = {"classes": classes.values, "removed": arrays.wrap(removed), "effect": effect}
        return {ALL: learned | {"keep": keep}}

    def operations(
        self, columns: Sequence[Column], learned: Mapping[str, Learned] | None, training: bool
    ) -> list[Operation]:
        outline = Operation((), (), None, filters=True, random=True)
        return [learned[ALL]["keep"] if learned else outline] if training else []

    def stored(self, learned: Learned) -> Learned:
        return {key: value for key, value in learned.items() if key != "keep"}

    def shown(self, learned: Learned) -> dict[str, Any]:
        return super().shown(self.stored(learned))

    def to_plain(self) -> dict[str, Any]:
        return super().to_plain() | {"classifier": self._judge.to_plain()}


def _folds_of(ids: Ints, salt: int, folds: int) -> Ints:
    return (hashing.uniform(ids, salt) * folds).astype(np.int64)


def _outside(salt: int, folds: int, fold: int, ids: Ints) -> list[pa.Array]:
    return [arrays.wrap(_folds_of(ids, salt, folds) != fold)]


def _sparing(
    survivors: Domain, kept: Callable[..., list[pa.Array]], ids: Ints, *columns: pa.Array
) -> list[pa.Array]:
    """A class that would lose every row is hard to learn, not mislabelled."""
    return [arrays.wrap(arrays.flags(kept(ids, *columns)[0]) | (survivors.places(columns[-1]) < 0))]


def _kept(
    judges: list[Fitted | None], salt: int, confidence: float, ids: Ints, *columns: pa.Array
) -> list[pa.Array]:
    """A row also stays if its judge never met its class."""
    folds, kept = _folds_of(ids, salt, len(judges)), np.ones(len(ids), bool)
    for fold, judge in enumerate(judges):
        if judge is not None:
            rows = np.flatnonzero(folds == fold)
            *features, target = (cells.take(arrays.wrap(rows)) for cells in columns)
            labels, shares = judge.classes.labels(target), judge.probabilities(features)
            kept[rows] = (
                (labels < 0) | (shares.argmax(axis=0) == labels) | (shares.max(axis=0) < confidence)
            )
    return [arrays.wrap(kept)]
