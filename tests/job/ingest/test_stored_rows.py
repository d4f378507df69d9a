"""Stored rows are never changed in place, never made poorer, and stored once."""

import zipfile

import polars as pl
import pytest

import jobs
from jobs import days_of, finding, new_day, run, send, statuses, stored

FORGETFUL = {"retention": {"originals": "0s"}}


@pytest.mark.parametrize("form", [{"decimal": ","}, {"separator": ";"}, {"header_line": 2}])
def test_accepted_files_keep_the_format_that_they_were_read_with(
    card_job, card_rows, in_process, form
):
    send(card_job, "day.csv", new_day(card_rows, 45))
    run(card_job)
    before = stored(card_job, "amount")
    jobs.configure(card_job, jobs.CARDS, source=form, columns={"keep": ["channel"]})
    assert run(card_job).verdict == "ok" and stored(card_job, "amount").equals(before)
    in_process("discard", "day.csv", "--job", card_job)
    assert run(card_job).verdict == "ok"


@pytest.mark.parametrize("retention", [{}, FORGETFUL])
def test_a_type_that_would_lose_values_is_refused(card_job, retention):
    jobs.configure(card_job, jobs.CARDS, **retention)
    run(card_job)
    before, files = stored(card_job, "channel"), jobs.state_files(card_job)
    jobs.configure(card_job, jobs.CARDS, columns={"types": {"channel": "number"}}, **retention)
    refused = run(card_job)
    assert refused.verdict == "failed" and "Nothing was changed" in refused.findings[0].message
    jobs.configure(card_job, jobs.CARDS, **retention)
    assert run(card_job).verdict == "ok" and stored(card_job, "channel").equals(before)
    assert jobs.state_files(card_job) == files


def test_a_type_that_loses_nothing_needs_no_original(tmp_path):
    job, book = jobs.configure(tmp_path, jobs.LOANS, **FORGETFUL), jobs.loan_book()
    send(job, "book.csv", book)
    run(job)
    assert not list(job.glob("state/originals/*"))
    jobs.configure(job, jobs.LOANS, columns={"types": {"late_payments": "category"}}, **FORGETFUL)
    assert run(job).challenger.version == 2
    assert stored(job, "late_payments")["late_payments"].equals(
        book["late_payments"].cast(pl.String)
    )


def test_files_of_like_names_each_get_their_score_file(card_job, card_rows):
    day = new_day(card_rows, 45)
    names = ["eu/part.csv", "us/part.csv", "us/part-2.csv", "us/part-3.csv", "us/PART-2-2.csv"]
    for at, name in enumerate(names):
        (card_job / "inbox" / name).parent.mkdir(exist_ok=True)
        send(card_job, name, day[at :: len(names)])
    paths = [file.scores for file in run(card_job).files]
    assert len({path.lower() for path in paths}) == len(names)
    assert sum(pl.read_csv(card_job / path).height for path in paths) == day.height


def damaged_lzma(path, rows):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_LZMA) as archive:
        archive.writestr("day.csv", rows.write_csv())
    content = bytearray(path.read_bytes())
    content[200:400] = bytes(range(200))
    path.write_bytes(content)


def huge_amounts(path, rows):
    huge = pl.when(pl.int_range(pl.len()) < 3).then(1e308).otherwise("amount")
    rows.with_columns(amount=huge).write_csv(path)


@pytest.mark.parametrize("write", [damaged_lzma, huge_amounts])
def test_any_error_in_one_file_refuses_that_file_alone(card_job, card_rows, write):
    write(card_job / "inbox" / "bad.zip", new_day(card_rows, 46))
    send(card_job, "good.csv", new_day(card_rows, 45))
    assert statuses(run(card_job)) == {"bad.zip": "refused", "good.csv": "scored"}
    send(card_job, "next.csv", new_day(card_rows, 46))
    assert statuses(run(card_job)) == {"next.csv": "scored"}


@pytest.mark.parametrize("place", ["ingest.step.deduplicate", "score.step._write"])
def test_an_error_that_nobody_foresaw_stops_one_file(card_job, card_rows, monkeypatch, place):
    module, name = f"fraudjob.job.{place}".rsplit(".", 1)
    usual = getattr(__import__(module, fromlist=[name]), name)

    def picky(*arguments):
        if any(getattr(getattr(each, "file", each), "name", "") == "a.csv" for each in arguments):
            raise ZeroDivisionError("Jane Doe")
        return usual(*arguments)

    monkeypatch.setattr(f"{module}.{name}", picky)
    send(card_job, "a.csv", new_day(card_rows, 45))
    send(card_job, "b.csv", new_day(card_rows, 46))
    summary = run(card_job)
    assert statuses(summary)["b.csv"] == "scored" and summary.verdict != "ok"
    assert "a.csv" in summary.findings[0].message and "Jane" not in summary.model_dump_json()


def test_storage_follows_the_new_rows_of_a_file_that_grows(card_job, card_rows, in_process):
    def size(folder):
        return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())

    before = size(card_job / "state" / "originals")
    for day in range(45, 53):
        path = send(card_job, "log.csv", days_of(card_rows, 45, day).drop("is_fraud"))
        assert run(card_job).queue.scored == days_of(card_rows, day).height
    assert size(card_job / "state" / "originals") - before < 1.01 * path.stat().st_size

    rows = stored(card_job, "amount")
    jobs.configure(card_job, jobs.CARDS, columns={"keep": ["channel"]})
    assert "from 9 kept originals" in finding(run(card_job), "history_read_again").message
    assert stored(card_job, "amount").equals(rows)
    assert in_process("check", "--job", card_job).returncode == 0


def test_a_new_time_zone_retrains_before_it_scores(card_job, card_rows):
    jobs.configure(card_job, jobs.CARDS, timezone="Asia/Tokyo")
    send(card_job, "day.csv", new_day(card_rows, 45))
    assert run(card_job).scored_with == 2


def test_a_code_for_no_value_can_be_named_later(card_job):
    before = stored(card_job, "channel")["channel"]
    code = before[0]
    jobs.configure(card_job, jobs.CARDS, columns={"missing": {"channel": [code]}})
    assert run(card_job).verdict != "failed"
    assert stored(card_job, "channel")["channel"].null_count() == (before == code).sum()
