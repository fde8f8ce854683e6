import cv2
import numpy as np
import pytest
from skimage import data

from kinmask.coseg import dsp, dsp_beliefs, dsp_pixels
from kinmask.coseg.dsp import dsp_match, sift_pyramid

SIDE = 160


def view(scale=1.0, down=0, right=0):
    """A window on the astronaut, zoomed about its centre and then shifted."""
    scene = cv2.resize(
        data.astronaut(), None, fx=scale * 0.7, fy=scale * 0.7, interpolation=cv2.INTER_AREA
    )
    top, left = (len(scene) - SIDE) // 2 - down, (len(scene) - SIDE) // 2 - right
    return scene[top : top + SIDE, left : left + SIDE]


@pytest.mark.parametrize(
    ("scale", "down", "right"),
    [
        (1, 0, 0),
        (1, 17, -29),
        (1, -40, 8),
        (0.5, 0, 0),
        (0.63, 10, -6),
        (0.8, -12, 0),
        (1.26, 5, 20),
        (1.5, 0, 9),
        (2, 0, 0),
    ],
)
def test_known_shifts_and_scales_are_recovered(scale, down, right):
    match = dsp_match(view(), view(scale, down, right))
    pixels = np.moveaxis(np.indices((SIDE, SIDE)), 0, 2)
    expected = (pixels - (SIDE - 1) / 2) * scale + (SIDE - 1) / 2 + (down, right)
    visible = ((expected >= 0) & (expected < SIDE)).all(axis=2)
    errors = np.linalg.norm(pixels + match.flow - expected, axis=2)[visible]
    assert (errors < 2).mean() > 0.5
    assert (errors < 4).mean() > 0.8
    assert np.median(match.scales[1:3, 1:3]) == pytest.approx(scale, rel=0.13)  # half a step


def test_a_mask_is_transferred_between_photos_of_different_sizes():
    query, source = view(), cv2.resize(view(1, 20, -10), (240, 240))
    given, expected = np.zeros((240, 240), bool), np.zeros((SIDE, SIDE), bool)
    given[90:180, 60:150] = expected[40:100, 50:110] = True
    assert (dsp_match(query, source).transfer(given) != expected).sum() < 0.1 * expected.sum()


@pytest.mark.parametrize(("query_level", "source_level"), [(0, 0), (3, 0), (0, 2)])
def test_cell_costs_equal_a_direct_sum(query_level, source_level):
    query = sift_pyramid(view()[:100]).levels[query_level]
    levels = sift_pyramid(view(1, 9, 4)[:, :90]).levels
    pair = dsp._View(query, levels[source_level], levels[0].shape)
    costs = pair.leaf_costs()
    own, other = (each[1::3, 1::3].astype(float) for each in (query, levels[source_level]))
    distances = np.linalg.norm(own[:, :, None, None] - other, axis=-1).clip(max=dsp.TRUNCATION)
    excess = distances - distances[1::4, 1::4].mean(axis=(0, 1))
    trust = np.sqrt(query[..., 0].size) / dsp.MATCHING_SIDE
    corners = [(0, 0, 0, 0), (3, 3, -1, -1), (0, 3, -1, 0)]
    for i, j, row, column in [
        *corners,
        *np.random.default_rng(0).integers(costs.shape, size=(40, 4)),
    ]:
        rows, columns = dsp._quarters(own.shape[0])[i], dsp._quarters(own.shape[1])[j]
        y, x = np.mgrid[rows, columns]
        v, u = y + pair.shifts[0][row], x + pair.shifts[1][column]
        inside = (v >= 0) & (v < other.shape[0]) & (u >= 0) & (u < other.shape[1])
        total = excess[y[inside], x[inside], v[inside], u[inside]].sum()
        expected = trust * total / y.size / dsp.TYPICAL_DISTANCE
        assert costs[i, j, row, column] == pytest.approx(expected, abs=1e-4)


def test_a_message_equals_the_minimum_over_all_labels():
    rng = np.random.default_rng(0)
    shape, landings = (14, 3, 17), np.array([[-1, 2], [0, 0], [1, -1]])
    belief = np.ones(shape, np.float32)
    belief[4:-4, :, 4:-4] = rng.random((6, 3, 9)) / 20
    reply = (rng.random(belief.size) / 50).astype(np.float32)
    message, receiver, scratch = np.zeros((3, belief.size), np.float32)
    slope = dsp_beliefs.STEP_COST * np.arange(17, dtype=np.float32)
    dsp_beliefs._send(belief.ravel(), reply, landings, slope, scratch, message, receiver)
    row, scale, column = np.indices(shape).reshape(3, -1)
    places = np.stack([row, column], axis=1) + landings[scale]
    pairwise = dsp_beliefs.STEP_COST * np.abs(places[:, None] - places).sum(axis=2)
    pairwise += dsp_beliefs.SCALE_COST * np.abs(scale[:, None] - scale)
    expected = (belief.ravel() - reply + pairwise).min(axis=1)
    difference = (receiver - expected).reshape(shape)[3:-3, :, 3:-3]
    assert np.ptp(difference) < 1e-5


def test_a_cell_with_a_weak_opinion_follows_its_neighbours():
    costs = np.zeros((21, 20, 3, 20), np.float32)
    costs[5:, 4, 1, 6] = -1
    costs[10, 4, 1, 6], costs[10, 15, 1, 15] = 0, -0.1
    labels = dsp_beliefs.best_labels(costs, np.array([0.8, 1, 1.25]), (20, 20))
    assert (labels == (4, 1, 6)).all()


def test_pixel_search_finds_planted_descriptors_and_reports_their_distance():
    source = np.random.default_rng(0).integers(-126, 127, (30, 40, 16), dtype=np.int8)
    found = dsp_pixels.search_pixels(source[13:20, 4:12] + np.int8(1), source, (10, 10))
    assert (found == np.array([3, -6, 4])[:, None, None]).all()


@pytest.mark.parametrize("shape", [(1, 1), (2, 3), (1, 900), (700, 2)])
def test_tiny_and_long_photos_match_inside_the_source(shape):
    odd = np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)
    for query, source in ((odd, view()), (view(), odd)):
        match = dsp_match(query, source)
        assert match.targets.shape == query.shape[:2]
        assert -1 <= match.targets.min() <= match.targets.max() < source[..., 0].size
        assert np.isfinite(match.distances).all()
