"""Find the related tables among the files given to `init`, by the key that they share."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from fraudjob import intake
from fraudjob.commands import guess
from fraudjob.commands.init.draft import Draft
from fraudjob.commands.init.given_files import Files, first_look, sort_files
from fraudjob.errors import UsageError
from fraudjob.intake.cells import identifiers, without_point
from fraudjob.intake.formats.detect import open_table, refusing
from fraudjob.intake.lists import status_column
from fraudjob.intake.schema import words
from fraudjob.personal import is_personal
from fraudjob.settings import Settings, Source
from fraudjob.wording import percent, quoted

_LEAST_KEYS = 20
_LEAST_OVERLAP = 0.5  # of the distinct keys on the side that has fewer
_KEY_WORDS = {"id", "uuid", "guid", "key", "ref", "reference", "number", "no", "nr", "code"}
_LIST_WORDS = {"chargeback", "chargebacks", "fraud", "frauds", "label", "labels", "disputes"}
_LIST_WORDS |= {"default", "defaults", "reported", "status", "statuses"}
_START_WORDS = {"approved", "issued", "issue", "created", "opened", "start", "booked", "funded"}
_KNOWN_WORDS = {"loaded", "updated", "modified", "valid", "effective", "snapshot", "known"}


class Link(NamedTuple):
    """A column of the events and a column of another file that hold the same keys."""

    on: str
    key: str
    matched: float  # the share of the events that find a row
    many: bool


class FoundTable(NamedTuple):
    """A related table: files with the same header."""

    files: Files
    link: Link
    rows: pl.DataFrame  # the start of its first file


def split_tables(
    paths: Sequence[Path], source: Source, label: str | None
) -> tuple[Files, list[FoundTable]]:
    """Return the events with their label lists, and the related tables among the other files."""
    given = sort_files(paths, source)
    if not given.lists:
        return given, []
    groups = [given]
    while groups[-1].lists:
        groups.append(sort_files(groups[-1].lists, source))
    looks = [first_look(each.events, Settings(source=source))[0] for each in groups]
    # The events are named first, unless that file is narrow and lists the labels of another.
    first = next((at for at, each in enumerate(groups) if paths[0] in each.events), 0)
    labelled = [at for at, rows in enumerate(looks) if _has_label(rows, label)]
    labelled = labelled or [at for at, rows in enumerate(looks) if at and status_column([rows])]
    main = first if first in labelled or not labelled else labelled[0]
    if main != 0:
        link = _link(groups[main], groups[0], source)
        is_list = link and not link.many and not looks[main][link.on].is_duplicated().any()
        if not link or (is_list and not (main in labelled and guess.guess_amount(looks[main]))):
            main = 0
    tables, lists = [], []
    for at, files in enumerate(groups):
        if at == main:
            continue
        link = _link(groups[main], files, source)
        if link and not _lists_labels(files, link, looks[main], main in labelled, at in labelled):
            tables.append(FoundTable(files, link, looks[at]))
        else:
            lists += files.events
    return replace(groups[main], lists=lists, refused=given.refused), tables


def _has_label(rows: pl.DataFrame, label: str | None) -> bool:
    try:
        return bool(intake.find_name(label, rows.columns) if label else guess.guess_label(rows))
    except UsageError:  # several columns could be the label
        return True


def _lists_labels(
    files: Files, link: Link, events: pl.DataFrame, events_labelled: bool, labelled: bool
) -> bool:
    """Return whether a file that shares a key brings labels, rather than more about the events."""
    if events[link.on].n_unique() < 0.95 * len(events):
        return False
    if events_labelled and guess.names_a_party(link.on):  # such as each customer's earlier loans
        return False
    named = words(" ".join([files.events[0].name, *files.header]))
    if labelled or named & _LIST_WORDS:
        return labelled or link.matched < 0.9 or not events_labelled
    return len(files.header) == 1 or link.matched < 0.5


def _keys(files: Files, source: Source, shared: Sequence[str]) -> dict[str, pl.Series]:
    """Return the columns that could be keys by their names, from all of the files."""
    names = [
        name
        for name in files.header
        if words(name) & _KEY_WORDS or intake.find_name(name, shared) or guess.names_a_party(name)
    ]
    found: dict[str, list[pl.Series]] = {name: [] for name in names}
    for path in files.events:
        with refusing(path.name):
            table = open_table(path, source)
            own = [name for name in names if name in table.names]
            for chunk in table.chunks(own) if own else ():
                for name in own:
                    found[name].append(without_point(identifiers(chunk.cells[name])))
    return {name: pl.concat(parts).drop_nulls() for name, parts in found.items() if parts}


def _link(events: Files, other: Files, source: Source) -> Link | None:
    """Return the pair of columns that share the most keys, with like names before all others."""
    ranked, theirs = [], _keys(other, source, events.header)
    for on, ours in _keys(events, source, other.header).items():
        for key, cells in theirs.items():
            distinct, own = cells.unique(), ours.unique()
            shared = int(own.is_in(distinct.implode()).sum())
            overlap = shared / max(min(len(own), len(distinct)), 1)
            # Row numbers overlap by chance, so "card_id" must not pass for "customer_id".
            alike = words(on) <= words(key) or words(key) <= words(on)
            keyed = bool(words(on) & _KEY_WORDS) or guess.names_a_party(on)
            if shared >= _LEAST_KEYS and overlap >= _LEAST_OVERLAP and alike and keyed:
                matched = int(ours.is_in(distinct.implode()).sum()) / len(ours)
                many = len(cells) > 1.01 * len(distinct)
                telling = len((words(on) & words(key)) - _KEY_WORDS)
                named = bool(words(other.events[0].name.replace("s.", ".")) & words(on))
                merit = telling, named, shared / max(len(own), len(distinct))
                ranked.append((merit, Link(on, key, matched, many)))
    return max(ranked)[1] if ranked else None


def propose_tables(draft: Draft, tables: Sequence[FoundTable]) -> dict[str, list[Path]]:
    """Put the tables in the draft, and return the files to copy to each one's folder."""
    folders: dict[str, list[Path]] = {}
    for files, link, rows in tables:
        stem = files.events[0].name.partition(".")[0]
        name = re.sub(r"\W+", "_", re.sub(r"[\W\d_]+$", "", stem)).strip("_") or "table"
        while f"tables/{name}" in folders:
            name += "_2"
        folders[f"tables/{name}"] = sorted(files.events)
        others = rows.drop(link.key)
        many = bool(rows.n_unique() > 1.01 * rows[link.key].n_unique()) or (
            link.many and len(files.events) == 1
        )
        row_id = guess.guess_id(others) if many else None
        own_lines = link.on == draft.columns.get("id")
        timed = many and draft.columns["time"] and not own_lines
        protected = guess.guess_protected(others)
        table: dict[str, Any] = {
            "source": f"tables/{name}",
            "on": link.on,
            "key": None if link.key == link.on else link.key,
            "rows": "many" if many else "one",
            "time": _time_column(others, name) if timed else None,
            "id": row_id if row_id and others[row_id].is_unique().all() else None,
            "types": guess.guess_types(others),
            "ignore": protected,
        }
        table["types"].pop(table["id"], None)
        draft.tables.append(table)
        if not own_lines and link.on not in draft.columns["entities"]:
            draft.columns["types"].setdefault(link.on, "text")
        when = f'as of "{table["time"]}"' if table["time"] else "all taken as always known"
        barred = f" Protected, so never a feature: {quoted(protected)}." if protected else ""
        draft.messages.append(
            f'Table "{name}": {"many rows" if many else "one row"} for each "{link.on}", {when}; '
            f"{percent(link.matched)} of the events have a match.{barred}"
        )
    return folders


def _time_column(rows: pl.DataFrame, table: str) -> str | None:
    """Return the column that says when a row became known. Raise if several could."""
    dates = [
        each.name for each in rows if each.dtype.is_temporal() and each.count() > 0.95 * len(each)
    ]
    dates = [name for name in dates if not is_personal(name)]
    known = [name for name in dates if words(name) & _KNOWN_WORDS] or dates
    if len(known) < 2:
        return next(iter(known), None)
    if len(started := [name for name in known if words(name) & _START_WORDS]) == 1:
        return started[0]
    raise UsageError(
        f'The time of the table "{table}" could be any of {quoted(known)}. Leave its file out '
        "here, and add it to fraudjob.toml under [[tables]], with its time."
    )
