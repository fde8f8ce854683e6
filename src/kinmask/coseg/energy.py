"""The terms of the segmentation energy. A cost is what foreground pays more than background."""

import math
from dataclasses import dataclass

import numpy as np

from kinmask.arrays import Array

ROUNDS = 5
SALIENCY_CLIP = 0.05


@dataclass(frozen=True, kw_only=True)
class Weights:
    """How much each term counts, beside a photo's own colour likelihood (Eqn 2), which counts 1."""

    saliency: float = 1.5  # Eqn 3
    smoothness: float = 30.0  # Eqn 4; higher gives shorter boundaries
    joint_colour: float = 0.2  # Eqn 6
    matching: float = 5.0  # Eqn 7; higher makes the two masks more alike

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not 0 <= value < math.inf:
                raise ValueError(f"{name} must be finite and at least 0, got {value}")


DEFAULT_WEIGHTS = Weights()


def saliency_cost(saliency: Array) -> Array:
    """Eqn 3, with the saliency as the probability of foreground, kept away from 0 and 1."""
    probability = np.clip(saliency, SALIENCY_CLIP, 1 - SALIENCY_CLIP)
    return np.asarray(np.log((1 - probability) / probability))
