"""New columns, and rules for rows, written in SQL."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from scaleprep import arrays, sql
from scaleprep.engine.plan import Operation
from scaleprep.errors import ScaleprepError, listing
from scaleprep.formats.conform import converted
from scaleprep.schema import KINDS, Column, is_text, kind_of
from scaleprep.selectors import Selector, as_selector
from scaleprep.steps.base import Step, known
from scaleprep.steps.chain import ALL, Context, Learned
from scaleprep.summaries import Learner

_SPELLS = re.compile(r"CAST|CONCAT|::|\|\|", re.IGNORECASE)


@dataclass(eq=False, repr=False, init=False)
class Derive(Step):
    """Add columns that SQL expressions compute from each row, in 64 bits and with true division.

    Each expression can use those before it, and one that reads its own name replaces that column.
    If the pipeline's target is made here, the columns that it is made from are no longer features.

    Args:
        expressions: The expressions by name, for names that cannot be keywords.
        **named: The expressions by name.

    >>> derive = Derive(ratio="a / b", large="ratio > 1")
    >>> derive.fit_transform({"a": [1, 9], "b": [2, 0]}).to_arrow().to_pydict()
    {'a': [1, 9], 'b': [2, 0], 'ratio': [0.5, None], 'large': [False, None]}
    """

    expressions: dict[str, str] = field(default_factory=dict)

    default_kinds = KINDS
    waits = only_reads = edits_target = takes_any_name = True

    def __init__(self, expressions: Mapping[str, str] | None = None, **named: Any) -> None:
        if named.pop("columns", None) is not None or not isinstance(expressions, Mapping | None):
            raise ScaleprepError('Derive takes named expressions, as in Derive(ratio="a / b").')
        self.columns, self.expressions = None, {**(expressions or {}), **named}
        self.__post_init__()
        if not self.origins:
            raise ScaleprepError('Derive needs an expression, as in Derive(ratio="a / b").')

    @property
    def origins(self) -> dict[str, tuple[str, ...]]:
        return {name: sql.parse(text).columns for name, text in self.expressions.items()}

    @property
    def selector(self) -> Selector:
        made: set[str] = set()
        read = []
        for name, origins in self.origins.items():
            read += [origin for origin in origins if origin not in made]
            made.add(name)
        return as_selector(read)

    def learn_all(self, columns: Sequence[Column], context: Context) -> Learner[dict[str, Learned]]:
        whole = [column.name for column in columns if pa.types.is_integer(column.type)]
        return known({ALL: {"makes": list(self.expressions), "whole": whole}})

    def shown(self, learned: Learned) -> dict[str, Any]:
        return {"makes": learned["makes"]}

    def operations(
        self, columns: Sequence[Column], learned: Mapping[str, Learned] | None, training: bool
    ) -> list[Operation]:
        types = {column.name: column.type for column in columns}
        unknown = learned is None or any(column.pending for column in columns)
        operations = []
        for name, text in self.expressions.items():
            expression = sql.parse(text)
            types[name] = pa.float64() if unknown else _type_of(expression, types)
            output = Column(name, types[name], kind_of(types[name]))
            function = None if unknown else partial(_computed, expression)
            if learned and function and is_text(types[name]) and _SPELLS.search(text):
                floats = [n for n in learned[ALL]["whole"] if pa.types.is_floating(types[n])]
                function = partial(_spelt, expression, floats)
            operations.append(Operation(expression.columns, (output,), function, follows=True))
        return operations


@dataclass(eq=False, repr=False)
class Filter(Step):
    """Keep the rows for which an SQL condition is true, in training and in new data.

    A condition on the target, or on a column that it is made from, acts in training only.

    Args:
        condition: Rows for which it is false or unknown are dropped.
        training_only: Leave the rows of new data alone.

    >>> Filter("age >= 18").fit_transform({"age": [12, 40, None]}).to_arrow().to_pydict()
    {'age': [40]}
    """

    condition: str
    training_only: bool = field(default=False, kw_only=True)

    default_kinds = KINDS
    waits = only_reads = True

    def __post_init__(self) -> None:
        super().__post_init__()
        sql.parse(self.condition)
        if self.columns is not None:
            raise ScaleprepError("Filter reads the columns in its condition, and takes no others.")

    @property
    def selector(self) -> Selector:
        return as_selector(sql.parse(self.condition).columns)

    def learn_all(self, columns: Sequence[Column], context: Context) -> Learner[dict[str, Learned]]:
        on_labels = any(column.name in context.labels for column in columns)
        effect = {"in_training_only": self.training_only or on_labels}
        return known({ALL: {"keeps": self.condition, "effect": effect}})

    def operations(
        self, columns: Sequence[Column], learned: Mapping[str, Learned] | None, training: bool
    ) -> list[Operation]:
        expression = sql.parse(self.condition)
        if learned is None or any(column.pending for column in columns):
            return [Operation(expression.columns, (), None, filters=True)]
        if not training and learned[ALL]["effect"]["in_training_only"]:
            return []
        found = _type_of(expression, {column.name: column.type for column in columns})
        if found != pa.bool_():
            raise ScaleprepError(
                f"The condition {listing([self.condition])} gives {found}, not true or false. "
                "Compare it with something."
            )
        return [Operation(expression.columns, (), partial(_holds, expression), filters=True)]


def _spelt(expression: sql.Expression, whole: list[str], *columns: pa.Array) -> list[pa.Array]:
    """pandas holds whole numbers with gaps as floats, and 10 must not be spelt "10.0" then."""
    pairs = zip(expression.columns, columns, strict=True)
    exact = (converted(c, Column(n, pa.int64(), "numeric")) if n in whole else c for n, c in pairs)
    return _computed(expression, *exact)


def _type_of(expression: sql.Expression, types: Mapping[str, pa.DataType]) -> pa.DataType:
    return expression(*(pa.nulls(0, types[name]) for name in expression.columns)).type


def _computed(expression: sql.Expression, *columns: pa.Array) -> list[pa.Array]:
    return [expression(*columns)]


def _holds(expression: sql.Expression, *columns: pa.Array) -> list[pa.Array]:
    return [pc.fill_null(expression(*columns), arrays.single(False)[0])]
