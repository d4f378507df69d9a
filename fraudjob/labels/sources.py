"""What each source of labels is: a list of positives, whose silence says "good", or statuses."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from fnmatch import fnmatch
from typing import Literal

from fraudjob.kinds import JobKind
from fraudjob.labels.meanings import Meaning
from fraudjob.settings import Settings
from fraudjob.store.records.files import FileRecord, FileState

UNREAD: tuple[FileState, ...] = ("held", "crashed", "refused")
_LEAST_FILES = 3  # of one pattern of names, to be a feed of its own
_MOST_REVERSALS = 0.1
_LEAST_CHANGES = 12  # where so many are due, none is no chance


@dataclass(frozen=True)
class LabelFile:
    """A file that brought labels for rows of other files, or that should have."""

    number: int  # in the order of arrival and, within one run, of names
    run: int
    order: int
    rank: int  # the order of first reading, which differs from `order` for a file that was held
    arrived: datetime | None  # its labels were not known before this
    dated: datetime | None  # ranks its undated labels against dated ones
    kind: Literal["list", "statuses", "book", "unread"]
    feed: str | None  # the pattern of its name, if no row is good until this feed has reached it
    latest_report: datetime | None
    latest_event: datetime | None


def lists_positives(counts: Counter[Meaning], kind: JobKind) -> bool:
    """Return whether label files with these rows list positives, with some reversals."""
    # A loan book's updates may start with defaults too, but then many of the rest are still open.
    few_open = not kind.by_vintage or counts["open"] <= counts.total() / 10
    return few_open and counts["positive"] > (counts.total() - counts["open"]) / 2


def feed_of(name: str) -> str:
    """Return the pattern that the names of one feed's files share.

    >>> feed_of("visa/chargebacks-2026-03-04.csv")
    'visa/chargebacks-*.csv'
    """
    return re.sub(r"\d+(?:[-_./: T]\d+)*", "*", name)


def days_in_names(names: Iterable[str]) -> dict[str, set[date]]:
    """Return, for each feed, the dates that its files are named after.

    >>> days_in_names(["cb_20260304.csv", "notes.csv"])
    {'cb_*.csv': {datetime.date(2026, 3, 4)}}
    """
    found = defaultdict[str, set[date]](set)
    for name in names:
        if named := re.search(r"(?<!\d)((?:19|20)\d\d)[-_./]?(\d\d)[-_./]?(\d\d)", name):
            with suppress(ValueError):
                day = date(*map(int, named.groups()))
                found[feed_of(name)].add(day)
    return dict(found)


def label_files(
    files: Sequence[FileRecord], meanings: Mapping[str, Meaning], settings: Settings
) -> list[LabelFile]:
    """Describe the accepted files that brought labels for other rows, and unread label files."""
    read = sorted((f for f in files if f.role == "labels" and f.in_history), key=lambda f: f.number)
    lists = _lists(read, meanings, settings.traits)
    needed = {
        f.number: name
        for name, own in lists.items()
        if _is_needed(name, lists, settings)
        for f in own
    }
    listing = {file.number for own in lists.values() for file in own}

    def kind(file: FileRecord) -> Literal["list", "statuses", "book", "unread"]:
        if not file.in_history or file.role == "events":
            return "book" if file.in_history else "unread"
        return "list" if file.number in listing else "statuses"

    return [
        LabelFile(
            **file.place.model_dump(include={"run", "order", "rank", "arrived", "dated"}),
            number=file.number,
            kind=kind(file),
            feed=needed.get(file.number),
            latest_report=file.contents.clock if file.role == "labels" else None,
            latest_event=file.updates.end,
        )
        for file in sorted(files, key=lambda file: file.number)
        if file.role == "labels" or (file.in_history and file.updates.count)
    ]


def frozen_exports(
    files: Sequence[FileRecord], meanings: Mapping[str, Meaning]
) -> list[FileRecord]:
    """Return the exports of a loan book in which no status has changed, though many should have.

    Their statuses are stale, and no evidence that a loan is still open.
    """
    found, since, daily = [], None, 0.0
    for file in sorted(files, key=lambda file: file.place.rank):
        statuses, dated = file.contents.statuses, file.place.dated
        still_open = sum(rows for status, rows in statuses.items() if meanings[status] == "open")
        if file.role != "events" or not dated or still_open < file.contents.rows / 10:
            continue
        days = (dated - (since or file.contents.start or dated)).days
        due = min(daily * days, still_open / 2)
        if file.updates.changed == 0 and file.contents.repeated > still_open / 2:
            found += [file] * (due >= _LEAST_CHANGES)
            continue
        # The first export shows the pace by the loans that have ended so far.
        changes = file.updates.changed if since else sum(statuses.values()) - still_open
        since, daily = dated, (changes or 0) / max(days, 28)
    return found


def _lists(
    files: Sequence[FileRecord], meanings: Mapping[str, Meaning], kind: JobKind
) -> dict[str, list[FileRecord]]:
    """Return the lists of positives by feed. Files that make no feed of their own are under ""."""
    sizes, feeds = Counter(feed_of(file.name) for file in files), defaultdict(list)
    for file in files:
        name = feed_of(file.name)
        feeds[name if sizes[name] >= _LEAST_FILES else "", file.contents.listed].append(file)
    counts = {key: Counter[Meaning]() for key in feeds}
    for key, own in feeds.items():
        for file in own:
            counts[key]["positive"] += file.contents.rows * file.contents.listed
            for status, rows in file.contents.statuses.items():
                counts[key][meanings[status]] += rows
    mostly = [key for key in feeds if key[1] or lists_positives(counts[key], kind)]
    # Analysts' verdicts can be mostly positive too. They say nothing of the rows that nobody saw,
    # so beside a feed that has next to no negatives, one that has many is no list.
    pure = [k for k in mostly if counts[k]["negative"] <= _MOST_REVERSALS * counts[k].total()]
    if sum(len(feeds[key]) for key in pure) < 2:  # one file is an extract, and no feed
        pure = mostly
    found = defaultdict[str, list[FileRecord]](list)
    for key in pure:
        # A file of reversals alone says nothing of how far the positives have been listed.
        only = ({meanings[status] for status in file.contents.statuses} for file in feeds[key])
        found[key[0]] += [f for f, has in zip(feeds[key], only, strict=True) if has != {"negative"}]
    return {name: own for name, own in found.items() if own}


def _is_needed(name: str, lists: Mapping[str, list[FileRecord]], settings: Settings) -> bool:
    """Return whether a feed still runs: no other has taken over, and it is not in labels.ended."""
    last = lists[name][-1]
    ended = any(fnmatch(last.name, pattern) for pattern in settings.labels.ended)
    dated = last.contents.clock or last.updates.end or datetime.max
    successors = (
        other[0].contents.listed == last.contents.listed
        and other[0].place.run >= last.place.run
        and (other[0].contents.clock or other[0].updates.end or datetime.min) > dated
        for other in lists.values()
    )
    return bool(name) and not ended and not any(successors)
