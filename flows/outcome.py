"""Keep the work's result, or its exception, out of Prefect's hands."""

import logging
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

from fraudjob.errors import FraudjobError

T = TypeVar("T")

# Where a flow leaves its outcome for the command that called it in the same process.
awaited: ContextVar[Future[Any] | None] = ContextVar("awaited", default=None)


def attempt(work: Callable[[], T]) -> Future[T]:
    outcome: Future[T] = Future()
    try:
        outcome.set_result(work())
    except Exception as error:
        outcome.set_exception(error)
    return outcome


def prefect_trouble(error: BaseException) -> str:
    """An HTTP error's own text holds the URL, which may hold a password."""
    if isinstance(error, FraudjobError):
        return str(error)
    if response := getattr(error, "response", None):
        return f"The server answered with status {response.status_code}."
    return f"The cause: {getattr(error, 'strerror', None) or type(error).__name__}."


def note_trouble(error: BaseException) -> None:
    _warn_once(prefect_trouble(error))


@cache
def _warn_once(cause: str) -> None:
    message = "Prefect is not recording this run; the work goes on without it. %s"
    logging.getLogger("fraudjob").warning(message, cause)
