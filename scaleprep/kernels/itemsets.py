"""From the miner's records to itemsets, and from itemsets to rules."""

import numpy as np

from scaleprep.kernels import Floats, Ints, as_int, helper, kernel
from scaleprep.kernels.baskets import Items, sort_items
from scaleprep.kernels.frequent import HEAD
from scaleprep.kernels.hashes import Hashes, mix
from scaleprep.kernels.tries import child_of


@kernel("u4[]")
def record_starts(records: Items) -> Ints:
    """Where each record starts, and where the last ends."""
    starts, size = np.zeros(len(records) // HEAD + 1, np.int64), 0
    while starts[size] < len(records):
        at, size = starts[size], size + 1
        starts[size] = at + HEAD + as_int(records[at + 2]) + as_int(records[at + 3])
    return starts[: size + 1]


@kernel("u4[] i8[] b1 i8")
def measure(records: Items, starts: Ints, subsets: bool, longest: int) -> Floats:
    """How many sets each record stands for, and in a second row, how many items those hold."""
    sizes = np.zeros((2, len(starts) - 1))
    for record, at in enumerate(starts[:-1]):
        fixed, free, ways = as_int(records[at + 2]), as_int(records[at + 3]), 1.0
        for more in range(0 if subsets else free, min(free, longest - fixed) + 1):
            sizes[0, record] += ways * (fixed + more > 0)
            sizes[1, record] += ways * (fixed + more)
            ways = ways * (free - more) / (more + 1)
    return sizes


@kernel("u4[] i8[]")
def describe(records: Items, starts: Ints) -> tuple[Ints, Ints, Hashes]:
    """Each record's count, its number of items, and a hash of those in any order."""
    counts, hashes = np.empty(len(starts) - 1, np.int64), np.zeros(len(starts) - 1, np.uint64)
    for record, at in enumerate(starts[:-1]):
        counts[record] = as_int(records[at]) | as_int(records[at + 1]) << 32
        for item in records[at + HEAD : starts[record + 1]]:
            hashes[record] += mix(np.uint64(item) + np.uint64(1))
    return counts, starts[1:] - starts[:-1] - HEAD, hashes


@helper
def _merge(fixed: Items, free: Items, chosen: Ints, out: Items) -> None:
    at, size = 0, 0
    for place in chosen:
        while at < len(fixed) and fixed[at] < free[place]:
            out[size], at, size = fixed[at], at + 1, size + 1
        out[size], size = free[place], size + 1
    for item in fixed[at:]:
        out[np.uint64(size)], size = item, size + 1


@kernel("u4[] b1 i8 i8[] i8 i8")
def expand(
    records: Items, subsets: bool, longest: int, codes: Ints, set_count: int, item_count: int
) -> tuple[Ints, Items, Ints]:
    """The sets that `measure` counted, recoded: their offsets, items and counts."""
    ends, counts = np.zeros(set_count + 1, np.int64), np.empty(set_count, np.int64)
    items = np.empty(item_count, np.uint32)
    own, chosen = np.empty(len(codes), np.uint32), np.empty(len(codes) + 1, np.int64)
    at, sets = 0, 0
    while at < len(records):
        count = as_int(records[at]) | as_int(records[at + 1]) << 32
        size = as_int(records[at + 2]) + as_int(records[at + 3])
        for i in range(size):
            own[i] = codes[records[np.uint64(at + HEAD + i)]]
        split = as_int(records[at + 2]) if subsets else size
        fixed, free, more = own[:split], own[split:size], 0
        sort_items(fixed)
        sort_items(free)
        while split <= longest:
            if split + more:
                _merge(fixed, free, chosen[:more], items[ends[sets] :])
                ends[sets + 1], counts[sets], sets = ends[sets] + split + more, count, sets + 1
            following = chosen[more - 1] + 1 if more else 0
            if following < len(free) and split + more < longest:
                chosen[more], more = following, more + 1
                continue
            more -= more > 0 and following == len(free)
            if not more:
                break
            chosen[more - 1] += 1
        at += HEAD + size
    return ends, items, counts


@helper
def _node_of(own: Items, mask: int, labels: Items, first: Items) -> int:
    node = 0
    for place in range(len(own)):
        if mask >> place & 1:
            node = child_of(node, own[place], labels, first)
    return node


@kernel("i8[] u4[] i8[] u4[] u4[] i8[] f8 i8 i8[,]!")
def find_rules(
    offsets: Ints,
    items: Items,
    counts: Ints,
    labels: Items,
    first: Items,
    set_at: Ints,
    least: float,
    longest: int,
    rules: Ints,
) -> int:
    """Write each rule's set, antecedent and consequent. Gives how many, or -1 if they overflow.

    Moving an item to the consequent never raises the confidence, which prunes the search.
    """
    found, places = 0, np.empty(64, np.int64)
    for whole in range(len(counts)):
        own = items[offsets[whole] : offsets[whole + 1]]
        moved, depth, place = 0, 0, 0
        while depth or place < len(own):
            if place == len(own) or depth == min(longest, len(own) - 1):
                if not depth:
                    break
                depth -= 1
                moved, place = moved ^ 1 << places[depth], places[depth] + 1
                continue
            antecedent = set_at[_node_of(own, ~(moved | 1 << place), labels, first)]
            if counts[whole] / counts[antecedent] >= least:
                if found == rules.shape[1]:
                    return -1
                moved, places[depth], depth = moved | 1 << place, place, depth + 1
                rules[0, found], rules[1, found] = whole, antecedent
                rules[2, found], found = set_at[_node_of(own, moved, labels, first)], found + 1
            place += 1
    return found
