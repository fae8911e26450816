"""Histograms of a column with a count for each class. The labels are a column of codes from 0."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from scaleprep import arrays, hashing
from scaleprep.arrays import Numbers
from scaleprep.block import Block
from scaleprep.kernels import Bytes, Ints
from scaleprep.kernels import ranks as k
from scaleprep.kernels.hashes import mixed
from scaleprep.summaries.base import Summary
from scaleprep.summaries.ranks import Ranks, keys_of


@dataclass(frozen=True, eq=False)
class Cells:
    """Runs of a column's finite values, in order."""

    least: Numbers
    greatest: Numbers
    counts: Ints
    """A row for each cell, and a column for each class."""

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, chosen: slice | Numbers) -> "Cells":
        return Cells(self.least[chosen], self.greatest[chosen], self.counts[chosen])

    def refined(self, replaced: Numbers, finer: "Cells") -> "Cells":
        pairs = zip(vars(self[~replaced]).values(), vars(finer).values(), strict=True)
        both = Cells(*map(np.concatenate, pairs))
        return both[np.argsort(both.least, kind="stable")]


@dataclass
class _State:
    cells: k.Cells
    names: Ints | hashing.Numbering | None = None
    """Once packed, a number for each cell, which rises with its values."""


@dataclass(frozen=True, eq=False)
class _Labelled:
    grid: Ranks
    labels: str
    classes: int

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.grid.column, self.labels)

    def _located(self, block: Block) -> tuple[Ints, Bytes, bool, float, float]:
        values = arrays.as_numbers(block[self.grid.column])
        numbers, valid = arrays.view(values), arrays.validity_bytes(values)
        return (
            arrays.bit_patterns(numbers),
            valid,
            numbers.dtype.kind == "f",
            self.grid.centre,
            self.grid.floor,
        )

    def _zeros(self, cells: int) -> k.Cells:
        return np.zeros((cells, k.FIELDS + self.classes), np.uint64)

    def merge(self, left: _State, right: _State) -> _State:
        assert isinstance(left.names, np.ndarray) and isinstance(right.names, np.ndarray)
        names = np.sort(np.concatenate([left.names, right.names]), kind="stable")
        names = names[np.append(True, names[1:] != names[:-1])[: len(names)]]
        merged = _State(self._zeros(len(names)), names)
        for cells, own in ((left.cells, left.names), (right.cells, right.names)):
            k.add_cells(cells, names.searchsorted(own).astype(np.int32), merged.cells)
        return merged

    def _cells(self, cells: k.Cells) -> Cells:
        least, greatest = (
            arrays.from_order_keys(keys, np.dtype(self.grid.dtype)) for keys in keys_of(cells)
        )
        return Cells(least, greatest, cells[:, k.FIELDS :].astype(np.int64))


@dataclass(frozen=True, eq=False)
class ClassGrid(_Labelled, Summary[_State, tuple[Ranks, Cells]]):
    """A first look, on the grid of `Ranks` or a coarser one. It gives the primed grid too."""

    size: ClassVar[int] = 48 * k.GRID_CELLS
    needs_head: ClassVar[bool] = True

    def primed(self, head: Block) -> Self:
        return replace(self, grid=self.grid.primed(head))

    @property
    def _coarse(self) -> int:
        return ((k.FIELDS + self.classes - 1) // 6).bit_length()

    def empty(self) -> _State:
        return _State(self._zeros(((k.GRID_CELLS - 3) >> self._coarse) + 1))

    def update(self, state: _State, block: Block) -> _State:
        labels = arrays.view(block[self.labels])
        k.count_labelled_on_grid(*self._located(block), labels, self._coarse, state.cells)
        return state

    def pack(self, state: _State) -> _State:
        used = k.used_cells(state.cells[:-1])
        return _State(state.cells.take(used, axis=0), used.astype(np.int64))

    def finish(self, state: _State) -> tuple[Ranks, Cells]:
        return self.grid, self._cells(state.cells)


@dataclass(frozen=True, eq=False)
class ClassZoom(_Labelled, Summary[_State, Cells]):
    """Some cells, each cut evenly into about 2 ** bits, or with 64 into its distinct values."""

    spans: Cells
    bits: int
    size: ClassVar[int] = 16 << 20

    def empty(self) -> _State:
        return _State(self._zeros(0), hashing.Numbering())

    def update(self, state: _State, block: Block) -> _State:
        assert isinstance(state.names, hashing.Numbering)
        ends = self.spans.least, self.spans.greatest
        rows, keys, spans = k.find_in_spans(*self._located(block), *map(arrays.bit_patterns, ends))
        places, _ = state.names.add(mixed(self._names(keys, spans), 0))
        if state.names.count > len(state.cells):
            state.cells = np.vstack([state.cells, self._zeros(state.names.count)])
        k.count_labelled(places, keys, arrays.view(block[self.labels])[rows], state.cells)
        return state

    def _names(self, keys: Ints, spans: Ints) -> Ints:
        lows, highs = arrays.order_keys(self.spans.least), arrays.order_keys(self.spans.greatest)
        widths = np.frexp((highs - lows).view(np.uint64).astype(float))[1]
        shifts, starts = np.maximum(widths - self.bits, 0).astype(np.uint64)[spans], lows[spans]
        return np.asarray(
            starts + ((keys - starts).view(np.uint64) >> shifts << shifts).view(np.int64)
        )

    def pack(self, state: _State) -> _State:
        assert isinstance(state.names, hashing.Numbering)
        keys = keys_of(state.cells[: state.names.count])[0]
        order = np.argsort(keys)
        spans = arrays.order_keys(self.spans.least).searchsorted(keys[order], "right") - 1
        return _State(state.cells[order], self._names(keys[order], spans))

    def finish(self, state: _State) -> Cells:
        return self._cells(state.cells)
