"""What every exporter is given."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

from kinmask.masks import RLE, union

DEFAULT_CATEGORY = "object"

Write: TypeAlias = Callable[[str, bytes], object]  # a relative POSIX path, and the whole file


@dataclass(frozen=True)
class Instance:
    """One mask at the upright photo's full size. `extra` holds more fields for annotations.json."""

    mask: RLE
    category: str
    score: float
    predicted_iou: float | None = None
    extra: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class PhotoResult:
    """All that was found in one photo. `name` and `partners` are relative POSIX paths.

    A `stranger` seems not to show its group's object; `reviewed` says that a person has looked.
    """

    name: str
    path: Path
    height: int
    width: int
    group: str = ""
    split: str | None = None
    instances: Sequence[Instance] = ()
    partners: Sequence[str] = ()
    stranger: bool = False
    reviewed: bool = False

    def foreground(self) -> RLE:
        """The union of the instances."""
        return union([each.mask for each in self.instances], (self.height, self.width))
