"""Repairing the rows that hold forbidden itemsets."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa

from scaleprep import arrays, hashing
from scaleprep.dataset import Data, Dataset, read
from scaleprep.distances import Similarity
from scaleprep.engine.derived import derived, positioned
from scaleprep.engine.plan import Operation
from scaleprep.engine.planner import learn
from scaleprep.errors import ScaleprepError
from scaleprep.formats.files import PathLike
from scaleprep.kernels import Ints
from scaleprep.kernels.edits import EDITABLE, FIXED, SPARED
from scaleprep.learners.counts import is_identifier
from scaleprep.mining.donors import Strategy
from scaleprep.mining.forbidden import checked_lift, lattice_of, with_examples
from scaleprep.mining.items import holds_items
from scaleprep.mining.mending import CHANGES, Mending, learn_mending
from scaleprep.schema import Column, is_list, require_columns
from scaleprep.selectors import Columns, as_selector, column_name
from scaleprep.summaries import Learner, together
from scaleprep.validation import checked

_REVIEWED_CHANGES = 2_000


@dataclass(frozen=True, eq=False, repr=False)
class Repaired:
    """What `repair` gives.

    >>> people = {"role": ["wife"] * 50 + ["husband"] * 50, "sex": ["f"] * 49 + ["m"] * 51}
    >>> repair(people, 0.1)
    <1 cell changed in 1 row, for 1 forbidden itemset>
    """

    data: Dataset
    """The table with every row, in order."""
    _input: Dataset
    _mending: Mending

    @property
    def changes(self) -> Dataset:
        """Each changed cell: `row` from 0, `column`, `old` and `new` as text, and the `reason`."""
        plan = positioned(self._input._plan.select(self._mending.vocabulary.columns))
        return Dataset(self._input._reader, derived(plan, CHANGES, self._mending.changes))

    def itemsets(self, examples: int = 0) -> pa.Table:
        """The table that `forbidden_itemsets` gives, and then any that edits brought about.

        `round` says when each was found. Its examples are rows of the input.
        """
        mending = self._mending
        if not examples:
            return mending.itemsets
        plan = self._input._plan
        return with_examples(
            mending.itemsets, plan, mending.vocabulary, mending.forbidden, examples
        )

    @property
    def totals(self) -> dict[str, int]:
        """How many `itemsets` were found, `rows` and `cells` changed, and cells `blanked`."""
        return totals_of(self._mending)

    def write_review(self, path: PathLike, overwrite: bool = False) -> None:
        """Write an HTML page of the itemsets, and of the first 2,000 changes within their rows."""
        from scaleprep.views import pages

        destination = pages.destination(path, overwrite, self._input._reader.files)
        changes = self.changes.head(_REVIEWED_CHANGES).to_pylist()
        rows = rows_at(self._input, [change["row"] for change in changes])
        itemsets = self.itemsets().slice(0, _REVIEWED_CHANGES).to_pylist()
        content = {"totals": self.totals, "itemsets": itemsets, "changes": changes, "rows": rows}
        pages.write(destination, "review", columns=self._input.schema.names, **content)

    def __repr__(self) -> str:
        from scaleprep.views.itemsets import repair_totals

        return f"<{repair_totals(self.totals)}>"


def repair(
    data: Data,
    max_lift: float,
    strategy: Strategy = "attributes",
    columns: Columns | None = None,
    target: str | None = None,
    *,
    similarity: Similarity = "lin",
    max_size: int | None = None,
    bins: int = 10,
    seed: int = 0,
) -> Repaired:
    """Change as few cells as it can, so that the table has no forbidden itemset at `max_lift`.

    Every row is kept. New values come from similar clean rows; where none is safe, the cell
    becomes missing. The result has the Datasets `data` and `changes`.

    Args:
        data: A Dataset, or anything that `read` takes.
        max_lift: As for `forbidden_itemsets`, and so are `max_size` and `bins`.
        strategy: "attributes" changes the fewest of the cells involved, as the nearest donor has
            them, and "vote" as most of the ten nearest do. "tuple" copies a donor's whole row.
        columns: The columns to mine and edit. The default is all, but for any that a pipeline kept.
        target: A column that is mined too, and never edited.
        similarity: "lin", in which sharing a rare value counts for more; "overlap", the number of
            equal cells; or "frequency", in which differing in rare values counts for more.
        seed: Chooses the donors, if there are more than 50,000 distinct rows.

    >>> people = {"role": ["wife"] * 50 + ["husband"] * 50, "sex": ["f"] * 49 + ["m"] * 51}
    >>> repair(people, 0.1, target="role").changes.to_arrow().to_pylist()
    [{'row': 49, 'column': 'sex', 'old': 'm', 'new': 'f', 'reason': 'role=wife & sex=m'}]
    """
    data = read(data)
    settings = Settings(
        checked_lift(max_lift),
        checked("repair", "strategy", strategy, Strategy),
        checked("repair", "similarity", similarity, Similarity),
        max_size,
        bins,
        seed,
    )
    require_columns([] if target is None else [column_name("target", target)], data._names)
    selector = as_selector(data._names if columns is None else columns)
    named = {} if columns is None else selector.named
    edited = [
        column
        for column in selector.select(data.schema)
        if column.name != target
        and (column.name in named or (is_cell(column) and column.name not in data._carried))
    ]
    mending = learn(
        data._plan, settings.learner(edited, None if target is None else data.schema[target])
    )
    plan = data._plan.then([mending.operation(edited, training=True)])
    return Repaired(data._with(plan), data, mending)


def is_cell(column: Column) -> bool:
    return holds_items(column) and not is_list(column.type)


@dataclass(frozen=True)
class Settings:
    max_lift: float
    strategy: Strategy
    similarity: Similarity
    max_size: int | None
    bins: int
    seed: int

    def learner(self, columns: Sequence[Column], target: Column | None) -> Learner[Mending]:
        mined = [*columns, *([target] if target else [])]
        for column in mined:
            if not is_cell(column):
                raise ScaleprepError(
                    f"A repair needs plain values, and {column.name!r} holds {column.type}. Leave "
                    "it out."
                )
        if not columns:
            raise ScaleprepError(
                "There are no columns to repair. It needs some beside the target, with plain "
                "values and not lists."
            )
        lattice = yield from lattice_of(mined, self.max_lift, self.max_size, self.bins)
        # Only binning could hand one row's identifier to another.
        domains, freedom = lattice.table.vocabulary.domains, np.full(len(mined), EDITABLE)
        binned = [index for index in range(len(columns)) if domains[index].cuts is not None]
        identifiers = yield from together(is_identifier(columns[index]) for index in binned)
        freedom[list(compress(binned, identifiers))], freedom[len(columns) :] = SPARED, FIXED
        salt = hashing.salt(self.seed, "repair", 0)
        return (yield from learn_mending(lattice, self.strategy, self.similarity, freedom, salt))


def totals_of(mending: Mending) -> dict[str, int]:
    changed, copies = mending.changed, mending.before.counts
    return {
        "itemsets": len(mending.forbidden),
        "rows": int(copies @ changed.any(axis=1)),
        "cells": int(copies @ changed.sum(axis=1)),
        "blanked": int(copies @ (changed & (mending.after < 0)).sum(axis=1)),
    }


def rows_at(data: Dataset, positions: Sequence[int]) -> dict[int, dict[str, Any]]:
    """A few rows, by their positions."""
    wanted = np.unique(np.array(positions, np.int64))
    only = Operation((), (), partial(_among, wanted), filters=True, random=True)
    rows = data._with(positioned(data._plan).then([only])).to_arrow().to_pylist()
    return dict(zip(wanted.tolist(), rows, strict=True))


def _among(wanted: Ints, ids: Ints) -> list[pa.Array]:
    return [arrays.wrap(np.isin(ids, wanted))]
