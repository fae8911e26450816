"""Mending combinations of values that are probably errors."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any

import pyarrow as pa

from scaleprep.distances import Similarity
from scaleprep.engine.plan import Operation
from scaleprep.mining.donors import Strategy
from scaleprep.mining.forbidden import checked_lift
from scaleprep.mining.mending import Mending
from scaleprep.mining.repairs import Settings, is_cell, totals_of
from scaleprep.schema import Column
from scaleprep.steps.base import Step
from scaleprep.steps.chain import ALL, Context, Learned
from scaleprep.summaries import Learner, Rows


@dataclass(eq=False, repr=False)
class Repair(Step):
    """Learn forbidden itemsets, and mend the rows that hold them. The arguments are `repair`'s.

    The training view is what `repair` gives, with the target mined and never edited. `transform`
    ignores the target. What is saved holds training rows: the donors, and those that were edited.

    >>> people = {"role": ["wife"] * 40 + ["husband"] * 60, "sex": ["f"] * 39 + ["m"] * 61}
    >>> step = Repair(0.1).fit(people)
    >>> step.transform({"role": ["wife"], "sex": ["m"]}).to_arrow().to_pylist()
    [{'role': 'wife', 'sex': 'f'}]
    """

    max_lift: float
    strategy: Strategy = "attributes"
    _: KW_ONLY
    similarity: Similarity = "lin"
    max_size: int | None = None
    bins: int = 10
    seed: int = 0

    default_kinds = ("numeric", "nominal", "ordinal", "boolean", "time", "text")
    takes_doubts = waits = True

    def __post_init__(self) -> None:
        super().__post_init__()
        checked_lift(self.max_lift)

    @property
    def iterates(self) -> bool:
        return True

    @property
    def itemsets_(self) -> pa.Table:
        """The forbidden itemsets: `items`, `count`, `lift`, and the `round` that found each."""
        return self._chain.links[0].learned[ALL]["mending"].itemsets

    def takes(self, column: Column) -> bool:
        return super().takes(column) and is_cell(column)

    def learn_all(self, columns: Sequence[Column], context: Context) -> Learner[dict[str, Learned]]:
        settings = Settings(**{one.name: getattr(self, one.name) for one in fields(Settings)})
        mending = yield from settings.learner(columns, context.target)
        totals, rows = totals_of(mending), (yield Rows())
        effect = {"repaired": totals["rows"] / max(rows, 1), "cells_blanked": totals["blanked"]}
        return {ALL: {"mending": mending, "effect": effect}}

    def operations(
        self, columns: Sequence[Column], learned: Mapping[str, Learned] | None, training: bool
    ) -> list[Operation]:
        if learned is None:
            return [Operation(tuple(column.name for column in columns), tuple(columns), None)]
        return [learned[ALL]["mending"].operation(columns, training)]

    def stored(self, learned: Learned) -> Learned:
        return learned | {"mending": learned["mending"].to_plain()}

    def restored(self, stored: Learned) -> Learned:
        mending = Mending.from_plain(stored["mending"], self.strategy, self.similarity)
        return stored | {"mending": mending}

    def shown(self, learned: Learned) -> dict[str, Any]:
        mending: Mending = learned["mending"]
        return {"itemsets": len(mending.forbidden), "donors": len(mending.donors.baskets)}
