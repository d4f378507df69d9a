"""Timing and table rows for the benchmarks that set fraudjob beside its peers."""

import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import contextmanager
from pathlib import Path
from typing import Any

FRAUDJOB = Path(sys.executable).with_name("fraudjob")
QUIET = {
    "DO_NOT_TRACK": "1",
    "EVIDENTLY_DISABLE_TELEMETRY": "1",
    "YDATA_PROFILING_NO_ANALYTICS": "1",
}


def timed(*command):
    """Seconds, peak gigabytes and output. A child's peak is never below this process's own."""
    started = time.perf_counter()
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(
            list(map(str, command)), stdout=out, stderr=log, env=os.environ | QUIET
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        for file in (out, log):
            file.seek(0)
        if status:
            raise SystemExit(f"{command} failed:\n{out.read()[:2000]}\n{log.read()[-2000:]}")
        return seconds, usage.ru_maxrss / 2**20, out.read()


@contextmanager
def served(job, fraudjob=FRAUDJOB):
    command = [fraudjob, "serve", "--job", job]
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            next(line for line in server.stderr if "Serving" in line)
            yield
        finally:
            server.terminate()
            server.communicate()


def best_time(work: Callable[[], Any], seconds: float = 2.0) -> tuple[float, Any]:
    """The shortest of up to 20 runs, and the result.

    There are two runs at least, as the first may load or compile code, unless it takes over 10 s.
    """
    times: list[float] = []
    while len(times) < 20 and sum(times) < (seconds if len(times) > 1 else 10):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def print_header() -> None:
    print("| Task | fraudjob | Peer | Peer's time | Ratio | Goal | Largest difference |")
    print("|---|--:|---|--:|--:|--:|--:|")


def print_row(
    task: str, ours: float, peer: str, theirs: float, goal: float | None, difference: float | None
) -> None:
    verdict = "" if goal is None else f"{goal} ({'met' if theirs >= goal * ours else 'missed'})"
    gap = "" if difference is None else f"{difference:.0e}" if difference else "0"
    cells = task, _duration(ours), peer, _duration(theirs), f"{theirs / ours:.1f}", verdict, gap
    print(f"| {' | '.join(cells)} |", flush=True)


def _duration(seconds: float) -> str:
    value, unit = (seconds, "s") if seconds >= 1 else (seconds * 1000, "ms")
    return f"{value:.{max(0, 2 - math.floor(math.log10(value)))}f} {unit}"
