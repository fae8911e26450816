"""Learning the edits that leave a table with no forbidden itemset, and making them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scaleprep import arrays
from scaleprep.block import Block, cast
from scaleprep.distances import Similarity
from scaleprep.engine.graphs import run_tasks
from scaleprep.engine.plan import Operation
from scaleprep.errors import ScaleprepError
from scaleprep.itemsets import Index, Sets
from scaleprep.kernels import Floats, Ints
from scaleprep.kernels.edits import FIXED
from scaleprep.kernels.hashes import Codes
from scaleprep.learners.domains import Domain, as_text
from scaleprep.mining.counting import Pool
from scaleprep.mining.donors import MOST_DONORS, Donors, Strategy
from scaleprep.mining.forbidden import listed
from scaleprep.mining.items import Vocabulary
from scaleprep.mining.lattice import Lattice, Mask
from scaleprep.schema import Column, Schema, Spelling, value_type
from scaleprep.summaries import Learner

MOST_DIRTY = 500_000
DONOR_ROUNDS = 12
_SEARCHED_AT_ONCE = 512
CHANGES = Schema(
    [
        Column("row", pa.int64(), "numeric", complete=True),
        *(Column(name, pa.string(), "nominal") for name in ("column", "old", "new", "reason")),
    ]
)


@dataclass(frozen=True, eq=False)
class Mending:
    donors: Donors
    strategy: Strategy
    freedom: Ints
    """For each column, whether it is fixed, as the target is, or spared or editable."""
    forbidden: Sets
    """Those of the table, and then those that edits brought about, each as it was when found."""
    lifts: Floats
    rounds: Ints
    """The round, from 1, that found each."""
    before: Sets
    """The distinct baskets that were edited."""
    after: Codes
    reasons: Codes
    """For each changed cell, a position in `forbidden`."""

    @classmethod
    def unstarted(cls, donors: Donors, strategy: Strategy, freedom: Ints) -> "Mending":
        sets, cells = Sets.joined([]), np.empty((0, len(freedom)), np.int32)
        found: dict[str, Any] = {"forbidden": sets, "lifts": np.empty(0), "rounds": sets.counts}
        return cls(donors, strategy, freedom, **found, before=sets, after=cells, reasons=cells)

    @property
    def target(self) -> int | None:
        return int(self.freedom.argmin()) if FIXED in self.freedom else None

    @property
    def vocabulary(self) -> Vocabulary:
        return self.donors.vocabulary

    @property
    def itemsets(self) -> pa.Table:
        table = listed(self.vocabulary, self.forbidden, self.lifts)
        return table.append_column("round", arrays.wrap(self.rounds))

    @property
    def changed(self) -> Mask:
        """For each edited basket and column, whether the cell changed."""
        changed: Mask = self.after != self.vocabulary.as_rows(self.before)
        return changed

    def operation(self, columns: Sequence[Column], training: bool) -> Operation:
        """`columns` are all but the target. Outside training, rows never seen are mended too."""
        names = self.vocabulary.columns if training else tuple(c.name for c in columns)
        blanked = (self.changed & (self.after < 0)).sum(axis=0)
        spared = [training and not blanked[self.vocabulary.columns.index(c.name)] for c in columns]
        outputs = tuple(
            replace(c, spelling=Spelling())
            if kept
            else replace(c, spelling=Spelling(), nullable=True, complete=False)
            for c, kept in zip(columns, spared, strict=True)
        )
        return Operation(names, outputs, partial(self._mended, training))

    def _mended(self, training: bool, *given: pa.Array) -> list[pa.Array]:
        columns = list(given)
        if self.target is not None and not training:
            columns.insert(self.target, pa.nulls(len(given[0])))
        rows, changed, after, _ = self._edits(columns, training)
        return [
            self._replaced(index, cells, rows[changed[:, index]], after[changed[:, index], index])
            for index, cells in enumerate(columns)
            if index != self.target
        ]

    def _edits(
        self, columns: Sequence[pa.Array], training: bool
    ) -> tuple[Ints, Mask, Codes, Codes]:
        """The rows that change and, for each of their cells, whether it does, to what, and why."""
        baskets = self.vocabulary.baskets(columns)
        places, after, reasons = baskets.positions_in(self.before), self.after, self.reasons
        if not training:
            unseen = np.flatnonzero(places < 0)
            distinct, copies = baskets.take(unseen).distinct()
            is_dirty = self._index.within(distinct).sizes > 0
            if is_dirty.any():
                places[unseen] = np.where(is_dirty, len(after) + np.cumsum(is_dirty) - 1, -1)[
                    copies
                ]
                dirty = distinct.take(is_dirty)
                near = replace(self.donors, ignored=self.target).nearest(
                    self.vocabulary.as_rows(dirty)
                )
                more = self.donors.edited(dirty, near, self.strategy, self.freedom, self.forbidden)
                after, reasons = np.vstack([after, more[0]]), np.vstack([reasons, more[1]])
        rows = np.flatnonzero(places >= 0)
        after, reasons = after[places[rows]], reasons[places[rows]]
        return rows, after != self.vocabulary.as_rows(baskets.take(rows)), after, reasons

    @cached_property
    def _index(self) -> Index:
        return Index.of(self.forbidden)

    def _values(self, index: int, items: Codes, stored: pa.DataType) -> pa.Array:
        places = self.vocabulary.places[items] - self.vocabulary.starts[index]
        values = self.vocabulary.domains[index].values.cast(value_type(stored), safe=False)
        return values.take(arrays.wrap(places, arrays.bitmap(items >= 0)))

    def _replaced(self, index: int, cells: pa.Array, rows: Ints, items: Codes) -> pa.Array:
        if not len(rows):
            return cells
        sources = np.arange(len(cells))
        sources[rows] = len(cells) + np.arange(len(rows))
        new = cast(self._values(index, items, cells.type), cells.type)
        return pa.concat_arrays([cells, new]).take(arrays.wrap(sources))

    def changes(self, block: Block) -> Iterator[pa.Table]:
        """A row for each changed cell of some training rows."""
        names = self.vocabulary.columns
        rows, changed, after, reasons = self._edits([block[name] for name in names], True)
        parts = []
        for index in np.flatnonzero(changed.any(axis=0)).tolist():
            own, cells = changed[:, index], block[names[index]]
            texts = [
                arrays.strings([names[index]] * int(own.sum())),
                as_text(cells.take(arrays.wrap(rows[own]))),
                as_text(self._values(index, after[own, index], cells.type)),
                self._reasons.take(arrays.wrap(reasons[own, index])),
            ]
            parts.append(pa.table([arrays.wrap(block.ids[rows[own]]), *texts], CHANGES.names))
        if parts:
            yield pa.concat_tables(parts).sort_by("row")

    @cached_property
    def _reasons(self) -> pa.Array:
        return pc.binary_join(self.itemsets["items"].combine_chunks(), arrays.strings([" & "])[0])

    def to_plain(self) -> dict[str, Any]:
        sets = {"donors": self.donors.baskets, "forbidden": self.forbidden, "before": self.before}
        return {
            "domains": [vars(domain) for domain in self.vocabulary.domains],
            "numbers": self.vocabulary.numbers,
            "shares": self.donors.shares,
            "sets": {name: [own.to_arrow(), own.counts] for name, own in sets.items()},
            "arrays": {
                name: own for name, own in vars(self).items() if isinstance(own, np.ndarray)
            },
        }

    @classmethod
    def from_plain(
        cls, plain: dict[str, Any], strategy: Strategy, similarity: Similarity
    ) -> "Mending":
        vocabulary = Vocabulary(tuple(Domain(**one) for one in plain["domains"]), plain["numbers"])
        sets: dict[str, Any] = {
            n: Sets.from_arrow(lists, counts, len(vocabulary))
            for n, (lists, counts) in plain["sets"].items()
        }
        donors = Donors(vocabulary, sets.pop("donors"), plain["shares"], similarity)
        mending = cls(donors, strategy, **sets, **plain["arrays"])
        numbered = np.array_equal(np.sort(vocabulary.numbers), np.arange(vocabulary.starts[-1]))
        if not numbered or len(mending.freedom) != len(vocabulary.domains):
            raise ValueError("the items do not fit their columns")
        return mending


def learn_mending(
    lattice: Lattice, strategy: Strategy, similarity: Similarity, freedom: Ints, salt: int
) -> Learner[Mending]:
    """Mine and edit until nothing is forbidden. Late rounds only blank cells, so this ends."""
    table, nothing = lattice.table, Sets.joined([])
    sets, lifts = yield from lattice.mine()
    donors = Donors(table.vocabulary, nothing, lattice.singles / max(table.rows, 1), similarity)
    if len(sets):
        pool: Sets = yield Pool(table.vocabulary, MOST_DONORS, salt)
        donors = replace(donors, baskets=pool.take(np.argsort(-pool.counts, kind="stable")))
    done = Mending.unstarted(donors, strategy, freedom)
    while len(sets):
        index, round_ = Index.of(sets), done.rounds.max(initial=0) + 1
        holders = yield from table.holders(index)
        if holders is None or len(holders) + len(done.before) > MOST_DIRTY:
            raise ScaleprepError(
                f"At this max_lift, over {MOST_DIRTY:,} different rows are dirty, or more than "
                "fit in memory. Lower max_lift, set max_size, or choose fewer columns."
            )
        clean = done.donors.baskets.take(index.within(done.donors.baskets).sizes == 0)
        done = replace(
            done,
            donors=replace(done.donors, baskets=clean),
            forbidden=Sets.joined([done.forbidden, sets]),
            lifts=np.append(done.lifts, lifts),
            rounds=np.append(done.rounds, np.full(len(sets), round_)),
        )
        done = _edited(done, lattice, holders, index, blank=round_ > DONOR_ROUNDS)
        lattice.removed, lattice.added = (
            [done.before],
            [Sets.of_rows(done.after, done.before.counts)],
        )
        sets, lifts = yield from lattice.mine()
    return done


def _edited(done: Mending, lattice: Lattice, holders: Sets, index: Index, blank: bool) -> Mending:
    """One round. `holders` are the baskets that held the new forbidden sets before any edit."""
    fresh = holders.take(holders.positions_in(done.before) < 0)
    before = Sets.joined([done.before, fresh.take(fresh.order())])
    after = np.vstack([done.after, done.vocabulary.as_rows(before)[len(done.after) :]])
    reasons = np.pad(done.reasons, [(0, len(fresh)), (0, 0)], constant_values=-1)
    now = Sets.of_rows(after, before.counts)
    chosen = np.flatnonzero(index.within(now).sizes)
    dirty = now.take(chosen)
    shares = np.array_split(after[chosen], 1 + len(chosen) // _SEARCHED_AT_ONCE)
    near = np.empty((len(chosen), 0), np.int64)
    if not blank:
        near = np.vstack(run_tasks(done.donors.nearest, shares, "Finding donors"))
    watch = lattice.endangered(dirty)
    after[chosen], why = done.donors.edited(
        dirty, near, done.strategy, done.freedom, done.forbidden, watch
    )
    reasons[chosen] = np.where(why < 0, reasons[chosen], why)
    return replace(done, before=before, after=after, reasons=reasons)
