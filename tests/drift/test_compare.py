import json
from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import scaleprep as sp
from scaleprep.cli import run
from scaleprep.drift import chance
from scaleprep.summaries import Counts
from tests.helpers import refused


def figures(a, b, **options):
    return sp.compare({"x": a}, {"x": b}, **options).to_dict()["columns"][0]


def psi(a, b):
    a, b = (np.maximum(np.divide(counts, np.sum(counts)), 1e-4) for counts in (a, b))
    return np.sum((a - b) * np.log(a / b))


values = st.lists(st.integers(-3, 3).map(float) | st.floats(allow_nan=False), min_size=2)


@settings(max_examples=40)
@given(values, values)
def test_small_tables_give_scipys_distance(a, b):
    report = sp.compare({"x": a}, {"x": b})
    found = report.to_dict()["columns"][0]
    assert found["ks"] == pytest.approx(stats.ks_2samp(a, b, method="asymp").statistic, abs=1e-12)
    assert found["ks_error"] == 0
    assert "nan" not in report._page().split("<main>")[1].split("</main>")[0]


SHAPES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "sorted": lambda rng, n: np.sort(rng.lognormal(0, 3, n)),
    "ties": lambda rng, n: rng.zipf(1.5, n),
    "crowded": lambda rng, n: np.append(rng.normal(size=5000), 1e9 + rng.normal(size=n) / 1e3),
    "huge": lambda rng, n: (1 << 62) + rng.integers(0, 999, n),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_large_tables_keep_to_the_bound_at_any_block_size(shape):
    rng = np.random.default_rng(0)
    a, b = SHAPES[shape](rng, 60_000), SHAPES[shape](rng, 40_000)
    b = b[(b > np.sort(b)[len(b) // 2]) | (rng.random(len(b)) < 0.5)]
    found = figures(a, b)
    # Ranks keep what floats would lose of huge integers.
    ranks = np.split(np.unique(np.append(a, b), return_inverse=True)[1], [len(a)])
    truth = stats.ks_2samp(*ranks, method="asymp").statistic
    assert abs(found["ks"] - truth) - 1e-12 <= found["ks_error"] <= 0.002
    cuts = np.unique(np.sort(a)[np.arange(1, 10) * len(a) // 10 - 1])
    bins = [np.bincount(cuts.searchsorted(one), minlength=len(cuts) + 1) for one in (a, b)]
    assert found["psi"] == pytest.approx(psi(*bins), abs=0.005)
    assert [sum(own) for own in found["histogram"]["counts"]] == [len(a), len(b)]
    in_blocks = sp.compare(*(sp.read({"x": one}, block_rows=7001) for one in (a, b)))
    assert in_blocks.to_dict()["columns"] == [found]


def test_categories_agree_with_pandas():
    a, b = ["a"] * 500 + ["b"] * 300 + ["old"] * 200, ["a"] * 300 + ["b"] * 150 + ["new"] * 50
    found = figures(pa.array([*a, None]).dictionary_encode(), b)
    counts = pd.DataFrame({"a": pd.Series(a).value_counts(), "b": pd.Series(b).value_counts()})
    assert found["psi"] == pytest.approx(psi(*counts.fillna(0).to_numpy().T))
    assert found["new"]["values"] == [{"value": "new", "shares": [0, 0.1]}]
    assert (found["vanished"]["count"], found["vanished"]["share"]) == (1, 0.2)
    assert found["missing"] == [1 / 1001, 0]
    assert len(found["reasons"]) == 3


@given(st.integers(1, 400), st.integers(1, 400), st.floats(0, 1), st.floats(0, 1))
def test_the_chance_of_two_shares_is_at_least_fishers(rows_a, rows_b, share_a, share_b):
    a, b = int(rows_a * share_a), int(rows_b * share_b)
    table = [[a, rows_a - a], [b, rows_b - b]]
    tail = min(stats.fisher_exact(table, side).pvalue for side in ("less", "greater"))
    found = chance.of_shares(a, rows_a, b, rows_b)
    assert min(2 * tail, 1) * (1 - 1e-9) <= found <= 10 * tail


def drawn(rng, rows):
    return {
        "normal": rng.normal(size=rows),
        "gaps": np.where(rng.random(rows) < 0.3, np.nan, rng.poisson(2, rows)),
        "words": rng.zipf(1.3, rows).astype(str).tolist(),
        "flag": rng.random(rows) < 0.2,
        "id": rng.integers(0, 1 << 60, rows).astype(str).tolist(),
    }


@pytest.mark.parametrize("rows", [(1, 1), (5, 8), (30, 30), (100, 200), (3000, 20), (20, 3000)])
def test_samples_of_one_distribution_raise_no_alarm(rows):
    rng = np.random.default_rng(rows)
    assert not any(sp.compare(*(drawn(rng, n) for n in rows)).drifted for _ in range(8))


def test_with_no_thresholds_alarms_are_no_commoner_than_the_level():
    rng = np.random.default_rng(0)
    limits = dict.fromkeys(["max_psi", "max_ks", "max_missing", "max_new"], 0)
    pairs = ((drawn(rng, 300), drawn(rng, 100)) for _ in range(30))
    assert sum(sp.compare(*pair, significance=0.1, **limits).drifted for pair in pairs) <= 3


def test_real_changes_do_in_a_few_hundred_rows():
    rng = np.random.default_rng(0)
    a, b = drawn(rng, 400), drawn(rng, 400)
    b["normal"] += 0.6
    b["gaps"][:120] = np.nan
    b["words"][:40] = ["brand new"] * 40
    drifted = [one["name"] for one in sp.compare(a, b).to_dict()["columns"] if one["drifted"]]
    assert drifted == ["normal", "gaps", "words"]
    assert not sp.compare(a, b, ignore=drifted).drifted
    assert not sp.compare(a, b, columns=["normal"], max_psi=9, max_ks=1).drifted


def test_changes_of_schema():
    a = {"gone": [1], "kind": [1], "wider": [1], "empty": ["a"], "same": [[1]]}
    b = {"kind": ["1"], "wider": [1.5], "empty": [None], "same": [[2]], "fresh": [True]}
    columns = sp.compare(a, b).to_dict()["columns"]
    assert {one["name"]: (one["change"], one["drifted"]) for one in columns} == {
        "gone": ("removed", True),
        "kind": ("kind", True),
        "wider": ("type", False),
        "empty": (None, False),
        "same": (None, False),
        "fresh": ("added", True),
    }


def test_the_same_values_held_otherwise_are_no_drift():
    days = [date(2024, 1, 1) + timedelta(n) for n in range(300)]
    moments = pa.array([datetime(d.year, d.month, d.day) for d in days], pa.timestamp("ns"))
    tenths = np.arange(300) % 3 / 10
    for a, b in [(days, moments), (tenths, tenths.astype("f4")), ([1, 2], [1.0, 2.0])]:
        assert figures(a, b)["ks"] == figures(a, b)["psi"] == 0


def test_later_dates_are_drift_only_when_named():
    a, b = ([date(year, 1, 1) + timedelta(n) for n in range(300)] for year in (2023, 2024))
    assert (figures(a, b)["ks"], figures(a, b)["drifted"]) == (1, False)
    assert figures(a, b, columns=["x"])["drifted"]


def test_too_many_values_to_count_are_said_so():
    ids = pa.array(np.arange(Counts.capacity + 9)).cast(pa.string())
    found = figures(ids, ids[:500])
    assert (found["new"], found["drifted"]) == (None, False)
    assert "too many" in found["note"]


def test_no_rows():
    full = pa.table({"x": [1.0], "c": ["a"]})
    assert "second table has no rows" in str(sp.compare(full, full[:0]))
    assert sp.compare(full, full[:0]).drifted
    assert "No drift" in sp.compare(full[:0], full[:0])._page()


def test_bad_arguments_are_refused(file):
    table = file("x\n1\n", "x.csv")
    with refused("no column 'y'"):
        sp.compare(table, table, ignore="y")
    with refused("No column is left"):
        sp.compare(table, table, ignore="x")
    with refused("max_ks"):
        sp.compare(table, table, max_ks=float("nan"))
    with refused(".html or .json"):
        sp.compare(table, table).write(table, overwrite=True)


def test_the_command_exits_with_3_on_drift(file, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file("x,[red]\n" + "".join(f"{n},a\n" for n in range(200)), "a.csv")
    file("x,[red]\n" + "".join(f"{n + 99},a\n" for n in range(200)), "b.csv")
    assert run(["compare", "a.csv", "b.csv", "-o", "drift.json"]) == 3
    assert "[red]" in capsys.readouterr().out
    written = json.loads((tmp_path / "drift.json").read_text())
    assert written == sp.compare("a.csv", "b.csv").to_dict()
    assert run(["compare", "a.csv", "b.csv", "-o", "drift.json"]) == 1
    assert run(["compare", "a.csv", "b.csv", "--ignore", "x"]) == 0
    assert run(["compare", "a.csv"]) == 1
    sp.OneHot().fit("a.csv").save("prep.scaleprep")
    assert run(["compare", "a.csv", "--after", "prep.scaleprep"]) == 3
    assert "[red]=a: The column was added." in capsys.readouterr().out
