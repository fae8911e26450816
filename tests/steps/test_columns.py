import datetime as dt

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scaleprep as sp
from tests.helpers import as_dict, refused


def test_new_data_needs_no_dropped_column():
    drop = sp.Drop(sp.matching("x*")).fit({"x1": [1], "y": [2], "x2": [3]})
    assert as_dict(drop.transform({"y": [5]})) == {"y": [5]}
    with refused("columns="):
        sp.Drop()


def test_names_swap_and_keep_their_kinds():
    data = sp.read({"a": ["S"], "b": [1], "c": [2]}, types={"a": ["S", "M"]})
    result = sp.Rename({"a": "b", "b": "a"}).fit_transform(data)
    assert list(as_dict(result).items()) == [("b", ["S"]), ("a", [1]), ("c", [2])]
    assert result.schema["b"].levels == ("S", "M")
    with refused("'c'", "already"):
        sp.Rename({"a": "c"}).fit(data)


def test_the_target_and_kept_columns_go_by_their_new_names():
    table = {"n": [5, 6], "x": [0, 4], "class": [1, 3], "c": ["a", "b"]}
    steps = [sp.Scale("minmax"), sp.OneHot(), sp.Rename({"n": "id", "class": "y", "c=a": "a"})]
    prep = sp.Pipeline(steps, keep="id")
    assert prep.explain(table, "y").to_dict()["passes"]
    expected = {"id": [5, 6], "x": [0, 1], "y": [1, 3], "a": [True, False], "c=b": [False, True]}
    assert as_dict(prep.fit_transform(table, "y")) == expected
    assert prep.transform({"n": [1], "x": [1], "c": ["a"]}).schema.names == ["id", "x", "a", "c=b"]


@pytest.mark.parametrize(
    ("cells", "wanted", "expected", "kind"),
    [
        (["07", None, ""], "integer", [7, None, None], "numeric"),
        ([2.0, float("nan")], "integer", [2, None], "numeric"),
        ([2**60 + 1], "numeric", [2.0**60], "numeric"),
        ([0, 1], "boolean", [False, True], "boolean"),
        ([7.0, float("nan")], "nominal", ["7", None], "nominal"),
        (["a"], "text", ["a"], "text"),
        (["2020-01-02"], "date", [dt.date(2020, 1, 2)], "time"),
        (["2020-01-02 03:04"], "time", [dt.datetime(2020, 1, 2, 3, 4)], "time"),
        ([3, 1], [1, 2, 3], [3, 1], "ordinal"),
    ],
)
def test_cast(cells, wanted, expected, kind):
    result = sp.Cast({"x": wanted}).fit_transform({"x": cells}, "x")
    assert (as_dict(result)["x"], result.schema["x"].kind) == (expected, kind)


@pytest.mark.parametrize(
    ("cells", "wanted"),
    [([1, 2.5], "integer"), (["1", "x"], "numeric"), ([1, 2], "boolean"), (["S", "L"], ["S"])],
)
def test_cast_loses_nothing_silently(cells, wanted):
    with refused("row 2", "'x'"):
        sp.Cast({"x": wanted}).fit_transform({"x": cells}).to_arrow()


@settings(max_examples=30)
@given(
    st.lists(st.none() | st.text("ab ,", max_size=7)), st.sampled_from([1, 3, None]), st.booleans()
)
def test_cells_split_as_in_python(cells, block_rows, coded):
    column = pa.array(cells, pa.string())
    table = {"c": column.dictionary_encode() if coded else column, "n": range(len(cells))}
    data = sp.read(table, block_rows=block_rows)
    parts = [None if c is None else [p.strip() for p in c.split(",") if p.strip()] for c in cells]
    items = sp.SplitCells(columns="c").fit_transform(data)
    assert as_dict(items)["c"] == parts
    expected = [(part, n) for n, own in enumerate(parts) for part in own or [None]]
    for source in (data, items):
        rows = sp.SplitCells("rows", columns="c").fit_transform(source)
        assert list(zip(*as_dict(rows).values(), strict=True)) == expected
        assert rows.count() == len(expected)


def test_split_rows_are_rows_to_later_steps():
    table = {"c": ["a;b;a", "b"] * 50, "x": [0, 4] * 50}
    steps = [sp.SplitCells("rows", separator=";", columns="c"), sp.Scale(), sp.OneHot()]
    prep = sp.Pipeline(steps)
    result = prep.fit_transform(table)
    assert (prep[1].centers_, result.schema.names) == ({"x": 1}, ["c=a", "c=b", "x"])
    assert sp.sample(result, 31).count() == 31
    assert prep.transform(table).count() == 200
    baskets = sp.SplitCells(separator=";", columns="c").fit_transform({"c": table["c"]})
    assert sp.frequent_itemsets(baskets, min_count=60)["items"].to_pylist() == [["b"]]
