"""The command line: argument parsing and display. Heavy modules load inside the commands."""

import gc
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from io import TextIOWrapper

from cyclopts import CycloptsError

from scaleprep.cli import (
    drift,
    mining,
    models,
    pipelines,
    profiling,
    reduction,
    relational,
    relationships,
    selection,
    showing,
    tables,
)
from scaleprep.cli.jobs import invoke
from scaleprep.cli.shared import app
from scaleprep.errors import ScaleprepError
from scaleprep.views.terminal import printable

__all__ = [
    "app",
    "drift",
    "main",
    "mining",
    "models",
    "pipelines",
    "profiling",
    "reduction",
    "relational",
    "relationships",
    "run",
    "selection",
    "showing",
    "tables",
]


def run(arguments: Sequence[str]) -> int:
    """Run a command and give its exit status: 1 for a mendable error, 2 for wrong usage."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _warn
            status = invoke(arguments)
    except CycloptsError:
        return 2
    except ScaleprepError as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        return error.status
    except KeyboardInterrupt:
        advice = " The same command continues from here." if "--resume" in arguments else ""
        print(f"Stopped. No output is half-written.{advice}", file=sys.stderr)
        return 130
    return status or 0


def _warn(message: object, *_: object, **__: object) -> None:
    print(f"Warning: {printable(str(message))}", file=sys.stderr)


def main() -> None:
    # Most of a short run is imports, whose many objects the collector would visit again and again.
    gc.set_threshold(200_000)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = run(sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 0
    gc.freeze()
    sys.exit(status)
