"""Timing and table rows for the benchmarks that set fraudjob beside its peers."""

import math
import time
from collections.abc import Callable
from typing import Any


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
