"""How strongly each two columns go together, by the measure that suits their kinds."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations, combinations_with_replacement
from typing import Literal

import numpy as np
import pyarrow as pa

from scaleprep import arrays
from scaleprep.arrays import Numbers
from scaleprep.engine.plan import Operation, Plan
from scaleprep.engine.planner import learn
from scaleprep.errors import ScaleprepError
from scaleprep.formats.source import bundled
from scaleprep.kernels import Floats
from scaleprep.learners.counts import common_values
from scaleprep.learners.domains import Domain, is_ordered, ladder_of
from scaleprep.learners.quantiles import allowed_error, ranks_of, values_at
from scaleprep.schema import Column
from scaleprep.summaries import Learner, Ranks, Sketch, Tally, together
from scaleprep.summaries.base import asking
from scaleprep.summaries.pairs import (
    Contingencies,
    GroupMoments,
    Margins,
    Pair,
    PairMoments,
    PairScatter,
    ScoreProducts,
)
from scaleprep.summaries.sketch import EXACT_VALUES

Method = Literal["pearson", "spearman"]
MOST_COLUMNS = 1_000
MOST_VALUES = 1_000
_RANK_CUTS = 1_000
_CELLS_PER_PASS = 1 << 22


@dataclass(frozen=True)
class Association:
    method: str
    value: float
    """NaN if either column is constant in the rows that have both."""
    rows: int


@dataclass(frozen=True)
class Associations:
    pairs: dict[Pair, Association]
    """A mixed pair has its nominal column first. Pearson's also pair each column with itself."""
    tallies: dict[str, Tally]
    """Of the nominal columns."""

    def between(self, one: str, other: str) -> Association:
        return self.pairs.get((one, other)) or self.pairs[other, one]

    def is_pooled(self, name: str) -> bool:
        """Whether the column's rarer values were counted as one."""
        tally = self.tallies.get(name)
        return tally is not None and (not tally.exact or len(tally.values) > MOST_VALUES)


def associations(plan: Plan, method: Method = "pearson", only: str | None = None) -> Associations:
    """Of each two of the plan's columns, or of those pairs that hold the ordered column `only`."""
    _require_few(len(plan.schema))
    numbers = tuple(name for name, column in plan.schema.items() if is_ordered(column))
    nominal = [name for name in plan.schema if name not in numbers]
    ladders = {name: ladder_of(plan.schema[name]) for name in numbers}
    plan = _mapped(plan, {n: partial(_rungs, own) for n, own in ladders.items() if own})
    tallies = dict(zip(nominal, learn(plan, together(map(common_values, nominal))), strict=True))
    domains = {name: Domain(name, own.values[:MOST_VALUES]) for name, own in tallies.items()}
    plan = _mapped(plan, {name: partial(_value_codes, own) for name, own in domains.items()})
    sizes = {name: len(domain.values) + 2 for name, domain in domains.items()}
    work = [
        _pearson(numbers) if method == "pearson" else _spearman(plan, numbers),
        _ratios(sizes, numbers if only is None else (only,)),
        _cramer(sizes if only is None else {}),
    ]
    found = learn(plan, together(work))
    return Associations({pair: one for part in found for pair, one in part.items()}, tallies)


def _require_few(columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise ScaleprepError(
            f"At most {MOST_COLUMNS:,} columns can be compared in pairs, not {columns:,}. Choose "
            "some with columns=."
        )


def _mapped(plan: Plan, functions: Mapping[str, Callable[[pa.Array], Numbers]]) -> Plan:
    return plan.then(
        Operation((name,), (Column(name, pa.null(), "numeric"),), partial(_wrapped, function))
        for name, function in functions.items()
    )


def _wrapped(function: Callable[[pa.Array], Numbers], cells: pa.Array) -> list[pa.Array]:
    return [arrays.wrap(function(cells))]


def _value_codes(domain: Domain, cells: pa.Array) -> Numbers:
    """0 is missing, and 1 is any value outside the domain."""
    codes = domain.places(cells) + np.int32(2)
    codes[arrays.flags(arrays.is_missing(cells))] = 0
    return codes


def _batches(pairs: Iterable[Pair], cells: Callable[[str, str], int]) -> list[list[Pair]]:
    listed = list(pairs)
    return bundled(listed, [cells(*pair) for pair in listed], _CELLS_PER_PASS)


@np.errstate(all="ignore")
def _cosine(product: float, left: float, right: float) -> float:
    if not (0 < left < np.inf and 0 < right < np.inf):
        return np.nan
    # In this order, equal columns give exactly 1.
    return float(np.clip(product / left * (np.sqrt(left) / np.sqrt(right)), -1, 1))


def _pearson(names: tuple[str, ...]) -> Learner[dict[Pair, Association]]:
    if not names:
        return {}
    scatter: PairScatter = yield PairMoments(names)
    rows, squares = scatter.moments[:, 0], scatter.moments[:, 3]
    return {
        (names[i], names[j]): Association(
            "pearson",
            _cosine(scatter.products[i, j], squares[i, j], squares[j, i]),
            int(rows[i, j]),
        )
        for i, j in combinations_with_replacement(range(len(names)), 2)
    }


def _spearman(plan: Plan, names: Sequence[str]) -> Learner[dict[Pair, Association]]:
    """Values go into ordered cells, and each pair ranks the cells by its own complete rows."""
    if len(names) < 2:
        return {}
    cuts = dict(zip(names, (yield from together(map(_rank_cuts, names))), strict=True))
    plan = _mapped(plan, {name: partial(_rank_codes, own) for name, own in cuts.items()})
    sizes, found = {name: 2 * len(own) + 2 for name, own in cuts.items()}, {}
    for pairs in _batches(combinations(names, 2), lambda a, b: sizes[a] + sizes[b]):
        sides = [*pairs, *((b, a) for a, b in pairs)]
        margins = learn(plan, asking(Margins(sizes, sides)))
        counts = {side: np.append(0, own[1:]) for side, own in zip(sides, margins, strict=True)}
        ranks = {side: _centred_ranks(own) for side, own in counts.items()}
        (products,) = learn(plan, asking(ScoreProducts(sizes, pairs, ranks)))
        for (a, b), product in zip(pairs, products, strict=True):
            squares = (float(counts[side] @ ranks[side] ** 2) for side in ((a, b), (b, a)))
            found[a, b] = Association(
                "spearman", _cosine(product, *squares), int(counts[a, b].sum())
            )
    return found


def _rank_cuts(name: str) -> Learner[Numbers]:
    sketch: Sketch = yield Ranks(name)
    if sketch.count <= EXACT_VALUES:
        return sketch.values
    ranks = ranks_of(np.linspace(0, 1, _RANK_CUTS + 1), sketch.count)
    return np.unique((yield from values_at(name, sketch, ranks, allowed_error(sketch.count))))


def _rank_codes(cuts: Numbers, cells: pa.Array) -> Numbers:
    """A cell for each cut, so that ties stay ties, and one for each span between cuts."""
    if not len(cuts):
        return np.zeros(len(cells), np.int32)
    cells = arrays.as_numbers(cells)
    values = arrays.view(cells)
    below = arrays.bin_codes(values, cuts).astype(np.int32)
    codes: Numbers = 2 * below + 1 + (cuts.take(below, mode="clip") == values)
    codes[arrays.flags(arrays.is_missing(cells))] = 0
    return codes


def _centred_ranks(counts: Numbers) -> Floats:
    return np.where(counts > 0, np.cumsum(counts) - counts / 2 - counts.sum() / 2, 0)


def _cramer(sizes: dict[str, int]) -> Learner[dict[Pair, Association]]:
    found = {}
    for pairs in _batches(combinations(sizes, 2), lambda a, b: sizes[a] * sizes[b]):
        for pair, counts in zip(pairs, (yield Contingencies(sizes, pairs)), strict=True):
            found[pair] = _cramers_v(counts[1:, 1:])
    return found


def _cramers_v(counts: Numbers) -> Association:
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    rows, value = int(counts.sum()), np.nan
    if min(counts.shape) > 1:
        expected = np.outer(counts.sum(axis=1) / rows, counts.sum(axis=0))
        chi_squared = (np.square(counts - expected) / expected).sum()
        value = min(float(np.sqrt(chi_squared / rows / (min(counts.shape) - 1))), 1.0)
    return Association("cramers_v", value, rows)


def _ratios(sizes: dict[str, int], numbers: tuple[str, ...]) -> Learner[dict[Pair, Association]]:
    found, cells = {}, [4 * len(numbers) * size for size in sizes.values()]
    for names in bundled(list(sizes), cells, _CELLS_PER_PASS) if numbers else ():
        moments = yield GroupMoments({name: sizes[name] for name in names}, numbers)
        for name, by_number in zip(names, moments, strict=True):
            for number, own in zip(numbers, by_number, strict=True):
                found[name, number] = _correlation_ratio(own[:, 1:])
    return found


@np.errstate(all="ignore")
def _correlation_ratio(moments: Floats) -> Association:
    count, pivot, offset, squares = moments[:, moments[0] > 0]
    value = np.nan
    if len(count) > 1:
        means = (pivot - pivot[count.argmax()]) + offset
        between = count @ np.square(means - count @ means / count.sum())
        value = float(np.sqrt(between / (between + max(squares.sum(), 0))))
    return Association("correlation_ratio", value, int(count.sum()))


def _rungs(ladder: Domain, cells: pa.Array) -> arrays.Numbers:
    places = ladder.places(cells)
    return np.where(places < 0, np.nan, places)
