"""Hashes of rows and values, and the random draws that are made from them.

Each row *arrives* at a random time, which depends only on its id and a salt. The first n arrivals
are a sample. Arriving at a rate of its weight gives a weighted sample, and arriving again and
again, as a Poisson process, gives a sample with replacement.
"""

import numpy as np
from numpy.typing import NDArray

from scaleprep.kernels import Bytes, Floats, Ints, as_int, helper, kernel
from scaleprep.kernels.words import eight_bytes

Hashes = NDArray[np.uint64]
Codes = NDArray[np.int32]
_STRIDE = np.uint64(0x9E3779B97F4A7C15)
MISSING = np.uint64(0x6A09E667F3BCC909)
_CHUNK = 1024


@helper
def mix(word: np.uint64) -> np.uint64:
    """SplitMix64's finaliser, which maps no two words to one."""
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@helper
def _salted(word: int, salt: int) -> np.uint64:
    return mix(mix(np.uint64(word) + _STRIDE) ^ np.uint64(salt))


@helper
def _uniform(word: np.uint64) -> float:
    """Strictly between 0 and 1."""
    from_one = np.uint64(word >> np.uint64(12) | np.uint64(0x3FF << 52)).view(np.float64)
    return float(from_one - (1 - 2.0**-53))


@kernel("i8[] i8")
def mixed(words: Ints, salt: int) -> Hashes:
    out = np.empty(len(words), np.uint64)
    for i in range(len(words)):
        out[i] = _salted(words[i], salt)
    return out


@kernel("f8[]")
def hash_floats(numbers: Floats) -> Hashes:
    """7.0 is 7, since one missing value makes pandas hold integers as floats."""
    out, bits = np.empty(len(numbers), np.uint64), numbers.view(np.int64)
    for i in range(len(numbers)):
        number = numbers[i]
        whole = (np.floor(number) == number) & (number >= -(2.0**63)) & (number < 2.0**63)
        word = _salted(as_int(number) if whole else bits[i], 0 if whole else 1)
        out[i] = word if number == number else MISSING
    return out


@kernel("u1[] i8[]")
def hash_strings(data: Bytes, offsets: Ints) -> Hashes:
    out = np.empty(len(offsets) - 1, np.uint64)
    for i in range(len(out)):
        position, end = offsets[i], offsets[i + 1]
        state, rest = mix(np.uint64(end - position) + _STRIDE), np.uint64(0)
        while end - position >= 8:
            state, position = mix(state ^ eight_bytes(data, position)), position + 8
        for at in range(position, end):
            rest = rest << np.uint64(8) | np.uint64(data[at])
        out[i] = mix(state ^ rest)
    return out


@kernel("u8[] i4[] u8[]")
def find_hashes(hashes: Hashes, slots: Codes, known: Hashes) -> Codes:
    """Each hash's position among the known ones, or -1. `slots` comes from `add_hashes`."""
    codes, mask = np.empty(len(hashes), np.int32), np.uint64(len(slots) - 1)
    for i in range(len(hashes)):
        codes[i] = slots[_slot_of(hashes[i], mask, slots, known)]
    return codes


@kernel("u8[] i4[]! u8[]! i8")
def add_hashes(hashes: Hashes, slots: Codes, known: Hashes, count: int) -> tuple[Codes, Ints]:
    """Append new hashes to the `count` known ones. Returns every code, and where the new were.

    `slots` is a power of two of codes or -1, with room to spare.
    """
    codes, firsts = np.empty(len(hashes), np.int32), np.empty(len(hashes), np.int64)
    mask, added = np.uint64(len(slots) - 1), 0
    for i in range(len(hashes)):
        slot = _slot_of(hashes[i], mask, slots, known)
        if slots[slot] < 0:
            slots[slot], known[count + added], firsts[added] = count + added, hashes[i], i
            added += 1
        codes[i] = slots[slot]
    return codes, firsts[:added]


@kernel("i8[]")
def number_words(words: Ints) -> tuple[Codes, Ints]:
    """Words numbered as they appear, and the first row of each.

    The table is small enough for the cache until the words prove to be many.
    """
    codes, firsts = np.empty(len(words), np.int32), np.empty(len(words), np.int64)
    known, size = np.empty(len(words), np.uint64), 1 << 14
    while True:
        slots, mask, count = np.full(size, -1, np.int32), np.uint64(size - 1), 0
        for i in range(len(words)):
            word = mix(np.uint64(words[i]))
            slot = _slot_of(word, mask, slots, known)
            if slots[slot] < 0:
                if 2 * count >= size:
                    break
                slots[slot], known[count], firsts[count] = count, word, i
                count += 1
            codes[i] = slots[slot]
        else:
            return codes, firsts[:count]
        while size < 2 * len(words):
            size *= 2


@helper
def _slot_of(word: np.uint64, mask: np.uint64, slots: Codes, known: Hashes) -> np.uint64:
    slot = word & mask
    while slots[slot] >= 0 and known[np.uint64(slots[slot])] != word:
        slot = (slot + np.uint64(1)) & mask
    return slot


@helper
def _first_arrivals(ids: Ints, salt: int, rates: Floats, start: int, times: Floats) -> None:
    """With no rates, only the order of the times matters, which saves a logarithm."""
    for i in range(len(ids)):
        times[i] = _uniform(_salted(ids[i], salt))
    for i in range(len(ids) if len(rates) else 0):
        times[i] = -np.log(times[i]) / rates[start + i]


@helper
def _wait(row: int, salt: int, arrivals: int, rate: float) -> float:
    return float(-np.log(_uniform(mix(_salted(row, salt) + np.uint64(arrivals) * _STRIDE))) / rate)


@kernel("i8[] i8 f8[] b1 i4[] f8[]")
def arrivals_before(
    ids: Ints, salt: int, rates: Floats, again: bool, strata: Codes, limits: Floats
) -> Ints:
    """How often each row arrives before its stratum's limit. No strata means just one."""
    counts, times = np.empty(len(ids), np.int64), np.empty(_CHUNK)
    for start in range(0, len(ids), _CHUNK):
        chunk = ids[start : start + _CHUNK]
        _first_arrivals(chunk, salt, rates, start, times)
        for i in range(len(chunk)):
            limit = limits[np.uint64(strata[start + i]) if len(strata) else np.uint64(0)]
            time, count = times[i], as_int(times[i] < limit)
            while again and time < limit:
                time += _wait(chunk[i], salt, count, rates[start + i])
                count += time < limit
            counts[start + i] = count
    return counts


@kernel("i8[] i8 f8[] b1 i4[] i8[,] i8[,]!")
def count_arrivals(
    ids: Ints, salt: int, rates: Floats, again: bool, strata: Codes, windows: Ints, cells: Ints
) -> None:
    """Count the arrivals in each stratum's window of time, in cells even in the times' bits.

    A window is its first and last time as bits, the shift that gives a cell, and its row of
    `cells`. The first cell of the row takes all that is earlier.
    """
    times = np.empty(_CHUNK)
    for start in range(0, len(ids), _CHUNK):
        chunk = ids[start : start + _CHUNK]
        _first_arrivals(chunk, salt, rates, start, times)
        for i in range(len(chunk)):
            stratum = np.uint64(strata[start + i]) if len(strata) else np.uint64(0)
            time, count = times[i], 0
            while as_int(np.float64(time).view(np.int64)) <= windows[stratum, 1]:
                past = as_int(np.float64(time).view(np.int64)) - windows[stratum, 0]
                cell = 0 if past < 0 else 1 + (past >> windows[stratum, 2])
                cells[np.uint64(windows[stratum, 3]), np.uint64(cell)] += 1
                if not again:
                    break
                count += 1
                time += _wait(chunk[i], salt, count, rates[start + i])
