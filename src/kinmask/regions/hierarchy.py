"""The oriented watershed and the ultrametric contour map (Arbelaez, Maire, Fowlkes and Malik)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kinmask.arrays import Array
from kinmask.regions.graph import RegionGraph, draw_arcs, region_graph
from kinmask.regions.merging import merge_regions
from kinmask.regions.orientations import checked_contours
from kinmask.regions.watershed import roots, watershed

SMALL = 100.0  # pixels; regions below this area merge sooner than their contours say


@dataclass(frozen=True, kw_only=True, eq=False)
class Hierarchy:
    """A binary tree over n superpixels. Merge i makes node n + i, so the last node is the photo.

    Superpixels are numbered in the tree's order: every node is a range of consecutive labels.
    """

    graph: RegionGraph  # of the superpixels
    children: Array  # (n - 1, 2) int32
    heights: Array  # (n - 1,) float32, never falling

    @cached_property
    def spans(self) -> Array:
        """(2n - 1, 2): each node's first superpixel, and one past its last."""
        return tree_spans(self.children)

    @cached_property
    def arc_heights(self) -> Array:
        """(E,) the height at which each arc of `graph` vanishes."""
        between = np.append(self.heights[self._separators], np.float32(0))
        return np.maximum.reduceat(between, self.graph.edges.ravel())[::2]

    def members(self) -> Array:
        """(2n - 1, n) bool: the superpixels of each node."""
        superpixels = np.arange(len(self.graph))
        return np.asarray((self.spans[:, :1] <= superpixels) & (superpixels < self.spans[:, 1:]))

    def owners(self, count: int) -> Array:
        """(n,) each superpixel's segment, at the level that has at most `count` segments."""
        apart = self._separators >= len(self.graph) - count
        return np.append(0, np.cumsum(apart)).astype(np.int32)

    def segments(self, threshold: float) -> Array:
        """(H, W) labels of the segments that are left by all merges up to `threshold`."""
        count = 1 + int((self.heights > threshold).sum())
        return self.owners(count).take(self.graph.labels)

    def ucm(self) -> Array:
        """(H, W) float32: on both sides of each boundary, the height at which it vanishes."""
        return draw_arcs(self.graph, self.arc_heights)

    @cached_property
    def _separators(self) -> Array:
        """(n - 1,) the merge that joins each superpixel to the next."""
        return np.argsort(self.spans[self.children[:, 1], 0])


def build_hierarchy(contours: Array, *, superpixels: int = 1000, small: float = SMALL) -> Hierarchy:
    """The hierarchy of a contour map, (H, W) or oriented (8, H, W), with at most `superpixels`.

    The strongest orientation is flooded, each arc between basins gets the mean contour at its own
    orientation, and regions are merged across the weakest mean boundary. See `merge_regions` for
    `small`. A flat map gives one superpixel.
    """
    if superpixels < 1 or small < 0:
        raise ValueError("superpixels must be at least 1, and small at least 0")
    contours = checked_contours(contours)
    basins = region_graph(watershed(contours.max(axis=0)), contours)
    children, heights = merge_regions(basins, basins.strengths, small)
    count = len(basins)
    hidden = max(count - superpixels, int((heights <= 0).sum()))
    parents = np.arange(count + hidden)
    parents[children[:hidden]] = count + np.arange(hidden)[:, None]
    owners = roots(parents)
    # What is left is a tree of its own: number its leaves first, then its merges.
    leaves, leaf_of = np.unique(owners[:count], return_inverse=True)
    numbers = np.arange(2 * count - 1) - 2 * hidden
    numbers[leaves] = np.arange(len(leaves))
    places = tree_spans(numbers[children[hidden:]])[: len(leaves), 0]
    numbers[leaves] = places
    return Hierarchy(
        graph=region_graph(places[leaf_of].take(basins.labels), contours),
        children=numbers[children[hidden:]].astype(np.int32),
        heights=heights[hidden:],
    )


def tree_spans(children: Array) -> Array:
    """(2n - 1, 2): the range that each node's leaves take up in depth-first order."""
    pairs, count = children.tolist(), len(children) + 1
    sizes = [1] * count
    for left, right in pairs:
        sizes.append(sizes[left] + sizes[right])
    starts = [0] * len(sizes)
    for node in reversed(range(count, len(sizes))):
        left, right = pairs[node - count]
        starts[left], starts[right] = starts[node], starts[node] + sizes[left]
    return np.stack([starts, np.add(starts, sizes)], axis=1).astype(np.int32)
