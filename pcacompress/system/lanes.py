"""SIMD for compiled loops: arithmetic on 32 neighbouring numbers at once.

`load` returns *lanes*, which take `+ - * /` and `abs` like a single float. A plain number in the
same expression is converted to their type and copied to every lane. LLVM uses the widest registers
that the processor has. Each lane is rounded like a single float, so the result is the same on all
processors.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils, config

from pcacompress.system.instructions import intrinsic

Lanes = Any

LANES = 32

_INT32 = ir.IntType(32)


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"lanes of {dtype}")


@extending.register_model(_LanesType)
class _LanesModel(extending.models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _LanesType) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, LANES))


def _first_lanes(*kinds: Any) -> _LanesType | None:
    return next((kind for kind in kinds if isinstance(kind, _LanesType)), None)


def _shuffle(builder: Any, first: Any, second: Any, picks: Sequence[int]) -> Any:
    """Pick lanes by their number from two vectors that lie end to end."""
    numbers = ir.Constant(ir.VectorType(_INT32, len(picks)), list(picks))
    return builder.shuffle_vector(first, second, numbers)


def _broadcast(context: Any, builder: Any, value: Any, kind: Any, lanes_type: _LanesType) -> Any:
    """The value as lanes: unchanged if it is lanes already, and otherwise copied to every lane."""
    if kind == lanes_type:
        return value
    empty = ir.Constant(context.get_value_type(lanes_type), None)
    number = context.cast(builder, value, kind, lanes_type.dtype)
    return _shuffle(builder, builder.insert_element(empty, number, _INT32(0)), empty, [0] * LANES)


def _lane_by_lane(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap `emit`, which takes an LLVM builder and vectors, as the lowering function that Numba
    expects."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(arguments, signature.args, strict=True)
        return emit(
            builder, *(_broadcast(context, builder, *p, signature.return_type) for p in pairs)
        )

    return lower


def _call(name: str, builder: Any, vector: Any) -> Any:
    width = 32 if vector.type.element == ir.FloatType() else 64
    kind = ir.FunctionType(vector.type, [vector.type])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f{width}")
    return builder.call(function, [vector])


def _define_operators() -> None:
    for name, instruction in {
        "add": "fadd",
        "sub": "fsub",
        "mul": "fmul",
        "truediv": "fdiv",
    }.items():
        lower = _lane_by_lane(getattr(ir.IRBuilder, instruction))
        for function in getattr(operator, name), getattr(operator, f"i{name}"):
            extending.type_callable(function)(lambda _: lambda a, b: _first_lanes(a, b))
            for kinds in (_LanesType,) * 2, (_LanesType, types.Number), (types.Number, _LanesType):
                extending.lower_builtin(function, *kinds)(lower)
    extending.type_callable(abs)(lambda _: lambda a: _first_lanes(a))
    extending.lower_builtin(abs, _LanesType)(_lane_by_lane(lambda b, a: _call("fabs", b, a)))


_define_operators()


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """A pointer to the lanes that start at an index. NUMBA_BOUNDSCHECK checks the first lane and
    the last."""
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, arguments[0])
    pairs = [(arguments[1], index_type)]
    if isinstance(index_type, types.BaseTuple):
        pairs = list(zip(cgutils.unpack_tuple(builder, arguments[1]), index_type, strict=True))
    index = [context.cast(builder, value, kind, types.intp) for value, kind in pairs]
    if config.BOUNDSCHECK:
        last = [*index[:-1], builder.add(index[-1], index[-1].type(LANES - 1))]
        cgutils.get_item_pointer(context, builder, array_type, array, last, boundscheck=True)
    first = cgutils.get_item_pointer(
        context, builder, array_type, array, index, boundscheck=bool(config.BOUNDSCHECK)
    )
    return builder.bitcast(first, context.get_value_type(_LanesType(array_type.dtype)).as_pointer())


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """The lanes from `index` on, along the last axis of a C-contiguous array."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, arguments), align=1)

    return _LanesType(array.dtype)(array, index), lower


@intrinsic
def store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    """Undo `load`. An array of bytes takes float lanes that hold whole numbers from 0 to 255."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        kind = _first_lanes(value) or _LanesType(array.dtype)
        vector = _broadcast(context, builder, arguments[2], value, kind)
        if array.dtype == types.uint8:
            whole = builder.fptosi(vector, ir.VectorType(_INT32, LANES))
            vector = builder.trunc(whole, ir.VectorType(ir.IntType(8), LANES))
        builder.store(vector, _pointer(context, builder, signature, arguments), align=1)

    return types.void(array, index, value), lower


@intrinsic
def broadcast(typing: Any, number: Any, array: Any) -> Any:
    """Lanes that all hold the number, in the type of the array."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _broadcast(context, builder, arguments[0], number, signature.return_type)

    return _LanesType(array.dtype)(number, array), lower


@intrinsic
def rint(typing: Any, lanes: Any) -> Any:
    """The nearest whole numbers, with ties to even."""
    return lanes(lanes), _lane_by_lane(lambda builder, a: _call("rint", builder, a))


@intrinsic
def maximum(typing: Any, lanes: Any, least: Any) -> Any:
    """The larger of two in each lane. A NaN in `lanes` becomes `least`."""
    emit = _lane_by_lane(
        lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b)
    )
    return lanes(lanes, least), emit


@intrinsic
def minimum(typing: Any, lanes: Any, most: Any) -> Any:
    """The smaller of two in each lane. A NaN in `lanes` becomes `most`."""
    emit = _lane_by_lane(
        lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b)
    )
    return lanes(lanes, most), emit


@intrinsic
def where(typing: Any, flags: Any, chosen: Any, otherwise: Any) -> Any:
    """`chosen` in the lanes whose byte in `flags` is not 0, and `otherwise` in the rest.

    If `flags` is a plain number, that many of the first lanes are chosen.
    """

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if isinstance(flags, _LanesType):
            picked = builder.icmp_unsigned("!=", arguments[0], ir.Constant(arguments[0].type, None))
        else:
            count = _broadcast(context, builder, arguments[0], flags, _LanesType(types.int32))
            picked = builder.icmp_signed("<", ir.Constant(count.type, list(range(LANES))), count)
        pick = _lane_by_lane(lambda builder, a, b: builder.select(picked, a, b))
        return pick(context, builder, signature.return_type(chosen, otherwise), arguments[1:])

    kind: Any = _first_lanes(chosen, otherwise)
    return kind(flags, chosen, otherwise), lower


@intrinsic
def total(typing: Any, lanes: Any) -> Any:
    """The sum of the lanes: the second half is added to the first until one lane is left."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (vector,) = arguments
        while half := vector.type.count // 2:
            first, second = range(half), range(half, 2 * half)
            vector = builder.fadd(
                _shuffle(builder, vector, vector, first), _shuffle(builder, vector, vector, second)
            )
        return builder.extract_element(vector, _INT32(0))

    return lanes.dtype(lanes), lower


@intrinsic
def highest_of_16(typing: Any, lanes: Any) -> Any:
    """The largest of the first 16 lanes, which are bytes."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = _shuffle(builder, arguments[0], arguments[0], range(16))
        kind = ir.FunctionType(first.type.element, [first.type])
        reduce = cgutils.get_or_insert_function(
            builder.module, kind, "llvm.vector.reduce.umax.v16i8"
        )
        return builder.zext(builder.call(reduce, [first]), ir.IntType(64))

    return types.int64(lanes), lower


@intrinsic
def quarter_octaves(typing: Any, lanes: Any) -> Any:
    """The bits of each lane as a float32, shifted right by 21: about 4 (127 + log2)."""

    def emit(builder: Any, vector: Any) -> Any:
        single, whole = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(_INT32, LANES)
        bits = builder.bitcast(
            vector if vector.type == single else builder.fptrunc(vector, single), whole
        )
        return builder.sitofp(builder.ashr(bits, ir.Constant(whole, [21] * LANES)), vector.type)

    return lanes(lanes), _lane_by_lane(emit)


@intrinsic
def sqrt(typing: Any, lanes: Any) -> Any:
    """The square root of each lane."""
    return lanes(lanes), _lane_by_lane(lambda builder, a: _call("sqrt", builder, a))


@intrinsic
def neighbour_sums(typing: Any, before: Any, lanes: Any, after: Any) -> Any:
    """For distances of 1 to 4, the sum of each lane's left and right neighbour at that distance.

    `before` and `after` are the lanes on either side. This is quicker than loading the neighbours
    from a row that was only just stored.
    """

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left, middle, right = arguments
        sums = [
            builder.fadd(
                _shuffle(builder, left, middle, range(LANES - distance, 2 * LANES - distance)),
                _shuffle(builder, middle, right, range(distance, LANES + distance)),
            )
            for distance in range(1, 5)
        ]
        return context.make_tuple(builder, signature.return_type, sums)

    return types.UniTuple(lanes, 4)(lanes, lanes, lanes), lower


def _two_shuffles(lanes: Any, order: list[int]) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first, second = arguments
        halves = [_shuffle(builder, first, second, order[n : n + LANES]) for n in (0, LANES)]
        return context.make_tuple(builder, signature.return_type, halves)

    return types.UniTuple(lanes, 2)(lanes, lanes), lower


@intrinsic
def separate_pairs(typing: Any, first: Any, second: Any) -> Any:
    """Split 64 numbers into the lanes of the even-numbered ones and those of the odd-numbered
    ones."""
    return _two_shuffles(first, [*range(0, 2 * LANES, 2), *range(1, 2 * LANES, 2)])


@intrinsic
def interleave(typing: Any, even: Any, odd: Any) -> Any:
    """Undo `separate_pairs`."""
    return _two_shuffles(even, [n // 2 + n % 2 * LANES for n in range(2 * LANES)])
