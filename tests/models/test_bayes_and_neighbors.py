import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import MinMaxScaler

import scaleprep as sp
from tests.helpers import refused
from tests.models.tables import blobs, shares, xor


@given(st.integers(0, 99), st.sampled_from([7, 3000]), st.sampled_from([0, 1e9]))
def test_naive_bayes_is_scikit_learns_two_together(seed, block_rows, offset):
    _, numbers, y = blobs(200, seed)
    numbers, codes = (
        numbers + offset,
        np.random.default_rng(seed).integers(3, size=(200, 2)) * (y[:, None] // 20),
    )
    codes = np.column_stack([np.unique(own, return_inverse=True)[1] for own in codes.T])
    table = dict(zip("abcde", [*numbers.T, *codes.T.astype(str)], strict=True)) | {"y": y}
    model = sp.NaiveBayes(alpha=0.5).fit(sp.read(table, block_rows=block_rows), "y")
    gauss, counts = GaussianNB().fit(numbers - offset, y), CategoricalNB(alpha=0.5).fit(codes, y)
    joint = gauss.predict_proba(numbers - offset) * counts.predict_proba(codes) / gauss.class_prior_
    np.testing.assert_allclose(shares(model, table), joint / joint.sum(axis=1)[:, None], atol=1e-5)
    assert model.passes_ == 1


def test_naive_bayes_passes_over_what_says_nothing(tiny_tasks, monkeypatch):
    monkeypatch.setattr("scaleprep.summaries.classes.MOST_CELLS", 300)
    _, numbers, y = blobs(5000)
    gaps = np.arange(5000) % 5 == 0
    extra = {"id": [f"k{i}" for i in range(5000)], "same": [1] * 5000, "t": ["u", "v"] * 2500}
    model = sp.NaiveBayes().fit({"a": pa.array(numbers[:, 0], mask=gaps), "y": y} | extra, "y")
    new = {"a": [1.0, None, np.inf], "id": ["k1"] * 3, "same": [7] * 3, "t": ["new", None, None]}
    priors = np.unique(y, return_counts=True)[1] / len(y)
    expected = GaussianNB(priors=priors).fit(numbers[~gaps, :1], y[~gaps]).predict_proba([[1.0]])
    np.testing.assert_allclose(shares(model, new), [expected[0], priors, priors], atol=1e-7)
    assert model.summary().to_dict()["steps"][0]["learned"]["too_many_values"] == ["id"]


@pytest.mark.parametrize("held", [0, 1 << 24])
@pytest.mark.parametrize("scale", [True, False])
@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_neighbors_are_scikit_learns(weights, scale, held, monkeypatch, tiny_tasks, tmp_path):
    monkeypatch.setattr("scaleprep.models.neighbors.HELD_CELLS", held)
    (table, numbers, y), (new, queries, _) = blobs(700), blobs(1100, 1)
    model = sp.NeighborsClassifier(4, weights=weights, scale=scale).fit(table, "y")
    if scale:
        numbers, queries = map(MinMaxScaler().fit(numbers).transform, (numbers, queries))
    expected = KNeighborsClassifier(4, weights=weights).fit(numbers, y).predict_proba(queries)
    sp.read(new).write(tmp_path / "new.parquet")
    np.testing.assert_allclose(shares(model, tmp_path / "new.parquet"), expected, atol=1e-9)
    if not held:
        with refused("too many to save", "condense="):
            model.save(tmp_path / "model.scaleprep")


def test_neighbors_on_mixed_columns():
    table = {"x": [0, 10, 6], "c": ["u", "v", None], "size": ["S", "L", "M"], "y": list("abc")}
    model = sp.NeighborsClassifier(1).fit(sp.read(table, types={"size": ["S", "M", "L"]}), "y")
    new = {"x": [6, 6, None], "c": ["u", "new", "v"], "size": ["M", "M", "L"]}
    assert model.predict(new).to_arrow()["prediction"].to_pylist() == ["a", "c", "b"]
    assert shares(sp.NeighborsClassifier(9).fit(table, "y"), new).tolist() == [[1 / 3] * 3] * 3


def test_a_condensed_set_is_small_and_nearly_as_good():
    model = sp.NeighborsClassifier(1, condense=120).fit(xor(20_000), "y")
    assert len(model._learned["fitted"].model.references) == pytest.approx(120, abs=1)
    assert sp.evaluate(model, xor(1000, 1)).accuracy > 0.88
