"""Columns that say nothing that another does not."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from scaleprep.engine.plan import Plan
from scaleprep.engine.planner import learn
from scaleprep.learners.associations import Associations, associations
from scaleprep.learners.counts import distinct_count
from scaleprep.learners.dependencies import discover
from scaleprep.summaries import Rows, together
from scaleprep.summaries.base import asking

THRESHOLD = 0.95


@dataclass(frozen=True)
class Overlap:
    """How much of a column the kept ones before it explain."""

    strength: float
    reason: str | None = None
    """Why the column is dropped, if it is."""


def overlaps(plan: Plan, threshold: float, backward: bool = False) -> dict[str, Overlap]:
    """First the columns that another determines go, and then those that go with another.

    Of those, the first stays or, going backward, the one that goes least with all the rest.
    """
    names = plan.schema.names
    rows = learn(plan, asking(Rows())) if names else 0
    if rows < 2:
        return dict.fromkeys(names, Overlap(0.0))
    pairs = associations(plan)
    present = {name: _present(name, pairs) for name in names}
    labels = [name for name in names if not _is_measured(plan.schema[name].type)]
    counted = [n for n in names if n in labels or n in pairs.tallies or _may_be_flat(n, pairs)]
    distinct = dict(zip(counted, learn(plan, together(map(distinct_count, counted))), strict=True))
    constant = [name for name in counted if distinct[name] == 1]
    rest = [name for name in names if name not in constant]
    # Values that hardly repeat determine everything, and a model can learn none of it from them.
    values = {name: distinct[name] - (present[name] < rows) for name in labels}
    repeating = [n for n in labels if distinct[n] > 1 and values[n] <= present[n] / 2]
    found = dict.fromkeys(constant, Overlap(1.0, "is constant"))
    found |= _determined(plan.select(rest), repeating) if repeating else {}
    rest = [name for name in rest if name not in found]
    if backward:
        ties = {
            a: np.nansum([abs(pairs.between(a, b).value) for b in rest if b != a]) for a in rest
        }
        rest.sort(key=lambda name: round(ties[name], 9))
    # A nominal column can stand in for numbers and for coarser labels, but not the other way round.
    rest.sort(key=lambda name: -len(pairs.tallies[name].values) if name in pairs.tallies else 0)
    kept: list[str] = []
    for name in rest:
        found[name] = _closest(name, kept, pairs, threshold, present[name])
        explains = name not in pairs.tallies or (name in repeating and not pairs.is_pooled(name))
        kept += [name] if found[name].reason is None and explains else []
    return found


def _present(name: str, pairs: Associations) -> int:
    tally = pairs.tallies.get(name)
    return tally.rows - tally.missing if tally else pairs.between(name, name).rows


def _may_be_flat(name: str, pairs: Associations) -> bool:
    return bool(np.isnan(pairs.between(name, name).value))


def _is_measured(stored: pa.DataType) -> bool:
    return bool(pa.types.is_floating(stored) or pa.types.is_decimal(stored))


def _determined(plan: Plan, labels: list[str]) -> dict[str, Overlap]:
    """Of columns that determine each other, the first stays."""
    links = [(one.left, one.right) for one in discover(plan, 0, 1, labels) if one.right is not None]
    found: dict[str, Overlap] = {}
    edges = [(left[0], right) for left, right in links if left]
    both_ways, place = {(b, a) for a, b in edges} & set(edges), plan.schema.names.index
    edges = [(a, b) for a, b in edges if (a, b) not in both_ways or place(a) < place(b)]
    dropped = {right for _, right in edges}
    for left, right in edges:
        if left not in dropped:
            found.setdefault(right, Overlap(1.0, f"is determined by {left!r}"))
    return found


def _closest(
    name: str, kept: list[str], pairs: Associations, threshold: float, present: int
) -> Overlap:
    """A column is explained only in the rows that the other has too."""
    strengths = {}
    for other in () if pairs.is_pooled(name) else kept:
        pair = pairs.between(name, other)
        if pair.rows > 2 and not np.isnan(pair.value):
            strengths[other] = round(abs(pair.value) * min(pair.rows / present, 1), 12)
    if not strengths:
        return Overlap(0.0)
    other = max(strengths, key=strengths.__getitem__)
    redundant = strengths[other] >= threshold
    return Overlap(strengths[other], f"goes with {other!r}" if redundant else None)
