"""Small files that are checked and scored together fare as they would one by one."""

import shutil
from datetime import timedelta

import polars as pl
import pytest
from fraudjob.flows.cycle import cycle
from polars.testing import assert_frame_equal

from fraudjob.job.ingest import holds
from fraudjob.store import parts, tables
from jobs import CARDS, configure, days_of, in_cents, new_day, scores, send, statuses, stored


def send_overlapping(job, rows):
    rules = [{"name": "large", "when": "amount > 200", "action": "review"}]
    configure(job, CARDS, source={"labels": "labels"}, rules=rules, decision={"cap": 15})
    day = {number: new_day(rows, number) for number in range(44, 51)}
    moved = day[45].tail(2).with_columns(pl.col("paid_at") + timedelta(days=1))
    send(job, "45.csv", pl.concat([day[44].tail(5), day[45], day[45].head(3)]))
    send(job, "46.csv", pl.concat([day[45].head(7), day[46], moved]))
    send(job, "47.csv", in_cents(day[47]))
    send(job, "48.csv", pl.concat([day[47].tail(9), day[48]]))
    send(job, "49.csv", day[49].drop("payment_id"))
    send(job, "50.csv", day[50])
    frauds = days_of(rows, 44, 48).filter(is_fraud=1).select("payment_id")
    send(job, "first.csv", frauds.head(4), "labels")
    send(job, "second.csv", frauds, "labels")


def assert_same(job, other):
    assert_frame_equal(scores(job), scores(other))
    assert_frame_equal(stored(job), stored(other))


def test_overlapping_files_give_the_same_together_as_one_by_one(
    card_job, card_rows, tmp_path, monkeypatch
):
    send_overlapping(card_job, card_rows)
    alone = shutil.copytree(card_job, tmp_path / "alone")
    together = cycle(card_job)
    monkeypatch.setattr(tables, "_MOST_IN_GROUP", 1)
    expected = cycle(alone)
    assert (together.files, together.queue) == (expected.files, expected.queue)
    assert together.findings == expected.findings
    assert_same(card_job, alone)
    files = {file.name: file for file in together.files}
    assert [files[f"{day}.csv"].repeated for day in (45, 46, 48)] == [8, 7, 0]
    assert (files["46.csv"].rejected, files["47.csv"].status) == (2, "held")
    assert files["49.csv"].status == "refused"


def test_a_group_that_is_interrupted_is_taken_up_whole(card_job, card_rows, tmp_path, monkeypatch):
    send_overlapping(card_job, card_rows)
    unbroken, check = shutil.copytree(card_job, tmp_path / "unbroken"), holds.check

    def interrupted(run, data, staged, accepted):
        if staged.file.name == "48.csv":
            raise KeyboardInterrupt
        return check(run, data, staged, accepted)

    with monkeypatch.context() as patch:
        patch.setattr(holds, "check", interrupted)
        with pytest.raises(KeyboardInterrupt):
            cycle(card_job)
    assert cycle(card_job).files == cycle(unbroken).files
    assert_same(card_job, unbroken)


def test_a_file_that_cannot_be_scored_does_not_stop_its_group(card_job, card_rows, monkeypatch):
    for day in (45, 46, 47):
        send(card_job, f"{day}.csv", new_day(card_rows, day))
    write, before = parts.write_scores, len(scores(card_job))

    def failing(folder, file, *more):
        if file.name == "46.csv":
            raise ValueError
        write(folder, file, *more)

    monkeypatch.setattr(parts, "write_scores", failing)
    summary = cycle(card_job)
    assert summary.verdict == "failed"
    scored = {name for name, status in statuses(summary).items() if status == "scored"}
    assert scored == {"45.csv", "47.csv"}
    assert len(scores(card_job)) - before == sum(len(new_day(card_rows, n)) for n in (45, 47))
