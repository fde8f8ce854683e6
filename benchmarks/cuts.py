"""The cut engine beside PyMaxflow, on real photos: `python -m benchmarks.cuts`."""

import argparse
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import maxflow
import numpy as np
from PIL import Image

from benchmarks.common import print_table
from kinmask.arrays import Array, Mask
from kinmask.cut import grid_cut
from training.data import DATA

SMOOTHNESS = (1, 10, 50)
BINS = 16  # per colour channel
INTEGER_UNITS = 100  # per unit of energy
REPEATS = 3

Problem = tuple[Array, Array, Array]


def colour_energy(photo: Path, mask: Path) -> Problem:
    """GrabCut's terms: colour log-likelihood ratios of the mask's two sides, and contrast."""
    rgb = np.asarray(Image.open(photo).convert("RGB"))
    inside = np.asarray(Image.open(mask).convert("L")) > 127
    bins = (rgb // (256 // BINS)).astype(np.intp) @ [BINS**2, BINS, 1]
    counts = [np.bincount(bins[side], minlength=BINS**3) + 1 for side in (inside, ~inside)]
    front, back = (np.log(count / count.sum()) for count in counts)
    right, down = (np.square(np.diff(rgb.astype(float), axis=axis)).sum(2) for axis in (1, 0))
    beta = (right.size + down.size) / (2 * (right.sum() + down.sum()))
    return (back - front)[bins], np.exp(-beta * right), np.exp(-beta * down)


def photo_energies(split: str, count: int) -> Iterator[Problem]:
    """Evenly spaced photos of ECSSD."""
    root = DATA / "ecssd" / split
    photos = sorted((root / "images").rglob("*.jpg"))
    for photo in photos[:: max(1, len(photos) // count)][:count]:
        mask = (root / "masks" / photo.relative_to(root / "images")).with_suffix(".png")
        yield colour_energy(photo, mask)


def pymaxflow_cut(cost: Array, right: Array, down: Array) -> Mask:
    """The same cut through PyMaxflow's grid calls, with its memory reserved in advance."""
    graph = maxflow.Graph[int if cost.dtype.kind == "i" else float](cost.size, 2 * cost.size)
    nodes = graph.add_grid_nodes(cost.shape)
    east = np.array([[0, 0, 0], [0, 0, 1], [0, 0, 0]])
    graph.add_grid_edges(nodes, np.pad(right, ((0, 0), (0, 1))), east, symmetric=True)
    graph.add_grid_edges(nodes, np.pad(down, ((0, 1), (0, 0))), east.T, symmetric=True)
    graph.add_grid_tedges(nodes, np.maximum(cost, 0), np.maximum(-cost, 0))
    graph.maxflow()
    return graph.get_grid_segments(nodes)


def energy(mask: Mask, cost: Array, right: Array, down: Array) -> float:
    return cost[mask].sum() + right[np.diff(mask, axis=1)].sum() + down[np.diff(mask, axis=0)].sum()


def milliseconds(work: Callable[[], object]) -> float:
    """The least CPU time of a few runs."""
    times = []
    for _ in range(REPEATS):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return 1000 * min(times)


def race(problem: Problem) -> tuple[float, float]:
    """Our time and PyMaxflow's, after checking that the energies agree."""
    ours, theirs = (energy(cut(*problem), *problem) for cut in (grid_cut, pymaxflow_cut))
    if abs(ours - theirs) > (1e-9 * abs(theirs) if problem[0].dtype.kind == "f" else 0):
        raise SystemExit(f"energies differ: {ours} and PyMaxflow's {theirs}")
    return milliseconds(partial(grid_cut, *problem)), milliseconds(partial(pymaxflow_cut, *problem))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=["train", "val"], default="val")
    parser.add_argument("--photos", type=int, default=25)
    arguments = parser.parse_args()
    photos = list(photo_energies(arguments.split, arguments.photos))
    races: dict[str, list[tuple[float, float]]] = {}
    for kind in ("integers", "floats"):
        for smoothness in SMOOTHNESS:
            for cost, right, down in photos:
                terms = cost, smoothness * right, smoothness * down
                if kind == "integers":
                    terms = tuple(np.rint(INTEGER_UNITS * term).astype(np.int32) for term in terms)
                races.setdefault(f"{kind}, smoothness {smoothness}", []).append(race(terms))
    races["all"] = [pair for pairs in races.values() for pair in pairs]
    rows = []
    for name, pairs in races.items():
        ours, theirs = (geometric_mean(times) for times in zip(*pairs, strict=True))
        rows.append([name, ours, theirs, theirs / ours, min(b / a for a, b in pairs)])
    print_table(["Input", "grid_cut, ms", "PyMaxflow, ms", "Speed-up", "Least speed-up"], rows)
    print(f"The energies are equal in all {len(races['all'])} cuts.")


if __name__ == "__main__":
    main()
