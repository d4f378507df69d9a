from datetime import datetime, timedelta

import polars as pl

from fraudjob.columns import ROW, SETTLED, SINCE, TIME, UNTIL, VERDICT
from fraudjob.features.family import Available, Rows, feature_settings
from fraudjob.features.history import History
from fraudjob.features.registry import compute, propose
from fraudjob.settings import Settings
from fraudjob.times import STAMP

SETTINGS = Settings(
    source={"verdicts": "verdicts"},
    columns={"id": "id", "time": "at", "label": "y", "entities": ["card"]},
    labels={"delay": "3d"},
)


def at(day):
    return day and datetime(2026, 1, 1) + timedelta(day)


def by_day(*intervals):
    """Return features of one card's rows of days 1 to 8, given (row, since, until, verdict)."""
    days = range(1, 9)
    rows = pl.DataFrame({ROW: days, TIME: map(at, days), SETTLED: [at(d + 3) for d in days]})
    rows = rows.with_columns(card=pl.lit("a"))
    known = pl.DataFrame(
        [(row, at(since), at(until), verdict) for row, since, until, verdict in intervals],
        {ROW: pl.Int64, SINCE: STAMP, UNTIL: STAMP, VERDICT: pl.Int8},
        orient="row",
    )
    features = propose(Available({"card": "text"}, SETTINGS), ["labels"])
    found = compute(Rows(rows, History(rows, known, feature_settings(SETTINGS)), "UTC"), features)
    return {each.statistic: found[each.name].to_list() for each in features}


def test_a_confirmed_fraud_counts_at_once_and_only_once_but_starts_no_run():
    found = by_day((2, 2.5, 5, 1), (2, 5, None, None))
    assert found["known_7"] == [0, 0, 1, 1, 1, 1, 1, 1]
    assert found["confirmed_7d"] == [0, 0, 1, 1, 0, 0, 0, 0]
    assert found["run"] == [0, 0, 0, 0, 1, 0, 0, 0]


def test_a_genuine_verdict_ends_a_run_for_as_long_as_it_stands():
    labels = [(row, row + 3, None, None) for row in range(1, 5)]
    assert by_day(*labels)["run"] == [0, 0, 0, 1, 2, 3, 4, 0]
    assert by_day(*labels, (4, 4.5, 5.5, 0))["run"] == [0, 0, 0, 1, 0, 3, 4, 0]


def test_tens_of_thousands_of_known_frauds_and_no_verdict():
    # At this size, polars fails to filter by an expression that names no column.
    rows = pl.DataFrame({ROW: range(50_000)}).with_columns(
        pl.lit(at(1)).alias(TIME), pl.lit(at(4)).alias(SETTLED), card=pl.col(ROW).cast(pl.String)
    )
    known = rows.select(ROW, pl.col(SETTLED).alias(SINCE), pl.lit(None, STAMP).alias(UNTIL))
    index = History(rows, known, feature_settings(SETTINGS)).index("card")
    assert [each.starts[-1] for each in (index.positives, index.confirmed)] == [50_000, 0]
