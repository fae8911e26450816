import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import scaleprep as sp
from tests.helpers import rank_error, refused

N = 60_000
SHARES = np.linspace(0, 1, 101)
rng = np.random.default_rng(0)
HARD = {
    "normal": rng.normal(size=N),
    "sorted": np.sort(rng.lognormal(0, 3, N)),
    "falling": -np.sort(rng.normal(size=N)),
    "heavy ties": np.where(rng.random(N) < 0.9, 7.0, rng.normal(7, 1, N)),
    "cluster at 1e9": 1e9 + rng.normal(0, 1e-3, N),
    "cluster after a misleading head": np.append(rng.normal(size=5000), 1e9 + rng.random(N)),
    "two clusters": np.append(-1e12 + rng.random(N), 1e12 + rng.random(N)),
    "signed zeros": rng.choice([0.0, -0.0, 5e-324, -5e-324, 1.0], N),
    "300 orders": rng.choice([-1, 1], N) * 10 ** rng.uniform(-150, 150, N),
    "whole range": np.append(rng.uniform(-1, 1, N) * 1.7e308, [np.inf, -np.inf] * 999),
    "neighbouring floats": (np.float64(1).view("i8") + rng.integers(0, 9999, N)).view("f8"),
    "int64 beyond floats": 2**62 + rng.integers(0, 50_000, N),
    "whole int64": rng.integers(-(2**63), 2**63 - 1, N, endpoint=True),
    "uint64": rng.integers(2**63 - 9999, 2**63 + 9999, N, dtype="u8"),
    "int8": rng.integers(-128, 128, N).astype("i1"),
    "float32": rng.normal(size=N).astype("f4"),
    "timestamps": np.datetime64("2024-01-01", "ns") + np.sort(rng.integers(0, 10**6, N)),
    "dates": np.datetime64("2024-01-01") + rng.integers(0, 20_000, N),
}


@pytest.mark.parametrize("name", HARD)
def test_the_bound_holds_and_block_size_changes_nothing(name, tiny_tasks):
    values = HARD[name]
    found = sp.quantiles({"x": values}, SHARES, ["x"])["x"]
    assert found.dtype == values.dtype
    assert rank_error(values, SHARES, found) <= 0.001
    assert (found[0], found[-1]) == (values.min(), values.max())
    again = sp.quantiles(sp.read({"x": values}, block_rows=997), SHARES, ["x"])["x"]
    np.testing.assert_array_equal(again, found)


@pytest.mark.parametrize("name", HARD)
def test_exact_is_numpys_inverted_cdf(name):
    found = sp.quantiles(sp.read({"x": HARD[name]}, block_rows=9973), SHARES, ["x"], exact=True)
    np.testing.assert_array_equal(
        found["x"], np.quantile(HARD[name], SHARES, method="inverted_cdf")
    )


def test_ten_thousand_values_are_exact_among_any_number_of_missing(tiny_tasks):
    values = np.append(1e9 + HARD["normal"][:10_000], [np.nan] * 5000)
    expected = np.nanquantile(values, SHARES, method="inverted_cdf")
    np.testing.assert_array_equal(sp.quantiles({"x": values}, SHARES)["x"], expected)


@given(
    st.lists(st.floats(allow_nan=False), min_size=1, max_size=6),
    st.lists(st.floats(0, 1), min_size=1, max_size=5),
    st.integers(0, 99),
)
def test_the_bound_holds_on_clusters_anywhere(centres, shares, seed):
    rng = np.random.default_rng(seed)
    with np.errstate(all="ignore"):
        parts = [
            centre * (1 + rng.random(11_000) * 10.0 ** -rng.integers(17)) for centre in centres
        ]
    values = np.concatenate(parts)
    assert rank_error(values, np.array(shares), sp.quantiles({"x": values}, shares)["x"]) <= 0.001


@given(st.lists(st.none() | st.floats(), min_size=1), st.floats(0, 1), st.integers(1, 9))
def test_small_columns_agree_with_numpy(values, share, block_rows):
    data = sp.read({"x": pa.array(values, pa.float64())}, block_rows=block_rows)
    present = [value for value in values if value is not None and value == value]
    expected = np.quantile(present, share, method="inverted_cdf") if present else np.nan
    np.testing.assert_array_equal(sp.quantiles(data, share)["x"], [expected])


@pytest.mark.parametrize("q", [50, -0.1, [float("nan")], "median"])
def test_shares_are_checked(q):
    with refused("from 0 to 1"):
        sp.quantiles({"x": [1]}, q)
