"""Hashing values and rows in place, and counting the hashes: exactly, or by HyperLogLog."""

import numpy as np

from scaleprep.kernels import Bytes, Ints, helper, kernel
from scaleprep.kernels.hashes import Codes, Hashes, mix
from scaleprep.kernels.words import INFINITY, MAGNITUDE, fill_nulls, leading_zeros, order_key

REGISTER_BITS = 16
NO_VALUE = 0x7FFB7E151628AED3
"""The word that stands for a missing value. As a float it is a NaN."""
_STRIDE = np.uint64(0x9E3779B97F4A7C15)
_CHUNK = 1024


@helper
def _folded(hashed: np.uint64, word: int) -> np.uint64:
    return mix(hashed + np.uint64(word) + _STRIDE)


@kernel("i8[] u1[] b1 u8[]!")
def fold_words(bits: Ints, validity: Bytes, are_floats: bool, hashes: Hashes) -> None:
    """Mix each value into the hash beside it. NaN is missing, and -0.0 is 0.0."""
    words = np.empty(_CHUNK, np.int64)
    for start in range(0, len(bits), _CHUNK):
        chunk, out = bits[start : start + _CHUNK], hashes[start : start + _CHUNK]
        for i in range(len(chunk)):
            is_nan = are_floats & ((chunk[i] & MAGNITUDE) > INFINITY)
            words[i] = NO_VALUE if is_nan else order_key(chunk[i], are_floats)
        fill_nulls(validity, start, NO_VALUE, words[: len(chunk)])
        for i in range(len(chunk)):
            out[i] = _folded(out[i], words[i])


@kernel("i4[] u1[] i8")
def count_codes(codes: Codes, validity: Bytes, size: int) -> Ints:
    """How often each of a dictionary's codes occurs."""
    counts, places = np.zeros(size + 1, np.int64), np.empty(_CHUNK, np.int64)
    for start in range(0, len(codes), _CHUNK):
        chunk = codes[start : start + _CHUNK]
        for i in range(len(chunk)):
            places[i] = chunk[i]
        fill_nulls(validity, start, size, places[: len(chunk)])
        for i in range(len(chunk)):
            counts[np.uint64(places[i])] += 1
    return counts[:size]


@kernel("u8[] i8[] i4[]! u8[]! i8[]! i8")
def count_hashes(
    hashes: Hashes, weights: Ints, slots: Codes, known: Hashes, counts: Ints, size: int
) -> Ints:
    """Add to the counts of the `size` known hashes, and return where new ones first occur.

    It stops once `known` is full. No weights means ones. `slots` is a power of two of -1 or codes.
    """
    firsts, added = np.empty(len(known) - size, np.int64), 0
    mask, missing = np.uint64(len(slots) - 1), _folded(np.uint64(0), NO_VALUE)
    for i in range(len(hashes)):
        if hashes[i] == missing:
            continue
        slot = hashes[i] & mask
        while slots[slot] >= 0 and known[np.uint64(slots[slot])] != hashes[i]:
            slot = (slot + np.uint64(1)) & mask
        if slots[slot] < 0:
            if added == len(firsts):
                break
            slots[slot], known[size + added], firsts[added] = size + added, hashes[i], i
            added += 1
        counts[np.uint64(slots[slot])] += weights[i] if len(weights) else 1
    return firsts[:added]


@kernel("u8[] u1[]!")
def raise_registers(hashes: Hashes, registers: Bytes) -> None:
    """The leading bits choose a register, which keeps the longest run of zeros in the rest."""
    missing, stop = _folded(np.uint64(0), NO_VALUE), np.uint64(1 << (REGISTER_BITS - 1))
    for i in range(len(hashes)):
        register = hashes[i] >> np.uint64(64 - REGISTER_BITS)
        run = leading_zeros(hashes[i] << np.uint64(REGISTER_BITS) | stop) + 1
        if run > registers[register] and hashes[i] != missing:
            registers[register] = run


@kernel("u8[]")
def count_missing(hashes: Hashes) -> int:
    missing, count = _folded(np.uint64(0), NO_VALUE), 0
    for i in range(len(hashes)):
        count += hashes[i] == missing
    return count


@kernel("u8[] i8[] u8[] i8[] i8")
def merge_least(
    left: Hashes, left_counts: Ints, right: Hashes, right_counts: Ints, most: int
) -> tuple[Hashes, Ints]:
    """The least distinct hashes of two sorted runs, and their counts. No counts means ones."""
    room = min(most, len(left) + len(right))
    hashes, counts = np.empty(room, np.uint64), np.empty(room, np.int64)
    i = j = size = 0
    while i < len(left) or j < len(right):
        if j == len(right) or (i < len(left) and left[i] <= right[j]):
            hashed, count, i = left[i], left_counts[i], i + 1
        else:
            hashed, count, j = right[j], right_counts[j] if len(right_counts) else 1, j + 1
        if size and hashes[size - 1] == hashed:
            counts[size - 1] += count
        elif size == room:
            break
        else:
            hashes[size], counts[size] = hashed, count
            size += 1
    return hashes[:size], counts[:size]
