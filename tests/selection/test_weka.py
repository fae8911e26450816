import json

import pytest

import scaleprep as sp

NAMES = ["breast-cancer", "contact-lenses", "diabetes", "iris", "labor", "vote"]
NAMES += ["weather.nominal", "weather.numeric"]
NO_TIES = ["diabetes", "labor", "weather.nominal", "weather.numeric"]


@pytest.fixture(params=[(name, rows) for name in NAMES for rows in (None, 11)], ids=str)
def case(request, shared):
    name, rows = request.param
    answer = json.loads((shared / "answers/weka.json").read_text())["datasets"][name]
    return sp.read(shared / f"arff/{name}.arff", block_rows=rows), answer | {"name": name}


def scores(*arguments, **options):
    return {row["column"]: row["score"] for row in sp.rank(*arguments, **options).to_pylist()}


def test_cuts(case):
    data, answer = case
    for better, key in enumerate(["mdl", "mdl_better_encoding"]):
        step = sp.Discretize("mdl", better_encoding=bool(better)).fit(data, answer["class"])
        expected = {name: pytest.approx(cuts) for name, cuts in answer["cut_points"][key].items()}
        assert {name: cuts.tolist() for name, cuts in step.cuts_.items()} == expected


def test_scores(case):
    data, answer = case
    for key, expected in answer["scores"].items():
        method, _, separate = key.partition("_missing_")
        if method != "relieff" or answer["name"] in NO_TIES:
            found = scores(data, answer["class"], method, missing_values=separate or "merge")
            assert found == pytest.approx(expected, abs=1e-9), key


def test_cfs(case):
    data, answer = case
    for key, expected in answer["cfs_best_first"].items():
        step = sp.SelectAttributes("cfs", locally_predictive=key == "locally_predictive")
        assert step.fit(data, answer["class"]).selected_ == expected["selected"]
        assert step.path_[-1]["merit"] == pytest.approx(expected["merit_of_selected"], abs=1e-6)


def test_the_supermarket(shared):
    answer = json.loads((shared / "answers/weka.json").read_text())["datasets"]["supermarket"]
    data = sp.read(shared / "arff/supermarket.arff")
    found = scores(data, answer["class"], missing_values="separate")
    assert found == pytest.approx(answer["scores"]["info_gain_missing_separate"], abs=1e-9)
    assert not any(scores(data, answer["class"]).values())
