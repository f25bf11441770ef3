"""Vectors of a few numbers, which a kernel loads, combines and stores with one instruction each.

numba vectorises only long loops, and the kernels' rows are short. These functions work only inside a kernel.
They take contiguous arrays, and check no bounds. A `width` is a constant, or a tuple of that length: numba
compiles a kernel once for each length of tuple.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model


class _Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, width: Any) -> None:
        self.dtype, self.width = (
            dtype,
            width.count if isinstance(width, types.UniTuple) else width.literal_value,
        )
        super().__init__(f"Vector({dtype}, {self.width})")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, known: Any, vector: _Vector) -> None:
        super().__init__(
            known, vector, ir.VectorType(known.lookup(vector.dtype).get_value_type(), vector.width)
        )


def _pointer(context: Any, builder: Any, array_type: Any, array: Any, at: Any, vector: _Vector) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [at]), context.get_value_type(vector).as_pointer())


def _load(_typing: Any, array: Any, _at: Any, width: Any) -> Any:
    """`array[at:at + width]`."""
    vector = _Vector(array.dtype, width)

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, array, arguments[0], arguments[1], vector), align=1)

    return vector(array, types.intp, width), generate


def _store(_typing: Any, array: Any, _at: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        builder.store(
            arguments[2], _pointer(context, builder, array, arguments[0], arguments[1], vector), align=1
        )
        return context.get_dummy_value()

    return types.none(array, types.intp, vector), generate


def _repeat(_typing: Any, value: Any, width: Any) -> Any:
    """A vector with this value in every lane."""
    vector = _Vector(types.unliteral(value), width)

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        lanes = context.get_value_type(vector)(ir.Undefined)
        for lane in range(vector.width):
            lanes = builder.insert_element(lanes, arguments[0], ir.IntType(32)(lane))
        return lanes

    return vector(vector.dtype, width), generate


def _lanewise(of_integers: Callable[..., Any], of_reals: Callable[..., Any]) -> Any:
    """A function of two vectors. Integers count as unsigned, and the second's may be narrower."""

    def function(_typing: Any, first: Any, second: Any) -> Any:
        def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            a, b = arguments
            if isinstance(first.dtype, types.Float):
                return of_reals(builder, a, b)
            return of_integers(builder, a, builder.zext(b, a.type))

        return first(first, second), generate

    return intrinsic(function)


load, store, repeat = (intrinsic(prefer_literal=True)(each) for each in (_load, _store, _repeat))
add = _lanewise(lambda builder, a, b: builder.add(a, b), lambda builder, a, b: builder.fadd(a, b))
subtract = _lanewise(lambda builder, a, b: builder.sub(a, b), lambda builder, a, b: builder.fsub(a, b))
multiply = _lanewise(lambda builder, a, b: builder.mul(a, b), lambda builder, a, b: builder.fmul(a, b))
maximum = _lanewise(
    lambda builder, a, b: builder.select(builder.icmp_unsigned(">", b, a), b, a),
    lambda builder, a, b: builder.select(builder.fcmp_ordered(">", b, a), b, a),
)


@intrinsic  # type: ignore[untyped-decorator]
def joined(_typing: Any, first: Any, second: Any) -> Any:
    """The lanes of two vectors of one type, one after the other."""
    width = 2 * first.width

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.shuffle_vector(*arguments, ir.VectorType(ir.IntType(32), width)(list(range(width))))

    return _Vector(first.dtype, types.literal(width))(first, second), generate


@intrinsic  # type: ignore[untyped-decorator]
def at_most(_typing: Any, first: Any, second: Any) -> Any:
    """For vectors of 64 unsigned integers, a word with a 1 where the first's is at most the second's."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.bitcast(builder.icmp_unsigned("<=", *arguments), ir.IntType(64))

    return types.uint64(first, second), generate


@intrinsic  # type: ignore[untyped-decorator]
def highest_lane(_typing: Any, vector: Any) -> Any:
    """The highest of a vector's unsigned integers."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        lanes = arguments[0].type
        name = f"llvm.vector.reduce.umax.v{lanes.count}i{lanes.element.width}"
        function = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(lanes.element, [lanes]), name
        )
        return builder.call(function, arguments)

    return vector.dtype(vector), generate


@intrinsic  # type: ignore[untyped-decorator]
def trailing_zeros(_typing: Any, word: Any) -> Any:
    """The number of 0 bits below the lowest 1."""
    return word(word), lambda _context, builder, _signature, args: builder.cttz(args[0], ir.IntType(1)(0))
