import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import scaleprep as sp
from tests.helpers import as_dict, rank_error, refused


@given(
    st.lists(st.integers(-5, 5) | st.floats(-1e300, 1e300), min_size=1).map(np.float64),
    st.integers(2, 40),
)
def test_quantile_bins_follow_their_definition(values, bins):
    step = sp.Discretize("quantile", bins=bins)
    codes = as_dict(step.fit_transform({"x": values}))["x"]
    ordered = np.sort(values)
    cuts = {ordered[-(-i * len(values) // bins) - 1] for i in range(1, bins)} - {ordered[-1]}
    assert step.cuts_["x"].tolist() == (sorted(cuts) or np.unique(values)[-2:-1].tolist())
    assert codes == step.cuts_["x"].searchsorted(values).tolist()


def test_ranks_are_computed_in_integers():
    # As floats, 0.07 * 100 is a little over 7.
    assert sp.Discretize(bins=100).fit({"x": range(1, 101)}).cuts_["x"].tolist() == [*range(1, 100)]


@pytest.mark.parametrize("times", [1, 500])
def test_five_zeros_and_95_ones_give_two_bins(times):
    values = [0] * 5 * times + [1] * 95 * times
    step = sp.Discretize(bins=10)
    assert as_dict(step.fit_transform({"x": values}))["x"] == values
    assert step.summary().to_dict()["steps"][0]["effect"] == {"bins_lost": 8}


def test_large_columns_keep_the_rank_bound():
    values = np.sort(np.random.default_rng(0).lognormal(size=80_000))
    step = sp.Discretize(bins=32)
    codes = step.fit_transform({"x": values}).to_arrow()["x"].to_numpy()
    assert rank_error(values, np.arange(1, 32) / 32, step.cuts_["x"]) <= 0.001
    np.testing.assert_array_equal(codes, step.cuts_["x"].searchsorted(values))


def test_width_bins_divide_the_finite_range():
    step = sp.Discretize("width", bins=4).fit({"x": [0.0, 8.0, np.inf]})
    assert step.cuts_["x"].tolist() == [2, 4, 6]
    new = {"x": [-np.inf, 2.0, 2.1, 99.0, np.nan, None]}
    assert as_dict(step.transform(new))["x"] == [0, 0, 1, 3, None, None]


def test_labels_are_ordered_intervals():
    result = sp.Discretize(bins=3, output="labels").fit_transform({"x": [1, 2.5, 10]})
    assert as_dict(result)["x"] == ["(-inf, 1]", "(1, 2.5]", "(2.5, inf)"]
    assert result.schema["x"].kind == "ordinal"


def test_integers_beyond_a_float_are_binned_exactly():
    for method in ("quantile", "width"):
        result = sp.Discretize(method, bins=2).fit_transform({"x": 2**62 + np.arange(4)})
        assert as_dict(result)["x"] == [0, 0, 1, 1]


@pytest.mark.parametrize("bins", [1, 10**9, 2.5, "ten", True])
def test_bins_are_checked(bins):
    with refused("bins"):
        sp.Discretize(bins=bins)
