"""One cut that settles a soft mask's boundary on a photo's own colours and edges."""

import cv2
import numpy as np

from kinmask.arrays import RGB, Array, Mask
from kinmask.cut import grid_cut
from kinmask.features.contrast import contrast_weights
from kinmask.features.mixtures import colour_cost

COLOUR = 0.5  # weight of the colour likelihood, beside the logits
COLOUR_LIMIT = 4.0  # nats
SMOOTHNESS = 8.0
_HOPELESS = -3.0  # the cut is made in the box around the logits above this


def pixel_pass(rgb: RGB, logits: Array, ease: Array | None = None) -> Mask:
    """The mask that best agrees with (H, W) `logits`; never empty if a logit is above 0.

    `ease` (H, W) scales the cost of a boundary at each pixel.
    """
    left, top, width, height = cv2.boundingRect((logits > _HOPELESS).view(np.uint8))
    pad = 4 + max(width, height) // 10
    box = np.s_[max(top - pad, 0) : top + height + pad, max(left - pad, 0) : left + width + pad]
    colour = np.clip(colour_cost(rgb[box], logits[box] > 0), -COLOUR_LIMIT, COLOUR_LIMIT)
    right, down = (SMOOTHNESS * each for each in contrast_weights(rgb[box]))
    if ease is not None:
        right, down = right * ease[box][:, 1:], down * ease[box][1:]
    mask = np.zeros(logits.shape, bool)
    mask[box] = grid_cut(COLOUR * colour - logits[box], right, down)
    return mask if mask.any() else np.asarray(logits > 0)
