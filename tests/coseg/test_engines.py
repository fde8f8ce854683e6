import itertools
from dataclasses import replace

import numpy as np
import pytest

from kinmask.coseg import pair, single
from kinmask.coseg.dsp import Match
from kinmask.coseg.energy import Weights, saliency_cost
from kinmask.coseg.pair import cosegment_pair
from kinmask.coseg.single import Segmented, segment_single, segment_with_margins
from kinmask.features.contrast import contrast_weights
from kinmask.features.mixtures import ColourModel, Palette, colour_cost
from kinmask.masks import iou


def two_tone_object():
    """A box with a red top and a blue bottom, on noisy green."""
    rgb = np.full((72, 96, 3), (60, 140, 60))
    rgb[18:36, 30:66], rgb[36:54, 30:66] = (200, 40, 40), (40, 40, 200)
    noise = np.random.default_rng(0).integers(-10, 10, rgb.shape)
    return (rgb + noise).astype(np.uint8), rgb[..., 1] == 40


def labellings(shape):
    return np.array(list(itertools.product([False, True], repeat=np.prod(shape)))).reshape(
        -1, *shape
    )


def own_energies(photo, masks, weights):
    """Eqn 1 for each of several masks, with the colour models of `photo.mask`."""
    right, down = contrast_weights(photo.rgb)
    cost = colour_cost(photo.rgb, photo.mask) + weights.saliency * saliency_cost(photo.saliency)
    cut = np.tensordot(np.diff(masks, axis=2), right) + np.tensordot(np.diff(masks, axis=1), down)
    return np.tensordot(masks, cost) + weights.smoothness * cut


def tiny_photo(rng, shape):
    saliency = rng.random(shape).astype(np.float32)
    rgb = rng.integers(124, 132, (*shape, 3), np.uint8)
    return Segmented(rgb=rgb, saliency=saliency, mask=saliency > saliency.mean())


def test_contrast_weights_follow_eqn_4():
    rgb = np.array([[[0, 0, 0], [3, 4, 0]], [[0, 0, 0], [3, 4, 10]]], np.uint8)
    right, down = contrast_weights(rgb)
    distances = np.array([5, np.sqrt(125), 0, 10])
    assert [*right.ravel(), *down.ravel()] == pytest.approx(np.exp(-distances / distances.mean()))


@pytest.mark.parametrize("seed", range(4))
def test_a_single_round_and_its_margins_equal_brute_force(seed, monkeypatch):
    monkeypatch.setattr(single, "ROUNDS", 1)
    photo, weights = tiny_photo(np.random.default_rng(seed), (3, 3)), Weights(smoothness=1)
    result, margins = segment_with_margins(photo.rgb, photo.saliency, weights=weights)
    masks = labellings((3, 3))
    energies = own_energies(photo, masks, weights)
    assert (result.mask == masks[energies.argmin()]).all()
    flipped = [energies[~masks[:, y, x]].min() for y, x in np.argwhere(result.mask)]
    assert margins == pytest.approx(flipped - energies.min(), abs=1e-4)


@pytest.mark.parametrize("seed", range(6))
def test_a_joint_round_equals_brute_force(seed, monkeypatch):
    monkeypatch.setattr(pair, "ROUNDS", 1)
    monkeypatch.setattr(pair, "divides", lambda mask: True)
    rng = np.random.default_rng(seed)
    weights = Weights(smoothness=1, joint_colour=0.7, matching=8)
    photos = tiny_photo(rng, (2, 3)), tiny_photo(rng, (3, 2))
    targets, distances = rng.integers(-1, 6, (2, 3)), rng.random((2, 3))
    match = Match(targets=targets, distances=distances, scales=np.ones((4, 4)), source_shape=(3, 2))
    palettes = [Palette.of(photo.rgb) for photo in photos]
    joint = ColourModel(
        np.vstack([p.colours for p in palettes]), np.hstack([p.totals for p in palettes])
    ).refit(np.hstack([p.counts(photo.mask) for p, photo in zip(palettes, photos, strict=True)]))
    first, second = labellings((2, 3)), labellings((3, 2))
    own = [
        own_energies(photo, masks, weights) + 0.7 * np.tensordot(masks, joint[start + p.index])
        for photo, masks, p, start in zip(
            photos, (first, second), palettes, (0, len(palettes[0].colours)), strict=True
        )
    ]
    links = (targets >= 0) * 8 * np.exp(-distances / distances[targets >= 0].mean())
    differ = first[:, None] != second.reshape(-1, 6)[:, targets]
    energies = own[0][:, None] + own[1] + np.tensordot(differ, links)
    i, j = np.unravel_index(energies.argmin(), energies.shape)
    query_mask, source_mask = cosegment_pair(*photos, match, weights=weights)
    assert (query_mask == first[i]).all()
    assert (source_mask == second[j]).all()


def test_a_plain_object_is_found_alone():
    rgb, truth = two_tone_object()
    assert iou(segment_single(rgb).mask, truth) > 0.98


def test_a_labelled_partner_restores_the_half_that_saliency_missed():
    camouflage = np.random.default_rng(0).integers(120, 136, (72, 96, 3), np.uint8)
    truth, saliency = np.zeros((72, 96), bool), np.full((72, 96), 0.4)
    truth[10:62, 15:75], saliency[10:36, 15:75] = True, 0.9
    query = segment_single(camouflage, saliency)
    assert iou(query.mask, truth) < 0.6
    shifted, label = (np.roll(each, 9, axis=1) for each in (camouflage, truth))
    source = Segmented(rgb=shifted, saliency=np.zeros((72, 96)), mask=label, fixed=True)
    mask, source_mask = cosegment_pair(query, source)
    assert iou(mask, truth) > 0.9
    assert (source_mask == label).all()


@pytest.mark.parametrize("level", [0, 0.1, 0.7, 1])
def test_constant_saliency_gives_an_empty_mask(level):
    assert not segment_single(two_tone_object()[0], np.full((72, 96), level)).mask.any()


def test_mismatched_arguments_are_refused():
    rng = np.random.default_rng(0)
    photo = tiny_photo(rng, (2, 3))
    match = Match(
        targets=np.zeros((2, 3), int), distances=np.ones((2, 3)), scales=[], source_shape=(3, 2)
    )
    with pytest.raises(ValueError, match="match must be"):
        cosegment_pair(photo, photo, match)
    with pytest.raises(ValueError, match="mask must be"):
        cosegment_pair(replace(photo, mask=photo.mask.T), photo)
    with pytest.raises(ValueError, match="smoothness"):
        Weights(smoothness=-1)
