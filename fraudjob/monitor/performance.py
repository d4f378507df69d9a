"""Measure results on matured rows, and report those that are worse than at training."""

import math
from collections.abc import Iterator
from statistics import NormalDist

import numpy as np
import polars as pl

from fraudjob.columns import FLAG, LABEL, SCORE, TIME, WEIGHT
from fraudjob.findings import Finding
from fraudjob.levels import WITHOUT_ENTITIES, LevelNamer
from fraudjob.metrics.proportions import Z95
from fraudjob.model.evaluation import calibration_rows, curves
from fraudjob.model.training_set import scored_rows
from fraudjob.monitor.misses import describe_misses, passed_rows
from fraudjob.monitor.protected import NOT_ELDERLY
from fraudjob.monitor.ranges import count_range, scatter
from fraudjob.monitor.results import (
    LEAST_POSITIVES,
    design_effect,
    group_rates,
    grouped,
    latest,
    periods,
    results,
    span_of,
    versus_incumbent,
)
from fraudjob.policy.thresholds import Scored
from fraudjob.record import Span
from fraudjob.settings import Settings
from fraudjob.store.records.card import CalibrationRow, Figures, ModelCard
from fraudjob.store.records.pack import GroupRate
from fraudjob.summary.monitor import Performance
from fraudjob.terms import WORDS
from fraudjob.times import local_time
from fraudjob.wording import exact_period, percent, rough

_FOUR_FIFTHS = 0.8
_LEAST_AUC_DROP = 0.03
_FALSE_ALARMS = 0.001
_LEAST_FACTOR = 1.5
_MOST_VINTAGES = 36


def measure(
    rows: pl.DataFrame, card: ModelCard, settings: Settings, namer: LevelNamer = WITHOUT_ENTITIES
) -> Performance:
    """Return the results on mature rows: the latest, by period, by segment and by band.

    `card` belongs to the model that scored the latest of the rows.
    """
    if rows.is_empty():
        return Performance(auc_at_training=card.test.roc_auc)
    last = latest(rows, settings)
    newest = results("latest", last, settings)
    scored = scored_rows(last.drop(TIME, strict=False), None)
    segments = {
        column: [
            results(name, part, settings) for name, part in grouped(rows, column, namer).items()
        ]
        for column in settings.columns.segments
        if column in rows
    }
    return Performance(
        latest=newest,
        curves=None if newest.figures.undefined else curves(scored.ranked, []),
        periods=periods(rows, settings)[-_MOST_VINTAGES:],
        segments=segments,
        calibration=_calibration_by_band(scored, card),
        incumbent=versus_incumbent(rows, settings),
        auc_at_training=card.test.roc_auc,
        auc_p_value=_auc_p_value(card.test, newest.figures, design_effect(last, settings)),
    )


def _calibration_by_band(scored: Scored, card: ModelCard) -> list[CalibrationRow]:
    lowest = np.array(list(card.bands.values()))
    bands = (scored.score[:, None] < lowest[:-1]).sum(axis=1)
    return calibration_rows(list(card.bands), bands, scored.y, scored.score, scored.weight)


def _auc_p_value(then: Figures, now: Figures, clustering: float) -> float | None:
    """Return the one-sided p-value of a drop in AUC, allowing for the error of both figures."""
    before, after = then.intervals.get("roc_auc"), now.intervals.get("roc_auc")
    if before is None or after is None:
        return None
    error = math.hypot(before.value - before.low, after.high - after.value) / Z95
    error *= math.sqrt(clustering)
    return NormalDist().cdf((after.value - before.value) / error) if error else None


def check_decay(performance: Performance, settings: Settings) -> Iterator[Finding]:
    """Report a latest AUC that is clearly below the AUC at training."""
    newest, at_training = performance.latest, performance.auc_at_training
    if newest is None or at_training is None or newest.figures.roc_auc is None:
        return
    sure = performance.auc_p_value is not None and performance.auc_p_value < _FALSE_ALARMS
    enough = newest.span.positives >= LEAST_POSITIVES
    if sure and enough and at_training - newest.figures.roc_auc >= _LEAST_AUC_DROP:
        message = (
            f"The model ranks worse than it did: AUC {newest.figures.roc_auc:.3f} on the rows"
            f"{_of_period(newest.span)}, against {at_training:.3f} at training. Look at the "
            f"{WORDS[settings.kind].positives} that it missed, and retrain."
        )
        yield Finding(level="attention", kind="decay", message=message)


def _of_period(span: Span) -> str:
    """Return the words that follow "the rows" to say which rows are meant."""
    return f" of {exact_period(span.start, span.end)}" if span.start else " with new labels"


def check_outcomes(
    fresh: pl.DataFrame,
    earlier: pl.DataFrame,
    card: ModelCard,
    settings: Settings,
    namer: LevelNamer = WITHOUT_ENTITIES,
) -> Iterator[Finding]:
    """Report more missed positives, or more positives in all, than the scores predicted.

    `fresh` holds the rows that have just matured. A new fraud pattern shows here on its first day,
    long before it lowers a week's AUC.
    """
    if fresh.is_empty():
        return
    positives = WORDS[settings.kind].positives
    if WEIGHT in fresh:
        # The findings count positive rows, so the scores are scaled to units of one such row.
        weights = pl.concat([fresh, earlier]).filter(pl.col(LABEL) == 1)[WEIGHT]
        predicted = pl.col(SCORE) * pl.col(WEIGHT) / (weights.mean() or 1)
        fresh, earlier = fresh.with_columns(predicted), earlier.with_columns(predicted)
    passed, passed_before = fresh.filter(~pl.col(FLAG)), earlier.filter(~pl.col(FLAG))
    missed, total = int(passed[LABEL].sum()), int(fresh[LABEL].sum())
    usual, most = _usual_positives(passed, passed_before, card, settings)
    usual_total, most_total = _usual_positives(fresh, earlier, card, settings)
    # In a surge of known patterns the missed count rises, but the missed share does not.
    usual_share = min(usual / usual_total, 1) if usual_total else 1
    most_in_step = count_range(usual_share * total, least_factor=1.0).most
    caught, usual_caught = total - missed, max(usual_total - usual, 0)
    in_step = missed <= most_in_step and caught > count_range(usual_caught, least_factor=1.25).most
    if missed > most and not in_step:
        message = (
            f"The model is missing more {positives}, as it would in a new pattern: {missed:,} of "
            f"the {total:,} among the rows{_of_period(span_of(fresh, settings))} scored under its "
            f"threshold, against about {usual:,.0f} expected. "
            f"{_shared_trait(fresh, settings, namer)}Look at what they share, and retrain."
        )
        yield Finding(level="attention", kind="missed", message=message)
    elif total > most_total:
        message = (
            f"There were more {positives} than the scores predicted: {total:,} among the rows"
            f"{_of_period(span_of(fresh, settings))}, against about {usual_total:,.0f}. The model "
            f"flagged {percent(caught / total)} of them. Expected losses are understated."
        )
        yield Finding(level="attention", kind="more_positives", message=message)


def _usual_positives(
    fresh: pl.DataFrame, earlier: pl.DataFrame, card: ModelCard, settings: Settings
) -> tuple[float, float]:
    """Return the expected number of positives, and the most that is no alarm.

    The expectation is the sum of the scores, scaled up if they have been too low so far.
    """
    predicted, known = float(fresh[SCORE].sum()), float(earlier[LABEL].sum())
    if known >= LEAST_POSITIVES:
        bias = known / max(float(earlier[SCORE].sum()), 1e-9)
    else:
        bias, known = card.test.base_rate / max(card.test.mean_score, 1e-9), card.test.positives
    centre = predicted * max(bias, 1)
    logs = []
    if TIME in earlier:
        day = local_time(settings.timezone).dt.truncate(settings.traits.step)
        ratio = ((pl.col(LABEL).cast(pl.Int64).sum() + 1) / (pl.sum(SCORE) + 1)).log()
        logs = earlier.group_by(day).agg(ratio.alias("log")).sort(TIME)["log"].to_list()
    # Much of the scatter from day to day is chance, which shrinks when more rows are judged.
    days = fresh.height / max(earlier.height / max(len(logs), 1), 1)
    limits = count_range(
        centre,
        least_factor=_LEAST_FACTOR,
        log_scatter=scatter(logs) / math.sqrt(max(days, 1)) * 0.75,
        basis=max(known, 1) / max(centre, 1),
    )
    return centre, limits.most


def _shared_trait(rows: pl.DataFrame, settings: Settings, namer: LevelNamer) -> str:
    """Return a sentence on the trait that most sets the missed positives apart, if one does."""
    roles = settings.columns
    columns = [name for name in (*roles.segments, roles.amount) if name and name in rows]
    misses = describe_misses(passed_rows(rows, roles.entities), columns, settings, namer)
    if not (misses and misses.traits):
        return ""
    return f"Common to {percent(misses.traits[0].share)} of them: {misses.traits[0].text}. "


def protected_rates(
    frame: pl.DataFrame, settings: Settings, namer: LevelNamer = WITHOUT_ENTITIES
) -> dict[str, list[GroupRate]]:
    """Return each protected group's flag rate, over four weeks for cards or a year for loans."""
    columns = [column for column in settings.columns.protected if column in frame]
    if columns and TIME in frame:
        frame = frame.filter(pl.col(TIME) > pl.max(TIME) - settings.traits.latest_window)
    return {column: group_rates(frame, column, namer) for column in columns}


def check_impact(
    protected: dict[str, list[GroupRate]], version: int | None = None
) -> Iterator[Finding]:
    """Report the most flagged group of each protected column if it fails the four-fifths rule.

    With `version`, the rates are those that this new model would give.
    """
    for column, groups in protected.items():
        # The law protects the elderly, and not the young.
        judged = (group for group in groups if group.name != NOT_ELDERLY)
        group = max(judged, key=lambda group: group.flag_rate.low, default=None)
        if group and group.impact and group.impact.high < _FOUR_FIFTHS:
            rate, ratio = group.flag_rate, group.impact.value
            rows = f"Under v{version}, rows" if version else "Rows"
            message = (
                f'{rows} with "{column}" {group.name} pass {rough(ratio)} times as often as those '
                f"of the best-treated group ({percent(rate.value)} are flagged), where "
                f"{_FOUR_FIFTHS} is the usual floor. Have the features reviewed for proxies."
            )
            yield Finding(level="attention", kind="adverse_impact", message=message, column=column)
