"""What the stages of cosegmentation hand to each other, and the parts that a preset plugs in."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from kinmask.arrays import RGB, Array, Arrays, Mask


@dataclass(frozen=True, kw_only=True)
class Summary:
    """The few kilobytes of a photo that are held in memory for its whole group."""

    signature: Array  # float32 vector; photos that look alike are near in L2
    thumbnail: RGB  # 32 x 32, to recognise duplicates and bursts
    arrays: Arrays  # whatever the preset's survey and cheap cues need
    labelled: bool = False


@dataclass(frozen=True, kw_only=True)
class Description:
    """All that is computed once per photo, at its working size."""

    rgb: RGB
    mask: Mask  # the photo segmented alone, or the user's label
    score: float  # predicted IoU of `mask`
    summary: Summary
    arrays: Arrays  # dense features


@dataclass(frozen=True, kw_only=True)
class Survey:
    """What a group has in common."""

    context: Arrays = field(default_factory=dict)  # small; handed to the cues and the engine
    strangers: frozenset[int] = frozenset()
    alone_because: str | None = None  # set when the photos can't help each other


@dataclass(frozen=True, kw_only=True)
class Pairing:
    """A chosen partner, as the engine gets it."""

    partner: Description
    weight: float  # the weights of a photo's partners sum to 1
    match: Any  # the correspondence that `Cues.dense` found


class Describer(Protocol):
    """Segments one photo alone, and computes its features."""

    @property
    def working_side(self) -> int:
        """Photos are reduced until their area is at most this squared."""

    def describe(self, rgb: RGB) -> Description: ...

    def relabel(self, description: Description, mask: Mask) -> Description:
        """The description with the user's mask (at the working size) in place of its own."""


class Cues(Protocol):
    """The features from which the ranker predicts how much a partner helps."""

    @property
    def names(self) -> tuple[str, ...]:
        """The cheap features, then the dense ones."""

    def cheap(self, query: Summary, candidates: Sequence[Summary], context: Arrays) -> Array:
        """One row for each candidate."""

    def dense(
        self, query: Description, candidate: Description, context: Arrays
    ) -> tuple[Array, Any]:
        """The features that need a dense correspondence, and that correspondence."""


Surveyor = Callable[[Sequence[Summary]], Survey]

# Cuts the query with its partners' help: the mask at the working size, and its predicted IoU.
Engine = Callable[[Description, Sequence[Pairing], Arrays], tuple[Mask, float]]
