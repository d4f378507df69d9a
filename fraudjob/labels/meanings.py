"""Map the values of a label column to positive, negative, open, indeterminate or unknown."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Literal, get_args

import polars as pl

from fraudjob.columns import STATUS
from fraudjob.errors import UsageError
from fraudjob.labels.lateness import DAYS, NO_WORDS, WORDS, days_in_words
from fraudjob.levels import quote_values
from fraudjob.settings import Labels, status_text

Meaning = Literal["positive", "negative", "open", "indeterminate", "unknown"]
OPEN, INDETERMINATE, UNKNOWN = -1, -3, -2  # beside 1 and 0
_CODES = dict(zip(get_args(Meaning), (1, 0, OPEN, INDETERMINATE, UNKNOWN), strict=True))

SPELLINGS: dict[Meaning, set[str]] = {
    "positive": {"1", "true", "yes", "y", "t"},
    "negative": {"0", "false", "no", "n", "f"},
}
# A whole value, or what follows a qualifier and a colon. Anything looser would be a guess.
_WORDS: dict[Meaning, str] = {
    "positive": "fraud|fraudulent|chargeback|bad|default|defaulted|charged off|written off",
    "negative": "genuine|legit|legitimate|not fraud|good|paid|fully paid|paid off|repaid|reversed",
    "open": r"open|current|active|pending|issued|in grace period|in arrears|late( \(.*\))?",
}


def usual_meaning(status: str) -> Meaning:
    """Return what a normalised status means when the settings do not list it."""
    phrase = re.sub(r"[_-]", " ", status.rpartition(":")[2]).strip()
    for meaning, words in _WORDS.items():
        if status in SPELLINGS.get(meaning, ()) or re.fullmatch(words, phrase):
            return meaning
    return "unknown"


def has_outcome_values(counts: Mapping[str, int]) -> bool:
    """Return whether a list's column with these value counts marks some rows as not positive.

    Yes and no do not count, as they could answer any question. Nor does "active" alone, which could
    describe an account.
    """
    rows = Counter[Meaning]()
    for status, count in counts.items():
        answer = any(status in each for each in SPELLINGS.values())
        rows["unknown" if answer else usual_meaning(status)] += count
    understood = rows["unknown"] < rows.total() / 2
    return understood and bool(rows["negative"] or (rows["open"] and rows["positive"]))


def meanings(status_counts: Mapping[str, int], labels: Labels) -> dict[str, Meaning]:
    """Return the meaning of each status.

    A list in the settings replaces the usual words for its meaning.
    """
    lists: dict[Meaning, list[str]] = {
        "positive": labels.positive,
        "negative": labels.negative,
        "open": labels.open,
        "indeterminate": labels.indeterminate,
    }
    given: dict[str, Meaning] = {}
    for meaning, statuses in lists.items():
        for same in SPELLINGS.values():
            if same.intersection(statuses):
                given = dict.fromkeys(same, meaning) | given
        given |= dict.fromkeys(statuses, meaning)

    given = meanings_by_lateness(status_counts, labels) | given
    given |= {NO_WORDS: "open"} if labels.days_past_due and NO_WORDS not in given else {}

    found: dict[str, Meaning] = {}
    for status in status_counts:
        usual = usual_meaning(status)
        found[status] = given.get(status) or ("unknown" if lists.get(usual) else usual)
    # Naming only the positives says that the rest are good; that is safe for the commonest value.
    others = [status for status, meaning in found.items() if meaning == "unknown"]
    if labels.positive and not labels.negative and others:
        commonest, rows = max(others, key=status_counts.__getitem__), Counter[Meaning]()
        for status, meaning in found.items():
            rows[meaning] += status_counts[status]
        # A stray 0 among 1s and 2s is not the negative class.
        stray = rows["negative"] < min(rows["positive"] / 10, status_counts[commonest] / 50)
        if stray or "negative" not in found.values():
            found[commonest] = "negative"
    return found


def meanings_by_lateness(statuses: Iterable[str], labels: Labels) -> dict[str, Meaning]:
    """Return the meaning of each status that names its days past due, if lateness counts.

    One that lies on both sides of the line, as "31-120 days" does of 90, is indeterminate.
    """
    if not (bad := labels.bad_from):
        return {}
    doubtful = labels.indeterminate_days or bad
    return {
        status: "positive" if least >= bad else "indeterminate" if most >= doubtful else "open"
        for status, (least, most) in days_in_words(statuses).items()
    }


def status_value(meant: Mapping[str, Meaning], labels: Labels) -> pl.Expr:
    """Return what each stored STATUS says: 1, 0, OPEN, INDETERMINATE or UNKNOWN."""
    words = WORDS if labels.days_past_due else pl.col(STATUS)
    codes = {status: _CODES[meaning] for status, meaning in meant.items()}
    value = words.replace_strict(codes, default=UNKNOWN, return_dtype=pl.Int8)
    if not labels.days_past_due:
        return value
    # The days tell what the words "31-120 days" cannot.
    vague = [
        each for each in meanings_by_lateness(meant, labels) if each not in labels.indeterminate
    ]
    exact = WORDS.is_in(vague) & DAYS.is_not_null() & (value == INDETERMINATE)
    return (
        pl.when((labels.bad_from <= DAYS) | (value == 1))
        .then(1)
        .when((labels.indeterminate_days or labels.bad_from) <= DAYS)
        .then(INDETERMINATE)
        .when(exact)
        .then(OPEN)
        .otherwise(value)
        .cast(pl.Int8)
    )


def label_column(values: pl.Series, positive: Iterable[str] = ()) -> pl.Series:
    """Convert the label column of a file outside any job to 1, 0 and null.

    If `positive` is given, values that are not understood are negative. Otherwise they are an
    error. In a flag that is either set or blank, blanks are negative.
    """
    text = values.cast(pl.String)
    cells = {cell: status_text(cell) for cell in text.drop_nulls().unique()}
    labels = Labels(positive=list(positive))
    found = meanings(dict.fromkeys(cells.values(), 1), labels)
    unknown = sorted(status for status, meaning in found.items() if meaning == "unknown")
    if len(found) > 50:
        raise UsageError(f'Column "{values.name}" has {len(found):,} values, so it is no label.')
    if unknown and not labels.positive:
        raise UsageError(
            f'Column "{values.name}" holds {quote_values(unknown)}. '
            "Name the values that are positive with --positive."
        )
    numbers = {"positive": 1, "negative": 0, "unknown": 0, "open": None}
    mapping = {cell: numbers[found[status]] for cell, status in cells.items()}
    column = text.replace_strict(mapping, default=None, return_dtype=pl.Int8)
    return column.fill_null(0) if is_set_or_blank(text) and column.max() == 1 else column


def is_set_or_blank(values: pl.Series) -> bool:
    """Return whether a column has one value, and is blank in most rows."""
    return values.drop_nulls().n_unique() == 1 and values.null_count() > len(values) / 2
