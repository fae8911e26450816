"""Running a graph on a cluster, and saying early and plainly when it cannot be done."""

import asyncio
import posixpath
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pkgutil import resolve_name
from queue import Empty, SimpleQueue
from typing import Any
from uuid import uuid4
from weakref import WeakKeyDictionary

import dask
from dask.task_spec import Task, TaskRef
from fsspec import AbstractFileSystem
from fsspec.implementations.local import LocalFileSystem

import scaleprep
from scaleprep.engine import journal
from scaleprep.engine.progress import LOG, Advance
from scaleprep.errors import ClusterError, ScaleprepError, listing
from scaleprep.formats.files import label

WAIT_SECONDS = 60.0
_LOOK_SECONDS = 0.5
connected: ContextVar[Any] = ContextVar("scaleprep client", default=None)
"""The client that `connect` made. If it is lost, its work must not fall to threads."""
_checked: WeakKeyDictionary[Any, set[str]] = WeakKeyDictionary()
"""The workers of each client that are known to have our version."""


def compute(
    client: Any,
    graph: Mapping[Any, Any],
    keys: list[Any],
    weights: Mapping[Any, int],
    advance: Advance | None,
) -> list[Any]:
    # Watching a task itself would pin its result in memory, so a marker follows each one.
    name, watched = f"progress-{uuid4().hex}", weights if advance else {}
    markers = {(name, i): Task((name, i), _nothing, TaskRef(key)) for i, key in enumerate(watched)}
    weight_of = dict(zip(markers, watched.values(), strict=True))
    with explained(client):
        _workers(client)
        futures = client.get({**graph, **markers}, [*keys, *markers], sync=False)
        try:
            for future in _as_finished(client, futures):
                if advance:
                    advance(weight_of.get(future.key, 0))
            results = list(client.gather(futures[: len(keys)]))
        except BaseException:
            if client.status == "running":
                client.cancel(futures)
            raise
        _workers(client)  # One that came late may have had a hand in the results.
        return results


def _nothing(_: object) -> None:
    return None


def require_ready(client: Any) -> None:
    """Wait for a worker, by way of a task, since only tasks make an adaptive cluster grow."""
    compute(client, {(key := f"ready-{uuid4().hex}"): Task(key, int)}, [key], {}, None)


def _as_finished(client: Any, futures: Sequence[Any]) -> Iterator[Any]:
    """Dask itself would wait for ever on a cluster with no workers."""
    finished: SimpleQueue[Any] = SimpleQueue()
    for future in futures:
        future.add_done_callback(finished.put)
    left, limit, alone_since = len(futures), _patience(client), None
    while left:
        try:
            future = finished.get(timeout=_LOOK_SECONDS)
        except Empty:
            if _workers(client):
                alone_since = None
            elif alone_since is None:
                alone_since = time.monotonic()
                LOG.info("Waiting for workers")
            elif time.monotonic() - alone_since > limit:
                raise ClusterError(
                    f"The scheduler at {client.scheduler.address} has had no workers for "
                    f"{limit:g} s. Start some, or allow longer with wait= (--wait)."
                ) from None
            continue
        if future.status in ("error", "cancelled"):
            future.result()
        left -= 1
        yield future


def _patience(client: Any) -> float:
    """Workers that the program itself has ordered may stand in a queue for any time."""
    manager = client.cluster
    on_order = getattr(manager, "plan", None) or getattr(manager, "_adaptive", None)
    return float(dask.config.get("scaleprep.wait", "inf" if on_order else WAIT_SECONDS))


def _workers(client: Any) -> list[str]:
    """The workers' addresses, once all are known to have our version. The scheduler must too."""
    # The standard library asks, since a function of ours could not load where we are absent.
    question = (resolve_name, "scaleprep:__version__")
    if client not in _checked:
        try:
            answer = client.run_on_scheduler(*question)
        except ImportError as error:
            answer = error
        _require_our_version("The scheduler", {client.scheduler.address: answer})
        _checked[client] = set()
    threads = client.nthreads()
    if new := [address for address in threads if address not in _checked[client]]:
        answers = _still_there(client.run(*question, workers=new, on_error="return"))
        _require_our_version("The worker", answers)
        _checked[client].update(answers)
    if kept := journal.current():
        size = {"workers": len(threads), "threads": sum(threads.values())}
        if size["threads"] >= (kept.cluster or size)["threads"]:
            kept.cluster = {"scheduler": client.scheduler.address} | size
    return list(threads)


def _still_there(answers: Mapping[str, Any]) -> dict[str, Any]:
    """A worker that has just died is Dask's to replace."""
    return {where: one for where, one in answers.items() if not isinstance(one, OSError)}


def _require_our_version(role: str, answers: Mapping[str, Any]) -> None:
    ours = scaleprep.__version__
    for address, theirs in answers.items():
        if theirs != ours:
            has = f"has scaleprep {theirs}" if isinstance(theirs, str) else "lacks scaleprep"
            raise ClusterError(
                f"{role} at {address} {has}, and this program has {ours}. Install the same version "
                "on the scheduler and every worker, and start them again."
            )


@contextmanager
def explained(client: Any) -> Iterator[None]:
    from distributed import KilledWorker
    from distributed.comm.core import CommClosedError

    address = client.scheduler and client.scheduler.address
    lost = ClusterError(
        f"The connection to the scheduler{f' at {address}' if address else ''} was lost, or the "
        "job was cancelled there. See the scheduler's log, and run the job again."
    )
    if client.status != "running":
        raise lost
    try:
        yield
    except KilledWorker as error:
        raise ClusterError(
            f"A task was on {error.allowed_failures + 1} workers as they died, last on "
            f"{error.last_worker.address}. They may have run out of memory: see their logs, and "
            "give them more, or fewer threads."
        ) from None
    except (CancelledError, CommClosedError):
        raise lost from None
    except Exception as error:
        if client.status != "running":
            raise lost from None
        if not isinstance(error, ClusterError):
            _workers(client)
        if isinstance(error, ScaleprepError) and error.file is not None:
            error.file.start(1)  # If it fails here too, the file is at fault and not the worker.
            raise ClusterError(
                f"A worker does not see {error.file} as this program does. There: {error} Keep "
                "the input on storage that every worker has at the same path, and may read."
            ) from None
        raise


def require_shared(client: Any, system: AbstractFileSystem, path: str) -> None:
    """Refuse an output that workers could not write, or would write to some other disk.

    A folder of the same name proves nothing, so they must find a file that is put there now.
    """
    folder = posixpath.dirname(path) or path
    while isinstance(system, LocalFileSystem) and not system.isdir(folder):
        folder = posixpath.dirname(folder)
    require_ready(client)
    probe = posixpath.join(folder, f".scaleprep-{uuid4().hex}")
    try:
        system.pipe_file(probe, b"")
    except OSError:
        return  # Writing the output will meet the same, and say so.
    try:
        with explained(client):
            answers = client.run(asyncio.to_thread, _try_beside, system, probe, on_error="return")
    finally:
        with suppress(OSError):
            system.rm_file(probe)
    if faults := {where: why for where, why in _still_there(answers).items() if why}:
        raise ClusterError(
            f"Workers cannot write {label(system, path)}: {listing(faults, 3)} "
            f"{next(iter(faults.values()))}. Write to storage that this program and every worker "
            "have at the same path, such as a shared file system or an object store."
        )


def _try_beside(system: AbstractFileSystem, probe: str) -> str | None:
    try:
        system.invalidate_cache()
        system.info(probe)
        system.pipe_file(own := f"{probe}-{uuid4().hex}", b"")
        system.rm_file(own)
    except FileNotFoundError:
        return "cannot see its folder, or found another of the same name"
    except Exception as error:  # Each store's library has errors of its own.
        return f"got {type(error).__name__}: {error}"
    return None
