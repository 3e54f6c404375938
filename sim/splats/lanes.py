"""Sixteen floats as one value, so that vector code reads as ordinary arithmetic.

Each operation is given twice: in NumPy, which says what it means, and in LLVM's portable vector instructions, which
kernels use. LLVM fits those to the CPU: one AVX-512 register, two of AVX2, or four of NEON.
"""

import math
import operator
from collections.abc import Callable
from itertools import product, zip_longest
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike, NDArray

from splatpilot.calib.arrays import Floats, Mask

LANES = 16
CACHE_LINE = 64  # bytes
Lanes = Floats


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """An empty array that starts on a cache line, so that no lanes straddle two."""
    raw = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, raw, offset=-raw.ctypes.data % CACHE_LINE)


def load(array: Floats, start: int) -> Lanes:
    """Sixteen neighbours from a C-contiguous array. `start` counts floats, and is not checked."""
    return array.reshape(-1)[start : start + LANES].copy()


def store(array: Floats, start: int, value: Lanes) -> None:
    array.reshape(-1)[start : start + LANES] = value


def store_records(records: NDArray[Any], start: int, fields: tuple[Lanes, ...]) -> None:
    """Write one record of sixteen floats for each lane. `start` counts the array's own items."""
    records.reshape(-1)[start:].view(np.float32)[: LANES**2] = np.transpose(fields).ravel()


def load_records(records: NDArray[Any], start: int) -> tuple[Lanes, ...]:
    """The fields of sixteen records, as `store_records` took them."""
    return tuple(records.reshape(-1)[start:].view(np.float32)[: LANES**2].reshape(LANES, LANES).T.copy())


def sums(rows: tuple[Lanes, ...]) -> Lanes:
    """Each lane gets the sum of one of up to sixteen rows, and any that are left over get 0."""
    return np.pad(np.sum(rows, axis=1, dtype=np.float32), (0, LANES - len(rows)))


def prefetch(array: NDArray[Any], index: int | np.uint32) -> None:
    """Hint that an item will soon be read."""


def spread(value: float) -> Lanes:
    return np.full(LANES, value, np.float32)


def where(mask: Mask, chosen: Lanes | float, otherwise: Lanes | float) -> Lanes:
    return np.where(mask, chosen, otherwise).astype(np.float32)


def at_least(value: Lanes, limit: Lanes | float) -> Lanes:
    """NaN becomes the limit."""
    return where(value > limit, value, limit)


def at_most(value: Lanes, limit: Lanes | float) -> Lanes:
    """NaN becomes the limit."""
    return where(value < limit, value, limit)


def sqrt(value: Lanes) -> Lanes:
    return np.sqrt(value)


def floor(value: Lanes) -> Lanes:
    return np.floor(value)


def as_integers(value: Lanes) -> Lanes:
    """The bits of whole numbers as int32, for the integer fields of a record."""
    return value.astype(np.int32).view(np.float32)


def any_of(mask: Mask) -> bool:
    return bool(mask.any())


class _Vector(types.Type):  # type: ignore[misc]
    def __init__(self, element: Any) -> None:
        self.llvm = ir.VectorType(element, LANES)
        super().__init__(f"lanes({element})")


@register_model(_Vector)
class _InRegisters(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, vector.llvm)


_FLOATS, _MASK = _Vector(ir.FloatType()), _Vector(ir.IntType(1))
_INT = ir.IntType(32)


def _define(function: Callable[..., Any], parameters: tuple[Any, ...], result: Any, emit: Callable[..., Any]) -> None:
    """Have kernels compile `function` as `emit(builder, *arguments)`.

    Arrays arrive as pointers, and a number given in place of lanes is spread over them.
    """

    def fits(given: Any, wanted: Any) -> bool:
        if wanted is types.Array:
            return isinstance(given, types.Array) and given.layout == "C"
        if wanted == _FLOATS:
            return given == _FLOATS or isinstance(given, types.Number)
        return isinstance(given, wanted) if isinstance(wanted, type) else bool(given == wanted)

    def infer(*given: Any) -> Any:
        ours = function.__module__ == __name__ or any(isinstance(kind, _Vector) for kind in given)
        return result if ours and len(given) == len(parameters) and all(map(fits, given, parameters)) else None

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def convert(value: Any, given: Any, wanted: Any) -> Any:
            if wanted is types.Array:
                return context.make_array(given)(context, builder, value).data
            if wanted is types.Integer:
                return context.cast(builder, value, given, types.intp)
            if wanted == _FLOATS != given:
                number = context.cast(builder, value, given, types.float32)
                first = builder.insert_element(_FLOATS.llvm(ir.Undefined), number, _INT(0))
                return _shuffle(builder, first, first, [0] * LANES)
            return value

        value = emit(builder, *map(convert, arguments, signature.args, parameters))
        return context.get_dummy_value() if result == types.none else value

    typers = {1: lambda a: infer(a), 2: lambda a, b: infer(a, b), 3: lambda a, b, c: infer(a, b, c)}
    type_callable(function)(lambda context: typers[len(parameters)])
    for kinds in product(*((kind, types.Number) if kind == _FLOATS else (kind,) for kind in parameters)):
        if function.__module__ == __name__ or any(isinstance(kind, _Vector) for kind in kinds):
            lower_builtin(function, *kinds)(lower)


def _shuffle(builder: Any, first: Any, second: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_INT, len(picks))(picks))


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _address(builder: Any, data: Any, start: Any) -> Any:
    return builder.bitcast(builder.gep(data, [start]), _FLOATS.llvm.as_pointer())


def _swapped(builder: Any, first: Any, second: Any, size: int) -> list[Any]:
    """Two rows, once the first one's odd runs of `size` lanes have changed places with the second one's even runs."""
    upper = [lane + LANES - size if lane & size else lane for lane in range(LANES)]
    return [_shuffle(builder, first, second, [pick + shift for pick in upper]) for shift in (0, size)]


def _transposed(builder: Any, rows: list[Any]) -> list[Any]:
    for size in (8, 4, 2, 1):  # swap ever smaller squares across the diagonal
        for i in (i for i in range(LANES) if not i & size):
            rows[i], rows[i + size] = _swapped(builder, rows[i], rows[i + size], size)
    return rows


def _records(builder: Any, data: Any, start: Any) -> list[Any]:
    return [builder.gep(_address(builder, data, start), [_INT(i)]) for i in range(LANES)]


def _store_records(builder: Any, data: Any, start: Any, fields: Any) -> None:
    rows = _transposed(builder, cgutils.unpack_tuple(builder, fields))
    for row, address in zip(rows, _records(builder, data, start), strict=True):
        builder.store(row, address, align=4)


def _load_records(builder: Any, data: Any, start: Any) -> Any:
    rows = [builder.load(address, align=4) for address in _records(builder, data, start)]
    return cgutils.pack_array(builder, _transposed(builder, rows))


def _sums(builder: Any, given: Any) -> Any:
    rows, zero = cgutils.unpack_tuple(builder, given), _FLOATS.llvm(None)
    for size in (1, 2, 4, 8):  # a transposition that adds each pair of rows as it goes
        pairs = zip_longest(rows[::2], rows[1::2], fillvalue=zero)
        rows = [builder.fadd(*_swapped(builder, first, second, size)) for first, second in pairs]
    return rows[0]


def _prefetch(builder: Any, data: Any, index: Any) -> None:
    address = builder.bitcast(builder.gep(data, [index]), cgutils.voidptr_t)
    read, keep, data_cache = _INT(0), _INT(3), _INT(1)
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, read, keep, data_cache)


_ONE, _TWO, _PLACE = (_FLOATS,), (_FLOATS, _FLOATS), (types.Array, types.Integer)
_define(operator.add, _TWO, _FLOATS, lambda b, x, y: b.fadd(x, y))
_define(operator.sub, _TWO, _FLOATS, lambda b, x, y: b.fsub(x, y))
_define(operator.mul, _TWO, _FLOATS, lambda b, x, y: b.fmul(x, y))
_define(operator.truediv, _TWO, _FLOATS, lambda b, x, y: b.fdiv(x, y))
_define(operator.lt, _TWO, _MASK, lambda b, x, y: b.fcmp_ordered("<", x, y))
_define(operator.le, _TWO, _MASK, lambda b, x, y: b.fcmp_ordered("<=", x, y))
_define(operator.gt, _TWO, _MASK, lambda b, x, y: b.fcmp_ordered(">", x, y))
_define(operator.ge, _TWO, _MASK, lambda b, x, y: b.fcmp_ordered(">=", x, y))
_define(operator.and_, (_MASK, _MASK), _MASK, lambda b, x, y: b.and_(x, y))
_define(load, _PLACE, _FLOATS, lambda b, data, start: b.load(_address(b, data, start), align=4))
_define(store, (*_PLACE, _FLOATS), types.none, lambda b, data, start, x: b.store(x, _address(b, data, start), align=4))
_define(store_records, (*_PLACE, types.UniTuple(_FLOATS, LANES)), types.none, _store_records)
_define(load_records, _PLACE, types.UniTuple(_FLOATS, LANES), _load_records)
_define(sums, (types.UniTuple,), _FLOATS, _sums)
_define(prefetch, _PLACE, types.none, _prefetch)
_define(spread, _ONE, _FLOATS, lambda b, x: x)
_define(where, (_MASK, *_TWO), _FLOATS, lambda b, mask, x, y: b.select(mask, x, y))
_define(at_least, _TWO, _FLOATS, lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))
_define(at_most, _TWO, _FLOATS, lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y))
_define(sqrt, _ONE, _FLOATS, lambda b, x: _call(b, f"llvm.sqrt.v{LANES}f32", x.type, x))
_define(floor, _ONE, _FLOATS, lambda b, x: _call(b, f"llvm.floor.v{LANES}f32", x.type, x))
_define(as_integers, _ONE, _FLOATS, lambda b, x: b.bitcast(b.fptosi(x, ir.VectorType(_INT, LANES)), x.type))
_define(any_of, (_MASK,), types.boolean, lambda b, x: _call(b, f"llvm.vector.reduce.or.v{LANES}i1", ir.IntType(1), x))
