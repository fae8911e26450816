import datetime as dt
import operator
import pickle

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scaleprep as sp
from tests.helpers import as_dict, assert_same, mixed, refused

TABLE = pa.table(
    {
        "a": pa.array([100, -7, 49, None], pa.int8()),
        "b": [2, 0, 49, 1],
        "f": [1.5, np.nan, -1, 0],
        "s": ["ab", "select", None, "7"],
        "t": [dt.datetime(2020, 12, 1, 5)] * 4,
        "u": pa.array([2**64 - 1, 1, 2, 3], pa.uint64()),
        "g": [True, False, True, None],
        "^a.*$": [1, 2, 3, 4],
    }
)


@pytest.mark.parametrize("block_rows", [1, None])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a + a", [200, -14, 98, None]),
        ("a / b", [50, None, 1, None]),
        ("a / 49", [100 / 49, -7 / 49, 1, None]),
        ("a / -b * 2", [-100, None, -2, None]),
        ("b + 1 / 2", [2.5, 0.5, 49.5, 1.5]),
        ("b * 0.5", [1, 0, 24.5, 0.5]),
        ("b + 100000 * 100000", [10**10 + b for b in (2, 0, 49, 1)]),
        ("POW(b, -1) > 0.1", [True, True, False, True]),
        ("POW(b, 2) * 1e18", [4e18, 0, 2401e18, 1e18]),
        ("LENGTH(s) - 5", [-3, 1, None, -4]),
        ("EXTRACT(month FROM t) * 100", [1200] * 4),
        ("u % 10", [5, 1, 2, 3]),
        ("f > 1", [True, None, False, False]),
        ("LN(f) > 0", [True, None, None, False]),
        ("CASE WHEN s = 'select' THEN 'sum(x)' ELSE s END", ["ab", "sum(x)", None, "7"]),
        ("TRY_CAST(s AS INT)", [None, None, None, 7]),
        ("b IN (0, 1) -- small", [False, True, False, True]),
        ("t > DATE '2020-01-01'", [True] * 4),
        ('"^a.*$" + 1', [2, 3, 4, 5]),
    ],
)
def test_values(text, expected, block_rows):
    result = sp.Derive(z=text).fit_transform(sp.read(TABLE, block_rows=block_rows))
    assert as_dict(result)["z"] == expected


SIGNS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
TREES = st.recursive(
    st.sampled_from(["a", "b", 3, 100]),
    lambda inner: st.tuples(inner, st.sampled_from(list(SIGNS)), inner),
    max_leaves=6,
)


@settings(max_examples=40)
@given(TREES, st.lists(st.tuples(*[st.integers(-128, 127)] * 2), min_size=1, max_size=4))
def test_arithmetic_is_that_of_python(tree, rows):
    def spelt(node):
        return f"({spelt(node[0])} {node[1]} {spelt(node[2])})" if type(node) is tuple else node

    text, expected = f"a + {spelt(tree)}", []
    for a, b in rows:
        try:
            expected.append(eval(text, {"a": a, "b": b}))
        except ZeroDivisionError:
            expected.append(None)
    table = {
        n: pa.array(cells, pa.int8())
        for n, cells in zip("ab", zip(*rows, strict=True), strict=True)
    }
    assert as_dict(sp.Derive(z=text).fit_transform(table))["z"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a - AVG(a)", "AVG"),
        ("count(*)", "COUNT"),
        ("ABS(a) OVER ()", "OVER"),
        ("LAG(a)", "LAG"),
        ("a IN (SELECT b FROM t)", "SELECT"),
        ("a IN (FROM t)", "FROM"),
        ("a + read_csv('x.csv')", "READ_CSV"),
        ("a + RANDOM()", "RANDOM"),
        ("t < NOW()", "NOW"),
        ("t < CURRENT_DATE", "CURRENT_DATE"),
        ("*", "*"),
        ("a b", "a b"),
        ("a; b", "cannot be read"),
        ("(a", "lacks"),
        ("a)", "bracket"),
        ("a /", "lacks"),
        ("", "''"),
        ("'a'", "no column"),
        ("(" * 99 + "a" + ")" * 99, "deep"),
        ("a" + " + a" * 5000, "operators"),
    ],
    ids=lambda text: text[:20],
)
def test_only_the_row_can_be_used(text, words):
    for make in (sp.Filter, lambda text: sp.Derive(z=text)):
        with refused(words):
            make(text)


def test_mistakes_are_explained():
    with refused("no column 'bb'"):
        sp.Derive(z="bb + 1").fit(TABLE)
    with refused("'b'", "already"):
        sp.Derive(b="a + 1").fit(TABLE)
    with refused("STRPTIME"):
        sp.Derive(z="CAST(s AS DATE)").fit(TABLE)
    with refused("true or false"):
        sp.Filter("a + 1").fit(TABLE)
    with refused("row 3", "TRY_CAST"):
        sp.Derive(z="s::int").fit_transform({"s": ["1", "2", "x", "y"]}).to_arrow()


def test_each_expression_sees_those_before_it():
    derive = sp.Derive({"x": "x * 2", "two words": "x + 1"}, big='"two words" > 4')
    result = derive.fit_transform({"x": [1, 2]})
    assert as_dict(result) == {"x": [2, 4], "two words": [3, 5], "big": [False, True]}
    assert result.schema["big"].kind == "boolean"
    assert pickle.loads(pickle.dumps(result._plan.operations))


def test_later_steps_learn_from_the_filtered_rows():
    table = mixed(500)
    prep = sp.Pipeline([sp.Filter("normal > 6"), sp.Derive(r="rank / 2"), sp.Scale(columns="r")])
    frame = table.to_pandas().query("normal > 6")
    result = prep.fit_transform(sp.read(table, block_rows=9)).to_pandas()
    expected = (frame["rank"] - frame["rank"].mean()) / frame["rank"].std(ddof=0)
    np.testing.assert_allclose(result["r"], expected)
    assert (prep.passes_, prep.transform(table).count()) == (1, len(frame))
    assert sp.Filter("normal > 6", training_only=True).fit(table).transform(table).count() == 500


FLIGHTS = {"id": [1, 2, 3, 4], "due": [0, 0, 5, 5], "came": [30, 1, None, 6], "km": [9, 1, 5, 3]}
RECIPE = """
target = "late"
keep = "id"
[[step]]
use = "scale"
method = "minmax"
[[step]]
use = "derive"
delay = "came - due"
late = "delay > 15"
[[step]]
use = "filter"
condition = "came IS NOT NULL"
"""


def test_a_derived_target_takes_its_sources_out(tmp_path):
    recipe = sp.Recipe.parse(RECIPE)
    trained = recipe.pipeline.fit_transform(FLIGHTS, recipe.target)
    assert as_dict(trained) == {"id": [1, 2, 4], "km": [1, 0, 0.25], "late": [True, False, False]}
    recipe.pipeline.save(tmp_path / "prep")
    loaded = sp.load(tmp_path / "prep")
    assert as_dict(loaded.transform(FLIGHTS))["late"] == [True, False, None, False]
    for more in ({}, {"due": [3]}):
        assert as_dict(loaded.transform({"id": [7], "km": [5]} | more)) == {"id": [7], "km": [0.5]}
    with refused("lacks 'km'"):
        loaded.transform({"id": [7]})
    assert loaded.explain(FLIGHTS, "late").to_dict()["passes"][0]["columns"] == ["km"]


def test_a_kept_source_is_carried_if_it_is_there():
    prep = sp.Pipeline([sp.Derive(late="came > 15"), sp.Scale()], keep="came")
    assert as_dict(prep.fit_transform(FLIGHTS, "late"))["came"] == FLIGHTS["came"]
    assert prep.transform({"id": [1], "due": [1], "km": [1]}).schema.names == ["id", "due", "km"]


@pytest.mark.parametrize(
    ("step", "words"),
    [
        (sp.Derive(twice="came * 2"), "give away"),
        (sp.Derive(early="NOT late"), "give away"),
        (sp.Impute("mean", by="came"), "give away"),
        (sp.OneHot(columns="came"), "not a feature"),
        (sp.Derive(id="id + 1"), "keep"),
        (sp.Derive(came="came + km"), "another name"),
    ],
)
def test_the_target_cannot_leak(step, words):
    with refused(words):
        sp.Pipeline([sp.Derive(late="came > 15"), step], keep="id").fit(FLIGHTS, "late")


@pytest.mark.filterwarnings("ignore::scaleprep.LeakWarning")
@pytest.mark.parametrize(
    ("step", "target"),
    [
        (sp.Derive(y="score > 50"), "y"),
        (sp.MapValues(bands={"low": 0, "high": 51}, columns="score"), "score"),
    ],
)
def test_a_classifier_learns_a_target_that_the_pipeline_makes(step, target):
    table = {"x": [1, 2, 3, 4, 21, 22, 23, 24], "score": [1, 2, 3, 4, 91, 92, 93, 94]}
    model = sp.Pipeline([step, sp.NaiveBayes()]).fit(table, target)
    assert model[1]._chain.links[0].columns.names == ["x"]
    assert sp.evaluate(model, table).accuracy == 1
    assert as_dict(model.predict({"x": [22]}))["prediction"] in ([True], ["high"])
    assert_same(model.predict(table).to_arrow().drop_columns("prediction"), table)
    with refused("lacks the target"):
        sp.evaluate(model, {"x": [22]})
    assert sp.cross_validate(model, table, target, folds=2).rows == 8
