"""Mixed columns as the matrices that each kind of model takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from scaleprep import arrays
from scaleprep.distances import Points
from scaleprep.kernels import Bytes, Floats, Ints
from scaleprep.learners.counts import common_values
from scaleprep.learners.domains import Domain, finite, in_ticks, is_ordered, ladder_of, tick_of
from scaleprep.schema import Column
from scaleprep.summaries import Learner, Ranks, Sketch, together

MISSING = 255
MOST_CODES = 254


@dataclass(frozen=True, eq=False)
class Feature:
    known: pa.Array | None
    """A nominal column's commonest values, or an ordinal one's in order."""
    cuts: Floats | None = None
    """Up to 254, if the column is ordered."""
    low: float = 0.0
    middle: float = 0.0
    high: float = 0.0
    tick: float = 1.0

    def numbers(self, cells: pa.Array) -> Floats:
        """NaN for what is missing. Ordinal text has its place in the order."""
        if self.known is None:
            return in_ticks(cells, self.tick)
        places = self.places(cells)
        return np.where(places < 0, np.nan, places)

    def places(self, cells: pa.Array) -> arrays.Numbers:
        return Domain("", self.known).places(cells)


@dataclass(frozen=True, eq=False)
class Features:
    each: Sequence[Feature]

    @classmethod
    def of(cls, columns: Sequence[Column], most_values: int) -> Learner["Features"]:
        return cls((yield from together(_feature(column, most_values) for column in columns)))

    @classmethod
    def from_plain(cls, plain: list[dict[str, Any]]) -> "Features":
        return cls([Feature(**one) for one in plain])

    def to_plain(self) -> list[dict[str, Any]]:
        return [vars(feature) for feature in self.each]

    @property
    def nominal(self) -> list[int]:
        return [index for index, feature in enumerate(self.each) if feature.cuts is None]

    @property
    def width(self) -> int:
        """The columns of `dense`."""
        return sum(len(f.known or ()) if f.cuts is None else 1 for f in self.each)

    def binned(self, columns: Sequence[pa.Array]) -> Bytes:
        """A row of codes for each column. Rare and unseen categories share the last before 255."""
        codes = np.empty((len(columns), len(columns[0])), np.uint8)
        for own, feature, cells in zip(codes, self.each, columns, strict=True):
            if feature.cuts is None:
                np.minimum(feature.places(cells).astype(np.uint8), MOST_CODES, out=own)
                own[arrays.flags(arrays.is_missing(cells))] = MISSING
            else:
                numbers = feature.numbers(cells)
                own[:] = arrays.bin_codes(numbers, feature.cuts)
                own[np.isnan(numbers)] = MISSING
        return codes

    def dense(self, columns: Sequence[pa.Array], filled: bool) -> Floats:
        """A row for each row. Categories are one-hot, and gaps NaN or else the median."""
        matrix, at = np.zeros((len(columns[0]), self.width), order="F"), 0
        for feature, cells in zip(self.each, columns, strict=True):
            if feature.cuts is None:
                rows = np.flatnonzero((places := feature.places(cells)) >= 0)
                matrix[rows, at + places[rows]], at = 1, at + len(feature.known or ())
            else:
                numbers = finite(feature.numbers(cells))
                matrix[:, at] = np.nan_to_num(numbers, nan=feature.middle) if filled else numbers
                at += 1
        return matrix

    def points(self, columns: Sequence[pa.Array], ids: Ints, scaled: bool = True) -> Points:
        """Numbers on a scale of 0 to 1: each column's own or, unscaled, that of the widest."""
        pairs = list(zip(self.each, columns, strict=True))
        ordered = [pair for pair in pairs if pair[0].cuts is not None]
        spans = np.array([feature.high - feature.low for feature, _ in ordered])
        spans = spans if scaled else np.where(spans > 0, spans.max(initial=0), 0)
        numbers = np.empty((len(ordered), len(ids)))
        with np.errstate(all="ignore"):
            for own, (feature, cells), span in zip(numbers, ordered, spans, strict=True):
                own[:] = (finite(feature.numbers(cells)) - feature.low) / (span or np.inf)
        codes = [feature.places(cells) for feature, cells in pairs if feature.cuts is None]
        return Points(
            numbers, np.array(codes, np.int32).reshape(len(codes), len(ids)).view(np.uint32), ids
        )


def _feature(column: Column, most_values: int) -> Learner[Feature]:
    if not is_ordered(column):
        return Feature((yield from common_values(column.name)).values[:most_values])
    if ladder := ladder_of(column):
        top = len(ladder.values) - 1
        cuts = np.unique(np.arange(MOST_CODES) * top // MOST_CODES).astype(float)
        return Feature(ladder.values, cuts, 0.0, top // 2, top)
    sketch: Sketch = yield Ranks(column.name)
    values = sketch.finite_values.astype(float)
    if not len(values):
        return Feature(None, values)
    masses = np.diff(sketch.upto, prepend=0)[np.isfinite(sketch.values)]
    middle = values[np.cumsum(masses).searchsorted(masses.sum() / 2)]
    low, middle, high = map(float, (values[0], middle, values[-1]))
    return Feature(None, _cuts(values, masses), low, middle, high, tick_of(column.type))


def _cuts(values: Floats, masses: Ints) -> Floats:
    """Bins of equal frequency in which a very common value takes one bin, not the share of many."""
    ends = np.arange(len(values) - 1)
    if len(ends) > MOST_CODES:
        capped = masses.astype(float)
        for _ in range(20):
            capped = np.minimum(capped, capped.sum() / (MOST_CODES + 1))
        bins = (np.cumsum(capped) - capped / 2) / capped.sum() * (MOST_CODES + 1)
        ends = np.flatnonzero(np.diff(bins.astype(int)))
    return np.unique(values[ends] / 2 + values[ends + 1] / 2)
