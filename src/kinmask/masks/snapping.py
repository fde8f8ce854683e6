"""One cut in a narrow band, which moves an outline to where colours and contrast put it."""

import math

import numpy as np

from kinmask.arrays import RGB, Array, Mask
from kinmask.cut import graph_cut
from kinmask.jit import kernel
from kinmask.masks.tiles import boundary_tiles, outline_depth

_TILE, _MARGIN = 192, 16
_CELL, _REACH, _STRIDE = 8, 15, 3  # a cell's pixels share a lattice of colour samples around it
_MOST_SAMPLES = (2 * _REACH // _STRIDE) ** 2

# Squared distances in RGB.
_DOUBT = 400.0  # added to a sample on the outline, whose label may be wrong
_NOISE = 100.0  # added to all samples
_EDGE = 250.0  # the step between neighbours that halves the smoothness

# Costs, where the colours' evidence runs from -1 to 1.
_HOLD, _HOLD_MIDDLE = 0.3, 3.0  # of changing a label at the band's rim, and inside a thin part
_SMOOTHNESS, _LEAST_SMOOTHNESS = 1.2, 0.15


def snap(mask: Mask, rgb: RGB, band: int) -> Mask:
    """Decide anew on the pixels within `band` of the outline."""
    snapped = mask.copy()
    for tile in boundary_tiles(mask, _TILE, _MARGIN):
        labels, colours = mask[tile.window].copy(), rgb[tile.window].copy()
        depth, is_middle = outline_depth(labels)
        pixels = np.flatnonzero(depth < band)
        cost = np.empty(len(pixels))
        samples = np.empty((labels.shape[1] // _CELL + 1, 2, 4, _MOST_SAMPLES), np.int32)
        counts = np.full((len(samples), 3), -1, np.int32)
        _label_costs(colours, labels, depth, is_middle, band, pixels, samples, counts, cost)
        nodes = np.empty(labels.size, np.uint32)
        edges, weights = np.empty((2 * len(pixels), 2), np.uint32), np.empty(2 * len(pixels))
        count = _contrast_edges(colours, labels, depth, band, pixels, nodes, cost, edges, weights)
        labels.ravel()[pixels] = graph_cut(cost, edges[:count], weights[:count])
        snapped[tile.core] = labels[tile.inner]
    return snapped


@kernel
def _label_costs(
    rgb: RGB,
    labels: Mask,
    depth: Array,
    is_middle: Mask,
    band: int,
    pixels: Array,
    samples: Array,
    counts: Array,
    cost: Array,
) -> None:
    """Compare each pixel's distances to the nearest colour sampled from either side.

    `samples` (cells, side, RGB and doubt, n) serves one row of cells at a time. `counts` holds each
    cell's n for both sides, and the row that it was filled for.
    """
    height, width = labels.shape
    for node in range(len(pixels)):
        y, x = pixels[node] // width, pixels[node] % width
        row, cell = y // _CELL, x // _CELL
        if counts[cell, 2] != row:
            counts[cell, 0], counts[cell, 1], counts[cell, 2] = 0, 0, row
            top, left = row * _CELL + _CELL // 2 - _REACH, cell * _CELL + _CELL // 2 - _REACH
            for v in range(max(top, 0), min(top + 2 * _REACH, height), _STRIDE):
                for u in range(
                    max(left + v // _STRIDE % _STRIDE, 0), min(left + 2 * _REACH, width), _STRIDE
                ):
                    side = 1 if labels[v, u] else 0
                    place = counts[cell, side]
                    counts[cell, side] += 1
                    for channel in range(3):
                        samples[cell, side, channel, place] = rgb[v, u, channel]
                    doubt = 0 if is_middle[v, u] else max(1 - depth[v, u] / band, 0)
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
        hold = _HOLD * (depth[y, x] + 0.5) / band + _HOLD_MIDDLE * is_middle[y, x]
        cost[node] = -hold if labels[y, x] else hold
        if counts[cell, 0] and counts[cell, 1]:
            cost[node] += (front - back) / (front + back)


@kernel
def _contrast_edges(
    rgb: RGB,
    labels: Mask,
    depth: Array,
    band: int,
    pixels: Array,
    nodes: Array,
    cost: Array,
    edges: Array,
    weights: Array,
) -> int:
    """List the band's edges, and return how many. Those that leave it go into `cost`."""
    height, width = labels.shape
    count = 0
    for node in range(len(pixels)):
        nodes[pixels[node]] = node
        y, x = pixels[node] // width, pixels[node] % width
        for v, u in ((y, x - 1), (y - 1, x), (y, x + 1), (y + 1, x)):
            if not (0 <= v < height and 0 <= u < width):
                continue
            in_band = depth[v, u] < band
            if in_band and v + u > y + x:
                continue
            contrast = 0.0
            for channel in range(3):
                contrast += (np.int64(rgb[y, x, channel]) - np.int64(rgb[v, u, channel])) ** 2
            weight = _LEAST_SMOOTHNESS + _SMOOTHNESS * _EDGE / (_EDGE + contrast)
            if in_band:
                edges[count, 0], edges[count, 1], weights[count] = (
                    nodes[v * width + u],
                    node,
                    weight,
                )
                count += 1
            else:
                cost[node] += -weight if labels[v, u] else weight
    return count
