"""The sample's columns as small whole numbers, on which pairs and classes are counted."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scaleprep import arrays
from scaleprep.kernels import Floats, Ints
from scaleprep.learners.domains import is_ordered, ladder_of
from scaleprep.profiling.survey import Surveyed, plain
from scaleprep.schema import is_text, kind_of
from scaleprep.views.numerals import number

OTHER, MISSING = "(other)", "(missing)"


@dataclass(frozen=True, eq=False)
class Groups:
    """A group for each row of the sample. The last is for missing values, and may be empty."""

    codes: Ints
    size: int
    pooled: bool
    """The group before the last holds all the rarer values."""
    values: Callable[[], pa.Array]
    """Gives each group's value or, for bins, its least and its greatest in turn."""
    binned: bool = False

    @property
    def labels(self) -> list[str]:
        values = plain(self.values())
        texts = list(map(str, values))
        if self.binned and all(isinstance(one, float) for one in values):
            spread = (values[-2] - values[1]) / len(values)
            texts = [number(one, spread) for one in values]
        if self.binned:
            ends = zip(texts[::2], texts[1::2], strict=True)
            texts = [low if low == high else f"{low} to {high}" for low, high in ends]
        return [*texts, *[OTHER] * self.pooled, MISSING]


@dataclass(frozen=True, eq=False)
class Coded:
    """Codes rise with the values, or as they are declared. Missing values have the last."""

    surveyed: Surveyed
    codes: Ints
    counts: Ints
    """Of each code but that of missing values."""
    examples: Ints
    """A row with each code."""

    @property
    def name(self) -> str:
        return self.surveyed.name

    @property
    def is_ordered(self) -> bool:
        column = self.surveyed.column
        return is_ordered(column) and not column.doubt

    @cached_property
    def present(self) -> int:
        return int(self.counts.sum())

    def values(self, codes: Ints) -> pa.Array:
        assert self.surveyed.cells is not None
        return arrays.canonical(self.surveyed.cells.take(arrays.wrap(self.examples[codes])))

    def ranks(self, counts: Ints | None = None) -> Floats:
        """Each row's rank less the mean rank, among rows with these counts. Missing is 0."""
        counts = self.counts if counts is None else counts
        ranks: Floats = np.append(np.cumsum(counts) - (counts + counts.sum()) / 2, 0)[self.codes]
        return ranks

    def by_value(self, most: int) -> Groups:
        """So many of the commonest values, and one group for the rest."""
        kept = np.argsort(-self.counts, kind="stable")[:most]
        kept = np.sort(kept) if self.is_ordered else kept
        pooled = len(kept) < len(self.counts)
        groups = np.full(len(self.counts) + 1, len(kept))
        groups[kept], groups[-1] = np.arange(len(kept)), len(kept) + pooled
        return Groups(
            groups[self.codes], len(kept) + pooled + 1, pooled, partial(self.values, kept)
        )

    def grouped(self, values: int, bins: int) -> Groups:
        """A quantity with many values gets bins of about equal counts."""
        if not self.surveyed.is_quantity or len(self.counts) <= max(bins, 20):
            return self.by_value(values)
        # A value that fills several bins gets just one, or a column of zeros would seem idle.
        heavy = self.counts * bins > 2 * self.present
        light, bins = np.where(heavy, 0, self.counts), bins - int(heavy.sum())
        middles = (2 * np.cumsum(light) - light) * bins // (2 * light.sum())
        starts = np.append(True, (middles[1:] != middles[:-1]) | heavy[1:] | heavy[:-1])
        groups, firsts = np.cumsum(starts) - 1, np.flatnonzero(starts)
        ends = np.column_stack([firsts, np.append(firsts[1:], len(starts)) - 1]).ravel()
        codes = np.append(groups, len(firsts))[self.codes]
        return Groups(codes, len(firsts) + 1, False, partial(self.values, ends), binned=True)


def coded_columns(columns: Mapping[str, Surveyed]) -> dict[str, Coded]:
    """Those with plain values, of which the sample has any."""
    return {
        name: _coded(one, one.cells)
        for name, one in columns.items()
        if one.cells is not None
        and kind_of(one.cells.type) not in ("items", "other")
        and arrays.is_missing(one.cells).false_count
    }


def _coded(one: Surveyed, cells: pa.Array) -> Coded:
    rows = np.flatnonzero(~arrays.flags(arrays.is_missing(cells)))
    if ladder := ladder_of(one.column):
        keys = ladder.places(cells)[rows]
    elif is_text(cells.type):
        encoded = cells.dictionary_encode()
        places = arrays.view(pc.rank(encoded.dictionary))
        keys = places[arrays.view(encoded.indices)[rows]]
    else:
        keys = arrays.view(cells)[rows]
    order = np.argsort(keys)
    keys, rows = keys[order], rows[order]
    starts = np.append(True, keys[1:] != keys[:-1])
    firsts = np.flatnonzero(starts)
    codes = np.full(len(cells), len(firsts))
    codes[rows] = np.cumsum(starts) - 1
    return Coded(one, codes, np.diff(firsts, append=len(rows)), rows[firsts])


def crossed(left: Groups, right: Groups) -> Ints:
    """How often each two groups meet."""
    counts = np.bincount(left.codes * right.size + right.codes, minlength=left.size * right.size)
    return counts.reshape(left.size, right.size)
