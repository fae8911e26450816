import json

import numpy as np
import pyarrow as pa
import pytest
from sklearn.tree import DecisionTreeClassifier

import scaleprep as sp
from scaleprep.cli import run
from scaleprep.selection.searches import Search
from tests.helpers import as_dict, mixed, refused
from tests.models.tables import xor

SEARCHES = ["best_first", "forward", "backward", "genetic"]


def scores(*arguments, **options):
    return {row["column"]: row["score"] for row in sp.rank(*arguments, **options).to_pylist()}


def redundant(blur=0.5, rows=3000):
    rng = np.random.default_rng(0)
    a, b, *noise = rng.normal(size=(5, rows))
    return {
        "n0": noise[0],
        "a": a,
        "twin": a + noise[1] * blur,
        "b": b,
        "n1": noise[2],
        "y": a + b > 0,
    }


def test_correlation_is_pearsons_averaged_over_indicators():
    table = mixed(500).to_pandas()
    found = scores(table, "label", "correlation")
    filled = table.fillna({"normal": table["normal"].mean(), "color": table["color"].mode()[0]})

    def with_classes(values):
        shares = table["label"].value_counts(normalize=True).items()
        return sum(
            share * abs(np.corrcoef(values, table["label"] == c)[0, 1]) for c, share in shares
        )

    assert found["normal"] == pytest.approx(with_classes(filled["normal"]))
    colors = filled["color"].value_counts(normalize=True).items()
    assert found["color"] == pytest.approx(
        sum(s * with_classes(filled["color"] == v) for v, s in colors)
    )


def test_relieff_sees_columns_that_only_matter_together(monkeypatch, tiny_tasks):
    x, z, noise = np.random.default_rng(0).random((3, 2000))
    table = {"x": x, "z": z, "noise": noise, "y": (x > 0.5) ^ (z > 0.5)}
    assert not any(scores(table, "y").values())
    exact, sampled = scores(table, "y", "relieff"), scores(table, "y", "relieff", probes=100)
    assert min(exact["x"], exact["z"]) > 0.02 > abs(exact["noise"])
    assert sampled == pytest.approx(exact, abs=0.03)
    monkeypatch.setattr("scaleprep.selection.relief.HELD_CELLS", 4 * 20 * 100 - 1)
    with refused("at most 99"):
        sp.rank(table, "y", "relieff", probes=100)
    monkeypatch.undo()
    held = scores(table, "y", "relieff", probes=50)
    monkeypatch.setattr("scaleprep.selection.relief.HELD_CELLS", 4 * 1999)
    assert scores(sp.read(table, block_rows=77), "y", "relieff", probes=50) == pytest.approx(held)


def test_identifiers_and_giveaways_are_pointed_out():
    table, rng = xor(30_000), np.random.default_rng(0)
    extra = {"key": rng.permutation(30_000).astype(str), "serial": rng.permutation(30_000) * 7.0}
    extra |= {"often": rng.integers(20_000, size=30_000), "copy": table["y"]}
    table = pa.table(table.to_pydict() | extra)
    notes = {row["column"]: row["note"] for row in sp.rank(table, "y").to_pylist() if row["note"]}
    assert notes == dict.fromkeys(["key", "serial"], "looks like an identifier") | {
        "copy": "gives the target away"
    }
    with pytest.warns(sp.LeakWarning, match="'copy'"):
        assert sp.SelectAttributes(k=1).fit(table, "y").selected_ == ["copy"]


@pytest.mark.parametrize("name", SEARCHES)
def test_a_search_finds_the_best_and_scores_nothing_twice(name):
    asked = []

    def scorer(subsets):
        asked.extend(subsets)
        return [len(subset & {1, 4, 6}) - 0.3 * len(subset) for subset in subsets]

    assert Search(scorer, 8).run(name, 0) == {1, 4, 6}
    assert len(asked) == len(set(asked))


@pytest.mark.parametrize("search", SEARCHES)
def test_cfs_drops_noise_and_a_twin(search, monkeypatch):
    monkeypatch.setattr("scaleprep.selection.cfs._FETCHED_AT_ONCE", 1)
    step = sp.SelectAttributes("cfs", search=search).fit(redundant(0), "y")
    assert step.selected_ == step.path_[-1]["columns"] in (["a", "b"], ["twin", "b"])
    alone = {row["column"]: row["score"] for row in step.scores_.to_pylist()}
    assert alone == pytest.approx(scores(redundant(0), "y", "symmetrical_uncertainty"))


@pytest.mark.parametrize(
    "classifier",
    [None, sp.NeighborsClassifier(3), DecisionTreeClassifier(max_depth=6), "LogisticRegression"],
    ids=repr,
)
def test_the_wrapper_takes_any_classifier(classifier):
    step = sp.SelectAttributes(
        "wrapper", classifier=classifier, search="forward", rows=800, folds=3
    )
    step.fit(redundant(), "y")
    assert step.path_[0]["merit"] == pytest.approx(0.5, abs=0.03)
    assert step.path_[2]["columns"] == ["a", "b"]
    assert 0.9 < step.path_[2]["merit"] <= 1


def test_k_and_threshold():
    def selected(**options):
        return sp.SelectAttributes(**options).fit(redundant(), "y").selected_

    assert selected() == ["a", "twin", "b"]
    assert selected(k=2) == selected(threshold=0.25) == ["a", "b"]
    assert len(selected(k=9)) == 5
    with refused("Leave out k"):
        sp.SelectAttributes("cfs", k=2)


def test_new_data_needs_no_dropped_column(tmp_path):
    steps = [sp.Impute(), sp.SelectAttributes(k=2), sp.Scale(), sp.NaiveBayes()]
    sp.Pipeline(steps).fit(redundant(), "y").save(tmp_path / "model.scaleprep")
    model = sp.load(tmp_path / "model.scaleprep")
    assert (
        list(model[2].scales_)
        == model.transform({"b": [1.0], "a": [2.0]}).schema.names
        == ["a", "b"]
    )
    given = {"a": [1.0], "b": [1.0], "n1": [9.0]}
    assert as_dict(model.predict(given)) == given | {"prediction": [True]}
    with refused("lacks 'b',"):
        model.transform({"a": [1.0]})


def test_the_commands(tmp_path, capsys):
    data = str(tmp_path / "table.csv")
    sp.read(redundant()).write(data)
    assert run(["rank", data, "--target", "y"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert len(lines[1].split()[2]) == 24 > len(lines[3].split()[2])
    assert run(["rank", data, "--target=y", "--method=chi_squared", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)[-1]["score"] == 0
    assert (
        run(["select", data, "--target=y", "--method=cfs", "--keep=n0", "-o", f"{tmp_path}/out"])
        == 0
    )
    assert "+b" in capsys.readouterr().out
    assert sp.read(tmp_path / "out").schema.names == ["n0", "a", "twin", "b", "y"]


def test_selection_by_correlation_with_a_continuous_target():
    x = np.random.default_rng(0).normal(size=(3, 300))
    table = {"weak": x[0], "strong": x[1], "y": x[0] + 3 * x[1] + x[2]}
    step = sp.SelectAttributes("correlation", k=1).fit(table, "y")
    assert step.selected_ == ["strong"]
    assert step.scores_["score"][0].as_py() == pytest.approx(np.corrcoef(x[1], table["y"])[0, 1])


def test_backward_redundancy_drops_the_column_that_others_repeat():
    hub, *noise = np.random.default_rng(0).normal(size=(3, 2000))
    table = {"hub": hub, "a": hub + 0.27 * noise[0], "b": hub + 0.27 * noise[1]}
    assert sp.SelectAttributes("redundancy").fit(table).selected_ == ["hub"]
    assert sp.SelectAttributes("redundancy", search="backward").fit(table).selected_ == ["a", "b"]
    with refused("'forward' or 'backward'"):
        sp.SelectAttributes("redundancy", search="genetic").fit(table)
