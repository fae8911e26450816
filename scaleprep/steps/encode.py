"""Turning categories into numbers."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scaleprep import arrays
from scaleprep.errors import ScaleprepError
from scaleprep.formats.text.values import spelt
from scaleprep.kernels.columns import set_bits
from scaleprep.learners.counts import common_values
from scaleprep.schema import Column, value_type
from scaleprep.steps.base import Step
from scaleprep.steps.chain import Learned
from scaleprep.summaries import Learner

MOST_VALUES = 10_000


@dataclass(eq=False, repr=False)
class OneHot(Step):
    """Replace each column by a boolean one for each of its values, named like "color=red".

    The new columns are in the order of their values, sorted or as declared. If some values were
    left out in training, they and any unseen value go to a last column, "color=(other)". Otherwise
    an unseen value is false everywhere, as a missing one always is.

    Args:
        max_values: How many of the commonest values get a column. Ties go to the lesser value.
        drop_first: Leave out the first value's column, for linear models.
        columns: Names or a selector. The default is all nominal columns.

    >>> OneHot().fit_transform({"color": ["red", "blue", None]}).to_arrow().to_pydict()
    {'color=blue': [False, True, False], 'color=red': [True, False, False]}
    """

    _: KW_ONLY
    max_values: int = 100
    drop_first: bool = False

    default_kinds = ("nominal",)
    other_kinds = ("ordinal", "boolean", "numeric")
    consumes = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 1 <= self.max_values <= MOST_VALUES:
            raise ScaleprepError(
                f"In OneHot, max_values must be from 1 to {MOST_VALUES:,}, not {self.max_values}."
            )

    @property
    def categories_(self) -> dict[str, list[Any]]:
        """The values that are told apart in each column, the dropped first one included."""
        return {name: values.to_pylist() for name, values in self._each("values").items()}

    def learn(self, column: Column) -> Learner[Learned]:
        tally = yield from common_values(column.name)
        values = tally.values[: self.max_values]
        order = arrays.view(pc.sort_indices(values))
        if column.levels:
            places = {spelt(level): place for place, level in enumerate(column.levels)}
            keys = [places.get(spelt(value), len(places)) for value in values.to_pylist()]
            order = np.array(sorted(order, key=keys.__getitem__), np.int64)
        pooled = tally.rows - tally.missing - int(tally.counts[: self.max_values].sum())
        effect = {"pooled": pooled / max(tally.rows, 1)}
        return {"values": values.take(arrays.wrap(order)), "other": pooled > 0, "effect": effect}

    def outputs(self, column: Column, learned: Learned | None) -> list[Column]:
        if learned is None:
            return [Column(f"{column.name}=", pa.bool_(), "boolean", pending=True)]
        names = [spelt(value) for value in learned["values"].to_pylist()]
        other = "(other)"
        while other in names:
            other = f"({other})"
        names = [*names[self.drop_first :], *[other] * learned["other"]]
        return [Column(f"{column.name}={n}", pa.bool_(), "boolean", complete=True) for n in names]

    def apply(self, learned: Learned, values: pa.Array) -> Sequence[pa.Array]:
        known = learned["values"].cast(value_type(values.type), safe=False)
        other, nowhere = len(known), len(known) + 1
        bitmaps = np.zeros((len(known) + 2, (len(values) + 63) // 64 * 8), np.uint8)
        set_bits(arrays.positions_in(values, known, absent=other, missing=nowhere), bitmaps)
        kept = bitmaps[min(self.drop_first, other) : other + learned["other"]]
        return [
            pa.Array.from_buffers(pa.bool_(), len(values), [None, pa.py_buffer(b)]) for b in kept
        ]

    def shown(self, learned: Learned) -> dict[str, Any]:
        return {"values": learned["values"].to_pylist()}
