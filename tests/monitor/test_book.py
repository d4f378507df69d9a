"""Vintages, the early warning, and a column on the wrong rows."""

from datetime import date, datetime

import numpy as np
import polars as pl
import pytest

from fraudjob.columns import BAD_AT, LABEL, SCORE, SEEN, TIME, UNDATED, WEIGHT
from fraudjob.commands import simulate
from fraudjob.monitor.book.early_warning import check_vintages
from fraudjob.monitor.book.scrambled import find_scrambled
from fraudjob.monitor.book.vintages import count_book
from fraudjob.settings import Settings

SETTINGS = Settings(kind="loans", labels={"horizon": "1y", "ever": True})
STARTS = pl.datetime_range(datetime(2020, 1, 1), datetime(2024, 12, 1), "1mo", eager=True)


def loans(now, *, seed=0, factor=lambda start, end: 1):
    """Vintages of 1,000 loans with a PD of 5%, seen in month `now`. Defaults take 3-12 months."""
    random, start = np.random.default_rng(seed), np.repeat(np.arange(36), 1000)
    end = start + random.integers(3, 13, len(start))
    bad = pl.Series((random.random(len(start)) < 0.05 * factor(start, end)) & (end <= now))
    return pl.select(
        pl.lit(STARTS.gather(start)).alias(TIME),
        pl.when(bad).then(STARTS.gather(end)).alias(BAD_AT),
        pl.when(bad).then(False).alias(UNDATED),
        pl.when(pl.Series(start <= now - 12)).then(bad.cast(pl.Int8)).alias(LABEL),
        pl.lit(STARTS[now]).alias(SEEN),
        pl.lit(0.05).alias(SCORE),
    ).filter(pl.Series(start <= now))


def findings(rows, told=None):
    return check_vintages(count_book(rows, SETTINGS), told or {})


def test_the_curves_are_counts_by_months_on_book():
    rows = loans(30)
    vintage = count_book(rows, SETTINGS).curves.vintages[22]
    own = rows.filter(pl.col(TIME) == STARTS[22])
    assert (vintage.month, vintage.loans, vintage.months) == (date(2021, 11, 1), 1000, 8)
    assert vintage.observed == [(own[BAD_AT] <= STARTS[22 + age]).sum() / 1000 for age in range(9)]
    assert vintage.expected == pytest.approx(1000 * 0.05 * 6 / 10, rel=0.1)


def test_a_vintage_is_as_old_as_its_youngest_loan():
    rows = pl.DataFrame(
        {
            TIME: [datetime(2024, 1, 2), datetime(2024, 1, 31)],
            BAD_AT: [datetime(2024, 2, 3), None],
            UNDATED: [False, None],
            SEEN: datetime(2024, 4, 30),
        }
    ).with_columns(pl.lit(None, pl.Float64).alias(name) for name in (SCORE, LABEL))
    (vintage,) = count_book(rows, SETTINGS).curves.vintages
    assert (vintage.observed, vintage.predicted) == ([0, 0, 0.5, 0.5], [])


def test_ordinary_books_raise_no_warning():
    assert not any(findings(loans(24 + seed % 12, seed=seed))[1] for seed in range(24))


def test_a_bad_vintage_is_named_half_way_to_its_horizon_and_asks_once():
    def month(now, times, told):
        return findings(loans(now, factor=lambda start, _: np.where(start == 24, times, 1)), told)

    told, (first,) = month(30, 3, {})
    assert first.level == "attention" and first.message.startswith("The Jan 2022 vintage is going")
    told, (second,) = month(31, 3, told)
    assert second.level == "info" and list(told) == [date(2022, 1, 1)]
    assert month(32, 10, told)[1][0].level == "attention"


@pytest.mark.parametrize(
    ("times", "now", "kind"), [(2.5, 30, "early_warning"), (0, 32, "few_defaults")]
)
def test_a_change_across_all_vintages_is_named(times, now, kind):
    rows = loans(now, factor=lambda _, end: np.where(end >= 30, times, 1))
    assert [each.kind for each in findings(rows)[1]] == [kind]


def test_thinned_good_loans_are_no_excess_of_bad_ones():
    bad = pl.col(BAD_AT).is_not_null()
    rows = loans(30).filter(bad | (pl.int_range(pl.len()) % 5 == 0))
    assert findings(rows)[1]
    assert not findings(rows.with_columns(pl.when(bad).then(1.0).otherwise(5.0).alias(WEIGHT)))[1]


def test_defaults_without_dates_are_not_drawn_as_if_they_had_them():
    old = pl.col(TIME) < STARTS[20]
    rows = loans(30).with_columns(
        pl.when(old & pl.col(BAD_AT).is_not_null()).then(SEEN).otherwise(BAD_AT).alias(BAD_AT),
        (pl.col(UNDATED) | pl.when(pl.col(UNDATED).is_not_null()).then(old)).alias(UNDATED),
    )
    curves = count_book(rows, SETTINGS).curves
    assert curves.vintages[0].observed[:12] == [None] * 12 and not curves.young


def test_a_shuffled_column_is_named_and_one_that_only_moved_is_not():
    names = ["amount", "income", "debt_ratio", "bureau_score", "late_payments", "purpose"]
    then, now = (simulate.loans(2, 1500, seed=seed).select(names) for seed in (0, 1))
    importance = dict.fromkeys(names, 0.1)
    assert not list(find_scrambled(then, now.with_columns(pl.col("bureau_score") + 60), importance))
    shuffled = now.with_columns(pl.col("bureau_score").shuffle(0))
    assert [each.column for each in find_scrambled(then, shuffled, importance)] == ["bureau_score"]
