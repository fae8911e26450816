"""Giving dirty rows the values of clean ones that are like them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from scaleprep.distances import Metric, Points, Similarity
from scaleprep.itemsets import Index, Sets
from scaleprep.kernels import Floats, Ints
from scaleprep.kernels.edits import BARRED, STRATEGIES, edit_rows
from scaleprep.kernels.hashes import Codes
from scaleprep.mining.items import Vocabulary

Strategy = Literal["attributes", "tuple", "vote"]
MOST_DONORS = 50_000
_TRIED_DONORS = 64


@dataclass(frozen=True, eq=False)
class Donors:
    vocabulary: Vocabulary
    baskets: Sets
    """Clean and distinct, the commonest first, so that those win ties."""
    shares: Floats
    """The share of the table's rows that hold each item."""
    similarity: Similarity
    ignored: int | None = None
    """A column that takes no part in similarity."""

    @cached_property
    def rows(self) -> Codes:
        return self.vocabulary.as_rows(self.baskets)

    def nearest(self, rows: Codes) -> Ints:
        """For each row, the positions of its most similar donors. No item counts as a value."""
        width, items = rows.shape[1], len(self.vocabulary)
        used = np.flatnonzero(np.arange(width) != self.ignored)
        owners = np.append(self.vocabulary.owners, np.arange(width))
        rest = 1 - np.bincount(self.vocabulary.owners, self.shares, width)
        shares = np.maximum(np.append(self.shares, rest), 1e-12)
        places = np.minimum(used.searchsorted(owners), len(used) - 1)
        metric = Metric(np.ones(len(used)), False, self.similarity, shares, places)

        def points(codes: Codes, ids: Ints) -> Points:
            filled = np.where(codes < 0, items + np.arange(width), codes)[:, used]
            return Points(np.empty((0, len(ids))), np.ascontiguousarray(filled.T, np.uint32), ids)

        k, queries = min(_TRIED_DONORS, len(self.rows)), points(rows, np.full(len(rows), -1))
        if not k:
            return np.empty((len(rows), 0), np.int64)
        return metric.nearest(queries, points(self.rows, np.arange(len(self.rows))), k).ids

    def edited(
        self,
        dirty: Sets,
        neighbors: Ints,
        strategy: Strategy,
        freedom: Ints,
        barred: Sets,
        endangered: tuple[Sets, Ints] | None = None,
    ) -> tuple[Codes, Codes]:
        """The rows after their edits, and for each changed cell the barred set that caused it."""
        others, limits = endangered or (Sets.joined([]), np.empty(0, np.int64))
        fresh = others.positions_in(barred) < 0
        watched = Sets.joined([barred, others.take(fresh)])
        rows = self.vocabulary.as_rows(dirty)
        reasons = np.full_like(rows, -1)
        if len(rows):
            edit_rows(
                rows,
                dirty.counts,
                np.ascontiguousarray(neighbors),
                self.rows,
                self.baskets.counts,
                STRATEGIES[strategy],
                freedom,
                *Index.of(watched).arrays,
                self.vocabulary.as_rows(barred),
                watched.counts.copy(),
                np.append(np.full(len(barred), BARRED), limits[fresh]),
                reasons,
            )
        return rows, reasons
