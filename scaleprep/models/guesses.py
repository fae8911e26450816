"""Guessing a row's missing values from its others, by boosted trees or from its neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa

from scaleprep import arrays
from scaleprep.block import Block
from scaleprep.distances import Metric, Points
from scaleprep.engine.graphs import run_tasks
from scaleprep.kernels import Bytes, Ints
from scaleprep.kernels.neighbors import UNKNOWN
from scaleprep.learners.normal import by_pattern
from scaleprep.models.features import MOST_CODES, Features
from scaleprep.models.trees import Trees
from scaleprep.schema import Column
from scaleprep.summaries.base import answered

MOST_CLASSES = 16
"""Each class takes trees of its own, so a column of more is left to the neighbours."""
DONORS = 10_000


@dataclass(frozen=True, eq=False)
class Guesser:
    """What is known of one column. With no `trees`, the values are those of the sampled rows."""

    numeric: bool
    values: pa.Array
    """With trees, the classes, or the least and the greatest number."""
    trees: Trees | None = None


@dataclass(frozen=True, eq=False)
class Guesses:
    predictors: list[str]
    features: Features
    each: dict[str, Guesser]
    donors: list[pa.Array]
    """The predictors in the sampled rows, if any column is filled from neighbours."""
    k: int

    @classmethod
    def of(
        cls,
        sample: dict[str, pa.Array],
        columns: Sequence[Column],
        predictors: Sequence[Column],
        k: int,
        seed: int | None,
    ) -> "Guesses":
        """With a seed, trees are grown for the columns that suit them."""
        names = [column.name for column in predictors]
        inputs = [sample[name] for name in names]
        rows = len(inputs[0])
        features = answered(Features.of(predictors, DONORS), Block(sample, range(rows)))
        goals = {c.name: Guesser(c.kind == "numeric", _finite(sample[c.name])) for c in columns}
        each = {
            name: goal
            for name, goal in goals.items()
            if names != [name] and len(goal.values.drop_null().unique()) > 1
        }
        modelled = [
            name
            for name, goal in each.items()
            if seed is not None
            and (goal.numeric or len(goal.values.drop_null().unique()) <= MOST_CLASSES)
        ]
        if seed is not None and modelled:
            grow = partial(_grown, _binned(features, inputs), features.nominal, names, seed)
            grown = run_tasks(grow, [(name, each[name]) for name in modelled], "Growing trees")
            each |= dict(zip(modelled, grown, strict=True))
        kept = arrays.wrap(np.arange(rows if seed is None else min(rows, DONORS)))
        for name in each.keys() - modelled:
            each[name] = replace(each[name], values=each[name].values.take(kept))
        donors = [cells.take(kept) for cells in inputs] if len(modelled) < len(each) else []
        return cls(names, features, each, donors, k)

    def to_plain(self) -> dict[str, Any]:
        each = {
            name: vars(one) | {"trees": one.trees and vars(one.trees)}
            for name, one in self.each.items()
        }
        own = {"predictors": self.predictors, "donors": self.donors, "k": self.k}
        return own | {"features": self.features.to_plain(), "each": each}

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "Guesses":
        names, each = plain["predictors"], {}
        for name, one in plain["each"].items():
            trees = one["trees"] and Trees.from_plain(one["trees"], len(names) - (name in names))
            each[name] = Guesser(one["numeric"], one["values"], trees)
        if plain["k"] < 1:
            raise ValueError("there are no neighbours")
        return cls(names, Features.from_plain(plain["features"]), each, plain["donors"], plain["k"])

    def guessed(self, name: str, inputs: Sequence[pa.Array]) -> pa.Array:
        """For rows that lack the column, a value each, or null if nothing tells."""
        guesser = self.each[name]
        if guesser.trees is None:
            return self._from_neighbors(guesser, inputs)
        others = [other != name for other in self.predictors]
        codes = _binned(self.features, inputs)[others]
        if not guesser.numeric:
            return guesser.values.take(arrays.wrap(guesser.trees.probabilities(codes).argmax(0)))
        low, high = arrays.floats(guesser.values)
        shares = np.clip(guesser.trees.scores(codes)[0], -1, 1)
        return arrays.wrap(np.clip(low / 2 + high / 2 + shares * (high / 2 - low / 2), low, high))

    @cached_property
    def _donors(self) -> Points:
        return self.features.points(self.donors, np.arange(len(self.donors[0])))

    def _from_neighbors(self, guesser: Guesser, inputs: Sequence[pa.Array]) -> pa.Array:
        donors = self._donors.take(np.flatnonzero(arrays.flags(guesser.values.is_valid())))
        queries = self.features.points(inputs, np.full(len(inputs[0]), -1))
        known = np.vstack([queries.numbers == queries.numbers, queries.codes != UNKNOWN])
        found = np.zeros((len(queries), max(1, min(self.k, len(donors)))), np.int64)
        told = np.asarray(known.any(axis=0) & (len(donors) > 0))
        # What a row lacks is left out, or it would draw the row to donors with middling values.
        for has, rows in by_pattern(known, np.flatnonzero(told)):
            numbers, codes = np.split(has, [len(queries.numbers)])
            own, others = (
                Points(side.numbers[numbers], side.codes[codes], side.ids)
                for side in (queries.take(rows), donors)
            )
            metric = Metric(np.ones(codes.sum()), squared=True)
            found[rows] = metric.nearest(own, others, found.shape[1]).ids
        if guesser.numeric:
            means = (arrays.floats(guesser.values)[found] / found.shape[1]).sum(axis=1)
            return arrays.wrap(means, arrays.bitmap(told))
        return guesser.values.take(arrays.wrap(_voted(guesser.values, found), arrays.bitmap(told)))


def _finite(values: pa.Array) -> pa.Array:
    if not pa.types.is_floating(values.type):
        return (
            arrays.canonical(values)
            if not pa.types.is_null(values.type)
            else arrays.as_numbers(values)
        )
    numbers = arrays.floats(values)
    return arrays.wrap(numbers + 0.0, arrays.bitmap(np.isfinite(numbers)))


def _binned(features: Features, inputs: Sequence[pa.Array]) -> Bytes:
    """A code is one byte, so only the commonest categories are told apart."""
    each = [
        replace(one, known=one.known[:MOST_CODES]) if one.cuts is None and one.known else one
        for one in features.each
    ]
    return Features(each).binned(inputs)


def _voted(values: pa.Array, neighbors: Ints) -> Ints:
    """The nearest of each row's neighbours that has their commonest value."""
    codes = arrays.view(values.dictionary_encode().indices)[neighbors]
    votes = np.column_stack([(codes == own[:, None]).sum(axis=1) for own in codes.T])
    return np.take_along_axis(neighbors, votes.argmax(axis=1)[:, None], 1)[:, 0]


def _grown(
    codes: Bytes, nominal: list[int], names: list[str], seed: int, job: tuple[str, Guesser]
) -> Guesser:
    name, goal = job
    others = [at for at, other in enumerate(names) if other != name]
    matrix = codes[others][:, arrays.flags(goal.values.is_valid())].T
    nominal, values = [others.index(at) for at in nominal if at in others], goal.values.drop_null()
    if not goal.numeric:
        classes = values.dictionary_encode()
        labels, count = arrays.view(classes.indices), len(classes.dictionary)
        return Guesser(False, classes.dictionary, Trees.grown(matrix, labels, count, nominal, seed))
    # LightGBM holds its goal in 32 bits, so that is put on a scale of -1 to 1.
    numbers = arrays.floats(values)
    low, high = numbers.min(), numbers.max()
    shares = (numbers - (low / 2 + high / 2)) / (high / 2 - low / 2 or 1)
    trees = Trees.grown(matrix, shares, None, nominal, seed)
    return Guesser(True, arrays.wrap(np.array([low, high])), trees)
