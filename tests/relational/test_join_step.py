import json
import zipfile

import pandas as pd
import pytest

import scaleprep as sp
from scaleprep.cli import run
from scaleprep.engine import buckets
from scaleprep.steps import join
from tests.helpers import as_dict, refused

FLIGHTS = {"tail": ["01", "02", "09"], "year": [2013] * 3, "late": [0, 1, 0]}
RECIPE = """
data = "flights"
target = "arr_delay"
keep = ["flight", "tailnum", "time_hour"]

[inputs]
flights = "{0}/flights.csv.gz"
airlines = "{0}/airlines.csv.gz"
planes = {{ path = "{0}/planes.csv.gz", columns = ["tailnum", "year", "seats"] }}
weather = "{0}/weather.csv.gz"

[[join]]
table = "planes"
on = "tailnum"
suffix = "_built"
[[join]]
table = "airlines"
on = "carrier"
[[join]]
table = "weather"
on = ["origin", "time_hour"]
columns = ["temp", "visib"]

[[step]]
use = "impute"
method = "median"
columns = ["year_built", "seats", "temp", "visib"]
[[step]]
use = "one_hot"
columns = ["name"]
"""


@pytest.fixture
def planes(file):
    return file("tail;year;seats\n01;1999;55\n02;-1;182\n", "planes.csv")


def command(*words):
    return run([str(word) for word in words])


def test_later_steps_learn_from_joined_columns(planes):
    step = sp.Join(planes, "tail", suffix="_built", read={"missing": [-1]})
    prep = sp.Pipeline([step, sp.Impute("mean", columns=["year_built"])], keep=["tail"])
    assert len(prep.explain(FLIGHTS, "late").to_dict()["passes"]) == 2
    result = as_dict(prep.fit_transform(FLIGHTS, "late"))
    assert result == FLIGHTS | {"year_built": [1999] * 3, "seats": [55, 182, None]}
    assert step.match_rate_ == 2 / 3
    assert "66.67% matched" in str(prep.summary())
    with refused("lacks 'tail'"):
        prep.transform({"year": [1]})


@pytest.mark.parametrize(("how", "rows"), [("inner", 2), ("semi", 2), ("anti", 1)])
def test_rows_are_dropped_in_training_only(planes, how, rows):
    step = sp.Join(planes, "tail", how, columns=["seats"])
    assert (step.fit_transform(FLIGHTS).count(), step.transform(FLIGHTS).count()) == (rows, 3)


def test_the_target_and_kept_columns_may_come_from_the_table(planes):
    prep = sp.Pipeline([sp.Join(planes, "tail", suffix="_b"), sp.Scale()], keep=["year_b"])
    for result in (prep.fit_transform(FLIGHTS, "seats"), prep.transform(FLIGHTS)):
        assert as_dict(result)["seats"] == [55, 182, None]
        assert as_dict(result)["year_b"] == [1999, -1, None]
    with refused("'seats_b'"):
        prep.fit(FLIGHTS, "seats_b")


def test_a_saved_join_names_its_table(planes, file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved = tmp_path / "join.scaleprep"
    sp.Join(sp.read("planes.csv", missing=[-1]), "tail", suffix="_b").fit(FLIGHTS).save(saved)
    monkeypatch.chdir("/")
    assert as_dict(sp.load(saved).transform(FLIGHTS))["year_b"] == [1999, None, None]
    newer = file("tail;seats;year;more\n9;1;-1;x\n02;2;2020;y\n", "newer.csv")
    result = sp.load(saved, inputs={"planes": newer}).transform(FLIGHTS)
    assert as_dict(result) == FLIGHTS | {"year_b": [None, 2020, None], "seats": [None, 2, None]}
    with refused("would replace the input"):
        result.write(newer, overwrite=True)
    with refused("'plane'", "'planes'"):
        sp.load(saved, inputs={"plane": newer})
    with refused("'planes' lacks", "'seats'"):
        sp.load(saved, inputs={"planes": {"tail": ["01"], "year": [1]}}).transform(FLIGHTS)
    planes.unlink()
    with refused("--input planes=PATH"):
        sp.load(saved).transform(FLIGHTS)


@pytest.mark.parametrize(
    "url", ["memory://me:hunter2@host/planes.csv", "memory://planes.csv?k=hunter2"]
)
def test_credentials_are_not_saved(planes, tmp_path, url):
    import fsspec

    fsspec.filesystem("memory").pipe(url, planes.read_bytes())
    step = sp.Join(url, "tail", suffix="_b", read={"format": "csv"}).fit(FLIGHTS)
    step.save(saved := tmp_path / "join.scaleprep")
    fsspec.filesystem("memory").rm_file(url)
    assert "hunter2" not in zipfile.ZipFile(saved).read("manifest.json").decode() + repr(step)
    with refused("--input planes=PATH"):
        sp.load(saved).transform(FLIGHTS)
    assert sp.load(saved, inputs={"planes": planes}).transform(FLIGHTS).count() == 3


def test_what_a_step_refuses(planes, monkeypatch):
    with refused("give the target away"):
        sp.Join({"late": [0], "x": [1]}, "late").fit(FLIGHTS, "late")
    with refused("several rows", "'01'"):
        sp.Join({"tail": ["01", "01"], "x": [1, 2]}, "tail").fit(FLIGHTS)
    with refused("'year'", "suffix"):
        sp.Join(planes, "tail").fit(FLIGHTS)


@pytest.mark.parametrize("how", ["left", "inner", "semi", "anti"])
def test_a_large_table_gives_what_a_small_one_does(monkeypatch, tmp_path, how):
    table = {"k": range(0, 1200, 2), "seats": range(600), "maker": ["a", "b", "c"] * 200}
    sp.read(table).write(path := tmp_path / "planes.parquet")
    flights = {"k": [*range(900, 0, -3), None], "x": [None, *range(300)], "y": range(301)}

    def results():
        steps = [sp.DropMissing(columns=["x"]), sp.Join(path, "k", how), sp.Impute(), sp.Scale()]
        prep = sp.Pipeline(steps, keep=["k"])
        trained = prep.fit_transform(flights, "y")
        prep.save(saved := tmp_path / "prep.scaleprep", overwrite=True)
        new = sp.load(saved).transform({"k": [4, 5, 2], "x": [1, 2, 3]})
        return trained.to_pandas(), new.to_pandas(), steps[1].match_rate_

    *expected, rate = results()
    monkeypatch.setattr(buckets, "BUCKET_BYTES", 2000)
    monkeypatch.setattr(join, "Lookup", None)
    *found, large_rate = results()
    assert large_rate == rate == 149 / 300
    for ours, theirs in zip(found, expected, strict=True):
        pd.testing.assert_frame_equal(ours, theirs)


def test_a_recipe_finds_its_inputs_beside_it(planes, file, tmp_path, capsys):
    flights = file("tail,late\n01,0\n07,1\n", "flights.csv")
    text = 'data = "flights.csv"\n[inputs]\nfleet = "planes.csv"\n'
    text += '[[join]]\ntable = "fleet"\non = "tail"'
    recipe, saved, out = file(text, "recipe.toml"), tmp_path / "p.scaleprep", tmp_path / "out.csv"
    other = file("tail;year;seats\n07;1;2\n", "other.csv")
    assert command("run", recipe, "-o", out, "--save", saved) == 0
    assert as_dict(out)["seats"] == [55, None]
    for start in (["run", recipe], ["apply", saved, flights]):
        assert command(*start, "--input", f"fleet={other}", "-o", out, "--overwrite") == 0
        assert as_dict(out)["seats"] == [None, 2]
        assert command(*start, "-o", planes, "--overwrite") == 1
        assert command(*start, "--input", f"flee={other}", "-o", out, "--overwrite") == 1
        assert "Did you mean 'fleet'" in capsys.readouterr().err
    assert as_dict(planes)["seats"] == [55, 182]


def test_four_tables_become_one_in_one_command(shared, file, tmp_path):
    folder = shared / "tables"
    assert command("run", file(RECIPE.format(folder), "r.toml"), "-o", tmp_path / "ready") == 0
    names = ["seats", "temp", "name=Envoy Air"]
    result = sp.read(tmp_path / "ready", columns=names).to_pandas()
    keys = ["tailnum", "origin", "time_hour", "carrier"]
    expected = pd.read_csv(folder / "flights.csv.gz", usecols=keys)
    for name, on in (("planes", keys[:1]), ("weather", keys[1:3])):
        expected = expected.merge(pd.read_csv(folder / f"{name}.csv.gz"), "left", on)
    for name in names[:2]:
        known = expected[name].notna()
        assert result[name].notna().all()
        assert (result[name][known] == expected[name][known]).all()
    assert result[names[2]].equals(expected["carrier"] == "MQ")


def test_the_commands(planes, file, tmp_path, capsys):
    sales = file("plane,day,n\n01,2024-01-05,1\n01,2024-01-09,2\n03,2024-02-01,4\n", "sales.csv")

    def printed(*words):
        assert command(*words, "--json") == 0
        return json.loads(capsys.readouterr().out)

    out = ["-o", tmp_path / "out.parquet", "--overwrite"]
    report = printed("join", sales, planes, "--on", "plane=tail", "--missing", "seats=55", *out)
    assert (report["rows"], report["matched"]) == (3, 2)
    assert as_dict(out[1])["seats"] == [None] * 3
    assert printed("concat", sales, planes, *out)["rows"] == 5
    assert printed("deduplicate", sales, "--on", "plane", *out)["removed"] == 1
    monthly = ["aggregate", sales, "--by", "day", "--every", "month", "-m", "total=sum(n)"]
    assert printed(*monthly) == [
        {"day": "2024-01-01", "total": 3},
        {"day": "2024-02-01", "total": 4},
    ]
    assert command(*monthly) == 0
    assert command("join", sales, planes, "--on", "plane=tail", "-o", planes, "--overwrite") == 1
