"""Read the stored rows with their labels: all of them or, of a long history, a sample."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import polars as pl

from fraudjob import columns as c
from fraudjob.job.verdicts.loading import load_verdicts
from fraudjob.labels.definition import horizon_end
from fraudjob.labels.maturity import Labelled, label_like, resolve_labels
from fraudjob.labels.meanings import Meaning, status_value
from fraudjob.labels.sources import UNREAD, frozen_exports, label_files
from fraudjob.labels.thinning import in_sample
from fraudjob.settings import Settings
from fraudjob.store import parts
from fraudjob.store.folder import StateFolder
from fraudjob.store.ledger import Store
from fraudjob.store.records.files import FileRecord
from fraudjob.times import STAMP

MOST_ROWS = 4_000_000  # that are held in memory whole
_RAW = [c.ROW, c.TIME, c.STATUS, c.REPORTED, c.DECLINED]


@dataclass(frozen=True)
class LabelReader:
    """Labels stored rows as of a `clock`."""

    folder: StateFolder
    settings: Settings
    clock: datetime | None
    types: parts.Types
    meanings: Mapping[str, Meaning]

    @property
    def role_columns(self) -> list[str]:
        """The user's columns that come with the labels."""
        roles = self.settings.columns
        single = filter(None, [roles.amount, roles.weight, roles.incumbent])
        return [*single, *roles.entities, *roles.segments, *roles.protected]

    def load(self, store: Store, since: datetime | None) -> Labelled:
        """Return the rows from `since` on, with their labels and role columns."""
        settings, history = self.settings, store.files.history()
        since = since if settings.columns.time else None
        files = [file for file in history if file.contents.parts and file.overlaps(since)]
        bringing = (
            file
            for file in history
            if file.updates.unmatched or not (since and (file.updates.end or since) < since)
        )
        updates = parts.scan_updates(self.folder, bringing).collect()
        verdicts, every = load_verdicts(store, settings, since, files), self._thinning(files)
        names = [*_RAW, *[c.ID] * bool(updates.height), *self.role_columns]
        rows = parts.scan(self.folder, files, names, self.types)
        rows = rows.filter(pl.col(c.TIME) >= since) if since else rows
        if every > 1:
            rows = self._thinned(rows, every, updates, verdicts)
        rows = _with_places(rows, files)
        if settings.labels.horizon or settings.traits.by_vintage:
            rows = self._with_exports(store, rows, history)
        unread = store.files.in_state("new", *UNREAD)
        sources = label_files([*history, *unread], self.meanings, settings)
        loaded, came = rows.collect(), store.files.names("labels")
        if verdicts is not None:
            arrived = (pl.col(c.ARRIVED) <= pl.lit(self.clock, STAMP)).fill_null(True)
            verdicts = verdicts.filter(arrived).join(loaded, c.ROW, "semi", maintain_order="left")
        known = resolve_labels(
            loaded, updates, sources, came, self.meanings, settings, self.clock, verdicts
        )
        return replace(known, every=every)

    def each_batch(
        self, known: Labelled, files: Sequence[FileRecord], names: Sequence[str], keep: pl.Expr
    ) -> Iterator[pl.DataFrame]:
        """Yield all of the files' rows that `keep` selects, with the labels that `known` implies.

        They have ROW, TIME, ORDER, LABEL, SETTLED and `names`. This is for a thinned `known`.
        """
        for batch in self.scan_in_batches(files, names):
            yield self.label(known, files, batch.filter(keep))

    def scan_in_batches(
        self, files: Sequence[FileRecord], names: Sequence[str]
    ) -> Iterator[pl.LazyFrame]:
        """Scan these columns of the files' rows, and those that `label` needs."""
        return parts.scan_in_batches(self.folder, files, [*_RAW, *names], self.types)

    def label(
        self, known: Labelled, files: Sequence[FileRecord], rows: pl.LazyFrame
    ) -> pl.DataFrame:
        """Collect scanned rows of these files, with the labels that a thinned `known` implies."""
        placed = parts.collect_few(_with_places(rows, files))
        return label_like(known, placed, self.meanings, self.settings, self.clock)

    def _thinning(self, files: Sequence[FileRecord]) -> int:
        """Return for how many plain rows one is kept. Loans are followed one by one."""
        settings = self.settings
        if settings.labels.horizon or settings.traits.by_vintage or not settings.columns.time:
            return 1
        most = max(MOST_ROWS, 2 * settings.training.max_rows)
        return max(1, math.ceil(sum(file.contents.accepted for file in files) / most))

    def _thinned(
        self, rows: pl.LazyFrame, every: int, updates: pl.DataFrame, verdicts: pl.DataFrame | None
    ) -> pl.LazyFrame:
        status = status_value(self.meanings, self.settings.labels)
        named = (pl.col(c.STATUS).is_not_null() & (status == 1)).fill_null(False)
        if updates.height:
            named |= pl.col(c.ID).is_in(updates[c.ID].implode())
        if verdicts is not None:
            named |= pl.col(c.ROW).is_in(verdicts[c.ROW].implode())
        count = pl.when(named).then(1).otherwise(every).cast(pl.Int64).alias(c.STANDS_FOR)
        kept = rows.with_columns(count).filter((pl.col(c.STANDS_FOR) == 1) | in_sample(every))
        return parts.collect_few(kept).lazy()

    def _with_exports(
        self, store: Store, rows: pl.LazyFrame, history: Sequence[FileRecord]
    ) -> pl.LazyFrame:
        """Add DATED, SEEN and PASSED, from the files of events that gave each row a status."""
        books = [file for file in history if file.role == "events" and file.contents.statuses]
        own = _of_file({file.number: file.place.dated for file in history}, STAMP)
        seen: list[pl.Expr] = [pl.when(pl.col(c.STATUS).is_not_null()).then(own)]
        frozen, labels = frozen_exports(history, self.meanings), self.settings.labels
        for file in (file for file in books if file.contents.repeated and file not in frozen):
            # Format 1 did not record which rows a book repeated, and took it for all of them.
            ranges = store.confirmed_rows.get(file.number)
            given = parts.within(ranges) if ranges else pl.col(c.ORDER) < file.place.order
            seen.append(pl.when(given).then(pl.lit(file.place.dated, STAMP)))
        if frozen:  # its new loans must not make the whole book look fresh
            stale = parts.FILE_NUMBER.is_in([file.number for file in frozen])
            seen[0] = pl.when(~stale).then(seen[0])
        passed: pl.Expr = pl.lit(None, STAMP)
        if labels.horizon and labels.stays_bad:
            passed = pl.min_horizontal(
                pl.when(each >= pl.col(c.PASSED)).then(each) for each in seen
            )
            rows = rows.with_columns(horizon_end(self.settings).alias(c.PASSED))
        return rows.with_columns(
            own.alias(c.DATED), pl.max_horizontal(seen).alias(c.SEEN), passed.alias(c.PASSED)
        )


def _with_places(rows: pl.LazyFrame, files: Sequence[FileRecord]) -> pl.LazyFrame:
    """Add the ORDER and ARRIVED of each row's file."""
    order = _of_file({file.number: file.place.order for file in files}, pl.Int64())
    arrived = _of_file({file.number: file.place.arrived for file in files}, STAMP)
    return rows.with_columns(order.alias(c.ORDER), arrived.alias(c.ARRIVED))


def _of_file(values: Mapping[int, object], dtype: pl.DataType) -> pl.Expr:
    """Give each row the value for its file's number."""
    table = [values.get(number) for number in range(max(values, default=0) + 1)]
    return pl.lit(pl.Series(table, dtype=dtype)).gather(parts.FILE_NUMBER)
