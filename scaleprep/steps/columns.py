"""Dropping, renaming, converting and splitting columns."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scaleprep import arrays
from scaleprep.engine.plan import Operation
from scaleprep.errors import ScaleprepError, unknown
from scaleprep.formats.conform import conformed
from scaleprep.learners.domains import as_text
from scaleprep.schema import KINDS, Column, Kind, Spelling, Value, is_text, kind_of, value_type
from scaleprep.selectors import Columns, Selector, as_selector
from scaleprep.steps.base import Step, known
from scaleprep.steps.chain import Learned
from scaleprep.summaries import Learner

_PLAIN: tuple[Kind, ...] = ("numeric", "boolean", "nominal", "ordinal", "time", "text")
_TYPES = {
    "integer": pa.int64(),
    "numeric": pa.float64(),
    "float32": pa.float32(),
    "boolean": pa.bool_(),
    "date": pa.date32(),
    "time": pa.timestamp("us"),
    "nominal": pa.string(),
    "text": pa.string(),
}


@dataclass(eq=False, repr=False)
class Drop(Step):
    """Leave columns out. They are not read, and new data need not have them.

    Args:
        columns: Names or a selector.

    >>> Drop(["note"]).fit_transform({"x": [1], "note": ["a"]}).schema.names
    ['x']
    """

    columns: Columns | None = None

    default_kinds = KINDS
    takes_doubts = only_moves = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_columns()

    def learn(self, column: Column) -> Learner[Learned]:
        return known({"effect": {"dropped": True}})

    def operations(
        self, columns: Sequence[Column], learned: Mapping[str, Learned] | None, training: bool
    ) -> list[Operation]:
        return [Operation.dropping(column.name for column in columns)]


@dataclass(eq=False, repr=False)
class Rename(Step):
    """Give columns new names, all at once, so that two can be swapped. They keep their places.

    Args:
        names: The new name for each old one. A pipeline's `target` and `keep` take the new names.

    >>> Rename({"x": "width"}).fit_transform({"x": [1], "y": [2]}).schema.names
    ['width', 'y']
    """

    names: dict[str, str]

    default_kinds = KINDS
    consumes = takes_doubts = only_moves = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.columns is not None or len(self.origins) < len(self.names):
            raise ScaleprepError("Rename takes only a dict, with a different name for each column.")

    @property
    def origins(self) -> dict[str, tuple[str, ...]]:
        return {new: (old,) for old, new in self.names.items()}

    @property
    def selector(self) -> Selector:
        return as_selector(list(self.names))

    def learn(self, column: Column) -> Learner[Learned]:
        return known({"name": self.names.get(column.name)})

    def operations(
        self, columns: Sequence[Column], learned: Mapping[str, Learned] | None, training: bool
    ) -> list[Operation]:
        given = {column.name: column for column in columns}
        # Before they are learned, generated columns are known by their names alone.
        old = [given.get(name) or Column(name, pa.null(), "numeric") for name in self.names]
        aside = [replace(column, name=f"\0renamed {column.name}") for column in old]
        new = [replace(column, name=self.names[column.name]) for column in old]
        moves = [*zip(old, aside, strict=True), *zip(aside, new, strict=True)]
        function = _same if learned is not None and given.keys() >= self.names.keys() else None
        return [
            Operation((before.name,), (after,), function, consumes=True, follows=index == len(old))
            for index, (before, after) in enumerate(moves)
        ]


def _same(values: pa.Array) -> list[pa.Array]:
    return [values]


@dataclass(eq=False, repr=False)
class Cast(Step):
    """Convert columns. A value that does not fit, such as 2.5 as an integer, is an error.

    Args:
        types: For each column "integer", "numeric", "float32", "boolean", "date", "time",
            "nominal" or "text", or the values of an ordinal column in order.

    >>> cast = Cast({"n": "integer", "size": ["S", "M"]})
    >>> cast.fit_transform({"n": ["7"], "size": ["M"]}).schema
    'n': numeric (int64)
    'size': ordinal (string)
    """

    types: dict[str, str | list[Value]]

    default_kinds = _PLAIN
    waits = takes_doubts = edits_target = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.columns is not None:
            raise ScaleprepError("Cast works on the columns in its types, and takes no others.")
        for wanted in self.types.values():
            if not wanted or (isinstance(wanted, str) and wanted not in _TYPES):
                raise unknown("Cast type", wanted, _TYPES)

    @property
    def selector(self) -> Selector:
        return as_selector(list(self.types))

    def learn(self, column: Column) -> Learner[Learned]:
        return known({"type": self.types.get(column.name)})

    def _operation(self, column: Column, learned: Learned | None) -> Operation:
        if learned is None or column.pending:
            return Operation((column.name,), (column,), None)
        wanted, stored = self.types[column.name], value_type(column.type)
        if isinstance(wanted, list):
            words = any(isinstance(level, str) for level in wanted) or pa.types.is_null(stored)
            output = Column(column.name, pa.string() if words else stored, "ordinal", (*wanted,))
        elif wanted == "time" and pa.types.is_timestamp(stored):
            output = Column(column.name, stored, "time")
        else:
            kind = "text" if wanted == "text" else kind_of(_TYPES[wanted])
            output = Column(column.name, _TYPES[wanted], kind)
        spelling = Spelling(decimal=column.spelling.decimal, date_order=column.spelling.date_order)
        return Operation(
            (column.name,), (output,), partial(_converted, replace(output, spelling=spelling))
        )


def _converted(column: Column, values: pa.Array) -> list[pa.Array]:
    if is_text(column.type) and not is_text(values.type):
        values = as_text(arrays.canonical(values))
    elif pa.types.is_floating(column.type) and kind_of(values.type) == "numeric":
        values = arrays.as_numbers(values).cast(column.type, safe=False)
    return [conformed(values, column)]


@dataclass(eq=False, repr=False)
class SplitCells(Step):
    """Split cells such as "Pen, Notebook". Spaces around the parts, and empty parts, are dropped.

    Args:
        into: "items" makes each cell a basket. "rows" gives each part a copy of the row, in new
            data too. A row with no parts stays, with a missing value.
        separator: The text between the parts.
        columns: Names or a selector. For "rows" it is one column, which may already hold items.

    >>> split = SplitCells("rows", columns="bought")
    >>> split.fit_transform({"id": [1, 2], "bought": ["Pen, Ink", None]}).to_arrow().to_pydict()
    {'id': [1, 1, 2], 'bought': ['Pen', 'Ink', None]}
    """

    into: Literal["items", "rows"] = "items"
    _: KW_ONLY
    separator: str = ","

    default_kinds = ("nominal", "text", "items")
    other_kinds = ("numeric",)
    takes_doubts = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_columns()
        if not self.separator:
            raise ScaleprepError("In SplitCells, separator cannot be empty.")

    def learn(self, column: Column) -> Learner[Learned]:
        return known({"into": self.into})

    def operations(
        self, columns: Sequence[Column], learned: Mapping[str, Learned] | None, training: bool
    ) -> list[Operation]:
        if self.into == "items":
            return super().operations(columns, learned, training)
        if learned is not None and len(columns) > 1:
            raise ScaleprepError("SplitCells makes rows of one column. Use a step for each.")
        function = None if learned is None else self._rows
        outputs = (Column(column.name, pa.string(), "nominal") for column in columns)
        return [Operation((c.name,), (c,), function, filters=True, repeats=True) for c in outputs]

    def outputs(self, column: Column, learned: Learned | None) -> list[Column]:
        return [Column(column.name, pa.list_(pa.string()), "items", pending=column.pending)]

    def apply(self, learned: Learned, values: pa.Array) -> Sequence[pa.Array]:
        if pa.types.is_dictionary(values.type):
            return [self.apply(learned, values.dictionary)[0].take(values.indices)]
        if kind_of(values.type) == "items":
            return [values.cast(pa.list_(pa.string()))]
        cells = pc.split_pattern(as_text(arrays.canonical(values)), self.separator)
        parts = pc.utf8_trim_whitespace(cells.flatten())
        filled = arrays.view(pc.binary_length(parts)) > 0
        offsets = np.append(0, np.cumsum(filled))[arrays.view(cells.offsets)].astype(np.int32)
        parts = parts.filter(arrays.wrap(filled))
        return [pa.ListArray.from_arrays(arrays.wrap(offsets), parts, mask=cells.is_null())]

    def _rows(self, values: pa.Array) -> list[pa.Array]:
        if pa.types.is_dictionary(values.type):
            # The parts stay encoded, which spares copying their text and writing it out.
            (words,) = self.apply({}, values.dictionary)
            parts = words.values.dictionary_encode()
            coded = pa.ListArray.from_arrays(words.offsets, parts.indices).take(values.indices)
            counts, codes = _one_a_row(coded)
            return [counts, pa.DictionaryArray.from_arrays(codes, parts.dictionary, safe=False)]
        return _one_a_row(self.apply({}, values)[0])


def _one_a_row(cells: pa.Array) -> list[pa.Array]:
    """How many rows each list makes, and their values. An empty list makes a missing one."""
    lengths = pc.fill_null(pc.list_value_length(cells), arrays.wrap(np.zeros(1, np.int32))[0])
    sizes = arrays.view(lengths).astype(np.int64)
    if sizes.all():
        return [arrays.wrap(sizes), cells.flatten()]
    counts = np.maximum(sizes, 1)
    present = np.repeat(sizes > 0, counts)
    places = arrays.wrap(np.cumsum(present) - 1, arrays.bitmap(present))
    return [arrays.wrap(counts), cells.flatten().take(places)]
