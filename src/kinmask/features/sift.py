"""Dense SIFT, its projection onto a few principal axes, and its visual words."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from kinmask.arrays import RGB, Array
from kinmask.features.gradients import grey_image, oriented_gradients
from kinmask.files import LEARNED, ArrayFormat
from kinmask.jit import vector_kernel

BIN_SIZE = 4
ORIENTATIONS = 8
LENGTH = 128
AXES = 16
WORDS = 50
COMPACT_UNIT = 4  # SIFT units in one step of a compact descriptor, so that it fits in int8
VOCABULARY_FILE = LEARNED / "sift_vocabulary.npz"
_FORMAT = ArrayFormat("SIFT vocabulary", 1)
_MARGIN = 3 * BIN_SIZE // 2
_BAND_PIXELS = 1024  # descriptors in the cache at once
_FAINTEST = 1.0  # grey levels a pixel; weaker gradients are not raised to full length


@dataclass(frozen=True, kw_only=True, eq=False)
class Vocabulary:
    """What is learned about SIFT descriptors."""

    mean: Array  # (128,) float32
    axes: Array  # (128, 16) float32, orthonormal, by falling variance
    words: Array  # (50, 16) float32 cluster centres of compact descriptors

    def compact(self, descriptors: Array) -> Array:
        """(..., 128) descriptors as (..., 16) int8 coordinates, in steps of `COMPACT_UNIT`."""
        coordinates = (descriptors @ self.axes - self.mean @ self.axes) / COMPACT_UNIT
        return np.asarray(np.clip(np.rint(coordinates), -127, 127), np.int8)

    def nearest_words(self, compact: Array) -> Array:
        """The index of the nearest visual word for each of (..., 16) compact descriptors."""
        closeness = compact.astype(np.float32) @ self.words.T - (self.words**2).sum(axis=1) / 2
        return np.asarray(closeness.argmax(axis=-1))

    def save(self, path: Path) -> None:
        _FORMAT.save(path, vars(self))

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(**_FORMAT.load(path)[0])


@cache
def shipped_vocabulary() -> Vocabulary:
    """The vocabulary that `python -m training.paper_coseg` learns."""
    return Vocabulary.load(VOCABULARY_FILE)


def dense_sift(rgb: RGB) -> Array:
    """(H, W, 128) uint8: at every pixel, 4 x 4 bins of 4 pixels with 8 signed orientations each.

    Descriptors are normalised, clipped at 0.2 and scaled to length 512; flat areas give zeros.
    """
    bands = [np.rint(band.clip(max=255)).astype(np.uint8) for band in _bands(grey_image(rgb))]
    return np.concatenate(bands).reshape(*np.shape(rgb)[:2], LENGTH)


def compact_sift(rgb: RGB, shape: tuple[int, int]) -> Array:
    """(*shape, 16) int8: dense SIFT of the photo resized to `shape`, on the shipped axes."""
    bands = [shipped_vocabulary().compact(band) for band in _bands(grey_image(rgb, shape))]
    return np.concatenate(bands).reshape(*shape, AXES)


def _bands(grey: Array) -> Iterator[Array]:
    """Float32 (pixels, 128) descriptors, a few rows of the image at a time."""
    height, width = grey.shape
    padded = np.pad(grey, _MARGIN, mode="edge")
    triangle = (BIN_SIZE - np.abs(np.arange(1 - BIN_SIZE, BIN_SIZE))) / BIN_SIZE**2
    bins = cv2.sepFilter2D(
        oriented_gradients(padded, ORIENTATIONS, signed=True), -1, triangle, triangle
    )
    rows, columns, orientations = np.indices((4, 4, ORIENTATIONS)).reshape(3, LENGTH)
    window = np.exp(-((rows - 1.5) ** 2 + (columns - 1.5) ** 2) / 8).astype(np.float32)
    starts = (rows * padded.shape[1] + columns) * BIN_SIZE * ORIENTATIONS + orientations
    starts = starts[::ORIENTATIONS].astype(np.uint64)
    band_rows = max(1, _BAND_PIXELS // width)
    for top in range(0, height, band_rows):
        band = np.empty((min(band_rows, height - top), width, LENGTH), np.float32)
        _gather(bins[top:].ravel(), starts, window, band)
        yield band.reshape(-1, LENGTH)


@vector_kernel
def _gather(bins: Array, starts: Array, window: Array, band: Array) -> None:
    height, width, length = band.shape
    for y in range(height):
        for x in range(width):
            corner = np.uint64((y * (width + 2 * _MARGIN) + x) * ORIENTATIONS)
            for cell in range(len(starts)):
                start = corner + starts[cell]
                for turn in range(ORIENTATIONS):
                    band[y, x, cell * ORIENTATIONS + turn] = bins[start + np.uint64(turn)]
            energy = np.float32(0)
            for i in range(length):
                band[y, x, i] *= window[i]
                energy += band[y, x, i] * band[y, x, i]
            norm = np.sqrt(energy)
            ceiling, clipped = np.float32(0.2) * norm, np.float32(1e-12)
            for i in range(length):
                band[y, x, i] = min(band[y, x, i], ceiling)
                clipped += band[y, x, i] * band[y, x, i]
            gain = np.float32(512 * min(norm / _FAINTEST, 1.0)) / np.sqrt(clipped)
            for i in range(length):
                band[y, x, i] *= gain
