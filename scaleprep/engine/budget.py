"""Keeping to the memory budget: how many tasks run at once, and which jobs cannot fit at all.

Blocks are sized from the budget alone. What a task holds beside them depends on the job, so each
graph is given as many threads as fit beside what the process holds when the graph starts.
"""

import pickle
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import pyarrow as pa

from scaleprep import config
from scaleprep.engine import scheduler
from scaleprep.errors import ScaleprepError

_NEARLY_FULL = 0.85
_ADVICE_STEP = 50_000_000


@dataclass(frozen=True)
class Need:
    """What one task holds however small its blocks are."""

    size: int = 0
    purpose: str = "This job"
    remedy: str = ""
    """How the user could need less, as a clause that follows "or"."""
    shared: int = 0
    """What the tasks hold once between them, such as a library."""


@dataclass(eq=False)
class Gauge:
    """Watches a process's memory between blocks."""

    ceiling: int
    highest: int = 0

    def check(self) -> None:
        held = config.resident_bytes()
        self.highest = max(self.highest, held)
        if held > _NEARLY_FULL * self.ceiling:
            _give_back()


_gauges: list[Gauge] = []


def between_blocks() -> None:
    for gauge in _gauges[-1:]:
        gauge.check()


def _give_back() -> None:
    """Allocators keep what was freed, thread by thread. The system's also serves NumPy."""
    pa.default_memory_pool().release_unused()
    pa.system_memory_pool().release_unused()


def applies() -> bool:
    """On a cluster, the workers' own limits size the blocks and Dask enforces them."""
    return config.current().memory is not None and scheduler.active_client() is None


def _shortfall(need: Need, budget: int, held: int) -> str | None:
    """What to say if it would not fit even on one thread. `held` is what the process holds now."""
    least = config.FIXED_BYTES + need.shared + need.size
    if need.size > config.LEAST_WORKING_BYTES:
        least = max(least, held + need.size + config.LEAST_WORKING_BYTES)
    if least <= budget:
        return None
    enough = -(-(least + config.LEAST_WORKING_BYTES) // _ADVICE_STEP) * _ADVICE_STEP
    return (
        f"{need.purpose} cannot keep to a memory of {_megabytes(budget)}. Allow "
        f"{_megabytes(enough)}{', or ' * bool(need.remedy)}{need.remedy}."
    )


@contextmanager
def kept(need: Need) -> Iterator[None]:
    """Run a graph on as many threads as there is room for."""
    settings = config.current()
    if settings.memory is None or not applies():
        yield
        return
    _give_back()
    gauge, start = Gauge(settings.memory + settings.host_bytes), config.resident_bytes()
    if shortfall := _shortfall(need, settings.memory, start - settings.host_bytes):
        if settings.strict:
            raise ScaleprepError(shortfall)
        warnings.warn(shortfall, stacklevel=1)
    room = gauge.ceiling - max(start + config.LATE_BYTES, config.FIXED_BYTES) - need.shared
    each = need.size + config.BLOCKS_PER_THREAD * scheduler.block_size()
    _gauges.append(gauge)
    try:
        with config.on_threads(max(1, min(scheduler.worker_count(), room // each))):
            yield
    finally:
        _gauges.remove(gauge)
    if gauge.highest > gauge.ceiling and not shortfall:
        warnings.warn(
            f"The job took more than the memory of {_megabytes(settings.memory)} that it was "
            "given. Allow more, or work on fewer columns.",
            stacklevel=1,
        )


def weight_of(value: object) -> int:
    """The bytes in a result, without copying its arrays."""
    buffers: list[pickle.PickleBuffer] = []
    rest = pickle.dumps(value, 5, buffer_callback=buffers.append)
    return len(rest) + sum(memoryview(buffer).nbytes for buffer in buffers)


def _megabytes(size: int) -> str:
    return f"{size / 1e6:.0f}MB"
