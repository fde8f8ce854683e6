"""Operations on (H, W) boolean masks."""

import cv2
import numpy as np

from kinmask.arrays import Mask


def iou(a: Mask, b: Mask) -> float:
    """Intersection over union. Two empty masks agree, and score 1."""
    if a.shape != b.shape:
        raise ValueError(f"masks must have one shape, got {a.shape} and {b.shape}")
    either = np.count_nonzero(np.logical_or(a, b))
    return float(np.count_nonzero(np.logical_and(a, b)) / either) if either else 1.0


def resize_mask(mask: Mask, shape: tuple[int, int]) -> Mask:
    """The mask at (height, width): a new pixel is true where at least half of it is covered."""
    mask = np.asarray(mask, bool)
    if mask.shape == tuple(shape):
        return mask
    shrinks = shape[0] <= mask.shape[0] and shape[1] <= mask.shape[1]
    cover = cv2.resize(
        mask.view(np.uint8) * np.uint8(255),
        (int(shape[1]), int(shape[0])),
        interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR,
    )
    return np.asarray(cover >= 128)
