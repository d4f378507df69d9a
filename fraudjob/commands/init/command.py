"""The steps of `init`, in their order."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from fraudjob import intake
from fraudjob.columns import TIME
from fraudjob.commands import guess
from fraudjob.commands.init import overview
from fraudjob.commands.init.cutoff import propose_cutoff
from fraudjob.commands.init.database import Download
from fraudjob.commands.init.draft import Draft
from fraudjob.commands.init.export_forms import keep_notation, one_row_per_payment, propose_forms
from fraudjob.commands.init.given_files import (
    Contents,
    Files,
    copy_into,
    first_look,
    named_column,
    read_all,
)
from fraudjob.commands.init.history import History
from fraudjob.commands.init.labels import propose_meanings, read_lists
from fraudjob.commands.init.related import propose_tables, split_tables
from fraudjob.commands.init.roles import assign_roles, ids_clash, ignore_leaks, one_row_per_id
from fraudjob.commands.init.toml import render
from fraudjob.commands.init.waiting_time import find_status_date, propose_wait
from fraudjob.commands.init_options import NO_OPTIONS, InitOptions
from fraudjob.errors import Question, UsageError
from fraudjob.findings import Masked
from fraudjob.kinds import KindName
from fraudjob.record import Record, Span
from fraudjob.settings import FILE_NAME, FileOptions, Source, format_duration, parse_duration


class Initialised(Record):
    settings: str  # the file that was written
    found: Span
    training: Span  # the rows that the first run trains and tests on
    assumed: list[Masked]
    next: str

    def __str__(self) -> str:
        lines = [f"Wrote {self.settings}.", *(f"  {line}" for line in self.assumed)]
        return "\n".join([*lines, f"Next: {self.next}"])


def init_job(
    job_dir: Path,
    files: Sequence[Path],
    options: InitOptions = NO_OPTIONS,
    source: Source = intake.AS_FOUND,
    *,
    confirm: bool = False,
    download: Download | None = None,
) -> Initialised:
    """Write fraudjob.toml and copy the files in, or write nothing and raise a question.

    With `confirm`, someone is there to answer, so a question that has a default is raised too.
    With `download`, the events are a query's, and `files` are only label lists and tables.
    """
    path = job_dir / FILE_NAME
    if path.exists():
        raise UsageError(f"{path} is there already. Edit it, or name another folder with --job.")
    delay = _duration(options.label_delay, "label_delay")
    horizon = None if options.horizon == "none" else _duration(options.horizon, "horizon")

    pulled = [download.path] if download else []
    given, tables = split_tables([*pulled, *files], source, options.label)
    if pulled and given.events != pulled:
        raise UsageError("Beside a database, give only label lists and related tables.")
    draft = Draft(
        source.model_dump(exclude_unset=True, exclude={"columns"}), messages=list(given.refused)
    )
    draft.overrides = source.columns if isinstance(source, FileOptions) else draft.overrides
    draft.top["name"] = " ".join(job_dir.resolve().name.split()) or "fraudjob"
    rows, schema = first_look(given.events, draft.settings())
    assign_roles(draft, given, rows, options)
    propose_forms(draft, given, rows, options.positive)
    table_folders = propose_tables(draft, tables)
    contents, history = _read_history(draft, given, schema, options)
    keep_notation(draft, contents.schema)
    if history.kind.by_vintage and draft.columns["time"]:
        draft.labels["ever"] = True
    if horizon:
        _keep_horizon(draft, horizon)
    if draft.columns["time"]:
        propose_wait(draft, history, delay, may_add_horizon=not options.horizon, confirm=confirm)
    if history.kind.by_vintage:
        draft.messages.append(history.definition(draft.settings()))
    mature = history.mature(draft.settings())
    reasons = ignore_leaks(draft, contents, history, mature)
    propose_cutoff(draft, history, contents.sample, contents.schema, mature)

    found, training = map(overview.span_of, (history.with_labels(history.outline), mature))
    assumed = [
        *overview.at_a_glance(found, training, history, len(given.events)),
        *overview.encoding_lines(given, contents, draft),
        f"Taken as {draft.top['kind']} (--kind).",
        *overview.role_lines(draft),
        *draft.messages,
        *contents.notes[:10],
    ]
    draft.source |= download.source if download else {}
    text = render(draft.settings(), reasons)
    job_dir.mkdir(parents=True, exist_ok=True)
    folders = {"inbox": [] if download else given.events, "labels": given.lists} | table_folders
    for folder in filter(folders.get, folders):
        copy_into(job_dir / folder, folders[folder])
    with path.open("x", encoding="utf-8") as file:
        file.write(text)
    elsewhere = "" if job_dir.resolve() == Path.cwd() else f" --job {shlex.quote(str(job_dir))}"
    return Initialised(
        settings=str(path),
        found=found,
        training=training,
        assumed=assumed,
        next=f"fraudjob run{elsewhere}",
    )


def _duration(text: str | None, option: str) -> timedelta | None:
    try:
        return None if text is None else parse_duration(text)
    except ValueError as error:
        raise Question(f"--{option.replace('_', '-')}: {error}.", option) from None


def _keep_horizon(draft: Draft, horizon: timedelta) -> None:
    if not draft.columns["time"]:
        raise Question("--horizon counts from each row's time. Name it with --time.", "time")
    draft.labels["horizon"] = horizon
    draft.messages.append(f"Horizon: {format_duration(horizon)}, as given.")


def _read_history(
    draft: Draft, given: Files, schema: intake.Schema, options: InitOptions
) -> tuple[Contents, History]:
    """Read all rows and lists, and settle the labels' meanings, the kind and the status date."""
    if options.reported and not given.lists:
        _date_labels(draft, named_column(options.reported, given.header, "reported"))
    contents = one_row_per_payment(draft, read_all(given.events, draft.settings(), schema))
    if not options.id and ids_clash(contents.outline):
        draft.messages.append(
            f'"{draft.columns.pop("id")}" is no id: other rows use its values again.'
        )
    listed = read_lists(draft, given.lists, options)
    outline = one_row_per_id(contents.outline, draft)
    meant = propose_meanings(draft, contents.outline, outline, listed, options)
    outcomes = [draft.columns["label"] or "", *meant, *(path.stem for path in given.lists)]
    draft.top["kind"] = options.kind or draft.top.get("kind") or _kind(given, outcomes, contents)
    history = History(outline, contents.outline, listed, meant, draft.settings())
    undated = draft.columns["time"] and not (options.reported or "reported" in draft.labels)
    dated = None
    if undated and not given.lists:
        # Several exports show when each status began. In one, the status's own date says more.
        several = draft.export_date and len(contents.outline) > 2 * len(outline)
        sample = contents.sample.drop(filter(None, [draft.export_date]))
        dated = (None if several else find_status_date(history, sample)) or draft.export_date
    if dated:
        _date_labels(draft, dated)
        contents = read_all(given.events, draft.settings(), contents.schema)
        history = replace(
            history, outline=one_row_per_id(contents.outline, draft), versions=contents.outline
        )
    return contents, history


def _date_labels(draft: Draft, column: str | None) -> None:
    if column:
        draft.labels["reported"] = column
        draft.messages.append(f'Status date: "{column}" (--reported).')


def _kind(given: Files, outcomes: Sequence[str], contents: Contents) -> KindName:
    rows = contents.outline
    timed = TIME in rows.columns and rows[TIME].dt.time().n_unique() > 2
    if kind := guess.guess_kind(given.header, outcomes, timed=timed):
        return kind
    raise Question(
        "Neither the columns' names nor the label say what these rows are. Pass --kind cards for "
        "fraud in payments, orders or sign-ups, or --kind loans for credit risk.",
        "kind",
    )
