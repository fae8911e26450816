"""Moving between Arrow and NumPy without copies.

`Array.to_numpy()` copies when there are nulls, and it, `pa.array()` and `pa.scalar()` import
pandas, which takes longer than many whole jobs. Hot paths use these functions instead.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import DTypeLike, NDArray

from scaleprep.kernels import Bytes, Floats, Ints
from scaleprep.kernels.columns import count_cuts_below, fill_floats, gather

Numbers = NDArray[Any]
EXACT_IN_FLOAT = 1 << 53
_DTYPES = {
    pa.from_numpy_dtype(dtype).id: dtype
    for dtype in map(np.dtype, ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8"])
}
_SIGN = np.int64(-(1 << 63))
_POOLED_ITEMS = 1 << 10
_arrow_type = cache(pa.from_numpy_dtype)


def allocate(size: int, dtype: DTypeLike) -> Numbers:
    """An unfilled array from Arrow's pool, which reuses pages where malloc would fault anew."""
    if size < _POOLED_ITEMS:
        return np.empty(size, dtype)
    return np.frombuffer(pa.allocate_buffer(size * np.dtype(dtype).itemsize), dtype)


def decoded(values: pa.Array) -> pa.Array:
    return values.dictionary_decode() if pa.types.is_dictionary(values.type) else values


def as_numbers(values: pa.Array) -> pa.Array:
    """The values in a type that NumPy shares: times as integers, decimals as floats."""
    stored = values.type
    if stored.id in _DTYPES:
        return values
    if pa.types.is_dictionary(stored):
        return as_numbers(decoded(values))
    if pa.types.is_temporal(stored):
        return values.view(pa.int64() if stored.bit_width == 64 else pa.int32())
    if pa.types.is_decimal(stored):
        # The direct cast can be a unit in the last place off, which would turn 0.1 into 0.0999….
        values = values.cast(pa.string())
    return values.cast(pa.float64())


def view(values: pa.Array) -> Numbers:
    """The numbers of an array as they lie in memory. Places that are null hold anything."""
    if (dtype := _DTYPES.get(values.type.id)) is None:
        return view(as_numbers(values))
    if not len(values):
        return np.empty(0, dtype)
    return np.frombuffer(values.buffers()[1], dtype, len(values), values.offset * dtype.itemsize)


def validity(values: pa.Array) -> pa.Buffer | None:
    """The validity bitmap from the first value on, or None if nothing is null."""
    if not values.null_count:
        return None
    bitmap = values.buffers()[0]
    if bitmap is None or values.offset % 8:
        return pc.is_valid(values).buffers()[1]
    return bitmap.slice(values.offset // 8)


def validity_bytes(values: pa.Array) -> Bytes:
    """The validity bitmap as kernels take it, which is empty if nothing is null."""
    return np.frombuffer(validity(values) or b"", np.uint8)


def wrap(numbers: Numbers, valid: pa.Buffer | None = None) -> pa.Array:
    """An Arrow array over the same memory."""
    data = bitmap(numbers) if numbers.dtype == bool else pa.py_buffer(np.ascontiguousarray(numbers))
    return pa.Array.from_buffers(_arrow_type(numbers.dtype), len(numbers), [valid, data])


def bitmap(flags: NDArray[np.bool_]) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))


def flags(values: pa.Array) -> NDArray[np.bool_]:
    """A boolean array with no nulls, unpacked."""
    if not len(values):
        return np.empty(0, bool)
    bits = np.unpackbits(np.frombuffer(values.buffers()[1], np.uint8), bitorder="little")
    return bits[values.offset : values.offset + len(values)].view(bool)


def strings(texts: Sequence[str]) -> pa.Array:
    encoded = [text.encode() for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(texts), buffers)


def single(value: bool | int | float | str) -> pa.Array:
    """An array of one value. Its first element serves as a scalar."""
    return strings([value]) if isinstance(value, str) else wrap(np.array([value]))


def is_missing(values: pa.Array) -> pa.Array:
    return pc.is_null(values, nan_is_null=True)


def has_nan(numbers: Numbers) -> bool:
    return numbers.dtype.kind == "f" and len(numbers) > 0 and bool(np.isnan(numbers.min()))


def floats(values: pa.Array, fill: float = np.nan) -> Floats:
    """The values as 64-bit floats, with `fill` wherever one is missing."""
    numbers = view(values).astype(np.float64, copy=False)
    if not values.null_count and (fill != fill or not has_nan(numbers)):
        return numbers
    out = allocate(len(numbers), np.float64)
    fill_floats(numbers, validity_bytes(values), fill, out)
    return out


def stacked(columns: Sequence[pa.Array], rows: int, shift: Floats | None = None) -> Floats:
    """A matrix with a row for each column, less its shift, and NaN for missing values."""
    out = allocate(len(columns) * rows, np.float64).reshape(len(columns), rows)
    with np.errstate(all="ignore"):
        for index, values in enumerate(columns):
            np.subtract(floats(values), 0.0 if shift is None else shift[index], out=out[index])
    return out


def bit_patterns(numbers: Numbers) -> Ints:
    """The 64-bit patterns that kernels take: floats as they are, integers as signed ones."""
    if numbers.dtype.kind == "f":
        return numbers.astype(np.float64, copy=False).view(np.int64)
    if numbers.dtype == np.uint64:
        return numbers.view(np.int64) ^ _SIGN
    return numbers.astype(np.int64, copy=False)


def order_keys(numbers: Numbers) -> Ints:
    """Integers that sort as the numbers do, with one key for 0.0 and -0.0."""
    bits = bit_patterns(numbers)
    return np.where(bits < 0, -(bits & ~_SIGN), bits) if numbers.dtype.kind == "f" else bits


def from_order_keys(keys: Ints, dtype: DTypeLike) -> Numbers:
    if np.dtype(dtype).kind == "f":
        return np.where(keys < 0, -keys | _SIGN, keys).view(np.float64).astype(dtype)
    return (keys ^ _SIGN).view(np.uint64) if dtype == np.uint64 else keys.astype(dtype)


def bin_codes(numbers: Numbers, cuts: Numbers) -> NDArray[np.int16]:
    """How many of the sorted cuts are below each number."""
    if not len(cuts):
        return np.zeros(len(numbers), np.int16)
    common = np.result_type(numbers, cuts)
    bits, edges = (bit_patterns(one.astype(common, copy=False)) for one in (numbers, cuts))
    codes = allocate(len(numbers), np.int16)
    count_cuts_below(bits, common.kind == "f", edges, codes)
    return codes


def gathered(table: NDArray[np.int32], places: Numbers) -> NDArray[np.int32]:
    """As `take`, which would first widen the places to 64 bits. A place outside gets the last."""
    out = allocate(len(places), np.int32)
    if len(table):
        gather(table, places.astype(np.int32, copy=False), out)
    return out


def positions_in(values: pa.Array, known: pa.Array, absent: int, missing: int) -> NDArray[np.int32]:
    """Each value's position among the known ones. A dictionary is looked up only once."""
    if pa.types.is_dictionary(values.type):
        table = positions_in(values.dictionary, known, absent, missing)
        if not values.null_count:
            return gathered(table, view(values.indices))
        found = wrap(table).take(values.indices)
    else:
        values = canonical(values)
        found = pc.index_in(values, value_set=canonical(known), skip_nulls=True)
        found = wrap(view(_or(found, absent)), validity(values))
    return view(_or(found, missing))


def _or(positions: pa.Array, default: int) -> pa.Array:
    return pc.fill_null(positions, wrap(np.array([default], np.int32))[0])


def canonical(values: pa.Array) -> pa.Array:
    """Values that Arrow can hash, in which NaN is null and -0.0 is 0.0."""
    if pa.types.is_decimal(values.type) and values.type.bit_width < 128:
        return values.cast(pa.decimal128(values.type.precision, values.type.scale))
    if not pa.types.is_floating(values.type):
        return values
    numbers = floats(values)
    return wrap(numbers + 0.0, bitmap(~np.isnan(numbers))).cast(
        pa.float64() if values.type == pa.float64() else pa.float32()
    )
