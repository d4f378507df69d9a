"""The job's own Prefect server: starting it, and pointing a process at it or at the user's.

Prefect reads its settings when it is imported, so nothing here imports it.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from fraudjob.errors import FraudjobError
from fraudjob.store.server_home import DATABASE, ServerHome

if TYPE_CHECKING:
    import httpx

_START_SECONDS = 90
_NO_CALLS_HOME = {"DO_NOT_TRACK": "1", "PREFECT_SERVER_ANALYTICS_ENABLED": "false"}
_CLIENT = _NO_CALLS_HOME | {
    # A server that hangs may delay the work by seconds, not by Prefect's usual minutes.
    "PREFECT_API_REQUEST_TIMEOUT": "15",
    "PREFECT_LOGGING_TO_API_BATCH_INTERVAL": "0.3",
    # Its console lines would repeat ours, with tracebacks.
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
    "PREFECT_INTERNAL_LOGGING_LEVEL": "CRITICAL",
    "PREFECT_SERVER_EPHEMERAL_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
}
_SERVER = _NO_CALLS_HOME | {
    # Prefect turns on SQLite's WAL, whose index is a file mapped into memory, which a network share
    # cannot keep coherent. "unix-excl" locks the database to one process, and maps no file.
    "PREFECT_SERVER_DATABASE_CONNECTION_URL": (
        f"sqlite+aiosqlite:///file:{DATABASE}?vfs=unix-excl&uri=true"
    ),
    "PREFECT_SERVER_API_CSRF_PROTECTION_ENABLED": "true",
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    "PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION": "false",
    "PREFECT_SERVER_UI_API_URL": "/api",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    "PREFECT_SERVER_SERVICES_DB_VACUUM_ENABLED": "events,flow_runs",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",  # less rounds to a busy loop
}


class Server(NamedTuple):
    """A server of ours. It is on loopback, and `login` is "user:password"."""

    address: str
    login: str
    reports: str = ""  # as announced to a job: the URL path that stands for its folder

    def client(self, seconds: float) -> "httpx.Client":
        """Return a client of the server's REST API, which waits that long for an answer."""
        import httpx

        user, _, password = self.login.partition(":")
        # Plain HTTP on loopback: no proxy may see the password, and no certificates need loading.
        local: dict[str, Any] = {"trust_env": False, "verify": False, "timeout": seconds}
        return httpx.Client(base_url=f"{self.address}/api", auth=(user, password), **local)

    def get(self, path: str, seconds: float) -> Any:
        """Return the API's answer, or None if there is none in time."""
        import httpx

        with self.client(seconds) as client, suppress(httpx.HTTPError):
            return client.get(path).raise_for_status().json()
        return None


def users_server() -> str | None:
    """Return the address of the user's own Prefect server, if the environment names one."""
    return os.environ.get("PREFECT_API_URL") or None


@contextmanager
def started(
    home: ServerHome, port: int = 0, meanwhile: Callable[[Server], object] = lambda _: None
) -> Iterator[Server]:
    """Start the job's server, call `meanwhile`, and wait until the server answers."""
    inherited = {name: text for name, text in os.environ.items() if not name.startswith("PREFECT_")}
    own = {
        "PREFECT_HOME": str(home.path),
        "PREFECT_SERVER_API_AUTH_STRING": home.login(),
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home.path / "ui"),
    }
    with (
        home.log.open("w") as log,
        subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.server_process", str(port), home.job_dir],
            cwd=home.path,
            env=inherited | _SERVER | own,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            start_new_session=True,  # Ctrl-C must not stop it before the run has reported
        ) as process,
    ):
        assert process.stdout is not None
        try:
            server = Server(process.stdout.readline().strip(), home.login())
            meanwhile(server)
            if not (server.address and server.get("/version", _START_SECONDS)):
                raise FraudjobError(f"The Prefect server did not start; see {home.log}.")
            yield server
        finally:
            process.kill()


@contextmanager
def own_server(job: Path, meanwhile: Callable[[], object]) -> Iterator[None]:
    """Keep the job's server up for some runs in this process, unless the user has a server.

    `meanwhile` is work to do while the server starts. It may import Prefect.
    """
    if users_server():
        yield
        return

    def connect_and_work(server: Server) -> None:
        announce(job, server, home)
        connect(job)
        meanwhile()

    home = ServerHome(job)
    with home.claimed(), home.hosting([home]), started(home, 0, connect_and_work):
        yield
        time.sleep(2)  # tasks reach the server as events, which it records once a second


def announce(job: Path, server: Server, home: ServerHome) -> None:
    """Tell the job's commands and runs about the server, which has its files in `home`."""
    told = server._replace(reports=home.reports_address(job))
    ServerHome(job).announce(json.dumps(told._asdict()))


def announced(job: Path) -> Server | None:
    """Return the server of ours that is serving the job, if one is."""
    return Server(**json.loads(text)) if (text := ServerHome(job).announced()) else None


def connect(job: Path) -> bool:
    """Point Prefect at the job's server if that is up, else at the user's. Say if either is."""
    server = announced(job)
    if found := bool(server or users_server()):
        point_prefect_at(server, ServerHome(job))
    return found


def point_prefect_at(server: Server | None, home: ServerHome) -> None:
    """Set Prefect's client up. With no server of ours, the user's URL and credentials stand."""
    # A server of ours tries again by itself while it is busy, and does not come back once gone.
    retries = {"PREFECT_CLIENT_MAX_RETRIES": "1" if server else "3"}
    for name, text in (_CLIENT | retries).items():
        os.environ.setdefault(name, text)
    if server is None:
        os.environ.setdefault("PREFECT_HOME", str(home.path))
        return
    for name in ("PREFECT_API_KEY", "PREFECT_PROFILE"):
        os.environ.pop(name, None)
    os.environ["PREFECT_HOME"] = str(home.path)
    os.environ["PREFECT_API_URL"] = f"{server.address}/api"
    os.environ["PREFECT_API_AUTH_STRING"] = server.login
    os.environ["PREFECT_CLIENT_SERVER_VERSION_CHECK_ENABLED"] = "false"
    # Or a proxy from the environment would be sent the password.
    unproxied = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or ""
    if unproxied != "*":
        os.environ["no_proxy"] = f"{unproxied},127.0.0.1".lstrip(",")
