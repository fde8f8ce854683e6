"""Training and validation splits for photos that came without one."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Sequence

VALIDATION_SHARE = 0.2


def fill_splits(
    names: Sequence[str],
    groups: Sequence[str],
    splits: Sequence[str | None],
    pictures: Sequence[int],
) -> list[str]:
    """Keep the given splits, and send a fifth of each group's other pictures to "val".

    Photos with one number in `pictures` are near-duplicates, and stay on one side. The order
    comes from a hash of the names, so adding photos moves few of the others.
    """
    side = {picture: split for picture, split in zip(pictures, splits, strict=True) if split}
    first = {picture: index for index, picture in reversed(list(enumerate(pictures)))}
    free: dict[str, list[tuple[bytes, int]]] = defaultdict(list)
    for picture, index in first.items():
        if picture not in side:
            free[groups[index]].append(
                (hashlib.sha256(os.fsencode(names[index])).digest(), picture)
            )
    for members in free.values():
        count = max(1, round(VALIDATION_SHARE * len(members))) if len(members) > 1 else 0
        for place, (_, picture) in enumerate(sorted(members)):
            side[picture] = "val" if place < count else "train"
    return [split or side[picture] for split, picture in zip(splits, pictures, strict=True)]
