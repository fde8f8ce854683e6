"""Grey images and their oriented gradients, which SIFT, HOG and GIST start from."""

import cv2
import numpy as np

from kinmask.arrays import RGB, Array
from kinmask.features.checks import as_rgb
from kinmask.jit import kernel


def grey_image(rgb: RGB, shape: tuple[int, int] | None = None) -> Array:
    """Float32 brightness in 0 to 255, resized to `shape` (height, width) if that is given."""
    grey = cv2.cvtColor(as_rgb(rgb), cv2.COLOR_RGB2GRAY).astype(np.float32)
    if shape is not None:
        shrinks = shape[0] <= grey.shape[0] and shape[1] <= grey.shape[1]
        interpolation = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
        grey = cv2.resize(grey, shape[::-1], interpolation=interpolation)
    return np.asarray(grey)


def oriented_gradients(grey: Array, orientations: int, *, signed: bool) -> Array:
    """(H, W, orientations): each gradient's magnitude, split between its two nearest directions."""
    along_x, along_y = (
        cv2.Sobel(grey, cv2.CV_32F, dx, 1 - dx, ksize=1, scale=0.5, borderType=cv2.BORDER_REPLICATE)
        for dx in (1, 0)
    )
    magnitudes, angles = cv2.cartToPolar(along_x, along_y)
    channels = np.zeros((*grey.shape, orientations), np.float32)
    positions = angles * np.float32(orientations / (2 * np.pi if signed else np.pi))
    _split(magnitudes.ravel(), positions.ravel(), channels.reshape(-1, orientations))
    return channels


@kernel
def _split(magnitudes: Array, positions: Array, channels: Array) -> None:
    count = channels.shape[1]
    for pixel in range(len(magnitudes)):
        lower = int(positions[pixel])
        upper_share = positions[pixel] - lower
        channels[pixel, lower % count] += magnitudes[pixel] * (1 - upper_share)
        channels[pixel, (lower + 1) % count] += magnitudes[pixel] * upper_share
