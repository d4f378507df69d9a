"""A real PostgreSQL on loopback, in a temporary folder."""

import os
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from adbc_driver_postgresql import dbapi

PASSWORD = "s3cret/p@ss word"
# PostgreSQL refuses to run as root.
_ACCOUNT = {"user": "nobody"} if os.geteuid() == 0 else {}


def programs() -> Path | None:
    """The folder of the server's programs, which Debian keeps off the path."""
    found = shutil.which("pg_ctl") or max(
        Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=None
    )
    return Path(found).parent if found else None


@dataclass
class Postgres:
    folder: Path
    port: int

    def url(self) -> str:
        return f"postgresql://ann@127.0.0.1:{self.port}/postgres"

    def connect(self):
        place = f"host=127.0.0.1 port={self.port} user=ann password='{PASSWORD}' dbname=postgres"
        return dbapi.connect(place, autocommit=True)

    def run(self, program: str, *arguments: str) -> None:
        command = [programs() / program, "-D", "data", *arguments]
        subprocess.run(command, cwd=self.folder, check=True, stdout=subprocess.DEVNULL, **_ACCOUNT)

    def start(self) -> None:
        options = f"-h 127.0.0.1 -p {self.port} -k '' -c fsync=off"
        self.run("pg_ctl", "start", "-l", "log", "-o", options)

    def stop(self) -> None:
        """Stop as in a crash."""
        self.run("pg_ctl", "stop", "-m", "immediate")


@contextmanager
def postgres_server() -> Iterator[Postgres]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    with tempfile.TemporaryDirectory() as name:
        server = Postgres(Path(name), port)
        (server.folder / "password").write_text(PASSWORD)
        if _ACCOUNT:
            for path in (server.folder, server.folder / "password"):
                shutil.chown(path, **_ACCOUNT)
        login = ["-U", "ann", "--pwfile", "password", "-A", "scram-sha-256"]
        server.run("initdb", *login, "--no-sync", "--no-locale", "-E", "UTF8")
        server.start()
        try:
            yield server
        finally:
            if (server.folder / "data/postmaster.pid").exists():
                server.stop()
