import numpy as np
import pytest
from skimage import color, data, measure

from kinmask.features.saliency import absorption_times, markov_saliency
from kinmask.features.slic import slic


def disc_on_grass():
    disc = np.hypot(*(np.indices((100, 130)) - [[[45]], [[75]]])) < 22
    noise = np.random.default_rng(0).integers(-8, 8, (100, 130, 3))
    return (np.where(disc[..., None], (200, 40, 40), (50, 140, 60)) + noise).astype(np.uint8), disc


def test_absorption_times_equal_walking_the_chain():
    rng = np.random.default_rng(0)
    affinity, border, costs = rng.random((7, 7)), np.arange(7) < 2, rng.random(7)
    moves = np.hstack([affinity, affinity[:, border]])
    moves = (moves / moves.sum(axis=1, keepdims=True))[:, :7]
    expected = sum(np.linalg.matrix_power(moves, steps) @ costs for steps in range(300))
    assert absorption_times(affinity, border, costs) == pytest.approx(expected)


@pytest.mark.parametrize("frame", [0, 7])
def test_the_object_is_salient_even_inside_a_picture_frame(frame):
    rgb, disc = disc_on_grass()
    saliency = markov_saliency(np.pad(rgb, [(frame, frame), (frame, frame), (0, 0)]))
    disc = np.pad(disc, frame)
    assert saliency[disc].mean() > 0.8
    assert saliency[~disc].mean() < 0.1


def test_a_flat_photo_has_no_saliency():
    assert not markov_saliency(np.full((40, 50, 3), 77, np.uint8)).any()


@pytest.mark.parametrize("shape", [(1, 1), (1, 2), (3, 3), (7, 5), (1, 5000), (3000, 2)])
def test_any_shape_gives_values_from_0_to_1(shape):
    saliency = markov_saliency(np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8))
    assert saliency.shape == shape
    assert 0 <= saliency.min() <= saliency.max() <= 1


def test_superpixels_are_connected_and_about_as_many_as_asked():
    labels = slic(color.rgb2lab(data.coffee()[::3, ::3]), 250)
    assert 200 < labels.max() < 320
    assert measure.label(labels + 1, connectivity=1).max() == labels.max() + 1


def test_superpixels_follow_edges():
    rgb, disc = disc_on_grass()
    labels = slic(color.rgb2lab(rgb), 100)
    majority = np.bincount(labels.ravel(), disc.ravel()) > np.bincount(labels.ravel()) / 2
    assert (majority[labels] != disc).sum() < 0.02 * disc.sum()
