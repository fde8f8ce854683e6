import cv2
import numpy as np
import pytest

from kinmask.regions.bplr import CELL, detect_bplr
from kinmask.regions.hierarchy import build_hierarchy
from kinmask.regions.phog import phog


@pytest.fixture(scope="module")
def ring():
    """A strong circle of radius 50, on faint clutter."""
    y, x = np.indices((160, 200))
    distance = np.hypot(x - 100, y - 80)
    clutter = cv2.GaussianBlur(np.random.default_rng(0).random((160, 200)), (0, 0), 2)
    hierarchy = build_hierarchy(np.exp(-((distance - 50) ** 2) / 2) + 0.02 * clutter)
    return distance < 50, detect_bplr(hierarchy)


def dense(regions, index):
    left, top, right, bottom = regions.boxes[index]
    mask = np.zeros(regions.grid, bool)
    mask[top:bottom, left:right] = regions.mask(index)
    return mask


def test_regions_are_dense_and_keep_to_one_side_of_a_strong_contour(ring):
    disc, regions = ring
    inside = regions.shares(disc.astype(int), 2)[:, 1]
    assert np.any([dense(regions, each) for each in range(len(regions))], axis=0).mean() > 0.95
    assert (np.minimum(inside, 1 - inside) < 0.2).mean() > 0.9
    assert regions.areas[inside > 0.5].max() > 0.5 * disc.sum()


def test_areas_centres_and_shares_are_those_of_the_masks(ring):
    regions = ring[1]
    coarse = np.random.default_rng(0).integers(0, 5, regions.grid)
    shares = regions.shares(coarse.repeat(CELL, axis=0).repeat(CELL, axis=1), 5)
    for index in range(len(regions)):
        y, x = np.nonzero(dense(regions, index))
        assert regions.areas[index] == len(x) * CELL**2
        assert regions.centres[index] / CELL == pytest.approx([x.mean() + 0.5, y.mean() + 0.5])
        assert shares[index] == pytest.approx(np.bincount(coarse[y, x], minlength=5) / len(x))


def test_phog_agrees_with_summing_each_bin(ring):
    regions = ring[1]
    coarse = np.random.default_rng(0).random((8, *regions.grid), np.float32)
    found = phog(coarse.repeat(CELL, axis=1).repeat(CELL, axis=2), regions)
    for index in range(0, len(regions), 7):
        left, top, right, bottom = regions.boxes[index]
        y, x = np.nonzero(dense(regions, index))
        levels = [np.zeros((side, side, 8)) for side in (1, 2, 4)]
        for level in levels:
            rows = (y - top + 0.5) * len(level) // (bottom - top)
            columns = (x - left + 0.5) * len(level) // (right - left)
            np.add.at(level, (rows.astype(int), columns.astype(int)), coarse[:, y, x].T)
        expected = np.concatenate([level.ravel() for level in levels])
        assert found[index] == pytest.approx(expected / expected.sum(), abs=1e-6)


def test_a_tiny_photo_has_no_regions():
    regions = detect_bplr(build_hierarchy(np.zeros((2, 3))))
    assert phog(np.zeros((2, 3)), regions).shape == (0, 168)
