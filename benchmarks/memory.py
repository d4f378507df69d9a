"""Measure the peak memory of a large day's run, after histories of several lengths.

    python benchmarks/memory.py [--rows 10000000] [--days 4 16]

Rows have random ids and two entities: a customer for every two rows of a day, and a terminal for
every hundred. The history comes labelled, so only its last day is scored. Allow 2.5 GB of the
temporary folder for every ten million rows.
"""

import argparse
import json
import shutil
import tempfile
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq

from side_by_side import FRAUDJOB, timed
from tables import START

SETTINGS = """
source.settle = "0s"
labels.delay = "1d"
training.retrain = "manual"
decision = { rule = "fpr", fpr = 0.001 }
[columns]
id = "id"
time = "time"
label = "label"
amount = "amount"
entities = ["customer", "terminal"]
"""
_CHUNK = 500_000


def write_day(job, day, rows):
    """Fraud is an amount that is large for its customer, and likelier at a few terminals."""
    random, writer = np.random.default_rng(day), None
    for done in range(0, rows, _CHUNK):
        size = min(_CHUNK, rows - done)
        customer, terminal = (random.integers(0, rows // n, size) for n in (2, 100))
        surprise, x = random.standard_normal((2, size))
        risk = 1.5 * surprise + 0.5 * x + 3 * (terminal % 50 == 0) - 8
        seconds = (done + np.sort(random.random(size)) * size) / rows * 86400
        table = pl.DataFrame(
            {
                "id": random.integers(0, 2**63, size).astype(str),
                "time": np.datetime64(START + timedelta(day), "ms") + seconds.astype(int) * 1000,
                "amount": np.exp(1 + customer % 97 / 20 + 0.4 * surprise).round(2),
                "customer": customer,
                "terminal": terminal,
                "x": x.round(3),
                "label": (random.random(size) < 1 / (1 + np.exp(-risk))).astype(np.int8),
            }
        ).to_arrow()
        writer = writer or pq.ParquetWriter(job / "inbox" / f"{day}.parquet", table.schema)
        writer.write_table(table)
    writer.close()


def run(job):
    seconds, peak, output = timed(FRAUDJOB, "run", "--job", job, "--json")
    for path in (job / "inbox").iterdir():
        path.unlink()
    summary = json.loads(output)
    return f"{seconds:.0f} s, {peak:.1f} GB", summary["queue"]["scored"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--days", type=int, nargs="+", default=[4, 16])
    parser.add_argument("--keep", type=Path, help="leave the last job in this folder")
    options = parser.parse_args()
    print("| Days of history | Loading them, and training | The next day |\n|--:|--:|--:|")
    for days in options.days:
        with tempfile.TemporaryDirectory() as folder:
            (job := Path(folder) / "job").joinpath("inbox").mkdir(parents=True)
            (job / "fraudjob.toml").write_text(SETTINGS)
            for day in range(days):
                write_day(job, day, options.rows)
            loading, _ = run(job)
            write_day(job, days, options.rows)
            daily, scored = run(job)
            assert scored == options.rows
            print(f"| {days} | {loading} | {daily} |", flush=True)
            if options.keep:
                shutil.rmtree(options.keep, ignore_errors=True)
                shutil.move(job, options.keep)


if __name__ == "__main__":
    main()
