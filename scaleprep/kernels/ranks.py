"""Histograms whose cells hold a count and their least and greatest value.

Values arrive as 64-bit patterns, of floats or of signed integers, and are compared as *order
keys*: signed integers that sort as the values do, with one key for both zeros. A cell is three
unsigned integers, arranged so that zero means empty and merging is a sum and two maxima.
"""

import numpy as np
from numpy.typing import NDArray

from scaleprep.kernels import Ints, helper, kernel

Cells = NDArray[np.uint64]
COUNT, NOT_LEAST, GREATEST = range(3)
SIGN = np.uint64(1 << 63)

_BITS_PER_OCTAVE = 10
_SIDE = 32 << _BITS_PER_OCTAVE
# Cells in order: minus infinity, the two sides of the centre, infinity, and NaN.
GRID_CELLS = 2 * _SIDE + 3
_NAN_CELL = GRID_CELLS - 1
_CHUNK = 1024
_MAGNITUDE = 0x7FFFFFFFFFFFFFFF
_INFINITY = 0x7FF0000000000000


@helper
def _order_key(bits: int, is_float: bool) -> int:
    return -(bits & _MAGNITUDE) if is_float & (bits < 0) else bits


@helper
def _record(cells: Cells, cell: np.uint64, key: int) -> None:
    unsigned = np.uint64(key) ^ SIGN
    cells[cell, COUNT] += np.uint64(1)
    cells[cell, NOT_LEAST] = max(cells[cell, NOT_LEAST], ~unsigned)
    cells[cell, GREATEST] = max(cells[cell, GREATEST], unsigned)


@kernel("i8[] b1 f8 f8 u8[,]!")
def count_on_grid(bits: Ints, are_floats: bool, centre: float, floor: float, cells: Cells) -> None:
    """Count values in cells named by the leading bits of their distance from the centre.

    Adding `floor`, a power of two, makes cells equally wide near the centre. Finding cells in one
    loop, which vectorises, and counting in another is three times as fast as doing both at once.
    """
    floor_bits = np.float64(floor).view(np.int64)
    places = np.empty(_CHUNK, np.uint64)
    keys = np.empty(_CHUNK, np.int64)
    for start in range(0, len(bits), _CHUNK):
        chunk = bits[start : start + _CHUNK]
        for i in range(len(chunk)):
            value = np.int64(chunk[i]).view(np.float64) if are_floats else np.float64(chunk[i])
            distance = np.float64(abs(value - centre) + floor).view(np.int64)
            out = min((distance - floor_bits) >> (52 - _BITS_PER_OCTAVE), _SIDE - 1)
            out += abs(value) == np.inf
            place = _SIDE - out if value < centre else _SIDE + 1 + out
            places[i] = place if value == value else _NAN_CELL
            keys[i] = _order_key(chunk[i], are_floats)
        for i in range(len(chunk)):
            _record(cells, places[i], keys[i])


@kernel("i8[] b1 i8[] i8[] u8[] u8[,]!")
def count_in_spans(
    bits: Ints, are_floats: bool, lows: Ints, highs: Ints, shifts: Cells, cells: Cells
) -> None:
    """Count values finely inside each span of keys, and in one cell between spans.

    Cells in order: below every span; then for each span its fine cells and the gap above; NaN.
    """
    per_span = (len(cells) - 2) // len(lows)
    for i in range(len(bits)):
        key = _order_key(bits[i], are_floats)
        span, size = 0, len(lows)
        while size > 1:
            half = size >> 1
            span += half * (lows[np.uint64(span + half)] <= key)
            size -= half
        at = np.uint64(span)
        fine = np.int64((np.uint64(key) - np.uint64(lows[at])) >> shifts[at])
        place = 1 + span * per_span + (fine if key <= highs[at] else per_span - 1)
        place = place if key >= lows[0] else 0
        is_nan = are_floats & ((bits[i] & _MAGNITUDE) > _INFINITY)
        _record(cells, np.uint64(len(cells) - 1 if is_nan else place), key)


@kernel("u8[,] u8[,]!")
def add_cells(cells: Cells, into: Cells) -> None:
    for i in range(len(cells)):
        into[i, COUNT] += cells[i, COUNT]
        into[i, NOT_LEAST] = max(into[i, NOT_LEAST], cells[i, NOT_LEAST])
        into[i, GREATEST] = max(into[i, GREATEST], cells[i, GREATEST])
