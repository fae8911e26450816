"""Splitting a flat table into tables that each state a fact once."""

import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import pyarrow as pa

from scaleprep.dataset import Data, Dataset, read
from scaleprep.engine.planner import learn
from scaleprep.errors import ScaleprepError, listing
from scaleprep.learners.comparable import KINDS, comparable
from scaleprep.learners.dependencies import Judge, discover
from scaleprep.learners.violations import Left
from scaleprep.relational.distinct import deduplicate
from scaleprep.relational.reduction import Reduction, if_few
from scaleprep.schema import Schema, require_columns
from scaleprep.selectors import as_names
from scaleprep.summaries.base import asking
from scaleprep.summaries.determined import Orphans
from scaleprep.validation import at_least

Given: TypeAlias = "Mapping[str | tuple[str, ...], str | Sequence[str]] | pa.Table"
Rules = dict[Left, list[str]]
_KINDS = (*KINDS, "text")
_LONGEST_NAME = 60


def decompose(
    data: Data, dependencies: "Given | None" = None, *, max_size: int = 2
) -> dict[str, Dataset]:
    """Split a table into third normal form. Joining the parts gives back the original.

    The first part, "main", has every row, in order. Each later one is named after its key and has a
    row for each of the key's values. It shares only that key with the parts before it, so left
    joins in order, on the shared columns, restore the table.

    Args:
        data: A Dataset, or anything that `read` takes.
        dependencies: Such as `{"zip": ["city"], ("shop", "item"): "price"}`, or rows of the table
            that `dependencies` gives. They are verified. The default is all that the data shows,
            which in a small table include accidents.
        max_size: The most columns in a determinant that is searched for.

    >>> table = {"order": [1, 2, 3], "supplier": list("aab"), "city": ["Rome", "Rome", "Oslo"]}
    >>> parts = decompose(table)
    >>> parts["main"].schema.names, parts["supplier"].to_arrow().to_pydict()
    (['order', 'supplier'], {'supplier': ['a', 'b'], 'city': ['Rome', 'Oslo']})
    """
    data, max_size = read(data), at_least("max_size", max_size, 1)
    rules = _found(data, max_size) if dependencies is None else _given(data.schema, dependencies)
    facts = _facts(data, _involved(rules))
    if dependencies is not None and rules:
        _verify(facts, rules)
    # A constant has no key to be joined on.
    rules = {left: rights for left, rights in rules.items() if left}
    splitter = _Splitter(rules, _preferred(data.schema), _stranded(facts, rules))
    compared = comparable(data, None, _KINDS).schema if dependencies is None else data.schema
    main = splitter.split((), set(compared))
    main.held.update(set(data.schema) - set(compared))
    if dependencies is not None:
        _warn_of_unused(rules, splitter.stranded)
    parts = {"main": main.select(data, main.held)}
    for key, part in main.parts(facts):
        parts[_name(key, parts)] = part
    return parts


def _found(data: Dataset, max_size: int) -> Rules:
    rules: Rules = {}
    for one in discover(comparable(data, None, _KINDS), 0, max_size):
        if one.right is not None:
            rules.setdefault(one.left, []).append(one.right)
    return rules


def _facts(data: Dataset, names: Sequence[str]) -> Dataset:
    """These columns. If few of their rows differ, as is usual, all else is done on those alone."""
    names = [name for name in data.schema if name in names]
    plan = data._plan.select(names)
    return data._with((names and if_few(plan, Reduction(names, plan.schema))) or plan)


def _given(schema: Schema, given: Given) -> Rules:
    rules: Rules = {}
    for determinant, dependents in _pairs(given):
        left, rights = tuple(dict.fromkeys(as_names(determinant))), as_names(dependents)
        require_columns([*left, *rights], schema)
        known = rules.setdefault(left, [])
        known += [name for name in dict.fromkeys(rights) if name not in (*left, *known)]
    return {left: rights for left, rights in rules.items() if rights}


def _verify(data: Dataset, rules: Rules) -> None:
    judge = Judge.of(comparable(data, _involved(rules), _KINDS), 0, sampling=False)
    verdicts = judge.holding(rules) if judge.rows else None
    for left, rights in rules.items():
        if verdicts is not None and (
            wrong := [r for r in rights if r not in verdicts.get(left, ())]
        ):
            raise ScaleprepError(
                f"Rows that agree in {listing(left) or 'no column'} differ in {listing(wrong)}, so "
                "splitting the table there would lose data. Mend those rows, or leave that "
                "dependency out."
            )


def _pairs(given: Given) -> Iterable[tuple[str | Sequence[str], str | Sequence[str]]]:
    if isinstance(given, Mapping):
        return given.items()
    if isinstance(given, pa.Table) and {"determinant", "dependent"} <= set(given.column_names):
        return [(row["determinant"], row["dependent"] or []) for row in given.to_pylist()]
    raise ScaleprepError(
        'Give the dependencies as in {"zip": ["city", "state"]}, or as the table that '
        "dependencies() returns."
    )


def _involved(rules: Rules) -> list[str]:
    return list(dict.fromkeys(name for left, rights in rules.items() for name in (*left, *rights)))


def _stranded(data: Dataset, rules: Rules) -> set[tuple[str, str]]:
    """The pairs whose second column has a value in a row where the first is missing.

    A missing key matches nothing in a join, so that value could not be brought back.
    """
    names = _involved(rules)
    keys = {name for left in rules for name in left if not data.schema[name].complete}
    if not keys:
        return set()
    counts = learn(data._plan, asking(Orphans(tuple(names))))
    return {(names[i], names[j]) for i, j in zip(*counts.nonzero(), strict=True)}


def _warn_of_unused(rules: Rules, stranded: set[tuple[str, str]]) -> None:
    for left, rights in rules.items():
        if stuck := [right for right in rights if any((name, right) in stranded for name in left)]:
            warnings.warn(
                f"{listing(stuck)} cannot be looked up by {listing(left)}, which is missing in "
                "rows that have a value to look up. Fill the key with Impute first.",
                stacklevel=3,
            )


def _preferred(schema: Schema) -> list[str]:
    """Of columns that determine each other, the first is the key, unless it holds floats."""
    return sorted(schema, key=lambda name: pa.types.is_floating(schema[name].type))


@dataclass(frozen=True)
class _Table:
    key: Left
    held: set[str]
    taken: list["_Table"]
    """The tables taken out of it, in the order in which they can be joined."""

    @property
    def reach(self) -> set[str]:
        return self.held.union(*(one.reach for one in self.taken))

    def parts(self, data: Dataset) -> Iterator[tuple[Left, Dataset]]:
        """Each is made from the rows of the table that it is taken from, which are far fewer."""
        for one in self.taken:
            rows = deduplicate(one.select(data, one.reach), list(one.key))
            yield one.key, one.select(rows, one.held)
            yield from one.parts(rows)

    def select(self, data: Dataset, names: set[str]) -> Dataset:
        rest = [name for name in data.schema if name in names and name not in self.key]
        return data._with(data._plan.select([*self.key, *rest]))


@dataclass(frozen=True)
class _Splitter:
    rules: Rules
    preferred: list[str]
    stranded: set[tuple[str, str]]

    def split(self, key: Left, held: set[str]) -> _Table:
        taken: list[_Table] = []
        while moves := {
            left: m for left in self._lefts(held) if (m := self._movable(left, key, held))
        }:
            # The widest goes first, so that a chain such as shop, city, country stays a chain.
            left = min(moves, key=lambda one: self._order(one, moves[one]))
            held = held - moves[left]
            taken.insert(0, self.split(left, {*left, *moves[left]}))
        return _Table(key, held, taken)

    def _order(self, left: Left, moved: set[str]) -> tuple[int, int, list[int]]:
        return -len(moved), len(left), [self.preferred.index(name) for name in left]

    def _movable(self, left: Left, key: Left, held: set[str]) -> set[str]:
        determined = self._closure(left) & held
        if determined == held:
            return set()
        others = determined - {*left, *key}
        return {one for one in others if not any((name, one) in self.stranded for name in left)}

    def _lefts(self, held: set[str]) -> list[Left]:
        """Those of the rules, and those that only follow by way of columns that have gone."""
        lefts = [left for left in self.rules if held.issuperset(left)]
        direct = {right for left in lefts for right in self.rules[left]}
        for right in (held & {one for own in self.rules.values() for one in own}) - direct:
            left = [name for name in self.preferred if name in held and name != right]
            if right in self._closure(left):
                for name in left[::-1]:
                    fewer = [other for other in left if other != name]
                    left = fewer if right in self._closure(fewer) else left
                lefts.append(tuple(left))
        return lefts

    def _closure(self, names: Iterable[str]) -> set[str]:
        known, before = set(names), -1
        while len(known) > before:
            before = len(known)
            for left, rights in self.rules.items():
                if known.issuperset(left):
                    known.update(rights)
        return known


def _name(key: Left, taken: Iterable[str]) -> str:
    """One that is safe for a file, also where case is ignored."""
    stem = re.sub(r"\W+", "_", "_".join(key)).strip("_")[:_LONGEST_NAME] or "part"
    used, name, number = {one.casefold() for one in taken}, stem, 1
    while name.casefold() in used:
        number += 1
        name = f"{stem}_{number}"
    return name
