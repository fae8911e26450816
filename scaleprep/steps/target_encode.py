"""Replacing categories by what the target is like where they occur."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from scaleprep import arrays, hashing
from scaleprep.engine.plan import Operation
from scaleprep.errors import ScaleprepError
from scaleprep.formats.text.values import spelt
from scaleprep.kernels import Floats, Ints
from scaleprep.kernels.encoding import look_up
from scaleprep.kernels.hashes import Codes
from scaleprep.learners.lookup import Lookup
from scaleprep.learners.targets import classes_of, required
from scaleprep.schema import Column, holds_numbers
from scaleprep.steps.chain import Context, Learned
from scaleprep.steps.codes import LookupStep, present
from scaleprep.summaries import Learner
from scaleprep.summaries.values import TargetByValue, Totals, folds_of
from scaleprep.validation import at_least, within

MOST_CLASSES = 100
_UNSEEN, _FIRST_VALUE = 1, 2
"""Rows of a table of means. Row 0 is for missing values."""


@dataclass(eq=False, repr=False)
class TargetEncode(LookupStep):
    """Replace each value by the target's mean where it occurs, drawn towards the overall mean.

    In the training view a row's number comes from the other folds only, so a value that occurs
    once tells nothing. Missing is a value of its own, and an unseen one gets the overall mean.

    Args:
        smoothing: The overall mean counts as this many more rows of every value.
        folds: How many random parts the training rows are divided into.
        target_kind: "numeric" averages the target. "classes" gives the share of the greater of two
            classes or, with more, a column like "color_yes" for each. "auto" goes by its kind.
        seed: Another number gives other folds.
        columns: Names or a selector. The default is all nominal columns.

    >>> table = {"shop": ["a", "a", "a", "b"], "sales": [1.0, 2.0, 3.0, 10.0]}
    >>> step = TargetEncode(smoothing=1).fit(table, "sales")
    >>> step.transform({"shop": ["a", "b", "new"]}).to_arrow()["shop"].to_pylist()
    [2.5, 7.0, 4.0]
    """

    _: KW_ONLY
    smoothing: float = 10.0
    folds: int = 5
    target_kind: Literal["auto", "numeric", "classes"] = "auto"
    seed: int = 0

    default_kinds = ("nominal",)
    other_kinds = ("ordinal", "boolean", "numeric", "text")
    consumes = random = waits = reshapes = True

    def __post_init__(self) -> None:
        super().__post_init__()
        within("folds", self.folds, 2, 20)
        at_least("seed", self.seed, 0)
        if not 0 <= self.smoothing < math.inf:
            raise ScaleprepError(
                f"In TargetEncode, smoothing must be a number of rows, not {self.smoothing}."
            )

    @property
    def encodings_(self) -> dict[str, dict[Any, Any]]:
        """For each column, what each value and None become: a number, or one for each class."""
        return {
            name: {
                value: row[0] if len(row) == 1 else row
                for value, row in zip(
                    [None, *one["values"].values.to_pylist()],
                    np.delete(one["means"][:, 0], _UNSEEN, axis=0).tolist(),
                    strict=True,
                )
            }
            for name, one in self._chain.links[0].learned.items()
        }

    def learn_all(self, columns: Sequence[Column], context: Context) -> Learner[dict[str, Learned]]:
        target = required(context.target, "TargetEncode")
        classes = yield from self._classes(target)
        salt = hashing.salt(self.seed, "target_encode", context.draws)
        found = yield [
            TargetByValue(column.name, target.name, classes, self.folds, salt) for column in columns
        ]
        return {
            column.name: self._learned_from(totals, target, classes) | {"salt": salt}
            for column, totals in zip(columns, found, strict=True)
        }

    def _classes(self, target: Column) -> Learner[pa.Array | None]:
        kind = target.kind if self.target_kind == "auto" else self.target_kind
        if kind == "numeric":
            if not holds_numbers(target.type):
                raise ScaleprepError(
                    f"The target {target.name!r} holds {target.type}, which has no mean. Use "
                    "target_kind='classes'."
                )
            return None
        classes = yield from classes_of(target)
        if len(classes) > MOST_CLASSES:
            raise ScaleprepError(
                f"The target {target.name!r} has {len(classes):,} classes, and TargetEncode takes "
                f"up to {MOST_CLASSES}. Merge some with MapValues, or use Encode."
            )
        return classes.values

    @np.errstate(all="ignore")
    def _learned_from(self, totals: Totals, target: Column, classes: pa.Array | None) -> Learned:
        cells = np.insert(totals.cells, _UNSEEN, 0, axis=0)
        several = classes is not None and len(classes) > 2
        rows = cells[..., :1] if classes is None else cells.sum(axis=2, keepdims=True)
        sums = cells if several else cells[..., 1:]
        all_rows, all_sums = rows.sum(axis=1, keepdims=True), sums.sum(axis=1, keepdims=True)
        # One prior for all folds: each fold's own would tell a little of that fold's labels.
        prior = all_sums.sum(axis=(0, 1)) / all_rows.sum()
        if not np.isfinite(prior).all():
            raise ScaleprepError(
                f"The target {target.name!r} has no values, or a sum too large for a float. Give "
                "rows with a target, or rescale it."
            )
        return {
            "values": Lookup(totals.values),
            "classes": classes if several else None,
            "means": self._smoothed(all_rows, all_sums, prior),
            "out_of_fold": self._smoothed(all_rows - rows, all_sums - sums, prior),
        }

    def _smoothed(self, rows: Floats, sums: Floats, prior: Floats) -> Floats:
        means = (sums + self.smoothing * prior) / (rows + self.smoothing)
        return np.ascontiguousarray(np.where(rows > 0, means, prior))

    def outputs(self, column: Column, learned: Learned | None) -> list[Column]:
        one = Column(column.name, pa.float64(), "numeric", complete=True)
        if learned is None:
            return [one, replace(one, name=f"{column.name}_", pending=True)]
        if learned["classes"] is None:
            return [one]
        return [replace(one, name=f"{one.name}_{spelt(c)}") for c in learned["classes"].to_pylist()]

    def operations(
        self, columns: Sequence[Column], learned: Mapping[str, Learned] | None, training: bool
    ) -> list[Operation]:
        operations = super().operations(columns, learned, training)
        if not training or learned is None:
            return operations
        return [
            replace(
                one,
                function=partial(_out_of_fold, learned[column.name]),
                random=True,
                original=True,
            )
            for one, column in zip(operations, columns, strict=True)
        ]

    def apply(self, learned: Learned, values: pa.Array) -> Sequence[pa.Array]:
        return _encoded(learned["values"], learned["means"], np.empty(0, np.int32), values)

    def stored(self, learned: Learned) -> Learned:
        return super().stored({key: learned[key] for key in ("values", "classes", "means")})

    def restored(self, stored: Learned) -> Learned:
        width = 1 if stored["classes"] is None else len(stored["classes"])
        if stored["means"].shape != (len(stored["values"]) + _FIRST_VALUE, 1, width):
            raise ValueError("the values and their means differ in number")
        return super().restored(stored)

    def shown(self, learned: Learned) -> dict[str, Any]:
        prior = learned["means"][_UNSEEN, 0].tolist()
        return {"distinct": len(learned["values"]), "overall": prior if prior[1:] else prior[0]}


def _out_of_fold(learned: Learned, ids: Ints, values: pa.Array) -> list[pa.Array]:
    table = learned["out_of_fold"]
    return _encoded(
        learned["values"], table, folds_of(ids, learned["salt"], table.shape[1]), values
    )


def _encoded(known: Lookup, table: Floats, folds: Codes, values: pa.Array) -> list[pa.Array]:
    codes, width = known.places(values) + np.int32(_FIRST_VALUE), table.shape[2]
    if (valid := present(values)) is not None:
        codes *= np.unpackbits(np.frombuffer(valid, np.uint8), count=len(codes), bitorder="little")
    out = arrays.allocate(width * len(values), np.float64).reshape(width, len(values))
    look_up(codes, folds, table, out)
    return [arrays.wrap(numbers) for numbers in out]
