"""How the files made from a photo are named, and how they are matched to photos again."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import PurePosixPath

from kinmask.photo import SUFFIXES


def fold(name: str) -> str:
    """One spelling for the names that macOS or Windows takes for the same file."""
    return unicodedata.normalize("NFC", name).casefold()


def stem_of(name: str) -> str:
    """A relative path without its picture extension."""
    suffix = PurePosixPath(name).suffix
    return name.removesuffix(suffix) if suffix.lower() in SUFFIXES else name


def output_stems(names: Iterable[str]) -> dict[str, str]:
    """For each photo's relative path, the path to which an output adds its own extension.

    `a.jpg` gives `a`. Where stems collide, also by case, each keeps its extension. Names that
    differ by case alone are numbered too (`a.jpg~2`), so no file system confuses the outputs.
    """
    ordered = sorted(set(names))
    stems = Counter(fold(stem_of(name)) for name in ordered)
    whole = {fold(name) for name in ordered}
    taken: Counter[str] = Counter()
    result = {}
    for name in ordered:
        short = fold(stem_of(name))
        stem = stem_of(name) if stems[short] == 1 and short not in whole else name
        taken[fold(stem)] += 1
        result[name] = stem if taken[fold(stem)] == 1 else f"{stem}~{taken[fold(stem)]}"
    return result


def photos_by_stem(names: Iterable[str]) -> dict[str, list[str]]:
    """The photos that an output's stem may stand for. Look it up as it is, then folded."""
    photos: dict[str, list[str]] = defaultdict(list)
    stems = output_stems(names)
    for name in stems:
        for stem in {name, stem_of(name), fold(name), fold(stem_of(name))}:
            photos[stem].append(name)
    return {**photos, **{stem: [name] for name, stem in stems.items()}}
