"""Showing how far a graph has come: as a bar, as lines in a log, and in a run record."""

import logging
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from scaleprep import config
from scaleprep.engine import journal

Advance = Callable[[int], None]
LOG = logging.getLogger("scaleprep")
SECONDS_BETWEEN_LINES = 30.0


@contextmanager
def shown(label: str, total: int) -> Iterator[Advance | None]:
    """Gives what to call with the weight of each finished task, or None if nobody is watching."""
    if not total:
        yield None
        return
    asked = config.current().progress
    on_terminal = bool(sys.stderr and sys.stderr.isatty()) and os.environ.get("TERM") != "dumb"
    with ExitStack() as stack:
        stack.enter_context(_timed(label))
        watchers = [stack.enter_context(_lines(label, total))] * LOG.isEnabledFor(logging.INFO)
        if on_terminal if asked is None else asked:
            watchers.append(stack.enter_context(_bar(label, total, stays=bool(asked))))
        yield partial(_tell, watchers) if watchers else None


def _tell(watchers: list[Advance], weight: int) -> None:
    for advance in watchers:
        advance(weight)


@contextmanager
def _timed(label: str) -> Iterator[None]:
    began, finished = time.perf_counter(), False
    try:
        yield
        finished = True
    finally:
        if kept := journal.current():
            seconds = round(time.perf_counter() - began, 3)
            kept.passes.append({"name": label, "seconds": seconds, "finished": finished})


@contextmanager
def _lines(label: str, total: int) -> Iterator[Advance]:
    began = last = time.monotonic()
    done = 0

    def advance(weight: int) -> None:
        nonlocal done, last
        done += weight
        if weight and done < total and (now := time.monotonic()) - last >= SECONDS_BETWEEN_LINES:
            LOG.info("%s: %d%% after %.0f s", label, 100 * done // total, now - began)
            last = now

    LOG.info("%s: started", label)
    yield advance
    LOG.info("%s: done in %.1f s", label, time.monotonic() - began)


@contextmanager
def _bar(label: str, total: int, stays: bool) -> Iterator[Advance]:
    from rich import progress
    from rich.console import Console

    columns = [
        progress.TextColumn("{task.description:<32}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
    ]
    with progress.Progress(*columns, console=Console(stderr=True), transient=not stays) as bars:
        yield partial(bars.advance, bars.add_task(label, total=total))
