"""The colour term of the cuts (Eqns 3 and 4)."""

import cv2
import numpy as np

from kinmask.arrays import RGB, Array
from kinmask.numeric import sigmoid
from kinmask.proposals.parts import Scene
from kinmask.regions.kmeans import nearest_centre

_LEVELS = (12, 24, 36)  # for each channel, until the photo fills enough bins
_FEWEST_BINS, _MOST_BINS = 100, 192
_COVERED = 0.95


def colour_cost(scene: Scene, foreground: Array, background: Array) -> Array:
    """(K, n) C(1), averaged over each superpixel's pixels, for K pairs of seed weights.

    C(1) = 1 / (1 + exp(beta (H_f - H_b))), where beta = 1 / mean |H_f - H_b| over the photo.
    """
    counts = scene.graph.histograms(*colour_bins(scene.rgb))
    shares = counts / scene.graph.areas[:, None]
    affinity = (_normalised(foreground) - _normalised(background)) @ shares
    scale = np.abs(affinity) @ counts.sum(axis=0) / counts.sum()
    costs = sigmoid(-affinity / np.maximum(scale[:, None], 1e-9))
    return np.asarray(costs @ shares.T)


def colour_bins(rgb: RGB) -> tuple[Array, int]:
    """Each pixel's bin, and their number: the commonest colours, with the rest at the nearest."""
    for levels in _LEVELS:
        steps = cv2.LUT(rgb, (np.arange(256) * levels // 256).astype(np.uint8)).astype(np.int32)
        codes = (steps[..., 0] * levels + steps[..., 1]) * levels + steps[..., 2]
        counts = np.bincount(codes.ravel())
        present = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        kept = 1 + int(np.searchsorted(counts[present].cumsum(), _COVERED * codes.size))
        if kept >= _FEWEST_BINS:
            break
    kept = min(kept, _MOST_BINS)
    centres = (np.stack(np.unravel_index(present, (levels,) * 3), axis=1) + 0.5) * 256 / levels
    lab = cv2.cvtColor(centres[None].astype(np.uint8), cv2.COLOR_RGB2Lab)[0].astype(np.float32)
    table = np.zeros(len(counts), np.int32)
    table[present] = nearest_centre(lab, lab[:kept])
    return table.take(codes), kept


def _normalised(weights: Array) -> Array:
    return np.asarray(weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-9), np.float32)
