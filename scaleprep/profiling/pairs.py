"""How the sample's columns go together. Matrix products measure all pairs at once."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from scaleprep import arrays
from scaleprep.arrays import Numbers
from scaleprep.engine.scheduler import BLAS
from scaleprep.kernels import Floats
from scaleprep.profiling.coding import Coded, Groups
from scaleprep.views.profile_data import Correlations, Relationship

MOST_ORDERED, MOST_VALUES = 2_000, 50
_MOST_LISTED, _MOST_MAPPED = 20, 40
_MOST_INDICATORS, _MOST_PRODUCTS = 2_500, 2e10
_LEAST_SHARED_ROWS, _ROWS_PER_VALUE = 10, 3
_TILE = 4_096


@dataclass(frozen=True, eq=False)
class Pairs:
    """Ordered columns come first, and nominal ones after them."""

    columns: list[Coded]
    ordered: int
    values: Floats
    """NaN on the diagonal, and where a pair shares too few rows or is constant in them."""
    groups: list[Groups]
    """Of the nominal columns."""
    meetings: Numbers
    """How often each two of those groups meet, without those of missing values."""
    left_out: int

    def strongest(self, least: float, most: int) -> Iterator[tuple[int, int]]:
        strengths = np.abs(self.values)
        places = np.flatnonzero(np.triu(strengths.round(9, out=strengths) >= least, 1))
        strengths = strengths.ravel()
        if len(places) > most:
            places = places[strengths[places] >= np.partition(strengths[places], -most)[-most]]
        chosen = places[np.argsort(-strengths[places], kind="stable")[:most]]
        return (divmod(place, len(self.values)) for place in chosen.tolist())

    def relationship(self, i: int, j: int) -> Relationship:
        """For i < j. Two ordered columns are ranked anew, in just the rows that have both."""
        a, b, value = self.columns[i], self.columns[j], float(self.values[i, j])
        measure = ("cramers_v", "correlation_ratio", "spearman")[
            (i < self.ordered) + (j < self.ordered)
        ]
        value = spearman(a, b) if measure == "spearman" else value
        return {"a": a.name, "b": b.name, "measure": measure, "value": round(value, 9)}

    def relationships(self) -> list[Relationship]:
        found = (self.relationship(*pair) for pair in self.strongest(0.1, _MOST_LISTED))
        return sorted(found, key=lambda one: -abs(one["value"]))

    def correlations(self) -> Correlations:
        best = np.fmax.reduce(np.abs(self.values), axis=1, initial=0).round(9)
        chosen = np.sort(np.argsort(-best, kind="stable")[:_MOST_MAPPED])
        values = self.values[np.ix_(chosen, chosen)].round(4)
        np.fill_diagonal(values, 1)
        return {
            "columns": [self.columns[place].name for place in chosen],
            "values": [[one if one == one else None for one in row] for row in values.tolist()],
            "compared": len(self.columns),
        }


def spearman(a: Coded, b: Coded) -> float:
    both = (a.codes < len(a.counts)) & (b.codes < len(b.counts))
    x, y = (c.ranks(np.bincount(c.codes[both], minlength=len(c.counts)))[both] for c in (a, b))
    scale = np.sqrt((x * x).sum() * (y * y).sum())
    return float(np.clip((x * y).sum() / scale, -1, 1)) if scale else 0.0


def pairs_of(coded: Iterable[Coded], rows: int) -> Pairs:
    """A nominal column whose values seldom repeat would seem to go with everything."""
    varied = [one for one in coded if len(one.counts) > 1]
    ordered = [one for one in varied if one.is_ordered]
    nominal = [
        one
        for one in varied
        if not one.is_ordered and len(one.counts) * _ROWS_PER_VALUE <= one.present
    ]
    wanted, ordered = len(ordered) + len(nominal), ordered[:MOST_ORDERED]
    # Columns with few values go first, so that most fit.
    nominal.sort(key=lambda one: len(one.counts))
    sizes = np.cumsum([min(len(one.counts), MOST_VALUES + 1) for one in nominal])
    room = min(_MOST_INDICATORS, np.sqrt(_MOST_PRODUCTS / max(rows, 1)))
    fitting = set(nominal[: sizes.searchsorted(room, "right")])
    nominal = [one for one in varied if one in fitting]
    groups = [one.by_value(MOST_VALUES) for one in nominal]
    # For products so small, waking more threads costs more than they save.
    with np.errstate(all="ignore"), BLAS.on_one_thread():
        meetings, ratios, cramer = _of_nominal(groups, ordered, rows)
        values = np.block([[_of_ranks(ordered, rows), ratios.T], [ratios, cramer]])
    values[~np.isfinite(values)] = np.nan
    np.fill_diagonal(np.clip(values, -1, 1, out=values), np.nan)
    columns = [*ordered, *nominal]
    return Pairs(columns, len(ordered), values, groups, meetings, wanted - len(columns))


def _of_ranks(columns: list[Coded], rows: int) -> Floats:
    """Pearson's r of each column's own ranks, over the rows that have both."""
    ranks = np.empty((len(columns), rows))
    for one, row in zip(columns, ranks, strict=True):
        row[:] = one.ranks()
    products, squares = ranks @ ranks.T, np.einsum("ij,ij->i", ranks, ranks)
    gappy = [place for place, one in enumerate(columns) if one.present < rows]
    if not gappy:
        products /= np.sqrt(np.outer(squares, squares))
        return products if rows >= _LEAST_SHARED_ROWS else products * np.nan
    # What each column loses to the gaps of each other.
    gaps = np.array([columns[place].codes == len(columns[place].counts) for place in gappy], float)
    sums, spread, shared = (np.zeros_like(products) for _ in range(3))
    sums[:, gappy] = ranks @ gaps.T
    spread[:, gappy] = np.square(ranks, out=ranks) @ gaps.T
    del ranks, row
    shared[np.ix_(gappy, gappy)] = gaps @ gaps.T
    del gaps
    lost = shared.diagonal().copy()
    # A row at a time, since each copy of a wide table's matrix takes tens of megabytes.
    for at, (both, own) in enumerate(zip(shared, spread, strict=True)):
        both += rows - lost - lost[at]
        own[:] = squares[at] - own - sums[at] ** 2 / both
        own[(own < 1e-9 * squares[at]) | (both < _LEAST_SHARED_ROWS)] = np.nan
    for at, own in enumerate(products):
        own -= sums[at] * sums[:, at] / shared[at]
        own /= np.sqrt(spread[at] * spread[:, at])
    return products


def _of_nominal(
    groups: list[Groups], ordered: list[Coded], rows: int
) -> tuple[Numbers, Floats, Floats]:
    """The meetings of groups, the correlation ratios, and Cramér's V."""
    starts = np.cumsum([0, *(one.size - 1 for one in groups)])
    width, starts = int(starts[-1]), starts[:-1]
    meetings = np.zeros((width, width))
    if not groups:
        return meetings, np.empty((0, len(ordered))), meetings
    numbers, sums = [_standardised(one) for one in ordered], np.zeros((width, 3 * len(ordered)))
    for first in range(0, rows, _TILE):
        tile = slice(first, first + _TILE)
        places = np.arange(len(groups[0].codes[tile]))
        marks = np.zeros((len(places), width + 1), np.float32)
        for start, one in zip(starts, groups, strict=True):
            own = one.codes[tile]
            marks[places, np.where(own == one.size - 1, width, start + own)] = 1
        meetings += (marks.T @ marks)[:-1, :-1]
        x = np.array([one[tile] for one in numbers], np.float32).reshape(-1, len(places))
        present = np.isfinite(x)
        x[~present] = 0
        sums += (np.concatenate([present, x, x * x]) @ marks).T[:-1]

    def by_column(cells: Numbers, axis: int = 0) -> Floats:
        return np.add.reduceat(cells, starts, axis, float)

    count, total, squares = np.split(sums, 3, axis=1)
    shared, centre = by_column(count), by_column(total) ** 2 / by_column(count)
    spread = by_column(squares) - centre
    between = np.maximum(by_column(total**2 / np.maximum(count, 1)) - centre, 0)
    usable = (shared >= _LEAST_SHARED_ROWS) & (spread > 1e-4 * by_column(squares))
    usable &= (by_column(count > 0) > 1) & (shared >= _ROWS_PER_VALUE * by_column(count > 0))
    ratios = np.where(usable, np.sqrt(between / spread), np.nan)

    margins = by_column(meetings, 1)
    owners = np.repeat(np.arange(len(groups)), [one.size - 1 for one in groups])
    expected = np.maximum(margins[:, owners] * margins[:, owners].T, 1)
    phi_squared = np.maximum(by_column(by_column(meetings**2 / expected), 1) - 1, 0)
    used = by_column(margins > 0)
    fewer = np.minimum(used, used.T)
    usable = (fewer > 1) & (by_column(margins) >= _LEAST_SHARED_ROWS)
    return meetings, ratios, np.where(usable, np.sqrt(phi_squared / (fewer - 1)), np.nan)


def _standardised(one: Coded) -> Numbers:
    """From -1 to 1 around the median, so that 32 bits will do. NaN where not finite."""
    if not one.surveyed.is_quantity or one.surveyed.cells is None:
        numbers = np.where(one.codes < len(one.counts), one.codes, np.nan)
    else:
        numbers = arrays.floats(one.surveyed.cells) / 2
    middle = one.examples[np.cumsum(one.counts).searchsorted(one.present / 2)]
    numbers = numbers - numbers[middle]
    scale = np.abs(numbers).max(where=np.isfinite(numbers), initial=0)
    return np.asarray(numbers / scale, np.float32)
