"""Where the datasets and caches are, and which training items are kept for tuning."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

DATA = Path(os.environ.get("KINMASK_DATA", "data"))
WORK = Path(os.environ.get("KINMASK_WORK", "work"))
FOLDS = 5


def folds(names: Iterable[str]) -> dict[str, int]:
    """Deal photo or class names evenly into five fixed folds."""
    shuffled = sorted(set(names), key=lambda name: hashlib.sha256(name.encode()).digest())
    return {name: place % FOLDS for place, name in enumerate(shuffled)}


def tuning_names(names: Iterable[str]) -> set[str]:
    """The fifth of one training set's photo names (class names, for group sets) to tune on."""
    return {name for name, fold in folds(names).items() if fold == 0}
