"""Points as the columns of a matrix: making them, and their distances from centres."""

import numpy as np
from numpy.typing import NDArray

from scaleprep.kernels import Floats, kernel

_TILE = 256


@kernel("f8[,]! f8[] f8 b1[,]! i2[]! b1[]!")
def settle(
    points: Floats,
    scales: Floats,
    far: float,
    known: NDArray[np.bool_],
    gaps: NDArray[np.int16],
    infinite: NDArray[np.bool_],
) -> None:
    """Scale the points, and put 0 for what is NaN or beyond `far`, noting where that was."""
    for column in range(len(points)):
        own, has, scale = points[column], known[column], scales[column]
        for i in range(len(own)):
            value = own[i] / scale
            has[i] = value == value
            gaps[i] += value != value
            infinite[i] |= abs(value) > far
            own[i] = value if abs(value) <= far else 0.0


@kernel("f8[,] b1[,] f8[,] f8[]")
def in_any_ball(
    points: Floats, known: NDArray[np.bool_], centres: Floats, radii: Floats
) -> NDArray[np.bool_]:
    """Distances leave out the values that are not known."""
    inside, tile = np.zeros(points.shape[1], np.bool_), np.empty(_TILE)
    for start in range(0, len(inside), _TILE):
        found, sums = inside[start:], tile[: len(inside) - start]
        for ball in range(len(radii)):
            for i in range(len(sums)):
                sums[i] = 0
            for column in range(len(points)):
                own, has = points[column, start:], known[column, start:]
                centre = centres[column, ball]
                for i in range(len(sums)):
                    gap = (own[i] - centre) * has[i]
                    sums[i] += gap * gap
            limit = radii[ball] * radii[ball]
            for i in range(len(sums)):
                found[i] |= sums[i] <= limit
    return inside
