"""SLIC superpixels (Achanta et al.), for the few hundred nodes of the saliency graph."""

import math

import numpy as np

from kinmask.arrays import Array
from kinmask.jit import kernel, vector_kernel

COMPACTNESS = 20.0
_ROUNDS = 5


def slic(lab: Array, count: int) -> Array:
    """Split an (H, W, 3) CIELAB image into about `count` 4-connected regions, numbered from 0."""
    if lab.ndim != 3 or lab.shape[2] != 3 or not lab.size or not np.isfinite(lab).all():
        raise ValueError(f"lab must be (H, W, 3), finite and not empty, got {lab.shape}")
    height, width = lab.shape[:2]
    spacing = max(math.sqrt(height * width / count), max(height, width) / count, 1)
    rows, columns = max(1, round(height / spacing)), max(1, round(width / spacing))
    y, x = np.indices((height, width), np.int32)
    clusters = (y * rows // height * columns + x * columns // width).ravel()
    scale = COMPACTNESS / spacing
    points = np.array([*np.moveaxis(lab, 2, 0), y * scale, x * scale], np.float32).reshape(5, -1)
    sums = np.empty((rows * columns, 6), np.float32)
    reach = math.ceil(max(height / rows, width / columns))
    for _ in range(_ROUNDS):
        sums.fill(0)
        _sum_clusters(points, clusters, sums)
        nearest = np.full(height * width, 1e30, np.float32)
        _claim_pixels(points, sums, width, scale, reach, nearest, clusters)
    regions = np.full(height * width, -1, np.intp)
    _connect(clusters, width, len(clusters) // len(sums) // 4, np.empty_like(regions), regions)
    return regions.reshape(height, width)


@kernel
def _sum_clusters(points: Array, clusters: Array, sums: Array) -> None:
    for pixel in range(len(clusters)):
        for axis in range(5):
            sums[clusters[pixel], axis] += points[axis, pixel]
        sums[clusters[pixel], 5] += np.float32(1)


@vector_kernel
def _claim_pixels(
    points: Array,
    sums: Array,
    width: int,
    scale: float,
    reach: int,
    nearest: Array,
    clusters: Array,
) -> None:
    height = len(clusters) // width
    for k in range(len(sums)):
        size = sums[k, 5]
        if size == 0:
            continue
        light, a, b = sums[k, 0] / size, sums[k, 1] / size, sums[k, 2] / size
        y, x = sums[k, 3] / size, sums[k, 4] / size
        row, column = int(y / scale + 0.5), int(x / scale + 0.5)
        left, right = max(0, column - reach), min(width, column + reach + 1)
        for line in range(max(0, row - reach), min(height, row + reach + 1)):
            for pixel in range(np.uint64(line * width + left), np.uint64(line * width + right)):
                distance = (
                    (points[0, pixel] - light) ** 2
                    + (points[1, pixel] - a) ** 2
                    + (points[2, pixel] - b) ** 2
                    + (points[3, pixel] - y) ** 2
                    + (points[4, pixel] - x) ** 2
                )
                if distance < nearest[pixel]:
                    nearest[pixel] = distance
                    clusters[pixel] = k


@kernel
def _connect(clusters: Array, width: int, smallest: int, queue: Array, regions: Array) -> None:
    """Number the clusters' connected pieces; a small piece joins the region left of or above it."""
    count = 0
    for seed in range(len(clusters)):
        if regions[seed] >= 0:
            continue
        regions[seed], queue[0] = count, seed
        done, size = 0, 1
        while done < size:
            pixel = queue[done]
            done += 1
            column = pixel % width
            left, right = pixel - (column > 0), pixel + (column < width - 1)
            for other in (left, right, pixel - width, pixel + width):
                inside = 0 <= other < len(clusters)
                if inside and regions[other] < 0 and clusters[other] == clusters[seed]:
                    regions[other], queue[size] = count, other
                    size += 1
        if size < smallest and seed > 0:
            neighbour = regions[seed - 1 if seed % width else seed - width]
            for place in range(size):
                regions[queue[place]] = neighbour
        else:
            count += 1
