"""The pass over every row: summaries of each column, repeated rows, and a sample."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scaleprep import arrays, hashing
from scaleprep.arrays import Numbers
from scaleprep.block import Block
from scaleprep.config import MB
from scaleprep.engine.numbering import numbered, spans_of
from scaleprep.engine.plan import Plan
from scaleprep.engine.planner import learn
from scaleprep.formats.conform import conformed
from scaleprep.formats.memory import whole
from scaleprep.kernels import Ints
from scaleprep.kernels.hashes import mixed
from scaleprep.learners.quantiles import allowed_error, ranks_of, values_at
from scaleprep.schema import Column, is_list, is_text, kind_of, value_type
from scaleprep.summaries import Learner, Measures, Missing, Moments, Ranks, Sketch, together
from scaleprep.summaries.base import answered, asking
from scaleprep.summaries.counts import commonest_first
from scaleprep.summaries.distinct import (
    EXACT_ROWS,
    EXACT_TEXTS,
    STANDARD_ERRORS,
    Distinct,
    RepeatedRows,
    Repeats,
    Variety,
    is_hashable,
)
from scaleprep.summaries.draws import Reservoir
from scaleprep.summaries.sketch import EXACT_VALUES

SHARES = (0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99)
MOST_COMMON = 10
_FEW_ROWS = 1 << 20
_SAMPLE_ROWS, _LEAST_SAMPLE_ROWS = 50_000, 1_000
_SAMPLE_CELLS, _SAMPLE_BYTES = 1_000_000, 64 * MB
_BLOCK_BYTES, _LEAST_BLOCK_ROWS = 4 * MB, 72_000
"""Less than usual, which leaves room for the many summaries."""
_WIDE = 500


@dataclass(frozen=True)
class Commonest:
    """The commonest values, and the least and the most that their counts can be."""

    values: pa.Array
    at_least: Ints
    at_most: Ints


@dataclass(frozen=True, eq=False)
class Surveyed:
    """All that the pass learned of one column."""

    column: Column
    rows: int
    missing: int
    variety: Variety | None = None
    """None for nested values, of which only the missing are counted."""
    measures: Measures | None = None
    estimate: Sketch | None = None
    """The ranks of a quantity whose values were too many to count."""
    quantiles: Numbers | None = None
    """At `SHARES` of the finite values, if there are any."""
    cells: pa.Array | None = None
    """Its values in the sample."""

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def present(self) -> int:
        return self.rows - self.missing

    @property
    def distinct(self) -> int:
        """An estimate is held to the number of values."""
        found = self.variety.distinct if self.variety else 0
        return found if is_list(self.column.type) else min(found, self.present)

    @property
    def is_exact(self) -> bool:
        """Whether every value's count is known."""
        return self.variety is not None and self.variety.values is not None

    @property
    def sketch(self) -> Sketch | None:
        """Exact ranks are made when needed, since a wide table's would take much memory."""
        variety = self.variety
        if self.measures is None or variety is None or variety.values is None:
            return self.estimate
        numbers, counts = arrays.view(variety.values), variety.counts
        if pa.types.is_decimal(variety.values.type):  # Which are in the order of their hashes.
            numbers, counts = np.sort(numbers), counts[np.argsort(numbers)]
        ranks = np.append(0, np.cumsum(counts))
        return Sketch(numbers, ranks[:-1], ranks[1:], variety.missing)

    @property
    def is_quantity(self) -> bool:
        return self.measures is not None and self.quantiles is not None

    @cached_property
    def commonest(self) -> Commonest:
        """Among many values, those that do not stand out are left out."""
        nothing = Commonest(pa.nulls(0), np.empty(0, np.int64), np.empty(0, np.int64))
        if self.variety is None or not self.distinct:
            return nothing
        if self.is_exact:
            least = 2 if self.distinct > MOST_COMMON else 1
            values, counts = self.variety.commonest(MOST_COMMON, least)
            return Commonest(values, counts, counts)
        assert self.cells is not None
        return nothing if is_list(self.column.type) else self._commonest_in_sample(self.cells)

    def _commonest_in_sample(self, cells: pa.Array) -> Commonest:
        size, cells = len(cells), arrays.canonical(cells).drop_null()
        hashes = hashing.of_keys([cells])
        ordered = np.sort(hashes)
        starts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
        counts = np.diff(starts, append=len(ordered))
        whole_table = size == self.rows
        chosen = np.flatnonzero(counts >= (2 if whole_table else STANDARD_ERRORS**2))
        chosen = chosen[np.argsort(-counts[chosen], kind="stable")[:MOST_COMMON]]
        firsts = np.array([(hashes == one).argmax() for one in ordered[starts[chosen]]], np.int64)
        values, counts = commonest_first(cells.take(arrays.wrap(firsts)), counts[chosen])
        if whole_table or not len(counts):
            return Commonest(values, counts, counts)
        # Wilson's interval.
        z2 = STANDARD_ERRORS**2
        margin = STANDARD_ERRORS * np.sqrt(counts * (1 - counts / size) + z2 / 4)
        low, high = ((counts + z2 / 2 + s * margin) * self.rows / (size + z2) for s in (-1, 1))
        low, high = np.maximum(low, counts), np.minimum(np.ceil(high), self.present)
        if (sketch := self.sketch) is not None:
            numbers = arrays.view(values)
            first, stop = (sketch.values.searchsorted(numbers, side) for side in ("left", "right"))
            upto, below = np.append(0, sketch.upto), np.append(sketch.below, sketch.count)
            low = np.maximum(low, upto[stop] - below[first])
            high = np.minimum(high, below[stop] - upto[first])
        return Commonest(values, low.astype(np.int64), np.maximum(low, high).astype(np.int64))


@dataclass(frozen=True)
class Survey:
    plan: Plan
    rows: int
    sample_rows: int
    columns: dict[str, Surveyed]
    repeats: Repeats

    @property
    def is_sampled(self) -> bool:
        return self.sample_rows < self.rows


@dataclass(frozen=True)
class _Sample(Reservoir):
    """The reservoir, spared from copying rows whose keys are too great to stay in it."""

    halvings: int = 0
    size: ClassVar[int] = 4 * MB

    def update(self, state: Any, block: Block) -> Any:
        if not self.halvings:
            return super().update(state, block)
        keys = mixed(block.ids, self.salt)
        chosen = np.flatnonzero(keys < np.uint64(1 << (64 - self.halvings)))
        rows = block.take(chosen).columns
        state.append((keys[chosen], pa.table({n: arrays.decoded(rows[n]) for n in self.names})))
        return self.pack(state) if len(state) > 64 else state


def survey(plan: Plan, sample_rows: int | None, seed: int) -> Survey:
    plan = numbered(plan)
    columns = list(plan.schema.values())
    names = tuple(column.name for column in columns if is_hashable(column.type))
    most_rows = max(sum(map(len, spans_of(plan))), 1)
    # A piece that has yet to be computed does not know its size.
    row_bytes = sum(piece.size for piece in plan.source.pieces if not piece.awaits) // most_rows + 1
    drawing = _sample_of(
        plan, names, most_rows, sample_rows or _sample_rows(names, row_bytes), seed
    )
    lean = replace(
        plan, block_rows=plan.block_rows or max(_BLOCK_BYTES // row_bytes, _LEAST_BLOCK_ROWS)
    )
    # A table that fits the sample can as well have all its values counted.
    exact = max(EXACT_VALUES, drawing.capacity * (most_rows <= drawing.capacity))
    grows = any(operation.repeats for operation in plan.operations)
    work: list[Learner[Any]] = [
        asking([RepeatedRows(names, _FEW_ROWS if most_rows <= _FEW_ROWS else EXACT_ROWS), drawing]),
        *(_of_column(column, exact, None if grows else most_rows) for column in columns),
    ]
    # A wide table is read in groups of columns anyway, and reading its whole rows takes much room.
    stages = [work[:1], work[1:]] if len(columns) > _WIDE else [work]
    (repeats, sample), *found = (one for stage in stages for one in _learned(lean, stage))
    cells = dict(zip(sample.column_names, map(whole, sample.columns), strict=True))
    surveyed = {one.name: replace(one, cells=cells.get(one.name)) for one in found}
    rows = found[0].rows if found else 0
    return Survey(plan, rows, len(sample), surveyed, repeats if names else Repeats(0, 0, 0))


def _learned(plan: Plan, work: list[Learner[Any]]) -> list[Any]:
    found = learn(plan, together(work))
    # Arrow keeps what it freed, which NumPy cannot use.
    pa.default_memory_pool().release_unused()
    return found


def _sample_rows(names: tuple[str, ...], row_bytes: int) -> int:
    fitting = min(_SAMPLE_ROWS, _SAMPLE_CELLS // max(len(names), 1), _SAMPLE_BYTES // row_bytes)
    return max(fitting, _LEAST_SAMPLE_ROWS)


def _sample_of(plan: Plan, names: tuple[str, ...], rows: int, size: int, seed: int) -> _Sample:
    enough = size + 10 * math.isqrt(size) + 100
    filtered = any(operation.filters for operation in plan.operations)
    # Whole halvings keep the request the same, and so its stored results valid, as a table grows.
    halvings = 0 if filtered or not names else max(rows // enough, 1).bit_length() - 1
    return _Sample(names, size, hashing.salt(seed, "profile", plan.draws), halvings=halvings)


def _of_column(column: Column, exact: int, most_rows: int | None) -> Learner[Surveyed]:
    name, stored = column.name, value_type(column.type)
    if not is_hashable(stored):
        missing, rows = yield Missing(name)
        return Surveyed(column, rows, missing)
    distinct = Distinct(name, max(exact, EXACT_TEXTS * (is_text(stored) or is_list(stored))))
    if kind_of(stored) not in ("numeric", "time") or column.kind not in ("numeric", "time"):
        variety: Variety = yield distinct
        return Surveyed(column, variety.rows, variety.missing, variety)
    may_overflow = most_rows is None or most_rows > exact
    variety, measures, *ranked = yield [distinct, Moments(name), *[Ranks(name)] * may_overflow]
    estimate = ranked[0] if variety.values is None else None
    found = Surveyed(column, variety.rows, variety.missing, variety, measures, estimate)
    sketch, quantiles = found.sketch, None
    assert sketch is not None
    if finite := sketch.finite_ranks:
        ranks = ranks_of(SHARES, len(finite)) + finite[0] - 1
        quantiles = yield from values_at(name, sketch, ranks, allowed_error(len(finite)))
        quantiles = np.clip(quantiles, *sketch.finite_values[[0, -1]])
    return replace(found, quantiles=quantiles)


def parsed(one: Surveyed, column: Column) -> Surveyed:
    """The sample of a column of text, surveyed as the numbers or times that it holds."""
    assert one.cells is not None
    cells = conformed(one.cells, column)
    learner = _of_column(column, len(cells), len(cells))
    return replace(answered(learner, Block({one.name: cells}, range(len(cells)))), cells=cells)


def plain(values: pa.Array) -> list[Any]:
    """Values as JSON holds them. Those that it has no type for become text."""
    stored = values.type
    if pa.types.is_floating(stored):
        # By way of text, a 32-bit 0.1 stays 0.1.
        narrow = stored != pa.float64()
        numbers = arrays.view(values.cast(pa.string()).cast(pa.float64()) if narrow else values)
        return [one if math.isfinite(one) else str(one) for one in numbers.tolist()]
    if pa.types.is_duration(stored):
        return [f"{one} {stored.unit}" for one in arrays.view(values).tolist()]
    if kind_of(stored) == "time":
        texts = values.cast(pa.string())
        texts = pc.replace_substring_regex(texts, r"\.0+($|[Z+-])", r"\1")
        return [text.replace(" ", "T") for text in texts.to_pylist()]
    listed: list[Any] = values.to_pylist()
    return [one if isinstance(one, int | str) else _spelt(one) for one in listed]


def _spelt(value: object) -> str:
    return value.hex() if isinstance(value, bytes) else str(value)
