from datetime import datetime, timedelta

import polars as pl

from fraudjob import columns as c
from fraudjob.labels.maturity import resolve_labels
from fraudjob.labels.sources import LabelFile
from fraudjob.settings import Settings
from fraudjob.times import STAMP, TICK

SETTINGS = Settings(
    source={"labels": "labels"},
    columns={"id": "id", "time": "at", "label": "status"},
    labels={"delay": "7d", "reported": "reported"},
)
MEANINGS = {"fraud": "positive", "reversed": "negative"}


def at(day):
    return datetime(2026, 3, 1, 12) + timedelta(day)


def resolve(verdicts, reports=()):
    """Label row 1, given its (day, verdict) and its (day, status). A list reaches beyond it."""
    blank = {c.STATUS: pl.String, c.REPORTED: STAMP, c.ARRIVED: STAMP, c.DECLINED: pl.Boolean}
    rows = pl.DataFrame({c.ROW: [1, 2], c.ID: ["a", "b"], c.TIME: at(0), c.ORDER: [1, 1]})
    rows = rows.with_columns(pl.lit(None, kind).alias(name) for name, kind in blank.items())
    listed = [*(("a", status, at(day)) for day, status in reports), ("b", "fraud", at(20))]
    updates = pl.DataFrame(listed, [c.ID, c.STATUS, c.REPORTED], orient="row")
    updates = updates.with_columns(pl.lit(at(0)).alias(c.TIME), pl.lit(2, pl.Int64).alias(c.ORDER))
    given = pl.DataFrame(
        [(1, at(day), verdict) for day, verdict in verdicts],
        {c.ROW: pl.Int64, c.ARRIVED: STAMP, c.VERDICT: pl.Int8},
        orient="row",
    )
    file = LabelFile(2, 1, 2, 2, None, at(20), "list", None, at(20), at(0))
    known = resolve_labels(rows, updates, [file], [], MEANINGS, SETTINGS, at(20), given)
    intervals = known.intervals.filter(pl.col(c.ROW) == 1).sort(c.SINCE)
    return known.rows[c.LABEL][0], intervals.select(c.VERDICT, c.SINCE, c.UNTIL).rows()


def test_a_later_chargeback_overrules_a_genuine_verdict_from_its_own_date():
    found = resolve([(1, 0)], [(5, "fraud")])
    assert found == (1, [(0, at(1) + TICK, at(5)), (None, at(5), None)])


def test_a_verdict_does_not_overrule_an_earlier_chargeback():
    assert resolve([(6, 0)], [(5, "fraud")]) == (1, [(None, at(5), None)])


def test_a_confirmed_fraud_outlasts_the_silence_of_the_lists_but_not_a_reversal():
    assert resolve([(1, 1)]) == (1, [(1, at(1) + TICK, None)])
    assert resolve([(1, 1)], [(9, "reversed")]) == (0, [(1, at(1) + TICK, at(9))])


def test_a_correction_counts_from_when_it_came_and_unsure_withdraws():
    days = [at(day) + TICK for day in (1, 2, 3)]
    found = resolve([(1, 0), (2, 1), (2.5, 1), (3, None)])
    assert found == (0, [(0, *days[:2]), (1, *days[1:])])
