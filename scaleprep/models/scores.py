"""Comparing predictions with the truth, in one pass and bounded memory."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pyarrow as pa

from scaleprep import arrays
from scaleprep.block import Block
from scaleprep.errors import BadValue, listing
from scaleprep.kernels import Floats, Ints
from scaleprep.learners.targets import Classes
from scaleprep.models.base import Fitted
from scaleprep.summaries import Summary

_MOST_CELLS = 1 << 16
_ALL_CELLS = 1 << 20
# The inverse hyperbolic sine of the log odds of the least and the greatest probability.
_LOW, _HIGH = -7.31, 4.31


@dataclass
class Scores:
    confusion: Ints
    ranks: Ints
    """For each class, histograms of its probability among other rows and among its own."""
    loss: float = 0.0
    unlabelled: int = 0

    def __add__(self, other: "Scores") -> "Scores":
        return Scores(
            *(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    @np.errstate(all="ignore")
    def areas(self) -> tuple[Floats, Floats]:
        """Each class's area under the ROC curve, and the most by which that can be off."""
        others, own = self.ranks.astype(float).swapaxes(0, 1)
        pairs, tied = others.sum(axis=1) * own.sum(axis=1), (others * own).sum(axis=1) / 2
        return ((np.cumsum(others, axis=1) * own).sum(axis=1) - tied) / pairs, tied / pairs


@dataclass(frozen=True, eq=False)
class Scoring(Summary[Scores, Scores]):
    """`classes` may be more than the model knows."""

    fitted: Fitted
    inputs: tuple[str, ...]
    classes: Classes
    size: ClassVar[int] = 32 << 20

    @property
    def columns(self) -> tuple[str, ...]:
        return (*self.inputs, self.classes.target)

    def empty(self) -> Scores:
        count = len(self.classes)
        cells = min(_MOST_CELLS, _ALL_CELLS // count)
        return Scores(np.zeros((count, count), np.int64), np.zeros((count, 2, cells), np.int64))

    def update(self, state: Scores, block: Block) -> Scores:
        cells = block[self.classes.target]
        labels, missing = self.classes.labels(cells), arrays.flags(arrays.is_missing(cells))
        if len(unseen := np.flatnonzero((labels < 0) & ~missing)):
            raise self._unseen(cells, int(unseen[0]))
        state.unlabelled += int(missing.sum())
        labelled, step = np.flatnonzero(~missing), _ALL_CELLS // len(self.classes)
        for start in range(0, len(labelled), step):
            rows = labelled[start : start + step]
            part, shares = block.take(rows), np.zeros((len(self.classes), len(rows)))
            known = self.classes.labels(self.fitted.classes.values)
            shares[known] = self.fitted.probabilities([part[name] for name in self.inputs])
            _add(state, shares, labels[rows].astype(np.int64))
        return state

    def _unseen(self, cells: pa.Array, row: int) -> BadValue:
        return BadValue(
            f"the target {self.classes.target!r} is {listing([cells[row].as_py()])}, which "
            f"training never saw: its classes were {listing(self.classes.values.to_pylist())}. "
            "Spell the labels alike, as MapValues can. If it means no label, list it in missing=.",
            row,
        )

    def merge(self, left: Scores, right: Scores) -> Scores:
        return left + right

    def finish(self, state: Scores) -> Scores:
        return state


@np.errstate(all="ignore")
def _add(state: Scores, shares: Floats, labels: Ints) -> None:
    np.add.at(state.confusion, (labels, shares.argmax(axis=0)), 1)
    least = np.finfo(float).eps
    state.loss -= np.log(np.clip(shares[labels, np.arange(len(labels))], least, 1 - least)).sum()
    cells = state.ranks.shape[2]
    for label, own in enumerate(shares):
        places = (np.arcsinh(np.log(own / np.abs(1 - own))) - _LOW) * (cells / (_HIGH - _LOW))
        places = np.clip(places, 0, cells - 1).astype(np.int64) + cells * (labels == label)
        np.add.at(state.ranks[label].ravel(), places, 1)
