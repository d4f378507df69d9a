"""A live book of loans: are ordinary months quiet, and are planted faults named?

    python benchmarks/book.py LIVE_BOOK [--only NAME...] [--keep FOLDER]

The job comes from `init` with no option on the first book, and then gets each month's applications
and book. Faults begin in June 2011, each in a copy of that job, which then trains no challengers.
`chance` needs no files: it counts early warnings on simulated books.
"""

import argparse
import shutil
import tempfile
from collections.abc import Callable, Iterator
from datetime import date, datetime
from pathlib import Path

import numpy as np
import polars as pl
import tomlkit
from fraudjob.flows.cycle import cycle

from fraudjob.columns import BAD_AT, LABEL, SCORE, SEEN, TIME, UNDATED
from fraudjob.commands.init import init_job
from fraudjob.monitor.book.early_warning import check_vintages
from fraudjob.monitor.book.vintages import count_book
from fraudjob.settings import Settings
from fraudjob.summary.run import Summary

MONTHS = pl.date_range(date(2010, 12, 1), date(2012, 12, 1), "1mo", eager=True).to_list()
FAULTS_FROM = date(2011, 6, 1)
ISSUED = ("01-" + pl.col("issue_d")).str.to_date("%d-%b-%Y")
STATUS, CLOSED = pl.col("loan_status"), pl.col("status_date").str.to_date()
Fault = Callable[[pl.DataFrame, date], pl.DataFrame | None]  # from a month's true file


def configure(job: Path, **tables: dict) -> None:
    settings = tomlkit.parse((job / "fraudjob.toml").read_text())
    for name, keys in tables.items():
        settings.setdefault(name, {}).update(keys)
    (job / "fraudjob.toml").write_text(tomlkit.dumps(settings))


def run_month(job: Path, live: Path, month: date, fault: Fault = lambda rows, _: rows) -> Summary:
    for path in sorted(live.glob(f"*_{month:%Y-%m}.csv")) if month > MONTHS[0] else ():
        if (rows := fault(pl.read_csv(path, infer_schema=False), month)) is not None:
            rows.write_csv(job / "inbox" / path.name)
    return cycle(job)


def asked(summary: Summary) -> list:
    return [each for each in summary.findings if each.level != "info"]


def ordinary(live: Path, root: Path) -> None:
    shutil.rmtree(job := root / "ordinary", ignore_errors=True)
    said = init_job(job, [live / f"book_{MONTHS[0]:%Y-%m}.csv"])
    configure(job, source={"settle": "0s"}, profile={"deep": False})
    for month in MONTHS:
        summary = run_month(job, live, month)
        if month == MONTHS[0]:
            test = summary.model.test
            print(
                f"Trained on {summary.model.mature.rows:,} of {said.found.rows:,} loans. Test "
                f"block: mean PD {test.mean_score:.2%}, bad rate {test.base_rate:.2%}."
            )
        causes = [f"{each.kind} {each.column or ''}".strip() for each in asked(summary)]
        print(f"{month:%Y-%m}: {summary.verdict}", *causes, sep="; ", flush=True)
        if month == MONTHS[MONTHS.index(FAULTS_FROM) - 1]:
            shutil.rmtree(root / "before", ignore_errors=True)
            configure(shutil.copytree(job, root / "before"), training={"retrain": "manual"})
        if month == date(2011, 12, 1):  # the last applications
            configure(job, training={"retrain": "manual"})


def more_defaults(live: Path, which: pl.Expr, times: int) -> Fault:
    """For each of those charge-offs, `times` - 1 good loans of its vintage go with it."""
    last = pl.read_csv(live / f"book_{MONTHS[-1]:%Y-%m}.csv", infer_schema=False)
    turn = pl.int_range(pl.len()).shuffle(0).over("issue_d")
    real = pl.concat([last.filter(STATUS == "Charged Off", which)] * (times - 1))
    added = real.select("issue_d", on="status_date", turn=turn).join(
        last.filter(STATUS == "Current").select("issue_d", "loan_id", turn=turn),
        ["issue_d", "turn"],
    )

    def fault(rows: pl.DataFrame, month: date) -> pl.DataFrame:
        if "loan_status" not in rows:
            return rows
        due = added.filter(pl.col("on").str.to_date() <= month)
        now = due.select("loan_id", loan_status=pl.lit("Charged Off"), status_date="on")
        return rows.update(now, on="loan_id")

    return fault


def planted(live: Path) -> Iterator[tuple[str, str, Fault]]:
    """Yield each fault's name, the kind of finding that names it, and the fault."""
    may = pl.read_csv(live / "book_2011-05.csv", infer_schema=False)

    def scrambled(column: str) -> Fault:
        return lambda rows, _: (
            rows.with_columns(pl.col(column).shuffle(0)) if "loan_status" not in rows else rows
        )

    def frozen(rows: pl.DataFrame, _: date) -> pl.DataFrame:
        if "loan_status" not in rows:
            return rows
        rows = rows.with_columns(loan_status=pl.lit("Current"), status_date=pl.lit(None, pl.String))
        old = may.select("loan_id", "loan_status", "status_date")
        return rows.update(old, on="loan_id")

    def no_charge_offs(rows: pl.DataFrame, _: date) -> pl.DataFrame:
        if "loan_status" not in rows:
            return rows
        lost = (STATUS == "Charged Off") & (CLOSED >= FAULTS_FROM)
        return rows.with_columns(
            pl.when(lost).then(pl.lit("Current")).otherwise(STATUS).alias("loan_status"),
            pl.when(~lost).then("status_date").alias("status_date"),
        )

    for column in ("annual_inc", "sub_grade"):
        yield f"{column} shuffled among the applications", "scrambled", scrambled(column)
    yield "Defaults doubled", "early_warning", more_defaults(live, CLOSED >= FAULTS_FROM, 2)
    yield (
        "The June vintage has 4 times the defaults",
        "early_warning",
        more_defaults(live, ISSUED == FAULTS_FROM, 4),
    )
    yield "The book's statuses freeze", "labels_late", frozen
    yield "The book stops coming", "labels_late", lambda r, _: None if "loan_status" in r else r
    yield "Charge-offs are no longer recorded", "few_defaults", no_charge_offs


def faults(live: Path, root: Path) -> None:
    for number, (name, kind, fault) in enumerate(planted(live)):
        shutil.rmtree(job := root / f"fault-{number}", ignore_errors=True)
        shutil.copytree(root / "before", job)
        for month in MONTHS[MONTHS.index(FAULTS_FROM) :][:12]:
            if found := [f for f in asked(run_month(job, live, month, fault)) if f.kind == kind]:
                print(f"{name}: named in {month:%Y-%m}. {found[0].message}", flush=True)
                break
        else:
            print(f"{name}: NOT NAMED", flush=True)


def simulated(random: np.random.Generator, factor: float) -> pl.DataFrame:
    """36 vintages of 1,000 loans with a mean PD of 4%. That of month 24 is `factor` times worse.

    Each vintage's true rate is off its scores by 10%, and defaults come in months 3 to 12.
    """
    month = np.repeat(np.arange(36), 1000)
    score = random.gamma(2, 0.02, len(month))
    off = random.lognormal(0, 0.1, 36) * np.where(np.arange(36) == 24, factor, 1)
    bad = random.random(len(month)) < score * off[month]
    rows = pl.DataFrame({"month": month, SCORE: score, "bad": bad})
    return rows.with_columns(ends=month + random.integers(3, 13, len(month)))


def warnings_by_month(loans: pl.DataFrame) -> Iterator[bool]:
    settings = Settings(kind="loans", labels={"horizon": "1y", "ever": True})
    starts = pl.datetime_range(datetime(2020, 1, 1), datetime(2024, 12, 1), "1mo", eager=True)
    for now in range(24, 36):
        bad = pl.col("bad") & (pl.col("ends") <= now)
        seen = loans.filter(pl.col("month") <= now).with_columns(
            pl.lit(starts).gather("month").alias(TIME),
            pl.when(bad).then(pl.lit(starts).gather("ends")).alias(BAD_AT),
            pl.when(bad).then(False).alias(UNDATED),
            pl.when(pl.col("month") <= now - 12).then(bad).alias(LABEL),
            pl.lit(starts[now]).alias(SEEN),
        )
        yield bool(check_vintages(count_book(seen, settings), {})[1])


def chance(*_: Path) -> None:
    random = np.random.default_rng(0)
    runs = [each for _ in range(100) for each in warnings_by_month(simulated(random, 1))]
    print(f"Ordinary books: a finding in {sum(runs)} of {len(runs):,} monthly runs.")
    for factor in (2, 3):
        books = np.array([list(warnings_by_month(simulated(random, factor))) for _ in range(30)])
        by = {age: int(books[:, : age + 1].any(axis=1).sum()) for age in (4, 6, 8, 11)}
        print(f"One vintage {factor} times worse: of 30 books, warned by month on book {by}.")


def main() -> None:
    cases = {each.__name__: each for each in (ordinary, faults, chance)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("live_book", type=Path, help="folder of apps_* and book_* by month")
    parser.add_argument("--only", nargs="+", choices=cases, default=list(cases))
    parser.add_argument("--keep", type=Path, help="Leave the jobs here: faults needs ordinary's.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.only:
            cases[name](options.live_book, options.keep or Path(scratch))


if __name__ == "__main__":
    main()
