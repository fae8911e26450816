"""A table as a source and the operations that follow it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from scaleprep.errors import ScaleprepError
from scaleprep.formats.source import Source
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
    filters: bool = False
    """There are no outputs: the function's one array says which rows stay."""
    carries: tuple[type, ...] = ()
    """Summaries that can pass through, from the one input to the output of the same name."""
    carry: Callable[[Any], Any] | None = None
    """Gives a summary's result after the operation from its result before, or None if it cannot."""


@dataclass(frozen=True)
class Plan:
    source: Source
    operations: tuple[Operation, ...]
    schema: Schema
    block_rows: int | None = None

    def then(self, operations: Iterable[Operation]) -> "Plan":
        """Add operations that do not read each other's outputs."""
        added = [_typed(operation, self.schema) for operation in operations]
        places = {name: [column] for name, column in self.schema.items()}
        appended: list[Column] = []
        for operation in added:
            if operation.consumes:
                places.update({name: [] for name in operation.inputs})
            for column in operation.outputs:
                if operation.consumes:
                    places[operation.inputs[0]].append(column)
                elif column.name in operation.inputs:
                    places[column.name] = [column]
                else:
                    appended.append(column)
        columns = [column for place in places.values() for column in place] + appended
        return replace(self, operations=(*self.operations, *added), schema=_without_clash(columns))

    def select(self, names: Iterable[str]) -> "Plan":
        return replace(self, schema=Schema(self.schema[name] for name in names))


def _typed(operation: Operation, schema: Schema) -> Operation:
    """Find the outputs' types by running on no rows, so that they are stated nowhere else."""
    if operation.function is None or operation.filters:
        return operation
    samples = operation.function(*(pa.nulls(0, schema[name].type) for name in operation.inputs))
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
