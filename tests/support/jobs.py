"""Small jobs on simulated rows, run without Prefect."""

from datetime import date, timedelta

import polars as pl
import tomlkit
from fraudjob.flows.cycle import cycle

from fraudjob import Job
from fraudjob.columns import ID, LABEL
from fraudjob.commands import simulate
from fraudjob.job.context import open_job, start_run
from fraudjob.job.dataset import Dataset
from fraudjob.job.ingest.step import ingest
from fraudjob.job.monitor.label_coverage import review_labels
from fraudjob.job.pull.step import pull
from fraudjob.parallel import local_map

START = date(2026, 3, 2)
QUICK = {
    "source": {"settle": "0s"},
    "training": {"search": 0, "retrain": "manual", "xgboost": {"n_estimators": 40, "eta": 0.2}},
    "profile": {"deep": False},
}
CARDS = {
    "columns": {
        "id": "payment_id",
        "time": "paid_at",
        "label": "is_fraud",
        "amount": "amount",
        "entities": ["customer_id", "terminal_id"],
    },
    "labels": {"delay": "7d"},
}
LOANS = {
    "kind": "loans",
    "columns": {"id": "loan_id", "time": "issued", "label": "status", "amount": "amount"},
    "labels": {"delay": "0d"},
}


def merged(*layers):
    """Later tables add to earlier ones, and None removes a key."""
    result = {}
    for layer in layers:
        for key, value in layer.items():
            both = isinstance(value, dict) and isinstance(result.get(key), dict)
            result[key] = merged(result[key], value) if both else value
    return {key: value for key, value in result.items() if value is not None}


def configure(folder, base, **changes):
    for name in ("inbox", "labels"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    (folder / "fraudjob.toml").write_text(tomlkit.dumps(merged(QUICK, base, changes)))
    return folder


def payments(days=60, per_day=400):
    return simulate.cards(days, per_day, start=START).drop("reported")


def loan_book(months=24, per_month=200):
    return simulate.loans(months, per_month).drop("closed")


def days_of(rows, first, last=None, column="paid_at"):
    ends = (START + timedelta(day) for day in (first, first if last is None else last))
    return rows.filter(pl.col(column).dt.date().is_between(*ends))


def send(job, name, rows, folder="inbox"):
    rows.write_csv(job / folder / name)
    return job / folder / name


def scores(job):
    """Every released row, from whichever run."""
    paths = sorted(job.glob("out/*/scores/*.csv"))
    overrides = {"score": pl.Float64, "flag": pl.Int8, "model": pl.Int32}
    return pl.concat(
        (pl.read_csv(path, infer_schema=False).cast(overrides) for path in paths), how="diagonal"
    )


def finding(summary, kind):
    return next(each for each in summary.findings if each.kind == kind)


def statuses(summary):
    return {file.name: file.status for file in summary.files}


def train_now(job):
    return cycle(job, "train")


def run(job, as_of=None):
    """Run the job as a user's program would. `as_of` counts days from START."""
    return Job(job).run(as_of=None if as_of is None else START + timedelta(as_of))


def new_day(rows, day):
    return days_of(rows, day).drop("is_fraud")


def in_cents(rows):
    return rows.with_columns((pl.col("amount") * 100).round())


def kinds(summary):
    """The kinds of the findings that call for action, in the report's order."""
    return [each.kind for each in summary.findings if each.level != "info"]


def stored(job, *columns):
    """The stored rows by id, with their labels and these columns."""
    with open_job(job, write=False) as opened:
        data = Dataset(*opened)
        rows = data.widen(data.labelled().rows, [ID, *columns])
        return rows.select(*columns, id=ID, label=LABEL).sort("id")


def resolved(folder, as_of=None):
    """Take in the new files only. Return the labelled rows, the labels' state and findings."""
    with open_job(folder) as job:
        data = Dataset(*job, as_of)
        pull(run := start_run(*job, as_of=data.as_of), data.settings)
        ingest(run, data, local_map)
        known = data.labelled()
        return data.widen(known.rows, [ID]), known, review_labels(data)


def state_files(job):
    files = (path for path in (job / "state").rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in files if "ledger" not in path.name}
