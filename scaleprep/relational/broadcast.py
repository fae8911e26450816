"""Joining with a table that is small enough for every worker to hold."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from scaleprep import arrays
from scaleprep.block import Block, BlockLimit
from scaleprep.engine import buckets, scheduler
from scaleprep.engine.derived import derived
from scaleprep.engine.graphs import collect
from scaleprep.engine.plan import Operation, Plan
from scaleprep.kernels import Ints
from scaleprep.relational.exchange import block_of, rows_per_bucket
from scaleprep.relational.keys import Index
from scaleprep.relational.sides import How, Key, growth, optional
from scaleprep.schema import Schema, is_text
from scaleprep.summaries import Learner, Rows


def broadcast_unit() -> int:
    """A table may be held if it takes a few times this. With its index it takes far more."""
    return min(buckets.BUCKET_BYTES, scheduler.block_size())


class Lookup:
    """The right table in memory, with its rows by key."""

    def __init__(self, right: Plan, keys: Sequence[Key], names: Mapping[str, str]) -> None:
        wanted = dict.fromkeys([*(key.right for key in keys), *names])
        rows = block_of(collect(right.select(wanted)))
        self.keys = keys
        self.index = Index([key.values(rows[key.right]) for key in keys])
        self.added = [optional(right.schema[old], new) for old, new in names.items()]
        # Encoded, a long value takes its room once however many rows match it.
        self.values = [
            rows[name].dictionary_encode() if is_text(rows[name].type) else rows[name]
            for name in names
        ]
        self.row_bytes = sum(rows[name].nbytes for name in names) / max(len(rows), 1)

    @property
    def inputs(self) -> tuple[str, ...]:
        return tuple(key.left for key in self.keys)

    def groups(self, values: Sequence[pa.Array], once: bool = False) -> Ints:
        groups = self.index.find([k.values(one) for k, one in zip(self.keys, values, strict=True)])
        if (
            once
            and self.index.repeats
            and len(repeated := np.flatnonzero(self.index.sizes(groups) > 1))
        ):
            raise growth(values, (key.right for key in self.keys), int(repeated[0]))
        return groups

    def operations(self, how: How) -> list[Operation]:
        """The join, where no row has several matches."""
        chosen = Operation(self.inputs, (), partial(self._stays, how != "anti"), filters=True)
        added = Operation(self.inputs, tuple(self.added), self._looked_up, adds=True)
        return [chosen] * (how != "left") + [added] * bool(self.added)

    def _stays(self, if_matched: bool, *values: pa.Array) -> list[pa.Array]:
        return [arrays.wrap((self.groups(values) >= 0) == if_matched)]

    def _looked_up(self, *values: pa.Array) -> list[pa.Array]:
        rows = self.index.first_rows(self.groups(values, once=True))
        return [_compact(column.take(rows)) for column in self.values]

    def repeating(self, left: Plan, how: How) -> Plan:
        """The join, with a left row for each of its matches."""
        schema = Schema([*left.schema.values(), *self.added])
        return derived(left, schema, partial(self._paired, how == "left"))

    def _paired(self, keep_all: bool, whole: Block) -> Iterator[pa.Table]:
        for block in whole.decodable(BlockLimit(buckets.BUCKET_BYTES)):
            size = sum(arrays.decoded(values).nbytes for values in block.columns.values())
            step = rows_per_bucket(16 + size / len(block) + self.row_bytes)
            groups = self.groups([block[name] for name in self.inputs])
            for ours, theirs in self.index.pairs(groups, np.full(len(block), keep_all), step):
                added = {
                    c.name: _compact(v.take(theirs))
                    for c, v in zip(self.added, self.values, strict=True)
                }
                yield pa.table(block.take(ours).columns | added)


@dataclass(frozen=True)
class _Matched(Rows):
    lookup: Lookup
    once: bool

    @property
    def columns(self) -> tuple[str, ...]:
        return self.lookup.inputs

    def update(self, state: int, block: Block) -> int:
        groups = self.lookup.groups([block[name] for name in self.columns], self.once)
        return state + int(np.count_nonzero(groups >= 0))


def count_matches(lookup: Lookup, once: bool = True) -> Learner[int]:
    """How many rows have a match. If they may match only `once`, more is an error."""
    matched: int = yield _Matched(lookup, once)
    return matched


def _compact(values: pa.Array) -> pa.Array:
    """Later work on a block should not cost as much as the whole right table."""
    if not pa.types.is_dictionary(values.type) or values.type.ordered:
        return values
    if len(values.dictionary) <= len(values):
        return values
    used = values.indices.dictionary_encode()
    compact = pa.DictionaryArray.from_arrays(used.indices, values.dictionary.take(used.dictionary))
    return compact.cast(values.type)
