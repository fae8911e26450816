"""Histograms whose cells hold a count and their least and greatest value.

Values arrive as 64-bit patterns, of floats or of signed integers, and are compared as *order
keys*: signed integers that sort as the values do, with one key for both zeros. A cell is three
unsigned integers, arranged so that zero means empty and merging is a sum and two maxima.
"""

import numpy as np
from numpy.typing import NDArray

from scaleprep.kernels import Bytes, Ints, as_int, helper, kernel
from scaleprep.kernels.words import INFINITY, MAGNITUDE, as_float, fill_nulls, order_key

Cells = NDArray[np.uint64]
COUNT, NOT_LEAST, GREATEST = range(3)
SIGN = np.uint64(1 << 63)

_BITS_PER_OCTAVE = 10
_SIDE = 32 << _BITS_PER_OCTAVE
# Cells in order: minus infinity, the two sides of the centre, infinity, and missing.
GRID_CELLS = 2 * _SIDE + 3
_MISSING_CELL = GRID_CELLS - 1
_CHUNK = 1024


@helper
def _record(cells: Cells, cell: np.uint64, key: int) -> None:
    unsigned = np.uint64(key) ^ SIGN
    cells[cell, COUNT] += np.uint64(1)
    # New extremes soon become rare, and storing regardless would make tied values queue up.
    if (~unsigned > cells[cell, NOT_LEAST]) | (unsigned > cells[cell, GREATEST]):
        cells[cell, NOT_LEAST] = max(cells[cell, NOT_LEAST], ~unsigned)
        cells[cell, GREATEST] = max(cells[cell, GREATEST], unsigned)


@kernel("i8[] u1[] b1 f8 f8 u8[,]!")
def count_on_grid(
    bits: Ints, validity: Bytes, are_floats: bool, centre: float, floor: float, cells: Cells
) -> None:
    """Count values in cells named by the leading bits of their distance from the centre.

    Adding `floor`, a power of two, makes cells equally wide near the centre. Finding cells in one
    loop, which vectorises, and counting in another is three times as fast as doing both at once.
    """
    floor_bits = np.float64(floor).view(np.int64)
    places = np.empty(_CHUNK, np.int64)
    keys = np.empty(_CHUNK, np.int64)
    for start in range(0, len(bits), _CHUNK):
        chunk = bits[start : start + _CHUNK]
        for i in range(len(chunk)):
            value = as_float(chunk[i], are_floats)
            distance = np.float64(abs(value - centre) + floor).view(np.int64)
            out = min(as_int(distance - floor_bits) >> (52 - _BITS_PER_OCTAVE), _SIDE - 1)
            out += abs(value) == np.inf
            place = _SIDE - out if value < centre else _SIDE + 1 + out
            places[i] = place if value == value else _MISSING_CELL
            keys[i] = order_key(chunk[i], are_floats)
        fill_nulls(validity, start, _MISSING_CELL, places[: len(chunk)])
        for i in range(len(chunk)):
            _record(cells, np.uint64(places[i]), keys[i])


@kernel("i8[] u1[] b1 i8[] i8[] u8[] u8[,]!")
def count_in_spans(
    bits: Ints,
    validity: Bytes,
    are_floats: bool,
    lows: Ints,
    highs: Ints,
    shifts: Cells,
    cells: Cells,
) -> None:
    """Count values finely inside each span of keys, and in one cell between spans.

    Cells in order: below every span; then for each span its fine cells and the gap above; missing.
    """
    per_span = (len(cells) - 2) // len(lows)
    for i in range(len(bits)):
        key = order_key(bits[i], are_floats)
        span, size = 0, len(lows)
        while size > 1:
            half = size >> 1
            span += half * (lows[np.uint64(span + half)] <= key)
            size -= half
        at = np.uint64(span)
        fine = np.int64((np.uint64(key) - np.uint64(lows[at])) >> shifts[at])
        place = 1 + span * per_span + (fine if key <= highs[at] else per_span - 1)
        place = place if key >= lows[0] else 0
        is_nan = are_floats & ((bits[i] & MAGNITUDE) > INFINITY)
        is_null = len(validity) > 0 and not (validity[i >> 3] >> (i & 7)) & 1
        _record(cells, np.uint64(len(cells) - 1 if is_nan | is_null else place), key)


@kernel("u8[,]")
def used_cells(cells: Cells) -> NDArray[np.int32]:
    places, count = np.empty(len(cells) + 1, np.int32), 0
    for place in range(len(cells)):
        places[count] = place
        count += int(cells[place, COUNT] != 0)
    return places[:count].copy()


@kernel("u8[,] i4[] u8[,]!")
def add_cells(cells: Cells, places: NDArray[np.int32], into: Cells) -> None:
    for i in range(len(cells)):
        place = np.uint64(places[i])
        into[place, COUNT] += cells[i, COUNT]
        into[place, NOT_LEAST] = max(into[place, NOT_LEAST], cells[i, NOT_LEAST])
        into[place, GREATEST] = max(into[place, GREATEST], cells[i, GREATEST])
