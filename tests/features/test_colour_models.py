import numpy as np
import pytest
from scipy.stats import multivariate_normal
from skimage import data

from kinmask.features.colour import chi_squared, colour_histogram
from kinmask.features.mixtures import ADDED_VARIANCE, Mixture, Palette, colour_cost

CAT = data.chelsea()[::4, ::4]


@pytest.mark.parametrize("seed", range(3))
def test_mixture_of_separate_clusters_has_their_density(seed):
    rng = np.random.default_rng(seed)
    centres = [(20, 20, 20), (230, 20, 20), (20, 230, 20), (20, 20, 230), (230, 230, 230)]
    clusters = [centre + rng.normal(size=(60, 3)) @ rng.normal(0, 2, (3, 3)) for centre in centres]
    counts = rng.integers(1, 9, (5, 60))
    colours = np.concatenate(clusters)
    density = sum(
        count.sum()
        / counts.sum()
        * multivariate_normal(
            np.average(cluster, axis=0, weights=count),
            np.cov(cluster.T, fweights=count, ddof=0) + ADDED_VARIANCE * np.eye(3),
        ).pdf(colours)
        for cluster, count in zip(clusters, counts, strict=True)
    )
    assert Mixture.fit(colours, counts.ravel()).cost(colours) == pytest.approx(-np.log(density))


def test_mixture_of_one_colour_is_one_gaussian():
    others = np.array([[9, 9, 9], [0, 12, 30], [255, 255, 255]])
    expected = -multivariate_normal([9, 9, 9], ADDED_VARIANCE).logpdf(others)
    assert Mixture.fit(others, [5, 0, 0]).cost(others) == pytest.approx(expected)


def test_palette_stands_for_every_pixel():
    palette = Palette.of(CAT)
    assert np.abs(palette.colours[palette.index] - CAT).max() < 8
    assert palette.totals @ palette.colours == pytest.approx(CAT.sum(axis=(0, 1)))


def test_colour_cost_favours_the_colours_under_the_mask():
    rgb = np.zeros((10, 20, 3), np.uint8)
    rgb[:, :8] = (200, 30, 30)
    mask = np.zeros((10, 20), bool)
    assert not colour_cost(rgb, mask).any()
    mask[:, :9] = True
    assert ((colour_cost(rgb, mask) < 0) == (rgb[..., 0] > 0)).all()


def test_histogram_equals_numpys():
    mask = CAT[..., 0] > 140
    expected, _ = np.histogramdd(CAT[mask], bins=11, range=[(0, 256)] * 3)
    assert colour_histogram(CAT, mask) == pytest.approx(expected.ravel() / mask.sum())


def test_chi_squared_runs_from_equal_to_disjoint():
    others = np.array([[0.5, 0.5, 0], [1, 0, 0], [0, 0, 1]])
    assert chi_squared(others, others[0]) == pytest.approx([0, 1 / 3, 1])


@pytest.mark.parametrize(
    ("rgb", "mask"),
    [
        (CAT / 255, CAT[..., 0] > 0),
        (CAT[..., 0], CAT[..., 0] > 0),
        (CAT[:0], CAT[:0, :, 0] > 0),
        (CAT, CAT[..., 0]),
        (CAT, CAT[1:, :, 0] > 0),
    ],
)
@pytest.mark.parametrize("function", [colour_cost, colour_histogram])
def test_bad_arrays_are_refused(function, rgb, mask):
    with pytest.raises(ValueError, match="must be"):
        function(rgb, mask)
