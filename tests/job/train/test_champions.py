from dataclasses import replace

import polars as pl
import pytest
from fraudjob.flows.cycle import cycle

import jobs
from fraudjob.columns import ID, ROW, SINCE
from fraudjob.errors import UsageError
from fraudjob.job.admin.actions import promote
from fraudjob.job.admin.status import models
from fraudjob.job.context import open_job
from fraudjob.job.dataset import Dataset
from fraudjob.model.calibration import shifted as shifted_by
from fraudjob.model.training import Recipe
from jobs import days_of, finding, send, train_now


def test_a_run_scores_with_the_champion_and_retrains_afterwards_when_due(card_job, card_rows):
    jobs.configure(card_job, jobs.CARDS, training={"retrain": "7d"})
    send(card_job, "a.csv", days_of(card_rows, 45, 50))
    assert cycle(card_job).model.version == 1
    send(card_job, "b.csv", days_of(card_rows, 51))
    summary = cycle(card_job)
    assert (summary.scored_with, summary.model.version, summary.model.trained) == (1, 2, True)
    assert set(jobs.scores(card_job)["model"]) == {1}
    first = models(card_job)[0]
    assert summary.model.contest.rows.start > first.trained_to


def test_a_clearly_worse_challenger_is_kept_but_not_promoted(card_job, card_rows):
    stump = {"n_estimators": 1, "max_depth": 1}
    jobs.configure(card_job, jobs.CARDS, training={"xgboost": stump})
    send(card_job, "more.csv", days_of(card_rows, 45, 59))
    summary = train_now(card_job)
    assert (summary.model.version, summary.challenger.outcome) == (1, "rejected")
    assert "clearly worse than v1" in finding(summary, "not_promoted").message


def test_with_no_rows_since_a_challenger_is_untested_and_can_be_rolled_back(card_job, card_rows):
    assert train_now(card_job).model.outcome == "untested"
    promote(card_job, 1)
    assert [(each.version, each.champion) for each in models(card_job)] == [(1, True), (2, False)]
    assert all((card_job / each.card).exists() for each in models(card_job))
    send(card_job, "day.csv", days_of(card_rows, 45))
    assert cycle(card_job).scored_with == 1
    with pytest.raises(UsageError, match="the latest is v2"):
        promote(card_job, 3)


def test_with_no_time_column_new_labels_make_retraining_due(tmp_path):
    rows = jobs.loan_book().drop("issued")
    changes = {"columns": {"time": None}, "training": {"retrain": None, "promote": "auto"}}
    job = jobs.configure(tmp_path, jobs.LOANS, **changes)
    send(job, "a.csv", rows[:3000])
    cycle(job)
    send(job, "b.csv", rows[3000:3500].drop("status"))
    assert cycle(job).model.version == 1
    send(job, "c.csv", rows[3500:])
    summary = cycle(job)
    assert (summary.scored_with, summary.model.version) == (1, 2)
    assert summary.model.contest.rows.rows == rows.height - 3500


def test_a_label_that_comes_late_is_not_known_before_it_came(card_job, card_rows):
    late = (
        days_of(card_rows, 10).filter(is_fraud=0).head(1).with_columns(is_fraud=pl.lit(1, pl.Int8))
    )
    send(card_job, "day.csv", pl.concat([late, days_of(card_rows, 45)]))
    cycle(card_job)
    with open_job(card_job) as job:
        known = Dataset(*job).labelled()
    spell = known.positive_intervals.join(known.rows.filter(pl.col(ID) == late[0, 0]), on=ROW)
    assert spell[SINCE].item() == days_of(card_rows, 44)["paid_at"].max()


@pytest.fixture
def refit_that_floods(monkeypatch):
    """Every refit scores far higher than the models that its threshold came from."""
    fit = Recipe.fit

    def higher(fitted):
        spec = fitted.model.spec
        spec = spec.replace(calibration=shifted_by(spec.calibration, 6))
        return fitted._replace(model=replace(fitted.model, spec=spec))

    def shifted(recipe, table, *blocks):
        fits = zip(blocks, fit(recipe, table, *blocks), strict=True)
        return [higher(each) if rows[-1] == table.everything[-1] else each for rows, each in fits]

    monkeypatch.setattr(Recipe, "fit", shifted)


def test_a_challenger_that_would_flood_the_queue_is_not_promoted(card_job, refit_that_floods):
    assert "promised" in train_now(card_job).challenger.outcome_reason


def test_a_first_model_that_would_flood_is_cut_higher(tmp_path, card_rows, refit_that_floods):
    send(jobs.configure(tmp_path, jobs.CARDS), "rows.csv", card_rows)
    summary = cycle(tmp_path)
    assert summary.queue.flagged / summary.queue.scored < 2.5 * summary.model.alert_rate
    assert "moved" in finding(summary, "alert_rate").message
