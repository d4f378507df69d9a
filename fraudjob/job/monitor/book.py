"""Review a book of loans before its outcomes mature: decisions, vintages and scrambled columns."""

from collections.abc import Mapping, Sequence
from datetime import date

import polars as pl

from fraudjob.columns import FLAG, LABEL, ORDER, REVIEWED, ROW, SCORE, TIME, WEIGHT
from fraudjob.findings import Finding
from fraudjob.job.dataset import Dataset, with_own_decisions
from fraudjob.monitor.book.early_warning import check_vintages
from fraudjob.monitor.book.scrambled import find_scrambled
from fraudjob.monitor.book.vintages import count_book
from fraudjob.store import parts
from fraudjob.store.records.files import FileRecord
from fraudjob.summary.book import Applications, Vintages

_ROWS_COMPARED, _MOST_COLUMNS = 5_000, 40


def review_vintages(
    data: Dataset, scores: pl.DataFrame | None, told: Mapping[date, float]
) -> tuple[Vintages | None, dict[date, float], list[Finding]]:
    """Return the vintage curves, the vintages under a warning, and the findings on them."""
    known, settings = data.labelled(), data.settings
    if known.loans is None:
        return None, {}, []
    issued = pl.DataFrame(schema={ROW: pl.Int64, SCORE: pl.Float64}) if scores is None else scores
    loans = known.loans.join(issued.select(ROW, SCORE), ROW, "left")
    if weight := settings.columns.weight:
        loans = loans.join(known.rows.select(ROW, pl.col(weight).alias(WEIGHT)), ROW)
    if (book := count_book(loans, settings)) is None:
        return None, {}, []
    warned, findings = check_vintages(book, told)
    shown = warned if any(each.kind == "early_warning" for each in findings) else {}
    vintages = [each.replace(warned=each.month in shown) for each in book.curves.vintages]
    return book.curves.replace(vintages=vintages), warned, findings


def new_applications(data: Dataset, files: Sequence[FileRecord]) -> Applications | None:
    """Return the decisions and the mean PD of the files that this run scored."""
    if not (fresh := _freshly_scored(files)):
        return None
    scores = parts.scan_scores(data.store.folder, fresh).collect()
    rows, passed = with_own_decisions(scores, data.settings.traits), ~pl.col(FLAG)
    books, loans = [file.number for file in fresh if file.contents.statuses], data.labelled().loans
    granted = pl.lit(False) if loans is None else pl.col(ROW).is_in(loans[ROW].implode())
    figures = rows.select(
        booked=(granted & parts.FILE_NUMBER.is_in(books)).sum(),
        rows=pl.len(),
        approved=passed.sum(),
        referred=pl.sum(REVIEWED),
        mean_pd=pl.mean(SCORE),
        mean_pd_approved=pl.col(SCORE).filter(passed).mean(),
    )
    return Applications(**figures.row(0, named=True)) if rows.height else None


def check_scrambled(data: Dataset, files: Sequence[FileRecord]) -> list[Finding]:
    """Compare how the champion's columns go together in the new rows and in its training rows."""
    model, fresh = data.champion(), _freshly_scored(files)
    if model is None or not fresh:
        return []
    importance, types = model.spec.column_importance, data.types
    names = [name for name in model.spec.types if types.get(name) not in (None, "text")]
    names = sorted(names, key=lambda name: -importance.get(name, 0))[:_MOST_COLUMNS]
    rows, end = data.labelled().rows, data.store.cards[data.store.champion.get() or 0].trained_to
    learnt = pl.col(LABEL).is_not_null() & (pl.col(TIME) <= end if end else True)
    is_new = pl.col(ORDER).is_in([file.place.order for file in fresh]) & ~learnt.fill_null(False)
    then, now = (
        rows.filter(which).sort(TIME, ROW).tail(_ROWS_COMPARED) for which in (learnt, is_new)
    )
    if len(names) < 2 or then.is_empty() or now.is_empty():
        return []
    then, now = (data.widen(each, names).select(names) for each in (then, now))
    return list(find_scrambled(then, now, importance))


def _freshly_scored(files: Sequence[FileRecord]) -> list[FileRecord]:
    return [file for file in files if any(not each.reported for each in file.outputs.scorings)]
