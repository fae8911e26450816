"""Members that each learn from a stratified draw from the whole table, and answer together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from scaleprep import arrays, hashing
from scaleprep.arrays import Numbers
from scaleprep.block import Block
from scaleprep.engine.buckets import only_table, scattered
from scaleprep.engine.budget import Need
from scaleprep.engine.graphs import Graph
from scaleprep.engine.plan import Plan
from scaleprep.formats.memory import whole
from scaleprep.formats.source import Piece
from scaleprep.kernels import Floats, Ints
from scaleprep.learners.targets import Classes
from scaleprep.models import estimators
from scaleprep.models.combining import Combine, Combiner, held_out_accuracy
from scaleprep.models.features import Features
from scaleprep.models.trees import Trees
from scaleprep.schema import Schema

USUAL_MEMBERS = 4
MEMBER_ROWS = 250_000
_MEMBER_CELLS = 1 << 24
_MOST_HELD_OUT = 20_000
_HELD_OUT_SHARES = 1 << 23
_NEGLIGIBLE = 0.02
_LEAST_TO_HOLD_OUT = 10
_BYTES_PER_CELL, _LIBRARY_BYTES = 20, 120 << 20
_CELLS_AT_ONCE = 1 << 21
_Drawn = tuple[Numbers, Numbers, Numbers]


@dataclass(frozen=True, eq=False)
class Method:
    """How a member is made, and how it answers."""

    features: Features
    estimator: Any
    """None stands for boosted trees."""
    corrections: Floats
    """For each class, what undoes its having been drawn more often than others."""

    @property
    def width(self) -> int:
        return max(1, len(self.features.each) if self.estimator is None else self.features.width)

    def matrix(self, columns: Sequence[pa.Array]) -> Numbers:
        if self.estimator is None:
            return self.features.binned(columns).T
        return self.features.dense(columns, filled=not estimators.takes_gaps(self.estimator))

    def member(self, matrix: Numbers, labels: Numbers, seed: int) -> Any:
        if self.estimator is None:
            return Trees.grown(matrix, labels, len(self.corrections), self.features.nominal, seed)
        return estimators.fitted(self.estimator, matrix, labels, seed)

    def probabilities(self, member: Any, matrix: Numbers) -> Floats:
        if not len(matrix):
            return np.empty((len(self.corrections), 0))
        if self.estimator is None:
            shares: Floats = member.probabilities(matrix.T)
        else:
            shares = estimators.probabilities(member, matrix, len(self.corrections))
        shares *= self.corrections[:, None]
        shares /= shares.sum(axis=0)
        return shares


@dataclass(frozen=True, eq=False)
class Ensemble:
    method: Method
    members: list[Any]
    combiner: Combiner

    def probabilities(self, columns: Sequence[pa.Array]) -> Floats:
        cells = max(self.method.width, len(self.members) * len(self.method.corrections))
        step, parts = max(_CELLS_AT_ONCE // cells, 1), []
        for start in range(0, len(columns[0]), step):
            matrix = self.method.matrix([own[start : start + step] for own in columns])
            shares = [self.method.probabilities(member, matrix) for member in self.members]
            parts.append(self.combiner(np.array(shares)))
        return np.hstack(parts)

    def to_plain(self) -> dict[str, Any]:
        own = self.method.estimator is None
        return {
            "features": self.method.features.to_plain(),
            "corrections": self.method.corrections,
            "members": [vars(one) if own else estimators.stored(one) for one in self.members],
            "combiner": vars(self.combiner),
        }

    @classmethod
    def from_plain(cls, plain: dict[str, Any], estimator: Any) -> "Ensemble":
        method = Method(Features.from_plain(plain["features"]), estimator, plain["corrections"])
        trees = partial(Trees.from_plain, columns=len(method.features.each))
        members = list(map(trees if estimator is None else estimators.restored, plain["members"]))
        return cls(method, members, Combiner(**plain["combiner"]))


@dataclass(frozen=True, eq=False)
class _Deal:
    """Each row has a place on a circle, and each member takes an arc, wider for rare classes."""

    method: Method
    classes: Classes
    members: int
    arcs: Floats
    held_out: Floats
    """For each class, the chance that a row is held out."""
    refits: bool
    """So much is held out that the members then learn again, from those rows too."""
    salt: int

    def route(self, block: Block) -> Iterator[tuple[pa.Table, Ints]]:
        """The last bucket has the held-out rows."""
        labels, places = (
            self.classes.labels(block[self.classes.target]),
            hashing.uniform(block.ids, self.salt),
        )
        held = hashing.uniform(block.original_ids, ~self.salt) < np.append(self.held_out, 0)[labels]
        arcs = np.append(self.arcs, 0)[labels] * (self.refits | ~held)
        taken = [(places - member / self.members) % 1 < arcs for member in range(self.members)]
        buckets, rows = np.divmod(np.flatnonzero([*taken, held]), len(block))
        names = [name for name in block.columns if name != self.classes.target]
        step = max(_CELLS_AT_ONCE // self.method.width, 1)
        for start in range(0, len(rows), step):
            own = rows[start : start + step]
            part = block.take(own)
            matrix = self.method.matrix([part[name] for name in names])
            lists = pa.FixedSizeListArray.from_arrays(arrays.wrap(matrix.ravel()), matrix.shape[1])
            others = [arrays.wrap(numbers[own]) for numbers in (labels, held, places)]
            yield (
                pa.table([lists, *others], ["x", "y", "held", "place"]),
                buckets[start : start + step],
            )

    def rows(self, _: int, pieces: list[Piece]) -> _Drawn:
        """A bucket's matrix, labels and held-out flags, in an order that blocks do not change."""
        table = only_table(pieces)
        if table is None:
            return np.empty((0, 0)), np.empty(0, int), np.empty(0, bool)
        table = table.take(arrays.wrap(np.argsort(arrays.view(whole(table["place"])))))
        matrix = arrays.view(whole(table["x"]).flatten()).reshape(len(table), -1)
        return matrix, arrays.view(whole(table["y"])), arrays.flags(whole(table["held"]))

    def trained(self, index: int, own: _Drawn, with_held_out: bool) -> Any:
        matrix, labels, held = own
        used = np.flatnonzero(~held) if held.any() and not with_held_out else slice(None)
        return self.method.member(matrix[used], labels[used], (self.salt + index) % (1 << 31))

    def tested(self, member: Any, held_out: _Drawn) -> tuple[Floats, Numbers]:
        return self.method.probabilities(member, held_out[0]), held_out[1]

    def run(self, plan: Plan, rows: int) -> tuple[list[Any], Floats, Numbers]:
        """The members, their probabilities for rows they had not seen, and those rows' classes."""
        dealt, graph = scattered(plan, self.route, self.members + 1, Schema([])), Graph()
        *draws, spare = graph.over("draw", self.rows, dealt, [[one] for one in dealt.source.pieces])
        # The learner's library, and its own copies of a member's rows.
        own_copies = _BYTES_PER_CELL * rows * self.method.width
        graph.needs(Need(own_copies, "Training", "lower member_rows", shared=_LIBRARY_BYTES))
        trainer, tester = graph.share(self.trained), graph.share(self.tested)
        fits = [
            [graph.call("train", trainer, index, own, again) for index, own in enumerate(draws)]
            for again in (False, True)[: 1 + self.refits]
        ]
        tests = [graph.call("test", tester, member, spare) for member in fits[0]]
        graph.weights = {task.key: 1 for tasks in fits for task in tasks}
        results = graph.compute([*fits[-1], *tests], "Training")
        shares, labels = zip(*results[self.members :], strict=True)
        return results[: self.members], np.array(shares), labels[0]


def train(
    plan: Plan,
    classes: Classes,
    features: Features,
    estimator: Any,
    combine: Combine,
    members: int | None,
    member_rows: int | None,
    salt: int,
) -> tuple[Ensemble, dict[str, Any]]:
    """The model, and figures about it. The plan has the features in order, and the target."""
    method = Method(features, estimator, np.ones(len(classes)))
    most = member_rows or min(MEMBER_ROWS, _MEMBER_CELLS // method.width)
    arcs = classes.chances(
        min(most, classes.rows / members) if members and not member_rows else most
    )
    members = members or min(USUAL_MEMBERS, -(-classes.rows // most))
    wanted = max(min(classes.rows / 10, 2_000), min(classes.rows * _NEGLIGIBLE, _MOST_HELD_OUT))
    room = min(_MEMBER_CELLS // method.width, _HELD_OUT_SHARES // (members * len(classes)))
    share = min(wanted, room) / classes.rows
    held_out = np.where(classes.counts < _LEAST_TO_HOLD_OUT, 0, share)
    method = replace(method, corrections=arcs.min() / arcs)
    deal = _Deal(method, classes, members, arcs, held_out, share > 1.01 * _NEGLIGIBLE, salt)
    rows = round(float(arcs @ classes.counts))
    fitted, shares, labels = deal.run(plan, rows)
    figures = {
        "members": members,
        "member_rows": rows,
        "held_out_rows": len(labels),
        "held_out_accuracy": held_out_accuracy(combine, shares, labels),
    }
    combiner = Combiner.learned(combine, shares, labels)
    return Ensemble(method, fitted, combiner), figures


def alone(
    block: Block, classes: Classes, features: Features, estimator: Any, salt: int
) -> Ensemble:
    """One member, of all the rows of a block that has the features in order, and the target."""
    method, (*columns, target) = (
        Method(features, estimator, np.ones(len(classes))),
        block.columns.values(),
    )
    member = method.member(method.matrix(columns), classes.labels(target), salt % (1 << 31))
    return Ensemble(method, [member], Combiner("average", np.ones(1), np.zeros(len(classes))))
