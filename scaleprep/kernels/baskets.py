"""Weighted sets of items, as lists and as bitsets.

Set i is `items[offsets[i]:offsets[i + 1]]`, in rising order.
"""

import numpy as np
from numpy.typing import NDArray

from scaleprep.kernels import Ints, allocating_helper, as_int, helper, kernel
from scaleprep.kernels.hashes import Codes, Hashes
from scaleprep.kernels.words import bit_count, high_product, leading_zeros, prefetch, trailing_zeros

Items = NDArray[np.uint32]
Words = NDArray[np.uint64]
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_GAPS = (40423, 8929, 2161, 505, 109, 23, 1)


@helper
def sort_items(items: Items) -> None:
    """Shell's sort, which on sets of the usual size is an insertion sort."""
    for gap in _GAPS:
        for at in range(gap, len(items)):
            item, place = items[at], at
            while place >= gap and items[np.uint64(place - gap)] > item:
                items[np.uint64(place)] = items[np.uint64(place - gap)]
                place -= gap
            items[np.uint64(place)] = item


@helper
def hash_of(items: Items) -> np.uint64:
    state = _MIXER
    for item in items:
        state = (state + np.uint64(item)) * _MIXER
    return high_product(state, _MIXER) ^ (state * _MIXER)


@helper
def are_equal(left: Items, right: Items) -> bool:
    differences = np.uint32(len(left) != len(right))
    for i in range(min(len(left), len(right))):
        differences |= left[i] ^ right[i]
    return not differences


@helper
def copy_items(source: Items, target: Items) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@allocating_helper
def empty_slots(entries: int) -> Codes:
    return np.full(1 << (65 - leading_zeros(np.uint64(entries))), -1, np.int32)


@kernel("i8[] i4[]")
def as_sets(offsets: Ints, codes: Codes) -> tuple[Ints, Items]:
    """Each list sorted, without repeats and without negative codes."""
    edges, items = np.zeros(len(offsets), np.int64), np.empty(len(codes) + 1, np.uint32)
    for row in range(len(offsets) - 1):
        own, size, kept = items[edges[row] :], 0, 0
        for code in codes[offsets[row] : offsets[row + 1]]:
            own[np.uint64(size)] = code
            size += code >= 0
        sort_items(own[:size])
        for at in range(size):
            own[np.uint64(kept)] = own[at]
            kept += at + 1 == size or own[at] != own[at + 1]
        edges[row + 1] = edges[row] + kept
    return edges, items[: edges[-1]]


@kernel("i8[] u4[]")
def hashes_of(offsets: Ints, items: Items) -> Hashes:
    hashes = np.empty(len(offsets) - 1, np.uint64)
    for row in range(len(hashes)):
        hashes[row] = hash_of(items[offsets[row] : offsets[row + 1]])
    return hashes


@kernel("i8[] u4[] i8[] i8")
def weigh_items(offsets: Ints, items: Items, weights: Ints, count: int) -> Ints:
    totals = np.zeros(count, np.int64)
    for row in range(len(weights)):
        for item in items[offsets[row] : offsets[row + 1]]:
            totals[item] += weights[row]
    return totals


@kernel("i8[] u4[] u8[] i8[]")
def number_sets(
    offsets: Ints, items: Items, hashes: Hashes, weights: Ints
) -> tuple[Codes, Ints, Ints]:
    """Each set's number among the distinct ones, and the first place and total weight of those."""
    slots, numbers = empty_slots(len(hashes)), np.empty(len(hashes), np.int32)
    firsts, totals = np.empty(len(hashes), np.int64), np.empty(len(hashes), np.int64)
    mask, size = np.uint64(len(slots) - 1), 0
    for row in range(len(hashes)):
        prefetch(slots, as_int(hashes[min(row + 16, len(hashes) - 1)] & mask))
        slot, own = hashes[row] & mask, items[offsets[row] : offsets[row + 1]]
        while slots[slot] >= 0:
            other = np.uint32(slots[slot])
            if hashes[other] == hashes[row] and are_equal(
                own, items[offsets[other] : offsets[other + 1]]
            ):
                numbers[row] = numbers[other]
                totals[numbers[other]] += weights[row]
                break
            slot = (slot + np.uint64(1)) & mask
        else:
            slots[slot], numbers[row], firsts[size], totals[size] = row, size, row, weights[row]
            size += 1
    return numbers, firsts[:size], totals[:size].copy()


@kernel("i8[] u4[] i8[]")
def taken(offsets: Ints, items: Items, rows: Ints) -> tuple[Ints, Items]:
    edges, starts = np.zeros(len(rows) + 1, np.int64), np.empty(len(rows), np.int64)
    for i in range(len(rows)):
        starts[i] = offsets[rows[i]]
        edges[i + 1] = edges[i] + offsets[rows[i] + 1] - starts[i]
    chosen = np.empty(edges[-1], np.uint32)
    for i in range(len(rows)):
        copy_items(items[starts[i] : starts[i] + edges[i + 1] - edges[i]], chosen[edges[i] :])
    return edges, chosen


@kernel("i8[] u4[] i8[] i8 i8 i8 i8[]!")
def append_digits(
    offsets: Ints, items: Items, rows: Ints, start: int, count: int, bits: int, keys: Ints
) -> None:
    """Shift some of each set's items into its key, so that a shorter set sorts first."""
    for i in range(len(rows)):
        first, end, key = offsets[rows[i]] + start, offsets[rows[i] + 1], keys[i]
        for at in range(first, first + count):
            key = key << bits | (as_int(items[np.uint64(at)]) + 1 if at < end else 0)
        keys[i] = key


@allocating_helper
def holders_of(starts: Ints, ends: Ints, items: Items, count: int) -> tuple[Ints, Items]:
    """For each of the first `count` items, the rows that hold it."""
    edges = np.zeros(count + 2, np.int64)
    for row in range(len(starts)):
        for item in items[starts[row] : ends[row]]:
            if item < count:
                edges[item + np.uint32(2)] += 1
    for item in range(2, count + 2):
        edges[item] += edges[item - 1]
    rows = np.empty(edges[-1], np.uint32)
    for row in range(len(starts)):
        for item in items[starts[row] : ends[row]]:
            if item < count:
                rows[np.uint64(edges[item + np.uint32(1)])] = row
                edges[item + np.uint32(1)] += 1
    return edges[:-1], rows


@kernel("i8[] u4[] i8")
def transposed(offsets: Ints, items: Items, count: int) -> tuple[Ints, Items]:
    return holders_of(offsets[:-1], offsets[1:], items, count)


@allocating_helper
def bitsets_of(
    starts: Ints, ends: Ints, items: Items, weights: Ints, count: int
) -> tuple[Words, Words, Items]:
    """A row of words for each item, each word's shift, and each bit's set.

    A set has a bit for each 1 in its weight, among words whose counts are shifted by that place.
    """
    places = np.zeros(65, np.int64)
    for weight in weights:
        while weight:
            places[trailing_zeros(np.uint64(weight)) + 1] += 1
            weight &= weight - 1
    for shift in range(64):
        places[shift + 1] = places[shift] + (places[shift + 1] + 63) // 64 * 64
    words = places[64] // 64
    matrix, shifts = np.zeros((count, words), np.uint64), np.empty(words, np.uint64)
    owners = np.empty(places[64], np.uint32)
    for row in range(len(weights)):
        weight = weights[row]
        while weight:
            shift = trailing_zeros(np.uint64(weight))
            word, bit = np.uint64(places[shift] >> 6), np.uint64(1 << (places[shift] & 63))
            shifts[word], owners[places[shift]] = shift, row
            for item in items[starts[row] : ends[row]]:
                matrix[item, word] |= bit
            places[shift] += 1
            weight &= weight - 1
    return matrix, shifts, owners


@helper
def weight_of_both(left: Words, right: Words, shifts: Words) -> int:
    total = np.uint64(0)
    for word in range(len(shifts)):
        total += bit_count(left[word] & right[word]) << (shifts[word] & np.uint64(63))
    return as_int(total)
