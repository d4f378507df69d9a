"""Measure the scores as they were issued: by period, by group and for young rows.

Frames have SCORE, FLAG and LABEL, which is null unless the row is mature, and perhaps WEIGHT.
"""

from collections.abc import Iterable
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from fraudjob import wording
from fraudjob.columns import FLAG, LABEL, REVIEWED, SCORE, STANDS_FOR, TIME, WEIGHT
from fraudjob.labels.thinning import row_count
from fraudjob.levels import WITHOUT_ENTITIES, LevelNamer
from fraudjob.metrics import freeze_bins, wilson
from fraudjob.model.evaluation import figures
from fraudjob.model.training_set import scored_rows
from fraudjob.monitor.protected import age_groups, impact_ratio
from fraudjob.monitor.reference import BLANK, OTHER, as_levels, range_names
from fraudjob.policy.head_to_head import head_to_head
from fraudjob.policy.incumbent import against_incumbent
from fraudjob.privacy import LEAST_ROWS_TO_NAME
from fraudjob.record import Estimate, Span
from fraudjob.settings import Settings
from fraudjob.store.records.card import HeadToHead
from fraudjob.store.records.pack import GroupRate
from fraudjob.summary.monitor import Expectation, Results
from fraudjob.summary.policy import Money
from fraudjob.times import local_time

LEAST_POSITIVES = 30  # for figures that are worth a headline
_MOST_GROUPS = 12
_LARGEST_CLUSTER = 10
_GROUP, _AGE = "__group", "__age"


def matured(frame: pl.DataFrame) -> pl.DataFrame:
    """Return the rows that are mature and labelled, and have some weight."""
    return frame.filter(pl.col(LABEL).is_not_null(), _weights(frame) > 0)


def whole_days(
    frame: pl.DataFrame, trained_to: Iterable[datetime | None], settings: Settings
) -> pl.DataFrame:
    """Return the mature rows, without a first or last day of which they are only a part.

    Results are printed beside dates, so they must cover those dates in full. A model's
    `trained_to` can cut the first day, and the label delay the last.
    """
    rows = matured(frame)
    if TIME not in rows or rows.is_empty():
        return rows
    day, span = local_time(settings.timezone).dt.date(), span_of(rows, settings)
    assert span.start and span.end
    cut = {settings.local(end).date() for end in trained_to if end} & {span.start.date()}
    young = frame.filter(pl.col(LABEL).is_null(), pl.col(TIME) > rows[TIME].max())
    cut |= {young.select(day.min()).item()} & {span.end.date()}
    return rows.filter(~day.is_in(list(cut))) if cut else rows


def results(name: str, rows: pl.DataFrame, settings: Settings) -> Results:
    """Return the metrics of these mature rows, of which there must be at least one."""
    weight = rows[WEIGHT].to_numpy() if WEIGHT in rows else None
    flagged, positives = rows.filter(FLAG), rows.filter(pl.col(LABEL) == 1)
    value = money = None
    if (amount := settings.columns.amount) and amount in rows:
        losses = _weights(positives) * positives[amount].abs().fill_null(0)
        value = _share(positives[FLAG], losses)
        money = value and _money(flagged, losses, positives[FLAG], settings)
    return Results(
        name=name,
        span=span_of(rows, settings),
        figures=figures(rows[LABEL].to_numpy(), rows[SCORE].to_numpy(), weight),
        alerts=flagged.height,
        precision=share_of_positives(flagged),
        recall=_share(positives[FLAG], _weights(positives)),
        value_caught=value,
        money=money,
        weighted=bool(settings.columns.weight),
        sampled=STANDS_FOR in rows,
    )


def _money(
    flagged: pl.DataFrame, losses: pl.Series, caught: pl.Series, settings: Settings
) -> Money:
    """Return the positives' `losses` that were `caught` and missed, and what the reviews cost."""
    reviews = float(_weights(flagged.filter(REVIEWED) if REVIEWED in flagged else flagged).sum())
    saved, cost = float(losses.filter(caught).sum()), reviews * settings.decision.review_cost
    missed = float(losses.filter(~caught).sum())
    return Money(caught=saved, missed=missed, reviews=reviews, review_cost=cost, net=saved - cost)


def share_of_positives(rows: pl.DataFrame) -> Estimate | None:
    """Return the weighted share of these mature rows that is positive; None if there are none."""
    return _share(rows[LABEL] == 1, _weights(rows))


def versus_incumbent(
    rows: pl.DataFrame, settings: Settings, share: float | None = None
) -> HeadToHead | None:
    """Compare these mature rows' flags with the job's incumbent, if it has one.

    Both flag as many rows as we did or, if it is given, this `share` of them.
    """
    roles = settings.columns
    if not roles.incumbent or rows.is_empty():
        return None
    return against_incumbent(
        scored_rows(rows, roles.amount),
        rows[roles.incumbent],
        roles.incumbent_order,
        flagged=rows[FLAG].to_numpy(),
        share=share,
        entities=[rows[name] for name in roles.entities],
    )


def versus_scores(rows: pl.DataFrame, rival: pl.Series, settings: Settings) -> HeadToHead | None:
    """Compare mature rows' scores with the `rival` scores, at the volume of FLAG."""
    scored = scored_rows(rows, settings.columns.amount)
    share = float(np.average(rows[FLAG].to_numpy(), weights=scored.weight))
    entities = [rows[name] for name in settings.columns.entities]
    return head_to_head(scored, rival, share, entities=entities)


def design_effect(rows: pl.DataFrame, settings: Settings) -> float:
    """Return the factor by which variances grow because positives cluster on an entity.

    This is the design effect of cluster sampling, with a correlation of a half within an entity.
    """
    positives, largest = rows.filter(pl.col(LABEL) == 1), 1.0
    for entity in settings.columns.entities:
        if entity in positives and len(sizes := positives[entity].drop_nulls().unique_counts()):
            largest = max(largest, float(np.average(sizes, weights=sizes)))
    # An entity as coarse as a country is no cluster of that kind.
    return 1 + (min(largest, _LARGEST_CLUSTER) - 1) / 2


def span_of(rows: pl.DataFrame, settings: Settings) -> Span:
    """Return the first and last local time of these rows, and how many are positive."""
    ends = rows.select(first=pl.min(TIME), last=pl.max(TIME)).row(0) if TIME in rows else [None] * 2
    start, end = map(settings.local, ends)
    return Span(start=start, end=end, rows=row_count(rows), positives=int(rows[LABEL].sum()))


def _weights(rows: pl.DataFrame) -> pl.Series:
    return rows[WEIGHT] if WEIGHT in rows else pl.ones(rows.height, eager=True)


def _share(hits: pl.Series, weights: pl.Series) -> Estimate | None:
    """Return the weighted share of hits, with a Wilson interval on Kish's effective row count."""
    total = float(weights.sum())
    if not 0 < total < float("inf"):
        return None
    parts = weights / total
    share, rows = min(float(parts.filter(hits).sum()), 1.0), 1 / float((parts**2).sum())
    return Estimate(**wilson(share * rows, rows)._asdict())


def _period(settings: Settings) -> pl.Expr:
    return local_time(settings.timezone).dt.truncate("1mo" if settings.traits.by_vintage else "1w")


def periods(rows: pl.DataFrame, settings: Settings) -> list[Results]:
    """Return results by week from Monday for cards, or by vintage for loans, oldest first."""
    if TIME not in rows:
        return []
    parts = rows.with_columns(_period(settings).alias(_GROUP)).partition_by(_GROUP, as_dict=True)
    return [results(_period_name(key[0], settings), parts[key], settings) for key in sorted(parts)]


def _period_name(start: datetime, settings: Settings) -> str:
    return wording.month(start) if settings.traits.by_vintage else f"week of {wording.day(start)}"


def results_by_period(
    frame: pl.DataFrame, settings: Settings
) -> tuple[Results | None, list[Results]]:
    """Return the results on all whole days of mature rows, and on those of each period."""
    rows = whole_days(frame, (), settings)
    return results("all", rows, settings) if rows.height else None, periods(rows, settings)


def latest(rows: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """Return the last week or vintage of mature rows, extended back to hold enough positives."""
    if TIME not in rows:
        return rows
    times = rows.filter(pl.col(LABEL) == 1)[TIME].sort()
    if len(times) < LEAST_POSITIVES:
        return rows
    back_to = times[-LEAST_POSITIVES]
    if not settings.traits.by_vintage:
        day = local_time(settings.timezone).dt.date()
        end = rows.select(day.max()).item()
        weeks = (end - settings.local(back_to).date()) // timedelta(weeks=1) + 1
        return rows.filter(day > end - timedelta(weeks=weeks))
    first = _period(settings).filter(pl.col(TIME) == back_to).first()
    return rows.filter(_period(settings) >= first)


def grouped(
    rows: pl.DataFrame, column: str, namer: LevelNamer = WITHOUT_ENTITIES
) -> dict[str, pl.DataFrame]:
    """Split rows by level, or by quartile of a number. Levels that may not be named are pooled."""
    values = rows[column]
    if values.dtype.is_numeric() and values.n_unique() > _MOST_GROUPS:
        numbers = values.cast(pl.Float64).to_numpy()
        edges = freeze_bins(numbers, 4)
        names = range_names(edges.tolist(), numbers)
        slots = pl.Series(edges).search_sorted(values.cast(pl.Float64), side="right")
        keys = pl.Series(names).gather(slots.clip(upper_bound=len(edges)))
        keys = pl.select(pl.when(values.is_not_null()).then(keys)).to_series()
        shown = {name: name for name in names}
    else:
        keys = as_levels(values)
        shown = dict(list(namer.names(keys, rows).items())[:_MOST_GROUPS])
    keys = keys.fill_null(BLANK)
    sizes = dict(keys.alias(_GROUP).value_counts().iter_rows())
    shown = {
        key: name
        for key, name in (shown | {BLANK: BLANK}).items()
        if sizes.get(key, 0) >= LEAST_ROWS_TO_NAME
    }
    if not shown:
        return {}
    parts = rows.with_columns(keys.replace_strict(shown, default=OTHER).alias(_GROUP))
    found = parts.partition_by(_GROUP, as_dict=True)
    return {
        name: found[name,]
        for name in [*shown.values(), OTHER]
        if (name,) in found and found[name,].height >= LEAST_ROWS_TO_NAME
    }


def protected_groups(rows: pl.DataFrame, column: str, namer: LevelNamer) -> dict[str, pl.DataFrame]:
    """Split rows as `grouped` does, but an age or a birth date at the age that the law names."""
    ages = age_groups(rows, column)
    if ages is None:
        return grouped(rows, column, namer)
    return grouped(rows.with_columns(ages.alias(_AGE)), _AGE)


def group_rates(frame: pl.DataFrame, column: str, namer: LevelNamer) -> list[GroupRate]:
    """Return each group's flag rate and impact ratio. Rows need not be mature."""
    groups = protected_groups(frame, column, namer)
    rates = {name: _share(part[FLAG], _weights(part)) for name, part in groups.items()}
    # The best group is chosen by its interval, so that a small, lucky group is not picked.
    known = [rate for name, rate in rates.items() if rate and name not in (BLANK, OTHER)]
    best = min(known, key=lambda rate: rate.high, default=None)
    return [
        GroupRate(
            name=name,
            rows=row_count(groups[name]),
            flag_rate=rate,
            impact_ratio=(1 - rate.value) / (1 - best.value) if best and best.value < 1 else None,
            impact=impact_ratio(rate, best) if best and rate is not best else None,
        )
        for name, rate in rates.items()
        if rate
    ]


def expectation(young: pl.DataFrame) -> Expectation | None:
    """Estimate positives, precision and recall from the scores of rows with no label yet.

    This relies on calibration: the sum of the scores is then the number of positives to come.
    """
    if young.is_empty():
        return None
    weights = _weights(young)
    expected = young[SCORE] * weights
    total, caught = float(expected.sum()), float(expected.filter(young[FLAG]).sum())
    alerts = float(weights.filter(young[FLAG]).sum())
    return Expectation(
        rows=row_count(young),
        positives=total,
        precision=caught / alerts if alerts else None,
        recall=caught / total if total else None,
    )
