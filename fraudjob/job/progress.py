"""Progress of long steps. Nothing shows until the command line plugs in a display."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

T = TypeVar("T")
Display = Callable[[Iterable[Any], str, int], Iterable[Any]]

_display: Display | None = None


def show_with(display: Display | None) -> None:
    """`display(items, description, total)` passes the items on as it counts them."""
    global _display
    _display = display


def track(items: Iterable[T], description: str, total: int) -> Iterator[T]:
    return iter(_display(items, description, total) if _display and total > 1 else items)
