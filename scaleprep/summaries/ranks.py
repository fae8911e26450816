"""Histograms that give a `Sketch`. They merge exactly, so block size and order change nothing."""

import math
from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scaleprep import arrays
from scaleprep.arrays import Numbers
from scaleprep.block import Block
from scaleprep.kernels import Bytes, Ints
from scaleprep.kernels import ranks as k
from scaleprep.summaries.base import ColumnSummary
from scaleprep.summaries.sketch import EXACT_VALUES, Sketch


@dataclass
class _Counted:
    """The values themselves while they are few, and cells from then on."""

    rows: int
    few: Ints
    cells: k.Cells | None = None
    places: NDArray[np.int32] | None = None
    """Which cells these are, once the empty ones have been packed away."""


@dataclass(frozen=True)
class _Histogram(ColumnSummary[_Counted, Sketch]):
    dtype: str = "f8"
    size: ClassVar[int] = 24 * k.GRID_CELLS

    @property
    @abstractmethod
    def _cell_count(self) -> int:
        """How many cells there are. The last takes missing values."""

    @abstractmethod
    def _count(self, bits: Ints, validity: Bytes, cells: k.Cells) -> None: ...

    @property
    def _are_floats(self) -> bool:
        return np.dtype(self.dtype).kind == "f"

    def empty(self) -> _Counted:
        return _Counted(0, np.empty(0, np.int64))

    def update(self, state: _Counted, block: Block) -> _Counted:
        values = arrays.as_numbers(block[self.column])
        state.rows += len(block)
        if state.cells is None:
            room = EXACT_VALUES - len(state.few)
            if all(
                arrays.is_missing(v).false_count <= room for v in (values[: 2 * room + 9], values)
            ):
                few = np.concatenate([state.few, arrays.bit_patterns(_present(values))])
                return _Counted(state.rows, few)
            state = _Counted(state.rows, state.few[:0].copy(), self._cells_of(state.few))
        assert state.cells is not None
        bits = arrays.bit_patterns(arrays.view(values))
        self._count(bits, arrays.validity_bytes(values), state.cells)
        return state

    def pack(self, state: _Counted) -> _Counted:
        if state.cells is None:
            return state
        used = k.used_cells(state.cells[:-1])
        return replace(state, cells=state.cells.take(used, axis=0), places=used)

    def merge(self, left: _Counted, right: _Counted) -> _Counted:
        merged = _Counted(left.rows + right.rows, np.concatenate([left.few, right.few]))
        if left.cells is None and right.cells is None and len(merged.few) <= EXACT_VALUES:
            return merged
        cells = self._cells_of(merged.few)
        for side in (left, right):
            if side.cells is not None and side.places is not None:
                k.add_cells(side.cells, side.places, cells)
        return self.pack(_Counted(merged.rows, merged.few[:0].copy(), cells))

    def finish(self, state: _Counted) -> Sketch:
        if state.cells is None:
            keys = arrays.order_keys(state.few.view(np.float64) if self._are_floats else state.few)
            least, counts = np.unique(keys, return_counts=True)
            greatest = least
        else:
            cells = state.cells
            counts = cells[:, k.COUNT].astype(np.int64)
            least, greatest = keys_of(cells)
        ends = [arrays.from_order_keys(keys, np.dtype(self.dtype)) for keys in (least, greatest)]
        return Sketch.of_cells(ends[0], ends[1], counts, state.rows - int(counts.sum()))

    def _cells_of(self, few: Ints) -> k.Cells:
        cells = arrays.allocate(3 * self._cell_count, np.uint64).reshape(-1, 3)
        cells.view(np.uint8).fill(0)
        self._count(few, np.empty(0, np.uint8), cells)
        return cells


@dataclass(frozen=True)
class Ranks(_Histogram):
    """A first look at the whole column: 1,024 cells for each doubling of distance from a centre.

    It is exact up to 10,000 values. A poor centre costs a further pass, never a wrong answer.
    """

    centre: float = 0.0
    floor: float = 2.0**-10
    needs_head: ClassVar[bool] = True

    def primed(self, head: Block) -> Self:
        dtype = arrays.view(head[self.column]).dtype
        sample = arrays.bit_patterns(_present(arrays.as_numbers(head[self.column])))
        sample = np.sort(sample.view(np.float64) if dtype.kind == "f" else sample.astype(float))
        sample = sample[np.isfinite(sample)]
        if not len(sample):
            return replace(self, dtype=dtype.str)
        low, lower, centre, upper, high = sample[np.arange(5) * (len(sample) - 1) // 4].tolist()
        half_spread = upper / 2 - lower / 2 or high / 2 - low / 2 or abs(centre) / 2**20
        floor = math.ldexp(1, max(math.frexp(half_spread)[1] - 2, -1000))
        return replace(self, dtype=dtype.str, centre=centre, floor=floor if half_spread else 2**-10)

    @property
    def _cell_count(self) -> int:
        return k.GRID_CELLS

    def _count(self, bits: Ints, validity: Bytes, cells: k.Cells) -> None:
        k.count_on_grid(bits, validity, self._are_floats, self.centre, self.floor, cells)

    def finish(self, state: _Counted) -> Sketch:
        return super().finish(state).thinned()


@dataclass(frozen=True)
class Zoom(_Histogram):
    """A closer look at some spans of values, each cut into at least 16 cells.

    Cells are even in the values' order keys, so repeated zooming isolates any one value.
    """

    spans: tuple[tuple[int, int], ...] = ()

    @classmethod
    def between(cls, column: str, lows: Numbers, highs: Numbers) -> "Zoom":
        keys = zip(arrays.order_keys(lows).tolist(), arrays.order_keys(highs).tolist(), strict=True)
        spans: list[tuple[int, int]] = []
        for low, high in sorted(keys):
            if spans and low < spans[-1][1]:
                spans[-1] = (spans[-1][0], max(high, spans[-1][1]))
            else:
                spans.append((low, high))
        return cls(column, lows.dtype.str, tuple(spans))

    @property
    def _bits_per_span(self) -> int:
        return max(4, (k.GRID_CELLS // len(self.spans)).bit_length() - 1)

    @property
    def _cell_count(self) -> int:
        return len(self.spans) * ((1 << self._bits_per_span) + 1) + 2

    def _count(self, bits: Ints, validity: Bytes, cells: k.Cells) -> None:
        lows, highs = np.array(self.spans, np.int64).T.copy()
        shifts = [max(0, (hi - lo).bit_length() - self._bits_per_span) for lo, hi in self.spans]
        k.count_in_spans(
            bits, validity, self._are_floats, lows, highs, np.array(shifts, np.uint64), cells
        )


def keys_of(cells: k.Cells) -> tuple[Ints, Ints]:
    """The order keys of each cell's least and greatest value."""
    return (~cells[:, k.NOT_LEAST] ^ k.SIGN).view(np.int64), (cells[:, k.GREATEST] ^ k.SIGN).view(
        np.int64
    )


def _present(values: pa.Array) -> Numbers:
    return arrays.view(values)[~arrays.flags(arrays.is_missing(values))]
