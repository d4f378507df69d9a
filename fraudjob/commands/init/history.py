"""The given rows with their labels, and which of them a run would train on."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import polars as pl

from fraudjob import columns as c
from fraudjob.commands.init.given_files import FOLLOWED
from fraudjob.kinds import JobKind
from fraudjob.labels.maturity import resolve_labels
from fraudjob.labels.meanings import Meaning
from fraudjob.labels.sources import LabelFile, lists_positives
from fraudjob.settings import Settings
from fraudjob.times import STAMP, latest_without_strays

LISTED = "__listed"  # on a list that has no label column, and so is of positives


@dataclass(frozen=True)
class History:
    """Every row's roles, what the label lists say, and what each label value means."""

    outline: pl.DataFrame  # each id once
    listed: pl.DataFrame | None  # ID, STATUS, REPORTED and LISTED
    meant: dict[str, Meaning]
    kind: JobKind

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
        codes = {
            status: int(each == "positive")
            for status, each in self.meant.items()
            if each in ("positive", "negative")
        }
        status = pl.col(c.STATUS)
        label = status.replace_strict(codes, default=None, return_dtype=pl.Int8)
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
        found = resolve_labels(rows, updates, files, [], self.meant, settings, self.clock)
        return found.rows.filter(pl.col(c.LABEL).is_not_null())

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
