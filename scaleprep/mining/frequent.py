"""Frequent itemsets and association rules."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Literal, TypeVar

import numpy as np
import pyarrow as pa

from scaleprep import arrays
from scaleprep.dataset import Data, read
from scaleprep.engine.plan import Plan
from scaleprep.engine.planner import learn
from scaleprep.errors import ScaleprepError
from scaleprep.itemsets import Index, Sets
from scaleprep.kernels import Ints
from scaleprep.kernels.baskets import Items
from scaleprep.kernels.frequent import KINDS
from scaleprep.kernels.itemsets import find_rules
from scaleprep.mining.classes import frequent_records
from scaleprep.mining.inputs import mined
from scaleprep.mining.items import learn_vocabulary
from scaleprep.mining.search import Search
from scaleprep.schema import Column
from scaleprep.selectors import Columns
from scaleprep.validation import at_least, checked

R = TypeVar("R")
Kind = Literal["all", "closed", "maximal"]
MOST_RESULTS = 10_000_000
_ANY_SIZE = 1 << 31


@dataclass(frozen=True)
class _Mined:
    search: Search
    records: list[Items]
    names: pa.Array
    ranks: Ints
    rows: int

    def in_runs(self, finish: Callable[[Sets], R]) -> list[R]:
        return self.search.in_order(self.records, self.ranks, finish)


def frequent_itemsets(
    data: Data,
    min_support: float | None = None,
    min_count: int | None = None,
    kind: Kind = "all",
    max_size: int | None = None,
    *,
    columns: Columns | None = None,
    basket: str | None = None,
    item: str | None = None,
    bins: int = 10,
    max_results: int = MOST_RESULTS,
) -> pa.Table:
    """The sets of items that enough baskets hold, exactly: `items`, `count` and `support`.

    The commonest come first. In a table, each cell is an item `column=value`.

    Args:
        data: Baskets, a table with a column of lists, a table of pairs, or any table.
        min_support: The least share of the baskets. Give this or `min_count`.
        min_count: The least number of baskets.
        kind: "closed" keeps the sets that lose baskets with any further item, and "maximal" those
            that are no longer frequent with one.
        max_size: Leave out the sets with more items.
        columns: Names or a selector. The default is the columns of lists, or with none, all.
        basket: In a table of pairs, the column that says which basket a row belongs to.
        item: In a table of pairs, the column of items.
        bins: Columns of more than 100 distinct numbers or times are cut into so many quantile bins.
        max_results: Stop with an error if there are more itemsets.

    >>> baskets = {"items": [["tea", "milk"], ["milk", "tea", "jam"], ["tea"]]}
    >>> frequent_itemsets(baskets, min_count=2, kind="closed").select([0, 1]).to_pydict()
    {'items': [['tea'], ['milk', 'tea']], 'count': [3, 2]}
    """
    least, search = _threshold(min_support, min_count), _search(kind, max_size, max_results)
    found = _mine(*mined(read(data), columns, basket, item), bins, least, search)
    return pa.concat_tables(found.in_runs(partial(_table, found.names, found.rows)))


def association_rules(
    data: Data,
    min_support: float | None = None,
    min_confidence: float = 0.8,
    *,
    min_count: int | None = None,
    max_size: int | None = None,
    max_consequent: int | None = None,
    columns: Columns | None = None,
    basket: str | None = None,
    item: str | None = None,
    bins: int = 10,
    max_results: int = MOST_RESULTS,
) -> pa.Table:
    """Rules that baskets with the `antecedent` also hold the `consequent`, surest first.

    The other columns are `support`, `confidence`, `lift`, `leverage` and `conviction`, which is
    infinite for a rule with no exception. Options not named here are `frequent_itemsets`' own.

    Args:
        min_confidence: The least share of the antecedent's baskets that hold the consequent.
        max_size: The most items on both sides together.
        max_consequent: The most items in the consequent.
        max_results: Stop with an error if there are more itemsets, or more rules.

    >>> baskets = {"items": [["tea", "milk"], ["milk", "tea", "jam"], ["tea"], ["jam"]]}
    >>> association_rules(baskets, 0.5, 0.9).select([0, 1, 3]).to_pylist()
    [{'antecedent': ['milk'], 'consequent': ['tea'], 'confidence': 1.0}]
    """
    sure = _share("min_confidence", min_confidence, may_be_zero=True)
    widest = _ANY_SIZE if max_consequent is None else at_least("max_consequent", max_consequent, 1)
    least, search = _threshold(min_support, min_count), _search("all", max_size, max_results)
    found = _mine(*mined(read(data), columns, basket, item), bins, least, search)
    sets, names, rows = Sets.joined(found.in_runs(_unchanged)), found.names, found.rows
    whole, left, right = _rules(sets, sure, widest, max_results)
    both, before, after = (sets.counts[side].astype(float) for side in (whole, left, right))
    order = np.lexsort((left, whole, -both / before))
    left, right, both, before, after = (x[order] for x in (left, right, both, before, after))
    with np.errstate(all="ignore"):
        conviction = np.where(
            both < before, (rows - after) * before / rows / (before - both), np.inf
        )
    figures = {
        "support": both / rows,
        "confidence": both / before,
        "lift": both * rows / (before * after),
        "leverage": (both * rows - before * after) / float(rows) ** 2,
        "conviction": conviction,
    }
    sides = {"antecedent": sets.spelt(names, left), "consequent": sets.spelt(names, right)}
    return pa.table(sides | {name: arrays.wrap(values) for name, values in figures.items()})


def _rules(sets: Sets, least: float, widest: int, most: int) -> Ints:
    index, room = Index.of(sets), min(most, 4 * len(sets))
    while True:
        rules = np.empty((3, room), np.int64)
        found = find_rules(
            sets.offsets, sets.items, sets.counts, *index.arrays, least, widest, rules
        )
        if found >= 0:
            return rules[:, :found]
        if room == most:
            raise ScaleprepError(
                f"There are more than {most:,} rules. Raise min_support or min_confidence, or set "
                "max_size or max_consequent. If there is memory for them, raise max_results."
            )
        room = min(most, 8 * room)


def _mine(
    plan: Plan, columns: Sequence[Column], bins: int, least: Callable[[int], int], search: Search
) -> _Mined:
    vocabulary, rows = learn(plan, learn_vocabulary(columns, bins, least))
    search = replace(search, least=min(least(rows), rows + 1))
    return _Mined(
        search, frequent_records(plan, vocabulary, rows, search), *vocabulary.alphabet, rows
    )


def _search(kind: Kind, max_size: int | None, max_results: int) -> Search:
    longest = _ANY_SIZE if max_size is None else min(at_least("max_size", max_size, 1), _ANY_SIZE)
    kind = checked("itemset", "kind", kind, Kind)
    return Search(KINDS[kind], 1, longest, at_least("max_results", max_results, 1))


def _unchanged(sets: Sets) -> Sets:
    return sets


def _table(names: pa.Array, rows: int, sets: Sets) -> pa.Table:
    figures = {
        "count": arrays.wrap(sets.counts),
        "support": arrays.wrap(sets.counts / max(rows, 1)),
    }
    return pa.table({"items": sets.spelt(names), **figures})


def _threshold(min_support: float | None, min_count: int | None) -> Callable[[int], int]:
    if (min_support is None) == (min_count is None):
        raise ScaleprepError("Give either min_support, a share such as 0.01, or min_count.")
    if min_count is not None:
        count = at_least("min_count", min_count, 1)
        return lambda _: count
    share = _share("min_support", min_support, may_be_zero=False)

    def least(rows: int) -> int:
        # 0.07 * 100 is just above 7, so the counts around the product are tried.
        near = math.ceil(share * rows)
        return next((n for n in (near - 1, near) if n > 0 and n / rows >= share), near + 1)

    return least


def _share(name: str, value: object, *, may_be_zero: bool) -> float:
    if isinstance(value, Real) and not isinstance(value, bool):
        share = float(value)
        if 0 < share <= 1 or (may_be_zero and share == 0):
            return share
    counts = " For a number of baskets, use min_count." * (name == "min_support")
    raise ScaleprepError(f"{name} must be a share up to 1, such as 0.05, not {value!r}.{counts}")
