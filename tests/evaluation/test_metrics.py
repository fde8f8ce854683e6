import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from kinmask.evaluation import metrics
from kinmask.masks import RLE

ROWS, COLUMNS = np.indices((40, 60))


def scene(rng):
    """Masks that are rough copies of discs, and the discs."""
    discs = rng.uniform([0, 0, 4], [40, 60, 14], (rng.integers(1, 5), 3))
    guesses = discs[rng.integers(len(discs), size=12)] + rng.normal(0, 2, (12, 3))
    return [[np.hypot(ROWS - y, COLUMNS - x) < r for y, x, r in each] for each in (guesses, discs)]


def encoded(masks):
    return [RLE.from_dense(mask) for mask in masks]


@pytest.mark.parametrize("seed", range(10))
def test_against_dense_counting(seed):
    rng = np.random.default_rng(seed)
    masks, objects = scene(rng)
    valid = rng.random(ROWS.shape) < 0.9
    objects = [each & valid for each in objects]
    naive = np.array(
        [[(m & o)[valid].sum() / (m | o)[valid].sum() for o in objects] for m in masks]
    )
    ious = metrics.overlaps(encoded(masks), encoded(objects), RLE.from_dense(~valid))
    assert ious == pytest.approx(naive)
    within = metrics.best_within(ious, [0, 3, 99])
    assert within == pytest.approx(np.array([0 * naive[0], naive[:3].max(0), naive.max(0)]))
    assert metrics.jaccard(masks[0], objects[0], ~valid) == pytest.approx(naive[0, 0])
    accuracy = metrics.pixel_accuracy(masks[0], objects[0], ~valid)
    assert accuracy == pytest.approx((masks[0] == objects[0])[valid].mean())


def test_summaries():
    best = [1.0, 0.5, 0.0]
    assert metrics.covering(best, [6, 2, 2]) == pytest.approx(0.7)
    assert metrics.average_best_overlap(best) == 0.5
    assert metrics.recall(best) == pytest.approx(2 / 3)
    assert metrics.average_recall(best) == pytest.approx(11 / 30)
    assert metrics.best_overlaps([], encoded([ROWS > 5])).tolist() == [0]


def coco_of(photos, scores):
    annotations = [
        {"image_id": index, "segmentation": mask.to_coco(), "area": mask.area, "score": score}
        for index, masks in enumerate(photos)
        for mask, score in zip(masks, scores[index], strict=False)
    ]
    coco = COCO()
    coco.dataset = {
        "images": [{"id": index, "height": 40, "width": 60} for index in range(len(photos))],
        "categories": [{"id": 1}],
        "annotations": [
            each | {"id": number, "category_id": 1, "iscrowd": 0}
            for number, each in enumerate(annotations, 1)
        ],
    }
    coco.createIndex()
    return coco


@pytest.mark.parametrize("seed", range(5))
def test_average_precision_equals_cocoeval(seed):
    rng = np.random.default_rng(seed)
    masks, objects = zip(*(map(encoded, scene(rng)) for _ in range(8)), strict=True)
    scores = rng.random((8, 12)).round(1)  # with ties
    theirs = COCOeval(coco_of(objects, scores), coco_of(masks, scores), "segm")
    theirs.evaluate()
    theirs.accumulate()
    theirs.summarize()
    ious = [metrics.overlaps(*pair) for pair in zip(masks, objects, strict=True)]
    ours = [metrics.mask_ap(scores, ious, threshold) for threshold in (0.5, 0.75)]
    assert ours == pytest.approx(theirs.stats[1:3]) and 0 < ours[0] < 1
