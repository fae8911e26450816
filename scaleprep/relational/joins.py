"""Joining two tables."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from scaleprep.dataset import Data, Dataset, read
from scaleprep.engine import buckets
from scaleprep.engine.derived import derived
from scaleprep.engine.plan import Plan
from scaleprep.engine.planner import learn
from scaleprep.relational.beside import where_found
from scaleprep.relational.broadcast import Lookup, broadcast_unit, count_matches
from scaleprep.relational.copies import keeping_ids
from scaleprep.relational.distinct import distinct
from scaleprep.relational.partitioned import looked_up, paired
from scaleprep.relational.sides import (
    STAYS_IF_FOUND,
    How,
    Key,
    added_names,
    key_names,
    require_present,
)
from scaleprep.relational.stacking import stacked
from scaleprep.summaries import Rows
from scaleprep.summaries.base import asking
from scaleprep.validation import checked


@dataclass(frozen=True)
class Matches:
    rows: int
    """The rows of the left table."""
    matched: int
    """Those of them whose key is in the right table."""

    @property
    def rate(self) -> float:
        return self.matched / max(self.rows, 1)

    def __str__(self) -> str:
        return f"{self.matched:,} of {self.rows:,} left rows ({self.rate:.2%}) found a match."


class Joined(Dataset):
    """A Dataset that also says how well its two sides matched."""

    def __init__(self, data: Dataset, count: Callable[[], Matches]) -> None:
        super().__init__(data._reader, data._plan, data._carried, data._joined)
        self._count = count

    @cached_property
    def matches(self) -> Matches:
        """`rows` on the left, how many `matched`, and the `rate`. The first use reads the keys."""
        return self._count()

    @property
    def match_rate(self) -> float:
        """The share of the left rows whose key is in the right table."""
        return self.matches.rate


def join(
    a: Data,
    b: Data,
    on: str | Sequence[str] | Mapping[str, str],
    how: How = "left",
    suffix: str | None = None,
    *,
    many: bool = False,
) -> Joined:
    """The rows of `a`, in their order, with the columns of the rows of `b` that share their key.

    A small `b` is held in memory and the result is lazy. Otherwise matches are found now.

    Args:
        a: The left table.
        b: The right table.
        on: The key's columns, or `{left name: right name}`. A missing key matches nothing.
        how: "left" keeps every row of `a`, and "inner" those that match. "outer" is "left"
            followed by the unmatched rows of `b`. "semi" and "anti" add no columns, and keep the
            rows that match or that do not.
        suffix: Added to the names of `b` that `a` also has. Without it, those are an error.
        many: Repeat a row of `a` for each of its matches. Without it, several are an error.

    >>> flights, planes = {"plane": ["N2", "N9", "N2"]}, {"tail": ["N1", "N2"], "seats": [55, 182]}
    >>> joined = join(flights, planes, on={"plane": "tail"})
    >>> joined.to_arrow().to_pydict()
    {'plane': ['N2', 'N9', 'N2'], 'seats': [182, None, 182]}
    >>> print(joined.matches)
    2 of 3 left rows (66.67%) found a match.
    """
    left, right, pairs = read(a), read(b), key_names(on)
    how, many = checked("join", "how", how, How), checked("join", "many", many, bool)
    suffix = checked("join", "suffix", suffix, str | None)
    require_present(pairs, left._names, "the left table")
    require_present(pairs.values(), right._names, "the right table")
    filters = how in ("semi", "anti")
    names = {} if filters else added_names(left._names, right._names, pairs, suffix)
    keys = [Key.of(left.schema[ours], right.schema[theirs]) for ours, theirs in pairs.items()]
    ours, theirs = left._plan, right._plan
    plan, matched = _joined(ours, theirs, keys, names, "left" if how == "outer" else how, many)
    if how == "outer":
        plan = stacked([plan, _unmatched(ours, theirs, keys, names)])
    carried = (new for old, new in names.items() if old in right._carried)
    result = left._with(plan, carried, right._files)
    return Joined(result, partial(_matches, ours, matched))


def _is_small(plan: Plan) -> bool:
    return buckets.size_of(plan)[1] < 2 * broadcast_unit()


def _joined(
    left: Plan, right: Plan, keys: Sequence[Key], names: Mapping[str, str], how: How, many: bool
) -> tuple[Plan, Callable[[], Plan]]:
    """The join, and a way to get the left rows that match."""
    filters = how in ("semi", "anti")
    right = right.select(key.right for key in keys) if filters else right
    if not (small := _is_small(right)) and filters:
        small = _is_small(right := distinct(right, right.schema.names))
    if small:
        lookup = Lookup(right, keys, names)
        matched = partial(left.then, lookup.operations("semi"))
        if many and not filters:
            if lookup.index.repeats:
                return lookup.repeating(left, how), matched
            # Numbered anew, as after a shuffle, so that a seeded sample is the same.
            return derived(left.then(lookup.operations(how))), matched
        if lookup.index.repeats and not filters:
            learn(left, count_matches(lookup))  # Refuses growth now, not in the middle of a write.
        return left.then(lookup.operations(how)), matched
    if many and not filters:
        return paired(left, right, keys, names, how), partial(_filtered, left, right, keys, "semi")
    flagged = keeping_ids(left, partial(looked_up, right=right, keys=keys, names=names))
    return where_found(flagged, STAYS_IF_FOUND[how]), partial(where_found, flagged)


def _filtered(left: Plan, right: Plan, keys: Sequence[Key], how: How) -> Plan:
    return _joined(left, right, keys, {}, how, many=False)[0]


def _unmatched(left: Plan, right: Plan, keys: Sequence[Key], names: Mapping[str, str]) -> Plan:
    """The right rows that nothing matches, under the result's names."""
    swapped = [replace(key, left=key.right, right=key.left) for key in keys]
    renamed = {key.right: key.left for key in keys} | dict(names)
    # By way of other names, since a new name may be another column's old one.
    between = {old: f"\0{new}" for old, new in renamed.items()}
    alone = _filtered(right, left, swapped, "anti").copied(between).select(between.values())
    return alone.copied({name: name[1:] for name in between.values()}).select(renamed.values())


def _matches(left: Plan, matched: Callable[[], Plan]) -> Matches:
    return Matches(learn(left, asking(Rows())), learn(matched(), asking(Rows())))
