"""Putting values in a column's gaps, in the column's own type."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scaleprep import arrays
from scaleprep.errors import BadValue
from scaleprep.formats.conform import converted
from scaleprep.learners.groups import KnownGroups
from scaleprep.models.guesses import Guesses
from scaleprep.schema import Column, is_text, value_type


def in_type(fills: pa.Array, stored: pa.DataType) -> pa.Array:
    """The fills in the column's type, or as floats if its integers cannot hold them."""
    stored = value_type(stored)
    if pa.types.is_null(stored):
        stored = pa.float64()
    if fills.type == stored:
        return fills
    if pa.types.is_floating(stored):
        return fills.cast(stored, safe=False)
    if pa.types.is_decimal(stored):
        spelt = [f"{one or 0:.{max(stored.scale, 0)}f}" for one in fills.to_pylist()]
        return pc.if_else(
            fills.is_valid(), arrays.strings(spelt).cast(stored), pa.nulls(1, stored)[0]
        )
    try:
        return converted(fills, Column("", stored, "numeric"))
    except BadValue:
        if pa.types.is_integer(stored) and not is_text(fills.type):
            return fills.cast(pa.float64())
        raise


def rounded(numbers: pa.Array, stored: pa.DataType) -> pa.Array:
    """Floats as the nearest integers of a type."""
    limits = np.iinfo(arrays.view(pa.nulls(0, stored)).dtype)
    whole = np.clip(
        np.rint(arrays.floats(numbers, 0.0)), limits.min, np.nextafter(limits.max + 1.0, 0)
    )
    return arrays.wrap(whole.astype(limits.dtype), arrays.validity(numbers))


def filled(values: pa.Array, fills: pa.Array) -> pa.Array:
    """`fills` is one value, or one for each gap, and has passed through `in_type`."""
    if pa.types.is_dictionary(values.type):
        return _filled_dictionary(values, fills) if values.null_count else values
    if not pa.types.is_floating(fills.type):
        return _in_nulls(values, fills)
    if pa.types.is_integer(values.type):
        values = converted(values, Column("", fills.type, "numeric"))
    if len(fills) == 1:
        numbers = arrays.floats(values, fills[0].as_py())
    else:
        numbers = arrays.floats(values)
        if len(fills):
            numbers = numbers if values.null_count else numbers.copy()
            numbers[np.flatnonzero(np.isnan(numbers))] = arrays.floats(fills)
    result = arrays.wrap(numbers)
    return result if result.type == fills.type else result.cast(fills.type, safe=False)


def _in_nulls(values: pa.Array, fills: pa.Array) -> pa.Array:
    if not values.null_count:
        return values
    if len(fills) == 1:
        return pc.fill_null(values, fills[0])
    wide = arrays.canonical(values)  # Arrow cannot replace narrow decimals.
    return pc.replace_with_mask(wide, values.is_null(), fills.cast(wide.type)).cast(values.type)


def _filled_dictionary(values: pa.Array, fills: pa.Array) -> pa.Array:
    new = fills.filter(pc.invert(pc.is_in(fills, value_set=values.dictionary))).unique()
    dictionary = pa.concat_arrays([values.dictionary, new]) if len(new) else values.dictionary
    indices = values.indices.cast(pa.int32()) if is_text(values.type) else values.indices
    places = pc.index_in(fills, value_set=dictionary).cast(indices.type)
    return pa.DictionaryArray.from_arrays(
        _in_nulls(indices, places), dictionary, ordered=values.type.ordered
    )


def filled_by_group(
    groups: KnownGroups, table: pa.Array, flagged: bool, values: pa.Array, *keys: pa.Array
) -> list[pa.Array]:
    """The table has a value for each group, and a last for rows of any other or with no keys."""
    values = arrays.as_numbers(values) if pa.types.is_null(values.type) else values
    gaps, table = arrays.is_missing(values), in_type(table, values.type)
    codes = groups.codes([key.filter(gaps) for key in keys]) if keys else np.full(1, -1)
    fills = table.take(arrays.wrap(np.where(codes < 0, len(table) - 1, codes)))
    return [filled(values, fills), *[gaps] * flagged]


def filled_by_guesses(
    guesses: Guesses,
    fallbacks: dict[str, tuple[pa.Array, bool]],
    names: Sequence[str],
    *columns: pa.Array,
) -> list[pa.Array]:
    """Each column has its overall fill, and whether it is flagged. No guess rests on another."""
    cells, results = dict(zip(names, columns, strict=True)), []
    for name, (fallback, flagged) in fallbacks.items():
        values = cells[name]
        values = arrays.as_numbers(values) if pa.types.is_null(values.type) else values
        gaps, stored = arrays.is_missing(values), value_type(values.type)
        fills = _as_stored(fallback, stored)
        if gaps.true_count:
            rows = arrays.wrap(np.flatnonzero(arrays.flags(gaps)))
            guessed = guesses.guessed(name, [cells[one].take(rows) for one in guesses.predictors])
            fills = pc.fill_null(_as_stored(guessed, stored), fills[0])
        results += [filled(values, fills), *[gaps] * flagged]
    return results


def _as_stored(guesses: pa.Array, stored: pa.DataType) -> pa.Array:
    whole = pa.types.is_integer(stored) and pa.types.is_floating(guesses.type)
    return rounded(guesses, stored) if whole else in_type(guesses, stored)
