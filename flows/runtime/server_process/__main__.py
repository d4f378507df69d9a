"""A Prefect server that lives exactly as long as the process that started it.

    python -m fraudjob.flows.runtime.server_process PORT JOB

It prints its address. `prefect server start` would outlive a `kill -9` of its parent.
"""

import gc
import os
import socket
import sys
import threading
from pathlib import Path

from . import HOST


def _end_with_parent() -> None:
    # The system closes the pipe however the parent ends. SQLite needs no farewell.
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def main(port: int, job: Path) -> None:
    """Serve on this port, or on any free one for 0, until the parent ends."""
    gc.disable()  # the imports make millions of objects and no garbage
    threading.Thread(target=_end_with_parent, daemon=True).start()
    # Bound before the imports, so that clients queue up instead of polling.
    listener = socket.create_server((HOST, port))
    address = f"http://{HOST}:{listener.getsockname()[1]}"
    os.environ["PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS"] = address
    print(address, flush=True)
    import uvicorn
    from prefect.server.api.server import create_app

    from fraudjob.store.server_home import ServerHome

    from .busy_database import RetryWhenBusy
    from .reports import Reports

    app = create_app()
    app.add_middleware(RetryWhenBusy)
    app.add_middleware(Reports, home=ServerHome(job))
    config = uvicorn.Config(app, log_config=None, access_log=False, lifespan="on")
    gc.freeze()
    gc.enable()
    uvicorn.Server(config).run([listener])


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]))
