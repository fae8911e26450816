"""Steps together, on new data that differs from training as real data does."""

from datetime import date

import numpy as np
import pyarrow as pa
import pytest

import scaleprep as sp
from tests.helpers import as_dict


@pytest.mark.parametrize(
    "copies", [sp.SplitCells("rows", columns="c"), sp.Balance("over")], ids=repr
)
def test_copies_of_a_row_do_not_teach_an_id_its_target(copies):
    y = np.random.default_rng(0).random(500) < 0.2
    table = {"id": [f"u{i}" for i in range(500)], "c": ["a,b,c"] * 500, "y": y}
    encoded = as_dict(
        sp.Pipeline([copies, sp.TargetEncode(columns="id")]).fit_transform(table, "y")
    )
    assert len(set(encoded["id"])) == 1


def test_times_come_to_the_zone_of_training():
    times = pa.array([0], pa.timestamp("s", "America/New_York"))
    step = sp.DateParts(parts=["day", "hour"]).fit({"t": times})
    in_utc = {"t": times.cast(pa.timestamp("s", "UTC"))}
    assert list(as_dict(step.transform(in_utc)).values()) == [[31], [19]]


def test_whole_numbers_are_spelt_alike_when_they_come_as_floats():
    step = sp.Derive(k="CAST(a AS TEXT)").fit({"a": [10, 20]})
    assert as_dict(step.transform({"a": [10.0, np.nan]}))["k"] == ["10", None]


def test_a_kept_column_made_from_the_target_is_left_out_without_it():
    prep = sp.Pipeline([sp.Derive(late="delay > 15", very="delay > 60")], keep="very")
    assert as_dict(prep.fit({"x": [1], "delay": [20]}, "late").transform({"x": [2]})) == {"x": [2]}


def test_a_saved_join_keeps_its_table_and_takes_larger_keys(file, tmp_path, monkeypatch):
    file("k,v\n1,10\n", "r.csv"), file("k,v\n1,99\n", "sub/r.csv")
    monkeypatch.chdir(tmp_path)
    prep = sp.Pipeline([sp.Join("r.csv", "k")]).fit({"k": np.int8([1])})
    monkeypatch.chdir("sub")
    prep.save("prep.scaleprep")
    assert as_dict(sp.load("prep.scaleprep").transform({"k": [257, 1]}))["v"] == [None, 10]


def test_a_rounded_time_is_measured_as_it_was():
    days = {"day": [date(2024, 1, 5), date(2024, 1, 9)]}
    found = as_dict(
        sp.aggregate(days, "day", every="month", last="max(day)", n="count(distinct day)")
    )
    assert found == {"day": [date(2024, 1, 1)], "last": [date(2024, 1, 9)], "n": [2]}


def test_a_nominal_key_stays_so_in_an_outer_join():
    left = sp.read({"k": [1, 2]}, types={"k": "nominal"})
    assert sp.join(left, {"k": [1, 3], "v": [1, 2]}, "k", "outer").schema["k"].kind == "nominal"
