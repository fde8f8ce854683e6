"""The last layer of the Deformable Spatial Pyramid: each pixel's search near its cell's choice."""

import numpy as np

from kinmask.arrays import Array
from kinmask.features.sift import AXES, COMPACT_UNIT
from kinmask.jit import inline_kernel, vector_kernel

TRUNCATION = 500 / COMPACT_UNIT  # a cell's largest descriptor distance; the cost of having no match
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


@inline_kernel
def _squared_distance(
    first: Array, i: np.uint64, second: Array, j: np.uint64, start: int, stop: int
) -> int:
    total = 0
    for axis in range(np.uint64(start), np.uint64(stop)):
        difference = first[i + axis] - second[j + axis]
        total += difference * difference
    return total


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
            own = np.uint64((y * found.shape[2] + x) * AXES)
            outside = not (0 <= top + y < height and 0 <= left + x < width)
            lowest = distance = TRUNCATION if outside else 1e9
            best_down = best_right = from_down = from_right = 0
            for place in range(len(offsets)):
                if place == coarse:
                    from_down, from_right = best_down, best_right
                down, right = from_down + offsets[place, 0], from_right + offsets[place, 1]
                row, column = top + y + down, left + x + right
                penalty = OFFSET_COST * (abs(down) + abs(right))
                if penalty >= lowest or not (0 <= row < height and 0 <= column < width):
                    continue
                other, allowed = np.uint64((row * width + column) * AXES), (lowest - penalty) ** 2
                squared = _squared_distance(block, own, source, other, 0, AXES)
                if squared < allowed:
                    distance = np.sqrt(squared)
                    lowest, best_down, best_right = distance + penalty, down, right
            found[0, y, x], found[1, y, x], found[2, y, x] = best_down, best_right, distance
