"""Splitting the mask of a class into its separate objects, with the photo's proposals."""

from __future__ import annotations

from typing import TYPE_CHECKING

import cv2
import numpy as np

from kinmask.masks import RLE, intersections
from kinmask.masks.drawing import fit_mask
from kinmask.photo import Photo, reduced_shape

if TYPE_CHECKING:
    from kinmask.proposals.method import ProposalMethod

_POOL = 200
_SIDE = 400  # of the picture on which the pixels are shared out
_INSIDE = 0.8  # of a proposal's area
_MOSTLY_FREE = 0.8
_SMALLEST = 0.05  # of the mask's area


def split_instances(method: ProposalMethod, photo: Photo, mask: RLE) -> list[tuple[RLE, float]]:
    """Disjoint masks whose union is exactly `mask`, each with a score between 0 and 1.

    The best proposals that lie inside the mask and not on each other are the seeds, and every other
    pixel of the mask goes to the nearest seed. A score is the IoU of an instance with its seed.
    """
    if not mask.area:
        return []
    proposals = method.propose(photo, top=_POOL)
    shared = intersections(proposals.masks, [mask])[:, 0]
    inside = proposals[(shared >= _INSIDE * proposals.areas) & (shared >= _SMALLEST * mask.area)]
    owners = np.zeros(reduced_shape(mask.height, mask.width, _SIDE), np.uint8)
    seeds: list[RLE] = []
    for seed in inside.masks:
        pixels = fit_mask(seed, (len(owners), owners.shape[1]))
        free = pixels & (owners == 0)
        if free.sum() > _MOSTLY_FREE * pixels.sum():
            seeds.append(seed)
            owners[free] = len(seeds)
    if not seeds:
        return [(mask, 0.0)]
    _, nearest = cv2.distanceTransformWithLabels(
        (owners == 0).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    owners = owners[owners > 0][nearest - 1]  # seed pixels are numbered from 1, row by row
    owners = cv2.resize(owners, (mask.width, mask.height), interpolation=cv2.INTER_NEAREST_EXACT)
    owners *= mask.to_dense()
    instances = []
    for number, seed in enumerate(seeds, 1):
        instance = RLE.from_dense(owners == number)
        common = int(intersections([instance], [seed])[0, 0])
        if instance.area:
            instances.append((instance, common / (instance.area + seed.area - common)))
    return instances
