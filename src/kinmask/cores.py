"""The cores that one photo may use."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import cv2

Outcome = TypeVar("Outcome")

_MOST = 4  # more would split matrices so finely that sums are taken in another order


def cores_for_photo() -> int:
    """Workers pin OpenCV to their share of the cores. Following it keeps pools from fighting."""
    return int(min(max(1, cv2.getNumThreads()), _MOST))


def side_by_side(tasks: Iterable[Callable[[], Outcome]]) -> list[Outcome]:
    """The outcomes of independent parts of one photo's work, in order."""
    if cores_for_photo() == 1:
        return [task() for task in tasks]
    with ThreadPoolExecutor(cores_for_photo()) as pool:
        return list(pool.map(lambda task: task(), tasks))
