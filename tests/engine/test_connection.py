"""Clusters that are unfit for a job, and the one that we start."""

import logging
import os
import socket
import subprocess
import sys
import threading

import dask
import pytest
from distributed import Client, LocalCluster

import scaleprep as sp
from scaleprep.cli import run
from scaleprep.config import MB
from scaleprep.engine import connection
from scaleprep.engine.graphs import run_tasks
from tests.helpers import refused

HTTP = "127.0.0.1:0"


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr("scaleprep.engine.cluster._LOOK_SECONDS", 0.02)


def bare(**options):
    """A scheduler with no workers."""
    return LocalCluster(
        n_workers=0,
        host="127.0.0.1",
        dashboard_address=HTTP,
        worker_dashboard_address=HTTP,
        scheduler_kwargs={"dashboard": False},
        silence_logs=logging.CRITICAL,
        **options,
    )


def test_an_unreachable_scheduler(file, capsys, monkeypatch):
    monkeypatch.setattr(connection, "CONNECT_SECONDS", 0.2)
    with socket.socket() as held:  # Ours, and not listening.
        held.bind(("127.0.0.1", 0))
        address = "tcp://{}:{}".format(*held.getsockname())
        assert run(["statistics", str(file("x\n1\n")), "--scheduler", address]) == 4
    assert f"Cannot reach a Dask scheduler at '{address}'" in capsys.readouterr().err


def test_a_scheduler_with_no_workers(file, capsys):
    with bare() as cluster:
        options = ["--scheduler", cluster.scheduler_address, "--wait", "0.1"]
        assert run(["statistics", str(file("x\n1\n")), *options]) == 4
        assert "has had no workers for 0.1 s" in capsys.readouterr().err
        with Client(cluster), dask.config.set({"scaleprep.wait": 0}), refused("no workers"):
            sp.statistics({"x": [1]})


def test_a_scheduler_that_goes_during_a_job():
    with bare() as cluster, Client(cluster.scheduler_address, timeout=1):
        (closing := threading.Timer(0.3, cluster.close)).start()
        with pytest.raises(sp.ClusterError, match="was lost"):
            run_tasks(abs, [1], "")
        closing.join()


def test_the_work_of_a_lost_cluster_does_not_fall_to_threads(monkeypatch):
    monkeypatch.setattr("scaleprep.engine.cluster.require_ready", id)
    with bare() as cluster, sp.connect(cluster.scheduler_address) as client:
        client.close()
        with pytest.raises(sp.ClusterError, match="was lost"):
            sp.statistics({"x": [1]})
    assert sp.read({"x": [1]}).count() == 1, "later work runs on threads again"


@pytest.mark.parametrize(
    ("package", "words"),
    [("__version__ = '0.0.1'", "has scaleprep 0.0.1"), ("raise ImportError", "lacks scaleprep")],
)
def test_a_worker_with_another_installation(package, words, file, tmp_path):
    file(package, "scaleprep/__init__.py")
    with bare() as cluster:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
        command += ["--no-nanny", "--no-dashboard", "--dashboard-address", HTTP]
        with subprocess.Popen([*command, "--host", "127.0.0.1"], cwd=tmp_path) as worker:
            try:
                with refused("The worker at", words), sp.connect(cluster.scheduler_address):
                    pytest.fail("The job began.")
            finally:
                worker.kill()


def test_a_local_cluster_with_tls_keeps_the_settings(tmp_path, monkeypatch):
    monkeypatch.setattr(connection, "CONNECT_SECONDS", 2)
    for name in ("ours", "theirs"):
        assert run(["certificates", str(tmp_path / name)]) == 0
    assert run(["certificates", str(tmp_path / "ours")]) == 1
    assert os.name == "nt" or (tmp_path / "ours/tls.key").stat().st_mode & 0o077 == 0
    environment = dict(os.environ)
    with sp.settings(workers=4, memory=1000 * MB), sp.connect(tls=tmp_path / "ours") as client:
        (worker,) = client.scheduler_info()["workers"].values()
        assert (worker["nthreads"], worker["memory_limit"]) == (1, 700 * MB)
        assert run_tasks(abs, [-1], "") == [1]
        address = client.scheduler.address
        assert address.startswith("tls://127.0.0.1:")
        for tls in (tmp_path / "theirs", None):
            with pytest.raises(sp.ClusterError, match="Cannot reach"), sp.connect(address, tls=tls):
                pytest.fail("A stranger was let in.")
    assert os.environ == environment
    assert sp.read({"x": [1]}).count() == 1, "a refused client must not take later work"


def test_options_that_cannot_work(tmp_path, file, capsys):
    with sp.settings(memory="400MB"), refused("at least 850MB"), sp.connect():
        pass
    with refused("scaleprep certificates"), sp.connect(tls=tmp_path):
        pass
    assert run(["statistics", str(file("x\n1\n")), "--tls", str(tmp_path)]) == 1
    assert "Add --scheduler" in capsys.readouterr().err
