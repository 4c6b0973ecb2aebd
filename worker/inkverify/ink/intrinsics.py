"""What kernels need and Numba lacks, written in LLVM's own terms: vectors, and arrays on the stack.

Lanes are sixteen floats that a kernel treats as one value. Left to itself, LLVM neither keeps a loop's running vectors
in registers nor moves values between lanes. It lowers this type to whatever the processor has: one AVX-512 register,
two of AVX2, or four of NEON. Lanes take `+`, `-` and `*`, and a number beside them stands for itself in every lane.
Offsets count elements from the start of a contiguous array, and nothing checks them.
"""

import operator
from collections.abc import Callable, Iterable
from functools import partial, reduce
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typeconv import Conversion  # type: ignore[attr-defined]
from numba.extending import intrinsic, lower_builtin, lower_cast, models, register_model, type_callable
from numba.np.arrayobj import populate_array

LANES = 16
Lanes: TypeAlias = Any

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INDEX, _WORD = ir.IntType(32), ir.IntType(64)


class _Lanes(types.Type):
    def can_convert_from(self, _: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, types.Number) else None


class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Any) -> None:
        super().__init__(manager, lanes, _VECTOR)  # type: ignore[no-untyped-call]


register_model(_Lanes)(_Model)
_lanes = _Lanes("lanes")


@lower_cast(types.Number, _Lanes)  # type: ignore[untyped-decorator]
def _in_every_lane(context: Any, builder: Any, kind: Any, _: Any, value: Any) -> Any:
    value = context.cast(builder, value, kind, types.float32)
    one = builder.insert_element(ir.Constant(_VECTOR, None), value, _INDEX(0))
    return _shuffle(builder, one, one, [0] * LANES)


def _define(operation: Any, instruction: str) -> None:
    """LLVM may fuse a product with a sum."""
    type_callable(operation)(lambda _: lambda a, b: _lanes(_lanes, _lanes) if _lanes in (a, b) else None)
    lower_builtin(operation, _Lanes, _Lanes)(
        lambda _c, builder, _s, args: getattr(builder, instruction)(*args, flags=["contract"])
    )


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")


def _operation(typer: Callable[..., Any]) -> Callable[..., Any]:
    compiled: Callable[..., Any] = intrinsic(typer)
    return compiled


def _address(context: Any, builder: Any, array: Any, value: Any, offset: Any, of: Any = _VECTOR) -> Any:
    data = context.make_array(array)(context, builder, value).data
    return builder.bitcast(builder.gep(data, [offset]), of.as_pointer())


def _llvm(builder: Any, name: str, args: Any, flags: tuple[str, ...] = ()) -> Any:
    kind = ir.FunctionType(args[0].type, [arg.type for arg in args])
    return builder.call(
        cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), args, fastmath=flags
    )


def _shuffle(builder: Any, a: Any, b: Any, order: Iterable[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(_INDEX, LANES), list(order)))


def _pick(builder: Any, name: str, a: Any, b: Any) -> Any:
    return _llvm(builder, f"{name}.v{LANES}f32", [a, b], ("nnan", "nsz"))


def _holds(array: Any, kind: Any = types.float32) -> bool:
    return bool(array.dtype == kind and array.layout == "C")


@_operation
def local(_: Any, shape: Any, kind: Any) -> Any:
    """Like `np.empty`, on the stack and at no cost. It is for a fixed shape, outside loops, and is never returned."""
    array = types.Array(kind.instance_type, len(shape) if isinstance(shape, types.BaseTuple) else 1, "C")
    sizes = types.UniTuple(types.intp, array.ndim) if isinstance(shape, types.BaseTuple) else types.intp

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        lengths = [args[0]] if sizes == types.intp else cgutils.unpack_tuple(builder, args[0])
        element, made = context.get_data_type(array.dtype), context.make_array(array)(context, builder)
        data, width = builder.alloca(element, reduce(builder.mul, lengths)), _WORD(array.dtype.bitwidth // 8)
        data.align = 4 * LANES
        strides = [reduce(builder.mul, lengths[axis + 1 :], width) for axis in range(array.ndim)]
        populate_array(made, data, lengths, strides, width, meminfo=None)
        return made._getvalue()

    return array(sizes, kind), emit


@_operation
def load(_: Any, array: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, *args), align=4, typ=_VECTOR)

    return (_lanes(array, types.intp), emit) if _holds(array) else None


@_operation
def store(_: Any, array: Any, offset: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, array, *args[:2]), align=4)

    return (types.void(array, types.intp, _lanes), emit) if _holds(array) else None


@_operation
def load_transposed(_: Any, array: Any, offset: Any, pitch: Any) -> Any:
    """The sixteen columns of a square whose rows lie `pitch` apart."""
    square = types.UniTuple(_lanes, LANES)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        offsets = [builder.add(args[1], builder.mul(args[2], _WORD(row))) for row in range(LANES)]
        rows = [
            builder.load(_address(context, builder, array, args[0], at), align=4, typ=_VECTOR)
            for at in offsets
        ]
        half = LANES // 2
        orders = [[start + lane // 2 + lane % 2 * LANES for lane in range(LANES)] for start in (0, half)]
        for _ in range(4):
            rows = [_shuffle(builder, rows[k], rows[k + half], o) for k in range(half) for o in orders]
        return context.make_tuple(builder, square, rows)

    return (square(array, types.intp, types.intp), emit) if _holds(array) else None


@_operation
def spread(_: Any, value: Any) -> Any:
    """The same value in every lane."""
    return _lanes(_lanes), lambda _c, _b, _s, args: args[0]


@_operation
def slide(_: Any, low: Any, high: Any, start: Any) -> Any:
    """Sixteen lanes of the two laid end to end, from the constant `start` on."""
    if not isinstance(start, types.IntegerLiteral):
        return None
    order = range(start.literal_value, start.literal_value + LANES)
    return _lanes(_lanes, _lanes, start), lambda _c, builder, _s, args: _shuffle(
        builder, args[0], args[1], order
    )


@_operation
def root(_: Any, a: Any) -> Any:
    return _lanes(_lanes), lambda _c, builder, _s, args: _llvm(builder, f"sqrt.v{LANES}f32", args)


@_operation
def least(_: Any, a: Any, b: Any) -> Any:
    return _lanes(_lanes, _lanes), lambda _c, builder, _s, args: _pick(builder, "minnum", *args)


@_operation
def greatest(_: Any, a: Any, b: Any) -> Any:
    return _lanes(_lanes, _lanes), lambda _c, builder, _s, args: _pick(builder, "maxnum", *args)


@_operation
def tagged(_: Any, a: Any, tag: Any) -> Any:
    """With the lowest three bits of each lane set to the constant `tag`, so that a `least` tells where it came from."""

    def emit(_c: Any, builder: Any, _s: Any, args: Any) -> Any:
        whole = ir.VectorType(_INDEX, LANES)
        bits = builder.and_(builder.bitcast(args[0], whole), whole([~7] * LANES))
        return builder.bitcast(builder.or_(bits, whole([tag.literal_value] * LANES)), _VECTOR)

    return (_lanes(_lanes, tag), emit) if isinstance(tag, types.IntegerLiteral) else None


@_operation
def tag_of(_: Any, value: Any) -> Any:
    """Of one number that was stored from `tagged` lanes."""

    def emit(_c: Any, builder: Any, _s: Any, args: Any) -> Any:
        return builder.zext(builder.and_(builder.bitcast(args[0], _INDEX), _INDEX(7)), _WORD)

    return types.intp(types.float32), emit


@_operation
def within(_: Any, start: Any, stop: Any) -> Any:
    """1 in the lanes from `start` and before `stop`, and 0 in the others."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        numbers = ir.Constant(_VECTOR, list(range(LANES)))
        reached, unfinished = (
            builder.fcmp_ordered(">=", numbers, args[0]),
            builder.fcmp_ordered("<", numbers, args[1]),
        )
        return builder.uitofp(builder.and_(reached, unfinished), _VECTOR)

    return _lanes(_lanes, _lanes), emit


def _across(builder: Any, lanes: Any, combine: Callable[[Any, Any], Any]) -> Any:
    for half in (8, 4, 2, 1):
        lanes = combine(lanes, _shuffle(builder, lanes, lanes, [lane ^ half for lane in range(LANES)]))
    return lanes


@_operation
def lane_sum(_: Any, a: Any) -> Any:
    def emit(_c: Any, builder: Any, _s: Any, args: Any) -> Any:
        return builder.extract_element(_across(builder, args[0], builder.fadd), _INDEX(0))

    return types.float32(_lanes), emit


@_operation
def least_lane(_: Any, a: Any) -> Any:
    """The first lane that holds the least value."""

    def emit(_c: Any, builder: Any, _s: Any, args: Any) -> Any:
        lowest = _across(builder, args[0], partial(_pick, builder, "minnum"))
        holders = builder.bitcast(builder.fcmp_ordered("==", args[0], lowest), ir.IntType(LANES))
        lane = builder.zext(builder.cttz(holders, cgutils.false_bit), _WORD)
        return builder.and_(lane, _WORD(LANES - 1))  # NaN equals no lane

    return types.intp(_lanes), emit


@_operation
def load_word(_: Any, data: Any, offset: Any) -> Any:
    """Eight bytes as one number, the first of them lowest on every processor that Numba runs on."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, data, args[0], args[1], _WORD), align=1, typ=_WORD)

    return (types.int64(data, types.intp), emit) if _holds(data, types.uint8) else None


@_operation
def trailing_ones(_: Any, word: Any) -> Any:
    return types.int64(types.int64), lambda _c, b, _s, args: b.cttz(b.not_(args[0]), cgutils.false_bit)
