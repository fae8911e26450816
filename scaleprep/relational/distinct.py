"""Removing repeated rows."""

from collections.abc import Sequence

from scaleprep.dataset import Data, Dataset, read
from scaleprep.engine import buckets
from scaleprep.engine.derived import derived
from scaleprep.engine.plan import Plan
from scaleprep.errors import ScaleprepError
from scaleprep.relational.beside import beside, where_found
from scaleprep.relational.exchange import ROW, placed
from scaleprep.relational.reduction import Reduction, if_few, in_memory, scattered_firsts
from scaleprep.schema import require_columns
from scaleprep.selectors import as_names


def deduplicate(data: Data, on: str | Sequence[str] | None = None) -> Dataset:
    """Keep the first of each set of equal rows, in their order. They are chosen now.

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
    """If the rows are many, only their keys are shuffled, to find which to keep."""
    if few := if_few(plan, Reduction(keys, plan.schema)):
        return few
    size = buckets.size_of(plan.select(keys))[1]
    if size < buckets.BUCKET_BYTES and buckets.buckets_for(plan) == 1:
        return in_memory(plan, Reduction(keys, plan.schema))
    plan = placed(plan)
    only_keys = plan.select(keys)
    firsts = scattered_firsts(only_keys, Reduction(keys, only_keys.schema), size)
    return derived(where_found(beside(plan, firsts.select([ROW.name]))))
