"""The distance between one column's two distributions."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scaleprep import arrays
from scaleprep.drift import chance
from scaleprep.drift.sides import Seen
from scaleprep.kernels import Ints
from scaleprep.learners.outlines import counts_upto, outline
from scaleprep.learners.quantiles import ranks_of
from scaleprep.schema import holds_numbers, is_text, value_type
from scaleprep.summaries import Sketch, Tally

LEAST_SHARE = 1e-4
CATEGORY_BINS = 50
_LISTED = 20
_DRAWN = 6
_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def psi(a: Ints, b: Ints) -> float:
    before, after = (np.maximum(counts / counts.sum(), LEAST_SHARE) for counts in (a, b))
    return float((after - before) @ np.log(after / before))


def clock(stored: pa.DataType) -> str | None:
    """What a column of times tells: a moment, a time of day or a duration."""
    stored = value_type(stored)
    if pa.types.is_timestamp(stored) or pa.types.is_date(stored):
        return "moment"
    return "day" if pa.types.is_time(stored) else "span" if pa.types.is_duration(stored) else None


def of_numbers(first: Seen, second: Seen) -> dict[str, Any]:
    narrow = pa.float32() in (first.column.type, second.column.type)
    a, b = (_comparable(one, narrow) for one in (first, second))
    points = np.union1d(a.values, b.values)
    if a.values.dtype != b.values.dtype:
        a, b = (replace(one, values=one.values.astype(points.dtype)) for one in (a, b))
    (low_a, high_a), (low_b, high_b) = (np.divide(counts_upto(s, points), s.count) for s in (a, b))
    least = float(np.max([low_a - high_b, low_b - high_a], initial=0))
    most = float(np.max([high_a - low_b, high_b - low_a]))
    cuts = np.unique(a.nearest(ranks_of(np.arange(1, 10) / 10, a.count))[0])
    bins = [np.diff([0, *np.add(*counts_upto(one, cuts)) // 2, one.count]) for one in (a, b)]
    p_value = 2 * min(chance.of_distance(least, a.count, b.count), chance.of_bins(*bins), 0.5)
    figures = {"ks": (least + most) / 2, "ks_error": (most - least) / 2, "psi": psi(*bins)}
    medians = [one.nearest(ranks_of([0.5], one.count))[0].item() for one in (a, b)]
    medians = list(map(_plain, medians))
    return figures | {"p_value": p_value, "medians": medians, "histogram": outline([a, b])}


def _comparable(seen: Seen, narrow: bool) -> Sketch:
    """Times as seconds. Floats at the lesser precision, or 0.1 would differ from itself."""
    sketch, stored = seen.sketch, value_type(seen.column.type)
    assert sketch is not None
    if pa.types.is_date32(stored):
        return replace(sketch, values=sketch.values * 86_400.0)
    if clock(stored):
        return replace(sketch, values=sketch.values / _PER_SECOND[getattr(stored, "unit", "ms")])
    with np.errstate(over="ignore"):
        return replace(sketch, values=sketch.values.astype(np.float32)) if narrow else sketch


def common_type(a: pa.DataType, b: pa.DataType) -> pa.DataType | None:
    """The type in which two columns' categories can be matched, if there is one."""
    if a == b:
        return a
    if is_text(a) and is_text(b):
        return pa.large_string()
    if pa.types.is_integer(a) and pa.types.is_integer(b):
        return pa.decimal128(20)
    return pa.float64() if holds_numbers(a) and holds_numbers(b) else None


def of_categories(first: Tally, second: Tally) -> dict[str, Any]:
    shared = common_type(first.values.type, second.values.type)
    both = pa.concat_arrays([pc.cast(one.values, shared, safe=False) for one in (first, second)])
    coded = both.dictionary_encode()
    codes, size = np.split(arrays.view(coded.indices), [len(first.values)]), len(coded.dictionary)
    a, b = (
        np.bincount(own, one.counts, size).astype(np.int64)
        for own, one in zip(codes, (first, second), strict=True)
    )
    totals = [one.rows - one.missing for one in (first, second)]

    def listed(positions: Ints) -> list[dict[str, Any]]:
        values = coded.dictionary.take(arrays.wrap(positions)).to_pylist()
        return [
            {"value": _plain(value), "shares": [int(a[at]) / totals[0], int(b[at]) / totals[1]]}
            for value, at in zip(values, positions, strict=True)
        ]

    def strangers(own: Ints, other: Ints) -> dict[str, Any]:
        alone = np.flatnonzero(other == 0)
        expected, p_value = chance.of_strangers(own, other)
        return {
            "count": len(alone),
            "share": float(own[alone].sum() / own.sum()),
            "expected_share": expected,
            "p_value": p_value,
            "values": listed(alone[np.argsort(-own[alone], kind="stable")[:_LISTED]]),
        }

    # A value seen once says nothing of its share, and would make identifiers seem to drift.
    order = np.argsort(-(a + b), kind="stable")[:CATEGORY_BINS]
    own = order[(a + b)[order] > 1]
    bins = [np.append(n[own], rows - n[own].sum()) for n, rows in zip((a, b), totals, strict=True)]
    figures = {"psi": psi(*bins), "p_value": chance.of_bins(*bins)}
    weights = np.maximum(a / totals[0], b / totals[1])
    drawn = {"values": listed(np.argsort(-weights, kind="stable")[:_DRAWN])}
    if not (first.exact and second.exact):
        return figures | drawn | {"note": "It has too many values to tell which are new."}
    return figures | drawn | {"new": strangers(b, a), "vanished": strangers(a, b)}


def alone(seen: Seen | None) -> dict[str, Any] | None:
    """The distribution of a column that has nothing to be compared with."""
    if seen and seen.sketch:
        return {"histogram": outline([_comparable(seen, False)]), "clock": clock(seen.column.type)}
    if seen and (tally := seen.tally):
        shares = (tally.counts[:_DRAWN] / max(tally.rows - tally.missing, 1)).tolist()
        pairs = zip(tally.values[:_DRAWN].to_pylist(), shares, strict=True)
        return {"values": [{"value": _plain(value), "shares": [part]} for value, part in pairs]}
    return None


def _plain(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)  # JSON has no infinity.
    return value if isinstance(value, bool | int | str) else str(value)
