"""The two layouts of a residual graph: implicit grids, and sparse graphs with listed arcs."""

import numpy as np
from numpy import uint32
from numpy.typing import DTypeLike

from kinmask.arrays import Array
from kinmask.cut.maxflow import TREE_NODE, Network
from kinmask.jit import kernel


def grid_network(right: Array, down: Array) -> Network:
    """Arc 4 n + k leaves node n to the left, upward, to the right or downward.

    Pixel p is node p + W: a spare row at each end, and no capacity on the arcs that leave the
    grid, save all tests for its border.
    """
    height, width = right.shape[0], down.shape[1]
    nodes = (height + 2) * width
    net = _allocate(None, None, width, nodes, 4 * nodes, right.dtype)
    net.residual[: 4 * width] = net.residual[-4 * width :] = 0
    net.excess[:width] = net.excess[-width:] = 0
    _fill_grid(right, down, net.residual[4 * width :])
    return net


def graph_network(node_count: int, edges: Array, weights: Array) -> Network:
    """Arcs sorted by the node that they leave. Edges that no cut pays for are left out."""
    first = np.zeros(2 * node_count + 2, uint32)
    links = np.empty(4 * len(edges), uint32)
    net = _allocate(first[:-1], links, 0, node_count, 2 * len(edges), weights.dtype)
    _fill_graph(edges, weights, first, links, net.residual)
    return net._replace(residual=net.residual[: first[-1]])


def _allocate(
    first: Array | None, links: Array | None, width: int, nodes: int, arcs: int, dtype: DTypeLike
) -> Network:
    ring = 1 << nodes.bit_length()
    # The allocator hands one large block out again; several would go back to the system each
    # time, and paging them in anew takes as long as an easy cut.
    block = np.empty(arcs + 3 * nodes + ring, dtype)
    rings = block[arcs + 3 * nodes :].view(uint32)
    return Network(
        first=first,
        links=links,
        width=width,
        residual=block[:arcs],
        excess=block[arcs + 2 * nodes : arcs + 3 * nodes],
        side=np.zeros(nodes, np.int8),
        tree=block[arcs : arcs + 2 * nodes].view(TREE_NODE),
        queued=np.zeros(nodes, np.bool_),
        active=rings[:ring],
        orphans=rings[ring:],
    )


@kernel
def _fill_grid(right: Array, down: Array, residual: Array) -> None:
    height, width = right.shape[0], down.shape[1]
    for y in range(height):
        west = 0
        for x in range(width):
            arc = uint32(4 * (y * width + x))
            east = right[y, x] if x < width - 1 else 0
            residual[arc] = west
            residual[arc + 1] = down[y - 1, x] if y > 0 else 0
            residual[arc + 2] = west = east
            residual[arc + 3] = down[y, x] if y < height - 1 else 0


@kernel
def _fill_graph(edges: Array, weights: Array, first: Array, links: Array, residual: Array) -> None:
    # A counting sort: first[g + 1] is where group g's next arc goes, and ends as g + 1's start.
    for edge in range(len(edges)):
        low, high = min(edges[edge, 0], edges[edge, 1]), max(edges[edge, 0], edges[edge, 1])
        if low != high and weights[edge] > 0:
            first[uint32(2 * low + 3)] += 1
            first[uint32(2 * high + 2)] += 1
    for group in range(1, len(first)):
        first[group] += first[group - 1]
    for edge in range(len(edges)):
        low, high = min(edges[edge, 0], edges[edge, 1]), max(edges[edge, 0], edges[edge, 1])
        if low != high and weights[edge] > 0:
            to_later, to_earlier = uint32(2 * low + 2), uint32(2 * high + 1)
            arc, back = first[to_later], first[to_earlier]
            first[to_later], first[to_earlier] = arc + 1, back + 1
            links[2 * arc], links[2 * arc + 1] = high, back
            links[2 * back], links[2 * back + 1] = low, arc
            residual[arc] = residual[back] = weights[edge]
