"""Ways to say which columns a step or verb works on, resolved when the schema is known."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, Literal

from scaleprep.errors import ScaleprepError, listing, unknown
from scaleprep.schema import KINDS, Column, Schema


class Selector(ABC):
    """A set of columns. Combine selectors and lists of names with `&`, `|` and `-`."""

    @abstractmethod
    def matches(self, column: Column) -> bool | None:
        """Whether the column is in the set; None if that hangs on a name not yet generated."""

    @abstractmethod
    def to_plain(self) -> Any:
        """The form that recipes and saved files use."""

    def leaves(self) -> Iterator["Selector"]:
        yield self

    @property
    def named(self) -> dict[str, None]:
        """The names that were spelt out, other than to be left out."""
        return {}

    def __and__(self, other: "Columns") -> "Selector":
        return _Combined("all_of", self, as_selector(other))

    def __or__(self, other: "Columns") -> "Selector":
        return _Combined("any_of", self, as_selector(other))

    def __sub__(self, other: "Columns") -> "Selector":
        return _Combined("except", self, as_selector(other))

    def check_names(self, columns: Iterable[Column]) -> None:
        """Refuse a name or pattern that fits nothing, since it is probably misspelt."""
        by_name = {column.name: column for column in columns}
        pending = tuple(name for name, column in by_name.items() if column.pending)
        for leaf in self.leaves():
            if isinstance(leaf, Named):
                for name in leaf.names:
                    if name not in by_name and not name.startswith(pending):
                        raise unknown("column", name, (n for n in by_name if n not in pending))
            elif isinstance(leaf, _Matching) and not any(
                leaf.matches(column) is not False for column in by_name.values()
            ):
                raise ScaleprepError(
                    f"No column matches {leaf.pattern!r}. The columns are {listing(by_name)}."
                )

    def select(self, schema: Schema) -> list[Column]:
        self.check_names(schema.values())
        return [column for column in schema.values() if self.matches(column) is not False]


Columns = Selector | str | Sequence[str]


@dataclass(frozen=True, repr=False)
class Named(Selector):
    names: dict[str, None]

    @property
    def named(self) -> dict[str, None]:
        return self.names

    def matches(self, column: Column) -> bool | None:
        if column.pending:
            return None if any(name.startswith(column.name) for name in self.names) else False
        return column.name in self.names

    def to_plain(self) -> Any:
        return list(self.names)

    def __repr__(self) -> str:
        return repr(list(self.names))


@dataclass(frozen=True, repr=False)
class OfKind(Selector):
    kinds: tuple[str, ...]

    def matches(self, column: Column) -> bool | None:
        # Numbers with stray words might be categories, so neither kind may pass them over.
        in_doubt = column.doubt is not None and column.kind == "numeric"
        return column.kind in self.kinds or (in_doubt and "nominal" in self.kinds)

    def to_plain(self) -> Any:
        return {"kind": list(self.kinds)}

    def __repr__(self) -> str:
        return " | ".join(f"{kind}()" for kind in self.kinds)


@dataclass(frozen=True, repr=False)
class _Matching(Selector):
    pattern: str

    def matches(self, column: Column) -> bool | None:
        if column.pending:
            fixed = re.split(r"[*?\[]", self.pattern)[0]
            return None if fixed.startswith(column.name) or column.name.startswith(fixed) else False
        return fnmatchcase(column.name, self.pattern)

    def to_plain(self) -> Any:
        return {"matching": self.pattern}

    def __repr__(self) -> str:
        return f"matching({self.pattern!r})"


@dataclass(frozen=True, repr=False)
class _Combined(Selector):
    how: Literal["all_of", "any_of", "except"]
    left: Selector
    right: Selector

    def matches(self, column: Column) -> bool | None:
        left, right = self.left.matches(column), self.right.matches(column)
        if self.how == "except" and right is not None:
            right = not right
        decisive = self.how == "any_of"
        if decisive in (left, right):
            return decisive
        return None if None in (left, right) else not decisive

    @property
    def named(self) -> dict[str, None]:
        return self.left.named if self.how == "except" else self.left.named | self.right.named

    def leaves(self) -> Iterator[Selector]:
        yield from self.left.leaves()
        yield from self.right.leaves()

    def to_plain(self) -> Any:
        if self.how == "except":
            return {"all_of": [self.left.to_plain()], "except": self.right.to_plain()}
        return {self.how: [self.left.to_plain(), self.right.to_plain()]}

    def __repr__(self) -> str:
        sign = {"all_of": "&", "any_of": "|", "except": "-"}[self.how]
        return f"({self.left!r} {sign} {self.right!r})"


def as_selector(columns: object) -> Selector:
    """Take a selector, a name, several names, or the table that a recipe uses."""
    if isinstance(columns, Selector):
        return columns
    if isinstance(columns, dict):
        return _from_table(columns)
    return Named(dict.fromkeys(as_names(columns)))


def as_names(names: object) -> list[str]:
    if names is None:
        return []
    if hasattr(names, "index") and hasattr(names, "dtype"):
        raise ScaleprepError("Give the column's name, not a Series of its values.")
    several = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    if not all(isinstance(name, str) for name in several):
        raise ScaleprepError(f"Columns are named by text, not by {names!r}.")
    return list(dict.fromkeys(map(str, several)))


def column_name(option: str, name: object) -> str:
    if not isinstance(name, str):
        raise ScaleprepError(f"{option}= takes one column's name, not a {type(name).__name__}.")
    return name


def _from_table(table: dict[str, Any]) -> Selector:
    parts: list[Selector] = []
    for key, value in table.items():
        if key == "kind":
            for kind in as_names(value):
                if kind not in KINDS:
                    raise unknown("kind", kind, KINDS)
            parts.append(OfKind(tuple(as_names(value))))
        elif key == "matching":
            parts.append(matching(value))
        elif key in ("all_of", "any_of"):
            if not isinstance(value, list) or not value:
                raise ScaleprepError(f"{key} takes a list of selectors, not {value!r}.")
            parts.append(_fold(key == "any_of", [as_selector(part) for part in value]))
        elif key != "except":
            raise unknown("selector", key, ["kind", "matching", "all_of", "any_of", "except"])
    chosen = _fold(False, parts) if parts else matching("*")
    return chosen - as_selector(table["except"]) if "except" in table else chosen


def _fold(union: bool, parts: list[Selector]) -> Selector:
    result = parts[0]
    for part in parts[1:]:
        result = result | part if union else result & part
    return result


def numeric() -> Selector:
    """The numeric columns.

    >>> numeric() - ["id"]
    (numeric() - ['id'])
    """
    return OfKind(("numeric",))


def nominal() -> Selector:
    """The nominal columns: categories with no order.

    >>> nominal() | ordinal()
    (nominal() | ordinal())
    """
    return OfKind(("nominal",))


def ordinal() -> Selector:
    """The ordinal columns: ordered categories, such as bin codes.

    >>> ordinal() & matching("age*")
    (ordinal() & matching('age*'))
    """
    return OfKind(("ordinal",))


def boolean() -> Selector:
    """The boolean columns, flags and one-hot columns among them.

    >>> boolean() - matching("*=*")
    (boolean() - matching('*=*'))
    """
    return OfKind(("boolean",))


def matching(pattern: str) -> Selector:
    """The columns whose whole name fits a shell-style pattern. Case counts.

    >>> matching("x*") & numeric()
    (matching('x*') & numeric())
    """
    if not isinstance(pattern, str):
        raise ScaleprepError(f"A pattern is text such as 'x*', not {pattern!r}.")
    return _Matching(pattern)


def named(*names: str) -> Selector:
    """The columns with just these names, for the left side of `&`, `|` or `-`.

    >>> named("age", "height") | matching("weight*")
    (['age', 'height'] | matching('weight*'))
    """
    return as_selector(names)
