"""Colour histograms, and the chi-squared distance between histograms."""

import numpy as np

from kinmask.arrays import RGB, Array, Mask
from kinmask.features.checks import as_mask, as_rgb

BINS = 11  # per channel


def colour_histogram(rgb: RGB, mask: Mask) -> Array:
    """Joint RGB histogram of the pixels in `mask`: 11**3 float32 shares, zeros if it is empty."""
    rgb = as_rgb(rgb)
    bins = rgb.astype(np.uint16) * BINS >> 8
    codes = (bins[..., 0] * BINS + bins[..., 1]) * BINS + bins[..., 2]
    return histogram(codes[as_mask(mask, rgb.shape[:2])], BINS**3)


def histogram(codes: Array, length: int) -> Array:
    """The share of each integer below `length` among the 1-D `codes`; zeros if there are none."""
    return (np.bincount(codes, minlength=length) / max(len(codes), 1)).astype(np.float32)


def chi_squared(first: Array, second: Array) -> Array:
    """Distance between histograms along the last axis: 0 if equal, 1 if they share no bin."""
    return np.asarray(((first - second) ** 2 / (first + second + 1e-12)).sum(axis=-1) / 2)
