"""Mining prefix classes depth first: on lists while they are sparse or merge well, then on bitsets.

Items are numbered from the commonest. A set grows only by its *tail*, the items before the one
added last. The others are *excluded*, and only say whether it is closed or maximal, so classes need
nothing from one another. An item in every basket of a set is *free*: it never makes a branch.

A record is a count in two halves, how many items are fixed and how many free, and those items.
"""

import numpy as np

from scaleprep.kernels import Ints, allocating_helper, as_int, helper, kernel
from scaleprep.kernels.baskets import (
    Items,
    Words,
    are_equal,
    bitsets_of,
    copy_items,
    empty_slots,
    hash_of,
    holders_of,
    sort_items,
    weight_of_both,
)
from scaleprep.kernels.words import prefetch

ALL, CLOSED, MAXIMAL = range(3)
KINDS = {"all": ALL, "closed": CLOSED, "maximal": MAXIMAL}
KIND, LEAST, LONGEST, FIXED, FREE, WRITTEN = range(6)
"""The fields of a search's state. WRITTEN is negative once a record did not fit."""
HEAD = 4
_NONE = 0xFFFFFFFF
_MOST_BITSETS = 4096
_FEW_WORDS = 24
_Lists = tuple[Ints, Ints, Items, Ints]


@helper
def _record(state: Ints, members: Items, count: int, out: Items) -> None:
    at, fixed, free = state[WRITTEN], state[FIXED], state[FREE]
    if at < 0 or at + HEAD + fixed + free > len(out):
        state[WRITTEN] = -1
    elif fixed + free * (state[KIND] != ALL) <= state[LONGEST]:
        out[at], out[at + 1], out[at + 2], out[at + 3] = count & _NONE, count >> 32, fixed, free
        copy_items(members[0, :fixed], out[at + HEAD :])
        copy_items(members[1, :free], out[at + HEAD + fixed :])
        state[WRITTEN] = at + HEAD + fixed + free


@helper
def _add(state: Ints, members: Items, field: int, item: int) -> None:
    members[field - FIXED, state[field]] = item
    state[field] += 1


@helper
def _may_grow(state: Ints) -> bool:
    return bool(state[FIXED] + state[FREE] * (state[KIND] != ALL) < state[LONGEST])


@helper
def _any_covers(matrix: Words, entries: Ints, rows: Words) -> bool:
    """Whether one of the items is in all the rows. Most fail on the first word that has any."""
    start = 0
    while not rows[start]:
        start += 1
    for entry in entries:
        word, item = start, matrix[entry & 4095]
        while word < len(rows) and not rows[np.uint64(word)] & ~item[np.uint64(word)]:
            word += 1
        if word == len(rows):
            return True
    return False


@helper
def _any_frequent(matrix: Words, shifts: Words, entries: Ints, rows: Words, least: int) -> bool:
    for entry in entries:  # noqa: SIM110
        if weight_of_both(rows, matrix[entry & 4095], shifts) >= least:
            return True
    return False


@helper
def _intersect(left: Words, right: Words, out: Words) -> None:
    for word in range(len(out)):
        out[word] = left[word] & right[word]


@helper
def _insert(ranked: Ints, size: int, item: int, count: int, kind: int) -> None:
    """List an item with its count in the upper bits. Commonest first makes for fewer branches.

    All sets keep one order, so that they fall into the same records on lists and on bitsets.
    """
    entry = count << 12 | item
    while kind != ALL and size and ranked[np.uint64(size - 1)] < entry:
        ranked[np.uint64(size)] = ranked[np.uint64(size - 1)]
        size -= 1
    ranked[np.uint64(size)] = entry


@helper
def _pivot(
    matrix: Words, shifts: Words, rows: Words, spare: Words, ranked: Ints, tail: int, least: int
) -> tuple[int, int]:
    """Move to the front a frequent part of the tail that cannot grow. Gives its size and count.

    Any other maximal set holds an item outside that part, so only those items need branches.
    """
    size, count = 1, ranked[0] >> 12
    _intersect(rows, matrix[ranked[0] & 4095], spare)
    for at in range(1, tail):
        entry = ranked[at]
        both = weight_of_both(spare, matrix[entry & 4095], shifts)
        if both >= least:
            _intersect(spare, matrix[entry & 4095], spare)
            for place in range(at, size, -1):
                ranked[place] = ranked[place - 1]
            ranked[size], size, count = entry, size + 1, both
    return size, count


@helper
def _search_bitsets(
    matrix: Words,
    shifts: Words,
    names: Items,
    tail: int,
    rows: Words,
    ranked: Ints,
    frames: Ints,
    state: Ints,
    members: Items,
    out: Items,
) -> None:
    """`ranked[depth]` lists a set's tail and its excluded items, and `rows[depth]` its rows."""
    kind, least, depth, size, entered = state[KIND], state[LEAST], 0, len(matrix), True
    while depth >= 0 and state[WRITTEN] >= 0:
        own, below = ranked[depth], rows[depth + 1]
        if entered:
            stop, free = 0, state[FREE]
            if kind == MAXIMAL:
                stop, count = _pivot(matrix, shifts, rows[depth], below, own, tail, least)
                if not _any_frequent(matrix, shifts, own[tail:size], below, least):
                    for entry in own[:stop]:
                        _add(state, members, FREE, names[entry & 4095])
                    _record(state, members, count, out)
            frames[depth, 0], frames[depth, 1], frames[depth, 2] = tail, stop, size
            frames[depth, 3], frames[depth, 4], entered = state[FIXED], free, False
        at = frames[depth, 0] = frames[depth, 0] - 1
        if at < frames[depth, 1]:
            depth -= 1
            continue
        count, next_, excluded = own[at] >> 12, ranked[depth + 1], own[at + 1 : frames[depth, 2]]
        _intersect(rows[depth], matrix[own[at] & 4095], below)
        if kind != ALL and _any_covers(matrix, excluded, below):
            continue
        state[FIXED], state[FREE], tail = frames[depth, 3], frames[depth, 4], 0
        _add(state, members, FIXED, names[own[at] & 4095])
        for entry in own[: at * (kind != ALL or _may_grow(state))]:
            both = weight_of_both(below, matrix[entry & 4095], shifts)
            if both == count:
                _add(state, members, FREE, names[entry & 4095])
            elif both >= least:
                _insert(next_, tail, entry & 4095, both, kind)
                tail += 1
        if kind != MAXIMAL or not (tail or _any_frequent(matrix, shifts, excluded, below, least)):
            _record(state, members, count, out)
        if tail and _may_grow(state):
            depth, entered, size = depth + 1, True, tail
            for entry in excluded[: len(excluded) * (kind != ALL)]:
                next_[size] = entry
                size += (
                    kind == CLOSED or weight_of_both(below, matrix[entry & 4095], shifts) >= least
                )


@helper
def _fetch_ahead(lists: _Lists, rows: Items, at: int) -> None:
    """A class's rows are scattered, and waiting for each would take most of the time."""
    if at + 16 < len(rows):
        prefetch(lists[0], rows[np.uint64(at + 16)])
        prefetch(lists[3], rows[np.uint64(at + 16)])
        prefetch(lists[2], lists[0][rows[np.uint64(at + 8)]])


@helper
def _count(lists: _Lists, rows: Items, below: int, counts: Ints, seen: Items) -> tuple[int, int]:
    """Add up the rows' items below a bound. Gives the rows' weight and how many items were seen."""
    starts, ends, items, weights = lists
    total, size = 0, 0
    for at, row in enumerate(rows):
        _fetch_ahead(lists, rows, at)
        weight = weights[row]
        total += weight
        for item in items[starts[row] : ends[row]]:
            if item >= below:
                break
            seen[np.uint64(size)] = item
            size += counts[item] == 0
            counts[item] += weight
    return total, size


@helper
def _keep_common(kept: Items, other: Items) -> int:
    size, at = 0, 0
    for item in kept:
        while at < len(other) and other[at] < item:
            at += 1
        kept[size] = item
        size += at < len(other) and other[at] == item
    return size


@allocating_helper
def _projected(
    lists: _Lists, rows: Items, below: int, codes: Items, tail: int, keyed: int
) -> _Lists:
    """The rows that hold some of the tail, recoded, and merged if alike in their first codes.

    Of the other codes a merged row keeps those that all its parts had, which closure needs.
    """
    starts, ends, items, weights = lists
    room = 1
    for row in rows:
        room += ends[row] - starts[row]
    new, places = np.empty(room, np.uint32), np.empty((4, len(rows)), np.int64)
    new_starts, key_ends, new_ends, new_weights = places[0], places[1], places[2], places[3]
    slots, size, used = empty_slots(len(rows)), 0, 0
    for at, row in enumerate(rows):
        _fetch_ahead(lists, rows, at)
        end, key_end = used, used
        for item in items[starts[row] : ends[row]]:
            if item >= below:
                break
            new[np.uint64(end)] = codes[item]
            end, key_end = end + (codes[item] != _NONE), key_end + (codes[item] < keyed)
        if end == used or new[used] >= tail:
            continue
        slot = as_int(hash_of(new[used:key_end])) & (len(slots) - 1)
        other = slots[slot]
        while other >= 0 and not are_equal(
            new[used:key_end], new[new_starts[other] : key_ends[other]]
        ):
            slot = (slot + 1) & (len(slots) - 1)
            other = slots[slot]
        if other < 0:
            new_starts[size], key_ends[size], new_ends[size] = used, key_end, end
            slots[slot], new_weights[size], size, used = size, weights[row], size + 1, end
        else:
            new_weights[other] += weights[row]
            common = _keep_common(new[key_ends[other] : new_ends[other]], new[key_end:end])
            new_ends[other] = key_ends[other] + common
    return new_starts[:size], new_ends[:size], new, new_weights[:size]


@helper
def _suits_bitsets(lists: _Lists, counts: Ints, total: int, tail: int, state: Ints) -> bool:
    """Lists cost less where items are rare, and repay merging where the search will go deep."""
    starts, ends = lists[0], lists[1]
    words, entries, shrinking = len(starts) // 64 + 1, 0, 0.0
    for row in range(len(starts)):
        entries += ends[row] - starts[row]
    for count in counts[:tail]:
        shrinking += np.log(total / count) / tail
    if len(counts) > _MOST_BITSETS or words * len(counts) ** 2 * len(starts) > 24.0 * entries**2:
        return False
    deep = tail > 8 and np.log(total / state[LEAST]) > 4 * shrinking
    return bool(state[KIND] == MAXIMAL or words <= _FEW_WORDS or not deep)


@helper
def _holds(basket: Items, wanted: Items) -> bool:
    found = 0
    for item in wanted:
        for held in basket:
            found += held == item
    return found == len(wanted)


@kernel("i8[]! u4[]! i8[]! i8[]! u4[]! u4[] i8 i8[]! u4[]!")
def mine(
    offsets: Ints,
    items: Items,
    weights: Ints,
    edges: Ints,
    holders: Items,
    classes: Items,
    at: int,
    state: Ints,
    out: Items,
) -> int:
    """Record the sets of the classes from position `at` on, and give the position reached.

    Classes are records too, with their fixed items falling. Only whole classes are written.
    The baskets are never changed: they are writable only to have the type of their projections.
    """
    kind, item_count = state[KIND], len(edges) - 1
    members, seen = np.empty((2, item_count + 1), np.uint32), np.empty(item_count + 1, np.uint32)
    counts, codes = np.zeros(item_count, np.int64), np.full(item_count, _NONE, np.uint32)
    root = (offsets[:-1], offsets[1:], items, weights)
    everything = np.arange(item_count).astype(np.uint32)
    stack = [(root, everything, edges, holders, np.zeros(3, np.int64))]
    while at < len(classes):
        written, fixed, free = state[WRITTEN], as_int(classes[at + 2]), as_int(classes[at + 3])
        given = classes[at + HEAD : at + HEAD + fixed + free]
        copy_items(given[:fixed], members[0])
        copy_items(given[fixed:], members[1])
        state[FIXED], state[FREE], last = fixed, free, as_int(given[fixed - 1])
        lists, names, rows, size = (
            root,
            everything,
            holders[edges[given[0]] : edges[given[0] + 1]],
            0,
        )
        if fixed > 1:
            rows = rows.copy()
            for row in rows:
                rows[size] = row
                size += _holds(items[offsets[row] : offsets[row + 1]], given[:fixed])
            rows = rows[:size]
        while state[WRITTEN] >= 0:
            below = last if kind == ALL else item_count
            total, size = _count(lists, rows, below, counts, seen)
            counts[last] = 0
            for item in given[: len(given) * (len(stack) == 1)]:
                counts[item] = 0
            kept, tail, wanted = 0, 0, total >= state[LEAST]
            for item in seen[:size]:
                if counts[item] == total:
                    wanted &= item < last
                    _add(state, members, FREE, names[item])
                elif counts[item] >= state[LEAST]:
                    seen[kept], kept, tail = item, kept + 1, tail + (item < last)
                    continue
                counts[item] = 0
            sort_items(seen[:kept])
            own_names, own_counts = np.empty(kept, np.uint32), np.empty(kept, np.int64)
            for code, item in enumerate(seen[:kept]):
                own_names[code], own_counts[code] = names[item], counts[item]
                codes[item], counts[item] = code, 0
            if wanted and (kind != MAXIMAL or not kept):
                _record(state, members, total, out)
            if wanted and tail and _may_grow(state):
                own = _projected(lists, rows, below, codes, tail, kept if kind == MAXIMAL else tail)
                if _suits_bitsets(own, own_counts, total, tail, state):
                    matrix, shifts, _ = bitsets_of(own[0], own[1], own[2], own[3], kept)
                    words = np.empty((tail + 2, len(shifts)), np.uint64)
                    ranked = np.empty((tail + 2, kept + 1), np.int64)
                    words[0] = ~np.uint64(0)
                    for code in range(kept):
                        ranked[0, code] = code
                        if code < tail:
                            _insert(ranked[0], code, code, own_counts[code], kind)
                    frames = np.empty((tail + 1, 5), np.int64)
                    _search_bitsets(
                        matrix, shifts, own_names, tail, words, ranked, frames, state, members, out
                    )
                else:
                    own_edges, own_holders = holders_of(own[0], own[1], own[2], tail)
                    frame = np.array([tail, state[FIXED], state[FREE]])
                    stack.append((own, own_names, own_edges, own_holders, frame))
            for item in seen[:kept]:
                codes[item] = _NONE
            while len(stack) > 1 and not stack[-1][4][0]:
                stack.pop()
            if len(stack) == 1:
                break
            lists, names, own_edges, own_holders, frame = stack[-1]
            last = frame[0] = frame[0] - 1
            rows = own_holders[own_edges[last] : own_edges[last + 1]]
            state[FIXED], state[FREE] = frame[1], frame[2]
            _add(state, members, FIXED, names[last])
        if state[WRITTEN] < 0:
            state[WRITTEN] = written
            break
        at += HEAD + fixed + free
    return at
