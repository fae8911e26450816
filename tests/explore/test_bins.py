import numpy as np
import pytest
from scipy import stats

import scaleprep as sp
from tests.helpers import refused

VALUES = np.sort(np.random.default_rng(0).gamma(2, size=50_000))


@pytest.mark.parametrize("bins", [1, 7, [0.5, 1, 4], [-np.inf, 2, 99, np.inf]])
@pytest.mark.parametrize("offset", [0, 1e9])
def test_agrees_with_numpy(bins, offset, tiny_tasks):
    values, bins = VALUES + offset, bins if isinstance(bins, int) else np.add(bins, offset)
    dirty = np.append(values, [np.nan, np.inf])
    found = sp.histogram(sp.read({"x": dirty}, block_rows=999), "x", bins).to_pandas()
    counts, edges = np.histogram(values, bins)
    np.testing.assert_allclose([*found["low"], found["high"].iloc[-1]], edges, 1e-15)
    assert found["count"].tolist() == counts.tolist()
    means = stats.binned_statistic(
        values - offset, values - offset, bins=np.clip(edges - offset, -1, 999)
    )
    np.testing.assert_allclose(found["mean"] - offset, means.statistic, atol=1e-5)


def test_equal_frequency():
    found = sp.histogram({"x": VALUES}, "x", 10, method="frequency").to_pandas()
    assert found["count"].sum() == 50_000
    assert found["count"].tolist() == pytest.approx([5000] * 10, abs=100)


def test_bins_are_closed_on_the_right():
    assert sp.histogram({"x": [0, 1, 1, 2]}, "x", [0, 1, 2])["count"].to_pylist() == [3, 1]


def test_a_constant_has_one_bin_and_no_values_have_none():
    assert sp.histogram({"x": [3, 3]}, "x").to_pylist() == [
        {"low": 3, "high": 3, "count": 2, "mean": 3}
    ]
    assert len(sp.histogram({"x": [None]}, "x")) == 0


@pytest.mark.parametrize("bins", [0, 2.5, [1], [2, 1], "ten", [0, float("nan")]])
def test_bins_are_checked(bins):
    with refused("bins must be"):
        sp.histogram({"x": [1]}, "x", bins)
