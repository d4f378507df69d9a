"""A book of loans through whole runs: what the mail leads with, and when its model is unfit."""

import email
import email.policy
import re
import shutil
from datetime import date, datetime

import polars as pl
import pytest

import jobs
from fraudjob.commands import simulate
from fraudjob.monitor.fitness import check_fitness
from fraudjob.record import Estimate, Span
from fraudjob.report.headline import first_screen
from fraudjob.settings import Settings
from fraudjob.store.records.card import CalibrationRow, Figures
from fraudjob.summary.monitor import Performance, Results


def book_on(loans, day):
    closed = pl.col("closed") <= day
    return loans.filter(pl.col("issued") <= day).with_columns(
        pl.when(closed).then("status").otherwise(pl.lit("current")), pl.when(closed).then("closed")
    )


@pytest.fixture(scope="module")
def warned(tmp_path_factory):
    """The job and its second run, by which a fifth of the July 2024 vintage is written off."""
    loans = simulate.loans(24, 300)
    lost = (pl.col("issued").dt.truncate("1mo") == date(2024, 7, 1)) & (
        pl.int_range(pl.len()) % 5 == 0
    )
    loans = loans.with_columns(
        status=pl.when(lost).then(pl.lit("written off")).otherwise("status"),
        closed=pl.when(lost).then(pl.col("issued").dt.offset_by("4mo")).otherwise("closed"),
    )
    labels = {"horizon": "1y", "reported": "closed", "ever": True}
    job = jobs.configure(tmp_path_factory.mktemp("book"), jobs.LOANS, labels=labels)
    for day in (date(2024, 10, 31), date(2024, 12, 31)):
        jobs.send(job, f"{day}.csv", book_on(loans, day))
        summary = jobs.run(job)
    return job, summary


def test_the_mail_leads_with_approvals_mean_pd_and_vintages(warned):
    job, summary = warned
    assert jobs.finding(summary, "early_warning").message.startswith("The Jul 2024 vintage")
    mail = email.message_from_bytes((job / summary.email).read_bytes(), policy=email.policy.default)
    lines = mail.get_body(["plain"]).get_content().splitlines()
    scores = pl.read_csv(next(job.glob(f"out/{summary.run}/scores/*.csv")))
    assert lines[1].startswith(f"Approved {(scores['flag'] == 0).sum()} of {len(scores)} ")
    assert summary.health.applications.mean_pd == pytest.approx(scores["score"].mean(), rel=1e-3)
    assert lines[2].startswith("Mean PD") and lines[3].endswith("1 under an early warning")
    assert "cid:vintages" in mail.get_body(["html"]).get_content()
    for text in (
        lines[4],
        *((job / page).read_text() for page in (summary.report, "out/models/v1.html")),
    ):
        assert "within 12 months of its start; a cure does not undo that." in text


@pytest.mark.parametrize(
    ("aucs", "unfit"),
    [
        ([0.68, 0.68, 0.68, 0.57], False),
        ([0.56, 0.55, 0.58, 0.57], True),
        ([0.68, 0.68, 0.68, 0.5], True),
    ],
    ids=["one loose month", "month after month", "clearly at chance"],
)
def test_a_month_with_few_defaults_is_judged_with_the_months_before(warned, aucs, unfit):
    def month(number, auc):
        figures = Figures(
            rows=1000,
            positives=200,
            intervals={"roc_auc": Estimate(value=auc, low=auc - 0.09, high=auc + 0.09)},
        )
        when = datetime(2024, number, 1)
        span = Span(start=when, end=when, rows=1000, positives=200)
        return Results(
            name="",
            span=span,
            figures=figures,
            alerts=0,
            precision=None,
            recall=None,
            value_caught=None,
        )

    periods = [month(number, auc) for number, auc in enumerate(aucs, 1)]
    band = CalibrationRow(
        name="", rows=1000, positives=200, mean_score=0.2, rate=Estimate(value=0.2, low=0, high=1)
    )
    live = Performance(latest=periods[-1], periods=periods, calibration=[band])
    found = check_fitness(warned[1].model, 0, live, Settings(kind="loans"))
    assert ("near_chance" in [each.kind for each in found]) == unfit


def test_loan_pages_have_no_words_of_a_fraud_queue(warned):
    job, summary = warned
    mail = email.message_from_bytes((job / summary.email).read_bytes(), policy=email.policy.default)
    pages = (summary.report, summary.queue.cases_path, "out/models/v1.html")
    texts = [(job / page).read_text() for page in pages]
    texts += [mail.get_body([kind]).get_content() for kind in ("plain", "html")]
    foreign = r"\balerts?\b|\bfrauds?\b|genuine|false alarm|review budget|to review|would flag"
    for text in texts:
        shown = re.sub(r"<style.*?</style>|<[^>]*>", " ", text, flags=re.DOTALL)
        assert re.findall(f".{{0,30}}(?:{foreign})", shown, re.IGNORECASE) == []


def test_the_report_gives_the_whole_definition_once(warned):
    job, summary = warned
    assert (job / summary.report).read_text().count("Any other loan is good") == 1


def test_decisions_on_booked_loans_do_not_pass_for_new_ones(warned, tmp_path):
    job, summary = shutil.copytree(warned[0], tmp_path / "job"), warned[1]
    assert "had been booked already" in first_screen(summary).partition("Mean PD")[0]
    assert summary.health.applications.booked == summary.health.applications.rows
    new = simulate.loans(24, 300).tail(300).drop("status", "closed")
    new = new.with_columns(pl.col("loan_id") + "N", pl.col("issued").dt.offset_by("1mo"))
    jobs.send(job, "applications.csv", new)
    assert jobs.run(job).health.applications.booked == 0
