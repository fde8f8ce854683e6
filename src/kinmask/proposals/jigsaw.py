"""Snapping a projected shape to the pieces of the hierarchy under it (Section 3.1, Figure 3)."""

import numpy as np

from kinmask.arrays import Array
from kinmask.jit import kernel
from kinmask.proposals.silhouettes import Silhouettes
from kinmask.regions.bitsets import pack
from kinmask.regions.graph import RegionGraph
from kinmask.regions.hierarchy import Hierarchy

_PIXELS_PER_SAMPLE = 59
_SAMPLE_SHEAR = 9  # with the number above, a nearly hexagonal lattice
_MOST_SPILL = 0.05  # of the photo


def snap(
    hierarchy: Hierarchy, shapes: Silhouettes, which: Array, boxes: Array, *, slack: float
) -> tuple[Array, Array, Array]:
    """Lay shape `which[i]` over `boxes[i]` (corners, in pixels), and take the pieces under it.

    A piece is taken if more than half of it is covered. Pieces are the largest regions of the
    hierarchy that the outline misses by at most `slack` times the shape's area, or else
    superpixels. Returns packed sets, their IoU with the projection, and their boxes.
    """
    if len(which) and not 0 <= which.min() <= which.max() < len(shapes):
        raise ValueError(f"which must be from 0 to {len(shapes) - 1}")
    if boxes.shape != (len(which), 4) or not np.isfinite(boxes).all():
        raise ValueError(f"boxes must be ({len(which)}, 4) and finite, got {boxes.shape}")
    graph = hierarchy.graph
    members = np.zeros((len(which), len(graph)), bool)
    fits, snapped = np.zeros(len(which), np.float32), np.zeros((len(which), 4), np.float32)
    _snap(
        shapes.pixels,
        shapes.offsets[which],
        shapes.sizes[which],
        np.ascontiguousarray(boxes, np.float32),
        *_samples(graph),
        graph.boxes.astype(np.float32),
        np.append(0, np.cumsum(graph.areas, dtype=np.float64)),
        hierarchy.children,
        hierarchy.spans,
        float(slack),
        np.zeros(len(graph) + 1),
        np.empty(len(graph) + 1, np.int32),
        members,
        fits,
        snapped,
    )
    return pack(members), fits, snapped


def _samples(graph: RegionGraph) -> tuple[Array, Array, Array]:
    """Points that stand for each superpixel's pixels, and where each superpixel's points start."""
    height, width = graph.labels.shape
    y, step = np.indices((height, width // _PIXELS_PER_SAMPLE + 1))
    x = y * _SAMPLE_SHEAR % _PIXELS_PER_SAMPLE + step * _PIXELS_PER_SAMPLE
    x, y = x[x < width], y[x < width]
    owners = np.append(graph.labels[y, x], np.arange(len(graph)))
    order = np.argsort(owners, kind="stable")
    points = np.vstack([np.stack([x, y], axis=1) + 0.5, graph.centroids]).astype(np.float32)
    starts = np.searchsorted(owners[order], np.arange(len(graph) + 1)).astype(np.uint32)
    return points[order, 0], points[order, 1], starts


@kernel
def _snap(
    pixels: Array,
    offsets: Array,
    sizes: Array,
    boxes: Array,
    xs: Array,
    ys: Array,
    starts: Array,
    pieces: Array,
    area_before: Array,
    children: Array,
    spans: Array,
    slack: float,
    covered_before: Array,
    stack: Array,
    members: Array,
    fits: Array,
    snapped: Array,
) -> None:
    count = len(pieces)
    for row in range(len(boxes)):
        left, top, right, bottom = boxes[row, 0], boxes[row, 1], boxes[row, 2], boxes[row, 3]
        height, width = np.uint32(sizes[row, 0]), np.uint32(sizes[row, 1])
        x_scale, y_scale = np.float32(width) / (right - left), np.float32(height) / (bottom - top)
        shape, total = pixels[offsets[row] :], 0.0
        for piece in range(count):
            across = (pieces[piece, 0] < right) & (pieces[piece, 2] > left)
            if across & (pieces[piece, 1] < bottom) & (pieces[piece, 3] > top):
                hits = 0
                for point in range(starts[piece], starts[piece + 1]):
                    u, v = (xs[point] - left) * x_scale, (ys[point] - top) * y_scale
                    within = (
                        (u >= 0) & (v >= 0) & (u < np.float32(width)) & (v < np.float32(height))
                    )
                    bit = np.uint32(v) * width + np.uint32(u) if within else np.uint64(0)
                    byte = shape[bit >> np.uint64(3)]
                    hits += within & (byte & np.uint8(128) >> np.uint8(bit & np.uint64(7)) != 0)
                area = area_before[piece + 1] - area_before[piece]
                total += area * hits / (starts[piece + 1] - starts[piece])
            covered_before[piece + 1] = total
        allowed = min(slack * total, _MOST_SPILL * area_before[count])
        shared, taken, depth = 0.0, 0.0, 1
        left, top, right, bottom = np.float32(1e9), np.float32(1e9), np.float32(0), np.float32(0)
        stack[0] = 2 * count - 2
        while depth:
            depth -= 1
            node = stack[depth]
            first, stop = spans[node, 0], spans[node, 1]
            area = area_before[stop] - area_before[first]
            covered = covered_before[stop] - covered_before[first]
            if node >= count and min(covered, area - covered) > allowed:
                stack[depth], stack[depth + 1] = (
                    children[node - count, 0],
                    children[node - count, 1],
                )
                depth += 2
            elif 2 * covered > area:
                shared, taken = shared + covered, taken + area
                for piece in range(first, stop):
                    members[row, piece] = True
                    left, top = min(left, pieces[piece, 0]), min(top, pieces[piece, 1])
                    right, bottom = max(right, pieces[piece, 2]), max(bottom, pieces[piece, 3])
        if taken:
            fits[row] = shared / (taken + total - shared)
            snapped[row, 0], snapped[row, 1] = left, top
            snapped[row, 2], snapped[row, 3] = right, bottom
