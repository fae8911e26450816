"""Run one scaleprep command on workers that are Slurm jobs, with mutual TLS."""

import argparse
import signal
import socket
import sys
from pathlib import Path

import dask
from dask_jobqueue import SLURMCluster
from distributed import Client

from scaleprep.cli import run


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=2, help="how many worker jobs")
    parser.add_argument("--cores", type=int, default=4, help="cores, and so processes, in each")
    parser.add_argument("--memory", default="8GB", help="memory for each job")
    parser.add_argument("--walltime", default="04:00:00", help="time limit of each job")
    parser.add_argument("--queue", help="their partition")
    parser.add_argument("--account", help="their account")
    parser.add_argument("--interface", help="the network to use, such as ib0")
    parser.add_argument("--wait", type=float, default=3600, help="most seconds without workers")
    parser.add_argument("command", nargs="+", help="after --, the arguments of scaleprep")
    given = parser.parse_args()

    # Slurm's warning of the time limit ends the job as Ctrl-C does, which cancels the workers.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # The HTTP ports are open even with no dashboard, and have no TLS, so they stay on loopback.
    http = "127.0.0.1:0"
    host = {} if given.interface else {"host": socket.gethostname()}
    with (
        dask.config.set({"scaleprep.wait": given.wait}),
        SLURMCluster(
            n_workers=given.jobs * given.cores,
            cores=given.cores,
            processes=given.cores,
            memory=given.memory,
            walltime=given.walltime,
            queue=given.queue,
            account=given.account,
            interface=given.interface,
            security=True,
            # The job's own key is kept here, for its owner only, until the job ends.
            shared_temp_directory=str(Path.cwd()),
            log_directory="scaleprep-workers",
            scheduler_options={"dashboard": False, "dashboard_address": http} | host,
            worker_extra_args=["--no-dashboard", "--dashboard-address", http],
            job_script_prologue=["export POLARS_MAX_THREADS=1"],
        ) as cluster,
        Client(cluster),
    ):
        return run(given.command)


if __name__ == "__main__":
    sys.exit(main())
