"""Take each job's runs from the server as they fall due, until told to stop."""

import asyncio
import logging
import signal
from pathlib import Path

from prefect import get_client
from prefect.runner import Runner

from fraudjob.errors import FraudjobError
from fraudjob.settings import Settings

from . import deployments
from .outcome import prefect_trouble
from .schedule import next_run
from .server import Server, announce, is_up

POLL_SECONDS = 2
_STOP_SECONDS = 20

log = logging.getLogger("fraudjob")


def keep_serving(jobs: dict[Path, Settings], server: Server | None) -> None:
    try:
        asyncio.run(_serve(jobs, server))
    except FraudjobError:
        raise
    except Exception as error:
        raise FraudjobError(
            f"The Prefect server cannot be used. {prefect_trouble(error)} "
            "Check PREFECT_API_URL and its credentials, if you set them."
        ) from None


async def _serve(jobs: dict[Path, Settings], server: Server | None) -> None:
    # A runner for each job, so that a job's runs take turns and no job waits for another.
    runners = {job: Runner(query_seconds=POLL_SECONDS, prefetch_seconds=0, limit=1) for job in jobs}
    await _prepare(runners, jobs, own_server=server is not None)
    working = [asyncio.create_task(runner.start(webserver=False)) for runner in runners.values()]
    await asyncio.sleep(0)  # each runner takes SIGTERM for itself as it starts

    told_to_stop = asyncio.Event()
    loop = asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(told_to_stop.set))
    for job, settings in jobs.items():
        if server:
            announce(job, server)
        when = f"{next_run(settings):%Y-%m-%d %H:%M %Z}"
        log.info("Serving %s; its next run is at %s.", settings.name, when)

    watches = [asyncio.create_task(told_to_stop.wait()), asyncio.create_task(_until_down(server))]
    await asyncio.wait([*working, *watches], return_when=asyncio.FIRST_COMPLETED)
    log.info("Stopping.")
    stopping = [asyncio.create_task(r.astop()) for r in runners.values() if r.started]
    await asyncio.wait([*working, *stopping], timeout=_STOP_SECONDS)
    if not told_to_stop.is_set():
        raise FraudjobError("The Prefect server stopped answering. Start `fraudjob serve` again.")


async def _prepare(
    runners: dict[Path, Runner], jobs: dict[Path, Settings], *, own_server: bool
) -> None:
    async with get_client() as client:
        served = []
        for job, settings in jobs.items():
            ids = await deployments.deploy(runners[job], job, settings)
            await deployments.catch_up(client, ids[0], settings)
            served += ids
        await deployments.close_dead_runs(client, None if own_server else served)
        if own_server:
            await deployments.drop_others(client, served)


async def _until_down(server: Server | None) -> None:
    """The user's server may come back, but nothing will restart ours."""
    while server is None or await asyncio.to_thread(is_up, server, 120):
        await asyncio.sleep(POLL_SECONDS)
