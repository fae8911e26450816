"""Finding rows with equal keys. A hash proposes, and the values themselves decide."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from scaleprep import arrays, hashing
from scaleprep.kernels import Ints

Keys = Sequence[pa.Array]
Flags = NDArray[np.bool_]


def comparable(values: pa.Array) -> pa.Array:
    """Values that can be hashed and compared. Nested ones are spelt out, which is slow."""
    values = getattr(values, "storage", values)
    if pa.types.is_nested(values.type) or pa.types.is_interval(values.type):
        return arrays.strings([repr(value) for value in values.to_pylist()])
    return values


def absent(values: pa.Array) -> Flags:
    if not values.null_count and not pa.types.is_floating(
        getattr(values.type, "value_type", values.type)
    ):
        return np.zeros(len(values), bool)
    return arrays.flags(arrays.is_missing(arrays.decoded(values)))


def incomplete(keys: Keys) -> Flags:
    flags: Flags = np.logical_or.reduce([absent(values) for values in keys])
    return flags


def _equal(left: Keys, left_rows: Ints, right: Keys, right_rows: Ints) -> Flags:
    """Whether each pair of rows has the same key. Missing equals missing."""
    same = np.ones(len(left_rows), bool)
    for ours, theirs in zip(left, right, strict=True):
        a, b = ours.take(arrays.wrap(left_rows)), theirs.take(arrays.wrap(right_rows))
        if ours is theirs and pa.types.is_dictionary(a.type) and a.indices.equals(b.indices):
            continue
        a, b = arrays.canonical(arrays.decoded(a)), arrays.canonical(arrays.decoded(b))
        if not a.equals(b):
            both_missing = pc.and_(a.is_null(), b.is_null())
            same &= arrays.flags(pc.coalesce(pc.equal(a, b), both_missing))
    return same


def grouped(keys: Keys, rows: int) -> tuple[Ints, Ints]:
    """Each row's group, and each group's first row. Groups are numbered as they appear."""
    if not keys or not rows:
        return np.zeros(rows, np.int64), np.arange(min(rows, 1))
    keys = [comparable(values) for values in keys]
    codes, firsts = hashing.Numbering().add(hashing.of_keys(keys))
    leaders = firsts[codes]
    later = np.flatnonzero(leaders != np.arange(rows))
    strays = later[~_equal(keys, later, keys, leaders[later])]
    if not len(strays):
        return codes.astype(np.int64), firsts
    # These share only a hash with their leaders.
    groups, heads = grouped([values.take(arrays.wrap(strays)) for values in keys], len(strays))
    leaders[strays] = strays[heads][groups]
    firsts, groups = np.unique(leaders, return_inverse=True)
    return groups, firsts


class Index:
    """A table's rows by key. A key with a missing part matches nothing."""

    def __init__(self, keys: Keys) -> None:
        keys = [comparable(values) for values in keys]
        groups, firsts = grouped(keys, len(keys[0]))
        self._keys = [arrays.decoded(values.take(arrays.wrap(firsts))) for values in keys]
        self.sizes = np.append(np.bincount(groups), 0)
        """The rows in each group, and none in group -1."""
        self._starts = np.cumsum(self.sizes) - self.sizes
        self._rows = np.append(np.argsort(groups, kind="stable"), -1)
        # Keys that share a hash go in later layers, of which there are almost never any.
        self._layers: list[tuple[hashing.Numbering, Ints]] = []
        hashes, waiting = hashing.of_keys(self._keys), np.flatnonzero(~incomplete(self._keys))
        self.repeats = bool((self.sizes[waiting] > 1).any())
        while len(waiting):
            numbering = hashing.Numbering()
            _, new = numbering.add(hashes[waiting])
            self._layers.append((numbering, waiting[new]))
            waiting = np.delete(waiting, new)

    def find(self, keys: Keys) -> Ints:
        """Each key's group, or -1."""
        keys, places = hashing.distinct_keys([comparable(values) for values in keys])
        found, hashes = np.full(len(keys[0]), -1), hashing.of_keys(keys)
        for numbering, groups in self._layers:
            codes = numbering.find(hashes)
            rows = np.flatnonzero(codes >= 0)
            proposed = groups[codes[rows]]
            same = _equal(keys, rows, self._keys, proposed)
            found[rows[same]] = proposed[same]
        return found if places is None else found.take(places)

    def first_rows(self, groups: Ints) -> pa.Array:
        """The first row of each group, and null for no group."""
        return _or_null(self._rows[self._starts[groups]])

    def pairs(self, groups: Ints, unmatched: Flags, step: int) -> Iterator[tuple[Ints, pa.Array]]:
        """Each asking row with each row of its group, or with null if flagged, a step at a time."""
        counts = np.maximum(self.sizes[groups], unmatched)
        ends, total = np.cumsum(counts), int(counts.sum())
        for start in range(0, total, step):
            places = np.arange(start, min(start + step, total))
            asking = ends.searchsorted(places, "right")
            nth = places - ends[asking] + counts[asking]
            yield asking, _or_null(self._rows[self._starts[groups[asking]] + nth])


def _or_null(rows: Ints) -> pa.Array:
    return arrays.wrap(rows, arrays.bitmap(rows >= 0))
