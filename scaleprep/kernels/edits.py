"""Choosing the cells to change in rows that hold forbidden itemsets.

A row has an item, or -1, for each column. The *watched* sets are those that are forbidden or
could become so. Each has a count, and is forbidden while that is from 1 to its limit.
"""

import numpy as np

from scaleprep.kernels import Ints, allocating_helper, as_int, helper, kernel
from scaleprep.kernels.baskets import Items, sort_items
from scaleprep.kernels.hashes import Codes
from scaleprep.kernels.tries import sets_within
from scaleprep.kernels.words import trailing_zeros

ATTRIBUTES, TUPLE, VOTE = range(3)
STRATEGIES = {"attributes": ATTRIBUTES, "tuple": TUPLE, "vote": VOTE}
FIXED, SPARED, EDITABLE = range(3)
"""How free a column is. A spared one is only ever blanked, and only if no other will do."""
BARRED = 1 << 62
"""The limit of a set that no row may hold."""
VOTERS = 10
_MOST_INVOLVED = 16
_MOST_MASKS = 128
_Tree = tuple[Items, Items, Ints, Ints, Items]


@allocating_helper
def _held(row: Codes, tree: _Tree, found: Ints) -> Ints:
    labels, first, set_at, stack, basket = tree
    size = 0
    for item in row:
        basket[size] = item
        size += item >= 0
    sort_items(basket[:size])
    return found[: sets_within(basket[:size], labels, first, set_at, stack, found)]


@helper
def _move(before: Ints, after: Ints, weight: int, counts: Ints) -> None:
    for one in before:
        counts[one] -= weight
    for one in after:
        counts[one] += weight


@helper
def _harm(before: Ints, after: Ints, weight: int, counts: Ints, limits: Ints) -> int:
    """-1 if the edited row would be dirty, and otherwise how many other rows it would make so."""
    _move(before, after, weight, counts)
    harm = 0
    for one in before:
        if limits[one] < BARRED and counts[one] <= limits[one] < counts[one] + weight:
            harm += counts[one]
    for one in after:
        harm = -1 if harm < 0 or counts[one] <= limits[one] else harm
    _move(after, before, weight, counts)
    return harm


@allocating_helper
def _covering(size: int, involved: int, violations: Ints, masks: Ints) -> Ints:
    """The masks of so many involved columns that have one of each violation's."""
    mask, found = (1 << size) - 1, 0
    while mask < 1 << involved and found < len(masks):
        masks[found], covers = mask, True
        for violation in violations:
            covers &= violation & mask != 0
        found, ripple = found + covers, mask + (mask & -mask)
        mask = ripple | (mask ^ ripple) >> (2 + trailing_zeros(np.uint64(mask)))
    return masks[:found]


@helper
def _shared(left: Codes, right: Codes, columns: Ints, mask: int) -> int:
    """The part of a mask where the first row has the second's item, or none."""
    shared = 0
    for place in range(len(columns)):
        item = left[columns[place]]
        shared |= as_int(item < 0 or item == right[columns[place]]) << place
    return shared & mask


@helper
def _agree(left: Codes, right: Codes, columns: Ints, mask: int) -> bool:
    agree = True
    for place in range(len(columns)):
        agree &= not mask >> place & 1 or left[columns[place]] == right[columns[place]]
    return agree


@helper
def _copy(source: Codes, target: Codes) -> None:
    for column in range(len(source)):
        target[column] = source[column]


@helper
def _blank(row: Codes, donor: Codes, violated: Ints, sets: Codes, freedom: Ints) -> None:
    """Greedily, the cell in most violations, then one that the donor lacks, then the rarer."""
    while True:
        best, best_key = -1, (FIXED, 0, False, 0)
        for column in range(len(row)):
            hits = 0
            for one in violated:
                intact = sets[one, column] >= 0
                for other in range(len(row)):
                    intact &= sets[one, other] < 0 or row[other] >= 0
                hits += intact
            key = (freedom[column], hits, donor[column] != row[column], as_int(row[column]))
            if freedom[column] != FIXED and hits and key > best_key:
                best, best_key = column, key
        if best < 0:
            return
        row[best] = -1


@kernel("i4[,]! i8[] i8[,] i4[,] i8[] i8 i8[] u4[] u4[] i8[] i4[,] i8[]! i8[] i4[,]!")
def edit_rows(
    rows: Codes,
    weights: Ints,
    neighbors: Ints,
    donors: Codes,
    donor_weights: Ints,
    strategy: int,
    freedom: Ints,
    labels: Items,
    first: Items,
    set_at: Ints,
    barred: Codes,
    counts: Ints,
    limits: Ints,
    reasons: Codes,
) -> None:
    """Edit the rows in turn, and note for each changed cell a set that the row held.

    The watched sets start with the `barred` ones, which are given as rows. Of the safe edits with
    the fewest cells, one that makes the fewest other rows dirty wins: the nearest donor's, or the
    one with most votes. With no safe edit, cells are blanked.
    """
    width, editable = rows.shape[1], freedom == EDITABLE
    tree = (
        labels,
        first,
        set_at,
        np.empty((width + 1, 2), np.int64),
        np.empty(width + 1, np.uint32),
    )
    found, masks = np.empty((4, len(counts) + 1), np.int64), np.empty(_MOST_MASKS, np.int64)
    trial, chosen, involved = (
        np.empty_like(rows[0]),
        np.empty_like(rows[0]),
        np.empty(width, np.int64),
    )
    for index in range(len(rows)):
        row, near, weight = rows[index], neighbors[index], weights[index]
        before, size, count = _held(row, tree, found[0]), 0, 0
        for one in before:
            found[1, size], found[2, size], size = one, 0, size + (one < len(barred))
        violated, violations = found[1, :size], found[2, :size]
        for column in range(width):
            involved[count], used = column, False
            for place, one in enumerate(violated):
                if barred[one, column] >= 0 and editable[column] and count < _MOST_INVOLVED:
                    violations[place], used = violations[place] | 1 << count, True
            count += used
        columns, best = involved[:count], (BARRED, 0)
        for cells in range(1, 3 if strategy == TUPLE else count + 1):
            options = masks[:1] if strategy == TUPLE else _covering(cells, count, violations, masks)
            for rank, donor in enumerate(near):
                for mask in options:
                    _copy(row, trial)
                    votes, usable = 0, True
                    if strategy == TUPLE:  # Donors that lack a value get the second turn.
                        for column in range(width):
                            if editable[column] and donors[donor, column] >= 0:
                                trial[column] = donors[donor, column]
                            elif editable[column] and row[column] >= 0:
                                usable = cells == 2
                    elif _shared(donors[donor], row, columns, mask):
                        continue
                    else:
                        for place, column in enumerate(columns):
                            trial[column] = (
                                donors[donor, column] if mask >> place & 1 else row[column]
                            )
                        for other in range(max(rank, min(VOTERS, len(near)) * (strategy == VOTE))):
                            if _agree(donors[near[other]], trial, columns, mask):
                                usable &= other >= rank
                                votes += donor_weights[near[other]]
                    if usable and (0, -votes) < best:
                        harm = _harm(before, _held(trial, tree, found[3]), weight, counts, limits)
                        if harm >= 0 and (harm, -votes) < best:
                            best = (harm, -votes)
                            _copy(trial, chosen)
                if best[0] == 0 and (strategy != VOTE or rank >= VOTERS):
                    break
            if best[0] < BARRED:
                break
        if best[0] == BARRED:
            _copy(row, chosen)
            _copy(row, trial)
            if len(near):
                _copy(donors[near[0]], trial)
            _blank(chosen, trial, violated, barred, freedom)
        _move(before, _held(chosen, tree, found[3]), weight, counts)
        for column in range(width):
            if chosen[column] != row[column]:
                reason = BARRED
                for one in violated:
                    reason = min(reason, one + len(barred) * (barred[one, column] < 0))
                reasons[index, column], row[column] = reason % len(barred), chosen[column]
