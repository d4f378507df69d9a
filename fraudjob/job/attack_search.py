"""Search a job's stored rows for attacks. Scoring and the checks on a file both ask here."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import partial

import polars as pl

from fraudjob.columns import TIME
from fraudjob.features.keys import key_part, parts_of
from fraudjob.features.own_columns import offered_columns
from fraudjob.job.dataset import Dataset
from fraudjob.monitor.attacks.feed import Feed
from fraudjob.monitor.attacks.grouping import Group, group_signals
from fraudjob.monitor.attacks.kernels import PAST_DAYS
from fraudjob.monitor.attacks.search import find_signals
from fraudjob.store import parts
from fraudjob.store.records.files import FileRecord

_EPOCH, _SAMPLE_ROWS = datetime(1970, 1, 1), 2000


def search_attacks(data: Dataset, history: Sequence[FileRecord], new: pl.LazyFrame) -> list[Group]:
    """Return the attacks on the days of the `new` rows, which have TIME and are in `history`.

    Days more than PAST_DAYS before the job's clock are left out, so the work is bounded.
    """
    if not (data.settings.finds_attacks and data.clock):
        return []
    since = data.clock - timedelta(PAST_DAYS)
    days = new.filter(pl.col(TIME) >= since).select(pl.col(TIME).dt.epoch("d").unique()).collect()
    if days.is_empty():
        return []
    oldest = since - timedelta(PAST_DAYS + 1)
    feed = _feed(data, [f for f in history if f.contents.start and f.overlaps(oldest)])
    return group_signals(find_signals(feed, days[TIME].to_list()), feed)


def _feed(data: Dataset, files: Sequence[FileRecord]) -> Feed:
    roles, types = data.settings.columns, data.types
    entities = [name for name in roles.entities if name not in roles.barred]
    offered = offered_columns(types, data.settings)
    texts = [*entities, *(name for name in offered if types[name] == "text")]
    largest = max(files, key=lambda file: file.contents.accepted)
    sample = parts.scan(data.store.folder, [largest], texts, types).head(_SAMPLE_ROWS).collect()
    inner = [key for cells in sample for key in parts_of(cells.cast(pl.String))]
    sizes = [
        (file.contents.accepted, (end - start).days + 1)
        for file in files
        if (start := file.contents.start) and (end := file.contents.end)
    ]
    # A day may be one of many in a file, or be spread over many files.
    spread = sum(rows for rows, days in sizes if days == 1) / PAST_DAYS
    return Feed(
        read=partial(_read_days, data, files),
        keys=[*entities, *(key for key in inner if (part := key_part(key)) and part.groups)],
        levels=[name for name in offered if types[name] == "category" and name not in entities],
        entities=entities,
        amount=roles.amount,
        rows_per_day=max(spread, *(rows / days for rows, days in sizes)),
    )


def _read_days(
    data: Dataset, files: Sequence[FileRecord], first: int, last: int, names: Sequence[str]
) -> pl.DataFrame:
    start, end = (_EPOCH + timedelta(day) for day in (first, last + 1))
    within = [file for file in files if file.overlaps(start, end)]
    rows = parts.scan(data.store.folder, within, names, data.types)
    return rows.filter(pl.col(TIME).is_between(start, end, closed="left")).collect()
