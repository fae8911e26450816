"""Fresh processes, with their peak memory and, if asked, a watchdog that kills them at a cap."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import psutil

_WATCH_SECONDS = 0.01


@dataclass(frozen=True)
class Ended:
    status: int
    peak: int
    """The kernel's own high-water mark, which no spike escapes."""
    printed: str
    errors: str


def run(arguments: list[str], cap: int | None = None) -> Ended:
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        child = subprocess.Popen([sys.executable, "-m", *arguments], stdout=out, stderr=errors)
        watched = psutil.Process(child.pid)
        while not (ended := os.wait4(child.pid, os.WNOHANG if cap else 0))[0]:
            with suppress(psutil.Error):
                if watched.memory_info().rss > cap:
                    watched.kill()
            time.sleep(_WATCH_SECONDS)
        child.returncode = os.waitstatus_to_exitcode(ended[1])
        out.seek(0)
        errors.seek(0)
        peak = ended[2].ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        return Ended(child.returncode, peak, out.read(), errors.read())


def measured(function: str, cap: int | None = None, **options: object) -> dict:
    """What a function of `work.py` reports, with its process's peak."""
    ended = run(["bench.scaling.work", function, json.dumps(options, default=str)], cap)
    if ended.status or (cap and ended.peak > cap):
        sys.exit(
            f"{function} {options} ended with status {ended.status} and a peak of "
            f"{ended.peak / 1e6:,.0f} MB.\n{ended.errors}"
        )
    return json.loads(ended.printed) | {"peak": ended.peak}


@contextmanager
def cluster(workers: int) -> Iterator[str]:
    """Apart from the driver, so that the driver's memory and time are its own."""
    command = [sys.executable, "-m", "bench.scaling.cluster", str(workers)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as one:
        yield one.stdout.readline().strip()
