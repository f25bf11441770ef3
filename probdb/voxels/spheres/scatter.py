"""KeyMaps from runs: add a row's counts where a run starts, take them away where it stops, and sum up."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from probdb.arrays.types import Floats, Ints
from probdb.voxels.geometry.mask import Plane
from probdb.voxels.jit import kernel
from probdb.voxels.spheres.fixed_point import Blocks
from probdb.voxels.spheres.runs import PlaneRuns

_CACHE_LINE = 64
_ONE, _TWO = np.uint64(1), np.uint64(2)


def add_blocks(
    blocks: Blocks, runs: PlaneRuns, groups: Ints, positive: bool, plane: Plane, out: Floats, first: int
) -> None:
    """Add to `out[map, first + place]` each row's lanes, inside its group's runs or else outside them."""
    width = blocks.counts.shape[1]
    space = np.zeros((plane.size + 1) * width + _CACHE_LINE // 8, np.int64)
    changes = space[-space.ctypes.data % _CACHE_LINE // 8 :]
    _add_blocks((0,) * width, *blocks, *runs, groups, positive, changes, plane.size, out, first)


# numba vectorises only loops of many rounds, and a block has at most eight lanes. These two functions
# treat a block's lanes as one vector. The length of a tuple is part of its type, so it sets the width.


def _vector_at(context: Any, builder: Any, array_type: Any, array: Any, index: Any, width: int) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    start = builder.gep(data, [builder.mul(index, index.type(width))])
    return builder.bitcast(start, ir.VectorType(ir.IntType(64), width).as_pointer())


@intrinsic  # type: ignore[untyped-decorator]
def _lanes_at(_typing: Any, counts: Any, _index: Any, like: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        array, index, _ = arguments
        vector = builder.load(_vector_at(context, builder, counts, array, index, like.count), align=8)
        lanes = [builder.extract_element(vector, ir.IntType(32)(lane)) for lane in range(like.count)]
        return context.make_tuple(builder, like, lanes)

    return like(counts, types.uint64, like), generate


@intrinsic  # type: ignore[untyped-decorator]
def _add_run(_typing: Any, changes: Any, _start: Any, _stop: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        array, start, stop, values = arguments
        vector = ir.VectorType(ir.IntType(64), lanes.count)(ir.Undefined)
        for lane, value in enumerate(cgutils.unpack_tuple(builder, values)):
            vector = builder.insert_element(vector, value, ir.IntType(32)(lane))
        for place, operation in (start, builder.add), (stop, builder.sub):
            target = _vector_at(context, builder, changes, array, place, lanes.count)
            builder.store(operation(builder.load(target, align=8), vector), target, align=8)
        return context.get_dummy_value()

    return types.none(changes, types.uint64, types.uint64, lanes), generate


@kernel
def _add_blocks(
    like: tuple[int, ...],
    block_starts: Ints,
    rows: Ints,
    counts: Ints,
    totals: Ints,
    maps: Ints,
    units: Floats,
    starts: Ints,
    edges: NDArray[Any],
    groups: Ints,
    positive: bool,
    changes: Ints,
    size: int,
    out: Floats,
    first: int,
) -> None:
    width = len(like)
    for block in range(len(maps)):
        low, high = (size, 0) if positive else (0, size)
        for index in range(np.uint64(block_starts[block]), np.uint64(block_starts[block + 1])):
            group = np.uint64(groups[np.uint64(rows[index])])
            edge, end = np.uint64(starts[group]), np.uint64(starts[group + _ONE])
            if edge == end:
                continue
            low, high = min(low, int(np.int64(edges[edge]))), max(high, int(np.int64(edges[end - _ONE])))
            lanes = _lanes_at(counts, index, like)
            while edge < end:
                _add_run(changes, edges[edge], edges[edge + _ONE], lanes)
                edge += _TWO
        for lane in range(width):
            target, unit, inside = maps[block, lane], units[block, lane], 0
            if target < 0:
                break
            for place in range(low, high):
                inside += changes[np.uint64(place * width + lane)]
                count = inside if positive else totals[block, lane] - inside
                if count:  # The unit may be infinite.
                    out[np.uint64(target), np.uint64(first + place)] += count * unit
        for index in range(low * width, (high + 1) * width):
            changes[np.uint64(index)] = 0
