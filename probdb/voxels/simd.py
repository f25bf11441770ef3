"""An operation on `LANES` unsigned integers at once, for use inside a kernel.

A kernel's rows are so short that a loop over one spends its time on setting up. This compiles to a few
vector instructions instead. It takes contiguous arrays, and checks no bounds.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

LANES = 16


def _raise_levels(_typing: Any, total: Any, levels: Any, at: Any, rows: Any, start: Any, floor: Any) -> Any:
    """For the lanes from `at` in `total` and `levels`, and from `start` in `rows`:

    old = max(levels, floor); levels = max(old, floor + rows); total += levels − old
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def lanes_of(array: int, index: int) -> Any:
            kind = signature.args[array]
            data = context.make_array(kind)(context, builder, arguments[array]).data
            vector = ir.VectorType(context.get_data_type(kind.dtype), LANES)
            return builder.bitcast(builder.gep(data, [arguments[index]]), vector.as_pointer())

        def maximum(one: Any, other: Any) -> Any:
            return builder.select(builder.icmp_unsigned(">", one, other), one, other)

        pointers = lanes_of(0, 2), lanes_of(1, 2), lanes_of(3, 4)
        sums, old, row = (builder.load(pointer, align=1) for pointer in pointers)
        floors = row.type(ir.Undefined)
        for lane in range(LANES):
            floors = builder.insert_element(floors, arguments[5], ir.IntType(32)(lane))
        old = maximum(old, floors)
        new = maximum(old, builder.add(floors, row))
        builder.store(builder.add(sums, builder.zext(builder.sub(new, old), sums.type)), pointers[0], align=1)
        builder.store(new, pointers[1], align=1)
        return context.get_dummy_value()

    return types.void(total, levels, types.intp, rows, types.intp, rows.dtype), generate


raise_levels = intrinsic(_raise_levels)


def _trailing_zeros(_typing: Any, word: Any) -> Any:
    """The number of zero bits below an integer's lowest one."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return word(word), generate


trailing_zeros = intrinsic(_trailing_zeros)
