"""Sending rows to buckets that each fit in memory, on which every shuffle is built.

Dask moves the buckets' fragments: between a cluster's workers with its peer-to-peer shuffle, and
otherwise through partd, its store on disk. Its own disk shuffle would hold a gigabyte first.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scaleprep import arrays
from scaleprep.block import Block, BlockLimit
from scaleprep.config import MB
from scaleprep.engine import scheduler
from scaleprep.engine.graphs import Graph, program_for, runs_of
from scaleprep.engine.plan import Plan
from scaleprep.engine.planner import learn
from scaleprep.engine.program import Program
from scaleprep.errors import NoSpace, ScaleprepError
from scaleprep.formats.memory import Slice, as_ipc
from scaleprep.formats.source import Piece, Source
from scaleprep.formats.text.scratch import Scratch
from scaleprep.kernels import Ints
from scaleprep.kernels.folds import sorted_by_group
from scaleprep.kernels.hashes import Hashes
from scaleprep.schema import Schema, is_list, is_text
from scaleprep.summaries import Rows
from scaleprep.summaries.base import asking

BUCKET_BYTES = 32 * MB
Route = Callable[[Block], Iterable[tuple[pa.Table, arrays.Numbers]]]
"""Gives tables to send, each with the bucket of every row."""
Finish = Callable[[pa.Table, Sequence[str]], pa.Table]
"""Makes a bucket's rows, which come in any order, into a table with at least these columns."""


@dataclass(frozen=True)
class Bucket(Piece):
    """Arrow streams end to end: on disk, on a worker, or here."""

    held: Any
    """A file and its size, a future, or the bytes."""
    finish: Finish | None

    @property
    def size(self) -> int:
        return BUCKET_BYTES

    def overhead(self, columns: int) -> int:
        # As it was read, as one table, and in order.
        return 3 * (self.held[1] if isinstance(self.held, tuple) else BUCKET_BYTES)

    @property
    def awaits(self) -> Any:
        if not hasattr(self.held, "key"):
            return None
        if (
            self.held.client is not scheduler.active_client()
            or self.held.client.status != "running"
        ):
            raise ScaleprepError(
                "The shuffled rows are on a cluster that is no longer active. Shuffle again, or "
                "write the result before leaving the cluster."
            )
        return self.held.key

    def given(self, result: Any) -> Piece:
        return replace(self, held=result)

    def fragments(self) -> list[pa.Table]:
        streams, parts = pa.BufferReader(self._bytes()), []
        while streams.tell() < streams.size():
            parts.append(pa.ipc.open_stream(streams).read_all())
        return parts

    def table(self) -> pa.Table | None:
        parts = self.fragments()
        return pa.concat_tables(parts) if parts else None

    def blocks(self, columns: Sequence[str], limit: BlockLimit) -> Iterator[Block]:
        if (table := self.table()) is not None:
            table = self.finish(table, columns) if self.finish else table
            yield from Slice(table, 0, "a shuffle").blocks(columns, limit)

    def _bytes(self) -> bytes | pa.Buffer:
        if not isinstance(self.held, tuple):
            return bytes(self.held.result() if self.awaits else self.held)
        path, size = self.held
        if (path.stat().st_size if path.exists() else 0) != size:
            raise ScaleprepError(
                f"The shuffled rows in {path.parent} are gone, or this machine cannot see them. "
                "Shuffle again, with the cluster active if there is one."
            )
        if not size:
            return b""
        with pa.OSFile(str(path)) as file:
            return file.read_buffer()


@dataclass(frozen=True)
class _Scatter:
    program: Program
    route: Route
    buckets: int

    def fragments(self, pieces: list[Piece]) -> Iterator[dict[int, pa.Buffer]]:
        # Once it has freed a block this large, glibc reuses the pages of smaller arrays where
        # it would fault them in anew, which took a fifth of a shuffle's time.
        np.empty(BUCKET_BYTES // 2, np.uint8)
        for block in self.program.decodable_blocks(pieces):
            for rows, buckets in self.route(block):
                order, bounds = sorted_by_group(buckets.astype(np.int64, copy=False), self.buckets)
                rows, edges = rows.take(arrays.wrap(order)), bounds.tolist()
                yield {
                    bucket: as_ipc(rows.slice(edges[bucket], edges[bucket + 1] - edges[bucket]))
                    for bucket in np.flatnonzero(np.diff(bounds)).tolist()
                }

    def to_disk(self, folder: Path, _: int, pieces: list[Piece]) -> Ints:
        import partd

        store, sizes = partd.File(str(folder)), np.zeros(self.buckets, np.int64)
        for fragments in self.fragments(pieces):
            store.append({str(bucket): fragment for bucket, fragment in fragments.items()})
            for bucket, fragment in fragments.items():
                sizes[bucket] += fragment.size
            fragments.clear()  # Otherwise they would be held while the next are made.
        return sizes

    def to_frame(self, _: int, pieces: list[Piece]) -> Any:
        import pandas as pd

        pairs = [pair for fragments in self.fragments(pieces) for pair in fragments.items()]
        buckets = np.array([bucket for bucket, _ in pairs], np.int64)
        streams = pd.Series([fragment.to_pybytes() for _, fragment in pairs], dtype=object)
        return pd.DataFrame({"bucket": buckets, "stream": streams})


def scattered(
    plan: Plan, route: Route, buckets: int, schema: Schema, finish: Finish | None = None
) -> Plan:
    """Send the rows now. The plan that results has a `Bucket` for each bucket."""
    return scattered_together([(plan, route)], buckets, schema, finish)


def scattered_together(
    routed: Sequence[tuple[Plan, Route]], buckets: int, schema: Schema, finish: Finish | None = None
) -> Plan:
    """Send several tables to the same buckets."""
    sends = [(plan, _Scatter(program_for(plan), route, buckets)) for plan, route in routed]
    held, owned = (_on_workers if scheduler.active_client() else _on_disk)(sends, buckets)
    plan = routed[0][0]
    source = Source(schema, [Bucket(one, finish) for one in held], columnar=False, owned=owned)
    return Plan(source, (), schema, plan.block_rows, plan.draws)


def only_table(pieces: Sequence[Piece]) -> pa.Table | None:
    """The rows of a task that was given one bucket, as they were sent."""
    (bucket,) = pieces
    assert isinstance(bucket, Bucket)
    return bucket.table()


def bucket_of(hashes: Hashes, buckets: int) -> Ints:
    """Buckets are in the order of their hashes."""
    return (hashes >> 32).view(np.int64) * buckets >> 32


@dataclass(frozen=True)
class _Bytes(Rows):
    """The size of a column with its dictionary's values spelt out."""

    column: str

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)

    def update(self, state: int, block: Block) -> int:
        values = block[self.column]
        if is_list(values.type):
            values = values.flatten()
            state += 4 * len(values)
        if pa.types.is_dictionary(values.type) and is_text(values.type):
            return state + (
                pc.sum(pc.binary_length(values.dictionary).take(values.indices)).as_py() or 0
            )
        return state + int(values.nbytes)


def buckets_for(plan: Plan, row_bytes: int | None = None) -> int:
    return 1 + size_of(plan, row_bytes)[1] // BUCKET_BYTES


def size_of(plan: Plan, row_bytes: int | None = None) -> tuple[int, int]:
    """The rows, and about their bytes. Only the columns whose values differ in size are read."""
    columns = () if row_bytes else plan.schema.values()
    varying = [_Bytes(column.name) for column in columns if not pa.types.is_primitive(column.type)]
    rows, *sizes = learn(plan, asking([Rows(), *varying]))
    return rows, int(rows * (row_bytes or 8 * len(plan.schema) + 8) + sum(sizes))


def _on_disk(sends: Sequence[tuple[Plan, _Scatter]], buckets: int) -> tuple[list[Any], object]:
    graph, scratch = Graph(), Scratch()
    folder = scratch.folder / "buckets"
    tasks = []
    for plan, scatter in sends:
        tasks += graph.over("scatter", partial(scatter.to_disk, folder), plan, runs_of(plan))
    try:
        sizes = sum(graph.compute(tasks, "Shuffling"), np.zeros(buckets, np.int64))
    except OSError as error:
        raise NoSpace(
            f"Cannot keep the shuffled rows in {folder}: {error}. Set TMPDIR to a folder with room."
        ) from None
    return [(folder / str(bucket), size) for bucket, size in enumerate(sizes.tolist())], scratch


def _on_workers(sends: Sequence[tuple[Plan, _Scatter]], buckets: int) -> tuple[list[Any], object]:
    import dask
    import dask.dataframe as dd
    from dask.delayed import Delayed, delayed
    from distributed import wait

    graph, tasks = Graph(), []
    for plan, scatter in sends:
        tasks += graph.over("scatter", scatter.to_frame, plan, runs_of(plan))
    with dask.config.set({"dataframe.convert-string": False}):
        parts = [Delayed(task.key, graph.tasks) for task in tasks]
        frame = dd.from_delayed(parts, meta=scatter.to_frame(0, []), verify_meta=False)
        frame = frame.set_index("bucket", divisions=list(range(buckets + 1)))
        joined = [delayed(_joined)(part) for part in frame.to_delayed()]
    futures = scheduler.active_client().compute(joined)
    for failed in (future for future in wait(futures).done if future.status != "finished"):
        failed.result()
    # A lost worker's buckets are made again, from the same source.
    return futures, [plan.source.owned for plan, _ in sends]


def _joined(frame: Any) -> bytes:
    return b"".join(frame["stream"])
