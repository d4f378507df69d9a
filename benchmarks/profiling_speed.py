"""Time the profiles against fg-data-profiling's minimal mode, on one simulated table.

    python benchmarks/profiling_speed.py [--rows 1000000]

Both sides start from a frame in memory, with their imports done, and end with the HTML page.
"""

import argparse
import contextlib
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

from fraudjob.columns import LABEL, TIME, ColumnType
from fraudjob.profile import brief, profile, write_deep_profile
from fraudjob.report.profile.page import render_profile
from fraudjob.settings import Profiling
from fraudjob.summary.profile import FileProfile


def table(rows: int) -> tuple[pl.DataFrame, dict[str, ColumnType]]:
    """30 columns: a time, a label, 22 numbers of four shapes (six with blanks), 6 categories."""
    random = np.random.default_rng(0)
    shared = random.normal(size=rows)
    shapes = [
        lambda z: np.exp(3 + z).round(2),
        lambda z: z,
        lambda z: random.poisson(np.exp(z / 2)).astype(float),
        lambda z: (600 + 40 * z).round(),
    ]
    numbers = {}
    for index in range(22):
        values = shapes[index % 4](shared * index / 22 + random.normal(size=rows))
        blank = random.random(rows) < (0.1 if index >= 16 else 0)
        numbers[f"number_{index}"] = np.where(blank, np.nan, values)
    categories = {
        f"category_{size}": pl.Series([f"level {level}" for level in range(size)]).gather(
            (size * random.random(rows) ** 2).astype(int)
        )
        for size in (2, 4, 8, 20, 50, 500)
    }
    added = {
        TIME: np.datetime64("2026-01-01", "us") + np.sort(random.integers(0, 10**13, rows)),
        LABEL: (shared + random.normal(size=rows) > 3.3).astype(np.int8),
    }
    types: dict[str, ColumnType] = dict.fromkeys(numbers, "number")
    types |= dict.fromkeys(categories, "category")
    return pl.DataFrame(numbers | categories | added, nan_to_null=True), types


def best_of(runs: int, work: Callable[[], object]) -> float:
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def minimal_mode_seconds(rows: pl.DataFrame) -> float:
    os.environ["YDATA_PROFILING_NO_ANALYTICS"] = "1"
    with contextlib.redirect_stdout(sys.stderr):
        from data_profiling import ProfileReport

        frame = rows.to_pandas()
        ProfileReport(frame.iloc[:500, :4], minimal=True, progress_bar=False).to_html()
        return best_of(1, lambda: ProfileReport(frame, minimal=True, progress_bar=False).to_html())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--no-peer", action="store_true", help="skip fg-data-profiling")
    arguments = parser.parse_args()
    rows, types = table(arguments.rows)
    half = rows.head(rows.height // 2)

    def full() -> None:
        found = profile(rows, types, amount="number_0", options=Profiling())
        render_profile(FileProfile(**dict(found), file="table"))

    def deep() -> None:
        with tempfile.TemporaryDirectory() as folder:
            if failure := write_deep_profile(rows, types, Path(folder, "deep.html"), title="table"):
                raise SystemExit(failure)

    ours = best_of(3, full)
    print("| What | Rows, by 30 columns | Seconds | Times faster |\n|---|--:|--:|--:|")
    print(f"| Brief profile | {half.height:,} | {best_of(9, lambda: brief(half, types)):.3f} | |")
    if arguments.no_peer:
        print(f"| Full profile and its page | {rows.height:,} | {ours:.2f} | |")
        return
    peer = minimal_mode_seconds(rows)
    print(f"| Full profile and its page | {rows.height:,} | {ours:.2f} | {peer / ours:.0f} |")
    print(f"| fg-data-profiling, minimal mode | {rows.height:,} | {peer:.1f} | 1 |")
    print(f"| Deep profile, with its process's start | a sample | {best_of(1, deep):.1f} | |")


if __name__ == "__main__":
    main()
