"""Saliency by an absorbing Markov chain (Jiang et al., 2013).

A random walk over superpixels ends on reaching the border. Walks from the object take longest.
"""

import cv2
import numpy as np

from kinmask.arrays import RGB, Array
from kinmask.features.checks import as_rgb
from kinmask.features.slic import slic

SUPERPIXELS = 250
COLOUR_VARIANCE = 0.1  # of the affinity, for colour distances scaled to [0, 1]
FRAME_AFFINITY = 13.0  # an outer ring that is tied to the next one more weakly is a picture frame
_ISOLATED_DEGREE = 1.1
_VISIBLE_DIFFERENCE = 1.0  # CIELAB units


def markov_saliency(rgb: RGB) -> Array:
    """(H, W) float32 saliency in [0, 1] of an (H, W, 3) uint8 photo; zeros if it is flat."""
    lab = cv2.cvtColor(as_rgb(rgb).astype(np.float32) / 255, cv2.COLOR_RGB2Lab)
    labels = slic(lab, SUPERPIXELS)
    sums = [np.bincount(labels.ravel(), channel) for channel in lab.reshape(-1, 3).T]
    colours = np.stack(sums, axis=1) / np.bincount(labels.ravel())[:, None]
    if np.ptp(colours, axis=0).max() < _VISIBLE_DIFFERENCE:
        return np.zeros(labels.shape, np.float32)

    touching = _links(labels, (labels[:, :-1], labels[:, 1:]), (labels[:-1], labels[1:]))
    facing = _links(labels, (labels[:, 0], labels[:, -1]), (labels[0], labels[-1]))
    affinity = _affinities(colours, touching | facing)
    border = np.zeros(len(colours), bool)
    border[np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])] = True
    walked = np.ones(len(colours), bool)
    next_ring = touching[border].any(axis=0) & ~border
    if affinity[border][:, next_ring].sum() <= FRAME_AFFINITY and (~border & ~next_ring).any():
        walked, border = ~border, next_ring

    # A walk would be stuck in a superpixel unlike all its neighbours, and dwarf all other times.
    isolated = walked & ~border & (affinity[:, walked].sum(axis=1) < _ISOLATED_DEGREE)
    walked &= ~isolated
    saliency = np.zeros(len(colours), np.float32)
    saliency[walked] = _walk_saliency(affinity[walked][:, walked], border[walked])
    saliency[isolated] = (touching[isolated] & (saliency > 0.3)).any(axis=1)
    return np.asarray(saliency[labels])


def absorption_times(affinity: Array, border: Array, step_costs: Array) -> Array:
    """Expected cost of a walk from each node until it enters an absorbing copy of a border node.

    `affinity` is (N, N), `border` is (N,) bool, and a step from node i costs `step_costs[i]`.
    """
    degrees = affinity.sum(axis=1) + affinity[:, border].sum(axis=1)
    return np.linalg.solve(np.diag(degrees) - affinity, degrees * step_costs)


def _walk_saliency(affinity: Array, border: Array) -> Array:
    saliency = _stretch(absorption_times(affinity, border, np.ones(len(border))))
    tenths = np.minimum(saliency * 10, 9).astype(int)
    if np.minimum(tenths + 1, 10 - tenths).mean() >= 2:
        # Many middling values: wide smooth background is slow to cross, so make its steps cheap.
        saliency = _stretch(absorption_times(affinity, border, 1 / affinity.sum(axis=1)))
    return saliency


def _links(labels: Array, *pairs: tuple[Array, Array]) -> Array:
    linked = np.eye(labels.max() + 1, dtype=bool)
    for first, second in pairs:
        differ = first != second
        linked[first[differ], second[differ]] = True
    return linked | linked.T


def _affinities(colours: Array, linked: Array) -> Array:
    """Colour similarity between nodes at most two links apart, and 1 on the diagonal."""
    steps = linked.astype(np.float32)
    first, second = np.nonzero(np.triu(steps @ steps > 0, 1))
    distances = _stretch(np.linalg.norm(colours[first] - colours[second], axis=1))
    affinity = np.eye(len(colours))
    affinity[first, second] = affinity[second, first] = np.exp(-distances / COLOUR_VARIANCE) + 1e-5
    return affinity


def _stretch(values: Array) -> Array:
    return np.asarray((values - values.min()) / max(np.ptp(values), 1e-6))
