import datetime as dt
import tomllib

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scaleprep as sp
from scaleprep.profiling.starter import toml

ROWS = 2_000


def found(report):
    return {(one["kind"], *one["columns"]): one for one in report.to_dict()["findings"]}


def prepared(source, target=None, **options):
    """The result of the starter recipe, which must be fit for a model."""
    recipe = sp.Recipe.parse(sp.profile(sp.read(source, **options), target).recipe())
    table = recipe.pipeline.fit_transform(recipe.read(source), recipe.target).to_arrow()
    for name in set(table.column_names) - {target, *recipe.pipeline.keep}:
        assert table[name].null_count == 0, name
        assert np.isfinite(table[name].to_numpy()).all(), name
    return table


def clean(rows=ROWS):
    rng = np.random.default_rng(0)
    x = rng.normal(size=rows)
    return {
        "x": x,
        "degrees": rng.normal(3, 2, rows).clip(-1, None).round() - (rng.random(rows) < 0.5) * 2,
        "percent": rng.integers(0, 100, rows),
        "income": rng.integers(10_000, 9_000_000, rows),
        "zip": rng.choice(["02134", "10001", "94110"], rows),
        "grade": rng.choice(["Grade A", "Grade B", "none"], rows),
        "y": np.where(x + rng.normal(size=rows) > 0, "yes", "no"),
    }


def dirty():
    rng, table = np.random.default_rng(1), clean()
    n, yes = np.arange(ROWS), table["y"] == "yes"

    def some(share, value, others):
        return np.where(n < share * ROWS, value, others)[rng.permutation(ROWS)]

    role = rng.choice(["wife", "husband"], ROWS)
    return table | {
        "id": n,
        "gas": some(0.1, -200, rng.gamma(9, 1, ROWS)),
        "job": some(0.2, "unknown", rng.choice(["cook", "nurse"], ROWS)),
        "gappy": some(0.4, np.nan, rng.random(ROWS)),
        "same": np.ones(ROWS),
        "void": pa.nulls(ROWS),
        "mostly": some(0.98, "a", "b"),
        "price": some(0.01, "ask", rng.integers(1, 500, ROWS).astype(str)),
        "when": [f"2020-01-{day:02}" for day in rng.integers(1, 29, ROWS)],
        "city": some(0.005, "Londn", rng.choice(["London", "Paris"], ROWS)),
        "wild": some(0.002, 1e6, rng.random(ROWS)),
        "ratio": some(0.002, np.inf, rng.random(ROWS)),
        "twice": 2 * table["x"],
        "refund": np.where(yes, rng.random(ROWS), np.nan),
        "outcome": np.where(yes, "won", "lost"),
        "hint": np.where(yes ^ (n % 60 == 0), 1, 0),
        "role": role,
        "sex": np.where((role == "wife") ^ (n == 7), "f", "m"),
    }


def test_clean_data_has_no_findings():
    assert not found(sp.profile(clean(), "y"))


def test_each_planted_fault_is_found_and_nothing_else():
    report = sp.profile(sp.read(dirty(), types={"mostly": ["a", "b", "c"]}), "y")
    findings = found(report)
    assert set(findings) == {
        ("leak", "refund"),
        ("leak", "outcome"),
        ("possible_leak", "hint"),
        ("identifier", "id"),
        ("sentinel", "gas"),
        ("sentinel", "job"),
        ("missing", "gappy"),
        ("missing", "refund"),
        ("constant", "same"),
        ("empty", "void"),
        ("dominated", "mostly"),
        ("unused_values", "mostly"),
        ("numbers_as_text", "price"),
        ("times_as_text", "when"),
        ("spelling", "city"),
        ("outliers", "wild"),
        ("infinite", "ratio"),
        ("redundant", "twice", "x"),
        ("improbable", "role", "sex"),
    }
    assert next(iter(findings))[0] == "leak"
    assert findings["sentinel", "gas"]["evidence"] == {"values": [-200], "count": 200, "share": 0.1}
    assert findings["spelling", "city"]["evidence"]["variants"] == ["Londn"]
    assert findings["outliers", "wild"]["evidence"]["at_least"] == 4
    assert findings["improbable", "role", "sex"]["evidence"]["count"] == 1


def test_the_recipe_answers_the_findings_and_names_what_it_drops():
    table = dirty()
    ready, text = prepared(table, "y"), sp.profile(table, "y").recipe()
    assert len(ready) == ROWS
    gone = {n for n in table if not any(made.startswith(n) for made in ready.column_names)}
    assert gone == {"refund", "outcome", "same", "void"}
    assert all(f"# '{name}' " in text for name in [*gone, "hint"])
    assert ready["id"].to_pylist() == list(range(ROWS))
    assert ready["y"].to_pylist() == list(table["y"])
    assert ready["gas_missing"].to_pylist() == list(table["gas"] == -200)
    assert ready["price_missing"].to_pylist() == list(table["price"] == "ask")
    assert {"when_day", "job=unknown", "zip=02134"} <= set(ready.column_names)
    assert "city=Londn" not in ready.column_names
    assert np.corrcoef(ready["wild"], table["wild"])[0, 1] == pytest.approx(1)
    # The steps that it only suggests run too.
    lines = text.splitlines()
    starts = ("# [[", "# use =", "# columns =", "# action =")
    recipe = sp.Recipe.parse("\n".join(one[2:] if one.startswith(starts) else one for one in lines))
    names = recipe.pipeline.fit_transform(recipe.read(table), "y").schema.names
    assert not {"hint", "twice"} & set(names)


def test_leaks_of_a_rare_class_and_of_a_quantity():
    rng = np.random.default_rng(0)
    fraud, noise = np.arange(40_000) % 1_000 == 0, rng.normal(size=40_000)
    table = {"noise": noise, "chargeback": fraud * (1 + rng.random(40_000)), "fraud": fraud}
    leaks = {key for key in found(sp.profile(table, "fraud", sample=2_000)) if "leak" in key[0]}
    assert leaks == {("leak", "chargeback")}
    table = {"price": np.exp(noise), "log": noise, "cause": noise + rng.normal(size=40_000)}
    assert prepared(table, "price").column_names == ["price", "cause"]


def test_leaks_in_numbers_as_text_and_in_very_many_values():
    rng = np.random.default_rng(0)
    case, score = rng.integers(4_000, size=8_000), rng.normal(size=8_000).round(4)
    y = case % 2
    table = {"case": [f"c{n}" for n in case], "other": [f"c{n}" for n in rng.permutation(case)]}
    table |= {"score": np.where(score > 3, "n/a", (score + 10 * y).astype(str)), "y": y}
    leaks = {key for key in found(sp.profile(table, "y")) if "leak" in key[0]}
    assert leaks == {("leak", "case"), ("leak", "score")}


def test_one_stray_outside_the_sample_does_not_break_the_recipe():
    texts = [str(n % 500) for n in range(60_000)]
    assert "x_missing" in prepared({"x": [*texts, "refused"]}).column_names
    assert "x=1" in prepared({"x": [*texts, "<5"]}).column_names


def test_the_recipe_reads_as_the_profile_did(file):
    rows = "".join(
        f"{n % 5},5;{'SML'[n % 3]};01/02/20{n % 9:02};{n % 2 or ''}\n" for n in range(40)
    )
    options = {"header": False, "names": ["a b", "size", "day", "y"], "missing": [0.5]}
    options |= {"types": {"size": ["S", "M", "L"]}, "separator": ";", "quote": "none"}
    unsure = prepared(file(rows), "y", **options)
    assert (len(unsure), "day=01/02/2001" in unsure.column_names) == (20, True)
    assert {"a b_missing", "day_year"} < {
        *prepared(file(rows), date_order="dmy", **options).schema.names
    }


def test_hostile_and_clashing_names():
    names = [
        '"]\n[[step]]\nuse="drop"',
        "*",
        "",
        "a.b",
        "\\",
        "#\r\x7f\u2028",
        "<script>",
        "😀",
        "x*",
    ]
    table = {name: [-999, 1, 2, 3, 4, None, -999, 5.5 + n] for n, name in enumerate(names)}
    table |= {"a": [1, None] * 3 + [2, 3], "a_missing": [1, 2, 3, None] * 2}
    table |= {"c": ["d=e", "f"] * 4, "c=d": ["e", "e", "g", "h"] * 2, "c=f": range(8)}
    table |= {"t": [dt.date(2020, 1, 1 + n) for n in range(8)], "t_year": range(8)}
    table |= {"keeps": [-999] + [-998.5] * 7, "target\n": list("aabbaabb")}
    ready = prepared(table, "target\n")
    assert set(names) < set(ready.column_names)
    assert {"t_year", "c=f", "a_missing"} < set(ready.column_names)
    assert "keeps_missing" not in ready.column_names


@settings(max_examples=40)
@given(st.dictionaries(st.text(), st.text() | st.floats(allow_nan=False) | st.booleans()))
def test_any_text_survives_toml(table):
    assert tomllib.loads(f"x = {toml(table)}") == {"x": table}


@pytest.mark.parametrize("rows", [0, 1, 3])
def test_recipes_for_the_smallest_tables_run(rows):
    from tests.profiling.test_profile_figures import ODD

    assert len(prepared(pa.table(ODD).slice(0, rows))) == rows


@pytest.mark.parametrize(
    ("name", "target", "expected"),
    [
        ("tables/AirQualityUCI.csv", None, ("sentinel", "T")),
        ("tables/adult-with-header.csv", "income", ("redundant", "education-num", "education")),
        ("tables/census.csv.gz", "Income", ("improbable", "Relationship", "Sex")),
        ("tables/mushroom.csv", "edible", ("constant", "veil-type")),
        ("tables/planes.csv.gz", None, ("identifier", "tailnum")),
        ("arff/hypothyroid.arff", "Class", ("empty", "TBG")),
        ("arff/diabetes.arff", "class", ("suspect_zero", "mass")),
        ("arff/iris.arff", "class", ("duplicates",)),
    ],
)
def test_public_data(shared, name, target, expected):
    findings = found(sp.profile(shared / name, target))
    assert expected in findings
    assert not any(key[0] == "leak" for key in findings)
    assert len(prepared(shared / name, target)) == sp.read(shared / name).count()


def test_nines_with_a_fraction_are_codes():
    table = clean()
    table["x"][::9] = -999.9
    assert found(sp.profile(table))["sentinel", "x"]["evidence"]["values"] == [-999.9]
    assert prepared(table)["x_missing"].to_numpy().sum() == len(table["x"][::9])


def test_a_target_with_no_values_has_a_page(tmp_path):
    sp.profile({**clean(50), "y": pa.nulls(50)}, "y").write(tmp_path / "report.html")
    assert "has no values" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_wide_table_gives_the_same_in_two_stages(monkeypatch):
    expected = sp.profile(dirty(), "y").to_dict()
    monkeypatch.setattr("scaleprep.profiling.survey._WIDE", 1)
    assert sp.profile(dirty(), "y").to_dict() == expected


@pytest.mark.parametrize("gap", [-200, np.nan])
@pytest.mark.parametrize("target", ["x", "y"])
def test_gaps_and_their_codes_do_not_hide_a_leak(target, gap):
    table = clean()
    copy = table["x"] if target == "x" else table["y"] == "yes"
    table["copy"] = np.where(np.arange(ROWS) % 3, copy, gap)
    table["x"] = np.where(np.arange(ROWS) % 7, table["x"], -999)
    leaks = [key[1] for key in found(sp.profile(table, target)) if key[0] == "leak"]
    assert leaks == ["copy"]
    assert "copy" not in prepared(table, target).column_names


def test_columns_that_only_share_their_sentinels_are_not_redundant():
    rng, unmeasured = np.random.default_rng(0), np.arange(ROWS) % 10 > 0
    table = {name: np.where(unmeasured, -200, rng.random(ROWS)) for name in "ab"}
    assert {key[0] for key in found(sp.profile(table))} == {"sentinel", "duplicates"}
