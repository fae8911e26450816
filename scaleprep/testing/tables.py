"""A table to try things on, and a comparison of two."""

import pickle
from typing import TypeVar

import numpy as np
import pyarrow as pa

from scaleprep.arrays import Numbers
from scaleprep.dataset import Data, read

T = TypeVar("T")


def example_table(rows: int = 600, seed: int = 0) -> pa.Table:
    """A dirty table with a column of each common sort, sorted by its label.

    >>> example_table(5).shape
    (5, 9)
    """
    rng = np.random.default_rng(seed)

    def gaps(values: Numbers) -> pa.Array:
        return pa.array(values, mask=rng.random(rows) < 0.1)

    skewed = rng.lognormal(0, 2, rows)
    skewed[rng.random(rows) < 0.02] = np.nan
    skewed[rng.random(rows) < 0.01] = np.inf
    return pa.table(
        {
            "id": np.arange(rows),
            "normal": gaps(rng.normal(5, 2, rows)),
            "skewed": gaps(skewed),
            "count": gaps(rng.poisson(3, rows)),
            "single": rng.normal(size=rows).astype("f4"),
            "rank": rng.permutation(rows),
            "color": gaps(rng.choice(["red", "green", "blue"], rows, p=[0.6, 0.3, 0.1])),
            "flag": gaps(rng.random(rows) < 0.3),
            "label": np.sort(rng.choice(["a", "b", "c"], rows)),
        }
    )


def assert_same(left: Data, right: Data, rtol: float = 0.0) -> None:
    """Equal names, types and values, with floats equal to a tolerance and NaN equal to itself.

    >>> assert_same({"x": [1.0]}, {"x": [1.001]}, rtol=0.01)
    """
    one, other = (read(table).to_arrow() for table in (left, right))
    assert one.schema.names == other.schema.names, (one.schema.names, other.schema.names)
    assert one.schema.types == other.schema.types, (one.schema.types, other.schema.types)
    for name, a, b in zip(one.column_names, one.columns, other.columns, strict=True):
        if pa.types.is_floating(a.type):
            assert a.is_null().equals(b.is_null()), name
            np.testing.assert_allclose(a.to_numpy(), b.to_numpy(), rtol, rtol, err_msg=name)
        else:
            assert a.to_pylist() == b.to_pylist(), name


def sent(value: T) -> T:
    """The value as a cluster's worker would receive it."""
    from distributed.protocol.pickle import dumps

    received: T = pickle.loads(dumps(value))
    return received
