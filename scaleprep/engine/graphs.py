"""The graphs: a task for each run of pieces, and a tree that merges what they return."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from itertools import chain
from typing import Any, TypeVar
from uuid import uuid4

import pyarrow as pa
from dask.task_spec import DataNode, List, Task, TaskRef

from scaleprep import config
from scaleprep.block import Block, BlockLimit, cast
from scaleprep.engine import budget, scheduler
from scaleprep.engine.budget import Need
from scaleprep.engine.joining import joined
from scaleprep.engine.plan import Plan
from scaleprep.engine.program import Program, Tap
from scaleprep.formats.source import Piece, bundled, task_size
from scaleprep.summaries.base import HEAD_ROWS, Summary

T = TypeVar("T")
R = TypeVar("R")
_FAN_IN = 3
_STATE_PER_BLOCK_BYTE = 3
_STATE_PER_VALUE_BYTE = 8
_FEW_COLUMNS = 64


_watched: ContextVar[tuple[tuple[object, set[str]], ...]] = ContextVar("watched", default=())


@contextmanager
def readers_of(plan: Plan) -> Iterator[set[str]]:
    """Collects the graphs that read the plan's source meanwhile."""
    readers: set[str] = set()
    token = _watched.set((*_watched.get(), (plan.source.pieces, readers)))
    try:
        yield readers
    finally:
        _watched.reset(token)


class _Task(Task):
    """Known by its key, which is unique. A client would otherwise hash all that a graph holds."""

    __slots__ = ()

    def __dask_tokenize__(self) -> object:
        return self.key


class _Shared(DataNode):
    __slots__ = ()

    def __dask_tokenize__(self) -> object:
        return self.key


@dataclass
class Graph:
    tasks: dict[Any, Any] = field(default_factory=dict)
    weights: dict[Any, int] = field(default_factory=dict)
    token: str = field(default_factory=lambda: uuid4().hex)
    need: Need = field(default_factory=Need)
    """That of the most demanding task."""

    def needs(self, need: Need) -> None:
        self.need = max(self.need, need, key=lambda one: one.size + one.shared)

    def add(self, name: str, function: Callable[..., Any], *arguments: Any) -> TaskRef:
        key = (f"{name}-{self.token}", len(self.tasks))
        self.tasks[key] = _Task(key, function, *arguments)
        return TaskRef(key)

    def call(self, name: str, function: TaskRef, *arguments: Any) -> TaskRef:
        """Add a call of a shared function."""
        return self.add(name, _call, function, *arguments)

    def share(self, value: object) -> TaskRef:
        """Hold a value once, however many tasks use it."""
        key = (f"shared-{self.token}", len(self.tasks))
        self.tasks[key] = _Shared(key, value)
        return TaskRef(key)

    def over(
        self,
        name: str,
        function: Callable[..., Any],
        plan: Plan,
        runs: Sequence[Sequence[Piece]],
        need: Need | None = None,
    ) -> list[TaskRef]:
        """Add `function(index, pieces)` for each run of the plan's pieces.

        Unless `need` says otherwise, it is taken to read what the plan's columns are made from.
        """
        self.tasks.update(plan.source.graph)
        if budget.applies():
            self.needs(need or Program.of(plan).need(chain.from_iterable(runs)))
        for pieces, readers in _watched.get():
            if pieces is plan.source.pieces:
                readers.add(self.token)
        shared = self.share(function)
        added = []
        for index, run in enumerate(runs):
            added.append(self.call(name, shared, index, _argument(run)))
            self.weights[added[-1].key] = 1 + sum(piece.size for piece in run)
        return added

    def compute(self, results: Sequence[TaskRef], label: str) -> list[Any]:
        if not results:
            return []
        with budget.kept(self.need):
            return scheduler.compute(self.tasks, [ref.key for ref in results], self.weights, label)


def _argument(run: Sequence[Piece]) -> Any:
    if not any(piece.awaits for piece in run):
        return DataNode(None, list(run))  # Dask need not look at each piece.
    return List(*(Task(None, p.given, TaskRef(p.awaits)) if p.awaits else p for p in run))


def _call(function: Callable[..., R], *arguments: Any) -> R:
    return function(*arguments)


def runs_of(plan: Plan, target: int | None = None) -> list[list[Piece]]:
    """The pieces of each task. They depend on the data alone, so float sums round alike."""
    sizes = [piece.size for piece in plan.source.pieces]
    return bundled(plan.source.pieces, sizes, target or task_size(sum(sizes))) or [[]]


def run_tasks(function: Callable[[T], R], items: Sequence[T], label: str) -> list[R]:
    graph = Graph()
    shared = graph.share(function)
    results = [graph.call("task", shared, DataNode(None, item)) for item in items]
    graph.weights = {result.key: 1 for result in results} if label else {}
    return graph.compute(results, label)


def program_for(plan: Plan, taps: Sequence[Tap] | None = None) -> Program:
    """A program that is about to run, so every column that it reads must be readable."""
    program = Program.of(plan, taps)
    for name in program.columns:
        column = plan.source.schema[name]
        if column.unreadable:
            column.require_settled()
    return program


def stream(plan: Plan) -> Iterator[Block]:
    """The blocks in order, read in this thread, one at a time, and small enough to decode."""
    yield from program_for(plan).decodable_blocks(plan.source.pieces)


def collect(plan: Plan) -> pa.Table:
    graph = Graph()
    gather = partial(as_table, program_for(plan), plan.schema.to_arrow())
    return pa.concat_tables(
        graph.compute(graph.over("read", gather, plan, runs_of(plan)), "Reading")
    )


def as_table(program: Program, schema: pa.Schema, _: int, pieces: list[Piece]) -> pa.Table:
    batches = [block.to_batch(schema) for block in program.decodable_blocks(pieces)]
    return pa.Table.from_batches(batches, schema)


def scan(plan: Plan, taps: Sequence[Tap], label: str) -> list[Any]:
    """Every tap's result, from one pass over only the columns needed."""
    runs = runs_of(plan)
    groups = _split_by_columns(plan, taps, len(runs))
    results: dict[int, Any] = {}
    token = uuid4().hex  # However it is divided, it counts as one pass.
    # Under a budget, the first group shows whether there will be room for all the results.
    for batch in [groups[:1], groups[1:]] if budget.applies() and len(groups) > 8 else [groups]:
        graph = Graph(token=token)
        roots = [_tree(graph, plan, [taps[index] for index in group], runs) for group in batch]
        if results:
            graph.need = _with_results(graph.need, taps, results)
        for group, found in zip(batch, graph.compute(roots, label), strict=True):
            results.update(zip(group, found, strict=True))
    return [results[index] for index in range(len(taps))]


def _tree(graph: Graph, plan: Plan, taps: Sequence[Tap], runs: list[list[Piece]]) -> TaskRef:
    program, summaries = program_for(plan, taps), primed(plan, taps)
    need = program.need(plan.source.pieces) if budget.applies() else None
    leaves = graph.over("summarise", partial(summarise, program, summaries), plan, runs, need)
    return finished(graph, summaries, leaves)


def finished(graph: Graph, summaries: list[Summary[Any, Any]], leaves: list[TaskRef]) -> TaskRef:
    """The summaries' results, from tasks that give their packed states."""
    shared, level = graph.share(summaries), leaves
    while len(level) > 1:
        branches = (level[at : at + _FAN_IN] for at in range(0, len(level), _FAN_IN))
        level = [graph.add("merge", _merge, shared, *branch) for branch in branches]
    return graph.add("finish", _finish, shared, level[0])


def _with_results(need: Need, taps: Sequence[Tap], known: dict[int, Any]) -> Need:
    """With room for each tap to give as much as those of its class have given."""
    weights: dict[type, list[int]] = {}
    for index, result in known.items():
        weights.setdefault(type(taps[index].summary), []).append(budget.weight_of(result))
    usual = {kind: sum(own) // len(own) for kind, own in weights.items()}
    columns = {name for tap in taps for name in tap.summary.columns}
    return replace(
        need,
        purpose=f"Summarising {len(columns):,} columns",
        shared=sum(usual.get(type(tap.summary), 0) for tap in taps) * 5 // 4,  # With slack.
    )


def _split_by_columns(plan: Plan, taps: Sequence[Tap], run_count: int) -> list[list[int]]:
    """Divide the taps if they would not fit in a task, or if workers would stand idle."""
    by_columns: dict[tuple[str, ...], list[int]] = {}
    for index, tap in enumerate(taps):
        by_columns.setdefault(tap.summary.columns, []).append(index)
    sets = list(by_columns.values())
    total = sum(piece.size for piece in plan.source.pieces)
    # No state is much larger than the columns that it is of.
    most = _STATE_PER_VALUE_BYTE * total // max(len(plan.source.schema), 1)
    pages = _bytes_per_column(plan, len(sets))
    sizes = [
        pages * len(columns)
        + sum(min(taps[index].summary.size, most * (len(columns) + 1)) for index in indices)
        for columns, indices in by_columns.items()
    ]
    room = (_STATE_PER_BLOCK_BYTE + 2 * bool(pages)) * scheduler.block_size()
    groups = bundled(sets, sizes, room)
    if total > task_size(0) and plan.source.columnar:
        ways = -(-scheduler.worker_count() // (run_count * len(groups)))
        groups = [group[way::ways] for group in groups for way in range(min(ways, len(group)))]
    return [[index for indices in group for index in indices] for group in groups]


def _bytes_per_column(plan: Plan, columns: int) -> int:
    """What a reader holds for each, which matters if they are many or memory is limited."""
    unlimited = config.current().memory is None and scheduler.active_client() is None
    if unlimited and columns <= _FEW_COLUMNS:
        return 0
    return max((piece.overhead(1) - piece.overhead(0) for piece in plan.source.pieces), default=0)


def primed(plan: Plan, taps: Sequence[Tap]) -> list[Summary[Any, Any]]:
    summaries = [tap.summary for tap in taps]
    waiting = [index for index, summary in enumerate(summaries) if summary.needs_head]
    if waiting:
        program = Program.of(plan, [taps[index] for index in waiting])
        program = replace(program, limit=BlockLimit(program.limit.size, HEAD_ROWS))

        def prime(look: int, head: Block) -> None:
            summaries[waiting[look]] = summaries[waiting[look]].primed(head)

        head = _head(plan, program)
        next(replace(program, limit=BlockLimit(1 << 62, HEAD_ROWS)).apply(head, prime))
    return summaries


def _head(plan: Plan, program: Program) -> Block:
    """The source's first rows as one block, the same at any block size."""
    schema = plan.source.schema
    parts = {name: [pa.nulls(0, schema[name].type)] for name in program.columns}
    rows, file = 0, ""
    for block in program.read(plan.source.pieces):
        block = block.slice(0, HEAD_ROWS - rows)
        if rows and block.file != file:
            # One block has one file, so meet any bad value while its own file is still known.
            next(program.apply(block.only(program.columns), lambda *_: None))
        for name, part in parts.items():
            part.append(cast(block[name], part[0].type))
        rows, file = rows + len(block), file or block.file
        if rows == HEAD_ROWS:
            break
    columns = {name: pa.concat_arrays(part) for name, part in parts.items()}
    return Block(columns, range(rows), file, origin=0)


def summarise(
    program: Program, summaries: list[Summary[Any, Any]], _: int, pieces: list[Piece]
) -> list[Any]:
    states = [summary.empty() for summary in summaries]

    def update(tap: int, block: Block) -> None:
        states[tap] = summaries[tap].update(states[tap], block)

    for block in joined(program.read(pieces), program.limit):
        deque(program.apply(block, update), maxlen=0)
        block.columns.clear()  # Otherwise it would be held while the next is decoded.
    return [summary.pack(state) for summary, state in zip(summaries, states, strict=True)]


def _merge(summaries: list[Summary[Any, Any]], *branches: list[Any]) -> list[Any]:
    return [reduce(s.merge, states) for s, *states in zip(summaries, *branches, strict=True)]


def _finish(summaries: list[Summary[Any, Any]], states: list[Any]) -> list[Any]:
    return [summary.finish(state) for summary, state in zip(summaries, states, strict=True)]
