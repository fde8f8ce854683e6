"""Which photos of a group look alike, and which are the same picture again."""

from collections.abc import Collection, Iterator, Sequence

import cv2
import numpy as np

from kinmask.arrays import RGB, Array
from kinmask.coseg.parts import Summary

THUMBNAIL_SIDE = 32
BURST_DIFFERENCE = 0.2  # RMS difference between frames, as a share of their own contrast
NEAREST_LABELLED = 4
_BLOCK = 256  # rows of the distance matrix in memory at once


def thumbnail(rgb: RGB) -> RGB:
    """The small square picture by which duplicates are recognised."""
    size = (THUMBNAIL_SIDE, THUMBNAIL_SIDE)
    return np.asarray(cv2.resize(rgb, size, interpolation=cv2.INTER_AREA), np.uint8)


def same_picture_ids(thumbnails: Sequence[RGB]) -> list[int]:
    """For each thumbnail, the index of the first that is its duplicate or a frame of its burst."""
    if not thumbnails:
        return []
    pixels = np.array(
        [cv2.resize(each, (16, 16), interpolation=cv2.INTER_AREA) for each in thumbnails],
        np.float32,
    )
    contrast = pixels.var(axis=(1, 2)).sum(axis=1) * 16 * 16
    ids = np.arange(len(pixels))
    for index, distances in enumerate(_squared_distances(pixels.reshape(len(pixels), -1) - 128)):
        allowed = BURST_DIFFERENCE**2 * np.minimum(contrast[:index], contrast[index]) + 16 * 16
        # Frames join a burst's first frame only, so a slow pan doesn't chain into one burst.
        same = (distances[:index] <= allowed) & (ids[:index] == np.arange(index))
        if same.any():
            ids[index] = same.argmax()
    return [int(each) for each in ids]


def burst_ids(group: Sequence[Summary]) -> list[int]:
    """An id for each photo, shared by near-identical frames."""
    return same_picture_ids([summary.thumbnail for summary in group])


def nearest_photos(
    group: Sequence[Summary], bursts: Sequence[int], *, count: int, without: Collection[int] = ()
) -> Iterator[list[int]]:
    """For each photo, its nearest labelled photos and `count` others, one from each other burst."""
    labelled = np.flatnonzero([summary.labelled for summary in group])
    spoken_for = {bursts[index] for index in labelled.tolist()}
    speakers = {
        bursts[index]: index
        for index in reversed(range(len(group)))
        if index not in without and bursts[index] not in spoken_for
    }
    others = np.array(sorted(speakers.values()), int)
    burst_of = np.array(bursts)
    signatures = np.array([summary.signature for summary in group], np.float32)
    for index, distances in enumerate(_squared_distances(signatures)):
        yield [
            *_nearest(labelled[labelled != index], distances, NEAREST_LABELLED),
            *_nearest(others[burst_of[others] != bursts[index]], distances, count),
        ]


def _nearest(indices: Array, distances: Array, count: int) -> list[int]:
    if len(indices) > count:
        indices = np.sort(indices[np.argpartition(distances[indices], count)[:count]])
    return [int(index) for index in indices]


def _squared_distances(vectors: Array) -> Iterator[Array]:
    norms = np.einsum("ij,ij->i", vectors, vectors)
    for start in range(0, len(vectors), _BLOCK):
        rows = slice(start, start + _BLOCK)
        yield from norms[rows, None] + norms - 2 * (vectors[rows] @ vectors.T)
