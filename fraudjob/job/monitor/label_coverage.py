"""How far the labels reach, and what the reader should know about them."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from itertools import pairwise

import polars as pl

from fraudjob.columns import LABEL, TIME, UNDATED
from fraudjob.errors import did_you_mean
from fraudjob.findings import Finding, Level
from fraudjob.job.dataset import Dataset
from fraudjob.labels.loan_history import CLOSED_SHARE
from fraudjob.labels.maturity import Labelled
from fraudjob.labels.sources import feed_of, frozen_exports
from fraudjob.labels.thinning import row_count, stands_for
from fraudjob.privacy import nameable
from fraudjob.record import Span
from fraudjob.store.records.runs import LabelCoverage
from fraudjob.wording import day, percent, period, plural, quoted

_STILL_NEWS = timedelta(days=7)


def review_labels(data: Dataset) -> list[Finding]:
    """Return findings on labels and on absent columns, and store the coverage for `status`."""
    history = data.store.files.history()
    findings = list(_absent_columns(data))
    if not (data.settings.labelled and history):
        return findings
    known, local = data.labelled(data.recent_start), data.settings.local
    start, end, mature, positives = known.rows.select(
        start=pl.min(TIME),
        end=pl.max(TIME),
        mature=(stands_for(known.rows) * pl.col(LABEL).is_not_null()).sum(),
        positives=pl.col(LABEL).cast(pl.Int64).sum(),
    ).row(0)
    coverage = LabelCoverage(
        span=Span(
            start=local(start), end=local(end), rows=row_count(known.rows), positives=positives
        ),
        mature=mature,
        mature_to=local(known.mature_to),
        unknown=known.unknown,
        indeterminate=known.indeterminate,
        definition=data.definition,
        unmatched=sum(file.updates.unmatched - file.updates.resolved for file in history),
    )
    data.store.label_coverage.set(coverage)
    return [
        *findings,
        *_statuses(data),
        *(list(_frozen_book(data)) or _late_sources(data, known)),
        *_gaps(data, known),
        *_unseen_past(data, known),
        *_unknowns(data, known, coverage),
    ]


def _absent_columns(data: Dataset) -> Iterator[Finding]:
    """Report names that no file has: a misspelt `ignore` lets in the column that it should bar."""
    files = data.store.files.history("events")
    roles, seen = data.settings.columns, set[str]()
    seen.update(n for table in data.tables.values() for n in (*table.types, *table.stored.columns))
    named = {"amount": [roles.amount], "weight": [roles.weight], "declined": [roles.declined]}
    named |= {"label": [None if data.settings.source.labels else roles.label]}
    for role in ("entities", "features", "ignore", "trust", "segments", "protected", "types"):
        named[role] = list(getattr(roles, role) or ())
    wanted = [(role, name) for role, names in named.items() for name in names if name]
    for file in files[:1] + files[:0:-1]:
        if all(name in seen for _, name in wanted):
            return
        seen.update(data.store.arrivals[file.number].header)
    for role, name in wanted if files else ():
        if name not in seen:
            hint = did_you_mean(name, seen - {name for _, name in wanted})
            message = f'columns.{role} names "{name}", which no file has.{hint}'
            level: Level = "info" if role == "ignore" and not hint else "attention"
            yield Finding(level=level, kind="absent_column", column=name, message=message)


def _statuses(data: Dataset) -> Iterator[Finding]:
    found, history = data.meanings(), data.store.files.history()
    if unknown := [status for status, meaning in found.items() if meaning == "unknown"]:
        counts = {
            each: sum(file.contents.statuses.get(each, 0) for file in history) for each in unknown
        }
        count, named = sum(counts.values()), quoted(nameable(counts))
        fresh = any(
            not file.reported and file.contents.statuses.keys() & unknown for file in history
        )
        yield Finding(
            level="attention" if fresh else "info",
            kind="unknown_status",
            column=data.settings.columns.label,
            message=f"{count:,} labels have a value that the job does not know: {named}. "
            "Their rows stay unlabelled until you list each value under positive, negative, "
            "open or indeterminate in [labels].",
        )


def _gaps(data: Dataset, known: Labelled) -> Iterator[Finding]:
    mature_to = known.mature_to
    for first, last in known.lost_periods[-5:]:
        days = f"{first} to {last}" if first < last else first
        fresh = mature_to is not None and last >= (mature_to - _STILL_NEWS).date()
        yield Finding(
            level="attention" if fresh else "info",
            kind="labels_missing",
            message=f"Labels seem to be missing for {days}, with next to no "
            "positives. Those rows stay unknown, and are neither trained on nor measured. If a "
            "label file was lost, have it sent again.",
        )
    for first, last in known.reach.lost_reports[-5:] if known.reach else ():
        message = (
            f"A list of positives seems to be missing: none has come for {period(first, last)}. "
            "The rows that it could name stay unknown. Have it sent, even if it is empty."
        )
        fresh = mature_to is not None and last >= mature_to.date()
        yield Finding(
            level="attention" if fresh else "info", kind="labels_missing", message=message
        )
    for file in data.store.files.in_state("refused"):
        if file.role == "labels" and file.reported:
            message = (
                f"The label file {file.name} is still unread, so the rows that it could name stay "
                "unknown. Have it sent again under that name, or discard it if it lists nothing."
            )
            yield Finding(level="attention", kind="labels_unread", message=message, file=file.name)


def _late_sources(data: Dataset, known: Labelled) -> Iterator[Finding]:
    """Name each source of labels that has fallen behind the rows, going by its own rhythm."""
    settings, lists = data.settings, data.store.files.history("labels")
    if known.reach and known.mature_to:
        for feed, reach in (known.reach.feeds or {"": known.reach.end}).items():
            own = [f for f in lists if not feed or feed_of(f.name) == feed]
            usual = _longest_step(f.contents.clock or f.updates.end for f in own)
            if (lag := known.mature_to - reach) > max(timedelta(days=2), 1.5 * usual):
                named = f"The lists {feed}" if feed else "The lists of positives"
                ended = " If that feed has ended for good, name it in labels.ended."
                message = (
                    f"{named} are {lag.days} days behind: they reach rows to "
                    f"{settings.local(reach):%Y-%m-%d}. Later rows stay unknown rather than good. "
                    f"Check that label files still arrive.{ended * (len(known.reach.feeds) > 1)}"
                )
                # After a single list there is no telling how often they come.
                level: Level = "attention" if usual or lag > 2 * _STILL_NEWS else "info"
                yield Finding(level=level, kind="labels_late", message=message, file=feed or None)
    elif known.statuses_to and data.clock:
        books = (f.place.dated for f in data.store.files.history() if f.contents.statuses)
        if data.clock - known.statuses_to > max(
            settings.traits.longest_silence, 1.5 * _longest_step(books)
        ):
            message = (
                f"Open loans have had no status since {day(settings.local(known.statuses_to))}. "
                "Loans that have passed the horizon since stay unknown rather than good. Export "
                "the book again."
            )
            yield Finding(level="attention", kind="labels_late", message=message)


def _frozen_book(data: Dataset) -> Iterator[Finding]:
    """Report it if the latest export of the book has statuses that no longer change."""
    books = [file for file in data.store.files.history() if file.contents.statuses]
    frozen = frozen_exports(books, data.meanings()) if data.settings.traits.by_vintage else []
    if frozen and (book := frozen[-1]) is books[-1]:
        message = (
            f"The statuses have stopped changing: none of the {book.contents.repeated:,} known "
            f"loans in {book.name} has a new one. Loans that have passed the horizon since "
            "stay unknown rather than good. Check what feeds the export."
        )
        yield Finding(level="attention", kind="labels_late", message=message)


def _unseen_past(data: Dataset, known: Labelled) -> Iterator[Finding]:
    """Say so if many loans were bad when first seen, as the definition fits those loosely."""
    labels = data.settings.labels
    if known.loans is None or not (labels.bad_from or (labels.horizon and labels.reported)):
        return
    undated = known.loans.filter(pl.col(LABEL) == 1)[UNDATED]
    if undated.sum() > len(undated) / 10:
        unseen = "when they went bad" + ", or who else was late and then cured" * bool(
            labels.bad_from
        )
        message = (
            f"{undated.sum():,} of {len(undated):,} bad loans were bad when first seen, so the "
            f"files do not show {unseen}. The PD may be off until a full horizon is followed."
        )
        yield Finding(level="info", kind="short_history", message=message)


def _longest_step(moments: Iterable[datetime | None]) -> timedelta:
    ordered = sorted(filter(None, moments))[-20:]
    return max((later - earlier for earlier, later in pairwise(ordered)), default=timedelta(0))


def _unknowns(data: Dataset, known: Labelled, coverage: LabelCoverage) -> Iterator[Finding]:
    fresh = [file for file in data.store.files.history("labels") if not file.reported]
    if coverage.unmatched:
        # A few are ahead of their rows. Most of a delivery means that the ids differ in form.
        strange = sum(file.updates.unmatched for file in fresh) > max(
            sum(f.contents.rows for f in fresh) / 2, 5
        )
        verb = "matches" if coverage.unmatched == 1 else "match"
        advice = " Check that both files spell the id alike." if strange else ""
        yield Finding(
            level="attention" if strange else "info",
            kind="unmatched_labels",
            message=f"{plural(coverage.unmatched, 'label')} {verb} "
            f"no row. Such labels are kept, and apply when their rows arrive.{advice}",
        )
    if known.open_vintages:
        yield Finding(
            level="info",
            kind="open_vintages",
            message=f"{known.open_vintages:,} closed loans wait until {CLOSED_SHARE:.0%} of their "
            "vintage has closed, since early closers are not typical. To use open loans, set "
            "labels.horizon.",
        )
    if known.indeterminate:
        share = known.indeterminate / (known.indeterminate + coverage.mature)
        message = (
            f"{plural(known.indeterminate, 'row')} ({percent(share)} of those old enough) "
            f"{'is' if known.indeterminate == 1 else 'are'} indeterminate, and neither trained on "
            "nor measured. Scores are chances among the rest."
        )
        yield Finding(level="info", kind="indeterminate", message=message)
    if known.unknown and coverage.mature:
        yield Finding(
            level="attention" if fresh and known.unknown > 3 * coverage.mature else "info",
            kind="unknown_labels",
            message=f"{known.unknown:,} rows are old enough for a label and have no usable one. "
            "They are neither trained on nor measured.",
        )
