"""The cuts as they are called: checks, the choice of number type, and the state between solves."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kinmask.arrays import Array, Mask
from kinmask.cut import maxflow
from kinmask.cut.networks import graph_network, grid_network

# Bounds on an energy's terms, summed by size. The kernels' sums stay within eight times that.
_EXACT_IN_FLOATS = 2.0**49
_LARGEST = {"i": 2.0**62, "f": 1e300}
_PULL = {"i": 2**63 - 1, "f": 1e305}
_MOST_ARCS = 2**31 - 1
# After costs this much larger, the old flow's rounding errors would drown the new costs.
_STALE_FLOW = 1e6


class _Cut(ABC):
    """A graph with fixed edge weights, cut for one set of costs after another."""

    def __init__(self, shape: tuple[int, ...], start: int, **weights: Array) -> None:
        self._shape, self._start = shape, start
        self._weights = list(weights.values())
        self._whole_weights = all(map(_is_whole, self._weights))
        self._weight_sum = 0.0
        for name, values in weights.items():
            if values.min(initial=0) < 0:
                raise ValueError(f"{name} must not be negative, got {values.min()}")
            self._weight_sum += _total(name, values)
        self._number_type(0.0, whole=True)
        self._net: maxflow.Network | None = None
        self._largest_cost_sum = 0.0
        self._solved: tuple[Array, Mask, bool] | None = None

    @abstractmethod
    def _build(self, *weights: Array) -> maxflow.Network:
        """The residual graph with no flow in it."""

    def solve(self, cost: ArrayLike) -> Mask:
        """The labels that minimise `cost` over true nodes plus the weights of the edges cut.

        Of several such labellings, it is the one with the fewest true nodes. The flow of the
        previous solve is reused, so a small change of `cost` takes little time.
        """
        cost = _numbers("cost", cost, self._shape)
        whole = _is_whole(cost)
        size = _total("cost", np.abs(cost, dtype=np.float64))
        costs = cost.astype(self._number_type(size, whole=whole), order="C").reshape(1, cost.size)
        return self._solve_each(costs, size, whole=whole).reshape(self._shape)

    def sweep(self, cost: ArrayLike, slope: ArrayLike, lambdas: ArrayLike) -> Mask:
        """Labels (L, ...) for `cost + lambda * slope` at each of L `lambdas`, in the order given.

        `slope` is a number, or has the shape of `cost`. Where it is never negative, a larger
        lambda gives a subset of the true nodes. Sorted lambdas reuse the most flow.
        """
        cost = _numbers("cost", cost, self._shape)
        slope = _numbers("slope", slope, self._shape if np.ndim(slope) else ())
        lambdas = _numbers("lambdas", lambdas, (np.size(lambdas),))
        whole = _is_whole(cost) and _is_whole(slope) and _is_whole(lambdas)
        reach = _total("lambdas", np.abs(lambdas, dtype=np.float64).max(initial=0))
        rate = _total("slope", np.abs(slope, dtype=np.float64)) * (1 if slope.ndim else cost.size)
        size = _total("cost", np.abs(cost, dtype=np.float64)) + reach * rate
        dtype = self._number_type(size, whole=whole)
        costs = np.empty((len(lambdas), cost.size), dtype)
        np.multiply(lambdas.astype(dtype)[:, None], slope.astype(dtype).ravel(), out=costs)
        costs += cost.astype(dtype).ravel()
        return self._solve_each(costs, size, whole=whole).reshape(len(lambdas), *self._shape)

    def min_marginals(self, nodes: ArrayLike) -> Array:
        """How far the lowest energy rises when a node must take its other label, for each node.

        `nodes` holds flat indices, and the result has its shape. The energy is that of the last
        solve. The result is int64 if all of its terms were integers, else float64.
        """
        if self._solved is None or self._net is None:
            raise ValueError("min_marginals needs a solve first")
        cost, labels, whole = self._solved
        indices = _indices("nodes", nodes, len(cost))
        flat = indices.ravel()
        inner = (flat + self._start).astype(np.uint32)
        pull = _PULL[cost.dtype.kind]
        rises = np.zeros(len(flat), cost.dtype)
        if len(flat):
            maxflow.flip_each(self._net, inner, np.where(labels[flat], -pull, pull), rises)
        rises += np.abs(cost[flat] - self._net.applied[inner])  # the part that was clipped off
        return rises.astype(np.int64 if whole else np.float64).reshape(indices.shape)

    def _number_type(self, cost_sum: float, *, whole: bool) -> type[np.generic]:
        """float64 wherever it will do, so that most programs compile one set of kernels."""
        size = cost_sum + 2 * self._weight_sum
        kind = "i" if whole and self._whole_weights else "f"
        if not size < _LARGEST[kind]:
            raise ValueError(
                f"the costs and twice the weights sum to {size:.3g}, which could overflow; "
                f"scale them to below {_LARGEST[kind]:.3g}"
            )
        return np.int64 if kind == "i" and size > _EXACT_IN_FLOATS else np.float64

    def _solve_each(self, costs: Array, size: float, *, whole: bool) -> Mask:
        whole = whole and self._whole_weights
        labels = np.empty(costs.shape, np.bool_)
        if not len(costs):
            return labels
        if (
            self._net is None
            or self._solved is None
            or self._net.excess.dtype != costs.dtype
            or (whole and not self._solved[2])  # a fractional flow would spoil exactness
            or self._largest_cost_sum > _STALE_FLOW * size
        ):
            self._net = self._build(*(np.asarray(w, costs.dtype, order="C") for w in self._weights))
            self._largest_cost_sum = 0.0
        self._largest_cost_sum = max(self._largest_cost_sum, size)
        if costs.size:
            maxflow.solve_each(self._net, costs, self._start, labels)
        self._solved = costs[-1], labels[-1].copy(), whole
        return labels


class GridCut(_Cut):
    """Cuts of an (H, W) grid of pixels, each linked to its four neighbours.

    `right` (H, W - 1) and `down` (H - 1, W) are the weights of the edges, none negative.
    An instance is for one thread at a time.
    """

    def __init__(self, right: ArrayLike, down: ArrayLike) -> None:
        right, down = _numbers("right", right), _numbers("down", down)
        if right.ndim != 2 or down.ndim != 2:
            raise ValueError(f"right and down must be 2-D, got {right.shape} and {down.shape}")
        height, width = right.shape[0], down.shape[1]
        if right.shape[1] != max(width - 1, 0) or down.shape[0] != max(height - 1, 0):
            raise ValueError(
                f"right must be (H, W - 1) and down (H - 1, W), got {right.shape} and {down.shape}"
            )
        _check_size(4 * (height + 2) * width)
        super().__init__((height, width), width, right=right.copy(), down=down.copy())

    def _build(self, *weights: Array) -> maxflow.Network:
        return grid_network(*weights)


class GraphCut(_Cut):
    """Cuts of an undirected graph: `edges` (E, 2) of node indices, `weights` (E,), none negative.

    Repeated edges add up, and loops count for nothing. An instance is for one thread at a time.
    """

    def __init__(self, node_count: int, edges: ArrayLike, weights: ArrayLike) -> None:
        if not isinstance(node_count, int | np.integer) or node_count < 0:
            raise ValueError(f"node_count must be a whole number, 0 or more, got {node_count!r}")
        edges = _indices("edges", edges, node_count)
        if edges.shape == (0,):
            edges = edges.reshape(0, 2)
        if edges.ndim != 2 or edges.shape[1] != 2:
            raise ValueError(f"edges must be (E, 2), got {edges.shape}")
        _check_size(max(edges.size, node_count))
        self._edges = edges
        weights = _numbers("weights", weights, (len(edges),))
        super().__init__((int(node_count),), 0, weights=weights.copy())

    def _build(self, *weights: Array) -> maxflow.Network:
        return graph_network(self._shape[0], self._edges, *weights)


def grid_cut(cost: ArrayLike, right: ArrayLike, down: ArrayLike) -> Mask:
    """The (H, W) mask that minimises `cost` over its true pixels plus the weights of its outline.

    `right` (H, W - 1) and `down` (H - 1, W) are paid where the two neighbours differ. Exact for
    integers; floats are summed in float64. Of several best masks, it is the smallest.
    """
    return GridCut(right, down).solve(cost)


def graph_cut(cost: ArrayLike, edges: ArrayLike, weights: ArrayLike) -> Mask:
    """Like `grid_cut`, for `cost` (N,) on a graph of `edges` (E, 2) with `weights` (E,)."""
    return GraphCut(np.size(cost), edges, weights).solve(cost)


def _numbers(name: str, values: ArrayLike, shape: tuple[int, ...] | None = None) -> Array:
    array = np.asarray(values)
    if array.dtype.kind not in "biuf" or array.itemsize > 8:
        raise ValueError(f"{name} must be integers or floats of up to 64 bits, got {array.dtype}")
    if shape is not None and array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, got {array.shape}")
    return array


def _indices(name: str, values: ArrayLike, count: int) -> Array:
    array = np.asarray(values)
    if array.size and array.dtype.kind not in "iu":
        raise ValueError(f"{name} must be integers, got {array.dtype}")
    if array.size and not 0 <= array.min() <= array.max() < count:
        raise ValueError(
            f"{name} must be from 0 to {count - 1}, got {array.min()} to {array.max()}"
        )
    return array.astype(np.uint32, order="C")


def _is_whole(values: Array) -> bool:
    return values.dtype.kind != "f" or not values.size


def _total(name: str, values: Any) -> float:
    with np.errstate(over="ignore", invalid="ignore"):
        total = float(values.sum(dtype=np.float64))
    if not math.isfinite(total):
        raise ValueError(f"{name} must be finite, and have a finite sum")
    return total


def _check_size(arcs: int) -> None:
    if arcs > _MOST_ARCS:
        raise ValueError(f"the graph is too large: it needs {arcs} arcs, and {_MOST_ARCS} fit")
