import datetime as dt
import json
import subprocess
import sys
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import stats
from sklearn.metrics import mutual_info_score

import scaleprep as sp
from scaleprep.cli import run
from scaleprep.engine.graphs import readers_of
from tests.helpers import rank_error, refused


def columns_of(report):
    return {one["name"]: one for one in report.to_dict()["columns"]}


def frame(rows):
    rng = np.random.default_rng(0)
    x, color = rng.normal(size=rows), rng.choice(["red", "green", "blue"], rows, p=[0.6, 0.3, 0.1])
    return pd.DataFrame(
        {
            "x": np.sort(x),
            "skewed": np.where(rng.random(rows) < 0.1, np.nan, np.exp(np.sort(x) + x)),
            "spike": np.where(rng.random(rows) < 0.3, 0, rng.normal(size=rows)),
            "count": rng.poisson(3 + (color == "red")),
            "color": color,
            "shade": np.where(rng.random(rows) < 0.5, color, None),
            "y": np.where(rng.random(rows) < 0.3 + 0.4 * (color == "red"), "yes", "no"),
        }
    )


@pytest.mark.parametrize("rows", [700, 80_000])
def test_figures_agree_with_pandas(rows):
    table = frame(rows)
    for name, one in columns_of(sp.profile(table)).items():
        values = table[name].dropna()
        assert one["missing"] == rows - len(values)
        tolerance = 0.02 if "distinct" in one["approximate"] else 0
        assert one["distinct"] == pytest.approx(values.nunique(), rel=tolerance)
        counts = values.value_counts()
        assert all(c["count"] <= counts[c["value"]] <= c["at_most"] for c in one["common"])
        assert counts.iloc[0] < max(2, rows / 1000) or one["common"][0]["value"] == counts.index[0]
        assert rows > 10_000 or not one["approximate"]
        if (numbers := one["numbers"]) is None:
            lengths = values.str.len().agg(["min", "mean", "max"]).to_dict()
            assert one["lengths"] == pytest.approx(lengths)
            continue
        expected = values.agg(["mean", "std", "min", "max"]).to_dict()
        expected |= {"skew": stats.skew(values), "kurtosis": stats.kurtosis(values)}
        assert {key: numbers[key] for key in expected} == pytest.approx(expected)
        shares = [float(key[:-1]) / 100 for key in numbers["quantiles"]]
        assert rank_error(values.to_numpy(), shares, list(numbers["quantiles"].values())) <= 0.001
        histogram = one["histogram"]
        assert sum(histogram["counts"]) + histogram["below"] + histogram["above"] == len(values)
        off = np.abs(np.histogram(values, histogram["edges"])[0] - histogram["counts"])
        assert off.max() <= 2 * numbers["rank_error"] * len(values) + 1e-6


def test_relationships_and_classes_agree_with_their_definitions():
    table = frame(2_000)
    table = pd.concat([table, table[:25]], ignore_index=True)
    report = sp.profile(table, "y")
    data, columns = report.to_dict(), columns_of(report)
    assert data["duplicates"]["count"] == table.duplicated().sum() == 25
    known = {
        frozenset([one["left"], one["right"]]): one
        for one in sp.correlations(table, method="spearman").to_pylist()
    }
    assert {one["measure"] for one in data["relationships"]} == {
        k["method"] for k in known.values()
    }
    for one in data["relationships"]:
        assert one["value"] == pytest.approx(known[frozenset([one["a"], one["b"]])]["value"], 1e-4)
    names, matrix = data["correlations"]["columns"], data["correlations"]["values"]
    for pair, one in known.items():
        i, j = map(names.index, pair)
        assert matrix[i][j] == pytest.approx(one["value"], abs=2e-3)
    classes = {one["label"]: one["count"] for one in data["target"]["classes"]}
    assert classes == table.y.value_counts().to_dict()
    for name in ("color", "count"):
        gain = mutual_info_score(table[name], table.y) / np.log(2)
        assert columns[name]["information_gain"] == pytest.approx(gain)
    crossed = pd.crosstab(table.y, table.color).loc[list(classes)]
    by_class = columns["color"]["by_class"]
    assert by_class["counts"] == crossed[by_class["labels"]].to_numpy().tolist()


def test_one_pass_and_one_answer_at_any_block_size(tiny_tasks):
    table = frame(12_000)
    reports = []
    for rows in (None, 777):
        data = sp.read(table, block_rows=rows)
        reports.append(sp.profile(data, "y", sample=1_000).to_dict())
        for one in reports[-1]["columns"]:
            for key in ("mean", "std", "skew", "kurtosis") if one["numbers"] else ():
                one["numbers"][key] = round(one["numbers"][key], 9)
    assert reports[0] == reports[1]
    assert reports[0]["sample_rows"] == 1_000
    assert "sample of 1,000 rows" in reports[0]["notes"][0]
    assert (
        reports[0]["relationships"] != sp.profile(data, sample=1_000, seed=1).data["relationships"]
    )
    numbered = sp.sample(data, fraction=1.0)
    with readers_of(numbered._plan) as readers:
        sp.profile(numbered, "y", sample=1_000)
    assert len(readers) == 1


def test_tables_that_grow_or_hide_their_size():
    import dask.dataframe as dd

    table = frame(1_500)
    assert sp.profile(dd.from_pandas(table, 3)).to_dict()["sample_rows"] == 1_500
    other = {"y": ["yes", "no"] * 8, "n": range(16)}
    assert sp.profile(sp.join(table, other, on="y", many=True)).to_dict()["rows"] == 12_000


ODD = {
    "flag": [True, None, False],
    "nothing": pa.nulls(3),
    "no_text": pa.nulls(3, pa.string()),
    "nan": [np.nan] * 3,
    "infinite": [np.inf, -np.inf, None],
    "vast": [-1.7e308, 0, 1.7e308],
    "tiny": [5e-324, 0, 1e-323],
    "close": [1e15, 1e15 + 0.125, 1e15 + 0.25],
    "huge": [2**62, 2**62 + 1, 2**62 + 2],
    "unsigned": pa.array([2**64 - 1, 0, 5], pa.uint64()),
    "half": pa.array(np.array([0.5, 1, 2], np.float16)),
    "single": pa.array([0.1, 0.1, 0.7], pa.float32()),
    "money": [Decimal("2.10"), Decimal("-1.25"), None],
    "day": [dt.date(2020, 1, 2), None, dt.date(1900, 5, 6)],
    "stamp": pa.array([0, 1_500, None], pa.timestamp("ms", "Europe/Paris")),
    "clock": [dt.time(1, 2), dt.time(23, 0), None],
    "span": [dt.timedelta(1), dt.timedelta(2), None],
    "bytes": [b"\xff", b"", None],
    "key": pa.array([uuid.UUID(int=n).bytes for n in (1, 1, 2)], pa.uuid()),
    "basket": [["a", "b"], [], None],
    "record": [{"a": 1}, None, {"a": 2}],
    "coded": pa.array([3, 1, 3]).dictionary_encode(),
    "view": pa.array(["a", None, "b"], pa.string_view()),
}


@pytest.mark.parametrize("rows", [0, 1, 3, 60])
def test_every_type_at_the_smallest_sizes(rows):
    table = pa.concat_tables([pa.table(ODD)] * 20).slice(0, rows).combine_chunks()
    for target in (None, "flag", "nothing", "vast", "day"):
        report = sp.profile(table, target)
        assert json.loads(json.dumps(report.to_dict(), allow_nan=False))["rows"] == rows
    assert ("no rows" in str(report)) == (rows == 0)
    assert "stamp" in report._repr_html_()
    if rows < 3:
        return
    columns = columns_of(report)
    assert report.to_dict()["duplicates"]["count"] == rows - 3
    assert columns["huge"]["numbers"]["max"] == 2**62 + 2
    assert columns["money"]["numbers"]["min"] == -1.25
    assert columns["single"]["common"][0]["value"] == 0.1
    assert columns["day"]["times"] == {"first": "1900-05-06", "last": "2020-01-02"}
    assert columns["basket"]["lengths"] == {"min": 0, "mean": 1, "max": 2}
    assert [columns[name]["distinct"] for name in ("nan", "huge", "record")] == [0, 3, None]
    for name in ("vast", "tiny", "close", "huge", "unsigned"):
        assert sum(columns[name]["histogram"]["counts"]) == rows


@pytest.mark.parametrize("rows", [500, 60_000])
def test_an_extreme_range_with_a_tiny_spread_still_shows_its_shape(rows):
    values = np.append(1e9 + np.random.default_rng(0).normal(0, 1e-3, rows), [1e300, -1e300])
    report = sp.profile({"x": values})
    histogram = columns_of(report)["x"]["histogram"]
    assert max(histogram["counts"]) < rows / 3
    assert 1 <= histogram["above"] <= 3
    assert 1 <= histogram["below"] <= 3
    assert report.to_dict()["findings"][0]["kind"] in ("outliers", "duplicates")
    assert "as far as -1e+300" in " ".join(str(report).split())


def test_bad_arguments_are_refused():
    with refused("'y'", "Did you mean"):
        sp.profile({"yy": [1]}, "y")
    with refused("sample"):
        sp.profile({"x": [1]}, sample=0)
    with refused("basket"):
        sp.profile(ODD, "basket")


def test_the_command_writes_a_report_and_a_recipe_and_replaces_nothing(file, tmp_path, capsys):
    table = str(file("n,[red]\x1b[31m,y\n" + "1,<b>\x1b[0m,a\n2,two,b\n2,two,a\n"))
    outputs = ["-o", f"{tmp_path}/r.json", "--recipe", f"{tmp_path}/r.toml"]
    assert run(["profile", table, "--target", "y", *outputs]) == 0
    printed = capsys.readouterr().out
    assert "[red]\\x1b[31m" in printed
    assert "\x1b" not in printed
    assert run(["profile", table, "--target", "y", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == json.loads((tmp_path / "r.json").read_text())
    assert run(["run", f"{tmp_path}/r.toml", table, "-o", f"{tmp_path}/ready.parquet"]) == 0
    assert sp.read(tmp_path / "ready.parquet").count() == 3
    assert run(["profile", table, *outputs]) == 1
    assert run(["profile", table, "--recipe", table, "--overwrite"]) == 1


def test_the_command_loads_no_heavy_library(file):
    rows = (f"{n % 7}.5,{'ab'[n % 2]},2020-01-{n % 28 + 1:02} 10:00,Paris" for n in range(99))
    table = file("x,y,at,city\n" + "\n".join(rows) + "\n1,a,,paris\n")
    script = (
        "import sys; from scaleprep.cli import run; run(['profile', sys.argv[1], '--target=y']); "
        "print({'pandas', 'sklearn', 'polars', 'scipy.stats'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, table], encoding="utf-8")
    assert printed.endswith("set()\n")


def test_a_column_of_mostly_zeros_shows_what_its_other_values_tell():
    rng = np.random.default_rng(0)
    x = np.where(rng.random(4000) < 0.93, 0, rng.random(4000))
    table = {"x": x, "y": x > 0.5}
    (figures, _) = sp.profile(table, "y").to_dict()["columns"]
    exact = sp.rank(table, "y")["score"][0].as_py()
    assert figures["information_gain"] == pytest.approx(exact, rel=0.1)
