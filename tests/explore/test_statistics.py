from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import scaleprep as sp
from tests.helpers import assert_same, mixed, refused


def figures(values, **options):
    return sp.statistics(sp.read({"x": values}, **options)).to_pylist()[0]


@pytest.mark.parametrize("block_rows", [1, 3, None])
def test_a_large_offset_loses_nothing(block_rows):
    found = figures(1e9 + np.arange(10), block_rows=block_rows)
    assert found["std"] == pytest.approx(np.arange(10).std(ddof=1), rel=1e-14)
    assert found["mean"] == 1e9 + 4.5


@pytest.mark.parametrize("value", [0.1, 1e9 + 0.1, -3e300, 5e-324])
def test_a_constant_has_no_spread(value):
    found = figures([value] * 5000, block_rows=777)
    assert (found["mean"], found["std"], found["skew"]) == (value, 0, None)


def test_nan_is_missing_and_infinities_are_counted_apart():
    found = figures([1.0, 3.0, np.nan, None, np.inf, -np.inf])
    assert [found[name] for name in ("count", "missing", "infinite")] == [2, 2, 2]
    assert [found[name] for name in ("mean", "min", "max")] == [2, 1, 3]


@pytest.mark.parametrize("values", [[], [None], [np.nan]])
def test_no_values_give_null_figures(values):
    found = figures(pa.array(values, pa.float64()))
    assert (found["count"], found["missing"], found["mean"]) == (0, len(values), None)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_extreme_magnitudes_neither_overflow_nor_vanish(scale):
    values = np.random.default_rng(0).gamma(2, size=5000)
    found = figures(values * scale, block_rows=999)
    assert found["std"] == pytest.approx(values.std(ddof=1) * scale, rel=1e-12, abs=0)
    assert found["kurtosis"] == pytest.approx(stats.kurtosis(values))


def test_integers_beyond_a_float_keep_their_spread():
    assert figures(2**62 + np.arange(10), block_rows=4)["std"] == pytest.approx(3.0276503540974917)


def test_decimals_are_numbers():
    assert figures([Decimal("0.10"), Decimal("0.30"), None])["max"] == 0.3


@given(
    st.lists(st.none() | st.integers(-(10**6), 10**6).map(lambda n: n / 8), min_size=1),
    st.integers(1, 9),
)
def test_agrees_with_scipy(values, block_rows):
    found = figures(pa.array(values, pa.float64()), block_rows=block_rows)
    present = np.array([value for value in values if value is not None])
    assert (found["count"], found["missing"]) == (len(present), values.count(None))
    if len(set(present)) > 1:
        shifted = present - present[0]
        expected = [present.mean(), present.std(ddof=1), present.min(), present.max()]
        expected += [stats.skew(shifted), stats.kurtosis(shifted)]
        assert list(found.values())[4:] == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("by", [["label"], ["color", "flag"], ["count"]])
def test_groups_agree_with_pandas_at_any_block_size(by, tiny_tasks):
    table = mixed(3000)
    found = sp.statistics(sp.read(table, block_rows=101), ["normal"], by)
    frame = table.to_pandas().astype({"flag": float})
    expected = frame.groupby(by, dropna=False)["normal"].agg(["count", "mean", "std"])
    assert found.column_names[: len(by) + 1] == [
        *(n + "_key" * (n == "count") for n in by),
        "column",
    ]
    for name in expected:
        np.testing.assert_allclose(found[name].to_numpy(), expected[name])
    assert_same(found, sp.statistics(table, ["normal"], by), 1e-9)


def test_groups_are_stable_at_a_large_offset():
    table = {"g": [0, 1] * 3, "x": 1e9 + np.array([0, 0, 1, 1, 2, 2])}
    assert sp.statistics(sp.read(table, block_rows=1), by="g")["std"].to_pylist() == [1, 1]


def test_no_rows_give_no_groups():
    assert len(sp.statistics(mixed(5).slice(0, 0), by="label")) == 0


def test_too_many_groups_are_refused(monkeypatch):
    monkeypatch.setattr("scaleprep.summaries.groups.MOST_BYTES", 10_000)
    with refused("'id'", "100 groups"):
        sp.statistics(mixed(200), ["normal"], "id")


def test_the_worker_count_changes_no_bit(tiny_tasks):
    table = mixed(5000)
    with sp.settings(workers=1):
        alone = sp.statistics(table)
    with sp.settings(workers=5):
        assert sp.statistics(table).equals(alone)


def test_wrong_columns_are_named():
    with refused("'color' is nominal"):
        sp.statistics(mixed(5), ["color"])
    with refused("Did you mean 'label'"):
        sp.statistics(mixed(5), by="lable")
