import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression

import scaleprep as sp
from tests.helpers import as_dict, rank_error, refused


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("means", [9, 9, 9, 22, 22, 22, 29, 29, 29]),
        ("medians", [8, 8, 8, 21, 21, 21, 28, 28, 28]),
        ("boundaries", [4, 4, 15, 21, 21, 24, 25, 25, 34]),
    ],
)
def test_the_textbook_prices(method, expected):
    prices = {"x": [4, 8, 15, 21, 21, 24, 25, 28, 34]}
    step = sp.Smooth(method, bins=3)
    assert as_dict(step.fit_transform(prices))["x"] == expected
    new = as_dict(step.transform({"x": [-50.5, None, np.inf, 99.0]}))["x"]
    assert new == [expected[0], None, np.inf, expected[-1]]


@pytest.mark.parametrize(
    "values", [[1, 2, 3], [0.1, 0.2, 0.3], [2**62 + 1, 2**62 + 2, 2**62 + 3], [-(2**62), 0, 2**62]]
)
def test_ties_go_to_the_lower_boundary(values):
    table = {"x": values + [values[-1] * 3 // 2 + 9] * 3}
    result = as_dict(sp.Smooth("boundaries", bins=2).fit_transform(table))["x"]
    assert result[:3] == [values[0], values[0], values[2]]


@settings(max_examples=10)
@given(
    st.lists(st.integers(-30, 30), min_size=1, max_size=40),
    st.integers(2, 9),
    st.sampled_from(["quantile", "width"]),
)
def test_bins_against_pandas(values, bins, binning):
    table, x = sp.read({"x": values}, block_rows=7), pd.Series(values)
    groups = x.groupby(
        np.array(as_dict(sp.Discretize(binning, bins=bins).fit_transform(table))["x"])
    )
    low, high = groups.transform("min"), groups.transform("max")
    expected = {
        "means": groups.transform("mean"),
        "medians": groups.transform("quantile", 0.5, interpolation="lower"),
        "boundaries": low.where(x - low <= high - x, high),
    }
    for method, wanted in expected.items():
        found = sp.Smooth(method, bins=bins, binning=binning).fit_transform(table)
        np.testing.assert_allclose(as_dict(found)["x"], wanted, atol=1e-12)


def test_medians_of_many_sorted_rows_keep_their_bound():
    x = np.sort(np.random.default_rng(0).lognormal(0, 3, 100_000))
    step = sp.Smooth("medians", bins=50).fit(sp.read({"x": x}, block_rows=9_000))
    bins = np.split(x, x.searchsorted(step.cuts_["x"], "right"))
    for own, median in zip(bins, step.values_["x"], strict=True):
        assert rank_error(own, np.array([0.5]), [median]) <= 0.011


def test_regression_is_least_squares_on_the_complete_rows():
    rng = np.random.default_rng(0)
    a, b = rng.normal(1e6, 1, 300), rng.normal(size=300)
    y = 2 * a - b + rng.normal(size=300)
    b[0], y[1] = np.nan, np.nan
    table = pa.table({"a": a, "b": b, "y": y, "goal": y, "same": np.ones(300)})
    inputs = np.column_stack([a, b])[2:]
    model = LinearRegression().fit(inputs, y[2:])
    for step in (
        sp.Smooth("regression", columns="y"),
        sp.Smooth("regression", predictors=["a", "b"]),
    ):
        result = as_dict(step.fit_transform(sp.read(table, block_rows=41), "goal"))
        np.testing.assert_allclose(result["y"], [y[0], np.nan, *model.predict(inputs)], rtol=1e-11)
        assert result["a"] == a.tolist()
        assert step.coefficients_ == {"y": pytest.approx(dict(zip("ab", model.coef_, strict=True)))}
    with refused("lacks 'a'"):
        step.transform(table.drop_columns("a"))


def test_a_regression_needs_predictors_that_are_not_the_target():
    table = {"x": [1, 2, 4], "y": [1, 2, 3]}
    with refused("no other numeric column", "'x'"):
        sp.Smooth("regression").fit(table, "y")
    with refused("target 'y'", "leak"):
        sp.Smooth("regression", predictors="y").fit(table, "y")
    with refused("Impute"):
        sp.Smooth("regression").fit({"x": [1, 2, None, None], "y": [None, None, 1, 2]})
