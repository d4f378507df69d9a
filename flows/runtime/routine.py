"""Scheduled runs: skip those that are overdue, and start again one whose process has died."""

import logging
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from prefect import Flow, State, get_client
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.responses import FlowRunResponse
from prefect.states import Cancelled, Scheduled

from fraudjob.job.notify.alarm import send_alarm
from fraudjob.store.lifecycle import MOST_CRASHES

CATCH_UP = "catch-up"
_CRASHES_LABEL = "fraudjob.crashes"
_PAUSE = timedelta(seconds=5)


def is_routine(flow_run: FlowRun | FlowRunResponse) -> bool:
    """Return whether the schedule started this run, and not a person."""
    return flow_run.auto_scheduled or CATCH_UP in flow_run.tags


def cover_overdue(flow_run: FlowRun) -> None:
    """Skip the other overdue runs: one cycle takes everything that has arrived."""
    assert flow_run.deployment_id is not None
    skipped: State[None] = Cancelled(name="Skipped", message="Another run took its work.")
    with get_client(sync_client=True) as client:
        ours, now = [flow_run.deployment_id], datetime.now(UTC)
        # The server lists a few hundred at a time.
        while overdue := [
            *filter(is_routine, client.get_scheduled_flow_runs_for_deployments(ours, now))
        ]:
            for other in overdue:
                client.set_flow_run_state(other.id, skipped, force=True)


def try_again(flow: Flow[..., Any], flow_run: FlowRun, state: State[Any]) -> None:
    """Start a crashed run again, until the file at fault is set aside; then send the alarm."""
    if flow_run.deployment_id is None:
        return

    crashes = int(flow_run.labels.get(_CRASHES_LABEL, 0)) + 1
    log, job = logging.getLogger("fraudjob"), Path(flow_run.parameters["job"])
    if crashes > MOST_CRASHES:
        cause = f"The run's process died {crashes} times in a row. It may need more memory."
        log.error("%s", cause)
        send_alarm(job, cause)
        return
    log.error("The process of a run of %s died; trying again.", job.name)
    with get_client(sync_client=True) as client:
        client.create_flow_run_from_deployment(
            flow_run.deployment_id,
            parameters=flow_run.parameters,
            state=Scheduled(scheduled_time=datetime.now(UTC) + _PAUSE),
            labels={_CRASHES_LABEL: crashes},
        )
