"""From a click or scribble to a new mask.

One small network scores each way of using a proposal. A second one takes their votes, with the
earlier marks and the photo's edges and colours, and gives each piece of the photo its odds. A
graph cut, seeded by the hint, then draws the outline.
"""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from kinmask.arrays import Array, Mask
from kinmask.cut import grid_cut
from kinmask.features.perceptron import Perceptron
from kinmask.files import LEARNED, ArrayFormat
from kinmask.review.cues import Question

CHOOSER_FILE = LEARNED / "clicks.npz"
PLAIN_CHOOSER_FILE = LEARNED / "clicks_plain.npz"
CHOOSER_FORMAT = ArrayFormat("click chooser", 1)
_SURE, _FIXED = 4.0, 1000.0  # log odds
_SQUARE = np.ones((5, 5), np.uint8)  # the cut is free this far around the pieces that change
_DISTINCT = 0.8  # IoU, above which a second proposal isn't worth showing


@dataclass(frozen=True, kw_only=True, eq=False)
class Chooser:
    gain: Perceptron  # of a move: 0.5 for none, 1 for a perfect mask
    side: Perceptron  # the chance that a piece belongs on the hint's side
    plain: "Chooser | None" = None  # takes over where a scene has no learned features
    smoothness: float = 3.0
    inertia: float = 0.0  # log odds that a piece needs to come over to the hint's side
    contrary_inertia: float = 1.5  # and to leave it, as when a click replaces the wrong object
    large: float = 0.1  # of the mask's area: a smaller change is made only where the hint is

    def answer(self, question: Question, locked: Mask) -> Mask:
        """The new mask. It follows the hint, and keeps the `locked` pixels as they are."""
        moves, models = question.moves(), self._models(question)
        chances = models.side(question.piece_features(moves, models.gain(moves.features)))
        return self.cut(question, chances, locked)

    def cut(self, question: Question, chances: Array, locked: Mask) -> Mask:
        """The mask for the pieces' chances."""
        pieces, keys, _ = question.pieces
        agreed = keys % 2 == 1
        odds = np.log((chances + 1e-6) / (1 - chances + 1e-6))
        odds = (odds + np.where(agreed, self.contrary_inertia, -self.inertia)).clip(-_SURE, _SURE)
        odds[pieces[question.hint]] = _SURE
        moving = self._worth_moving(question, ((odds > 0) != agreed)[pieces] & ~locked)
        free = cv2.dilate(moving.view(np.uint8), _SQUARE)
        left, top, width, height = cv2.boundingRect(free)
        rows = slice(max(top - 1, 0), top + height + 1)
        columns = slice(max(left - 1, 0), left + width + 1)
        window = rows, columns
        pull = cv2.blur(odds[pieces[window]], (3, 3))
        fixed = (free[window] == 0) | locked[window]
        pull[fixed] = np.where(question.agrees[window][fixed], _FIXED, -_FIXED)
        pull[question.hint[window]] = _FIXED
        right = question.canvas.right[window][:, : pull.shape[1] - 1]
        down = question.canvas.down[window][: len(pull) - 1]
        mask = question.mask.copy()
        taken = grid_cut(-pull, self.smoothness * right, self.smoothness * down)
        mask[window] = taken == question.inside
        return mask

    def _worth_moving(self, question: Question, wanted: Mask) -> Mask:
        """A click mends one mistake, and doesn't fiddle with outlines elsewhere."""
        _, parts = cv2.connectedComponents((wanted | question.hint).view(np.uint8))
        cores = cv2.erode(wanted.view(np.uint8), _SQUARE).view(bool)
        kept = (
            np.bincount(parts[cores], minlength=parts.max() + 1) > self.large * question.mask.sum()
        )
        kept[parts[question.hint]] = True
        return np.asarray(kept[parts])

    def proposals_at(self, question: Question, count: int) -> list[Mask]:
        """Up to `count` unlike proposals under the hint, the most promising first."""
        moves, graph = question.moves(), question.canvas.graph
        gains = self._models(question).gain(moves.features[moves.paints])
        left = question.canvas.members[moves.proposals[np.argsort(-gains, kind="stable")]]
        chosen: list[Mask] = []
        while len(left) and len(chosen) < count:
            chosen.append(left[0][graph.labels])
            left = left[
                (left & left[0]) @ graph.areas < _DISTINCT * ((left | left[0]) @ graph.areas)
            ]
        return chosen

    def _models(self, question: Question) -> "Chooser":
        return self.plain if self.plain and question.canvas.meanings is None else self

    def save(self, path: Path) -> None:
        CHOOSER_FORMAT.save(path, self.gain.to_arrays("gain") | self.side.to_arrays("side"))

    @classmethod
    def load(cls, path: Path) -> "Chooser":
        arrays, _ = CHOOSER_FORMAT.load(path)
        gain, side = (Perceptron.from_arrays(arrays, name) for name in ("gain", "side"))
        return cls(gain=gain, side=side)


@cache
def shipped_chooser() -> Chooser:
    return replace(Chooser.load(CHOOSER_FILE), plain=Chooser.load(PLAIN_CHOOSER_FILE))
