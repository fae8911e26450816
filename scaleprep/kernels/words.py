"""Bit-level helpers that several kernels share."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from scaleprep.kernels import Bytes, Floats, Ints, as_int, helper

MAGNITUDE = 0x7FFFFFFFFFFFFFFF
INFINITY = 0x7FF0000000000000
_WORD = ir.IntType(64)


def _eight_bytes(typing: Any, data: Any, at: Any) -> Any:
    """The eight bytes from any position, the first one lowest. The array must be padded."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        address = builder.bitcast(builder.gep(array.data, [arguments[1]]), _WORD.as_pointer())
        return builder.load(address, align=1)

    return types.uint64(data, types.int64), generate


def _bytes_where(comparison: str) -> Any:
    """A bit for each of the 64 bytes from any position that compares so with the byte given."""

    def typed(typing: Any, data: Any, at: Any, byte: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            array = context.make_array(signature.args[0])(context, builder, arguments[0])
            vector, first = ir.VectorType(ir.IntType(8), 64), ir.IntType(32)(0)
            address = builder.bitcast(builder.gep(array.data, [arguments[1]]), vector.as_pointer())
            one = builder.insert_element(
                vector(None), builder.trunc(arguments[2], vector.element), first
            )
            everywhere = builder.shuffle_vector(one, one, ir.VectorType(first.type, 64)(None))
            found = builder.icmp_unsigned(comparison, builder.load(address, align=1), everywhere)
            return builder.bitcast(found, _WORD)

        return types.uint64(data, types.int64, types.int64), generate

    return intrinsic(typed)


def _high_product(typing: Any, left: Any, right: Any) -> Any:
    """The upper half of a 128-bit product."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        double = ir.IntType(128)
        product = builder.mul(*(builder.zext(argument, double) for argument in arguments))
        return builder.trunc(builder.lshr(product, double(64)), _WORD)

    return types.uint64(types.uint64, types.uint64), generate


def _leading_zeros(typing: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctlz(arguments[0], ir.IntType(1)(0))

    return types.int64(types.uint64), generate


def _trailing_zeros(typing: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return types.int64(types.uint64), generate


def _bit_count(typing: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.uint64(types.uint64), generate


def _prefetch(typing: Any, data: Any, at: Any) -> Any:
    """Start to load an element, which need not exist."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        address = builder.bitcast(
            builder.gep(array.data, [arguments[1]]), ir.IntType(8).as_pointer()
        )
        flag = ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        load = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(load, [address, flag(0), flag(3), flag(1)])
        return context.get_dummy_value()

    return types.void(data, types.int64), generate


prefetch = cast(Callable[[Any, Any], None], intrinsic(_prefetch))
bit_count = cast(Callable[[np.uint64], np.uint64], intrinsic(_bit_count))
eight_bytes = cast(Callable[[Bytes, int], np.uint64], intrinsic(_eight_bytes))
bytes_equal = cast(Callable[[Bytes, int, int], np.uint64], _bytes_where("=="))
bytes_up_to = cast(Callable[[Bytes, int, int], np.uint64], _bytes_where("<="))
high_product = cast(Callable[[np.uint64, np.uint64], np.uint64], intrinsic(_high_product))
leading_zeros = cast(Callable[[np.uint64], int], intrinsic(_leading_zeros))
trailing_zeros = cast(Callable[[np.uint64], int], intrinsic(_trailing_zeros))


@helper
def order_key(bits: int, is_float: bool) -> int:
    """A signed integer that sorts as the value does, the same for 0.0 and -0.0."""
    return -(bits & MAGNITUDE) if is_float & (bits < 0) else bits


@helper
def as_float(bits: int, is_float: bool) -> float:
    return float(np.int64(bits).view(np.float64) if is_float else np.float64(bits))


@helper
def fill_nulls(validity: Bytes, start: int, fill: float, values: Floats | Ints) -> None:
    """Overwrite the nulls among values that begin at `start`. An empty bitmap has no nulls."""
    if not len(validity):
        return
    done = 0
    while done < len(values):
        at, count = start + done, min(56, len(values) - done)
        if (at >> 3) + 8 <= len(validity):
            word = eight_bytes(validity, at >> 3)
        else:
            word, count = np.uint64(validity[at >> 3]), min(count, 8 - (at & 7))
        nulls = ~(word >> np.uint64(at & 7)) & np.uint64((1 << count) - 1)
        while nulls:
            values[np.uint64(done + as_int(trailing_zeros(nulls)))] = fill
            nulls &= nulls - np.uint64(1)
        done += count
