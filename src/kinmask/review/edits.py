"""The things that a person can do to a photo's masks.

Positions are (x, y) in pixels of the upright photo at full size. `instance` is a place in the
photo's list of instances; one past the last starts a new instance.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, TypeAlias, get_args

import numpy as np

from kinmask.arrays import Array

Points: TypeAlias = Sequence[Sequence[float]] | Array
MOST_POINTS = 2000
LONGEST_CATEGORY = 200
_FARTHEST = 1e6


@dataclass(frozen=True)
class Click:
    """Add the object at this point, or with `inside=False` remove it.

    `choice` 0 is kinmask's best guess; 1 and up take a proposal under the point as it is.
    """

    x: float
    y: float
    inside: bool = True
    instance: int = 0
    choice: int = 0

    def __post_init__(self) -> None:
        _check_points([(self.x, self.y)])
        _check_side(self.inside)
        _check_places(self.instance, self.choice)


@dataclass(frozen=True)
class _Stroke:
    points: Points
    radius: float = 1.0
    inside: bool = True
    instance: int = 0

    def __post_init__(self) -> None:
        _check_points(self.points)
        _check_side(self.inside)
        _check_places(self.instance)
        if not (isinstance(self.radius, Real) and 0 <= self.radius <= _FARTHEST):
            raise ValueError(f"radius must be 0 to {_FARTHEST:,.0f} pixels, got {self.radius!r}")


class Scribble(_Stroke):
    """Mark a line as object, or with `inside=False` as background, and cut the mask again."""


class Brush(_Stroke):
    """Paint or erase exactly the pixels whose centres are within `radius` of the line."""


@dataclass(frozen=True)
class Split:
    """Cut an instance along a line, or with no line into the parts that don't touch."""

    points: Points | None = None
    instance: int = 0

    def __post_init__(self) -> None:
        _check_places(self.instance)
        if self.points is not None:
            _check_points(self.points)


@dataclass(frozen=True)
class Merge:
    """Join instances. The first one named gives its class."""

    instances: Sequence[int]

    def __post_init__(self) -> None:
        _check_places(*self.instances)
        if len(set(self.instances)) < 2:
            raise ValueError(f"merging takes at least two instances, got {self.instances!r}")


@dataclass(frozen=True)
class Relabel:
    """Give an instance another class."""

    category: str
    instance: int = 0

    def __post_init__(self) -> None:
        _check_places(self.instance)
        name = self.category
        is_text = isinstance(name, str) and name.strip() and name.isprintable()
        if not is_text or len(name) > LONGEST_CATEGORY:
            raise ValueError(
                f"a class needs a name of 1 to {LONGEST_CATEGORY} printable characters"
            )


@dataclass(frozen=True)
class Remove:
    """Delete an instance."""

    instance: int = 0

    def __post_init__(self) -> None:
        _check_places(self.instance)


@dataclass(frozen=True)
class NoObject:
    """The photo has no object."""


@dataclass(frozen=True)
class Restore:
    """Give a stranger the mask that it gets when taken alone."""


@dataclass(frozen=True)
class Accept:
    """The masks are right as they are."""


@dataclass(frozen=True)
class Reset:
    """Drop the correction: back to the computed masks, and not reviewed."""


Edit: TypeAlias = (
    Click
    | Scribble
    | Brush
    | Split
    | Merge
    | Relabel
    | Remove
    | NoObject
    | Restore
    | Accept
    | Reset
)
_KINDS: Mapping[str, type[Edit]] = {kind.__name__: kind for kind in get_args(Edit)}


def parse_edit(fields: Any) -> Edit:
    """From JSON such as `{"kind": "Click", "x": 3, "y": 4}`. Raises ValueError."""
    try:
        return _KINDS[fields["kind"]](**{name: fields[name] for name in fields if name != "kind"})
    except (KeyError, TypeError) as error:
        raise ValueError(f"not an edit: {error}") from error


def _check_points(points: Points) -> None:
    array = np.asarray(points)
    if array.dtype.kind not in "iuf" or array.shape[1:] != (2,) or not len(array):
        raise ValueError("points must be one or more pairs of numbers, (x, y)")
    if len(array) > MOST_POINTS:
        raise ValueError(f"a line may have {MOST_POINTS:,} points, got {len(array):,}")
    if not np.abs(array).max() <= _FARTHEST:
        raise ValueError(f"positions must be finite, and within {_FARTHEST:,.0f} pixels")


def _check_side(inside: object) -> None:
    if not isinstance(inside, bool | np.bool_):
        raise ValueError(f"inside must be True or False, got {inside!r}")


def _check_places(*places: object) -> None:
    for place in places:
        if not isinstance(place, Integral) or int(place) < 0:
            raise ValueError(f"instances and choices are numbered from 0, got {place!r}")
