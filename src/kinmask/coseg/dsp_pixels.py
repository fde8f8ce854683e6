"""The last layer of the Deformable Spatial Pyramid: each pixel's search near its cell's choice."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from kinmask.arrays import Array
from kinmask.features.sift import AXES, COMPACT_UNIT
from kinmask.jit import vector_kernel

NO_MATCH = 500 / COMPACT_UNIT  # the distance of a pixel that lands outside the source
OFFSET_COST = 5 / COMPACT_UNIT  # for each pixel away from the cell's choice


def _around(reach: int, step: int) -> Array:
    """(N, 2) offsets, the nearest first: good early matches let the rest be dropped sooner."""
    offsets = np.mgrid[-reach : reach + 1 : step, -reach : reach + 1 : step].reshape(2, -1).T
    return np.asarray(offsets[np.abs(offsets).sum(axis=1).argsort(kind="stable")])


_COARSE = _around(9, 3)
_OFFSETS = np.ascontiguousarray(np.concatenate([_COARSE, _around(2, 1)[1:]]))


def search_pixels(block: Array, source: Array, corner: tuple[int, int]) -> Array:
    """(3, h, w): row offset, column offset and descriptor distance of each pixel's best match.

    The search starts with the (h, w, 16) int8 `block` laid on `source` at `corner`. It minimises
    distance plus `OFFSET_COST` a pixel, within 9 pixels in steps of 3, then within 2 more.
    """
    found = np.empty((3, *block.shape[:2]), np.float32)
    flat_block, flat_source = (each.ravel() for each in (block, source))
    _search(flat_block, flat_source, source.shape[1], *corner, _OFFSETS, len(_COARSE), found)
    return found


@intrinsic  # type: ignore[untyped-decorator]
def _squared_distance(typing_context: Any, first: Any, i: Any, second: Any, j: Any) -> Any:
    """Between the descriptors at `first[i]` and `second[j]`; Numba won't vectorise so few axes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        narrow, wide = (ir.VectorType(ir.IntType(bits), AXES) for bits in (8, 32))

        def load(array: Any, index: Any) -> Any:
            data = context.make_array(first)(context, builder, array).data
            pointer = builder.bitcast(builder.gep(data, [index]), narrow.as_pointer())
            return builder.sext(builder.load(pointer, align=1), wide)

        difference = builder.sub(load(*arguments[:2]), load(*arguments[2:]))
        add_lanes = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(wide.element, [wide]),
            f"llvm.vector.reduce.add.v{AXES}i32",
        )
        return builder.call(add_lanes, [builder.mul(difference, difference)])

    return types.int32(first, i, first, j), generate


@vector_kernel
def _search(
    block: Array,
    source: Array,
    width: int,
    top: int,
    left: int,
    offsets: Array,
    coarse: int,
    found: Array,
) -> None:
    height = len(source) // (width * AXES)
    for y in range(found.shape[1]):
        for x in range(found.shape[2]):
            own = (y * found.shape[2] + x) * AXES
            outside = not (0 <= top + y < height and 0 <= left + x < width)
            lowest = distance = NO_MATCH if outside else 1e9
            best_down = best_right = from_down = from_right = 0
            for place in range(len(offsets)):
                if place == coarse:
                    from_down, from_right = best_down, best_right
                down, right = from_down + offsets[place, 0], from_right + offsets[place, 1]
                row, column = top + y + down, left + x + right
                penalty = OFFSET_COST * (abs(down) + abs(right))
                if penalty >= lowest or not (0 <= row < height and 0 <= column < width):
                    continue
                other, allowed = (row * width + column) * AXES, (lowest - penalty) ** 2
                squared = _squared_distance(block, own, source, other)
                if squared < allowed:
                    distance = np.sqrt(squared)
                    lowest, best_down, best_right = distance + penalty, down, right
            found[0, y, x], found[1, y, x], found[2, y, x] = best_down, best_right, distance
