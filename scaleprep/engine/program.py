"""What a task does to each block: the operations that matter, with summaries tapped in between."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from scaleprep import arrays
from scaleprep.block import Block, BlockLimit
from scaleprep.engine.plan import Operation, Plan
from scaleprep.engine.scheduler import block_size, stop_if_cancelled
from scaleprep.formats.source import Piece
from scaleprep.summaries import Summary


@dataclass(frozen=True)
class Tap:
    """A summary of the table as it stands after the plan's first `position` operations."""

    position: int
    summary: Summary[Any, Any]


@dataclass(frozen=True)
class _Look:
    tap: int
    inputs: tuple[str, ...]


@dataclass(frozen=True)
class Program:
    columns: tuple[str, ...]
    """The source columns that it reads."""
    actions: tuple[Operation | _Look, ...]
    outputs: tuple[str, ...]
    limit: BlockLimit

    @classmethod
    def of(cls, plan: Plan, taps: Sequence[Tap] | None = None) -> "Program":
        """Serve the taps or, with none, give the plan's columns. All else is left out."""
        outputs = tuple(plan.schema) if taps is None else ()
        looks: dict[int, list[_Look]] = {}
        for index, tap in enumerate(taps or ()):
            looks.setdefault(tap.position, []).append(_Look(index, tap.summary.columns))
        needed = set(outputs)
        backwards: list[Operation | _Look] = []
        for position in range(max(looks, default=len(plan.operations)), -1, -1):
            for look in looks.get(position, ()):
                backwards.append(look)
                needed.update(look.inputs)
            if position:
                operation = plan.operations[position - 1]
                made = {column.name for column in operation.outputs}
                if operation.filters or not needed.isdisjoint(made):
                    backwards.append(operation)
                    needed -= made
                    needed.update(operation.inputs)
        columns = tuple(name for name in plan.source.schema if name in needed)
        # A block grows on its way if operations add columns.
        added = sum(
            _width(action)
            for action in backwards
            if isinstance(action, Operation) and action.consumes
        )
        limit = BlockLimit(block_size(), plan.block_rows)
        limit = replace(limit, rows=limit.rows_at(added))
        return cls(columns, _column_by_column(backwards[::-1]), outputs, limit)

    def read(self, pieces: Iterable[Piece]) -> Iterator[Block]:
        for piece in pieces:
            for block in piece.blocks(self.columns, self.limit):
                stop_if_cancelled()
                yield block

    def apply(self, block: Block, look: Callable[[int, Block], None] | None = None) -> Block:
        """Run the actions. The block is used up, so that each replaced array is freed at once."""
        for action in self.actions:
            if isinstance(action, _Look):
                assert look is not None
                look(action.tap, block.only(action.inputs))
                continue
            assert action.function is not None
            with block.located():
                results = action.function(*(block[name] for name in action.inputs))
            if action.filters:
                block = block.take(np.flatnonzero(arrays.flags(results[0])))
            else:
                block.columns.update(zip((c.name for c in action.outputs), results, strict=True))
        return block.only(self.outputs)

    def blocks(self, pieces: Iterable[Piece]) -> Iterator[Block]:
        return (block for block in map(self.apply, self.read(pieces)) if len(block))


def _column_by_column(actions: list[Operation | _Look]) -> tuple[Operation | _Look, ...]:
    """Take each column through all its actions in a row, while it is still in the cache."""
    ordered: list[Operation | _Look] = []
    lanes: dict[str, list[Operation | _Look]] = {}
    lane_of: dict[str, str] = {}
    for action in actions:
        made = [column.name for column in action.outputs] if isinstance(action, Operation) else []
        alone = len(action.inputs) == 1 and not (isinstance(action, Operation) and action.filters)
        lane = lane_of.setdefault(action.inputs[0], action.inputs[0]) if alone else ""
        if alone and all(lane_of.setdefault(name, lane) == lane for name in made):
            lanes.setdefault(lane, []).append(action)
        else:
            ordered += [*chain.from_iterable(lanes.values()), action]
            lanes, lane_of = {}, {}
    return (*ordered, *chain.from_iterable(lanes.values()))


def _width(operation: Operation) -> float:
    return sum(1 / 8 if column.kind == "boolean" else 8 for column in operation.outputs)
