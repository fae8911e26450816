"""Dividing a table for training and testing."""

import datetime
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scaleprep import arrays, hashing
from scaleprep.dataset import Data, Dataset, read
from scaleprep.engine.numbering import numbered
from scaleprep.engine.plan import Plan
from scaleprep.engine.planner import learn
from scaleprep.errors import ScaleprepError
from scaleprep.kernels import Ints
from scaleprep.learners.draws import apportioned
from scaleprep.learners.quantiles import values_at
from scaleprep.sampling import parts
from scaleprep.sampling.parts import Groups, Mask, Names, Ordering
from scaleprep.schema import Column, kind_of, require_columns, value_type
from scaleprep.selectors import column_name
from scaleprep.summaries import Ranks, Sketch
from scaleprep.summaries.base import asking
from scaleprep.summaries.draws import Draw, Strata
from scaleprep.validation import at_least

MOST_FOLDS = 1_000
Pair = tuple[Dataset, Dataset]


def split(
    data: Data,
    test: float = 0.2,
    stratify: Names = None,
    cluster: Names = None,
    time: str | None = None,
    at: Any = None,
    seed: int = 0,
) -> Pair:
    """Put each row in either a training or a test set. Both keep the table's order.

    Args:
        data: A Dataset, or anything that `read` takes.
        test: The test set's share of the rows or, as an integer, their number. With `cluster`, it
            is of the groups.
        stratify: Columns whose values get their exact share on each side. Missing is a value.
        cluster: Columns whose values divide the rows into groups, each of which stays on one side.
        time: A time or numeric column. The latest rows are the test set, and equal times stay
            together.
        at: The first time of the test set, in place of `test`.
        seed: Another number gives another split.

    >>> train, test = split({"day": range(10)}, test=0.3, time="day")
    >>> train.count(), test.to_arrow()["day"].to_pylist()
    (7, [7, 8, 9])
    """
    data = read(data)
    parts.at_most_one("split", stratify=stratify, cluster=cluster, time=time)
    if at is not None and time is None:
        raise ScaleprepError("at= needs time=, the column to split by.")
    counted = isinstance(test, Integral)
    share = at_least("test", test, 1) if counted else parts.share_of("test", test, 1)

    def size(held: int, what: str = "rows") -> int:
        wanted = int(share) if counted else parts.rounded(share, held)
        if not 0 < wanted < held:
            raise ScaleprepError(
                f"With {held:,} {what}, test={test} leaves one side empty. Change test=."
            )
        return wanted

    strata, keys = Strata(parts.keys_of(data, stratify)), parts.keys_of(data, cluster)
    plan = numbered(data._plan)
    salt = hashing.salt(seed, "split", plan.draws)
    start: Any = None
    stop: Any = None
    if time is not None:
        ordering, sketch = _by_time(plan, time)
        if at is None:
            (start,) = _time_boundaries(plan, time, sketch, [sketch.count - size(sketch.count)])
        else:
            start = _moment(at, plan.schema[time], sketch)
    elif keys:
        groups = Groups.of(plan, keys, salt)
        ordering = groups.ordering
        if groups.count is None:
            if counted:
                groups.after(int(share) + 1)  # There must be a group to spare.
            else:
                size(len(groups.least), "or more groups")
            stop = groups.after(int(share)) if counted else groups.after_share(share)
        else:
            stop = groups.after(size(groups.count, "groups"))
    else:
        census = parts.census_of(plan, strata)
        quotas = apportioned(size(int(census.rows.sum())), census.rows, census, salt)
        draw = Draw.of(strata, census.hashes, salt)
        ordering, (stop,) = parts.by_strata(plan, draw, census, [quotas])
    return _pair(data, plan, ordering, start, stop)


def folds(
    data: Data,
    k: int = 5,
    *,
    stratify: Names = None,
    cluster: Names = None,
    time: str | None = None,
    seed: int = 0,
) -> list[Pair]:
    """k pairs of a training and a test set, for cross-validation. Each row is tested once.

    The test sets differ in size by at most one row, overall and in each stratum, or by one group.
    With `time`, the rows are cut into k + 1 periods, and each but the first is tested after
    training on those before it. The options are those of `split`.

    >>> [test.count() for train, test in folds({"x": range(10)}, 3)]
    [4, 3, 3]
    """
    data, k = read(data), at_least("k", k, 2)
    if k > MOST_FOLDS:
        raise ScaleprepError(f"There can be at most {MOST_FOLDS:,} folds, not {k:,}.")
    parts.at_most_one("folds", stratify=stratify, cluster=cluster, time=time)
    strata, keys = Strata(parts.keys_of(data, stratify)), parts.keys_of(data, cluster)
    plan = numbered(data._plan)
    salt = hashing.salt(seed, "folds", plan.draws)
    inner: Sequence[Any]
    if time is not None:
        ordering, sketch = _by_time(plan, time)
        _require_enough(sketch.count, k + 1, "rows")
        ranks = [sketch.count * fold // (k + 1) for fold in range(1, k + 1)]
        edges = [*_time_boundaries(plan, time, sketch, ranks), None]
        return [
            (
                data._with(plan.then([ordering.between(None, edges[fold])])),
                data._with(plan.then([ordering.between(edges[fold], edges[fold + 1])])),
            )
            for fold in range(k)
        ]
    if keys:
        groups = Groups.of(plan, keys, salt)
        _require_enough(len(groups.least), k, "groups")
        ordering, inner = groups.ordering, [groups.after_share(fold / k) for fold in range(1, k)]
    else:
        census = parts.census_of(plan, strata)
        _require_enough(int(census.rows.sum()), k, "rows")
        # Dealing rows round the folds, one stratum after another, evens out both.
        order, ends = np.argsort(hashing.remixed(census.hashes, salt)), np.empty_like(census.rows)
        ends[order] = np.cumsum(census.rows[order])
        quotas = [
            _dealt(ends, fold, k) - _dealt(ends - census.rows, fold, k) for fold in range(1, k)
        ]
        ordering, inner = parts.by_strata(
            plan, Draw.of(strata, census.hashes, salt), census, quotas
        )
    edges = [None, *inner, None]
    return [_pair(data, plan, ordering, edges[fold], edges[fold + 1]) for fold in range(k)]


def _pair(data: Dataset, plan: Plan, ordering: Ordering, start: object, stop: object) -> Pair:
    train, test = (ordering.between(start, stop, inverted=side) for side in (True, False))
    return data._with(plan.then([train])), data._with(plan.then([test]))


def _dealt(rows: Ints, fold: int, k: int) -> Ints:
    """How many of so many rows go to the folds before this one."""
    return rows // k * fold + np.minimum(rows % k, fold)


def _require_enough(held: int, needed: int, what: str) -> None:
    if held < needed:
        raise ScaleprepError(f"These folds need {needed:,} {what}, not {held:,}. Lower k.")


def _by_time(plan: Plan, name: str) -> tuple[Ordering, Sketch]:
    require_columns([column_name("time", name)], plan.schema)
    column = plan.schema[name]
    column.require_settled()
    if kind_of(value_type(column.type)) not in ("time", "numeric"):
        raise ScaleprepError(
            f"time= needs times or numbers, and {name!r} is {column.kind}. Give it another kind in "
            "types=."
        )
    sketch: Sketch = learn(plan, asking(Ranks(name)))
    if sketch.missing:
        raise ScaleprepError(
            f"{name!r} is missing in {sketch.missing:,} rows, which belong on neither side. "
            "Fill or remove them first."
        )
    return Ordering((name,), _earlier), sketch


def _earlier(boundary: Any, ids: Ints, times: pa.Array) -> Mask:
    earlier: Mask = arrays.view(times) < boundary
    return earlier


def _time_boundaries(plan: Plan, name: str, sketch: Sketch, earlier: list[int]) -> list[Any]:
    """The time that follows each number of rows."""
    found = learn(plan, values_at(name, sketch, np.array(earlier) + 1, allowed=0))
    if (np.diff(np.append(sketch.values[:1], found)) == 0).any():
        raise ScaleprepError(
            f"Too many rows share one value of {name!r}, so a side would be empty. Change the "
            "size, or split with at=."
        )
    return list(found)


def _moment(at: Any, column: Column, sketch: Sketch) -> Any:
    """`at` as the column's numbers. Without a zone, it is in the column's."""
    stored = value_type(column.type)
    try:
        if kind_of(stored) == "numeric":
            number = at if isinstance(at, Real) else int(at) if str(at).isdigit() else float(at)
        else:
            moment = pa.array([datetime.datetime.fromisoformat(str(at))])
            if getattr(stored, "tz", None) and not moment.type.tz:
                moment = pc.assume_timezone(moment, stored.tz)
            if pa.types.is_date(stored):
                moment = pc.ceil_temporal(moment, unit="day")
            number = arrays.view(moment.cast(stored))[0]
    except (TypeError, ValueError, pa.ArrowException):
        raise ScaleprepError(
            f"at={at!r} does not fit {column.name!r} ({stored}). Give a number for numbers, and "
            "for times a date such as '2024-06-01'."
        ) from None
    if not (sketch.count and sketch.values[0] < number <= sketch.values[-1]):
        raise ScaleprepError(f"All of {column.name!r} is on one side of {at!r}. Change at=.")
    return number
