"""Which Prefect server a command talks to: the job's own, the user's, or one made for the run.

Prefect reads its settings when it is imported, so nothing here imports it.
"""

import base64
import json
import os
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, field
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from urllib.parse import urlsplit

from filelock import FileLock, Timeout

from fraudjob.errors import FraudjobError, UsageError

from .telemetry import NO_CALLS_HOME

START_SECONDS = 90

_CLIENT = {
    # A server that hangs may delay the work by seconds, not by Prefect's usual minutes.
    "PREFECT_API_REQUEST_TIMEOUT": "15",
    "PREFECT_CLIENT_MAX_RETRIES": "2",
    "PREFECT_LOGGING_TO_API_BATCH_INTERVAL": "0.3",
    # Its console lines would repeat ours, with tracebacks.
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
    "PREFECT_INTERNAL_LOGGING_LEVEL": "CRITICAL",
    "PREFECT_SERVER_EPHEMERAL_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
}
_SERVER = NO_CALLS_HOME | {
    "PREFECT_SERVER_API_CSRF_PROTECTION_ENABLED": "true",
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    "PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION": "false",
    "PREFECT_SERVER_UI_API_URL": "/api",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    "PREFECT_SERVER_SERVICES_DB_VACUUM_ENABLED": "events,flow_runs",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
}
_THROWAWAY = {
    "PREFECT_SERVER_DATABASE_MIGRATE_ON_START": "false",
    "PREFECT_SERVER_UI_ENABLED": "false",
    "PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": "false",
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_ENABLED": "false",
    "PREFECT_SERVER_SERVICES_DB_VACUUM_ENABLED": "false",
}


@dataclass(frozen=True)
class Server:
    """A server of ours. It is on loopback, and `login` is "user:password"."""

    address: str
    login: str = field(repr=False)
    throwaway: bool = False


def home_of(job_dir: Path) -> Path:
    return job_dir.resolve() / "state" / "prefect"


def new_login() -> str:
    return f"fraudjob:{secrets.token_urlsafe(24)}"


def users_server() -> str | None:
    return os.environ.get("PREFECT_API_URL") or None


@contextmanager
def started(home: Path, login: str, *, port: int = 0, throwaway: bool = False) -> Iterator[Server]:
    """Returns at once, so that the caller can do its own imports before `is_up`."""
    inherited = {name: text for name, text in os.environ.items() if not name.startswith("PREFECT_")}
    own = {
        "PREFECT_HOME": str(home),
        "PREFECT_SERVER_API_AUTH_STRING": login,
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home / "ui"),
    }
    environment = inherited | _SERVER | own | (_THROWAWAY if throwaway else {})
    command = [sys.executable, "-P", "-m", f"{__package__}.server_process", str(port)]
    with (
        (home / "server.log").open("w") as log,
        subprocess.Popen(
            command + ["--throwaway"] * throwaway,
            cwd=home,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            start_new_session=True,  # Ctrl-C must not stop it before the run has reported
        ) as process,
    ):
        assert process.stdout is not None
        try:
            if not (address := process.stdout.readline().strip()):
                raise FraudjobError(f"The Prefect server did not start; see {log.name}.")
            yield Server(address, login, throwaway)
        finally:
            process.kill()


def is_up(server: Server, seconds: float) -> bool:
    login = base64.b64encode(server.login.encode()).decode()
    with closing(HTTPConnection(urlsplit(server.address).netloc, timeout=seconds)) as connection:
        try:
            connection.request("GET", "/api/version", headers={"Authorization": f"Basic {login}"})
            return connection.getresponse().status == 200
        except (OSError, HTTPException):
            return False


def point_prefect_at(server: Server | None, home: Path) -> None:
    """With no server of ours, the user's PREFECT_API_URL and credentials stand."""
    for name, text in _CLIENT.items():
        os.environ.setdefault(name, text)
    if server is None:
        os.environ.setdefault("PREFECT_HOME", str(home))
        return
    for name in ("PREFECT_API_KEY", "PREFECT_PROFILE"):
        os.environ.pop(name, None)
    os.environ["PREFECT_HOME"] = str(home)
    os.environ["PREFECT_API_URL"] = f"{server.address}/api"
    os.environ["PREFECT_API_AUTH_STRING"] = server.login
    os.environ["PREFECT_CLIENT_MAX_RETRIES"] = "1"  # on loopback, a server is either there or gone
    os.environ["PREFECT_CLIENT_SERVER_VERSION_CHECK_ENABLED"] = "false"
    # Or a proxy from the environment would be sent the password.
    unproxied = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or ""
    if unproxied != "*":
        os.environ["no_proxy"] = f"{unproxied},127.0.0.1".lstrip(",")


@contextmanager
def claimed(job_dir: Path) -> Iterator[None]:
    """One `serve` for each job. The system lets go of the lock however the process ends."""
    home = home_of(job_dir)
    for folder in (home.parent, home):
        folder.mkdir(mode=0o700, exist_ok=True)
    try:
        lock = FileLock(home / "serve.lock").acquire(timeout=2)
    except Timeout:
        raise UsageError(f"{job_dir} is already being served. Stop that `serve` first.") from None
    with lock:
        (home / "server.json").unlink(missing_ok=True)
        yield


def announce(job_dir: Path, server: Server) -> None:
    write_secret(home_of(job_dir) / "server.json", json.dumps(asdict(server)))


def write_secret(path: Path, text: str) -> None:
    draft = path.with_suffix(".part")
    draft.touch(mode=0o600)
    draft.write_text(text)
    draft.replace(path)


def is_served(job_dir: Path) -> bool:
    """Asks the lock, not the port: a copied job has the address of another's server."""
    path = home_of(job_dir) / "serve.lock"
    try:
        if path.exists():
            with FileLock(path).acquire(timeout=0.02, poll_interval=0.002):
                pass
    except Timeout:
        return True
    return False


def announced(job_dir: Path) -> Server | None:
    path = home_of(job_dir) / "server.json"
    if path.exists() and is_served(job_dir):
        return Server(**json.loads(path.read_text()))
    return None


@contextmanager
def server_for(job_dir: Path) -> Iterator[Server | None]:
    """Point Prefect at the best server for one run. None stands for the user's own."""
    if server := announced(job_dir):
        point_prefect_at(server, home_of(job_dir))
        yield server
        return
    with tempfile.TemporaryDirectory(prefix="fraudjob-", ignore_cleanup_errors=True) as folder:
        home = Path(folder)
        if users_server():
            point_prefect_at(None, home)
            yield None
            return
        with started(home, new_login(), throwaway=True) as server:
            point_prefect_at(server, home)
            yield server
