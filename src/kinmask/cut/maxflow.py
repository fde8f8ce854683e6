"""Boykov and Kolmogorov's max-flow, written once for grids and for sparse graphs.

There are no terminal arcs. A node's `excess` is what it can still draw from the source (positive)
or hand to the sink (negative), and every node with an excess is the root of a search tree. So any
flow within the arcs' capacities is a valid start, which is what lets a solve follow on from the
one before. True nodes are those that positive excess can reach.

Indices are unsigned, since Numba tests signed ones for wrap-around at each access. Constant
arguments are NumPy scalars, since a Python literal would compile the callee once more.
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
# Once a cost has shrunk by this factor, as when a hard seed is lifted, the rounding errors that it
# left in the flow could outweigh it.
DROWNING = 2.0**26


class Network(NamedTuple):
    """A residual graph and the room to search it. See `networks` for the two layouts."""

    first: Array | None  # (2 N + 1,) starts of each node's arcs to earlier, then to later nodes
    links: Array | None  # (2 A,) the head and the reverse of each arc in turn
    width: int  # of a grid, which needs neither of the above
    residual: Array  # (A,)
    excess: Array  # (N,)
    side: Array  # (N,) 1 in a source tree, -1 in a sink tree, else 0
    tree: Array  # (N,) of TREE_NODE
    queued: Array  # (N,) whether the node is in `active`
    active: Array  # ring of the nodes from which trees may grow; its size is a power of two
    orphans: Array  # ring of the nodes that have lost their parent, of the same size


@kernel
def _arcs(node: Any, first: Array | None) -> tuple[Any, Any, Any]:
    """The first arc that leaves a node, how many lead to earlier nodes, and how many in all."""
    if first is None:
        return uint32(4 * node), uint32(2), uint32(4)
    start = first[uint32(2 * node)]
    earlier, count = first[uint32(2 * node + 1)] - start, first[uint32(2 * node + 2)] - start
    return start, uint32(earlier), uint32(count)


@kernel
def _follow(arc: Any, width: int, links: Array | None) -> tuple[Any, Any]:
    """The node that an arc leads to, and the arc that leads back."""
    if links is None:
        step = 4 * width - 2 if arc & 1 else 2
        back = uint32(arc + step if arc & 2 else arc - step)
        return uint32(back >> 2), back
    return links[uint32(2 * arc)], links[uint32(2 * arc + 1)]


@kernel
def _search(net: Network, actives: Any, orphaned: Any, clock: Any) -> tuple[Any, Any]:
    """Augment until no path is left. Return the flow that was added, and the new time.

    `actives` and `orphaned` count the nodes that wait at the start of the two rings.
    """
    first, links, width, residual, excess, side, tree, queued, active, orphans = net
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
            start, _, count = _arcs(orphan, first)
            nearest = UNREACHABLE
            best_arc = best_parent = ORPHAN
            for k in range(count):
                arc = uint32(start + k)
                other, back = _follow(arc, width, links)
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
                other, back = _follow(arc, width, links)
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
            start, _, count = _arcs(node, first)
            stamp, depth = tree[node].stamp, uint32(tree[node].depth + 1)
            for k in range(count):
                arc = uint32(start + k)
                other, back = _follow(arc, width, links)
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
        sink_end, bridge_back = _follow(bridge, width, links)
        source_end, _ = _follow(bridge_back, width, links)
        flow = residual[bridge]
        for sign in (1, -1):
            step = source_end if sign > 0 else sink_end
            while tree[step].parent != ROOT:
                arc = tree[step].arc
                if sign > 0:
                    _, arc = _follow(arc, width, links)
                flow = flow if flow < residual[arc] else residual[arc]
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
                    _, back = _follow(arc, width, links)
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
def _spread(net: Network, begin: int, end: int, direction: int) -> None:
    """In one pass, let each node push all the excess that it can to the nodes ahead of it.

    Opposite signs cancel on the way, and what is left gathers in few nodes. A pass each way
    leaves about a tenth of the paths to be searched for.
    """
    first, links, width, residual, excess, _, _, _, _, _ = net
    carried = nothing = excess[0] - excess[0]
    for place in range(end - begin):
        node = uint32(begin + place if direction > 0 else end - 1 - place)
        left, carried = excess[node] + carried, nothing
        start, earlier, total = _arcs(node, first)
        start = uint32(start + earlier * (direction > 0))
        count = uint32(total - earlier if direction > 0 else earlier)
        for k in range(count):
            arc = uint32(start + k)
            other, back = _follow(arc, width, links)
            most, least = residual[arc], -residual[back]
            flow = left if left < most else most  # min() would spend time on NaN
            flow = flow if flow > least else least
            residual[arc], residual[back] = most - flow, flow - least
            left -= flow
            if k == 0 and other == node + direction:
                carried = flow  # through memory, the next step would have to wait for it
            else:
                excess[other] += flow
        excess[node] = left


@kernel
def _plant(net: Network, begin: int, end: int, shrinking: Any) -> Any:
    """Plant the trees in one pass, and return how many nodes are queued to grow them further.

    A node with an excess is a root. Any other joins the tree of an earlier neighbour if it can.
    If the true set is `shrinking`, no flow can reach a false node, and those are passed over.
    """
    first, links, width, residual, excess, side, tree, queued, active, _ = net
    actives = uint32(0)
    for place in range(end - begin):
        node = uint32(begin + place)
        if shrinking and side[node] <= 0:
            side[node], tree[node].parent, tree[node].depth = -1, ROOT, 0
            continue
        start, count, _ = _arcs(node, first)
        own = (excess[node] > 0) - (excess[node] < 0)
        parent, parent_arc, depth = ROOT, ROOT, uint32(0)
        if own == 0:
            for k in range(count):
                arc = uint32(start + k)
                other, back = _follow(arc, width, links)
                theirs = side[other]
                if theirs != 0 and residual[back if theirs > 0 else arc] != 0:
                    own, parent, parent_arc = theirs, other, arc
                    depth = uint32(tree[other].depth + 1)
                    break
        side[node] = own
        tree[node].parent, tree[node].arc = parent, parent_arc
        tree[node].stamp, tree[node].depth = 0, depth
        for k in range(count):
            arc = uint32(start + k)
            other, back = _follow(arc, width, links)
            theirs = side[other]
            if theirs == own or residual[arc if own > theirs else back] == 0:
                continue
            # A free node can't grow. Where two trees touch, the source's finds the bridge.
            grower = node if own > 0 or theirs == 0 else other
            if not queued[grower]:
                queued[grower] = True
                active[actives] = grower
                actives = uint32(actives + 1)
    return actives


@kernel
def _start_afresh(net: Network) -> None:
    """Take all flow out of the arcs."""
    links, width, residual = net.links, net.width, net.residual
    for arc in range(len(residual)):
        if residual[arc] != 0:
            _, back = _follow(uint32(arc), width, links)
            residual[arc] = residual[back] = (residual[arc] + residual[back]) / 2


@kernel
def solve_each(
    net: Network, begin: int, costs: Array, before: Array, peaks: Array, labels: Array
) -> None:
    """Cut for each row of `costs` in turn. Column 0 of each array belongs to node `begin`.

    `before` is the cost of the previous solve, and is empty if there was none. `peaks` tracks the
    largest cost that each excess has held, and is empty if the arithmetic is exact.
    """
    end = begin + costs.shape[1]
    excess, side = net.excess[begin:end], net.side[begin:end]
    for row in range(len(costs)):
        cost = costs[row]
        drowned = False
        if len(before):
            for node in range(len(peaks)):
                peaks[node] = max(peaks[node], abs(before[node]))
                drowned |= (peaks[node] > DROWNING * abs(cost[node])) & (before[node] != cost[node])
        if drowned:
            _start_afresh(net)
            for node in range(len(peaks)):
                peaks[node] = 0
        shrinking = len(before) > 0 and not drowned
        if not shrinking:
            for node in range(len(cost)):
                excess[node] = -cost[node]
        else:
            for node in range(len(cost)):
                excess[node] += before[node] - cost[node]
                shrinking &= (side[node] > 0) | (cost[node] >= before[node])
        before = cost
        if not shrinking:
            for direction in (1, -1):
                _spread(net, begin, end, direction)
        _search(net, _plant(net, begin, end, shrinking), uint32(0), uint32(1))
        for node in range(len(cost)):
            labels[row, node] = side[node] > 0


@kernel
def flip_each(net: Network, begin: int, nodes: Array, pulls: Array, rises: Array) -> None:
    """Give each node in turn the overwhelming excess in `pulls`, and note the flow that it adds.

    The trees are repaired around the node, not planted again (Kohli and Torr's dynamic cuts).
    """
    first, links, width, _, excess, side, tree, queued, active, orphans = net
    _, clock = _search(
        net, _plant(net, begin, len(side) - begin, np.bool_(False)), uint32(0), uint32(1)
    )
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
            start, _, count = _arcs(node, first)
            for k in range(count):
                other, _ = _follow(uint32(start + k), width, links)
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
