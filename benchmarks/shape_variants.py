"""The variants of Shape Sharing that the paper compares, run on one photo and cached under WORK."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from kinmask.arrays import Array, Arrays
from kinmask.files import ArrayFormat, file_digest
from kinmask.formats.datasets import Sample
from kinmask.proposals.bank import Bank
from kinmask.proposals.colour import colour_bins
from kinmask.proposals.method import ProposalMethod
from kinmask.proposals.priors import ShapePriors, project
from kinmask.regions.bitsets import distinct, pack
from training.scenes import cached_scene, set_overlaps

_FORMAT = ArrayFormat("benchmark result", 1)
_MERGED_LEVELS = (4, 8, 16, 32, 64, 128)  # segments


@dataclass
class Trial:
    """One photo. Each variant gives its objects' `best` IoU and its `count` of masks."""

    sample: Sample
    method: ProposalMethod
    bank: Bank

    def __post_init__(self) -> None:
        self.truth, self.scene = self.sample.truth(), cached_scene(self.sample)

    @cached_property
    def priors(self) -> ShapePriors:
        priors = self.method.priors(self.scene)
        assert priors is not None
        return priors

    def objects(self) -> Arrays:
        """Each object's class, area and colour easiness (Section 4.2)."""
        bins, count = colour_bins(self.scene.rgb)
        easiness = []
        for rle in self.truth.objects:
            mask, (x, y, width, height) = rle.to_dense(), rle.bbox
            inside, outside = (np.bincount(bins[m], minlength=count) for m in (mask, ~mask))
            guess = (inside * outside.sum() > outside * inside.sum())[bins]
            easiness.append((guess == mask)[y : y + height, x : x + width].mean())
        return {
            "classes": np.array(self.truth.classes),
            "areas": np.array([each.area / bins.size for each in self.truth.objects]),
            "easiness": np.array(easiness),
        }

    def hierarchy(self) -> Arrays:
        return self._scored(pack(self.scene.hierarchy.members()))

    def neighbours(self) -> Arrays:
        """Single segments, and connected pairs and triples, at six levels of the hierarchy."""
        found = []
        for count in _MERGED_LEVELS:
            owners = self.scene.hierarchy.owners(count)
            segments = pack(owners == np.arange(count)[:, None])
            touching = np.eye(count, dtype=bool)
            touching[tuple(owners[self.scene.graph.edges].T)] = True
            triples = [
                (middle, *pair)
                for middle, row in enumerate(touching | touching.T)
                for pair in combinations(np.flatnonzero(row), 2)
            ]
            found += [segments, np.bitwise_or.reduce(segments[triples], axis=1)]
        bits = np.concatenate(found)
        return self._scored(bits[distinct(bits)])

    def projections(self) -> Arrays:
        return self._scored(self.priors.projections.bits)

    def shuffled_projections(self) -> Arrays:
        """A control: each local region is matched by the descriptor of another."""
        regions, options = self.priors.projections.regions, self.method.prior_options
        descriptors = self.method.descriptor.describe(self.scene, regions)
        shuffled = np.random.default_rng(0).permutation(descriptors)
        return self._scored(project(self.scene, regions, shuffled, self.bank, options).bits)

    def default(self) -> Arrays:
        return self._proposed(self.method, self.priors)

    def without_shape_term(self) -> Arrays:
        options = self.method.cut_options
        flat = tuple(dict.fromkeys(replace(each, gamma=0) for each in options.seedings))
        method = replace(self.method, cut_options=replace(options, seedings=flat))
        return self._proposed(method, self.priors)

    def own_classes(self) -> Arrays:
        return self._with_exemplars(np.isin(self.bank.categories, self.truth.classes))

    def other_classes(self) -> Arrays:
        return self._with_exemplars(~np.isin(self.bank.categories, self.truth.classes))

    def quarter_bank(self) -> Arrays:
        return self._with_exemplars(np.arange(len(self.bank)) % 4 == 0)

    def sixteenth_bank(self) -> Arrays:
        return self._with_exemplars(np.arange(len(self.bank)) % 16 == 0)

    def _with_exemplars(self, kept: Array) -> Arrays:
        method = replace(self.method, bank=self.bank.only(kept))
        return self._proposed(method, method.priors(self.scene))

    def _proposed(self, method: ProposalMethod, priors: ShapePriors | None) -> Arrays:
        assert priors is not None
        pool = method.pool(self.scene, priors)
        order = method.ranker(self.scene, pool, method.most_masks).order
        scored = self._scored(pool.bits[order])
        projections = priors.groups[pool.priors[order[scored["winners"]]]]
        return {**scored, "donors": self.bank.categories[priors.projections.exemplars[projections]]}

    def _scored(self, bits: Array) -> Arrays:
        ious = set_overlaps(bits, self.scene.graph, self.truth)
        return {"best": ious.max(0), "winners": ious.argmax(0), "count": np.array(len(bits))}


Variant = Callable[[Trial], Arrays]


def run(
    samples: list[Sample], method: ProposalMethod, variants: list[Variant], cache: Path
) -> dict[Variant, list[dict[str, Any]]]:
    """Each variant's results, a dictionary for each photo. Delete `cache` after changing code."""
    assert method.bank is not None
    results: dict[Variant, list[dict[str, Any]]] = {variant: [] for variant in variants}
    for sample in samples:
        trial, folder = None, cache / file_digest(sample.photo)
        for variant, rows in results.items():
            path = folder / f"{variant.__name__}.npz"
            if not path.exists():
                trial = trial or Trial(sample, method, method.bank)
                _FORMAT.save(path, variant(trial))
            rows.append(_FORMAT.load(path)[0])
    return results
