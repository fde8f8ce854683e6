import numpy as np
import pytest

from kinmask.regions.contours import detect_contours, spectral_distances
from kinmask.regions.graph import region_graph
from kinmask.regions.hierarchy import build_hierarchy
from kinmask.regions.orientations import orient


def side_of_line(channel, size=64):
    y, x = np.indices((size, size)) - (size - 1) / 2
    return x * np.cos(channel * np.pi / 8) + y * np.sin(channel * np.pi / 8)


@pytest.mark.parametrize("channel", [0, 2, 4, 6])
def test_an_edge_answers_in_its_place_and_channel(channel):
    side = side_of_line(channel)
    contours = detect_contours(np.where(side[..., None] > 0, (200, 60, 50), 90).astype(np.uint8))
    assert contours.dtype == np.float32 and 0 <= contours.min() < contours.max() <= 1
    on_line = contours[:, np.abs(side) < 1].mean(axis=1)
    assert on_line.argmax() == channel
    assert on_line.max() > 10 * contours[:, np.abs(side) > 8].mean()


@pytest.mark.parametrize("channel", range(8))
def test_orient_finds_the_direction_of_a_ridge(channel):
    ridge = np.exp(-(side_of_line(channel) ** 2))
    assert orient(ridge).sum(axis=(1, 2)).argmax() == channel


def test_texture_alone_divides_a_photo():
    noise = np.random.default_rng(0).normal(0, 30, (96, 128))
    noise[:, 64:] *= 0.05
    rgb = np.dstack([(128 + noise).clip(0, 255).astype(np.uint8)] * 3)
    hierarchy = build_hierarchy(detect_contours(rgb))
    halves = hierarchy.owners(2)[hierarchy.graph.labels]
    assert ((halves == halves[0, -1]) == (np.arange(128) >= 64)).mean() > 0.95


def test_the_spectral_part_prefers_a_closed_contour_to_a_stray_one():
    labels = np.arange(64).reshape(8, 8).repeat(4, axis=0).repeat(4, axis=1)
    contours = np.zeros((1, 32, 32), np.float32)
    contours[0, :, 8] = contours[0, 12:16, 24] = 0.5
    graph = region_graph(labels, contours)
    distances = dict(zip(map(tuple, graph.edges), spectral_distances(graph, 0.1), strict=True))
    assert distances[25, 26] > 3 * distances[29, 30]


@pytest.mark.parametrize("shape", [(1, 1), (1, 50), (50, 1), (3, 2), (9, 400)])
def test_odd_sizes(shape):
    contours = detect_contours(np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8))
    assert contours.shape == (8, *shape) and np.isfinite(contours).all()


def test_other_arrays_are_refused():
    with pytest.raises(ValueError, match="uint8"):
        detect_contours(np.zeros((8, 8, 3)))


def test_near_black_below_strong_texture_gives_no_nan():
    random, rgb = np.random.default_rng(0), np.zeros((96, 96, 3), np.uint8)
    rgb[:20] = random.integers(0, 256, (20, 96, 1))
    rgb[30:70] = 2 * (random.random((40, 96, 1)) < 0.02)
    with np.errstate(invalid="raise"):
        assert np.isfinite(detect_contours(rgb)).all()
