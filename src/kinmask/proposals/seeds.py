"""The two ways to sample a prior's foreground and background (Section 3.3, Figure 4).

Seeds are (G, n) weights: how many of each superpixel's pixels are sampled.
"""

import numpy as np

from kinmask.arrays import Array
from kinmask.regions.graph import RegionGraph

_RIM = 3.0  # pixels inside the outline
_MEDIAL = 0.45  # of the greatest depth
_DILATION = 0.25  # of the mean side of the box


def widened(boxes: Array, margin: float, graph: RegionGraph) -> Array:
    """(G, 4) corners, moved out by `margin` times the box's size, within the photo."""
    growth = margin * (boxes[:, 2:] - boxes[:, :2])
    frame = graph.labels.shape[::-1] * 2
    return np.asarray(np.clip(boxes + np.hstack([-growth, growth]), 0, frame), np.float32)


def share_in_boxes(boxes: Array, graph: RegionGraph) -> Array:
    """(G, n): the share of each superpixel's own box that lies in each of G boxes."""
    own = np.ascontiguousarray(graph.boxes.T, np.float32)
    shares = []
    for axis in (0, 1):
        span = np.minimum(boxes[:, axis + 2, None], own[axis + 2])
        span -= np.maximum(boxes[:, axis, None], own[axis])
        shares.append(np.maximum(span, 0, out=span) / (own[axis + 2] - own[axis]))
    return np.asarray(shares[0] * shares[1])


def region_seeds(
    inside: Array, union: Array, boxes: Array, graph: RegionGraph
) -> tuple[Array, Array]:
    """All of the intersection, against a band of about its area just inside each box."""
    foreground = inside * graph.areas
    thickness = np.ceil(foreground.sum(axis=1) / (2 * (boxes[:, 2:] - boxes[:, :2]).sum(axis=1)))
    hole = boxes + thickness[:, None] * np.array([1, 1, -1, -1], np.float32)
    band = share_in_boxes(boxes, graph) - share_in_boxes(hole, graph)
    return foreground, band * ~union * graph.areas


def contour_seeds(
    inside: Array, union: Array, boxes: Array, graph: RegionGraph
) -> tuple[Array, Array]:
    """The intersection's rim where a contour supports it, and its middle, against a ring outside.

    `boxes` are those of the intersections.
    """
    x, y = graph.centroids.T
    apart = np.sqrt((x[:, None] - x) ** 2 + (y[:, None] - y) ** 2)
    widths = np.sqrt(graph.areas)
    strong = graph.strengths >= graph.lengths @ graph.strengths / max(graph.lengths.sum(), 1)
    support = _RIM * graph.lengths * strong
    a, b = np.ascontiguousarray(graph.edges.T, np.intp)
    dilations = _DILATION * (boxes[:, 2:] - boxes[:, :2]).mean(axis=1)
    foreground, background = np.zeros((2, *inside.shape), np.float32)
    for row, members in enumerate(inside):
        outline = np.flatnonzero(members.take(a) != members.take(b))
        if len(outline):
            rim = np.where(members[a[outline]], a[outline], b[outline])
            depth = apart[np.bincount(rim, minlength=len(graph)) > 0].min(axis=0)
            middle = members & (depth >= _MEDIAL * depth[members].max())
            foreground[row] = np.bincount(rim, support[outline], len(graph)) + middle * widths
            background[row] = (np.abs(depth - dilations[row]) < widths) * widths
    return foreground, background * ~union
