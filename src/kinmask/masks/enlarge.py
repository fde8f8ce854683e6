"""Masks from the working size to a photo's full size."""

from kinmask.arrays import Mask
from kinmask.masks.dense import resize_mask
from kinmask.masks.rle import RLE
from kinmask.photo import Photo


def enlarge(mask: Mask, photo: Photo) -> RLE:
    """The mask at the photo's upright full size, without its fully transparent pixels."""
    full = resize_mask(mask, (photo.height, photo.width))
    return RLE.from_dense(full if photo.alpha is None else full & (photo.alpha > 0))
