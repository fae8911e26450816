import json
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import scaleprep as sp
from scaleprep.cli import run
from tests.helpers import as_dict, assert_same

RECIPE = 'target = "y"\n[[step]]\nuse = "impute"\n[[step]]\nuse = "one_hot"\n'


@pytest.fixture(autouse=True)
def in_a_folder(file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file("x,c,y\n1,a,0\n-1,b,1\n5,a,1\n")
    file(RECIPE, "recipe.toml")


@pytest.fixture
def command(capsys):
    def printed(line, status=0):
        assert run(line.split()) == status
        captured = capsys.readouterr()
        return captured.err if status else captured.out

    return printed


def test_run_saves_what_apply_uses(command, file):
    shown = command("run recipe.toml table.csv -o ready --save prep --missing x=-1")
    assert "33.33% filled" in shown
    assert "Wrote 3 rows and 4 columns to ready" in shown
    assert as_dict("ready")["x"] == [1, 3, 5]
    file("x,c\n-1,b\n", "new.csv")
    assert json.loads(command("apply prep new.csv -o out.csv --json"))["rows"] == 1
    assert as_dict("out.csv") == {"x": [3], "c=a": [False], "c=b": [True]}


def test_explain_shows_passes_and_columns(command):
    assert "reads 2 of 3 columns: x, c" in command("explain recipe.toml table.csv")


def test_statistics_and_quantiles(command):
    rows = json.loads(command("statistics table.csv --by c --columns x --json"))
    assert [(row["c"], row["mean"]) for row in rows] == [("a", 3), ("b", -1)]
    command("quantiles table.csv -q 0,1 --exact -o q.csv --workers 1 --memory 1GB")
    assert as_dict("q.csv") == {"q": [0, 1], "x": [-1, 5], "y": [0, 1]}


def test_convert(command):
    command("convert table.csv -o parts --partition-by y --types c=b,a --file-rows 1")
    assert len(pq.ParquetDataset("parts").files) == 3
    assert sp.read("parts").schema["c"].levels == ("b", "a")
    assert_same(sp.read("parts", types={"c": "nominal"}), "table.csv")


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("statistics absent.csv", "no file or folder"),
        ("statistics", "Name the data"),
        ("quantiles table.csv -q half", "--q takes shares"),
        ("run recipe.toml table.csv -o table.csv --overwrite", "would replace the input"),
        ("run recipe.toml table.csv --save recipe.toml --overwrite", "not a saved pipeline"),
        ("run table.csv recipe.toml", "comes before the data"),
        ("apply recipe.toml table.csv -o out", "not a saved pipeline"),
        ("convert table.csv -o out.xml", "Cannot tell how to write"),
    ],
)
def test_errors_are_one_line(command, line, advice):
    message = command(line, status=1)
    assert advice in message
    assert message.count("\n") == 1


def test_wrong_usage_has_its_own_status(command):
    assert "--colums" in command("statistics table.csv --colums x", status=2)


def test_users_text_stays_text(command, file):
    file("[red]x\x1b[2J,c,y\n1,[/b]\x07,0\n")
    for line in ("statistics", "statistics --by c", "run recipe.toml", "explain recipe.toml"):
        shown = command(f"{line} table.csv")
        assert "[red]x\\x1b[2J" in shown
        assert shown.replace("\n", "").isprintable()


def test_the_demo_cleans_its_table_and_can_run_again(command):
    shown = command("demo --rows 20000")
    assert all(word in shown for word in ("filled", "clipped", "pooled", "scaleprep-demo/ready"))
    figures = sp.statistics("scaleprep-demo/ready", ["price", "weight"]).to_pydict()
    assert (figures["count"], figures["mean"]) == ([20_000] * 2, pytest.approx([0, 0], abs=1e-9))
    assert "scaleprep-demo-2" in command("demo --rows 10")


def loaded_by(arguments):
    script = f"from scaleprep.cli import run; run({arguments!r}); import sys; print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    return set(done.stdout.decode().splitlines()[-1].split())


def test_help_loads_nothing_heavy():
    assert not loaded_by(["--help"]) & {"numpy", "pyarrow", "dask", "numba"}


def test_a_job_loads_neither_pandas_nor_the_compiler(command):
    line = "run recipe.toml table.csv -o ready --overwrite"
    command(line)
    assert not loaded_by(line.split()) & {"pandas", "distributed", "numba.np.linalg"}


def test_sample_and_shuffle(command):
    rows = json.loads(command("sample table.csv -n a=1 -n b=1 --stratify c --json"))
    assert sorted(row["c"] for row in rows) == ["a", "b"]
    assert "and 200 more rows" in command("sample table.csv --fraction 100 --replace")
    command("shuffle table.csv -o mixed.csv --seed 2")
    assert_same("mixed.csv", sp.shuffle("table.csv", 2))


def test_split_and_folds(command, file):
    command("split table.csv -o parts --time x --at 5")
    assert (as_dict("parts/train")["x"], as_dict("parts/test")["x"]) == ([1, -1], [5])
    written = json.loads(command("folds table.csv -k 3 -o fold.csv.gz --json"))
    assert [(one["rows"], one["output"]) for one in written][-1] == (1, "fold-3-test.csv.gz")
    file("old", "out-test.csv")
    assert "already exists" in command("split table.csv -o out.csv --test 1", status=1)
    assert not Path("out-train.csv").exists()


def test_histogram_and_condense(command):
    bins = json.loads(command("histogram table.csv --column x --bins=-1,1,9 --json"))
    assert [one["count"] for one in bins] == [2, 1]
    rows = json.loads(command("condense table.csv -k 2 --columns x --json"))
    assert rows == [{"x": 0, "weight": 2}, {"x": 5, "weight": 1}]
