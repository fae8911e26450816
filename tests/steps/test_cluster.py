import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs

import scaleprep as sp
from tests.helpers import as_dict, assert_same, refused


def table(values):
    return {f"x{i}": column for i, column in enumerate(values.T)}


@pytest.mark.parametrize("rows", [500, 120_000])
@pytest.mark.parametrize("offset", [0, 1e9])
def test_is_as_good_as_scikit_learn_on_sorted_data(rows, offset):
    values = make_blobs(rows, 4, centers=12, cluster_std=2, shuffle=False, random_state=0)[0]
    step = sp.Cluster(12)
    labels = as_dict(step.fit_transform(table(values + offset)))["cluster"]
    distances = cdist(values, step.centers_ - offset, "sqeuclidean")
    assert np.mean(labels != distances.argmin(axis=1)) < 1e-4
    assert step.inertia_ == pytest.approx(distances.min(axis=1).sum())
    assert step.inertia_ <= 1.02 * KMeans(12, n_init=3, random_state=0).fit(values).inertia_

    condensed = sp.condense(table(values + offset), 12).to_pandas()
    assert condensed.pop("weight").tolist() == np.bincount(labels).tolist()
    means = [values[np.equal(labels, label)].mean(axis=0) for label in range(12)]
    np.testing.assert_allclose(condensed - offset, means, atol=1e-6)


def test_block_size_changes_nothing(request):
    columns = table(np.random.default_rng(0).lognormal(size=(70_000, 3)))
    expected = sp.condense(columns, 9)
    request.getfixturevalue("tiny_tasks")
    assert_same(sp.condense(sp.read(columns, block_rows=999), 9), expected, 1e-9)


def test_a_rare_distant_cluster_is_found(monkeypatch):
    monkeypatch.setattr("scaleprep.learners.kmeans.SAMPLE_ROWS", 500)
    values = np.append(np.random.default_rng(0).normal(size=100_000), [1e4, 1e4 + 2])
    assert sp.condense({"x": values}, 3).to_pylist()[-1] == pytest.approx(
        {"x": 10_001, "weight": 2}
    )


def test_standardizing_gives_small_units_their_say():
    rng = np.random.default_rng(0)
    columns = {"big": rng.normal(0, 1000, 200), "small": np.repeat([0.0, 1.0], 100)}
    assert sorted(sp.condense(columns, 2, standardize=True)["small"].to_pylist()) == [0, 1]


@pytest.mark.parametrize("unit", [1, 1000])
def test_a_rarely_set_column_is_standardized_too(unit, monkeypatch):
    monkeypatch.setattr("scaleprep.learners.kmeans.SAMPLE_ROWS", 500)
    columns = {
        "x": np.random.default_rng(0).normal(size=50_000),
        "y": np.arange(50_000) // 49_998 * unit,
    }
    assert sp.condense(columns, 3, standardize=True)["weight"][-1].as_py() == 2


def test_few_distinct_rows_give_fewer_clusters():
    found = sp.condense({"x": [0.1] * 9 + [7.3] * 2, "c": ["a"] * 11}, 5).to_pydict()
    assert found == {"x": pytest.approx([0.1, 7.3]), "weight": [9, 2]}


def test_errors():
    with refused("k is 3", "only 2 rows"):
        sp.condense({"x": [1, 2]}, 3)
    with refused("'weight'", "name="):
        sp.condense({"weight": [1, 2]}, 1)
    with refused("'cluster'", "already"):
        sp.Cluster(1).fit({"cluster": [1, 2]})
    with refused("'x'", "Impute"):
        sp.condense({"x": [*range(200_000), None]}, 2)
