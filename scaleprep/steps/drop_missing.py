"""Dropping the rows or the columns that lack too much."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from scaleprep import arrays
from scaleprep.engine.plan import Operation
from scaleprep.errors import ScaleprepError
from scaleprep.schema import KINDS, Column
from scaleprep.steps.base import Step
from scaleprep.steps.chain import ALL, Context, Learned
from scaleprep.summaries import Learner, Missing


@dataclass(eq=False, repr=False)
class DropMissing(Step):
    """Drop rows or columns with too many missing values, NaN among them.

    Args:
        method: "rows" drops rows from the training view; `transform` leaves all rows as they are.
            "columns" drops those that lacked too much in training, which new data need not have.
        max_share: The share of its values that a row or column may lack and stay. The default is
            0 for rows and 0.5 for columns.
        unlabelled: Also drop the rows whose target is missing.
        columns: Names or a selector. The default is all columns.

    >>> table = {"x": [1, None, 3], "y": [None, None, 6]}
    >>> DropMissing("rows").fit_transform(table).to_arrow().to_pydict()
    {'x': [3], 'y': [6]}
    >>> DropMissing("columns").fit(table).dropped_
    ['y']
    """

    method: Literal["rows", "columns"] = "rows"
    _: KW_ONLY
    max_share: float | None = None
    unlabelled: bool = False

    default_kinds = KINDS
    takes_doubts = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= self._allowed <= 1:
            raise ScaleprepError(
                f"In DropMissing, max_share must be from 0 to 1, not {self.max_share}."
            )
        if self.unlabelled and self.method != "rows":
            raise ScaleprepError("DropMissing takes unlabelled only with the method 'rows'.")

    @property
    def reshapes(self) -> bool:  # type: ignore[override]
        return self.method == "columns"

    @property
    def only_reads(self) -> bool:  # type: ignore[override]
        return self.method == "rows"

    @property
    def _allowed(self) -> float:
        default = 0.0 if self.method == "rows" else 0.5
        return default if self.max_share is None else self.max_share

    @property
    def dropped_(self) -> list[str]:
        """The columns that are dropped."""
        learned = self._chain.links[0].learned
        return [name for name, one in learned.items() if one.get("dropped")]

    def learn_all(self, columns: Sequence[Column], context: Context) -> Learner[dict[str, Learned]]:
        if self.method == "columns":
            return (yield from super().learn_all(columns, context))
        if not self.unlabelled:
            return {ALL: {"target": None}}
        if context.target is None:
            raise ScaleprepError("DropMissing(unlabelled=True) needs a target. Name it in target=.")
        return {ALL: {"target": context.target.name}}

    def learn(self, column: Column) -> Learner[Learned]:
        missing, rows = yield Missing(column.name)
        share = missing / max(rows, 1)
        dropped = share > self._allowed
        return {"dropped": dropped, "effect": {"missing": share, "dropped": dropped}}

    def operations(
        self, columns: Sequence[Column], learned: Mapping[str, Learned] | None, training: bool
    ) -> list[Operation]:
        names = tuple(column.name for column in columns)
        if self.method == "columns":
            return [Operation.dropping(n for n in names if learned and learned[n]["dropped"])]
        target = learned[ALL]["target"] if learned else None
        rules = [(names, self._allowed), (() if target is None else (target,), 0.0)]
        return [
            Operation(inputs, (), partial(_full_enough, allowed), filters=True)
            for inputs, allowed in rules
            if inputs and training
        ]

    def shown(self, learned: Learned) -> dict[str, Any]:
        return {"max_share": self._allowed}


def _full_enough(allowed: float, *columns: pa.Array) -> list[pa.Array]:
    gaps = np.zeros(len(columns[0]), np.min_scalar_type(len(columns)))
    for values in columns:
        floating = pa.types.is_floating(values.type)
        if values.null_count or (floating and arrays.has_nan(arrays.view(values))):
            gaps += arrays.flags(arrays.is_missing(values))
    most = sum(count / len(columns) <= allowed for count in range(1, len(columns) + 1))
    return [arrays.wrap(gaps <= most)]
