"""Joining the blocks of tiny files and row groups, since a block costs each column time."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from scaleprep.block import Block, BlockLimit

_TINY_ROWS, _ENOUGH_ROWS = 4096, 1 << 15


def joined(blocks: Iterable[Block], limit: BlockLimit) -> Iterator[Block]:
    held: list[Block] = []
    rows = size = 0
    most_rows = min(limit.rows or _ENOUGH_ROWS, _ENOUGH_ROWS)
    for block in blocks:
        tiny = 0 < len(block) <= min(_TINY_ROWS, most_rows // 2) and _is_as_read(block)
        weight = sum(one.get_total_buffer_size() for one in block.columns.values()) if tiny else 0
        if held and not (
            tiny and rows + len(block) <= most_rows and size + weight < limit.size / 4
        ):
            yield from _as_one(held)
            rows = size = 0
        if tiny and weight < limit.size / 8:
            held.append(block)
            rows, size = rows + len(block), size + weight
        else:
            yield from _as_one(held)
            yield block
        del block  # Otherwise it would be held while the next is decoded.
    yield from _as_one(held)


def _is_as_read(block: Block) -> bool:
    return isinstance(block.rows, range) and block.new_ids is None and not block.files


def _as_one(held: list[Block]) -> list[Block]:
    """Empties the list."""
    parts = held[:]
    held.clear()
    if len(parts) < 2:
        return parts
    try:
        columns = {name: pa.concat_arrays([p[name] for p in parts]) for name in parts[0].columns}
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return parts  # Only some have their text encoded, or their dictionaries will not unite.
    numbered, sizes = parts[0].origin is not None, [len(part) for part in parts]
    rows = np.concatenate([p.ids for p in parts]) if numbered else np.arange(sum(sizes))
    starts = rows[np.cumsum(sizes) - sizes].tolist()
    files = [(start, p.file, int(p.rows[0])) for start, p in zip(starts, parts, strict=True)]
    return [Block(columns, rows, parts[0].file, 0 if numbered else None, files=files)]
