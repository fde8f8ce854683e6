"""Belief propagation over the 21 cells of the Deformable Spatial Pyramid.

A cell's label is a scale, and the place on the source's grid where the query's centre would land
if the whole query moved as the cell does.
"""

from itertools import product

import numpy as np

from kinmask.arrays import Array
from kinmask.jit import inline_kernel, kernel

STEP_COST = 0.005  # for each grid step by which linked cells disagree
SCALE_COST = 0.005  # for each step of scale
MOST_SWEEPS = 2  # further sweeps did not improve mask transfer

# Each cell is (cells a side, row, column): the whole query, its quarters, its sixteenths.
CELLS = [(side, row, column) for side in (1, 2, 4) for row, column in np.ndindex(side, side)]
LEAVES = slice(5, None)


def _schedule() -> Array:
    """(sender, receiver) of each message in one sweep: up, sideways, down, and sideways back."""
    parents, neighbours = [], []
    for (i, (side, row, column)), (j, other) in product(enumerate(CELLS), repeat=2):
        if other == (side // 2, row // 2, column // 2):
            parents.append((i, j))
        if other in ((side, row + 1, column), (side, row, column + 1)):
            neighbours.append((i, j))
    upward, forward = np.array(parents[::-1]), np.array(neighbours)
    return np.concatenate([upward, forward, upward[::-1, ::-1], forward[::-1, ::-1]])


_MESSAGES = _schedule()
_REPLIES = (_MESSAGES[:, None] == _MESSAGES[:, ::-1]).all(axis=2).argmax(axis=1)


def best_labels(costs: Array, scales: Array, extent: tuple[float, float]) -> Array:
    """Each cell's (row, scale index, column), by min-sum loopy belief propagation.

    `costs` is (21, rows, scales, columns), and `extent` is the query's size in grid steps. Linked
    cells pay for sending the point between them to different places, so cells that zoom together
    pay nothing.
    """
    cells = np.array(CELLS)
    centres = ((cells[:, 1:] + 0.5) / cells[:, :1] - 0.5) * extent
    landings = np.rint(centres[_MESSAGES].mean(axis=1)[:, None] * scales[:, None]).astype(np.intp)
    beliefs = np.array(costs, np.float32).reshape(len(CELLS), -1)
    messages = np.zeros((len(_MESSAGES), beliefs.shape[1]), np.float32)
    scratch = np.empty(beliefs.shape[1], np.float32)
    slope = STEP_COST * np.arange(costs.shape[3], dtype=np.float32)
    labels = beliefs.argmin(axis=1)
    for _ in range(MOST_SWEEPS):
        for index, (sender, receiver) in enumerate(_MESSAGES.tolist()):
            _send(
                beliefs[sender],
                messages[_REPLIES[index]],
                landings[index],
                slope,
                scratch,
                messages[index],
                beliefs[receiver],
            )
        previous, labels = labels, beliefs.argmin(axis=1)
        if (labels == previous).all():
            break
    return np.stack(np.unravel_index(labels, costs.shape[1:]), axis=1)


@inline_kernel
def _relax(values: Array, target: int, origin: int, count: int, cost: np.float32) -> None:
    to, start = np.uint64(target), np.uint64(origin)  # unsigned indices let the loop vectorise
    for i in range(np.uint64(count)):
        # Not min(own, other + cost), which compiles to masked stores that are slow on AMD.
        values[to + i] = min(values[to + i] - cost, values[start + i]) + cost


@kernel
def _send(
    sender: Array,
    reply: Array,
    landings: Array,
    slope: Array,
    fresh: Array,
    message: Array,
    receiver: Array,
) -> None:
    """Replace one message: an L1 distance transform of the sender's belief, one axis at a time."""
    count, scales, width = len(fresh), len(landings), len(slope)
    height = count // (scales * width)
    step, zoom = np.float32(STEP_COST), np.float32(SCALE_COST)
    for i in range(count):
        fresh[i] = sender[i] - reply[i]
    last = np.uint64(width - 1)
    for start in range(np.uint64(0), np.uint64(count), np.uint64(width)):
        # With the slope taken out, each step waits only for the minimum before it.
        lowest = fresh[start]
        for i in range(np.uint64(width)):
            lowest = min(lowest, fresh[start + i] - slope[i])
            fresh[start + i] = lowest + slope[i]
        lowest = fresh[start + last]
        for i in range(np.uint64(width)):
            lowest = min(lowest, fresh[start + last - i] - slope[i])
            fresh[start + last - i] = lowest + slope[i]
    stride = scales * width
    for row in range(1, height):
        _relax(fresh, row * stride, (row - 1) * stride, stride, step)
    for row in range(height - 1, 0, -1):
        _relax(fresh, (row - 1) * stride, row * stride, stride, step)
    for sign in (1, -1):
        for place in range(1, scales):
            scale = place if sign > 0 else scales - 1 - place
            down = landings[scale, 0] - landings[scale - sign, 0]
            right = landings[scale, 1] - landings[scale - sign, 1]
            for row in range(max(0, -down), min(height, height - down)):
                target = row * stride + scale * width + max(0, -right)
                origin = target + down * stride - sign * width + right
                _relax(fresh, target, origin, max(0, width - abs(right)), zoom)
    baseline = fresh[0]  # any constant keeps messages from growing
    for i in range(count):
        value = fresh[i] - baseline
        receiver[i] += value - message[i]
        message[i] = value
