"""The pyramid of oriented contour histograms that describes a local region's shape."""

import cv2
import numpy as np

from kinmask.arrays import Array
from kinmask.jit import kernel
from kinmask.regions.bplr import LocalRegions
from kinmask.regions.orientations import ORIENTATIONS, checked_contours, orient


def phog(contours: Array, regions: LocalRegions) -> Array:
    """(N, 168) float32, each row summing to 1 (or 0 where there is no contour).

    The oriented contours inside each region are summed on grids of 1, 2 x 2 and 4 x 4 over its
    box. `contours` is (8, H, W), or (H, W), which gets its orientations from its ridges.
    """
    contours = checked_contours(contours)
    channels = contours if len(contours) == ORIENTATIONS else orient(contours[0])
    small = [
        cv2.resize(each, regions.grid[::-1], interpolation=cv2.INTER_AREA) for each in channels
    ]
    fine = np.zeros((len(regions), 4, 4, ORIENTATIONS), np.float32)
    _pool(regions.boxes, regions.offsets, regions.cells, np.stack(small, axis=2), fine)
    middle = fine.reshape(-1, 2, 2, 2, 2, ORIENTATIONS).sum(axis=(2, 4))
    levels = (middle.sum(axis=(1, 2)), middle, fine)
    pyramid = np.hstack([each.reshape(len(each), np.prod(each.shape[1:])) for each in levels])
    return np.asarray(pyramid / np.maximum(pyramid.sum(axis=1, keepdims=True), 1e-12))


@kernel
def _pool(boxes: Array, offsets: Array, cells: Array, channels: Array, sums: Array) -> None:
    for region in range(len(boxes)):
        left, top = boxes[region, 0], boxes[region, 1]
        width, height = boxes[region, 2] - left, boxes[region, 3] - top
        for row in range(height):
            inside = cells[offsets[region] + row * width :]
            values = channels[top + row, left:]
            for quarter in range(4):
                total = sums[region, (4 * row + 2) // height, quarter]
                for column in range((quarter * width + 1) // 4, ((quarter + 1) * width + 1) // 4):
                    if inside[np.uint64(column)]:
                        for channel in range(ORIENTATIONS):
                            total[channel] += values[np.uint64(column), channel]
