"""Moments and quantiles of columns."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from scaleprep import arrays
from scaleprep.arrays import Numbers
from scaleprep.dataset import Data, Dataset, read
from scaleprep.engine.planner import learn
from scaleprep.errors import ScaleprepError
from scaleprep.kernels.moments import FIELDS
from scaleprep.learners.quantiles import allowed_error, ranks_of, values_at
from scaleprep.schema import Column, kind_of, require_columns, require_keys, value_type
from scaleprep.selectors import Columns, as_names, as_selector, numeric
from scaleprep.summaries import By, Learner, Measures, Moments, Ranks, Sketch, together
from scaleprep.summaries.base import asking

MOST_QUANTILES = 100_000


def statistics(
    data: Data, columns: Columns | None = None, by: str | Sequence[str] | None = None
) -> pa.Table:
    """Counts and moments of numeric columns, in one pass.

    The table has a row for each column, or for each group and column. `count` is the number of
    finite values, which all the figures are of; `missing` (NaN included) and `infinite` count the
    rest. `std` divides by n - 1. `skew` and `kurtosis` (excess) are not corrected for bias. A
    figure that is undefined is null.

    Args:
        data: A Dataset, or anything that `read` takes.
        columns: Names or a selector. The default is every numeric column.
        by: Columns to group by. Groups come sorted, and a missing key is a group.

    >>> table = statistics({"x": [1e9 + i for i in range(10)]})
    >>> round(table["std"][0].as_py(), 4)
    3.0277
    """
    data, keys = read(data), as_names(by)
    require_columns(keys, data._names)
    names = [c.name for c in chosen_columns(data, columns, ("numeric", "boolean"), keys)]
    moments = tuple(Moments(name) for name in names)
    if not keys:
        states = [measures.state for measures in learn(data._plan, asking(moments))]
        return _figures({}, names, np.array(states).reshape(1, -1, FIELDS))
    require_keys(keys, data.schema)
    groups = learn(data._plan, asking(By(tuple(keys), moments)))
    by_column = np.array([measures.state for measures in groups.values])
    shape = (len(names), len(groups.keys[0]), FIELDS)
    return _figures(
        dict(zip(keys, groups.keys, strict=True)), names, by_column.reshape(shape).swapaxes(0, 1)
    )


def _figures(keys: dict[str, pa.Array], names: list[str], states: Numbers) -> pa.Table:
    """`states` has an axis for groups and one for columns."""
    group, column = np.divmod(np.arange(len(states) * len(names)), max(len(names), 1))
    m = Measures(states.reshape(-1, FIELDS))
    counts = {"count": m.count, "missing": m.missing, "infinite": m.infinite}
    floats = {"mean": m.mean, "std": m.std(1), "min": m.min, "max": m.max}
    floats |= {"skew": m.skew, "kurtosis": m.kurtosis}
    figures = {"column": arrays.strings(names).take(arrays.wrap(column))}
    figures |= {name: arrays.wrap(values) for name, values in counts.items()}
    figures |= {name: arrays.wrap(v, arrays.bitmap(~np.isnan(v))) for name, v in floats.items()}
    # A key named like a figure, such as "count", must not hide it.
    labels = {
        f"{n}_key" if n in figures else n: key.take(arrays.wrap(group)) for n, key in keys.items()
    }
    return pa.table(labels | figures)


def quantiles(
    data: Data, q: float | Sequence[float], columns: Columns | None = None, exact: bool = False
) -> dict[str, Numbers]:
    """Quantiles of numeric or time columns, as values that occur in them.

    Each is off by at most 0.1% of the ranks, for any order and distribution, and is the same at
    any block size. Up to 10,000 values they are exact. Missing values are left out, and infinities
    rank like any other value. A column with no values gives NaN.

    Args:
        data: A Dataset, or anything that `read` takes.
        q: Shares from 0 to 1.
        columns: Names or a selector. The default is every numeric column.
        exact: Give NumPy's `inverted_cdf` at any size. This takes two or three more passes.

    >>> quantiles({"x": [4, 1, 3, 2, None]}, [0, 0.5, 1])
    {'x': array([1, 2, 4])}
    """
    try:
        shares = np.atleast_1d(np.asarray(q, float))
    except (TypeError, ValueError):
        shares = np.array([np.nan])
    if shares.ndim != 1 or not ((shares >= 0) & (shares <= 1)).all():
        raise ScaleprepError(f"q must be shares from 0 to 1, such as [0.25, 0.5], not {q!r}.")
    if len(shares) > MOST_QUANTILES:
        raise ScaleprepError(f"At most {MOST_QUANTILES:,} quantiles can be asked for at once.")
    data = read(data)
    chosen = chosen_columns(data, columns, ("numeric", "time"))
    found = learn(data._plan, together(_quantiles(column, shares, exact) for column in chosen))
    return {column.name: values for column, values in zip(chosen, found, strict=True)}


def _quantiles(column: Column, shares: Numbers, exact: bool) -> Learner[Numbers]:
    sketch: Sketch = yield Ranks(column.name)
    stored = value_type(column.type)
    if sketch.count:
        allowed = 0 if exact else allowed_error(sketch.count)
        ranks = ranks_of(shares, sketch.count)
        values = arrays.wrap((yield from values_at(column.name, sketch, ranks, allowed)))
    else:
        values = pa.nulls(len(shares), arrays.as_numbers(pa.nulls(0, stored)).type)
    if kind_of(stored) == "time":
        return np.array(values.view(stored).to_numpy(zero_copy_only=False))
    return np.array(arrays.floats(values) if values.null_count else arrays.view(values))


def chosen_columns(
    data: Dataset, columns: Columns | None, kinds: tuple[str, ...], keys: Sequence[str] = ()
) -> list[Column]:
    selector = numeric() - keys if columns is None else as_selector(columns)
    selector.check_names(Column(name, pa.null(), "other") for name in data._names)
    chosen = []
    for column in selector.select(data.schema):
        fits = kind_of(value_type(column.type)) in kinds or (column.doubt and column.kind in kinds)
        if not fits and column.name in selector.named:
            raise ScaleprepError(
                f"Column {column.name!r} is {column.kind}, not {' or '.join(kinds)}. Leave it out, "
                "or give it another kind in types=."
            )
        if fits:
            column.require_settled()
            chosen.append(column)
    order = {name: place for place, name in enumerate(selector.named)}
    return sorted(chosen, key=lambda column: order.get(column.name, len(order)))
