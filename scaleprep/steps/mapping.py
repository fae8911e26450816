"""Merging and generalising values by the user's own rules."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from itertools import pairwise
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from scaleprep import arrays, hashing
from scaleprep.dataset import read
from scaleprep.engine.plan import Operation
from scaleprep.errors import BadValue, ScaleprepError, listing
from scaleprep.formats.files import File
from scaleprep.formats.memory import whole
from scaleprep.formats.text.values import spelt
from scaleprep.learners.lookup import Lookup
from scaleprep.schema import Column, Kind, Value, is_text, kind_of, require_keys
from scaleprep.steps.base import Step, known
from scaleprep.steps.chain import ALL, Context, Learned
from scaleprep.steps.recoding import Recoding, Unmatched, comparable, plain
from scaleprep.summaries import Learner
from scaleprep.validation import at_least

MOST_KEYS = 2_000_000
_SAVED = "(saved with the fit)"


@dataclass(eq=False, repr=False)
class MapValues(Step):
    """Merge or generalise values, by a dict, a lookup table or bands. It may name the target.

    Args:
        mapping: The new value for each old one.
        table: A lookup table, as anything that `read` takes. The fit reads and saves its pairs.
        key: The table's column of old values. The default is its first.
        value: The table's column of new values. The default is the first other one.
        up: How many times to look a value up, where new values are keys too, or "top".
        bands: The least number in each band, by its name. The result is ordinal.
        unmatched: What becomes of other values: "keep", "missing" or "error". A value that cannot
            be kept, as text among numbers or a number below all bands, is an error.
        columns: Names or a selector.

    >>> parents = {"Soho": "London", "London": "UK", "Lyon": "France"}
    >>> countries = MapValues(parents, up="top", columns="place")
    >>> countries.fit_transform({"place": ["Soho", "Lyon", "Peru"]}).to_arrow().to_pydict()
    {'place': ['UK', 'France', 'Peru']}
    >>> ages = MapValues(bands={"child": 0, "adult": 18}, columns="age")
    >>> ages.fit_transform({"age": [17, 18]}).to_arrow().to_pydict()
    {'age': ['child', 'adult']}
    """

    mapping: dict[Value, Value | None] | None = None
    _: KW_ONLY
    table: Any = None
    key: str | None = None
    value: str | None = None
    up: int | Literal["top"] = 1
    bands: dict[str, int | float] | None = None
    unmatched: Unmatched = "keep"

    default_kinds = ("nominal", "ordinal", "numeric", "boolean", "text", "time")
    waits = edits_target = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_columns()
        self._files: Sequence[File] = ()
        if sum(one is not None for one in (self.mapping, self.table, self.bands)) != 1:
            raise ScaleprepError("MapValues takes one of a mapping, a table and bands.")
        if self.table is None and (self.key, self.value) != (None, None):
            raise ScaleprepError("In MapValues, key and value name the columns of a table.")
        if self.up != "top":
            at_least("up", self.up, 1)
        if self.mapping is not None:
            # As in recipes and saved files, whose keys can only be text.
            self.mapping = {spelt(old): new for old, new in self.mapping.items()}
        if self.bands is not None:
            edges = list(self.bands.values())
            rising = all(low < high for low, high in pairwise(edges)) and not np.isnan(edges).any()
            if not (rising and 0 < len(edges) <= 10_000 and self.up == 1):
                raise ScaleprepError(
                    "In MapValues, bands gives the least number of up to 10,000 bands in rising "
                    "order, and takes no up."
                )

    def takes(self, column: Column) -> bool:
        return super().takes(column) and not (self.bands and kind_of(column.type) != "numeric")

    def files(self) -> Sequence[File]:
        return self._files

    def to_plain(self) -> dict[str, Any]:
        # A path may hold credentials, and the pairs themselves are saved.
        return super().to_plain() | {"table": None if self.table is None else _SAVED}

    def learn_all(self, columns: Sequence[Column], context: Context) -> Learner[dict[str, Learned]]:
        if self.bands is not None:
            return known({ALL: {"bands": len(self.bands)}})
        keys, values = self._from_table() if self.mapping is None else _pairs(self.mapping)
        keys, values = _distinct(keys, values)
        if self.up != 1:
            keys, values = _climbed(keys, values, self.up)
        return known({ALL: {"keys": keys, "values": values}})

    def _from_table(self) -> tuple[pa.Array, pa.Array]:
        if isinstance(self.table, str) and self.table == _SAVED:
            raise ScaleprepError("A loaded MapValues cannot be fitted again. Give it its table.")
        data = read(self.table)
        names, self._files = data._names, data._files
        key = self.key or next((name for name in names if name != self.value), None)
        value = self.value or next((name for name in names if name != key), None)
        if key is None or value is None or key == value:
            raise ScaleprepError("The table of MapValues needs two columns: old and new values.")
        require_keys([key, value], data.schema)
        for name in (key, value):
            data.schema[name].require_settled()
        pairs = data._with(data._plan.select([key, value])).head(MOST_KEYS + 1)
        if len(pairs) > MOST_KEYS:
            raise ScaleprepError(f"MapValues takes up to {MOST_KEYS:,} rows. For more, use join.")
        keys, values = (plain(whole(column)) for column in pairs.columns)
        complete = arrays.wrap(arrays.flags(keys.is_valid()) & arrays.flags(values.is_valid()))
        return keys.filter(complete), values.filter(complete)

    def restored(self, stored: Learned) -> Learned:
        if self.bands is None and len(stored["keys"]) != len(stored["values"]):
            raise ValueError("the keys and values differ in number")
        return stored

    def shown(self, learned: Learned) -> dict[str, Any]:
        return {"bands": list(self.bands)} if self.bands else {"pairs": len(learned["keys"])}

    def operations(
        self, columns: Sequence[Column], learned: Mapping[str, Learned] | None, training: bool
    ) -> list[Operation]:
        return [self._operation(c, learned[ALL] if learned else None) for c in columns]

    def _operation(self, column: Column, learned: Learned | None) -> Operation:
        name = column.name
        if learned is None or column.pending:
            return Operation((name,), (column,), None)
        if self.bands is not None:
            output = Column(name, pa.string(), "ordinal", tuple(self.bands))
            return Operation((name,), (output,), partial(_banded, name, self.bands, self.unmatched))
        keys, values = _distinct(comparable(learned["keys"], column), learned["values"])
        if values.null_count == len(values):
            values = pa.nulls(len(values), plain(pa.nulls(0, column.type)).type)
        recoding = Recoding(name, Lookup(keys), values, self.unmatched)
        kind: Kind = kind_of(values.type)
        levels = None
        if is_text(values.type) == is_text(column.type) and kind in ("nominal", "numeric"):
            kind = column.kind if column.kind in ("nominal", "ordinal", "text") else kind
        if column.kind == "ordinal" and is_text(values.type) and column.levels:
            old = comparable(arrays.strings([spelt(level) for level in column.levels]), column)
            lenient = "keep" if self.unmatched == "keep" else "missing"
            (new,) = Recoding(name, recoding.lookup, values, lenient)(old)  # type: ignore[arg-type]
            kind, levels = "ordinal", tuple(dict.fromkeys(new.drop_null().to_pylist()))
        elif kind == "ordinal" and is_text(values.type):
            kind = "nominal"
        return Operation((name,), (Column(name, values.type, kind, levels or None),), recoding)


def _pairs(mapping: Mapping[Value, Value | None]) -> tuple[pa.Array, pa.Array]:
    try:
        values = pa.array(list(mapping.values()))
    except (pa.ArrowException, OverflowError):
        raise ScaleprepError(
            "In MapValues, the new values must be all text, all numbers or all true and false, "
            f"and they are {listing(dict.fromkeys(mapping.values()))}."
        ) from None
    return arrays.strings([spelt(key) for key in mapping]), plain(values)


def _distinct(keys: pa.Array, values: pa.Array) -> tuple[pa.Array, pa.Array]:
    """The pairs with each key once."""
    keys, values = keys.drop_null(), values.filter(keys.is_valid())
    lookup, hashes = Lookup(keys), hashing.of_keys([values])
    for row in np.flatnonzero(hashes != hashes[lookup.firsts[lookup.codes]])[:1]:
        both = [values[at].as_py() for at in (lookup.firsts[lookup.codes[row]], row)]
        raise ScaleprepError(
            f"MapValues is given both {listing(both)} for {listing([keys[row].as_py()])}. Keep one."
        )
    return keys.take(arrays.wrap(lookup.firsts)), values.take(arrays.wrap(lookup.firsts))


def _climbed(keys: pa.Array, parents: pa.Array, up: int | str) -> tuple[pa.Array, pa.Array]:
    """Every value of a hierarchy with its ancestor. One at the top is its own parent."""
    if is_text(keys.type) and not is_text(parents.type):
        keys = comparable(keys, Column("value", parents.type, "nominal"))
    if keys.type != parents.type:
        parents = comparable(parents, Column("key", keys.type, "nominal"))
        keys = keys.cast(parents.type)
    both = pa.concat_arrays([keys, parents])
    lookup = Lookup(both)
    nodes, at = both.take(arrays.wrap(lookup.firsts)), np.arange(len(lookup.firsts))
    parent = at.copy()
    parent[lookup.codes[: len(keys)]] = lookup.codes[len(keys) :]
    # Each round doubles the stride, so a chain of a million takes twenty.
    left, stride = up if isinstance(up, int) else len(nodes), parent
    while left:
        at, stride, left = stride[at] if left & 1 else at, stride[stride], left >> 1
    if up == "top" and len(looped := at[parent[at] != at]):
        raise ScaleprepError(
            f"In MapValues, {listing([nodes[looped[0]].as_py()])} is its own ancestor, so the "
            "hierarchy has no top. Correct its parent."
        )
    return nodes, nodes.take(arrays.wrap(at))


def _banded(
    name: str, bands: Mapping[str, float], unmatched: Unmatched, values: pa.Array
) -> list[pa.Array]:
    numbers = arrays.view(values)
    edges = np.array(list(bands.values()), numbers.dtype if numbers.dtype.kind == "f" else None)
    codes = (edges.searchsorted(numbers, "right") - 1).astype(np.int32)
    present = ~arrays.flags(arrays.is_missing(values))
    if unmatched != "missing" and (below := present & (codes < 0)).any():
        row = int(below.argmax())
        raise BadValue(
            f"column {name!r} holds {numbers[row]}, which is below the first band. Start that at "
            '-inf, or set unmatched="missing".',
            row,
        )
    indices = arrays.wrap(np.maximum(codes, 0), arrays.bitmap(present & (codes >= 0)))
    return [pa.DictionaryArray.from_arrays(indices, arrays.strings(list(bands)), safe=False)]
