import cv2
import numpy as np
import pytest
from skimage import data

from kinmask.features import gist as gist_module
from kinmask.features.gist import gist
from kinmask.features.gradients import grey_image
from kinmask.features.hog import hog
from kinmask.features.sift import COMPACT_UNIT, compact_sift, dense_sift, shipped_vocabulary

CAT, CUP = data.chelsea()[::3, ::3], data.coffee()[::4, ::4]


def naive_sift(grey, row, column):
    down, right = np.gradient(grey)
    bins = np.zeros((4, 4, 8))
    centres = np.array([-6, -2, 2, 6])
    for y, x in np.ndindex(21, 21):
        at = row + y - 10, column + x - 10
        turn = np.arctan2(down[at], right[at]) / (2 * np.pi) * 8
        directions = np.maximum(0, 1 - np.abs((np.arange(8) - turn + 4) % 8 - 4))
        near_y, near_x = (np.maximum(0, 1 - np.abs(centres - (n - 10)) / 4) for n in (y, x))
        bins += np.hypot(down[at], right[at]) * np.einsum("i,j,k", near_y, near_x, directions)
    bins *= np.exp(-(centres[:, None] ** 2 + centres**2) / (2 * 8**2))[..., None]
    clipped = np.minimum(bins.ravel() / np.linalg.norm(bins), 0.2)
    return 512 * clipped / np.linalg.norm(clipped)


@pytest.mark.parametrize("pixel", [(12, 12), (38, 57), (80, 130)])
def test_dense_sift_equals_a_naive_descriptor(pixel):
    assert dense_sift(CAT)[pixel] == pytest.approx(naive_sift(grey_image(CAT), *pixel), abs=1.5)


def test_compact_sift_is_the_projection_of_dense_sift():
    vocabulary = shipped_vocabulary()
    expected = (dense_sift(CAT) - vocabulary.mean) @ vocabulary.axes / COMPACT_UNIT
    assert np.abs(compact_sift(CAT, CAT.shape[:2]) - expected).max() < 2


def test_each_word_is_nearest_to_itself():
    vocabulary = shipped_vocabulary()
    assert (vocabulary.nearest_words(np.rint(vocabulary.words)) == np.arange(50)).all()


def test_gist_equals_filtering_at_full_resolution():
    grey = grey_image(CAT, (128, 128))
    even = gist_module._even_contrast((grey - grey.min()) * 255 / np.ptp(grey))
    spectrum = np.fft.fft2(np.pad(even, 32, mode="symmetric"))
    down, right = np.meshgrid(*[np.fft.fftfreq(192)] * 2, indexing="ij")
    expected = []
    for scale, turn in np.ndindex(4, 8):
        angle = (np.arctan2(down, right) + turn * np.pi / 8 + np.pi) % (2 * np.pi) - np.pi
        radial = np.hypot(down, right) / (0.3 / 1.85**scale) - 1
        response = np.fft.ifft2(spectrum * np.exp(-3.5 * radial**2 - 2 * np.pi * angle**2))
        expected.append(np.abs(response)[32:-32, 32:-32].reshape(4, 32, 4, 32).mean(axis=(1, 3)))
    assert np.linalg.norm(gist(CAT) - np.ravel(expected)) < 0.03 * np.linalg.norm(expected)


def test_gist_tells_scenes_apart_and_ignores_exposure():
    own = gist(CAT)
    assert np.linalg.norm(gist(CAT // 2) - own) < 0.2 * np.linalg.norm(gist(CUP) - own)


def test_hog_ignores_place_size_and_surroundings():
    def described(rgb, top, left):
        scene = np.random.default_rng(top).integers(0, 256, (300, 400, 3), np.uint8)
        mask = np.zeros((300, 400), bool)
        box = np.s_[top : top + rgb.shape[0], left : left + rgb.shape[1]]
        scene[box], mask[box] = rgb, True
        return hog(scene, mask)

    own, moved = described(CAT, 5, 5), described(cv2.resize(CAT, (300, 200)), 60, 90)
    assert np.linalg.norm(moved - own) < 0.3 * np.linalg.norm(described(CUP, 5, 5) - own)


def test_hog_puts_stripes_in_their_orientation():
    stripes = np.zeros((64, 64, 3), np.uint8)
    stripes[:, np.arange(64) % 8 < 4] = 255
    cells = hog(stripes, np.ones((64, 64), bool)).reshape(-1, 9)
    assert cells[:, 0] == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("shape", [(1, 1), (30, 40), (1, 1500)])
def test_flat_photos_have_zero_descriptors(shape):
    flat = np.full((*shape, 3), 90, np.uint8)
    assert not dense_sift(flat).any()
    assert np.abs(gist(flat)).max() < 1e-3
    assert np.abs(hog(flat, np.ones(shape, bool))).max() < 1e-3
