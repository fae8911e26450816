"""Running a Dask graph on threads or on the active cluster, with a progress bar."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any
from uuid import uuid4

import dask
import dask.threaded
from dask.base import get_scheduler
from dask.callbacks import Callback
from dask.optimization import cull
from dask.system import CPU_COUNT
from dask.task_spec import Task, TaskRef
from threadpoolctl import ThreadpoolController

from scaleprep import config

_thread = threading.local()


class _Blas:
    """Parallelism is Dask's. The host program gets its pool back when the last graph ends."""

    def __init__(self) -> None:
        self.lock, self.users = threading.Lock(), 0
        self.controller: Any = None
        self.limiter: Any = None

    @contextmanager
    def on_one_thread(self) -> Iterator[None]:
        with self.lock:
            if not self.users:
                self.controller = self.controller or ThreadpoolController()
                self.limiter = self.controller.limit(limits=1, user_api="blas")
            self.users += 1
        try:
            yield
        finally:
            with self.lock:
                self.users -= 1
                if not self.users:
                    self.limiter.restore_original_limits()


_BLAS = _Blas()


def active_client() -> Any:
    """The active client. Importing `distributed` is slow, and without it there is none."""
    if "distributed" not in sys.modules and not dask.config.get("scheduler", None):
        return None
    client = getattr(get_scheduler(), "__self__", None)
    return client if hasattr(client, "nthreads") else None


def _local_budget() -> tuple[int, int]:
    settings = config.current()
    return settings.affordable(
        settings.workers or dask.config.get("num_workers", None) or CPU_COUNT
    )


def block_size() -> int:
    return _local_budget()[1]


def worker_count() -> int:
    client = active_client()
    return max(1, sum(client.nthreads().values())) if client else _local_budget()[0]


def stop_if_cancelled() -> None:
    """Called between blocks, so that a failure or Ctrl-C does not wait for long tasks to end."""
    cancelled = getattr(_thread, "cancelled", None)
    if cancelled is not None and cancelled.is_set():
        raise CancelledError


def compute(
    graph: Mapping[Any, Any], keys: Sequence[Any], weights: Mapping[Any, int], label: str
) -> list[Any]:
    """The results of the keys. `weights` names the tasks that move the progress bar.

    Whether it succeeds or fails, no task of this process is still running when it returns.
    """
    if not keys:
        return []
    graph = cull(graph, list(keys))[0]
    with _progress(label, sum(weights.values())) as advance:
        client = active_client()
        if client is not None:
            return _on_cluster(client, graph, list(keys), weights if advance else {}, advance)

        def done(key: Any, *_: Any) -> None:
            if advance:
                advance(weights.get(key, 0))

        callbacks = [*Callback.active, (None, None, None, done, None)]
        if dask.config.get("scheduler", None) not in (None, "threads", "threading"):
            return list(get_scheduler()(graph, list(keys), callbacks=callbacks))
        cancelled = threading.Event()
        adopt = partial(setattr, _thread, "cancelled", cancelled)
        with (
            _BLAS.on_one_thread(),
            ThreadPoolExecutor(_local_budget()[0], "scaleprep", adopt) as pool,
        ):
            try:
                return list(dask.threaded.get(graph, list(keys), pool=pool, callbacks=callbacks))
            finally:
                cancelled.set()


def _on_cluster(
    client: Any,
    graph: Mapping[Any, Any],
    keys: list[Any],
    weights: Mapping[Any, int],
    advance: Callable[[int], None] | None,
) -> list[Any]:
    from distributed import as_completed

    # Watching a task itself would pin its result in memory, so a marker follows each one.
    name = f"progress-{uuid4().hex}"
    markers = {
        (name, i): Task((name, i), _first, weight, TaskRef(key))
        for i, (key, weight) in enumerate(weights.items())
    }
    futures = client.get({**graph, **markers}, [*keys, *markers], sync=False)
    try:
        if advance:
            for _, weight in as_completed(futures[len(keys) :], with_results=True):
                advance(weight)
        return list(client.gather(futures[: len(keys)]))
    except BaseException:
        client.cancel(futures)
        raise


def _first(value: int, _: object) -> int:
    return value


@contextmanager
def _progress(label: str, total: int) -> Iterator[Callable[[int], None] | None]:
    asked = config.current().progress
    on_terminal = bool(sys.stderr and sys.stderr.isatty()) and os.environ.get("TERM") != "dumb"
    if not total or not (on_terminal if asked is None else asked):
        yield None
        return
    from rich import progress
    from rich.console import Console

    columns = [
        progress.TextColumn("{task.description:<32}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
    ]
    with progress.Progress(*columns, console=Console(stderr=True), transient=not asked) as bars:
        bar = bars.add_task(label, total=total)
        yield lambda weight: bars.advance(bar, weight)
