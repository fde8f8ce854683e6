"""Catchment basins of a contour map."""

import numpy as np

from kinmask.arrays import Array
from kinmask.jit import kernel


def watershed(strength: Array) -> Array:
    """Label each pixel of an (H, W) map with the minimum that it drains to: (H, W) int32.

    Basins are 4-connected and leave no line between them. Flat ground drains up and to the left.
    """
    if np.ndim(strength) != 2:
        raise ValueError(f"strength must be (H, W), got {np.shape(strength)}")
    drains = np.empty(strength.size, np.int32)
    _steepest_descent(np.array(strength, np.float32).ravel(), strength.shape[1], drains)
    numbers = np.cumsum(drains == np.arange(strength.size), dtype=np.int32) - 1
    return np.asarray(numbers[roots(drains)].reshape(strength.shape))


def roots(parents: Array) -> Array:
    """Follow a forest's parent links to the nodes that are their own parents."""
    while not np.array_equal(further := parents.take(parents), parents):
        parents = further
    return parents


@kernel
def _steepest_descent(ground: Array, width: int, drains: Array) -> None:
    for row in range(0, len(ground), width):
        for pixel in range(row, row + width):
            lowest = pixel
            if pixel > row and ground[pixel - 1] <= ground[lowest]:
                lowest = pixel - 1
            if row > 0 and ground[pixel - width] <= ground[lowest]:
                lowest = pixel - width
            if pixel + 1 < row + width and ground[pixel + 1] < ground[lowest]:
                lowest = pixel + 1
            if pixel + width < len(ground) and ground[pixel + width] < ground[lowest]:
                lowest = pixel + width
            drains[pixel] = lowest
