"""Orders masks so that every prefix is expected to cover the photo's objects best.

Each mask is also a guess at a true object, and guesses that overlap share one object's weight. The
next mask is the one that most raises the weighted best IoU with all guesses. So the mask at the
centre of many likely ones comes first, and an object that is well covered waits for the others.
"""

import numpy as np

from kinmask.arrays import Array
from kinmask.jit import vector_kernel

_USELESS = 0.35  # an IoU that covers nothing
_SHARING = 0.8  # at 1, an object with many guesses would weigh no more than one with few
_SIZE_POWER = 0.1  # large objects come a little sooner


def guess_weights(ious: Array, predicted: Array, shares: Array) -> Array:
    """From (N, N) IoUs, and each mask's predicted IoU and share of the photo."""
    chances = predicted**2 + 1e-9
    crowds = ious**2 @ chances / chances
    return np.asarray(chances / crowds**_SHARING * shares**_SIZE_POWER, np.float32)


def covering_order(ious: Array, weights: Array, top: int) -> tuple[Array, Array]:
    """The first `top` masks, and what each adds to the coverage, which never rises."""
    order = np.empty(min(top, len(ious)), np.int64)
    gains = np.empty(len(order), np.float32)
    covered = np.full(len(ious), _USELESS, np.float32)
    bounds, dates = np.full(len(ious), 1e30, np.float32), np.full(len(ious), -1)
    _pick(ious, weights, covered, bounds, dates, order, gains)
    return order, gains


@vector_kernel
def _pick(
    ious: Array,
    weights: Array,
    covered: Array,
    bounds: Array,
    dates: Array,
    order: Array,
    gains: Array,
) -> None:
    """A mask's gain only falls, so an old value is a bound, and is renewed only when it leads."""
    place = 0
    while place < len(order):
        best = 0
        for other in range(len(bounds)):
            if bounds[other] > bounds[best]:
                best = other
        row = ious[best]
        if dates[best] == place:
            order[place], gains[place], bounds[best] = best, bounds[best], -1
            for guess in range(len(row)):
                covered[guess] = max(covered[guess], row[guess])
            place += 1
        else:
            gain = np.float32(0)
            for guess in range(len(row)):
                gain += weights[guess] * max(row[guess] - covered[guess], np.float32(0))
            bounds[best], dates[best] = min(gain, bounds[best]), place
