"""The multivariate normal distribution of some columns, fitted to the rows that have them all."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scaleprep import arrays
from scaleprep.block import Block
from scaleprep.errors import ScaleprepError, listing
from scaleprep.kernels import Floats, Ints
from scaleprep.summaries import Learner, Measures, Moments
from scaleprep.summaries.groups import sorted_into_groups
from scaleprep.summaries.matrices import CoMoments, Scatter

MOST_COLUMNS = 1_000


@dataclass(frozen=True, eq=False)
class _OfCompleteRows(CoMoments):
    def update(self, state: Scatter | None, block: Block) -> Scatter | None:
        complete = np.ones(len(block), bool)
        for name in self.names:
            complete &= np.isfinite(arrays.floats(block[name]))
        rows = block if complete.all() else block.take(np.flatnonzero(complete))
        return super().update(state, rows)


@dataclass(frozen=True, eq=False)
class Normal:
    names: list[str]
    """The columns that vary."""
    means: Floats
    deviations: Floats
    """Over n."""
    correlations: Floats


def varying(names: Sequence[str], measures: Sequence[Measures]) -> dict[str, Measures]:
    pairs = zip(names, measures, strict=True)
    return {name: one for name, one in pairs if one.count and one.min < one.max}


def require_complete_rows(names: Sequence[str], rows: int, least: int) -> None:
    if rows < least:
        raise ScaleprepError(
            f"It takes {least:,} rows with values in all of {listing(names)}, and {rows:,} were "
            "found. Fill missing values with Impute first, or choose fewer columns."
        )


def normal_of(names: Sequence[str]) -> Learner[Normal]:
    if len(names) > MOST_COLUMNS:
        raise ScaleprepError(
            f"At most {MOST_COLUMNS:,} columns can be fitted together, not {len(names):,}. Choose "
            "fewer, or reduce them with PCA."
        )
    scatter, *measures = yield [_OfCompleteRows(tuple(names)), *map(Moments, names)]
    used = list(varying(names, measures))
    if not used:
        return Normal([], np.empty(0), np.empty(0), np.empty((0, 0)))
    if len(used) < len(names):
        scatter = yield _OfCompleteRows(tuple(used))
    require_complete_rows(used, scatter.rows if scatter else 0, len(used) + 1)
    if not np.isfinite(scatter.products).all():
        raise ScaleprepError(f"The values of {listing(used)} are too large to square. Scale them.")
    (kept,) = np.nonzero(np.diag(scatter.products) > 0)
    products = scatter.products[np.ix_(kept, kept)]
    roots = np.sqrt(np.diag(products))
    correlations = products / np.outer(roots, roots)
    return Normal(
        [used[at] for at in kept], scatter.mean[kept], roots / scatter.rows**0.5, correlations
    )


def by_pattern(known: NDArray[np.bool_], rows: Ints) -> Iterator[tuple[NDArray[np.bool_], Ints]]:
    """Those of the rows that know the same columns, together. `known` has a row for each column."""
    if len(rows) and len(known):
        packed = np.packbits(known[:, rows], axis=0)
        _, order, bounds = sorted_into_groups([arrays.wrap(eight) for eight in packed])
        for alike in np.split(rows[order], bounds[1:-1]):
            yield known[:, alike[0]], alike
