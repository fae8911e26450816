"""A column's cells as small numbers: by their value, or by their bin."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from scaleprep import arrays
from scaleprep.kernels import Floats
from scaleprep.kernels.hashes import Codes
from scaleprep.learners.quantiles import bin_labels
from scaleprep.schema import Column, holds_numbers, is_text, kind_of, value_type


@dataclass(frozen=True, eq=False)
class Domain:
    """The values or bins that are told apart in one column."""

    column: str
    values: pa.Array
    """Each value or, for a bin, a value that occurs in it."""
    cuts: pa.Array | None = None
    listed: bool = False

    def places(self, cells: pa.Array) -> Codes:
        """Each cell's position among the values, or -1."""
        if pa.types.is_null(cells.type) or not len(self.values):
            return np.full(len(cells), -1, np.int32)
        if self.cuts is None:
            known = self.values.cast(value_type(cells.type), safe=False)
            return arrays.positions_in(cells, known, absent=-1, missing=-1)
        if pa.types.is_temporal(self.cuts.type):
            cells = cells.cast(self.cuts.type, safe=False)
        cells = arrays.as_numbers(cells)
        bins = arrays.bin_codes(arrays.view(cells), arrays.view(self.cuts)).astype(np.int32)
        return np.where(arrays.flags(arrays.is_missing(cells)), np.int32(-1), bins)

    @property
    def labels(self) -> pa.Array:
        if self.cuts is None:
            return as_text(self.values)
        plain = kind_of(self.cuts.type) == "numeric"
        return arrays.strings(bin_labels(arrays.view(self.cuts) if plain else self.cuts))


def as_text(cells: pa.Array) -> pa.Array:
    if pa.types.is_duration(cells.type):  # Arrow would leave out the unit.
        return pa.array(
            [None if one is None else str(one) for one in cells.to_pylist()], pa.string()
        )
    return arrays.decoded(cells).cast(pa.string())


def ladder_of(column: Column) -> Domain | None:
    """The declared order of an ordinal column whose values are not numbers."""
    if column.kind != "ordinal" or not column.levels or not is_text(column.type):
        return None
    return Domain(column.name, arrays.strings([str(level) for level in column.levels]))


def is_ordered(column: Column) -> bool:
    if column.kind == "ordinal":
        return holds_numbers(column.type) or ladder_of(column) is not None
    return column.kind in ("numeric", "boolean", "time")


def tick_of(stored: pa.DataType) -> float:
    """The seconds in a unit of time, or 1 for anything else."""
    stored = value_type(stored)
    unit = {pa.date32(): "day", pa.date64(): "ms"}.get(stored, getattr(stored, "unit", "s"))
    return {"day": 86_400.0, "s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}[unit]


def in_ticks(cells: pa.Array, tick: float) -> Floats:
    """Floats with NaN for missing. New times may be finer than those of training."""
    numbers, ratio = arrays.floats(cells), round(tick / tick_of(cells.type))
    return numbers / ratio if ratio > 1 else numbers


def finite(numbers: Floats) -> Floats:
    return np.where(np.isinf(numbers), np.nan, numbers)
