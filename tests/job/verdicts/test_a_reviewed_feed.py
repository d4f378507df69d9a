"""A job whose analysts hand back each day's queue, beside a feed of chargebacks."""

import re
import shutil
from datetime import timedelta

import polars as pl
import pytest
from fraudjob.flows.backtest import backtest
from fraudjob.flows.cli.show_explanation import explanation
from polars.testing import assert_frame_equal

import jobs
from fraudjob.columns import ID, LABEL, ROW, TIME
from fraudjob.commands import simulate
from fraudjob.features.family import Rows
from fraudjob.features.registry import compute, row_columns
from fraudjob.job.context import open_job
from fraudjob.job.dataset import Dataset
from fraudjob.job.entity_history import scoring_history
from fraudjob.job.explain.explanation import explain_row
from fraudjob.metrics import wilson
from fraudjob.wording import percent
from jobs import START, days_of, finding, run, send

TRUTH = simulate.cards(50, 400, start=START).with_columns(pl.col("payment_id").cast(pl.String))
FRAUDS = set(TRUTH.filter(is_fraud=1)["payment_id"])
SETTINGS = {
    "source": {"labels": "labels", "verdicts": "verdicts"},
    "columns": {"label": None},
    "labels": {"reported": "reported"},
    "decision": {"rule": "budget", "budget": 20},
}


def deliver(job, first, last, lists=True):
    send(job, f"{last}.csv", days_of(TRUTH, first, last).drop("is_fraud", "reported"))
    if lists:
        reported = days_of(TRUTH, first, last, "reported").select("payment_id", "reported")
        send(job, f"{last}.csv", reported, "labels")
    return run(job)


def review(job, summary, top=15):
    queue = pl.read_csv(job / summary.queue.path, infer_schema=False)
    is_fraud = pl.col("payment_id").is_in(FRAUDS)
    word = pl.when(is_fraud).then(pl.lit("fraud")).otherwise(pl.lit("genuine"))
    queue = queue.with_columns(verdict=pl.when(pl.int_range(pl.len()) < top).then(word))
    send(job, "queue.csv", queue, "verdicts")
    return queue


@pytest.fixture(scope="module")
def first_load(tmp_path_factory):
    job = jobs.configure(tmp_path_factory.mktemp("first"), jobs.CARDS, **SETTINGS)
    (job / "verdicts").mkdir()
    return job, deliver(job, 0, 39)


@pytest.fixture(scope="module")
def reviewed(first_load, tmp_path_factory):
    job = shutil.copytree(first_load[0], tmp_path_factory.mktemp("reviewed") / "job")
    summary, queue = first_load[1], None
    for day in range(40, 44):
        queue = review(job, summary)
        summary = deliver(job, day, day)
    return job, queue, summary


def by_id(job):
    return jobs.scores(job).select("payment_id", "score", "flag").sort("payment_id")


def test_the_next_run_gives_the_precision_of_the_queue(reviewed):
    _, queue, summary = reviewed
    found, answered = summary.health.reviews, queue.drop_nulls("verdict")
    confirmed = answered.filter(verdict="fraud").height
    assert found.start == found.end == START + timedelta(42)
    assert (found.flagged, found.reviewed) == (queue.height, answered.height)
    assert 0 < found.confirmed == confirmed < found.reviewed
    assert found.precision.model_dump() == pytest.approx(wilson(confirmed, len(answered))._asdict())


def test_verdicts_change_the_very_next_scores(first_load, reviewed, tmp_path):
    job = shutil.copytree(first_load[0], tmp_path / "job")
    deliver(job, 40, 40)
    both = by_id(job).join(by_id(reviewed[0]), "payment_id")
    changed = both.filter(pl.col("score") != pl.col("score_right"))["payment_id"]
    assert len(changed) and set(changed) <= set(days_of(TRUTH, 40)["payment_id"])


def test_training_later_sees_the_features_that_scoring_saw(reviewed):
    with open_job(reviewed[0], write=False) as opened:
        data = Dataset(*opened)
        model, issued = data.champion(), data.issued()
        rows = data.widen(issued.select(ROW, TIME), row_columns(model.spec.features))
        history = scoring_history(data, model.spec, None)
        values = compute(Rows(rows, history, "UTC"), model.spec.features)
    again = model.probability(model.matrix(values))
    assert again == pytest.approx(issued["__score"].to_numpy(), abs=1e-7)


def test_a_stopped_chargeback_feed_is_still_named_while_verdicts_flow(reviewed, tmp_path):
    job, summary = shutil.copytree(reviewed[0], tmp_path / "job"), reviewed[2]
    before = jobs.stored(job).drop_nulls("label")
    for day in (44, 46):
        review(job, summary)
        summary = deliver(job, day, day + 1, lists=False)
    assert summary.health.reviews.reviewed and summary.health.reviews.start > START + timedelta(43)
    assert finding(summary, "labels_late").level == "attention" == summary.verdict
    assert_frame_equal(jobs.stored(job).drop_nulls("label"), before)


def test_verdicts_that_have_stopped_are_named(first_load, tmp_path):
    job = shutil.copytree(first_load[0], tmp_path / "job")
    review(job, first_load[1])
    assert "No verdicts have come" not in deliver(job, 40, 40).model_dump_json()
    assert "No verdicts have come for" in finding(deliver(job, 41, 49), "no_verdicts").message


def test_a_backtest_replays_stored_verdicts_as_they_came(reviewed, tmp_path):
    job = shutil.copytree(reviewed[0], tmp_path / "job")
    result = backtest(job, START + timedelta(40), START + timedelta(41))
    replayed = by_id((job / result.report).parent)
    live = by_id(job).join(replayed, "payment_id", "semi", maintain_order="left")
    assert_frame_equal(replayed, live)
    assert result.verdicts is None


def test_played_analysts_give_the_scores_that_real_ones_did(reviewed, tmp_path):
    job = shutil.copytree(reviewed[0], tmp_path / "job")
    live = by_id(job)
    deliver(job, 44, 49)
    result = backtest(job, START + timedelta(40), START + timedelta(41), verdicts=15)
    played = by_id((job / result.report).parent)
    assert_frame_equal(played, live.join(played, "payment_id", "semi", maintain_order="left"))
    worth, page = result.verdicts, (job / result.report).read_text()
    assert worth.given == 30 and worth.without.span == result.overall.span
    assert worth.without != result.overall
    assert "What reviews are worth" in page and "Analysts gave 30 verdicts" in page


def test_explain_shows_the_verdict_and_the_score_as_it_was_before_it(reviewed):
    job, queue, _ = reviewed
    row = queue.filter(verdict="fraud").row(0, named=True)
    found = explain_row(job, row["payment_id"])
    assert (found.verdict, found.label, found.reproduced) == ("fraud", None, True)
    earlier = found.entities[0]
    assert earlier.confirmed >= sum(each.verdict == "fraud" for each in earlier.recent) > 0
    assert re.search(r"Verdict +fraud\n", explanation(found))
    assert "genuine, which the label overrules" in explanation(
        found.replace(verdict="genuine", label="positive")
    )


def test_the_pages_give_the_precision_and_the_folder_for_verdicts(reviewed):
    job, _, summary = reviewed
    shown = percent(summary.health.reviews.precision.value)
    assert f"Precision of the queue<b>{shown}</b>" in (job / summary.report).read_text()
    assert "in <code>verdicts</code> in the job" in (job / summary.queue.cases_path).read_text()


def labels_after(job, verdicts):
    send(
        job, "more.csv", pl.DataFrame(verdicts, ["payment_id", "verdict"], orient="row"), "verdicts"
    )
    run(job)
    with open_job(job, write=False) as opened:
        data = Dataset(*opened)
        return dict(data.widen(data.labelled().rows, [ID]).select(ID, LABEL).rows())


def test_verdicts_make_no_row_usable_and_only_a_confirmed_fraud_changes_a_label(
    first_load, tmp_path
):
    job = shutil.copytree(first_load[0], tmp_path / "job")
    before = dict(jobs.stored(job).rows())
    good, bad, young = ([id for id, y in before.items() if y == each] for each in (0, 1, None))
    given = [(good[0], "fraud"), (bad[0], "genuine"), (young[0], "fraud"), (young[1], "genuine")]
    assert labels_after(job, given) == before | {good[0]: 1}
