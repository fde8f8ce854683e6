"""Train the review page's click chooser, on simulated corrections of VOC's training photos.

python -m training.clicks, after training.standard_proposals

Each round corrects masks with the chooser of the round before, and learns from what it met.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from kinmask.arrays import Array, Mask
from kinmask.features.perceptron import Perceptron
from kinmask.masks import iou
from kinmask.review import Click, Scribble
from kinmask.review.chooser import CHOOSER_FILE, PLAIN_CHOOSER_FILE, Chooser
from kinmask.review.cues import Moves, Question
from kinmask.review.drafts import Draft
from training.click_tasks import (
    Source,
    Task,
    drawing_sources,
    paper_sources,
    standard_sources,
    tasks,
)
from training.clicker import GOAL, MOST_CLICKS, draft_of, largest_error, next_click, only_mask
from training.perceptron import fit_perceptron

ROUNDS = ((6, 2), (3, 5), (1, 9))  # every how-manyth photo, and the most hints for each mask
_GOOD_ENOUGH = 0.9
_MOVES, _PIECES = 40, 200  # rows kept from each hint


@dataclass(frozen=True, kw_only=True, eq=False)
class Learner(Chooser):
    """A chooser that also notes the right answers to its questions."""

    task: Task
    rng: np.random.Generator
    move_rows: list[Array] = field(default_factory=list)
    piece_rows: list[Array] = field(default_factory=list)

    def answer(self, question: Question, locked: Mask) -> Mask:
        truth = self.task.truth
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


def train(photos: Sequence[Source], *, steps: int) -> Chooser:
    class Undecided(Perceptron):
        def __call__(self, features: Array) -> Array:
            return np.full(len(features), 0.5, np.float32)

    chooser, rng = Chooser(gain=Undecided(()), side=Undecided(())), np.random.default_rng(0)
    move_rows: list[Array] = []
    for number, (every, most_hints) in enumerate(ROUNDS):
        piece_rows: list[Array] = []  # the earlier ones hold a poorer model's votes
        for task in tasks(photos[::every], seed=number + 1):
            rows = {"move_rows": move_rows, "piece_rows": piece_rows}
            learner = Learner(**vars(chooser), task=task, rng=rng, **rows)
            draft, mask = draft_of(task.start), task.start
            for _ in range(most_hints):
                if task.score(mask) < _GOOD_ENOUGH:
                    draft, mask = corrected(draft, careless_hint(task, mask, rng), task, learner)
        gain, side = (
            fit_perceptron(
                table[:, :-1], table[:, -1], hidden=(96, 32), steps=steps * 3**number, noise=0.15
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


def train_plain(paper: Sequence[Source]) -> Chooser:
    """For scenes without learned features."""
    return train([s for s in [*paper, *2 * drawing_sources(36)] if not s.tuning], steps=300)


def main() -> None:
    standard, paper = standard_sources(), paper_sources()
    chooser = train([s for s in standard + 2 * paper if not s.tuning], steps=600)
    chooser.save(CHOOSER_FILE)
    train_plain(paper).save(PLAIN_CHOOSER_FILE)
    held_out = tasks([each for each in standard if each.tuning], seed=0)
    counts = [clicks_needed(t, chooser) for t in held_out if t.score(t.start) < GOAL]
    print(f"{np.mean(counts):.2f} clicks to {GOAL} on {len(counts)} tuning masks")


if __name__ == "__main__":
    main()
