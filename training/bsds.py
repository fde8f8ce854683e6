"""BSDS500's photos and segmentations, and the region covering of a hierarchy on them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.io import loadmat

from kinmask.arrays import Array
from kinmask.regions.hierarchy import Hierarchy
from training.data import DATA

THRESHOLDS = np.geomspace(0.01, 0.9, 80)


def photos(split: str) -> list[Path]:
    return sorted((DATA / "bsds/images" / split).glob("*.jpg"))


def segmentations(photo: Path) -> list[Array]:
    """The (H, W) label maps that people drew for a photo."""
    path = DATA / "bsds/groundTruth" / photo.parent.name / f"{photo.stem}.mat"
    return [each["Segmentation"][0, 0].astype(np.intp) for each in loadmat(path)["groundTruth"][0]]


def covered_area(hierarchy: Hierarchy, truths: Sequence[Array]) -> Array:
    """(thresholds, 2): the true regions' area weighted by best IoU, and their whole area."""
    graph = hierarchy.graph
    shared = np.hstack([graph.histograms(truth, truth.max() + 1) for truth in truths])
    true_areas = shared.sum(axis=0)
    rows = []
    for threshold in THRESHOLDS:
        owners = hierarchy.owners(1 + int((hierarchy.heights > threshold).sum()))
        starts = np.flatnonzero(np.diff(owners, prepend=-1))
        both = np.add.reduceat(shared, starts)
        either = np.add.reduceat(graph.areas, starts)[:, None] + true_areas - both
        rows.append(((both / either).max(axis=0) @ true_areas, true_areas.sum()))
    return np.array(rows, np.float64)


def covering(areas: Sequence[Array]) -> tuple[float, float, float]:
    """Covering at the best fixed threshold (ODS), that threshold, and at each photo's (OIS)."""
    covered, whole = np.moveaxis(np.array(areas), 2, 0)
    curve = covered.sum(axis=0) / whole.sum(axis=0)
    return curve.max(), THRESHOLDS[curve.argmax()], covered.max(axis=1).sum() / whole[:, 0].sum()
