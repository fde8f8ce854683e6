"""Oriented brightness, colour and texture gradients at several scales: the local cues of gPb."""

from collections.abc import Iterator

import cv2
import numpy as np

from kinmask.arrays import RGB, Array
from kinmask.jit import vector_kernel
from kinmask.regions.kmeans import kmeans, nearest_centre
from kinmask.regions.orientations import ANGLES, ORIENTATIONS

SCALES = 4  # discs of radius about 3.5, 7, 14 and 28 pixels
CUES = 4  # L, a, b and textons
GRADIENTS = SCALES * CUES + 2  # and plain derivatives of brightness and colour, to place the edge
_BINS = 12
_REACH = 2
# A disc is 16 wedges. Each one's histogram is read from the blurred bins at its centre (x, y).
_HALF_RING = np.array([(2, 0), (2, 1), (2, 2), (1, 2), (0, 2), (-1, 2), (-2, 2), (-2, 1)])
_RING = np.vstack([_HALF_RING, -_HALF_RING])
_WEDGES = np.stack([np.roll(_RING, turn, axis=0)[:ORIENTATIONS] for turn in (2, 0, -2)], axis=1)


def oriented_gradients(rgb: RGB) -> Iterator[Array]:
    """For each orientation in turn, (2 * GRADIENTS, H, W) float32 cues of about unit size.

    The first half are that orientation's chi-squared distances between half-disc histograms, and
    derivatives. The second half are their means over orientations, which are high in clutter.
    The same array is filled again for each orientation.
    """
    height, width = rgb.shape[:2]
    step = 2 ** (SCALES - 1)
    padded = cv2.copyMakeBorder(rgb, 0, -height % step, 0, -width % step, cv2.BORDER_REFLECT)
    lab = cv2.cvtColor(padded, cv2.COLOR_RGB2Lab)
    groups = [*_half_disc_distances(lab), _derivatives(lab)]
    cues = np.empty((2 * GRADIENTS, *lab.shape[:2]), np.float32)
    _enlarge_into(cues[GRADIENTS:], [group.mean(axis=1) for group in groups])
    for orientation in range(ORIENTATIONS):
        _enlarge_into(cues[:GRADIENTS], [group[:, orientation] for group in groups])
        yield cues[:, :height, :width]


def _enlarge_into(out: Array, groups: list[Array]) -> None:
    planes = (plane for group in groups for plane in group)
    for target, plane in zip(out, planes, strict=True):
        cv2.resize(plane, target.shape[::-1], dst=target)


def _half_disc_distances(lab: Array) -> list[Array]:
    """For each scale, (CUES, ORIENTATIONS, h, w) at that scale's resolution."""
    height, width = lab.shape[:2]
    shapes = [(CUES, ORIENTATIONS, height >> scale, width >> scale) for scale in range(SCALES)]
    distances = [np.zeros(shape, np.float32) for shape in shapes]
    for cue, plane in _histogram_bins(lab):
        for out in distances:
            plane = cv2.resize(plane, out.shape[:1:-1], interpolation=cv2.INTER_AREA)
            blurred = cv2.GaussianBlur(plane, (5, 5), 1.0)
            framed = cv2.copyMakeBorder(blurred, *[_REACH] * 4, cv2.BORDER_REFLECT)
            _add_chi_squared(framed, _WEDGES, out[cue])
    return [np.sqrt(out / 6, out=out) for out in distances]


def _histogram_bins(lab: Array) -> Iterator[tuple[int, Array]]:
    """Each cue's number, with one plane for each occupied bin: the pixel's share in that bin."""
    levels = np.arange(256)
    lightness = levels / 255 * (_BINS - 1)
    # Most colours are near grey, so the bins are narrowest there.
    chroma = (1 + np.clip(np.arcsinh((levels - 128) / 8) / 2.8, -1, 1)) / 2 * (_BINS - 1)
    channels = [*cv2.split(lab), _textons(lab[..., 0])]
    for cue, place in enumerate((lightness, chroma, chroma, levels)):
        present = np.bincount(channels[cue].ravel(), minlength=256) > 0
        for centre in range(_BINS):
            share = np.maximum(0, 1 - np.abs(place - centre)).astype(np.float32)
            if share[present].any():
                yield cue, cv2.LUT(channels[cue], share)


def _textons(lightness: Array) -> Array:
    """Each pixel's cluster among the photo's own oriented energies, at two scales."""
    energies = []
    for sigma in (0.7, 1.6):
        smooth = cv2.GaussianBlur(lightness.astype(np.float32), (0, 0), sigma)
        dx, dy = _slopes(smooth * sigma)
        for slope in (dx, dy, (dx + dy) * 0.5**0.5, (dx - dy) * 0.5**0.5):
            mean = cv2.blur(np.abs(slope), (3, 3))  # a running sum, which can round below 0
            energies.append(np.sqrt(np.maximum(mean, 0)).ravel())
    points = np.stack(energies).T
    centres = kmeans(points[:: len(points) // 2000 + 1], _BINS, rounds=6)
    return nearest_centre(points, centres).astype(np.uint8).reshape(lightness.shape)


def _derivatives(lab: Array) -> Array:
    """(2, ORIENTATIONS, H, W): the slopes of brightness and of colour."""
    out = np.empty((2, ORIENTATIONS, *lab.shape[:2]), np.float32)
    planes = [plane.astype(np.float32) for plane in cv2.split(lab)]
    slopes = [_slopes(cv2.GaussianBlur(plane, (5, 5), 0.8)) for plane in planes]
    for orientation, angle in enumerate(ANGLES):
        light, a, b = (
            np.abs(cv2.addWeighted(dx, np.cos(angle), dy, np.sin(angle), 0)) for dx, dy in slopes
        )
        out[0, orientation], out[1, orientation] = light / 40, (a + b) / 12
    return np.sqrt(out, out=out)


def _slopes(plane: Array) -> tuple[Array, Array]:
    return cv2.Sobel(plane, -1, 1, 0, scale=1 / 8), cv2.Sobel(plane, -1, 0, 1, scale=1 / 8)


@vector_kernel
def _add_chi_squared(framed: Array, wedges: Array, out: Array) -> None:
    for y in range(out.shape[1]):
        row = y + _REACH
        for orientation in range(out.shape[0]):
            at = wedges[orientation]
            near0 = framed[row + at[0, 1], _REACH + at[0, 0] :]
            near1 = framed[row + at[1, 1], _REACH + at[1, 0] :]
            near2 = framed[row + at[2, 1], _REACH + at[2, 0] :]
            far0 = framed[row - at[0, 1], _REACH - at[0, 0] :]
            far1 = framed[row - at[1, 1], _REACH - at[1, 0] :]
            far2 = framed[row - at[2, 1], _REACH - at[2, 0] :]
            total = out[orientation, y]
            for x in range(len(total)):
                near = near0[x] + near1[x] + near2[x]
                far = far0[x] + far1[x] + far2[x]
                total[x] += (near - far) * (near - far) / (near + far + np.float32(0.01))
