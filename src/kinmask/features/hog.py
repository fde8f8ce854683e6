"""Histograms of oriented gradients (Dalal and Triggs) of a masked object."""

import cv2
import numpy as np

from kinmask.arrays import RGB, Array, Mask
from kinmask.features.checks import as_mask, as_rgb
from kinmask.features.gradients import grey_image, oriented_gradients

SIDE = 64
CELLS = 8
ORIENTATIONS = 9


def hog(rgb: RGB, mask: Mask) -> Array:
    """1,764 float32 values that describe the gradients under `mask`, wherever and however big.

    The mask's box is stretched to 64 x 64 pixels, in 8 x 8 cells of 9 unsigned orientations. Each
    block of 2 x 2 cells is normalised by L2-Hys. An empty mask gives zeros.
    """
    rgb = as_rgb(rgb)
    mask = as_mask(mask, rgb.shape[:2])
    grey = grey_image(rgb[_box(mask)], (SIDE, SIDE))
    gradients = oriented_gradients(grey, ORIENTATIONS, signed=False)
    gradients *= cropped_shape(mask, SIDE)[..., None]
    cells = gradients.reshape(CELLS, SIDE // CELLS, CELLS, SIDE // CELLS, -1).sum(1).sum(2)
    blocks = np.concatenate([cells[:-1, :-1], cells[:-1, 1:], cells[1:, :-1], cells[1:, 1:]], 2)
    return _unit_length(np.minimum(_unit_length(blocks), 0.2)).ravel()


def cropped_shape(mask: Mask, side: int) -> Mask:
    """The mask's bounding box, stretched to (side, side)."""
    crop = mask[_box(mask)].astype(np.float32)
    return np.asarray(cv2.resize(crop, (side, side), interpolation=cv2.INTER_LINEAR) >= 0.5)


def _box(mask: Mask) -> tuple[slice, slice]:
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    return slice(top, top + max(height, 1)), slice(left, left + max(width, 1))


def _unit_length(blocks: Array) -> Array:
    return np.asarray(blocks / (np.linalg.norm(blocks, axis=2, keepdims=True) + 1e-3))
