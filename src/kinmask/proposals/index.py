"""Approximate nearest neighbours: descriptors as a few signed bytes, filed by k-means cell."""

from dataclasses import dataclass

import numpy as np

from kinmask.arrays import Array
from kinmask.jit import vector_kernel
from kinmask.regions.kmeans import kmeans

_CELLS = 256
_POINTS_PER_CELL = 100
_COMPARED = 2500  # a search opens the nearest cells until it has seen this many descriptors


@dataclass(frozen=True, kw_only=True, eq=False)
class Codebook:
    """Turns (N, D) descriptors into K principal components, scaled to fit a signed byte."""

    mean: Array  # (D,) float32
    axes: Array  # (D, K) float32
    centres: Array  # (C, K) float32, of the cells

    @classmethod
    def fit(cls, descriptors: Array, dimensions: int) -> "Codebook":
        mean = descriptors.mean(axis=0)
        centred = descriptors - mean
        axes = np.linalg.eigh((centred.T @ centred).astype(np.float64))[1][:, ::-1][:, :dimensions]
        axes = axes.astype(np.float32, order="C")
        components = centred @ axes
        gain = np.float32(127 / max(np.abs(components).max(), 1e-6))
        cells = min(_CELLS, 1 + len(descriptors) // _POINTS_PER_CELL)
        return cls(mean=mean, axes=axes * gain, centres=kmeans(components * gain, cells, rounds=8))

    def project(self, descriptors: Array) -> Array:
        if descriptors.ndim != 2 or descriptors.shape[1] != len(self.mean):
            raise ValueError(f"descriptors must be (N, {len(self.mean)}), got {descriptors.shape}")
        return np.asarray((descriptors - self.mean) @ self.axes, np.float32)

    def encode(self, descriptors: Array) -> Array:
        return np.asarray(np.rint(self.project(descriptors)).clip(-127, 127), np.int8)


def search(
    codebook: Codebook, codes: Array, cells: Array, owners: Array, descriptors: Array, count: int
) -> tuple[Array, Array]:
    """The `count` nearest of (K, M) `codes` for each descriptor, no two of one owner.

    `cells` (M,) is sorted. Returns (N, count) columns of `codes`, nearest first and padded with
    -1, and their squared distances.
    """
    queries = codebook.project(descriptors)
    apart = 0.5 * (codebook.centres**2).sum(axis=1) - queries @ codebook.centres.T
    starts = np.searchsorted(cells, np.arange(len(codebook.centres) + 1))
    found = np.full((len(queries), count), -1, np.int64)
    distances = np.full((len(queries), count), 1e30, np.float32)
    scratch = np.empty(np.diff(starts).max(), np.float32)
    _scan(queries, np.argsort(apart, axis=1), starts, codes, owners, scratch, found, distances)
    return found, distances


@vector_kernel
def _scan(
    queries: Array,
    visits: Array,
    starts: Array,
    codes: Array,
    owners: Array,
    scratch: Array,
    found: Array,
    distances: Array,
) -> None:
    last = found.shape[1] - 1
    for query in range(len(queries)):
        best, least, seen = found[query], distances[query], 0
        for cell in visits[query]:
            first, size = starts[cell], starts[cell + 1] - starts[cell]
            for j in range(size):
                scratch[j] = 0
            for axis in range(len(codes)):
                values, target = codes[axis, first:], queries[query, axis]
                for j in range(size):
                    gap = np.float32(values[j]) - target
                    scratch[j] += gap * gap
            for j in range(size):
                if scratch[j] < least[last]:
                    # It takes the place of its owner's entry, or else of the farthest.
                    place = 0
                    while place < last and (
                        best[place] < 0 or owners[best[place]] != owners[first + j]
                    ):
                        place += 1
                    if scratch[j] < least[place]:
                        while place > 0 and least[place - 1] > scratch[j]:
                            best[place], least[place] = best[place - 1], least[place - 1]
                            place -= 1
                        best[place], least[place] = first + j, scratch[j]
            seen += size
            if seen >= _COMPARED:
                break
