"""A history that is too long for memory gives the scores and results that a short one does."""

import shutil
from datetime import timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from fraudjob import Job
from fraudjob.columns import LABEL, ROW, SETTLED, STANDS_FOR, TIME
from fraudjob.commands import simulate
from fraudjob.features.family import Available
from fraudjob.features.registry import propose
from fraudjob.job import label_reader, long_history
from fraudjob.job.context import open_job
from fraudjob.job.dataset import Dataset
from fraudjob.job.train.training_rows import training_set
from fraudjob.labels.thinning import in_sample, row_count
from fraudjob.store import parts
from jobs import CARDS, START, configure, days_of, run, scores, send, train_now

FEED = simulate.cards(75, 500, start=START)
TRAINED_TO, LAST = 59, 74


def deliver(job, first, last, *, lists):
    for day in range(first, last + 1, 5):
        rows = days_of(FEED, day, min(day + 4, last)).drop("reported", *["is_fraud"] * lists)
        send(job, f"{day}.csv", rows)
        if lists:
            reported = days_of(FEED, day, min(day + 4, last), "reported")
            send(job, f"list-{day}.csv", reported.select("payment_id", "reported"), "labels")


def hold_little(patch):
    patch.setattr(label_reader, "MOST_ROWS", 6_000)
    patch.setattr(long_history, "SHARE_ROWS", 9_000)
    patch.setattr(parts, "BATCH_ROWS", 8_000)


@pytest.fixture(scope="module", params=["in the rows", "in lists"])
def jobs(request, tmp_path_factory):
    """One trained job that goes on twice: held whole, and thinned. Each with its last summary."""
    lists, root = request.param == "in lists", tmp_path_factory.mktemp("long")
    more = {"source": {"labels": "labels"}, "labels": {"reported": "reported"}} if lists else {}
    whole = configure(
        root / "whole", CARDS, training={"max_rows": 3_000}, features={"lookback": "50d"}, **more
    )
    deliver(whole, 0, TRAINED_TO, lists=lists)
    run(whole)
    with (whole / "fraudjob.toml").open("a") as settings:
        settings.write('[[rules]]\nname = "large"\nwhen = "amount > 400"\naction = "review"\n')
    deliver(whole, TRAINED_TO + 1, LAST, lists=lists)
    thinned = shutil.copytree(whole, root / "thinned")
    with pytest.MonkeyPatch.context() as patch:
        hold_little(patch)
        summary = run(thinned)
    return (whole, run(whole)), (thinned, summary)


def test_any_stretch_of_rows_gets_its_share_of_the_sample():
    rows = pl.DataFrame({ROW: pl.int_range(10_000, eager=True) + 7 * parts.LINES_PER_FILE})
    for stretch in (rows, rows[1234:2345], rows.gather_every(25), rows.gather_every(7)):
        assert abs(stretch.filter(in_sample(25)).height - stretch.height / 25) <= 5


def test_scores_and_cases_are_the_same(jobs):
    (whole, first), (thinned, second) = jobs
    assert_frame_equal(scores(whole), scores(thinned))
    queues = [pl.read_csv(job / summary.queue.path) for job, summary in jobs]
    assert first.queue.flagged > 20
    assert_frame_equal(*queues)
    assert [each.kind for each in first.findings] == [each.kind for each in second.findings]


def test_frauds_and_alerts_are_counted_exactly_and_the_rest_nearly(jobs):
    exact, near = (summary.health.performance.latest for _, summary in jobs)
    assert exact.span.positives > 10
    assert (near.span.positives, near.alerts) == (exact.span.positives, exact.alerts)
    assert (near.precision, near.recall, near.money) == (exact.precision, exact.recall, exact.money)
    assert "counted from a sample" in (jobs[1][0] / jobs[1][1].report).read_text()
    assert near.sampled and not exact.sampled
    assert near.span.rows == pytest.approx(exact.span.rows, rel=0.01)
    assert near.figures.roc_auc == pytest.approx(exact.figures.roc_auc, abs=0.02)
    rates = [[day.alert_rate for day in each.health.history[-14:]] for _, each in jobs]
    assert rates[1] == pytest.approx(rates[0], rel=0.15)


def test_every_row_has_the_same_label_and_every_feature_the_same_values(jobs, monkeypatch):
    with open_job(jobs[0][0], write=False) as opened:
        whole = Dataset(*opened)
        table, spec = training_set(whole), whole.champion().spec
        sample = whole.widen(table.rows, list(whole.types.keys() - {"paid_at", "reported"}))
        available = Available(whole.types, whole.settings, sample.select(TIME), sample)
        features = [each for each in propose(available) if each.entities] + spec.features
        features = list({each.name: each for each in features}.values())
        table.add_first_scores(spec.first_model)
        expected = table.values(asked := table.rows.gather_every(9), features)

        hold_little(monkeypatch)
        data = Dataset(*opened)
        known, long = data.labelled(), training_set(data)
        long.add_first_scores(spec.first_model)
        assert_frame_equal(long.values(asked, features), expected)
        assert len({each.family for each in features if each.entities}) >= 7

        files = data.store.files.history("events")
        labelled = pl.concat(data.label_reader().each_batch(known, files, [], pl.lit(True)))
    names = [ROW, LABEL, SETTLED]
    assert_frame_equal(labelled.select(names), whole.labelled().rows.select(names))
    assert known.rows.height < 7_000 < 30_000 < row_count(known.rows)
    assert known.rows.filter(pl.col(LABEL) == 1)[STANDS_FOR].unique().to_list() == [1]


def test_rows_scored_or_explained_outside_a_run(jobs, monkeypatch):
    job = Job(jobs[0][0])
    stored = days_of(FEED, LAST).drop("is_fraud", "reported")
    stored = stored.cast({"payment_id": pl.String})
    later = stored.with_columns(pl.col("paid_at") + timedelta(1), pl.col("payment_id") + "b")
    frame = pl.concat([stored, later])
    expected = job.score(frame), job.explain(stored["payment_id"][5])
    hold_little(monkeypatch)
    assert_frame_equal(job.score(frame), expected[0])
    assert job.explain(stored["payment_id"][5]) == expected[1]
    assert expected[1].reproduced


@pytest.mark.parametrize("jobs", ["in lists"], indirect=True)
def test_a_model_is_trained_on_the_sample(jobs, monkeypatch, tmp_path):
    whole, thinned = (shutil.copytree(jobs[0][0], tmp_path / name) for name in "ab")
    train_now(whole)
    hold_little(monkeypatch)
    assert train_now(thinned).verdict != "failed"
    cards = []
    for job in (whole, thinned):
        with open_job(job, write=False) as (store, _):
            cards.append(store.cards[2])
    assert cards[1].mature.positives == cards[0].mature.positives
    assert cards[1].mature.rows == pytest.approx(cards[0].mature.rows, rel=0.01)
    assert cards[1].test.base_rate == pytest.approx(cards[0].test.base_rate, rel=0.15)
    assert cards[1].test.roc_auc == pytest.approx(cards[0].test.roc_auc, abs=0.06)
