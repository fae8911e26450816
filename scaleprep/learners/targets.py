"""A target's classes, draws that respect them, and columns that give them away."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scaleprep import arrays, hashing
from scaleprep.engine.plan import Operation, Plan
from scaleprep.errors import ScaleprepError, listing
from scaleprep.formats.memory import whole
from scaleprep.kernels import Floats, Ints
from scaleprep.kernels.hashes import Codes
from scaleprep.learners.counts import is_identifier
from scaleprep.learners.domains import Domain
from scaleprep.schema import Column, Schema, require_keys
from scaleprep.summaries import Learner, together
from scaleprep.summaries.classes import ByClass, PerClass, not_classes
from scaleprep.summaries.draws import Reservoir

LEAST_OF_A_CLASS = 50
_PROBED_ROWS = 2_000


@dataclass(frozen=True, eq=False)
class Classes:
    target: str
    values: pa.Array
    counts: Ints
    unlabelled: int

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def rows(self) -> int:
        return int(self.counts.sum())

    def labels(self, cells: pa.Array) -> Codes:
        """Each row's class, or -1."""
        return Domain(self.target, self.values).places(cells)

    def chances(self, rows: float) -> Floats:
        """For each class, the chance that draws about so many rows, and enough of a rare class."""
        return np.minimum(np.maximum(rows / self.rows, LEAST_OF_A_CLASS / self.counts), 1)

    def drawn(self, plan: Plan, chances: Floats, salt: int) -> Plan:
        """The labelled rows of a numbered plan, each with its class's chance."""
        keep = partial(self._is_drawn, np.append(chances, 0), salt)
        return plan.then([Operation((self.target,), (), keep, filters=True, random=True)])

    def _is_drawn(self, chances: Floats, salt: int, ids: Ints, cells: pa.Array) -> list[pa.Array]:
        return [arrays.wrap(hashing.uniform(ids, salt) < chances[self.labels(cells)])]


def required(target: Column | None, who: str) -> Column:
    if target is None:
        raise ScaleprepError(f"{who} needs a target. Name the column of classes in target=.")
    target.require_settled()
    require_keys([target.name], Schema([target]))
    return target


def per_class(
    target: Column, numbers: Sequence[str] = (), categories: Sequence[str] = ()
) -> Learner[tuple[Classes, PerClass]]:
    """The classes, of which there must be at least two, and what `ByClass` finds."""
    found: PerClass = yield ByClass(target.name, tuple(numbers), tuple(categories))
    classes = Classes(target.name, found.classes, found.counts, found.unlabelled)
    if len(classes) < 2:
        held = (
            f"only the class {listing(classes.values.to_pylist())}" if len(classes) else "no values"
        )
        raise ScaleprepError(
            f"The target {target.name!r} has {held}. Give rows of at least two classes."
        )
    unique = 2 * len(classes) > classes.rows
    fractions = target.kind == "numeric" and np.modf(arrays.floats(classes.values))[0].any()
    most = 100 if target.kind in ("numeric", "time") else 1 << 30
    if len(classes) > (20 if fractions or unique else most) or (fractions and unique):
        raise not_classes(target.name, f"has {len(classes):,} values in {classes.rows:,} rows")
    return classes, found


def classes_of(target: Column) -> Learner[Classes]:
    return (yield from per_class(target))[0]


def _reservoir(columns: Sequence[Column], target: Column) -> Reservoir:
    names = (target.name, *(column.name for column in columns))
    return Reservoir(names, min(_PROBED_ROWS, 2_000_000 // len(names)), 0)


def _with_rare_classes(reservoir: Reservoir) -> Learner[pa.Table]:
    """A sample in which one class is nearly all gets more of the others, at the cost of a pass."""
    sample: pa.Table = yield reservoir
    labels = hashing.of_keys([whole(sample[0])])
    known, counts = np.unique(labels, return_counts=True)
    if len(sample) < reservoir.capacity or counts.max() < 0.98 * len(sample):
        return sample
    others = yield replace(reservoir, without=int(known[counts.argmax()]))
    both = pa.concat_tables([sample.filter(arrays.wrap(labels == known[counts.argmax()])), others])
    return both.take(arrays.wrap(np.random.default_rng(0).permutation(len(both))))


def identifiers(columns: Sequence[Column], target: Column) -> Learner[list[str]]:
    """The columns that look like rows' identifiers. Only those that a sample suggests are read."""
    sample, suspects = (yield _reservoir(columns, target)), []
    for column in columns:
        cells = arrays.canonical(whole(sample[column.name])).drop_null()
        fractions = pa.types.is_floating(cells.type) and np.modf(arrays.view(cells))[0].any()
        if not fractions and len(np.unique(hashing.of_keys([cells]))) > 0.96 * len(cells):
            suspects.append(column)
    verdicts = yield from together(map(is_identifier, suspects))
    return [column.name for column in compress(suspects, verdicts)]


def giveaways(columns: Sequence[Column], target: Column) -> Learner[list[str]]:
    """The columns that alone tell the class, in a sample.

    In a column's order, neighbouring rows then differ in class a hundredth as often as by chance.
    """
    sample = yield from _with_rare_classes(_reservoir(columns, target))
    sample = sample.filter(pc.invert(arrays.is_missing(sample[0])))
    labels, found = hashing.of_keys([whole(sample[0])]), []
    by_chance = np.count_nonzero(labels[1:] != labels[:-1])
    for column in columns if by_chance >= 30 else ():
        cells = whole(sample[column.name])
        order = arrays.view(pc.sort_indices(arrays.canonical(cells)))
        changes, keys = np.diff(labels[order]) != 0, hashing.of_keys([cells])[order]
        repeats = np.diff(keys) == 0
        allowed = by_chance / 100
        by_range = column.kind in ("numeric", "time") and changes.sum() < allowed + len(set(labels))
        if by_range or (repeats.mean() > 0.75 and changes[repeats].sum() < allowed):
            found.append(column.name)
    return found
