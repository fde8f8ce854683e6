"""The analyses of the Shape Sharing paper, with an exact bank of VOC's training objects.

python -m benchmarks.shape_sharing [stages] [classes] [transfer] [sizes] [--split val50]
"""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from benchmarks.common import print_table, run_kinmask
from benchmarks.shape_variants import Trial, Variant, run
from kinmask.arrays import Array
from kinmask.evaluation import metrics
from kinmask.formats.datasets import VOC_CLASSES, read_dataset
from kinmask.proposals import paper
from training.data import DATA, WORK

Results = dict[Variant, list[dict[str, Any]]]

FOLDER = WORK / "shape-sharing"
PLOT = Path("docs/images/shape-sharing.png")
SIZES = {
    "under 1%": (0, 0.01),
    "1 to 2%": (0.01, 0.02),
    "2 to 10%": (0.02, 0.1),
    "over 10%": (0.1, 2),
}
OVERLAPS = np.arange(0.3, 0.96, 0.05)


def results_on(dataset: Path, split: str | None, variants: list[Variant]) -> Results:
    bank = FOLDER / "voc-train.npz"
    if not bank.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        options = ("--split", "train", "--preset", "paper", "--jobs", "1", "-o", bank)
        run_kinmask("bank", "build", DATA / "voc", *options)
    method = paper.method(bank=bank)
    cache = FOLDER / method.learned["bank"][:12]
    return run(read_dataset(dataset, split=split), method, [Trial.objects, *variants], cache)


def pooled(results: Results, variant: Variant, name: str = "best") -> Array:
    return np.concatenate([photo[name] for photo in results[variant]])


def coverings(results: Results, variant: Variant) -> Array:
    pairs = zip(results[variant], results[Trial.objects], strict=True)
    return 100 * np.array([metrics.covering(one["best"], its["areas"]) for one, its in pairs])


def error(values: Array) -> float:
    return float(values.std() / np.sqrt(len(values)))


def compare(results: Results, published: dict[Variant, str]) -> None:
    """One row for each variant. The error is that of its paired difference from the default."""
    rows = (
        [
            variant.__name__,
            coverings(results, variant).mean(),
            error(coverings(results, variant) - coverings(results, Trial.default)),
            100 * pooled(results, variant).mean(),
            round(np.mean([photo["count"] for photo in results[variant]])),
            value,
        ]
        for variant, value in published.items()
    )
    print_table(["Variant", "Covering", "Error", "ABO", "Masks", "Published (masks)"], rows)


def stages(split: str) -> None:
    """Tables 1 and 2, and Figures 5 to 7."""
    published: dict[Variant, str] = {
        Trial.hierarchy: "62.8 (1,242)",
        Trial.neighbours: "72.2 (5,005)",
        Trial.shuffled_projections: "",
        Trial.projections: "77.0 (607)",
        Trial.without_shape_term: "",
        Trial.default: "84.3 (1,448)",
    }
    results = results_on(DATA / "voc", split, [*published])
    compare(results, published)
    shaped, plain = pooled(results, Trial.default), pooled(results, Trial.without_shape_term)
    gains = 100 * (shaped - plain)
    classes, areas, easiness = (
        pooled(results, Trial.objects, name) for name in ("classes", "areas", "easiness")
    )
    quarters = np.searchsorted(np.quantile(easiness, [0.25, 0.5, 0.75]), easiness)
    splits = {
        "Class": {name: classes == name for name in VOC_CLASSES[1:]},
        "Size": {name: (low <= areas) & (areas < high) for name, (low, high) in SIZES.items()},
        "Colour easiness": {
            f"{easiness[part].min():.2f} to {easiness[part].max():.2f}": part
            for part in quarters == np.arange(4)[:, None]
        },
    }
    for title, parts in splits.items():
        rows = (
            [name, part.sum(), 100 * shaped[part].mean(), gains[part].mean(), error(gains[part])]
            for name, part in parts.items()
        )
        print_table([title, "Objects", "ABO", "Gain", "Error"], rows)
    recalls = [100 * (metrics.recall(shaped, at) - metrics.recall(plain, at)) for at in OVERLAPS]
    print_table(["Overlap", *(f"{at:.2f}" for at in OVERLAPS)], [["Gain in recall", *recalls]])

    names = np.array(VOC_CLASSES[1:])
    donors = (pooled(results, Trial.default, "donors")[..., None] == names).mean(axis=1)
    sharing = (classes == names[:, None]) @ donors
    by_chance = sharing.sum(axis=0) @ sharing.sum(axis=1) / sharing.sum() ** 2
    print(f"Exemplars of the object's class: {np.trace(sharing) / sharing.sum():.1%}", end=", ")
    print(f"against {by_chance:.1%} if they were dealt at random\n")
    plot(sharing, gains, splits, recalls)


def plot(
    sharing: Array, gains: Array, splits: dict[str, dict[str, Array]], recalls: list[float]
) -> None:
    figure = Figure((11, 5.6), dpi=90, layout="constrained")
    axes = figure.subplot_mosaic("ab;ac", width_ratios=(3, 2))
    picture = axes["a"].imshow(100 * sharing / sharing.sum(axis=1, keepdims=True), cmap="magma")
    axes["a"].set_xticks(range(len(sharing)), VOC_CLASSES[1:], rotation=90)
    axes["a"].set_yticks(range(len(sharing)), VOC_CLASSES[1:])
    axes["a"].set(
        xlabel="Class of the exemplars behind its best mask", ylabel="Class of the object"
    )
    figure.colorbar(picture, label="% of the row")
    quarters, large = splits["Colour easiness"], splits["Size"]["over 10%"]
    for label, kept in (("all objects", True), ("over 10% of the photo", large)):
        parts = [gains[part & kept] for part in quarters.values()]
        means, errors = [each.mean() for each in parts], [error(each) for each in parts]
        axes["b"].errorbar([*quarters], means, errors, fmt="o-", capsize=3, label=label)
    axes["b"].set(xlabel="Colour easiness", ylabel="Gain in best IoU (points)")
    axes["b"].tick_params(axis="x", labelsize=8)
    axes["b"].legend(loc="lower right", fontsize=8)
    axes["c"].plot(OVERLAPS, recalls, "o-")
    axes["c"].set(xlabel="Overlap", ylabel="Gain in recall (points)")
    for each in "bc":
        axes[each].axhline(0, color="0.7", linewidth=1)
    figure.savefig(PLOT)


def classes(split: str) -> None:
    """Table 4."""
    published: dict[Variant, str] = {
        Trial.own_classes: "84.7",
        Trial.default: "84.3",
        Trial.other_classes: "83.9",
    }
    compare(results_on(DATA / "voc", split, [*published]), published)


def transfer() -> None:
    """Table 3, on ECSSD. The published values are on BSD300."""
    published: dict[Variant, str] = {Trial.hierarchy: "61.6 (1,483)", Trial.default: "75.6 (1,449)"}
    compare(results_on(DATA / "ecssd/val", None, [*published]), published)


def sizes(split: str) -> None:
    """Covering against the number of exemplars."""
    variants: list[Variant] = [Trial.sixteenth_bank, Trial.quarter_bank, Trial.default]
    compare(results_on(DATA / "voc", split, variants), dict.fromkeys(variants, ""))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--split", default="val", help="VOC's list")
    arguments = parser.parse_args()
    analyses = {each.__name__: partial(each, arguments.split) for each in (stages, classes, sizes)}
    analyses["transfer"] = partial(transfer)
    for name in arguments.parts or analyses:
        analyses[name]()


if __name__ == "__main__":
    main()
