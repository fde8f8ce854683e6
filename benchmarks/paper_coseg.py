"""The `paper` preset of cosegmentation against the published figures, and against GrabCut's time.

    python -m benchmarks.paper_coseg caltech | all_pairs | icoseg | dsp | speed

Pair results are kept under $KINMASK_WORK/paper-tables; delete it after changing the method.
"""

import argparse
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from benchmarks.common import grabcut_seconds, print_table, run_kinmask
from benchmarks.partner_table import (
    SHORTLISTS,
    GroupScores,
    gain,
    read_groups,
    score_groups,
    table_rows,
)
from kinmask.coseg import paper
from kinmask.coseg.dsp import dsp_match
from kinmask.masks import iou, resize_mask
from kinmask.photo import load_photo
from training.data import DATA, WORK

CALTECH = DATA / "caltech" / "val"
CACHE = WORK / "paper-tables"
COLUMNS = ("single", "random", "nearest", "learned", "best of five", "upper bound")
HEADER = ("Single", "Random", "GIST", "Learned", "Best of five", "Upper bound")
TABLE_3 = {
    "brain": (73.31, 72.43, 72.54, 75.73, 76.09, 76.22),
    "cougar_face": (58.19, 57.39, 56.51, 58.25, 58.53, 59.05),
    "crab": (61.86, 62.25, 62.11, 61.23, 62.30, 62.46),
    "dalmatian": (39.58, 39.13, 38.15, 40.23, 40.94, 41.59),
    "euphonium": (57.72, 57.25, 58.32, 59.45, 60.27, 60.28),
    "ewer": (63.87, 62.58, 63.87, 65.86, 66.18, 66.53),
    "ferry": (54.99, 55.87, 55.23, 57.64, 57.71, 58.02),
    "grand_piano": (67.21, 67.28, 67.93, 66.58, 67.01, 68.33),
    "joshua_tree": (53.04, 54.05, 54.45, 56.21, 57.12, 57.52),
    "kangaroo": (59.79, 59.26, 59.13, 60.24, 60.57, 61.81),
    "lotus": (76.71, 75.98, 78.38, 77.59, 79.51, 80.16),
    "motorbikes": (57.38, 55.86, 55.79, 57.21, 58.12, 58.59),
    "sunflower": (70.48, 70.10, 69.77, 71.29, 72.07, 73.48),
    "watch": (55.00, 56.40, 57.72, 56.11, 56.16, 58.30),
}


def caltech() -> None:
    """The first four columns of Table 3, with three random draws: about three CPU-minutes."""
    method = paper.method()
    scores = score_groups(method, CALTECH, CACHE / "caltech", draws=3, all_pairs=False)
    _print_beside_published(scores, COLUMNS[:4])
    weights = zip(method.ranker.names, method.ranker.weights, strict=True)
    print_table(["Feature", "Weight"], weights, digits=3)
    _print_gains_and_scores(scores)


def all_pairs() -> None:
    """All of Table 3, and what the shortlist loses: about 13 CPU-minutes."""
    scores = score_groups(paper.method(), CALTECH, CACHE / "caltech")
    _print_beside_published(scores, COLUMNS)
    sizes = [*SHORTLISTS, "all"]
    rows = table_rows(scores, [f"shortlist {size}" for size in sizes])
    print_table(["Shortlist", *map(str, sizes)], rows)


def icoseg() -> None:
    scores = score_groups(
        paper.method(), DATA / "icoseg", CACHE / "icoseg", draws=2, all_pairs=False
    )
    print_table(["Jaccard", *HEADER[:4]], table_rows(scores, COLUMNS[:4]))
    _print_gains_and_scores(scores)


def dsp() -> None:
    """Transfer true masks within 15 disjoint pairs of each class, at full size."""
    results = []
    for samples in read_groups(CALTECH).values():
        for query, source in zip(samples[::2], samples[1::2], strict=True):
            truth, given = query.truth().foreground(), source.truth().foreground()
            match = dsp_match(load_photo(query.photo).rgb, load_photo(source.photo).rgb)
            guesses = resize_mask(given, truth.shape), match.transfer(given)
            results.append([(iou(guess, truth), (guess == truth).mean()) for guess in guesses])
    means = zip(["Stretched, no warp", "DSP"], np.mean(results, axis=0), strict=True)
    print_table(["Transfer", "IoU", "Pixel accuracy"], [[n, *row] for n, row in means], digits=3)


def speed() -> None:
    """The whole command, against GrabCut on decoded photos; GrabCut is quickest on sunflower."""
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for run, name in enumerate(("sunflower", "sunflower", "watch", "kangaroo")):
            folder, out = CALTECH / "images" / name, Path(scratch, str(run))
            cost = run_kinmask("coseg", folder, "--preset", "paper", "--jobs", "2", "-o", out)
            if run:  # the first fills the kernel cache
                peer = [grabcut_seconds(folder, threads) for threads in (1, 2)]
                rows.append([name, cost.seconds, round(cost.peak_mb), *peer])
    print_table(["30 photos", "kinmask s", "Peak MB", "GrabCut s", "GrabCut s, 2 threads"], rows)


def _print_beside_published(scores: Mapping[str, GroupScores], columns: Sequence[str]) -> None:
    header = HEADER[: len(columns)]
    published = {**TABLE_3, "mean": np.mean([TABLE_3[name] for name in scores], axis=0)}
    rows = [
        [name, *(f"{a:.1f} ({b:.1f})" for a, b in zip(row, published[str(name)], strict=False))]
        for name, *row in table_rows(scores, columns)
    ]
    print_table(["Jaccard (published)", *header], rows)
    print_table(["Pixel accuracy", *header], table_rows(scores, columns, accuracy=True)[-1:])


def _print_gains_and_scores(scores: Mapping[str, GroupScores]) -> None:
    gains = [[name, *gain(scores, c)] for name, c in zip(HEADER[:3], COLUMNS[:3], strict=True)]
    print_table(["Learned, less", "Jaccard", "Standard error"], gains, digits=2)
    predicted = np.concatenate([each.predicted for each in scores.values()])
    true = np.concatenate([each.columns["learned"][:, 0] / 100 for each in scores.values()])
    errors = [np.abs(guess - true).mean() for guess in (predicted, np.median(true))]
    row = [predicted.mean(), true.mean(), *errors, np.corrcoef(predicted, true)[0, 1]]
    header = ["Mean score", "Mean IoU", "Mean error", "Error of the best constant", "Correlation"]
    print_table(header, [row], digits=3)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (caltech, all_pairs, icoseg, dsp, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parts[parser.parse_args().part]()
