"""Histograms whose cells hold a count and their least and greatest value.

Values arrive as 64-bit patterns, of floats or of signed integers, and are compared as *order
keys*: signed integers that sort as the values do, with one key for both zeros. A cell is three
unsigned integers, arranged so that zero means empty and merging is a sum and two maxima.
"""

import numpy as np
from numpy.typing import NDArray

from scaleprep.kernels import Bytes, Ints, as_int, helper, kernel
from scaleprep.kernels.hashes import Codes
from scaleprep.kernels.words import INFINITY, MAGNITUDE, as_float, fill_nulls, order_key

Cells = NDArray[np.uint64]
COUNT, NOT_LEAST, GREATEST = range(3)
FIELDS = 3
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


@helper
def _locate(
    chunk: Ints, are_floats: bool, centre: float, floor: float, places: Ints, keys: Ints
) -> None:
    """Cells are named by the leading bits of a value's distance from the centre.

    Adding `floor`, a power of two, makes cells equally wide near the centre. Finding cells in one
    loop, which vectorises, and counting in another is three times as fast as doing both at once.
    """
    floor_bits = np.float64(floor).view(np.int64)
    for i in range(len(chunk)):
        value = as_float(chunk[i], are_floats)
        distance = np.float64(abs(value - centre) + floor).view(np.int64)
        out = min(as_int(distance - floor_bits) >> (52 - _BITS_PER_OCTAVE), _SIDE - 1)
        out += abs(value) == np.inf
        place = _SIDE - out if value < centre else _SIDE + 1 + out
        places[i] = place if value == value else _MISSING_CELL
        keys[i] = order_key(chunk[i], are_floats)


@kernel("i8[] u1[] b1 f8 f8 u8[,]!")
def count_on_grid(
    bits: Ints, validity: Bytes, are_floats: bool, centre: float, floor: float, cells: Cells
) -> None:
    places, keys = np.empty(_CHUNK, np.int64), np.empty(_CHUNK, np.int64)
    for start in range(0, len(bits), _CHUNK):
        chunk = bits[start : start + _CHUNK]
        _locate(chunk, are_floats, centre, floor, places, keys)
        fill_nulls(validity, start, _MISSING_CELL, places[: len(chunk)])
        for i in range(len(chunk)):
            _record(cells, np.uint64(places[i]), keys[i])


@helper
def _record_labelled(cells: Cells, cell: np.uint64, key: int, label: int) -> None:
    """Such a cell has a count for each class after its three fields."""
    _record(cells, cell, key)
    cells[cell, np.uint64(FIELDS + label)] += np.uint64(1)


@kernel("i8[] u1[] b1 f8 f8 i4[] i8 u8[,]!")
def count_labelled_on_grid(
    bits: Ints,
    validity: Bytes,
    are_floats: bool,
    centre: float,
    floor: float,
    labels: Codes,
    coarse: int,
    cells: Cells,
) -> None:
    """Runs of 2 ** coarse cells are one. Infinities go with the missing values, in the last."""
    places, keys = np.empty(_CHUNK, np.int64), np.empty(_CHUNK, np.int64)
    for start in range(0, len(bits), _CHUNK):
        chunk, own = bits[start : start + _CHUNK], labels[start:]
        _locate(chunk, are_floats, centre, floor, places, keys)
        fill_nulls(validity, start, _MISSING_CELL, places[: len(chunk)])
        for i in range(len(chunk)):
            places[i] = min(
                np.uint64(places[i] - 1) >> np.uint64(coarse), np.uint64(len(cells) - 1)
            )
        for i in range(len(chunk)):
            _record_labelled(cells, np.uint64(places[i]), keys[i], own[i])


@kernel("i4[] i8[] i4[] u8[,]!")
def count_labelled(places: Codes, keys: Ints, labels: Codes, cells: Cells) -> None:
    for i in range(len(keys)):
        _record_labelled(cells, np.uint64(places[i]), keys[i], labels[i])


@kernel("i8[] u1[] b1 f8 f8 i8[] i8[]")
def find_in_spans(
    bits: Ints,
    validity: Bytes,
    are_floats: bool,
    centre: float,
    floor: float,
    lows: Ints,
    highs: Ints,
) -> Ints:
    """The row, key and span of each value in a span. The spans' ends are bit patterns.

    The grid rules out most values at one look.
    """
    ends = np.empty((4, len(lows)), np.int64)
    _locate(lows, are_floats, centre, floor, ends[0], ends[1])
    _locate(highs, are_floats, centre, floor, ends[2], ends[3])
    near, found, size = np.zeros((GRID_CELLS, 2), np.int32), np.empty((3, len(bits)), np.int64), 0
    for span in range(len(lows)):
        for place in range(ends[0, span], ends[2, span] + 1):
            near[place, 0], near[place, 1] = span + 1, near[place, 1] + 1
    places, keys = np.empty(_CHUNK, np.int64), np.empty(_CHUNK, np.int64)
    for start in range(0, len(bits), _CHUNK):
        chunk = bits[start : start + _CHUNK]
        _locate(chunk, are_floats, centre, floor, places, keys)
        fill_nulls(validity, start, _MISSING_CELL, places[: len(chunk)])
        for i in range(len(chunk)):
            count = near[np.uint64(places[i]), 1]
            if count:
                span = near[np.uint64(places[i]), 0] - count
                while count > 1:
                    half = count >> 1
                    span, count = span + half * (ends[1, span + half] <= keys[i]), count - half
                found[0, size], found[1, size], found[2, size] = start + i, keys[i], span
                size += ends[1, span] <= keys[i] <= ends[3, span]
    return found[:, :size].copy()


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
        for field in range(FIELDS, cells.shape[1]):
            into[place, field] += cells[i, field]
        into[place, COUNT] += cells[i, COUNT]
        into[place, NOT_LEAST] = max(into[place, NOT_LEAST], cells[i, NOT_LEAST])
        into[place, GREATEST] = max(into[place, GREATEST], cells[i, GREATEST])
