"""Distinct values and distinct rows: counted exactly while they are few, and then estimated."""

import math
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scaleprep import arrays, hashing
from scaleprep.block import Block
from scaleprep.kernels import Bytes, Ints
from scaleprep.kernels import frequencies as k
from scaleprep.kernels.hashes import Codes, Hashes
from scaleprep.schema import is_bytes, is_list, is_text, kind_of, value_type
from scaleprep.summaries.base import ColumnSummary, Summary
from scaleprep.summaries.counts import commonest_first
from scaleprep.summaries.sketch import EXACT_VALUES

EXACT_TEXTS = 1 << 17
EXACT_ROWS = 1 << 17
STANDARD_ERRORS = 5
"""How far a stated bound lies from its estimate. It fails less than once in a million."""
_MOST_TEXT_BYTES = 16 << 20
_NO_COUNTS, _NO_HASHES = np.empty(0, np.int64), np.empty(0, np.uint64)
_ALL_VALID = np.empty(0, np.uint8)


def is_hashable(stored: pa.DataType) -> bool:
    return kind_of(value_type(stored)) != "other" or is_bytes(value_type(stored))


def _is_spelt(stored: pa.DataType) -> bool:
    if pa.types.is_primitive(stored):  # Which is far quicker to ask, and is asked of every block.
        return False
    return bool(is_text(stored) or is_bytes(stored) or pa.types.is_decimal(stored))


def _words(values: pa.Array) -> tuple[Ints, Bytes, bool]:
    """A column as the kernels take it. It must be of one type in all its blocks."""
    if is_list(values.type):
        return _of_lists(values), arrays.validity_bytes(values), False
    if _is_spelt(values.type):
        return hashing.of_keys([values]).view(np.int64), arrays.validity_bytes(values), False
    values = arrays.as_numbers(values)
    numbers = arrays.view(values)
    return arrays.bit_patterns(numbers), arrays.validity_bytes(values), numbers.dtype.kind == "f"


def _fold(values: pa.Array, hashes: Hashes) -> None:
    if pa.types.is_dictionary(values.type) and _is_spelt(values.type.value_type):
        table = np.append(_words(values.dictionary)[0], k.NO_VALUE)
        if values.dictionary.null_count:
            table[:-1][arrays.flags(values.dictionary.is_null())] = k.NO_VALUE
        k.fold_codes(_codes(values), arrays.validity_bytes(values.indices), table, hashes)
    else:
        k.fold_words(*_words(values), hashes)


def _codes(cells: pa.DictionaryArray) -> Codes:
    return arrays.view(cells.indices).astype(np.int32, copy=False)


def _of_lists(lists: pa.Array) -> Ints:
    """A basket is the sum of its items' hashes, so their order does not count."""
    ends = np.cumsum(arrays.floats(pc.list_value_length(lists), 0).astype(np.int64))
    sums = np.append(np.uint64(0), hashing.of_keys([lists.flatten()]).cumsum())
    return np.asarray(np.diff(sums[np.append(0, ends)]).view(np.int64))


@dataclass(frozen=True)
class Variety:
    """What a column holds. In a column of lists, the values are the items."""

    rows: int
    missing: int
    distinct: int
    values: pa.Array | None
    """Every distinct value, or None if `distinct` is an estimate. Numbers rise."""
    counts: Ints
    lengths: tuple[int, int, int] | None
    """The least, the greatest and the total length of text or lists."""

    @property
    def present(self) -> int:
        return self.rows - self.missing

    def commonest(self, most: int, least: int = 1) -> tuple[pa.Array, Ints]:
        """So many values that occur `least` times or more. Of tied ones the lesser come first."""
        assert self.values is not None
        if self.counts.max(initial=0) < least:
            return self.values[:0], self.counts[:0]
        place = max(self.distinct - most, 0)
        chosen = np.flatnonzero(self.counts >= max(np.partition(self.counts, place)[place], least))
        values, counts = commonest_first(self.values.take(arrays.wrap(chosen)), self.counts[chosen])
        return values[:most], counts[:most]


@dataclass
class _Seen:
    """The values with their words and counts or, once they are too many, only registers."""

    rows: int = 0
    missing: int = 0
    lengths: tuple[int, int, int] | None = None
    held: int = 0
    text_bytes: int = 0
    values: list[pa.Array] = field(default_factory=list)
    words: Ints = field(default_factory=lambda: _NO_COUNTS)
    counts: Ints = field(default_factory=lambda: _NO_COUNTS)
    slots: Codes | None = None
    registers: Bytes | None = None


@dataclass(frozen=True)
class Distinct(ColumnSummary[_Seen, Variety]):
    """Each value's count up to `capacity` values or 16 MB of text, which is told apart by hashes.

    Beyond that it is a HyperLogLog with a standard error of 0.41%. Unlike `Counts`, it gives one
    result however the rows fall into blocks.
    """

    capacity: int = EXACT_VALUES

    @property
    def size(self) -> int:  # type: ignore[override]
        return 32 * self.capacity

    def empty(self) -> _Seen:
        return _Seen()

    def update(self, state: _Seen, block: Block) -> _Seen:
        cells = block[self.column]
        lists = is_list(cells.type)
        values, weights = _weighted(cells.flatten() if lists else cells)
        missing = self._add(state, _words(values), weights, values)
        state.rows += len(cells)
        if lists:
            state.missing += cells.null_count
            lengths = _lengths(pc.list_value_length(cells).drop_null(), _NO_COUNTS)
        else:
            state.missing += len(cells) - int(
                weights.sum() if len(weights) else len(values) - missing
            )
            text = _is_spelt(values.type) and is_text(values.type)
            lengths = _lengths(pc.utf8_length(values).drop_null(), weights) if text else None
        state.lengths = _both(state.lengths, lengths)
        return state

    def _add(
        self, state: _Seen, words: tuple[Ints, Bytes, bool], weights: Ints, values: pa.Array
    ) -> int:
        """Returns how many of the values are missing."""
        missing = 0
        if state.registers is None and len(values):
            self._make_room(state, state.held + len(values))
            assert state.slots is not None
            firsts, missing = k.count_words(
                *words, weights, state.slots, state.words, state.counts, state.held
            )
            state.held += len(firsts)
            if len(firsts) and state.held <= self.capacity:
                new = arrays.canonical(values.take(arrays.wrap(firsts)))
                if is_text(new.type) or new.type in (pa.binary(), pa.large_binary()):
                    new = new.cast(pa.large_string() if is_text(new.type) else pa.large_binary())
                    state.text_bytes += pc.sum(pc.binary_length(new)).as_py()
                state.values.append(new)
            if state.held > self.capacity or state.text_bytes > _MOST_TEXT_BYTES:
                _give_up_values(state)
        return missing if state.registers is None else k.raise_registers(*words, state.registers)

    def _make_room(self, state: _Seen, wanted: int) -> None:
        if min(wanted, self.capacity + 1) <= len(state.words):
            return
        room = min(max(wanted, 2 * len(state.words)), self.capacity + 1)
        held = (state.words[: state.held], _ALL_VALID, False, state.counts[: state.held])
        state.words, state.counts = np.empty(room, np.int64), np.zeros(room, np.int64)
        state.slots = np.full(1 << (3 * room // 2).bit_length(), -1, np.int32)
        k.count_words(*held, state.slots, state.words, state.counts, 0)

    def pack(self, state: _Seen) -> _Seen:
        words, counts = state.words[: state.held].copy(), state.counts[: state.held].copy()
        values = [pa.concat_arrays(state.values)] if state.values else []
        return replace(state, values=values, words=words, counts=counts, slots=None)

    def merge(self, left: _Seen, right: _Seen) -> _Seen:
        lengths = _both(left.lengths, right.lengths)
        state = _Seen(left.rows + right.rows, left.missing + right.missing, lengths)
        for side in (left, right):
            if side.registers is not None:
                _give_up_values(state)
                assert state.registers is not None
                np.maximum(state.registers, side.registers, out=state.registers)
            elif side.held:
                self._add(state, (side.words, _ALL_VALID, False), side.counts, side.values[0])
        return self.pack(state)

    def finish(self, state: _Seen) -> Variety:
        figures = (state.rows, state.missing)
        if state.registers is not None:
            return Variety(*figures, _estimate(state.registers), None, _NO_COUNTS, state.lengths)
        order = np.argsort(state.words)
        values = state.values[0].take(arrays.wrap(order)) if state.held else pa.nulls(0)
        return Variety(*figures, state.held, values, state.counts[order], state.lengths)


def _weighted(cells: pa.Array) -> tuple[pa.Array, Ints]:
    """The values that a dictionary uses and their counts, or else the cells and no counts."""
    if not pa.types.is_dictionary(cells.type):
        return getattr(cells, "storage", cells), _NO_COUNTS
    known = cells.dictionary
    counts = k.count_codes(_codes(cells), arrays.validity_bytes(cells.indices), len(known))
    if known.null_count or pa.types.is_floating(known.type):
        counts[arrays.flags(arrays.is_missing(known))] = 0
    if counts.all():
        return known, counts
    used = np.flatnonzero(counts > 0)
    return known.take(arrays.wrap(used)), counts[used]


def _lengths(lengths: pa.Array, weights: Ints) -> tuple[int, int, int] | None:
    if not len(each := arrays.view(lengths)):
        return None
    total = each @ weights if len(weights) else each.sum(dtype=np.int64)
    return int(each.min()), int(each.max()), int(total)


def _both(
    left: tuple[int, int, int] | None, right: tuple[int, int, int] | None
) -> tuple[int, int, int] | None:
    if left is None or right is None:
        return left or right
    return min(left[0], right[0]), max(left[1], right[1]), left[2] + right[2]


def _give_up_values(state: _Seen) -> None:
    if state.registers is None:
        state.registers = np.zeros(1 << k.REGISTER_BITS, np.uint8)
        k.raise_registers(state.words[: state.held], _ALL_VALID, False, state.registers)
        state.values, state.words, state.counts, state.slots = [], _NO_COUNTS, _NO_COUNTS, None
        state.held = state.text_bytes = 0


def _estimate(registers: Bytes) -> int:
    """Ertl's estimator, which needs no correction for small counts."""
    shares = np.bincount(registers) / len(registers)
    doublings = 2.0 ** np.arange(40)
    of_empty = shares[0] + shares[0] ** (2 * doublings) @ doublings
    total = of_empty + shares[1:] @ 0.5 ** np.arange(1, len(shares))
    return round(float(len(registers) / (2 * math.log(2) * total)))


@dataclass(frozen=True)
class Repeats:
    """How many rows repeat an earlier one, and bounds on that."""

    count: int
    at_least: int
    at_most: int


@dataclass
class _Least:
    rows: int
    hashes: Hashes
    counts: Ints
    unsorted: list[Hashes]


@dataclass(frozen=True)
class RepeatedRows(Summary[_Least, Repeats]):
    """Counts of the rows with the least hashes. All copies of a row are among them, or none is."""

    names: tuple[str, ...]
    capacity: int = EXACT_ROWS

    @property
    def size(self) -> int:  # type: ignore[override]
        return 16 * self.capacity

    @property
    def columns(self) -> tuple[str, ...]:
        return self.names

    def empty(self) -> _Least:
        return _Least(0, _NO_HASHES, _NO_COUNTS, [])

    def update(self, state: _Least, block: Block) -> _Least:
        hashes = np.zeros(len(block), np.uint64)
        for name in self.names:
            _fold(block[name], hashes)
        hashes = hashing.remixed(hashes, 0)
        full = len(state.hashes) > self.capacity
        state.unsorted.append(hashes[hashes <= state.hashes[-1]] if full else hashes)
        state.rows += len(block)
        return self.pack(state) if sum(map(len, state.unsorted)) > 2 * self.capacity else state

    def pack(self, state: _Least) -> _Least:
        hashes = np.concatenate([_NO_HASHES, *state.unsorted])
        hashes.sort()
        return self.merge(state, _Least(0, hashes, _NO_COUNTS, []))

    def merge(self, left: _Least, right: _Least) -> _Least:
        sides = (left.hashes, left.counts, right.hashes, right.counts)
        return _Least(left.rows + right.rows, *k.merge_least(*sides, self.capacity + 1), [])

    def finish(self, state: _Least) -> Repeats:
        seen = int(state.counts.sum()) - len(state.counts)
        if seen + len(state.counts) == state.rows:
            return Repeats(seen, seen, seen)
        share = float(state.hashes[-1]) / 2.0**64
        distinct = self.capacity / share
        margin = STANDARD_ERRORS * math.sqrt(distinct * (1 - share) / share) + 2 * STANDARD_ERRORS
        least = max(seen, math.floor(state.rows - distinct - margin))
        most = min(state.rows - len(state.counts), math.ceil(state.rows - distinct + margin))
        # Scaling up what was seen is the finer estimate, unless a few rows have most of the copies.
        count = seen / share if least <= seen / share <= most else state.rows - distinct
        return Repeats(min(max(round(count), least), max(least, most)), least, max(least, most))
