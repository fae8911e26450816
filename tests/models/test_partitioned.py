import lightgbm
import numpy as np
import pyarrow as pa
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import scaleprep as sp
from scaleprep.models.combining import Combiner
from scaleprep.models.trees import Trees
from tests.helpers import refused
from tests.models.tables import blobs, shares, xor


class Recorder:
    """Not scikit-learn's, and with its classes in falling order."""

    def fit(self, matrix, labels):
        self.seen, self.labels = matrix[:, 0], labels
        self.classes_, counts = (own[::-1] for own in np.unique(labels, return_counts=True))
        self.prior = counts / counts.sum()

    def predict_proba(self, matrix):
        return np.tile(self.prior, (len(matrix), 1))

    predict = predict_proba


@pytest.mark.parametrize("combine", ["average", "vote", "weighted", "stack"])
def test_rows_sorted_by_class_do_no_harm(combine):
    model = sp.PartitionedClassifier(None, combine, members=3).fit(xor(3000), "y")
    assert sp.evaluate(model, xor(1000, 1)).accuracy > 0.98
    assert model.held_out_accuracy_ > 0.97
    assert (model.passes_, len(model.members_)) == (2, 3)


@pytest.mark.filterwarnings("ignore::scaleprep.LeakWarning")
def test_draws_are_bounded_disjoint_even_and_hold_rare_classes():
    table = {"id": range(40_003), "y": ["a"] * 30_000 + ["b"] * 10_000 + ["c"] * 3}
    model = sp.PartitionedClassifier(Recorder(), member_rows=1000).fit(table, "y")
    common = np.concatenate([one.seen[one.labels < 2] for one in model.members_])
    assert len(set(common)) == len(common) == pytest.approx(4000, rel=0.1)
    for member in model.members_:
        assert np.bincount(member.labels)[2] == 3
        assert np.histogram(member.seen, 4)[0] == pytest.approx([250] * 4, rel=0.3)
    priors = shares(model, {"id": [0]})[0]
    assert priors == pytest.approx(np.array([30_000, 10_000, 3]) / 40_003, rel=0.15)


def test_held_out_rows_are_unseen():
    rng = np.random.default_rng(0)
    table = {"x": rng.random(5000), "y": rng.integers(2, size=5000)}
    model = sp.PartitionedClassifier(KNeighborsClassifier(1)).fit(table, "y")
    assert model.held_out_accuracy_ == pytest.approx(0.5, abs=0.07)
    assert sp.evaluate(model, table).accuracy == 1


@pytest.mark.parametrize("classes", [None, 2, 4])
def test_the_trees_score_as_lightgbm_does(classes, monkeypatch):
    rng = np.random.default_rng(0)
    codes = rng.choice([*range(40), 254, 255], (3000, 3)).astype(np.uint8)
    goal = (codes[:, 0] % 3 + (codes[:, 1] > 20) + (codes[:, 2] == 255)) % (classes or 9)
    boosters, train = [], lightgbm.train
    monkeypatch.setattr(
        lightgbm, "train", lambda *given: boosters.append(train(*given)) or boosters[0]
    )
    trees = Trees.grown(codes, goal, classes, [0], 0)
    matrix = np.where((codes == 255) & [False, True, True], np.nan, codes)
    expected = boosters[0].predict(matrix, raw_score=True)
    np.testing.assert_allclose(trees.scores(codes.T).T.squeeze(), expected, atol=1e-9)


def test_ways_of_combining():
    answers = np.array([[[0.4, 0.9], [0.6, 0.1]]] * 2 + [[[1.0, 0.0], [0.0, 1.0]]])
    labels = np.array([0, 1])
    winners = {
        method: Combiner.learned(method, np.tile(answers, 50), np.tile(labels, 50))(answers)
        .argmax(axis=0)
        .tolist()
        for method in ("average", "vote", "weighted", "stack")
    }
    assert winners == {"average": [0, 0], "vote": [1, 0], "weighted": [0, 1], "stack": [0, 1]}


@pytest.mark.parametrize(
    "estimator",
    [
        DecisionTreeClassifier(max_depth=4, max_features=2),
        RandomForestClassifier(5),
        HistGradientBoostingClassifier(max_iter=10),
        make_pipeline(StandardScaler(), LogisticRegression()),
        LinearSVC(),
        lightgbm.LGBMClassifier(n_estimators=10, verbose=-1),
        {"use": "KNeighborsClassifier", "n_neighbors": 9},
        "GaussianNB",
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_other_estimators_fit_repeatably_and_save(estimator, tmp_path):
    table = (
        blobs(900)[0]
        .append_column("t", [["u", None, "v"] * 300])
        .append_column("g", [[1, None] * 450])
    )
    model = sp.PartitionedClassifier(estimator, members=2).fit(table, "y")
    assert sp.evaluate(model, table).accuracy > 0.7
    model.save(tmp_path / "model.scaleprep")
    expected = shares(model, table)
    for other in (sp.load(tmp_path / "model.scaleprep"), model.fit(table, "y")):
        np.testing.assert_allclose(shares(other, table), expected)


def test_what_would_need_pickle_is_not_saved(tmp_path):
    model = sp.PartitionedClassifier(Recorder()).fit(xor(100), "y")
    with refused("Recorder", "running code"):
        model.save(tmp_path / "model.scaleprep")
    assert not list(tmp_path.iterdir())


def test_bad_estimators():
    with refused("'LogisticRegression'"):
        sp.PartitionedClassifier("LogisticRegresion")
    with refused("not a classifier"):
        sp.PartitionedClassifier(LogisticRegression)
    with refused("not a classifier"):
        sp.PartitionedClassifier(LinearRegression())
    with refused("could not predict", "n_neighbors"):
        sp.PartitionedClassifier(KNeighborsClassifier(500)).fit(xor(100), "y")
    with refused("LogisticRegression could not be fitted", "'C'"):
        sp.PartitionedClassifier(LogisticRegression(C=-1)).fit(xor(100), "y")


def test_adult_as_it_is(shared):
    model = sp.PartitionedClassifier().fit(shared / "tables/adult.data", "column15")
    with refused("row 1 of", "adult.test", "'<=50K.'", "never saw"):
        sp.evaluate(model, shared / "tables/adult.test")
    test = model.predict(shared / "tables/adult.test").to_arrow()
    assert (
        np.mean(
            pa.compute.utf8_rtrim(test["column15"], ".").to_numpy() == test["prediction"].to_numpy()
        )
        > 0.868
    )
