"""Deformable Spatial Pyramid matching (Kim, Liu, Sha and Grauman), with its scale search.

The query is split into 1, 4 and 16 cells. Each cell chooses a translation and one of seven scales,
in agreement with its neighbours; then each pixel searches near its own cell's choice.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np

from kinmask.arrays import RGB, Array, Mask
from kinmask.coseg.dsp_beliefs import LEAVES, best_labels
from kinmask.coseg.dsp_pixels import search_pixels
from kinmask.features.checks import as_mask, as_rgb
from kinmask.features.sift import AXES, COMPACT_UNIT, compact_sift
from kinmask.jit import vector_kernel

MATCHING_SIDE = 128  # photos are matched at an area of this squared
LEVELS = 4
SCALES = 2.0 ** (np.arange(1 - LEVELS, LEVELS) / 3)  # size in the source over size in the query
STEP = 3  # pixels between sampled points, and between translations
TRUNCATION = 500 / COMPACT_UNIT
TYPICAL_DISTANCE = 420 / COMPACT_UNIT  # between unrelated descriptors; the unit of a cell's cost
SHIFT_PRIOR = 0.1  # cost of moving by half the source along one axis
ZOOM_PRIOR = 0.03  # cost of doubling or halving the size


@dataclass(frozen=True, eq=False)
class Pyramid:
    """A photo's compact SIFT at four sizes, a third of an octave apart."""

    shape: tuple[int, ...]  # of the photo
    levels: Sequence[Array]  # (h, w, 16) int8, the largest first


@dataclass(frozen=True, kw_only=True, eq=False)
class Match:
    """Where each pixel of a query lies in a source."""

    targets: Array  # (H, W) flat index of the source's pixel, or -1 outside the source
    distances: Array  # (H, W) between the two descriptors, in SIFT units
    scales: Array  # (4, 4) chosen by the finest cells, with both photos at equal area
    source_shape: tuple[int, ...]

    @property
    def flow(self) -> Array:
        """(H, W, 2) rows and columns from each pixel to its match; NaN outside the source."""
        flow = np.divmod(self.targets, self.source_shape[1]) - np.indices(self.targets.shape)
        return np.moveaxis(np.where(self.targets >= 0, flow, np.nan), 0, 2)

    def transfer(self, mask: Mask) -> Mask:
        """Warp a mask of the source onto the query. Matches outside the source are background."""
        return np.asarray(as_mask(mask, self.source_shape).take(self.targets) & (self.targets >= 0))


def dsp_match(query: RGB, source: RGB) -> Match:
    """Match every pixel of `query` into `source`, two (H, W, 3) uint8 photos of any sizes."""
    return match_pyramids(sift_pyramid(query), sift_pyramid(source))


def sift_pyramid(rgb: RGB) -> Pyramid:
    """What `match_pyramids` needs of one photo, to be computed once for all its pairs."""
    shape = as_rgb(rgb).shape[:2]
    size = np.array(shape) * MATCHING_SIDE / math.sqrt(math.prod(shape))
    size = np.clip(size, MATCHING_SIDE / 4, MATCHING_SIDE * 4)  # very long photos are squeezed
    sizes = np.rint(size / SCALES[LEVELS - 1 :, None]).astype(int).tolist()
    return Pyramid(shape, [compact_sift(rgb, (height, width)) for height, width in sizes])


def match_pyramids(query: Pyramid, source: Pyramid) -> Match:
    """`dsp_match` from two results of `sift_pyramid`."""
    for level in (*query.levels, *source.levels):
        if level.dtype != np.int8 or level.shape[2:] != (AXES,):
            raise ValueError(f"levels must be (h, w, {AXES}) int8, got {level.shape} {level.dtype}")
    # At each scale, the photo in which the object is larger is shrunk until the two agree.
    views = [
        _View(query.levels[max(0, -k)], source.levels[max(0, k)], source.levels[0].shape)
        for k in range(1 - LEVELS, LEVELS)
    ]
    height, width = query.levels[0].shape[:2]
    costs = _cell_costs(np.stack([view.leaf_costs() for view in views], axis=3))
    labels = best_labels(costs, SCALES, (height / STEP, width / STEP))[LEAVES].reshape(4, 4, 3)

    targets, distances = np.empty(query.shape, np.intp), np.empty(query.shape, np.float32)
    for (i, rows), (j, columns) in product(*(enumerate(_quarters(n)) for n in query.shape)):
        if targets[rows, columns].size:
            row, scale, column = labels[i, j]
            targets[rows, columns], distances[rows, columns] = views[scale].match_cell(
                (rows, columns), (row, column), query.shape, source.shape
            )
    return Match(
        targets=targets,
        distances=distances,
        scales=SCALES[labels[..., 1]],
        source_shape=source.shape,
    )


class _View:
    """The two photos at the sizes where one scale is a plain translation."""

    def __init__(self, query: Array, source: Array, full_source: tuple[int, ...]) -> None:
        self.query, self.source = np.ascontiguousarray(query), np.ascontiguousarray(source)
        # For each axis and label: the translation, in grid steps, that puts the centre there.
        self.shifts = [
            np.floor(
                (np.arange(full // STEP) + 0.5) * reduced / full - own / (2 * STEP) + 0.5
            ).astype(int)
            for own, reduced, full in zip(query.shape[:2], source.shape, full_source, strict=False)
        ]

    def leaf_costs(self) -> Array:
        """(4, 4, rows, columns): each finest cell's mean truncated distance under each label.

        It is relative to chance, so a point that leaves the source neither gains nor loses.
        """
        query, source = (_grid_points(each) for each in (self.query, self.source))
        # With these rows, one matrix product gives |q|^2 + |s|^2 - 2 q.s, exactly.
        query[..., :AXES] *= -2
        source[..., AXES:] = source[..., : AXES - 1 : -1]
        # Some textures are near everything, so a match counts by how far it beats its usual.
        unrelated = query[1::4, 1::4].reshape(-1, AXES + 2) @ source.reshape(-1, AXES + 2).T
        chance = np.minimum(np.sqrt(unrelated), TRUNCATION).mean(axis=0).reshape(source.shape[:2])
        down, right = (shifts - shifts[0] for shifts in self.shifts)
        gains = np.zeros((4, 4, down[-1] + 1, right[-1] + 1), np.float32)
        for i, rows in enumerate(_quarters(query.shape[0])):
            reached_rows, top = _reach(rows, self.shifts[0])
            for j, columns in enumerate(_quarters(query.shape[1])):
                reached_columns, left = _reach(columns, self.shifts[1])
                cell, reached = query[rows, columns], source[reached_rows, reached_columns]
                squared = cell.reshape(-1, AXES + 2) @ reached.reshape(-1, AXES + 2).T
                _add_gains(
                    squared.reshape(*cell.shape[:2], squared.shape[1]),
                    chance[reached_rows, reached_columns].flatten(),
                    reached.shape[:2],
                    (top, left),
                    np.empty(gains.shape[2] * reached.shape[1], np.float32),
                    gains[i, j],
                )
        # A shrunken query has fewer points, which match by luck more often: trust them less.
        gains *= math.sqrt(math.prod(self.query.shape[:2])) / MATCHING_SIDE
        return np.asarray(gains.take(down, axis=2).take(right, axis=3) / -TYPICAL_DISTANCE)

    def match_cell(
        self,
        cell: tuple[slice, slice],
        label: Sequence[int],
        query_shape: tuple[int, ...],
        source_shape: tuple[int, ...],
    ) -> tuple[Array, Array]:
        """Targets and distances of one finest cell's pixels, at the photos' own sizes."""
        y, x = (
            (np.arange(part.start, part.stop) + 0.5) * reduced / full
            for part, reduced, full in zip(cell, self.query.shape, query_shape, strict=False)
        )
        rows, columns = y.astype(int), x.astype(int)
        block = self.query[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        down, right = STEP * self.shifts[0][label[0]], STEP * self.shifts[1][label[1]]
        found = search_pixels(block, self.source, (rows[0] + down, columns[0] + right))
        found = found.take(rows - rows[0], axis=1).take(columns - columns[0], axis=2)
        height, width = source_shape
        y = np.floor((y[:, None] + down + found[0]) * (height / self.source.shape[0]))
        x = np.floor((x + right + found[1]) * (width / self.source.shape[1]))
        inside = (y >= 0) & (y < height) & (x >= 0) & (x < width)
        return np.where(inside, y * width + x, -1), found[2] * COMPACT_UNIT


def _grid_points(level: Array) -> Array:
    """The sampled descriptors, each followed by its squared length and a 1."""
    points = level[STEP // 2 :: STEP, STEP // 2 :: STEP]
    extended = np.ones((*points.shape[:2], AXES + 2), np.float32)
    extended[..., :AXES] = points
    extended[..., AXES] = np.einsum("ijk,ijk->ij", extended[..., :AXES], extended[..., :AXES])
    return extended


def _quarters(length: int) -> list[slice]:
    return [slice(*bounds) for bounds in pairwise((length * i + 2) // 4 for i in range(5))]


def _reach(cell: slice, shifts: Array) -> tuple[slice, int]:
    """The source points that a cell can land on, and its place among them at the first shift."""
    first = cell.start + int(shifts[0])
    return slice(max(0, first), max(0, cell.stop + int(shifts[-1]))), min(0, first)


def _cell_costs(leaves: Array) -> Array:
    """(21, rows, scales, columns) from the (4, 4, ...) finest cells, with the priors."""
    rows, columns = (np.abs(np.linspace(-1, 1, size)) for size in leaves.shape[2::2])
    zooms = np.abs(np.log2(SCALES))[:, None]
    priors = SHIFT_PRIOR * (rows[:, None, None] + columns) + ZOOM_PRIOR * zooms
    leaves = leaves + priors.astype(np.float32)
    quarters = (leaves[::2, ::2] + leaves[::2, 1::2] + leaves[1::2, ::2] + leaves[1::2, 1::2]) / 4
    levels = (quarters.mean(axis=(0, 1)), quarters, leaves)
    return np.concatenate([level.reshape(-1, *leaves.shape[2:]) for level in levels])


@vector_kernel
def _add_gains(
    squared: Array,
    chance: Array,
    shape: tuple[int, int],
    corner: tuple[int, int],
    sums: Array,
    gains: Array,
) -> None:
    """For each translation, the cell's mean of how far its distances stay below chance.

    The points of one column of the cell differ by whole source rows, so they are summed first,
    in long flat loops.
    """
    height, width = shape
    share = np.float32(1 / (squared.shape[0] * squared.shape[1]))
    for j in range(squared.shape[1]):
        for n in range(len(sums)):
            sums[n] = 0
        for i in range(squared.shape[0]):
            top = corner[0] + i
            first, last = max(0, -top), min(len(gains), height - top)
            to, start = np.uint64(first * width), np.uint64((first + top) * width)
            for n in range(np.uint64(max(0, last - first) * width)):
                distance = np.sqrt(squared[i, j, start + n])
                sums[to + n] += chance[start + n] - min(distance, np.float32(TRUNCATION))
        left = corner[1] + j
        first, last = max(0, -left), min(gains.shape[1], width - left)
        for row in range(len(gains)):
            to, start = np.uint64(first), np.uint64(row * width + first + left)
            for n in range(np.uint64(max(0, last - first))):
                gains[row, to + n] += share * sums[start + n]
