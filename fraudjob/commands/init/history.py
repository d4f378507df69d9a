"""The given rows with their labels, and which of them a run would train on."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

import polars as pl

from fraudjob import columns as c
from fraudjob.commands.init.given_files import FOLLOWED
from fraudjob.kinds import JobKind
from fraudjob.labels.definition import definition_of_bad, horizon_end
from fraudjob.labels.lateness import WORDS
from fraudjob.labels.maturity import Labelled, resolve_labels
from fraudjob.labels.meanings import Meaning, status_value
from fraudjob.labels.sources import LabelFile, lists_positives
from fraudjob.settings import Settings
from fraudjob.times import STAMP, latest_without_strays

LISTED = "__listed"  # on a list that has no label column, and so is of positives


@dataclass(frozen=True)
class History:
    """Every row's roles, what the label lists say, and what each label value means."""

    outline: pl.DataFrame  # each id once
    versions: pl.DataFrame  # the same, with an id as often as it came
    listed: pl.DataFrame | None  # ID, STATUS, REPORTED and LISTED
    meant: dict[str, Meaning]
    settings: Settings  # as far as they were known when the rows were read

    @property
    def kind(self) -> JobKind:
        return self.settings.traits

    @cached_property
    def rows(self) -> pl.DataFrame:
        """The rows whose outcome some file follows, with LABEL, whether mature or not."""
        rows = self.with_labels(self.outline)
        return rows.filter(FOLLOWED) if self.listed is None else rows

    @cached_property
    def positives(self) -> pl.DataFrame:
        return self.rows.filter(pl.col(c.LABEL) == 1)

    @cached_property
    def clock(self) -> datetime | None:
        """The latest event or label date, as a run takes it."""
        return _latest(self.outline, self.listed)

    @cached_property
    def followed_to(self) -> datetime | None:
        """The latest event among the rows whose outcome is followed."""
        return _latest(self.rows.drop(c.REPORTED, strict=False))

    @cached_property
    def _lists_positives(self) -> bool:
        if self.listed is None:
            return False
        statuses = self.listed[c.STATUS].drop_nulls()
        counts = Counter(self.meant.get(status, "unknown") for status in statuses)
        return self.listed[LISTED].any() or lists_positives(counts, self.kind)

    def with_labels(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Add LABEL to the rows, from their own status or from the lists, which overrule it."""
        status, value = pl.col(c.STATUS), status_value(self.meant, self.settings.labels)
        label: pl.Expr = pl.when(value >= 0).then(value)
        if self.listed is None:
            return rows.with_columns(label.alias(c.LABEL))
        rows = rows.drop(c.REPORTED, strict=False)
        rows = rows.join(self.listed, on=c.ID, how="left", maintain_order="left")
        rows = rows.with_columns(pl.coalesce(f"{c.STATUS}_right", status).alias(c.STATUS))
        if self._lists_positives:
            label = pl.when(LISTED).then(1).when(status.is_null()).then(0).otherwise(label)
        rows = rows.with_columns(label.cast(pl.Int8).alias(c.LABEL))
        return rows.drop(f"{c.STATUS}_right", LISTED)

    def mature(self, settings: Settings) -> pl.DataFrame:
        """Return the rows that a first run with these settings would train and test on."""
        return self._resolve(settings).rows.filter(pl.col(c.LABEL).is_not_null())

    def default_lags(self, settings: Settings) -> pl.Series:
        """Return how long each bad loan took to go bad, where the files show that."""
        loans = self._resolve(settings.replace(labels={"horizon": None})).loans
        assert loans is not None
        if c.REPORTED not in self.rows.columns or self.positives[c.REPORTED].n_unique() <= 2:
            # Only exports date them. Too few would be those that happen to be late now.
            loans = loans.filter(~pl.col(c.UNDATED))
            loans = loans if len(loans) >= len(self.positives) / 2 else loans.clear()
        return (loans[c.BAD_AT] - loans[c.TIME]).drop_nulls()

    def definition(self, settings: Settings) -> str:
        """Return the definition of bad under these settings, in words."""
        words = [each.select(WORDS) for each in (self.versions, self.listed) if each is not None]
        counts = dict(pl.concat(words).to_series().drop_nulls().value_counts().iter_rows())
        listed = self.listed is not None and self.listed[LISTED].any()
        return definition_of_bad(settings, counts, listed=listed)

    def _resolve(self, settings: Settings) -> Labelled:
        absent = {c.TIME: STAMP, c.REPORTED: STAMP, c.ARRIVED: STAMP, c.DECLINED: pl.Boolean()}
        blanks = [pl.lit(None, dtype).alias(name) for name, dtype in absent.items()]
        # Rows that came only to be scored say nothing of how recent the statuses are.
        exported = pl.lit(_latest(self.outline.filter(FOLLOWED)), STAMP)
        rows = self.outline.with_columns(
            *(each for each in blanks if each.meta.output_name() not in self.outline.columns),
            pl.when(pl.col(c.STATUS).is_not_null()).then(exported).alias(c.SEEN),
            exported.alias(c.DATED),
            pl.lit(None, STAMP).alias(c.PASSED),
        )
        updates, files = pl.DataFrame(), []
        if self.listed is not None:
            order = rows.select(pl.max(c.ORDER)).item() + 1
            updates = self.listed.filter(pl.col(LISTED) | pl.col(c.STATUS).is_not_null())
            updates = updates.with_columns(blanks[0], pl.lit(order, pl.Int64).alias(c.ORDER))
            files = [self._as_one_file(order)]
        elif self.kind.by_vintage and settings.columns.time and len(self.versions) > len(rows):
            rows, updates, files = self._as_exports(rows, settings)
        return resolve_labels(rows, updates, files, [], self.meant, settings, self.clock)

    def _as_exports(
        self, rows: pl.DataFrame, settings: Settings
    ) -> tuple[pl.DataFrame, pl.DataFrame, list[LabelFile]]:
        """Give each loan its first status, and return its later ones as a run would have them."""
        given = self.versions.drop_nulls(c.STATUS)
        dates = {order: _latest(part) for (order,), part in given.group_by(c.ORDER)}
        given = given.with_columns(
            pl.col(c.ORDER).replace_strict(dates, return_dtype=STAMP).alias(c.DATED),
            *[pl.lit(None, STAMP).alias(c.REPORTED)] * (c.REPORTED not in given.columns),
        ).sort(c.DATED, c.ROW)
        dated = pl.col(c.DATED)
        firsts = given.group_by(c.ID).agg(
            pl.first(c.STATUS, c.REPORTED, c.DATED),
            dated.max().alias(c.SEEN),
            dated.filter(dated >= horizon_end(settings)).min().alias(c.PASSED),
        )
        later = given.filter(~pl.col(c.ID).is_first_distinct())
        files = [
            replace(self._as_one_file(order), kind="book", rank=rank, dated=dates[order])
            for rank, order in enumerate(given[c.ORDER].unique(maintain_order=True))
        ]
        rows = rows.update(firsts, on=c.ID, include_nulls=True, maintain_order="left")
        return rows, later.select(c.ID, c.TIME, c.STATUS, c.REPORTED, c.ORDER), files

    def _as_one_file(self, order: int) -> LabelFile:
        return LabelFile(
            number=order,
            run=0,
            order=order,
            rank=order,
            arrived=None,
            dated=self.clock,
            kind="list" if self._lists_positives else "statuses",
            feed=None,
            latest_report=_latest(self.listed),
            latest_event=None,
        )


def _latest(*frames: pl.DataFrame | None) -> datetime | None:
    dates = [
        latest_without_strays(frame[name].drop_nulls())
        for frame in frames
        for name in (c.TIME, c.REPORTED)
        if frame is not None and name in frame.columns
    ]
    return max(filter(None, dates), default=None)
