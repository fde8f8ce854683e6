"""Covering and ABO of the `paper` preset, with its shipped bank, on VOC's validation photos.

python -m benchmarks.paper_proposals
"""

import numpy as np

from benchmarks.common import print_table
from kinmask.evaluation import metrics
from kinmask.formats.datasets import read_dataset
from kinmask.photo import load_photo
from kinmask.proposals import paper
from training.data import DATA
from training.scenes import cached_scene

COUNTS = (10, 100, 500, 1000, 1450)


def main() -> None:
    method = paper.method()
    best, areas, counts = [], [], []
    for sample in read_dataset(DATA / "voc", split="val"):
        truth = sample.truth()
        proposals = method.propose_in(load_photo(sample.photo), cached_scene(sample))
        ious = metrics.overlaps(proposals.masks, truth.objects, truth.void)
        best.append(metrics.best_within(ious, COUNTS))
        areas.append([each.area for each in truth.objects])
        counts.append(len(proposals))
    rows = []
    for place, count in enumerate(COUNTS):
        pooled = np.concatenate([each[place] for each in best])
        coverings = [metrics.covering(b[place], a) for b, a in zip(best, areas, strict=True)]
        scores = (
            np.mean(coverings),
            np.std(coverings) / np.sqrt(len(coverings)),
            metrics.average_best_overlap(pooled),
            metrics.recall(pooled),
            metrics.average_recall(pooled),
        )
        rows.append([count, round(np.minimum(counts, count).mean()), *(100 * np.array(scores))])
    print_table(["At most", "Masks", "Covering", "Its error", "ABO", "Recall at 0.5", "AR"], rows)


if __name__ == "__main__":
    main()
