"""Joining two large tables, a bucket of each at a time.

A key that would overfill a bucket gets a grid of its own: each of its left rows goes to one row of
the grid and each right row to one column, so that every pair meets once.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from scaleprep import arrays, hashing
from scaleprep.block import Block
from scaleprep.engine import buckets, scheduler
from scaleprep.engine.derived import derived
from scaleprep.engine.graphs import collect
from scaleprep.engine.plan import Plan
from scaleprep.kernels import Floats, Ints
from scaleprep.kernels.hashes import Hashes, mixed
from scaleprep.relational import exchange
from scaleprep.relational.beside import beside
from scaleprep.relational.exchange import ROW, SAMPLES_PER_BUCKET, block_of, rows_per_bucket
from scaleprep.relational.keys import Index, comparable, incomplete
from scaleprep.relational.sides import How, Key, growth, optional
from scaleprep.schema import Column, Schema

_RIGHT_ROW = Column("\0right row", pa.int64(), "numeric")
_COPIED = "\0copied"
"""Flags a row that meets only some of its matches in each bucket."""
_SAMPLED = "sampled"
_COMMON_SAMPLES = 16


@dataclass(frozen=True)
class _Side:
    axis: int
    """0 for the left, and 1 for the right."""
    keys: Sequence[Key]
    schema: Schema
    rows: int
    size: int

    @property
    def place(self) -> str:
        return (ROW, _RIGHT_ROW)[self.axis].name

    @property
    def names(self) -> list[str]:
        return [(key.left, key.right)[self.axis] for key in self.keys]

    @property
    def row_bytes(self) -> float:
        return self.size / max(self.rows, 1)

    def values(self, block: Block) -> list[pa.Array]:
        pairs = zip(self.keys, self.names, strict=True)
        return [comparable(key.values(block[name])) for key, name in pairs]

    def sample(self, plan: Plan) -> tuple[Hashes, Ints]:
        """The hashes of the common keys, and how many buckets each would fill."""
        schema = Schema([Column(_SAMPLED, pa.uint64(), "numeric")])
        share = SAMPLES_PER_BUCKET / rows_per_bucket(self.row_bytes)
        sample = derived(plan.select([*self.names, self.place]), schema, partial(self._some, share))
        hashes = arrays.view(block_of(collect(sample))[_SAMPLED])
        hashes, counts = np.unique(hashes, return_counts=True)
        common = counts >= _COMMON_SAMPLES
        return hashes[common], -(-counts[common] // SAMPLES_PER_BUCKET)

    def _some(self, share: float, block: Block) -> Iterator[pa.Table]:
        keys = self.values(exchange.some_rows(block, self.place, share))
        yield pa.table({_SAMPLED: arrays.wrap(hashing.of_keys(keys)[~incomplete(keys)])})


class _Grids:
    def __init__(self, ordinary: int, samples: Sequence[tuple[Hashes, Ints]]) -> None:
        self.ordinary, self.common = ordinary, hashing.Numbering()
        codes = [self.common.add(hashes)[0] for hashes, _ in samples]
        # The last place is for the ordinary keys, whose code is -1.
        self.shapes = np.ones((2, self.common.count + 1), np.int64)
        for axis, (_, ways) in enumerate(samples):
            self.shapes[axis, codes[axis]] = ways
        cells = self.shapes.prod(axis=0)
        self.starts = ordinary + np.cumsum(cells) - cells
        self.count = int(self.starts[-1])

    def route(self, side: _Side, block: Block) -> Iterator[tuple[pa.Table, Ints]]:
        keys, places = side.values(block), arrays.view(block[side.place])
        hashes, lone = hashing.of_keys(keys), incomplete(keys)
        hashes[lone] = mixed(places[lone], 0)
        rows = exchange.table_of(block.columns, side.schema, self.count)
        if not self.common.count:
            rows = rows.append_column(_COPIED, arrays.wrap(np.zeros(len(block), bool)))
            yield rows, buckets.bucket_of(hashes, self.ordinary)
            return
        codes = self.common.find(hashes)
        ways, copies = self.shapes[side.axis, codes], self.shapes[1 - side.axis, codes]
        firsts = np.where(codes < 0, buckets.bucket_of(hashes, self.ordinary), self.starts[codes])
        own = (mixed(places, 1) >> 1).view(np.int64) % ways
        rows = rows.append_column(_COPIED, arrays.wrap(copies > 1))
        for copy in range(int(copies.max())):
            cells = firsts + (copy * ways + own if side.axis else own * copies + copy)
            sent = copies > copy
            yield (rows.filter(arrays.wrap(sent)), cells[sent]) if copy else (rows, cells)


@dataclass(frozen=True)
class _Matching:
    left: _Side
    right: _Side
    names: Mapping[str, str]
    many: bool
    keeps_unmatched: bool

    @property
    def step(self) -> int:
        return rows_per_bucket(self.left.row_bytes + self.right.row_bytes)

    def __call__(self, fragments: list[pa.Table], wanted: Sequence[str]) -> Iterator[pa.Table]:
        left, right = (self._rows(side, fragments) for side in (self.left, self.right))
        if not len(left):
            return
        index, keys = Index(self.right.values(right)), self.left.values(left)
        groups, copied = index.find(keys), arrays.flags(left[_COPIED])
        repeated = copied | (index.sizes(groups) > 1) if index.repeats else copied
        if not self.many and repeated.any():
            raise growth(keys, self.right.names, int(repeated.argmax()))
        names = {_RIGHT_ROW.name: _RIGHT_ROW.name, **self.names}
        added = {new: right[old] for old, new in names.items() if new in wanted}
        left = left.only([name for name in left.columns if name in wanted and name not in added])
        for ours, theirs in index.pairs(groups, ~copied & self.keeps_unmatched, self.step):
            columns = {name: values.take(theirs) for name, values in added.items()}
            yield pa.table(left.take(ours).columns | columns)

    @staticmethod
    def _rows(side: _Side, fragments: list[pa.Table]) -> Block:
        own = [rows for rows in fragments if side.place in rows.column_names]
        return block_of(*own or [exchange.no_rows(side.schema)])


def _matched(
    left: Plan,
    right: Plan,
    keys: Sequence[Key],
    names: Mapping[str, str],
    many: bool = False,
    keeps_unmatched: bool = False,
) -> tuple[Plan, _Matching]:
    """The pairs of rows in no order, with both places. Both sides are placed."""
    right = right.select(dict.fromkeys([*(key.right for key in keys), *names]))
    plans = [exchange.with_places(left), exchange.with_places(right, _RIGHT_ROW)]
    sides = [_Side(axis, keys, p.schema, *buckets.size_of(p)) for axis, p in enumerate(plans)]
    pairs = list(zip(plans, sides, strict=True))
    # Matching holds a bucket several times over, so buckets shrink with the memory budget.
    bucket_bytes = min(buckets.BUCKET_BYTES, 2 * scheduler.block_size())
    ordinary = 1 + sum(side.size for side in sides) // bucket_bytes
    grids = _Grids(ordinary, [side.sample(plan) for plan, side in pairs])
    added = (optional(right.schema[old], new) for old, new in names.items())
    sent = buckets.scattered_together(
        [(plan, partial(grids.route, side)) for plan, side in pairs],
        grids.count,
        Schema([*plans[0].schema.values(), *added, _RIGHT_ROW]),
    )
    matching = _Matching(sides[0], sides[1], names, many, keeps_unmatched)
    return exchange.worked(sent, matching), matching


def looked_up(left: Plan, right: Plan, keys: Sequence[Key], names: Mapping[str, str]) -> Plan:
    """The left table with `FOUND` and the columns of each row's one match. Only its keys move."""
    left = exchange.placed(left)
    matched, matching = _matched(left.select(key.left for key in keys), right, keys, names)
    return beside(left, matched.select([ROW.name, *names.values()]), matching.right.row_bytes)


def paired(
    left: Plan, right: Plan, keys: Sequence[Key], names: Mapping[str, str], how: How
) -> Plan:
    """The join, with a left row for each of its matches."""
    right = exchange.placed(right)
    matched, matching = _matched(left, right, keys, names, True, how == "left")
    order, others = [ROW.name, _RIGHT_ROW.name], exchange.extent(right)
    schema = matched.select([*left.schema, *names.values()]).schema
    edges = _sampled_edges(matched, matching.step, others)
    result = exchange.in_order(matched, schema, edges, order, others)
    return replace(result, block_rows=left.block_rows)


def _sampled_edges(matched: Plan, step: int, right_rows: int) -> Floats:
    """Where rows repeat, only a sample of the pairs shows how to divide them evenly."""
    share = min(1, SAMPLES_PER_BUCKET / step)
    schema = Schema([Column(_SAMPLED, pa.float64(), "numeric")])
    places = matched.select([ROW.name, _RIGHT_ROW.name])
    sample = collect(derived(places, schema, partial(_some_places, share, right_rows)))
    every = round(step * share)
    return np.sort(arrays.view(block_of(sample)[_SAMPLED]))[every::every]


def _some_places(share: float, right_rows: int, block: Block) -> Iterator[pa.Table]:
    order = [ROW.name, _RIGHT_ROW.name]
    pairs = hashing.of_keys([block[name] for name in order]).view(np.int64)
    places = exchange.place_of(block, order, right_rows)
    yield pa.table({_SAMPLED: arrays.wrap(places[hashing.uniform(pairs, 0) < share])})
