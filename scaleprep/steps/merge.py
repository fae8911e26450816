"""Merging rare values: into their proper spelling, or into one value for them all."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from scaleprep import arrays
from scaleprep.engine.plan import Operation
from scaleprep.errors import ScaleprepError
from scaleprep.learners.counts import common_values
from scaleprep.learners.domains import as_text
from scaleprep.learners.lookup import Lookup
from scaleprep.learners.spellings import proper_spellings
from scaleprep.schema import Column, is_text
from scaleprep.steps.base import Step
from scaleprep.steps.chain import Learned
from scaleprep.steps.recoding import Recoding, comparable, plain
from scaleprep.summaries import Counts, Learner, Tally
from scaleprep.validation import at_least, within


@dataclass(eq=False, repr=False)
class MergeRare(Step):
    """Put one value in the place of all rare ones, and of those unseen in training.

    A value stays if it meets every limit that is given. With none, `min_share` is 0.01.

    Args:
        min_share: The least share of the values that are not missing.
        min_count: The least number of rows.
        max_values: How many of the commonest values stay. Ties go to the lesser value.
        other: What the rest become. The result is text.
        columns: Names or a selector. The default is all nominal columns.

    >>> MergeRare(min_count=2).fit_transform({"pet": ["cat", "cat", "emu"]}).to_arrow().to_pydict()
    {'pet': ['cat', 'cat', '(other)']}
    """

    min_share: float | None = None
    _: KW_ONLY
    min_count: int | None = None
    max_values: int | None = None
    other: str = "(other)"

    default_kinds = ("nominal",)
    other_kinds = ("ordinal", "text", "numeric", "boolean")
    edits_target = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.min_share is not None and not 0 < self.min_share <= 1:
            raise ScaleprepError(
                f"In MergeRare, min_share must be above 0 and up to 1, not {self.min_share}. For "
                "a number of rows, use min_count."
            )
        if self.min_count is not None:
            at_least("min_count", self.min_count, 1)
        if self.max_values is not None:
            within("max_values", self.max_values, 1, Counts.capacity)

    @property
    def kept_(self) -> dict[str, list[Any]]:
        """The values that stay in each column, the commonest first."""
        return {name: values.to_pylist() for name, values in self._each("kept").items()}

    def learn(self, column: Column) -> Learner[Learned]:
        tally = yield from common_values(column.name)
        present = tally.rows - tally.missing
        share = self.min_share or (0 if self.min_count or self.max_values else 0.01)
        least = max(self.min_count or 1, int(np.ceil(share * present * (1 - 1e-12))))
        stay = int((tally.counts[: self.max_values] >= least).sum())
        countable = present // (Counts.capacity + 1) + 1
        if tally.counts.sum() < present and least < countable and stay != self.max_values:
            raise ScaleprepError(
                f"Column {column.name!r} has more than {Counts.capacity:,} values, too many to "
                f"count the rarest. Give MergeRare a min_count of {countable:,} or more."
            )
        merged = present - int(tally.counts[:stay].sum())
        return {
            "kept": plain(tally.values[:stay]),
            "effect": {"merged": merged / max(tally.rows, 1)},
        }

    def _operation(self, column: Column, learned: Learned | None) -> Operation:
        output = Column(column.name, pa.string(), "nominal", pending=column.pending)
        if learned is None:
            return Operation((column.name,), (output,), None)
        kept = learned["kept"]
        names = pa.concat_arrays([as_text(kept), arrays.strings([self.other])])
        recoding = Recoding(column.name, Lookup(comparable(kept, column)), names)
        return Operation((column.name,), (output,), recoding)


@dataclass(eq=False, repr=False)
class FixSpelling(Step):
    """Merge variants of a value, in case, spacing or one typing slip, into its commonest spelling.

    A slip is never sought in a digit, a short word or a word with digits, so codes such as A12 and
    A13 stay apart. `merges_` and the summary list every merge.

    Args:
        max_ratio: A slip is at most this many times as common as the proper spelling.
        protect: Values that are right as they are.
        columns: Names or a selector. The default is all nominal columns of text.

    >>> towns = {"town": ["London"] * 40 + ["london ", "Lodnon", "Leeds"]}
    >>> FixSpelling().fit(towns).merges_
    {'town': {'Lodnon': 'London', 'london ': 'London'}}
    """

    _: KW_ONLY
    max_ratio: float = 0.05
    protect: list[str] | None = None

    default_kinds = ("nominal",)
    other_kinds = ("text",)
    edits_target = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= self.max_ratio < 1:
            raise ScaleprepError(
                f"In FixSpelling, max_ratio must be from 0 to below 1, not {self.max_ratio}."
            )

    @property
    def merges_(self) -> dict[str, dict[str, str]]:
        """For each column, the spelling that each variant gets."""
        return {name: _merges(one) for name, one in self._chain.links[0].learned.items()}

    def takes(self, column: Column) -> bool:
        return super().takes(column) and is_text(column.type)

    def learn(self, column: Column) -> Learner[Learned]:
        tally: Tally = yield Counts(column.name)
        if not tally.exact:
            raise ScaleprepError(
                f"Column {column.name!r} has more than {Counts.capacity:,} values, too many for "
                "FixSpelling. Leave it out with columns=, or put it in keep."
            )
        values = as_text(tally.values)
        fixed = Lookup(arrays.strings(self.protect or [])).places(values) >= 0
        proper = proper_spellings(values, tally.counts, self.max_ratio, fixed)
        wrong = np.flatnonzero(proper != np.arange(len(values)))
        return {
            "variants": values.take(arrays.wrap(wrong)),
            "spellings": values.take(arrays.wrap(proper[wrong])),
            "effect": {"respelt": int(tally.counts[wrong].sum()) / max(tally.rows, 1)},
        }

    def shown(self, learned: Learned) -> dict[str, Any]:
        return {f"{variant!r} ->": proper for variant, proper in _merges(learned).items()}

    def _operation(self, column: Column, learned: Learned | None) -> Operation:
        output = replace(column, type=pa.string(), levels=None)
        if learned is None:
            return Operation((column.name,), (output,), None)
        recoding = Recoding(column.name, Lookup(learned["variants"]), learned["spellings"])
        return Operation((column.name,), (output,), recoding)


def _merges(learned: Learned) -> dict[str, str]:
    return dict(zip(learned["variants"].to_pylist(), learned["spellings"].to_pylist(), strict=True))
