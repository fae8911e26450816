"""Numbering the distinct cells of text columns where they lie, without copying them out first."""

import numpy as np
from numpy.typing import NDArray

from scaleprep.kernels import Bytes, Ints, as_int, helper, kernel
from scaleprep.kernels.words import eight_bytes, high_product

Places = NDArray[np.int32]
_TILE = 64
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@helper
def _word(data: Bytes, position: int, end: int) -> np.uint64:
    """Up to eight bytes, for a position before the end."""
    return eight_bytes(data, position) << np.uint64(8 * max(0, position + 8 - end))


@helper
def _hash(data: Bytes, start: int, end: int) -> int:
    mixed = np.uint64(end - start)
    for position in range(start, end, 8):
        mixed ^= _word(data, position, end)
        mixed = high_product(mixed, _MIXER) ^ (mixed * _MIXER)
    return as_int(mixed)


@helper
def _same(data: Bytes, start: int, end: int, other: int) -> bool:
    for at in range(0, end - start, 8):
        if _word(data, start + at, end) != _word(data, other + at, other + end - start):
            return False
    return True


@kernel("u1[] i4[,] i4[,] i8[] i4[,]! i4[,,]! i4[,]!")
def number_cells(
    data: Bytes,
    starts: Places,
    ends: Places,
    columns: Ints,
    codes: Places,
    distinct: Places,
    tables: Places,
) -> Ints:
    """Write each cell's code, and the start and end of each code's first cell.

    `tables` has, for each column, a power of two of slots beyond the number of rows, all -1.
    Returns each column's number of codes.
    """
    counts = np.zeros(len(columns), np.int64)
    mask = tables.shape[1] - 1
    for tile in range(0, len(starts), _TILE):
        for index in range(len(columns)):
            column = np.uint64(columns[index])
            for row in range(np.uint64(tile), np.uint64(min(tile + _TILE, len(starts)))):
                start, end = as_int(starts[row, column]), as_int(ends[row, column])
                slot = _hash(data, start, end) & mask
                code = as_int(tables[index, np.uint64(slot)])
                while code >= 0:
                    other = as_int(distinct[index, np.uint64(code), 0])
                    alike = distinct[index, np.uint64(code), 1] - other == end - start
                    if alike and _same(data, start, end, other):
                        break
                    slot = (slot + 1) & mask
                    code = as_int(tables[index, np.uint64(slot)])
                if code < 0:
                    code = tables[index, slot] = counts[index]
                    distinct[index, code, 0], distinct[index, code, 1] = start, end
                    counts[index] += 1
                codes[index, row] = code
    return counts
