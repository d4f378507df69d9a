from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from fraudjob.flows.cycle import cycle

import jobs
from fraudjob.commands.init import init_job
from fraudjob.commands.init_options import InitOptions
from fraudjob.errors import Question
from fraudjob.settings import load_settings


def book(days, term=1095, count=4000):
    """The loans of so many days, as they stand on the last."""
    random = np.random.default_rng(0)
    start, income = np.sort(random.integers(0, days, count)), random.lognormal(10, 0.5, count)
    bad = random.random(count) < 4000 / income
    end = start + (term * np.where(bad, random.uniform(0.1, 0.7, count), 1)).astype(int)
    ended = end < days

    def on(day):
        return date(2020, 1, 1) + pl.Series(day * 86_400_000).cast(pl.Duration("ms"))

    return pl.DataFrame(
        {
            "LoanId": [f"L{n}" for n in range(count)],
            "Issued": on(start),
            "Matures": on(start + term),
            "Income": income.round(),
            "LoanStatus": np.where(ended, np.where(bad, "Chargedoff", "Completed"), "Current"),
            "ClosedDate": on(end).set(pl.Series(~ended), None),
        }
    )


@pytest.fixture
def init(tmp_path):
    def init(rows, **options):
        rows.write_csv(tmp_path / "book.csv")
        said = init_job(tmp_path / "job", [tmp_path / "book.csv"], InitOptions(**options))
        return load_settings(tmp_path / "job"), said

    return init


def test_a_run_trains_on_the_rows_that_init_announced(init, tmp_path):
    settings, said = init(book(1200))
    labels = settings.labels
    assert (labels.reported, labels.horizon.days, labels.delay.days) == ("ClosedDate", 365, 0)
    assert (labels.positive, labels.negative) == (["chargedoff"], ["completed"])
    job = jobs.configure(tmp_path / "job", settings.model_dump(mode="json", exclude_defaults=True))
    assert cycle(job).model.mature == said.training


def test_a_young_book_gets_a_shorter_horizon(init):
    settings, said = init(book(450))
    assert settings.labels.horizon == timedelta(270) and said.training.rows > 4000 / 3


def test_a_book_of_short_loans_needs_no_horizon(init):
    settings, said = init(book(900, term=60))
    assert settings.labels.horizon is None and said.training.rows > 0.85 * 4000


def test_a_flag_with_a_default_date_is_a_live_book_too(init):
    bad = pl.col("LoanStatus") == "Chargedoff"
    rows = book(1000).with_columns(dflt=bad, dflt_dt=pl.when(bad).then("ClosedDate"))
    labels = init(rows.drop("LoanStatus", "ClosedDate"))[0].labels
    assert (labels.reported, labels.horizon) == ("dflt_dt", timedelta(365))


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (book(1200).drop("ClosedDate"), ("reported", "horizon")),
        (book(1200).with_columns(ClosedDate=date(2023, 5, 1)), ("reported", "horizon")),
        (book(1200).with_columns(ResolvedDate="ClosedDate"), ("reported",)),
        (book(250, count=1000), ("horizon",)),
    ],
    ids=["no dates", "the export's date", "two dates", "too young"],
)
def test_what_the_book_does_not_show_is_asked(init, rows, options):
    with pytest.raises(Question, match=f"--{options[0]}") as asked:
        init(rows)
    assert asked.value.options == options
    labels = init(rows, reported="none", horizon="6mo")[0].labels
    assert (labels.reported, labels.horizon) == (None, timedelta(180))


def test_the_lifetime_factor_is_not_misled_by_young_loans(init):
    # Defaults fall evenly from day 110 to day 766, so 39% of them come in the first year.
    settings, said = init(book(1000, count=12_000))
    assert settings.decision.lifetime_factor == pytest.approx(1 / 0.39, abs=0.25)
    assert settings.decision.rule == "profit" and "loss_given_default: assumed" in str(said)


@pytest.mark.parametrize(
    ("prices", "margin"),
    [
        ({"int_rate": "14.5%", "term": "36 months"}, "(int_rate - 3) / 100 * term / 24"),
        ({"Borrower APR": 0.145, "LoanTerm": 3}, '("Borrower APR" - 0.03) * LoanTerm / 2'),
        ({"rate": 60, "tenor_months": 6}, "(rate - 3) / 100 * tenor_months / 24"),
        ({"rate": 3.2, "term": 36}, None),  # the whole book would lose money
        ({"rate": 14.5, "apr": 15.5, "term": 36}, None),
        ({"installment_rate": 4, "term": 36}, None),
        ({}, None),
    ],
)
def test_the_margin_comes_from_plain_prices_or_else_from_the_bad_rate(init, prices, margin):
    rows = book(900, term=60).with_columns(**{k: pl.lit(v) for k, v in prices.items()})
    settings, said = init(rows)
    odds = said.training.positives / (said.training.rows - said.training.positives)
    assert ("from a score of" in str(said)) == (margin is None)  # else it rests on the scores
    assert settings.decision.margin == (margin or pytest.approx(3 * 0.45 * odds, abs=0.005))
