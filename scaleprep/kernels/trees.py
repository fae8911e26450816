"""Scoring rows with many small trees. A tile of rows passes every node, so no branch is taken."""

import numpy as np
from numpy.typing import NDArray

from scaleprep.kernels import Bytes, Floats, helper, kernel

TREE_FIELDS = COLUMN, LIMIT, SHIFT, SUBSET, LEFT, RIGHT = range(6)
"""A node sends a code left if it is in a subset or, with none, if shifted it is within the limit.

The shift is 1 if missing, which is 255, goes left. A tree's unused nodes have a negative column.
"""
_TILE = 2048
Byte = np.uint8


@helper
def _mark_outside(codes: Bytes, subset: Bytes, outside: Bytes) -> None:
    for i in range(len(outside)):
        outside[i] = 1
    for code in range(256):
        own = np.uint8(code)
        for i in range(len(outside) * subset[code]):
            outside[i] &= codes[i] != own


@helper
def _split(
    codes: Bytes, limit: Byte, shift: Byte, node: Byte, left: Byte, right: Byte, at: Bytes
) -> None:
    """Bytes and masks throughout, which vectorise where conditional stores do not."""
    for i in range(len(at)):
        child = left if np.uint8(codes[i] + shift) <= limit else right
        at[i] ^= (child ^ node) & np.uint8(255 * (at[i] == node))


@kernel("u1[,] i4[,,] u1[,] f8[,] f8[,]!")
def add_scores(
    codes: Bytes, nodes: NDArray[np.int32], subsets: Bytes, values: Floats, scores: Floats
) -> None:
    """Trees take turns at the rows of `scores`. Parents come before their children."""
    places, spare = np.empty(_TILE, np.uint8), np.empty(_TILE, np.uint8)
    small = nodes.astype(np.uint8)
    for start in range(0, codes.shape[1], _TILE):
        at, outside = places[: codes.shape[1] - start], spare[: codes.shape[1] - start]
        for tree in range(len(nodes)):
            for i in range(len(at)):
                at[i] = 0
            for node in range(nodes.shape[1]):
                column, subset, own = (
                    nodes[tree, node, COLUMN],
                    nodes[tree, node, SUBSET],
                    small[tree, node],
                )
                if column < 0:
                    break
                if subset >= 0:
                    _mark_outside(codes[column, start:], subsets[subset], outside)
                tested = codes[column, start:] if subset < 0 else outside
                _split(tested, own[LIMIT], own[SHIFT], np.uint8(node), own[LEFT], own[RIGHT], at)
            leaves, sums = values[tree], scores[tree % len(scores), start:]
            for i in range(len(at)):
                sums[i] += leaves[at[i]]
