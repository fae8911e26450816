"""Cutting numbers into bins."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Literal

import numpy as np
import pyarrow as pa

from scaleprep import arrays
from scaleprep.arrays import Numbers
from scaleprep.engine.planner import PlanOf
from scaleprep.errors import ScaleprepError
from scaleprep.learners.class_cuts import MOST_ERROR_BINS, Binning, binnings, by_errors, by_mdl
from scaleprep.learners.outlines import outline
from scaleprep.learners.quantiles import MOST_BINS, bin_labels, quantile_cuts, width_cuts
from scaleprep.learners.targets import Classes, classes_of, required
from scaleprep.schema import Column
from scaleprep.steps.base import Step
from scaleprep.steps.chain import Context, Learned
from scaleprep.summaries import Learner, Ranks
from scaleprep.views import pictures
from scaleprep.views.charts import MOST_CLASSES, Picture

_MOST_BINS_DRAWN = 32


@dataclass(eq=False, repr=False)
class Discretize(Step):
    """Replace numbers by their bin. Bins are closed on the right, and the outer ones are unbounded.

    Args:
        method: "quantile" gives bins of equal frequency: cut i is the value of rank ⌈i·n/bins⌉.
            Ties give fewer bins, but two if there are two values. "width" divides the range evenly.
            "mdl" makes the entropy splits that the target's classes justify, as Weka does, and
            "error" the bins in which fewest rows are not of the commonest class.
        bins: How many bins to aim for. "mdl" finds its own number.
        better_encoding: For "mdl", Weka's option of that name, which accepts a few more cuts.
        output: "codes" counts the bins from 0, and "labels" names them, as in "(2, 4]".
        columns: Names or a selector. The default is all numeric columns.

    >>> bins = Discretize("quantile", bins=3)
    >>> bins.fit_transform({"x": [1, 2, 3, 4, 5, 6]}).to_arrow()["x"].to_pylist(), bins.cuts_
    ([0, 0, 1, 1, 2, 2], {'x': array([2, 4])})
    """

    method: Literal["quantile", "width", "mdl", "error"] = "quantile"
    _: KW_ONLY
    bins: int = 10
    output: Literal["codes", "labels"] = "codes"
    better_encoding: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        most = MOST_ERROR_BINS if self.method == "error" else MOST_BINS
        if not 2 <= self.bins <= most:
            raise ScaleprepError(
                f"In Discretize, bins must be from 2 to {most:,}, not {self.bins}."
            )

    @property
    def iterates(self) -> bool:
        return self.method in ("mdl", "error")

    @property
    def cuts_(self) -> dict[str, Numbers]:
        """The upper end of every bin but the last, for each column."""
        return {name: arrays.view(cuts).copy() for name, cuts in self._each("cuts").items()}

    def learn_all(self, columns: Sequence[Column], context: Context) -> Learner[dict[str, Learned]]:
        if not self.iterates:
            return (yield from super().learn_all(columns, context))
        target = required(context.target, f"Discretize({self.method!r})")
        names, classes = [column.name for column in columns], (yield from classes_of(target))
        mdl = partial(by_mdl, self.better_encoding)
        splitter = mdl if self.method == "mdl" else partial(by_errors, self.bins)
        found = binnings((yield PlanOf((*names, target.name))), names, classes, splitter)
        return {
            name: {"cuts": arrays.wrap(one.cuts), "effect": {"one_bin": not len(one.cuts)}}
            | {"drawn": _class_table(one, classes)}
            for name, one in zip(names, found, strict=True)
        }

    def learn(self, column: Column) -> Learner[Learned]:
        learner = quantile_cuts if self.method == "quantile" else width_cuts
        cuts = yield from learner(column.name, self.bins)
        drawn = outline([(yield Ranks(column.name))])
        effect = {"bins_lost": self.bins - 1 - len(cuts)}
        return {"cuts": arrays.wrap(cuts), "effect": effect, "drawn": drawn}

    def pictures(self, columns: Sequence[str], learned: Mapping[str, Learned]) -> list[Picture]:
        draw = pictures.classes_in_bins if self.iterates else pictures.cuts_on_histogram
        return [
            draw(name, one["cuts"].to_pylist(), one["drawn"])
            for name, one in learned.items()
            if one.get("drawn")
        ]

    def outputs(self, column: Column, learned: Learned | None) -> list[Column]:
        cuts = arrays.view(learned["cuts"]) if learned else np.empty(0)
        if self.output == "labels":
            stored = pa.dictionary(pa.int32(), pa.string(), ordered=True)
            return [
                Column(column.name, stored, "ordinal", bin_labels(cuts), complete=column.complete)
            ]
        codes = tuple(range(len(cuts) + 1))
        return [Column(column.name, pa.int8(), "ordinal", codes, complete=column.complete)]

    def apply(self, learned: Learned, values: pa.Array) -> Sequence[pa.Array]:
        numbers, cuts = arrays.view(values), arrays.view(learned["cuts"])
        valid = arrays.validity(values)
        if arrays.has_nan(numbers):
            valid = arrays.bitmap(~np.isnan(arrays.floats(values)))
        codes = arrays.bin_codes(numbers, cuts)
        if self.output == "codes":
            return [
                arrays.wrap(
                    codes.astype(np.int8) if max(self.bins, len(cuts) + 1) <= 128 else codes, valid
                )
            ]
        labels, codes = arrays.strings(bin_labels(cuts)), codes.astype(np.int32)
        return [pa.DictionaryArray.from_arrays(arrays.wrap(codes, valid), labels, ordered=True)]


def _class_table(binning: Binning, classes: Classes) -> Learned | None:
    if len(binning.cuts) >= _MOST_BINS_DRAWN or len(classes) > MOST_CLASSES:
        return None
    names = [str(value) for value in classes.values.to_pylist()]
    return {"classes": names, "counts": binning.counts[:-1].tolist()}
