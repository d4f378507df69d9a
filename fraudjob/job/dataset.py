"""A job's stored rows with their labels and scores, loaded only as far back as is needed."""

from calendar import monthrange
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time, timedelta

import numpy as np
import polars as pl

from fraudjob import columns as c
from fraudjob import intake
from fraudjob.errors import StateDamaged, UsageError
from fraudjob.features.related.table import Tables
from fraudjob.job.context import wall_clock
from fraudjob.job.label_reader import LabelReader
from fraudjob.job.tables.loading import load_tables, lost_table_column
from fraudjob.kinds import JobKind
from fraudjob.labels.definition import definition_of_bad
from fraudjob.labels.maturity import Labelled
from fraudjob.labels.meanings import Meaning, meanings
from fraudjob.labels.thinning import in_sample, row_weight
from fraudjob.levels import LevelNamer
from fraudjob.model.model import Model
from fraudjob.settings import Settings
from fraudjob.store import models, parts
from fraudjob.store.ledger import Store
from fraudjob.store.records.files import FileRecord
from fraudjob.store.records.schema import Schema
from fraudjob.store.seals import broken
from fraudjob.times import STAMP

_RECENT = timedelta(days=90)
_ANY_ROW = pl.col(c.ROW).is_not_null()


def stored_types(schema: Schema, settings: Settings) -> dict[str, c.ColumnType]:
    """Return the types of the columns that are stored under their own names."""
    renamed = (settings.columns.time, settings.labels.reported)
    return {name: column.type for name, column in schema.items() if name not in renamed}


class Dataset:
    """What the steps of a run read. Whatever one of them loads is kept for the others."""

    def __init__(
        self,
        store: Store,
        settings: Settings,
        as_of: date | None = None,
        *,
        known_to: datetime | None = None,
    ) -> None:
        """`known_to` is the clock of the whole history, where the store has a replayed part."""
        self.store, self.settings_as_written, self.known_to = store, settings, known_to
        self.as_of = settings.utc(datetime.combine(as_of, time.max)) if as_of else None
        if as_of and as_of > settings.local(wall_clock()).date():
            raise UsageError(f"--as-of {as_of} lies in the future. Give today or an earlier day.")
        self._models: dict[int, Model] = {}
        self.refresh()

    def refresh(self) -> None:
        """Forget what was loaded, after a change to the history."""
        self._labelled: tuple[datetime | None, Labelled] | None = None
        self.settings = intake.respell(self.settings_as_written, self.store.schema.get())

    @property
    def clock(self) -> datetime | None:
        """The time by which rows mature: the latest event or label date, as naive UTC.

        `as_of` can set it back, but forward only to the end of the data's last day or month: the
        mere passing of time is no evidence that a row is good.
        """
        return self.clock_with(None)

    def clock_with(self, more: datetime | None) -> datetime | None:
        """Return what the clock will be once a file that reaches to `more` is in."""
        own = max(filter(None, [self.store.files.clock(), self.known_to, more]), default=None)
        if not (own and self.as_of):
            return own or self.as_of
        day = self.settings.local(own).date()
        if self.settings.traits.by_vintage:
            day = day.replace(day=monthrange(day.year, day.month)[1])
        return min(self.as_of, self.settings.utc(datetime.combine(day, time.max)))

    @property
    def types(self) -> dict[str, c.ColumnType]:
        numbers = filter(None, [self.settings.columns.amount, self.settings.columns.weight])
        return {**dict.fromkeys(numbers, "number"), **intake.types_of(self.store.schema.get())}

    @property
    def tables(self) -> Tables:
        """The related tables, whose rows are read only when a feature asks."""
        return load_tables(self.store, self.settings)

    @property
    def namer(self) -> LevelNamer:
        """What decides which levels of these rows a report may name."""
        return LevelNamer.of(self.store.schema.get(), self.settings.columns.entities)

    @property
    def recent_start(self) -> datetime | None:
        """How far back a run looks at labels when it does not train."""
        return self.clock and self.clock - self.settings.maturity - _RECENT

    def model(self, version: int) -> Model:
        """Return a stored model."""
        if version not in self._models:
            folder, sealed = self.store.folder.model(version), self.store.seals.all()
            for path, problem in broken(folder, sealed.get(folder, {}), checksums=True):
                if path.suffix == ".json":
                    raise StateDamaged(f"state/models/v{version}/{path.name} {problem}.")
            self._models[version] = Model(*models.load(self.store.folder, version))
        return self._models[version]

    def champion(self) -> Model | None:
        """Return the model in use, unless it is retired or no longer fits the settings."""
        version = self.store.champion.get()
        return self.model(version) if version and not self.why_unusable(version) else None

    def waiting(self) -> int | None:
        """Return the version that awaits sign-off, unless it could no longer score."""
        version = self.store.waiting.get()
        return version if version and not self.why_unusable(version) else None

    def usable_model(self, version: int) -> Model:
        """Return a stored model, or raise if it cannot score the rows as they are read now."""
        if why := self.why_unusable(version):
            raise UsageError(f"v{version} cannot score: {why}. `fraudjob train` makes a new model.")
        return self.model(version)

    def why_unusable(self, version: int) -> str | None:
        """Return why a stored model cannot score the rows as they are read now, if it cannot."""
        if retired := self.store.retired_models.get().get(version):
            return retired
        spec, types, roles = self.model(version).spec, self.types, self.settings.columns
        barred = {*roles.ignore, *roles.protected}
        changed = [
            name for name, was in spec.types.items() if types.get(name) != was or name in barred
        ]
        if spec.settings.time and spec.settings.timezone != self.settings.timezone:
            return f"it was trained in the time zone {spec.settings.timezone}"
        if spec.settings.time and spec.settings.time != roles.time:
            changed.append(spec.settings.time)
        changed += filter(None, [lost_table_column(spec, self.tables, self.settings)])
        return f'it needs "{changed[0]}", whose role or type has changed since' if changed else None

    def meanings(self, *more: FileRecord) -> dict[str, Meaning]:
        """Return what each label value in the history, and in these files, means."""
        return meanings(_status_counts([*self.store.files.history(), *more]), self.settings.labels)

    @property
    def definition(self) -> str:
        """Which rows count as positive and which as negative, in words."""
        history = self.store.files.history()
        listed = any(file.contents.listed for file in history)
        return definition_of_bad(self.settings, _status_counts(history), listed=listed)

    def labelled(self, since: datetime | None = None) -> Labelled:
        """Return the labels and role columns of the rows from `since` on, and of some before.

        Of a long history it holds a sample; see labels/thinning.py.
        """
        if self._labelled and (self._labelled[0] or datetime.min) <= (since or datetime.min):
            return self._labelled[1]
        if since is not None:
            # A little earlier, so that the first day or vintage that is asked for is whole.
            margin = timedelta(days=31 if self.settings.traits.by_vintage else 1)
            since = min(since, self.recent_start or since) - margin
        self._labelled = since, self.label_reader().load(self.store, since)
        return self._labelled[1]

    def label_reader(self, delay: timedelta | None = None) -> LabelReader:
        """Return what labels the stored rows: by the job's own label delay, or by a model's."""
        settings = self.settings
        if delay not in (None, settings.labels.delay):
            settings = settings.replace(labels={"delay": delay})
        return LabelReader(self.store.folder, settings, self.clock, self.types, self.meanings())

    def every_row(
        self,
        known: Labelled,
        files: Sequence[FileRecord],
        names: Sequence[str] = (),
        keep: pl.Expr = _ANY_ROW,
    ) -> Iterator[pl.DataFrame]:
        """Yield in batches the files' rows that `keep` selects, even those that `known` lacks.

        They have ROW, TIME, LABEL, SETTLED and `names`. There is at least one batch.
        """
        if known.every == 1:
            theirs = parts.FILE_NUMBER.is_in([file.number for file in files])
            yield self.widen(known.rows.filter(theirs), names).filter(keep)
            return
        yield self.widen(known.rows.clear(), names)
        yield from self.label_reader(known.delay).each_batch(known, files, names, keep)

    def widen(self, rows: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
        """Return the same rows in the same order, with more of their stored columns."""
        if not (missing := [name for name in columns if name not in rows.columns]):
            return rows
        numbers = set(rows.select(parts.FILE_NUMBER.unique()).to_series())
        files = [file for file in self.store.files.history() if file.number in numbers]
        stored = parts.scan(self.store.folder, files, [c.ROW, *missing], self.types)
        wanted = stored.filter(pl.col(c.ROW).is_in(rows[c.ROW].implode()))
        return rows.join(parts.collect_few(wanted), c.ROW, "left", maintain_order="left")

    def labelled_after(self, delay: timedelta | None, since: datetime | None) -> Labelled:
        """Return `labelled(since)` as a model knows it that was trained with this label delay."""
        if delay in (None, self.settings.labels.delay):
            return self.labelled(since)
        return self.label_reader(delay).load(self.store, None)

    def issued(self, since: datetime | None = None) -> pl.DataFrame:
        """Return scores as they were issued, with labels, on rows later than their model's own."""
        files = [f for f in self.store.files.history() if f.outputs.scorings and f.overlaps(since)]
        versions = {scoring.model for file in files for scoring in file.outputs.scorings}
        ends = {version: self.store.cards[version].trained_to for version in versions}
        trained_to = pl.col(c.MODEL).replace_strict(ends, default=None, return_dtype=STAMP)
        later, roles = (pl.col(c.TIME) > trained_to).fill_null(True), self.settings.columns
        known, scan = self.labelled(since), parts.scan_scores(self.store.folder, files)
        rows, scores = known.rows, scan.collect() if known.every == 1 else None
        if scores is None:
            rows, scores = self._with_all_flagged(known, files, scan)
        rows = rows.drop(c.SETTLED, c.DECLINED, c.ID, strict=False)
        if roles.weight or known.every > 1:
            rows = rows.with_columns(row_weight(rows, roles.weight))
        rows = rows.filter(pl.col(c.TIME) >= since) if since and roles.time else rows
        # Both sides are nearly in order, so a search costs a fraction of a join's time and memory.
        scores = scores if scores[c.ROW].is_sorted() else scores.sort(c.ROW)
        at = np.searchsorted(scores[c.ROW].to_numpy(), rows[c.ROW].to_numpy())
        found = scores[at.clip(max=len(scores) - 1)] if len(scores) else scores.clear(rows.height)
        rows = rows.hstack(found.drop(c.ROW)).filter(rows[c.ROW] == found[c.ROW], later)
        rows = with_own_decisions(rows, self.settings.traits)
        return rows if roles.time else rows.drop(c.TIME)

    def _with_all_flagged(
        self, known: Labelled, files: Sequence[FileRecord], scan: pl.LazyFrame
    ) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Return a thinned history's rows with every flagged one among them, and their scores."""
        marks = pl.selectors.by_name(c.FLAG, c.ALERT, c.SHADOW_FLAG, require_all=False)
        marked = pl.any_horizontal(marks).fill_null(False)
        named = pl.col(c.ROW).is_in(known.named[c.ROW].implode())
        scores = parts.collect_few(scan.filter(marked | named | in_sample(known.every)))
        flagged = pl.col(c.ROW).is_in(scores.filter(marked)[c.ROW].implode())
        reader, one = self.label_reader(), pl.lit(1, pl.Int64).alias(c.STANDS_FOR)
        batches = reader.each_batch(known, files, reader.role_columns, flagged)
        rows = [known.rows.filter(~flagged), *(batch.with_columns(one) for batch in batches)]
        return pl.concat(rows, how="diagonal"), scores


def with_own_decisions(scores: pl.DataFrame, kind: JobKind) -> pl.DataFrame:
    """Fill in ALERT and REVIEWED of stored scores. Where no rule had a say, they follow FLAG."""
    own = {c.ALERT: pl.col(c.FLAG), c.REVIEWED: pl.col(c.FLAG) & (kind.on_alert == "review")}
    return scores.with_columns(
        (pl.coalesce(name, flag) if name in scores else flag).alias(name)
        for name, flag in own.items()
    )


def _status_counts(files: Sequence[FileRecord]) -> Counter[str]:
    return sum((Counter(file.contents.statuses) for file in files), Counter[str]())
