"""A small deterministic k-means, for textons and for the cells of the bank's index."""

import numpy as np

from kinmask.arrays import Array


def nearest_centre(points: Array, centres: Array) -> Array:
    """For (N, D) points, the index of the nearest of (K, D) centres."""
    closeness = points @ centres.T
    closeness -= 0.5 * (centres**2).sum(axis=1)
    return np.asarray(closeness.argmax(axis=1))


def kmeans(points: Array, count: int, *, rounds: int) -> Array:
    """At most `count` centres for (N, D) float points, by Lloyd's method from a seeded start."""
    start = np.random.default_rng(0).permutation(len(points))[:count]
    centres = np.array(points[start])
    for _ in range(rounds):
        owner = nearest_centre(points, centres)
        sizes = np.bincount(owner, minlength=len(centres))
        sums = np.stack([np.bincount(owner, axis, len(centres)) for axis in points.T], axis=1)
        centres[sizes > 0] = sums[sizes > 0] / sizes[sizes > 0, None]
    return centres
