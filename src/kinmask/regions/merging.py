"""Greedy merging of a region graph across its weakest mean boundary."""

import numpy as np

from kinmask.arrays import Array
from kinmask.jit import kernel
from kinmask.regions.graph import RegionGraph

Index = int | np.int64  # always the latter in a kernel, so that each is compiled once


def merge_regions(graph: RegionGraph, strengths: Array, small: float) -> tuple[Array, Array]:
    """Merge a connected graph of n regions into one. Returns (children, heights).

    Merge i joins the two nodes `children[i]` into node n + i, at `heights[i]`, which never falls.
    Its cost is the mean of `strengths` (E,) along the whole shared boundary, times
    sqrt(a / (a + small)) for the smaller area a, so that specks vanish early whatever their
    contrast.
    """
    count, arcs = len(graph), len(graph.edges)
    if np.shape(strengths) != (arcs,) or not np.isfinite(strengths).all():
        raise ValueError(f"strengths must be {arcs} finite numbers, one for each arc")
    children = np.zeros((count - 1, 2), np.int32)
    heights = np.zeros(count - 1)
    lengths = graph.lengths.astype(np.float64)
    _merge(
        graph.edges.ravel().copy(),
        strengths * lengths,
        lengths,
        graph.areas.astype(np.float64),
        float(small),
        np.full((3, count), -1, np.int32),
        np.empty(2 * arcs, np.int32),
        np.empty(2 * arcs + 1),
        np.empty(2 * arcs + 1, np.int32),
        children,
        heights,
    )
    return children, np.maximum.accumulate(heights).astype(np.float32)


@kernel
def _place(keys: Array, items: Array, size: int, hole: Index, key: float, item: Index) -> None:
    """Put an item in a binary heap's hole, and move it up or down to where it belongs."""
    while hole > 0 and keys[(hole - 1) // 2] > key:
        keys[hole], items[hole] = keys[(hole - 1) // 2], items[(hole - 1) // 2]
        hole = (hole - 1) // 2
    while 2 * hole + 1 < size:
        child = 2 * hole + 1
        if child + 1 < size and keys[child + 1] < keys[child]:
            child += 1
        if keys[child] >= key:
            break
        keys[hole], items[hole] = keys[child], items[child]
        hole = child
    keys[hole], items[hole] = key, item


@kernel
def _merge(
    ends: Array,
    totals: Array,
    lengths: Array,
    areas: Array,
    small: float,
    scratch: Array,
    following: Array,
    keys: Array,
    items: Array,
    children: Array,
    heights: Array,
) -> None:
    # Each region has a linked list of half-arcs; half h belongs to ends[h], and faces ends[h ^ 1].
    # A dead arc has length 0. Heap keys are lower bounds, made exact when they reach the top.
    first, node, arc_to = scratch[0], scratch[1], scratch[2]
    for region in range(len(areas)):
        node[region] = region
    for half in range(len(ends)):
        following[half] = first[ends[half]]
        first[ends[half]] = half
    size, top = len(lengths), np.int64(0)
    for arc in range(size):
        keys[arc], items[arc] = -np.inf, arc
    merges = 0
    while size > 0:
        arc = items[0]
        if lengths[arc] == 0:
            size -= 1
            _place(keys, items, size, top, keys[size], np.int64(items[size]))
            continue
        kept, lost = ends[2 * arc], ends[2 * arc + 1]
        if areas[kept] < areas[lost]:
            kept, lost = lost, kept
        cost = totals[arc] / lengths[arc] * np.sqrt(areas[lost] / (areas[lost] + small))
        if cost > keys[0]:
            _place(keys, items, size, top, cost, np.int64(arc))
            continue
        children[merges, 0], children[merges, 1], heights[merges] = node[kept], node[lost], cost
        node[kept] = len(areas) + merges
        merges += 1
        areas[kept] += areas[lost]
        lengths[arc] = 0
        for region in (kept, lost):
            half, first[region] = first[region], -1
            while half >= 0:
                after, other, arc = following[half], ends[half ^ 1], half >> 1
                if lengths[arc] > 0:
                    twin = arc_to[other]
                    if region == lost and twin >= 0 and lengths[twin >> 1] and ends[twin] == kept:
                        totals[twin >> 1] += totals[arc]
                        lengths[twin >> 1] += lengths[arc]
                        lengths[arc] = 0
                        size += 1
                        _place(keys, items, size, size - 1, -np.inf, np.int64(twin >> 1))
                    else:
                        ends[half], arc_to[other] = kept, half
                        following[half], first[kept] = first[kept], half
                half = after
