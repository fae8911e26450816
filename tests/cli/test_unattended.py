"""Run records, log lines, and credentials that stay out of both."""

import json
import re
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import fsspec
import pandas as pd
import pytest

import scaleprep as sp
from scaleprep.cli import app, run
from scaleprep.errors import public_urls
from tests.helpers import mixed, refused

SECRET = "hunter2hunter2"


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def recorded(here, *arguments):
    status = run([*arguments, "--record", "run.json"])
    record = json.loads((here / "run.json").read_text())
    assert record["exit_code"] == status
    return record


def test_a_record_of_fitting_and_applying(here, file):
    file('[[step]]\nuse = "drop_missing"\n[[step]]\nuse = "one_hot"\n', "recipe.toml")
    file("x,color\n1,red\n2,blue\n,red\n4,red\n", "train.csv")
    file("x,color\n1,red\n-1,pink\n3,\n4,pink\n5,blue\n", "new.csv")
    record = recorded(here, "run", "recipe.toml", "train.csv", "-o", "out", "--save", "prep")
    assert (record["status"], record["rows_in"], record["rows_out"]) == ("succeeded", 4, 3)
    assert record["outputs"] == [{"path": (here / "out").as_posix(), "rows": 3, "columns": 3}]
    assert record["versions"]["scaleprep"] == sp.__version__
    assert "Writing" in [one["name"] for one in record["passes"]]
    record = recorded(here, "apply", "prep", "new.csv", "-o", "new", "--missing=-1")
    (only,) = record["inputs"]
    assert only["paths"] == [(here / "new.csv").as_posix()]
    assert only["missing"] == {"x": 0.2, "color": 0.2}
    assert record["unseen"] == [{"step": "one_hot", "column": "color", "share": 0.4}]
    assert [one["name"] for one in record["passes"]].count("Counting for the record") == 1


@pytest.mark.parametrize(
    "step", [sp.Encode("count"), sp.MergeRare(0.01), sp.TargetEncode()], ids=repr
)
def test_shares_are_those_of_pandas(step, tiny_tasks):
    new = mixed(500, seed=1)
    frame, train = new.to_pandas(), mixed(300).to_pandas()
    step.fit(train[train.color != "blue"], "label")
    with sp.record() as record:
        step.transform(sp.read(new, block_rows=37)).count()
    assert record["inputs"][0]["missing"] == pytest.approx(pd.isna(frame).mean().to_dict())
    assert [one["share"] for one in record["unseen"]] == [(frame.color == "blue").mean()]


def test_each_of_several_inputs_is_recorded_once(here, file):
    file("k,x\na,1\nb,2\n", "left.csv"), file("k,y\na,3\n", "right.csv")
    record = recorded(here, "join", "left.csv", "right.csv", "--on", "k", "-o", "out")
    assert [one["rows"] for one in record["inputs"]] == [2, 1]


def test_a_failure_is_recorded_in_place_of_a_success(here, file):
    file("x\n1\n")
    record = recorded(here, "statistics", "table.csv", "-o", "stats.csv", "--no-shares")
    assert (record["status"], record["rows_in"], len(record["inputs"])) == ("succeeded", None, 1)
    record = recorded(here, "run", "absent.toml", "table.csv")
    assert (record["status"], record["exit_code"]) == ("failed", 1)
    assert "absent.toml" in record["error"]["message"]


def test_a_job_under_way_and_one_that_is_stopped(here):
    with pytest.raises(KeyboardInterrupt), sp.record("run.json") as record:
        assert json.loads((here / "run.json").read_text())["status"] == "running"
        raise KeyboardInterrupt
    assert (record["status"], record["exit_code"]) == ("stopped", 130)
    assert json.loads((here / "run.json").read_text()) == record


def test_a_record_replaces_no_other_file(file):
    with refused("not a run record"), sp.record(path := file('{"x": 1}', "data.json")):
        pass
    assert path.read_text() == '{"x": 1}'


def test_every_command_on_data_takes_the_options_of_running():
    commands = [name for name in app if name[0] != "-" and name not in ("certificates", "show")]
    assert all("running" in app[name].default_command.__annotations__ for name in commands)


def test_log_lines_come_only_when_asked_for(file, capsys, monkeypatch, tiny_tasks):
    monkeypatch.setattr("scaleprep.engine.progress.SECONDS_BETWEEN_LINES", 0)
    sp.read(mixed()).write(path := file("").with_name("parts"), file_rows=100)
    assert run(["statistics", str(path), "--log"]) == 0
    logged = capsys.readouterr()
    assert run(["statistics", str(path)]) == 0
    assert capsys.readouterr() == (logged.out, "")
    lines = logged.err.splitlines()
    assert all(re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ Pass 1[ -~]+", one) for one in lines)
    assert "started" in lines[0] and "% after" in lines[1] and "done in" in lines[-1]


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("ftp://me:p@ss/word@host/a.csv", "ftp://host/a.csv"),
        ("https://token@host:8080/a@b.csv", "https://host:8080/a@b.csv"),
        ("url='https://host/a?sv=1&sig=a/b+c%3D', more", "url='https://host/a', more"),
        ("zip://a.csv::https://me:pw@host/b.zip?sig=1", "zip://a.csv::https://host/b.zip"),
        ("s3://bucket/part-?.csv", None),
        ("abfs://container@account/a.csv", None),
        ("Is it a@b.com? x=1", None),
    ],
)
def test_what_is_taken_out_of_urls(given, shown):
    assert public_urls(given) == (shown or given)


@pytest.fixture
def server(here, monkeypatch):
    class Quiet(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_GET(self):
            if (asked := self.headers["Range"]) is None:
                return super().do_GET()
            first, last = map(int, re.findall(r"\d+", asked))
            part = Path(self.translate_path(self.path)).read_bytes()[first : last + 1]
            self.send_response(206)
            self.send_header("Content-Length", len(part))
            self.send_header("Content-Range", f"bytes {first}-{last}/*")
            self.end_headers()
            return self.wfile.write(part)

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=here)) as started:
        threading.Thread(target=started.serve_forever, args=[0.01]).start()
        yield f"127.0.0.1:{started.server_port}"
        started.shutdown()


@pytest.mark.parametrize("form", ["http://me:{2}@{0}/{1}", "http://{0}/{1}?v=1&sig={2}/a=b"])
def test_credentials_in_urls_go_nowhere(form, server, here, file, capsys):
    def url(name):
        return form.format(server, name, SECRET)

    (
        file("k,x\na,1\nb,2\n", "left.csv"),
        file("k,y\na,3\n", "right.csv"),
        file("PAR1", "bad.parquet"),
    )
    file(f'[[join]]\ntable = "{url("right.csv")}"\non = "k"\n', "recipe.toml")
    commands = {
        ("run", "recipe.toml", url("left.csv"), "--save", "prep", "-o", "out.csv", "--json"): 0,
        ("convert", url("left.csv"), url("right.csv"), "-o", "both.csv"): 0,
        ("profile", url("left.csv"), "-o", "report.html"): 0,
        ("compare", url("left.csv"), url("left.csv"), "-o", "drift.json"): 0,
        ("statistics", url("absent.csv")): 1,
        ("statistics", url("bad.parquet")): 1,
        ("statistics", url("left.csv"), "--columns", "z"): 1,
        ("statistics", f"s3://key:{SECRET}@bucket/a.csv"): 1,
        ("apply", url("left.csv"), "left.csv", "-o", "other"): 1,
        ("convert", "left.csv", "-o", f"memory://me:{SECRET}@host/a.csv", "--overwrite"): 0,
        ("statistics", "left.csv", "--workers", url("left.csv")): 2,
    }
    for command, status in commands.items():
        assert run([*command, "--log", "--record", "run.json"]) == status, command
        assert SECRET not in "".join([*capsys.readouterr(), (here / "run.json").read_text()])
    texts = [(here / name).read_text() for name in ("both.csv", "report.html", "drift.json")]
    with zipfile.ZipFile(here / "prep") as saved:
        texts.append(saved.read("manifest.json").decode())
    data = sp.read(url("left.csv"))
    assert SECRET not in "".join([*texts, repr(data), repr(data._files)])


def test_a_librarys_error_does_not_quote_configured_credentials(monkeypatch):
    def fail(*_, **__):
        raise RuntimeError(f"Invalid header {SECRET} or another-{len(SECRET)}-letters")

    monkeypatch.setenv("AWS_SESSION_TOKEN", f"{SECRET}\n")
    monkeypatch.setitem(fsspec.config.conf, "s3", {"kwargs": {"secret": "another-14-letters"}})
    monkeypatch.setattr("fsspec.implementations.memory.MemoryFileSystem.isfile", fail)
    with refused("cannot be listed: Invalid header *** or ***"):
        sp.read("memory://a.csv")
