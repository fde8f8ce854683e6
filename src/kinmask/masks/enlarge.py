"""Masks from the working size to a photo's full size, with outlines on the photo's own edges.

The size doubles step by step. After each step, a cut in a narrow band moves the outline to where
the nearby colours of the two sides, and the contrast, put it.
"""

import math

import cv2
import numpy as np

from kinmask.arrays import RGB, Array, Mask
from kinmask.cut import graph_cut
from kinmask.jit import kernel
from kinmask.masks.dense import resize_mask
from kinmask.masks.rle import RLE
from kinmask.masks.tiles import boundary_tiles
from kinmask.photo import Photo

_LEAST_SCALE = 2.0  # below this, the small mask has seen all the edges there are
_FIRST_SCALE = 1.2  # the first cut is at least this much finer than the small mask
_TILE, _MARGIN = 192, 16
_BAND = 7  # pixels across, at each step
_FIRST_BAND = 7
_CELL, _REACH, _STRIDE = 4, 10, 3  # a cell's pixels share the colour samples around it
_DOUBT = 900.0  # added to the squared distance of a sample that lies right on the outline
_NOISE = 100.0  # squared colour distances below this say little
_EDGE = 100.0  # the squared colour step that halves the smoothness
_PRIOR, _SMOOTHNESS, _STIFFNESS = 0.5, 1.0, 0.1


def enlarge(mask: Mask, photo: Photo) -> RLE:
    """The (h, w) mask at the photo's upright full size, without its fully transparent pixels."""
    mask = np.asarray(mask, bool)
    if mask.ndim != 2 or not mask.size:
        raise ValueError(f"a mask must be (h, w), got {mask.shape}")
    if not mask.any():
        return RLE.empty(photo.height, photo.width)
    scale = math.sqrt(photo.height * photo.width / mask.size)
    if scale >= _LEAST_SCALE and not mask.all():
        levels = [photo.rgb]
        while scale / 2 ** len(levels) >= _FIRST_SCALE:
            height, width = levels[-1].shape[:2]
            levels.append(cv2.resize(levels[-1], ((width + 1) // 2, (height + 1) // 2)))
        for step, rgb in enumerate(reversed(levels)):
            mask = _snap(resize_mask(mask, rgb.shape[:2]), rgb, _BAND if step else _FIRST_BAND)
    full = resize_mask(mask, (photo.height, photo.width))
    return RLE.from_dense(full if photo.alpha is None else np.logical_and(full, photo.alpha))


def _snap(mask: Mask, rgb: RGB, band: int) -> Mask:
    """Decide anew on the pixels within about `band` / 2 of the outline."""
    snapped = mask.copy()
    for tile in boundary_tiles(mask, _TILE, _MARGIN):
        labels = mask[tile.window].copy()
        cover = cv2.blur(labels.view(np.uint8) * np.uint8(255), (band, band))
        pixels = np.flatnonzero(cover - np.uint8(1) < 254)
        cost = np.empty(len(pixels))
        edges, weights = np.empty((2 * len(pixels), 2), np.uint32), np.empty(2 * len(pixels))
        colours = rgb[tile.window].copy()
        samples = np.empty((labels.shape[1] // _CELL + 1, 2, 4, 64), np.int32)
        counts = np.full((len(samples), 3), -1, np.int32)
        _colour_costs(colours, labels, cover, pixels, samples, counts, cost)
        nodes = np.empty(labels.size, np.uint32)
        count = _contrast_edges(colours, cover, pixels, nodes, cost, edges, weights)
        labels.ravel()[pixels] = graph_cut(cost, edges[:count], weights[:count])
        snapped[tile.core] = labels[tile.inner]
    return snapped


@kernel
def _colour_costs(
    rgb: RGB, labels: Mask, cover: Array, pixels: Array, samples: Array, counts: Array, cost: Array
) -> None:
    """Compare each pixel's distances to the nearest colour sampled from either side."""
    height, width = cover.shape
    for node in range(len(pixels)):
        y, x = pixels[node] // width, pixels[node] % width
        row, cell = y // _CELL, x // _CELL
        if counts[cell, 2] != row:
            counts[cell, 0], counts[cell, 1], counts[cell, 2] = 0, 0, row
            top, left = row * _CELL + _CELL // 2 - _REACH, cell * _CELL + _CELL // 2 - _REACH
            for v in range(max(top, 0), min(top + 2 * _REACH, height), _STRIDE):
                for u in range(max(left + v % _STRIDE, 0), min(left + 2 * _REACH, width), _STRIDE):
                    side = np.int64(labels[v, u])
                    place = counts[cell, side]
                    counts[cell, side] += 1
                    for channel in range(3):
                        samples[cell, side, channel, place] = rgb[v, u, channel]
                    doubt = min(abs(cover[v, u] - 255 * side), 128) / 128
                    samples[cell, side, 3, place] = _DOUBT * doubt
        red, green, blue = np.int32(rgb[y, x, 0]), np.int32(rgb[y, x, 1]), np.int32(rgb[y, x, 2])
        front = back = 0.0
        for side in range(2):
            nearest = np.int32(1 << 20)
            for place in range(counts[cell, side]):
                r, g = samples[cell, side, 0, place] - red, samples[cell, side, 1, place] - green
                b = samples[cell, side, 2, place] - blue
                nearest = min(
                    nearest, np.int32(r * r + g * g + b * b + samples[cell, side, 3, place])
                )
            back, front = front, math.sqrt(nearest + _NOISE)
        if counts[cell, 0] and counts[cell, 1]:
            cost[node] = (front - back) / (front + back) + _PRIOR * (1 - cover[y, x] / 127.5)
        else:  # a speck that the samples missed
            cost[node] = -1.0 if labels[y, x] else 1.0


@kernel
def _contrast_edges(
    rgb: RGB, cover: Array, pixels: Array, nodes: Array, cost: Array, edges: Array, weights: Array
) -> int:
    """List the band's edges, and return how many. Those that leave it go into `cost`."""
    height, width = cover.shape
    count = 0
    for node in range(len(pixels)):
        nodes[pixels[node]] = node
        y, x = pixels[node] // width, pixels[node] % width
        for v, u in ((y, x - 1), (y - 1, x), (y, x + 1), (y + 1, x)):
            if not (0 <= v < height and 0 <= u < width):
                continue
            in_band = 0 < cover[v, u] < 255
            if in_band and v + u > y + x:
                continue
            contrast = 0.0
            for channel in range(3):
                contrast += (np.int64(rgb[y, x, channel]) - np.int64(rgb[v, u, channel])) ** 2
            weight = _STIFFNESS + _SMOOTHNESS * _EDGE / (_EDGE + contrast)
            if in_band:
                edges[count, 0], edges[count, 1], weights[count] = (
                    nodes[v * width + u],
                    node,
                    weight,
                )
                count += 1
            else:
                cost[node] += -weight if cover[v, u] else weight
    return count
