"""The definition of bad, on a few loans whose months are written out."""

from datetime import date

import numpy as np
import polars as pl
import pytest

import jobs
from fraudjob.columns import ID, LABEL
from fraudjob.commands.init import init_job
from fraudjob.commands.init_options import InitOptions
from fraudjob.job.context import open_job
from fraudjob.job.dataset import Dataset
from fraudjob.job.replay import feeds_of
from fraudjob.labels.definition import definition_of_bad
from fraudjob.labels.meanings import meanings
from fraudjob.labels.reach import _days_without_reports
from fraudjob.settings import Labels, Settings, load_settings
from jobs import resolved

ROLES = {"id": "loan", "time": "issued", "label": "status"}
JOB = {"kind": "loans", "columns": ROLES, "labels": {"delay": "0d", "horizon": "12mo"}}
EXPORTS = [date(2023, 4, 1), date(2023, 8, 1), date(2024, 1, 1), date(2024, 3, 1)]
# Days past due in each export, of loans issued on 1 January 2023. Below 0 is written off.
LATE = {
    "clean": [0, 0, 0, 0],
    "cured": [0, 95, 0, 0],
    "slow": [0, 45, 0, 0],
    "late afterwards": [0, 0, 0, 59],
    "lost afterwards": [0, 0, 0, -1],
    "lost in month 12": [0, 0, -1, -1],
    "90 late in month 12": [0, 0, 90, 150],
    "90 late in month 13": [0, 0, 60, 120],
}


def export(at):
    """One export. Its date is that of its newest loan."""
    late = {loan: days[at] for loan, days in LATE.items()} | {f"new {at}": 0}
    return pl.DataFrame(
        {
            "loan": list(late),
            "issued": [date(2023, 1, 1)] * len(LATE) + [EXPORTS[at]],
            "status": ["Written off" if days < 0 else "Current" for days in late.values()],
            "dpd": [max(days, 0) for days in late.values()],
            "as_of": EXPORTS[at],
        }
    )


def outcome(job, files):
    for at, rows in enumerate(files):
        jobs.send(job, f"book-{at}.csv", rows)
    rows, known, findings = resolved(job)
    labels = dict(rows.filter(pl.col(ID).is_in(list(LATE))).select(ID, LABEL).iter_rows())
    return [labels[loan] for loan in LATE], known, {each.kind: each for each in findings}


@pytest.mark.parametrize("form", ["undated exports", "dated exports", "one file"])
def test_ever_90_days_late_or_written_off_within_12_months(tmp_path, form):
    labels = {"days_past_due": "dpd", "reported": None if form == "undated exports" else "as_of"}
    job, files = jobs.configure(tmp_path, JOB, labels=labels), [export(at) for at in range(4)]
    found, _, _ = outcome(job, [pl.concat(files)] if form == "one file" else files)
    assert found == [0, 1, 0, 0, 0, 1, 1, 0]
    with open_job(job, write=False) as opened:
        data = Dataset(*opened)
        assert "dpd" not in data.types
        assert data.definition.startswith(
            'A loan is bad if it is ever 90 or more days past due, or marked "written off", '
            "within 12 months of its start; a cure does not undo that."
        )
        assert 95 in feeds_of(data, EXPORTS)["labels/statuses"]["dpd"]

    jobs.configure(job, JOB, labels=labels | {"indeterminate_days": 30})
    found, known, findings = outcome(job, [])
    assert found == [0, 1, None, 0, 0, 1, 1, None]
    assert (known.indeterminate, known.unknown) == (2, 0)
    assert findings["indeterminate"].message.startswith("2 rows (25% of those old enough)")


def test_the_words_of_a_status_can_say_how_late_it_is(tmp_path):
    days = pl.col("dpd")
    words = pl.when(days >= 90).then(pl.lit("90+ days late"))
    words = words.when(days >= 60).then(pl.lit("Late (60-120 days)"))
    words = words.when(days > 0).then(pl.lit("1-59 DPD")).otherwise("status")
    files = [export(at).with_columns(status=words).drop("dpd", "as_of") for at in range(4)]
    job = jobs.configure(tmp_path, JOB, labels={"bad_days": 90})
    assert outcome(job, files)[0] == [0, 1, 0, 0, 0, 1, 1, None]
    jobs.configure(job, JOB, labels={"bad_days": 90, "ever": False})
    assert outcome(job, [])[0][1] == 0


def test_a_first_export_dates_a_late_loan_by_its_days(tmp_path):
    days = pl.col("dpd").cast(pl.String).replace("59", "n/k")
    rows, labels = export(3).select("loan", "issued", "as_of", days), {"days_past_due": "dpd"}
    job = jobs.configure(
        tmp_path,
        JOB,
        columns={"label": "dpd"},
        labels=labels | {"reported": "as_of"},
        source={"max_unreadable": 0.5},
    )
    assert outcome(job, [rows])[0] == [0, 0, 0, None, 0, 0, 1, 0]


@pytest.mark.parametrize(
    ("status", "meaning"),
    [
        ("late (31-120 days)", "indeterminate"),
        ("past due (91-120 days)", "positive"),
        ("past due (>120 days)", "positive"),
        ("dpd_90", "positive"),
        ("3 months in arrears", "positive"),
        ("late (16-30 days)", "open"),
        ("under 90 days late", "open"),
        ("delinquent 3", "unknown"),
    ],
)
def test_days_in_a_status(status, meaning):
    assert meanings({status: 1}, Labels(bad_days=90)) == {status: meaning}


def test_the_definition_says_what_becomes_of_late_and_indeterminate_loans():
    counts = dict.fromkeys(["charged off", "current", "late (31-120 days)", "sold"], 100)
    labels = {"delay": "0d", "horizon": "1y", "ever": True, "indeterminate": "sold"}
    labels["reported"] = "closed"
    assert definition_of_bad(Settings(**JOB | {"labels": labels}), counts, listed=False) == (
        'A loan is bad if it is ever marked "charged off" within 12 months of its start; a cure '
        'does not undo that. It is indeterminate, and left out, if at worst it is marked "sold". '
        'Any other loan is good once it is 12 months old, even if it is "late (31-120 days)" then.'
    )


@pytest.mark.parametrize(
    "changes",
    [{"kind": "cards"}, {"labels": {"delay": "0d", "bad_days": 30, "indeterminate_days": 30}}],
)
def test_lateness_that_cannot_be_meant_is_refused(changes):
    with pytest.raises(ValueError, match="bad_days"):
        Settings(**JOB | {"labels": {"delay": "0d", "bad_days": 90}} | changes)


def monthly_book(month, frozen_at=99):
    """Loans of 100 a month. One in ten falls behind in its third month, and half of those cure."""
    start = np.arange((month + 1) * 100) // 100
    number, age = np.arange(len(start)), min(month, frozen_at) - start
    behind = (number % 10 == 0) & ((age <= 6) | (number % 20 == 0))
    return pl.DataFrame({"loan_id": number, "month": start, "income": number * 37 % 91}).select(
        pl.format("L{}", "loan_id").alias("loan_id"),
        "income",
        issued=pl.lit(date(2022, 1, 1)).dt.offset_by(pl.format("{}mo", "month")),
        loan_status=pl.lit("Current"),
        DaysPastDue=pl.Series(np.where(behind, np.clip(age - 2, 0, None) * 30, 0)),
    )


def test_init_finds_days_past_due_and_announces_what_a_run_finds(tmp_path):
    paths = [tmp_path / f"book-{month}.csv" for month in (6, 12, 18)]
    for month, path in zip((6, 12, 18), paths, strict=True):
        monthly_book(month).write_csv(path)
    said = init_job(tmp_path / "job", paths, InitOptions(label="loan_status"))
    settings = load_settings(tmp_path / "job")
    assert (settings.labels.days_past_due, settings.labels.bad_days) == ("DaysPastDue", 90)
    assert any(line.startswith("A loan is bad if it is ever 90 or more") for line in said.assumed)
    job = jobs.configure(tmp_path / "job", settings.model_dump(mode="json", exclude_defaults=True))
    labels = resolved(job)[0][LABEL]
    assert (said.training.rows, said.training.positives) == (labels.count(), labels.sum())
    assert labels.mean() > 0.05  # the half that never cure, and more

    jobs.send(job, "frozen.csv", monthly_book(19, frozen_at=18))
    rows, _, findings = resolved(job)
    assert rows[LABEL].count() == labels.count()
    assert any("statuses have stopped changing" in each.message for each in findings)


def test_init_reads_one_file_with_a_row_for_each_loan_and_month(tmp_path):
    months = (monthly_book(n).with_columns(AsOf=pl.max("issued")) for n in range(0, 21, 2))
    pl.concat(months).write_csv(tmp_path / "book.csv")
    said = init_job(tmp_path / "job", [tmp_path / "book.csv"], InitOptions(label="loan_status"))
    settings = load_settings(tmp_path / "job")
    assert (settings.columns.id, settings.labels.reported) == ("loan_id", "AsOf")
    assert said.training.positives == said.training.rows / 10  # the cured loans too


def test_a_growing_lenders_quiet_weeks_are_no_lost_list():
    days = pl.date_range(date(2020, 1, 1), date(2023, 1, 1), eager=True)

    def lost(seed, missing=slice(0)):
        counts = np.random.default_rng(seed).poisson(4 * np.linspace(0, 1, len(days)) ** 1.5)
        counts[missing] = 0
        reported = days.gather(np.repeat(np.arange(len(days)), counts))
        return list(_days_without_reports(pl.DataFrame({"day": reported})))

    assert not any(lost(seed) for seed in range(10))
    ((first, last),) = lost(0, slice(900, 930))
    assert first <= days[900] and days[929] <= last
