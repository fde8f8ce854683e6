"""GIST (Oliva and Torralba): a photo's layout, as Gabor energy on a coarse grid."""

from functools import cache

import cv2
import numpy as np

from kinmask.arrays import RGB, Array
from kinmask.features.gradients import grey_image

SIDE = 128
ORIENTATIONS = 8
BLOCKS = 4
_PADDED = SIDE * 3 // 2  # one more block on each side
# Coarse filters pass only low frequencies, so their responses need only this many samples a side.
_SAMPLES = (192, 144, 72, 48)


def gist(rgb: RGB) -> Array:
    """512 float32 values (4 scales, 8 orientations, 4 x 4 blocks) for an (H, W, 3) uint8 photo.

    The photo is stretched to a square. Photos of similar layout are near in L2.
    """
    grey = grey_image(rgb, (SIDE, SIDE))
    grey = (grey - grey.min()) * (255 / max(float(np.ptp(grey)), 1))
    padded = np.pad(_even_contrast(grey), (_PADDED - SIDE) // 2, mode="symmetric")
    spectrum = cv2.dft(padded, flags=cv2.DFT_COMPLEX_OUTPUT | cv2.DFT_SCALE)
    energies = []
    for scale, samples in enumerate(_SAMPLES):
        kept = _cycles(samples)
        band = spectrum.take(kept, axis=0).take(kept, axis=1)
        block = samples // (BLOCKS + 2)
        for transfer in _gabor_filters(scale):
            response = cv2.idft(band * transfer).view(np.complex64)[block:-block, block:-block, 0]
            energies.append(np.abs(response).reshape(BLOCKS, block, BLOCKS, block).mean(1).mean(2))
    return np.array(energies, np.float32).ravel()


def _even_contrast(grey: Array) -> Array:
    def low_pass(image: Array) -> Array:  # halves waves of four cycles an image
        sigma = SIDE * np.sqrt(2 * np.log(2)) / (8 * np.pi)
        return np.asarray(cv2.GaussianBlur(image, (0, 0), sigma, borderType=cv2.BORDER_REFLECT))

    logarithm = np.log1p(grey)
    detail = logarithm - low_pass(logarithm)
    return np.asarray(detail / (0.2 + np.sqrt(low_pass(detail**2))))


def _cycles(samples: int) -> Array:
    return np.fft.ifftshift(np.arange(samples) - samples // 2)


@cache
def _gabor_filters(scale: int) -> Array:
    """(orientations, samples, samples, 2) transfer functions, for real and imaginary parts."""
    frequencies = _cycles(_SAMPLES[scale]).astype(np.float32) / _PADDED
    waves = frequencies + 1j * frequencies[:, None]
    turns = np.exp(1j * np.pi * np.arange(ORIENTATIONS) / ORIENTATIONS).astype(np.complex64)
    radial = 3.5 * (np.abs(waves) / (0.3 / 1.85**scale) - 1) ** 2
    exponent = radial + 2 * np.pi * np.angle(waves * turns[:, None, None]) ** 2
    transfer = np.exp(-np.minimum(exponent, 30))  # denormal floats would slow the transforms
    return np.stack([transfer, transfer], axis=-1)
