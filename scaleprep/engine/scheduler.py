"""Running a Dask graph on threads or on the active cluster."""

import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache, partial
from time import monotonic
from typing import Any
from weakref import ref

import dask
import dask.threaded
from dask.base import get_scheduler
from dask.callbacks import Callback
from dask.optimization import cull
from dask.system import CPU_COUNT
from fsspec import AbstractFileSystem
from threadpoolctl import ThreadpoolController

from scaleprep import config
from scaleprep.engine import cluster, progress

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


BLAS = _Blas()


def active_client() -> Any:
    """The active client. Importing `distributed` is slow, and without it there is none."""
    if (ours := cluster.connected.get()) is not None and ours.status != "running":
        return ours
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
    if (client := active_client()) is None:
        return _local_budget()[1]
    return config.current().block_size_on(_workers_of(ref(client), monotonic() // 10))


@lru_cache(1)
def _workers_of(client: Any, _period: float) -> list[dict[str, Any]]:
    """Planning asks often, and each answer is a call to the scheduler."""
    with cluster.explained(client()):
        return list(client().scheduler_info(n_workers=-1)["workers"].values())


def worker_count() -> int:
    if (client := active_client()) is None:
        return _local_budget()[0]
    with cluster.explained(client):
        return max(1, sum(client.nthreads().values()))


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
    with progress.shown(label, sum(weights.values())) as advance:
        client = active_client()
        if client is not None:
            return cluster.compute(client, graph, list(keys), weights, advance)

        def done(key: Any, *_: Any) -> None:
            if advance:
                advance(weights.get(key, 0))

        callbacks = [*Callback.active, (None, None, None, done, None)]
        if dask.config.get("scheduler", None) not in (None, "threads", "threading"):
            return list(get_scheduler()(graph, list(keys), callbacks=callbacks))
        cancelled = threading.Event()
        adopt = partial(setattr, _thread, "cancelled", cancelled)
        with (
            BLAS.on_one_thread(),
            ThreadPoolExecutor(_local_budget()[0], "scaleprep", adopt) as pool,
        ):
            try:
                return list(dask.threaded.get(graph, list(keys), pool=pool, callbacks=callbacks))
            finally:
                cancelled.set()


def require_shared(system: AbstractFileSystem, path: str) -> None:
    """On a cluster, refuse an output path that workers do not share with this program."""
    if (client := active_client()) is not None:
        cluster.require_shared(client, system, path)
