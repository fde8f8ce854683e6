"""How far inside the object's edge the user draws outlines, so that the other masks can follow.

Loose and rough labels are not followed: they only say which object is meant.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from kinmask.arrays import Array, Mask

_SAME_OUTLINE = 5.0  # pixels; outlines further apart are those of different things
_CAREFUL = 0.5  # of a label's outline that must follow kinmask's
_DOUBT = 200  # pixels of outline that count as evidence for no inset
_LEAST, _MOST = 0.4, 2.0  # pixels


def inset_evidence(label: Mask, own: Mask) -> Array:
    """How far the label's outline lies inside that of `own`, summed; and over how many pixels."""
    depths = _depths(own)[np.abs(_depths(label)) < 1]
    near = depths[np.abs(depths) < _SAME_OUTLINE]
    return np.array([near.sum(), len(near)], np.float32) * (len(near) > _CAREFUL * len(depths))


def usual_inset(evidence: Sequence[Array]) -> Array:
    """In pixels of the working size. It is 0 with no evidence."""
    total, count = sum(evidence, np.array([0.0, _DOUBT]))
    return np.array(min(total / count, _MOST) * (total > _LEAST * count), np.float32)


def with_inset(mask: Mask, inset: float) -> Mask:
    """The mask shrunk by `inset` pixels, but never to nothing."""
    if not inset:
        return mask
    shrunk = cv2.GaussianBlur(_depths(mask), (0, 0), 0.7) > inset
    return np.asarray(shrunk if shrunk.any() else mask)


def _depths(mask: Mask) -> Array:
    """Each pixel's distance from the outline, which runs between pixels. Below 0 outside."""
    inner, outer = (cv2.distanceTransform(m.view(np.uint8), cv2.DIST_L2, 5) for m in (mask, ~mask))
    return np.asarray(np.where(mask, inner - 0.5, 0.5 - outer).clip(-99, 99))
