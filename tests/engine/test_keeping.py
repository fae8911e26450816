"""Incremental refits and resumed jobs read less, and give what a fresh run gives."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import scaleprep as sp
from scaleprep.cli import run
from scaleprep.engine.fingerprints import Fingerprints
from scaleprep.formats import parquet, sinks
from scaleprep.formats.text import delimited, jsonl
from tests.helpers import as_dict, assert_same, mixed, rank_error, refused


@pytest.fixture
def days(tmp_path):
    """Add a file to a folder, and return the folder."""
    (folder := tmp_path / "days").mkdir()

    def add(*names, rows=300):
        for name in names:
            rng = np.random.default_rng(name)
            x = pa.array(rng.normal(name, 1, rows), mask=rng.random(rows) < 0.1)
            table = pa.table({"x": x, "g": rng.choice(["a", "b", f"c{name}"], rows)})
            pq.write_table(table, folder / f"{name}.parquet")
        return folder

    return add


@pytest.fixture
def opened(monkeypatch):
    """Gives the stems of the files whose rows were read since it was last called."""
    seen = set()

    def watch(owner, name, file_of):
        original = getattr(owner, name)

        def watched(first, *rest):
            seen.add(Path(file_of(first).path).stem)
            return original(first, *rest)

        monkeypatch.setattr(owner, name, watched)

    watch(parquet._RowGroups, "blocks", lambda piece: piece.file)
    watch(delimited, "_parse", lambda span: span.layout.text.file)
    watch(jsonl._Lines, "chunks", lambda lines: lines.text.file)
    return lambda: sorted(seen.pop() for _ in range(len(seen)))


def values(folder):
    return pq.read_table(folder)["x"].drop_null().to_numpy()


def test_statistics_follow_new_changed_and_removed_files(days, opened, tmp_path):
    def check(read):
        with sp.cached(tmp_path / "cache"):
            found = sp.statistics(folder, by="g")
        assert opened() == read
        expected = pq.read_table(folder).to_pandas().groupby("g").x
        assert found["count"].to_pylist() == expected.count().tolist()
        np.testing.assert_allclose(found["std"], expected.std(), 1e-12)

    folder = days(2, 3)
    check(["2", "3"])
    check([])
    days(1, 4)
    check(["1", "4"])
    days(3, rows=50)
    check(["3"])
    (folder / "2.parquet").unlink()
    check([])


def test_quantiles_keep_their_bound_when_a_new_file_sorts_first(days, opened, tmp_path):
    shares = np.linspace(0, 1, 21)
    for new in ([2, 3], [1]):
        folder = days(*new, rows=8000)
        with sp.cached(tmp_path / "cache"):
            found = sp.quantiles(folder, shares)["x"]
        assert opened() == list(map(str, new))
        assert rank_error(values(folder), shares, found) <= 0.001
    with sp.cached(tmp_path / "cache"):
        exact = sp.quantiles(folder, shares, exact=True)["x"]
    assert (exact == np.quantile(values(folder), shares, method="inverted_cdf")).all()


def test_a_one_pass_fit_reads_only_the_new_file(days, opened, tmp_path):
    prep = sp.Pipeline([sp.Impute("median"), sp.Scale(), sp.OneHot()])
    for new in ([1, 2], [3]):
        folder = days(*new)
        with sp.cached(tmp_path / "cache"):
            result = prep.fit_transform(folder)
        assert opened() == list(map(str, new))
    assert_same(result, prep.fit_transform(folder), 1e-12)


def test_a_profile_reads_only_the_new_file(days, opened, tmp_path):
    for new in ([1, 2], [3]):
        folder = days(*new)
        with sp.cached(tmp_path / "cache"):
            found = sp.profile(folder).to_dict()
        assert opened() == list(map(str, new))
    assert found["rows"] == 900


def test_commands_share_the_cache(days, opened, tmp_path, capsys):
    for new in (1, 2):
        folder = days(new)
        assert run(["statistics", str(folder), "--json", "--cache", str(tmp_path / "cache")]) == 0
        (figures,) = json.loads(capsys.readouterr().out)
        assert opened() == [str(new)]
        assert figures["mean"] == pytest.approx(values(folder).mean())


def test_what_follows_a_learned_step_is_not_reused_nor_piled_up(days, tmp_path):
    prep, entries = sp.Pipeline([sp.Outliers("zscore", factor=1, action="clip"), sp.Scale()]), []
    for new in (1, 5, 9):
        folder = days(new)
        with sp.cached(tmp_path / "cache"):
            result = prep.fit_transform(folder)
        assert_same(result, prep.fit_transform(folder), 1e-12)
        entries.append(len(list(tmp_path.glob("cache/*/*"))))
    assert prep.passes_ == 2
    assert entries == [3, 5, 7]  # One for each pass and file, and the priming.


def test_a_new_first_file_renumbers_the_rows(days, tmp_path):
    for new in ([2, 3], [1]):
        folder = days(*new)
        with sp.cached(tmp_path / "cache"):
            found = sp.statistics(sp.sample(folder, fraction=0.3))
        assert_same(found, sp.statistics(sp.sample(folder, fraction=0.3)), 1e-12)


@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_old_text_is_not_parsed_again(file, opened, tmp_path, form):
    for day in (1, 2):
        text = f"x,y\n{day},7\n" if form == "csv" else f'{{"x": {day}, "y": 7}}\n'
        folder = file(text, f"days/{day}.{form}").parent
        with sp.cached(tmp_path / "cache"):
            found = sp.statistics(folder)
        assert opened() == [str(day)]
    assert found["mean"].to_pylist() == [1.5, 7]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no change time")
def test_a_file_replaced_by_one_of_the_same_size_and_time_is_read(file, tmp_path):
    for value in (1, 2):
        os.utime(path := file(f"x\n{value}\n", "a.csv"), (1e9, 1e9))
        with sp.cached(tmp_path / "cache"):
            assert sp.statistics(path)["mean"].to_pylist() == [value]


def test_a_new_file_may_change_a_kind(file, tmp_path):
    prep = sp.Impute("mode")
    for name, text in {"1": "x,y\n7,1\n7,1\n", "2": "x,y\n007,2.5\n"}.items():
        folder = file(text, f"days/{name}.csv").parent
        with sp.cached(tmp_path / "cache"):
            fills = prep.fit(folder).fills_
    assert fills == {"x": "7", "y": 1.0}


def test_other_options_and_damaged_entries_are_not_trusted(days, opened, tmp_path):
    folder = days(1)

    def count(**options):
        with sp.cached(tmp_path / "cache"):
            return sp.statistics(sp.read(folder, **options))["count"][0].as_py()

    everything = len(values(folder))
    assert count() == everything
    assert count(missing=[values(folder)[0].item()]) == everything - 1
    for damage in (lambda old: old[:-9], lambda old: old[:50] + b"x" + old[51:], lambda old: b""):
        for entry in tmp_path.glob("cache/*/*"):
            entry.write_bytes(damage(entry.read_bytes()))
        opened()
        assert count() == everything
        assert opened() == ["1"]


@pytest.mark.parametrize("keeping", [suppress, sp.cached])
def test_a_file_that_changes_after_the_fit_is_named(days, tmp_path, keeping):
    data = sp.read(days(1, 2))
    with keeping(*[tmp_path / "cache"] * (keeping is not suppress)):
        result = sp.Scale().fit_transform(data)
        days(2, rows=299)
        for work in (lambda: result.write(tmp_path / "out"), lambda: sp.Scale().fit(data)):
            with refused("2.parquet", "changed"):
                work()
    assert not list(tmp_path.glob("*out*"))


def test_fingerprints_tell_work_apart_and_hold_in_other_processes():
    def adding(amount):
        return sp.Derive(y=f"x + {amount}").fit_transform({"x": [1]})._plan.operations

    prints = Fingerprints()
    alike = [1, 1.0, True, "1", (1,), [1], np.array([1]), np.array([1.0]), pa.array([1])]
    assert len({None, *map(prints.of, [*alike, adding(1), adding(2)])}) == 12
    assert prints.of(adding(1)) == prints.of(adding(1))
    assert prints.of(adding) is None  # Other people's code may change unseen.
    code = "from scaleprep.engine.fingerprints import *; print(Fingerprints().of({*'abcdef'}))"
    other = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert other.strip() == prints.of({*"abcdef"})


@dataclass
class Writes:
    tasks: list
    stop_at: int | None = None


@pytest.fixture
def writes(monkeypatch, tiny_tasks):
    """Notes the tasks that write, and interrupts the one at `stop_at`."""
    noted, original = Writes([]), sinks.Sink.write

    def write(sink, staging, task, blocks, tasks):
        if len(noted.tasks) == noted.stop_at:
            noted.stop_at = None
            raise KeyboardInterrupt
        noted.tasks.append(task)
        return original(sink, staging, task, blocks, tasks)

    monkeypatch.setattr(sinks.Sink, "write", write)
    with sp.settings(workers=1):
        yield noted


@contextmanager
def stopped(writes, after):
    writes.stop_at = after
    with pytest.raises(KeyboardInterrupt):
        yield


def job(folder, output, factor=1, **options):
    prep = sp.Pipeline([sp.Outliers(factor=factor, action="clip"), sp.Scale()])
    with sp.resumable(folder.parent / "job"):
        prep.fit_transform(sp.read(folder, **options)).write(output)
    return prep


@pytest.mark.parametrize("name", ["out", "out.csv"])
def test_a_job_goes_on_from_its_passes_and_parts(days, writes, tmp_path, name):
    folder = days(1, 2, 3, 4)
    with stopped(writes, 2):
        job(folder, tmp_path / name)
    assert not (tmp_path / name).exists()
    prep = job(folder, tmp_path / name)
    assert (prep.passes_, sorted(writes.tasks)) == (0, [0, 1, 2, 3])
    assert_same(tmp_path / name, prep.fit_transform(folder))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["days", "job", name]
    assert not list(tmp_path.glob("job/*"))


def test_damaged_and_stray_parts_are_not_published(days, writes, tmp_path):
    folder = days(1, 2, 3, 4)
    with stopped(writes, 2):
        job(folder, tmp_path / "out")
    first, second = tmp_path.glob(".out.*/out/*")
    first.with_name("part-00009.parquet").write_bytes(second.read_bytes())
    first.write_bytes(first.read_bytes()[:-1])
    prep = job(folder, tmp_path / "out")
    assert len(writes.tasks) == 5
    assert_same(tmp_path / "out", prep.fit_transform(folder))


def test_a_changed_job_is_refused_and_its_progress_stays(days, writes, tmp_path, monkeypatch):
    folder, output = days(1, 2), tmp_path / "out"
    with stopped(writes, 1):
        job(folder, output)
    with refused("recipe", "step 1"):
        job(folder, output, factor=2)
    with refused("reading", "missing"):
        job(folder, output, missing=[0])
    with monkeypatch.context() as patch, refused("version"):
        patch.setattr(sp, "__version__", "99")
        job(folder, output)
    with refused("input", "3.parquet"):
        job(days(3), output)
    (folder / "3.parquet").unlink()
    assert job(folder, output).passes_ == 0


def test_an_output_that_the_job_finished_is_not_written_again(days, writes, tmp_path):
    def both():
        with sp.resumable(tmp_path / "job"):
            return [sp.read(folder).write(tmp_path / name) for name in ("first", "second")]

    folder = days(1, 2)
    with stopped(writes, 2):
        both()
    assert both() == [600, 600]
    assert len(writes.tasks) == 4
    with refused("already exists"):
        both()


def test_a_command_starts_afresh_unless_told_to_resume(days, writes, tmp_path):
    command = ["convert", str(days(1, 2, 3)), "-o", str(tmp_path / "out")]
    for flags, left in ([[], 0], [["--resume"], 2]):
        writes.tasks, writes.stop_at = [], 1
        assert run(command + flags) == 130
        assert len(list(tmp_path.glob(".*"))) == left
    days(4)
    assert run([*command, "--resume"]) != 0
    assert run(command) == 0
    assert as_dict(tmp_path / "out") == as_dict(tmp_path / "days")
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize(("seed", "tasks"), [("1", 3), ("2", 5)])
def test_any_command_resumes_and_redoes_what_an_option_changes(days, writes, tmp_path, seed, tasks):
    folder, output = days(1, 2, 3), tmp_path / "out"
    command = ["sample", str(folder), "--fraction", "0.5", "-o", str(output), "--resume", "--seed"]
    writes.stop_at = 2
    assert run([*command, "1"]) == 130
    assert run([*command, seed]) == 0
    assert len(writes.tasks) == tasks
    assert_same(output, sp.sample(folder, fraction=0.5, seed=int(seed)))
    assert not list(tmp_path.glob(".*"))
    assert run(["statistics", str(folder), "--resume"]) == 1


def test_apply_goes_on_only_with_the_same_pipeline(days, writes, tmp_path, capsys):
    folder, saved, output = days(1, 2, 3), tmp_path / "prep", tmp_path / "out"
    command = ["apply", str(saved), str(folder), "-o", str(output), "--resume"]
    sp.Scale().fit(folder).save(saved)
    writes.stop_at = 2
    assert run(command) == 130
    saved.rename(tmp_path / "aside")
    sp.Scale("minmax").fit(folder).save(saved)
    assert run(command) == 6
    assert "saved pipeline changed" in capsys.readouterr().err
    (tmp_path / "aside").replace(saved)
    assert run(command) == 0
    assert len(writes.tasks) == 3
    assert_same(output, sp.Scale().fit_transform(folder))


@pytest.mark.parametrize(
    "step",
    [
        sp.Impute("median", by="label"),
        sp.Discretize("mdl"),
        sp.TargetEncode(target_kind="classes", columns="color"),
        sp.Join({"color": ["red"], "wavelength": [700]}, on="color"),
        sp.PCA(columns=["single", "rank"]),
    ],
    ids=lambda step: step.recipe_name,
)
@pytest.mark.filterwarnings("ignore::scaleprep.LeakWarning")
def test_kept_states_of_other_steps_come_back_whole(step, tmp_path):
    sp.read(mixed(200)).write(folder := tmp_path / "in", file_rows=100)
    expected = step.fit_transform(folder, "label")
    for _ in range(2):
        with sp.cached(tmp_path / "cache"):
            assert_same(step.fit_transform(folder, "label"), expected, 1e-6)
        with suppress(KeyboardInterrupt), sp.resumable(tmp_path / "job"):
            assert_same(step.fit_transform(folder, "label"), expected)
            raise KeyboardInterrupt
