"""What a task does to each block: the operations that matter, with summaries tapped in between."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from scaleprep import arrays
from scaleprep.block import Block, BlockLimit
from scaleprep.engine.budget import Need, between_blocks
from scaleprep.engine.joining import joined
from scaleprep.engine.plan import Operation, Plan
from scaleprep.engine.scheduler import block_size, stop_if_cancelled
from scaleprep.errors import BadValue
from scaleprep.formats.source import Piece
from scaleprep.kernels import Ints
from scaleprep.kernels.hashes import mixed
from scaleprep.summaries import Summary

_PROBE_ROWS = 1 << 15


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
            if isinstance(action, Operation) and (action.consumes or action.adds)
        )
        limit = BlockLimit(block_size(), plan.block_rows)
        limit = replace(limit, rows=limit.rows_at(added))
        actions = _column_by_column(backwards[::-1])
        if columns and (samples := _samples_by_id(actions)):
            limit = replace(limit, needed=partial(_needed, samples))
        return cls(columns, actions, outputs, limit)

    def need(self, pieces: Iterable[Piece]) -> Need:
        count = len(self.columns)
        worst = max(pieces, key=lambda piece: piece.overhead(count), default=None)
        if worst is None:
            return Need()
        if worst.overhead(count) <= 2 * worst.overhead(0):
            return Need(worst.overhead(count), "Reading one part of this table")
        purpose = f"Reading {count:,} column{'' if count == 1 else 's'} of this table at once"
        return Need(worst.overhead(count), purpose, "choose fewer with columns=")

    def read(self, pieces: Iterable[Piece]) -> Iterator[Block]:
        for piece in pieces:
            for block in piece.blocks(self.columns, self.limit):
                stop_if_cancelled()
                between_blocks()
                yield block

    def apply(
        self, block: Block, look: Callable[[int, Block], None] | None = None, first: int = 0
    ) -> Iterator[Block]:
        """Run the actions, which give one block or, if rows are repeated, at least one.

        The block is used up, so that each replaced array is freed at once.
        """
        for index, action in enumerate(self.actions[first:], first):
            try:
                if isinstance(action, _Look):
                    assert look is not None
                    look(action.tap, block.only(action.inputs))
                    continue
                assert action.function is not None
                ids = (
                    [block.original_ids if action.original else block.ids] if action.random else []
                )
                results = action.function(*ids, *map(block.columns.__getitem__, action.inputs))
            except BadValue as error:
                raise block.blamed(error) from None
            if action.repeats:
                made = dict(zip((c.name for c in action.outputs), results[1:], strict=True))
                for part in _repeated(block, arrays.view(results[0]), made, self.limit):
                    yield from self.apply(part, look, index + 1)
                return
            if action.filters:
                block = block.take(np.flatnonzero(arrays.flags(results[0])))
            else:
                block.columns.update(zip((c.name for c in action.outputs), results, strict=True))
        yield block.only(self.outputs)

    def blocks(self, pieces: Iterable[Piece]) -> Iterator[Block]:
        blocks = joined(self.read(pieces), self.limit)
        return filter(len, chain.from_iterable(map(self.apply, blocks)))

    def decodable_blocks(self, pieces: Iterable[Piece]) -> Iterator[Block]:
        """For whoever spells out their dictionaries' values."""
        return chain.from_iterable(block.decodable(self.limit) for block in self.blocks(pieces))


def _repeated(
    block: Block, counts: Ints, made: dict[str, Any], limit: BlockLimit
) -> Iterator[Block]:
    block = block.only([name for name in block.columns if name not in made])
    ends = np.cumsum(counts)
    total, weight = int(counts.sum()), sum(values.nbytes for values in block.columns.values())
    step = limit.rows_at(weight / max(len(block), 1))
    for start in range(0, max(total, 1), step):
        stop_if_cancelled()
        stop = min(start + step, total)
        first, last = ends.searchsorted([start, stop - 1], "right").tolist()
        copies = np.diff(np.minimum(ends[first : last + 1], stop), prepend=start)
        places, positions = (
            np.arange(start, stop),
            np.repeat(first + np.arange(len(copies)), copies),
        )
        part = block.take(positions)
        part.columns.update({name: values[start : start + step] for name, values in made.items()})
        if part.origin is not None:
            copy_numbers = ends[positions] - places
            part = replace(part, new_ids=mixed(part.ids, 0).view(np.int64) + copy_numbers)
        yield part


def _samples_by_id(actions: Sequence[Operation | _Look]) -> list[Operation]:
    """The leading samples that need no column, and so can be run before reading."""
    found = []
    for action in actions:
        if isinstance(action, _Look):
            break
        if action.random and action.filters and not action.inputs:
            found.append(action)
        if action.repeats:
            break
    return found


def _needed(samples: Sequence[Operation], ids: range) -> int:
    # From the end, so that a dense sample is done at once.
    for stop in range(len(ids), 0, -_PROBE_ROWS):
        start = max(stop - _PROBE_ROWS, 0)
        left = np.arange(ids.start + start, ids.start + stop)
        for sample in samples:
            assert sample.function is not None
            (stay,) = sample.function(left)
            left = left[arrays.view(stay) > 0 if sample.repeats else arrays.flags(stay)]
        if len(left):
            return int(left[-1]) - ids.start + 1
    return 0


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
