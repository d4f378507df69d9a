"""A job's stored history as the files that a backtest delivers to a scratch job, day by day."""

from collections.abc import Mapping
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any

import polars as pl
import tomlkit

from fraudjob.columns import ARRIVED, DECLINED, ID, ORDER, REPORTED, STATUS, TIME
from fraudjob.errors import UsageError
from fraudjob.intake import find_name
from fraudjob.job.context import open_job
from fraudjob.job.dataset import Dataset, stored_types
from fraudjob.job.verdicts.analysts import FOLDER as VERDICTS
from fraudjob.labels.lateness import DAYS, WORDS
from fraudjob.settings import Settings
from fraudjob.store import parts, related_rows
from fraudjob.store.folder import StateFolder
from fraudjob.store.records.related import StoredTable
from fraudjob.times import STAMP, local_time

Feeds = dict[str, pl.DataFrame]  # by the start of their files' path; the user's columns, and _DUE
_ROWS = "inbox/rows"
_DUE = "__due"  # the day on which the replay delivers the row


def replay_days(data: Dataset, start: date, end: date | None) -> list[date]:
    """Return the day before `start`, then the last day of each period."""
    settings, files = data.settings, data.store.files.history()
    first = min(filter(None, (file.contents.start for file in files)), default=None)
    if not (settings.columns.time and settings.labelled and first and data.clock):
        raise UsageError("A backtest needs columns.time, labels, and history stored by a run.")
    began, last = settings.local(first).date(), settings.local(data.clock).date()
    if end and end < start:
        raise UsageError(f"The end (--to), {end}, is before the start (--from), {start}.")
    if not began < start <= last:
        raise UsageError(
            f"The stored history runs from {began} to {last}. Give a start (--from) inside it, "
            "late enough to leave rows for the first model."
        )
    days = pl.date_range(start, min(end or last, last), eager=True)
    if settings.traits.by_vintage:
        days = days.dt.month_end().clip(upper_bound=days[-1]).unique(maintain_order=True)
    return [start - timedelta(days=1), *days]


def scratch_settings(data: Dataset, *, played: bool = False) -> str:
    """Return the same job as TOML, reading typed Parquet, and sending and publishing nothing.

    Models are promoted without sign-off. With `played`, the job reads simulated verdicts.
    """
    dropped: dict[str, Any] = {"scores": {"publish"}, "email": {"host"}}
    dropped["tables"] = {"__all__": {"query", "cursor"}}
    dropped |= dict.fromkeys(
        ["source", "profile", "schedule", "retention", "cluster", "notify"], True
    )
    own = data.settings.model_dump(mode="json", exclude=dropped, exclude_none=True)
    columns, types = own["columns"], stored_types(data.store.schema.get(), data.settings)
    columns |= {"types": types, "formats": {}, "keep": []}
    own["training"]["promote"] = "auto"
    for rule in (rule for rule in own["rules"] if "list" in rule):
        rule["list"] = str(data.store.folder.job_dir / rule["list"])
    stored = data.tables
    in_tables = [n for t in stored.values() for n in (*t.types, *t.stored.columns)]
    columns["ignore"] = [n for n in columns["ignore"] if n in types or find_name(n, in_tables)]
    own["tables"] = [
        each | {"source": "tables"} for each in own["tables"] if each["name"] in stored
    ]
    has_lists = data.settings.source.labels or any(
        f.updates.count for f in data.store.files.history()
    )
    own["source"] = {"settle": "0s"} | ({"labels": "labels"} if has_lists else {})
    if played or data.settings.source.verdicts:
        own["source"]["verdicts"] = VERDICTS
    own["source"]["verdict_words"] = data.settings.source.verdict_words
    return tomlkit.dumps(own | {"profile": {"deep": False}})


def copy_tables(folder: StateFolder, tables: Mapping[str, StoredTable], scratch: Path) -> None:
    """Give the scratch job every version of the related tables, each known from when it came."""
    with open_job(scratch) as (store, _):
        related_rows.copy(folder, tables.values(), store.folder)
        store.related.set({name: each.replace(replayed=True) for name, each in tables.items()})


def feeds_of(data: Dataset, days: list[date]) -> Feeds:
    """Give each row its own day, and each later label the day on which it became known."""
    settings, history, folder = data.settings, data.store.files.history(), data.store.folder
    types = stored_types(data.store.schema.get(), settings)
    rows = parts.scan(folder, history, [ID, TIME, STATUS, REPORTED, DECLINED, *types], types)
    events = rows.with_columns(pl.col(TIME).alias(_DUE)).collect()
    known = pl.max_horizontal(pl.coalesce(REPORTED, pl.col(TIME) + settings.delay), TIME, ARRIVED)
    files = pl.DataFrame(
        [(file.place.order, file.place.arrived, file.contents.listed) for file in history],
        schema={ORDER: pl.Int64, ARRIVED: STAMP, "listed": pl.Boolean},
        orient="row",
    )
    updates = (
        parts.scan_updates(folder, history)
        .drop(TIME)
        .join(events.lazy().select(ID, TIME), on=ID, maintain_order="left")
        .join(files.lazy(), on=ORDER, maintain_order="left")
        .select(ID, STATUS, REPORTED, "listed", known.alias(_DUE))
        .collect()
    )
    feeds = {
        _ROWS: events,
        "labels/list": updates.filter("listed").drop("listed", STATUS),
        "labels/statuses": updates.filter(~pl.col("listed")).drop("listed"),
    }
    return {name: _as_delivered(feed, settings, days) for name, feed in feeds.items()}


def _as_delivered(rows: pl.DataFrame, settings: Settings, days: list[date]) -> pl.DataFrame:
    roles = settings.columns
    due = rows.select(local_time(settings.timezone, _DUE).dt.date()).to_series()
    turn = pl.Series(days).search_sorted(due, side="left")
    rows = rows.with_columns(pl.Series(_DUE, [*days, None]).gather(turn))
    names = {ID: roles.id, TIME: roles.time, STATUS: roles.label, DECLINED: roles.declined}
    names[REPORTED] = settings.labels.reported
    if (late := settings.labels.days_past_due) and STATUS in rows:
        days_late = pl.when(pl.col(STATUS).is_not_null()).then(DAYS.fill_null(0))
        rows = rows.with_columns(days_late.alias(late), WORDS.alias(STATUS))
        names[STATUS] = None if roles.label == late else roles.label
    rows = rows.drop([own for own, name in names.items() if not name], strict=False)
    rows = rows.rename({own: name for own, name in names.items() if name}, strict=False)
    return rows.with_columns(pl.col(pl.Datetime).dt.replace_time_zone("UTC"))


def last_event(feeds: Feeds, day: date, settings: Settings) -> datetime | None:
    """Return the time of the last row that has been delivered by this day, as naive UTC."""
    time = pl.col(settings.columns.time or "").dt.replace_time_zone(None)
    found: datetime | None = feeds[_ROWS].select(time.filter(pl.col(_DUE) <= day).max()).item()
    return found


def deliver(scratch: Path, feeds: Feeds, day: date | None) -> None:
    """Write the files of one day or, with None, the labels that came after the last."""
    for name, feed in feeds.items():
        (path := scratch / f"{name}-{day}.parquet").parent.mkdir(exist_ok=True)
        rows = feed.filter(pl.col(_DUE).eq_missing(day)).drop(_DUE)
        if rows.height and (day or path.parent.name == "labels"):
            rows.write_parquet(path)
