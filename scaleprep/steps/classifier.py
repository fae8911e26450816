"""What classifiers share: they are steps that change nothing, and can also predict."""

import warnings
from abc import ABC
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import pyarrow as pa

from scaleprep import arrays
from scaleprep.block import Block
from scaleprep.dataset import Data, Dataset, read
from scaleprep.engine.plan import Operation, Plan
from scaleprep.errors import LeakWarning, ScaleprepError, listing
from scaleprep.formats.text.values import spelt
from scaleprep.learners.targets import Classes, giveaways, required
from scaleprep.models.base import Fitted, Model
from scaleprep.schema import Column, Kind, Schema
from scaleprep.steps.base import Step
from scaleprep.steps.chain import ALL, Chain, Context, Learned, accepted
from scaleprep.steps.serving import Rows, Serving
from scaleprep.summaries import Learner, together

PREDICTION = "prediction"


class Predicting(Serving, ABC):
    """What a classifier can do, and so can a pipeline that ends in one."""

    def predict(self, data: Data, probabilities: bool = False) -> Dataset:
        """The data as it was given, with a `prediction` and, if asked, a column for each class.

        >>> import scaleprep as sp
        >>> model = sp.NaiveBayes().fit({"sky": ["sun", "sun", "rain"], "go": [1, 1, 0]}, "go")
        >>> model.predict({"sky": ["sun"]}, probabilities=True).schema.names
        ['sky', 'prediction', 'probability=0', 'probability=1']
        """
        return predicted(self._chain, read(data), probabilities)

    def predict_rows(self, rows: Rows, probabilities: bool = False) -> list[dict[str, Any]]:
        """`predict` for a few rows, in this thread. After the first call it plans nothing.

        >>> import scaleprep as sp
        >>> model = sp.Pipeline([sp.Impute("mean"), sp.NaiveBayes()])
        >>> model.fit({"x": [1, 2, 3, 8, 9], "y": list("aaabb")}, "y").predict_rows([{"x": 10}])
        [{'x': 10, 'prediction': 'b'}]
        """
        apply = partial(self.predict, probabilities=probabilities)
        return self._server.serve(rows, ("predict", probabilities), apply)


@dataclass(eq=False, repr=False)
class Classifier(Step, Predicting, abstract=True):
    """A subclass has `train`, `train_on`, and `model_from`, which undoes a model's `to_plain`."""

    default_kinds: ClassVar[tuple[Kind, ...]] = ("numeric", "nominal", "ordinal", "boolean", "time")
    other_kinds = ("text",)
    random = waits = True

    def train(self, columns: Sequence[Column], target: Column, draws: int) -> Learner[Fitted]:
        raise NotImplementedError

    def train_on(
        self, block: Block, columns: Sequence[Column], target: Column, salt: int
    ) -> Fitted:
        """Train on a few labelled rows, with no tasks of its own."""
        raise NotImplementedError

    def model_from(self, plain: dict[str, Any], classes: Classes) -> Model:
        raise NotImplementedError

    def prepared(self, plan: Plan, fitted: Fitted) -> Plan:
        """The plan of the rows to predict, arranged as suits the model."""
        return plan

    @property
    def classes_(self) -> list[Any]:
        """The target's values, sorted."""
        return list(self._learned["fitted"].classes.values.to_pylist())

    @property
    def unlabelled_(self) -> int:
        """The training rows that were skipped because they have no class."""
        return int(self._learned["fitted"].classes.unlabelled)

    @property
    def giveaways_(self) -> list[str]:
        """The columns that alone tell the class, which new data may well lack."""
        return list(self._learned["giveaways"])

    @property
    def _learned(self) -> Learned:
        return self._chain.links[0].learned[ALL]

    def learn_all(self, columns: Sequence[Column], context: Context) -> Learner[dict[str, Learned]]:
        target = required(context.target, type(self).__name__)
        if not columns:
            raise ScaleprepError(
                "No columns are left to learn from. Check columns=, keep= and any earlier steps."
            )
        work: list[Learner[Any]] = [
            self.train(columns, target, context.draws),
            giveaways(columns, target),
        ]
        fitted, leaks = yield from together(work)
        if leaks:
            warnings.warn(LeakWarning.about(leaks, target.name), stacklevel=2)
        effect = {"rows_with_no_class": fitted.classes.unlabelled}
        return {ALL: {"fitted": fitted, "giveaways": leaks, "effect": effect}}

    def operations(
        self, columns: Sequence[Column], learned: Mapping[str, Learned] | None, training: bool
    ) -> list[Operation]:
        return []

    def shown(self, learned: Learned) -> dict[str, Any]:
        fitted: Fitted = learned["fitted"]
        leaks = {"giveaways": learned["giveaways"]} if learned["giveaways"] else {}
        classes = {"classes": fitted.classes.values.to_pylist(), "rows": fitted.classes.rows}
        return classes | fitted.figures | leaks

    def stored(self, learned: Learned) -> Learned:
        own: Fitted = learned["fitted"]
        plain = {
            "classes": vars(own.classes),
            "model": own.model.to_plain(),
            "figures": own.figures,
        }
        return learned | {"fitted": plain}

    def restored(self, stored: Learned) -> Learned:
        plain = stored["fitted"]
        classes = Classes(**plain["classes"])
        fitted = Fitted(classes, self.model_from(plain["model"], classes), plain["figures"])
        return stored | {"fitted": fitted}


def scoring(chain: Chain, data: Dataset, plan: Plan) -> tuple[Plan, tuple[str, ...], Fitted]:
    """A plan after the steps, the columns that the classifier at their end takes, and that."""
    last = chain.links[-1] if chain.links else None
    if last is None or not isinstance(last.step, Classifier):
        raise ScaleprepError(
            "This pipeline does not end in a classifier. Add one, such as PartitionedClassifier()."
        )
    fitted: Fitted = last.learned[ALL]["fitted"]
    plan = chain.applied(data, last.step.prepared(plan, fitted), last.columns.names)
    return plan, tuple(accepted(last.step, plan.schema[name]).name for name in last.columns), fitted


def predicted(chain: Chain, data: Dataset, probabilities: bool) -> Dataset:
    data = chain.conformed(data)
    given = data._plan.schema
    # The steps replace columns, so those are set aside first.
    aside = {
        name: f"\0given {name}"
        for link in chain.links[:-1]
        for name in link.columns
        if name in given
    }
    plan, inputs, fitted = scoring(chain, data, data._plan.copied(aside))
    values = fitted.classes.values
    outputs = [Column(PREDICTION, values.type, "nominal", complete=True)]
    for value in values.to_pylist() if probabilities else ():
        outputs.append(
            Column(f"probability={spelt(value)}", pa.float64(), "numeric", complete=True)
        )
    added = [column.name for column in outputs]
    if clashes := [name for name in added if name in given]:
        raise ScaleprepError(
            f"The data already has {listing(clashes)}. Rename it, or leave it out."
        )
    function = partial(_predictions, fitted, probabilities)
    plan = plan.then([Operation(inputs, tuple(outputs), function, adds=True)])
    plan = replace(plan, schema=Schema(c for c in plan.schema.values() if c.name not in aside))
    plan = plan.copied({hidden: name for name, hidden in aside.items()})
    return data._with(plan.select([*given, *added]), [*chain.carried, *added])


def _predictions(fitted: Fitted, probabilities: bool, *columns: pa.Array) -> list[pa.Array]:
    shares = fitted.probabilities(columns)
    best = fitted.classes.values.take(arrays.wrap(shares.argmax(axis=0)))
    return [best, *map(arrays.wrap, shares if probabilities else ())]
