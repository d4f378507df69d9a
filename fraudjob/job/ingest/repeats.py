"""Rows that the job has already. The first version of an id stands; later ones bring labels."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from fraudjob import intake
from fraudjob.columns import ID, LINE, ORDER, REPORTED, ROW, STATUS, TIME
from fraudjob.job.dataset import stored_types
from fraudjob.job.ingest.staging import Staged, drop_rows
from fraudjob.labels.lateness import WORDS
from fraudjob.settings import Settings
from fraudjob.store import parts
from fraudjob.store.folder import StateFolder
from fraudjob.store.records.files import FileRecord

History = Sequence[FileRecord]
_VERSION = [ROW, ID, TIME, STATUS, REPORTED]
_HASH = pl.col(ID).hash()  # only ever compared within one process
_SIZE = pl.col(ID).str.len_bytes()
_ID_ENDS = {  # shorter ids come first, as in a counter
    "least": pl.col(ID).filter(_SIZE.min() == _SIZE).min(),
    "greatest": pl.col(ID).filter(_SIZE.max() == _SIZE).max(),
}


class FileIds(NamedTuple):
    """What is known of a staged file's ids before it is checked."""

    ends: tuple[str, str]  # the least and the greatest
    shared_with: set[int]  # the files, with its own, that have one of them which comes again


def look_up_ids(
    group: Sequence[Staged], history: History, folder: StateFolder
) -> dict[int, FileIds]:
    """Look up the ids of several small files at once, in the history and in each other."""
    files = [each.file for each in group if not each.refusal]
    own = parts.scan(folder, files, [ROW, ID]).select(ID, file=parts.FILE_NUMBER).collect()
    ends = {n: (a, b) for n, a, b in own.group_by("file").agg(**_ID_ENDS).iter_rows()}
    span = own.select(**_ID_ENDS).row(0) if own.height else None
    near = [f for f in history if f.role == "events" and ids_overlap(f.contents.ids, span)]
    stored = parts.scan(folder, near, [ROW, ID]).filter(pl.col(ID).is_in(own[ID].implode()))
    every = pl.concat([own, parts.collect_few(stored.select(ID, file=parts.FILE_NUMBER))])
    repeated = every.filter(pl.col(ID).is_duplicated())
    shared = defaultdict[int, set[int]](set)
    for numbers in repeated.group_by(ID).agg(pl.col("file").unique().sort())["file"].unique():
        together = set(numbers)
        for number in together:
            shared[number] |= together
    return {number: FileIds(each, shared[number]) for number, each in ends.items()}


def deduplicate(
    staged: Staged,
    history: History,
    folder: StateFolder,
    settings: Settings,
    ids: FileIds | None = None,
) -> Staged:
    """Take repeats and conflicts out of the staged parts, and keep the labels that they bring.

    Afterwards rows = accepted + repeated + rejected.
    """
    if staged.refusal:
        return staged
    if ids and not ids.shared_with and staged.file.role == "events":
        staged.change(contents={"ids": ids.ends})
    elif settings.columns.id:
        _match_ids(staged, history, folder, settings, ids)
    if settings.columns.id and staged.file.role == "events":
        _count_awaited(staged, history, folder)
    contents, rejected = staged.file.contents, staged.rejects.height
    accepted = contents.rows - contents.repeated - rejected
    staged.change(contents={"rejected": rejected, "accepted": accepted})
    return staged


def _match_ids(
    staged: Staged, history: History, folder: StateFolder, settings: Settings, ids: FileIds | None
) -> None:
    own = parts.scan(folder, [staged.file], _VERSION)
    hashes = np.sort(own.select(_HASH).collect(engine="streaming").to_series().to_numpy())
    ends = ids.ends if ids else None
    if not ends and len(hashes):
        ends = own.select(**_ID_ENDS).collect().row(0)
    staged.change(contents={"ids": ends})
    sharing = [file for file in history if file.number in ids.shared_with] if ids else history
    near = [f for f in sharing if f.role == "events" and ids_overlap(f.contents.ids, ends)]
    stored = parts.scan(folder, near, _VERSION)
    known = parts.collect_few(
        stored.filter(_HASH.is_in(pl.Series(hashes).implode())) if near else stored
    )
    if staged.file.role == "labels":
        _match_labels(staged, own.collect(), known, history, folder)
        return
    twice = pl.Series(ID, hashes[1:][hashes[1:] == hashes[:-1]])
    if len(suspects := pl.concat([twice, known.select(_HASH).to_series()])):
        again = parts.collect_few(own.filter(_HASH.is_in(suspects.implode())))
        _remove_repeats(staged, pl.concat([known, again]), history, folder, settings)


def ids_overlap(one: tuple[str, str] | None, other: tuple[str, str] | None) -> bool:
    """Return whether two files' ranges of ids meet."""
    if not one or not other:
        return False
    (a, b), (c, d) = ([(len(end.encode()), end) for end in ends] for ends in (one, other))
    return a <= d and c <= b


def _remove_repeats(
    staged: Staged,
    versions: pl.DataFrame,
    history: History,
    folder: StateFolder,
    settings: Settings,
) -> None:
    if event_log := settings.columns.event_log:  # a log may list its newest events first
        is_new = pl.col(ROW) // parts.LINES_PER_FILE == staged.file.number
        versions = versions.sort(is_new, TIME, maintain_order=True)
    firsts = versions.unique(ID, keep="first", maintain_order=True)
    later = versions.filter(~pl.col(ID).is_first_distinct()).join(
        firsts.select(ID, first_time=TIME, first_row=ROW, first_file=parts.FILE_NUMBER),
        on=ID,
        maintain_order="left",
    )
    if event_log:  # a later event can only make its payment positive
        later = later.with_columns(
            pl.col("first_time").alias(TIME), pl.col(STATUS).replace("0", None)
        )
    same = pl.col(TIME).eq_missing(pl.col("first_time"))
    if not event_log:
        _count_changes(staged, later.filter(same), history, folder, settings)
    drop_rows(staged, later[ROW], folder, settings)
    conflicts = later.filter(~same).select(
        line=pl.col(ROW) % parts.LINES_PER_FILE,
        column=pl.lit(settings.columns.id),
        cause=pl.lit("this id came before with another time"),
    )
    staged.rejects = pl.concat([staged.rejects, conflicts]).sort("line")
    staged.change(contents={"repeated": later.height - conflicts.height})
    # A file that was held brings no news of rows that came in a newer one meanwhile.
    newer = [file.number for file in history if file.place.rank > staged.file.place.rank]
    news = later.filter(same, pl.col(STATUS).is_not_null(), ~pl.col("first_file").is_in(newer))
    _keep_updates(staged, news, firsts, history, folder)
    staged.confirmed = parts.to_ranges(news["first_row"])


def _count_changes(
    staged: Staged, repeats: pl.DataFrame, history: History, folder: StateFolder, settings: Settings
) -> None:
    """Count the repeats whose cells differ from those of their first version."""
    types, numbers = stored_types(staged.schema, settings), set(repeats["first_file"].unique())
    if not (names := [name for name in staged.header if name in types]):
        return
    old = [file for file in [*history, staged.file] if file.number in numbers]
    pairs = parts.scan(folder, [staged.file], [ROW, *names], types).join(
        repeats.lazy().select(ROW, __first="first_row"), ROW
    )
    first = parts.scan(folder, old, [ROW, *names], types).select(pl.all().name.prefix("__was:"))
    # A column that the first version's file did not have reads as blank, and is no change.
    differs = {
        name: (was := pl.col(f"__was:{name}")).ne_missing(pl.col(name)) & was.is_not_null().any()
        for name in names
    }
    both = pairs.join(first, left_on="__first", right_on=f"__was:{ROW}").select(**differs)
    counts = both.select(pl.all().sum(), pl.any_horizontal(pl.all()).sum().alias(ROW)).collect()
    staged.changed_rows = counts[ROW].item()
    staged.changed = {name: counts[name].item() for name in names if counts[name].item()}


def _count_awaited(staged: Staged, history: History, folder: StateFolder) -> None:
    """Count the earlier labels that were waiting for this file's rows."""
    if not (lists := [file for file in history if file.updates.unmatched]):
        return
    early = parts.scan_updates(folder, lists)
    if len(awaited := early.filter(pl.col(TIME).is_null()).select(ID).collect()):
        new = parts.scan(folder, [staged.file], [ID]).filter(
            pl.col(ID).is_in(awaited[ID].implode())
        )
        staged.change(updates={"resolved": awaited.join(parts.collect_few(new), ID, "semi").height})


def _match_labels(
    staged: Staged, labels: pl.DataFrame, known: pl.DataFrame, history: History, folder: StateFolder
) -> None:
    given = labels if staged.file.contents.listed else labels.drop_nulls(STATUS)
    given = given.drop(TIME).join(known.select(ID, TIME), ID, "left", maintain_order="left")
    updates = _keep_updates(staged, given, known.clear(), history, folder)
    parts.remove_rows(folder, staged.file)
    staged.change(
        contents={"parts": 0, "repeated": labels.height - updates.height},
        updates={"unmatched": updates.join(known, ID, "anti").height},
    )


def _keep_updates(
    staged: Staged, given: pl.DataFrame, firsts: pl.DataFrame, history: History, folder: StateFolder
) -> pl.DataFrame:
    """Store the labels that changed, so that a daily export of the whole book does not pile up."""
    names = [ID, TIME, STATUS, REPORTED]
    feed = sorted((f for f in history if f.role == staged.file.role), key=lambda f: f.place.rank)
    earlier = parts.scan_updates(folder, feed).filter(pl.col(ID).is_in(given[ID].implode()))
    before = pl.concat([firsts.select(names), parts.collect_few(earlier.select(names))])
    versions = pl.concat([before, given.select(names)]).with_row_index(LINE).sort(ID, LINE)
    same = {name: pl.col(name).eq_missing(pl.col(name).shift()) for name in (ID, STATUS, REPORTED)}
    fresh, order = pl.col(LINE) >= before.height, pl.lit(staged.file.place.order, pl.Int64)
    changed = versions.filter(fresh, ~pl.all_horizontal(same.values()))
    updates = changed.sort(LINE).select(*names, order.alias(ORDER))
    again = versions.with_columns(was=WORDS.shift(), now=WORDS, same=same[STATUS])
    again = again.filter(fresh, same[ID])
    staged.relabelled = again.group_by("was", "now").len().rows()
    moved = again.select((pl.col("was").is_not_null() & ~pl.col("same")).sum()).item()
    if updates.height:
        parts.write_updates(folder, staged.file, updates)
    staged.change(updates={"count": updates.height, "end": updates[TIME].max(), "changed": moved})
    return updates


def lookalikes(staged: Staged, history: History, folder: StateFolder) -> tuple[pl.Series, float]:
    """Return the ROW of rows that equal an earlier file's cell for cell, in a job with no id.

    Also return the share of the file's rows that equal another of its own, as a measure of chance.
    """
    file, types = staged.file, intake.types_of(staged.schema)
    if not (near := [f for f in history if f.overlaps(file.contents.start, file.contents.end)]):
        return pl.Series(dtype=pl.Int64), 0.0
    names = [TIME, *(name for name in staged.header if name in types)]
    cells = pl.struct(pl.exclude(ROW)).hash().alias(ID)
    own, stored = (
        parts.scan(folder, files, [ROW, *names], types).select(ROW, cells)
        for files in ([file], near)
    )
    rows = own.with_columns(copy=pl.col(ROW).rank().over(ID)).collect()
    earlier = stored.filter(pl.col(ID).is_in(rows[ID].implode())).group_by(ID).len()
    found = rows.join(parts.collect_few(earlier), ID).filter(pl.col("copy") <= pl.col("len"))
    return found[ROW], 1 - rows[ID].n_unique() / max(len(rows), 1)
