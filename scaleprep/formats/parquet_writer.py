"""Writing Parquet, with the encoding that suits each column."""

from base64 import b64encode
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from scaleprep import arrays
from scaleprep.block import Block
from scaleprep.schema import is_text

_ROW_GROUP_ROWS = 1 << 20
_SAMPLE_ROWS = 8192
_DICTIONARY_VALUES = 100_000


def write(
    blocks: Iterable[Block], declared: pa.Schema, sink: pa.NativeFile, group_bytes: int
) -> None:
    blocks = iter(blocks)
    first = next(blocks, None)
    held = pa.schema([_as_held(field, first) for field in declared])
    batches = (block.to_batch(held) for block in chain([first] if first else [], blocks))
    del first
    groups = _row_groups(batches, group_bytes)
    group = next(groups, None)
    # Version 1 pages are read everywhere, and pyarrow writes booleans into them faster.
    options = {
        "data_page_version": "1.0",
        "max_rows_per_page": 1 << 17,
        "write_batch_size": 1 << 14,
    }
    encodings = _encodings(group) if group else {}
    with pq.ParquetWriter(sink, held, store_schema=False, **options, **encodings) as writer:
        # Readers get the declared types, though text went to the writer dictionary-encoded.
        notes = {b"ARROW:schema": b64encode(declared.serialize()), **(declared.metadata or {})}
        writer.add_key_value_metadata(notes)
        while group is not None:
            writer.write_table(group, row_group_size=len(group))
            del group
            group = next(groups, None)


def _as_held(field: pa.Field, block: Block | None) -> pa.Field:
    if not (block and is_text(field.type) and pa.types.is_dictionary(block[field.name].type)):
        return field
    values = block[field.name]
    # A dictionary is written whole, though a sample may have left few of its values in use.
    if len(values.dictionary) > len(values) and not pa.types.is_dictionary(field.type):
        return field
    return field.with_type(pa.dictionary(pa.int32(), values.type.value_type))


def _row_groups(batches: Iterable[pa.RecordBatch], most_bytes: int) -> Iterator[pa.Table]:
    held: list[pa.RecordBatch] = []
    rows = size = 0
    for batch in batches:
        held.append(batch)
        rows, size = rows + len(batch), size + batch.nbytes
        if rows >= _ROW_GROUP_ROWS or size >= most_bytes:
            yield _taken(held)
            rows = size = 0
    if rows:
        yield _taken(held)


def _taken(batches: list[pa.RecordBatch]) -> pa.Table:
    table = pa.Table.from_batches(batches)
    batches.clear()
    return pa.Table.from_arrays(list(map(_one_dictionary, table.columns)), schema=table.schema)


def _one_dictionary(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """pyarrow stops using a column's dictionary as soon as it meets a second one."""
    if not pa.types.is_dictionary(column.type):
        return column
    last = column.chunks[-1].dictionary
    # Within one row group of the input, a dictionary only grows, and nothing needs hashing.
    if not all(last[: len(chunk.dictionary)].equals(chunk.dictionary) for chunk in column.chunks):
        return column.unify_dictionaries()
    codes = pa.concat_arrays([chunk.indices for chunk in column.chunks])
    whole = pa.DictionaryArray.from_arrays(codes, last, ordered=column.type.ordered, safe=False)
    return pa.chunked_array([whole])


def _encodings(table: pa.Table) -> dict[str, Any]:
    """Skip the work that gains nothing, judging by a sample of each column."""
    if any(pa.types.is_nested(getattr(t, "storage_type", t)) for t in table.schema.types):
        leaves = _leaf_paths(table.schema)
    else:
        leaves = table.column_names
    dictionary, statistics = set(leaves), set(leaves)
    compression = dict.fromkeys(leaves, "zstd")
    for name, column in zip(table.column_names, table.columns, strict=True):
        values = max(column.chunks, key=len)
        if pa.types.is_boolean(column.type):
            statistics.remove(name)
        elif pa.types.is_dictionary(column.type):
            if len(values.dictionary) > 1024:
                statistics.remove(name)
        elif pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
            sample = arrays.view(values[:_SAMPLE_ROWS].drop_null())
            if _distinct_estimate(sample) > min(_DICTIONARY_VALUES, len(table) // 2):
                dictionary.remove(name)
                if len(pa.compress(sample, "zstd")) > 0.9 * sample.nbytes:
                    compression[name] = "none"
    return {
        "use_dictionary": list(dictionary),
        "write_statistics": list(statistics),
        "compression": compression,
    }


def _leaf_paths(schema: pa.Schema) -> list[str]:
    collected: list[pq.FileMetaData] = []
    pq.ParquetWriter(pa.MockOutputStream(), schema, metadata_collector=collected).close()
    return [column.path for column in collected[0].schema]


def _distinct_estimate(sample: arrays.Numbers) -> float:
    """Chao's estimate of how many distinct values the sample was drawn from."""
    counts = np.unique(sample, return_counts=True)[1]
    once, twice = int((counts == 1).sum()), int((counts == 2).sum())
    return len(counts) + once * (once - 1) / (2 * (twice + 1))
