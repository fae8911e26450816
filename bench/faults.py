"""Seeded fault runs: `python -m bench.faults [--runs 50] [--first 0]`.

Seeds go through every command, store and fault, and draw the moment at which it strikes: the nth
block read or file touched.

Afterwards the output must be the earlier one or the whole new one, and once the
command has been resumed, exactly that of an undisturbed run, with nothing else beside it.
"""

import argparse
import errno
import io
import itertools
import logging
import multiprocessing
import os
import random
import resource
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, suppress
from functools import cached_property, partial
from pathlib import Path
from uuid import uuid4

import dask
import fsspec
import numpy as np
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq

import scaleprep as sp
from scaleprep import cli
from scaleprep.engine import buckets, program
from scaleprep.formats import source

FAULTS = ("killed worker", "killed driver", "Ctrl-C", "full disk")
STORES = ("disk", "s3")
JOBS = {
    "fit": ("run {in}/recipe.toml {in}/parts --save {out}/prep.scaleprep", "ready"),
    "text": ("run {in}/recipe.toml {in}/rows.csv", "ready.csv.gz"),
    "partition": ("convert {in}/parts --partition-by group", "ready"),
    "one file": ("convert {in}/parts", "ready.parquet"),
    "shuffle": ("shuffle {in}/parts", "ready"),
}
RECIPE = """
keep = ["id", "group"]
[[step]]
use = "impute"
method = "mean"
[[step]]
use = "outliers"
action = "clip"
[[step]]
use = "scale"
"""
_WORKER_EVENTS = {"fit": 24, "text": 16, "partition": 12, "one file": 12, "shuffle": 9}
"""About how many blocks and files a worker meets in a job."""
ROWS, FILES = 24_000, 6
OLD = pa.table({"old": [1, 2, 3]})
_LOADED = [
    "scaleprep.cli",
    "pyarrow.dataset",
    "scaleprep.recipe",
    "scaleprep.sampling",
    "s3fs",
    "distributed",
]
_CHANGES = {"put_object", "copy_object", "delete_object", "complete_multipart_upload"}


def prepare(s3_options):
    """Small inputs are divided among many tasks, as large ones are."""
    source.LEAST_TASK_BYTES, buckets.BUCKET_BYTES = 100_000, 200_000
    os.environ.update(AWS_EC2_METADATA_DISABLED="true", no_proxy="127.0.0.1")
    if s3_options:
        fsspec.config.conf["s3"] = s3_options


class Trap:
    """Counts a process's blocks and its changes to files, and strikes at one of them."""

    def __init__(self, folder):
        import s3fs

        self.fault, self.moment, self.events = None, -1, itertools.count()
        check, call = program.stop_if_cancelled, s3fs.S3FileSystem._call_s3

        def at_block():
            self.event()
            check()

        async def at_request(system, method, *arguments, **options):
            if method in _CHANGES:
                number = self.event()
                if self.fault == "full disk" and number >= self.moment and "delete" not in method:
                    raise OSError(errno.EDQUOT, "The bucket's quota is used up")
            return await call(system, method, *arguments, **options)

        def at_file(name, arguments):
            changes = name in ("open", "os.rename", "os.remove", "os.mkdir", "shutil.rmtree")
            if changes and str(arguments[0]).startswith(folder):
                self.event()

        program.stop_if_cancelled, s3fs.S3FileSystem._call_s3 = at_block, at_request
        sys.addaudithook(at_file)

    def event(self):
        number = next(self.events)
        if number == self.moment and self.fault != "full disk":
            os.kill(os.getpid(), signal.SIGINT if self.fault == "Ctrl-C" else signal.SIGKILL)
        return number


def _command(arguments, s3_options, folder, fault, moment, most_bytes, events):
    prepare(s3_options)
    tempfile.tempdir = folder
    signal.signal(signal.SIGINT, signal.default_int_handler)
    trap = Trap(f"{folder}/out")
    trap.fault, trap.moment = fault, moment
    if most_bytes:
        resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))
    sys.stdout = io.StringIO()
    sys.stderr = sys.stdout if fault else sys.stderr
    status = cli.run(arguments)
    events.value = next(trap.events)
    os._exit(status)


def _arm(s3_options, folder, moment, dask_worker):
    prepare(s3_options)
    trap = vars(dask_worker).get("trap") or Trap(f"{folder}/out")
    trap.fault, trap.moment, trap.events = "killed worker", moment, itertools.count()
    dask_worker.trap = trap
    return os.getpid()


class Campaign(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.s3_options, self.known = str(folder), None, {}
        self.processes = multiprocessing.get_context("forkserver")
        self.processes.set_forkserver_preload(_LOADED)
        rng, inputs = np.random.default_rng(0), Path(folder, "in")
        values = pa.array(rng.lognormal(size=ROWS), mask=rng.random(ROWS) < 0.1)
        table = pa.table({"id": np.arange(ROWS), "group": rng.integers(0, 3, ROWS), "x": values})
        (inputs / "parts").mkdir(parents=True)
        for number, start in enumerate(range(0, ROWS, ROWS // FILES)):
            pq.write_table(table.slice(start, ROWS // FILES), inputs / f"parts/{number}.parquet")
        sp.read(table).write(inputs / "rows.csv")
        (inputs / "recipe.toml").write_text(RECIPE)

    @cached_property
    def bucket(self):
        from moto.server import ThreadedMotoServer

        logging.getLogger("werkzeug").setLevel(logging.CRITICAL)
        server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
        server.start()
        self.callback(server.stop)
        endpoint = "http://{}:{}".format(*server.get_host_and_port())
        self.s3_options = {"endpoint_url": endpoint, "key": "test", "secret": "test"}
        prepare(self.s3_options)
        fsspec.filesystem("s3").mkdir("faults")
        return "s3://faults"

    @cached_property
    def client(self):
        from distributed import Client, LocalCluster

        forked = {"distributed.worker.multiprocessing-method": "forkserver"}
        self.enter_context(dask.config.set(forked))
        cluster = LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL,
        )
        client = self.enter_context(Client(self.enter_context(cluster), set_as_default=False))
        client.register_worker_callbacks(partial(prepare, self.s3_options))
        return client

    def place(self, store):
        return f"{self.bucket if store == 's3' else f'{self.folder}/out'}/{uuid4().hex}"

    def command(self, job, place, *more, fault=None, moment=-1, most_bytes=0):
        """Run it in a process of its own. Gives its exit status, and how many events it saw."""
        line, name = JOBS[job]
        words = [word.format(**{"in": f"{self.folder}/in", "out": place}) for word in line.split()]
        words += ["-o", f"{place}/{name}", "--block-rows", "2000", *more]
        events = self.processes.Value("i", 0, lock=False)
        arguments = words, self.s3_options, self.folder, fault, moment, most_bytes, events
        process = self.processes.Process(target=_command, args=arguments)
        process.start()
        process.join(300)
        if process.exitcode is None:
            process.kill()
            raise AssertionError(f"{words} hangs")
        return process.exitcode, events.value

    def undisturbed(self, job, store):
        if (job, store) not in self.known:
            status, events = self.command(job, place := self.place(store))
            found = contents(job, place)
            assert status == 0 and sorted(found[0]["id"].to_pylist()) == list(range(ROWS))
            self.known[job, store] = found, events
        return self.known[job, store]

    def trial(self, seed, fault=None, store=None, job=None):
        """Raises AssertionError if anything is lost, duplicated or changed."""
        rng = random.Random(seed)
        fault, store = fault or FAULTS[seed % 4], store or STORES[seed // 4 % 2]
        job = job or list(JOBS)[seed % 5]
        place, (new, events) = self.place(store), self.undisturbed(job, store)
        options, resume = [], ["--resume"] * (job != "shuffle")
        if rng.random() < 0.6:
            sp.read(OLD).write(f"{place}/{JOBS[job][1]}")
            if job == "fit":
                sp.Scale().fit(OLD).save(f"{place}/prep.scaleprep")
            options.append("--overwrite")
        old, first = contents(job, place), options + resume * rng.randrange(2)
        if fault == "killed worker":
            struck = self._with_a_killed_worker(
                job, place, first, rng.randrange(_WORKER_EVENTS[job])
            )
        else:
            most_bytes = rng.randrange(1, 9000) * (fault == "full disk" and store == "disk")
            moment = rng.randrange(events)
            status, _ = self.command(
                job, place, *first, fault=fault, moment=moment, most_bytes=most_bytes
            )
            expected = {"killed driver": -signal.SIGKILL, "Ctrl-C": 130, "full disk": 5}[fault]
            assert status in (0, expected), f"exit status {status}"
            struck, now = bool(status), contents(job, place)
            for found, before, after in zip(now, old, new, strict=True):
                assert found in (before, after), "neither the earlier output nor the new one"
            assert theirs(job, place) in (None, len(OLD), ROWS), "half an output looks whole"
            again = ["--overwrite"] if now[0] == new[0] else options
            assert self.command(job, place, *again, *resume)[0] == 0, "it does not resume"
        assert contents(job, place) == new, "the result differs"
        assert theirs(job, place) in (ROWS, None if job == "text" else ROWS)
        system, path = fsspec.url_to_fs(place)
        left = [p for p in system.find(path, withdirs=True) if "unfinished" in p.lower()]
        assert not left, f"left behind: {left}"
        return fault, store, job, struck

    def _with_a_killed_worker(self, job, place, options, moment):
        client = self.client
        client.wait_for_workers(2)
        # Both are armed, since a small job may give one of them little to do.
        before = client.run(_arm, self.s3_options, self.folder, moment)
        status, _ = self.command(job, place, *options, "--scheduler", client.scheduler.address)
        assert status == 0, f"exit status {status}"
        client.wait_for_workers(2)
        return before != client.run(_arm, self.s3_options, self.folder, -1)


def contents(job, place):
    """The output's rows, and what the saved pipeline learned. None stands for what is absent."""
    rows = learned = None
    try:
        rows = sp.read(f"{place}/{JOBS[job][1]}").to_arrow()
    except sp.ScaleprepError as error:
        assert any(sign in str(error) for sign in ("There is no", "never finished")), error
    system, saved = fsspec.url_to_fs(f"{place}/prep.scaleprep")
    system.invalidate_cache()
    if system.exists(saved):
        learned = sp.load(f"{place}/prep.scaleprep").summary().to_dict() | {"passes": None}
    return rows, learned


def theirs(job, place):
    """The rows that pyarrow finds there, or None if it refuses."""
    system, path = fsspec.url_to_fs(f"{place}/{JOBS[job][1]}")
    with suppress(OSError, pa.ArrowInvalid):
        return pyarrow.dataset.dataset(path, filesystem=system).count_rows() or None
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=50)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--fault", choices=FAULTS)
    parser.add_argument("--store", choices=STORES)
    given, started, tally = parser.parse_args(), time.perf_counter(), Counter()
    with tempfile.TemporaryDirectory() as folder, Campaign(Path(folder).resolve()) as campaign:
        campaign.bucket  # noqa: B018  Before the workers start, so that they are told of it.
        for seed in range(given.first, given.first + given.runs):
            try:
                *what, struck = campaign.trial(seed, given.fault, given.store)
                outcome = "struck and intact" if struck else "finished before the fault"
            except AssertionError as error:
                what, outcome = [str(error)], "FAILED"
            tally[outcome] += 1
            print(f"{seed:4}  {', '.join(what):34} {outcome}", flush=True)
    print(f"{dict(tally)} in {time.perf_counter() - started:.0f} s")
    return bool(tally["FAILED"])


if __name__ == "__main__":
    from bench import (
        faults,  # Under its own name, so that other processes can import its functions.
    )

    sys.exit(faults.main())
