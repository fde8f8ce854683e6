"""The linear partner ranker (Eqn 8), and its training by SVM-Rank with squared slack (Eqn 9)."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from kinmask.arrays import Array
from kinmask.errors import KinmaskError
from kinmask.files import ArrayFormat

FORMAT = ArrayFormat("partner ranker", 1)
_NEWTON_STEPS = 100


@dataclass(frozen=True, kw_only=True, eq=False)
class Ranker:
    """One weight for each standardised feature. A pair's score is the sum of its shares."""

    names: tuple[str, ...]
    weights: Array
    mean: Array
    spread: Array

    def __post_init__(self) -> None:
        for values in (self.weights, self.mean, self.spread):
            if np.shape(values) != (len(self.names),) or not np.isfinite(values).all():
                raise ValueError(f"a ranker needs {len(self.names)} finite values in each array")
        if (self.spread <= 0).any():
            raise ValueError("a ranker's spreads must be positive")

    def shares(self, features: Array) -> Array:
        """Weight times standardised value, (N, k) for (N, k) features: the first k of `names`."""
        if features.ndim != 2 or features.shape[1] > len(self.names):
            raise ValueError(f"features must be (N, k <= {len(self.names)}), got {features.shape}")
        known = slice(features.shape[1])
        return np.asarray((features - self.mean[known]) / self.spread[known] * self.weights[known])

    @property
    def digest(self) -> str:
        """SHA-256 of the names and numbers."""
        numbers = [each.tolist() for each in (self.weights, self.mean, self.spread)]
        return hashlib.sha256(json.dumps([self.names, numbers]).encode()).hexdigest()

    def save(self, path: Path) -> None:
        arrays = {"weights": self.weights, "mean": self.mean, "spread": self.spread}
        FORMAT.save(path, arrays, names=self.names)

    @classmethod
    def load(cls, path: Path, names: Sequence[str]) -> Self:
        """Read a ranker that was trained on the features `names`, or raise `KinmaskError`."""
        arrays, header = FORMAT.load(path)
        try:
            ranker = cls(names=tuple(header["names"]), **arrays)
        except (KeyError, TypeError, ValueError) as error:
            raise KinmaskError(f"{path}: this partner ranker is damaged; train it again") from error
        if ranker.names != tuple(names):
            raise KinmaskError(
                f"{path}: this ranker was trained on another preset's features; "
                "use the same --preset as for `kinmask train partners`"
            )
        return ranker


def fit_ranker(
    names: Sequence[str], features: Sequence[Array], overlaps: Sequence[Array], c: float
) -> Ranker:
    """Learn to order each query's partners by the overlap that they led to (Eqn 9).

    `features[i]` is (partners, len(names)) and `overlaps[i]` is (partners,), for query i. Equal
    overlaps set no constraint. A higher `c` fits the constraints more closely.
    """
    if not 0 < c < np.inf:
        raise ValueError(f"c must be positive and finite, got {c}")
    differences = [np.empty((0, len(names)))]
    for rows, overlap in zip(features, overlaps, strict=True):
        if rows.shape != (len(overlap), len(names)):
            raise ValueError(f"features must be {(len(overlap), len(names))}, got {rows.shape}")
        if not (np.isfinite(rows).all() and np.isfinite(overlap).all()):
            raise ValueError("features and overlaps must be finite")
        better, worse = np.nonzero(overlap[:, None] > overlap)
        differences.append(rows[better].astype(np.float64) - rows[worse])
    constraints = np.concatenate(differences)
    if not len(constraints):
        raise ValueError("no query has two partners with different overlaps")
    pooled = np.concatenate(features, dtype=np.float64)
    spread = pooled.std(axis=0)
    spread[spread < 1e-9] = 1
    weights = _minimise_squared_slack(constraints / spread, c)
    return Ranker(names=tuple(names), weights=weights, mean=pooled.mean(axis=0), spread=spread)


def _minimise_squared_slack(differences: Array, c: float) -> Array:
    """Newton's method on |w|^2 / 2 + c * sum(max(0, 1 - differences @ w)^2)."""

    def objective(weights: Array) -> float:
        slack = np.maximum(0, 1 - differences @ weights)
        return float(weights @ weights / 2 + c * slack @ slack)

    weights = np.zeros(differences.shape[1])
    for _ in range(_NEWTON_STEPS):
        violated = differences[differences @ weights < 1]
        hessian = np.eye(len(weights)) + 2 * c * violated.T @ violated
        step = np.linalg.solve(hessian, 2 * c * violated.sum(axis=0)) - weights
        current = objective(weights)
        while objective(weights + step) > current:  # full steps can cycle between active sets
            step /= 2
        weights = weights + step
        if np.abs(step).max() < 1e-10:
            break
    return weights
