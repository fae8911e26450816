"""Ways to make one answer of several members'. Their probabilities are [member, class, row]."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from scaleprep.arrays import Numbers
from scaleprep.kernels import Floats
from scaleprep.models.base import softmax

Combine = Literal["average", "vote", "weighted", "stack"]
_LEAST_SHARE = 1e-4


@dataclass(frozen=True, eq=False)
class Combiner:
    method: Combine
    weights: Floats
    offsets: Floats

    @classmethod
    def learned(cls, method: Combine, shares: Floats, labels: Numbers) -> "Combiner":
        """From the members' probabilities for held-out rows."""
        members, classes, _ = shares.shape
        weights, offsets = np.full(members, 1 / members), np.zeros(classes)
        if method == "weighted" and (right := (shares.argmax(axis=1) == labels).sum(axis=1)).any():
            weights = right / right.sum()
        if method == "stack" and len(labels):
            weights, offsets = np.split(
                _stacked(shares, labels, np.append(weights, offsets)), [members]
            )
        return cls(method, weights, offsets)

    def __call__(self, shares: Floats) -> Floats:
        if self.method == "stack":
            return softmax(np.tensordot(self.weights, _logs(shares), 1) + self.offsets[:, None])
        mean: Floats = np.tensordot(self.weights, shares, 1)
        if self.method != "vote":
            return mean
        votes = shares.argmax(axis=1)[:, None] == np.arange(shares.shape[1])[:, None]
        # The mean only breaks ties.
        return np.asarray(votes.mean(axis=0) * (1 - 1e-9) + mean * 1e-9)


def held_out_accuracy(method: Combine, shares: Floats, labels: Numbers) -> float | None:
    """Each half of the rows is scored by what the other half taught."""
    right = 0
    for own, other in (np.s_[::2, 1::2], np.s_[1::2, ::2]):
        combiner = Combiner.learned(method, shares[..., other], labels[other])
        right += int((combiner(shares[..., own]).argmax(axis=0) == labels[own]).sum())
    return right / len(labels) if len(labels) else None


def _logs(shares: Floats) -> Floats:
    return np.log(shares + _LEAST_SHARE)


def _stacked(shares: Floats, labels: Numbers, start: Floats) -> Floats:
    """A logistic model with a weight for each member and an offset for each class, near `start`."""
    from scipy.optimize import minimize

    logs, rows = _logs(shares), np.arange(len(labels))

    def loss(point: Floats) -> tuple[float, Floats]:
        errors = softmax(np.tensordot(point[: len(logs)], logs, 1) + point[len(logs) :, None])
        value = -np.log(errors[labels, rows] + 1e-300).sum() + ((point - start) ** 2).sum()
        errors[labels, rows] -= 1
        return value, np.append(np.tensordot(logs, errors, 2), errors.sum(axis=1)) + 2 * (
            point - start
        )

    return np.asarray(minimize(loss, start, jac=True, method="L-BFGS-B").x)
