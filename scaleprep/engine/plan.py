"""A table as a source and the operations that follow it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from scaleprep import arrays
from scaleprep.errors import ScaleprepError
from scaleprep.formats.source import Source
from scaleprep.kernels import Ints
from scaleprep.schema import Column, Schema, is_text


@dataclass(frozen=True)
class Operation:
    """A row-by-row function of some columns. It runs only if something uses its outputs."""

    inputs: tuple[str, ...]
    outputs: tuple[Column, ...]
    function: Callable[..., Sequence[pa.Array]] | None
    """Takes an array for each input and gives one for each output. None until it is learned."""
    consumes: bool = False
    """The outputs take the inputs' place. Otherwise new columns go at the end."""
    adds: bool = False
    """The outputs are new, even if named like an input. Otherwise such a one replaces it."""
    filters: bool = False
    """There are no outputs: the function's one array says which rows stay."""
    repeats: bool = False
    """It filters by saying how many times each row stays. Outputs follow, with a value a copy."""
    follows: bool = False
    """It sees what the operations that are added with it, and before it, have done."""
    random: bool = False
    """The function takes the rows' ids before its inputs, so the plan must be numbered."""
    original: bool = field(default=False, kw_only=True)
    """Those ids are the ones that the rows had before any were repeated."""
    carries: tuple[type, ...] = ()
    """Summaries that can pass through, from the one input to the output of the same name."""
    carry: Callable[[Any], Any] | None = None
    """Gives a summary's result after the operation from its result before, or None if it cannot."""

    @classmethod
    def dropping(cls, names: Iterable[str]) -> "Operation":
        """Nothing uses its outputs, since it has none, so it never runs."""
        return cls(tuple(names), (), None, consumes=True)

    @classmethod
    def repeating(cls, inputs: tuple[str, ...], counts: Callable[..., Ints] | None) -> "Operation":
        """Keep each row as many times as a function of the ids and the inputs says."""
        function = counts and partial(_as_arrow, counts)
        return cls(inputs, (), function, filters=True, repeats=True, random=True)


def _same(values: pa.Array) -> list[pa.Array]:
    return [values]


def _as_arrow(function: Callable[..., Ints], *arguments: Any) -> list[pa.Array]:
    return [arrays.wrap(function(*arguments))]


@dataclass(frozen=True)
class Plan:
    source: Source
    operations: tuple[Operation, ...]
    schema: Schema
    block_rows: int | None = None
    draws: int = 0
    """How many random operations led here. Each gets other numbers from the same seed."""

    def then(self, operations: Iterable[Operation]) -> "Plan":
        """Add operations, which read each other's outputs only where one `follows`."""
        plan, together = self, list[Operation]()
        for operation in operations:
            if operation.follows:
                plan, together = plan._beside(together), []
            together.append(operation)
        return plan._beside(together)

    def _beside(self, operations: Sequence[Operation]) -> "Plan":
        added = [_typed(operation, self.schema) for operation in operations]
        places = {name: [column] for name, column in self.schema.items()}
        appended: list[Column] = []
        for operation in added:
            if operation.consumes:
                places.update({name: [] for name in operation.inputs})
            for column in operation.outputs:
                if operation.consumes:
                    places[operation.inputs[0]].append(column)
                elif column.name in operation.inputs and not operation.adds:
                    places[column.name] = [column]
                else:
                    appended.append(column)
        columns = [column for place in places.values() for column in place] + appended
        return replace(
            self,
            operations=(*self.operations, *added),
            schema=_without_clash(columns),
            draws=self.draws + sum(operation.random for operation in added),
        )

    def copied(self, names: Mapping[str, str]) -> "Plan":
        """With some columns also under new names."""
        copies = (replace(self.schema[old], name=new) for old, new in names.items())
        return self.then(
            Operation((old,), (c,), _same) for old, c in zip(names, copies, strict=True)
        )

    def select(self, names: Iterable[str]) -> "Plan":
        return replace(self, schema=Schema(self.schema[name] for name in names))


def _typed(operation: Operation, schema: Schema) -> Operation:
    """Find the outputs' types by running on no rows, so that they are stated nowhere else."""
    if operation.function is None or operation.filters:
        return operation
    ids = [np.empty(0, np.int64)] if operation.random else []
    samples = operation.function(
        *ids, *(pa.nulls(0, schema[name].type) for name in operation.inputs)
    )
    outputs = tuple(
        column
        if is_text(column.type) and is_text(sample.type)
        else replace(column, type=sample.type)
        for column, sample in zip(operation.outputs, samples, strict=True)
    )
    return replace(operation, outputs=outputs)


def _without_clash(columns: list[Column]) -> Schema:
    by_name: dict[str, Column] = {}
    for column in columns:
        other = by_name.setdefault(column.name, column)
        if other is not column and not (other.pending or column.pending):
            raise ScaleprepError(
                f"A step would add a column {column.name!r}, and there already is one. Rename "
                "it, leave it out with columns= when reading, or point the step at other columns."
            )
    return Schema(by_name.values())
