"""How the issued scores did, on the rows whose labels have matured."""

from collections.abc import Sequence
from datetime import datetime, time, timedelta

import polars as pl

from fraudjob.columns import ALERT, FLAG, LABEL, MODEL, ORDER, RULE, TIME
from fraudjob.findings import Finding
from fraudjob.job.dataset import Dataset
from fraudjob.job.policy.in_force import card_in_force, cutoffs
from fraudjob.job.policy.ratings import rating_test
from fraudjob.model.training_set import scored_rows
from fraudjob.monitor import performance as checks
from fraudjob.monitor.misses import describe_misses, passed_rows
from fraudjob.monitor.results import expectation, latest, matured, whole_days
from fraudjob.policy.decision import IN_ATTACK
from fraudjob.store.records.files import FileRecord
from fraudjob.store.records.lending import RatingTest
from fraudjob.summary.monitor import Misses, Performance

_WEEKS_OF_RESULTS, _COLUMNS_FOR_MISSES = 6, 10


def results_start(data: Dataset) -> datetime | None:
    """Return the Monday from which results are shown. Any vintage of loans may mature now."""
    settings, clock = data.settings, data.clock
    if clock is None or not settings.columns.time or settings.traits.by_vintage:
        return None
    day = settings.local(clock - settings.maturity - timedelta(weeks=_WEEKS_OF_RESULTS - 1)).date()
    return settings.utc(datetime.combine(day - timedelta(days=day.weekday()), time.min))


def judge_results(
    data: Dataset, scores: pl.DataFrame, files: Sequence[FileRecord], judged_to: int | None
) -> tuple[Performance | None, int | None, list[Finding]]:
    """Return the results, the new `judged_to`, and findings on the rows that matured since."""
    settings, rows, version = data.settings, matured(scores), data.store.champion.get()
    if version is None or scores.is_empty():
        return None, judged_to, []
    place = pl.col(TIME).dt.epoch("us") if TIME in rows else pl.col(ORDER)
    if rows.height:
        version = rows.select(pl.col(MODEL).get(place.arg_max())).item()
    card, offered = data.store.cards[version], cutoffs(data, version)
    card = card.replace(bands=offered.in_force(settings.decision).bands)
    is_new = pl.lit(True) if judged_to is None else place > judged_to
    ends = [data.store.cards[each].trained_to for each in rows[MODEL].unique()]
    whole = whole_days(scores, ends, settings)
    performance = checks.measure(whole, card, settings, data.namer)
    if whole.height and settings.traits.groups_cases:
        performance = performance.replace(misses=_misses(data, latest(whole, settings)))
    if settings.traits.rated and rows.height:
        performance = performance.replace(ratings=_ratings(data, rows, version))
    own = rows.with_columns(pl.col(ALERT).alias(FLAG))  # these checks are of the model alone
    if RULE in own:  # an attack has had its finding, and is no news when its labels come
        own = own.filter(~IN_ATTACK)
    fresh = own.filter(is_new)
    findings = list(checks.check_outcomes(fresh, own.filter(~is_new), card, settings, data.namer))
    if fresh.height:
        findings += checks.check_decay(performance, settings)
        judged_to = fresh.select(place.max()).item()
    findings += checks.check_impact(
        protected := checks.protected_rates(scores, settings, data.namer)
    )

    young = scores.filter(pl.col(LABEL).is_null())
    if not settings.traits.by_vintage and TIME in young and data.clock:
        young = young.filter(pl.col(TIME) > data.clock - settings.maturity)
    doubt = _doubt(files, set(young[ORDER].unique()))
    expected = {"expectation": None if doubt else expectation(young), "expectation_withheld": doubt}
    versions = (latest(rows, settings) if rows.height else rows)[MODEL].unique()
    only = versions[0] if len(versions) == 1 else None
    return performance.replace(model=only, protected=protected, **expected), judged_to, findings


def _ratings(data: Dataset, rows: pl.DataFrame, version: int) -> RatingTest:
    """Test the ratings of the latest year of matured loans, on today's master scale."""
    settings = data.settings
    if TIME in rows:
        rows = rows.filter(pl.col(TIME) > pl.max(TIME) - settings.traits.latest_window)
    at_training = card_in_force(data, version).test.ratings
    return rating_test(scored_rows(rows, settings.columns.amount), settings.points, at_training)


def _misses(data: Dataset, rows: pl.DataFrame) -> Misses | None:
    """Describe the misses by the amount, the segments and the champion's main columns."""
    roles, champion = data.settings.columns, data.champion()
    shares = champion.spec.column_importance if champion else {}
    ranked = [roles.amount or "", *roles.segments, *sorted(shares, key=lambda c: -shares[c])]
    barred = {*roles.entities, *roles.protected}
    usable = [name for name in dict.fromkeys(ranked) if name not in barred]
    types = data.types
    columns = [name for name in usable if types.get(name) in ("number", "category")]
    columns = columns[:_COLUMNS_FOR_MISSES]
    passed = data.widen(passed_rows(rows, roles.entities), columns)
    return describe_misses(passed, columns, data.settings, data.namer)


def _doubt(files: Sequence[FileRecord], orders: set[int]) -> str | None:
    """Say why these files' scores may not be calibrated, if one of them failed a check."""
    for file in reversed(files):
        faults = [f for f in file.findings if f.column and f.level != "info"]
        if file.place.order in orders and (file.released or faults):
            return f"{file.name} failed a data check, so its scores may not be calibrated."
    return None
