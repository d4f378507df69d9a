"""The verdict is "ok" only while the feed runs, the model is fit and the settings are in force."""

import email
import email.policy
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import jobs
from fraudjob.commands import simulate
from fraudjob.job.admin.status import status
from fraudjob.job.monitor import step
from jobs import days_of, finding, in_cents, kinds, new_day, run, send

UNLABELLED = {"columns": {"id": "payment_id", "time": "paid_at"}}


def subject(job, summary):
    mail = email.message_from_bytes((job / summary.email).read_bytes(), policy=email.policy.default)
    return mail["Subject"]


@pytest.fixture
def feed(tmp_path, card_rows):
    def feed(days, rows=card_rows, **changes):
        job = jobs.configure(tmp_path, UNLABELLED, **changes)
        for day in days:
            send(job, f"{day}.csv", days_of(rows, day).select("payment_id", "paid_at"))
            run(job)
        return job

    return feed


def after(monkeypatch, job, **silence):
    now = datetime.now(UTC).replace(tzinfo=None)
    monkeypatch.setattr(step, "wall_clock", lambda: now + timedelta(**silence))
    return run(job)


def test_a_daily_feed_that_stops_is_noticed_the_next_morning_and_asks_once(feed, monkeypatch):
    job = feed(range(9))
    assert after(monkeypatch, job, hours=20).verdict == "ok"
    first, second = (after(monkeypatch, job, hours=hours) for hours in (26, 50))
    assert "usually comes every day" in first.findings[0].message
    assert [(each.verdict, each.findings[0].standing) for each in (first, second)] == [
        ("attention", False),
        ("attention", True),
    ]


def test_a_feed_of_weekdays_may_rest_at_the_weekend(feed):
    job = feed(day for day in range(12) if day % 7 < 5)
    assert [run(job, as_of=day).verdict for day in (12, 13, 15)] == ["ok", "ok", "attention"]


def test_a_young_feed_is_given_a_few_days(feed, monkeypatch):
    job = feed(range(3))
    assert [after(monkeypatch, job, days=days).verdict for days in (2, 5)] == ["ok", "attention"]


def test_a_live_feed_that_had_stopped_before_its_first_load(feed, card_rows):
    shift = datetime.now(UTC).date() - timedelta(5) - (jobs.START + timedelta(3))
    job = jobs.configure(feed([]), UNLABELLED)
    for day in range(4):
        rows = days_of(card_rows, day).select("payment_id", pl.col("paid_at") + shift)
        send(job, f"{day}.csv", rows)
    run(job)
    assert kinds(run(job)) == ["no_file"]


def test_expect_every_overrules_the_rhythm(feed, monkeypatch):
    job = feed(range(2), source={"expect_every": "1d"})
    assert [after(monkeypatch, job, hours=h).verdict for h in (3, 23.8)] == ["ok", "attention"]


def test_a_setting_that_waits_for_manual_training_is_named(card_job):
    jobs.configure(card_job, jobs.CARDS, training={"seed": 5})
    told = finding(run(card_job), "settings_not_in_force")
    assert "[training]" in told.message and told.command == "fraudjob train"
    assert run(card_job).verdict == "attention"
    assert "settings_not_in_force" not in kinds(jobs.train_now(card_job))


def loans(tmp_path, book, **changes):
    send(jobs.configure(tmp_path, jobs.LOANS, **changes), "book.csv", book)
    return run(tmp_path)


def test_a_model_near_chance_is_never_ok(tmp_path):
    first = loans(tmp_path, jobs.loan_book().with_columns(pl.col("status").shuffle(0)))
    assert kinds(first)[0] == "near_chance" and "than chance" in subject(tmp_path, first)
    assert run(tmp_path).verdict == "attention"


def test_a_model_far_from_calibrated_is_never_ok(tmp_path):
    row = pl.int_range(pl.len())  # most good loans are missing, but for the last months'
    kept = (row > 0.92 * pl.len()) | (pl.col("status") != "repaid") | (row % 4 == 0)
    assert "miscalibrated" in kinds(loans(tmp_path, jobs.loan_book(per_month=400).filter(kept)))


def test_a_model_that_only_knows_its_own_rows_is_never_ok(tmp_path):
    book, random = jobs.loan_book(per_month=400), np.random.default_rng(0)
    noise = {f"x{at}": random.normal(size=book.height) for at in range(10)}
    book = book.select("loan_id", "issued", "amount", "status", "debt_ratio", **noise)
    deep = {"xgboost": {"n_estimators": 100, "max_depth": 10, "min_child_weight": 0, "lambda": 0}}
    assert {"overfitted", "near_chance"} & set(kinds(loans(tmp_path, book, training=deep)))


def test_a_model_from_a_sliver_of_the_labelled_rows_is_never_ok(tmp_path):
    summary = loans(tmp_path, jobs.loan_book(per_month=400), labels={"delay": "640d"})
    assert kinds(summary)[0] == "few_training_rows"
    assert not any("usual" in each.message for each in summary.findings if "alert" in each.kind)


def test_an_old_hold_does_not_hide_the_days_news(card_job, card_rows):
    send(card_job, "45.csv", in_cents(new_day(card_rows, 45)))
    assert run(card_job).findings[0].command == "fraudjob release 45.csv"
    send(card_job, "46.csv", new_day(card_rows, 46))
    quiet = subject(card_job, run(card_job))
    assert "to review; as before: 45.csv is still held" in quiet

    dearer = pl.when(pl.int_range(pl.len()) % 6 == 0).then(pl.col("amount") * 8).otherwise("amount")
    send(card_job, "47.csv", new_day(card_rows, 47).with_columns(amount=dearer))
    summary = run(card_job)
    assert summary.verdict == "held" and not summary.findings[0].standing
    assert "alert_surge" in kinds(summary)[:-1] and summary.findings[0].command is None
    for line in (subject(card_job, summary), status(card_job).runs[0].headline):
        assert "45.csv" not in line and line.endswith("an earlier file is still held")
    assert "fraudjob release" not in (card_job / summary.report).read_text()


def test_routine_exports_of_a_book_between_applications_are_quiet(tmp_path):
    book, job = (
        simulate.loans(24, 1000),
        jobs.configure(tmp_path, jobs.LOANS, labels={"horizon": "6mo", "reported": "closed"}),
    )
    for at, end in enumerate(book["issued"].dt.month_end().unique().sort()[-6:]):
        so_far = book.filter(pl.col("issued") <= end)
        if at:
            new = so_far.filter(pl.col("issued").dt.month_end() == end)
            send(job, f"applications-{end}.csv", new.drop("status", "closed"))
            assert kinds(run(job)) == []
        now = pl.when(pl.col("closed") <= end).then("status").otherwise(pl.lit("Current"))
        send(
            job,
            f"book-{end}.csv",
            so_far.with_columns(pl.when(pl.col("closed") <= end).then("closed"), status=now),
        )
        assert kinds(run(job)) == []
