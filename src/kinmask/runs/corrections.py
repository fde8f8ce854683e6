"""The user's corrections: a layer over the computed results that no run changes or clears."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kinmask.formats.results import Instance
from kinmask.masks import RLE
from kinmask.runs.records import JsonFormat

CORRECTION = JsonFormat("correction", 1)


@dataclass(frozen=True)
class Corrections:
    """One file for each photo, named by its content's digest, so it follows a renamed photo."""

    folder: Path

    def digests(self) -> set[str]:
        """The photos that have a correction."""
        return {path.stem for path in self.folder.glob("*.json")}

    def load(self, digest: str) -> list[Instance] | None:
        """The photo's instances (none for "no object here"), or None if it isn't corrected."""
        path = self._file(digest)
        return CORRECTION.load(path, _parse) if path.exists() else None

    def save(self, digest: str, instances: Sequence[Instance]) -> None:
        """Replace the photo's instances. They are on the disk when this returns."""
        fields = [
            {"mask": each.mask.to_coco(), "category": each.category, "score": each.score}
            for each in instances
        ]
        CORRECTION.save(self._file(digest), {"instances": fields})

    def _file(self, digest: str) -> Path:
        return self.folder / f"{digest}.json"


def _parse(content: dict[str, Any]) -> list[Instance]:
    return [
        Instance(RLE.from_coco(each["mask"]), each["category"], each["score"])
        for each in content["instances"]
    ]
