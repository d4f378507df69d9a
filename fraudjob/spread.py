"""How the heavy steps are handed out."""

from collections.abc import Callable, Iterable
from typing import Any

# Like the built-in `map`. On a cluster the function and the items travel to its workers.
Spread = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]
