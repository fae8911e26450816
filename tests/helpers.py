import numpy as np
import pyarrow as pa
import pytest

import scaleprep as sp


def as_dict(data):
    return sp.read(data).to_arrow().to_pydict()


def refused(*words):
    """Expect a mendable error whose message holds all of the words."""

    def says_them(error):
        assert all(word in str(error) for word in words), str(error)
        return True

    return pytest.raises(sp.ScaleprepError, check=says_them)


def assert_same(left, right, rtol=0.0):
    """Equal names, types and values, with floats equal to a tolerance and NaN equal to itself."""
    left, right = (sp.read(table).to_arrow() for table in (left, right))
    assert left.schema.names == right.schema.names
    assert left.schema.types == right.schema.types
    for name, a, b in zip(left.column_names, left.columns, right.columns, strict=True):
        if pa.types.is_floating(a.type):
            assert a.is_null().equals(b.is_null()), name
            np.testing.assert_allclose(a.to_numpy(), b.to_numpy(), rtol, rtol, err_msg=name)
        else:
            assert a.to_pylist() == b.to_pylist(), name


def rank_error(values, shares, answers):
    """The worst distance from each share to the shares that its answer truly covers."""
    ordered = np.sort(values)
    low, high = (ordered.searchsorted(answers, side) / len(ordered) for side in ("left", "right"))
    assert (high > low).all(), "an answer does not occur in the data"
    return max(np.max(low - shares), np.max(shares - high))


def mixed(rows, seed=0):
    """A dirty table with a column of each common sort, sorted by its label."""
    rng = np.random.default_rng(seed)

    def gaps(values):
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
