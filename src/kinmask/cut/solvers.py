"""The cuts as they are called: checks, the choice of number type, and the state between solves."""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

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


class _State(NamedTuple):
    """What a solve leaves for the next one."""

    net: maxflow.Network
    peaks: Array
    cost: Array
    whole: bool


class _Cut(ABC):
    """A graph with fixed edge weights, cut for one set of costs after another."""

    def __init__(self, shape: tuple[int, ...], start: int, **weights: Array) -> None:
        self._shape, self._start = shape, start
        self._whole_weights = all(map(_is_whole, weights.values()))
        self._weights: list[Array] = []
        self._weight_sum = 0.0
        for name, values in weights.items():
            copy, size = _measured_copy(name, values, signed=False)
            self._weights.append(copy)
            self._weight_sum += size
        self._number_type(0.0, whole=True)
        self._state: _State | None = None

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
        cost, size = _measured_copy("cost", cost)
        costs = cost.astype(self._number_type(size, whole=whole), copy=False).reshape(1, cost.size)
        return self._solve_each(costs, whole=whole).reshape(self._shape)

    def sweep(self, cost: ArrayLike, slope: ArrayLike, lambdas: ArrayLike) -> Mask:
        """Labels (L, ...) for `cost + lambda * slope` at each of L `lambdas`, in the order given.

        `slope` is a number, or has the shape of `cost`. Where it is never negative, a larger
        lambda gives a subset of the true nodes. Rising lambdas are then the fastest order.
        """
        cost = _numbers("cost", cost, self._shape)
        slope = _numbers("slope", slope, self._shape if np.ndim(slope) else ())
        lambdas = _numbers("lambdas", lambdas, (np.size(lambdas),))
        whole = _is_whole(cost) and _is_whole(slope) and _is_whole(lambdas)
        cost, size = _measured_copy("cost", cost)
        slope, rate = _measured_copy("slope", np.full(self._shape, slope))
        lambdas, _ = _measured_copy("lambdas", lambdas)
        reach = max((abs(float(value)) for value in lambdas.tolist()), default=0.0)
        dtype = self._number_type(size + reach * rate, whole=whole)
        costs = np.outer(lambdas.astype(dtype), slope.astype(dtype, copy=False))
        costs += cost.astype(dtype, copy=False).ravel()
        return self._solve_each(costs, whole=whole).reshape(len(lambdas), *self._shape)

    def min_marginals(self, nodes: ArrayLike) -> Array:
        """How far the lowest energy rises when a node must take its other label, for each node.

        `nodes` holds flat indices, and the result has its shape. The energy is that of the last
        solve. The result is int64 if all of its terms were integers, else float64.
        """
        if self._state is None:
            raise ValueError("min_marginals needs a solve first")
        net, _, cost, whole = self._state
        indices = _indices("nodes", nodes, len(cost))
        inner = indices.ravel() + np.uint32(self._start)
        pull = _PULL[cost.dtype.kind]
        rises = np.zeros(len(inner), cost.dtype)
        if len(inner):
            pulls = np.where(net.side[inner] > 0, -pull, pull)
            maxflow.flip_each(net, self._start, inner, pulls, rises)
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

    def _solve_each(self, costs: Array, *, whole: bool) -> Mask:
        whole = whole and self._whole_weights
        labels = np.empty(costs.shape, np.bool_)
        if not len(costs):
            return labels
        state = self._state
        if state is None or (state.whole, state.cost.dtype) != (whole, costs.dtype):
            net = self._build(
                *(weights.astype(costs.dtype, copy=False) for weights in self._weights)
            )
            state = _State(net, np.zeros(0 if whole else costs.shape[1]), costs[0, :0], whole)
        if costs.size:
            maxflow.solve_each(state.net, self._start, costs, state.cost, state.peaks, labels)
        self._state = _State(state.net, state.peaks, costs[-1], whole)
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
        super().__init__((height, width), width, right=right, down=down)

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
        super().__init__((int(node_count),), 0, weights=weights)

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


def _measured_copy(name: str, values: Array, *, signed: bool = True) -> tuple[Array, float]:
    """A copy, as float64 unless that could round an integer, and a bound on its sum of sizes."""
    copy = values.astype(np.float64, order="C")
    low, high = float(values.min(initial=0)), float(values.max(initial=0))
    if not math.isfinite(low) or not math.isfinite(high):
        raise ValueError(f"{name} must be finite, got values from {low} to {high}")
    if low < 0 and not signed:
        raise ValueError(f"{name} must not be negative, got {low}")
    size = max(-low, high) * values.size
    if size > _EXACT_IN_FLOATS / 8:  # now it matters that the bound is tight
        with np.errstate(over="ignore"):
            size = float(np.abs(copy).sum())
    return values.copy() if size > _EXACT_IN_FLOATS and _is_whole(values) else copy, size


def _check_size(arcs: int) -> None:
    if arcs > _MOST_ARCS:
        raise ValueError(f"the graph is too large: it needs {arcs} arcs, and {_MOST_ARCS} fit")
