"""Find what only a live book of loans has: days past due, the line for them, and export dates."""

import re
from collections.abc import Iterable

import polars as pl

from fraudjob.commands import guess
from fraudjob.commands.init.draft import Draft
from fraudjob.commands.init.given_files import Files, named_column
from fraudjob.commands.init_options import InitOptions
from fraudjob.errors import Question
from fraudjob.intake.convert import statuses
from fraudjob.intake.schema import word_list
from fraudjob.labels.lateness import days_in_words

USUAL_DAYS = 90  # the line that the Basel rules and IFRS 9 draw
# "max_dpd_12m" and the like are of the applicant's past, and are features.
_NAMES = {"dpd", "dayspastdue", "pastduedays", "dayslate", "daysoverdue", "overduedays"}
_NAMES |= {"daysinarrears", "arrearsdays", "daysdelinquent", "delinquentdays"}
_EXPORT = re.compile(r"(snapshot|asof|asat|reporting|extract|export|observation)(date|dt|month)?")


def find_export_date(rows: pl.DataFrame) -> str | None:
    """Return the column that is named as the day on which the book was exported."""
    dates = rows.select(pl.selectors.temporal()).columns
    found = [name for name in dates if _EXPORT.fullmatch("".join(word_list(name)))]
    return found[0] if len(found) == 1 else None


def find_days_past_due(given: Files, rows: pl.DataFrame, options: InitOptions) -> str | None:
    """Return the column that says how late each loan is now, as named or by its name and values."""
    if options.days_past_due:
        return named_column(options.days_past_due, given.header, "days_past_due")
    found = [
        cells.name
        for cells in rows.select(pl.col(pl.Float64))
        if "".join(word_list(cells.name)).removeprefix("current") in _NAMES and (cells >= 30).any()
    ]
    wanted = options.kind != "cards" and options.bad_days != 0
    return found[0] if wanted and len(found) == 1 else None


def has_open_loans(rows: pl.DataFrame, label: str | None) -> bool:
    """Return whether the label has a value such as "current"."""
    values = statuses(rows[label]).drop_nulls().unique() if label in rows.columns and label else ()
    return any(guess.guess_meaning(each) == "open" for each in values)


def propose_days_past_due(draft: Draft, column: str, rows: pl.DataFrame, *, named: bool) -> None:
    """Put the column in the draft, unless the label has every loan's final outcome already."""
    label = draft.columns["label"]
    live = label in (None, column) or has_open_loans(rows, label)
    if named or (live and draft.columns["time"]):
        draft.top["kind"], draft.columns["label"] = "loans", label or column
        draft.labels["days_past_due"] = column
        draft.messages.append(f'Days past due: "{column}" (--days-past-due).')


def propose_bad_days(draft: Draft, values: Iterable[str], options: InitOptions) -> None:
    """Put in the draft from how many days a loan is bad, if the book tells who is that late."""
    by_words = days_in_words(values).values()
    by_column = "days_past_due" in draft.labels
    if options.bad_days and not (by_words or by_column):
        raise Question(
            '--bad-days needs statuses that name the days, such as "90+ days late", or a column '
            "of days past due. Name it with --days-past-due.",
            "days_past_due",
        )
    clear = by_column or any(least >= USUAL_DAYS for least, _ in by_words)
    usual = USUAL_DAYS if clear and draft.columns["time"] and options.kind != "cards" else None
    if days := usual if options.bad_days is None else options.bad_days:
        draft.top["kind"], draft.labels["bad_days"] = "loans", days
