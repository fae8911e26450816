"""The columns to mine, whichever way the baskets are laid out."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from scaleprep import arrays, hashing
from scaleprep.block import Block
from scaleprep.dataset import Dataset
from scaleprep.engine.buckets import bucket_of, buckets_for, scattered
from scaleprep.engine.plan import Plan
from scaleprep.errors import ScaleprepError
from scaleprep.formats.memory import whole
from scaleprep.kernels import Ints
from scaleprep.mining.items import holds_items
from scaleprep.schema import Column, Schema, is_list, require_keys, value_type
from scaleprep.selectors import Columns, as_selector, column_name
from scaleprep.summaries.groups import sorted_into_groups


def mined(
    data: Dataset, columns: Columns | None, basket: str | None = None, item: str | None = None
) -> tuple[Plan, list[Column]]:
    """A plan with a row for each basket, and its columns of items."""
    if basket is None and item is None:
        return data._plan, item_columns(data, columns)
    if basket is None or item is None or basket == item or columns is not None:
        raise ScaleprepError(
            "For a table of pairs, name two different columns in basket= and item=, and leave out "
            "columns=."
        )
    plan = _grouped(data._plan, column_name("basket", basket), column_name("item", item))
    return plan, list(plan.schema.values())


def item_columns(data: Dataset, columns: Columns | None) -> list[Column]:
    """By default, the columns of lists if there are any, and otherwise all."""
    selector = None if columns is None else as_selector(columns)
    chosen = selector.select(data.schema) if selector else list(data.schema.values())
    for column in chosen:
        if selector and column.name in selector.named and not holds_items(column):
            raise ScaleprepError(
                f"{column.name!r} holds {column.type}, which cannot be items. Leave it out."
            )
    chosen = [column for column in chosen if holds_items(column)]
    if not chosen:
        raise ScaleprepError("There are no columns of plain values or lists to mine. Choose some.")
    lists = [column for column in chosen if is_list(column.type)]
    return lists if lists and not selector else chosen


def _grouped(plan: Plan, basket: str, item: str) -> Plan:
    """A basket's pairs may be anywhere in the table, so they are shuffled together."""
    require_keys([basket, item], plan.schema)
    plan = plan.select([basket, item])
    buckets = buckets_for(plan)
    lists = Column(item, pa.large_list(value_type(plan.schema[item].type)), "items")
    return scattered(
        plan, partial(_by_basket, basket, item, buckets), buckets, Schema([lists]), _lists
    )


def _by_basket(
    basket: str, item: str, buckets: int, block: Block
) -> Iterator[tuple[pa.Table, Ints]]:
    block = block.take(np.flatnonzero(~arrays.flags(arrays.is_missing(block[basket]))))
    pairs = pa.table({name: arrays.decoded(block[name]) for name in (basket, item)})
    yield pairs, bucket_of(hashing.of_keys([block[basket]]), buckets)


def _lists(pairs: pa.Table, _: Sequence[str]) -> pa.Table:
    _, order, bounds = sorted_into_groups([whole(pairs[0])])
    items = whole(pairs[1]).take(arrays.wrap(order))
    return pa.table(
        [pa.LargeListArray.from_arrays(arrays.wrap(bounds), items)], pairs.column_names[1:]
    )
