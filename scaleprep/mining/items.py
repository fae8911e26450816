"""Which items a table has, and its rows as sets of their numbers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scaleprep import arrays
from scaleprep.errors import ScaleprepError
from scaleprep.itemsets import Sets
from scaleprep.kernels import Ints
from scaleprep.kernels.hashes import Codes
from scaleprep.learners.counts import common_values
from scaleprep.learners.domains import Domain
from scaleprep.learners.quantiles import MOST_BINS, quantile_cuts
from scaleprep.schema import Column, is_list, kind_of, value_type
from scaleprep.summaries import Counts, Learner, Ranks, Rows, Sketch, Tally, together
from scaleprep.validation import within

MOST_UNBINNED = 100
MOST_DISTINCT = 1 << 22


def holds_items(column: Column) -> bool:
    stored = column.type.value_type if is_list(column.type) else column.type
    return kind_of(value_type(stored)) not in ("items", "other")


@dataclass(frozen=True, eq=False)
class Vocabulary:
    domains: tuple[Domain, ...]
    numbers: Codes
    """The number of each domain's items in turn, from 0 for about the commonest."""

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(domain.column for domain in self.domains)

    @cached_property
    def starts(self) -> Ints:
        return np.cumsum([0, *(len(domain.values) for domain in self.domains)])

    @cached_property
    def places(self) -> Ints:
        """Each item's position among those of all domains in turn."""
        return np.argsort(self.numbers)

    @cached_property
    def owners(self) -> Ints:
        """Each item's domain."""
        return self.starts.searchsorted(self.places, "right") - 1

    @property
    def exclusive(self) -> Ints:
        """A number for each item, the same for items that no basket can hold together."""
        listed = np.array([domain.listed for domain in self.domains])[self.owners]
        return np.where(listed, -1 - np.arange(len(self)), self.owners)

    @cached_property
    def alphabet(self) -> tuple[pa.Array, Ints]:
        """The items' names in order, and each item's place among them."""
        parts, bare = [arrays.strings([])], len(self.domains) == 1 and self.domains[0].listed
        for domain in self.domains:
            before = arrays.strings(["" if bare else f"{domain.column}=", ""])
            parts.append(pc.binary_join_element_wise(before[0], domain.labels, before[1]))
        names = pa.concat_arrays(parts).take(arrays.wrap(self.places))
        order = pc.sort_indices(names)
        return names.take(order), np.argsort(arrays.view(order))

    def spelt(self, sets: Sets) -> pa.ChunkedArray:
        names, ranks = self.alphabet
        return sets.recoded(ranks).spelt(names)

    def as_rows(self, sets: Sets) -> Codes:
        """Sets of a table's items as a matrix, with -1 where a column has no item."""
        rows = np.full((len(sets), len(self.domains)), -1, np.int32)
        rows[sets.owners, self.owners[sets.items]] = sets.items
        return rows

    def codes(self, index: int, cells: pa.Array) -> Codes:
        """The item in each cell of one column, or -1."""
        own = np.append(self.numbers[self.starts[index] : self.starts[index + 1]], np.int32(-1))
        if pa.types.is_dictionary(cells.type) and not cells.null_count:
            own = own[self.domains[index].places(cells.dictionary)]
            return own.take(arrays.view(cells.indices), mode="clip")
        return own[self.domains[index].places(cells)]

    def baskets(self, columns: Sequence[pa.Array]) -> Sets:
        rows = len(columns[0])
        if not any(is_list(cells.type) for cells in columns):
            return Sets.of_rows(np.column_stack([self.codes(*one) for one in enumerate(columns)]))
        sizes, codes = [], []
        for index, cells in enumerate(columns):
            listed = is_list(cells.type)
            codes.append(self.codes(index, cells.flatten() if listed else cells))
            lengths = arrays.floats(pc.list_value_length(cells), 0) if listed else np.ones(rows)
            sizes.append(lengths.astype(np.int64))
        offsets = np.append(0, np.cumsum(sum(sizes)))
        if len(columns) == 1:
            return Sets.of_lists(offsets, codes[0])
        owners = np.concatenate([np.repeat(np.arange(rows), own) for own in sizes])
        return Sets.of_lists(offsets, np.concatenate(codes)[np.argsort(owners, kind="stable")])


def learn_vocabulary(
    columns: Sequence[Column], bins: int, least: Callable[[int], int]
) -> Learner[tuple[Vocabulary, int]]:
    """The items that may occur at least `least(rows)` times, and the number of rows."""
    within("bins", bins, 2, MOST_BINS)
    found = yield from together(_domain(column, bins, least) for column in columns)
    rows: int = yield Rows()
    counts = np.concatenate([counts for _, counts in found])
    numbers = np.argsort(np.argsort(-counts, kind="stable")).astype(np.int32)
    return Vocabulary(tuple(domain for domain, _ in found), numbers), rows


def _domain(column: Column, bins: int, least: Callable[[int], int]) -> Learner[tuple[Domain, Ints]]:
    ordered = column.kind in ("numeric", "time") or column.doubt is not None
    capacity = MOST_UNBINNED if ordered else Counts.capacity
    tally: Tally
    rows, tally = yield [Rows(), Counts(column.name, capacity)]
    if ordered and (not tally.exact or len(tally.values) > MOST_UNBINNED):
        column.require_settled()
        return (yield from _binned(column, bins))
    if not tally.exact:
        enough = (tally.rows - tally.missing) // least(rows)
        if enough > MOST_DISTINCT:
            tally = yield Counts(column.name, MOST_DISTINCT)
            if not tally.exact:
                raise ScaleprepError(
                    f"{column.name!r} has more than {MOST_DISTINCT:,} distinct values, too many to "
                    f"find all that occur {least(rows):,} times. Leave it out, or ask for commoner "
                    "itemsets."
                )
        else:
            tally = yield from common_values(column.name, max(enough, capacity))
    kept = int((tally.counts >= least(rows)).sum())
    return Domain(column.name, tally.values[:kept], listed=is_list(column.type)), tally.counts[
        :kept
    ]


def _binned(column: Column, bins: int) -> Learner[tuple[Domain, Ints]]:
    cuts = yield from quantile_cuts(column.name, bins)
    sketch: Sketch = yield Ranks(column.name)
    known = np.union1d(sketch.finite_values, cuts)
    ends = np.append(known.searchsorted(cuts, "right"), len(known))
    middles, edges = arrays.wrap(known[(np.append(0, ends[:-1]) + ends) // 2]), arrays.wrap(cuts)
    stored = value_type(column.type)
    if column.kind == "time":
        middles, edges = middles.view(stored), edges.view(stored)
    elif pa.types.is_decimal(stored):
        middles = middles.cast(stored, safe=False)
    return Domain(column.name, middles, edges), np.full(len(ends), sketch.count // len(ends))
