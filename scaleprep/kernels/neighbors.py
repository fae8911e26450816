"""The one search for nearest rows, over tiles that stay in the cache.

References are the columns of their matrices, and queries the rows of theirs.
"""

import numpy as np

from scaleprep.kernels import Floats, Ints, helper, kernel
from scaleprep.kernels.baskets import Items

UNKNOWN = 0xFFFFFFFF
_QUERIES_AT_ONCE = 64


@helper
def gap_between(left: float, right: float) -> float:
    """On a scale of 0 to 1, a missing number is as far from the other as it could be."""
    known = left if left == left else right
    farthest = max(known, 1 - known) if known == known else 1.0
    return abs(left - right) if left == left and right == right else farthest


@helper
def _add_numbers(value: float, others: Floats, gaps: bool, squared: bool, sums: Floats) -> None:
    if gaps or value != value:
        for i in range(len(sums)):
            gap = gap_between(value, others[i])
            sums[i] += gap * gap if squared else gap
    elif squared:
        for i in range(len(sums)):
            sums[i] += (value - others[i]) * (value - others[i])
    else:
        for i in range(len(sums)):
            sums[i] += abs(value - others[i])


@helper
def _add_codes(code: int, others: Items, unknown: float, costs: Floats, sums: Floats) -> None:
    if len(costs):
        for i in range(len(sums)):
            sums[i] += costs[others[i]]
    else:
        same, other = (unknown, unknown) if code == UNKNOWN else (0.0, 1.0)
        for i in range(len(sums)):
            known = same if others[i] == code else other
            sums[i] += unknown if others[i] == np.uint32(UNKNOWN) else known


@helper
def _offer(distances: Floats, ids: Ints, own: int, best: Floats, best_ids: Ints) -> None:
    worst, hopeful = best[-1], False
    for distance in distances:
        hopeful |= distance <= worst
    for i in range(len(distances) * hopeful):
        distance, at = distances[i], len(best)
        if distance > best[at - 1] or ids[i] == own:
            continue
        while at and (distance, ids[i]) < (best[at - 1], best_ids[at - 1]):
            at -= 1
            if at + 1 < len(best):
                best[at + 1], best_ids[at + 1] = best[at], best_ids[at]
        if at < len(best):
            best[at], best_ids[at] = distance, ids[i]


@helper
def _least_distances(
    point: Floats, lows: Floats, highs: Floats, squared: bool, out: Floats
) -> None:
    """To each tile's box. Rounding cannot lift it above a distance, which is summed alike."""
    for tile in range(len(out)):
        out[tile] = 0
    for column in range(len(point)):
        value = point[column]
        for tile in range(len(out) if value == value else 0):
            gap = max(lows[column, tile] - value, value - highs[column, tile], 0.0)
            out[tile] += gap * gap if squared else gap


@kernel("f8[,] u4[,] i8[] f8[,] u4[,] i8[] i8 b1 f8[] f8[,] f8[] f8[] f8[,]! i8[,]!")
def search(
    query_numbers: Floats,
    query_codes: Items,
    query_ids: Ints,
    numbers: Floats,
    codes: Items,
    ids: Ints,
    tile_size: int,
    squared: bool,
    unknown: Floats,
    costs: Floats,
    query_norms: Floats,
    norms: Floats,
    best: Floats,
    best_ids: Ints,
) -> None:
    """Bring each query's nearest references, in order of distance and then of id, up to date.

    A distance is a sum over the columns, divided by the two rows' norms if there are any. Codes
    cost 1 if they differ and `unknown` if either is, or else what the query's row of `costs` says.
    A query is never its own neighbour. It starts in its nearest tile, and skips those too far away.
    """
    tiles = -(-len(ids) // tile_size)
    room, gaps = np.empty(tile_size), np.zeros((len(numbers), tiles), np.bool_)
    lows, highs = np.full(gaps.shape, np.inf), np.full(gaps.shape, -np.inf)
    for column in range(len(numbers)):
        for tile in range(tiles):
            for value in numbers[column, tile * tile_size : (tile + 1) * tile_size]:
                gaps[column, tile] |= value != value
                lows[column, tile] = min(lows[column, tile], value)
                highs[column, tile] = max(highs[column, tile], value)
            if gaps[column, tile] or len(norms):
                lows[column, tile], highs[column, tile] = -np.inf, np.inf
    least, homes = np.empty((_QUERIES_AT_ONCE, tiles)), np.empty(_QUERIES_AT_ONCE, np.int64)
    for batch in range(0, len(best) if tiles else 0, _QUERIES_AT_ONCE):
        count = min(_QUERIES_AT_ONCE, len(best) - batch)
        for at in range(count):
            _least_distances(query_numbers[batch + at], lows, highs, squared, least[at])
            homes[at] = 0
            for tile in range(tiles):
                homes[at] = tile if least[at, tile] < least[at, homes[at]] else homes[at]
        for turn in range(-1, tiles):
            for at in range(count):
                query, tile = batch + at, homes[at] if turn < 0 else turn
                if least[at, tile] > best[query, -1] or turn == homes[at]:
                    continue
                start = tile * tile_size
                sums = room[: len(ids) - start]
                for i in range(len(sums)):
                    sums[i] = 0
                for column in range(len(numbers)):
                    value = query_numbers[query, column]
                    _add_numbers(value, numbers[column, start:], gaps[column, tile], squared, sums)
                for column in range(len(codes)):
                    code = query_codes[query, column]
                    _add_codes(code, codes[column, start:], unknown[column], costs[query], sums)
                own_norms = norms[start:]
                for i in range(min(len(sums), len(own_norms))):
                    sums[i] /= query_norms[query] + own_norms[i]
                _offer(sums, ids[start:], query_ids[query], best[query], best_ids[query])


@kernel("f8[,] u4[,] f8[,] u4[,] f8[] i8[,] f8[,]")
def weighted_differences(
    query_numbers: Floats,
    query_codes: Items,
    numbers: Floats,
    codes: Items,
    unknown: Floats,
    neighbors: Ints,
    weights: Floats,
) -> Floats:
    """For each column, its part of the distances to some neighbours. Queries are columns here."""
    sums = np.zeros(len(numbers) + len(codes))
    for column in range(len(sums)):
        at = column - len(numbers)
        for query in range(len(neighbors)):
            for place, other in enumerate(neighbors[query]):
                if at < 0:
                    gap = gap_between(query_numbers[column, query], numbers[column, other])
                else:
                    pair = query_codes[at, query], codes[at, other]
                    gap = unknown[at] if max(pair) == UNKNOWN else 1.0 * (pair[0] != pair[1])
                sums[column] += weights[query, place] * gap
    return sums
