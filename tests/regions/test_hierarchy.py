import cv2
import numpy as np
import pytest

from kinmask.regions.graph import region_graph
from kinmask.regions.hierarchy import build_hierarchy
from kinmask.regions.merging import merge_regions
from kinmask.regions.watershed import watershed


def terrain(seed, shape=(24, 31)):
    return cv2.GaussianBlur(np.random.default_rng(seed).random(shape, np.float32), (3, 3), 0)


def touching(labels):
    """(label, label, pixel, pixel) for each pair of neighbours that differ."""
    for y, x in np.ndindex(labels.shape):
        for other in ((y, x + 1), (y + 1, x)):
            inside = other[0] < len(labels) and other[1] < labels.shape[1]
            if inside and labels[y, x] != labels[other]:
                yield *sorted((labels[y, x], labels[other])), (y, x), other


@pytest.mark.parametrize("seed", range(4))
def test_each_basin_is_connected_and_holds_one_minimum(seed):
    ground = terrain(seed)
    labels = watershed(ground)
    minima = ground == cv2.erode(ground, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
    assert sorted(labels[minima]) == list(range(labels.max() + 1))
    for label in range(labels.max() + 1):
        assert cv2.connectedComponents((labels == label).view(np.uint8), connectivity=4)[0] == 2


@pytest.mark.parametrize("shape", [(24, 31), (1, 40), (40, 1)])
def test_graph_agrees_with_counting_pixels(shape):
    ground = terrain(0, shape)
    labels = watershed(ground)
    graph = region_graph(labels, ground[None])
    arcs = {}
    for a, b, first, second in touching(labels):
        arcs.setdefault((a, b), []).append(max(ground[first], ground[second]))
    assert graph.edges.tolist() == [list(pair) for pair in sorted(arcs)]
    assert graph.lengths.tolist() == [len(arcs[pair]) for pair in sorted(arcs)]
    assert graph.strengths == pytest.approx([np.mean(arcs[pair]) for pair in sorted(arcs)])
    for label in range(len(graph)):
        y, x = np.nonzero(labels == label)
        assert graph.boxes[label].tolist() == [x.min(), y.min(), x.max() + 1, y.max() + 1]
        assert graph.centroids[label] == pytest.approx([x.mean() + 0.5, y.mean() + 0.5])
        assert graph.areas[label] == len(x)


@pytest.mark.parametrize("channel", range(8))
def test_an_arc_reads_the_channel_of_its_own_orientation(channel):
    y, x = np.indices((41, 41)) - 20.25
    angle = channel * np.pi / 8
    labels = (x * np.cos(angle) + y * np.sin(angle) > 0).astype(int)
    contours = np.arange(8, dtype=np.float32)[:, None, None] * np.ones((41, 41), np.float32)
    assert region_graph(labels, contours).strengths.tolist() == [channel]


@pytest.mark.parametrize("small", [0, 30])
@pytest.mark.parametrize("seed", range(4))
def test_merging_agrees_with_the_naive_greedy_method(seed, small):
    ground = terrain(seed)
    graph = region_graph(watershed(ground), ground[None])
    strengths = np.random.default_rng(seed).random(len(graph.edges))
    children, heights = merge_regions(graph, strengths, small)
    owner, highest = np.arange(len(graph)), 0
    for step in range(len(graph) - 1):
        ends, costs = np.sort(owner[graph.edges], axis=1), {}
        for a, b in {tuple(pair) for pair in ends.tolist() if pair[0] != pair[1]}:
            shared = (ends == (a, b)).all(axis=1)
            area = float(min(graph.areas[owner == a].sum(), graph.areas[owner == b].sum()))
            mean = np.average(strengths[shared], weights=graph.lengths[shared])
            costs[a, b] = mean * np.sqrt(area / (area + small))
        pair = min(costs, key=costs.get)
        highest = max(highest, costs[pair])
        assert tuple(sorted(children[step])) == pair
        assert heights[step] == pytest.approx(highest)
        owner[np.isin(owner, pair)] = len(graph) + step


@pytest.mark.parametrize("superpixels", [1, 2, 25, 10_000])
def test_levels_nest_and_the_ucm_outlines_them(superpixels):
    hierarchy = build_hierarchy(terrain(1), superpixels=superpixels)
    count = len(hierarchy.graph)
    assert count == min(superpixels, watershed(terrain(1)).max() + 1)
    members = hierarchy.members()
    assert (members[:count] == np.eye(count)).all()
    assert (members[count:] == members[hierarchy.children].sum(axis=1)).all()
    for threshold in [-1, *hierarchy.heights[::7]]:
        outline = np.zeros((24, 31), bool)
        for *_, first, second in touching(hierarchy.segments(threshold)):
            outline[first] = outline[second] = True
        assert ((hierarchy.ucm() > max(threshold, 0)) == outline).all()


def test_fewer_superpixels_are_a_level_of_the_same_tree():
    fine, coarse = (build_hierarchy(terrain(2), superpixels=count) for count in (60, 9))
    assert (fine.owners(9)[fine.graph.labels] == coarse.graph.labels).all()


def test_a_flat_map_is_one_region():
    assert len(build_hierarchy(np.full((9, 7), 0.3)).graph) == 1


@pytest.mark.parametrize(
    "contours", [np.zeros(5), np.zeros((5, 5, 8)), np.full((4, 4), np.nan), -np.ones((4, 4))]
)
def test_bad_contours_are_refused(contours):
    with pytest.raises(ValueError, match="contours must be"):
        build_hierarchy(contours)
