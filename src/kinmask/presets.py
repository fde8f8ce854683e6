"""The settings that choose a preset and its learned files, and the methods that they stand for."""

from __future__ import annotations

import functools
import importlib
import os
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, cast, get_args

if TYPE_CHECKING:
    from kinmask.arrays import RGB, Array
    from kinmask.coseg.method import CosegMethod
    from kinmask.coseg.parts import Engine
    from kinmask.proposals.method import ProposalMethod

Preset: TypeAlias = Literal["standard", "paper"]
Saliency: TypeAlias = "Callable[[RGB], Array]"
DEFAULT_PRESET: Preset = "standard"
DEFAULT_TOP = 100
DEFAULT_PARTNERS = 5
FILE_SETTINGS = ("ranker", "bank", "backbone")

_building = threading.Lock()


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A preset, and the user's own parts in place of those that it ships with."""

    preset: Preset = DEFAULT_PRESET
    ranker: str | os.PathLike[str] | None = None  # from `kinmask train partners`
    bank: str | os.PathLike[str] | None = None  # from `kinmask bank build`
    backbone: str | os.PathLike[str] | None = (
        None  # a folder that holds the model, instead of fetching it
    )
    saliency: Saliency | None = None  # (H, W, 3) uint8 to (H, W) in [0, 1]
    engine: Engine | None = None  # cuts a photo with its partners' help

    def __post_init__(self) -> None:
        if self.preset not in get_args(Preset):
            raise ValueError(f"preset must be one of {get_args(Preset)}, got {self.preset!r}")
        if self.backbone is not None and self.preset == "paper":
            raise ValueError("the paper preset has no backbone; leave the backbone out")
        for name in ("saliency", "engine"):
            if (part := getattr(self, name)) is not None and not callable(part):
                raise ValueError(f"{name} must be a function, got {type(part).__name__}")
        for name in FILE_SETTINGS:  # absolute, for workers that were started in another folder
            if (path := getattr(self, name)) is not None:
                object.__setattr__(self, name, Path(path).expanduser().absolute())

    def coseg_method(self) -> CosegMethod:
        """The parts behind `cosegment`, `segment` and `rank_partners`, built once per process."""
        return cast(
            "CosegMethod", self._method("coseg", "ranker", "saliency", "engine", "backbone")
        )

    def proposal_method(self) -> ProposalMethod:
        """The parts behind `propose`, built once per process."""
        return cast("ProposalMethod", self._method("proposals", "bank", "backbone"))

    def _method(self, package: str, *names: str) -> Any:
        parts = tuple((name, part) for name in names if (part := getattr(self, name)) is not None)
        stamps = tuple(_stamp(part) for _, part in parts if isinstance(part, Path))
        with _building:
            return _build(f"kinmask.{package}.{self.preset}", parts, stamps)


@functools.lru_cache(maxsize=4)
def _build(module: str, parts: tuple[tuple[str, Any], ...], stamps: object) -> Any:
    """`stamps` is only part of the cache's key: a file that was replaced is read again."""
    return importlib.import_module(module).method(**dict(parts))


def _stamp(path: Path) -> tuple[int, int] | None:
    if not path.is_file():
        return None
    status = path.stat()
    return status.st_size, status.st_mtime_ns
