"""What one pass learns of columns for each class of a target, whose classes it also finds."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scaleprep import arrays, hashing
from scaleprep.block import Block
from scaleprep.errors import ScaleprepError
from scaleprep.kernels import Floats, Ints
from scaleprep.kernels.classes import class_moments, cross_count, in_runs, occurring
from scaleprep.kernels.hashes import Codes
from scaleprep.summaries.base import Summary

MOST_CLASSES = 1_000
MOST_CELLS = 1 << 21


class NotClasses(ScaleprepError):
    """The target has too many values to be a column of classes."""


def not_classes(target: str, why: str) -> NotClasses:
    return NotClasses(
        f"The target {target!r} {why}, so it is continuous or an identifier, not a column of "
        "classes. Choose another, or bin it first with Discretize. If its numbers do name classes, "
        "declare it nominal in types=."
    )


@dataclass
class Coder:
    """Numbers for values, in the order in which they are met."""

    numbering: hashing.Numbering = field(default_factory=hashing.Numbering)
    parts: list[pa.Array] = field(default_factory=list)

    def __len__(self) -> int:
        return self.numbering.count

    @property
    def values(self) -> pa.Array:
        return pa.concat_arrays(self.parts) if self.parts else pa.nulls(0)

    def add(self, cells: pa.Array) -> tuple[Codes, Codes]:
        """Each cell's place in a table of codes, and that table, in which missing is -1."""
        if pa.types.is_null(cells.type):
            return np.zeros(len(cells), np.int32), np.full(1, -1, np.int32)
        if not pa.types.is_dictionary(cells.type):
            cells = arrays.canonical(cells).dictionary_encode()
        words = arrays.canonical(cells.dictionary)
        places = arrays.view(cells.indices).astype(np.int32, copy=False)
        if cells.null_count:
            places = np.where(arrays.flags(cells.indices.is_valid()), places, np.int32(len(words)))
        seen = occurring(places, len(words) + 1)
        used = np.flatnonzero(seen[:-1] & arrays.flags(words.is_valid()))
        codes = np.full(len(seen), -1, np.int32)
        codes[used], firsts = self.numbering.add(hashing.of_keys([words])[used])
        self.parts += [words.take(arrays.wrap(used[firsts]))] if len(firsts) else []
        return places, codes

    def distinct(self, values: pa.Array) -> Codes:
        """The codes of values that differ, none of them missing."""
        codes, firsts = self.numbering.add(hashing.of_keys([values]))
        self.parts += [values.take(arrays.wrap(firsts))] if len(firsts) else []
        return codes

    def codes(self, cells: pa.Array) -> Codes:
        places, codes = self.add(cells)
        return arrays.gathered(codes, places)


@dataclass(frozen=True, eq=False)
class Crosstab:
    values: pa.Array
    counts: Ints
    """A row for each value and a last for missing, and a column for each class."""


@dataclass(frozen=True, eq=False)
class PerClass:
    classes: pa.Array
    counts: Ints
    unlabelled: int
    moments: Floats
    """For each column of numbers, what `class_moments` gives, transposed."""
    tables: list[Crosstab | None]
    """None for a column with more than `MOST_CELLS` pairs of a value and a class."""


@dataclass
class _Counting:
    moments: Floats
    tables: list[tuple[Coder, Ints] | None]
    classes: Coder = field(default_factory=Coder)
    counts: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    unlabelled: int = 0


@dataclass(frozen=True)
class ByClass(Summary[_Counting | PerClass, PerClass]):
    """Counts of the classes, which come out sorted, and by class, moments and counts of values."""

    target: str
    numbers: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    size: ClassVar[int] = 32 << 20

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.target, *self.numbers, *self.categories)

    def empty(self) -> _Counting:
        tables = [(Coder(), np.zeros((1, 0), np.int64)) for _ in self.categories]
        return _Counting(np.zeros((len(self.numbers), 4, 0)), list(tables))

    def update(self, state: _Counting | PerClass, block: Block) -> _Counting:
        assert isinstance(state, _Counting)
        labels = self._labels(state, block[self.target])
        counts = np.bincount(labels + 1, minlength=len(state.classes) + 1)
        state.unlabelled, state.counts = (
            state.unlabelled + int(counts[0]),
            state.counts + counts[1:],
        )
        added, runs = (
            np.empty_like(state.moments),
            in_runs(labels[: len(labels) * bool(self.numbers)], len(state.classes)),
        )
        for index, name in enumerate(self.numbers):
            cells = arrays.as_numbers(block[name])
            numbers, valid = (
                arrays.view(cells).astype(float, copy=False),
                arrays.validity_bytes(cells),
            )
            added[index] = class_moments(numbers, valid, *runs).T
        state.moments = pooled(state.moments, added)
        for index, name in enumerate(self.categories):
            if entry := state.tables[index]:
                places, codes = entry[0].add(block[name])
                if entry := _grown(state, index):
                    cross_count(places, codes, labels, entry[1])
        return state

    def _labels(self, state: _Counting, cells: pa.Array) -> Codes:
        labels = state.classes.codes(cells)
        if len(state.classes) > MOST_CLASSES:
            raise not_classes(self.target, f"has more than {MOST_CLASSES:,} values")
        if more := len(state.classes) - len(state.counts):
            state.counts = np.pad(state.counts, (0, more))
            state.moments = np.pad(state.moments, [(0, 0), (0, 0), (0, more)])
        return labels

    def pack(self, state: _Counting | PerClass) -> PerClass:
        assert isinstance(state, _Counting)
        tables = [entry and Crosstab(entry[0].values, entry[1]) for entry in state.tables]
        return PerClass(state.classes.values, state.counts, state.unlabelled, state.moments, tables)

    def merge(self, left: _Counting | PerClass, right: _Counting | PerClass) -> PerClass:
        state = self.empty()
        for side in (left, right):
            assert isinstance(side, PerClass)
            labels = self._labels(state, side.classes)
            state.counts[labels] += side.counts
            state.unlabelled += side.unlabelled
            state.moments[..., labels] = pooled(state.moments[..., labels], side.moments)
            for index, table in enumerate(side.tables):
                entry = state.tables[index] = state.tables[index] if table else None
                if entry and table:
                    codes = np.append(entry[0].distinct(table.values), -1)
                    if entry := _grown(state, index):
                        for label, counts in zip(labels, table.counts.T, strict=True):
                            np.add.at(entry[1][:, label], codes, counts)
        return self.pack(state)

    def finish(self, state: _Counting | PerClass) -> PerClass:
        assert isinstance(state, PerClass)
        order = arrays.view(pc.sort_indices(state.classes))
        tables = [table and _sorted(table, order) for table in state.tables]
        classes, counts = state.classes.take(arrays.wrap(order)), state.counts[order]
        return PerClass(classes, counts, state.unlabelled, state.moments[..., order], tables)


def _grown(state: _Counting, index: int) -> tuple[Coder, Ints] | None:
    entry = state.tables[index]
    assert entry is not None
    (coder, counts), classes = entry, len(state.classes)
    if len(coder) * max(classes, 1) > MOST_CELLS:
        state.tables[index] = None
    elif counts.shape != (len(coder) + 1, classes):
        grown, (rows, columns) = np.zeros((len(coder) + 1, classes), np.int64), counts.shape
        grown[: rows - 1, :columns], grown[-1, :columns] = counts[:-1], counts[-1]
        state.tables[index] = coder, grown
    return state.tables[index]


def _sorted(table: Crosstab, classes: arrays.Numbers) -> Crosstab:
    """In the order of their hashes, without the values that only unlabelled rows have."""
    order = np.argsort(hashing.of_keys([table.values]))
    order = order[table.counts[order].any(axis=1)]
    return Crosstab(
        table.values.take(arrays.wrap(order)), table.counts[np.append(order, -1)][:, classes]
    )


@np.errstate(all="ignore")
def pooled(left: Floats, right: Floats) -> Floats:
    """The moments of two parts together. The last axis but one has the four figures."""
    (n, pivot, offset, squares), (m, other, shift, more) = (
        np.moveaxis(x, -2, 0) for x in (left, right)
    )
    gap, share = (other - pivot) + (shift - offset), m / np.maximum(n + m, 1)
    both = np.stack([n + m, pivot, offset + gap * share, squares + more + gap**2 * n * share], -2)
    return np.where(
        np.expand_dims(n, -2) > 0, np.where(np.expand_dims(m, -2) > 0, both, left), right
    )
