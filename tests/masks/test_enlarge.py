import cv2
import numpy as np
import pytest
from skimage import data

from kinmask.masks import iou, resize_mask
from kinmask.masks.enlarge import enlarge
from kinmask.masks.tiles import boundary_tiles
from kinmask.photo import load_photo


def bag(height, width):
    """A body with a hole, and a strap a hundredth of the width across."""
    canvas = np.zeros((height, width), np.uint8)
    centre, unit = (width // 2, height * 5 // 8), width // 100
    cv2.ellipse(canvas, centre, (28 * unit, 18 * unit), 15, 0, 360, 1, -1)
    cv2.ellipse(canvas, centre, (20 * unit, 40 * unit), 0, 180, 360, 1, unit)
    cv2.circle(canvas, centre, 6 * unit, 0, -1)
    return canvas.view(bool)


def scene(truth):
    front, back = (cv2.resize(p, truth.shape[::-1]) for p in (data.chelsea(), data.rocket()))
    return load_photo(np.where(truth[..., None], front, back))


def far_errors(mask, truth, pixels):
    """How many wrong pixels are further than this from the true outline."""
    square = np.ones((2 * pixels + 1,) * 2, np.uint8)
    is_near = cv2.morphologyEx(truth.view(np.uint8), cv2.MORPH_GRADIENT, square).view(bool)
    return np.count_nonzero((mask != truth) & ~is_near)


@pytest.mark.parametrize(("height", "width"), [(601, 803), (1801, 2403)])
def test_the_outline_lands_on_the_real_edge(height, width):
    truth = bag(height, width)
    small = np.roll(resize_mask(truth, (150, 200)), 1, axis=1)
    mask = enlarge(small, scene(truth)).to_dense()
    assert far_errors(mask, truth, 2) < 0.2 * far_errors(resize_mask(small, truth.shape), truth, 2)
    strap = np.s_[: height // 3]
    assert iou(mask[strap], truth[strap]) > 0.8


def test_thin_parts_and_gaps_stay_where_the_photo_shows_no_edge():
    small = np.zeros((60, 80), bool)
    small[10, 5:75] = small[30:55, 5:75] = True
    small[42, 10:70] = False
    mask = enlarge(small, load_photo(np.full((180, 240, 3), 90, np.uint8))).to_dense()
    assert mask[31, 30:210].all()
    assert not mask[127, 45:195].any()


def test_mild_enlargement_needs_no_pixels(tmp_path):
    path = tmp_path / "photo.jpg"
    cv2.imwrite(str(path), np.zeros((300, 400, 3), np.uint8))
    photo = load_photo(path)
    path.unlink()
    for small in (bag(300, 400), bag(180, 240)):
        assert np.array_equal(enlarge(small, photo).to_dense(), resize_mask(small, (300, 400)))


@pytest.mark.parametrize("small", [(40, 40), (8, 8)])
def test_transparent_pixels_are_background(small):
    rgba = np.full((40, 40, 4), 200, np.uint8)
    rgba[:, :15, 3], rgba[:, 15, 3] = 0, 1
    assert np.array_equal(
        enlarge(np.ones(small, bool), load_photo(rgba)).to_dense(), rgba[..., 3] > 0
    )


@pytest.mark.parametrize(
    ("small", "full"),
    [
        ((1, 1), (1, 1)),
        ((1, 2), (1, 9)),
        ((2, 2), (9, 9)),
        ((1, 900), (3, 40_000)),
        ((70, 1), (5000, 1)),
    ],
)
def test_tiny_and_long_photos(small, full):
    def first_half(shape):
        return np.indices(shape)[np.argmax(shape)] < max(shape) / 2

    photo = load_photo(first_half(full) * np.uint8(255))
    assert iou(enlarge(first_half(small), photo).to_dense(), first_half(full)) > 0.75
    assert enlarge(np.zeros(small, bool), photo).area == 0


def test_tiles_cover_the_outline_and_skip_the_rest():
    truth = bag(600, 800)
    visits = np.zeros(truth.shape, int)
    for tile in boundary_tiles(truth, 32, 3):
        assert np.array_equal(truth[tile.window][tile.inner], truth[tile.core])
        visits[tile.core] += 1
    near = cv2.morphologyEx(truth.view(np.uint8), cv2.MORPH_GRADIENT, np.ones((7, 7))).view(bool)
    assert (visits[near] == 1).all()
    assert visits.mean() < 0.35
