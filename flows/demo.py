"""`fraudjob demo`: a simulated feed and its job. A first load trains, and the last file drifts."""

import logging
from collections.abc import Iterator
from datetime import date
from importlib.resources import files
from pathlib import Path
from typing import cast

import numpy as np
import polars as pl

from fraudjob.commands import simulate
from fraudjob.errors import UsageError
from fraudjob.kinds import KindName
from fraudjob.settings import FILE_NAME
from fraudjob.summary.run import Summary

from .runtime.run_flow import run_flow
from .runtime.server import own_server

Files = dict[str, pl.DataFrame]  # by period, or by path
Feed = Iterator[tuple[str, Files]]  # what each run is about, and its files


def demo(job: Path, kind: KindName = "cards") -> Summary:
    """Make the job, and run it on its own Prefect server, so that `serve` later shows the runs."""
    if job.exists() and (not job.is_dir() or any(job.iterdir())):
        raise UsageError(f"{job} is not an empty folder. Name a new one for the demo.")
    for folder in ("inbox", "labels"):
        (job / folder).mkdir(parents=True)
    (job / FILE_NAME).write_bytes((files("fraudjob.templates") / f"demo/{kind}.toml").read_bytes())
    with own_server(job, meanwhile=_warm_up):
        for story, delivered in {"cards": _card_feed, "loans": _loan_feed}[kind]():
            logging.getLogger("fraudjob").info("Demo: %s.", story)
            for name, rows in delivered.items():
                rows.write_csv(job / name, datetime_format="%Y-%m-%d %H:%M:%S")
            summary = cast(Summary, run_flow("run", job))
            if summary.verdict == "failed":
                break
    return summary


def _warm_up() -> None:
    """Load the libraries, and compile the slowest kernels."""
    from fraudjob.model.forest import Forest
    from fraudjob.model.xgboost_fit import boost

    from . import definitions  # noqa: F401

    x, y = np.eye(2, dtype=np.float32), np.arange(2, dtype=np.int8)
    forest = Forest.from_booster(boost((x, y, np.ones(2)), {"min_child_weight": 0}, 0, trees=1))
    forest.margin(x)
    forest.contributions(x)


def _by_period(rows: pl.DataFrame, column: str, pattern: str) -> Files:
    groups = rows.drop_nulls(column).group_by(pl.col(column).dt.strftime(pattern).alias("period"))
    return dict(sorted((str(period), group.select(rows.columns)) for (period,), group in groups))


def _feed(folders: dict[str, Files], history: int, last_story: str) -> Feed:
    """Deliver an export of that many periods, then the files of all later ones in three runs."""

    def of(periods: list[str]) -> Files:
        return {
            f"{name}-{p}.csv": by[p] for name, by in folders.items() for p in periods if p in by
        }

    periods = list(next(iter(folders.values())))
    past, (*missed, ordinary, last) = periods[:history], periods[history:]
    exports = {
        f"{name}-{past[-1]}.csv": pl.concat(by[p] for p in past if p in by)
        for name, by in folders.items()
    }
    yield "the history, which trains the first model", exports
    yield f"the files from {missed[0]} to {missed[-1]}", of(missed)
    yield f"the files of {ordinary}", of([ordinary])
    yield last_story, of([last])


def _card_feed() -> Feed:
    truth = simulate.with_schemes(simulate.cards(days=80)).drop("scheme")
    rows = _by_period(truth.drop("is_fraud", "reported"), "paid_at", "%Y-%m-%d")
    labels = _by_period(truth.select("payment_id", "reported"), "reported", "%Y-%m-%d")
    moved = pl.when(pl.int_range(pl.len()) % 2 == 0).then(pl.lit("online")).otherwise("channel")
    rows[max(rows)] = rows[max(rows)].with_columns(channel=moved)
    folders = {"inbox/payments": rows, "labels/chargebacks": labels}
    return _feed(folders, 70, "a day on which shoppers move online")


def _loan_feed() -> Feed:
    truth = simulate.loans(months=48, start=date(2022, 1, 1))
    rows = _by_period(truth.drop("status", "closed"), "issued", "%Y-%m")
    labels = _by_period(truth.select("loan_id", "status", "closed"), "closed", "%Y-%m")
    rows[max(rows)] = rows[max(rows)].with_columns((pl.col("debt_ratio") + 7).round(1))
    folders = {"inbox/loans": rows, "labels/closed": labels}
    return _feed(folders, 42, "a month of more indebted applicants")
