"""Learn the weights of the gPb-style contours from BSDS500's training photos.

python -m training.contours
"""

from dataclasses import asdict, replace
from pathlib import Path

import cv2
import numpy as np
import torch

from kinmask.arrays import RGB, Array
from kinmask.photo import load_photo
from kinmask.regions import contours
from kinmask.regions.contours import ContourWeights
from kinmask.regions.gradients import oriented_gradients
from kinmask.regions.graph import cracks
from kinmask.regions.hierarchy import build_hierarchy
from kinmask.regions.orientations import orient
from training import bsds

UNITS = 16
SAMPLES = 2000  # for each photo and orientation
STEPS = 6000
SPECTRAL_CHOICES = [(scale, 2.0, share) for scale in (0.04, 0.08) for share in (0.2, 0.4, 0.6)]


def boundary_chance(truths: list[Array]) -> Array:
    """(8, H, W): the share of people who drew a boundary near each pixel, at each orientation."""
    total = np.zeros(truths[0].shape, np.float32)
    for truth in truths:
        clear = np.ones(truth.shape, np.uint8)
        clear.ravel()[np.concatenate(cracks(truth))] = 0
        total += np.exp(-(cv2.distanceTransform(clear, cv2.DIST_L2, 5) ** 2) / 2)
    return orient(total / len(truths))


def examples(rgb: RGB, chance: Array, random: np.random.Generator) -> Array:
    """Rows of cues, then the target, then the weight that undoes the sampling's bias."""
    rows = []
    for cues, target in zip(oriented_gradients(rgb), chance, strict=True):
        interest = (0.1 + cues[4:8].mean(axis=0) ** 2 * 3 + target).ravel().astype(np.float64)
        picks = np.searchsorted(np.cumsum(interest), random.random(SAMPLES) * interest.sum())
        y, x = np.divmod(picks, target.shape[1])
        rows.append(np.vstack([cues[:, y, x], target[y, x], 1 / interest[picks] ** 0.5]).T)
    return np.vstack(rows).astype(np.float32)


def fit_local(rows: Array) -> ContourWeights:
    torch.manual_seed(0)
    mean, spread = rows[:, :-2].mean(axis=0), rows[:, :-2].std(axis=0)
    cues = torch.from_numpy((rows[:, :-2] - mean) / spread)
    target, weight = torch.from_numpy(rows[:, -2:]).T
    hidden, output = torch.nn.Linear(len(mean), UNITS), torch.nn.Linear(UNITS, 1)
    optimiser = torch.optim.Adam([*hidden.parameters(), *output.parameters()])
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=STEPS)
    for _ in range(STEPS):
        batch = torch.randint(len(rows), (2048,))
        logits = output(hidden(cues[batch]).relu())[:, 0]
        optimiser.zero_grad()
        torch.nn.functional.binary_cross_entropy_with_logits(
            logits, target[batch], weight[batch]
        ).backward()
        optimiser.step()
        schedule.step()
    first = hidden.weight.detach().numpy() / spread
    return ContourWeights(
        hidden=first,
        hidden_bias=(hidden.bias.detach().numpy() - first @ mean)[:, None],
        output=output.weight.detach().numpy()[0],
        output_bias=output.bias.detach().numpy(),
        spectral=np.array(SPECTRAL_CHOICES[0]),
    )


def fit_spectral(weights: ContourWeights, photos: list[Path]) -> ContourWeights:
    """Choose the spectral part's numbers by the hierarchy's covering, ODS plus OIS."""
    areas: dict[tuple[float, ...], list[Array]] = {choice: [] for choice in SPECTRAL_CHOICES}
    for path in photos:
        local = contours.local_contours(load_photo(path).rgb, weights)
        reduced = build_hierarchy(local, superpixels=contours.SPECTRAL_NODES).graph
        truths = bsds.segmentations(path)
        for choice, rows in areas.items():
            mixed = contours.add_spectral_part(local, reduced, np.array(choice))
            rows.append(bsds.covered_area(build_hierarchy(mixed, superpixels=200), truths))
    scores = {choice: bsds.covering(rows) for choice, rows in areas.items()}
    for choice, (fixed, _, each) in scores.items():
        print(f"{choice}: ODS {fixed:.3f}, OIS {each:.3f}")
    best = max(scores, key=lambda choice: scores[choice][0] + scores[choice][2])
    return replace(weights, spectral=np.array(best))


def main() -> None:
    random = np.random.default_rng(0)
    rows = [
        examples(load_photo(path).rgb, boundary_chance(bsds.segmentations(path)), random)
        for path in bsds.photos("train")
    ]
    weights = fit_spectral(fit_local(np.vstack(rows)), bsds.photos("train"))
    contours.WEIGHTS_FORMAT.save(contours.WEIGHTS_FILE, asdict(weights))


if __name__ == "__main__":
    main()
