from datetime import date, datetime

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scaleprep as sp
from scaleprep.cli import run
from scaleprep.engine import buckets
from tests.helpers import as_dict, assert_same, refused
from tests.relational.test_distinct import of_every_type

HOWS = ["inner", "left", "outer", "semi", "anti"]


def nested_loops(left, right, how):
    """The rows as (key, left row, right row)."""
    rows = []
    for i, key in enumerate(left):
        matches = [j for j, other in enumerate(right) if key is not None and key == other]
        if how in ("semi", "anti"):
            rows += [(key, i)] * (bool(matches) == (how == "semi"))
        else:
            rows += [(key, i, j) for j in matches or [None] * (how != "inner")]
    alone = [(key, None, j) for j, key in enumerate(right) if key is None or key not in left]
    return rows + alone * (how == "outer")


def check(left, right, how, stored, many=True):
    a = {"k": pa.array(left, stored), "i": np.arange(len(left))}
    b = {"key": pa.array(right, stored), "j": np.arange(len(right))}
    joined = sp.join(sp.read(a, block_rows=150), b, {"k": "key"}, how, many=many)
    assert list(zip(*as_dict(joined).values(), strict=True)) == nested_loops(left, right, how)
    return joined


KEYS = st.lists(st.sampled_from([None, "", "a", "b", "c"]), max_size=8)


@settings(max_examples=30)
@given(KEYS, KEYS, st.sampled_from(HOWS))
def test_any_small_tables(left, right, how):
    check(left, right, how, pa.string())


@pytest.mark.parametrize("how", HOWS)
@pytest.mark.parametrize("many", [False, True])
def test_large_tables(either_way, how, many):
    rng = np.random.default_rng(0)
    left = [None, *rng.integers(0, 900, 700).tolist(), None]
    right = [None, *rng.choice(900, 600, replace=many).tolist(), None]
    joined = check(left, right, how, pa.int32(), many)
    assert joined.matches.matched == len(nested_loops(left, right, "semi"))
    assert joined.match_rate == joined.matches.matched / 702


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ([1] * 3000 + [None] * 2000, list(range(900))),
        ([1, 5000, 2], [1] * 3000 + [None] * 2000),
        ([1] * 100 + [2], [1] * 100 + list(range(3, 300))),
    ],
    ids=["left", "right", "both"],
)
def test_no_bucket_is_overfilled_by_a_common_key(monkeypatch, bucket_rows, left, right):
    both = len(left) == 101
    monkeypatch.setattr(buckets, "BUCKET_BYTES", 2400 if both else 8000)
    left, right = (left[25:], right[25:]) if both else (left, right)
    check(left, right, "left", pa.int64())
    assert 0 < max(bucket_rows) < 600


def test_types_survive(either_way):
    table = sp.read(of_every_type(80))
    keys = {"key": np.arange(80)}
    for joined in (sp.join(keys, table, "key"), sp.join(table, {"key": range(900)}, "key")):
        assert_same(joined, table)
        assert [c.kind for c in joined.schema.values()] == [c.kind for c in table.schema.values()]
        assert list(joined.to_pandas()["size"].cat.categories) == ["S", "M", "L"]
    assert sp.join({"key": [-1]}, table, "key", "outer").to_arrow().schema.types == [
        column.type for column in table.schema.values()
    ]


def test_keys_of_several_columns_and_widths(either_way):
    noon = [datetime(2020, 1, 1, 12)]
    a = {"n": pa.array([1, 2], pa.int8()), "t": pa.array(noon * 2, pa.timestamp("s"))}
    b = {"n": range(2, 400), "t": pa.array(noon * 398, pa.timestamp("ns")), "x": range(398)}
    assert as_dict(sp.join(a, b, ["n", "t"]))["x"] == [None, 0]
    assert as_dict(sp.join(a, b, ["n", "t"], "outer"))["n"] == list(range(1, 400))


@pytest.mark.parametrize("how", ["inner", "semi"])
def test_times_that_a_finer_unit_cannot_hold(either_way, how):
    noon, never = datetime(2020, 1, 1, 12), datetime(9999, 12, 31)
    coarse = {"t": pa.array([never, noon, None], pa.timestamp("s"))}
    fine = {"t": pa.array(np.datetime64(noon, "ns") + np.arange(-300, 300))}
    assert as_dict(sp.join(coarse, fine, "t", how)) == {"t": [noon]}
    assert as_dict(sp.join(fine, coarse, "t", how)) == {"t": [noon]}


def test_joins_follow_samples_and_each_other(either_way, tiny_tasks):
    left, right = {"k": np.arange(900)}, {"k": np.arange(0, 900, 2), "x": np.arange(450)}
    for drawn in (sp.sample(left, 300), sp.sample(left, 300, replace=True)):
        joined = sp.join(sp.join(drawn, right, "k", "inner"), right, {"x": "k"}, suffix="2")
        rows = [(k, k // 2, None if k % 4 else k // 4) for k in as_dict(drawn)["k"] if k % 2 == 0]
        assert list(zip(*as_dict(joined).values(), strict=True)) == rows
        some = list(zip(*as_dict(sp.sample(joined, 20)).values(), strict=True))
        assert len(some) == 20
        assert set(some) <= set(rows)


def test_one_table_may_declare_the_order():
    sizes = sp.read({"size": ["M", "S"]}, types={"size": ["S", "M", "L"]})
    fewer = sp.read({"size": ["L"]}, types={"size": ["M", "L"]})
    for other in ({"size": ["L", None]}, fewer):
        for both in (sp.concat([other, sizes]), sp.join(sizes, other, "size", "outer")):
            assert both.schema["size"].levels == ("S", "M", "L")
            assert as_dict(sp.aggregate(both, most="max(size)")) == {"most": ["L"]}
    for other in ({"size": ["XL"]}, sp.read({"size": ["L"]}, types={"size": ["L", "M"]})):
        assert sp.concat([sizes, other]).schema["size"].kind == "nominal"


def test_dictionaries_of_different_orders_make_up_no_third():
    a, b = ({"x": pa.DictionaryArray.from_arrays([0], list(o), ordered=True)} for o in ("ab", "ba"))
    both = sp.concat([a, b])
    assert (both.schema["x"].kind, both.to_arrow()["x"].type) == ("nominal", pa.string())


def test_the_command_drops_no_key(file, tmp_path, capsys):
    table = str(file("k,v\n1,2\n"))
    assert run(["join", table, table, "--on", "k=k,k=v", "-o", str(tmp_path / "out.csv")])
    assert "two columns" in capsys.readouterr().err


def test_growth_must_be_asked_for(either_way):
    right = {"k": [*range(500), 7], "x": range(501)}
    with refused("k = 7", "many=True"):
        sp.join({"k": [1, 7]}, right, "k")
    assert sp.join({"k": [1, 8]}, right, "k").count() == 2


def test_clashing_names():
    a, b = {"k": [1], "x": [2]}, {"k": [1], "x": [3], "y": [4]}
    with refused("'x'", "suffix"):
        sp.join(a, b, "k")
    assert as_dict(sp.join(a, b, "k", suffix="_b")) == a | {"x_b": [3], "y": [4]}
    with refused("'x_b'", "another suffix"):
        sp.join(a | {"x_b": [0]}, b, "k", suffix="_b")
    crossed = sp.join(a, {"x": [5], "k": [6]}, {"k": "x"}, "outer", "_b")
    assert as_dict(crossed) == {"k": [1, 5], "x": [2, None], "k_b": [None, 6]}


@pytest.mark.parametrize("other", ["1", 1.0, True, date(2020, 1, 1)])
def test_keys_of_different_types(other):
    with refused("'k'", "int64", "types="):
        sp.join({"k": [1]}, {"k": [other]}, "k")


def test_bad_arguments():
    with refused("right table", "'k'"):
        sp.join({"k": [1]}, {"key": [1]}, "k")
    with refused("'cross'"):
        sp.join({"k": [1]}, {"k": [1]}, "k", "cross")


def test_no_input_is_overwritten(file):
    a, b = file("k,x\n1,2\n", "a.csv"), file("k,y\n1,3\n", "b.csv")
    for result in (
        sp.join(a, b, "k"),
        sp.concat([a, b]),
        sp.join(a, sp.concat([a, b]), ["k", "x"]),
    ):
        with refused("would replace the input"):
            sp.Scale().fit_transform(result).write(b, overwrite=True)


def test_concat():
    parts = [sp.sample({"x": range(50)}, 2), {"c": ["a"], "x": [0.5]}, {"c": ["b"]}]
    expected = {"x": [*as_dict(parts[0])["x"], 0.5, None], "c": [None, None, "a", "b"]}
    assert as_dict(sp.concat(parts)) == expected
    assert sp.sample(sp.concat(parts), 3).count() == 3
    with refused("'x'", "table 2"):
        sp.concat([{"x": [1]}, {"x": ["a"]}])
    for wrong in ([], "a.csv", {"x": [1]}):
        with refused("list"):
            sp.concat(wrong)
