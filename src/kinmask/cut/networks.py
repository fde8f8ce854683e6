"""The two layouts of a residual graph: implicit grids, and sparse graphs with listed arcs."""

import numpy as np
from numpy import uint32

from kinmask.arrays import Array
from kinmask.cut.maxflow import TREE_NODE, Network
from kinmask.jit import kernel


def grid_network(right: Array, down: Array) -> Network:
    """Arc 4 n + k leaves node n to the left, right, top or bottom.

    Pixel p is node p + W: a spare row at each end, and no capacity on the arcs that leave the
    grid, save all tests for its border.
    """
    height, width = right.shape[0], down.shape[1]
    steps = np.array([-3, 3, 1 - 4 * width, 4 * width - 1]).astype(uint32)
    nodes = (height + 2) * width
    net = _allocate(None, steps, nodes, 4 * nodes, right.dtype)
    _fill_grid(right, down, net.residual, net.limit)
    return net


def graph_network(node_count: int, edges: Array, weights: Array) -> Network:
    """Arcs sorted by the node that they leave. Edges that no cut pays for are left out."""
    first = np.zeros(node_count + 2, uint32)
    links = np.empty(4 * len(edges), uint32)
    net = _allocate(first[:-1], links, node_count, 2 * len(edges), weights.dtype)
    _fill_graph(edges, weights, first, links, net.residual, net.limit)
    return net


def _allocate(
    first: Array | None, links: Array, nodes: int, arcs: int, dtype: np.dtype[np.generic]
) -> Network:
    ring = 1 << nodes.bit_length()
    excess, applied, limit = np.zeros((3, nodes), dtype)
    return Network(
        first=first,
        links=links,
        residual=np.zeros(arcs, dtype),
        excess=excess,
        applied=applied,
        limit=limit,
        side=np.empty(nodes, np.int8),
        tree=np.empty(nodes, TREE_NODE),
        queued=np.zeros(nodes, np.bool_),
        active=np.empty(ring, uint32),
        orphans=np.empty(ring, uint32),
    )


@kernel
def _fill_grid(right: Array, down: Array, residual: Array, limit: Array) -> None:
    height, width = right.shape[0], down.shape[1]
    for y in range(height):
        for x in range(width):
            node = uint32((y + 1) * width + x)
            west = right[y, x - 1] if x > 0 else 0
            east = right[y, x] if x < width - 1 else 0
            north = down[y - 1, x] if y > 0 else 0
            south = down[y, x] if y < height - 1 else 0
            residual[4 * node], residual[4 * node + 1] = west, east
            residual[4 * node + 2], residual[4 * node + 3] = north, south
            degree = west + east + north + south
            limit[node] = 2 * degree if degree > 0 else 1


@kernel
def _fill_graph(
    edges: Array, weights: Array, first: Array, links: Array, residual: Array, limit: Array
) -> None:
    # A counting sort: first[n + 1] is where node n's next arc goes, and ends as node n + 1's start.
    for edge in range(len(edges)):
        tail, head = uint32(edges[edge, 0]), uint32(edges[edge, 1])
        if tail != head and weights[edge] > 0:
            first[tail + 2] += 1
            first[head + 2] += 1
    for node in range(len(limit)):
        first[node + 2] += first[node + 1]
        limit[node] = first[node + 2] == first[node + 1]
    for edge in range(len(edges)):
        tail, head, weight = uint32(edges[edge, 0]), uint32(edges[edge, 1]), weights[edge]
        if tail != head and weight > 0:
            arc, back = first[tail + 1], first[head + 1]
            first[tail + 1], first[head + 1] = arc + 1, back + 1
            links[2 * arc], links[2 * arc + 1] = head, back
            links[2 * back], links[2 * back + 1] = tail, arc
            residual[arc] = residual[back] = weight
            limit[tail] += 2 * weight
            limit[head] += 2 * weight
