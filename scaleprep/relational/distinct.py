"""Removing repeated rows."""

from collections.abc import Sequence
from functools import partial

import pyarrow as pa

from scaleprep.block import Block
from scaleprep.dataset import Data, Dataset, read
from scaleprep.engine.plan import Plan
from scaleprep.errors import ScaleprepError
from scaleprep.relational.exchange import reduced
from scaleprep.relational.keys import grouped
from scaleprep.schema import require_columns
from scaleprep.selectors import as_names


def deduplicate(data: Data, on: str | Sequence[str] | None = None) -> Dataset:
    """Keep the first of each set of equal rows, in their order. The work is done now.

    Values are compared exactly. Missing equals missing, and NaN is missing.

    Args:
        data: A Dataset, or anything that `read` takes.
        on: The columns that make rows equal. The default is all of them.

    >>> deduplicate({"id": [2, 1, 2], "x": ["a", "b", "c"]}, on="id").to_arrow().to_pydict()
    {'id': [2, 1], 'x': ['a', 'b']}
    """
    data = read(data)
    keys = data._names if on is None else as_names(on)
    if not keys:
        raise ScaleprepError("on= is empty. Name at least one column, or leave it out.")
    require_columns(keys, data._names)
    return data._with(distinct(data._plan, keys))


def distinct(plan: Plan, keys: Sequence[str]) -> Plan:
    return reduced(plan, keys, plan.schema, partial(_firsts, keys))


def _firsts(keys: Sequence[str], block: Block) -> dict[str, pa.Array]:
    _, firsts = grouped([block[name] for name in keys], len(block))
    return (block if len(firsts) == len(block) else block.take(firsts)).columns
