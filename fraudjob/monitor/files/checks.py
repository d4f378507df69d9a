"""The checks on a file before it is scored, and the choice between a hold and a warning."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import median

import polars as pl

from fraudjob.findings import Finding, FindingKind, Level, command_on, worst_first
from fraudjob.intake import find_name, first_reject
from fraudjob.monitor.files.values import Fault, column_faults
from fraudjob.monitor.files.volume import completes_a_cut_file, volume_findings
from fraudjob.settings import Settings
from fraudjob.store.records.monitoring import Arrival
from fraudjob.wording import listed, percent, plural

# A file is held when its damaged columns together carry this share of the model's importance.
HOLD_IMPORTANCE = 0.05
_MOST_FAULTS: dict[Level, int] = {"held": 8, "attention": 5, "info": 1}
_SHORT_BOOK = 0.8  # of the rows of the export before
_HELD = (
    "the file is held. Send a corrected file (the hold then lapses) or discard it; release it only "
    "if it is right."
)


def check_file(
    arrival: Arrival,
    usual: Sequence[Arrival],
    column_importance: Mapping[str, float] | None,
    settings: Settings,
) -> list[Finding]:
    """Return the findings on one file, causes first. One of level "held" holds it.

    `usual` has the accepted files, oldest first. `column_importance` has each source column's
    share of the champion's importance, and is None before the first model.
    """
    volume = list(volume_findings(arrival, usual)) if arrival.tally.rows else []
    flood = any(finding.kind == "many_rows" for finding in volume)
    findings = [
        *_column_findings(arrival, usual, column_importance, settings, _HELD, flood=flood),
        *_repeats(arrival, usual, settings),
        *volume,
        *_new_columns(arrival, usual, settings),
    ]
    return worst_first(findings)


def check_alone(
    arrival: Arrival, column_importance: Mapping[str, float], settings: Settings
) -> list[Finding]:
    """Check rows that are scored apart from the feed, for missing and unreadable columns only."""
    needed = Arrival(name="", header=list(column_importance), rows=0)
    arrival = arrival.replace(tally={"rows": arrival.rows})
    return list(
        _column_findings(arrival, [needed], column_importance, settings, "it is not scored.")
    )


def check_rejects(
    arrival: Arrival, rejects: pl.DataFrame, path: str, settings: Settings, cut_short: bool = False
) -> Finding:
    """Report a file's rejected rows, which are listed in `path`. Too many hold the file."""
    allowed, share = settings.source.max_rejected, arrival.rejected / arrival.rows
    level: Level = "attention" if cut_short or share > 0.001 else "info"
    message = (
        f"{arrival.name}: {arrival.rejected:,} of {arrival.rows:,} rows were rejected (first on "
        f"{first_reject(rejects)}). They are listed in {path}."
    )
    if share > allowed and not arrival.released:
        level = "held"
        message += (
            f" That is more than source.max_rejected ({allowed:.0%}) allows. Send a corrected file "
            "or discard it; release it to take the other rows."
        )
    return _finding(arrival, level, "rejected_rows", message)


def check_changes(
    arrival: Arrival,
    rows: int,
    usual: Sequence[Arrival],
    column_importance: Mapping[str, float] | None,
) -> Iterator[Finding]:
    """Report the `rows` whose id is known and whose cells differ from the version that stands."""
    if rows:
        names = sorted(arrival.changed, key=lambda name: -arrival.changed[name])
        # A balance changes in every export. That is news once, and only if a model may use it.
        news = set(names) - {name for file in usual for name in file.changed}
        used = news if column_importance is None else news & column_importance.keys()
        message = (
            f"{arrival.name} brings {plural(rows, 'known id')} with other values in "
            f"{listed(names)}. The first version stands; to replace it, discard its file."
        )
        yield _finding(arrival, "attention" if used else "info", "changed_rows", message)


def _faults(arrival: Arrival, usual: Sequence[Arrival], settings: Settings) -> Iterator[Fault]:
    roles = settings.columns
    unchecked = {roles.label, settings.labels.reported, *roles.ignore}
    if roles.label not in arrival.header or roles.label == settings.labels.days_past_due:
        unchecked.add(settings.labels.days_past_due)  # new applications have none
    header = set(arrival.header)
    for name in usual[-1].header if usual and arrival.tally.rows else ():
        if name not in header and name not in unchecked:
            yield Fault("missing_column", name, f'"{name}" is missing.', True)
    spoilt = set()
    for name, (count, line) in arrival.unreadable.items():
        if count and name not in roles.ignore:
            share = count / max(arrival.rows, count)
            # Once a person has accepted such cells, about as many again are no news.
            before = [file.unreadable.get(name, (0, 0))[0] / max(file.rows, 1) for file in usual]
            bad = share > settings.source.max_unreadable + 1.25 * sum(before[-1:])
            seen = (
                f'"{name}" cannot be read in {count:,} of {arrival.rows:,} rows (first on line '
                f"{line}), which count as blank; source.max_unreadable allows "
                f"{percent(settings.source.max_unreadable)}."
            )
            yield Fault("unreadable", name, seen, damaging=bad, minor=not bad)
            spoilt |= {name} if bad else set()
    for name in arrival.tally.columns:
        if name in header and name not in spoilt:
            yield from column_faults(name, arrival, usual, is_amount=name == roles.amount)


def _column_findings(
    arrival: Arrival,
    usual: Sequence[Arrival],
    column_importance: Mapping[str, float] | None,
    settings: Settings,
    consequence: str,
    *,
    flood: bool = False,
) -> Iterator[Finding]:
    roles = settings.columns
    # Before the first model, any other column may prove to be a counter or a leak, and those
    # change for reasons of their own.
    named = [name for name in (roles.amount, *roles.entities) if name]
    shares = dict.fromkeys(named, 1.0) if column_importance is None else column_importance
    faults = sorted(_faults(arrival, usual, settings), key=lambda f: -shares.get(f.column, 0))
    damaged = {f.column for f in faults if f.damaging and not (flood and f.crowd)}
    together = sum(shares.get(name, 0) for name in damaged)
    needed = {roles.amount, roles.weight, roles.declined, roles.label, *roles.entities}
    needed |= {*roles.keep, *roles.segments, *roles.protected, roles.incumbent}
    needed.add(settings.labels.days_past_due)
    in_rules = [name for rule in settings.rules for name in rule.names]
    needed |= {fault.column for fault in faults if find_name(fault.column, in_rules)}
    findings = []
    for fault in faults:
        share = shares.get(fault.column, 0)
        level: Level = "attention"
        weight = f"It carries {percent(share)} of the model's importance"
        if column_importance is None:
            weight = "A model would learn from it"
        elif not share:
            weight = "The model does not use it"
        advice = "Ask the sender whether the change is meant."
        # A job without labels never gets a model, and its columns still need watching.
        unproven = column_importance is None and (
            fault.kind == "unreadable" or not settings.labelled
        )
        if together >= HOLD_IMPORTANCE and share and fault.damaging and fault.column in damaged:
            if share < HOLD_IMPORTANCE:
                weight += f", and the damaged columns together {percent(together)}"
            level, advice = "held", f"{weight}, so {consequence}"
        elif fault.minor or not (share or fault.column in needed or unproven):
            level, advice = "info", "" if share or column_importance is None else f"{weight}."
        elif fault.damaging and fault.column in damaged and column_importance is not None:
            advice = f"{weight}, so this does not hold the file. {advice}"
        message = f"In {arrival.name}, {fault.seen} {advice}".strip()
        findings.append(_finding(arrival, level, fault.kind, message, fault.column))
    for level, most in _MOST_FAULTS.items():
        found = [finding for finding in findings if finding.level == level]
        shown = found if len(found) <= most + 1 else found[:most]
        yield from shown
        if rest := found[len(shown) :]:
            names = listed(dict.fromkeys(finding.column or "" for finding in rest), most=8)
            message = f"{arrival.name} also differs from the usual in {names}."
            yield _finding(arrival, level, "more_columns", message)


def _finding(
    arrival: Arrival, level: Level, kind: FindingKind, message: str, column: str | None = None
) -> Finding:
    release = command_on("release", arrival.name)
    return Finding(
        level=level,
        kind=kind,
        message=message,
        column=column,
        file=arrival.name,
        command=release if level == "held" else None,
    )


def _repeats(arrival: Arrival, usual: Sequence[Arrival], settings: Settings) -> Iterator[Finding]:
    share = arrival.repeated / max(arrival.rows, 1)
    seen = f"{arrival.name} has repeated rows: {arrival.repeated:,} of {arrival.rows:,}"
    before = [file.repeated / file.rows for file in usual[-10:] if file.rows]
    alike = [earlier >= share / 2 for earlier in before]
    # A snapshot carries the whole book again, which the first one had no chance to show.
    snapshot = len(usual) == 1 and arrival.repeated >= usual[0].tally.rows / 2
    habit = sum(alike) >= 2 or any(alike[-1:]) or (snapshot and arrival.tally.rows > 0)
    # Known rows that bring new labels are a book that was exported again, as it should be.
    habit |= arrival.relabelled > 0 and arrival.relabelled >= arrival.repeated / 1000
    habit |= completes_a_cut_file(arrival, usual)  # the sender was asked for just that
    if share >= 0.01 and not habit and settings.columns.id and not settings.columns.event_log:
        advice = "Each is scored only once. Ask the sender why they came twice."
        if not arrival.tally.rows:
            advice = "Only their labels can change. If new rows were due, ask for the right file."
        message = f"{seen}, against a usual {percent(median(before or [0]))}. {advice}"
        # The first file has no usual, and a book that lists a loan twice may always do so.
        level: Level = "attention" if usual or share >= 0.05 else "info"
        yield _finding(arrival, level, "repeated_rows", message)
    elif share > 0.5 and not arrival.tally.rows and arrival.rows < _SHORT_BOOK * usual[-1].rows:
        # With no new row there is no period, so the checks on volume see nothing.
        message = (
            f"{arrival.name} looks cut short: it repeats {plural(arrival.rows, 'row')} and brings "
            f"no new one, where the last file had {usual[-1].rows:,}. Ask for the whole file."
        )
        yield _finding(arrival, "attention", "cut_short", message)


def _new_columns(
    arrival: Arrival, usual: Sequence[Arrival], settings: Settings
) -> Iterator[Finding]:
    known = {name for file in usual for name in file.header}
    known |= {settings.columns.label or "", *settings.columns.ignore}
    if usual and (new := [name for name in arrival.header if name not in known]):
        message = (
            f"{arrival.name} has {plural(len(new), 'new column')}: {listed(new)}. "
            "Add any that a model must never use to columns.ignore."
        )
        yield _finding(arrival, "info", "new_columns", message, new[0])
