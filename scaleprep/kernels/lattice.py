"""Growing, level by level, the tree of the itemsets that a forbidden one could contain.

A set's *denominator* is the least product of the counts of two parts that it splits into. It only
shrinks as the set grows, and a forbidden set needs one of at least `need`, the rows over the
greatest lift. Products are floats, so they cannot overflow.
"""

import numpy as np

from scaleprep.kernels import Floats, Ints, as_int, helper, kernel
from scaleprep.kernels.baskets import Items
from scaleprep.kernels.tries import child_of
from scaleprep.kernels.words import leading_zeros


@helper
def _path_to(node: int, labels: Items, first: Items, path: Items) -> None:
    for place in range(len(path) - 1, -1, -1):
        path[place], low, high = labels[node], 0, node
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if first[middle] <= node else (low, middle)
        node = low


@kernel("u4[] u4[] i8[] f8[] i8[] f8[] i8 f8 i8 i8 u4[,]! f8[,]!")
def join_siblings(
    labels: Items,
    first: Items,
    counts: Ints,
    singles: Floats,
    columns: Ints,
    bounds: Floats,
    size: int,
    need: float,
    start: int,
    stop: int,
    edges: Items,
    figures: Floats,
) -> tuple[int, int]:
    """List the sets of one more item that join two nodes of the last level, the first in a range.

    `bounds` are above the denominators of the last level, whose sets have `size` items. A new set
    gets its parent and label in `edges`. In `figures` it gets its bound, and the greatest count at
    which each of its items rules out enough rows for a superset to be forbidden.
    Gives the node reached and the number of sets.
    """
    base, found, siblings_end = len(labels) - len(bounds), 0, 0
    path, stems = np.empty(size, np.uint32), np.zeros(size, np.int64)
    without = np.zeros(size, np.int64)
    for node in range(start, stop):
        if node >= siblings_end:
            _path_to(node, labels, first, path)
            for left_out in range(size):
                stems[left_out] = 0
                for place in range(size - 1):
                    if place != left_out:
                        stems[left_out] = child_of(stems[left_out], path[place], labels, first)
            siblings_end = first[stems[size - 1] + 1]
        if found + siblings_end - node > edges.shape[1]:
            return node, found
        own = path[size - 1] = labels[node]
        for left_out in range(size - 1):
            without[left_out] = child_of(stems[left_out], own, labels, first)
        for sibling in range(node + 1, siblings_end):
            item = labels[sibling]
            bound = min(bounds[node - base], counts[node] * singles[item])
            if bound < need or columns[item] == columns[own]:
                continue
            most, subset = counts[node] + 1 - need / singles[item], sibling
            for left_out in range(size - 1, -1, -1):
                if left_out < size - 1:
                    subset = child_of(without[left_out], item, labels, first)
                single = singles[path[left_out]]
                bound = (
                    min(bound, bounds[subset - base], counts[subset] * single) if subset else 0.0
                )
                if bound < need:
                    break
                most = min(most, counts[subset] + 1 - need / single)
            if bound >= need:
                edges[0, found], edges[1, found] = node, item
                figures[0, found], figures[1, found], found = bound, most, found + 1
    return stop, found


@kernel("u4[] u4[] i8[] i8 u4[] u4[]")
def denominators(
    labels: Items, first: Items, counts: Ints, size: int, parents: Items, items: Items
) -> Floats:
    """For sets that add an item to a node of `size` items, with every subset in the tree."""
    least, path = np.full(len(parents), np.inf), np.empty(size, np.uint32)
    nodes, everything = np.zeros(1 << size, np.int64), (1 << size) - 1
    for index in range(len(parents)):
        if not index or parents[index] != parents[index - 1]:
            _path_to(as_int(parents[index]), labels, first, path)
            for mask in range(1, everything + 1):
                top = 63 - leading_zeros(np.uint64(mask))
                nodes[mask] = child_of(nodes[mask ^ 1 << top], path[top], labels, first)
        for mask in range(everything):
            part = float(counts[child_of(nodes[mask], items[index], labels, first)])
            least[index] = min(least[index], part * counts[nodes[everything ^ mask]])
    return least
