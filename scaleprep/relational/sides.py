"""How two tables' columns meet in a join."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from scaleprep import arrays
from scaleprep.errors import ScaleprepError, listing
from scaleprep.formats.conform import converted, widened
from scaleprep.schema import (
    Column,
    Schema,
    is_bytes,
    is_text,
    require_columns,
    require_keys,
    value_type,
)
from scaleprep.validation import checked

How = Literal["inner", "left", "outer", "semi", "anti"]
On = str | list[str] | dict[str, str]
STAYS_IF_FOUND: dict[How, bool | None] = {"left": None, "inner": True, "semi": True, "anti": False}


def key_names(on: str | Sequence[str] | Mapping[str, str]) -> dict[str, str]:
    """Each key's name on the left, and its name on the right."""
    given = checked("join", "on", on, On)
    if not given:
        raise ScaleprepError("on= is empty. Name the columns that the tables share.")
    if isinstance(given, dict):
        if len(set(given.values())) < len(given):
            raise ScaleprepError("on= names a column of the right table twice. Name each once.")
        return given
    return {name: name for name in ([given] if isinstance(given, str) else given)}


def require_present(names: Iterable[str], present: Iterable[str], side: str) -> None:
    try:
        require_columns(names, present)
    except ScaleprepError as error:
        raise ScaleprepError(
            f"In {side}: {error} Keys with different names are given as on={{left: right}}."
        ) from None


def added_names(
    left: Collection[str], right: Iterable[str], on: Mapping[str, str], suffix: str | None
) -> dict[str, str]:
    """The right table's other columns, and their names in the result."""
    others = [name for name in right if name not in on.values()]
    clashing = [name for name in others if name in left]
    if clashing and not suffix:
        raise ScaleprepError(
            f"Both tables have {listing(clashing)}. Give a suffix for the right table's, as in "
            'suffix="_right", or join on them too, or leave them out with columns=.'
        )
    if taken := [new for name in clashing if (new := f"{name}{suffix}") in {*left, *others}]:
        raise ScaleprepError(f"There is already a column {listing(taken)}. Choose another suffix.")
    return {name: f"{name}{suffix}" if name in clashing else name for name in others}


def optional(column: Column, name: str) -> Column:
    """The column once unmatched rows have left gaps in it."""
    return replace(column, name=name, nullable=True, complete=False)


@dataclass(frozen=True)
class Key:
    left: str
    right: str
    common: Column
    """What both sides are compared as."""

    @classmethod
    def of(cls, left: Column, right: Column, *, strict: bool = True) -> "Key":
        for column in (left, right):
            require_keys([column.name], Schema([column]), hashed=True)
            if column.unreadable:
                column.require_settled()
        types = [value_type(column.type) for column in (left, right)]
        families = {_family(one) for one in types if not pa.types.is_null(one)}
        common = widened(*types)
        if common is None or (strict and len(families) > 1):
            raise ScaleprepError(
                f"The key {left.name!r} is {types[0]} on the left, but {right.name!r} is "
                f"{types[1]} on the right. Give both one type: cast one, or read both files "
                "with the key as nominal in types=."
            )
        if hasattr(common, "unit") and hasattr(types[1], "unit"):
            common = _in_unit(common, types[1].unit)
        plain = Column(left.name, common, left.kind)
        return cls(left.name, right.name, plain)

    def values(self, values: pa.Array) -> pa.Array:
        unit = getattr(self.common.type, "unit", None)
        if unit and getattr(value_type(values.type), "unit", unit) != unit:
            # A time that the right table's unit cannot hold is not in it.
            values = arrays.decoded(values)
            moved = values.cast(_in_unit(values.type, unit), safe=False)
            same = pc.equal(moved.cast(values.type, safe=False), values)
            values = pc.if_else(same, moved, pa.nulls(1, moved.type)[0])
        return converted(values, self.common)


def _in_unit(stored: pa.DataType, unit: str) -> pa.DataType:
    if pa.types.is_timestamp(stored):
        return pa.timestamp(unit, stored.tz)
    if pa.types.is_duration(stored):
        return pa.duration(unit)
    return pa.time32(unit) if unit in ("s", "ms") else pa.time64(unit)


def _family(stored: pa.DataType) -> object:
    """Types of one family hold the same values, more or less widely."""
    times = pa.types.is_date, pa.types.is_duration, pa.types.is_time
    for test in (is_text, is_bytes, pa.types.is_integer, pa.types.is_decimal, *times):
        if test(stored):
            return test
    if pa.types.is_timestamp(stored):
        return "timestamp", bool(stored.tz)
    return stored


def growth(keys: Sequence[pa.Array], names: Iterable[str], row: int) -> ScaleprepError:
    spelt = (
        f"{name} = {listing([one[row].as_py()])}" for name, one in zip(names, keys, strict=True)
    )
    return ScaleprepError(
        f"The right table has several rows with {', '.join(spelt)}, so the join would repeat left "
        "rows. Deduplicate or aggregate it, or join on more columns. Outside a pipeline, "
        "many=True (--many) repeats them."
    )
