"""[decision] applies from the next run, with no retraining."""

import json
import tarfile
import tomllib
from pathlib import Path

import polars as pl
import pytest
import tomlkit

import jobs
from fraudjob import Job
from fraudjob.job.admin.log import read_log
from fraudjob.job.admin.status import status
from fraudjob.job.score import step
from jobs import CARDS, configure, kinds, new_day, run, send

RETRAINING = {"retrain": "30d"}


def test_a_new_budget_changes_the_next_queue_and_not_the_model(card_job, card_rows):
    flagged = {}
    for budget, first in ((40, 45), (8, 50)):
        configure(
            card_job, CARDS, decision={"rule": "budget", "budget": budget}, training=RETRAINING
        )
        send(card_job, f"{first}.csv", jobs.days_of(card_rows, first, first + 4))
        summary = run(card_job)
        queue = pl.read_csv(card_job / summary.queue.path)
        assert (summary.verdict, summary.model.version, summary.model.rule) == ("ok", 1, "budget")
        assert queue["score"].min() >= summary.model.threshold == status(card_job).model.threshold
        assert {*queue["band"]} == {"high", "very high"} and {*queue["decision"]} == {"review"}
        [cut] = [each for each in summary.model.test.cuts if each.chosen]
        assert cut.alerts_per_day == pytest.approx(budget, rel=0.05)
        flagged[budget] = queue.height / 5
    assert 30 < flagged[40] < 55 and 3 < flagged[8] < 13
    assert read_log(card_job)[-1].change == "decision.budget: 40 to 8"


def test_each_point_of_the_curve_has_lines_that_put_it_in_force(card_job):
    points = run(card_job).model.test.trade_off
    assert len(points) > 4 and [p.recall for p in points] == sorted(p.recall for p in points)
    for point in points[::3]:
        configure(card_job, CARDS, decision=tomllib.loads(point.lines))
        model = run(card_job).model
        assert [cut.recall for cut in model.test.cuts if cut.chosen] == [point.recall]
        assert [each.lines for each in model.test.trade_off if each.chosen] == [point.lines]


def test_a_budget_is_the_same_whether_it_was_set_before_or_after_training(card_job):
    after = run(configure(card_job, CARDS, decision={"rule": "budget", "budget": 20})).model
    before = jobs.train_now(card_job).model
    assert (before.version, after.version) == (2, 1)
    assert (before.threshold, before.bands) == (after.threshold, after.bands)


def test_new_columns_follow_the_old_ones(card_job, card_rows):
    send(card_job, "45.csv", new_day(card_rows, 45))
    queue = pl.read_csv(card_job / run(card_job).queue.path)
    assert jobs.scores(card_job).columns[-4:] == ["model", "source_row", "decision", "rule"]
    assert queue.columns[-9:-5] == ["source_row", "source_file", "decision", "rule"]


@pytest.mark.parametrize("by", ["score", "expected_loss"])
def test_the_cap_keeps_the_best_cases_of_each_day_across_files(card_job, card_rows, by):
    decision = {"rule": "budget", "budget": 60, "cap": 10, "cap_by": by}
    configure(card_job, CARDS, decision=decision)
    rows = jobs.days_of(card_rows, 45, 46).drop("is_fraud")
    for turn in range(2):
        send(card_job, f"part-{turn}.csv", rows.gather_every(2, turn))
    summary = run(card_job)
    scores = jobs.scores(card_job).filter(pl.col("paid_at") >= "2026-04-16")
    alerts = scores.filter(pl.col("score") >= summary.model.threshold)
    for _, day in alerts.group_by(pl.col("paid_at").str.head(10)):
        best = day.sort(pl.col(by).cast(pl.Float64), descending=True)
        assert best["flag"].to_list() == [1] * 10 + [0] * (day.height - 10)
        assert {*best[10:].select("decision", "rule").rows()} == {("allow", "cap")}
    assert (summary.queue.flagged, summary.queue.capped) == (20, alerts.height - 20)
    assert f"the cap cut {alerts.height - 20}" in (card_job / summary.report).read_text()


def test_the_cap_holds_across_runs_and_a_kill(card_job, card_rows, monkeypatch):
    configure(card_job, CARDS, decision={"rule": "budget", "budget": 60, "cap": 10})
    rows, real = new_day(card_rows, 45), step._write
    for turn in range(2):
        send(card_job, f"part-{turn}.csv", rows.gather_every(3, turn))

    def killed_at_the_second(run, work, file, *more):
        if file.name == "part-1.csv":
            raise KeyboardInterrupt
        return real(run, work, file, *more)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(step, "_write", killed_at_the_second)
        patch.setattr(step, "_GROUP_ROWS", 1)
        run(card_job)
    assert run(card_job).queue.flagged == 10
    send(card_job, "late.csv", rows.gather_every(3, 2))
    queue = run(card_job).queue
    assert queue.flagged == 0 and queue.capped > 0


def test_results_in_money_equal_a_calculation_by_hand(card_job, card_rows):
    configure(card_job, CARDS, decision={"review_cost": 4})
    send(card_job, "more.csv", jobs.days_of(card_rows, 45, 59))
    latest = run(card_job).health.performance.latest
    rows = card_rows.join(jobs.scores(card_job).select("payment_id", "flag"), "payment_id").filter(
        pl.col("paid_at").is_between(latest.span.start, latest.span.end)
    )
    missed, caught = (rows.filter(is_fraud=1, flag=flag)["amount"].sum() for flag in (0, 1))
    reviews = rows["flag"].sum()
    assert caught > 0 and latest.money.model_dump() == pytest.approx(
        {"caught": caught, "missed": missed, "reviews": reviews}
        | {"review_cost": 4 * reviews, "net": caught - 4 * reviews}
    )


@pytest.fixture
def released(tmp_path):
    with tarfile.open(Path(__file__).parents[2] / "fixtures" / "format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path / "job"


def decide(job, retrain, **decision):
    settings = tomllib.loads((job / "fraudjob.toml").read_text()) | {"email": {}}
    changes = {"decision": decision, "training": {"retrain": retrain}}
    (job / "fraudjob.toml").write_text(tomlkit.dumps(jobs.merged(settings, changes)))
    return run(job)


@pytest.mark.parametrize(
    "decision",
    [
        {"rule": "budget", "budget": 5},
        {"rule": "approval", "approval": 0.5},
        {"rule": "f1"},
        {"rule": "fixed", "threshold": 0.3},
    ],
    ids=str,
)
def test_a_released_model_follows_what_its_card_allows(released, decision):
    before = json.loads((released / "expected.json").read_text())["status"]["model"]
    summary = decide(released, "1y", **decision)
    assert (summary.model.version, summary.model.rule) == (before["version"], decision["rule"])
    assert summary.model.threshold != before["threshold"] and not summary.challenger
    assert "settings_not_in_force" not in kinds(summary)
    scores = Job(released).score(pl.read_csv(released / "later.csv"))
    assert (scores["flag"] == (scores["score"] >= summary.model.threshold)).all()


def test_what_a_released_card_cannot_tell_takes_a_training(released):
    decision = {"rule": "precision", "precision": 0.7}
    summary = decide(released, "manual", **decision)
    assert summary.model.rule == "ks"
    assert "[decision]" in jobs.finding(summary, "settings_not_in_force").message
    assert decide(released, "1y", **decision).model.rule == "precision"
