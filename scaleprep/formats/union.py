"""Many files as one table: columns matched by name, types widened, Hive folders as columns."""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pyarrow as pa

from scaleprep import arrays
from scaleprep.block import Block, BlockLimit
from scaleprep.config import MB
from scaleprep.errors import ScaleprepError
from scaleprep.formats.conform import converted, widened
from scaleprep.formats.files import File
from scaleprep.formats.source import Source, Wrapper
from scaleprep.schema import Column, Schema, is_list, is_text, kind_of

_Held = tuple[File | None, Source]
_Folders = tuple[tuple[str, str | None], ...]


@dataclass(frozen=True)
class _Fitted(Wrapper):
    """A piece of one file, giving the columns and types of the whole table."""

    own: frozenset[str]
    schema: Schema
    constants: Mapping[str, pa.Array]

    def blocks(self, columns: Sequence[str], limit: BlockLimit) -> Iterator[Block]:
        own = [name for name in columns if name in self.own]
        limit = replace(limit, rows=limit.rows_at(8 * len(columns)))
        types = {name: self.schema[name].type for name in columns}
        for block in self.piece.blocks(own, limit):
            with block.located():
                fitted = {
                    name: self._values(self.schema[name], block)
                    for name, stored in types.items()
                    if name not in self.own or not block.columns[name].type.equals(stored)
                }
            block.columns.update(fitted)
            del fitted
            yield block

    def _values(self, column: Column, block: Block) -> pa.Array:
        if column.name in self.own:
            return converted(block[column.name], column)
        if column.name not in self.constants:
            return pa.nulls(len(block), column.type)
        value, first = self.constants[column.name], arrays.wrap(np.zeros(len(block), np.int32))
        if is_text(value.type) and not value.null_count:
            return pa.DictionaryArray.from_arrays(first, value)
        return value.take(first)


def united(
    files: Sequence[File | None],
    sources: Sequence[Source],
    partitions: Sequence[Column],
    chosen: Container[str],
) -> Source:
    """One source from each file's own. `partitions` are the columns that folder names give."""
    alike: dict[int, list[_Held]] = {}
    for file, source in zip(files, sources, strict=True):
        alike.setdefault(id(source.schema), []).append((file, source))
    holders: dict[str, list[list[_Held]]] = {}
    for group in alike.values():
        for name in group[0][1].schema:
            holders.setdefault(name, []).append(group)
    columns = {
        name: _widest(name, held, len(alike)) for name, held in holders.items() if name in chosen
    }
    schema = Schema([*columns.values(), *(c for c in partitions if c.name not in columns)])
    names = {key: frozenset(group[0][1].schema) for key, group in alike.items()}

    @cache
    def constants(folders: _Folders, own: frozenset[str]) -> dict[str, pa.Array]:
        return {
            name: converted(arrays.strings([value]), schema[name])
            for name, value in folders
            if value is not None and name in schema and name not in own
        }

    pieces = [
        _Fitted(piece, own, schema, constants(file.partitions if file else (), own))
        for file, source in zip(files, sources, strict=True)
        for own in [names[id(source.schema)]]
        for piece in source.pieces
    ]
    return replace(sources[0], schema=schema, pieces=pieces)


def _widest(name: str, groups: list[list[_Held]], group_count: int) -> Column:
    """The files of a group have one schema, so the first speaks for all."""
    holders = [group[0] for group in groups]
    columns = [source.schema[name] for _, source in holders]
    stored, first_file = pa.null(), None
    if _common_type(columns) is None:
        # pandas and others save a column with no values under whichever type comes first.
        filled = (next((h for h in group if _has_values(h[1], name)), None) for group in groups)
        holders = [held for held in filled if held] or holders[:1]
    for file, source in holders:
        own = _computable(source.schema[name].type)
        wider = widened(stored, own)
        if wider is None:
            raise ScaleprepError(
                f"Column {name!r} is {stored} in {first_file} but {own} in {file}. Save one of "
                "them again with the other's type, or leave the column out with columns=."
            )
        stored, first_file = wider, first_file if wider == stored else file
    typed = [s.schema[name] for _, s in holders if s.schema[name].type != pa.null()] or columns
    agreed = len({(column.kind, column.levels) for column in typed}) == 1
    return replace(
        typed[0],
        type=stored,
        kind=typed[0].kind if agreed else kind_of(stored),
        levels=typed[0].levels if agreed else None,
        nullable=len(columns) < group_count or any(column.nullable for column in columns),
    )


def _common_type(columns: Sequence[Column]) -> pa.DataType | None:
    common = pa.null()
    for stored in {_computable(column.type) for column in columns}:
        common = common and widened(common, stored)
    return common


def _computable(stored: pa.DataType) -> pa.DataType:
    """Arrow cannot filter string views, and a narrow dictionary overflows when files unite."""
    if pa.types.is_dictionary(stored):
        return pa.dictionary(pa.int32(), _computable(stored.value_type), stored.ordered)
    if pa.types.is_struct(stored):
        return pa.struct([part.with_type(_computable(part.type)) for part in stored])
    if is_list(stored) or pa.types.is_fixed_size_list(stored):
        inner = stored.value_field.with_type(_computable(stored.value_type))
        large = pa.types.is_large_list(stored)
        return pa.large_list(inner) if large else pa.list_(inner, getattr(stored, "list_size", -1))
    return {pa.string_view().id: pa.large_string(), pa.binary_view().id: pa.large_binary()}.get(
        stored.id, stored
    )


def _has_values(source: Source, name: str) -> bool:
    blocks = (b for piece in source.pieces for b in piece.blocks([name], BlockLimit(MB)))
    return any(arrays.is_missing(block[name]).false_count for block in blocks)
