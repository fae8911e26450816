"""Counting a column's values, exactly or by HyperLogLog, and hashing rows.

A value is a 64-bit *word*: a number's order key, or the hash of anything else.
"""

import numpy as np

from scaleprep.kernels import Bytes, Ints, helper, kernel
from scaleprep.kernels.hashes import Codes, Hashes
from scaleprep.kernels.words import (
    INFINITY,
    MAGNITUDE,
    fill_nulls,
    high_product,
    leading_zeros,
    order_key,
)

REGISTER_BITS = 16
NO_VALUE = 0x7FFB7E151628AED3
"""The word that stands for a missing value. As a float it is a NaN."""
_STRIDE, _OFFSET = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xBB67AE8584CAA73B)
_CHUNK, _LANES = 1024, 4


@helper
def _stirred(word: np.uint64) -> np.uint64:
    """One wide product is a third of the work of `mix`. Two of them mix as well."""
    word += _OFFSET
    return high_product(word, _STRIDE) ^ (word * _STRIDE)


@helper
def _load(chunk: Ints, validity: Bytes, start: int, are_floats: bool, words: Ints) -> int:
    """Write the words, in which NaN is missing and -0.0 is 0.0, and count the missing."""
    for i in range(len(chunk)):
        is_nan = are_floats & ((chunk[i] & MAGNITUDE) > INFINITY)
        words[i] = NO_VALUE if is_nan else order_key(chunk[i], are_floats)
    fill_nulls(validity, start, NO_VALUE, words[: len(chunk)])
    missing = 0
    for i in range(len(chunk)):
        missing += words[i] == NO_VALUE
    return missing


@kernel("i8[] u1[] b1 u8[]!")
def fold_words(bits: Ints, validity: Bytes, are_floats: bool, hashes: Hashes) -> None:
    """Stir each value into the hash beside it."""
    words = np.empty(_CHUNK, np.int64)
    for start in range(0, len(bits), _CHUNK):
        out = hashes[start : start + _CHUNK]
        _load(bits[start : start + _CHUNK], validity, start, are_floats, words)
        for i in range(len(out)):
            out[i] = _stirred(out[i] + np.uint64(words[i]))


@kernel("i4[] u1[] i8[] u8[]!")
def fold_codes(codes: Codes, validity: Bytes, table: Ints, hashes: Hashes) -> None:
    """The same for a dictionary's words, of which the last is `NO_VALUE`."""
    places, last = np.empty(_CHUNK, np.int64), len(table) - 1
    for start in range(0, len(codes), _CHUNK):
        chunk, out = codes[start : start + _CHUNK], hashes[start : start + _CHUNK]
        for i in range(len(chunk)):
            places[i] = chunk[i]
        fill_nulls(validity, start, last, places[: len(chunk)])
        for i in range(len(chunk)):
            out[i] = _stirred(out[i] + np.uint64(table[np.uint64(places[i])]))


@kernel("i4[] u1[] i8")
def count_codes(codes: Codes, validity: Bytes, size: int) -> Ints:
    """How often each of a dictionary's codes occurs."""
    # With few codes, one counter for each would make every row wait for the one before.
    lanes = _LANES if size < _CHUNK else 1
    counts, places = np.zeros((size + 1) * lanes, np.int64), np.empty(_CHUNK, np.int64)
    for start in range(0, len(codes), _CHUNK):
        chunk = codes[start : start + _CHUNK]
        for i in range(len(chunk)):
            places[i] = chunk[i] * lanes + (i & (lanes - 1))
        fill_nulls(validity, start, size * lanes, places[: len(chunk)])
        for i in range(len(chunk)):
            counts[np.uint64(places[i])] += 1
    for code in range(size if lanes > 1 else 0):
        total = 0
        for lane in range(lanes):
            total += counts[code * lanes + lane]
        counts[code] = total
    return counts[:size]


@kernel("i8[] u1[] b1 i8[] i4[]! i8[]! i8[]! i8")
def count_words(
    bits: Ints,
    validity: Bytes,
    are_floats: bool,
    weights: Ints,
    slots: Codes,
    known: Ints,
    counts: Ints,
    size: int,
) -> tuple[Ints, int]:
    """Add to the counts of the `size` known words. Returns where new ones are, and the missing.

    It stops if `known` overflows. No weights means ones. `slots` is a power of two of codes or -1.
    """
    firsts, words = np.empty(len(known) - size, np.int64), np.empty(_CHUNK, np.int64)
    mask, added, missing = np.uint64(len(slots) - 1), 0, 0
    for start in range(0, len(bits), _CHUNK):
        chunk = bits[start : start + _CHUNK]
        missing += _load(chunk, validity, start, are_floats, words)
        for i in range(len(chunk)):
            word = words[i]
            if word == NO_VALUE:
                continue
            slot = _stirred(_stirred(np.uint64(word))) & mask
            while slots[slot] >= 0 and known[np.uint64(slots[slot])] != word:
                slot = (slot + np.uint64(1)) & mask
            if slots[slot] < 0:
                if added == len(firsts):
                    return firsts, missing
                slots[slot], known[size + added], firsts[added] = size + added, word, start + i
                added += 1
            counts[np.uint64(slots[slot])] += weights[start + i] if len(weights) else 1
    return firsts[:added], missing


@kernel("i8[] u1[] b1 u1[]!")
def raise_registers(bits: Ints, validity: Bytes, are_floats: bool, registers: Bytes) -> int:
    """A hash's last bits choose a register, which keeps the longest run of leading zeros.

    Returns how many values are missing. They leave no trace in the registers.
    """
    words, missing, mask = np.empty(_CHUNK, np.int64), 0, np.uint64((1 << REGISTER_BITS) - 1)
    for start in range(0, len(bits), _CHUNK):
        chunk = bits[start : start + _CHUNK]
        missing += _load(chunk, validity, start, are_floats, words)
        for i in range(len(chunk)):
            hashed = _stirred(_stirred(np.uint64(words[i])))
            run = (leading_zeros(hashed | mask) + 1) * (words[i] != NO_VALUE)
            registers[hashed & mask] = max(registers[hashed & mask], run)
    return missing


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
