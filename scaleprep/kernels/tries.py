"""Many itemsets as a prefix tree, laid out level by level.

Node 0 is the root. A node's children run from `first[node]` to `first[node + 1]`, by rising label.
"""

import numpy as np
from numpy.typing import NDArray

from scaleprep.kernels import Ints, as_int, helper, kernel
from scaleprep.kernels.baskets import Items, Words, bitsets_of
from scaleprep.kernels.words import bit_count, trailing_zeros


@helper
def child_of(node: int, label: int, labels: Items, first: Items) -> int:
    """0 if there is none."""
    low = np.uint64(first[np.uint64(node)])
    size = np.uint64(first[np.uint64(node + 1)]) - low
    if not size:
        return 0
    while size > np.uint64(1):
        half = size >> np.uint64(1)
        low += half if labels[low + half] <= label else np.uint64(0)
        size -= half
    return as_int(low) if labels[low] == label else 0


@helper
def sets_within(
    basket: Items, labels: Items, first: Items, set_at: Ints, stack: Ints, found: Ints
) -> int:
    """List the tree's sets that a basket holds, and give how many. `stack` has a row a level."""
    size, depth, node, at = 0, 0, 0, 0
    while depth or at < len(basket):
        if at == len(basket) or first[node] == first[node + 1]:
            if not depth:
                break
            depth -= 1
            node, at = stack[depth, 0], stack[depth, 1]
            continue
        child, at = child_of(node, basket[at], labels, first), at + 1
        if child:
            found[size] = set_at[child]
            size += set_at[child] >= 0
            stack[depth, 0], stack[depth, 1], depth, node = node, at, depth + 1, child
    return size


@kernel("i8[] u4[] u4[] u4[] i8[] i8")
def held_sets(
    offsets: Ints, items: Items, labels: Items, first: Items, set_at: Ints, depth: int
) -> tuple[Ints, Items]:
    """For each basket, the tree's sets that it holds."""
    stack, found = np.empty((depth + 1, 2), np.int64), np.empty(len(labels), np.int64)
    edges, held = np.zeros(len(offsets), np.int64), [np.uint32(0)][:0]
    for row in range(len(offsets) - 1):
        basket = items[offsets[row] : offsets[row + 1]]
        for one in found[: sets_within(basket, labels, first, set_at, stack, found)]:
            held.append(np.uint32(one))
        edges[row + 1] = len(held)
    return edges, np.array(held)


@helper
def _narrow(item: Words, places: Items, bits: Words, new_places: Items, new_bits: Words) -> int:
    size = np.uint64(0)
    for i in range(len(places)):
        both = item[places[i]] & bits[i]
        new_places[size], new_bits[size] = places[i], both
        size += np.uint64(both != 0)
    return as_int(size)


@helper
def _weight(item: Words, places: Items, bits: Words, shifts: Words) -> int:
    total = np.uint64(0)
    for i in range(len(places)):
        total += bit_count(item[places[i]] & bits[i]) << shifts[places[i]]
    return as_int(total)


@helper
def _tally_rows(
    offsets: Ints,
    items: Items,
    owners: Items,
    shifts: Words,
    places: Items,
    bits: Words,
    tally: Ints,
) -> None:
    for i in range(len(places)):
        word, weight = bits[i], 1 << as_int(shifts[places[i]])
        while word:
            row = owners[64 * as_int(places[i]) + trailing_zeros(word)]
            for item in items[offsets[row] : offsets[row + 1]]:
                tally[item] += weight
            word &= word - np.uint64(1)


@kernel("i8[] u4[] i8[] i8 u4[] u4[] b1[] i8 i8[]!")
def count_leaves(
    offsets: Ints,
    items: Items,
    weights: Ints,
    item_count: int,
    labels: Items,
    first: Items,
    needed: NDArray[np.bool_],
    leaf_depth: int,
    counts: Ints,
) -> None:
    """Add, for each needed node of the last level, the weight of the baskets that hold its path.

    A node's baskets are the words of a bitset that are not zero, so rare paths cost little.
    """
    matrix, shifts, owners = bitsets_of(offsets[:-1], offsets[1:], items, weights, item_count)
    places = np.empty((leaf_depth, len(shifts) + 1), np.uint32)
    bits = np.empty((leaf_depth, len(shifts) + 1), np.uint64)
    frames, tally = np.zeros((leaf_depth, 3), np.int64), np.zeros(item_count, np.int64)
    base, row_cost = len(labels) - len(counts), 4 + (offsets[-1] - offsets[0]) // len(weights)
    for word in range(len(shifts)):
        places[0, word], bits[0, word] = word, ~np.uint64(0)
    frames[0, 0], frames[0, 1], frames[0, 2], depth = first[0], first[1], len(shifts), 0
    while depth >= 0:
        node, end, size = frames[depth, 0], frames[depth, 1], frames[depth, 2]
        own_places, own_bits = places[depth, :size], bits[depth, :size]
        if depth == leaf_depth - 1:
            rows = 0
            for word in own_bits[: size * (end - node > row_cost)]:
                rows += as_int(bit_count(word))
            if depth and 0 < rows * row_cost < size * (end - node):
                for leaf in range(node, end):
                    tally[labels[leaf]] = 0
                _tally_rows(offsets, items, owners, shifts, own_places, own_bits, tally)
                for leaf in range(node, end):
                    counts[leaf - base] += tally[labels[leaf]] * needed[leaf]
            else:
                for leaf in range(node, end):
                    if needed[leaf]:
                        counts[leaf - base] += _weight(
                            matrix[labels[leaf]], own_places, own_bits, shifts
                        )
        if depth == leaf_depth - 1 or node == end:
            depth -= 1
            continue
        frames[depth, 0] += 1
        if needed[node]:
            below = depth + 1
            size = _narrow(matrix[labels[node]], own_places, own_bits, places[below], bits[below])
            frames[below, 0], frames[below, 1], frames[below, 2] = (
                first[node],
                first[node + 1],
                size,
            )
            depth += size > 0
