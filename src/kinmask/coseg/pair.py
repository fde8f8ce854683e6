"""Cosegmentation of two photos, by five cuts over both at once (Section 3.2)."""

import numpy as np

from kinmask.arrays import Array, Mask
from kinmask.coseg.dsp import Match, dsp_match
from kinmask.coseg.energy import (
    DEFAULT_WEIGHTS,
    ROUNDS,
    Weights,
    saliency_cost,
)
from kinmask.coseg.single import Segmented, divides
from kinmask.cut import GraphCut
from kinmask.features.checks import as_mask, as_saliency
from kinmask.features.contrast import contrast_weights, similarity
from kinmask.features.mixtures import ColourModel, Palette

_BINDING = 1e6  # the cost of changing a fixed pixel: more than its edges can outweigh


def cosegment_pair(
    query: Segmented,
    source: Segmented,
    match: Match | None = None,
    *,
    weights: Weights = DEFAULT_WEIGHTS,
) -> tuple[Mask, Mask]:
    """The masks of two results of `segment_single` that minimise their joint energy (Eqn 5).

    `match` leads from the query to the source, and is `dsp_match` by default. A photo whose mask
    is empty has no foreground to model, and keeps that mask.
    """
    sides = _Side(query, weights), _Side(source, weights)
    match = match or dsp_match(query.rgb, source.rgb)
    found, wanted = (match.targets.shape, match.source_shape), (query.mask.shape, source.mask.shape)
    if found != wanted:
        raise ValueError(f"match must be between photos of shapes {wanted}, got {found}")
    first_source_node, first_source_colour = query.mask.size, len(sides[0].palette.colours)
    linked = np.flatnonzero(match.targets >= 0)
    distances = match.distances.take(linked)
    links = np.stack([linked, first_source_node + match.targets.take(linked)], axis=1)
    link_weights = similarity(distances, float(distances.sum()) / max(len(linked), 1))
    cut = GraphCut(
        first_source_node + source.mask.size,
        np.concatenate(
            [_grid_edges(query.mask, 0), _grid_edges(source.mask, first_source_node), links]
        ),
        np.concatenate(
            [*sides[0].smoothness, *sides[1].smoothness, weights.matching * link_weights]
        ),
    )
    joint = ColourModel(
        np.concatenate([side.palette.colours for side in sides]),
        np.concatenate([side.palette.totals for side in sides]),
    )
    for _ in range(ROUNDS):
        joint_costs = weights.joint_colour * joint.refit(np.concatenate([s.inside for s in sides]))
        shares = zip(sides, np.split(joint_costs, [first_source_colour]), strict=True)
        labels = cut.solve(np.concatenate([side.cost(share).ravel() for side, share in shares]))
        for side, part in zip(sides, np.split(labels, [first_source_node]), strict=True):
            side.accept(part.reshape(side.mask.shape))
    return sides[0].mask, sides[1].mask


class _Side:
    """One photo's own terms (Eqn 1) and its current mask."""

    def __init__(self, photo: Segmented, weights: Weights) -> None:
        self.palette = Palette.of(photo.rgb)
        self.mask = as_mask(photo.mask, self.palette.index.shape)
        self.inside = self.palette.counts(self.mask)
        self.smoothness = [weights.smoothness * w.ravel() for w in contrast_weights(photo.rgb)]
        self._colours = ColourModel(self.palette.colours, self.palette.totals)
        self._prior = weights.saliency * saliency_cost(as_saliency(photo.saliency, self.mask.shape))
        self._fixed = photo.fixed or not divides(self.mask)

    def cost(self, joint_cost: Array) -> Array:
        if self._fixed:
            return np.where(self.mask, -_BINDING, _BINDING)
        colour_cost = self._colours.refit(self.inside) + joint_cost
        return np.asarray(colour_cost[self.palette.index] + self._prior)

    def accept(self, mask: Mask) -> None:
        if not self._fixed and divides(mask):
            self.mask, self.inside = mask, self.palette.counts(mask)


def _grid_edges(image: Array, first_node: int) -> Array:
    """(E, 2) neighbouring pixels, in the order of `contrast_weights`."""
    nodes = first_node + np.arange(image.size).reshape(image.shape)
    starts = np.concatenate([nodes[:, :-1], nodes[:-1]], axis=None)
    ends = np.concatenate([nodes[:, 1:], nodes[1:]], axis=None)
    return np.stack([starts, ends], axis=1)
