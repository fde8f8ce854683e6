"""Splitting a mask into parts."""

import cv2
import numpy as np

from kinmask.masks import RLE
from kinmask.masks.dense import fill_from_nearest

_SPECK = 0.01  # of the largest part; what is smaller joins the nearest part
MOST_PARTS = 100


def split_mask(mask: RLE, knife: RLE | None) -> list[RLE]:
    """The parts that don't touch once `knife` is taken out, largest first. No pixel is lost."""
    left, top, width, height = mask.bbox
    window = slice(top, top + height), slice(left, left + width)
    dense = mask.to_dense()
    whole = dense[window].copy()
    rest = whole if knife is None else whole & ~knife.to_dense()[window]
    count, parts = cv2.connectedComponents(rest.view(np.uint8), connectivity=4)
    areas = np.bincount(parts[rest], minlength=count)
    kept = np.argsort(-areas, kind="stable")[:MOST_PARTS]
    kept = kept[areas[kept] > _SPECK * areas.max()]
    if len(kept) < 2:
        return [mask]
    owners, _ = fill_from_nearest(parts, np.isin(parts, kept))
    masks = []
    for part in kept:
        dense[window] = whole & (owners == part)
        masks.append(RLE.from_dense(dense))
    return masks
