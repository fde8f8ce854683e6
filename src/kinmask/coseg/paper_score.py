"""Predicts the IoU of a mask of the `paper` preset from the mask and its photo."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from kinmask.arrays import Array, Mask
from kinmask.coseg.paper_cues import component_count, separability
from kinmask.coseg.single import Segmented
from kinmask.features.contrast import contrast_weights
from kinmask.files import ArrayFormat
from kinmask.masks import iou
from kinmask.numeric import sigmoid

EVIDENCE_LENGTH = 12  # of `mask_evidence`
_FORMAT = ArrayFormat("mask calibration", 1)


@dataclass(frozen=True, kw_only=True, eq=False)
class Calibration:
    """What is learned about the masks of the `paper` preset."""

    margin_edges: Array  # (4,) quintiles of the min-marginals of training foregrounds
    single: Array  # logistic weights of `mask_evidence`
    paired: Array  # logistic weights of `pair_evidence`

    def save(self, path: Path) -> None:
        _FORMAT.save(path, vars(self))

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(**_FORMAT.load(path)[0])


def predicted_iou(evidence: Array, weights: Array) -> float:
    """The logistic regression of IoU on the evidence; 0 for an empty mask."""
    area = evidence[0]
    return float(sigmoid(evidence @ weights)) if area else 0.0


def mask_evidence(photo: Segmented, mask: Mask) -> Array:
    """Signs that `mask` is the photo's object, whatever the photo's size, and a constant 1."""
    area = max(int(np.count_nonzero(mask)), 1)
    right, down = contrast_weights(photo.rgb)
    boundary = np.concatenate([right[np.diff(mask, axis=1)], down[np.diff(mask, axis=0)]])
    length = max(len(boundary), 1)
    rows, columns = (np.abs(np.linspace(-1, 1, size)) for size in mask.shape)
    inside = float(photo.saliency[mask].sum())
    evidence = [
        mask.mean(),
        np.sqrt(area / mask.size),
        np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]]).mean(),
        (rows @ mask.sum(axis=1) + columns @ mask.sum(axis=0)) / area,
        np.log(length / np.sqrt(area)),
        boundary.sum() / length,
        np.log1p(component_count(mask)),
        separability(photo.rgb, mask),
        inside / area,
        inside / max(float(photo.saliency.sum()), 1),
        iou(mask, photo.saliency > photo.saliency.mean()),
        1,
    ]
    return np.array(evidence, np.float64)


def pair_evidence(photo: Segmented, mask: Mask, warped: Mask) -> Array:
    """`mask_evidence`, and agreement with the photo's own mask and its partner's warped one."""
    return np.append(mask_evidence(photo, mask), [iou(mask, photo.mask), iou(mask, warped)])
