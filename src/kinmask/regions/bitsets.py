"""Masks as sets of superpixels: (N, n) bool `members`, or packed (N, words) uint64 `bits`."""

from dataclasses import dataclass

import numpy as np

from kinmask.arrays import Array
from kinmask.jit import inline_kernel, kernel
from kinmask.regions.graph import RegionGraph

_BYTE_BITS = (np.arange(256) >> np.arange(8)[:, None] & 1).astype(np.float32)


def pack(members: Array) -> Array:
    """(N, n) bool as (N, ceil(n / 64)) uint64."""
    count, width = members.shape
    packed = np.zeros((count, -(-width // 64) * 8), np.uint8)
    packed[:, : -(-width // 8)] = np.packbits(members, axis=1, bitorder="little")
    return packed.view(np.uint64)


def unpack(bits: Array, count: int) -> Array:
    """The inverse of `pack`, for `count` superpixels. One row gives one row."""
    packed = np.ascontiguousarray(bits).view(np.uint8)
    return np.unpackbits(packed, axis=-1, count=count, bitorder="little").view(bool)


def distinct(bits: Array) -> Array:
    """The indices of the first copy of each set that isn't empty, in order."""
    rows = np.ascontiguousarray(bits).view(f"V{8 * bits.shape[1]}")[:, 0]
    first = np.sort(np.unique(rows, return_index=True)[1])
    return np.asarray(first[bits[first].any(axis=1)])


@dataclass(frozen=True)
class Measures:
    areas: Array  # (N,) float32
    boxes: Array  # (N, 4) int32: left, top, right, bottom
    perimeters: Array  # (N,) float32, without the photo's frame
    outlines: Array  # (N, K): the mean of each arc value along the perimeter


def measure(bits: Array, graph: RegionGraph, *arc_values: Array) -> Measures:
    """Sizes of the sets, and the means along their outlines of K arrays of (E,) arc values."""
    values = np.stack([graph.lengths * each for each in (1, *arc_values)], axis=1)
    sums = np.zeros((len(bits), values.shape[1]), np.float32)
    areas, boxes = np.zeros(len(bits), np.float32), np.zeros((len(bits), 4), np.int32)
    _measure(
        unpack(bits, len(graph)),
        *graph.adjacency,
        graph.areas,
        graph.boxes,
        values.astype(np.float32),
        areas,
        boxes,
        sums,
    )
    return Measures(areas, boxes, sums[:, 0], sums[:, 1:] / np.maximum(sums[:, :1], 1))


def main_components(members: Array, graph: RegionGraph, share: float) -> Array:
    """(N, n) `members` without the connected pieces below `share` of their set's largest."""
    if members.ndim != 2 or members.shape[1] != len(graph):
        raise ValueError(f"members must be (N, {len(graph)}), got {members.shape}")
    kept = np.array(members, bool, order="C")
    queue, sizes = np.empty(len(graph), np.int32), np.empty(len(graph), np.float32)
    _drop_crumbs(kept, *graph.adjacency[:2], graph.areas, float(share), queue, sizes)
    return kept


def set_areas(bits: Array, areas: Array) -> Array:
    """(N,) float32 areas of the sets, from their superpixels' `areas`."""
    return np.asarray(unpack(bits, len(areas)) @ areas.astype(np.float32))


def overlaps(bits: Array, areas: Array) -> Array:
    """(N, N) float32 IoU between packed sets."""
    roots = unpack(bits, len(areas)) * np.sqrt(areas, dtype=np.float32)
    shared = roots @ roots.T  # NumPy sees the symmetry, and does half of the work
    np.rint(shared, out=shared)
    either = np.add.outer(shared.diagonal(), shared.diagonal())
    either -= shared
    shared /= np.maximum(either, 1, out=either)
    return np.asarray(shared)


def diverse_order(
    bits: Array, areas: Array, scores: Array, *, top: int, penalty: float, duplicate: float
) -> tuple[Array, Array]:
    """Pick up to `top` sets in turn, the most valuable first. Returns their indices and values.

    A set's value is its score (not negative) times 1 - penalty * IoU ** 2, for its largest IoU
    with a set already picked, so values never rise. From an IoU of `duplicate` it is dropped.
    """
    if np.shape(scores) != (len(bits),) or not np.isfinite(scores).all():
        raise ValueError(f"scores must be {len(bits)} finite numbers")
    sizes = set_areas(bits, areas)
    by_size = np.argsort(sizes, kind="stable")
    values = np.where(sizes > 0, np.maximum(scores, 0), -1)[by_size].astype(np.float32)
    order, picked = np.empty(min(top, len(bits)), np.int64), np.empty(len(bits), np.float32)
    count = _pick(
        _words(bits, areas)[by_size],
        _byte_areas(areas),
        sizes[by_size],
        values.copy(),
        np.float32(penalty),
        np.float32(duplicate),
        values,
        np.zeros(len(bits), np.float32),
        order,
        picked,
    )
    return by_size[order[:count]], picked[:count]


def _words(bits: Array, areas: Array) -> Array:
    if bits.ndim != 2 or bits.shape[1] != -(-len(areas) // 64) or bits.dtype != np.uint64:
        raise ValueError(f"bits must be packed sets of {len(areas)} superpixels, got {bits.shape}")
    return np.ascontiguousarray(bits)


def _byte_areas(areas: Array) -> Array:
    """(words, 8, 256): the area that each value of each byte stands for."""
    padded = np.pad(areas.astype(np.float32), (0, -len(areas) % 64))
    return np.asarray(padded.reshape(-1, 8, 8) @ _BYTE_BITS)


@inline_kernel
def _shared_area(bits: Array, i: int, j: int, table: Array) -> np.float32:
    total = np.float32(0)
    for word in range(bits.shape[1]):
        both = bits[i, word] & bits[j, word]
        if both:
            part = np.float32(0)
            for byte in range(8):
                part += table[word, byte, both >> np.uint64(8 * byte) & np.uint64(255)]
            total += part
    return total


@kernel
def _pick(
    bits: Array,
    table: Array,
    sizes: Array,
    scores: Array,
    penalty: np.float32,
    duplicate: np.float32,
    values: Array,
    nearest: Array,
    order: Array,
    picked: Array,
) -> int:
    for place in range(len(order)):
        best, value = 0, np.float32(-1)
        for other in range(len(values)):
            if values[other] > value:
                best, value = other, values[other]
        if value < 0:
            return place
        order[place], picked[place], values[best] = best, value, -1
        for other in range(len(values)):
            # The ratio of two areas bounds their IoU, which spares most of the intersections.
            bound = nearest[other] if penalty > 0 else duplicate * np.float32(0.999)
            if min(sizes[best], sizes[other]) <= bound * max(sizes[best], sizes[other]):
                continue
            if values[other] >= 0:
                shared = _shared_area(bits, best, other, table)
                iou = max(nearest[other], shared / (sizes[best] + sizes[other] - shared))
                nearest[other] = iou
                values[other] = scores[other] * (1 - penalty * iou * iou) if iou < duplicate else -1
    return len(order)


@kernel
def _measure(
    members: Array,
    starts: Array,
    neighbours: Array,
    arcs: Array,
    own_areas: Array,
    own_boxes: Array,
    values: Array,
    areas: Array,
    boxes: Array,
    sums: Array,
) -> None:
    for row in range(len(members)):
        inside = members[row]
        area, left, top, right, bottom = 0.0, 1 << 30, 1 << 30, 0, 0
        for node in range(len(inside)):
            if inside[node]:
                area += own_areas[node]
                left, top = min(left, own_boxes[node, 0]), min(top, own_boxes[node, 1])
                right, bottom = max(right, own_boxes[node, 2]), max(bottom, own_boxes[node, 3])
                for entry in range(starts[node], starts[node + 1]):
                    if not inside[neighbours[entry]]:
                        for column in range(values.shape[1]):
                            sums[row, column] += values[arcs[entry], column]
        areas[row], boxes[row, 2], boxes[row, 3] = area, right, bottom
        boxes[row, 0], boxes[row, 1] = min(left, right), min(top, bottom)


@kernel
def _drop_crumbs(
    members: Array,
    starts: Array,
    neighbours: Array,
    areas: Array,
    share: float,
    queue: Array,
    sizes: Array,
) -> None:
    for row in range(len(members)):
        unseen = members[row]
        head, tail, largest = 0, 0, 0.0
        for seed in range(len(unseen)):
            if unseen[seed]:
                first, size = tail, 0.0
                unseen[seed], queue[tail] = False, seed
                tail += 1
                while head < tail:
                    node = queue[head]
                    head += 1
                    size += areas[node]
                    for entry in range(starts[node], starts[node + 1]):
                        if unseen[neighbours[entry]]:
                            unseen[neighbours[entry]], queue[tail] = False, neighbours[entry]
                            tail += 1
                for place in range(first, tail):
                    sizes[place] = size
                largest = max(largest, size)
        for place in range(tail):
            members[row, queue[place]] = sizes[place] >= share * largest
