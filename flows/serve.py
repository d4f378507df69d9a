"""`fraudjob serve`: a Prefect server, and the jobs' flows deployed on it."""

import logging
import socket
from contextlib import ExitStack
from pathlib import Path

from fraudjob.errors import FraudjobError, UsageError
from fraudjob.settings import load_settings

from . import server as servers
from .schedule import next_run
from .server_process import HOST

USUAL_PORT = 4200

log = logging.getLogger("fraudjob")


def serve(job_dirs: list[Path], port: int | None) -> None:
    jobs = {job_dir.resolve(): load_settings(job_dir) for job_dir in job_dirs}
    for settings in jobs.values():
        next_run(settings)
    home = servers.home_of(job_dirs[0])
    with ExitStack() as stack:
        for job_dir in jobs:
            stack.enter_context(servers.claimed(job_dir))
        server = None
        if not servers.users_server():
            server = stack.enter_context(servers.started(home, _login(home), port=_free(port)))
        servers.point_prefect_at(server, home)
        from .runners import keep_serving

        if server:
            if not servers.is_up(server, servers.START_SECONDS):
                raise FraudjobError(f"The Prefect server did not start; see {home / 'server.log'}.")
            log.info("Prefect's UI is at %s; its password is in %s", server.address, home / "login")
        keep_serving(jobs, server)


def _login(home: Path) -> str:
    """Kept from one start to the next, so that a browser stays signed in."""
    path = home / "login"
    if not (path.exists() and path.read_text().strip()):
        servers.write_secret(path, servers.new_login())
    return path.read_text().strip()


def _free(asked: int | None) -> int:
    """The port that was asked for; else Prefect's usual one, or any if another job has that."""
    port = USUAL_PORT if asked is None else asked
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        if asked is None:
            return 0
        raise UsageError(f"Port {port} cannot be used: {error.strerror}. Name another.") from None
    return port
