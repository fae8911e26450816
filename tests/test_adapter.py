import numpy as np
import pandas as pd
import pytest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import scaleprep as sp
from tests.helpers import mixed, refused

FRAME = mixed(300).select(["id", "normal", "color", "label"]).to_pandas()
X, Y = FRAME.drop(columns="label"), FRAME["label"]


def prep():
    return sp.Pipeline([sp.Impute("median"), sp.Scale(), sp.OneHot()], keep=["id"])


@estimator_checks.parametrize_with_checks([sp.Pipeline([sp.Impute(), sp.Scale()]).to_sklearn()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X .* feature names")
@pytest.mark.parametrize(
    "check",
    [
        "check_dataframe_column_names_consistency",
        "check_get_feature_names_out_error",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_set_output_transform",
        "check_set_output_transform_pandas",
    ],
)
def test_scikit_learns_checks_of_names(check):
    getattr(estimator_checks, check)("PipelineTransformer", sp.Pipeline([sp.Scale()]).to_sklearn())


def test_it_gives_what_scikit_learns_own_steps_give():
    numbers = mixed(99).select(["normal", "count"]).to_pandas().to_numpy()
    ours = sp.Pipeline([sp.Impute(), sp.Scale()]).to_sklearn().fit_transform(numbers)
    theirs = make_pipeline(SimpleImputer(), StandardScaler()).fit_transform(numbers)
    np.testing.assert_allclose(ours, theirs, atol=1e-12)


def test_frames_keep_their_index_and_kept_columns_are_not_features():
    frame = X.set_axis(pd.Index(range(300, 0, -1), name="row"))
    result = prep().to_sklearn().set_output(transform="pandas").fit_transform(frame, Y)
    assert list(result) == ["normal", "color=blue", "color=green", "color=red"]
    assert result.index.equals(frame.index)


def test_a_search_tunes_the_steps_and_leaves_the_pipeline_alone():
    original = prep()
    model = make_pipeline(original.to_sklearn(), LogisticRegression())
    grid = {"pipelinetransformer__scale__method": ["quantile", "robust"]}
    best = GridSearchCV(model, grid, cv=2, error_score="raise").fit(X, Y).best_estimator_
    assert best[0].pipeline_[1].method in ("quantile", "robust")
    assert original[1].method == "standard" and not hasattr(original, "passes_")


def test_a_fitted_pipeline_comes_fitted():
    fitted = prep().fit(FRAME, "label")
    expected = fitted.transform(X).to_pandas().drop(columns="id").to_numpy(float)
    np.testing.assert_array_equal(fitted.to_sklearn().transform(X), expected)


def test_training_is_out_of_fold_and_keeps_every_row():
    frame = pd.DataFrame({"y": np.arange(50).astype(str), "x": [*range(49), 10_000]})
    steps = [sp.Outliers(action="drop"), sp.TargetEncode(), sp.Scale("minmax", columns=["x"])]
    result = sp.Pipeline(steps).to_sklearn().fit_transform(frame, np.arange(50.0))
    assert (result[:, 0] == 24).all()
    np.testing.assert_allclose(result[:, 1], frame["x"] / 48)


def test_text_that_is_left_comes_as_objects():
    result = sp.Pipeline([sp.Scale("minmax")]).to_sklearn().fit_transform([[1, "a"], [3, "b"]])
    assert result.tolist() == [[0.0, "a"], [1.0, "b"]]


def test_what_cannot_be_a_transformer_is_refused():
    with refused("resamples"):
        sp.Pipeline([sp.Balance("over")]).to_sklearn().fit(X, Y)
    with refused("filters"):
        sp.Pipeline([sp.Filter("id > 5")]).to_sklearn().fit(X, Y)
    with refused("classifier"):
        sp.Pipeline([sp.NaiveBayes()], keep="id").to_sklearn().fit(X, Y)
    with refused("'scale__method'"):
        prep().to_sklearn().set_params(scale__metod="robust")


def test_what_the_target_was_made_from_is_not_asked_for():
    prep = sp.Pipeline([sp.Derive(late="delay > 15"), sp.TargetEncode(smoothing=0)])
    prep.fit({"line": ["a", "a", "b"], "delay": [1, 20, 30]}, "late")
    assert prep.to_sklearn().transform(pd.DataFrame({"line": ["a"]})).tolist() == [[0.5]]
