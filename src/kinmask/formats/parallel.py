"""Working through a long, lazily loaded list on threads."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from kinmask.errors import KinmaskError

Item = TypeVar("Item")
Result = TypeVar("Result")


def attempt_each(
    function: Callable[[Item], Result], items: Iterable[Item], jobs: int
) -> Iterator[Result | KinmaskError]:
    """Each item's result or its error, in order. Only a few items are in memory at once."""

    def attempt(item: Item) -> Result | KinmaskError:
        try:
            return function(item)
        except KinmaskError as error:
            return KinmaskError(str(error))  # without the traceback, which holds the pixels

    with ThreadPoolExecutor(jobs) as pool:
        pending: deque[Future[Result | KinmaskError]] = deque()
        for item in items:
            pending.append(pool.submit(attempt, item))
            if len(pending) > jobs:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
