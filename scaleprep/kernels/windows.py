"""Finding the values that lie in each group's window of keys, and counting them in cells."""

import numpy as np

from scaleprep.kernels import Floats, Ints, kernel
from scaleprep.kernels.hashes import Codes
from scaleprep.kernels.words import MAGNITUDE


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
        negative = (bits[i] >> 63) * are_floats
        key, own = (
            ((bits[i] & (MAGNITUDE | ~negative)) ^ negative) - negative,
            np.uint64(max(groups[i], 0)),
        )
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
        at, key = np.uint64(found[i, 0]), found[i, 1]
        cells[at, 0] += 1
        cells[at, 1] = min(cells[at, 1], key)
        cells[at, 2] = max(cells[at, 2], key)
