"""Filling missing values."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scaleprep import arrays
from scaleprep.errors import BadValue, ScaleprepError
from scaleprep.formats.conform import converted
from scaleprep.learners.counts import common_values
from scaleprep.learners.quantiles import finite_quantiles
from scaleprep.schema import Column, Value, is_text, require_columns, value_type
from scaleprep.selectors import OfKind, Selector, as_selector
from scaleprep.steps.base import Step
from scaleprep.steps.chain import Context, Learned
from scaleprep.summaries import Counts, Learner, Measures, Missing, Moments, Ranks, Tally

_Fill = tuple[pa.Array, int, int]
"""The value, or no value if there is none; how many are missing; and how many rows there are."""


@dataclass(eq=False, repr=False)
class Impute(Step):
    """Fill missing values, NaN among them.

    Args:
        method: "mean", "median", "mode" or "constant". Under the first three, columns that are not
            numeric get their mode. The median is a value that occurs: the lower of two middle
            ones. Of tied modes the least is taken, or the first if the values are declared.
        value: The constant, or a dict of them by column. It goes to the columns of its own kind.
            The default is 0 for numbers, "missing" for text and False for booleans.
        indicator: Add a boolean `NAME_missing` for each column that had missing values in training.
        columns: Names or a selector. The default is all numeric, nominal, ordinal and boolean ones.

    >>> impute = Impute("median").fit({"age": [30, None, 50, 41], "town": ["a", "b", "b", None]})
    >>> impute.fills_
    {'age': 41, 'town': 'b'}
    """

    method: Literal["mean", "median", "mode", "constant"] = "mean"
    _: KW_ONLY
    value: Value | dict[str, Value] | None = None
    indicator: bool = False

    default_kinds = ("numeric", "nominal", "ordinal", "boolean")
    other_kinds = ("text",)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.value is not None and self.method != "constant":
            raise ScaleprepError("Impute takes a value only with the method 'constant'.")
        values = self.value.values() if isinstance(self.value, dict) else [self.value]
        if any(value != value for value in values):
            raise ScaleprepError("Impute cannot fill with NaN, which is itself missing.")

    @property
    def fills_(self) -> dict[str, Any]:
        """The value for each column, or None if it had no values to learn from."""
        return {name: (fill.to_pylist() or [None])[0] for name, fill in self._each("fill").items()}

    @property
    def selector(self) -> Selector:
        if self.method != "constant" or self.columns is not None:
            return super().selector
        if isinstance(self.value, dict):
            return as_selector(list(self.value))
        kinds = {bool: ("boolean",), int: ("numeric",), float: ("numeric",), str: ("nominal",)}
        return OfKind(kinds.get(type(self.value), ("numeric", "nominal", "boolean")))

    def learn_all(self, columns: Sequence[Column], context: Context) -> Learner[dict[str, Learned]]:
        if isinstance(self.value, dict):
            require_columns(self.value, (column.name for column in columns))
        return super().learn_all(columns, context)

    def learn(self, column: Column) -> Learner[Learned]:
        if self.method == "constant":
            fill = self._constant(column)
            missing, rows = yield Missing(column.name)
        elif self.method == "mode" or column.kind != "numeric":
            fill, missing, rows = yield from _mode(column)
        else:
            fill, missing, rows = yield from (_mean if self.method == "mean" else _median)(column)
        if len(fill) and pa.types.is_decimal(column.type):
            fill = _in_type(fill, column.type)
        effect = {"filled": missing / max(rows, 1)} if len(fill) else {"no_values_to_learn": True}
        return {"fill": fill, "indicator": self.indicator and missing > 0, "effect": effect}

    def _constant(self, column: Column) -> pa.Array:
        value = self.value.get(column.name) if isinstance(self.value, dict) else self.value
        if value is None:
            value = "missing" if is_text(column.type) else False if column.kind == "boolean" else 0
        try:
            fill = _in_type(arrays.single(value), column.type)
            levels = column.levels if column.kind == "ordinal" else None
            if fill.null_count or (levels and fill[0].as_py() not in levels):
                raise ValueError
            if isinstance(value, int | float) and column.kind == "numeric":
                rounding = 1e-3 if pa.types.is_floating(fill.type) else 1e-15
                if not math.isclose(fill[0].as_py(), value, rel_tol=rounding):
                    raise ValueError
        except (BadValue, ValueError, pa.ArrowException):
            raise ScaleprepError(
                f"Impute cannot put {value!r} in the {column.kind} column {column.name!r}. Give a "
                f"value that fits, as in value={{{column.name!r}: ...}}."
            ) from None
        return fill

    def outputs(self, column: Column, learned: Learned | None) -> list[Column]:
        flag = Column(f"{column.name}_missing", pa.bool_(), "boolean", complete=True)
        if learned is None:
            return [column, *[replace(flag, pending=True)] * self.indicator]
        levels = column.levels
        if levels and is_text(column.type):
            levels = tuple(dict.fromkeys([*levels, *learned["fill"].to_pylist()]))
        filled = replace(column, levels=levels, complete=len(learned["fill"]) > 0)
        return [filled, *[flag] * learned["indicator"]]

    def apply(self, learned: Learned, values: pa.Array) -> Sequence[pa.Array]:
        values = arrays.as_numbers(values) if pa.types.is_null(values.type) else values
        filled = _filled(values, learned["fill"]) if len(learned["fill"]) else values
        return [filled, arrays.is_missing(values)] if learned["indicator"] else [filled]

    def shown(self, learned: Learned) -> dict[str, Any]:
        return {"fill": (learned["fill"].to_pylist() or [None])[0]}

    def carries(self) -> tuple[type, ...]:
        return (Ranks, Moments, Counts)

    def carry(self, learned: Learned, column: Column, result: Any) -> Any:
        fill = learned["fill"]
        return result.filled(_in_type(fill, column.type)) if len(fill) else result


def _mean(column: Column) -> Learner[_Fill]:
    moments: Measures = yield Moments(column.name)
    mean = np.array([moments.mean] if moments.count else [], float)
    if pa.types.is_integer(column.type) and moments.is_huge:
        # A fraction would make the column float, and round its values.
        limits = np.iinfo(column.type.to_pandas_dtype())
        mean = np.array([min(max(round(moments.exact_mean), limits.min), limits.max)], limits.dtype)
    return arrays.wrap(mean), int(moments.missing), int(moments.rows)


def _median(column: Column) -> Learner[_Fill]:
    spread = yield from finite_quantiles(column.name, [0.5])
    return arrays.wrap(spread.values), spread.sketch.missing, spread.sketch.rows


def _mode(column: Column) -> Learner[_Fill]:
    tally: Tally = yield from common_values(column.name)
    values, counts = tally.values, tally.counts
    if pa.types.is_floating(values.type):
        finite = np.isfinite(arrays.view(values))
        values, counts = values.filter(arrays.wrap(finite)), counts[finite]
    if not len(values):
        usable = (
            not pa.types.is_floating(values.type) or np.isfinite(arrays.view(tally.least)).all()
        )
        return tally.least if usable else values, tally.missing, tally.rows
    tied = values[: int((counts == counts[0]).sum())]
    first = 0
    if column.levels:
        places = {str(level): place for place, level in enumerate(column.levels)}
        first = int(np.argmin([places.get(str(one), len(places)) for one in tied.to_pylist()]))
    return tied.take(arrays.single(first)), tally.missing, tally.rows


def _in_type(fill: pa.Array, stored: pa.DataType) -> pa.Array:
    """The fill in the column's type, or as a float if that is an integer type too small for it."""
    stored = value_type(stored)
    if pa.types.is_null(stored):
        stored = pa.float64()
    if fill.type == stored or pa.types.is_floating(stored):
        return fill.cast(stored, safe=False)
    if pa.types.is_decimal(stored):
        return arrays.strings([f"{fill[0].as_py():.{max(stored.scale, 0)}f}"]).cast(stored)
    try:
        return converted(fill, Column("", stored, "numeric"))
    except BadValue:
        if pa.types.is_integer(stored) and not is_text(fill.type):
            return fill.cast(pa.float64())
        raise


def _filled(values: pa.Array, fill: pa.Array) -> pa.Array:
    fill = _in_type(fill, values.type)
    if pa.types.is_dictionary(values.type):
        if not values.null_count:
            return values
        dictionary = values.dictionary
        place = pc.index_in(fill, value_set=dictionary)
        if place.null_count:
            place, dictionary = arrays.single(len(dictionary)), pa.concat_arrays([dictionary, fill])
        indices = pc.fill_null(values.indices, place.cast(values.indices.type)[0])
        return pa.DictionaryArray.from_arrays(indices, dictionary, ordered=values.type.ordered)
    if pa.types.is_floating(fill.type):
        if pa.types.is_integer(values.type):
            values = converted(values, Column("", fill.type, "numeric"))
        return arrays.wrap(arrays.floats(values, fill[0].as_py())).cast(fill.type, safe=False)
    return pc.fill_null(values, fill[0]) if values.null_count else values
