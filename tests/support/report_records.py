"""Summaries for the rendering tests, with figures from the real metrics."""

from datetime import datetime, timedelta
from functools import cache

import numpy as np
import polars as pl

from fraudjob.columns import LABEL
from fraudjob.findings import Finding, verdict_of, worst_first
from fraudjob.kinds import KINDS
from fraudjob.model.evaluation import evaluate
from fraudjob.policy.incumbent import against_incumbent
from fraudjob.policy.thresholds import Scored, thresholds
from fraudjob.profile import brief, profile
from fraudjob.record import Estimate, Span
from fraudjob.settings import Decision, Profiling, Settings
from fraudjob.store.records.card import Contest, Driver, Figures, Fold, LeftOut, Trial
from fraudjob.store.records.runs import LabelCoverage, RunEntry
from fraudjob.summary.monitor import (
    ColumnDrift,
    Day,
    Drift,
    Expectation,
    GroupRate,
    Health,
    Misses,
    Performance,
    Results,
    Reviews,
    Trait,
    Usual,
)
from fraudjob.summary.policy import Money, RuleOutcome, RuleResults, Shadow
from fraudjob.summary.run import FileAccount, Queue, ReportedCard, Summary

CLOCK = datetime(2018, 8, 8, 23, 59)
HELD = Finding(
    level="held",
    kind="unit",
    message='cards-0808.csv, column "amount": values are 100 times the usual. Check the export.',
    command="fraudjob release cards-0808.csv",
)


def evaluation_of(y, score, kind="cards", rule="ks"):
    scored = Scored(np.asarray(y, np.int8), np.asarray(score, float), None, np.ones(len(y)), 7)
    found = thresholds(scored, Decision()) if scored.ranked.ks is not None else {}
    return evaluate(scored, found, rule, KINDS[kind].abnormal_ks)


@cache
def evaluation(rows=20_000, kind="cards"):
    random = np.random.default_rng(0)
    margin = random.normal(-7, 2.6, rows) if kind == "cards" else random.normal(-1.9, 0.8, rows)
    score = 1 / (1 + np.exp(-margin))
    return evaluation_of(random.random(rows) < score, score, kind)


def span(first, last, clock=CLOCK):
    """From `first` to `last` days before the clock; without a clock, there are no dates."""
    start, end = (clock and clock - timedelta(days) for days in (first, last))
    return Span(
        start=start, end=end, rows=9_600 * (first - last + 1), positives=80 * (first - last + 1)
    )


def about(value):
    return Estimate(value=value, low=value * 0.94, high=min(1, value * 1.05))


def figures(test):
    return Figures(**{name: getattr(test, name) for name in Figures.model_fields})


def card(test=None, names=("amount", "terminal", "country"), clock=CLOCK, **changes):
    test = test or evaluation()
    folds = [
        Fold(
            train=span(120, end + 14, clock),
            validation=span(end + 6, end, clock),
            figures=figures(test),
        )
        for end in (67, 60, 53)
    ]
    fields = {
        "version": 3,
        "threshold": 0.097,
        "rule": "ks",
        "inputs": names,
        "test": test,
        "train": figures(test),
        "created": clock,
        "fitted": span(120, 39, clock),
        "train_span": span(120, 53, clock),
        "test_span": span(45, 39, clock),
        "split": "time" if clock else "stratified",
        "gap_days": 7,
        "folds": folds,
        "search": [
            Trial(
                parameters={"eta": 0.1}, trees=90, average_precision=0.7, log_loss=0.01, chosen=True
            )
        ],
        "imbalance": "none",
        "negatives_kept": 0.5,
        "refitted": True,
        "seed": 0,
        "alert_rate": 0.01,
        "bands": {"high": 0.097, "low": 0},
        "drivers": [Driver(name=name, column=name, share=1 / len(names)) for name in names],
        "left_out": [
            LeftOut(column=name, kind="leak", reason=f"{name} gives the label away.")
            for name in names
        ],
        "contest": Contest(
            champion=2,
            rows=span(45, 39, clock),
            champion_figures=figures(test),
            challenger_figures=figures(test),
            difference=Estimate(value=0, low=-0.02, high=0.02),
        ),
    }
    return ReportedCard(**fields | changes)


def column_drift(name, psi=0.01, bins=("under 10", "10 to 50", "50 or more")):
    return ColumnDrift(
        name=name,
        column=name,
        psi=psi,
        drifted=psi >= 0.25,
        size="large" if psi >= 0.25 else "none",
        p_value=0.3,
        jensen_shannon=0.02,
        importance=0.1,
        bins=bins,
        reference=[1 / len(bins)] * len(bins),
        current=[1 / len(bins)] * len(bins),
    )


def results(name, weeks_ago=0, clock=CLOCK):
    return Results(
        name=name,
        span=span(13 + 7 * weeks_ago, 7 + 7 * weeks_ago, clock),
        figures=figures(evaluation()),
        alerts=650,
        precision=about(0.62),
        recall=about(0.72),
        value_caught=about(0.87),
    )


def health(names, clock=CLOCK):
    groups = [GroupRate(name=n, rows=900, flag_rate=about(0.3), impact_ratio=0.7) for n in names]
    return Health(
        usual_rows=Usual(name="Wednesday", low=9_400, high=9_800),
        usual_alert_rate=Usual(name="day", low=0.008, high=0.012),
        drift=Drift(
            reference_rows=90_000,
            current_rows=9_740,
            score=column_drift("Score"),
            columns=[column_drift(name, bins=names[:12]) for name in names],
        ),
        performance=Performance(
            latest=results("Latest", clock=clock),
            periods=[results(f"Week {week}", 9 - week, clock) for week in range(1, 10)],
            segments={names[0]: [results(name, clock=clock) for name in names]},
            calibration=evaluation().calibration,
            auc_at_training=0.93,
            auc_p_value=0.4,
            protected={names[0]: groups},
            expectation=Expectation(rows=67_000, positives=540.2, precision=0.6, recall=0.7),
        ),
        history=[
            Day(day=(clock - timedelta(ago)).date(), rows=9_500 + ago, alert_rate=0.01, psi=0.004)
            for ago in (range(30, -1, -1) if clock else ())
        ],
    )


def file(name="cards-0808.csv", status="scored", **changes):
    fields = {"rows": 9_740, "accepted": 9_740, "scored": 9_740 * (status == "scored")}
    return FileAccount(name=name, status=status, sha256="ab" * 32, **fields | changes)


def bare(findings=(), **changes):
    fields = {
        "run": "20180809-060000",
        "verdict": verdict_of(findings),
        "report": "out/20180809-060000/report.html",
        "email": "out/20180809-060000/email.eml",
        "name": "cards",
        "kind": "cards",
        "started": datetime(2018, 8, 9, 6),
        "findings": worst_first(findings),
    }
    return Summary(**fields | changes)


def ordinary(findings=(), names=("amount", "terminal", "country"), clock=CLOCK, **changes):
    email = {
        "to": ["risk@example.com"],
        "on_held": ["data@example.com"],
        "sender": "job@example.com",
    }
    fields = {
        "clock": clock,
        "files": [file()],
        "queue": Queue(
            scored=9_740,
            flagged=96,
            value=14_200.4,
            path="out/queue.csv",
            reasons=dict.fromkeys(names, 32),
        ),
        "labels": LabelCoverage(
            span=span(120, 0, clock), mature=1_000_000, unknown=12, unmatched=3
        ),
        "model": card(names=names, clock=clock),
        "scored_with": 3,
        "next_retrain": clock and (clock + timedelta(5)).date(),
        "health": health(names, clock),
        "settings": Settings(email=email, timezone="Europe/Paris").model_dump(mode="json"),
        "libraries": {"xgboost": "3.2.0"},
    }
    return bare(findings, **fields | changes)


def entries(runs=70):
    return [
        RunEntry(
            run=f"r{index:03}",
            verdict="held" if index == 5 else "ok",
            started=CLOCK + timedelta(index),
            clock=CLOCK + timedelta(index),
            headline=f"{90 + index} to review",
            scored=9_700,
            flagged=90 + index,
            psi=0.01,
            model=1,
            report=f"out/r{index:03}/report.html" if index else None,
        )
        for index in range(runs)
    ]


def profiled():
    """A day of training, with 30 columns profiled in brief and in full."""
    random = np.random.default_rng(0)
    rows = pl.DataFrame({f"input_{index}": random.lognormal(size=2_000) for index in range(30)})
    types = dict.fromkeys(rows.columns, "number")
    labelled = rows.with_columns((pl.col("input_0") > 5).cast(pl.Int8).alias(LABEL))
    return ordinary(
        names=rows.columns,
        files=[file(profile=brief(rows, types))],
        profile=profile(labelled, types, amount="input_1", options=Profiling()),
        deep_profile="out/20180809-060000/deep.html",
    )


def with_policy(names):
    """A day with cases, misses, rules, an incumbent and a model that waits."""
    random, usual = np.random.default_rng(0), ordinary(names=names)
    y = (random.random(5_000) < 0.1).astype(np.int8)
    rows = Scored(y, random.random(5_000) * (1 + y) / 2, None, random.lognormal(9, size=5_000))
    grade = pl.Series(names[0], random.random(5_000) + y / 4)
    versus = against_incumbent(rows, grade, flagged=rows.score > 0.45)
    outcome = RuleOutcome(
        decided=versus.ours.flagged, precision=about(0.3), changed=versus.ours.only
    )
    traits = [Trait(text=f"{name} is blank", share=0.6, usual=0.02) for name in names[:3]]
    money = Money(caught=1_234_567, missed=98_765, reviews=700, review_cost=7_000, net=1_227_567)
    performance = usual.health.performance.replace(
        latest={"money": money},
        curves=evaluation().curves,
        misses=Misses(rows=150, entities={names[0]: 12}, traits=traits),
        incumbent=versus,
    )
    rules = [
        RuleResults(name=name, action="block", flags=True, hits=12_345, mature=outcome)
        for name in names
    ]
    answers = {"flagged": 90, "reviewed": 80, "confirmed": 48, "unsure": 2}
    reviews = Reviews(start=CLOCK.date(), end=CLOCK.date(), precision=about(0.6), **answers)
    counts = {"rows": 9_740, "newly_flagged": 12, "no_longer_flagged": 9, "matured_versions": [4]}
    return usual.replace(
        queue={"cases": 41, "cases_path": "out/a b/cases.html", "flagged": 32 * len(names) + 9},
        health={"performance": performance, "rules": rules, "reviews": reviews},
        shadow=Shadow(
            version=4, champion=3, command="fraudjob promote 4", matured=versus, **counts
        ),
        settings=usual.settings | {"notify": {"link": "https://example.com"}},
    )


@cache
def awkward():
    """Runs in which some part is missing, or far larger than usual."""
    long = [f"a_column_name_that_never_ends_{'and_goes_on_' * 6}{index}" for index in range(500)]
    failure = Finding(
        level="failed", kind="pull_failed", message="The folder inbox cannot be read."
    )
    many = [HELD.model_copy(update={"message": f"{name} {'“é” ' * 300}"}) for name in long]
    return {
        "ordinary": ordinary(),
        "held": ordinary([HELD], files=[file(status="held")], queue=None, scored_with=None),
        "profiled": profiled(),
        "failed": bare([failure]),
        "nothing new": ordinary(files=[], queue=None, health=Health()),
        "no model": bare(files=[file(status="stored", anomalies="out/a.csv")], clock=CLOCK),
        "no time column": ordinary(clock=None),
        "elapsed seconds": ordinary(clock=datetime(1970, 6, 1, 12)),
        "loans": ordinary(kind="loans", model=card(evaluation(kind="loans"), trained=True)),
        "one class": ordinary(model=card(evaluation_of([0] * 500, np.linspace(0, 0.2, 500)))),
        "one score": ordinary(model=card(evaluation_of([1, 1, 0, 0], [0.5] * 4))),
        "challenger turned down": ordinary(challenger=card(version=4, outcome="rejected")),
        "first model turned down": ordinary(model=None, challenger=card(outcome="rejected")),
        "policy": with_policy(long[:40]),
        "500 columns": ordinary(many, names=long),
        "130 files": ordinary(files=[file(f"{name}.csv") for name in long[:130]]),
    }
