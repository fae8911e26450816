"""Machine-word operations that Numba lacks. Kernels that use them are cached with a copy, so
delete the `__pycache__` folder here after changing one."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from scaleprep.kernels import Bytes

_WORD = ir.IntType(64)


def _eight_bytes(typing: Any, data: Any, at: Any) -> Any:
    """The eight bytes from any position, the first one lowest. The array must be padded."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        address = builder.bitcast(builder.gep(array.data, [arguments[1]]), _WORD.as_pointer())
        return builder.load(address, align=1)

    return types.uint64(data, types.int64), generate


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


eight_bytes: Callable[[Bytes, int], np.uint64] = intrinsic(_eight_bytes)
high_product: Callable[[np.uint64, np.uint64], np.uint64] = intrinsic(_high_product)
leading_zeros: Callable[[np.uint64], int] = intrinsic(_leading_zeros)
trailing_zeros: Callable[[np.uint64], int] = intrinsic(_trailing_zeros)
