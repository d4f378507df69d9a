"""Keep the work's result, or its exception, out of Prefect's hands."""

import logging
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import ContextVar
from typing import Any, TypeVar

from .failure import explain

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


def note_trouble(error: BaseException) -> None:
    logging.getLogger("fraudjob").warning(
        "Prefect is not recording this run; the work goes on without it. %s", explain(error)
    )
