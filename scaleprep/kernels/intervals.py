"""Dividing a column's cells, which have a count for each class, into intervals."""

import numpy as np
from numpy.typing import NDArray

from scaleprep.kernels import Floats, Ints, helper, kernel

Mask = NDArray[np.bool_]


@kernel("i8[,] i8")
def best_intervals(counts: Ints, most: int) -> Ints:
    """Where each interval but the first starts, for as few as misclassify least.

    `right[j, c]` is the most rows so far that j + 1 intervals get right, if the last says class c.
    """
    right, starts = (
        np.zeros((most, counts.shape[1]), np.int64),
        np.zeros((most, counts.shape[1]), np.int32),
    )
    best, last_starts = np.zeros(most, np.int64), np.zeros((len(counts), most), np.int32)
    for cell in range(len(counts)):
        for j in range(most - 1, -1, -1):
            fewer = best[j - 1] if j else -1
            for label in range(counts.shape[1]):
                if fewer > right[j, label]:
                    right[j, label], starts[j, label] = fewer, cell
                right[j, label] += counts[cell, label]
                if right[j, label] > best[j] or not label:
                    best[j], last_starts[cell, j] = right[j, label], starts[j, label]
    j = 0
    while best[j] < best[most - 1]:
        j += 1
    found, end = np.empty(j, np.int64), len(counts)
    for interval in range(j, 0, -1):
        found[interval - 1] = end = last_starts[end - 1, interval]
    return found


@helper
def _bits(count: float) -> float:
    return float(count * np.log2(count)) if count > 1 else 0.0


@helper
def _between(sums: Floats, low: int, high: int) -> tuple[float, float, int]:
    """Of the cells in a range: their rows times their entropy, their rows, and their classes."""
    rows, own, present = 0.0, 0.0, 0
    for label in range(sums.shape[1] - 2):
        count = sums[high, label] - sums[low, label]
        rows, own, present = rows + count, own + _bits(count), present + (count > 0)
    return _bits(rows) - own, rows, present


@helper
def _least_left(sums: Floats, low: int, start: int, stop: int, high: int) -> float:
    """No cut from `start` to `stop` leaves less information than this.

    A side's information is concave in each class's rows, and rows of other classes only add more.
    So each class's rows in between add at least what they would alone, all on their cheaper side.
    """
    (lower, below, _), (upper, above, _) = _between(sums, low, start), _between(sums, stop, high)
    least, sizes = lower + upper, (_bits(below), _bits(above))
    for label in range(sums.shape[1] - 2):
        more = sums[stop, label] - sums[start, label]
        left, right = sums[start, label] - sums[low, label], sums[high, label] - sums[stop, label]
        if more:
            least += min(
                _bits(below + more) - sizes[0] - _bits(left + more) + _bits(left),
                _bits(above + more) - sizes[1] - _bits(right + more) + _bits(right),
            )
    return least


@kernel("f8[,] b1[] b1 i8 i8")
def entropy_splits(
    sums: Floats, mixed: Mask, better_encoding: bool, room: int, most_cuts: int
) -> tuple[Ints, Mask]:
    """Fayyad and Irani's cuts between cells, and the cells that must be seen finer to be sure.

    `sums` are running totals of each class, and then of the fewest and the most distinct values.
    Each cut is found by branch and bound. Below one that is unsure it goes on, to save passes.
    """
    cuts, unsure, ranges = [0][:0], np.zeros(len(mixed), np.bool_), [(0, len(mixed))]
    while len(ranges) and len(cuts) < most_cuts:
        low, high = ranges.pop()
        whole, rows, present = _between(sums, low, high)
        fewest, most = sums[high, -2] - sums[low, -2], sums[high, -1] - sums[low, -1]
        choices = (fewest if better_encoding else rows) - 1
        if present < 2 or choices < 1:
            continue
        outcomes = present * np.log2(3.0) + np.log2(1 - 2 * 3.0**-present)
        base, noise = np.log2(choices) + outcomes - present * whole / rows, 1e-13 * rows * present
        # A cut's sides cost at least twice the entropy that it leaves, so it must gain this much.
        needed = (base + 2 * whole / rows) / (1 + 2 / rows) - noise
        cut, best, spans, rivals = 0, -1.0, [(low, high)], [(0, 0.0)][:0]
        while len(spans):
            start, stop = spans.pop()
            hope, middle = whole - _least_left(sums, low, start, stop, high), (start + stop) // 2
            if hope < max(best - 2 * noise, needed):
                continue
            if middle == start:
                rivals.append((start, hope))
                continue
            gain = whole - _between(sums, low, middle)[0] - _between(sums, middle, high)[0]
            # Of cuts that tie but for rounding, the lowest wins.
            if gain > best + noise or (gain >= best - noise and middle < cut):
                cut, best = middle, max(gain, best)
            halves = (start, middle), (middle, stop)
            spans.append(halves[int(cut <= middle)])
            spans.append(halves[int(cut > middle)])
        for cell, hope in rivals:
            unsure[cell] |= mixed[cell] and hope >= best - 2 * noise
        cost = base
        for start, stop in ((low, max(cut, low)), (max(cut, low), high)):
            information, size, classes = _between(sums, start, stop)
            cost += classes * information / max(size, 1)
        if best > max(cost, noise):
            cuts.append(cut)
            ranges.append((low, cut))
            ranges.append((cut, high))
            if better_encoding and most <= room and best <= cost + np.log2((most - 1) / choices):
                unsure[low:high] = True
    return np.array(cuts), unsure
