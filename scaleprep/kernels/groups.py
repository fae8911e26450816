"""Sums and histograms of finite values for each group of rows.

Values come as floats, with NaN for missing ones, and as keys that keep every digit of an integer.
"""

import numpy as np

from scaleprep.kernels import Floats, Ints, helper, kernel
from scaleprep.kernels.hashes import Codes
from scaleprep.kernels.words import order_key

COUNT, LEAST, GREATEST = range(3)


@helper
def _count(cells: Ints, at: np.uint64, key: int) -> None:
    cells[at, COUNT] += 1
    cells[at, LEAST] = min(cells[at, LEAST], key)
    cells[at, GREATEST] = max(cells[at, GREATEST], key)


@kernel("i4[] f8[] i8[] b1 i8[,]! f8[,]!")
def measure(
    groups: Codes, numbers: Floats, bits: Ints, are_floats: bool, cells: Ints, sums: Floats
) -> None:
    """Each group's row of `sums` has its first value, and the sum and squares about that."""
    for i in range(len(groups)):
        if abs(numbers[i]) < np.inf and groups[i] >= 0:
            at = np.uint64(groups[i])
            if cells[at, COUNT] == 0:
                sums[at, 0] = numbers[i]
            gap = numbers[i] - sums[at, 0]
            sums[at, 1] += gap
            sums[at, 2] += gap * gap
            _count(cells, at, order_key(bits[i], are_floats))


@kernel("i4[] f8[] i8[] b1 i8[,] f8[,] i8 i8[,]!")
def find_in_windows(
    groups: Codes,
    numbers: Floats,
    bits: Ints,
    are_floats: bool,
    windows: Ints,
    grids: Floats,
    width: int,
    found: Ints,
) -> int:
    """Put the cell and key of each such value in a row of `found`, and say how many there are.

    A window is a least and a greatest key, a shift, and the first of its `width` cells. Cells are
    even in the keys or, given each group's origin and cells per unit, in the values.
    """
    count = np.uint64(0)
    for i in range(len(groups)):
        key, own = order_key(bits[i], are_floats), np.uint64(max(groups[i], 0))
        if len(grids):
            place = (numbers[i] - grids[own, 0]) * grids[own, 1]
            cell = np.int64(min(place if place > 0 else 0.0, width - 1.0))
        else:
            cell = np.int64(np.uint64(key - windows[own, 0]) >> np.uint64(windows[own, 2]))
        found[count, 0], found[count, 1] = windows[own, 3] + cell, key
        inside = (windows[own, 0] <= key) & (key <= windows[own, 1])
        count += np.uint64(inside & (groups[i] >= 0) & (numbers[i] == numbers[i]))
    return int(count)


@kernel("i8[,] i8[,]!")
def count_in_cells(found: Ints, cells: Ints) -> None:
    """Each cell has its count, and its least and greatest key."""
    for i in range(len(found)):
        _count(cells, np.uint64(found[i, 0]), found[i, 1])
