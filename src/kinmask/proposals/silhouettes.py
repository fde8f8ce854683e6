"""Many bitmaps of different sizes in one buffer: the shapes of a bank."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kinmask.arrays import Array, Mask


@dataclass(frozen=True, eq=False)
class Silhouettes:
    """S shapes, each cropped to its box."""

    sizes: Array  # (S, 2) int32 height and width
    pixels: Array  # uint8: each shape's rows as packed bits, starting on a new byte

    def __len__(self) -> int:
        return len(self.sizes)

    @classmethod
    def of(cls, masks: Iterable[Mask]) -> "Silhouettes":
        return cls.join([cls(np.array([m.shape], np.int32), np.packbits(m)) for m in masks])

    @classmethod
    def join(cls, parts: list["Silhouettes"]) -> "Silhouettes":
        return cls(
            np.concatenate([np.zeros((0, 2), np.int32), *(each.sizes for each in parts)]),
            np.concatenate([np.zeros(0, np.uint8), *(each.pixels for each in parts)]),
        )

    @cached_property
    def offsets(self) -> Array:
        """(S + 1,) the byte at which each shape starts."""
        return np.append(0, np.cumsum(-(-self.sizes.prod(axis=1, dtype=np.int64) // 8)))

    def mask(self, index: int) -> Mask:
        height, width = self.sizes[index].tolist()
        packed = self.pixels[self.offsets[index] : self.offsets[index + 1]]
        return np.unpackbits(packed, count=height * width).reshape(height, width).view(bool)
