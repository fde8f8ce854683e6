"""Masks drawn over their photo, for the overview picture, notebooks and explanations."""

import io
from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image

from kinmask.arrays import RGB, Mask
from kinmask.masks.dense import resize_mask
from kinmask.masks.rle import RLE

COLOURS = (
    *((0, 214, 170), (255, 94, 120), (72, 150, 255), (255, 196, 40), (186, 110, 255)),
    *((255, 138, 48), (140, 224, 60), (255, 110, 220), (60, 214, 245), (240, 240, 240)),
)
_TINT = 0.2
_BACKGROUND_BRIGHTNESS = 0.55


def overlay(rgb: RGB, masks: Sequence[RLE | Mask]) -> RGB:
    """A copy of `rgb`, dimmed outside the masks; each is tinted and outlined, the first on top.

    The masks may have another size than `rgb`, so pass `Photo.reduced` with full-size masks.
    """
    shape = (len(rgb), rgb.shape[1])
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)[..., None]
    picture: RGB = ((0.4 * rgb + 0.6 * grey) * _BACKGROUND_BRIGHTNESS).astype(np.uint8)
    outlines = []
    for index in reversed(range(len(masks))):
        mask, colour = fit_mask(masks[index], shape), COLOURS[index % len(COLOURS)]
        picture[mask] = (1 - _TINT) * rgb[mask] + _TINT * np.array(colour)
        contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
        outlines.append((contours, colour))
    for contours, colour in outlines:
        cv2.polylines(picture, contours, True, colour, max(1, max(shape) // 400), cv2.LINE_AA)
    return picture


def fit_mask(mask: RLE | Mask, shape: tuple[int, int]) -> Mask:
    """A mask at the (height, width) of a picture. A large RLE is sampled, not decoded."""
    if not isinstance(mask, RLE):
        return resize_mask(mask, shape)
    if mask.height * mask.width <= 16 * shape[0] * shape[1]:
        return resize_mask(mask.to_dense(), shape)
    rows = (np.arange(shape[0]) + 0.5) * mask.height / shape[0]
    columns = (np.arange(shape[1]) + 0.5) * mask.width / shape[1]
    return np.ascontiguousarray(mask.contains(columns[:, None], rows).T)


def png_bytes(picture: RGB | Image.Image) -> bytes:
    """A picture as a PNG file, as `_repr_png_` returns it."""
    file = io.BytesIO()
    image = picture if isinstance(picture, Image.Image) else Image.fromarray(picture)
    image.save(file, "PNG", compress_level=3)
    return file.getvalue()
