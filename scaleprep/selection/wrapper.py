"""The merit of a subset as a classifier's cross-validated accuracy on a sample."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from scaleprep import hashing
from scaleprep.block import Block
from scaleprep.engine.graphs import collect, run_tasks
from scaleprep.formats.memory import whole
from scaleprep.kernels import Ints
from scaleprep.learners.targets import Classes
from scaleprep.models.base import Fitted
from scaleprep.schema import Column
from scaleprep.selection.searches import Subset
from scaleprep.selection.survey import Survey

Trainer = Callable[[Block, Sequence[Column], Column, int], Fitted]
_SAMPLED_CELLS = 1 << 23


@dataclass(frozen=True, eq=False)
class Wrapper:
    train: Trainer
    columns: Sequence[Column]
    target: Column
    classes: Classes
    sample: Block
    folds: Ints
    salt: int

    @classmethod
    def of(
        cls,
        survey: Survey,
        columns: Sequence[Column],
        train: Trainer,
        rows: int,
        folds: int,
        salt: int,
    ) -> "Wrapper":
        classes, rows = survey.classes, min(rows, _SAMPLED_CELLS // (len(columns) + 1))
        plan = survey.plan.select([*(column.name for column in columns), classes.target])
        table = collect(classes.drawn(plan, classes.chances(rows), salt))
        sample = Block(
            {name: whole(table[name]) for name in plan.schema}, range(len(table)), origin=0
        )
        # Dealing the rows out class by class stratifies the folds.
        order = np.lexsort(
            (hashing.uniform(sample.ids, ~salt), classes.labels(sample[classes.target]))
        )
        return cls(train, columns, survey.target, classes, sample, np.argsort(order) % folds, salt)

    def __call__(self, subsets: list[Subset]) -> list[float]:
        return run_tasks(self._accuracy, subsets, "Trying subsets")

    def _accuracy(self, subset: Subset) -> float:
        """Each class counts by its share of the table, whatever its share of the sample."""
        classes, columns = self.classes, [self.columns[index] for index in sorted(subset)]
        sample = self.sample.only([*(column.name for column in columns), classes.target])
        labels = classes.labels(sample[classes.target])
        said = np.full(len(labels), classes.counts.argmax())
        for fold in np.unique(self.folds) if columns else ():
            seen, unseen = np.flatnonzero(self.folds != fold), np.flatnonzero(self.folds == fold)
            if len(np.unique(labels[seen])) > 1:
                fitted = self.train(sample.take(seen), columns, self.target, self.salt)
                *features, _ = sample.take(unseen).columns.values()
                said[unseen] = classes.labels(fitted.classes.values)[
                    fitted.probabilities(features).argmax(axis=0)
                ]
        right, rows = (np.bincount(labels, own, len(classes)) for own in (said == labels, None))
        return float(right / np.maximum(rows, 1) @ classes.counts / classes.rows)
