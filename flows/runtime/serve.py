"""`fraudjob serve`: a Prefect server, and the jobs' flows deployed on it."""

import asyncio
import logging
import socket
from contextlib import ExitStack
from pathlib import Path

from fraudjob.errors import FraudjobError, UsageError
from fraudjob.settings import load_settings
from fraudjob.store.server_home import ServerHome, shared_home

from .run_flow import prefect_trouble
from .server import point_prefect_at, started, users_server
from .server_process import HOST

USUAL_PORT = 4200


def serve(job_dirs: list[Path], port: int | None) -> None:
    """Run the jobs on their schedules until told to stop."""
    jobs = {job.resolve(): load_settings(job) for job in job_dirs}
    homes = [ServerHome(job) for job in jobs]
    home, server = homes[0], None
    with ExitStack() as stack:
        for each in homes:
            stack.enter_context(each.claimed())
        if not users_server():
            port, home = _free(port), shared_home(homes)
            stack.enter_context(home.hosting(homes))
            server = stack.enter_context(started(home, port))
            message = "Prefect's UI is at %s; its password is in %s"
            logging.getLogger("fraudjob").info(message, server.address, home.path / "login")
        point_prefect_at(server, home)
        from .runners import keep_serving
        from .standby import standing_by

        stack.enter_context(standing_by())
        try:
            asyncio.run(keep_serving(jobs, server, home))
        except FraudjobError:
            raise
        except Exception as error:
            raise FraudjobError(
                f"The Prefect server cannot be used. {prefect_trouble(error)} "
                "Check PREFECT_API_URL and its credentials, if you set them."
            ) from None


def _free(asked: int | None) -> int:
    """Return the port asked for; else Prefect's usual one, or any if another job has that."""
    port = USUAL_PORT if asked is None else asked
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        if asked is None:
            return 0
        raise UsageError(f"Port {port} cannot be used: {error.strerror}. Name another.") from None
    return port
