"""Row-by-row maps of one column."""

import numpy as np
from numpy.typing import NDArray

from scaleprep.kernels import Bytes, Floats, Ints, helper, kernel
from scaleprep.kernels.words import MAGNITUDE, as_float, fill_nulls, order_key

_CHUNK = 2048
_SLOTS = 4096


@kernel("f8[] u1[] f8 f8[]!")
def fill_floats(values: Floats, validity: Bytes, fill: float, out: Floats) -> None:
    """Copy values, with `fill` for NaN and for null. An empty bitmap means no nulls."""
    for start in range(0, len(values), _CHUNK):
        source, target = values[start : start + _CHUNK], out[start : start + _CHUNK]
        for i in range(len(source)):
            target[i] = source[i] if source[i] == source[i] else fill
        fill_nulls(validity, start, fill, target)


@kernel("i4[] i4[] i4[]!")
def gather(table: NDArray[np.int32], places: NDArray[np.int32], out: NDArray[np.int32]) -> None:
    """Any place outside the table, such as -1, gets its last entry."""
    last = np.uint32(len(table) - 1)
    for i in range(len(places)):
        out[i] = table[min(np.uint32(places[i]), last)]


@helper
def _slot(value: float, origin: float, density: float) -> int:
    place = (value - origin) * density
    return int(min(place, _SLOTS - 1.0) if place > 0 else 0.0)


@kernel("i8[] b1 i8[] i2[]!")
def count_cuts_below(bits: Ints, are_floats: bool, cuts: Ints, out: NDArray[np.int16]) -> None:
    """For each value, how many of the sorted cuts are less than it. Both are bit patterns.

    Even slots over the cuts' range narrow the search to the cuts in one slot, mostly one or none.
    """
    origin = as_float(cuts[0], are_floats)
    density = (_SLOTS - 1) / (as_float(cuts[-1], are_floats) - origin)
    before = np.zeros(_SLOTS + 1, np.uint16)
    keys = np.empty(len(cuts) + 1, np.int64)
    keys[-1] = MAGNITUDE
    for cut in range(len(cuts)):
        keys[cut] = order_key(cuts[cut], are_floats)
        before[_slot(as_float(cuts[cut], are_floats), origin, density) + 1] += 1
    for slot in range(_SLOTS):
        before[slot + 1] += before[slot]
    slots, own = np.empty(_CHUNK, np.uint32), np.empty(_CHUNK, np.int64)
    for start in range(0, len(bits), _CHUNK):
        chunk, codes = bits[start : start + _CHUNK], out[start : start + _CHUNK]
        for i in range(len(chunk)):
            slots[i] = _slot(as_float(chunk[i], are_floats), origin, density)
            own[i] = order_key(chunk[i], are_floats)
        for i in range(len(chunk)):
            low, high = np.uint64(before[slots[i]]), np.uint64(before[slots[i] + np.uint32(1)])
            while high > low + np.uint64(1):
                middle = (low + high) >> np.uint64(1)
                low, high = (middle, high) if keys[middle] < own[i] else (low, middle)
            codes[i] = low + np.uint64(keys[low] < own[i])


@kernel("i4[] u1[,]!")
def set_bits(codes: NDArray[np.int32], bitmaps: Bytes) -> None:
    """Set bit i of the bitmap that code i names."""
    for i in range(len(codes)):
        bitmaps[np.uint64(codes[i]), np.uint64(i >> 3)] |= 1 << (i & 7)
