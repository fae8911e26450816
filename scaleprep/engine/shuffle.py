"""All rows in the order of a random key."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from scaleprep import arrays, hashing
from scaleprep.block import Block
from scaleprep.engine.buckets import Bucket, bucket_of, buckets_for, scattered
from scaleprep.engine.numbering import numbered
from scaleprep.engine.plan import Plan
from scaleprep.formats.memory import whole
from scaleprep.kernels import Ints
from scaleprep.kernels.hashes import mixed

_KEY = "\0key"


def shuffled(plan: Plan, seed: int, row_bytes: int | None = None) -> Plan:
    """Shuffle now. The order does not depend on `row_bytes`, which only sizes the buckets."""
    plan = numbered(plan)
    buckets, salt = buckets_for(plan, row_bytes), hashing.salt(seed, "shuffle", plan.draws)
    route = partial(_keyed, plan.schema.to_arrow(), salt, buckets)
    sent = scattered(plan, route, buckets, plan.schema, partial(_in_order, None))
    return replace(sent, draws=plan.draws + 1)


def reshuffled(plan: Plan, seed: int, epoch: int) -> Plan:
    """A shuffled plan with its buckets, and the rows in each, in another order. No row moves."""
    salt, pieces = hashing.salt(seed, "epoch", epoch), plan.source.pieces
    buckets = (pieces[index] for index in np.argsort(mixed(np.arange(len(pieces)), salt)))
    finish = partial(_in_order, salt)
    again = [replace(bucket, finish=finish) for bucket in buckets if isinstance(bucket, Bucket)]
    return replace(plan, source=replace(plan.source, pieces=again))


def _keyed(
    schema: pa.Schema, salt: int, buckets: int, block: Block
) -> Iterator[tuple[pa.Table, Ints]]:
    keys = mixed(block.ids, salt)
    rows = pa.table(block.to_batch(schema)).append_column(_KEY, arrays.wrap(keys))
    yield rows, bucket_of(keys, buckets)


def _in_order(salt: int | None, rows: pa.Table, columns: Sequence[str]) -> pa.Table:
    keys = arrays.view(whole(rows[_KEY]))
    order = np.argsort(keys if salt is None else hashing.remixed(keys, salt))
    return rows.select([*columns, _KEY]).take(arrays.wrap(order))
