"""Combinations of values that are so much rarer than chance that they are probably errors."""

import math
from collections.abc import Sequence
from functools import partial
from numbers import Real

import numpy as np
import pyarrow as pa

from scaleprep import arrays
from scaleprep.dataset import Data, Dataset, read
from scaleprep.engine.derived import positioned
from scaleprep.engine.plan import Operation, Plan
from scaleprep.engine.planner import learn
from scaleprep.errors import ScaleprepError
from scaleprep.itemsets import Index, Sets
from scaleprep.kernels import Floats
from scaleprep.mining.counting import Examples
from scaleprep.mining.inputs import item_columns, mined
from scaleprep.mining.items import Vocabulary, learn_vocabulary
from scaleprep.mining.lattice import Lattice, Table
from scaleprep.schema import Column
from scaleprep.selectors import Columns
from scaleprep.summaries import Learner
from scaleprep.summaries.base import asking
from scaleprep.validation import at_least

MOST_EXAMPLES = 100


def forbidden_itemsets(
    data: Data,
    max_lift: float,
    columns: Columns | None = None,
    max_size: int | None = None,
    *,
    basket: str | None = None,
    item: str | None = None,
    bins: int = 10,
    examples: int = 0,
) -> pa.Table:
    """The minimal itemsets that occur, but with a lift of at most `max_lift`, least lift first.

    The columns are `items`, `count` and `lift`. A set's lift is its count over what independence
    would give, for the split into two parts that makes this greatest.

    Args:
        data: What `frequent_itemsets` takes, with the same `columns`, `basket`, `item` and `bins`.
        max_lift: Above 0 and below 0.75. Start near 0.01; more finds more, and less surely.
        max_size: The most items in a set.
        examples: Add a column `rows`, the positions from 0 of so many rows that hold each set.

    >>> people = {"role": ["wife"] * 50 + ["husband"] * 50, "sex": ["f"] * 49 + ["m"] * 51}
    >>> forbidden_itemsets(people, 0.1, examples=3).drop_columns("lift").to_pylist()
    [{'items': ['role=wife', 'sex=m'], 'count': 1, 'rows': [49]}]
    """
    if at_least("examples", examples, 0) > (0 if basket else MOST_EXAMPLES):
        raise ScaleprepError(
            f"examples can be at most {MOST_EXAMPLES}, and 0 for a table of pairs."
        )
    lift = checked_lift(max_lift)
    plan, chosen = mined(read(data), columns, basket, item)
    vocabulary, sets, lifts = learn(plan, _forbidden(chosen, lift, max_size, bins))
    table = listed(vocabulary, sets, lifts)
    return with_examples(table, plan, vocabulary, sets, examples) if examples else table


def forbidden_rows(
    data: Data,
    max_lift: float,
    columns: Columns | None = None,
    max_size: int | None = None,
    *,
    bins: int = 10,
    name: str = "forbidden",
) -> Dataset:
    """The table with a boolean column, `name`, that is true where a row holds a forbidden itemset.

    The other arguments are those of `forbidden_itemsets`.

    >>> people = {"role": ["wife"] * 50 + ["husband"] * 50, "sex": ["f"] * 49 + ["m"] * 51}
    >>> forbidden_rows(people, 0.1).to_arrow().slice(48, 2).to_pydict()
    {'role': ['wife', 'wife'], 'sex': ['f', 'm'], 'forbidden': [False, True]}
    """
    data, lift = read(data), checked_lift(max_lift)
    if name in data._names:
        raise ScaleprepError(f"There already is a column {name!r}. Give the flags another name=.")
    search = _forbidden(item_columns(data, columns), lift, max_size, bins)
    vocabulary, sets, _ = learn(data._plan, search)
    flag = Column(name, pa.bool_(), "boolean", complete=True)
    flagging = Operation(vocabulary.columns, (flag,), partial(_flags, vocabulary, Index.of(sets)))
    return data._with(data._plan.then([flagging]))


def _flags(vocabulary: Vocabulary, sets: Index, *columns: pa.Array) -> list[pa.Array]:
    baskets, places = vocabulary.baskets(columns).distinct()
    return [arrays.wrap((sets.within(baskets).sizes > 0)[places])]


def checked_lift(max_lift: object) -> float:
    if not isinstance(max_lift, Real) or not 0 < float(max_lift) < 0.75:
        raise ScaleprepError(
            f"max_lift must be above 0 and below 0.75, such as 0.01, not {max_lift!r}."
        )
    return float(max_lift)


def lattice_of(
    columns: Sequence[Column], max_lift: float, max_size: int | None, bins: int
) -> Learner[Lattice]:
    longest = 1 << 31 if max_size is None else at_least("max_size", max_size, 2)
    least = math.floor(min(1 / max_lift, 1 << 62))
    vocabulary, rows = yield from learn_vocabulary(columns, bins, lambda _: least)
    return Lattice((yield from Table.of(vocabulary, rows)), max_lift, longest)


def _forbidden(
    columns: Sequence[Column], max_lift: float, max_size: int | None, bins: int
) -> Learner[tuple[Vocabulary, Sets, Floats]]:
    lattice = yield from lattice_of(columns, max_lift, max_size, bins)
    sets, lifts = yield from lattice.mine()
    return lattice.table.vocabulary, sets, lifts


def listed(vocabulary: Vocabulary, sets: Sets, lifts: Floats) -> pa.Table:
    figures = {"count": arrays.wrap(sets.counts), "lift": arrays.wrap(lifts)}
    return pa.table({"items": vocabulary.spelt(sets), **figures})


def with_examples(
    table: pa.Table, plan: Plan, vocabulary: Vocabulary, sets: Sets, each: int
) -> pa.Table:
    owners, rows = learn(positioned(plan), asking(Examples(vocabulary, Index.of(sets), each)))
    offsets = owners.searchsorted(np.arange(len(sets) + 1)).astype(np.int32)
    return table.append_column(
        "rows", pa.ListArray.from_arrays(arrays.wrap(offsets), arrays.wrap(rows))
    )
