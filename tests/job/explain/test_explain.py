import json
import math

import polars as pl
import pytest

import jobs
import small_job
from fraudjob import Job
from fraudjob.errors import UsageError
from fraudjob.job.admin.actions import discard
from fraudjob.job.context import open_job
from jobs import CARDS, LOANS, configure, days_of, new_day, run, send


def issued(job, day):
    return jobs.scores(job).filter(
        pl.col("payment_id").is_in(day["payment_id"].cast(str).implode())
    )


def log_odds(score):
    return math.log(score / (1 - score))


def test_flagged_and_passed_rows_are_explained_as_issued_after_a_retraining(card_job, card_rows):
    send(card_job, "day.csv", day := new_day(card_rows, 45))
    run(card_job)
    send(card_job, "more.csv", days_of(card_rows, 46, 55))
    assert jobs.train_now(card_job).model.version == 2
    before, ledger = jobs.state_files(card_job), (card_job / "state/ledger.sqlite").read_bytes()
    rows = issued(card_job, day).sort("score")
    for row in (rows.row(0, named=True), top := rows.row(-1, named=True)):
        found = Job(card_job).explain(row["payment_id"])
        assert (found.score, found.decision, found.model) == (row["score"], row["decision"], 1)
        assert found.reproduced and found.recomputed_score == found.score
        moved = log_odds(found.score) - log_odds(found.base_score)
        assert sum(each.effect for each in found.reasons) == pytest.approx(moved, abs=0.1)
    assert top["flag"] and top["reason_1"] in [each.text for each in found.reasons]
    assert jobs.state_files(card_job) == before
    assert (card_job / "state/ledger.sqlite").read_bytes() == ledger


def test_rows_that_came_late_do_not_change_an_earlier_explanation(card_job, card_rows):
    day = new_day(card_rows, 45)
    send(card_job, "day.csv", day)
    run(card_job)
    earlier = pl.col("paid_at") - pl.duration(seconds=1)
    ids = pl.format("late{}", "payment_id")
    send(card_job, "late.csv", day.with_columns(earlier, payment_id=ids))
    assert jobs.statuses(run(card_job)) == {"late.csv": "scored"}
    top = issued(card_job, day).sort("score").tail(5)["payment_id"]
    assert all(Job(card_job).explain(each).reproduced for each in top)

    discard(card_job, "day.csv", None, "")
    run(card_job)
    again = [Job(card_job).explain(f"late{each}") for each in top]
    changed = next(each for each in again if not each.reproduced)
    assert changed.recomputed_score != changed.score and "and not" in changed.note
    assert all(each.effect is None for each in changed.reasons)


def test_later_chargebacks_give_the_label_and_leave_the_reasons(job, rows):
    run(job)
    day = days_of(rows, small_job.HISTORY_DAYS)
    fraud = day.filter(is_fraud=1).sort("reported")["payment_id"][0]
    first = Job(job).explain(fraud)
    small_job.drop(job, rows, small_job.HISTORY_DAYS + 1, small_job.HISTORY_DAYS + 9)
    run(job)
    later = Job(job).explain(fraud)
    assert (first.label, later.label) == (None, "positive")
    assert later.reproduced and later.reasons == first.reasons


def test_a_retired_model_leaves_the_issued_score_and_reasons(card_job):
    top = jobs.scores(card_job).sort("score").row(-1, named=True)
    with open_job(card_job) as (store, _):
        store.retired_models.set({1: '"amount" is read differently now'})
    found = Job(card_job).explain(top["payment_id"])
    assert (found.score, found.reproduced) == (top["score"], False) and "v1" in found.note
    assert found.reasons[0].text == top["reason_1"]


def test_the_command_names_the_rule_or_the_cap(card_job, card_rows, in_process):
    rules = [{"name": "large", "when": "amount > 100", "action": "review"}]
    configure(card_job, CARDS, rules=rules, decision={"cap": 3})
    send(card_job, "day.csv", day := new_day(card_rows, 45))
    run(card_job)
    configure(card_job, CARDS)
    for rule, decision, words in (("large", "review", 'rule "large"'), ("cap", "allow", "cap")):
        row = issued(card_job, day).filter(rule=rule).row(0, named=True)
        command = ("explain", row["payment_id"], "--job", card_job)
        found = json.loads(in_process(*command, "--json").stdout)
        assert (found["score"], found["decision"], found["rule"]) == (row["score"], decision, rule)
        text = in_process(*command).stdout
        assert words in text and found["reasons"][0]["text"] in text


def test_an_entitys_rows_are_its_own_earlier_ones(card_job, card_rows):
    row = days_of(card_rows, 44).row(-1, named=True)
    own = card_rows.filter(
        (row["paid_at"] - pl.col("paid_at")).dt.total_seconds().is_between(1, 30 * 86400),
        customer_id=row["customer_id"],
    )
    customer = Job(card_job).explain(row["payment_id"]).entities[0]
    assert customer.rows == own.height > 0
    latest = own.sort("paid_at", descending=True).head(10)["payment_id"].cast(str)
    assert [each.id for each in customer.recent] == latest.to_list()


def test_rows_with_no_score_say_why(card_job, card_rows, in_process):
    send(card_job, "cents.csv", held := jobs.in_cents(new_day(card_rows, 45)))
    assert run(card_job).verdict == "held"
    for rows, status in ((card_rows, "history"), (held, "held")):
        found = Job(card_job).explain(rows["payment_id"][0])
        assert (found.status, found.score, found.decision) == (status, None, None)
        assert found.note in in_process("explain", found.id, "--job", card_job).stdout
    ended = in_process("explain", "no-such-id", "--job", card_job)
    assert ended.returncode == 2 and "no row with that id" in ended.stderr


def test_a_job_with_no_model_yet(tmp_path, card_rows):
    job = Job(configure(tmp_path, CARDS))
    with pytest.raises(UsageError, match="no row"):
        job.explain(card_rows["payment_id"][0])
    send(tmp_path, "day.csv", new_day(card_rows, 0))
    run(tmp_path)
    assert job.explain(card_rows["payment_id"][0]).status == "waiting"


def test_a_job_with_no_id_or_time_finds_a_row_by_its_file_and_line(tmp_path, card_rows):
    columns = {"id": None, "time": None, "ignore": ["payment_id", "paid_at"]}
    configure(tmp_path, CARDS, columns=columns, labels=None)
    send(tmp_path, "history.csv", days_of(card_rows, 0, 30))
    run(tmp_path)
    send(tmp_path, "day.csv", new_day(card_rows, 31))
    row = pl.read_csv(tmp_path / run(tmp_path).queue.path).row(0, named=True)
    found = Job(tmp_path).explain(row["source_row"], file=row["source_file"])
    assert found.reproduced and found.score == row["score"]
    with pytest.raises(UsageError, match="--file"):
        Job(tmp_path).explain(row["source_row"])
    with pytest.raises(UsageError, match="whole number"):
        Job(tmp_path).explain("x", file="day.csv")


def test_a_declined_loan(tmp_path):
    send(configure(tmp_path, LOANS), "book.csv", (book := jobs.loan_book()).head(-200))
    run(tmp_path)
    send(tmp_path, "new.csv", book.tail(200).drop("status"))
    row = pl.read_csv(tmp_path / run(tmp_path).queue.path).row(0, named=True)
    found = Job(tmp_path).explain(row["loan_id"])
    assert (found.decision, found.reproduced, found.entities) == ("decline", True, [])
