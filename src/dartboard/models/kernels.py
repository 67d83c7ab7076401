"""What the networks' compiled loops share."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba
import numpy as np
import torch
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

kernel: Callable[[Any], Any] = numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")

VECTOR = 16
"""`multiply` takes columns in multiples of this."""
_ROWS = 8 if torch.backends.cpu.get_cpu_capability() == "AVX512" else 6
"""As many vectors as the processor's registers can sum at once."""
ONE, ZERO = np.float32(1), np.float32(0)
"""Numba takes a bare number for a double, which would halve a loop's speed."""
_LIMIT, _LOG2_E, _HALF = np.float32(60), np.float32(1.4426950408889634), np.float32(0.5)
_POWERS = tuple(map(np.float32, [1.535336e-4, 1.339887e-3, 9.618437e-3, 5.550332e-2, 0.2402265, 0.6931472]))
"""Of 2 ** x - 1 between -0.5 and 0.5, from Cephes."""


@kernel
def exp(x: np.float32) -> np.float32:
    """In single precision, within 2 ** ±60. Unlike the C library's, it compiles to vector instructions."""
    x = min(max(x * _LOG2_E, -_LIMIT), _LIMIT)
    nearest = np.floor(x + _HALF)
    x -= nearest
    a, b, c, d, e, f = _POWERS
    power = np.int32((np.int32(nearest) + 127) << 23).view(np.float32)
    return power * (ONE + x * (f + x * (e + x * (d + x * (c + x * (b + x * a))))))


@kernel
def whole(count: int) -> int:
    """Rounded up to whole `VECTOR`s."""
    return -(-count // VECTOR) * VECTOR


@intrinsic
def _block(typing: Any, left: Any, right: Any, out: Any, row: Any, column: Any, add: Any) -> Any:
    """`_ROWS` by `VECTOR` of a product, summed in registers. Rows past the last one repeat it."""

    def write(context: Any, code: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(ir.FloatType(), VECTOR)
        zeros, first = ir.Constant(vector, None), ir.Constant(ir.VectorType(ir.IntType(32), VECTOR), None)
        kinds, (row, column, add) = signature.args, arguments[3:]
        arrays = [context.make_array(kinds[n])(context, code, arguments[n]) for n in range(3)]

        def at(n: int, *index: Any) -> Any:
            place = cgutils.get_item_pointer(context, code, kinds[n], arrays[n], index)
            return code.bitcast(place, vector.as_pointer()) if n else place

        count, depth = cgutils.unpack_tuple(code, arrays[0].shape)
        rows = [code.add(row, row.type(n)) for n in range(_ROWS)]
        rows = [code.select(code.icmp_signed("<", i, count), i, code.sub(count, row.type(1))) for i in rows]
        starts = [code.select(add, code.load(at(2, i, column), align=4), zeros) for i in rows]
        sums = [cgutils.alloca_once_value(code, start) for start in starts]
        with cgutils.for_range(code, depth) as loop:
            across = code.load(at(1, loop.index, column), align=4)
            for i, total in zip(rows, sums, strict=True):
                number = code.insert_element(zeros, code.load(at(0, i, loop.index)), ir.IntType(32)(0))
                term = code.fmul(code.shuffle_vector(number, zeros, first), across, flags=["contract"])
                code.store(code.fadd(code.load(total), term, flags=["contract"]), total)
        for i, total in zip(rows, sums, strict=True):
            code.store(code.load(total), at(2, i, column), align=4)

    return numba.void(left, right, out, numba.intp, numba.intp, numba.boolean), write


@numba.njit("f4[:, ::1](f4[:, :], f4[:, ::1], f4[:, ::1], b1)", cache=True, nogil=True)
def multiply(left: np.ndarray, right: np.ndarray, out: np.ndarray, add: bool) -> np.ndarray:
    """Put `left @ right` in `out`, or `add` it. For small float32 matrices, where BLAS is half as fast.

    `left` may have any strides. The rows of the other two must be contiguous, and whole `VECTOR`s long.
    """
    assert left.shape == (len(out), len(right)) and right.shape[1] == out.shape[1] == whole(out.shape[1])
    for column in range(0, out.shape[1], VECTOR):
        for row in range(0, len(out), _ROWS):
            _block(left, right, out, row, column, add)  # type: ignore[call-arg]
    return out


def in_threads(work: Callable[[int, int], None], size: int) -> None:
    """Call `work(part, parts)` for each part, on as many of torch's threads as `size` numbers are worth."""
    if (parts := min(size // 2**19, torch.get_num_threads())) <= 1:
        return work(0, 1)
    with ThreadPoolExecutor(parts) as pool:
        others = [pool.submit(work, part, parts) for part in range(1, parts)]
        work(0, parts)
        for other in others:
            other.result()
    return None
