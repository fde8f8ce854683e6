"""Checks of the arrays that the public feature functions take."""

import numpy as np

from kinmask.arrays import RGB, Array, Mask


def as_rgb(rgb: Array) -> RGB:
    """`rgb` as a C-ordered (H, W, 3) uint8 array with at least one pixel, or ValueError."""
    rgb = np.asarray(rgb)
    if rgb.ndim != 3 or rgb.shape[2] != 3 or rgb.dtype != np.uint8 or not rgb.size:
        raise ValueError(f"rgb must be (H, W, 3) uint8 and not empty, got {rgb.shape} {rgb.dtype}")
    return np.ascontiguousarray(rgb)


def as_mask(mask: Array, shape: tuple[int, ...], name: str = "mask") -> Mask:
    """`mask` as a C-ordered boolean array of this shape, or ValueError."""
    mask = np.asarray(mask)
    if mask.shape != shape or mask.dtype != np.bool_:
        raise ValueError(f"{name} must be {shape} bool, got {mask.shape} {mask.dtype}")
    return np.ascontiguousarray(mask)


def as_saliency(saliency: Array, shape: tuple[int, ...]) -> Array:
    """`saliency` as a float32 array of this shape with values in [0, 1], or ValueError."""
    saliency = np.asarray(saliency)
    if saliency.shape != shape or saliency.dtype.kind not in "biuf":
        raise ValueError(f"saliency must be {shape} numbers, got {saliency.shape} {saliency.dtype}")
    if not 0 <= saliency.min() <= saliency.max() <= 1:
        raise ValueError(f"saliency must be in [0, 1], got {saliency.min()} to {saliency.max()}")
    return np.ascontiguousarray(saliency, np.float32)
