"""How late a loan is: from the words of its status, or from a column of days past due."""

import math
import re
from collections.abc import Iterable

import polars as pl

from fraudjob.columns import STATUS

# A stored status bears the loan's days past due after a tab, which no status holds by itself.
_TAB = "\t"
WORDS = pl.col(STATUS).str.split_exact(_TAB, 1).struct[0]
DAYS = pl.col(STATUS).str.split_exact(_TAB, 1).struct[1].cast(pl.Int32)
NO_WORDS = "open"  # the status of every loan in a book that gives only days past due

_LATE = re.compile(r"\blate\b|past ?due|dpd|overdue|arrears|delinquent")
_COUNTED = re.compile(r"day|dpd|month|\d ?\+|\d ?- ?\d")  # "delinquent 2" may be a bucket's number
_UP_TO = re.compile(r"<|under|less than|up to")
_OVER = re.compile(r">(?!=)|\bover\b|more than")


def with_days(statuses: pl.Series, days: pl.Series) -> pl.Series:
    """Return the statuses as they are stored, with the days past due of the loans that are late."""
    late = pl.format(f"{{}}{_TAB}{{}}", pl.lit(statuses).fill_null(NO_WORDS), pl.lit(days))
    return pl.select(pl.when(pl.lit(days) > 0).then(late).otherwise(statuses)).to_series()


def days_in_words(statuses: Iterable[str]) -> dict[str, tuple[int, float]]:
    """Return the least and the most days past due of each status that names them.

    A status with one number reaches up to the next status.

    >>> days_in_words(["late (16-30 days)", "60+ dpd", "over 90 days past due", "current"])
    {'late (16-30 days)': (16, 30), '60+ dpd': (60, 90), 'over 90 days past due': (91, inf)}
    """
    ends: dict[str, list[int]] = {}
    for status in statuses:
        phrase = status.rpartition(":")[2].replace("_", " ")
        unit = 30 if "month" in phrase else 1
        numbers = [unit * int(each) for each in re.findall(r"[0-9]+", phrase)]
        if _LATE.search(phrase) and _COUNTED.search(phrase) and 0 < len(numbers) <= 2:
            if len(numbers) == 1 and _UP_TO.search(phrase):
                numbers = [1, numbers[0] - ("up to" not in phrase and "=" not in phrase)]
            ends[status] = [numbers[0] + bool(_OVER.search(phrase)), *numbers[1:]]

    def below_next(least: int) -> float:
        return min((each[0] - 1 for each in ends.values() if each[0] > least), default=math.inf)

    return {
        status: (days[0], days[1] if days[1:] else below_next(days[0]))
        for status, days in ends.items()
    }
