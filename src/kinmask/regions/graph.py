"""The graph of a label map: regions, and the arcs between those that touch."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kinmask.arrays import Array
from kinmask.jit import kernel
from kinmask.regions.orientations import ORIENTATIONS


@dataclass(frozen=True, kw_only=True, eq=False)
class RegionGraph:
    """n regions and E arcs. Lengths are in pixels, and points are (x, y)."""

    labels: Array  # (H, W) int32
    areas: Array  # (n,) float32
    centroids: Array  # (n, 2) float32; the first pixel's centre is (0.5, 0.5)
    boxes: Array  # (n, 4) int32: left, top, right, bottom, the last two exclusive
    edges: Array  # (E, 2) int32, the lower label first
    lengths: Array  # (E,) float32
    strengths: Array  # (E,) float32: the mean contour along the arc, at the arc's orientation

    def __len__(self) -> int:
        return len(self.areas)

    @cached_property
    def adjacency(self) -> tuple[Array, Array, Array]:
        """(starts, neighbours, arcs): region i's entries are starts[i] up to starts[i + 1]."""
        ends = self.edges.ravel()
        order = np.argsort(ends, kind="stable")
        starts = np.searchsorted(ends[order], np.arange(len(self) + 1))
        return starts, ends[order ^ 1], order // 2

    @cached_property
    def frame_lengths(self) -> Array:
        """(n,) float32: how much of the photo's frame each region touches."""
        frame = np.concatenate([self.labels[[0, -1]].ravel(), self.labels[:, [0, -1]].ravel()])
        return np.bincount(frame, minlength=len(self)).astype(np.float32)

    def histograms(self, bins: Array, count: int) -> Array:
        """(n, count) float32 pixel counts, for an (H, W) map of integers below `count`."""
        pairs = self.labels.ravel().astype(np.intp) * count + bins.ravel()
        return np.bincount(pairs, minlength=len(self) * count).reshape(-1, count).astype(np.float32)


def region_graph(labels: Array, contours: Array) -> RegionGraph:
    """The graph of (H, W) labels 0 to n - 1, with strengths from (1 or 8, H, W) contours."""
    labels = np.ascontiguousarray(labels, np.int32)
    if labels.shape != contours.shape[1:] or labels.min() < 0:
        raise ValueError(f"labels must be {contours.shape[1:]} and not negative")
    count = int(labels.max()) + 1
    sums = np.zeros((count, 3))
    boxes = np.tile(np.array([*labels.shape[::-1], 0, 0], np.int32), (count, 1))
    _tally(labels, sums, boxes)
    first, second = cracks(labels)
    a, b = labels.ravel()[first], labels.ravel()[second]
    keys = np.minimum(a, b).astype(np.int64) * count + np.maximum(a, b)
    keys, arc, lengths = np.unique(keys, return_inverse=True, return_counts=True)
    # The steps across an arc add up to the normal of its chord.
    step, down = np.sign(b - a), second - first == labels.shape[1]
    normal = np.arctan2(np.bincount(arc, step * down), np.bincount(arc, step * ~down))
    channel = (np.rint(normal / np.pi * ORIENTATIONS).astype(np.intp) % len(contours))[arc]
    planes = contours.reshape(len(contours), -1)
    values = np.maximum(planes[channel, first], planes[channel, second])
    return RegionGraph(
        labels=labels,
        areas=sums[:, 2].astype(np.float32),
        centroids=(sums[:, :2] / np.maximum(sums[:, 2:], 1) + 0.5).astype(np.float32),
        boxes=boxes,
        edges=np.stack(np.divmod(keys, count), axis=1).astype(np.int32),
        lengths=lengths.astype(np.float32),
        strengths=(np.bincount(arc, values) / lengths).astype(np.float32),
    )


def cracks(labels: Array) -> tuple[Array, Array]:
    """Flat indices of the neighbouring pixels whose labels differ: left or upper, then other."""
    flat, width = labels.ravel(), labels.shape[1]
    across = np.flatnonzero(flat[:-1] != flat[1:])
    across = across[across % width != width - 1]
    down = np.flatnonzero(flat[:-width] != flat[width:])
    return np.concatenate([across, down]), np.concatenate([across + 1, down + width])


def draw_arcs(graph: RegionGraph, values: Array) -> Array:
    """An (H, W) float32 map that holds each arc's value on the pixels at both its sides."""
    first, second = cracks(graph.labels)
    a, b = graph.labels.ravel()[first], graph.labels.ravel()[second]
    keys = graph.edges[:, 0].astype(np.int64) * len(graph) + graph.edges[:, 1]
    arc = np.searchsorted(keys, np.minimum(a, b).astype(np.int64) * len(graph) + np.maximum(a, b))
    picture = np.zeros(graph.labels.size, np.float32)
    for side in (first, second):
        np.maximum.at(picture, side, values[arc].astype(np.float32))
    return picture.reshape(graph.labels.shape)


@kernel
def _tally(labels: Array, sums: Array, boxes: Array) -> None:
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            label = labels[y, x]
            sums[label, 0] += x
            sums[label, 1] += y
            sums[label, 2] += 1
            boxes[label, 0] = min(boxes[label, 0], x)
            boxes[label, 1] = min(boxes[label, 1], y)
            boxes[label, 2] = max(boxes[label, 2], x + 1)
            boxes[label, 3] = y + 1
