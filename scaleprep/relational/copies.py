"""Keeping the ids of repeated rows through a shuffle, which has to number them anew.

Seeded samples go by those ids, and folds by the original's, so that no copy leaks into another.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from scaleprep import arrays
from scaleprep.block import Block, BlockLimit
from scaleprep.engine.numbering import Placed, numbered
from scaleprep.engine.plan import Operation, Plan
from scaleprep.formats.source import Wrapper
from scaleprep.kernels import Ints
from scaleprep.schema import Column

_ID, _ORIGINAL = (Column(name, pa.int64(), "numeric") for name in ("\0id", "\0original id"))


@dataclass(frozen=True)
class _Restored(Wrapper):
    origin: int

    def blocks(self, columns: Sequence[str], limit: BlockLimit) -> Iterator[Block]:
        names = list(dict.fromkeys([*columns, _ID.name, _ORIGINAL.name]))
        for block in self.piece.blocks(names, limit):
            rows, ids = (arrays.view(block[column.name]) for column in (_ORIGINAL, _ID))
            yield Block(block.only(columns).columns, rows - self.origin, new_ids=ids)


def keeping_ids(plan: Plan, widen: Callable[[Plan], Plan]) -> Plan:
    """What `widen` makes of the plan, whose rows and pieces it must keep."""
    if not any(one.repeats for one in plan.operations):
        return widen(plan)
    plan = numbered(plan)
    noted = plan.then(
        Operation((), (column,), _as_column, random=True, original=column is _ORIGINAL)
        for column in (_ID, _ORIGINAL)
    )
    wide = widen(replace(noted, draws=plan.draws))
    pieces = [
        replace(own, piece=_Restored(piece, own.origin))
        for own, piece in zip(plan.source.pieces, wide.source.pieces, strict=True)
        if isinstance(own, Placed)
    ]
    # These change nothing, but tell later work that ids have gaps and do not rise.
    marks = [Operation((_ID.name,), (), _all, filters=True), Operation((), (), None, repeats=True)]
    wide = replace(wide, source=replace(wide.source, pieces=pieces)).then(marks)
    return wide.select(name for name in wide.schema if name not in (_ID.name, _ORIGINAL.name))


def _as_column(ids: Ints) -> list[pa.Array]:
    return [arrays.wrap(ids)]


def _all(ids: pa.Array) -> list[pa.Array]:
    return [arrays.wrap(np.ones(len(ids), bool))]
