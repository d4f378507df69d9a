import shutil
import sqlite3
from contextlib import closing
from datetime import timedelta

import polars as pl
import pytest
from fraudjob.flows.cycle import cycle

import jobs
from fraudjob.errors import UsageError
from fraudjob.summary.run import Summary
from jobs import days_of, new_day, scores, send, statuses


def test_the_first_run_scores_only_what_is_not_yet_mature(card_job, card_rows):
    history = days_of(card_rows, 0, 44)
    young = history.filter(pl.col("paid_at") > pl.max("paid_at") - timedelta(days=7))
    assert scores(card_job)["payment_id"].to_list() == young["payment_id"].to_list()


def test_a_day_is_scored_once_in_its_own_order(card_job, card_rows):
    day = new_day(card_rows, 45).sample(fraction=1, shuffle=True, seed=0)
    send(card_job, "day.csv", day)
    summary = cycle(card_job)
    sheet = pl.read_csv(card_job / summary.files[0].scores)
    assert sheet.columns == [
        *("payment_id", "paid_at", "score", "flag", "band", "expected_loss"),
        *("reason_1", "reason_2", "reason_3", "reason_4", "model", "source_row"),
        *("decision", "rule"),
    ]
    assert sheet["payment_id"].equals(day["payment_id"])
    assert sheet["source_row"].to_list() == list(range(2, day.height + 2))
    assert (sheet["flag"] == 1).equals(sheet["score"] >= summary.model.threshold)
    assert (sheet["flag"] == 1).equals(sheet["reason_1"].is_not_null())
    queue = pl.read_csv(card_job / summary.queue.path)
    assert queue["score"].equals(sheet.filter(flag=1)["score"].sort(descending=True))
    written = (card_job / "out" / summary.run / "summary.json").read_text()
    assert Summary.model_validate_json(written) == summary

    again = cycle(card_job)
    assert (again.files, again.queue, again.verdict) == ([], None, "ok")


def test_day_by_day_gives_the_scores_of_one_catch_up_run(card_job, card_rows, tmp_path):
    other = shutil.copytree(card_job, tmp_path / "other")
    for day in range(45, 55):
        send(card_job, f"{day}.csv", days_of(card_rows, day))
        send(other, f"{99 - day}.csv", days_of(card_rows, day))
        cycle(card_job)
    cycle(other)
    assert scores(card_job).sort("payment_id").equals(scores(other).sort("payment_id"))


def test_the_first_model_is_trained_when_the_rows_come_after_their_labels(tmp_path, card_rows):
    job = jobs.configure(tmp_path, jobs.CARDS, columns={"label": None}, source={"labels": "labels"})
    send(job, "list.csv", card_rows.filter(is_fraud=1).select("payment_id"), "labels")
    send(job, "last.csv", new_day(card_rows, 59))
    assert cycle(job).model is None
    send(job, "rest.csv", days_of(card_rows, 0, 58).drop("is_fraud"))
    assert cycle(job).model.version == 1


def test_a_model_that_replaces_a_misfit_does_not_learn_from_the_rows_that_it_scores(tmp_path):
    book, job = jobs.loan_book(), jobs.configure(tmp_path, jobs.LOANS)
    send(job, "1.csv", book[:3500])
    cycle(job)
    jobs.configure(job, jobs.LOANS, columns={"ignore": ["income"]}, training={"promote": "auto"})
    send(job, "2.csv", book[3500:])
    summary = cycle(job)
    assert (summary.scored_with, summary.model.fitted.rows) == (2, 3500)


def test_ids_and_kept_cells_come_back_unchanged_but_never_as_formulas(card_job, card_rows):
    ids = ["0870", "870", "4000123412341234567", "-aB3x", "+4420", "=1+1"]
    day = new_day(card_rows, 45).with_columns(note=pl.lit("@SUM(A1)"))
    day = day.with_columns(payment_id=pl.concat([pl.Series(ids), day["payment_id"][len(ids) :]]))
    jobs.configure(card_job, jobs.CARDS, columns={"keep": ["note"]})
    send(card_job, "day.csv", day)
    sheet = pl.read_csv(card_job / cycle(card_job).files[-1].scores, infer_schema=False)
    assert sheet["payment_id"].to_list()[:6] == [*ids[:5], "'=1+1"]
    assert sheet["note"][0] == "'@SUM(A1)"


def test_parquet_scores_are_verbatim_and_can_be_published(card_job, card_rows):
    jobs.configure(card_job, jobs.CARDS, scores={"format": "parquet", "publish": "shelf"})
    day = new_day(card_rows, 45).with_columns(payment_id="=" + pl.col("payment_id"))
    send(card_job, "day.csv", day)
    summary = cycle(card_job)
    assert pl.read_parquet(card_job / summary.files[0].scores)["payment_id"].equals(
        day["payment_id"]
    )
    assert (card_job / "shelf" / f"{summary.run}_day.parquet").exists()


def test_without_labels_rows_are_ranked_and_scored_once_there_is_a_model(tmp_path, card_rows):
    job = jobs.configure(tmp_path, jobs.CARDS, columns={"label": None}, source={"labels": "labels"})
    send(job, "rows.csv", card_rows.drop("is_fraud"))
    (file,) = cycle(job).files
    ranked = pl.read_csv(job / file.anomalies)
    assert (file.scores, "score" in ranked, ranked["anomaly_rank"].min()) == (None, False, 1)
    send(
        job, "list.csv", days_of(card_rows, 0, 52).filter(is_fraud=1).select("payment_id"), "labels"
    )
    assert statuses(cycle(job)) == {"rows.csv": "scored", "list.csv": "stored"}


def test_an_unreachable_source_is_a_failure_and_not_nothing_new(card_job, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _: None)
    shutil.rmtree(card_job / "inbox")
    summary = cycle(card_job)
    assert summary.verdict == "failed"
    assert (card_job / summary.email).exists()


def test_a_missing_day_is_noticed(card_job):
    jobs.configure(card_job, jobs.CARDS, source={"expect_every": "1d"})
    assert cycle(card_job, as_of=jobs.START + timedelta(44)).verdict == "ok"
    assert cycle(card_job, as_of=jobs.START + timedelta(45)).verdict == "attention"


def test_a_newer_state_is_refused(card_job):
    with closing(sqlite3.connect(card_job / "state" / "ledger.sqlite")) as ledger:
        ledger.execute("PRAGMA user_version = 99")
    with pytest.raises(UsageError, match="format 99"):
        cycle(card_job)
