import json
import shutil
import sqlite3
from contextlib import closing
from datetime import timedelta

import polars as pl
import pytest
from fraudjob.flows.cycle import cycle

import jobs
from fraudjob.errors import UsageError
from fraudjob.job.admin.actions import discard, release
from fraudjob.job.admin.status import status
from jobs import days_of, finding, in_cents, new_day, scores, send, statuses


def test_repeats_conflicts_and_bad_rows_are_all_accounted_for(card_job, card_rows):
    day, old = new_day(card_rows, 45), new_day(card_rows, 44)
    moved = old.tail(2).with_columns(pl.col("paid_at") + timedelta(hours=1))
    nameless = day.head(1).with_columns(payment_id=None)
    send(
        card_job,
        "day.csv",
        pl.concat([day, day.head(3), old.head(4), moved, nameless], how="vertical_relaxed"),
    )
    (file,) = cycle(card_job).files
    assert (file.accepted, file.scored, file.repeated, file.rejected) == (len(day), len(day), 7, 3)
    assert file.rows == len(day) + 10
    rejects = pl.read_csv(card_job / file.rejects)
    assert rejects["line"].to_list() == [len(day) + 9, len(day) + 10, len(day) + 11]
    assert "another time" in rejects["cause"][0]
    assert scores(card_job)["payment_id"].is_unique().all()


def test_a_file_is_known_by_its_content(card_job, card_rows):
    send(card_job, "latest.csv", new_day(card_rows, 45))
    cycle(card_job)
    send(card_job, "copy.csv", new_day(card_rows, 45))
    send(card_job, "latest.csv", new_day(card_rows, 46))
    summary = cycle(card_job)
    assert statuses(summary) == {"latest.csv": "scored", "copy.csv": "repeat"}
    assert "copy of latest.csv" in finding(summary, "repeat_file").message


def test_a_held_file_stays_in_every_report_until_it_is_released(card_job, card_rows):
    send(card_job, "45.csv", in_cents(new_day(card_rows, 45)))
    send(card_job, "46.csv", new_day(card_rows, 46))
    assert statuses(cycle(card_job)) == {"45.csv": "held", "46.csv": "scored"}
    summary = cycle(card_job)
    assert (summary.verdict, summary.files[0].earlier) == ("held", True)
    assert [file.name for file in status(card_job).held] == ["45.csv"]

    release(card_job, "inbox/45.csv")
    assert statuses(cycle(card_job)) == {"45.csv": "scored"}
    assert status(card_job).held == []


def test_a_hold_lapses_when_a_corrected_file_brings_the_same_rows(card_job, card_rows):
    day = new_day(card_rows, 45)
    send(card_job, "day.csv", in_cents(day))
    cycle(card_job)
    send(card_job, "half.csv", day[::2])
    assert "is still held" in finding(cycle(card_job), "unit").message
    send(card_job, "day.csv", day)
    summary = cycle(card_job)
    assert (statuses(summary), status(card_job).held) == ({"day.csv": "scored"}, [])


def test_a_file_that_only_repeated_a_discarded_one_takes_over_its_rows(card_job, card_rows):
    send(card_job, "a.csv", new_day(card_rows, 45))
    cycle(card_job)
    send(card_job, "b.csv", days_of(card_rows, 45))
    cycle(card_job)
    discard(card_job, "a.csv")
    summary = cycle(card_job)
    assert (statuses(summary), summary.verdict != "failed") == ({"b.csv": "scored"}, True)


def test_the_date_order_outlives_the_discarded_file_that_settled_it(tmp_path):
    job = jobs.configure(tmp_path, {"columns": {"id": "id", "time": "at"}})
    for name, day in [("a", "25/03/2026"), ("b", "03/04/2026")]:
        (job / "inbox" / f"{name}.csv").write_text(f"id,at,x\n{name},{day},1\n")
        cycle(job)
    discard(job, "a.csv")
    assert f"{cycle(job).clock:%Y-%m-%d}" == "2026-04-03"


def test_statuses_under_another_column_name_are_not_a_list_of_frauds(card_job, card_rows):
    jobs.configure(card_job, jobs.CARDS, source={"labels": "labels"})
    send(card_job, "day.csv", days_of(card_rows, 40).select("payment_id", z=2), "labels")
    summary = cycle(card_job)
    assert statuses(summary) == {"day.csv": "held"}
    assert 'no column "is_fraud"' in summary.findings[0].message


def test_an_export_that_undoes_many_defaults_is_held(tmp_path):
    book, job = jobs.loan_book(), jobs.configure(tmp_path, jobs.LOANS)
    send(job, "1.csv", book[:4500])
    cycle(job)
    sold = pl.when(pl.int_range(pl.len()) < 2000).then(pl.lit("repaid")).otherwise("status")
    send(job, "2.csv", book.with_columns(status=sold))
    undone = book[:2000].filter(status="written off").height
    assert (
        f'undoes {undone} positive labels, which now read "repaid"'
        in cycle(job).findings[0].message
    )


def test_a_discarded_file_that_was_dated_too_late_takes_its_clock_with_it(card_job, card_rows):
    jobs.configure(card_job, jobs.CARDS, training={"retrain": "7d"})
    send(
        card_job, "late.csv", new_day(card_rows, 45).with_columns(pl.col("paid_at") + timedelta(91))
    )
    if cycle(card_job).verdict == "held":
        release(card_job, "late.csv")
        cycle(card_job)
    discard(card_job, "late.csv")
    assert cycle(card_job).next_retrain == jobs.START + timedelta(44 + 7)


def test_history_without_its_originals_refuses_another_label(card_job):
    shutil.rmtree(card_job / "state" / "originals")
    jobs.configure(card_job, jobs.CARDS, columns={"label": "channel"})
    assert "retention has removed" in cycle(card_job).findings[0].message


def test_new_rows_among_the_labels_are_not_a_list_of_frauds(card_job, card_rows):
    jobs.configure(card_job, jobs.CARDS, source={"labels": "labels"})
    send(card_job, "day.csv", new_day(card_rows, 45), "labels")
    assert statuses(cycle(card_job)) == {"day.csv": "held"}


def test_a_broken_file_in_a_first_load_is_not_trained_on(tmp_path, card_rows):
    job = jobs.configure(tmp_path, jobs.CARDS)
    for week in range(6):
        rows = days_of(card_rows, 7 * week, 7 * week + 6)
        send(job, f"{9 - week}.csv", in_cents(rows) if week == 3 else rows)
    summary = cycle(job)
    assert [name for name, state in statuses(summary).items() if state == "held"] == ["6.csv"]
    assert summary.model.fitted.rows < days_of(card_rows, 0, 28).height


def test_a_discarded_file_makes_way_for_its_correction(card_job, card_rows):
    day, next_day = new_day(card_rows, 45), new_day(card_rows, 46)
    send(card_job, "wrong.csv", day.with_columns(pl.col("amount") + 1))
    send(card_job, "next.csv", pl.concat([day.tail(5), next_day]))
    cycle(card_job)
    discard(card_job, "wrong.csv")
    send(card_job, "right.csv", day.head(-5))
    summary = cycle(card_job)
    assert {file.name: file.scored for file in summary.files} == {
        "next.csv": 5,
        "right.csv": len(day) - 5,
    }
    released = scores(card_job)["payment_id"]
    assert released.is_unique().all()
    assert set(day["payment_id"]) <= set(released)


def test_a_refused_file_is_tried_again_when_the_settings_change(card_job, card_rows):
    day = new_day(card_rows, 45).with_columns(pl.col("paid_at").dt.strftime("%H.%M.%S on %Y%m%d"))
    (card_job / "inbox" / "empty.csv").touch()
    send(card_job, "renamed.csv", day.rename({"payment_id": "reference"}))
    assert statuses(cycle(card_job)) == {"empty.csv": "refused", "renamed.csv": "refused"}
    assert cycle(card_job).verdict == "ok"
    with pytest.raises(UsageError, match="could not be read"):
        release(card_job, "empty.csv")
    jobs.configure(card_job, jobs.CARDS, source={"decimal": "."})
    assert set(statuses(cycle(card_job))) == {"empty.csv", "renamed.csv"}


def test_a_stray_date_does_not_move_the_clock(card_job, card_rows):
    day = new_day(card_rows, 45)
    stray = day.head(1).with_columns(payment_id=pl.lit("X"), paid_at=pl.datetime(2026, 9, 1))
    send(card_job, "day.csv", pl.concat([day, stray]))
    summary = cycle(card_job)
    assert (summary.clock, summary.files[0].scored) == (day["paid_at"].max(), day.height + 1)


def test_history_follows_a_corrected_type_and_role(tmp_path):
    rows = jobs.loan_book().with_columns(branch=pl.int_range(pl.len()) % 7)
    job = jobs.configure(tmp_path, jobs.LOANS, columns={"ignore": ["income"]})
    send(job, "book.csv", rows)
    assert "income" not in cycle(job).model.inputs
    (job / "inbox" / "book.csv").unlink()
    jobs.configure(
        job, jobs.LOANS, columns={"types": {"branch": "category"}}, training={"promote": "auto"}
    )
    summary = cycle(job)
    assert (summary.model.version, "income" in summary.model.inputs) == (2, True)
    assert "branch" in json.loads((job / "state/models/v2/model.json").read_text())["encodings"]


def test_settings_that_history_cannot_follow_change_nothing(card_job):
    jobs.configure(card_job, jobs.CARDS, columns={"time": "paid"})
    assert "Nothing was changed" in cycle(card_job).findings[0].message
    jobs.configure(card_job, jobs.CARDS)
    summary = cycle(card_job)
    assert (summary.verdict, summary.model.version) == ("ok", 1)


def test_with_no_id_equal_rows_stay_and_a_file_of_old_rows_is_held(tmp_path):
    rows = jobs.loan_book().drop("loan_id", "issued")
    job = jobs.configure(tmp_path, {"kind": "loans", "columns": {"label": "status"}})
    send(job, "a.csv", pl.concat([rows, rows.head(3)]))
    summary = cycle(job)
    assert (summary.files[0].accepted, summary.model.split) == (rows.height + 3, "stratified")
    send(job, "b.csv", rows.tail(900))
    summary = cycle(job)
    assert (statuses(summary), "columns.id" in summary.findings[0].message) == (
        {"b.csv": "held"},
        True,
    )


def test_a_file_that_keeps_killing_the_job_is_set_aside(card_job, card_rows):
    send(card_job, "45.csv", in_cents(new_day(card_rows, 45)))
    cycle(card_job)
    release(card_job, "45.csv")
    with closing(sqlite3.connect(card_job / "state" / "ledger.sqlite")) as ledger, ledger:
        ledger.execute("UPDATE files SET crashes = 5 WHERE state = 'new'")
    assert "died 5 times" in finding(cycle(card_job), "crashes").message
