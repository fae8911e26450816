"""Naive Bayes: a normal curve for each column of numbers, and smoothed counts for the others."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa

from scaleprep.arrays import Numbers
from scaleprep.kernels import Floats
from scaleprep.learners.domains import Domain, finite, in_ticks
from scaleprep.models.base import softmax
from scaleprep.summaries.classes import PerClass, pooled


@dataclass(frozen=True, eq=False)
class Bayes:
    log_priors: Floats
    terms: list[dict[str, Any]]
    """For each column: `means` and `variances`, or `values` and `log_shares`, or nothing."""

    @classmethod
    @np.errstate(all="ignore")
    def of(
        cls, found: PerClass, ticks: Sequence[float | None], alpha: float, smoothing: float
    ) -> "Bayes":
        """`ticks` has the unit of each column of numbers or times, and None for the others."""
        overall = reduce(pooled, np.split(found.moments, len(found.counts), axis=-1))
        spreads = np.nan_to_num(overall[:, 3] / overall[:, 0], posinf=0)
        # A class with no value in a column is taken to be like all the others there.
        count, pivot, offset, squares = np.where(
            found.moments[:, :1] > 0, found.moments, overall
        ).swapaxes(0, 1)
        variances = squares / count + smoothing * np.maximum(_greatest(spreads), spreads)
        curves = iter(
            {"means": means, "variances": own} if spread > 0 and own.min() > 0 else {}
            for means, own, spread in zip(pivot + offset, variances, spreads[:, 0], strict=True)
        )
        tables = iter(
            {"values": table.values, "log_shares": _log_shares(table.counts[:-1] + alpha)}
            if table
            else {}
            for table in found.tables
        )
        log_priors = np.log(found.counts / found.counts.sum())
        return cls(
            log_priors, [next(curves) | {"tick": own} if own else next(tables) for own in ticks]
        )

    @np.errstate(all="ignore")
    def probabilities(self, columns: Sequence[pa.Array]) -> Floats:
        """A cell that is missing, or a value that training never saw, says nothing."""
        scores = np.repeat(self.log_priors[:, None], len(columns[0]), axis=1)
        for term, cells in zip(self.terms, columns, strict=True):
            if "values" in term:
                scores += term["log_shares"].take(Domain("", term["values"]).places(cells), axis=1)
            elif "means" in term:
                numbers, variances = (
                    finite(in_ticks(cells, term["tick"])),
                    term["variances"][:, None],
                )
                costs = np.square(numbers - term["means"][:, None])
                costs = np.minimum(costs / (2 * variances), 1e300) + np.log(variances) / 2
                np.subtract(scores, costs, out=scores, where=~np.isnan(numbers))
        return softmax(scores)

    def to_plain(self) -> dict[str, Any]:
        return vars(self)


def _greatest(spreads: Floats) -> float:
    """But for any, such as that of a timestamp, whose smoothing would drown the typical column."""
    varied = np.sort(spreads[spreads > 0])
    typical = varied[(len(varied) - 1) // 2] if len(varied) else 0
    return float(varied[varied <= 1e11 * typical].max(initial=0))


def _log_shares(counts: Numbers) -> Floats:
    """A row for each class, which ends in a 0 for cells that say nothing."""
    return np.pad(np.log(counts / counts.sum(axis=0)).T, [(0, 0), (0, 1)])
