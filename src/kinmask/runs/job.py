"""What a run is asked to do."""

from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias, get_args

from kinmask.presets import DEFAULT_TOP, FILE_SETTINGS, Settings

Kind: TypeAlias = Literal["coseg", "segment", "propose"]
_OPTIONS = {"coseg": ("keep_all", "instances"), "segment": (), "propose": ("top", "objects")}


@dataclass(frozen=True, kw_only=True)
class Job:
    kind: Kind
    settings: Settings = field(default_factory=Settings)
    keep_all: bool = False  # coseg: take no photo for a stranger
    instances: bool = False  # coseg: split each mask into separate objects
    top: int = DEFAULT_TOP  # propose: masks per photo
    objects: bool = False  # propose: only the confident masks that don't overlap

    def __post_init__(self) -> None:
        if self.kind not in get_args(Kind):
            raise ValueError(f"kind must be one of {get_args(Kind)}, got {self.kind!r}")
        if self.top < 1:
            raise ValueError(f"top must be at least 1, got {self.top}")

    @property
    def options(self) -> dict[str, Any]:
        """The options that this kind of job has."""
        return {name: getattr(self, name) for name in _OPTIONS[self.kind]}

    def learned(self) -> dict[str, str]:
        """SHA-256 by name of the learned files that the job uses."""
        learned: dict[str, str] = {}
        if self.kind != "propose":
            learned.update(self.settings.coseg_method().learned)
        if self.kind == "coseg":
            learned["partner ranker"] = self.settings.coseg_method().ranker.digest
        if self.kind == "propose" or self.instances:
            learned.update(self.settings.proposal_method().learned)
        return learned

    def to_json(self) -> dict[str, Any]:
        """All but the user's own functions, which can't be stored."""
        files = {
            name: str(path) for name in FILE_SETTINGS if (path := getattr(self.settings, name))
        }
        settings = {"preset": self.settings.preset, **files}
        return {"kind": self.kind, "settings": settings, **self.options}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Job":
        return cls(**{**fields, "settings": Settings(**fields["settings"])})
