"""Small functions on arrays that many stages share."""

import numpy as np

from kinmask.arrays import Array


def sigmoid(logits: Array) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * logits))


def unit(vectors: Array) -> Array:
    """Scaled to length 1 along the last axis. Zero stays zero."""
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9))
