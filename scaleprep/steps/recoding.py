"""Putting values in the place of others, for the steps that merge and map them."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa

from scaleprep import arrays
from scaleprep.errors import BadValue, ScaleprepError, listing
from scaleprep.formats.conform import converted
from scaleprep.learners.domains import as_text
from scaleprep.learners.lookup import Lookup
from scaleprep.schema import Column, is_text, kind_of, value_type

Unmatched = Literal["keep", "missing", "error"]


def comparable(keys: pa.Array, column: Column) -> pa.Array:
    """Keys in a type that hashes as the column's values do. In a recipe, every key is text."""
    stored = value_type(column.type)
    if is_text(stored) or pa.types.is_null(stored):
        return as_text(keys)
    choices = [stored]
    if kind_of(stored) == "numeric" and stored != pa.float32():
        choices = [*[stored] * pa.types.is_integer(stored), pa.int64(), pa.float64()]
    for choice in choices:
        try:
            if choice == pa.float32() and kind_of(keys.type) == "numeric":
                return keys.cast(choice, safe=False)
            return converted(keys, Column(column.name, choice, kind_of(choice)))
        except BadValue as error:
            position = error.position
    raise ScaleprepError(
        f"Column {column.name!r} holds {stored}, so {listing([keys[position].as_py()])} can never "
        "match. Correct that key, or Cast the column to nominal first."
    )


def plain(values: pa.Array) -> pa.Array:
    """Text as the one type of string, decimals as floats, and NaN as null."""
    values = arrays.decoded(values)
    if is_text(values.type):
        return values.cast(pa.string())
    return arrays.canonical(
        arrays.as_numbers(values) if kind_of(values.type) == "numeric" else values
    )


@dataclass(frozen=True)
class Recoding:
    """A function of one column. A missing value stays missing."""

    name: str
    lookup: Lookup
    replacements: pa.Array
    """One for each key and, if there is one more, that for all other values."""
    unmatched: Unmatched = "keep"

    def __call__(self, values: pa.Array) -> list[pa.Array]:
        if not (pa.types.is_dictionary(values.type) or is_text(values.type)):
            return [self._replaced(plain(values), None)]
        coded = values.dictionary_encode()
        result = self._replaced(plain(coded.dictionary), coded.indices)
        if not is_text(result.type):
            return [result.take(coded.indices)]
        merged = result.dictionary_encode()
        if merged.null_count:
            indices = merged.indices.take(coded.indices)
        else:
            places = arrays.gathered(arrays.view(merged.indices), arrays.view(coded.indices))
            indices = arrays.wrap(places, arrays.validity(coded.indices))
        return [pa.DictionaryArray.from_arrays(indices, merged.dictionary, safe=False)]

    def _replaced(self, values: pa.Array, rows: pa.Array | None) -> pa.Array:
        places, present = self.lookup.places(values), arrays.flags(values.is_valid())
        choices, strangers = self.replacements, present & (places < 0)
        if len(choices) > len(self.lookup):
            places[strangers] = len(choices) - 1
        elif self.unmatched == "keep" and (both := _alike(choices, values)):
            # Only the replacements in use are copied, since a lookup table may be long.
            used = both[0].take(arrays.wrap(places[places >= 0]))
            places = np.where(
                places < 0, np.arange(len(values)) + len(used), np.cumsum(places >= 0) - 1
            )
            choices = pa.concat_arrays([used, both[1]])
        elif self.unmatched != "missing":
            self._refuse(values, strangers, rows)
        return choices.take(arrays.wrap(places, arrays.bitmap(present & (places >= 0))))

    def _refuse(self, values: pa.Array, strangers: arrays.Numbers, rows: pa.Array | None) -> None:
        if not strangers.any():
            return
        found = arrays.wrap(strangers) if rows is None else arrays.wrap(strangers).take(rows)
        if (row := found.index(True).as_py()) >= 0:
            value = values[row if rows is None else rows[row].as_py()].as_py()
            raise BadValue(
                f"column {self.name!r} holds {listing([value])}, which MapValues has no value "
                'for. Add one, or set unmatched="missing".',
                row,
            )


def _alike(new: pa.Array, old: pa.Array) -> tuple[pa.Array, pa.Array] | None:
    """Both in one type, if old values can stand among the new ones."""
    if new.type == old.type:
        return new, old
    if is_text(new.type):
        return new, as_text(old)
    if kind_of(new.type) == kind_of(old.type) == "numeric":
        whole = pa.types.is_integer(new.type) and pa.types.is_integer(old.type)
        common = pa.int64() if whole else pa.float64()
        if whole and old.type == pa.uint64():
            return None
        return new.cast(common, safe=False), old.cast(common, safe=False)
    return None
