"""How well a classifier does on rows whose class is known."""

import warnings
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np
import pyarrow as pa

from scaleprep import arrays, sampling
from scaleprep.dataset import Data, Dataset, read
from scaleprep.engine.planner import learn
from scaleprep.errors import LeakWarning, ScaleprepError, listing
from scaleprep.kernels import Floats, Ints
from scaleprep.learners.targets import Classes, classes_of, required
from scaleprep.models.scores import Scores, Scoring
from scaleprep.pipeline import Pipeline
from scaleprep.sampling.parts import Names
from scaleprep.schema import require_columns
from scaleprep.selectors import column_name
from scaleprep.steps.chain import Transformer
from scaleprep.steps.classifier import scoring
from scaleprep.steps.classifiers import as_classifier
from scaleprep.summaries.base import asking
from scaleprep.views import models as view


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """What `evaluate` and `cross_validate` give. It prints as a report."""

    rows: int
    unlabelled: int
    """Rows that were skipped because they have no class."""
    accuracy: float
    baseline: float
    """The accuracy of always naming the commonest class of these rows."""
    balanced_accuracy: float
    """The mean recall of the classes that occur."""
    auc: float
    """The mean of the classes' areas under the ROC curve, each against all others."""
    auc_error: float
    """The most by which `auc` can be off. Equal probabilities count toward it."""
    log_loss: float
    classes: list[Any]
    per_class: pa.Table
    """`class`, `rows`, `precision`, `recall`, `f1` and `auc`, null where undefined."""
    confusion: Ints
    """A row for each true class, and a column for each predicted one."""
    folds: list[float] | None = None
    """The accuracy in each fold of a cross-validation."""

    def to_dict(self) -> dict[str, Any]:
        """The figures as plain data."""
        tables = {"per_class": self.per_class.to_pylist(), "confusion": self.confusion.tolist()}
        return vars(self) | tables

    def __repr__(self) -> str:
        return view.evaluation(self.to_dict())


def evaluate(model: Transformer, data: Data) -> Evaluation:
    """Score a fitted classifier, or a pipeline that ends in one, in one pass over labelled data.

    >>> import scaleprep as sp
    >>> model = sp.NaiveBayes().fit({"x": [1, 2, 8, 9], "y": list("aabb")}, "y")
    >>> result = evaluate(model, {"x": [0, 3, 4, 9], "y": list("aabb")})
    >>> result.accuracy, result.baseline, result.confusion.tolist()
    (0.75, 0.5, [[2, 0], [1, 1]])
    """
    if not isinstance(model, Transformer):
        raise ScaleprepError(f"evaluate takes a fitted classifier and then data, not {model!r}.")
    return _evaluation(*_scored(model, read(data), None))


def cross_validate(
    model: Any,
    data: Data,
    target: str,
    folds: int = 5,
    *,
    cluster: Names = None,
    time: str | None = None,
    seed: int = 0,
) -> Evaluation:
    """Score each fold with a copy of the model that was fitted on the others, and pool the scores.

    Every step of a pipeline is fitted anew for each fold. The folds are those of `sp.folds`,
    stratified by the target unless `cluster` or `time` is given.

    >>> import scaleprep as sp
    >>> table = {"x": [1, 2, 3, 4, 11, 12, 13, 14], "y": list("aaaabbbb")}
    >>> cross_validate(sp.NeighborsClassifier(1), table, "y", folds=2).folds
    [1.0, 1.0]
    """
    data = read(data)
    labelled, target = data, column_name("target", target)
    if isinstance(model, Pipeline):
        model = Pipeline([replace(step) for step in model.steps], keep=model.keep)
        labelled = _labelled(model, data, target)
    else:
        model = as_classifier(model)
    require_columns([target], labelled._names)
    classes = learn(labelled._plan, classes_of(required(labelled.schema[target], "cross_validate")))
    if np.sort(classes.counts)[-2] < 2:
        raise ScaleprepError(
            f"Only one class of {target!r} has more than one row, so a fold would train on that "
            "class alone. Give more rows."
        )
    stratify = target if cluster is None and time is None and labelled is data else None
    scores: list[Scores] = []
    for train, test in sampling.folds(
        data, folds, stratify=stratify, cluster=cluster, time=time, seed=seed
    ):
        with warnings.catch_warnings():
            if scores:
                warnings.simplefilter("ignore", LeakWarning)
            scores.append(_scored(model.fit(train, target), test, classes)[0])
    each = [float(np.trace(one.confusion) / max(one.confusion.sum(), 1)) for one in scores]
    return replace(_evaluation(reduce(add, scores), classes), folds=each)


def _labelled(model: Pipeline, data: Dataset, target: str) -> Dataset:
    """The data with its target as the classifier sees it, if steps make or change that."""
    for count, step in reversed(list(enumerate(model.steps, 1))):
        if target in step.origins or (step.edits_target and target in step.selector.named):
            keep = [name for name in model.keep if name in data._names]
            return Pipeline(model.steps[:count], keep=keep).fit_transform(data, target)
    return data


def _scored(model: Transformer, data: Dataset, classes: Classes | None) -> tuple[Scores, Classes]:
    data = model._chain.conformed(data)
    plan, inputs, fitted = scoring(model._chain, data, data._plan)
    classes = classes or fitted.classes
    if classes.target not in plan.schema:
        raise ScaleprepError(
            f"{data._reader} lacks the target {classes.target!r}, so there is nothing to score "
            f"against. Its columns are {listing(data._names, 12)}. For new rows, use predict."
        )
    return learn(plan, asking(Scoring(fitted, inputs, classes))), classes


@np.errstate(all="ignore")
def _evaluation(scores: Scores, classes: Classes) -> Evaluation:
    confusion, (areas, errors) = scores.confusion, scores.areas()
    right, true, said = np.diag(confusion), confusion.sum(axis=1), confusion.sum(axis=0)
    if not (rows := int(true.sum())):
        raise ScaleprepError(f"No row has a value of {classes.target!r}. Give labelled rows.")
    figures = {
        "precision": right / said,
        "recall": right / true,
        "f1": 2 * right / (true + said),
        "auc": areas,
    }
    per_class = {
        name: arrays.wrap(own, arrays.bitmap(~np.isnan(own))) for name, own in figures.items()
    }
    return Evaluation(
        rows=rows,
        unlabelled=scores.unlabelled,
        accuracy=float(right.sum() / rows),
        baseline=float(true.max() / rows),
        balanced_accuracy=_mean(figures["recall"]),
        auc=_mean(areas),
        auc_error=_mean(errors),
        log_loss=float(scores.loss / rows),
        classes=classes.values.to_pylist(),
        per_class=pa.table({"class": classes.values, "rows": arrays.wrap(true), **per_class}),
        confusion=confusion,
    )


def _mean(figures: Floats) -> float:
    known = figures[~np.isnan(figures)]
    return float(known.mean()) if len(known) else np.nan
