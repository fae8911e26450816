"""Finding rows with equal keys, exactly."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from scaleprep import arrays, hashing
from scaleprep.kernels import Ints
from scaleprep.kernels.folds import renumbered, sorted_by_group
from scaleprep.kernels.hashes import Codes, Hashes, mixed, number_words
from scaleprep.schema import value_type

Keys = Sequence[pa.Array]
Flags = NDArray[np.bool_]
_CODES_PER_ROW = 4
"""Up to here, a table with a place for every code is faster than hashing."""


@dataclass(frozen=True)
class Groups:
    """Numbered as they appear."""

    of_rows: Codes
    firsts: Ints
    """The first row of each."""

    def __len__(self) -> int:
        return len(self.firsts)


def comparable(values: pa.Array) -> pa.Array:
    """Values that can be hashed and compared. Nested ones are spelt out, which is slow."""
    values = getattr(values, "storage", values)
    if pa.types.is_nested(values.type) or pa.types.is_interval(values.type):
        return arrays.strings([repr(value) for value in values.to_pylist()])
    return values


def absent(values: pa.Array) -> Flags:
    if pa.types.is_floating(value_type(values.type)):
        flags: Flags = np.isnan(arrays.floats(values))
        return flags
    if pa.types.is_dictionary(values.type) and values.dictionary.null_count:
        values = arrays.decoded(values)
    return arrays.flags(values.is_null()) if values.null_count else np.zeros(len(values), bool)


def incomplete(keys: Keys) -> Flags:
    flags: Flags = np.logical_or.reduce([absent(values) for values in keys])
    return flags


def or_null(rows: Ints | Codes) -> pa.Array:
    """Positions to take, with null for -1."""
    return arrays.wrap(rows, arrays.bitmap(rows >= 0) if rows.min(initial=0) < 0 else None)


def _fits_a_word(values: pa.Array) -> bool:
    return bool(pa.types.is_primitive(values.type))


def _words(values: pa.Array) -> Ints:
    """Equal just if the values are. Those of missing values may be anything."""
    numbers = arrays.view(values)
    with np.errstate(invalid="ignore"):
        return arrays.bit_patterns(numbers + 0.0 if numbers.dtype.kind == "f" else numbers)


def _scrambled(words: Ints) -> Hashes:
    """No two words have the same hash."""
    return mixed(words, 0)


def _numbered(codes: Ints, bound: int) -> Groups:
    if bound <= _CODES_PER_ROW * len(codes):
        return Groups(*renumbered(codes, bound))
    return Groups(*number_words(codes))


def _codes(values: pa.Array) -> tuple[arrays.Numbers, int]:
    """A code for each value, and how many there may be. The last is for missing values."""
    values = comparable(values)
    if pa.types.is_dictionary(values.type) and 0 < len(values.dictionary) <= 2 * len(values):
        table, bound = _codes(values.dictionary)
        codes = arrays.view(values.indices)
        if not np.array_equal(table, np.arange(len(table))):
            codes = table.take(codes, mode="clip")
        gaps = values.indices
    elif _fits_a_word(values := arrays.decoded(values)) or values.null_count == len(values):
        words = _words(values) if _fits_a_word(values) else np.zeros(len(values), np.int64)
        least, gaps = int(words.min()), values
        if (bound := int(words.max()) - least + 2) <= _CODES_PER_ROW * len(values):
            codes = words - least
        else:
            groups = _numbered(words, bound)
            codes, bound = groups.of_rows, len(groups) + 1
    else:
        encoded = arrays.canonical(values).dictionary_encode()
        codes, gaps = arrays.view(encoded.indices), encoded.indices
        bound = len(encoded.dictionary) + 1
    missing = absent(gaps)
    return (np.where(missing, np.int64(bound - 1), codes) if missing.any() else codes), bound


def grouped(keys: Keys, rows: int) -> Groups:
    """Missing equals missing. With no keys there is one group, even of no rows."""
    if not keys or not rows:
        return Groups(np.zeros(rows, np.int32), np.zeros(0 if keys else 1, np.int64))
    first, bound = _codes(keys[0])
    codes = first.astype(np.int64)
    for at, values in enumerate(keys[1:], 1):
        # Numbering the pairs that occur keeps the codes in a word, and is cheap while they are few.
        cheap = at > 1 and rows // 16 < bound <= _CODES_PER_ROW * rows
        if cheap or (bound > rows // 2 and (at > 2 or bound * rows > 1 << 58)):
            groups = _numbered(codes, bound)
            if len(groups) > 0.75 * rows:
                return _split(groups, keys[at:])
            codes, bound = groups.of_rows.astype(np.int64), len(groups)
        own, width = _codes(values)
        codes *= width
        codes += own.astype(np.int64) if own.dtype == np.uint64 else own
        bound *= width
    return _numbered(codes, bound)


def _split(groups: Groups, keys: Keys) -> Groups:
    """Further keys need be read only in the rows that are not yet alone."""
    shared = np.flatnonzero(np.bincount(groups.of_rows)[groups.of_rows] > 1)
    rest = (values.take(arrays.wrap(shared)) for values in keys)
    finer = grouped([arrays.wrap(groups.of_rows[shared]), *rest], len(shared))
    leaders = np.arange(len(groups.of_rows))
    leaders[shared] = shared[finer.firsts][finer.of_rows]
    return _numbered(leaders, len(leaders))


class _ByWord:
    """Finds a key of one number or time, whose hash is its own."""

    def __init__(self, keys: Keys) -> None:
        self._numbering = hashing.Numbering()
        self.groups = Groups(*self._numbering.add(_scrambled(_words(keys[0]))))

    def find(self, keys: Keys) -> Ints:
        found = self._numbering.find(_scrambled(_words(keys[0]))).astype(np.int64)
        found[absent(keys[0])] = -1
        return found


class _ByHash:
    """A hash proposes, and the values themselves decide."""

    def __init__(self, keys: Keys) -> None:
        self.groups = grouped(keys, len(keys[0]))
        self._keys = [arrays.decoded(one.take(arrays.wrap(self.groups.firsts))) for one in keys]
        # Keys that share a hash go in later layers, of which there are almost never any.
        self._layers: list[tuple[hashing.Numbering, Ints]] = []
        hashes, waiting = hashing.of_keys(self._keys), np.arange(len(self.groups))
        while len(waiting):
            numbering = hashing.Numbering()
            _, new = numbering.add(hashes[waiting])
            self._layers.append((numbering, waiting[new]))
            waiting = np.delete(waiting, new)

    def find(self, keys: Keys) -> Ints:
        keys, places = hashing.distinct_keys(keys)
        found, hashes = np.full(len(keys[0]), -1), hashing.of_keys(keys)
        for numbering, groups in self._layers:
            codes = numbering.find(hashes)
            rows = np.flatnonzero(codes >= 0)
            proposed = groups[codes[rows]]
            same = self._equal(keys, arrays.wrap(rows), arrays.wrap(proposed))
            found[rows[same]] = proposed[same]
        return found if places is None else found.take(places)

    def _equal(self, keys: Keys, rows: pa.Array, groups: pa.Array) -> Flags:
        same = np.ones(len(rows), bool)
        for ours, theirs in zip(keys, self._keys, strict=True):
            a = arrays.canonical(arrays.decoded(ours.take(rows)))
            if not a.equals(b := arrays.canonical(theirs.take(groups))):
                same &= arrays.flags(pc.and_kleene(pc.equal(a, b), a.is_valid()))
        return same


class Index:
    """A table's rows by key. A key with a missing part matches nothing."""

    def __init__(self, keys: Keys) -> None:
        keys = [comparable(values) for values in keys]
        rows = np.flatnonzero(~incomplete(keys))
        if len(rows) < len(keys[0]):
            keys = [values.take(arrays.wrap(rows)) for values in keys]
        self._finder = (_ByWord if len(keys) == 1 and _fits_a_word(keys[0]) else _ByHash)(keys)
        groups = self._finder.groups
        self.repeats = len(groups) < len(rows)
        # Group -1 is empty, and starts at a last row of -1.
        if self.repeats:
            order, self._starts = sorted_by_group(groups.of_rows.astype(np.int64), len(groups))
            rows = rows[order]
        self._rows = np.append(rows, -1)

    def find(self, keys: Keys) -> Ints:
        """Each key's group, or -1."""
        return self._finder.find([comparable(values) for values in keys])

    def sizes(self, groups: Ints) -> Ints:
        if not self.repeats:
            return (groups >= 0).astype(np.int64)
        sizes: Ints = np.maximum(self._starts[groups + 1] - self._starts[groups], 0)
        return sizes

    def first_rows(self, groups: Ints) -> pa.Array:
        """The first row of each group, and null for no group."""
        return self._nth_rows(groups, 0)

    def pairs(self, groups: Ints, unmatched: Flags, step: int) -> Iterator[tuple[Ints, pa.Array]]:
        """Each asking row with each row of its group, or with null if flagged, a step at a time."""
        if not self.repeats:
            asking = np.flatnonzero((groups >= 0) | unmatched)
            for start in range(0, len(asking), step):
                yield (some := asking[start : start + step]), self.first_rows(groups[some])
            return
        counts = np.maximum(self.sizes(groups), unmatched)
        ends, total = np.cumsum(counts), int(counts.sum())
        for start in range(0, total, step):
            places = np.arange(start, min(start + step, total))
            asking = ends.searchsorted(places, "right")
            yield asking, self._nth_rows(groups[asking], places - ends[asking] + counts[asking])

    def _nth_rows(self, groups: Ints, nth: Ints | int) -> pa.Array:
        return or_null(self._rows[self._starts[groups] + nth if self.repeats else groups])
