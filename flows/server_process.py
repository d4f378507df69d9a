"""A Prefect server that lives exactly as long as the process that started it.

    python -m fraudjob.flows.server_process PORT [--throwaway]

It runs in its home folder, and prints the port that it listens on. Prefect's own temporary server
outlives `kill -9`, shares a database with every other, and takes twice as long to start.
"""

import asyncio
import gc
import os
import shutil
import socket
import sys
import threading
from pathlib import Path

HOST = "127.0.0.1"


def _end_with_parent(throwaway: bool) -> None:
    # The system closes the pipe however the parent ends. SQLite needs no farewell.
    os.read(sys.stdin.fileno(), 1)
    if throwaway:
        shutil.rmtree(Path.cwd(), ignore_errors=True)
    os._exit(0)


async def _create_tables() -> None:
    """A database with no past needs only the latest schema, not a hundred migrations."""
    from prefect.server.database import provide_database_interface
    from sqlalchemy.schema import CreateIndex, CreateTable

    database = provide_database_interface()
    async with (await database.engine()).begin() as connection:
        for table in database.Base.metadata.tables.values():
            await connection.execute(CreateTable(table))
            for index in table.indexes:
                if index.unique:  # upserts need these; the others only speed up a large table
                    await connection.execute(CreateIndex(index, if_not_exists=True))


async def _serve(listener: socket.socket, throwaway: bool) -> None:
    import uvicorn
    from prefect.server.api.server import create_app

    if throwaway:
        await _create_tables()
    app = create_app(ephemeral=throwaway)
    gc.freeze()
    gc.enable()
    config = uvicorn.Config(app, log_config=None, access_log=False, lifespan="on")
    await uvicorn.Server(config).serve([listener])


def main(port: int, throwaway: bool) -> None:
    gc.disable()  # the imports make millions of objects and no garbage
    threading.Thread(target=_end_with_parent, args=[throwaway], daemon=True).start()
    # Bound before the imports, so that clients queue up instead of polling.
    listener = socket.create_server((HOST, port))
    address = f"http://{HOST}:{listener.getsockname()[1]}"
    os.environ["PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS"] = address
    print(address, flush=True)
    asyncio.run(_serve(listener, throwaway))


if __name__ == "__main__":
    main(int(sys.argv[1]), "--throwaway" in sys.argv)
