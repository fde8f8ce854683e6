import cv2
import numpy as np
import pytest

from kinmask.regions import bitsets
from kinmask.regions.hierarchy import build_hierarchy


@pytest.fixture(scope="module", params=[5, 64, 150])
def case(request):
    random = np.random.default_rng(request.param)
    graph = build_hierarchy(random.random((40, 50)), superpixels=request.param).graph
    members = random.random((30, len(graph))) < random.random((30, 1))
    members[0], members[1], members[2] = False, True, members[3]
    return graph, members, bitsets.pack(members), members[:, graph.labels]


def dense_ious(masks):
    return np.array([[(a & b).sum() / max((a | b).sum(), 1) for b in masks] for a in masks])


def test_packing_loses_nothing(case):
    graph, members, bits, _ = case
    assert (bitsets.unpack(bits, len(graph)) == members).all()
    rows = members.tolist()
    expected = [index for index, row in enumerate(rows) if any(row) and row not in rows[:index]]
    assert bitsets.distinct(bits).tolist() == expected


def test_overlaps_agree_with_pixels(case):
    graph, _, bits, masks = case
    assert bitsets.overlaps(bits, graph.areas) == pytest.approx(dense_ious(masks))


def test_measures_agree_with_pixels(case):
    graph, members, bits, masks = case
    found = bitsets.measure(bits, graph, graph.strengths)
    for index, mask in enumerate(masks):
        x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
        assert found.boxes[index].tolist() == [x, y, x + width, y + height]
        assert found.areas[index] == mask.sum()
        perimeter = np.diff(mask, axis=0).sum() + np.diff(mask, axis=1).sum()
        assert found.perimeters[index] == perimeter
        outline = np.diff(members[index, graph.edges])[:, 0]
        total = graph.lengths[outline] @ graph.strengths[outline]
        assert found.outlines[index, 0] == pytest.approx(total / max(perimeter, 1), rel=1e-4)


def test_crumbs_are_dropped(case):
    graph, members, _, masks = case
    for mask, kept in zip(masks, bitsets.main_components(members, graph, 0.25), strict=True):
        pieces = cv2.connectedComponents(mask.astype(np.uint8), connectivity=4)[1]
        sizes = np.bincount(pieces[mask], minlength=1)
        assert (kept[graph.labels] == mask & (sizes >= 0.25 * sizes.max())[pieces]).all()


@pytest.mark.parametrize("penalty", [0, 0.7])
def test_diverse_order_agrees_with_the_naive_greedy_method(case, penalty):
    graph, members, bits, masks = case
    scores, ious = np.random.default_rng(0).random(len(bits)), dense_ious(masks)
    expected, values = [], []
    while True:
        nearest = ious[expected].max(axis=0, initial=0)
        worth = np.where(nearest < 0.8123, scores * (1 - penalty * nearest**2), -1)
        worth[~members.any(axis=1)] = -1
        if worth.max() < 0:
            break
        expected.append(worth.argmax())
        values.append(worth.max())
    for top in (3, 100):
        order, found = bitsets.diverse_order(
            bits, graph.areas, scores, top=top, penalty=penalty, duplicate=0.8123
        )
        assert order.tolist() == expected[:top]
        assert found == pytest.approx(values[:top], abs=1e-5)
