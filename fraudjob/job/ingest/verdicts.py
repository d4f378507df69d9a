"""Take in a file of analysts' verdicts: read it, find its rows, and store what it says."""

import re
from collections.abc import Iterator
from datetime import datetime

import polars as pl

from fraudjob.columns import ID, LINE, QUEUED_ROW, STATUS, TIME, VERDICT
from fraudjob.errors import is_file_fault
from fraudjob.findings import Finding
from fraudjob.intake.table import first_reject
from fraudjob.intake.writing import table_writer
from fraudjob.job.context import Run
from fraudjob.job.ingest.holds import hold_finding
from fraudjob.job.ingest.staging import latest_event, refusal_of, require_original
from fraudjob.job.verdicts.loading import with_meaning
from fraudjob.job.verdicts.matching import match_rows
from fraudjob.job.verdicts.reading import ANSWER, SOURCE_ROW, read_answers
from fraudjob.settings import Settings
from fraudjob.store import lifecycle, parts
from fraudjob.store.ledger import Store
from fraudjob.store.records.files import Contents, FileRecord
from fraudjob.wording import plural

_MOST_WORDS, _MOST_LINES = 5, 3  # in a finding
_ONE_WORD = re.compile(r"[^\W\d_]{1,20}|[0-9?!+-]")


def take_verdicts(run: Run, settings: Settings, file: FileRecord) -> None:
    """Accept a new verdict file, or refuse it. Rows that cannot be used keep no others out."""
    store = run.store
    require_original(store.folder, file)
    file = file.replace(place={"run": file.place.run or run.record.number})
    try:
        file, rows, rejects = read_verdicts(store, settings, file)
    except Exception as error:
        if not is_file_fault(error):
            raise
        finding = hold_finding(file, "refused", refusal_of(file, error), "discard")
        store.files.save(lifecycle.hold(file, [finding], "refused"))
        return
    path = run.output_for(file, "rejects", "csv") if rejects.height else None
    if path:
        with table_writer(run.job_dir / path, settings.scores.group) as write:
            write(rejects)
    file = file.replace(outputs={"rejects": path}, place={"arrived": _known_after(store, rows)})
    accept_verdicts(store, file, list(_findings(file, rows, rejects, settings)))


def accept_verdicts(store: Store, file: FileRecord, findings: list[Finding]) -> None:
    """Put a verdict file whose rows have been written into the ledger."""
    with store.transaction():
        store.seals.add(parts.rows_folder(store.folder, file))
        place = {"order": store.files.next_order()}
        store.files.save(lifecycle.accept(file, findings, place=place))


def read_verdicts(
    store: Store, settings: Settings, file: FileRecord
) -> tuple[FileRecord, pl.DataFrame, pl.DataFrame]:
    """Read a verdict file into a new part. Return its unsaved record, its rows and its rejects."""
    with store.folder.reading_original(file.sha256) as path:
        answers, malformed = read_answers(path, file.name, settings)
    rows = match_rows(answers, store.folder, store.files.history("events"))
    meant = with_meaning(rows.drop_nulls(QUEUED_ROW), settings)
    torn = meant.filter(pl.col(VERDICT).n_unique().over(QUEUED_ROW) > 1)[LINE]
    cause = pl.when(pl.col(LINE).is_in(torn.implode())).then(
        pl.lit("another line gives this row another verdict")
    )
    rows = rows.with_columns(cause=cause.otherwise("cause"))
    unused = rows.drop_nulls("cause").select(
        line=LINE, column=pl.lit(settings.columns.id or SOURCE_ROW), cause="cause"
    )
    rejects = pl.concat([malformed, unused]).sort("line")
    kept = rows.filter(pl.col("cause").is_null()).select(LINE, QUEUED_ROW, ID, TIME, STATUS)
    kept = kept.unique([QUEUED_ROW, STATUS], keep="first", maintain_order=True)
    count = answers.height + malformed.height
    contents = Contents(
        folder=parts.new_folder_name(file),
        parts=1,
        rows=count,
        accepted=kept.height,
        repeated=count - kept.height - rejects.height,
        rejected=rejects.height,
        **kept.select(start=pl.min(TIME), end=pl.max(TIME)).row(0, named=True),
    )
    parts.write_rows(store.folder, file := file.replace(contents=contents), 0, kept)
    return file, kept, rejects


def _known_after(store: Store, rows: pl.DataFrame) -> datetime | None:
    """Return the time of the last event that was, or must be, scored without these verdicts.

    That covers the files of the reviewed rows themselves, even where they came in the same run.
    """
    own = set((rows[QUEUED_ROW] // parts.LINES_PER_FILE).unique())
    return latest_event(
        file
        for file in store.files.history("events")
        if file.state == "done" or file.number in own or not store.champion.get()
    )


def _findings(
    file: FileRecord, rows: pl.DataFrame, rejects: pl.DataFrame, settings: Settings
) -> Iterator[Finding]:
    if rejects.height:
        message = (
            f"{file.name}: {rejects.height:,} of {plural(file.contents.rows, 'verdict')} cannot be "
            f"used; the first is on {first_reject(rejects)}. All are listed in "
            f"{file.outputs.rejects}. Correct them, and save the file again."
        )
        yield Finding(level="attention", kind="unmatched_verdicts", message=message, file=file.name)
    if (unknown := rows.join(with_meaning(rows, settings), LINE, "anti")).height:
        count = plural(unknown.height, "verdict is", "verdicts are")
        message = (
            f'{file.name}, column "{ANSWER}": {count} not understood, and left out: '
            f"{_unknown_words(unknown)}. Write fraud, genuine or unsure, or give a word's meaning "
            "in source.verdict_words."
        )
        yield Finding(level="attention", kind="unknown_verdict", message=message, file=file.name)
    if not file.contents.rows:
        message = f'{file.name} has no verdict yet: its column "{ANSWER}" is empty.'
        yield Finding(level="info", kind="no_verdicts", message=message, file=file.name)


def _unknown_words(rows: pl.DataFrame) -> str:
    """List unknown verdicts with their lines, such as '"fruad" (line 4)'.

    Only single words are quoted, and only if there are few: a note may name the customer.
    """
    words = rows.sort(LINE).group_by(STATUS, maintain_order=True).agg(LINE).rows()
    few, said = len(words) <= _MOST_WORDS, []
    for word, lines in words[:_MOST_WORDS]:
        shown = f'"{word}"' if few and _ONE_WORD.fullmatch(word) else "other text"
        places = ", ".join(map(str, lines[:_MOST_LINES])) + " and more" * (len(lines) > _MOST_LINES)
        said.append(f"{shown} (line{'s' * (len(lines) > 1)} {places})")
    return ", ".join(said) + " and more" * (not few)
