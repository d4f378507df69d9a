import numpy as np
import polars as pl
import pytest
from fraudjob.flows.cycle import cycle

import jobs
from fraudjob.commands import simulate
from fraudjob.job.admin.actions import promote

BAD = pl.col("status") == "written off"
HONEST = {"amount", "bureau_score", "debt_ratio", "income", "late_payments", "purpose"}


@pytest.fixture(scope="module")
def book():
    return simulate.loans(24, 250).drop("region")


def draws(rows, seed=0):
    return pl.Series(np.random.default_rng(seed).random(rows.height))


def first_run(folder, rows, **changes):
    jobs.send(jobs.configure(folder, jobs.LOANS, **changes), "book.csv", rows)
    return cycle(folder)


def left_out(summary):
    return {each.column: each.reason for each in summary.model.left_out}


def test_honest_columns_all_stay(tmp_path, book):
    assert left_out(first_run(tmp_path, book.drop("closed"))) == {}


def test_each_kind_of_leak_is_left_out_with_its_reason(tmp_path, book):
    rows = book.with_columns(
        days_late=(BAD.cast(int) * 90 + draws(book) * 60).round(),
        recovered=pl.when(BAD & (draws(book, 1) < 0.15)).then(pl.col("amount") / 9).otherwise(0),
        counter=pl.int_range(pl.len()) * 3,
    )
    summary = first_run(tmp_path, rows)
    reasons = left_out(summary)
    assert reasons.keys() == {"closed", "days_late", "recovered", "counter"}
    assert "later than the event" in reasons["closed"]
    assert "alone" in reasons["days_late"]
    assert "positive" in reasons["recovered"]
    assert "grows with time" in reasons["counter"]
    assert set(summary.model.inputs) >= HONEST
    assert jobs.finding(summary, "leak").level == "attention"


def test_a_column_that_leaks_only_beside_another(tmp_path, book):
    share = pl.when(BAD).then(0.4 + 0.3 * draws(book)).otherwise(1.0)
    rows = book.drop("closed").with_columns(repaid=(pl.col("amount") * share).round())
    summary = first_run(tmp_path, rows)
    assert list(left_out(summary)) == ["repaid"]
    assert "with other columns" in left_out(summary)["repaid"]
    assert summary.model.test.roc_auc < 0.8


def test_a_column_that_waiting_rows_lack(tmp_path, book):
    waiting = pl.col("issued") >= pl.date(2024, 11, 1)
    rows = book.drop("closed").with_columns(
        fees=pl.when(waiting).then(0).otherwise((draws(book) * 9).round() + BAD.cast(int)),
        status=pl.when(~waiting).then("status"),
    )
    assert "waiting to be scored" in left_out(first_run(tmp_path, rows))["fees"]


def test_a_balance_that_only_old_loans_have_run_down(tmp_path, book):
    waiting = pl.col("issued") >= pl.date(2024, 11, 1)
    owed = pl.when(waiting).then(1).otherwise(0.5 * draws(book) + 0.3 * BAD.cast(int))
    rows = book.drop("closed").with_columns(
        owed=owed + draws(book, 1) / 99, status=pl.when(~waiting).then("status")
    )
    assert "new rows" in left_out(first_run(tmp_path, rows))["owed"]


def test_a_weekend_flag_is_no_leak_when_only_a_weekday_waits(tmp_path, card_rows):
    rows = jobs.days_of(card_rows, 0, 43).with_columns(
        weekend=(pl.col("paid_at").dt.weekday() > 5).cast(int)
    )
    jobs.configure(tmp_path, jobs.CARDS, labels={"delay": "1d"})
    jobs.send(tmp_path, "rows.csv", rows)
    assert "weekend" in cycle(tmp_path).model.inputs


def test_a_trusted_column_stays_but_an_abnormal_ks_needs_a_person(tmp_path, book):
    rows = book.drop("closed").with_columns(tip=(BAD.cast(int) + draws(book) * 1.1).round(3))
    summary = first_run(tmp_path, rows, columns={"trust": ["tip"]})
    assert (summary.model, summary.verdict) == (None, "attention")
    objection = jobs.finding(summary, "not_promoted")
    assert '"tip"' in objection.message
    assert objection.command == "fraudjob promote 1"
    assert jobs.finding(cycle(tmp_path), "not_promoted") == objection

    promote(tmp_path, "v1")
    assert "tip" in cycle(tmp_path).model.inputs


def test_protected_and_ignored_columns_are_never_inputs(tmp_path, book):
    columns = {"protected": ["region"], "ignore": ["closed", "incom"]}
    summary = first_run(tmp_path, book, columns=columns)
    assert {"region", "closed"}.isdisjoint(summary.model.inputs)
    assert 'Did you mean "income"?' in jobs.finding(summary, "absent_column").message
