"""A lender's cut-off, band to refer, points and ratings, through a whole job."""

import shutil
import sqlite3
from contextlib import closing
from datetime import date

import numpy as np
import polars as pl
import pytest

import jobs
from fraudjob import Job
from fraudjob.commands import simulate
from fraudjob.errors import UsageError
from fraudjob.job.admin.log import read_log
from fraudjob.job.admin.status import status
from fraudjob.job.explain.explanation import explain_row
from jobs import configure, kinds, run, send

BOOK = simulate.loans(24, 250).drop("closed").with_columns(rate=30 - pl.col("bureau_score") / 40)
_IS_NEW = pl.col("issued") >= date(2024, 5, 1)
OLD, NEW = BOOK.filter(~_IS_NEW), BOOK.filter(_IS_NEW)
PROFIT = {"rule": "profit", "margin": "Rate / 100", "loss_given_default": 0.5}


@pytest.fixture(scope="module")
def _trained(tmp_path_factory):
    job = configure(tmp_path_factory.mktemp("loans"), jobs.LOANS)
    send(job, "book.csv", OLD)
    assert run(job).model.rule == "ks"
    return job


@pytest.fixture
def loan_job(_trained, tmp_path):
    return shutil.copytree(_trained, tmp_path / "loans")


def test_profit_a_band_to_refer_and_scales_apply_without_retraining(loan_job, in_process):
    decision = PROFIT | {"margin": 0.125, "refer_points": 20}
    points = {"base": 500, "odds": 4, "ratings": {"good": 0.1, "fair": 0.2, "poor": 1}}
    database = loan_job / "scores.db"
    publish = {"publish": f"sqlite:///{database}", "table": "scores"}
    configure(loan_job, jobs.LOANS, decision=decision, points=points, scores=publish)
    send(loan_job, "new.csv", NEW)
    summary = run(loan_job)
    assert (summary.model.version, summary.model.threshold) == (1, pytest.approx(0.2))
    assert [e.kind for e in read_log(loan_job) if e.change.startswith("points.base")] == ["policy"]

    scores = Job(loan_job).score(NEW)
    score, issued = scores["score"].to_numpy(), jobs.scores(loan_job)
    at = scores.columns.index("rule")
    assert scores.columns[at : at + 3] == ["rule", "points", "rating"]
    words = np.array(["approve", "refer", "decline"])[np.digitize(score, [0.2, 1 / 3])]
    assert [*issued["decision"]] == [*words] and len({*words}) == 3
    assert [*scores["points"]] == [*np.rint(500 + 20 * np.log2((1 - score) / score / 4))]
    assert [*issued["rating"]] == [*np.array([*points["ratings"]])[np.digitize(score, [0.1, 0.2])]]
    assert [*scores["expected_loss"]] == pytest.approx([*NEW["amount"] * score / 2], abs=1e-3)
    with closing(sqlite3.connect(database)) as connection:
        published = connection.execute("select points from scores order by source_row").fetchall()
    assert published == scores.select("points").rows()

    matured = summary.health.performance.ratings
    bad = issued.filter(NEW["status"] == "written off")["rating"]
    assert {each.name: each.positives for each in matured.ratings} == dict(
        bad.value_counts().rows()
    )
    report = (loan_job / summary.report).read_text()
    assert "Profit by approval rate" in report and "Ratings as issued" in report

    # A later scale, and a repair from the score file, leave a row as it was issued.
    configure(loan_job, jobs.LOANS)
    row = scores.filter(decision="refer").row(0, named=True)
    for _ in range(2):
        told = explain_row(loan_job, row["loan_id"])
        assert (told.decision, told.points, told.rating) == ("refer", row["points"], "poor")
        next(loan_job.glob("state/scores/**/0.parquet")).write_bytes(b"damaged")
        in_process("check", "--repair", "--job", loan_job)


def test_a_margin_by_loan_gives_one_cutoff_before_or_after_training(loan_job):
    after = run(configure(loan_job, jobs.LOANS, decision=PROFIT)).model
    assert (after.version, status(loan_job).model.threshold) == (1, after.threshold)
    # Risky loans pay more, so the cut-off lies above the break-even of the mean margin.
    mean = OLD["rate"].mean() / 100
    assert mean / (mean + 0.5) < after.threshold < 0.25
    scores = Job(loan_job).score(NEW)
    assert (scores["flag"] == (scores["score"] >= after.threshold)).all()
    summary = jobs.train_now(loan_job)
    assert summary.challenger.threshold == pytest.approx(after.threshold)
    for moves in (summary.challenger.migration, summary.shadow.migration):
        assert (moves.before, moves.after, moves.same) == (1, 2, 1)
    assert "Rating migration" in (loan_job / "out/models/v2.html").read_text()


@pytest.mark.parametrize(
    ("margin", "cause"),
    [
        ("rat / 100", 'mean "rate"'),
        ("rate", "margin of 20%"),
        ("status", "no column of a new loan"),
    ],
)
def test_a_wrong_margin_scores_nothing(loan_job, margin, cause):
    configure(loan_job, jobs.LOANS, decision=PROFIT | {"margin": margin})
    send(loan_job, "new.csv", NEW[:300])
    summary = run(loan_job)
    assert cause in jobs.finding(summary, "rule_failed").message and not summary.queue
    with pytest.raises(UsageError, match=r"decision\.margin"):
        Job(loan_job).score(NEW)


@pytest.mark.parametrize("margin", [0.01, "rate / 100 - 1"])
def test_a_cutoff_that_declines_most_loans_is_not_ok(loan_job, margin):
    summary = run(configure(loan_job, jobs.LOANS, decision=PROFIT | {"margin": margin}))
    assert kinds(summary) == ["declines_most"]


def test_a_cutoff_that_earns_less_than_approving_all_says_so(loan_job):
    for approval, worse in ((0.3, True), (0.99, False)):
        decision = PROFIT | {"rule": "approval", "approval": approval, "margin": 0.15}
        run(configure(loan_job, jobs.LOANS, decision=decision))
        page = (loan_job / "out/models/v1.html").read_text()
        assert ("less than approving them all" in page) == worse
