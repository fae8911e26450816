"""Exact violations of claims whose left sides have too many groups for memory, by shuffles.

Every column of the plans here holds hashes. Equal rows of a block travel as one, so that a common
value does not fill its bucket.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from scaleprep import arrays
from scaleprep.block import Block
from scaleprep.engine import buckets
from scaleprep.engine.graphs import Graph
from scaleprep.engine.plan import Plan
from scaleprep.formats.memory import whole
from scaleprep.formats.source import Piece
from scaleprep.kernels import Bytes, Ints
from scaleprep.kernels.hashes import Hashes
from scaleprep.schema import Schema
from scaleprep.summaries.determined import combined, distinct_rows, violations

Left = tuple[str, ...]
_MARK_BITS = 23


@dataclass(frozen=True)
class Repeats:
    """The groups of a left side that have several rows. No other can break a dependency."""

    surplus: int
    """The rows that must go for it to be a key."""
    marks: Bytes
    """A bit for each value of a hash's leading bits, set if some such group has it."""
    rows: int
    """About how many rows are marked."""

    def marked(self, hashes: Hashes) -> Ints:
        marks = _marks(hashes)
        return np.flatnonzero(self.marks[marks >> 3] >> (marks & 7).astype(np.uint8) & 1)


def _marks(hashes: Hashes) -> Ints:
    return (hashes >> (64 - _MARK_BITS)).view(np.int64)


def repeats_of(plan: Plan, rows: int, left: Left) -> Repeats:
    """Only the left side's hashes are shuffled."""
    flags, surplus, repeated = np.zeros(1 << _MARK_BITS, bool), 0, 0
    for extra, own, marks in _in_buckets(plan, {left: None}, (), rows, _repeats):
        flags[marks], surplus, repeated = True, surplus + extra, repeated + own
    marked = repeated + (rows - repeated) * np.count_nonzero(flags) // len(flags)
    return Repeats(surplus, np.packbits(flags, bitorder="little"), int(marked))


def _repeats(_: Ints, weights: Ints, left: Hashes) -> tuple[int, int, Ints]:
    (groups,), counts = distinct_rows([left], weights)
    several = counts > 1
    marks = np.unique(_marks(groups[several]))
    return int(counts.sum()) - len(groups), int(counts[several].sum()), marks


def violations_of(
    plan: Plan, rows: int, lefts: Mapping[Left, Repeats | None], rights: Sequence[str]
) -> Ints:
    """What `violations` gives, in a line for each left side. Rows known to be alone stay behind."""
    sent = sum(repeats.rows if repeats else rows for repeats in lefts.values())
    counts = _in_buckets(plan, lefts, rights, sent, partial(_violations, len(lefts)))
    return sum(counts, np.zeros((len(lefts), len(rights) + 1), np.int64))


def _violations(lefts: int, sides: Ints, weights: Ints, left: Hashes, *rights: Hashes) -> Ints:
    each = (np.flatnonzero(sides == side) for side in range(lefts))
    return np.array([violations(left[at], [one[at] for one in rights], weights[at]) for at in each])


def _in_buckets(
    plan: Plan,
    lefts: Mapping[Left, Repeats | None],
    rights: Sequence[str],
    rows: int,
    function: Callable[..., Any],
) -> list[Any]:
    """A function of each bucket's rows: which left side, their weights, and their hashes."""
    count = 1 + rows * 8 * (2 * len(rights) + 6) // buckets.BUCKET_BYTES
    plan = plan.select(dict.fromkeys([*(name for left in lefts for name in left), *rights]))
    sent = buckets.scattered(plan, partial(_route, lefts, rights, count), count, Schema([]))
    graph, runs = Graph(), [[piece] for piece in sent.source.pieces]
    tasks = graph.over("verify", partial(_of_bucket, function), sent, runs)
    return [result for result in graph.compute(tasks, "Verifying") if result is not None]


def _route(
    lefts: Mapping[Left, Repeats | None], rights: Sequence[str], count: int, block: Block
) -> Iterator[tuple[pa.Table, Ints]]:
    columns = {name: arrays.view(values) for name, values in block.columns.items()}
    held: list[list[arrays.Numbers]] = []
    for side, (left, repeats) in enumerate(lefts.items()):
        hashes = combined([columns[name] for name in left], len(block))
        at = repeats.marked(hashes) if repeats else slice(None)
        lines, weights = distinct_rows([hashes[at], *(columns[name][at] for name in rights)])
        held.append([np.full(len(weights), side, np.int16), weights, *lines])
        # Small tables would make many more fragments, which cost more than their rows.
        if side == len(lefts) - 1 or sum(len(part[0]) for part in held) > len(block) // 2:
            sent, held = [np.concatenate(parts) for parts in zip(*held, strict=True)], []
            table = pa.table({str(number): arrays.wrap(one) for number, one in enumerate(sent)})
            yield table, buckets.bucket_of(sent[2], count)


def _of_bucket(function: Callable[..., Any], _: int, pieces: list[Piece]) -> Any:
    table = buckets.only_table(pieces)
    return table and function(*(arrays.view(whole(column)) for column in table.columns))
