"""Single-image segmentation: saliency, colour mixtures and five graph cuts (Section 3.1)."""

from dataclasses import dataclass

import numpy as np

from kinmask.arrays import RGB, Array, Mask
from kinmask.coseg.energy import DEFAULT_WEIGHTS, ROUNDS, Weights, saliency_cost
from kinmask.cut import GridCut
from kinmask.features.checks import as_rgb, as_saliency
from kinmask.features.contrast import contrast_weights
from kinmask.features.mixtures import ColourModel, Palette
from kinmask.features.saliency import markov_saliency

UNCERTAINTY_SAMPLES = 64


@dataclass(frozen=True, kw_only=True, eq=False)
class Segmented:
    """A photo and its segmentation, as `cosegment_pair` takes it."""

    rgb: RGB
    saliency: Array  # (H, W) in [0, 1]
    mask: Mask
    fixed: bool = False  # the mask is known to be right, and stays as it is


def segment_single(
    rgb: RGB, saliency: Array | None = None, *, weights: Weights = DEFAULT_WEIGHTS
) -> Segmented:
    """Segment an (H, W, 3) uint8 photo alone, by minimising Eqn 1.

    `saliency` is (H, W) in [0, 1], by default `markov_saliency`. Pixels above its mean are the
    first foreground, so constant saliency gives an empty mask.
    """
    return _segment(rgb, saliency, weights)[0]


def segment_with_margins(
    rgb: RGB, saliency: Array | None = None, *, weights: Weights = DEFAULT_WEIGHTS
) -> tuple[Segmented, Array]:
    """`segment_single`, and how much the energy rises if a foreground pixel is forced to flip.

    These min-marginals are taken at up to 64 pixels, spread evenly over the foreground.
    """
    segmented, cut = _segment(rgb, saliency, weights)
    foreground = np.flatnonzero(segmented.mask)
    if cut is None:
        return segmented, np.zeros(min(len(foreground), 1))
    if len(foreground) > UNCERTAINTY_SAMPLES:
        places = (np.arange(UNCERTAINTY_SAMPLES) + 0.5) * len(foreground) / UNCERTAINTY_SAMPLES
        foreground = foreground[places.astype(int)]
    return segmented, cut.min_marginals(foreground)


def _segment(
    rgb: RGB, saliency: Array | None, weights: Weights
) -> tuple[Segmented, GridCut | None]:
    """The segmentation, and the solved cut if the mask is its minimum."""
    rgb = as_rgb(rgb)
    saliency = as_saliency(markov_saliency(rgb) if saliency is None else saliency, rgb.shape[:2])
    palette = Palette.of(rgb)
    colours = ColourModel(palette.colours, palette.totals)
    prior = weights.saliency * saliency_cost(saliency)
    cut = GridCut(*(weights.smoothness * each for each in contrast_weights(rgb)))
    mask = saliency > max(saliency.mean(), saliency.min())  # a mean can round to below the minimum
    for _ in range(ROUNDS):
        refined = cut.solve(colours.refit(palette.counts(mask))[palette.index] + prior)
        if not (divides(refined) and divides(mask)):
            return Segmented(rgb=rgb, saliency=saliency, mask=mask), None
        mask = refined
    return Segmented(rgb=rgb, saliency=saliency, mask=mask), cut


def divides(mask: Mask) -> bool:
    """Whether there is both foreground and background; a cut that leaves only one is not taken."""
    return bool(mask.any() and not mask.all())
