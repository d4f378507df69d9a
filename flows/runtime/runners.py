"""Take each job's runs from the server as they fall due, until told to stop."""

import asyncio
import logging
import signal
from contextlib import suppress
from pathlib import Path
from uuid import UUID

from httpx import HTTPError
from prefect import get_client
from prefect.client.orchestration import PrefectClient
from prefect.exceptions import ObjectNotFound
from prefect.runner import Runner

from fraudjob.errors import FraudjobError
from fraudjob.settings import Settings
from fraudjob.store.server_home import ServerHome
from fraudjob.wording import moment

from .. import definitions
from . import deployments, schedules
from .server import Server, announce

_POLL_SECONDS, _STOP_SECONDS = 2, 20
_QUICK_POLL_SECONDS = 0.4  # for a run on our own server, where a person may be waiting
# A job has a runner for each group. So its runs take turns, and wait neither for a backtest or a
# comparison, nor for another job.
_GROUPS = ((definitions.run, definitions.train), (definitions.backtest, definitions.compare))
log = logging.getLogger("fraudjob")


async def keep_serving(jobs: dict[Path, Settings], server: Server | None, home: ServerHome) -> None:
    """Deploy the jobs, and run their flows. `server` is None for the user's own."""
    runners, served, cycles = list[Runner](), list[UUID](), dict[Path, UUID]()
    async with get_client() as client:
        for job, settings in jobs.items():
            its_runners, ids = await _deploy(client, job, settings, own_server=server is not None)
            runners, served, cycles[job] = runners + its_runners, served + ids, ids[0]
            await schedules.start(client, job, settings, cycles[job])
        await deployments.clean_up(client, served, own_server=server is not None)
    working = [asyncio.create_task(runner.start(webserver=False)) for runner in runners]
    await asyncio.sleep(0)  # each runner takes SIGTERM for itself as it starts
    told_to_stop, loop = asyncio.Event(), asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(told_to_stop.set))
    for job, settings in jobs.items():
        if server:
            announce(job, server, home)
        _say_when(settings, ServerHome(job))

    watch = asyncio.create_task(_watch(jobs, cycles, server))
    stop = asyncio.create_task(told_to_stop.wait())
    await asyncio.wait([*working, watch, stop], return_when=asyncio.FIRST_COMPLETED)
    log.info("Stopping.")
    watch.cancel()  # before the schedules are paused, and so have no next run
    stopping = [asyncio.create_task(runner.astop()) for runner in runners if runner.started]
    if server is None:  # the user's server goes on, and would go on scheduling runs
        stopping.append(asyncio.create_task(_suspend(served)))
    await asyncio.wait([*working, *stopping], timeout=_STOP_SECONDS)
    if not told_to_stop.is_set():
        raise FraudjobError("The Prefect server stopped answering. Start `fraudjob serve` again.")


async def _deploy(
    client: PrefectClient, job: Path, settings: Settings, *, own_server: bool
) -> tuple[list[Runner], list[UUID]]:
    """Return the job's runners, and the ids of its deployments, the cycle's first."""
    schedules.schedule_of(settings)  # refuse a bad line before anything is changed
    known = await deployments.deployments_of(client, job, own_server=own_server)
    runners, ids = [], []
    for flows in _GROUPS:
        quick = own_server and definitions.run in flows
        runner = Runner(
            query_seconds=_QUICK_POLL_SECONDS if quick else _POLL_SECONDS,
            prefetch_seconds=0,
            limit=1,
            pause_on_shutdown=False,
        )
        runners.append(runner)
        ids += [await deployments.deploy(client, runner, f, job, settings, known) for f in flows]
    return runners, ids


def _say_when(settings: Settings, home: ServerHome) -> None:
    if due := settings.local(home.next_run()):
        message = "Serving %s; its next run is on %s (%s)."
        log.info(message, settings.name, moment(due), settings.timezone)
    else:
        message = "Serving %s, but no run is due: its schedule is paused, deleted or months away."
        log.warning(message, settings.name)


async def _suspend(served: list[UUID]) -> None:
    async with get_client() as client:
        for each in served:
            with suppress(HTTPError, ObjectNotFound):
                await deployments.suspend(client, await client.read_deployment(each))


async def _watch(
    jobs: dict[Path, Settings], cycles: dict[Path, UUID], server: Server | None
) -> None:
    """Note each job's next run, until our server is down. The user's server may come back."""
    async with get_client() as client:
        while server is None or await asyncio.to_thread(server.get, "/version", 120):
            await asyncio.sleep(2 * _POLL_SECONDS)
            for job, cycle in cycles.items():
                with suppress(HTTPError, OSError, ObjectNotFound):
                    await schedules.note_next_runs(client, job, jobs[job], cycle)
