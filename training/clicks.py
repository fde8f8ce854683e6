"""Train the review page's click chooser, on simulated corrections of VOC's training photos.

python -m training.clicks

Each round corrects masks with the chooser of the round before, and learns from what it met.
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import get_args

import cv2
import numpy as np

from kinmask.arrays import Array, Mask
from kinmask.features.perceptron import Perceptron
from kinmask.files import ArrayFormat
from kinmask.formats.datasets import Sample, read_dataset
from kinmask.masks import RLE, iou
from kinmask.photo import load_photo
from kinmask.presets import Preset, Settings
from kinmask.proposals.parts import Scene
from kinmask.regions.graph import RegionGraph
from kinmask.regions.hierarchy import Hierarchy
from kinmask.review import Click, Scribble
from kinmask.review.canvas import PROPOSALS, Canvas
from kinmask.review.chooser import CHOOSER_FILE, Chooser
from kinmask.review.cues import Moves, Question
from kinmask.review.drafts import Draft
from kinmask.runs.store import make_key
from training.clicker import GOAL, MOST_CLICKS, draft_of, largest_error, next_click, only_mask
from training.data import DATA, WORK, tuning_names

CACHED = ArrayFormat("click scene", 1)
PAPER_EVERY = 5  # the paper preset sees every fifth photo, so that one chooser serves both
ROUNDS = ((6, 1), (4, 5), (2, 7), (1, 7))  # every how-manyth photo, and the most hints for each
_GOOD_ENOUGH = 0.93
_MOVES, _PIECES = 40, 200  # rows kept from each hint


def cached_canvas(sample: Sample, preset: Preset) -> Canvas:
    photo, method = load_photo(sample.photo), Settings(preset=preset).proposal_method()
    path = WORK / "clicks" / make_key(dict(method.learned))[:12] / f"{sample.name}.npz"
    if not path.exists():
        scene = method.look(photo)
        proposals = method.propose_in(photo, scene, top=PROPOSALS)
        found = {
            **{each.name: getattr(scene.graph, each.name) for each in fields(RegionGraph)},
            "children": scene.hierarchy.children,
            "heights": scene.hierarchy.heights,
            "features": scene.arrays.get("features"),
            "bits": proposals.bits,
            "ious": proposals.predicted_iou,
        }
        CACHED.save(path, {name: each for name, each in found.items() if each is not None})
    arrays, _ = CACHED.load(path)
    graph = RegionGraph(**{each.name: arrays[each.name] for each in fields(RegionGraph)})
    scene = Scene(
        rgb=photo.reduced(method.working_side),
        contours=np.zeros(graph.labels.shape),
        hierarchy=Hierarchy(graph=graph, children=arrays["children"], heights=arrays["heights"]),
        arrays=arrays,
    )
    return Canvas(photo, scene, arrays["bits"], arrays.get("ious"))


@dataclass(frozen=True, kw_only=True)
class Task:
    canvas: Canvas
    start: Mask  # these three at full size
    truth: Mask
    void: Mask

    def score(self, mask: Mask) -> float:
        return iou(mask & ~self.void, self.truth)


def tasks(photos: Sequence[tuple[Sample, Preset]], seed: int) -> Iterator[Task]:
    """One for each class in each photo: mostly all of the class, sometimes one of its objects."""
    for place, (sample, preset) in enumerate(photos):
        rng = np.random.default_rng([seed, place])
        canvas, truth = cached_canvas(sample, preset), sample.truth()
        void = (truth.void or RLE.empty(*truth.shape)).to_dense()
        # Void takes the nearest object's side, so that the chooser learns about outlines too.
        objects = sum(at * mask.to_dense() for at, mask in enumerate(truth.objects, 1))
        _, nearest = cv2.distanceTransformWithLabels(
            void.view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
        )
        objects = np.asarray(objects)[~void][nearest - 1]
        void = cv2.erode(void.view(np.uint8), np.ones((13, 13), np.uint8)).view(bool)
        for name in sorted(set(truth.classes)):
            wanted = [at for at, each in enumerate(truth.classes, 1) if each == name]
            mask = np.isin(objects, wanted if rng.random() < 0.85 else rng.choice(wanted)) & ~void
            if mask.mean() > 0.003:
                start = spoiled(canvas, mask, (objects > 0) & ~mask, rng)
                yield Task(canvas=canvas, start=start, truth=mask, void=void)


def spoiled(canvas: Canvas, truth: Mask, others: Mask, rng: np.random.Generator) -> Mask:
    """A mask with a segmenter's kinds of error: things that look alike go wrong together."""
    if rng.random() < 0.12:
        return np.zeros_like(truth)
    height, width = truth.shape
    graph = canvas.graph

    def smooth_noise(cells: int) -> Array:
        coarse = rng.normal(size=(cells, cells))
        return np.asarray(cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC))

    looks = canvas.looks
    if looks is None:
        looks = np.zeros((len(graph), 3))
        looks[canvas.owners] = canvas.colours / 40
    by_look = np.cos(looks @ rng.normal(size=(looks.shape[1], 16)) + rng.uniform(0, 7, 16)).sum(1)
    by_look = (by_look - by_look.mean()) / (by_look.std() + 1e-6)
    by_look = cv2.resize(by_look[graph.labels], (width, height))
    away = cv2.distanceTransform((~(truth | others)).view(np.uint8), cv2.DIST_L2, 3)
    nearness = np.exp(-away / rng.uniform(10, 80))
    belief = np.where(truth, 1.0, nearness - 2)
    belief += others * (rng.random() < 0.4) * (1.2 + 0.7 * smooth_noise(2))
    belief += rng.uniform(0.4, 1.3) * (by_look + 0.6 * smooth_noise(4)) + 0.2 * smooth_noise(20)
    return np.asarray(cv2.GaussianBlur(belief.astype(np.float32), (0, 0), rng.uniform(1, 3)) > 0)


@dataclass(frozen=True, kw_only=True, eq=False)
class Learner(Chooser):
    """A chooser that also notes the right answers to its questions."""

    task: Task
    rng: np.random.Generator
    move_rows: list[Array] = field(default_factory=list)
    piece_rows: list[Array] = field(default_factory=list)

    def answer(self, question: Question, locked: Mask) -> Mask:
        truth = self.task.canvas.reduce(RLE.from_dense(self.task.truth))
        moves = question.moves()
        gains = self.gain(moves.features)
        features = question.piece_features(moves, gains)
        chances = self.side(features)
        pieces, keys, areas = question.pieces
        shares = np.bincount(pieces[truth == question.inside], minlength=len(keys)) / areas
        # Rows are drawn by what the chooser thinks, not by the truth, so its odds stay honest.
        doubt = np.sqrt(np.abs(chances - keys % 2))
        self._note(self.piece_rows, features, shares, areas * (0.05 + doubt), _PIECES)
        if len(gains):
            true_gains = _true_gains(question, moves, truth)
            self._note(self.move_rows, moves.features, true_gains, np.exp(6 * gains), _MOVES)
        return self.cut(question, chances, locked)

    def _note(self, rows: list[Array], x: Array, y: Array, odds: Array, count: int) -> None:
        odds = odds.astype(np.float64)
        drawn = self.rng.choice(len(x), count, p=odds / odds.sum())
        rows.append(np.column_stack([x[drawn], y[drawn]]).astype(np.float32))


def _true_gains(question: Question, moves: Moves, truth: Mask) -> Array:
    """0.5 plus half the share of the way to IoU 1 that each move makes, or to 0 that it loses."""
    graph = question.canvas.graph
    kinds = 2 * question.mask + truth
    counts = graph.histograms(kinds, 4)  # neither, truth only, mask only, both
    within, total = moves.regions @ counts, counts.sum(axis=0)
    kept = np.where((moves.paints | (not question.inside))[:, None], total - within, 0)
    after = kept * [0, 0, 1, 1] + within * question.inside
    ious = after[:, 1::2].sum(axis=1) / (total[1::2].sum() + after[:, ::2].sum(axis=1) + 1e-6)
    before = iou(question.mask, truth)
    return np.asarray(0.5 + 0.5 * ((ious - before) / (1.001 - before)).clip(-1, 1))


def careless_hint(task: Task, mask: Mask, rng: np.random.Generator) -> Click | Scribble:
    """People click near the middle of an error, and sometimes draw through it."""
    depths, missed = largest_error(mask, task.truth, task.void)
    style = rng.choice(["centre", "near", "line"], p=[0.6, 0.25, 0.15])
    deep = np.argwhere(depths >= depths.max() * (1 if style == "centre" else 0.4))[:, ::-1]
    first = deep[rng.integers(len(deep))]
    if style == "line":
        for last in deep[rng.integers(len(deep), size=5)]:
            line = np.linspace(first, last, 30).astype(int)
            if depths[line[:, 1], line[:, 0]].min() > 2:
                return Scribble(np.stack([first, last]) + 0.5, radius=1.5, inside=missed)
    return Click(*first.tolist(), inside=missed)


def corrected(draft: Draft, hint: Click | Scribble, task: Task, by: Chooser) -> tuple[Draft, Mask]:
    draft = draft.edited(hint, lambda: task.canvas, by)
    return draft, only_mask(draft)


def train(photos: Sequence[tuple[Sample, Preset]]) -> Chooser:
    from training.perceptron import fit_perceptron

    class Undecided(Perceptron):
        def __call__(self, features: Array) -> Array:
            return np.full(len(features), 0.5, np.float32)

    chooser, rng = Chooser(gain=Undecided(()), side=Undecided(())), np.random.default_rng(0)
    move_rows: list[Array] = []
    piece_rows: list[Array] = []
    for number, (every, most_hints) in enumerate(ROUNDS):
        if number < len(ROUNDS) - 1:
            piece_rows = []  # their votes came from too poor a model
        for task in tasks(photos[::every], seed=number + 1):
            rows = {"move_rows": move_rows, "piece_rows": piece_rows}
            learner = Learner(**vars(chooser), task=task, rng=rng, **rows)
            draft, mask = draft_of(task.start), task.start
            for _ in range(most_hints):
                if task.score(mask) < _GOOD_ENOUGH:
                    draft, mask = corrected(draft, careless_hint(task, mask, rng), task, learner)
        gain, side = (
            fit_perceptron(
                table[:, :-1], table[:, -1], hidden=(64, 32), steps=1000 + 1500 * number, noise=0.05
            )
            for table in (np.concatenate(move_rows), np.concatenate(piece_rows))
        )
        chooser = replace(chooser, gain=gain, side=side)
    return chooser


def clicks_needed(task: Task, chooser: Chooser) -> int:
    draft, mask = draft_of(task.start), task.start
    for count in range(MOST_CLICKS):
        if task.score(mask) >= GOAL:
            return count
        draft, mask = corrected(draft, next_click(mask, task.truth, task.void), task, chooser)
    return MOST_CLICKS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--presets", nargs="+", choices=get_args(Preset), default=get_args(Preset))
    presets = parser.parse_args().presets
    samples = read_dataset(DATA / "voc", split="train")
    tuning = tuning_names(each.name for each in samples)
    photos: list[tuple[Sample, Preset]] = [
        (sample, preset)
        for preset in presets
        for sample in samples[:: PAPER_EVERY if preset == "paper" else 1]
    ]
    chooser = train([each for each in photos if each[0].name not in tuning])
    chooser.save(CHOOSER_FILE)
    for preset in presets:
        held_out = [each for each in photos if each[0].name in tuning and each[1] == preset]
        counts = [clicks_needed(t, chooser) for t in tasks(held_out, 0) if t.score(t.start) < GOAL]
        print(f"{preset}: {np.mean(counts):.2f} clicks to {GOAL} on {len(counts)} tuning masks")


if __name__ == "__main__":
    main()
