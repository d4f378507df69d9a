from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from fraudjob.flows.cycle import cycle

import jobs
from fraudjob.columns import LABEL, TIME
from fraudjob.model.choice.leaks import find_leaks
from fraudjob.settings import Settings
from fraudjob.store.records.schema import Field

ROWS, RANDOM = 9000, np.random.default_rng(0)
AMOUNT, RATE = RANDOM.lognormal(9, 0.8, ROWS), RANDOM.uniform(0.04, 0.3, ROWS)
TERM, TO_VALUE = RANDOM.choice([1, 3, 6], ROWS), RANDOM.uniform(0.3, 1.1, ROWS)
BAD = RANDOM.random(ROWS) < 1 / (1 + np.exp(2.8 - 5 * RATE - 4 * (TO_VALUE - 0.7)))
NOISE, CHANCE, PART = RANDOM.normal(size=ROWS), RANDOM.random(ROWS), RANDOM.random(ROWS)
BUREAU = (700 - 40 * (NOISE + 1.47 * BAD)).round()  # an AUC of 0.85
PAYMENTS = {
    "last payment": AMOUNT * np.where(~BAD & (CHANCE < 0.5), PART, 1 / 12 / TERM),
    "interest": AMOUNT * RATE * TERM * np.where(BAD, 0.2 + 0.6 * PART, (3 * PART).clip(max=1)),
    "late fees": np.where(np.where(BAD, 0.3, 0.03) > CHANCE, 15 + 50 * PART, 0),
}


def leaks(kind="loans", label=BAD, **columns):
    rows = pl.DataFrame({"amount": AMOUNT, "rate": RATE, "term": TERM * 1.0, **columns})
    schema = {name: Field(type="number") for name in rows.columns if name != TIME}
    rows = rows.with_columns(pl.Series(LABEL, label).cast(pl.Int8))
    found = find_leaks(rows, schema, Settings(kind=kind, columns={"amount": "amount"}))
    return {each.column: each.reason for each in found}


@pytest.mark.parametrize("name", PAYMENTS)
def test_a_record_of_payments_goes_and_a_bureau_score_stays(name):
    assert list(leaks(x1=PAYMENTS[name], x2=BUREAU)) == ["x1"]
    assert leaks("cards", x1=PAYMENTS[name]) == {}


def test_honest_columns_of_the_same_strength_stay():
    assert leaks(bureau=BUREAU) == {}
    assert leaks(collateral=AMOUNT / TO_VALUE) == {}
    assert leaks(earlier_defaults=(PAYMENTS["late fees"] // 15).clip(max=3)) == {}


def test_a_bureau_score_survives_the_company_of_gross_leaks():
    repaid = AMOUNT * np.where(BAD, PART, 1)
    assert leaks(bureau=BUREAU, a=repaid, b=repaid * 1.01).keys() == {"a", "b"}


def test_a_weak_column_that_the_newest_loans_lack():
    days = np.sort(RANDOM.integers(0, 720, ROWS))
    times = pl.Series([datetime(2024, 1, 1) + timedelta(int(day)) for day in days])
    label = pl.Series(np.where(days < 360, BAD, np.nan)).fill_nan(None)
    reminders = ((CHANCE < 0.2) & (days < 690)) * 1.0
    assert "newest loans" in leaks(label=label, x1=reminders, **{TIME: times})["x1"]


def test_a_score_that_later_exports_refresh_waits_for_a_person(tmp_path):
    book = jobs.loan_book()
    jobs.send(jobs.configure(tmp_path, jobs.LOANS), "book-1.csv", book)
    assert "bureau_score" in cycle(tmp_path).model.inputs
    jobs.send(
        tmp_path,
        "book-2.csv",
        book.with_columns(pl.col("bureau_score") + pl.int_range(pl.len()) % 3),
    )
    message = jobs.finding(jobs.train_now(tmp_path), "leak").message
    assert "a later export changed it on 67%" in message
    assert message.endswith('trust = ["bureau_score"]')
