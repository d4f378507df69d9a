"""What a family of features is, and what it is given to work with."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import polars as pl

from fraudjob.columns import ROW, ColumnType
from fraudjob.features.history import History, Query, Recall
from fraudjob.features.related.table import Tables
from fraudjob.settings import Settings
from fraudjob.store.records.spec import Feature, FeatureSettings, FirstModel


@dataclass(frozen=True)
class Available:
    """What a job has that features could be made of."""

    types: Mapping[str, ColumnType]
    settings: Settings
    times: pl.DataFrame | None = None  # TIME of the training rows
    tables: Tables = field(default_factory=dict, kw_only=True)
    sample: pl.DataFrame | None = None  # rows from before the test block, with their columns
    left_out: frozenset[str] = frozenset()  # columns whose values must not be features
    first_model: FirstModel | None = None


@dataclass(frozen=True)
class Rows:
    """The rows to compute features for, and their past."""

    frame: pl.DataFrame
    history: History | Recall | None
    timezone: str
    tables: Tables = field(default_factory=dict, kw_only=True)
    _queries: dict[str, Query] = field(default_factory=dict, init=False, repr=False)

    def query(self, key: str) -> Query:
        """Return these rows' places in the history of a key."""
        assert isinstance(self.history, History)
        if key not in self._queries:
            self._queries[key] = Query(self.history, key, self.history.find(self.frame[ROW]))
        return self._queries[key]


@dataclass(frozen=True)
class Family:
    """Features that are proposed and computed together, for training and scoring alike."""

    propose: Callable[[Available], Iterable[Feature]]
    # Gives one column for each of the features, in their order.
    compute: Callable[[Rows, Sequence[Feature]], Iterable[pl.Expr | pl.Series]]
    # When a change in its distribution is reported. Counts and ages grow by themselves as the
    # history does, so only a sudden change in them is news.
    drifts: Literal["always", "if sudden", "never"] = "always"
    reads_history: bool = False  # so a gap in the feed moves it; see also `Feature.entities`
    reads_columns: bool = True  # whether `compute` needs the feature's columns in the rows
    watched: bool = True  # whether drift is counted on it at all
    optional: bool = True  # whether its features are kept only if they earn their place
    always_kept: tuple[str, ...] = ()  # statistics that are kept even so
    needs_evidence: bool = True  # whether their worth must also exceed its standard error


def feature_name(statistic: str, *columns: str) -> str:
    """Return a name that no column of the user's can have.

    >>> feature_name("count_7", "card")
    '__count_7:card'
    """
    return ":".join([f"__{statistic}", *columns])


def feature_settings(settings: Settings) -> FeatureSettings:
    """Return the part of the settings that a model keeps."""
    return FeatureSettings(
        **settings.columns.model_dump(include={"time", "amount", "entities"}),
        timezone=settings.timezone,
        lookback=settings.features.lookback,
        label_delay=settings.labels.delay if settings.labelled else None,
    )
