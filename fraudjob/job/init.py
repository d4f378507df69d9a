"""`fraudjob init`: a job's settings from what the user's files show."""

import difflib
import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Any, Literal

import polars as pl
from pydantic import ValidationError

from fraudjob import intake
from fraudjob.columns import ID, LABEL, REPORTED, STATUS, TIME
from fraudjob.errors import UsageError
from fraudjob.findings import Masked
from fraudjob.intake.dates import ELAPSED
from fraudjob.job import init_roles as roles
from fraudjob.job.init_files import (
    CONTENT,
    Files,
    Reading,
    copy_into,
    first_look,
    read_all,
    sort_files,
)
from fraudjob.job.init_labels import (
    LISTED,
    delay_from_rate,
    delay_from_reports,
    label_meanings,
    with_labels,
)
from fraudjob.job.init_toml import render
from fraudjob.model.labels import Meaning, quoted
from fraudjob.model.leaks import screen
from fraudjob.privacy import mask
from fraudjob.settings import FILE_NAME, Settings, Source, format_duration, parse_duration
from fraudjob.summary.base import Record

_AS_FOUND = Source()


class Initialised(Record):
    settings: str  # the file that was written
    assumed: list[Masked]
    next: str

    def __str__(self) -> str:
        lines = [f"Wrote {self.settings}.", *(f"  {line}" for line in self.assumed)]
        return "\n".join([*lines, f"Next: {self.next}"])


@dataclass
class _Draft:
    """The settings so far, and what the user is to be told of them."""

    source: dict[str, Any]
    columns: dict[str, Any] = field(default_factory=dict)
    labels: dict[str, Any] = field(default_factory=dict)
    top: dict[str, Any] = field(default_factory=dict)
    said: list[str] = field(default_factory=list)

    def settings(self) -> Settings:
        labels = {"delay": "0d" if self.columns.get("time") else None} | self.labels
        try:
            return Settings(**self.top, source=self.source, columns=self.columns, labels=labels)
        except ValidationError as error:
            cause = error.errors()[0]["msg"].removeprefix("Value error, ")
            raise UsageError(mask(f"The options do not fit together: {cause}.")) from None


def init_job(
    job_dir: Path,
    files: Sequence[Path],
    *,
    kind: Literal["cards", "loans"] | None = None,
    label: str | None = None,
    positive: Sequence[str] = (),
    time: str | None = None,
    id: str | None = None,
    amount: str | None = None,
    entities: Sequence[str] = (),
    label_delay: str | None = None,
    source: Source = _AS_FOUND,
) -> Initialised:
    """Writes nothing unless it can write it all. A role given as "none" is left unfilled."""
    path = job_dir / FILE_NAME
    if path.exists():
        raise UsageError(f"{path} is there already. Edit it, or name another folder with --job.")
    try:
        delay = None if label_delay is None else parse_duration(label_delay)
    except ValueError as error:
        raise UsageError(f"--label-delay: {error}.") from None

    given = sort_files(files, source)
    draft = _Draft(source.model_dump(exclude_defaults=True), said=list(given.empty))
    rows, schema = first_look(given.events, draft.settings())
    named = {"label": label, "time": time, "id": id, "amount": amount}
    _assign_roles(draft, given, rows, named, entities)
    reading = read_all(given.events, draft.settings(), schema)
    if not id and _ids_clash(reading.outline):
        draft.said.append(f'"{draft.columns.pop("id")}" is no id: other rows use its values again.')
    listed = _read_lists(draft, given.lists, label)
    outline, meant = _labelled(draft, reading, listed, positive)
    share = int((outline[LABEL] == 1).sum()) / len(outline)
    draft.top = {
        "name": " ".join(job_dir.resolve().name.split()) or "fraudjob",
        "kind": kind or roles.guess_kind(given.header, share),
    }
    if draft.top["kind"] == "loans":
        draft.columns["protected"] = roles.guess_protected(rows.columns)
    _describe(draft, reading, given)
    if TIME in outline.columns:
        _propose_delay(draft, outline, delay)
    reasons = _screen(draft, reading, outline, listed, meant)

    text = render(draft.settings(), reasons)
    copy_into(job_dir / "inbox", given.events)
    if given.lists:
        copy_into(job_dir / "labels", given.lists)
    with path.open("x", encoding="utf-8") as file:
        file.write(text)
    elsewhere = "" if job_dir.resolve() == Path.cwd() else f" --job {shlex.quote(str(job_dir))}"
    return Initialised(settings=str(path), assumed=draft.said, next=f"fraudjob run{elsewhere}")


def _find(name: str, header: Sequence[str], option: str) -> str | None:
    for each in header:
        if intake.name_key(each) == intake.name_key(name):
            return each
    if name.lower() in ("", "none"):
        return None
    nearest = difflib.get_close_matches(name, header, n=3, cutoff=0)
    raise UsageError(f'--{option}: there is no column "{name}". The nearest are {quoted(nearest)}.')


def _assign_roles(
    draft: _Draft,
    given: Files,
    rows: pl.DataFrame,
    named: dict[str, str | None],
    entities: Sequence[str],
) -> None:
    columns = draft.columns
    for role, name in named.items():
        only_in_lists = role == "label" and given.lists and name and not _has(given.header, name)
        if name is not None:
            columns[role] = None if only_in_lists else _find(name, given.header, role)
    parties = [found for name in entities if (found := _find(name, given.header, "entity"))]

    def free() -> pl.DataFrame:
        return rows.drop(filter(None, [*columns.values(), *parties]), strict=False)

    guesses = {
        "label": roles.guess_label,
        "id": roles.guess_id,
        "time": roles.guess_time,
        "amount": roles.guess_amount,
    }
    for role, guess in guesses.items():
        if role not in columns:
            columns[role] = guess(free())
    if not columns["label"] and not given.lists:
        raise roles.ask_for_label(rows)
    if columns["time"] and not entities:
        parties = roles.guess_entities(free())
    columns |= {"types": roles.guess_types(free()), "entities": parties}


def _has(header: Sequence[str], name: str) -> bool:
    return intake.name_key(name) in map(intake.name_key, header)


def _ids_clash(outline: pl.DataFrame) -> bool:
    """As when each file numbers its rows from 1."""
    if ID not in outline.columns:
        return False
    return outline.select(ID, CONTENT).n_unique() - outline[ID].n_unique() > 0.02 * len(outline)


def _read_lists(draft: _Draft, paths: Sequence[Path], label: str | None) -> pl.DataFrame | None:
    """Each listed id, hashed as in the outline, with what the lists say of it."""
    if not paths:
        return None
    first = intake.read_whole(paths[0], draft.settings().source)
    if not (key := draft.columns.get("id")) or not _has(first.header, key):
        raise UsageError(
            f"{paths[0].name} has other columns than the rest. If it lists labels, name the "
            "column that it shares with them with --id; if not, leave it out."
        )
    if not draft.columns["label"]:
        found = _find(label, first.header, "label") if label else roles.guess_label(first.rows)
        draft.columns["label"] = found
    time = draft.columns["time"]
    dates = [name for name, each in first.schema.items() if each.type == "date"]
    dates = [name for name in dates if time and not _has([time], name)]
    if len(dates) == 1:
        draft.labels["reported"] = dates[0]
    draft.source["labels"] = "labels"
    draft.said.append(f"Label lists: {quoted(path.name for path in paths)}, matched by id.")
    parts = [
        batch.rows.with_columns(pl.lit(STATUS not in batch.rows.columns).alias(LISTED))
        for path in paths
        for batch in intake.read_rows(path, path.name, draft.settings(), {}, role="labels")
    ]
    blank = pl.DataFrame(schema={STATUS: pl.String, REPORTED: pl.Datetime("us")})
    listed = pl.concat([*parts, blank], how="diagonal").sort(REPORTED, maintain_order=True)
    return listed.select(pl.col(ID).hash(), STATUS, REPORTED, LISTED).unique(ID, keep="last")


def _labelled(
    draft: _Draft, reading: Reading, listed: pl.DataFrame | None, positive: Sequence[str]
) -> tuple[pl.DataFrame, dict[str, Meaning]]:
    meant: dict[str, Meaning] = {}
    if label := draft.columns["label"]:
        counts = Counter[str]()
        for frame in [reading.outline] if listed is None else [reading.outline, listed]:
            counts.update(dict(frame[STATUS].drop_nulls().value_counts().iter_rows()))
        meant = label_meanings(label, counts, positive, whole=listed is None)
        for meaning in ("positive", "negative", "open", "unknown"):
            if values := [status for status in meant if meant[status] == meaning]:
                rows = sum(counts[status] for status in values)
                draft.said.append(f'Label "{label}", {meaning}: {quoted(values)} ({rows:,} rows).')
                draft.labels |= {} if meaning == "unknown" else {meaning: values}
    return with_labels(reading.outline, listed, meant), meant


def _describe(draft: _Draft, reading: Reading, given: Files) -> None:
    columns, schema, files = draft.columns, reading.schema, len(given.events)
    without = {
        "time": "No time column (--time): no split by time, and no entity history.",
        "id": "No id column (--id): a row is known by its file and line.",
        "amount": "No amount column (--amount): there is no expected loss.",
    }
    lines = [
        f"{len(reading.outline):,} rows in {files:,} file{'s' * (files > 1)}, "
        f"taken as {draft.top['kind']} (--kind)."
    ]
    for role, line in without.items():
        lines.append(f'{role.title()}: "{columns[role]}".' if columns.get(role) else line)
    clock = schema.get(columns["time"] or "")
    if clock and clock.format in ELAPSED:
        columns["formats"] = {columns["time"]: clock.format}
        lines.append(
            "The time is read as seconds from some start; formats can say minutes, hours or days."
        )
    orders = {each.order for each in schema.values()} - {None, "ymd"}
    if len(orders) == 1:
        draft.source["date_order"] = order = orders.pop()
        lines.append(f"Dates have the {'day' if order == 'dmy' else 'month'} first.")
    if any(each.decimal == "," for each in schema.values()):
        lines.append("Numbers have a decimal comma.")
    for key, title in (("entities", "Entities"), ("protected", "Protected, so never an input")):
        lines += [f"{title}: {quoted(columns[key])}."] if columns.get(key) else []
    for kind in ("category", "text"):
        names = [name for name, each in columns["types"].items() if each == kind]
        lines += [f"Numbers read as {kind}: {quoted(names)}."] if names else []
    draft.said = [*lines, *draft.said, *reading.notes[:10]]


def _propose_delay(draft: _Draft, outline: pl.DataFrame, delay: timedelta | None) -> None:
    positive = (outline[LABEL] == 1).fill_null(False)
    why = "as given"
    if delay is None and REPORTED in outline.columns:
        delay = delay_from_reports((outline[REPORTED] - outline[TIME]).filter(positive))
        why = "within which 95% of the positives were reported"
    if delay is None:
        delay = delay_from_rate(outline[TIME], positive)
        why = "since the positives thin out over that time at the end"
        if not delay:
            why = (
                "since the positives do not thin out at the end. For a live feed, set it to how "
                "long a label takes (--label-delay), which also lets known labels be features"
            )
    draft.labels["delay"] = delay
    draft.said.append(f"Label delay: {format_duration(delay)}, {why}.")


def _screen(
    draft: _Draft,
    reading: Reading,
    outline: pl.DataFrame,
    listed: pl.DataFrame | None,
    meant: dict[str, Meaning],
) -> dict[str, str]:
    """Sets aside the columns that the leak guard distrusts, and gives the reason for each."""
    settings = draft.settings()
    rows = with_labels(reading.sample.with_columns(pl.col(f"^{ID}$").hash()), listed, meant)
    if TIME in rows.columns:
        mature = pl.col(TIME) <= outline.select(pl.max(TIME) - settings.delay).item()
        rows = rows.sort(TIME, maintain_order=True).with_columns(
            pl.when(mature).then(LABEL).alias(LABEL)
        )
    left = screen(rows, reading.schema, settings) if rows[LABEL].count() else []
    names = {mask(name): name for name in rows.columns}
    reasons = {names[each.column]: each.reason for each in left if each.kind in ("leak", "time")}
    draft.columns["ignore"] = sorted(reasons)
    draft.said += [f'Ignored "{name}": {reasons[name]}.' for name in sorted(reasons)]
    return reasons
