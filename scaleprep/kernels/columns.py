"""Row-by-row maps of one column."""

import numpy as np
from numpy.typing import NDArray

from scaleprep.kernels import Bytes, Floats, Ints, kernel

_CHUNK = 512


@kernel("f8[] u1[] f8 f8[]!")
def fill_floats(values: Floats, validity: Bytes, fill: float, out: Floats) -> None:
    """Copy values, with `fill` for NaN and for null. An empty bitmap means no nulls."""
    size = len(values)
    for i in range(size):
        out[i] = values[i] if values[i] == values[i] else fill
    for byte in range(min(len(validity), (size + 7) // 8)):
        bits = validity[byte]
        if bits != 255:
            for bit in range(min(8, size - 8 * byte)):
                at = np.uint64(8 * byte + bit)
                out[at] = out[at] if (bits >> bit) & 1 else fill


@kernel("i8[] b1 i8[] i4[]!")
def count_cuts_below(bits: Ints, are_floats: bool, cuts: Ints, out: NDArray[np.int32]) -> None:
    """For each value, how many of the sorted cuts are less than it.

    `cuts` are order keys, padded with the largest key to one short of a power of two. The search
    takes one level for a whole chunk at a time, so that no step waits for the one before.
    """
    keys = np.empty(_CHUNK, np.int64)
    found = np.empty(_CHUNK, np.uint64)
    for start in range(0, len(bits), _CHUNK):
        chunk = bits[start : start + _CHUNK]
        for i in range(len(chunk)):
            negative = are_floats & (chunk[i] < 0)
            keys[i] = -(chunk[i] & 0x7FFFFFFFFFFFFFFF) if negative else chunk[i]
            found[i] = 0
        half = np.uint64((len(cuts) + 1) // 2)
        while half:
            level = cuts[half - np.uint64(1) :]
            for i in range(len(chunk)):
                found[i] += half * np.uint64(level[found[i]] < keys[i])
            half >>= np.uint64(1)
        codes = out[start : start + _CHUNK]
        for i in range(len(chunk)):
            codes[i] = found[i]


@kernel("i4[] u1[,]!")
def set_bits(codes: NDArray[np.int32], bitmaps: Bytes) -> None:
    """Set bit i of the bitmap that code i names."""
    for i in range(len(codes)):
        bitmaps[np.uint64(codes[i]), np.uint64(i >> 3)] |= 1 << (i & 7)
