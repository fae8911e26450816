import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import scaleprep as sp

ROWS = 600


@pytest.fixture
def usual():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "zip": rng.choice(["02134", "10001", "94110"], ROWS),
            "code": rng.choice(["1", "2", "X"], ROWS),
            "answer": rng.choice(["true", "false", "maybe"], ROWS),
            "day": pd.date_range("2020-01-01", periods=ROWS).strftime("%d/%m/%Y"),
            "level": np.where(np.arange(ROWS) % 100, rng.random(ROWS).round(4).astype(str), "<5"),
            "amount": rng.random(ROWS).round(3).astype(str),
        }
    )


def compared(folder, a, b):
    for name, table in (("a.csv", a), ("b.csv", b)):
        table.to_csv(folder / name, index=False)
    return {c["name"]: c for c in sp.compare(folder / "a.csv", folder / "b.csv").data["columns"]}


def test_a_few_rows_that_hide_their_kinds_are_no_drift(tmp_path, usual):
    plain = usual.query("zip != '02134' and code != 'X' and answer != 'maybe' and level != '<5'")
    found = compared(tmp_path, usual, plain[plain.day < "12"].head(4))
    assert [(one["change"], one["drifted"]) for one in found.values()] == [(None, False)] * 6
    assert all(one["psi"] is not None for one in found.values())


def test_drift_shows_in_columns_that_mix_numbers_and_words(tmp_path, usual):
    before = pd.to_numeric(usual.level, errors="coerce")
    after = before + 0.5
    later = usual.assign(
        level=after.astype(str).where(after.notna(), "<3"),
        code=usual.code.replace("2", "3"),
        amount=["oops", *usual.amount[1:]],
    )
    found = compared(tmp_path, usual, later)
    assert {name for name, one in found.items() if one["drifted"]} == {"level", "code", "amount"}
    expected = stats.ks_2samp(before.dropna(), after.dropna()).statistic
    assert found["level"]["ks"] == pytest.approx(expected)
    assert [one["value"] for one in found["code"]["new"]["values"]] == ["3"]
    assert found["amount"]["change"] == "kind"


def test_a_word_for_missing_in_the_reference_is_no_new_category(tmp_path, usual):
    usual = usual.assign(answer=["NA", "red", "blue"] * (ROWS // 3))
    found = compared(tmp_path, usual.assign(amount=["NA", *usual.amount[1:]]), usual)
    assert found["answer"]["missing"] == [1 / 3, 1 / 3]


def test_an_infinite_median_is_written(tmp_path):
    report = sp.compare({"x": [1.0, 2.0, 3.0]}, {"x": [1.0, np.inf, np.inf]})
    report.write(tmp_path / "drift.html")
    report.write(tmp_path / "drift.json")
    assert json.loads((tmp_path / "drift.json").read_text())["columns"][0]["medians"] == [2, "inf"]
