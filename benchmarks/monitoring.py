"""Is the verdict quiet on ordinary days, and does it name the cause on bad ones?

    python benchmarks/monitoring.py HANDBOOK_FOLDER

Each feed is loaded up to a day, and then runs file by file, retraining as it goes. To save time
there is no parameter search and no deep profile. Each fault is planted in the next Handbook day,
in a fresh copy of that job. The exit status is 1 if any line falls short.
"""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import polars as pl
from fraudjob.flows.cycle import cycle

from fraudjob.commands import simulate
from fraudjob.summary.run import Summary

COMMON = '[source]\nsettle = "0s"\n[profile]\ndeep = false\n[training]\nsearch = 0\n'
HANDBOOK = (
    COMMON
    + """
[columns]
id = "TRANSACTION_ID"
time = "TX_DATETIME"
label = "TX_FRAUD"
amount = "TX_AMOUNT"
entities = ["CUSTOMER_ID", "TERMINAL_ID"]
ignore = ["TX_FRAUD_SCENARIO", "TX_TIME_SECONDS", "TX_TIME_DAYS"]
[labels]
delay = "7d"
"""
)
CARDS = (
    COMMON
    + """
[columns]
id = "payment_id"
time = "paid_at"
label = "is_fraud"
amount = "amount"
entities = ["customer_id", "terminal_id"]
segments = ["channel"]
[labels]
delay = "7d"
"""
)
LOANS = (
    'kind = "loans"\n'
    + COMMON
    + """
[columns]
id = "loan_id"
time = "issued"
label = "status"
amount = "amount"
segments = ["purpose"]
protected = ["region"]
[labels]
delay = "365d"
positive = ["written off"]
negative = ["repaid"]
open = ["current"]
"""
)
LIVE_BOOK = (
    'kind = "loans"\n'
    + COMMON.replace("search = 0", "")  # with so few defaults, fixed parameters overfit
    + """
[columns]
id = "loan_id"
time = "issue_d"
label = "loan_status"
amount = "loan_amnt"
[labels]
delay = "365d"
horizon = "365d"
reported = "status_date"
"""
)
ID, TIME, AMOUNT, FRAUD = map(pl.col, ["TRANSACTION_ID", "TX_DATETIME", "TX_AMOUNT", "TX_FRAUD"])
ROW = pl.int_range(pl.len())
Files = Sequence[pl.DataFrame]


def deliver(job: Path, files: Files, as_of: date | None = None) -> Summary:
    for rows in files:
        rows.write_parquet(job / "inbox" / f"{len(list((job / 'inbox').iterdir())):03}.parquet")
    return cycle(job, as_of=as_of)


def ordinary(job: Path, settings: str, history: Files, later: Files) -> list[Summary]:
    (job / "inbox").mkdir(parents=True)
    (job / "fraudjob.toml").write_text(settings)
    if (first := deliver(job, history)).model is None:
        sys.exit(f"The first load trained no model: {first.findings[0].message}")
    runs = [deliver(job, [rows]) for rows in later]
    for run in runs:
        if run.verdict != "ok":
            print(f"{job.name}, {run.clock:%Y-%m-%d}: {run.findings[0].message}", file=sys.stderr)
    return runs


def by_period(rows: pl.DataFrame, column: str, every: str) -> Files:
    period = pl.col(column).dt.truncate(every).alias("period")
    return rows.with_columns(period).partition_by("period", include_key=False)


def growing_book(months: int, seed: int) -> pl.DataFrame:
    """Each month has 3% more loans than the one before."""
    loans = simulate.loans(months, 2000, seed=seed)
    month = pl.col("issued").dt.truncate("1mo").rank("dense")
    return loans.filter(ROW.shuffle(seed) / pl.len() < 1.03 ** (month.cast(pl.Int64) - months))


def snapshots(book: pl.DataFrame) -> Files:
    """The whole book at the end of each month, with each loan's status at that time."""
    ends = book["issued"].dt.month_end().unique().sort()
    return [
        book.filter(pl.col("issued") <= end)
        .with_columns(pl.when(pl.col("closed") <= end).then("status").otherwise(pl.lit("current")))
        .drop("closed")
        for end in ends
    ]


@dataclass(frozen=True)
class Fault:
    name: str
    verdict: str
    kind: str  # of the first finding
    files: Callable[[pl.DataFrame, Files], Files]  # from the true day and those before it
    scored: Callable[[int], int] | None = None  # from the true day's rows


def tripled(day: pl.DataFrame, before: Files) -> Files:
    """The frauds of the last two days happen again today."""
    again = [
        rows.filter(FRAUD == 1).with_columns(TIME + timedelta(days=back), ID + 10**8)
        for back, rows in enumerate(before[:-3:-1], 1)
    ]
    return [pl.concat([day, *again], how="vertical_relaxed").sort(TIME)]


FAULTS = [
    Fault(
        "Amounts in cents", "held", "unit", lambda d, _: [d.with_columns(AMOUNT * 100)], lambda n: 0
    ),
    Fault(
        "Amounts 40% blank",
        "held",
        "blanks",
        lambda d, _: [d.with_columns(pl.when(ROW % 5 >= 2).then(AMOUNT))],
        lambda n: 0,
    ),
    Fault("Half the rows missing", "attention", "few_rows", lambda d, _: [d[::2]]),
    Fault("File cut short", "attention", "cut_short", lambda d, _: [d.head(len(d) * 7 // 10)]),
    Fault(
        "Rows delivered twice", "attention", "repeated_rows", lambda d, _: [pl.concat([d, d])], int
    ),
    Fault(
        "Yesterday's file, renamed", "attention", "repeat_file", lambda _, b: b[-1:], lambda n: 0
    ),
    Fault("No file", "attention", "no_file", lambda *_: []),
    Fault(
        "Amounts up by half", "attention", "shift", lambda d, _: [d.with_columns(AMOUNT * 1.5)], int
    ),
    Fault("Fraud rate tripled", "attention", "alert_surge", tripled),
]


def new_pattern(day: pl.DataFrame) -> pl.DataFrame:
    """Small payments, about half a day's frauds again, which look like nothing seen before."""
    return day.with_columns(FRAUD | ((AMOUNT < 10) & (ID % 20 == 0)).cast(pl.Int64))


def planted(job: Path, before: Files, days: Files) -> Iterator[tuple[str, Summary, bool]]:
    today = days[0].select(TIME.max().dt.date()).item()
    for number, fault in enumerate(FAULTS):
        copy = shutil.copytree(job, job.with_name(f"fault-{number}"))
        run = deliver(copy, fault.files(days[0], before), today)
        scored = sum(file.scored for file in run.files)
        right = run.verdict == fault.verdict and run.findings[0].kind == fault.kind
        yield fault.name, run, right and (not fault.scored or scored == fault.scored(len(days[0])))
        shutil.rmtree(copy)
    # The first day of the pattern is mature at the end of the seventh day after it.
    *waiting, run = [deliver(job, [new_pattern(day)]) for day in days[:8]]
    early = any(finding.kind == "missed" for each in waiting for finding in each.findings)
    right = run.verdict == "attention" and run.findings[0].kind == "missed" and not early
    yield "New fraud pattern, once mature", run, right


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("handbook", type=Path, help="folder of the daily Parquet files")
    parser.add_argument("--history", type=int, default=91, help="Handbook days in the first load")
    parser.add_argument("--days", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0, help="of the simulated feeds")
    options = parser.parse_args()
    start, end = options.history, options.history + options.days
    handbook = [pl.read_parquet(p) for p in sorted(options.handbook.glob("*.parquet"))[: end + 8]]
    if len(handbook) < end + 8:
        parser.error(f"{options.handbook} has {len(handbook)} files, and {end + 8} are needed.")
    cards = simulate.cards(70 + options.days, 4000, seed=options.seed).drop("reported")
    cards = by_period(cards, "paid_at", "1d")
    book = growing_book(42, options.seed)
    months, books = by_period(book.drop("closed"), "issued", "1mo"), snapshots(book)
    feeds = {
        "Handbook, daily": (HANDBOOK, handbook[:start], handbook[start:end]),
        "Simulated cards with a weekly cycle, daily": (CARDS, cards[:70], cards[70:]),
        "Simulated loans, a growing month in each file": (LOANS, months[:30], months[30:]),
        "Simulated loans, the whole book in each file": (LOANS, books[29:30], books[30:]),
    }
    passed = []
    with tempfile.TemporaryDirectory() as scratch:
        print("| Ordinary feed | Runs | Verdict other than ok | Retrainings |\n|---|---|---|---|")
        for number, (name, feed) in enumerate(feeds.items()):
            runs = ordinary(Path(scratch, f"feed-{number}"), *feed)
            loud = sum(run.verdict != "ok" for run in runs)
            trained = sum(bool(run.model.trained or run.challenger) for run in runs)
            print(f"| {name} | {len(runs)} | {loud} | {trained} |", flush=True)
            passed.append(loud <= 1)
        print("\n| Fault | Verdict | Rows scored | First finding | As intended |")
        print("|---|---|---|---|---|")
        for name, run, right in planted(Path(scratch, "feed-0"), handbook[:end], handbook[end:]):
            cause = run.findings[0].message.split(". ")[0] if run.findings else ""
            scored = sum(file.scored for file in run.files)
            print(f"| {name} | {run.verdict} | {scored:,} | {cause} | {'yes' if right else 'NO'} |")
            passed.append(right)
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
