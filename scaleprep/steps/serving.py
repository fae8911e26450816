"""Applying a fitted chain to a few rows at once, with no graph and no planning for each call."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

import pyarrow as pa

from scaleprep.block import Block
from scaleprep.dataset import Dataset, read
from scaleprep.engine.program import Program
from scaleprep.errors import ScaleprepError
from scaleprep.formats import memory
from scaleprep.formats.conform import converted, would_change
from scaleprep.formats.text.values import parsed
from scaleprep.schema import is_text, kind_of, value_type
from scaleprep.steps.chain import Chain

Row = Mapping[str, Any]
_KEPT_PROGRAMS = 256


class Server:
    """Plans `apply` once for each set of names and types that rows come with."""

    def __init__(self, chain: Chain, apply: Callable[[Dataset], Dataset]) -> None:
        self._trained, self._apply = chain.training.schema, apply
        self._used = {name for link in chain.links for name in link.reads}
        self._program = lru_cache(_KEPT_PROGRAMS)(self._planned)

    def __call__(self, rows: Iterable[Row]) -> list[dict[str, Any]]:
        rows = [rows] if isinstance(rows, Mapping | str) else list(rows)
        if not all(isinstance(row, Mapping) for row in rows):
            raise ScaleprepError('Give a list of dicts, one for each row, as in [{"age": 30}].')
        if not rows:
            return []
        names = dict.fromkeys(name for row in rows for name in row)
        block = Block({}, range(len(rows)), origin=0)
        with block.located():
            for name in names:
                block.columns[name] = self._column(name, [row.get(name) for row in rows])
        program = self._program(tuple((name, block[name].type) for name in names))
        if program is None:
            found: list[dict[str, Any]] = (
                self._apply(read(pa.table(block.columns))).to_arrow().to_pylist()
            )
            return found
        return [
            dict(zip(part.columns, values, strict=True))
            for part in program.apply(block.only(program.columns))
            for values in zip(*(cells.to_pylist() for cells in part.columns.values()), strict=True)
        ]

    def _column(self, name: str, values: list[Any]) -> pa.Array:
        try:
            cells = pa.array(values)
        except (pa.ArrowException, OverflowError, TypeError):
            return memory.whole(read({name: values}).to_arrow()[0])  # It names the fault.
        trained = self._trained.get(name)
        if trained is None:
            return cells
        stored = value_type(trained.type)
        if pa.types.is_null(cells.type):
            return pa.nulls(len(cells), stored)
        spelt = is_text(cells.type) and kind_of(stored) in ("numeric", "boolean", "time")
        if not spelt or (name not in self._used and would_change(cells.type, stored)):
            return cells
        # A plan made without the values could not tell whether they are whole numbers.
        cells = parsed(cells, trained)
        return cells if kind_of(cells.type) == "numeric" else converted(cells, trained)

    def _planned(self, types: tuple[tuple[str, pa.DataType], ...]) -> Program | None:
        """None if the rows have to be shuffled, as for a join with a large table."""
        plan = self._apply(read(pa.schema(types).empty_table()))._plan
        if plan.source.pieces:
            return None
        return Program.of(replace(plan, block_rows=None))
