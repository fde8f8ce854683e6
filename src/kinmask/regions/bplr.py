"""Boundary-preserving local regions (Kim and Grauman, 2011): unions of linked inscribed discs."""

from dataclasses import dataclass

import cv2
import numpy as np

from kinmask.arrays import Array, Mask
from kinmask.jit import kernel
from kinmask.regions.hierarchy import Hierarchy

CELL = 4  # pixels along each side of a cell of the regions' masks
_LEVELS = (20, 32, 50, 80, 126, 200)  # segments at the levels that discs are inscribed in
_SPACING = 10  # pixels between discs
_REGION_SPACING = 6  # in each square this wide, only the largest region is kept
_LEAST_RADIUS = 5.0
_LEAST_AREA = 100
_MOST_HOPS = 25


@dataclass(frozen=True, kw_only=True, eq=False)
class LocalRegions:
    """N overlapping regions. Their masks lie on a grid of CELL x CELL pixels."""

    centres: Array  # (N, 2) float32 (x, y), in pixels
    areas: Array  # (N,) float32, in pixels
    boxes: Array  # (N, 4) left, top, right, bottom, in cells
    offsets: Array  # (N + 1,) where each region's box starts in `cells`
    cells: Array  # bool, the boxes' rows one after another
    grid: tuple[int, int]  # rows and columns of cells in the photo

    def __len__(self) -> int:
        return len(self.areas)

    def mask(self, index: int) -> Mask:
        """One region's cells, within its box."""
        left, top, right, bottom = self.boxes[index]
        cells = self.cells[self.offsets[index] : self.offsets[index + 1]]
        return cells.reshape(bottom - top, right - left)

    def shares(self, labels: Array, count: int) -> Array:
        """(N, count) float32: how each region divides among (H, W) `labels` below `count`.

        `shares(labels, n) @ features` pools (n, F) features of superpixels over the regions.
        """
        if labels.min() < 0 or labels.max() >= count:
            raise ValueError(f"labels must be from 0 to {count - 1}")
        on_grid = cv2.resize(
            labels.astype(np.int32), self.grid[::-1], interpolation=cv2.INTER_NEAREST_EXACT
        )
        counts = np.zeros((len(self), count), np.float32)
        _count_labels(self.boxes, self.offsets, self.cells, on_grid, counts)
        return np.asarray(counts * (CELL**2 / self.areas[:, None]))


def detect_bplr(hierarchy: Hierarchy) -> LocalRegions:
    """The BPLRs of a photo, about one for each 200 pixels.

    Discs are inscribed in the segments of six levels. A minimum spanning tree links those that no
    strong contour divides, and each disc gathers its neighbours of like size along that tree.
    """
    height, width = hierarchy.graph.labels.shape
    discs, firsts, stops = _discs_by_segment(hierarchy)
    groups = np.zeros((len(discs), (stops - firsts).max(initial=0)), np.uint8)
    moments = np.zeros((len(discs), 3))
    boxes = np.zeros((len(discs), 4))
    _link(discs, firsts, stops, np.empty(len(discs)), np.empty(len(discs), np.int64), groups)
    _gather(discs, firsts, stops, np.empty(_MOST_HOPS + 1, bool), groups, moments, boxes)

    by_size = np.argsort(-moments[:, 2], kind="stable")
    by_size = by_size[moments[by_size, 2] >= _LEAST_AREA]
    places = (moments[by_size, :2] / moments[by_size, 2:] // _REGION_SPACING) @ [1, width]
    chosen = by_size[np.unique(places, return_index=True)[1]]

    grid = -(-height // CELL), -(-width // CELL)
    rounded = np.hstack([np.floor(boxes[chosen, :2] / CELL), np.ceil(boxes[chosen, 2:] / CELL)])
    boxes = np.clip(rounded, 0, grid[::-1] * 2).astype(np.int64)
    offsets = np.append(0, np.cumsum((boxes[:, 2:] - boxes[:, :2]).prod(axis=1)))
    cells, moments = np.zeros(offsets[-1], bool), np.zeros((len(chosen), 3))
    _paint(discs, firsts[chosen], groups[chosen], boxes, offsets, cells, moments)
    return LocalRegions(
        centres=((moments[:, :2] / moments[:, 2:] + 0.5) * CELL).astype(np.float32),
        areas=(moments[:, 2] * CELL**2).astype(np.float32),
        boxes=boxes,
        offsets=offsets,
        cells=cells,
        grid=grid,
    )


def _discs_by_segment(hierarchy: Hierarchy) -> tuple[Array, Array, Array]:
    """(D, 3) x, y and radius; and for each disc, the range of the discs that it may link to."""
    labels = np.ascontiguousarray(hierarchy.graph.labels[::2, ::2])
    step = _SPACING // 2
    rows, columns = (-(-side // step) for side in labels.shape)
    radii = np.zeros((rows, step, columns, step), np.float32)
    tile_rows, tile_columns = np.indices((rows, columns))
    for count in _LEVELS:
        segments = hierarchy.owners(count).take(labels)
        interior = np.ones(labels.shape, np.uint8)
        interior[:, :-1] &= segments[:, :-1] == segments[:, 1:]
        interior[:-1] &= segments[:-1] == segments[1:]
        framed = np.pad(interior, [(1, 1 + -side % step) for side in labels.shape])
        depth = cv2.distanceTransform(framed, cv2.DIST_L2, 5)[1:-1, 1:-1]
        tiles = depth.reshape(radii.shape).transpose(0, 2, 1, 3).reshape(rows, columns, -1)
        down, across = np.divmod(tiles.argmax(axis=2), step)
        at = tile_rows, down, tile_columns, across
        radii[at] = np.maximum(radii[at], tiles.max(axis=2))
    plane = radii.reshape(rows * step, -1)
    y, x = np.nonzero((plane > 0) & (plane == cv2.dilate(plane, np.ones((step, step), np.uint8))))

    graph = hierarchy.graph
    strong = graph.lengths @ hierarchy.arc_heights / max(graph.lengths.sum(), 1)
    segment = hierarchy.owners(1 + int((hierarchy.heights > strong).sum()))[labels[y, x]]
    order = np.argsort(segment, kind="stable")
    segment = segment[order]
    discs = np.stack([2 * x + 1, 2 * y + 1, 2 * plane[y, x]], axis=1)[order].astype(np.float64)
    return discs, np.searchsorted(segment, segment), np.searchsorted(segment, segment, "right")


@kernel
def _link(
    discs: Array, firsts: Array, stops: Array, gaps: Array, parents: Array, hops: Array
) -> None:
    """Prim's method in each segment. hops[i, j - firsts[i]] counts the links from i to j."""
    for first in range(len(discs)):
        if firsts[first] != first:
            continue
        for other in range(first, stops[first]):
            gaps[other] = np.inf
        new = parents[first] = first
        while new >= 0:
            gaps[new], nearest, least = -1, -1, np.inf
            for other in range(first, stops[first]):
                if gaps[other] >= 0:
                    dx, dy = discs[other, 0] - discs[new, 0], discs[other, 1] - discs[new, 1]
                    if dx * dx + dy * dy < gaps[other]:
                        gaps[other], parents[other] = dx * dx + dy * dy, new
                    if gaps[other] < least:
                        nearest, least = other, gaps[other]
                elif other != new:
                    count = min(hops[parents[new], other - first] + 1, 255)
                    hops[new, other - first] = hops[other, new - first] = count
            new = nearest


@kernel
def _gather(
    discs: Array,
    firsts: Array,
    stops: Array,
    seen: Array,
    groups: Array,
    moments: Array,
    boxes: Array,
) -> None:
    """Turn each row of hop counts into the flags of that disc's group, and measure the group."""
    for disc in range(len(discs)):
        x, y, radius = discs[disc, 0], discs[disc, 1], discs[disc, 2]
        reach = 2.5 * max(radius, _LEAST_RADIUS)
        widest = radius * min(max(np.sqrt(1 + 960 / (radius * radius)), 1.5), 16.0)
        row, first = groups[disc], firsts[disc]
        for count in range(len(seen)):
            seen[count] = False
        for other in range(first, stops[disc]):
            dx, dy = discs[other, 0] - x, discs[other, 1] - y
            near = dx * dx + dy * dy < reach * reach and discs[other, 2] <= widest
            if near and row[other - first] <= _MOST_HOPS:
                seen[row[other - first]] = True
            else:
                row[other - first] = 255
        last = 0
        for count in range(len(seen)):
            if seen[count] and count - last <= 2:
                last = count
        left, top, right, bottom = x, y, x, y
        for other in range(first, stops[disc]):
            row[other - first] = row[other - first] <= last
            if row[other - first]:
                area = np.pi * discs[other, 2] * discs[other, 2]
                moments[disc, 0] += area * discs[other, 0]
                moments[disc, 1] += area * discs[other, 1]
                moments[disc, 2] += area
                drawn = 1.1 * max(discs[other, 2], _LEAST_RADIUS)
                left, right = (
                    min(left, discs[other, 0] - drawn),
                    max(right, discs[other, 0] + drawn),
                )
                top, bottom = (
                    min(top, discs[other, 1] - drawn),
                    max(bottom, discs[other, 1] + drawn),
                )
        boxes[disc, 0], boxes[disc, 1], boxes[disc, 2], boxes[disc, 3] = left, top, right, bottom


@kernel
def _paint(
    discs: Array,
    firsts: Array,
    groups: Array,
    boxes: Array,
    offsets: Array,
    cells: Array,
    moments: Array,
) -> None:
    for region in range(len(boxes)):
        left, top = boxes[region, 0], boxes[region, 1]
        right, bottom = boxes[region, 2], boxes[region, 3]
        origin = offsets[region] - top * (right - left) - left
        for member in range(groups.shape[1]):
            if groups[region, member]:
                disc = firsts[region] + member
                x, y = discs[disc, 0] / CELL - 0.5, discs[disc, 1] / CELL - 0.5
                radius = 1.1 * max(discs[disc, 2], _LEAST_RADIUS) / CELL
                for row in range(max(top, int(y - radius + 1)), min(bottom, int(y + radius + 1))):
                    half = np.sqrt(max(radius * radius - (row - y) * (row - y), 0.0))
                    start = origin + row * (right - left)
                    low, high = max(left, int(x - half + 1)), min(right, int(x + half + 1))
                    for cell in range(start + low, start + high):
                        cells[np.uint64(cell)] = True
        count, across, down = 0, 0, 0
        for row in range(top, bottom):
            for column in range(left, right):
                inside = cells[np.uint64(origin + row * (right - left) + column)]
                count, across, down = count + inside, across + inside * column, down + inside * row
        moments[region, 0], moments[region, 1], moments[region, 2] = across, down, count


@kernel
def _count_labels(boxes: Array, offsets: Array, cells: Array, labels: Array, counts: Array) -> None:
    for region in range(len(boxes)):
        cell = offsets[region]
        for row in range(boxes[region, 1], boxes[region, 3]):
            for column in range(boxes[region, 0], boxes[region, 2]):
                if cells[cell]:
                    counts[region, labels[row, column]] += 1
                cell += 1
