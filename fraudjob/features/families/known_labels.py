"""Features from the labels and verdicts of an entity's earlier rows, as they were known then."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta

import numpy as np

from fraudjob.features import kernels, per_entity
from fraudjob.features.family import Available
from fraudjob.features.history import WINDOW_DAYS, Known, Query
from fraudjob.features.kernels import Ints
from fraudjob.features.per_entity import describe, window_of
from fraudjob.features.roles import history_keys
from fraudjob.store.records.spec import Feature
from fraudjob.times import DAY


def _propose(available: Available) -> Iterator[Feature]:
    settings, bad = available.settings, available.settings.traits.positive
    # With no delay, a label would count as known from the very moment of its row.
    usable = settings.labelled and timedelta(0) < settings.delay < settings.features.lookback
    for entity in history_keys(available) if usable else ():
        yield from describe("labels", "known {bad}s", entity, bad=bad)
    for entity in history_keys(available) if settings.source.verdicts else ():
        yield from describe("labels", "confirmed {bad}s", entity, bad=bad)


def _bounds(query: Query, known: Known) -> tuple[Ints, Ints]:
    return known.starts[query.codes], known.starts[query.codes + 1]


def _count(query: Query, known: Known, span: int) -> Ints:
    """Count each entity's rows that are younger than `span`, and known now to have the outcome."""
    index, (position, since, until, _) = query.index, known.intervals
    owner, bounds = index.codes[index.order[position]], _bounds(query, known)

    def passed(moments: np.ndarray) -> Ints:
        """Count, for each query, the moments of its entity that are not later than it."""
        return kernels.search(moments[np.lexsort((moments, owner))], *bounds, query.now + 1)

    ends = np.maximum(since, np.minimum(until, index.times[position] + span))
    return passed(since) - passed(ends) if len(position) else np.zeros_like(query.now)


def _statistics(query: Query) -> dict[str, np.ndarray]:
    index, found, mature_end = query.index, dict[str, np.ndarray](), query.before(query.delay - 1)
    for days in WINDOW_DAYS:
        span = min(query.delay + days * DAY, query.lookback)
        known = _count(query, index.positives, span) + _count(query, index.confirmed, span)
        rows = np.maximum(known, mature_end - query.before(span - 1))
        found |= {f"known_{days}": known, f"rate_{days}": known / np.where(rows, rows, np.nan)}
    # No further back than the longest window, or "days since" would grow with the history.
    oldest, now = query.before(span), query.now
    cleared = kernels.last_known(
        index.cleared.intervals, now, oldest, *_bounds(query, index.cleared)
    )
    # A genuine verdict ends a run, but a confirmed fraud adds to none. Its unreviewed neighbours
    # have no outcome yet, so one stray fraud would pass for an unbroken run until they mature.
    bounds = (oldest, mature_end, *_bounds(query, index.positives), cleared)
    runs = kernels.runs(index.times, index.settled, index.positives.intervals, now, *bounds)
    return found | runs._asdict()


def _statistic(query: Query, feature: Feature) -> np.ndarray:
    if feature.statistic.startswith("confirmed"):
        return _count(query, query.index.confirmed, min(window_of(feature)[1], query.lookback))
    return query.once(_statistics)[feature.statistic]


# Entities go bad in a few long spells, which the validation rows can miss altogether.
KNOWN_LABELS = replace(
    per_entity.family(_propose, _statistic), always_kept=("run", "run_began", "rate_7")
)
