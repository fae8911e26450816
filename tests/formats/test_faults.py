"""Whenever a write is cut short, readers find the earlier table or the whole new one."""

import os
import time
from contextlib import suppress
from itertools import count
from pathlib import Path
from uuid import uuid4

import fsspec
import pyarrow as pa
import pyarrow.dataset
import pytest
from fsspec.implementations.memory import MemoryFileSystem

import scaleprep as sp
from scaleprep.formats import publishing
from scaleprep.formats.output import Destination
from tests.helpers import as_dict, refused

OLD, NEW = {"x": [1, 2, 3], "g": ["a", "a", "b"]}, {"x": [4, 5], "g": ["a", "c"]}


class Killed(BaseException):
    pass


@pytest.mark.parametrize("layout", [{"file_rows": 1}, {"partition_by": "g"}], ids=["flat", "hive"])
@pytest.mark.parametrize("old", [None, OLD], ids=["first", "overwrite"])
def test_an_object_store_holds_a_whole_table_after_any_request(monkeypatch, old, layout):
    """From the nth change on, none gets through, as when the process is dead."""
    store, seen = fsspec.filesystem("memory"), []

    def mortal(original):
        def change(*arguments, **options):
            if next(changes) >= moment:
                raise Killed
            return original(*arguments, **options)

        return change

    for moment in count():  # noqa: B007
        parent, changes, survived = f"/{uuid4().hex}", count(), False
        url = f"memory://{parent}/out"
        if old:
            sp.read(old).write(url, **layout)
        with monkeypatch.context() as patch, suppress(Killed):
            for name in ("pipe_file", "cp_file", "rm_file", "rm"):
                patch.setattr(MemoryFileSystem, name, mortal(getattr(MemoryFileSystem, name)))
            survived = sp.read(NEW).write(url, overwrite=True, **layout)
        seen.append(None)
        with suppress(sp.ScaleprepError):
            seen[-1] = as_dict(url)
        with suppress(OSError, pa.ArrowInvalid):
            theirs = pa.dataset.dataset(f"{parent}/out", filesystem=store).to_table()
            assert not len(theirs) or theirs["x"].to_pylist() == seen[-1]["x"]
        sp.read(NEW).write(url, overwrite=seen[-1] is not None, **layout)
        assert as_dict(url) == NEW
        assert len(store.find(parent)) == 2
        store.rm(parent, recursive=True)
        if survived:
            break
    turn = seen.index(NEW)
    assert turn > 3
    assert seen == [old] * turn + [NEW] * (len(seen) - turn)


def test_folders_are_also_replaced_where_they_cannot_be_exchanged(tmp_path, monkeypatch):
    monkeypatch.setattr(publishing, "_exchanged", lambda *_: False)
    for table in (OLD, NEW):
        sp.read(table).write(tmp_path / "out", overwrite=True)
    assert as_dict(tmp_path / "out") == NEW
    (left := tmp_path / ".out.0123abcd.unfinished").mkdir()
    (tmp_path / "out").rename(left / "old")  # As a kill between the two renames leaves it.
    with refused("already exists"):
        sp.read(OLD).write(tmp_path / "out")
    assert as_dict(tmp_path / "out") == NEW
    assert list(tmp_path.iterdir()) == [tmp_path / "out"]


def test_leftovers_go_but_not_those_of_living_or_recent_runs(file, tmp_path):
    own, recent, ancient = (
        file("half", f".{name}.0123abcd.unfinished/out/part-00000.csv")
        for name in ("out", "recent", "ancient")
    )
    os.utime(ancient, (0, time.time() - 40 * 24 * 3600))
    with Destination.checked(tmp_path / "out", is_folder=True, overwrite=True).staged() as living:
        sp.read(NEW).write(tmp_path / "out")
        assert Path(living.folder).exists()
    assert [path.exists() for path in (own, recent, ancient)] == [False, True, False]
    assert as_dict(tmp_path) == NEW


def test_a_part_that_vanishes_is_missed(tmp_path):
    destination = Destination.checked(tmp_path / "out", is_folder=True, overwrite=False)
    with refused("went missing"), destination.staged() as staging:
        for name in ("out/part-0.csv", "out/part-1.csv"):
            with staging.create(name) as sink:
                sink.write(b"x\n1\n")
        Path(staging.folder, "out/part-0.csv").unlink()
    assert not list(tmp_path.iterdir())


def test_a_file_that_changes_while_it_is_read_is_named(tmp_path):
    sp.read({"x": range(100)}).write(path := tmp_path / "in.parquet")
    batches = sp.read(path, block_rows=10).batches()
    next(batches)
    os.utime(path, (0, 0))
    with refused("in.parquet", "changed"):
        list(batches)


def test_real_faults(tmp_path):
    pytest.importorskip("resource")
    from bench.faults import Campaign

    with Campaign(tmp_path.resolve()) as campaign:
        for fault in ("killed driver", "full disk"):
            *_, struck = campaign.trial(1, fault, "disk", "fit")
            assert struck
