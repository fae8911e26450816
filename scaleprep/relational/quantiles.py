"""The two values either side of each group's quantiles, exactly, however large a group is.

Buckets hold ranges of (the key's hash, the value), cut at a sample's quantiles. So most groups lie
in one bucket, and a large one in a run of them, each of which is told how many values come before.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from scaleprep import arrays, hashing
from scaleprep.block import Block
from scaleprep.engine import buckets
from scaleprep.engine.derived import derived
from scaleprep.engine.graphs import Graph, collect
from scaleprep.engine.plan import Plan
from scaleprep.formats.source import Piece
from scaleprep.kernels import Floats, Ints
from scaleprep.kernels.folds import sorted_by_group
from scaleprep.kernels.hashes import Hashes
from scaleprep.relational import exchange
from scaleprep.relational.exchange import block_of, table_of
from scaleprep.relational.keys import Groups, comparable, grouped
from scaleprep.schema import Column, Schema

_VALUE = Column("\0value", pa.float64(), "numeric")
_HASH = Column("\0hash", pa.uint64(), "numeric")
_COUNT = "\0count"


def rank_of(share: float, counts: Ints) -> Floats:
    """Where among so many sorted values the quantile lies, from 0."""
    return share * (counts - 1.0)


def neighbours(plan: Plan, keys: Sequence[str], column: str, shares: Mapping[str, float]) -> Plan:
    """The keys, and a column for each share that holds just its quantile's neighbours."""
    plan = plan.select(dict.fromkeys([*keys, column]))
    rows, size = buckets.size_of(plan)
    count = 1 + (size + 16 * rows) // buckets.BUCKET_BYTES
    values = _Values(Schema(plan.schema[name] for name in keys), column)
    cuts = _Cuts.of(plan, values, count, rows)
    sent = buckets.scattered(plan, partial(cuts.route, values), count, values.schema)
    straddling = _straddling(sent, values, cuts)
    schema = Schema([*values.keys.values(), *(replace(_VALUE, name=name) for name in shares)])
    works = [partial(_picked, values.keys, shares, own) for own in straddling]
    result = exchange.worked(sent, works)
    return replace(result, source=replace(result.source, schema=schema), schema=schema)


@dataclass(frozen=True)
class _Values:
    keys: Schema
    column: str

    @property
    def schema(self) -> Schema:
        return Schema([*self.keys.values(), _VALUE])

    def present(self, block: Block) -> Block:
        numbers = arrays.floats(block[self.column])
        block = block.only(self.keys.names)
        block.columns[_VALUE.name] = arrays.wrap(numbers)
        return block.take(np.flatnonzero(numbers == numbers)) if arrays.has_nan(numbers) else block

    def hashes(self, block: Block) -> Hashes:
        keys = [comparable(block[name]) for name in self.keys]
        return hashing.of_keys(keys) if keys else np.zeros(len(block), np.uint64)

    def groups(self, block: Block) -> Groups:
        return grouped([block[name] for name in self.keys], len(block))


@dataclass(frozen=True)
class _Cuts:
    """The places, in order, at which one bucket ends and the next begins."""

    hashes: Hashes
    values: Floats

    @classmethod
    def of(cls, plan: Plan, values: _Values, count: int, rows: int) -> "_Cuts":
        if count == 1:
            return cls(np.empty(0, np.uint64), np.empty(0))
        draw = partial(_drawn, values, exchange.SAMPLES_PER_BUCKET * count / rows)
        sample = block_of(
            collect(derived(exchange.with_places(plan), Schema([_HASH, _VALUE]), draw))
        )
        hashes, numbers = arrays.view(sample[_HASH.name]), arrays.view(sample[_VALUE.name])
        order = np.lexsort([numbers, hashes])
        cuts = order[np.arange(1, count) * len(order) // count] if len(order) else order
        return cls(hashes[cuts], numbers[cuts])

    def route(self, values: _Values, block: Block) -> Iterator[tuple[pa.Table, Ints]]:
        block = values.present(block)
        hashes, numbers = values.hashes(block), arrays.view(block[_VALUE.name])
        targets = self.hashes.searchsorted(hashes)
        cut = (
            np.flatnonzero(self.hashes.take(targets, mode="clip") == hashes)
            if len(self.hashes)
            else targets[:0]
        )
        for first in np.flatnonzero(np.bincount(targets[cut])).tolist()[::-1]:
            rows, own = cut[targets[cut] == first], self.values[self.hashes == self.hashes[first]]
            # A value that equals several cuts is dealt out among their buckets.
            low, high = (own.searchsorted(numbers[rows], side) for side in ("left", "right"))
            targets[rows] += low + rows % (high - low + 1)
        yield table_of(block.columns, values.schema, len(self.hashes) + 1), targets


def _drawn(values: _Values, share: float, block: Block) -> Iterator[pa.Table]:
    block = values.present(exchange.some_rows(block, exchange.ROW.name, share))
    yield pa.table({_HASH.name: arrays.wrap(values.hashes(block)), _VALUE.name: block[_VALUE.name]})


@dataclass(frozen=True)
class _Straddling:
    """A bucket's groups that may go on in others."""

    keys: pa.Table
    before: Ints
    totals: Ints


def _straddling(sent: Plan, values: _Values, cuts: _Cuts) -> list[_Straddling]:
    graph, runs = Graph(), [[piece] for piece in sent.source.pieces]
    tasks = graph.over("count", partial(_cut_groups, values, cuts), sent, runs)
    found = graph.compute(tasks, "Ranking")
    rows = block_of(*found)
    groups, counts = values.groups(rows), arrays.view(rows[_COUNT])
    before, totals = np.zeros(len(rows), np.int64), np.zeros(len(groups), np.int64)
    for row, group in enumerate(groups.of_rows.tolist()):
        before[row] = totals[group]
        totals[group] += counts[row]
    ends = np.cumsum([len(own) for own in found[:-1]], dtype=np.int64)
    parts = zip(found, np.split(before, ends), np.split(totals[groups.of_rows], ends), strict=True)
    return [_Straddling(*part) for part in parts]


def _cut_groups(values: _Values, cuts: _Cuts, _: int, pieces: list[Piece]) -> pa.Table:
    (bucket,) = pieces
    assert isinstance(bucket, buckets.Bucket)
    rows = block_of(*bucket.fragments() or [exchange.no_rows(values.schema)])
    groups = values.groups(rows)
    heads = rows.only(values.keys.names).take(groups.firsts[: len(rows)])
    cut = np.flatnonzero(np.isin(values.hashes(heads), cuts.hashes))
    counts = {_COUNT: arrays.wrap(np.bincount(groups.of_rows)[cut])}
    schema = Schema([*values.keys.values(), Column(_COUNT, pa.int64(), "numeric")])
    return table_of(heads.take(cut).columns | counts, schema)


def _picked(
    keys: Schema,
    shares: Mapping[str, float],
    straddling: _Straddling,
    fragments: list[pa.Table],
    _: Sequence[str],
) -> Iterator[pa.Table]:
    rows = block_of(*fragments)
    groups = grouped([rows[name] for name in keys], len(rows))
    numbers = arrays.view(rows[_VALUE.name])
    by_value = np.argsort(numbers)
    by_group, bounds = sorted_by_group(groups.of_rows[by_value].astype(np.int64), len(groups))
    counts = np.diff(bounds)
    before, totals = np.zeros_like(counts), counts.copy()
    heads = rows.only(keys.names).take(groups.firsts)
    known = block_of(table_of(heads.columns, keys), straddling.keys.select(keys.names))
    own = grouped(list(known.columns.values()), len(groups) + len(straddling.before)).of_rows[
        len(groups) :
    ]
    before[own], totals[own] = straddling.before, straddling.totals
    named = {name: exchange.as_declared(heads[name], column) for name, column in keys.items()}
    for rounded in (np.floor, np.ceil):
        picks = {}
        for name, share in shares.items():
            nth = rounded(rank_of(share, totals)).astype(np.int64) - before
            at = by_value[by_group.take(bounds[:-1] + nth, mode="clip")]
            picks[name] = arrays.wrap(numbers[at], arrays.bitmap((nth >= 0) & (nth < counts)))
        yield pa.table(named | picks)
