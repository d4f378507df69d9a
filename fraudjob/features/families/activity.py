"""Features from what an entity did in the last days: how often, for how much, and with whom."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
import polars as pl

from fraudjob.columns import ROW
from fraudjob.features import kernels, per_entity
from fraudjob.features.family import Available, Family, Rows, feature_name
from fraudjob.features.history import AMOUNT_UNIT, WINDOW_DAYS, History, Query
from fraudjob.features.keys import noun
from fraudjob.features.per_entity import describe
from fraudjob.features.roles import history_keys
from fraudjob.store.records.spec import Feature
from fraudjob.times import DAY


def _propose(available: Available) -> Iterator[Feature]:
    roles = available.settings.columns
    for key in history_keys(available):
        yield from describe("history", "activity", key)
        if roles.amount and key in roles.entities:
            yield from describe("history", "usual amount", key, [roles.amount])
            yield from describe("history", "recent amounts", key, [roles.amount])


def _mean_amount(query: Query, days: int) -> np.ndarray:
    index, (start, end) = query.index, query.window(days * DAY)
    priced = index.priced[end] - index.priced[start]
    total = (index.sums[end] - index.sums[start]) * AMOUNT_UNIT
    return np.asarray(total / np.where(priced, priced, np.nan), np.float32)


def _habits(query: Query) -> kernels.Habits:
    index = query.index
    return kernels.habits(index.times, index.amounts, query.positions, query.firsts, query.lookback)


def _statistic(query: Query, feature: Feature) -> np.ndarray:
    match feature.statistic.split("_"):
        case ["idle"]:
            start, end = query.window(query.lookback)
            return np.where(end > start, (query.now - query.index.times[end - 1]) / DAY, np.nan)
        case ["count", days]:
            start, end = query.window(int(days) * DAY)
            return end - start
        case ["mean", days]:
            return _mean_amount(query, int(days))
        case ["to", "mean"]:
            mean = _mean_amount(query, WINDOW_DAYS[-1])
            return query.index.amounts[query.positions] / np.where(mean > 0, mean, np.nan)
    return np.asarray(getattr(query.once(_habits), feature.statistic))


def _propose_meetings(available: Available) -> Iterator[Feature]:
    roles = available.settings.columns
    for pair in combinations(roles.entities if roles.time else (), 2):
        title = "first meeting of {} and {} in 30 days".format(*map(noun, pair))
        yield Feature(
            name=feature_name("first_meeting", *pair),
            family="pairs",
            columns=list(pair),
            entities=list(pair),
            title=title,
            phrase=f"{title}: {{value}}",
            factor=title,
            unit="yes_no",
        )


def _first_meetings(history: History, one: str, other: str) -> kernels.Out:
    """Return, for every row, 1 if its two entities have not met in 30 days."""
    first, second = history.codes(one), history.codes(other)
    levels = int(second.max(initial=0)) + 1
    order, _ = kernels.regroup(history.index(one).order, second, levels)
    span = min(history.lookback, WINDOW_DAYS[-1] * DAY)
    meetings = kernels.first_meetings(order, first * levels + second, history.times, span)
    meetings[(first == 0) | (second == 0)] = np.nan
    return meetings


def _meetings(rows: Rows, features: Sequence[Feature]) -> list[pl.Series]:
    history = rows.history
    assert isinstance(history, History)
    found = history.find(rows.frame[ROW])
    return [pl.Series(history.once(_first_meetings, *each.entities)[found]) for each in features]


ACTIVITY = per_entity.family(_propose, _statistic)
FIRST_MEETINGS = Family(_propose_meetings, _meetings, "if sudden", True, False)
