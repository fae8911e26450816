"""Writing a plan's rows: the workers write, and the driver makes the result appear."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

import pyarrow as pa

from scaleprep.engine import journal, keeping, scheduler
from scaleprep.engine.graphs import Graph, program_for, run_tasks, runs_of, stream
from scaleprep.engine.plan import Plan
from scaleprep.engine.planner import learn
from scaleprep.engine.program import Program
from scaleprep.formats.output import Destination, Made, Staging
from scaleprep.formats.sinks import Shape, Sink
from scaleprep.formats.source import Piece, task_size
from scaleprep.formats.text.writers import passes_for_values
from scaleprep.schema import Schema, is_text, require_keys
from scaleprep.summaries import Counts
from scaleprep.summaries.base import asking

_MOST_DECLARED_VALUES = 10_000
_Receipt = tuple[int, Made]
"""The rows that a task wrote, and their files."""


Output = tuple[Plan, Destination, Shape]


def write(outputs: Sequence[Output]) -> list[int]:
    """Write every row of each table before any appears, and return how many there were."""
    for _, destination, _ in outputs:
        scheduler.require_shared(destination.system, destination.path)
    counts = []
    with ExitStack() as stack:
        for plan, to, shape in outputs:
            staging = stack.enter_context(to.staged())
            counts.append(rows := _built(plan, staging, shape))
            staging.published = partial(journal.note_output, to, rows, len(plan.schema))
    return counts


def _built(plan: Plan, staging: Staging, shape: Shape) -> int:
    program = program_for(plan)
    schema = _with_levels(plan) if shape.format == "arff" else plan.schema
    inside = Schema(column for column in schema.values() if column.name not in shape.partition_by)
    require_keys(shape.partition_by, schema)
    sink = Sink(shape, inside, program.limit, Schema(schema[name] for name in shape.partition_by))
    sink.check()
    if shape.format == "csv":
        sink = replace(sink, as_text=_text_like_values(plan.select(inside)))
    if shape.is_folder or shape.joins_parts:
        usual = task_size(sum(piece.size for piece in plan.source.pieces))
        one_file = max(4 * (shape.file_size or 0), 8 * len(schema) * (shape.file_rows or 0))
        runs = runs_of(plan, max(usual, one_file))
    else:
        runs = [list(plan.source.pieces)]
    # Without the limit, so that a job can go on with other memory: a task's files go together.
    layout = shape, sink.schema, sink.folders, sink.as_text, [len(run) for run in runs]
    key = keeping.key_of(plan, program, layout)
    if key and staging.earlier and staging.earlier.key == key:
        return staging.earlier.rows
    light = replace(staging, earlier=None, key=key)
    receipts = _finished(light, len(runs))
    left = [task for task in range(len(runs)) if task not in receipts]
    graph, write_run = Graph(), partial(_write, program, sink, light, left, len(runs))
    tasks = graph.over("write", write_run, plan, [runs[task] for task in left])
    receipts.update(zip(left, graph.compute(tasks, "Writing"), strict=True))
    if shape.joins_parts:
        staging.made = run_tasks(partial(_join, sink, light), [len(runs)], "")[0]
    else:
        staging.made = {name: one for _, made in receipts.values() for name, one in made.items()}
    rows = sum(count for count, _ in receipts.values())
    if shape.partition_by and not rows:
        whole = Sink(replace(shape, partition_by=()), schema, program.limit, Schema([]))
        whole.write(staging, 0, [], 1)
    staging.key, staging.rows = key, rows
    return rows


def _finished(staging: Staging, tasks: int) -> dict[int, _Receipt]:
    """The tasks that an earlier run finished, and whose files are still as it left them."""
    present, found = staging.present() if staging.key else {}, {}
    for task in range(tasks):
        name = f"{staging.key}-{task}"
        receipt = staging.shelf.get(name) if name in present else None
        if receipt and receipt[1].items() <= present.items():
            found[task] = receipt
    return found


def _write(
    program: Program,
    sink: Sink,
    staging: Staging,
    numbers: Sequence[int],
    tasks: int,
    index: int,
    pieces: list[Piece],
) -> _Receipt:
    own, task = replace(staging, made={}), numbers[index]
    receipt = sink.write(own, task, program.decodable_blocks(pieces), tasks), own.made
    if staging.key:
        staging.shelf.put(f"{staging.key}-{task}", receipt)
    return receipt


def _join(sink: Sink, staging: Staging, tasks: int) -> Made:
    sink.join_parts(own := replace(staging, made={}), tasks)
    return own.made


def _text_like_values(plan: Plan) -> frozenset[str]:
    """Text columns that CSV must mark, since their first rows could pass for numbers."""
    texts = [name for name, column in plan.schema.items() if is_text(column.type)]
    head = next(stream(replace(plan.select(texts), block_rows=1024)), None) if texts else None
    found = frozenset(name for name in texts if head and passes_for_values(head[name]))
    # With every column quoted, the quotes would say nothing.
    return found if len(found) < len(plan.schema) else frozenset()


def _with_levels(plan: Plan) -> Schema:
    """ARFF declares a nominal column's values in its header, which takes a pass to find."""
    columns = dict(plan.schema)
    open_ended = [
        column
        for column in columns.values()
        if column.kind in ("nominal", "ordinal") and not column.levels
    ]
    wanted = [Counts(column.name, _MOST_DECLARED_VALUES) for column in open_ended]
    for column, tally in zip(open_ended, learn(plan, asking(wanted)), strict=True):
        if (
            tally.exact
            and len(tally.values)
            and (is_text(column.type) or pa.types.is_integer(tally.values.type))
        ):
            columns[column.name] = replace(column, levels=tuple(tally.values.sort().to_pylist()))
    return Schema(columns.values())
