"""Columns, their kinds, and the schema of a table."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, get_args

import pyarrow as pa

from scaleprep.errors import ScaleprepError, unknown

Kind = Literal["numeric", "boolean", "nominal", "ordinal", "time", "text", "items", "other"]
KINDS: tuple[Kind, ...] = get_args(Kind)
Value = bool | int | float | str
_TEXTS = pa.string().id, pa.large_string().id, pa.string_view().id


@dataclass(frozen=True)
class Spelling:
    """How a column's values were written in the input, so that new files read the same way."""

    missing: tuple[Value, ...] = ()
    decimal: str | None = None
    date_order: str | None = None
    missing_words: tuple[str, ...] = ()
    """Words such as NA that mean missing in this text column."""
    literal_words: tuple[str, ...] = ()
    """Words such as NA that are values in this text column."""


@dataclass(frozen=True)
class Column:
    """One column: its Arrow `type` says how it is stored, its `kind` how steps treat it."""

    name: str
    type: pa.DataType
    kind: Kind
    levels: tuple[Value, ...] | None = None
    """The declared values in order, if there are any."""
    nullable: bool = True
    complete: bool = False
    """Known to hold neither nulls nor NaN."""
    spelling: Spelling = Spelling()
    doubt: str | None = None
    """Why nothing may be learned from this column until the user says how to read it."""
    unreadable: bool = False
    """The doubt is such that the values cannot even be passed along."""
    pending: bool = False
    """Stands for the columns that an unfitted step may add, whose names start with `name`."""

    @classmethod
    def of(cls, field: pa.Field) -> "Column":
        return cls(field.name, field.type, kind_of(field.type), nullable=field.nullable)

    @property
    def field(self) -> pa.Field:
        return pa.field(self.name, self.type, self.nullable and not self.complete)

    def require_settled(self) -> None:
        if self.doubt:
            raise ScaleprepError(self.doubt)


class Schema(Mapping[str, Column]):
    """A table's columns by name, in order.

    >>> import scaleprep as sp
    >>> schema = sp.read({"size": [1, 2], "color": ["red", "blue"]}).schema
    >>> schema.names, schema["color"].kind
    (['size', 'color'], 'nominal')
    """

    def __init__(self, columns: Iterable[Column]) -> None:
        self._columns: dict[str, Column] = {}
        for column in columns:
            if column.name in self._columns:
                raise ScaleprepError(f"Two columns are named {column.name!r}. Rename one.")
            self._columns[column.name] = column

    def __getitem__(self, name: str) -> Column:
        return self._columns[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def __repr__(self) -> str:
        return "\n".join(f"{c.name!r}: {c.kind} ({c.type})" for c in self.values())

    @property
    def names(self) -> list[str]:
        return list(self)

    def to_arrow(self) -> pa.Schema:
        return pa.schema([column.field for column in self.values()])


def require_columns(names: Iterable[str], present: Iterable[str]) -> None:
    known = dict.fromkeys(present)
    for name in names:
        if name not in known:
            raise unknown("column", name, known)


def require_keys(names: Iterable[str], schema: Schema, *, hashed: bool = False) -> None:
    """Refuse columns that rows cannot be grouped by. Bytes will do for keys that are hashed."""
    require_columns(names, schema)
    for name in names:
        stored = value_type(schema[name].type)
        if kind_of(stored) in ("items", "other") and not (hashed and is_bytes(stored)):
            raise ScaleprepError(
                f"Cannot group by {name!r}, which holds {stored}. Choose a column of plain values."
            )


def value_type(stored: pa.DataType) -> pa.DataType:
    """The type of the values, whether or not they are dictionary-encoded."""
    return stored.value_type if isinstance(stored, pa.DictionaryType) else stored


def is_text(stored: pa.DataType) -> bool:
    return value_type(stored).id in _TEXTS


def is_bytes(stored: pa.DataType) -> bool:
    """UUIDs are among these."""
    stored = getattr(stored, "storage_type", stored)
    return stored in (pa.binary(), pa.large_binary()) or pa.types.is_fixed_size_binary(stored)


def is_list(stored: pa.DataType) -> bool:
    return bool(pa.types.is_list(stored) or pa.types.is_large_list(stored))


def kind_of(stored: pa.DataType) -> Kind:
    types = pa.types
    if types.is_dictionary(stored):
        return "ordinal" if stored.ordered else "nominal"
    if is_text(stored):
        return "nominal"
    if types.is_boolean(stored):
        return "boolean"
    if types.is_integer(stored) or types.is_floating(stored) or types.is_decimal(stored):
        return "numeric"
    if types.is_null(stored):
        return "numeric"
    if types.is_temporal(stored) and not types.is_interval(stored):
        return "time"
    return "items" if is_list(stored) and is_text(stored.value_type) else "other"


def holds_numbers(stored: pa.DataType) -> bool:
    return kind_of(value_type(stored)) in ("numeric", "boolean")
