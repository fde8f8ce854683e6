"""A group's context: linear scores that tell its common object from everything else in it."""

from collections.abc import Sequence

import numpy as np

from kinmask.arrays import RGB, Array, Arrays
from kinmask.coseg.standard.patchwork import SPACES, Patchworks
from kinmask.features.perceptron import Perceptron
from kinmask.numeric import unit

RIDGE = 3.0
LABEL_WEIGHT = 4.0  # a labelled photo counts as this many others, and more in a large group
SCORES = 8  # in each space: ridge, mean object, mean rival object; then two from labels alone
STILL_LEVELS = 10  # a cell of a fixed backdrop changes by less than this many grey levels


def fit_context(photos: Patchworks, common: Array, trust: Array, still: Array) -> dict[str, Array]:
    """Learn the scores from each piece's (N, PIECES) share in the common object.

    `trust` (N,) weighs the photos, and `still` is from `still_map`.
    """
    labelled = photos.labelled
    trust = np.where(labelled, LABEL_WEIGHT + len(trust) / max(labelled.sum(), 1) / 4, trust)
    means = photos.mean_vectors(common) * (common.max(axis=1) * trust)[:, None]
    rival = photos.objectness * (1 - common) ** 2
    rivals = np.einsum("n,np,npd->d", trust, np.sqrt(photos.area) * rival, photos.vectors)
    emphasis = trust[:, None] * np.sqrt(photos.area) * (2 + 6 * np.maximum(common, rival))
    scores = np.zeros((photos.vectors.shape[2] + 1, SCORES), np.float32)  # the bias is last
    for place, space in enumerate(SPACES):
        ridge = _ridge(photos.vectors[..., space], common, emphasis)
        scores[:-1][space, place], scores[-1, place] = ridge[:-1], ridge[-1]
        scores[:-1][space, 2 + place] = unit(means.sum(axis=0)[space])
        scores[:-1][space, 4 + place] = rivals[space] / (np.linalg.norm(rivals[space]) + 0.3)
    if labelled.any():
        scores[:, 6] = _ridge(photos.vectors[labelled], common[labelled], emphasis[labelled])
        scores[:-1, 7] = unit(means[labelled].sum(axis=0))
    # Where the common object is the salient one all through the folder, saliency can be trusted.
    agreed = (photos.area * common * photos.saliency).sum(axis=1)
    agreement = [
        np.average(agreed / ((photos.area * whole).sum(axis=1) + 1e-3), weights=trust)
        for whole in (common, photos.saliency)
    ]
    traits = np.array([*group_sizes(photos), *agreement], np.float32)
    return {"scores": scores, "traits": traits, "still": still}


def group_sizes(photos: Patchworks) -> Array:
    """The numbers of photos and of labels, up to where more make little difference."""
    return np.log([min(len(photos.labelled), 8), 1 + min(photos.labelled.sum(), 4)])


def context_cues(vectors: Array, context: Arrays) -> Array:
    """(N, P, cues) for N photos of P vectors: each score, and how it ranks in its own photo."""
    scores = vectors @ context["scores"][:-1] + context["scores"][-1]
    ranked = scores[..., [0, 1, 2, 3, 6, 7]]
    traits = np.tile(context["traits"], (*scores.shape[:2], 1))
    return np.concatenate([scores, ranked - ranked.max(axis=1, keepdims=True), traits], axis=2)


def common_features(photos: Patchworks, context: Arrays) -> Array:
    own = np.stack([*photos.priors(), photos.piece_means(context["still"])], axis=2)
    return np.concatenate([own, context_cues(photos.vectors, context)], axis=2)


def common_shares(photos: Patchworks, context: Arrays, predictor: Perceptron) -> Array:
    """(N, PIECES): each piece's share in the common object."""
    return with_labels(photos, predictor(common_features(photos, context)))


def with_labels(photos: Patchworks, predicted: Array) -> Array:
    return np.where(photos.labelled[:, None], photos.label, predicted) * (photos.area > 0)


def still_map(thumbnails: Sequence[RGB]) -> Array:
    """Where the frame stays the same from photo to photo. All 0 without a fixed backdrop."""
    frames = np.array(thumbnails, np.float32)
    change = frames - np.median(frames, axis=0)
    change -= np.median(change, axis=(1, 2), keepdims=True)  # exposure and white balance drift
    usual = np.quantile(np.abs(change).max(axis=3), 0.85, axis=0)
    still = np.clip(2 - 2 * usual / STILL_LEVELS, 0, 1).astype(np.float32)
    return np.asarray(still * (still.mean() > 0.25))


def _ridge(vectors: Array, targets: Array, weights: Array) -> Array:
    """Weights, then the bias, of a weighted ridge regression."""
    rows = vectors.reshape(-1, vectors.shape[-1])
    rows = np.hstack([rows, np.ones((len(rows), 1), np.float32)])
    weighted = rows.T * weights.ravel().astype(np.float32)
    penalty = RIDGE * np.sqrt(len(vectors)) * np.eye(rows.shape[1])
    penalty[-1, -1] = 1e-3
    return np.linalg.solve(weighted @ rows + penalty, weighted @ targets.ravel())
