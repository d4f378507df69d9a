"""Reading, typing and checking a clean CSV, against a bare polars.read_csv.

python benchmarks/intake.py [--rows 1000000] [--repeats 5]
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

from fraudjob.intake import read_rows
from fraudjob.settings import Settings

SETTINGS = Settings.model_validate(
    {
        "columns": {
            "id": "id",
            "time": "time",
            "label": "fraud",
            "amount": "amount",
            "entities": ["card", "merchant"],
        },
        "labels": {"delay": "7d"},
    }
)


def transactions(rows: int) -> pl.DataFrame:
    """30 columns: six with roles, four categories, five counts and fifteen decimals."""
    random = np.random.default_rng(0)
    seconds = 1_700_000_000 + np.sort(random.integers(0, 90 * 86400, rows))
    levels = pl.Series(["Web", "In store", "ATM", "Phone", "Mail order"])
    return pl.DataFrame(
        {
            "id": "T" + pl.Series(np.arange(rows)).cast(pl.String).str.zfill(10),
            "time": pl.from_epoch(pl.Series(seconds)).dt.strftime("%Y-%m-%d %H:%M:%S"),
            "card": random.integers(0, 50_000, rows),
            "merchant": random.integers(0, 5_000, rows),
            "amount": random.lognormal(3, 1, rows).round(2),
            "fraud": (random.random(rows) < 0.01).astype(np.int8),
        }
        | {f"kind_{i}": levels[random.integers(0, 5, rows)] for i in range(4)}
        | {f"count_{i}": random.poisson(20, rows) for i in range(5)}
        | {f"value_{i}": random.normal(size=rows).round(6) for i in range(15)}
    )


def measure(path: Path, rows: int, repeats: int) -> dict[str, tuple[float, float]]:
    """The best wall and processor seconds of each reader, taken in turns."""
    readers: dict[str, Callable[[], int]] = {
        "polars": lambda: len(pl.read_csv(path)),
        "fraudjob": lambda: sum(len(each.rows) for each in read_rows(path, "", SETTINGS, {})),
    }
    best = dict.fromkeys(readers, (np.inf, np.inf))
    for _ in range(repeats):
        for name, read in readers.items():
            wall, processor = time.perf_counter(), time.process_time()
            if read() != rows:
                raise SystemExit(f"{name} lost rows.")
            wall, processor = time.perf_counter() - wall, time.process_time() - processor
            best[name] = min(best[name][0], wall), min(best[name][1], processor)
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    frame = transactions(options.rows)
    print(
        f"| {options.rows:,} rows by 30 | polars.read_csv | fraudjob | Ratio | Ratio of CPU time |"
    )
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "transactions.csv")
        for title, style in (("Plain CSV", "necessary"), ("Text in quotes", "non_numeric")):
            frame.write_csv(path, quote_style=style)
            bare, ours = measure(path, options.rows, options.repeats).values()
            print(
                f"| {title} | {bare[0]:.2f} s | {ours[0]:.2f} s "
                f"| {ours[0] / bare[0]:.2f} | {ours[1] / bare[1]:.2f} |"
            )


if __name__ == "__main__":
    main()
