"""What ranking and selecting both start from: the classes, and each column's table against them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa

from scaleprep import arrays
from scaleprep.engine.plan import Plan
from scaleprep.engine.planner import PlanOf
from scaleprep.errors import ScaleprepError
from scaleprep.kernels import Floats, Ints
from scaleprep.learners.class_cuts import binnings, by_mdl
from scaleprep.learners.domains import Domain
from scaleprep.learners.targets import Classes, giveaways, identifiers, per_class
from scaleprep.schema import Column, Kind
from scaleprep.summaries import Learner, together

KINDS: tuple[Kind, ...] = ("numeric", "nominal", "ordinal", "boolean", "time")
GIVEAWAY, IDENTIFIER = "gives the target away", "looks like an identifier"


def is_binned(column: Column) -> bool:
    return column.kind in ("numeric", "time")


@dataclass(frozen=True, eq=False)
class Survey:
    plan: Plan
    columns: Sequence[Column]
    target: Column
    classes: Classes
    categories: dict[str, tuple[Domain, Ints] | None]
    moments: dict[str, Floats]
    identifiers: list[str]
    giveaways: list[str]

    @classmethod
    def of(cls, columns: Sequence[Column], target: Column, with_moments: bool) -> Learner["Survey"]:
        if not columns:
            raise ScaleprepError("There are no columns to score, beside the target. Name some.")
        numbers = [column.name for column in columns if is_binned(column) and with_moments]
        others = [column.name for column in columns if not is_binned(column)]
        work: list[Learner[Any]] = [per_class(target, numbers, others)]
        work += [identifiers(columns, target), giveaways(columns, target)]
        (classes, found), unique, leaks = yield from together(work)
        plan = yield PlanOf((*(column.name for column in columns), target.name))
        categories = {
            name: table and (Domain(name, table.values), table.counts)
            for name, table in zip(others, found.tables, strict=True)
        }
        moments = dict(zip(numbers, found.moments, strict=True))
        return cls(plan, columns, target, classes, categories, moments, unique, leaks)

    @cached_property
    def tables(self) -> dict[str, tuple[Domain, Ints] | None]:
        """Each column's values or bins, and their counts by class, with missing in the last row."""
        names = [column.name for column in self.columns if is_binned(column)]
        tables = dict(self.categories)
        for name, one in zip(
            names, binnings(self.plan, names, self.classes, partial(by_mdl, True)), strict=True
        ):
            bins = arrays.wrap(np.arange(len(one.cuts) + 1))
            tables[name] = Domain(name, bins, arrays.wrap(one.cuts)), one.counts
        return {column.name: tables[column.name] for column in self.columns}

    def note(self, name: str) -> str | None:
        notes = [GIVEAWAY] * (name in self.giveaways)
        notes += [IDENTIFIER] * (name in self.identifiers)
        notes += ["has too many values to count"] * (self.categories.get(name, True) is None)
        return "; ".join(notes) or None

    def is_useless(self, column: Column) -> bool:
        """A label for each row tells every training row's class, and nothing of a new row's."""
        uncounted = self.categories.get(column.name, True) is None
        return uncounted or (column.name in self.identifiers and not is_binned(column))

    def ranking(self, scores: Floats) -> pa.Table:
        names = [column.name for column in self.columns]
        return ranking(names, scores, [self.note(name) for name in names])


def ranking(names: Sequence[str], scores: Floats, notes: Sequence[str | None]) -> pa.Table:
    """The table that `rank` gives, with the best first."""
    noted = arrays.wrap(np.arange(len(notes)), arrays.bitmap(np.array([*map(bool, notes)], bool)))
    table = {
        "column": arrays.strings(names),
        "score": arrays.wrap(scores, arrays.bitmap(~np.isnan(scores))),
        "note": arrays.strings([note or "" for note in notes]).take(noted),
    }
    return pa.table(table).take(arrays.wrap(np.argsort(-scores, kind="stable")))
