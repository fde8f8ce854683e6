"""Thousands of parametric cuts on one graph of superpixels."""

import numpy as np

from kinmask.arrays import Array
from kinmask.cut import GraphCut
from kinmask.jit import kernel
from kinmask.regions.bitsets import pack
from kinmask.regions.graph import RegionGraph

_PROBLEMS_AT_ONCE = 32


def sweep_each(
    graph: RegionGraph, weights: Array, costs: Array, slope: Array, lambdas: Array
) -> Array:
    """(K, L, words): the minimum cut for each of (K, n) `costs` plus each lambda times `slope`.

    An infinite cost keeps a node out, and `slope` is not negative. Each problem shrinks to the
    nodes that can be true. A batch of problems is then swept as one graph, reusing its flow.
    """
    count, size = len(graph), _PROBLEMS_AT_ONCE
    weights, costs = weights.astype(np.float64), np.ascontiguousarray(costs, np.float32)
    degrees = np.bincount(graph.edges.ravel(), np.repeat(weights, 2), count)
    limits = (degrees - lambdas.min() * slope).astype(np.float32)
    edges = np.empty((size * len(weights), 2), np.uint32)
    edge_weights, numbers = np.empty(len(edges)), np.empty(size * count, np.int64)
    bits = np.empty((len(costs), len(lambdas), -(-count // 64)), np.uint64)
    for first in range(0, len(costs), size):
        batch = costs[first : first + size]
        places = np.flatnonzero(batch < limits)
        numbers.fill(-1)
        numbers[places] = np.arange(len(places))
        nodes, cost = places % count, batch.ravel()[places].astype(np.float64)
        used = _link(places, nodes, numbers, *graph.adjacency, weights, cost, edges, edge_weights)
        solver = GraphCut(len(places), edges[:used], edge_weights[:used])
        members = np.zeros(batch.shape, bool)
        for step, labels in enumerate(solver.sweep(cost, slope[nodes], lambdas)):
            members.ravel()[places] = labels
            bits[first : first + size, step] = pack(members)
    return bits


@kernel
def _link(
    places: Array,
    nodes: Array,
    numbers: Array,
    starts: Array,
    neighbours: Array,
    arcs: Array,
    weights: Array,
    cost: Array,
    edges: Array,
    edge_weights: Array,
) -> int:
    """List the edges among the nodes that are left. An edge to any other node becomes a cost."""
    used = 0
    for number in range(len(places)):
        node = nodes[number]
        for entry in range(starts[node], starts[node + 1]):
            other = numbers[places[number] - node + neighbours[entry]]
            if other < 0:
                cost[number] += weights[arcs[entry]]
            elif other > number:
                edges[used, 0], edges[used, 1] = number, other
                edge_weights[used] = weights[arcs[entry]]
                used += 1
    return used
