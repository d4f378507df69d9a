"""Keep a process standing by with its libraries loaded, so that a served run starts at once."""

import gc
import multiprocessing
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from types import SimpleNamespace
from typing import Any

from prefect import flow_engine

# Not our own modules: a run must not be half of one release and half of the next.
_LIBRARIES = ("prefect.artifacts", "polars", "numba", "scipy.special", "jinja2", "tomlkit")
_SPAWN = multiprocessing.get_context("spawn")


def _stand_by(orders: Connection) -> None:
    """Load the libraries, then wait for one function to call. End if none comes."""
    try:
        gc.disable()  # the imports make millions of objects and no garbage
        for name in _LIBRARIES:
            import_module(name)
        gc.freeze()
        gc.enable()
        target, arguments = orders.recv()
    except (EOFError, KeyboardInterrupt):
        return
    target(*arguments)


class _Standby:
    """Hands out one waiting process, and starts the next when that has ended."""

    def __init__(self) -> None:
        self._lock, self._open = threading.Lock(), True
        self._waiting: tuple[Any, Connection] | None = None
        self._refill()

    def process(self, target: Callable[..., Any], args: tuple[Any, ...]) -> Any:
        """Return a process that calls `target` once it is started, as `Process` does."""
        with self._lock:
            waiting, self._waiting = self._waiting, None
        if waiting is None or not waiting[0].is_alive():
            process = _SPAWN.Process(target=target, args=args)
            start = process.start
        else:
            process, orders = waiting

            def start() -> None:
                with orders, suppress(BrokenPipeError):  # if it has just died, the run has crashed
                    orders.send((target, args))

        def start_and_refill() -> None:
            del vars(process)["start"]
            start()
            threading.Thread(target=self._refill, args=[process], daemon=True).start()

        vars(process)["start"] = start_and_refill
        return process

    def close(self) -> None:
        """End the process that waits."""
        with self._lock:
            self._open = False
            if self._waiting:
                self._waiting[0].kill()

    def _refill(self, after: BaseProcess | None = None) -> None:
        if after:  # loading would slow its run down
            wait([after.sentinel])
        with self._lock:
            if self._open and not self._waiting:
                theirs, ours = _SPAWN.Pipe(duplex=False)
                with theirs:
                    (process := _SPAWN.Process(target=_stand_by, args=[theirs])).start()
                self._waiting = process, ours


@contextmanager
def standing_by() -> Iterator[None]:
    """Have Prefect's runners take their runs' processes from a standby.

    Prefect has no setting for this: it asks `multiprocessing` for a process. Should it come to
    start runs in another way, they are merely slower again.
    """
    standby = _Standby()
    context = SimpleNamespace(Process=standby.process)
    changed = vars(multiprocessing) | {"get_context": lambda *_: context}
    vars(flow_engine)["multiprocessing"] = SimpleNamespace(**changed)
    try:
        yield
    finally:
        vars(flow_engine)["multiprocessing"] = multiprocessing
        standby.close()
