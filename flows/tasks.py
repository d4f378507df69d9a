"""Show a step of the job as a Prefect task, which learns its name and outcome and nothing else."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import ParamSpec, TypeVar

from prefect import Task
from prefect.cache_policies import NO_CACHE

from fraudjob.errors import FraudjobError, SourceUnreachable, explain

from .outcome import attempt, note_trouble

P = ParamSpec("P")
T = TypeVar("T")

RETRY_SECONDS = [2.0, 8.0]


def as_task(function: Callable[P, T]) -> Callable[P, T]:
    name = getattr(function, "__name__", "step").strip("_").replace("_", " ")

    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        return _run(name, partial(function, *args, **kwargs))

    return call


def _run(name: str, work: Callable[[], T]) -> T:
    """Arguments and results stay in this closure, as Prefect would walk, hash and quote them."""
    tries: list[Future[T]] = []

    def step() -> None:
        tries.append(attempt(work))
        if error := tries[-1].exception():
            raise FraudjobError(explain(error))

    try:
        Task(
            step,
            name=name,
            task_run_name=name,
            cache_policy=NO_CACHE,
            persist_result=False,
            retries=len(RETRY_SECONDS),
            retry_delay_seconds=RETRY_SECONDS,
            retry_condition_fn=lambda *_: isinstance(tries[-1].exception(), SourceUnreachable),
        )(return_state=True)
    except Exception as error:
        note_trouble(error)
    return tries.pop().result() if tries else work()
