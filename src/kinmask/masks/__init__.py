"""Masks: the run-length type, and the few operations on dense ones."""

from kinmask.masks.dense import iou, resize_mask
from kinmask.masks.rle import RLE, intersections, union, without

__all__ = ["RLE", "intersections", "iou", "resize_mask", "union", "without"]
