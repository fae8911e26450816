"""What all classifiers do, and how they are scored."""

import dataclasses
import warnings

import numpy as np
import pyarrow as pa
import pytest
from sklearn import metrics

import scaleprep as sp
from tests.helpers import as_dict, mixed, refused
from tests.models.tables import blobs, shares, xor

CLASSIFIERS = [sp.PartitionedClassifier(), sp.NaiveBayes(), sp.NeighborsClassifier(3)]


@pytest.fixture(params=CLASSIFIERS, ids=repr)
def model(request):
    return dataclasses.replace(request.param)


def test_blocks_and_saving_change_nothing(model, tmp_path, request):
    table, new = mixed(400).drop_columns("id"), mixed(50, 1).drop_columns("label")
    expected = shares(model.fit(table, "label"), new)
    np.testing.assert_allclose(expected.sum(axis=1), 1)
    request.getfixturevalue("tiny_tasks")
    model.fit(sp.read(table, block_rows=7), "label").save(tmp_path / "model.scaleprep")
    np.testing.assert_allclose(
        shares(sp.load(tmp_path / "model.scaleprep"), new), expected, atol=1e-9
    )


def test_no_rows_and_no_values_can_be_predicted(model):
    model.fit(xor(200), "y")
    assert model.predict(xor(200)[:0]).to_arrow().column_names[-1] == "prediction"
    assert np.isfinite(shares(model, {"x": [None], "color": [None], "noise": [None]})).all()


@pytest.mark.parametrize("labels", [(10, 20), (False, True), (0.5, -1.0), ("b", "a")], ids=str)
def test_labels_keep_their_values_and_rows_without_one_are_skipped(model, labels):
    x = np.arange(60) % 7
    y = [None if i >= 56 else labels[int(value > 3)] for i, value in enumerate(x)]
    model.fit({"x": x, "y": y}, "y")
    assert (model.classes_, model.unlabelled_) == (sorted(labels), 4)
    assert as_dict(model.predict({"x": [0, 6]}))["prediction"] == list(labels)
    assert sp.evaluate(model, {"x": x, "y": y}).unlabelled == 4


@pytest.mark.parametrize(
    ("y", "words"),
    [
        (["a"] * 9 + [None], "only the class 'a'"),
        ([None] * 3, "no values"),
        ([0.1, 0.7, 1.3], "continuous"),
        (np.arange(3000) % 150, "continuous"),
        (np.arange(3000).astype(str), "identifier"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_targets_that_are_not_classes(model, y, words):
    with refused("'y'", words):
        model.fit({"x": range(len(y)), "y": y}, "y")


def test_a_column_that_gives_the_target_away_is_named(model):
    table = xor(600)
    copy = [{"no": "n", "yes": None}[label] for label in table["y"].to_pylist()]
    table = table.append_column("row", [range(600)]).append_column("copy", [copy])
    table = table.append_column(
        "key", [[f"k{i}" for i in np.random.default_rng(0).permutation(600)]]
    )
    with pytest.warns(sp.LeakWarning, match="'row', 'copy'"):
        assert model.fit(table, "y").giveaways_ == ["row", "copy"]
    with warnings.catch_warnings(action="error"):
        sp.Pipeline([model], keep=["row", "copy"]).fit(table, "y")


def test_a_pipeline_predicts_beside_the_columns_as_given(model, tmp_path):
    prep = sp.Pipeline([sp.Impute(), sp.Scale(), sp.OneHot(), model]).fit(xor(300), "y")
    prep.save(tmp_path / "model.scaleprep")
    new = xor(40, 1).append_column("note", [["n"] * 40])
    result = sp.load(tmp_path / "model.scaleprep").predict(new).to_arrow()
    assert result.drop_columns("prediction") == new
    assert result["prediction"] == model.predict(prep.transform(new)).to_arrow()["prediction"]
    with refused("already has 'prediction'"):
        prep.predict(result)


@pytest.mark.filterwarnings("ignore::scaleprep.LeakWarning")
def test_bin_labels_reach_a_classifier_in_their_order(model):
    table = {"x": np.arange(400) % 100, "y": np.arange(400) % 100 // 25 % 2}
    prep = sp.Pipeline([sp.Discretize(bins=4, output="labels"), model]).fit(table, "y")
    assert sp.evaluate(prep, table).accuracy == 1


@pytest.mark.filterwarnings("ignore::scaleprep.LeakWarning")
@pytest.mark.parametrize("unit", ["D", "us"])
def test_new_times_may_be_finer(model, unit):
    days, y = np.arange(40).astype("M8[D]"), ["old"] * 20 + ["new"] * 20
    model.fit({"t": days.astype(f"M8[{unit}]"), "y": y}, "y")
    assert sp.evaluate(model, {"t": days.astype("M8[ns]"), "y": y}).accuracy == 1


def test_a_timestamp_does_not_drown_the_other_columns(model):
    table, _, _ = blobs(900)
    stamps = np.random.default_rng(0).integers(10**9, size=900)
    table = table.append_column("stamp", [stamps])
    assert sp.evaluate(model.fit(table, "y"), table).accuracy > 0.8


def test_a_copy_of_a_rare_target_is_found():
    y = np.arange(20_000) % 400 == 0
    with pytest.warns(sp.LeakWarning):
        model = sp.NaiveBayes().fit({"copy": y * 1, "other": np.arange(20_000) % 7, "y": y}, "y")
    assert model.giveaways_ == ["copy"]


def test_a_class_that_cannot_be_learned_is_not_removed():
    table = {"x": np.arange(400) // 20 % 2, "y": np.arange(400) % 20 == 0}
    assert sp.RemoveMisclassified("naive-bayes").fit_transform(table, "y").count() == 400


def test_misuse():
    with refused("only end"):
        sp.Pipeline([sp.NaiveBayes(), sp.Scale()])
    with refused("does not end in a classifier"):
        sp.Pipeline([sp.Scale()]).fit(xor(9)).predict(xor(9))
    with refused("needs a target"):
        sp.NaiveBayes().fit(xor(9))
    with refused("lacks the target 'y'"):
        sp.evaluate(sp.NaiveBayes().fit(xor(9), "y"), xor(9).drop_columns("y"))


@pytest.mark.parametrize("classes", [2, 3])
def test_the_scores_are_scikit_learns(model, classes, tiny_tasks):
    model.fit(blobs(300, 0, classes)[0], "y")
    table, _, y = blobs(800, 1, classes)
    found, p = sp.evaluate(model, table), shares(model, table)
    said = np.array(model.classes_)[p.argmax(axis=1)]
    assert found.confusion.tolist() == metrics.confusion_matrix(y, said).tolist()
    assert found.accuracy == metrics.accuracy_score(y, said)
    assert found.baseline == np.bincount(y).max() / len(y)
    assert found.balanced_accuracy == pytest.approx(metrics.balanced_accuracy_score(y, said))
    assert found.log_loss == pytest.approx(metrics.log_loss(y, p))
    auc = metrics.roc_auc_score(y, p[:, 1] if classes == 2 else p, multi_class="ovr")
    assert abs(found.auc - auc) <= min(found.auc_error + 1e-12, 1e-4)
    each = [found.per_class[name] for name in ("precision", "recall", "f1", "rows")]
    np.testing.assert_allclose(each, metrics.precision_recall_fscore_support(y, said))


def test_cross_validation_pools_folds_that_may_lack_a_class():
    table = pa.concat_tables(
        [blobs(300)[0], pa.table({"a": [0.0], "b": [0.0], "c": [0.0], "y": [5]})]
    )
    prep = sp.Pipeline([sp.Scale(), sp.NaiveBayes()])
    found = sp.cross_validate(prep, table, "y", 3)
    assert not hasattr(prep, "passes_")
    expected = []
    for train, test in sp.folds(table, 3, stratify="y"):
        said = as_dict(prep.fit(train, "y").predict(test))
        expected.append(np.mean(np.equal(said["y"], said["prediction"])))
    assert (found.rows, found.classes, found.folds) == (301, [5, 10, 20, 30], expected)


def test_misclassified_rows_are_the_mislabelled_ones():
    table = xor(3000)
    y, flipped = np.array(table["y"]), np.arange(3000) % 50 == 0
    y[flipped] = np.where(y[flipped] == "no", "yes", "no")
    y[1:3] = None, "alone"
    table = table.set_column(3, "y", pa.array(y)).append_column("flipped", [flipped])
    step = sp.RemoveMisclassified(folds=3)
    prep = sp.Pipeline([step], keep="flipped")
    kept = as_dict(prep.fit_transform(table, "y"))
    assert sum(kept["flipped"]) <= 3
    assert 2900 < len(kept["y"]) == 3000 - sum(step.removed_.values())
    assert {None, "alone"} <= set(kept["y"])
    assert prep.transform(table).count() == 3000
