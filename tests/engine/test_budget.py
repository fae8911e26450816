import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import scaleprep as sp
from scaleprep import config
from scaleprep.cli import run
from scaleprep.engine import budget, graphs, scheduler
from scaleprep.engine.budget import Need
from scaleprep.formats import parquet, source

MB = 1_000_000


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    """Its reader holds about 2 MB for each of 60 columns. The second file repeats the first."""
    folder, values = tmp_path_factory.mktemp("wide"), np.random.default_rng(0).random(140_000)
    pq.write_table(pa.table({f"x{i}": values + i for i in range(60)}), folder / "0.parquet")
    (folder / "1.parquet").hardlink_to(folder / "0.parquet")
    return folder, values


def test_a_job_that_cannot_fit_is_refused_before_it_writes(wide, tmp_path):
    with sp.settings(memory="350MB", strict=True), pytest.raises(sp.ScaleprepError) as refusal:
        sp.read(wide[0]).write(tmp_path / "out")
    assert "60 columns" in str(refusal.value)
    assert "Allow 500MB, or choose fewer with columns=" in str(refusal.value)
    assert not (tmp_path / "out").exists()


def test_without_strict_it_is_warned_of_and_runs_but_a_command_refuses(wide, tmp_path, capsys):
    path = str(wide[0] / "0.parquet")
    assert run(["convert", path, "-o", str(tmp_path / "out"), "--memory", "350MB"]) == 1
    assert "Allow 500MB" in capsys.readouterr().err
    with sp.settings(memory="350MB"), pytest.warns(UserWarning, match="Allow 500MB"):
        assert sp.read(path).write(tmp_path / "out") == 140_000


@pytest.mark.filterwarnings("ignore:The job took more")
def test_columns_that_do_not_fit_together_are_summarised_apart(wide):
    folder, values = wide
    with sp.settings(memory="350MB", workers=8):
        found = sp.statistics(folder)
    np.testing.assert_allclose(found["mean"], values.mean() + np.arange(60), rtol=1e-12)
    assert set(found["count"].to_pylist()) == {280_000}


@pytest.mark.skipif(
    sys.platform != "linux", reason="only Linux shows a peak that is the child's own"
)
def test_the_advised_budget_is_kept(wide, tmp_path):
    script = (
        "import sys, scaleprep as sp\n"
        "with sp.settings(memory='500MB', workers=8):\n"
        "    sp.read(sys.argv[1]).write(sys.argv[2])\n"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    peak = subprocess.check_output([sys.executable, "-c", script, wide[0], tmp_path / "out"])
    assert int(peak) * 1024 < 500 * MB
    assert sp.read(tmp_path / "out").count() == 280_000


def test_demanding_tasks_get_fewer_threads_and_the_same_blocks(monkeypatch):
    monkeypatch.setattr(config, "resident_bytes", lambda: 200 * MB)
    with sp.settings(memory="4GB", workers=4):
        block = scheduler.block_size()
        for size, threads in [(0, 4), (1000 * MB, 2), (3000 * MB, 1)]:
            with budget.kept(Need(size)):
                assert (scheduler.worker_count(), scheduler.block_size()) == (threads, block)


def test_going_over_is_reported_but_what_the_caller_held_is_not_counted(monkeypatch, recwarn):
    held = [5000 * MB]
    monkeypatch.setattr(config, "resident_bytes", lambda: held[0])
    with sp.settings(memory="500MB"):
        sp.statistics({"x": [1.0]})
        assert not recwarn
        held[0] += 400 * MB
        with pytest.warns(UserWarning, match="more than the memory of 500MB"):
            sp.statistics({"x": [1.0]})


def test_results_that_would_not_fit_are_refused_after_the_first_columns(monkeypatch):
    monkeypatch.setattr(graphs, "_STATE_PER_BLOCK_BYTE", 0)
    monkeypatch.setattr(budget, "weight_of", lambda result: 10 * MB)
    with (
        sp.settings(memory="400MB", strict=True),
        pytest.raises(sp.ScaleprepError, match="Summarising 20 col"),
    ):
        sp.statistics({f"x{i}": [1.0] for i in range(20)})


def test_the_tightest_worker_sizes_the_blocks():
    def size(*workers, memory=None):
        limits = [{"memory_limit": limit * MB, "nthreads": threads} for limit, threads in workers]
        return config.Settings(memory=memory).block_size_on(limits)

    assert size() == size((0, 4)) == size((16_000, 4)) == 32 << 20
    assert size((1000, 4)) == size((16_000, 4), (1000, 4)) < size((1000, 1)) < 32 << 20
    assert size((16_000, 4), memory=1000 * MB) == size((1000, 4))


def test_tasks_grow_rather_than_multiply():
    assert 10**15 // source.task_size(10**15) == source.MOST_TASKS


def test_many_files_keep_their_order_and_their_odd_columns(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "_FOOTERS_HERE", 4)
    for n in range(30):
        # In the file's own schema, lists of two names have leaves of one name.
        table = {"n": [n, n + 0.5] if n == 17 else [n, n], "b" if n == 6 else "a": [[n], []]}
        pq.write_table(pa.table(table), tmp_path / f"{n}.parquet", row_group_size=1)
    found = sp.read(tmp_path).to_arrow().to_pydict()
    assert found["n"] == [n + 0.5 * (n == 17) * i for n in range(30) for i in range(2)]
    assert found["a"][::2] == [None if n == 6 else [n] for n in range(30)]
    assert found["b"][::2] == [[n] if n == 6 else None for n in range(30)]
