"""Tiles along a mask's boundary, so that work on it grows with its length and not the area."""

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from kinmask.arrays import Mask

Slices: TypeAlias = tuple[slice, slice]


class Tile(NamedTuple):
    """Work on `whole[window]`, and write `result[inner]` to `whole[core]`."""

    window: Slices
    inner: Slices
    core: Slices


def boundary_tiles(mask: Mask, side: int, margin: int) -> Iterator[Tile]:
    """The squares of `side` pixels that have both labels in them or within `margin` of them."""
    rows, columns = (list(_spans(length, side, margin)) for length in mask.shape)
    for row in rows:
        band = mask[row[0]]
        some, every = band.any(axis=0), band.all(axis=0)
        for column in columns:
            if np.any(some[column[0]]) and not np.all(every[column[0]]):
                yield Tile(*zip(row, column, strict=True))


def _spans(length: int, side: int, margin: int) -> Iterator[tuple[slice, slice, slice]]:
    for start in range(0, length, side):
        stop, outer = min(start + side, length), max(start - margin, 0)
        yield slice(outer, stop + margin), slice(start - outer, stop - outer), slice(start, stop)
