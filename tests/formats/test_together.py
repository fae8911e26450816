"""Outputs that belong together, and inputs that a write must not remove."""

import json
import signal

import pytest

import scaleprep as sp
from scaleprep.cli import run
from scaleprep.dataset import write_together
from scaleprep.formats import publishing
from scaleprep.formats.output import Destination
from tests.helpers import as_dict, refused


def interrupt_after_each_swap(monkeypatch, times):
    swap, left = publishing.swap, [times]

    def interrupted(*arguments):
        swap(*arguments)
        while left[0] and not arguments[1].endswith(".json"):
            left[0] -= 1
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(publishing, "swap", interrupted)


@pytest.fixture(autouse=True)
def ctrl_c_raises():
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, usual) is signal.default_int_handler


def test_ctrl_c_does_not_part_a_table_from_its_pipeline(file, tmp_path, monkeypatch, capsys):
    recipe = file('[[step]]\nuse = "scale"\nmethod = "minmax"\n', "recipe.toml")
    ready, saved = tmp_path / "ready", tmp_path / "prep.scaleprep"
    options = ["-o", str(ready), "--save", str(saved), "--overwrite"]
    assert run(["run", str(recipe), str(file("x\n0\n2\n", "old.csv")), *options]) == 0
    interrupt_after_each_swap(monkeypatch, 1)
    options += ["--record", str(tmp_path / "run.json")]
    assert run(["run", str(recipe), str(file("x\n0\n1\n4\n", "new.csv")), *options]) == 130
    assert json.loads((tmp_path / "run.json").read_text())["rows_out"] == 3
    assert "No output is half-written" in capsys.readouterr().err
    assert as_dict(ready) == as_dict(sp.load(saved).transform({"x": [0, 1, 4]}))
    assert as_dict(ready) == {"x": [0, 0.25, 1]}
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize(("times", "appeared"), [(1, 2), (2, 1)])
def test_only_a_second_ctrl_c_comes_between_two_tables(tmp_path, monkeypatch, times, appeared):
    interrupt_after_each_swap(monkeypatch, times)
    with pytest.raises(KeyboardInterrupt):
        write_together([sp.read({"x": [1]})] * 2, [f"{tmp_path}/a", f"{tmp_path}/b"], False)
    assert len(list(tmp_path.iterdir())) == appeared


def test_no_output_appears_if_another_is_refused_at_the_end(tmp_path):
    saved = Destination.checked(tmp_path / "saved", is_folder=False, overwrite=False)

    def job():
        with saved.staged() as staging:
            staging.put(b"ours")
            sp.read({"x": [1]}).write(tmp_path / "table")
            (tmp_path / "saved").write_text("theirs")

    with sp.record(shares=False) as record, refused("already exists"):
        job()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["theirs"]
    assert record["outputs"] == []


def test_parts_that_are_being_rescued_are_not_swept_away(tmp_path):
    left = tmp_path / ".ready.0123abcd.unfinished/out"
    sp.read({"x": [1]}).write(left)
    with refused("would replace the input"):
        sp.read(left).write(tmp_path / "ready")
    assert sp.read(left).write(tmp_path / "rescued") == 1
