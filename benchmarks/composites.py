"""Large photos with a known alpha: drawn objects, with real photos as their textures."""

import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from kinmask.arrays import RGB, Array
from training.data import DATA

UNITS = 1000  # shapes are drawn on a canvas this wide
BLURS = (0.8, 1.5, 3.0)  # of the edge, in pixels at 12 megapixels
TEXTURE_ZOOM = 4


@dataclass(frozen=True)
class Composite:
    shape: str
    jpeg: bytes
    alpha: Array  # (H, W) from 0 to 1
    front: RGB
    back: RGB


class Pen:
    """Draws in canvas units, with smooth edges."""

    def __init__(self, height: int, width: int) -> None:
        self.canvas = np.zeros((height, width), np.uint8)
        self._scale = width / UNITS

    def _fixed(self, points: Array) -> list[Array]:
        return [np.rint(16 * self._scale * np.asarray(points)).astype(np.int32)]

    def fill(self, points: Array, value: int = 255) -> None:
        cv2.fillPoly(self.canvas, self._fixed(points), value, cv2.LINE_AA, 4)

    def line(self, points: Array, thickness: float) -> None:
        pixels = max(1, round(thickness * self._scale))
        cv2.polylines(self.canvas, self._fixed(points), False, 255, pixels, cv2.LINE_AA, 4)


def oval(x: float, y: float, width: float | Array, height: float | Array) -> Array:
    angle = np.linspace(0, 2 * np.pi, 720)
    return np.column_stack([x + width * np.cos(angle), y + height * np.sin(angle)])


def mug(pen: Pen) -> None:
    pen.fill(np.array([(280, 190), (620, 180), (595, 600), (320, 610)]))
    pen.fill(oval(450, 186, 170, 40))
    pen.line(oval(620, 380, 130, 120), 26)


def bag(pen: Pen) -> None:
    pen.fill(np.array([(300, 370), (690, 350), (750, 660), (250, 680)]))
    pen.line(oval(490, 380, 110, 160), 12)
    pen.line(oval(500, 440, 215, 360), 6)


def cog(pen: Pen) -> None:
    radius = 270 + 22 * np.clip(3 * np.sin(np.linspace(0, 2 * np.pi, 720) * 17), -1, 1)
    pen.fill(oval(500, 375, radius, radius))
    for place, (x, y) in enumerate(oval(500, 375, 160, 160)[:-1:120]):
        pen.fill(oval(x, y, 10 + 9 * place, 10 + 9 * place), 0)


def leaf(pen: Pen) -> None:
    angle = np.linspace(0, 2 * np.pi, 720)
    radius = 270 - 130 * np.abs(np.sin(3.5 * angle)) + 7 * np.sin(60 * angle)
    pen.fill(oval(480, 350, 1.2 * radius, radius))
    pen.line(np.array([(480, 350), (600, 600), (700, 700)]), 8)


SHAPES: tuple[Callable[[Pen], None], ...] = (mug, bag, cog, leaf)


def texture(path: Path, height: int, width: int) -> RGB:
    rgb = np.asarray(Image.open(path).convert("RGB"))
    zoom = TEXTURE_ZOOM * width / 4000
    rgb = cv2.resize(rgb, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
    return cv2.copyMakeBorder(rgb, 0, height, 0, width, cv2.BORDER_REFLECT)[:height, :width].copy()


def composites(
    split: str, count: int, height: int = 3000, width: int = 4000
) -> Iterator[Composite]:
    """Each shape and edge blur in turn, with sensor noise, saved as JPEG at quality 92."""
    photos = sorted((DATA / "ecssd" / split / "images").glob("*.jpg"))
    for index in range(count):
        rng = np.random.default_rng(index)
        front, back = (texture(photos[i], height, width) for i in rng.permutation(len(photos))[:2])
        draw, pen = SHAPES[index % len(SHAPES)], Pen(height, width)
        draw(pen)
        blur = BLURS[index % len(BLURS)] * width / 4000
        alpha = cv2.GaussianBlur(pen.canvas.astype(np.float32) / 255, (0, 0), blur)
        mixed = cv2.blendLinear(front, back, alpha, 1 - alpha)
        noisy = cv2.add(mixed, rng.integers(-3, 4, mixed.shape, np.int8), dtype=cv2.CV_8U)
        file = io.BytesIO()
        Image.fromarray(noisy).save(file, "JPEG", quality=92)
        yield Composite(draw.__name__, file.getvalue(), alpha, front, back)
