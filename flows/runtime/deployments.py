"""A job's flows as Prefect deployments, which keep what a person has changed in the UI."""

import logging
from pathlib import Path
from typing import Any
from uuid import UUID

from prefect import Flow, State
from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.actions import DeploymentScheduleCreate, DeploymentUpdate
from prefect.client.schemas.filters import DeploymentFilter
from prefect.client.schemas.responses import DeploymentResponse
from prefect.runner import Runner
from prefect.states import Crashed
from prefect.types.entrypoint import EntrypointType

from fraudjob.settings import Settings

from .. import definitions
from . import schedules
from .names import deployment_name, place_mark

# Marks a pause as ours, to be ended when the job is served again. A person's pause has no tag.
_NOT_SERVED = "not-served"


async def deployments_of(
    client: PrefectClient, job: Path, *, own_server: bool
) -> list[DeploymentResponse]:
    """Return the job's deployments, under any name that it has had."""
    here = DeploymentFilter.model_validate(
        {} if own_server else {"name": {"like_": place_mark(job)}}
    )
    found = await client.read_deployments(deployment_filter=here)
    mark = f"-{place_mark(job)}"
    return [d for d in found if d.name.endswith(mark) or d.parameters.get("job") == str(job)]


async def deploy(
    client: PrefectClient,
    runner: Runner,
    flow: Flow[..., Any],
    job: Path,
    settings: Settings,
    known: list[DeploymentResponse],
) -> UUID:
    """Deploy a flow to the runner. `known` are the job's deployments so far."""
    name, flow_id = deployment_name(job, settings), await client.create_flow(flow)
    earlier = [each for each in known if each.flow_id == flow_id]
    before = max(earlier, key=lambda each: (each.name == name, each.created), default=None)
    kept = _as_left_in_the_ui(before) if before else {"parameters": {"job": str(job)}}
    if kept["parameters"].get("job") != str(job):
        message = "%s/%s works on one job only, so its parameter `job` is set back."
        logging.getLogger("fraudjob").warning(message, flow.name, name)
        kept["parameters"]["job"] = str(job)
    deployed = await runner.aadd_flow(
        flow, name=name, entrypoint_type=EntrypointType.MODULE_PATH, **kept
    )
    if flow is definitions.run:
        await schedules.apply_settings(client, await client.read_deployment(deployed), settings)
    # Last, so that a start which is killed halfway sets the schedule again.
    await client.update_deployment(
        deployed, DeploymentUpdate(version=schedules.version_of(settings))
    )
    return deployed


def _as_left_in_the_ui(deployment: DeploymentResponse) -> dict[str, Any]:
    """Return the options that deploy it again unchanged, but for a pause of our own."""
    first_release = schedules.is_from_first_release(deployment)
    limit, fields = (
        deployment.global_concurrency_limit,
        {"schedule", "active", "slug", "parameters"},
    )
    return {
        "schedules": [
            DeploymentScheduleCreate(**each.model_dump(include=fields))
            for each in deployment.schedules
        ],
        "paused": deployment.paused and not (first_release or _NOT_SERVED in deployment.tags),
        "tags": [tag for tag in deployment.tags if tag != _NOT_SERVED],
        "parameters": dict(deployment.parameters),
        "description": deployment.description,
        "concurrency_limit": limit.limit if limit else None,
        "version": deployment.version,
    }


async def suspend(client: PrefectClient, deployment: DeploymentResponse) -> None:
    """Pause a deployment that nothing serves, so that its late runs do not pile up."""
    if not deployment.paused:
        tagged = DeploymentUpdate(tags=[*{*deployment.tags, _NOT_SERVED}])
        await client.update_deployment(deployment.id, tagged)
        await client.pause_deployment(deployment.id)


async def clean_up(client: PrefectClient, served: list[UUID], *, own_server: bool) -> None:
    """Close the runs that died with the last `serve`, and suspend the jobs that are left out."""
    dead = schedules.runs_in(["PENDING", "RUNNING", "CANCELLING"], None if own_server else served)
    for flow_run in await client.read_flow_runs(flow_run_filter=dead):
        crashed: State[None] = Crashed(message="Killed; the next run finishes its work.")
        await client.set_flow_run_state(flow_run.id, crashed, force=True)
    for deployment in await client.read_deployments() if own_server else ():
        if deployment.id not in served:
            await suspend(client, deployment)
