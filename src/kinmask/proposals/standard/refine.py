"""The pixel-level pass over the best masks."""

from functools import partial

import cv2
import numpy as np

from kinmask.arrays import Array
from kinmask.cores import side_by_side
from kinmask.features.pixel_pass import pixel_pass
from kinmask.masks import RLE, iou
from kinmask.masks.enlarge import enlarge
from kinmask.photo import Photo
from kinmask.proposals.parts import Scene
from kinmask.regions.bitsets import unpack

REFINED = 10
REACH = 2.5  # pixels; about how far an outline may move
_LEAST_KEPT = 0.8  # IoU with the mask before; thin things would be smoothed away


def refine_best(photo: Photo, scene: Scene, bits: Array) -> dict[int, RLE]:
    """Redraw the first masks' outlines at the working size, then at the photo's own."""
    ease = 0.6 * np.exp(-scene.contours / 0.4)

    def refine(members: Array) -> RLE:
        mask = members.take(scene.graph.labels)
        cover = cv2.GaussianBlur(mask.astype(np.float32), (0, 0), REACH)
        redrawn = pixel_pass(scene.rgb, 10 * (cover - 0.42), ease)
        return enlarge(redrawn if iou(redrawn, mask) >= _LEAST_KEPT else mask, photo)

    best = unpack(bits[:REFINED], len(scene.graph))
    return dict(enumerate(side_by_side(partial(refine, members) for members in best)))
