"""Any summaries, once for each group of rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from scaleprep import arrays
from scaleprep.block import Block
from scaleprep.errors import ScaleprepError, listing
from scaleprep.kernels import Ints
from scaleprep.summaries.base import Summary

MOST_BYTES = 400_000_000


@dataclass(frozen=True)
class Groups:
    """The distinct keys, a column each, and for each summary what holds for each key."""

    keys: list[pa.Array]
    values: list[Any]


@dataclass(frozen=True)
class By(Summary[Groups | None, Groups]):
    """Group rows by key columns. A missing key is a group, and groups come out sorted."""

    keys: tuple[str, ...]
    summaries: tuple[Summary[Any, Any], ...]
    nothing: Groups | None = None
    size: ClassVar[int] = MOST_BYTES
    needs_head: ClassVar[bool] = True

    @property
    def columns(self) -> tuple[str, ...]:
        inner = (name for summary in self.summaries for name in summary.columns)
        return tuple(dict.fromkeys([*self.keys, *inner]))

    def primed(self, head: Block) -> Self:
        primed = replace(self, summaries=tuple(summary.primed(head) for summary in self.summaries))
        return replace(primed, nothing=primed.update(None, head.slice(0, 0)))

    def empty(self) -> Groups | None:
        return None

    def update(self, state: Groups | None, block: Block) -> Groups | None:
        keys, order, bounds = self._sorted_into_groups([block[name] for name in self.keys])
        states = [
            summary.summarise_runs(block.only(summary.columns).take(order), bounds)
            for summary in self.summaries
        ]
        return self.merge(state, Groups(keys, states))

    def merge(self, left: Groups | None, right: Groups | None) -> Groups | None:
        if left is None or right is None:
            return left or right
        both = [pa.concat_arrays(pair) for pair in zip(left.keys, right.keys, strict=True)]
        keys, order, bounds = self._sorted_into_groups(both)
        states = [
            summary.merge_runs(np.concatenate(pair)[order], bounds)
            for summary, *pair in zip(self.summaries, left.values, right.values, strict=True)
        ]
        return Groups(keys, states)

    def finish(self, state: Groups | None) -> Groups:
        state = state or self.nothing
        assert state is not None
        table = pa.table(dict(zip(self.keys, state.keys, strict=True)))
        order = pc.sort_indices(table, [(name, "ascending") for name in self.keys])
        results = [
            summary.finish_each(states[arrays.view(order)])
            for summary, states in zip(self.summaries, state.values, strict=True)
        ]
        return Groups([key.take(order) for key in state.keys], results)

    def _sorted_into_groups(self, keys: Sequence[pa.Array]) -> tuple[list[pa.Array], Ints, Ints]:
        distinct, order, bounds = sorted_into_groups(keys)
        most = MOST_BYTES // max(1, sum(summary.size for summary in self.summaries))
        if len(distinct[0]) > most:
            raise ScaleprepError(
                f"Grouping by {listing(self.keys)} gives more than {most:,} groups, the most that "
                "fit in memory for this many columns. Choose fewer columns or a coarser key."
            )
        return distinct, order, bounds


def sorted_into_groups(keys: Sequence[pa.Array]) -> tuple[list[pa.Array], Ints, Ints]:
    """The distinct keys, the stable order that puts equal keys together, and each run's bounds."""
    codes, count = _codes(keys[0])
    for key in keys[1:]:
        more, size = _codes(key)
        codes, count = _codes(arrays.wrap(codes.astype(np.int64) * size + more))
    order = np.argsort(codes.astype(np.uint16) if count <= 1 << 16 else codes, kind="stable")
    bounds = np.append(0, np.cumsum(np.bincount(codes)))
    firsts = arrays.wrap(order[bounds[:-1]])
    return [arrays.canonical(arrays.decoded(key.take(firsts))) for key in keys], order, bounds


def _codes(values: pa.Array) -> tuple[NDArray[np.int32], int]:
    if pa.types.is_null(values.type):
        return np.zeros(len(values), np.int32), min(1, len(values))
    if pa.types.is_dictionary(values.type):
        values = (
            arrays.canonical(values.dictionary).dictionary_encode().indices.take(values.indices)
        )
    encoded = arrays.canonical(values).dictionary_encode(null_encoding="encode")
    return arrays.view(encoded.indices), len(encoded.dictionary)
