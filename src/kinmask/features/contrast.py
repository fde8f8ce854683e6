"""Smoothness weights that fall with contrast. Equations are those of Predicting Partners."""

import numpy as np

from kinmask.arrays import RGB, Array
from kinmask.features.checks import as_rgb


def contrast_weights(rgb: RGB) -> tuple[Array, Array]:
    """Eqn 4: the (H, W-1) weights to the right and the (H-1, W) weights downward, in [0, 1]."""
    channels = np.moveaxis(as_rgb(rgb), 2, 0).astype(np.float32, order="C")
    right, down = (np.sqrt((np.diff(channels, axis=axis) ** 2).sum(axis=0)) for axis in (2, 1))
    mean = float(right.sum() + down.sum()) / max(right.size + down.size, 1)
    return similarity(right, mean), similarity(down, mean)


def similarity(distances: Array, mean: float) -> Array:
    """exp(-beta * distance), where beta is the inverse of the mean distance (Eqn 4 and 7)."""
    return np.asarray(np.exp(distances / -max(mean, 1e-6)))
