"""The thirteen features from which the ranker predicts a partner's help (Section 3.3)."""

from collections.abc import Sequence

import cv2
import numpy as np

from kinmask.arrays import RGB, Array, Arrays, Mask
from kinmask.coseg.dsp import LEVELS, Match, Pyramid, match_pyramids
from kinmask.coseg.parts import Description, Summary
from kinmask.features.colour import chi_squared, colour_histogram, histogram
from kinmask.features.hog import cropped_shape, hog
from kinmask.features.sift import WORDS, shipped_vocabulary
from kinmask.masks import iou, resize_mask

UNCERTAINTY_BINS = 5
SHAPE_SIDE = 48
_LEVEL_NAMES = [f"sift{level}" for level in range(LEVELS)]


class PaperCues:
    """Seven features of the source alone, then six of the pair. Only the last needs DSP."""

    names = (
        "separability",
        *(f"uncertainty {place + 1}" for place in range(UNCERTAINTY_BINS)),
        "components",
        "colour distance",
        "SIFT distance",
        "shape overlap",
        "HOG distance",
        "GIST distance",
        "warped overlap",
    )

    def cheap(self, query: Summary, candidates: Sequence[Summary], context: Arrays) -> Array:
        own = query.arrays
        others = {name: np.array([each.arrays[name] for each in candidates]) for name in own}
        layouts = np.array([each.signature for each in candidates])
        columns = [
            others["source"],
            chi_squared(others["colours"], own["colours"]),
            chi_squared(others["words"], own["words"]),
            np.array([iou(shape, own["shape"]) for shape in others["shape"]]),
            np.linalg.norm(others["hog"].astype(np.float32) - own["hog"], axis=1),
            np.linalg.norm(layouts - query.signature, axis=1),
        ]
        return np.column_stack(columns)

    def dense(
        self, query: Description, candidate: Description, context: Arrays
    ) -> tuple[Array, Match]:
        match = match_pyramids(_stored_pyramid(query), _stored_pyramid(candidate))
        return np.array([iou(match.transfer(candidate.mask), query.mask)]), match


def pyramid_arrays(pyramid: Pyramid) -> Arrays:
    """What `PaperCues.dense` needs in a description's arrays."""
    return dict(zip(_LEVEL_NAMES, pyramid.levels, strict=True))


def foreground_arrays(rgb: RGB, mask: Mask, dense: Arrays, uncertainty: Array) -> Arrays:
    """What `PaperCues.cheap` needs in a summary's arrays; `dense` is from `pyramid_arrays`."""
    sift = dense[_LEVEL_NAMES[0]]
    words = shipped_vocabulary().nearest_words(sift[resize_mask(mask, sift.shape[:2])])
    source = [separability(rgb, mask), *uncertainty, component_count(mask)]
    return {
        "source": np.array(source, np.float32),
        "colours": colour_histogram(rgb, mask),
        "words": histogram(words, WORDS),
        "shape": cropped_shape(mask, SHAPE_SIDE),
        "hog": hog(rgb, mask).astype(np.float16),
    }


def separability(rgb: RGB, mask: Mask) -> float:
    """Chi-squared distance between the colours of foreground and background."""
    return float(chi_squared(colour_histogram(rgb, mask), colour_histogram(rgb, ~mask)))


def uncertainty_histogram(margins: Array, edges: Array) -> Array:
    """Shares of min-marginals in five bins with these four inner edges, the least certain first."""
    return histogram(np.searchsorted(edges, margins), UNCERTAINTY_BINS)


def component_count(mask: Mask) -> int:
    """The number of 8-connected pieces."""
    return int(cv2.connectedComponents(mask.astype(np.uint8))[0]) - 1


def _stored_pyramid(description: Description) -> Pyramid:
    return Pyramid(description.mask.shape, [description.arrays[name] for name in _LEVEL_NAMES])
