"""Summaries of several columns together, taken as a matrix with nothing missing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scaleprep import arrays
from scaleprep.block import Block
from scaleprep.errors import BadValue, ScaleprepError, listing
from scaleprep.kernels import Floats
from scaleprep.summaries.base import Summary

_PIVOT_ROWS = 31
_STACKED_VALUES = 1 << 18
_LEAST_STACKED_ROWS = 2048


def finite_matrix(
    names: Sequence[str], columns: Sequence[pa.Array], shift: Floats | None = None
) -> Floats:
    """A row for each column, less its shift. A value that is not finite is an error."""
    matrix = arrays.stacked(columns, len(columns[0]), shift)
    with np.errstate(all="ignore"):
        if np.isfinite(matrix @ np.ones(matrix.shape[1])).all():
            return matrix
    row = int(np.isfinite(matrix).all(axis=0).argmin())
    raise BadValue(_not_finite(names, ~np.isfinite(matrix[:, row])), row)


def require_finite(names: Sequence[str], bad: NDArray[np.bool_]) -> None:
    if bad.any():
        raise ScaleprepError(f"In the training data, {_not_finite(names, bad)}")


def _not_finite(names: Sequence[str], bad: NDArray[np.bool_]) -> str:
    return (
        f"there are missing or infinite values in {listing(np.array(names)[bad].tolist(), 20)}. "
        "Fill missing values with Impute first, clip infinite ones with Outliers, or leave those "
        "columns out."
    )


@dataclass(frozen=True)
class Scatter:
    """The rows' count, their mean as `pivot + offset`, and sums of products about that mean."""

    rows: int
    pivot: Floats
    offset: Floats
    products: Floats

    @property
    def mean(self) -> Floats:
        return self.pivot + self.offset


@dataclass(frozen=True, eq=False)
class CoMoments(Summary[Scatter | None, Scatter | None]):
    """The scatter matrix of some columns; or only its diagonal, or its product with `onto`.

    A value that is not finite makes its column's mean so. With no rows, the result is None.
    """

    names: tuple[str, ...]
    diagonal: bool = False
    onto: Floats | None = None
    size: ClassVar[int] = 32 << 20

    @property
    def columns(self) -> tuple[str, ...]:
        return self.names

    def empty(self) -> Scatter | None:
        return None

    @np.errstate(all="ignore")
    def update(self, state: Scatter | None, block: Block) -> Scatter | None:
        """Until it is packed, a state holds plain sums about its pivot."""
        if not len(block):
            return state
        columns = [block[name] for name in self.names]
        if state is None:
            # A value that occurs makes a constant column exactly zero.
            rows = min(len(block), _PIVOT_ROWS)
            pivot = np.sort(arrays.stacked([c[:rows] for c in columns], rows))[:, rows // 2]
            state = Scatter(
                0, pivot, np.zeros(len(pivot)), self._products(np.zeros((len(pivot), 1)))
            )
        step = max(_STACKED_VALUES // len(columns), _LEAST_STACKED_ROWS)
        numbers = [arrays.floats(column) for column in columns]
        for start in range(0, len(block), step):
            matrix = np.array([column[start : start + step] for column in numbers])
            matrix -= state.pivot[:, None]
            state.offset[...] += matrix @ np.ones(matrix.shape[1])
            state.products[...] += self._products(matrix)
        return replace(state, rows=state.rows + len(block))

    def _products(self, matrix: Floats) -> Floats:
        if self.diagonal:
            squares: Floats = np.einsum("ij,ij->i", matrix, matrix)
            return squares
        return matrix @ (matrix.T if self.onto is None else matrix.T @ self.onto)

    @np.errstate(all="ignore")
    def pack(self, state: Scatter | None) -> Scatter | None:
        if state is None:
            return None
        offset = state.offset / state.rows
        products = state.products - state.rows * self._products(offset[:, None])
        return Scatter(state.rows, state.pivot, offset, products)

    @np.errstate(all="ignore")
    def merge(self, left: Scatter | None, right: Scatter | None) -> Scatter | None:
        if left is None or right is None:
            return left or right
        rows, gap = (
            left.rows + right.rows,
            (right.pivot - left.pivot) + (right.offset - left.offset),
        )
        products = self._products(gap[:, None]) * (left.rows * right.rows / rows)
        products += left.products
        products += right.products
        return Scatter(rows, left.pivot, left.offset + gap * (right.rows / rows), products)

    def finish(self, state: Scatter | None) -> Scatter | None:
        return state
