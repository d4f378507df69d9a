"""Keep a served job's cycle to its purpose: no pile of overdue runs, and no day lost to a crash."""

import logging
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from prefect import Flow, State, get_client
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.responses import FlowRunResponse
from prefect.states import Cancelled, Scheduled

from fraudjob.job.deliver import send_alarm

CATCH_UP = "catch-up"
_DEATHS_LABEL = "fraudjob.deaths"
_PAUSE = timedelta(seconds=5)


def is_routine(flow_run: FlowRun | FlowRunResponse) -> bool:
    return flow_run.auto_scheduled or CATCH_UP in flow_run.tags


def cover_overdue(flow_run: FlowRun) -> None:
    """One cycle takes everything that has arrived, so others that are overdue have no work left."""
    assert flow_run.deployment_id is not None
    skipped: State[None] = Cancelled(name="Skipped", message=f"Covered by {flow_run.name}.")
    with get_client(sync_client=True) as client:
        ours, now = [flow_run.deployment_id], datetime.now(UTC)
        # The server lists a few hundred at a time.
        while overdue := [
            *filter(is_routine, client.get_scheduled_flow_runs_for_deployments(ours, now))
        ]:
            for other in overdue:
                client.set_flow_run_state(other.id, skipped, force=True)


def try_again(flow: Flow[..., Any], flow_run: FlowRun, state: State[Any]) -> None:
    """A process that is killed sends no mail. Try at once, until its file has been set aside."""
    if flow_run.deployment_id is None:
        return
    from fraudjob.job.holds import MOST_TRIES

    deaths = int(flow_run.labels.get(_DEATHS_LABEL, 0)) + 1
    log = logging.getLogger("fraudjob")
    if deaths > MOST_TRIES:
        cause = f"The run's process died {deaths} times in a row. It may need more memory."
        log.error("%s", cause)
        send_alarm(Path(flow_run.parameters["job"]), cause)
        return
    log.error("The process of run %s died; trying again.", flow_run.name)
    with get_client(sync_client=True) as client:
        client.create_flow_run_from_deployment(
            flow_run.deployment_id,
            parameters=flow_run.parameters,
            state=Scheduled(scheduled_time=datetime.now(UTC) + _PAUSE),
            labels={_DEATHS_LABEL: deaths},
        )
