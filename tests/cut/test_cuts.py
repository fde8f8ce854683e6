import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import coo_array
from scipy.sparse.csgraph import maximum_flow

from kinmask.cut import GraphCut, GridCut, graph_cut, grid_cut


def grid_edges(right, down):
    index = np.arange(right.shape[0] * down.shape[1]).reshape(right.shape[0], down.shape[1])
    tails = np.concatenate([index[:, :-1].ravel(), index[:-1].ravel()])
    heads = np.concatenate([index[:, 1:].ravel(), index[1:].ravel()])
    return np.stack([tails, heads], 1), np.concatenate([right.ravel(), down.ravel()])


def energies(labels, cost, edges, weights):
    return labels @ cost.ravel() + (labels[..., edges[:, 0]] != labels[..., edges[:, 1]]) @ weights


def brute_force(cost, edges, weights):
    """The smallest best labelling, and each node's min-marginal."""
    every = (np.arange(2**cost.size)[:, None] >> np.arange(cost.size) & 1).astype(bool)
    energy = energies(every, cost, edges, weights)
    best = every[energy == energy.min()].all(0)
    rises = [energy[every[:, n] != best[n]].min() - energy.min() for n in range(cost.size)]
    return best, np.array(rises)


def random_grid(rng, height, width, weight=6):
    return (
        rng.integers(-9, 10, (height, width)),
        rng.integers(0, weight, (height, width - 1)),
        rng.integers(0, weight, (height - 1, width)),
    )


@st.composite
def small_graphs(draw):
    nodes = draw(st.integers(1, 8))
    node = st.integers(0, nodes - 1)
    edges = draw(st.lists(st.tuples(node, node, st.integers(0, 9)), max_size=20))
    cost = st.lists(st.integers(-30, 30), min_size=nodes, max_size=nodes)
    table = np.array(edges, np.int64).reshape(-1, 3)
    return np.array(draw(st.lists(cost, min_size=1, max_size=3))), table[:, :2], table[:, 2]


@settings(max_examples=200, deadline=None, derandomize=True)
@given(small_graphs())
def test_graphs_with_loops_and_repeats_equal_brute_force_solve_after_solve(graph):
    costs, edges, weights = graph
    cut = GraphCut(costs.shape[1], edges, weights)
    for cost in costs:
        best, rises = brute_force(cost, edges, weights)
        assert np.array_equal(cut.solve(cost), best)
        assert np.array_equal(cut.min_marginals(np.arange(len(cost))), rises)


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (2, 2), (2, 5), (5, 2), (3, 4)])
def test_grids_equal_brute_force(shape):
    rng = np.random.default_rng(shape)
    for _ in range(30):
        cost, right, down = random_grid(rng, *shape)
        best, rises = brute_force(cost, *grid_edges(right, down))
        cut = GridCut(right, down)
        assert np.array_equal(cut.solve(cost).ravel(), best)
        assert np.array_equal(cut.min_marginals(np.arange(cost.size)), rises)


@pytest.mark.parametrize("weight", [3, 12, 60])
def test_larger_grids_reach_the_flow_that_scipy_finds(weight):
    cost, right, down = random_grid(np.random.default_rng(weight), 45, 60, weight)
    cost[10:30, 15:40] -= 4
    edges, weights = grid_edges(right, down)
    flat, nodes, source = cost.ravel(), np.arange(cost.size), cost.size
    tails = np.concatenate([*edges.T, np.where(flat < 0, source, nodes)])
    heads = np.concatenate([*edges.T[::-1], np.where(flat < 0, nodes, source + 1)])
    capacity = np.concatenate([weights, weights, abs(flat)]).astype(np.int32)
    graph = coo_array((capacity, (tails, heads)), (source + 2,) * 2).tocsr()
    lowest = maximum_flow(graph, source, source + 1).flow_value + flat[flat < 0].sum()
    mask = grid_cut(cost, right, down).ravel()
    assert energies(mask, cost, edges, weights) == lowest
    assert np.array_equal(graph_cut(flat, edges, weights), mask)
    scaled = grid_cut(cost / 7, right / 7, down / 7).ravel()
    assert energies(scaled, cost, edges, weights) == lowest


@pytest.mark.parametrize("scale", [1, 0.37])
def test_min_marginals_equal_solving_again_from_scratch(scale):
    rng = np.random.default_rng(0)
    cost, right, down = (scale * part for part in random_grid(rng, 20, 25, 12))
    cost[3, 4] = -10_000
    terms = cost, *grid_edges(right, down)
    cut = GridCut(right, down)
    mask = cut.solve(cost).ravel()
    nodes = np.append(rng.integers(0, cost.size, 150), 3 * 25 + 4)
    for node, rise in zip(nodes, cut.min_marginals(nodes), strict=True):
        forced = cost.copy()
        forced.flat[node] = 10**6 if mask[node] else -(10**6)
        other = grid_cut(forced, right, down).ravel()
        assert rise == pytest.approx(energies(other, *terms) - energies(mask, *terms), abs=1e-8)


@pytest.mark.parametrize("lambdas", [np.arange(-6, 7), np.linspace(4, -4, 33)])
def test_sweeps_nest_and_equal_single_cuts(lambdas):
    rng = np.random.default_rng(1)
    cost, right, down = random_grid(rng, 20, 25)
    slope = rng.integers(0, 3, cost.shape)
    masks = GridCut(right, down).sweep(cost, slope, lambdas)
    for mask, value in zip(masks, lambdas, strict=True):
        assert np.array_equal(mask, grid_cut(cost + value * slope, right, down))
    rising = masks[np.argsort(lambdas)]
    assert (rising[1:] <= rising[:-1]).all()
    assert rising[0].sum() > rising[-1].sum()


def test_integers_beyond_float_precision_are_exact():
    rng = np.random.default_rng(2)
    for _ in range(20):
        edges = rng.integers(0, 6, (8, 2))
        cost = rng.integers(-2, 3, 6) * 2**56 + rng.integers(-3, 4, 6)
        weights = rng.integers(0, 2, 8) * 2**56 + rng.integers(0, 3, 8)
        best, rises = brute_force(cost, edges, weights)
        cut = GraphCut(6, edges, weights)
        cut.solve(cost / 3)
        assert np.array_equal(cut.solve(cost), best)
        assert np.array_equal(cut.min_marginals(np.arange(6)), rises)


@pytest.mark.parametrize("hard", [1e9, 1e30, 1e200])
def test_hard_seeds_and_links_come_and_go_without_drowning_small_terms(hard):
    rng = np.random.default_rng(3)
    cost, right, down = (part + rng.random(part.shape) for part in random_grid(rng, 15, 15))
    links = rng.random(right.shape) < 0.1
    cut = GridCut(np.where(links, hard, right / 1000), down / 1000)
    for round_ in range(6):
        seeds = np.zeros(cost.shape)
        seeds[:, rng.integers(15)] = rng.integers(-1, 2, 15) * (round_ % 3 < 2)
        expected = grid_cut(cost + 1e5 * seeds, np.where(links, 1e5, right), down)
        assert np.array_equal(cut.solve(cost / 1000 + hard * seeds), expected)


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.float16, np.float32, ">f8"])
def test_types_and_layouts_agree_and_inputs_are_kept(dtype):
    parts = random_grid(np.random.default_rng(4), 9, 7)
    given_parts = [np.asfortranarray(part.astype(dtype)) for part in parts]
    assert np.array_equal(grid_cut(*given_parts), grid_cut(*parts))
    assert all(map(np.array_equal, given_parts, parts))


def test_empty_problems():
    assert grid_cut(np.zeros((0, 0)), np.zeros((0, 0)), np.zeros((0, 0))).shape == (0, 0)
    assert grid_cut(np.zeros((0, 3)), np.zeros((0, 2)), np.zeros((0, 3))).shape == (0, 3)
    assert grid_cut(np.zeros((3, 0)), np.zeros((3, 0)), np.zeros((2, 0))).shape == (3, 0)
    assert graph_cut([], [], []).shape == (0,)
    assert graph_cut([-1e-30, 0, 2], [], []).tolist() == [True, False, False]
    assert GraphCut(2, [[0, 1]], [1]).sweep([1, 2], 1, []).shape == (0, 2)


def solved():
    cut = GraphCut(2, [[0, 1]], [1])
    cut.solve([1, -1])
    return cut


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: graph_cut([np.nan, 0], [[0, 1]], [1]), "cost must be finite"),
        (lambda: graph_cut([np.inf, -np.inf], [[0, 1]], [1]), "cost must be finite"),
        (lambda: graph_cut([0, 0], [[0, 1]], [np.nan]), "weights must be finite"),
        (lambda: graph_cut([0, 0], [[0, 1]], [np.inf]), "weights must be finite"),
        (lambda: graph_cut([0, 0], [[0, 1]], [-1]), "negative"),
        (lambda: graph_cut([0, 0], [[0, 2]], [1]), "from 0 to 1"),
        (lambda: graph_cut([0, 0], [[-1, 0]], [1]), "from 0 to 1"),
        (lambda: graph_cut([0, 0], [[0.0, 1.0]], [1]), "integers"),
        (lambda: graph_cut([0, 0], [0, 1], [1]), r"\(E, 2\)"),
        (lambda: graph_cut([0, 0], [[0, 1]], [1, 1]), "shape"),
        (lambda: graph_cut([1j, 0], [[0, 1]], [1]), "integers or floats"),
        (lambda: graph_cut([2**70, 0], [[0, 1]], [1]), "integers or floats"),
        (lambda: graph_cut([-(2**63), 0], [[0, 1]], [1]), "overflow"),
        (lambda: graph_cut([0, 0], [[0, 1]], np.array([2**63], np.uint64)), "overflow"),
        (lambda: graph_cut([1e308, 1e308], [[0, 1]], [1]), "overflow"),
        (lambda: GraphCut(-1, [], []), "node_count"),
        (lambda: GraphCut(2**40, [], []), "too large"),
        (lambda: grid_cut(np.ones((2, 2)), np.ones((2, 2)), np.ones((1, 2))), "right must be"),
        (lambda: grid_cut(np.ones((3, 2)), np.ones((2, 1)), np.ones((1, 2))), "shape"),
        (lambda: grid_cut(np.ones((2, 2)), np.ones((2, 1)), -np.ones((1, 2))), "negative"),
        (lambda: grid_cut(np.ones(2), np.ones(1), np.ones(0)), "2-D"),
        (lambda: solved().sweep([0, 0], 2**40, [2**40]), "overflow"),
        (lambda: solved().sweep([0, 0], 1, [0, np.nan]), "lambdas must be finite"),
        (lambda: solved().min_marginals([2]), "from 0 to 1"),
        (lambda: GraphCut(1, [], []).min_marginals([0]), "solve first"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("seed", range(5))
def test_any_mix_of_solves_sweeps_and_min_marginals_equals_fresh_cuts(seed):
    rng = np.random.default_rng(seed)
    cost, right, down = random_grid(rng, 12, 14, 8)
    for cut in GridCut(right, down), GraphCut(cost.size, *grid_edges(right, down)):
        shape = cost.shape if isinstance(cut, GridCut) else -1
        for _ in range(25):
            cost = cost + rng.integers(*rng.choice([(0, 3), (-2, 1), (-3, 4)]), cost.shape)
            fresh = GridCut(right, down)
            expected = fresh.solve(cost).reshape(shape)
            if rng.random() < 0.5:
                assert np.array_equal(cut.solve(cost.reshape(shape)), expected)
            else:
                assert np.array_equal(cut.sweep(cost.reshape(shape), 1, [-2, 0])[1], expected)
            nodes = rng.integers(0, cost.size, rng.integers(0, 20))
            assert np.array_equal(cut.min_marginals(nodes), fresh.min_marginals(nodes))
