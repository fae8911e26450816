"""Batches of NumPy arrays for a training loop."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike

from scaleprep import arrays
from scaleprep.arrays import Numbers
from scaleprep.engine import frames
from scaleprep.engine.plan import Plan
from scaleprep.engine.planner import learn
from scaleprep.engine.shuffle import reshuffled, shuffled
from scaleprep.errors import ScaleprepError, listing
from scaleprep.schema import Column, Value, holds_numbers, is_text
from scaleprep.summaries import Rows
from scaleprep.summaries.base import asking


class Batches:
    """Pairs of a matrix X and a vector y, or X alone with no target. Each loop is an epoch.

    >>> import scaleprep as sp
    >>> batches = sp.read({"x": [1, 2, 3], "y": [0, 1, 0]}).batches(2, format="numpy", target="y")
    >>> batches.feature_names, [(X.shape, y.tolist()) for X, y in batches]
    (['x'], [((2, 1), [0, 1]), ((1, 1), [0])])
    """

    def __init__(
        self,
        plan: Plan,
        rows: int,
        features: Sequence[str],
        target: str | None,
        dtype: DTypeLike,
        classes: Sequence[Value] | None,
        seed: int | None,
    ) -> None:
        self.feature_names = list(features)
        """The names of the columns of X."""
        self.classes = None if classes is None else list(classes)
        """The values that the codes in y stand for, if y holds codes."""
        self._plan = plan.select([*features, *([] if target is None else [target])])
        self._rows, self._target, self._seed, self._epochs = rows, target, seed, count()
        self._dtype = _float_type(dtype)
        for column in self._plan.schema.values():
            column.require_settled()
        if others := [name for name in features if not holds_numbers(plan.schema[name].type)]:
            raise ScaleprepError(
                f"A matrix cannot hold {listing(others)}. Encode categories with OneHot, and leave "
                "other columns out with columns= or a pipeline's keep=."
            )
        if target is not None and classes is None:
            self.classes = _declared_classes(plan.schema[target])

    @cached_property
    def _count(self) -> int:
        return -(-int(learn(self._plan, asking(Rows()))) // self._rows)

    def __len__(self) -> int:
        return self._count

    @cached_property
    def _shuffled(self) -> Plan:
        assert self._seed is not None
        return shuffled(self._plan, self._seed, row_bytes=8 * len(self._plan.schema) + 16)

    def __iter__(self) -> Iterator[Any]:
        plan = self._plan
        if self._seed is not None:
            plan = reshuffled(self._shuffled, self._seed, next(self._epochs))
        # Many small batches are converted at once, which spares a call for each of their columns.
        at_once = self._rows * max(1, (1 << 19) // (len(plan.schema) * self._rows))
        for batch in frames.batches(plan, at_once):
            x = np.empty((len(batch), len(self.feature_names)), self._dtype)
            x[:] = arrays.stacked(batch.columns[: x.shape[1]], len(batch)).T
            y = None if self._target is None else self._labels(batch.columns[-1])
            for start in range(0, len(batch), self._rows):
                own = slice(start, start + self._rows)
                yield x[own] if y is None else (x[own], y[own])

    def _labels(self, values: pa.Array) -> Numbers:
        values = arrays.decoded(values)
        if arrays.is_missing(values).true_count:
            raise ScaleprepError(
                f"The target {self._target!r} is missing in some rows. Remove those rows first."
            )
        if self.classes is None:
            return np.array(values.to_numpy(zero_copy_only=False))
        try:
            codes = arrays.positions_in(values, pa.array(self.classes).cast(values.type), -1, -1)
        except pa.ArrowException:
            codes = np.full(len(values), -1, np.int32)
        if codes.min() < 0:
            raise ScaleprepError(
                f"The target {self._target!r} holds {listing([values[codes.argmin()].as_py()])}, "
                f"which is not among the classes {listing(self.classes)}. Add it to classes=."
            )
        return codes.astype(np.int64)


def _declared_classes(target: Column) -> list[Value] | None:
    """Classes found in the data would get other codes in a test set that lacks one."""
    return list(target.levels) if target.levels and is_text(target.type) else None


def _float_type(dtype: DTypeLike) -> np.dtype[Any]:
    try:
        if np.dtype(dtype).kind == "f":
            return np.dtype(dtype)
    except TypeError:
        pass
    raise ScaleprepError(f"dtype must be a NumPy float type, such as 'float32', not {dtype!r}.")
