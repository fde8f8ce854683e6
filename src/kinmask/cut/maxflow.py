"""Boykov and Kolmogorov's max-flow, written once for grids and for sparse graphs.

There are no terminal arcs. A node's `excess` is what it can still draw from the source (positive)
or hand to the sink (negative), and every node with an excess is the root of a search tree. So any
flow within the arcs' capacities is a valid start, which is what lets a solve follow on from the
one before. True nodes are those that positive excess can reach.

Indices are unsigned, since Numba tests signed ones for wrap-around at each access.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import uint32

from kinmask.arrays import Array
from kinmask.jit import kernel

# `arc` leads to `parent`. `depth` is the distance to the root, as of the time `stamp`.
TREE_NODE = np.dtype([("parent", "u4"), ("arc", "u4"), ("stamp", "u4"), ("depth", "u4")])
ROOT, ORPHAN = uint32(2**32 - 1), uint32(2**32 - 2)
UNREACHABLE = uint32(2**32 - 1)


class Network(NamedTuple):
    """A residual graph and the room to search it. See `networks` for the two layouts."""

    first: Array | None  # (N + 1,) where each node's arcs start; None for four arcs a node
    links: Array  # head and reverse of each arc in turn; for grids, the four steps to the reverse
    residual: Array  # (A,)
    excess: Array  # (N,)
    applied: Array  # (N,) the costs that `excess` accounts for
    limit: Array  # (N,) a cost of this size settles the node, whatever its neighbours do
    side: Array  # (N,) 1 in a source tree, -1 in a sink tree, else 0
    tree: Array  # (N,) of TREE_NODE
    queued: Array  # (N,) whether the node is in `active`
    active: Array  # ring of the nodes from which trees may grow; its size is a power of two
    orphans: Array  # ring of the nodes that have lost their parent, of the same size


@kernel
def _arcs(node: Any, first: Array | None) -> tuple[Any, Any]:
    """The first arc that leaves a node, and how many do."""
    if first is None:
        return uint32(4 * node), uint32(4)
    return first[node], uint32(first[uint32(node + 1)] - first[node])


@kernel
def _follow(arc: Any, first: Array | None, links: Array) -> tuple[Any, Any]:
    """The node that an arc leads to, and the arc that leads back."""
    if first is None:
        back = uint32(arc + links[arc & 3])
        return uint32(back >> 2), back
    return links[uint32(2 * arc)], links[uint32(2 * arc + 1)]


@kernel
def _search(net: Network, actives: Any, orphaned: Any, clock: Any) -> tuple[Any, Any]:
    """Augment until no path is left. Return the flow that was added, and the new time.

    `actives` and `orphaned` count the nodes that wait at the start of the two rings.
    """
    first, links, residual, excess, _, _, side, tree, queued, active, orphans = net
    wrap = uint32(len(active) - 1)
    served = adopted = node = uint32(0)
    resume = False
    total = excess[0] - excess[0]
    while True:
        # Find each orphan the parent that is nearest to a root, or else set it free.
        while adopted != orphaned:
            orphan = orphans[adopted & wrap]
            adopted = uint32(adopted + 1)
            own = side[orphan]
            start, count = _arcs(orphan, first)
            nearest = UNREACHABLE
            best_arc = best_parent = ORPHAN
            for k in range(count):
                arc = uint32(start + k)
                other, back = _follow(arc, first, links)
                if side[other] != own or residual[back if own > 0 else arc] == 0:
                    continue
                above, depth = other, uint32(0)
                while tree[above].stamp != clock and tree[above].parent < ORPHAN:
                    above, depth = tree[above].parent, uint32(depth + 1)
                if tree[above].parent == ORPHAN:
                    continue
                depth = uint32(depth + tree[above].depth)
                if depth < nearest:
                    nearest, best_arc, best_parent = depth, arc, other
                while other != above:
                    tree[other].stamp, tree[other].depth = clock, depth
                    other, depth = tree[other].parent, uint32(depth - 1)
                tree[above].stamp = clock
            if nearest != UNREACHABLE:
                tree[orphan].parent, tree[orphan].arc = best_parent, best_arc
                tree[orphan].stamp, tree[orphan].depth = clock, nearest + 1
                continue
            side[orphan] = 0
            for k in range(count):
                arc = uint32(start + k)
                other, back = _follow(arc, first, links)
                if side[other] != own:
                    continue
                if tree[other].parent == orphan:
                    tree[other].parent = ORPHAN
                    orphans[orphaned & wrap] = other
                    orphaned = uint32(orphaned + 1)
                if not queued[other] and residual[back if own > 0 else arc] != 0:
                    queued[other] = True
                    active[actives & wrap] = other
                    actives = uint32(actives + 1)

        # Grow the trees until a source tree touches a sink tree.
        bridge = ORPHAN
        while bridge == ORPHAN:
            if not resume:
                if served == actives:
                    return total, clock
                node = active[served & wrap]
                served = uint32(served + 1)
                queued[node] = False
            resume = False
            own = side[node]
            if own == 0:
                continue
            start, count = _arcs(node, first)
            stamp, depth = tree[node].stamp, uint32(tree[node].depth + 1)
            for k in range(count):
                arc = uint32(start + k)
                other, back = _follow(arc, first, links)
                forward = arc if own > 0 else back
                if residual[forward] == 0:
                    continue
                if side[other] == -own:
                    bridge = forward
                    break
                if side[other] == 0:
                    side[other] = own
                    if not queued[other]:
                        queued[other] = True
                        active[actives & wrap] = other
                        actives = uint32(actives + 1)
                elif tree[other].depth <= depth or tree[other].stamp > stamp:
                    continue
                tree[other].parent, tree[other].arc = node, back
                tree[other].stamp, tree[other].depth = stamp, depth
        resume = True
        clock = uint32(clock + 1)

        # Push as much as the path through the bridge can take.
        sink_end, bridge_back = _follow(bridge, first, links)
        source_end, _ = _follow(bridge_back, first, links)
        flow = residual[bridge]
        for sign in (1, -1):
            step = source_end if sign > 0 else sink_end
            while tree[step].parent != ROOT:
                arc = tree[step].arc
                if sign > 0:
                    _, arc = _follow(arc, first, links)
                flow = min(flow, residual[arc])
                step = tree[step].parent
            flow = min(flow, abs(excess[step]))
        total += flow
        residual[bridge] -= flow
        residual[bridge_back] += flow
        for sign in (1, -1):
            step = source_end if sign > 0 else sink_end
            while step != ROOT:
                above = tree[step].parent
                if above == ROOT:
                    excess[step] -= sign * flow
                    left = excess[step]
                else:
                    arc = tree[step].arc
                    _, back = _follow(arc, first, links)
                    if sign > 0:
                        arc, back = back, arc
                    residual[back] += flow
                    residual[arc] -= flow
                    left = residual[arc]
                if left == 0:
                    tree[step].parent = ORPHAN
                    adopted = uint32(adopted - 1)  # those nearest to the root go first
                    orphans[adopted & wrap] = step
                step = above


@kernel
def _plant(net: Network) -> Any:
    """Make each node with an excess a root. Queue those that can grow, and return how many."""
    first, links, residual, excess, _, _, side, tree, queued, active, _ = net
    for node in range(len(side)):
        side[node] = (excess[node] > 0) - (excess[node] < 0)
        tree[node].parent, tree[node].stamp, tree[node].depth = ROOT, 0, 0
    actives = uint32(0)
    for node in range(len(side)):
        own = side[node]
        if own == 0:
            continue
        start, count = _arcs(uint32(node), first)
        grows = False
        for k in range(count):
            arc = uint32(start + k)
            other, back = _follow(arc, first, links)
            if residual[arc if own > 0 else back] != 0:
                grows |= side[other] != own
        queued[node] = grows
        active[actives] = node
        actives = uint32(actives + grows)
    return actives


@kernel
def solve_each(net: Network, costs: Array, start: int, labels: Array) -> None:
    """Cut for each row of `costs` in turn. Column 0 of `costs` and `labels` is node `start`."""
    excess, applied, limit, side = net.excess, net.applied, net.limit, net.side
    for row in range(len(costs)):
        for column in range(costs.shape[1]):
            node = uint32(start + column)
            # Clipping keeps hard seeds from rounding away the flow that their nodes have passed.
            cost = max(-limit[node], min(costs[row, column], limit[node]))
            excess[node] += applied[node] - cost
            applied[node] = cost
        _search(net, _plant(net), uint32(0), uint32(1))
        for column in range(costs.shape[1]):
            labels[row, column] = side[uint32(start + column)] > 0


@kernel
def flip_each(net: Network, nodes: Array, pulls: Array, rises: Array) -> None:
    """Give each node in turn the overwhelming excess in `pulls`, and note the flow that it adds.

    The trees are repaired around the node, not planted again (Kohli and Torr's dynamic cuts).
    """
    first, links, _, excess, _, _, side, tree, queued, active, orphans = net
    _, clock = _search(net, _plant(net), uint32(0), uint32(1))
    for index in range(len(nodes)):
        node, value = nodes[index], pulls[index]
        sign = 1 if value > 0 else -1
        before = excess[node]
        for undoing in range(2):
            clock = uint32(clock + 1)
            excess[node] = value
            actives, orphaned = uint32(1), uint32(0)
            active[0], queued[node] = node, True
            own = -1 if value < 0 else 1 if value > 0 else side[node]
            start, count = _arcs(node, first)
            for k in range(count):
                other, _ = _follow(uint32(start + k), first, links)
                if side[other] == 0 or side[other] == own or queued[other]:
                    continue
                active[actives], queued[other] = other, True
                actives = uint32(actives + 1)
                if tree[other].parent == node:
                    tree[other].parent, orphans[orphaned] = ORPHAN, other
                    orphaned = uint32(orphaned + 1)
            side[node] = own
            if value == 0:
                tree[node].parent, orphans[orphaned] = ORPHAN, node
                orphaned = uint32(orphaned + 1)
            else:
                tree[node].parent, tree[node].stamp, tree[node].depth = ROOT, clock, 0
            flow, clock = _search(net, actives, orphaned, clock)
            if not undoing:
                rises[index] = flow + max(-sign * before, 0)
                value = before - sign * flow
