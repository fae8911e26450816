import numpy as np
import pyarrow as pa
import pytest

import scaleprep as sp
from tests.helpers import as_dict, refused

TABLE = {"x": [1.0, 2.0, 3.0, 4.0, 5.0, 99.0, None], "y": [-99, 1, 2, 3, 4, 5, 3]}


def test_bounds_agree_with_numpy():
    values = np.random.default_rng(0).standard_t(2, 5000)
    low, high = np.quantile(values, [0.25, 0.75], method="inverted_cdf")
    iqr = sp.Outliers("iqr", factor=1.5).fit({"x": values})
    assert iqr.bounds_["x"] == pytest.approx((low - 1.5 * (high - low), high + 1.5 * (high - low)))
    mean, std = values.mean(), values.std()
    zscore = sp.Outliers("zscore").fit({"x": values})
    assert zscore.bounds_["x"] == pytest.approx((mean - 3 * std, mean + 3 * std))


def test_flag():
    flags = [True, False, False, False, False, True, False]
    assert as_dict(sp.Outliers().fit_transform(TABLE)) == TABLE | {"outlier": flags}


def test_clip():
    result = as_dict(sp.Outliers(action="clip").fit_transform(TABLE))
    assert result == {"x": [1, 2, 3, 4, 5, 14, None], "y": [-8, 1, 2, 3, 4, 5, 3]}


def test_missing():
    result = as_dict(sp.Outliers(action="missing").fit_transform(TABLE))
    assert result == {"x": [1, 2, 3, 4, 5, None, None], "y": [None, 1, 2, 3, 4, 5, 3]}


def test_drop_acts_in_training_only():
    drop = sp.Outliers(action="drop")
    assert as_dict(drop.fit_transform(TABLE))["y"] == [1, 2, 3, 4, 3]
    assert as_dict(drop.transform(TABLE)) == TABLE


@pytest.mark.parametrize("action", ["clip", "missing", "drop"])
def test_a_zero_iqr_leaves_the_column_alone(action):
    table = {"x": [0] * 20 + [1000]}
    assert as_dict(sp.Outliers(action=action).fit_transform(table)) == table


@pytest.mark.parametrize("method", ["iqr", "zscore"])
def test_infinities_are_outliers_and_move_no_bound(method):
    clip = sp.Outliers(method, action="clip")
    result = as_dict(clip.fit_transform({"x": [1.0, 2.0, 3.0, np.inf, -np.inf]}))["x"]
    assert clip.bounds_ == sp.Outliers(method).fit({"x": [1.0, 2.0, 3.0]}).bounds_
    assert (result[4], result[3]) == clip.bounds_["x"]


def test_small_integers_do_not_wrap():
    table = {"x": pa.array([0, 10, 100, 200, 255], pa.uint8())}
    assert as_dict(sp.Outliers(action="clip").fit_transform(table))["x"] == [0, 10, 100, 200, 255]


def test_the_share_clipped_is_within_its_margin():
    values = np.random.default_rng(0).lognormal(size=100_000)
    clip = sp.Outliers(action="clip").fit({"x": values})
    effect = clip.summary().to_dict()["steps"][0]["effect"]
    share = (values > clip.bounds_["x"][1]).mean()
    assert abs(effect["clipped"] - share) <= effect["margin"] + 1e-12 < 0.001


@pytest.mark.parametrize("method", ["iqr", "zscore"])
def test_huge_integers_are_not_rounded_into_outliers(method):
    table = {"x": [2**60 + 100 + i for i in range(40)]}
    assert as_dict(sp.Outliers(method, action="clip").fit_transform(table)) == table


def test_the_flag_replaces_no_column():
    with refused("'outlier'", "already"):
        sp.Outliers().fit({"outlier": [7, 8, 9]})
