"""Start each served run from a process that has loaded Prefect already, which saves two seconds."""

import multiprocessing
import sys
from multiprocessing import forkserver
from types import SimpleNamespace

from prefect import flow_engine

# Not polars, nor anything that imports it: its threads would not survive a fork.
_LOADED = ["prefect.flow_engine", "prefect.artifacts", "numba", "jinja2", "scipy.special"]


def start_runs_warm() -> None:
    """Have Prefect's runner fork its runs from a fork server. Each still has a process of its own.

    Prefect has no setting for this, and asks `multiprocessing` for "spawn" by name. Should it come
    to start runs in another way, they are merely slower again.
    """
    if sys.platform != "linux":  # elsewhere, system libraries are not safe to fork
        return
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(_LOADED)
    forkserver.ensure_running()
    changed = vars(multiprocessing) | {"get_context": lambda *_: context}
    vars(flow_engine)["multiprocessing"] = SimpleNamespace(**changed)
