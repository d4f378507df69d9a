"""What Prefect is told of a flow's work: its steps, its log, its verdict and where the report is.

Prefect's database keeps whatever it is given in clear, so it is given no argument, result or
exception of ours.
"""

import logging
import multiprocessing
import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from httpx import TransportError
from prefect import State, get_client, get_run_logger, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import FlowRun
from prefect.context import FlowRunContext
from prefect.logging.handlers import APILogHandler
from prefect.states import Completed, Failed

from fraudjob.errors import FraudjobError, UsageError, explain
from fraudjob.job.notify.alarm import send_alarm
from fraudjob.privacy import mask
from fraudjob.summary.run import Summary

from .. import steps
from ..cli.show import describe
from ..cli.terminal import SafeFormatter, set_up_logging
from .names import REPORT_LABEL, USAGE_LABEL
from .routine import cover_overdue, is_routine
from .run_flow import FlowName, Result, outcomes, prefect_trouble, run_directly, warn_unrecorded
from .run_page import job_name, report_location, run_name, verdict_markdown

log = logging.getLogger("fraudjob")
_server_gone = ContextVar("server_gone", default=False)


def as_flow_run(name: FlowName, job: Path, **options: Any) -> State[None]:
    """Do a flow's work inside the current flow run, and return the state that it ends in."""
    context = FlowRunContext.get()
    assert context is not None and context.flow_run is not None
    flow_run = context.flow_run
    _server_gone.set(False)
    if flow_run.deployment_id:
        _settle_in_own_process(job)
    _if_possible(_rename, flow_run, job, name)
    if is_routine(flow_run):
        _if_possible(cover_overdue, flow_run)
    try:
        with _shown_in_prefect():
            result = run_directly(name, job, **options)
    except Exception as error:
        outcomes.get([]).append(error)
        if flow_run.deployment_id:
            log.error("%s", explain(error))
        if isinstance(error, UsageError):
            _if_possible(_label, flow_run, {USAGE_LABEL: True})
            if is_routine(flow_run):  # nobody is there to see it
                send_alarm(job, explain(error))
        return Failed(message=explain(error))
    outcomes.get([]).append(result)
    return _conclude(flow_run, job, result)


def _as_task(name: str, work: Callable[[], Any]) -> Any:
    results, errors = [], []

    @task(name=name, task_run_name=name, cache_policy=NO_CACHE, persist_result=False, retries=0)
    def step() -> None:
        try:
            results.append(work())
        except Exception as error:
            errors.append(error)
        if errors:
            raise FraudjobError(explain(errors[0]))

    _if_possible(lambda: step(return_state=True))
    if errors:
        raise errors[0]
    return results[0] if results else work()


def _conclude(flow_run: FlowRun, job: Path, result: Result) -> State[None]:
    verdict = mask(describe(result, job)).splitlines()[0]
    _if_possible(_show_result, flow_run, job, result)
    _if_possible(_label, flow_run, {REPORT_LABEL: result.report})
    if flow_run.deployment_id:
        log.info("%s", verdict)
    # The log is what a run's page opens on. This line goes there alone, not to the terminal.
    _if_possible(get_run_logger().info, "%s\nReport: %s", verdict, report_location(job, result))
    if not isinstance(result, Summary) or result.verdict == "ok":
        return Completed(message=verdict)
    # The UI takes a run's colour from the type of its state, and Completed is green.
    return Failed(name=result.verdict.title(), message=verdict)


def _show_result(flow_run: FlowRun, job: Path, result: Result) -> None:
    key = re.sub("[^a-z0-9]+", "-", f"verdict-{mask(job.name)}".lower())
    create_markdown_artifact(verdict_markdown(job, result), key, "Verdict")
    _rename(flow_run, job, Path(result.report).parent.name)


def _if_possible(tell_prefect: Callable[..., object], *arguments: object) -> None:
    """Make a call to Prefect, unless its server is gone: each call to that is retried for long."""
    if _server_gone.get():
        return
    try:
        tell_prefect(*arguments)
    except Exception as error:
        warn_unrecorded(prefect_trouble(error))
        _server_gone.set(isinstance(error, TransportError))


def _rename(flow_run: FlowRun, job: Path, run: str) -> None:
    with get_client(sync_client=True) as client:
        client.set_flow_run_name(flow_run.id, run_name(flow_run, job_name(job), run))


def _label(flow_run: FlowRun, labels: dict[str, Any]) -> None:
    """Label a deployed run for `trigger`, which has only the server to ask."""
    if flow_run.deployment_id:
        with get_client(sync_client=True) as client:
            client.update_flow_run_labels(flow_run.id, labels)


def _settle_in_own_process(job: Path) -> None:
    """Set up the process that `serve` gave this run, and end it when `serve` ends."""
    set_up_logging(prefix=job.name)
    if parent := multiprocessing.parent_process():

        def end_with_parent() -> None:
            parent.join()
            os._exit(1)

        threading.Thread(target=end_with_parent, daemon=True).start()


@contextmanager
def _shown_in_prefect() -> Iterator[None]:
    """Send the log to Prefect, and make each step a task."""
    handler, token = APILogHandler(), steps.observer.set(_as_task)
    handler.setFormatter(SafeFormatter())
    handler.addFilter(lambda _: FlowRunContext.get() is not None)  # threads have no run
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
        steps.observer.reset(token)
