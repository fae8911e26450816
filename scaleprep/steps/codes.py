"""Replacing each value by its code, its count, its hash, or the thresholds that it reaches."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from scaleprep import arrays, hashing
from scaleprep.engine.planner import PlanOf
from scaleprep.errors import ScaleprepError
from scaleprep.formats.text.values import spelt
from scaleprep.kernels.hashes import Codes, Hashes
from scaleprep.learners.lookup import Lookup, by_hash
from scaleprep.schema import Column, holds_numbers, is_bytes, is_text, value_type
from scaleprep.steps.base import Step, known
from scaleprep.steps.chain import Learned
from scaleprep.summaries import Counts, Learner, Tally
from scaleprep.summaries.values import ByValue, Totals
from scaleprep.validation import within

MOST_THRESHOLDS = 1_000
SHOWN_VALUES = 20


@dataclass(eq=False, repr=False)
class LookupStep(Step, abstract=True):
    """A step that learns a `Lookup`, under "values"."""

    def stored(self, learned: Learned) -> Learned:
        return learned | {"values": learned["values"].values}

    def restored(self, stored: Learned) -> Learned:
        return stored | {"values": Lookup(stored["values"])}

    def shown(self, learned: Learned) -> dict[str, Any]:
        values = learned["values"].values
        few = len(values) <= SHOWN_VALUES
        return {"values": values.to_pylist()} if few else {"distinct": len(values)}

    @property
    def categories_(self) -> dict[str, list[Any]]:
        """The values that are told apart in each column, in order."""
        return {name: one.values.to_pylist() for name, one in self._each("values").items()}


@dataclass(eq=False, repr=False)
class Encode(LookupStep):
    """Replace each value by a whole number. Missing values stay missing.

    Args:
        method: "ordinal" counts the values from 0, in declared or else sorted order, and gives -1
            for an unseen one. "count" gives how many training rows have the value.
        columns: Names or a selector. The default is all nominal and ordinal columns.

    >>> table = {"color": ["red", "blue", "red", None]}
    >>> Encode("ordinal").fit_transform(table).to_arrow()["color"].to_pylist()
    [1, 0, 1, None]
    >>> Encode("count").fit(table).transform({"color": ["red", "pink"]}).to_arrow().to_pydict()
    {'color': [2, 0]}
    """

    method: Literal["ordinal", "count"] = "ordinal"

    default_kinds = ("nominal", "ordinal")
    other_kinds = ("boolean", "numeric", "text")

    def learn(self, column: Column) -> Learner[Learned]:
        if self.method == "ordinal":
            return {"values": Lookup((yield from _in_order(column.name)))}
        totals: Totals = yield ByValue(column.name)
        counts = np.append(totals.cells[1:].ravel(), 0).astype(np.int64)
        return {"values": Lookup(totals.values), "counts": counts}

    def outputs(self, column: Column, learned: Learned | None) -> list[Column]:
        huge = learned and "counts" in learned and learned["counts"].max() >= 1 << 31
        stored = pa.int64() if huge else pa.int32()
        return [Column(column.name, stored, "numeric", complete=column.complete)]

    def apply(self, learned: Learned, values: pa.Array) -> Sequence[pa.Array]:
        codes = learned["values"].places(values)
        if self.method == "count":
            counts = learned["counts"]
            huge = counts.max() >= 1 << 31
            codes = counts[codes] if huge else arrays.gathered(counts.astype(np.int32), codes)
        return [arrays.wrap(codes, present(values))]


@dataclass(eq=False, repr=False)
class Thermometer(LookupStep):
    """Replace an ordinal column of n values by n − 1 booleans, named like "size>=M".

    A missing value is missing in all of them, since false everywhere means the first value.

    Args:
        columns: Names or a selector. The default is all ordinal columns. Numeric ones that are
            named get a threshold at each value of the training data but the least.

    >>> import scaleprep as sp
    >>> table = sp.read({"size": ["S", "L", "M"]}, types={"size": ["S", "M", "L"]})
    >>> Thermometer().fit_transform(table).to_arrow().to_pydict()
    {'size>=M': [False, True, True], 'size>=L': [False, True, False]}
    """

    default_kinds = ("ordinal",)
    other_kinds = ("numeric", "boolean")
    consumes = True

    def learn(self, column: Column) -> Learner[Learned]:
        column = yield from _settled(column.name)
        if not column.levels:
            tally: Tally = yield Counts(column.name, MOST_THRESHOLDS)
        values = _declared(column) if column.levels else tally.values.sort()
        if len(values) > MOST_THRESHOLDS or not (column.levels or tally.exact):
            raise ScaleprepError(
                f"{column.name!r} has more than {MOST_THRESHOLDS:,} values, and Thermometer makes "
                "a column for each. Put Discretize before it, or use Encode."
            )
        by_size = not column.levels and holds_numbers(column.type)
        return {"values": Lookup(values), "by_size": by_size}

    def outputs(self, column: Column, learned: Learned | None) -> list[Column]:
        if learned is None:
            return [Column(f"{column.name}>=", pa.bool_(), "boolean", pending=True)]
        values = learned["values"].values.to_pylist()
        all_known = learned["by_size"] or list(column.levels or ()) == values
        flag = Column(column.name, pa.bool_(), "boolean", complete=column.complete and all_known)
        return [replace(flag, name=f"{column.name}>={spelt(value)}") for value in values[1:]]

    def apply(self, learned: Learned, values: pa.Array) -> Sequence[pa.Array]:
        lookup: Lookup = learned["values"]
        if learned["by_size"]:
            numbers, thresholds = arrays.view(values), arrays.view(lookup.values)
            valid = present(values)
        else:
            numbers, thresholds = lookup.places(values), np.arange(len(lookup), dtype=np.int32)
            valid = None if numbers.min(initial=0) >= 0 else arrays.bitmap(numbers >= 0)
        return [arrays.wrap(numbers >= threshold, valid) for threshold in thresholds[1:]]


@dataclass(eq=False, repr=False)
class Hash(Step):
    """Replace each value by the number of its bucket, which is the same everywhere and always.

    It learns nothing, so any number of distinct values will do. The result is nominal, for
    `OneHot`, `Encode` or `TargetEncode` to take. Missing values stay missing.

    Args:
        buckets: The codes run from 0 up to this.
        seed: Another number makes other values share a bucket.
        columns: Names or a selector. The default is all nominal columns.

    >>> Hash(100).fit_transform({"city": ["Oslo", "Lima", None]}).to_arrow()["city"].to_pylist()
    [83, 23, None]
    """

    buckets: int = 1024
    _: KW_ONLY
    seed: int = 0

    default_kinds = ("nominal",)
    other_kinds = ("ordinal", "boolean", "numeric", "text")

    def __post_init__(self) -> None:
        super().__post_init__()
        within("buckets", self.buckets, 2, 1 << 31)
        within("seed", self.seed, 0, (1 << 63) - 1)

    def takes(self, column: Column) -> bool:
        return super().takes(column) or is_bytes(column.type)

    def learn(self, column: Column) -> Learner[Learned]:
        return known({})

    def outputs(self, column: Column, learned: Learned | None) -> list[Column]:
        return [Column(column.name, pa.int32(), "nominal", complete=column.complete)]

    def apply(self, learned: Learned, values: pa.Array) -> Sequence[pa.Array]:
        return [arrays.wrap(by_hash(self._buckets_of, values), present(values))]

    def _buckets_of(self, hashes: Hashes) -> Codes:
        # Scaling the high half to the buckets is as even as a remainder, and needs no division.
        high = hashing.remixed(hashes, self.seed) >> 32
        return (high * np.uint64(self.buckets) >> 32).astype(np.int32)

    def shown(self, learned: Learned) -> dict[str, Any]:
        return {"buckets": self.buckets}


def present(values: pa.Array) -> pa.Buffer | None:
    """The bitmap of values that are neither null nor NaN, or None if all are."""
    if pa.types.is_dictionary(values.type):
        words = values.dictionary
        plain = not words.null_count and not pa.types.is_floating(words.type)
        values = values.indices if plain else arrays.decoded(values)
    return arrays.validity(arrays.canonical(values))


def _settled(name: str) -> Learner[Column]:
    """The column once earlier steps have learned its final type and levels."""
    plan = yield PlanOf((name,))
    column: Column = plan.schema[name]
    return column


def _declared(column: Column) -> pa.Array:
    if is_text(column.type):
        return arrays.strings([spelt(level) for level in column.levels or ()])
    return arrays.canonical(pa.array(column.levels).cast(value_type(column.type)))


def _in_order(name: str) -> Learner[pa.Array]:
    """The declared values, which need no pass, or else those that occur, sorted."""
    column = yield from _settled(name)
    return _declared(column) if column.levels else (yield ByValue(name)).values
