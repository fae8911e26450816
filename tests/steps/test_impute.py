from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.impute import SimpleImputer

import scaleprep as sp
from tests.helpers import as_dict, mixed, refused


@pytest.mark.parametrize(("ours", "theirs"), [("mean", "mean"), ("mode", "most_frequent")])
def test_agrees_with_scikit_learn(ours, theirs):
    table = mixed(500).select(["normal", "count"])
    expected = SimpleImputer(strategy=theirs).fit_transform(table.to_pandas())
    np.testing.assert_allclose(sp.Impute(ours).fit_transform(table).to_pandas(), expected)


@pytest.mark.parametrize("method", ["mean", "median", "mode"])
def test_nan_is_filled_and_infinities_teach_nothing(method):
    table = {"x": [2.0, np.nan, None, np.inf, np.inf, np.inf]}
    assert as_dict(sp.Impute(method).fit_transform(table))["x"] == [2, 2, 2, *[np.inf] * 3]


def test_other_kinds_get_the_mode_with_ties_to_the_least_or_the_first_declared():
    table = {"c": ["b", "a", None], "size": ["L", "S", None], "flag": [True, True, None]}
    fitted = sp.Impute("mean").fit(sp.read(table, types={"size": ["S", "L"]}))
    assert fitted.fills_ == {"c": "a", "size": "S", "flag": True}


def test_integers_stay_integers_unless_the_fill_is_a_fraction():
    table = {"whole": [1, 3, None], "half": [1, 2, None], "big": [2**62 + 1, 2**62 + 1, None]}
    result = sp.Impute("mean").fit_transform(table).to_arrow()
    assert result.schema.types == [pa.int64(), pa.float64(), pa.int64()]
    assert (result["half"][2].as_py(), result["big"][0].as_py()) == (1.5, 2**62 + 1)


def test_decimals_and_categoricals_keep_their_type():
    frame = pd.DataFrame({"c": pd.Categorical(["u", None, "u"]), "d": [Decimal("1.5"), None, None]})
    assert as_dict(sp.Impute().fit_transform(frame)) == {"c": ["u"] * 3, "d": [Decimal("1.5")] * 3}


def test_a_constant_goes_to_the_columns_of_its_kind():
    table = {"x": [1, None], "c": ["a", None]}

    def last_row(**options):
        return sp.Impute("constant", **options).fit_transform(table).to_arrow().to_pylist()[1]

    assert last_row() == {"x": 0, "c": "missing"}
    assert last_row(value=-1) == {"x": -1, "c": None}
    assert last_row(value={"c": "?", "x": 0.5}) == {"x": 0.5, "c": "?"}
    with refused("'none'", "'x'"):
        last_row(value="none", columns=["x"])


def test_indicators_are_for_columns_with_gaps_in_training():
    fitted = sp.Impute(indicator=True).fit({"x": [1.0, None], "y": [1.0, 2.0]})
    result = as_dict(fitted.transform({"x": [np.nan, 5.0], "y": [None, 1.0]}))
    assert result == {"x": [1, 5], "y": [1.5, 1], "x_missing": [True, False]}


def test_a_generated_name_must_be_new():
    with refused("'x_missing'", "already"):
        sp.Impute(indicator=True).fit({"x": [1.0, None], "x_missing": [0, 1]})


def test_the_summary_gives_the_share_filled():
    summary = sp.Impute().fit({"x": [1.0, None, np.nan, 1.0], "y": [None] * 4}).summary()
    effects = [row["effect"] for row in summary.to_dict()["steps"]]
    assert effects == [{"filled": 0.5}, {"no_values_to_learn": True}]


@pytest.mark.parametrize("stored", [pa.float16(), pa.decimal32(4, 1)])
def test_narrow_types_have_a_mode_and_refuse_what_they_cannot_hold(stored):
    table = {"x": pa.array(["1.5", "1.5", None]).cast(stored)}
    assert as_dict(sp.Impute("mode").fit_transform(table))["x"] == [1.5] * 3
    assert as_dict(sp.OneHot(columns="x").fit_transform(table)) == {"x=1.5": [True, True, False]}
    with refused("cannot put"):
        sp.Impute("constant", value=-99999.25).fit(table)


def test_a_misspelt_column_of_a_constant_is_named():
    with refused("Did you mean 'age'"):
        sp.Impute("constant", value={"agee": 3}, columns=["age"]).fit({"age": [1]})
