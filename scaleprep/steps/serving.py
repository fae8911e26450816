"""Applying what was fitted to a few rows at a time, with no graph and no planning for each call."""

from abc import ABC
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from scaleprep.block import Block
from scaleprep.dataset import Dataset, read
from scaleprep.engine.program import Program
from scaleprep.errors import ScaleprepError
from scaleprep.formats import memory
from scaleprep.formats.conform import converted, would_change
from scaleprep.formats.text.values import parsed
from scaleprep.schema import Column, is_text, kind_of, value_type
from scaleprep.steps.chain import Chain, Transformer

Rows = Iterable[Mapping[str, Any]]
_KEPT_PROGRAMS = 256
_SIMPLE = {float: pa.float64(), int: pa.int64(), str: pa.string(), bool: pa.bool_()}


@dataclass(eq=False)
class _Server:
    """Plans once for each purpose, and each set of names and types that rows come with."""

    chain: Chain
    programs: dict[Hashable, Program | None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.used = {name for link in self.chain.links for name in link.reads}

    def serve(
        self, rows: Rows, purpose: Hashable, apply: Callable[[Dataset], Dataset]
    ) -> list[dict[str, Any]]:
        block = self._block(rows)
        if not len(block):
            return []
        types = tuple((name, cells.type) for name, cells in block.columns.items())
        try:
            program = self.programs[purpose, types]
        except KeyError:
            data = read(pa.schema(types).empty_table())
            planned = Program.of(apply(data)._plan)
            # A join with a large table reads columns that only its shuffle can make.
            program = planned if set(planned.columns) <= set(block.columns) else None
            kept = list(self.programs.items())[-_KEPT_PROGRAMS:]
            self.programs = dict([*kept, ((purpose, types), program)])
        if program is None:
            return list(apply(read(pa.table(block.columns))).to_arrow().to_pylist())
        return [
            dict(zip(part.columns, values, strict=True))
            for part in program.apply(block.only(program.columns))
            for values in zip(*(cells.to_pylist() for cells in part.columns.values()), strict=True)
        ]

    def _block(self, given: Rows) -> Block:
        rows = list(given)
        if isinstance(given, Mapping) or not all(isinstance(row, Mapping) for row in rows):
            raise ScaleprepError('Give a list of dicts, one for each row, as in [{"age": 30}].')
        block, trained = Block({}, range(len(rows)), origin=0), self.chain.training.schema
        with block.located():
            for name in dict.fromkeys(name for row in rows for name in row):
                cells = _as_arrow(name, [row.get(name) for row in rows])
                block.columns[name] = (
                    self._typed(cells, trained[name]) if name in trained else cells
                )
        return block

    def _typed(self, cells: pa.Array, trained: Column) -> pa.Array:
        """Settle what a plan that is made without the values cannot."""
        stored = value_type(trained.type)
        if pa.types.is_null(cells.type):
            return pa.nulls(len(cells), stored)
        spelt = is_text(cells.type) and kind_of(stored) in ("numeric", "boolean", "time")
        if not spelt or (trained.name not in self.used and would_change(cells.type, stored)):
            return cells
        cells = parsed(cells, trained)
        return cells if kind_of(cells.type) == "numeric" else converted(cells, trained)


def _as_arrow(name: str, values: list[Any]) -> pa.Array:
    try:
        # Arrow is slow to infer a type.
        simple = _SIMPLE.get(type(values[0])) if len(values) == 1 else None
        return pa.array(values, simple)
    except (pa.ArrowException, OverflowError, TypeError):
        return memory.whole(read({name: values}).to_arrow()[0])  # Which explains the fault.


class Serving(Transformer, ABC):
    def transform_rows(self, rows: Rows) -> list[dict[str, Any]]:
        """`transform` for a few rows, in this thread. After the first call it plans nothing.

        >>> import scaleprep as sp
        >>> prep = sp.Pipeline([sp.Impute("mean"), sp.OneHot()]).fit({"x": [1, 3], "c": ["a", "b"]})
        >>> prep.transform_rows([{"x": None, "c": "b"}])
        [{'x': 2, 'c=a': False, 'c=b': True}]
        """
        return self._server.serve(rows, "transform", self._chain.apply)

    @property
    def _server(self) -> _Server:
        server: _Server | None = vars(self).get("_serving")
        if server is None or server.chain is not self._chain:
            server = vars(self)["_serving"] = _Server(self._chain)
        return server
