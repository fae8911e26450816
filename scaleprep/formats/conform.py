"""Bringing a column's values to the type, missing values and levels wanted of it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scaleprep import arrays
from scaleprep.block import cast
from scaleprep.errors import BadValue, ScaleprepError, listing
from scaleprep.formats.source import Wanted
from scaleprep.formats.text import values as text
from scaleprep.schema import Column, Value, is_list, is_text, kind_of, value_type

_CODED_ITEMS = (pa.list_(pa.dictionary(pa.int32(), pa.string())), pa.list_(pa.string()))


def widened(left: pa.DataType, right: pa.DataType) -> pa.DataType | None:
    """The narrowest type that holds the values of both, if there is one."""
    if pa.types.is_null(left) or pa.types.is_null(right) or left == right:
        return right if pa.types.is_null(left) else left
    both = [value_type(left), value_type(right)]
    if any(map(pa.types.is_timestamp, both)):
        both = [pa.timestamp("s") if pa.types.is_date(one) else one for one in both]
        if all(getattr(one, "tz", None) for one in both) and both[0].tz != both[1].tz:
            both = [pa.timestamp(one.unit, "UTC") for one in both]
    schemas = [pa.schema([("value", one)]) for one in both]
    try:
        wide = pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except (pa.ArrowTypeError, pa.ArrowInvalid):
        return None
    if pa.types.is_decimal128(wide) and any(map(pa.types.is_integer, both)):
        wide = pa.decimal128(38, wide.scale)  # Arrow's own choice is a digit too short to cast to.
    if pa.types.is_dictionary(left) and pa.types.is_dictionary(right):
        return pa.dictionary(pa.int32(), wide, left.ordered and right.ordered)
    return wide


def would_change(found: pa.DataType, wanted: pa.DataType) -> bool:
    """Whether converting may succeed and yet lose something: leading zeros, or a time zone."""
    if is_text(found):
        return kind_of(value_type(wanted)) == "numeric"
    both = pa.types.is_timestamp(found) and pa.types.is_timestamp(wanted)
    return bool(both and bool(found.tz) != bool(wanted.tz))


def as_wanted(found: Column, wanted: Wanted) -> Column:
    """The column that a typed one becomes. Text that must be parsed has been settled already."""
    kind, stored = wanted.kind or found.kind, found.type
    if wanted.type is not None:
        stored = widened(wanted.type, stored) or wanted.type
        if wanted.type == pa.float32() and not wanted.carried:
            stored = wanted.type  # What was learned of 0.7 in 32 bits must hold for 0.7 in 64.
        if getattr(stored, "tz", None) and getattr(wanted.type, "tz", None):
            stored = pa.timestamp(stored.unit, wanted.type.tz)  # Hours and days hang on the zone.
        if is_text(stored):
            stored = wanted.type if is_text(wanted.type) else stored
    elif pa.types.is_null(stored) and kind != "numeric":
        empty = {"boolean": pa.bool_(), "time": pa.timestamp("us"), "items": pa.list_(pa.string())}
        stored = empty.get(kind, pa.string())
    elif kind != found.kind:
        stored = _storage(found, kind)
    missing = tuple(dict.fromkeys(found.spelling.missing + wanted.spelling.missing))
    unchanged = missing == found.spelling.missing and stored == found.type
    return replace(
        found,
        type=stored,
        kind=kind,
        levels=wanted.levels or (found.levels if wanted.kind is None else None),
        nullable=found.nullable or not unchanged,
        complete=found.complete and unchanged,
        spelling=replace(found.spelling, missing=missing),
        doubt=None if wanted.kind else found.doubt,
    )


def _storage(found: Column, kind: str) -> pa.DataType:
    plain = value_type(found.type)
    natural = kind_of(plain)
    if kind in ("nominal", "ordinal") and natural not in ("items", "other"):
        return found.type
    if kind == natural or kind == "other":
        return plain
    if kind == "text" and natural not in ("items", "other"):
        return found.type if is_text(plain) else pa.string()
    if {kind, natural} == {"numeric", "boolean"}:
        return pa.bool_() if kind == "boolean" else pa.int8()
    if kind == "items" and is_list(plain):
        return pa.list_(pa.string())
    raise ScaleprepError(
        f"Column {found.name!r} holds {found.type}, which cannot be read as {kind}. "
        "Change its entry in types=."
    )


def conformed(values: pa.Array, column: Column) -> pa.Array:
    """The values as the column declares them."""
    if column.spelling.missing:
        values = without(values, column.spelling.missing)
    values = converted(values, column)
    require_levels(values, column)
    return values


def converted(values: pa.Array, column: Column) -> pa.Array:
    target = column.type
    if values.type == target or (values.type, target) == _CODED_ITEMS:
        return values
    if values.type == pa.string_view():
        values = values.cast(pa.large_string())
    if is_text(values.type) and is_text(target):
        coded = pa.types.is_dictionary(values.type)
        return cast(
            values, pa.dictionary(pa.int32(), value_type(target)) if coded else value_type(target)
        )
    if is_text(values.type) and kind_of(value_type(target)) not in ("items", "other"):
        values = text.parsed(values, column)
    values = arrays.decoded(values)
    missing = arrays.is_missing(values)
    if missing.true_count == len(values):
        return pa.nulls(len(values), target)
    if pa.types.is_floating(values.type) and not pa.types.is_floating(target):
        values = pc.if_else(missing, pa.nulls(1, values.type)[0], values)
    plain = _cast(values, value_type(target), column)
    return plain.dictionary_encode().cast(target) if pa.types.is_dictionary(target) else plain


def _cast(values: pa.Array, target: pa.DataType, column: Column) -> pa.Array:
    def attempt(part: pa.Array) -> pa.Array | None:
        kinds = {kind_of(part.type), kind_of(target)}
        if "time" in kinds and kinds & {"numeric", "boolean"}:
            return pa.nulls(len(part), target) if part.null_count == len(part) else None
        try:
            result = part.cast(target)
            return None if target == pa.bool_() and result.cast(part.type) != part else result
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError):
            return None

    result = attempt(values)
    if result is not None:
        return result
    good, bad = 0, len(values)
    while bad - good > 1:
        middle = (good + bad) // 2
        good, bad = (good, middle) if attempt(values[good:middle]) is None else (middle, bad)
    raise BadValue(
        f"column {column.name!r} is {column.kind} ({target}) and cannot hold "
        f"{listing([values[good].as_py()])} ({values.type}). Correct the value, list it in "
        "missing=, or give the column another kind in types=.",
        good,
    )


def without(values: pa.Array, missing: Sequence[Value]) -> pa.Array:
    """Null in place of the values listed. Numbers match by value, however they are spelt."""
    if pa.types.is_dictionary(values.type):
        gone = without(values.dictionary, missing).is_null().take(values.indices)
        return pc.if_else(gone, pa.nulls(1, values.type)[0], values)
    kind = kind_of(values.type)
    if is_text(values.type):
        found = text.among(values, missing)
    elif kind == "numeric" and values.null_count < len(values):
        found = text.equal_to_any(arrays.view(values), missing)
    elif kind in ("time", "boolean"):
        found = text.among(values.cast(pa.string()), missing)
    else:
        return values
    return pc.if_else(arrays.wrap(found), pa.nulls(1, values.type)[0], values)


def require_levels(values: pa.Array, column: Column) -> None:
    if not column.levels:
        return
    plain = replace(column, type=value_type(column.type))
    try:
        levels = converted(arrays.strings([text.spelt(level) for level in column.levels]), plain)
    except BadValue as error:
        raise ScaleprepError(f"The values declared for it do not fit: {error}") from None
    strangers = np.flatnonzero(arrays.positions_in(values, levels, absent=-1, missing=0) < 0)
    if len(strangers):
        raise BadValue(
            f"column {column.name!r} holds {listing([values[strangers[0]].as_py()])}, which is not "
            f"among its declared values {listing(column.levels)}. Declare it in types=, or list it "
            "in missing=.",
            int(strangers[0]),
        )
