"""Evening out the classes of the training data."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from scaleprep import arrays, hashing
from scaleprep.engine.plan import Operation
from scaleprep.errors import ScaleprepError
from scaleprep.kernels import Floats, Ints
from scaleprep.learners.draws import time_limits
from scaleprep.schema import Column, Schema, require_keys
from scaleprep.steps.base import Step
from scaleprep.steps.chain import ALL, Context, Learned
from scaleprep.summaries import Learner
from scaleprep.summaries.draws import Census, Draw, Strata

MOST_CLASSES = 10_000


@dataclass(eq=False, repr=False)
class Balance(Step):
    """Even out the target's classes in the training view. `transform` leaves all rows as they are.

    Rows with no class stay as they are.

    Args:
        method: "under" keeps a random part of the larger classes. "over" keeps every row, and
            repeats random rows of the smaller classes.
        ratio: The least size of a class as a share of the largest, afterwards.
        seed: Another number gives other rows.

    >>> balanced = Balance("over").fit_transform({"y": ["a", "a", "a", "b"]}, target="y")
    >>> balanced.to_arrow()["y"].to_pylist()
    ['a', 'a', 'a', 'b', 'b', 'b']
    """

    method: Literal["under", "over"] = "under"
    _: KW_ONLY
    ratio: float = 1.0
    seed: int = 0

    default_kinds = ()
    random = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.ratio <= 1:
            raise ScaleprepError(
                f"In Balance, ratio must be above 0 and up to 1, not {self.ratio}."
            )
        if self.columns is not None:
            raise ScaleprepError("Balance works on the target, and takes no columns.")

    @property
    def counts_(self) -> dict[Any, tuple[int, int]]:
        """The rows of each class, before and after."""
        learned = self._chain.links[0].learned[ALL]
        lists = (learned[key].to_pylist() for key in ("classes", "before", "after"))
        return {value: (before, after) for value, before, after in zip(*lists, strict=True)}

    def learn_all(self, columns: Sequence[Column], context: Context) -> Learner[dict[str, Learned]]:
        if context.target is None:
            raise ScaleprepError("Balance needs a target. Name the column of classes in target=.")
        name = context.target.name
        require_keys([name], Schema([context.target]))
        census: Census = yield Strata((name,))
        if len(census.rows) > MOST_CLASSES:
            raise ScaleprepError(
                f"The target {name!r} has more than {MOST_CLASSES:,} values, too many to be "
                "classes. Bin it first, or leave out Balance."
            )
        classes = census.keys[0] if census.keys else pa.nulls(0)
        before, known = census.rows, arrays.flags(classes.is_valid())
        if self.method == "under":
            after = np.minimum(before, int(before[known].min(initial=1 << 52) / self.ratio + 1e-9))
        else:
            after = np.maximum(
                before, int(np.ceil(before[known].max(initial=0) * self.ratio - 1e-9))
            )
        after = np.where(known, after, before)
        salt, over = hashing.salt(self.seed, "balance", context.draws), self.method == "over"
        draw = Draw.of(Strata((name,)), census.hashes, salt, over)
        limits = yield from time_limits(draw, census, after - before * over)
        change = abs(int(after.sum() - before.sum())) / max(int(before.sum()), 1)
        numbers = {"before": before, "after": after, "limits": limits, "hashes": census.hashes}
        learned = {key: arrays.wrap(values) for key, values in numbers.items()}
        learned |= {"target": name, "classes": classes, "salt": salt}
        return {ALL: learned | {"effect": {"added" if over else "dropped": change}}}

    def operations(
        self, columns: Sequence[Column], learned: Mapping[str, Learned] | None, training: bool
    ) -> list[Operation]:
        if not training:
            return []
        if learned is None:
            return [Operation.repeating((), None)]
        own = learned[ALL]
        strata = Strata((own["target"],))
        draw = Draw.of(strata, arrays.view(own["hashes"]), own["salt"], self.method == "over")
        return [
            Operation.repeating(strata.keys, partial(_copies, draw, arrays.view(own["limits"])))
        ]

    def shown(self, learned: Learned) -> dict[str, Any]:
        return {key: learned[key].to_pylist() for key in ("classes", "before", "after")}


def _copies(draw: Draw, limits: Floats, ids: Ints, classes: pa.Array) -> Ints:
    return draw.counts(limits, ids, classes) + draw.replace
