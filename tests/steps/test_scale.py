import numpy as np
import pytest
from sklearn import preprocessing

import scaleprep as sp
from tests.helpers import as_dict, assert_same, mixed, refused

METHODS = ["standard", "minmax", "robust"]
PEERS = [preprocessing.StandardScaler, preprocessing.MinMaxScaler, preprocessing.RobustScaler]


@pytest.mark.parametrize(("method", "peer"), [*zip(METHODS, PEERS, strict=True)])
def test_agrees_with_scikit_learn(method, peer):
    # With 4k + 1 values, quartiles need no interpolation.
    values = np.append(np.random.default_rng(0).lognormal(size=1001), np.nan)
    found = sp.Scale(method).fit_transform({"x": values}).to_pandas()
    np.testing.assert_allclose(found, peer().fit_transform(values[:, None]), atol=1e-12)


@pytest.mark.parametrize("method", METHODS)
def test_constants_give_zero(method):
    assert as_dict(sp.Scale(method).fit_transform({"x": [1e9 + 0.1] * 7}))["x"] == [0] * 7


def test_a_zero_iqr_does_not_divide():
    assert as_dict(sp.Scale("robust").fit_transform({"x": [5] * 9 + [8]}))["x"] == [0] * 9 + [3]


@pytest.mark.parametrize("method", METHODS)
def test_infinities_pass_through_and_poison_nothing(method):
    result = as_dict(sp.Scale(method).fit_transform({"x": [1.0, 3.0, np.inf]}))["x"]
    assert result == [*as_dict(sp.Scale(method).fit_transform({"x": [1.0, 3.0]}))["x"], np.inf]


@pytest.mark.parametrize("method", METHODS)
def test_the_inverse_restores_the_values(method):
    table, scale = mixed(200).select(["normal", "skewed"]), sp.Scale(method)
    assert_same(scale.inverse_transform(scale.fit_transform(table)), table, 1e-9)


def test_integers_beyond_a_float_stay_apart():
    assert as_dict(sp.Scale("minmax").fit_transform({"x": 2**62 + np.arange(3)}))["x"] == [
        0,
        0.5,
        1,
    ]


def test_text_is_refused_by_name():
    with refused("Scale takes numeric", "'color'"):
        sp.Scale(columns=["color"]).fit(mixed(5))


def test_the_mean_of_huge_integers_is_exact():
    table = {"same": [1700000000123456789] * 2, "near": [2**60 + 101, 2**60 + 102]}
    assert as_dict(sp.Scale().fit_transform(table)) == {"same": [0, 0], "near": [-1, 1]}
