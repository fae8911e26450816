from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import scaleprep as sp
from scaleprep.engine import buckets
from tests.helpers import as_dict, mixed, refused

FUNCTIONS = ["count", "sum", "mean", "std", "var", "min", "max", "first", "last", "median"]


@pytest.mark.parametrize("by", [["label"], ["color", "count"], ["rank"]])
def test_it_agrees_with_pandas(either_way, tiny_tasks, by):
    table = mixed(120)
    wanted = {f"{f} {x}": (x, f) for f in FUNCTIONS for x in ("normal", "id")}
    wanted |= {"rows": ("id", "size"), "kinds": ("flag", "nunique"), "word": ("label", "max")}
    expected = table.to_pandas().groupby(by, dropna=False, sort=False, as_index=False).agg(**wanted)
    measures = {name: f"{f}({x})" for name, (x, f) in wanted.items()}
    measures |= {"rows": "COUNT(*)", "kinds": 'count(distinct "flag")'}
    result = sp.aggregate(sp.read(table, block_rows=50), by, measures).to_pandas()
    expected.loc[expected["count normal"] == 0, "sum normal"] = np.nan
    pd.testing.assert_frame_equal(result, expected, check_dtype=False)


def test_sums_are_exact_or_refused(either_way):
    table = {
        "small": pa.array([100] * 200, pa.int8()),
        "big": [2**53 + 1] * 200,
        "price": [Decimal("0.10")] * 200,
        "flag": [True, False] * 100,
    }
    sums = sp.aggregate(sp.read(table, block_rows=64), None, {n: f"sum({n})" for n in table})
    assert [*as_dict(sums).values()] == [[20_000], [200 * (2**53 + 1)], [Decimal(20)], [100]]
    with refused("'x'", "64 bits"):
        sp.aggregate({"x": [2**62] * 2}, total="sum(x)").to_arrow()


def test_a_large_offset_costs_no_precision():
    x = np.random.default_rng(0).normal(1e9, 1, 500)
    result = sp.aggregate(sp.read({"x": x}, block_rows=50), spread="var(x)")
    assert as_dict(result)["spread"] == pytest.approx([x.var(ddof=1)], rel=1e-6)


def test_ordinal_values_keep_their_order():
    data = sp.read({"size": ["M", "S", "L", None]}, types={"size": ["S", "M", "L"]})
    result = sp.aggregate(data, least="min(size)", most="max(size)")
    assert as_dict(result) == {"least": ["S"], "most": ["L"]}
    assert result.schema["most"].levels == ("S", "M", "L")


@pytest.mark.parametrize(("every", "rule"), [("hour", "h"), ("day", "D"), ("month", "MS")])
def test_periods_follow_the_local_clock(every, rule):
    times = pd.date_range("2021-10-30", "2021-11-09", freq="30min", tz="America/New_York")
    expected = pd.Series(1, times).resample(rule).sum()
    result = as_dict(sp.aggregate({"t": pa.array(times)}, "t", every=every, n="count(*)"))
    assert result["n"] == list(expected)
    assert [t.timestamp() for t in result["t"]] == [t.timestamp() for t in expected.index]


def test_weeks_start_on_monday():
    days = {"d": [date(2024, 1, 7), date(2024, 1, 8), None]}
    result = sp.aggregate(days, "d", every="week", n="count(*)")
    assert as_dict(result)["d"] == [date(2024, 1, 1), date(2024, 1, 8), None]


def test_a_column_with_no_values():
    result = sp.aggregate({"x": [None, None]}, None, {f: f"{f}(x)" for f in FUNCTIONS})
    assert as_dict(result) == {f: [0 if f == "count" else None] for f in FUNCTIONS}


@pytest.mark.parametrize("by", [None, "k"])
def test_quantiles_are_exact_in_groups_of_any_size(monkeypatch, bucket_rows, by):
    monkeypatch.setattr(buckets, "BUCKET_BYTES", 16_000)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "k": rng.choice([*["huge"] * 60, *["flat"] * 40, None, *map(str, range(30))], 4000),
            "x": np.where(rng.random(4000) < 0.1, np.nan, np.sort(rng.normal(size=4000)).round(2)),
        }
    )
    frame.loc[frame["k"] == "flat", "x"] = 0.1
    shares = [0, 0.01, 0.5, 0.9, 1]
    result = sp.aggregate(frame, by, {str(q): f"quantile(x, {q})" for q in shares}, n="count(1)")
    groups = frame.groupby(by or np.zeros(4000), dropna=False, sort=False)["x"]
    for share in shares:
        assert as_dict(result)[str(share)] == pytest.approx(list(groups.quantile(share)), abs=1e-14)
    assert as_dict(result)["n"] == list(groups.size())
    assert 0 < max(bucket_rows) < 900


def test_equal_values_have_no_spread(either_way):
    table = sp.read({"k": [0, 1, 2] * 100, "x": [0.1, 1e9 + 0.7, -3.3] * 100}, block_rows=70)
    assert as_dict(sp.aggregate(table, "k", s="std(x)"))["s"] == [0, 0, 0]


def test_infinities():
    table = sp.read({"x": [np.inf, 1.0, -np.inf, np.inf, np.inf]}, block_rows=3)
    result = as_dict(sp.aggregate(table, None, {f: f"{f}(x)" for f in ("sum", "min", "median")}))
    np.testing.assert_equal(result, {"sum": [np.nan], "min": [-np.inf], "median": [np.inf]})


def test_no_rows_are_one_group_if_there_is_no_key():
    table = pa.table({"x": [1.5], "i": [1], "d": [Decimal(1)]})[:0]
    measures = {f"{f} {x}": f"{f}({x})" for f in FUNCTIONS for x in "xid"}
    result = sp.aggregate(table, None, measures, count="count(*)")
    assert as_dict(result) == {n: [0 if "count" in n else None] for n in [*measures, "count"]}


def test_no_rows():
    result = sp.aggregate(mixed(5)[:0], "color", n="count(*)", x="min(normal)", id="sum(id)")
    assert as_dict(result) == {"color": [], "n": [], "x": [], "id": []}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, ["sum(amount)"]),
        ({"x": "sum(label)"}, ["'label'", "nominal"]),
        ({"x": "total(id)"}, ["'total'"]),
        ({"x": "sum(normol)"}, ["'normal'"]),
        ({"x": "sum(id * 2)"}, ["Derive"]),
        ({"x": "median(label)"}, ["median", "'label'", "nominal"]),
        ({"x": "quantile(id)"}, ["from 0 to 1"]),
        ({"x": "quantile(id, 90)"}, ["from 0 to 1"]),
        ({"x": "id"}, ["function of one column"]),
        ({"color": "max(id)"}, ["'color'", "another name"]),
        ({"x": "max(id)", "every": "month"}, ["dates or times"]),
    ],
)
def test_bad_arguments(options, words):
    with refused(*words):
        sp.aggregate(mixed(5), "color", **options)
