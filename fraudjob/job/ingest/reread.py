"""Keep the stored history in step with the settings, by reading the kept originals again.

New parts are written beside the old, are checked against them, and take over in one transaction.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, NoReturn

import polars as pl

from fraudjob import intake
from fraudjob.columns import ROW, TIME, ColumnType
from fraudjob.errors import UsageError
from fraudjob.findings import Finding, Level
from fraudjob.intake.schema import read_for_tables_and_sql
from fraudjob.job.context import Run
from fraudjob.job.dataset import Dataset, stored_types
from fraudjob.job.ingest.repeats import deduplicate
from fraudjob.job.ingest.staging import (
    FORMAT_SETTINGS,
    Staged,
    latest,
    latest_event,
    stage,
    withhold,
)
from fraudjob.job.ingest.verdicts import read_verdicts
from fraudjob.progress import track
from fraudjob.settings import Settings, Source
from fraudjob.store import lifecycle, parts
from fraudjob.store.ledger import Store
from fraudjob.store.records.files import FileRecord
from fraudjob.store.records.schema import Field, Schema
from fraudjob.times import STAMP
from fraudjob.wording import plural


def follow_settings(run: Run, data: Dataset) -> None:
    """Read the history again if roles or types changed, and retry held files after any change.

    An accepted file keeps the format settings that it was read with, since a feed that changes its
    format does not change its past files.
    """
    store, settings = data.store, data.settings_as_written
    roles = _roles(settings)
    if store.history_settings.get() != roles or store.history_is_stale.get():
        _read_all_again(run, settings, roles)
        data.refresh()
    formats = settings.source.model_dump(mode="json", include=FORMAT_SETTINGS)
    everything = [roles, formats, [settings.source.max_rejected, settings.source.max_unreadable]]
    everything += [[settings.labels.positive, settings.labels.negative, settings.labels.open]]
    everything += ["ever"] * settings.labels.stays_bad
    if store.check_settings.get() != everything:
        with store.transaction():
            for file in store.files.in_state("held", "refused"):
                store.files.save(lifecycle.retry(file))
            store.check_settings.set(everything)


def _roles(settings: Settings) -> dict[str, Any]:
    roles: dict[str, Any] = {
        "columns": settings.columns.model_dump(
            mode="json", exclude={"trust", "incumbent_order"}, exclude_defaults=True
        ),
        "derived": [recipe.columns for recipe in settings.features.derived],
        "reported": settings.labels.reported,
        "timezone": settings.timezone,
    }
    if more := read_for_tables_and_sql(settings):
        roles["also read"] = more
    if settings.labels.days_past_due:
        roles["days past due"] = settings.labels.days_past_due
    if settings.columns.event_log:  # which keeps no status but these
        roles["positive events"] = sorted(settings.labels.positive)
    return roles


def save_counts(store: Store, staged: Staged) -> None:
    """Store what later checks and labels need to know of a file of events."""
    if staged.file.role == "events":
        store.arrivals[staged.file.number] = staged.arrival()
        store.confirmed_rows[staged.file.number] = staged.confirmed


def rebuild(store: Store, settings: Settings, damaged: Sequence[FileRecord]) -> None:
    """Replace the damaged parts of these files by reading their originals again."""
    if store.history_settings.get() != _roles(settings):
        raise UsageError("[columns] has changed since the last run. Put it back, and repair again.")
    for number in (file.number for file in sorted(damaged, key=lambda file: file.place.order)):
        file, history = store.files.get(number), store.files.history()
        earlier = [each for each in history if each.place.order < file.place.order]
        if file.role == "verdicts":
            staged = Staged(read_verdicts(store, settings, file)[0], {}, {})
        else:
            staged = _read_again(store, settings, store.schema.get(), file, earlier)
        if staged.file.contents.accepted < file.contents.accepted:
            _refuse(f"{file.name} gives fewer rows than it did.")
        with store.transaction():
            _take_over(store, staged)


def _read_again(
    store: Store, settings: Settings, schema: Schema, file: FileRecord, earlier: list[FileRecord]
) -> Staged:
    formats = Source.model_validate(file.contents.read_with).model_dump(include=FORMAT_SETTINGS)
    own, folder = settings.replace(source=formats), store.folder
    staged = deduplicate(stage(folder, own, schema, file), earlier, folder, own)
    if staged.refusal:
        _refuse(staged.refusal)
    if (withheld := store.withheld_rows.get(file.number)) and withheld.ranges:
        rows = parts.scan(folder, [staged.file], [ROW]).collect().filter(parts.within(withheld))
        withhold(staged, rows[ROW], folder, own)
    if file.place.stray:
        staged.change(contents={"clock": None})
    if file.role == "events" and staged.file.contents.accepted > file.contents.accepted:
        staged.file = lifecycle.reopen(staged.file)
    return staged


def _take_over(store: Store, staged: Staged) -> None:
    store.seals.add(parts.rows_folder(store.folder, store.files.save(staged.file)))
    save_counts(store, staged)


def _read_all_again(run: Run, settings: Settings, roles: dict[str, Any]) -> None:
    store, before, files = run.store, run.store.history_settings.get(), run.store.files.history()
    gone = {
        f.number for f in files if not (f.original_kept and store.folder.has_original(f.sha256))
    }
    # When only a file has left, the types and forms that it settled still hold for the rest.
    schema = store.schema.get() if files and (gone or before == roles) else {}
    if gone and before != roles:
        _require_originals(before, roles, len(gone))
        schema = _with_set_types(schema, settings)
    read, converted, done, shifted = list[Staged](), [], [], set[str]()
    for file in track(files, "Reading again"):
        if file.number in gone:
            converted.append(_convert(store, schema, settings, file))
            done.append(converted[-1])
            continue
        staged = _read_again(store, settings, schema, file, done)
        schema = schema | staged.schema
        shifted |= _compare(store, settings, file, staged)
        # A discarded file may have set the clock by which this one's labels were dated.
        clock = latest(f.contents.clock for f in files if f.place.order <= file.place.order)
        dates = {"arrived": file.place.arrived, "dated": file.place.dated}
        staged.change(place={key: min(at, clock) for key, at in dates.items() if at and clock})
        read.append(staged)
        done.append(staged.file)
    with store.transaction():
        for staged in read:
            _take_over(store, staged)
        for file in converted:
            store.seals.add(parts.rows_folder(store.folder, store.files.save(file)))
        _redate_verdicts(store)
        if before and before["timezone"] == roles["timezone"]:  # else each model knows its zone
            _retire_models(store, shifted)
        store.schema.set(schema)
        store.history_settings.set(roles)
        store.history_is_stale.set(False)
        if files:
            run.remember(_account(files, done, len(gone)))


def _redate_verdicts(store: Store) -> None:
    """Bring back the dates of verdicts that a file since discarded had pushed ahead."""
    events = store.files.history("events")
    for file in store.files.history("verdicts"):
        last = latest_event(each for each in events if each.place.order < file.place.order)
        if last and file.place.arrived and last < file.place.arrived:
            store.files.save(file.replace(place={"arrived": last}))


def _account(before: Sequence[FileRecord], after: Sequence[FileRecord], gone: int) -> Finding:
    message = (
        f"The stored history was read again from {plural(len(after) - gone, 'kept original')}."
    )
    message += f" {gone:,} more had been removed, so their rows were converted." * bool(gone)
    pairs = (
        (old.contents, new.contents)
        for old, new in zip(before, after, strict=True)
        if old.role == "events"
    )
    lost = sum(max(0, old.accepted - new.accepted) for old, new in pairs)
    level: Level = "attention" if lost else "info"
    if lost:
        message += (
            f" The new settings reject {plural(lost, 'stored row')}, or count them as repeats. "
            "Putting the settings back restores them."
        )
    return Finding(level=level, kind="history_read_again", message=message)


def _refuse(cause: str) -> NoReturn:
    raise UsageError(
        f"The stored history cannot be read again under these settings. {cause} "
        "Nothing was changed; correct the settings, or discard that file."
    )


def _compare(store: Store, settings: Settings, file: FileRecord, staged: Staged) -> set[str]:
    """Refuse a reading that is poorer than the stored one. Return the columns that changed."""
    was, now, allowed = file.contents, staged.file.contents, settings.source
    if now.rejected - was.rejected > allowed.max_rejected * was.rows:
        _refuse(f"{now.rejected:,} rows of {file.name} are rejected.")
    if not was.parts:
        return set()
    # Codes for no value become blank on purpose, as do the placeholder dates that 0.1.0 kept.
    may_blank, moved = {TIME}, set()
    for name, stored in store.schema.get().items():
        field = staged.schema.get(name, stored)
        if field.type == stored.type and (
            field.missing
            or (stored.legacy and field.type == "date" and name not in settings.columns.formats)
        ):
            may_blank.add(name)
    for name in [TIME, *staged.schema]:  # a column at a time, so that a large file fits in memory
        old, new = (parts.read_column(store.folder, each, name) for each in (file, staged.file))
        if name not in old or name not in new:
            continue
        old, new = old.join(new, ROW, "semi").sort(ROW), new.join(old, ROW, "semi").sort(ROW)
        lost = (old[name].is_not_null() & new[name].is_null()).sum()
        if lost > allowed.max_unreadable * old[name].count() and name not in may_blank:
            _refuse(f'{lost:,} values of "{name}" in {file.name} would become blank.')
        if old[name].dtype == new[name].dtype and (old[name] != new[name]).any():
            moved.add((settings.columns.time or name) if name == TIME else name)
    return moved


def _retire_models(store: Store, shifted: set[str]) -> None:
    """Retire the models that learnt from values which are read otherwise now."""
    retired = store.retired_models.get()
    for version in range(1, store.cards.last_number() + 1) if shifted else ():
        if names := sorted(shifted.intersection(store.cards[version].inputs)):
            retired = {version: f'"{names[0]}" is read differently now'} | retired
    store.retired_models.set(retired)


def _require_originals(before: dict[str, Any], now: dict[str, Any], gone: int) -> None:
    """Refuse a new id, time, label or format: stored rows can only take another type."""

    def placing(roles: dict[str, Any]) -> list[Any]:
        keys = ["id", "time", "label", "declined", "formats", "missing", "currency", "rates"]
        named = [roles["columns"].get(key) for key in [*keys, "blank_is_negative", "event_log"]]
        named.append(roles.get("days past due"))
        return [*named, roles["reported"], roles["timezone"], roles.get("positive events")]

    if placing(before) != placing(now):
        raise UsageError(
            "The stored history cannot follow a new id, time, label, format or time zone: "
            f"retention has removed {gone:,} of its originals. Nothing was changed; restore the "
            "settings, or start a new job from the source files."
        )


def _with_set_types(schema: Schema, settings: Settings) -> Schema:
    roles = intake.respell(settings, schema).columns
    wanted: dict[str | None, ColumnType] = dict.fromkeys(roles.entities, "text")
    wanted.update(roles.types.items())
    wanted |= {roles.amount: "number", roles.weight: "number"}
    kept = {name: wanted.get(name, field.type) == field.type for name, field in schema.items()}
    return {
        name: schema[name] if same else Field(type=wanted[name], legacy=schema[name].legacy)
        for name, same in kept.items()
    }


def _convert(store: Store, schema: Schema, settings: Settings, file: FileRecord) -> FileRecord:
    """Give the rows of a file whose original is gone their new types, in a copy of its parts."""
    old, new = (stored_types(each, settings) for each in (store.schema.get(), schema))
    was = parts.dtypes(old, old)
    changed = {n: dtype for n, dtype in parts.dtypes(old, new).items() if dtype != was[n]}
    if not (changed and file.contents.parts):
        return file
    copy = parts.copied(store.folder, file)
    parts.rewrite_rows(store.folder, copy, partial(_retyped, changed, file))
    return copy


def _retyped(dtypes: dict[str, pl.DataType], file: FileRecord, rows: pl.DataFrame) -> pl.DataFrame:
    def cast(cells: pl.Series, dtype: pl.DataType) -> pl.Series:
        text = cells.cast(pl.String).str.replace(r"(\.0| 00:00:00\.0+)$", "")
        if dtype == STAMP:
            return text.str.to_datetime("%Y-%m-%d", time_unit="us", strict=False)
        return text.cast(dtype, strict=False)

    for cells in rows.select(name for name in dtypes if name in rows):
        new = cast(cells, dtypes[cells.name])
        if lost := cast(new, cells.dtype).ne_missing(cells).sum():
            _refuse(
                f"Retention has removed the original of {file.name}, and {lost:,} values of "
                f'"{cells.name}" would be lost for good.'
            )
        rows = rows.with_columns(new)
    return rows
