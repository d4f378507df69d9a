"""Scores reach a table once, whole, and as the text that they were."""

import polars as pl
import pytest
from fraudjob.flows.cycle import cycle

import jobs
from fraudjob.connectors.databases.score_table import replace_batch
from fraudjob.errors import FraudjobError
from fraudjob.job.publish import step

ROWS = pl.LazyFrame({"id": ["7", "8"], "score": [0.1, 1 / 3], "source_row": [1, 2]})


def test_a_batch_replaces_itself_and_the_table_gains_columns(database, tmp_path):
    name, column, batch = 'x"; drop table y; --%', 'a "b" :c %', "o'k"
    for each in (batch, batch, "other"):
        replace_batch(database.url, tmp_path, name, each, ROWS)
    more = ROWS.head(1).with_columns(pl.lit("');--").alias(column))
    replace_batch(database.url, tmp_path, name, "other", more)
    assert database.run('select * from "x""; drop table y; --%" order by 4, 1') == [
        ("7", 0.1, 1, batch, None),
        ("8", 1 / 3, 2, batch, None),
        ("7", 0.1, 1, "other", "');--"),
    ]


def test_a_table_of_the_owners_making_gets_all_of_a_batch_or_none(postgres, tmp_path):
    columns = "id bigint, score float, source_row int, fraudjob_batch text, at date default now()"
    postgres.run("create schema risk", f"create table risk.scores ({columns})")
    replace_batch(postgres.url, tmp_path, "risk.scores", "a", ROWS)
    with pytest.raises(FraudjobError, match=r"risk.scores: a value does not fit its type \(22P02"):
        replace_batch(postgres.url, tmp_path, "risk.scores", "a", ROWS.with_columns(id=pl.lit("x")))
    assert postgres.run("select id, at is null from risk.scores") == [(7, False), (8, False)]


def test_another_table_is_left_alone(sqlite, tmp_path):
    sqlite.run("create table payments as select 1 id")
    with pytest.raises(FraudjobError, match="not one for scores"):
        replace_batch(sqlite.url, tmp_path, "payments", "a", ROWS)
    assert sqlite.run("select * from payments") == [(1,)]


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_a_kill_after_the_commit_doubles_nothing(format, card_job, card_rows, sqlite, monkeypatch):
    def die(*_, **__):
        raise KeyboardInterrupt

    jobs.configure(card_job, jobs.CARDS, scores={"publish": sqlite.url, "format": format})
    before = jobs.scores(card_job).height
    day = jobs.new_day(card_rows, 45).with_columns(payment_id=pl.format("@{}", "payment_id"))
    jobs.send(card_job, "day.csv", day)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(step, "_mark", die)
        cycle(card_job)
    cycle(card_job)
    ids = [each for (each,) in sqlite.run("select payment_id from fraudjob_scores")]
    assert len(ids) == before + day.height and set(ids) > set(day["payment_id"])
    assert (card_job.parent / "my shop#1.db").stat().st_mode & 0o77 == 0
