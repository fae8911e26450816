import pickle
from datetime import date

import pyarrow as pa
import pytest

import scaleprep as sp
from tests.helpers import assert_same, mixed, refused

TABLE = mixed(300)
STEPS = [
    sp.Derive(ratio="normal / skewed"),
    sp.Impute("median", indicator=True),
    sp.Outliers(action="clip"),
    sp.Discretize(columns="skewed"),
    sp.Scale(),
    sp.OneHot(),
]


def test_rows_come_out_as_the_table_does_without_a_graph(tmp_path, monkeypatch):
    sp.Pipeline(STEPS, keep="id").fit(TABLE).save(tmp_path / "prep.scaleprep")
    prep, rows = sp.load(tmp_path / "prep.scaleprep"), TABLE[:40].to_pylist()
    expected = prep.transform(TABLE[:40]).to_arrow()
    monkeypatch.setattr("scaleprep.engine.scheduler.compute", None)
    singly = [prep.transform_rows([row])[0] for row in rows]
    together = prep.transform_rows(rows)
    monkeypatch.undo()
    for found in (singly, together):
        assert list(found[0]) == expected.column_names
        assert_same(pa.Table.from_pylist(found, expected.schema), expected)
    assert pickle.loads(pickle.dumps(prep)).transform_rows(rows[:1]) == singly[:1]
    assert prep.transform_rows([]) == []


@pytest.mark.parametrize("model", [sp.NaiveBayes(), sp.NeighborsClassifier(3)], ids=repr)
def test_predictions_of_rows(model):
    table = {"x": [1, 2, 3, 8, 9, 10], "y": list("aaabbb")}
    expected = model.fit(table, "y").predict({"x": [2.5, 7.0]}, True).to_arrow().to_pylist()
    assert model.predict_rows([{"x": 2.5}, {"x": 7.0}], True) == expected
    assert [row["prediction"] for row in expected] == ["a", "b"]


def test_text_is_read_as_in_training_and_a_refit_starts_afresh(file):
    data = sp.read(file("day;n;zip\n31.01.2024;1,5;1\n01.02.2024;-1;2\n"), missing={"n": [-1]})
    prep = sp.Pipeline([sp.DateParts(["month"]), sp.Impute("mean")], keep="zip").fit(data)
    rows = [{"day": "02.03.2024", "n": "-1", "zip": "021"}, {"day": None, "n": "2,5", "zip": "7"}]
    assert prep.transform_rows(rows[:1]) == [{"day_month": 3, "n": 1.5, "zip": "021"}]
    assert prep.transform_rows(rows[1:]) == [{"day_month": 1.5, "n": 2.5, "zip": "7"}]
    prep.fit({"day": [date(2024, 5, 1)], "n": [9.0], "zip": [1]})
    assert prep.transform_rows([{"day": None, "n": None, "zip": 1}])[0]["n"] == 9


def test_bad_rows_are_explained():
    scale = sp.Scale().fit({"x": [1, 2], "y": [3, 4]})
    with refused("list of dicts"):
        scale.transform_rows({"x": 1, "y": 2})
    with refused("lacks 'y'"):
        scale.transform_rows([{"x": 1}])
    with refused("row 2", "'x'", "'one'"):
        scale.transform_rows([{"x": "1", "y": 2}, {"x": "one", "y": 2}])
