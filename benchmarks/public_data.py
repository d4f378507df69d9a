"""Jobs on the public data sets, and the protocols by which their scores are judged."""

import csv
import gzip
import json
import subprocess
import sys
from datetime import date, timedelta
from pathlib import Path

import polars as pl

from fraudjob import metrics

WEEK = 7
LABELS = ["TX_FRAUD", "TX_FRAUD_SCENARIO"]
POST_OUTCOME = (
    "total_pymnt",
    "total_rec_",
    "recoveries",
    "collection_recovery_fee",
    "last_pymnt_",
    "last_credit_pull_d",
    "debt_settlement_",
    "settlement_",
)
APPLICATION = """loan_amnt term int_rate installment grade sub_grade emp_length home_ownership
annual_inc verification_status purpose addr_state dti delinq_2yrs earliest_cr_line inq_last_6mths
mths_since_last_delinq mths_since_last_record open_acc pub_rec revol_bal revol_util total_acc
pub_rec_bankruptcies""".split()  # noqa: SIM905
CHARGED_OFF = ["Charged Off", "Does not meet the credit policy. Status:Charged Off"]


def fraudjob(*arguments: object) -> dict:
    """Run the installed command, and return its JSON."""
    command = [Path(sys.executable).with_name("fraudjob"), *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, capture_output=True, check=False).stdout)


def make_job(folder: Path, settings: str) -> Path:
    for name in ("inbox", "labels"):
        (folder / name).mkdir(parents=True)
    (folder / "fraudjob.toml").write_text(settings)
    return folder


def scores_of(job: Path, summary: dict) -> pl.DataFrame:
    paths = [job / file["scores"] for file in summary["files"] if file["scores"]]
    return pl.concat(pl.read_csv(path, infer_schema_length=None) for path in paths)


def handbook_day(data: Path, day: date) -> pl.DataFrame:
    return pl.read_parquet(data / "handbook" / f"{day}.parquet")


def handbook_settings(*, lists: bool = False, scenario: bool = False, training: str = "") -> str:
    source = '[source]\nlabels = "labels"' if lists else ""
    ignore = "" if scenario or lists else 'ignore = ["TX_FRAUD_SCENARIO"]'
    label = "" if lists else 'label = "TX_FRAUD"'
    return f"""name = "handbook"
{source}
[columns]
id = "TRANSACTION_ID"
time = "TX_DATETIME"
amount = "TX_AMOUNT"
entities = ["CUSTOMER_ID", "TERMINAL_ID"]
{label}
{ignore}
[labels]
delay = "7d"
[training]
{training}
"""


def deliver_handbook(
    data: Path, job: Path, first: date, last: date, *, labelled: bool, lists: bool = False
) -> None:
    """With `lists`, each day also brings the frauds of a week before, and no file has labels."""
    for day in pl.date_range(first, last, eager=True):
        rows = handbook_day(data, day)
        rows = rows if labelled and not lists else rows.drop(LABELS)
        rows.write_parquet(job / "inbox" / f"{day}.parquet")
        late = day - timedelta(WEEK)
        if lists and (data / "handbook" / f"{late}.parquet").exists():
            frauds = handbook_day(data, late).filter(TX_FRAUD=1).select("TRANSACTION_ID")
            frauds.write_csv(job / "labels" / f"{day}.csv")


def judge_handbook(data: Path, scores: pl.DataFrame, train_end: date) -> dict[str, float]:
    """The book's protocol: the week after the delay, less cards known by then to be compromised."""
    days = range(1 - WEEK, 2 * WEEK + 1)
    rows = pl.concat(
        handbook_day(data, train_end + timedelta(n)).with_columns(day=n) for n in days
    ).with_columns(first=pl.col("day").filter(pl.col("TX_FRAUD") == 1).min().over("CUSTOMER_ID"))
    unknown = (pl.col("first") >= pl.col("day") - WEEK).fill_null(True)
    week = rows.filter(pl.col("day") > WEEK, unknown).join(
        scores.select("TRANSACTION_ID", "score"), on="TRANSACTION_ID", how="left"
    )
    ranked = metrics.ranking(week["TX_FRAUD"], week["score"])
    cards = week.group_by("day", "CUSTOMER_ID").agg(pl.max("score", "TX_FRAUD"))
    caught: list[int] = []
    for day in range(WEEK + 1, 2 * WEEK + 1):
        waiting = cards.filter(~pl.col("CUSTOMER_ID").is_in(caught), day=day)
        top = waiting.sort("score", "CUSTOMER_ID", descending=True).head(100)
        caught += top.filter(TX_FRAUD=1)["CUSTOMER_ID"].to_list()
    return {
        "average precision": ranked.average_precision,
        "AUC": ranked.roc_auc,
        "card precision": len(caught) / 100 / WEEK,
    }


def lending_club(data: Path) -> pl.DataFrame:
    with gzip.open(data / "lendingclub" / "loans_2007_2011.csv.gz", "rt") as text:
        _, header, *rows = csv.reader(text)
    return pl.DataFrame(rows, schema=header, orient="row")


def loan_settings(time: str, label: str, *, columns: str = "", training: str = "") -> str:
    return f"""name = "loans"
kind = "loans"
[columns]
time = "{time}"
label = "{label}"
{columns}
[labels]
delay = "0d"
positive = {json.dumps(CHARGED_OFF)}
[training]
{training}
"""


def unseen_feed(data: Path, name: str) -> tuple[pl.DataFrame, pl.Expr]:
    """Return a feed, in time order if it has times, and which of its rows are positive."""
    if name == "sparkov":
        rows = pl.read_parquet(data / name).sort("trans_date_trans_time", maintain_order=True)
        return rows, pl.col("is_fraud") == 1
    if name == "signups":
        rows = pl.read_csv(data / name / "registrations.csv.gz", infer_schema=False)
        return rows.sort("EVENT_TIMESTAMP", maintain_order=True), pl.col("EVENT_LABEL") == "fraud"
    if name == "baskets":
        rows = pl.read_csv(data / name / "baskets.csv.gz", infer_schema=False)
        return rows, pl.col("fraud_flag") == "1"
    rows = pl.read_csv(data / name / "purchases.csv.gz", infer_schema=False)
    when = pl.col("purchase_time").str.to_datetime("%m/%d/%y %H:%M")
    return rows.sort(when, maintain_order=True), pl.col("class") == "1"
