"""A job's flows as Prefect deployments, and what an outage leaves to be put right."""

import hashlib
import logging
import re
import socket
from datetime import UTC, datetime
from pathlib import Path
from uuid import UUID

from prefect import State
from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.sorting import FlowRunSort
from prefect.runner import Runner
from prefect.schedules import Cron
from prefect.states import Crashed
from prefect.types.entrypoint import EntrypointType

from fraudjob.privacy import mask
from fraudjob.settings import Settings

from . import definitions
from .routine import CATCH_UP
from .schedule import next_run

FLOWS = (definitions.run, definitions.train, definitions.backtest, definitions.compare)

log = logging.getLogger("fraudjob")


def deployment_name(job_dir: Path, settings: Settings) -> str:
    """The job's name, and a mark of its place: a copy of a job must not take over its schedule."""
    place = hashlib.sha256(f"{socket.gethostname()}:{job_dir.resolve()}".encode()).hexdigest()
    words = re.sub(r"\W+", "-", mask(settings.name)).strip("-")
    return f"{words or 'job'}-{place[:6]}"


async def deploy(runner: Runner, job_dir: Path, settings: Settings) -> list[UUID]:
    """Returns the deployments' ids, the cycle's first."""
    cron = Cron(settings.schedule.cron, timezone=settings.timezone)
    return [
        await runner.aadd_flow(
            flow,
            name=deployment_name(job_dir, settings),
            schedule=cron if flow is definitions.run else None,
            parameters={"job": str(job_dir)},
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
        for flow in FLOWS
    ]


async def close_dead_runs(client: PrefectClient, deployments: list[UUID] | None) -> None:
    """Runs that died with the last `serve` would stay "Running" for good."""
    unfinished = {"state": {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}}
    ours = {"deployment_id": {"any_": deployments}} if deployments else {}
    wanted = FlowRunFilter.model_validate(unfinished | ours)
    for flow_run in await client.read_flow_runs(flow_run_filter=wanted):
        crashed: State[None] = Crashed(message="Killed; the next run finishes its work.")
        await client.set_flow_run_state(flow_run.id, crashed, force=True)


async def drop_others(client: PrefectClient, served: list[UUID]) -> None:
    """The schedule of a job that was moved or renamed would pile up runs that nothing takes."""
    for deployment in await client.read_deployments():
        if deployment.id not in served:
            await client.delete_deployment(deployment.id)


async def catch_up(client: PrefectClient, cycle: UUID, settings: Settings) -> None:
    """Prefect forgets the runs that a paused schedule missed, so ask for one in their place."""
    done = {"type": {"any_": ["COMPLETED", "FAILED"]}}
    wanted = FlowRunFilter.model_validate({"deployment_id": {"any_": [cycle]}, "state": done})
    latest = await client.read_flow_runs(
        flow_run_filter=wanted, sort=FlowRunSort.START_TIME_DESC, limit=1
    )
    since = latest[0].start_time if latest else (await client.read_deployment(cycle)).created
    if since and (missed := next_run(settings, since)) <= datetime.now(UTC):
        log.info("%s missed its run of %s; catching up.", settings.name, f"{missed:%Y-%m-%d %H:%M}")
        await client.create_flow_run_from_deployment(cycle, tags=[CATCH_UP])
