"""Run a function over many items: on this machine's threads, or on a cluster."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import Any, Protocol, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class ParallelMap(Protocol):
    """Like `map`. On a cluster the function and the items travel to its workers."""

    def __call__(
        self, function: Callable[[Any], Any], items: Iterable[Any], threads: int = 0
    ) -> Iterator[Any]: ...


def local_map(
    function: Callable[[Any], Any], items: Iterable[Any], threads: int = 0
) -> Iterator[Any]:
    """Map on this machine: one item at a time or, with `threads`, that many ahead of the caller."""
    return prefetch(function, items, threads) if threads else map(function, items)


def prefetch(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int = 1
) -> Iterator[Result]:
    """Map in order, working while the caller makes the next item or uses the last result.

    Only a few items are under way at once, so memory stays bounded.
    """
    rest, running = iter(items), deque[Future[Result]]()
    if len(first := deque(islice(rest, 2))) < 2:  # one item is not worth starting a thread
        yield from map(function, first)
        return
    with ThreadPoolExecutor(threads) as pool:
        for item in chain((first.popleft() for _ in range(2)), rest):
            running.append(pool.submit(function, item))
            if len(running) > threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
