"""Format numbers, dates and lists, in the same way for findings, pages and the terminal.

Where a function accepts None, it returns a dash unless it says otherwise.
"""

import math
import re
from collections.abc import Callable, Iterable
from datetime import date, datetime, time
from functools import partial

from fraudjob.privacy import mask_cell
from fraudjob.record import Estimate

MISSING = "\N{EN DASH}"
_EPOCH = date(1970, 1, 1)
# strftime would follow the machine's locale, and the rest of the sentence would not.
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]+")
# A quoted name, such as "No. of cards", may hold a full stop that ends nothing.
_SENTENCE = re.compile(r'(?:"[^"]*+"|[^"])*?[.!?](?=\s|$)')
_CLAUSE = re.compile(r'(?:"[^"]*+"|\([^)]*+\)|[^"(]){20,}?(?<!")[:;](?=\s)')


def count(value: float | None) -> str:
    """Format a whole number with thousands separators."""
    return MISSING if value is None else f"{round(value):,}"


def plural(value: float, one: str, many: str = "") -> str:
    """Format a count with its noun. `many` is for a plural that does not just add an s.

    >>> plural(1, "row"), plural(1200, "row"), plural(2, "copy", "copies")
    ('1 row', '1,200 rows', '2 copies')
    """
    return f"{count(value)} {one if round(value) == 1 else many or one + 's'}"


def number(value: float | None, digits: int = 3) -> str:
    """Format to about `digits` significant digits, without rounding the whole part.

    >>> number(0.012345), number(12345.6)
    ('0.0123', '12,346')
    """
    if value is None:
        return MISSING
    if not 1e-6 <= abs(value) < 1e12:
        return f"{value:z.{digits}g}"
    text = f"{value:,.{max(0, digits - 1 - math.floor(math.log10(abs(value))))}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def exact(value: float) -> str:
    """Return a limit with all the digits that single precision holds.

    >>> exact(45000.0), exact(0.125)
    ('45,000', '0.125')
    """
    return f"{float(f'{value:.7g}'):,.15g}"


def compact(value: float) -> str:
    """Format a number for an axis, in about five characters, such as 1.5k or 20m."""
    for size, unit in ((1e9, "bn"), (1e6, "m"), (1e3, "k")):
        if size <= abs(value) < 1e12:
            return number(value / size, 4) + unit
    return number(value, 4)


def score(value: float | None) -> str:
    """Format a score to three digits, or more where it would look like 1 or is in points."""
    if value is not None and abs(value) > 1:
        return number(value, 6)
    if value is not None and 0.99 < value < 1:
        return number(value, 1 - math.floor(math.log10(1 - value)))
    return number(value)


def scores_apart(values: Iterable[float]) -> Callable[[float | None], str]:
    """Return a format for scores, with enough digits that no two of `values` look the same.

    >>> list(map(scores_apart([0.5001, 0.5004]), [0.5001, 0.5004]))
    ['0.5001', '0.5004']
    """
    distinct = set(values)
    formats: list[Callable[[float | None], str]] = [score]
    formats += [partial(number, digits=digits) for digits in range(4, 18)]
    return next((f for f in formats if len(set(map(f, distinct))) == len(distinct)), score)


def are_years(low: float | None, high: float | None) -> bool:
    """Return whether a column with this range could hold years, which take no separator."""
    return low is not None and high is not None and 1800 <= low <= high <= 2200


def figure(value: float | None, places: int = 3) -> str:
    """Format a metric such as AUC or PSI with fixed places, so that a column lines up."""
    return MISSING if value is None else f"{value:z,.{places}f}"


def percent(share: float | None, places: int | None = None) -> str:
    """Format a share as a percentage. Only exactly 0 reads 0%, and only exactly 1 reads 100%.

    >>> [percent(share) for share in (0.72, 0.084, 0.0083, 1e-6, 0.99999)]
    ['72%', '8.4%', '0.83%', '<0.01%', '>99.9%']
    """
    if share is None:
        return MISSING
    if share in (0, 1):
        return f"{share:.0%}"
    if places is None:
        places = 0 if 0.0995 <= abs(share) < 0.99 else 1 if abs(share) >= 0.00995 else 2
    least = 10 ** -(places + 2)
    if 0 < share < least / 2:
        return f"<{least:.{places}%}"
    if 1 - least / 2 <= share < 1:
        return f">{1 - least:.{places}%}"
    return f"{share:.{places}%}"


def tick_percent(share: float) -> str:
    """Format a share as a percentage for an axis, without trailing zeros."""
    return f"{number(share * 100)}%"


def p_value(value: float | None) -> str:
    """Format a p-value to three places, or as "<0.001"."""
    return "<0.001" if value is not None and value < 0.001 else figure(value)


def interval(estimate: Estimate | None, style: str = "figure") -> str:
    """Format an estimate's interval as "low to high"; empty for None. `style` may be "percent"."""
    show = percent if style == "percent" else figure
    return "" if estimate is None else f"{show(estimate.low)} to {show(estimate.high)}"


def is_elapsed(when: date) -> bool:
    """Return whether a date stands for elapsed time, which is read as seconds since 1970."""
    return 1969 <= when.year < 1975


def day(when: date | None, year: bool = True) -> str:
    """Format a date as "8 Aug 2018", or as "day 3" where it stands for elapsed time."""
    if when is None:
        return MISSING
    if is_elapsed(when):
        return f"day {when.toordinal() - _EPOCH.toordinal() + 1}"
    return f"{when.day} {_MONTHS[when.month - 1]}" + (f" {when.year}" if year else "")


def month(when: date) -> str:
    """Format a date as "Aug 2018", or as `day` does where it stands for elapsed time."""
    return day(when) if is_elapsed(when) else f"{_MONTHS[when.month - 1]} {when.year}"


def moment(when: datetime | None) -> str:
    """Format a time as "8 Aug 2018, 14:05"."""
    return MISSING if when is None else f"{day(when)}, {when.hour:02}:{when.minute:02}"


def day_or_moment(when: datetime) -> str:
    """Format a time, leaving out midnight, which is what a date without a time becomes."""
    return day(when) if when.time() == time() else moment(when)


def period(start: date | None, end: date | None, year: bool = True) -> str:
    """Format a range of dates; empty if an end is None. Two different years always show.

    >>> period(date(2018, 7, 26), date(2018, 8, 1))
    '26 Jul to 1 Aug 2018'
    """
    if start is None or end is None:
        return ""
    if start.toordinal() == end.toordinal():
        return day(end, year)
    if all(f"{when:%d %H%M%S}" == "01 000000" and not is_elapsed(when) for when in (start, end)):
        # Loan files often give only the month, and "to 1 Dec" would seem to leave December out.
        return f"{month(start)} to {month(end)}"
    apart = start.year != end.year
    return f"{day(start, apart)} to {day(end, year or apart)}"


def exact_period(start: datetime | None, end: datetime | None) -> str:
    """Format the range of some rows that may start or end in the middle of a day.

    >>> exact_period(datetime(2018, 6, 14, 23, 57), datetime(2018, 6, 21, 9, 30))
    '14 Jun 2018, 23:57 to 21 Jun 2018, 09:30'
    """
    if start is None or end is None or start.time() == end.time() == time():
        return period(start, end)
    return f"{moment(start)} to {moment(end)}"


def sentence(text: str) -> str:
    """Turn a clause into a sentence, with a capital letter and a full stop."""
    return text and text[0].upper() + text[1:].removesuffix(".") + "."


def one_line(text: str) -> str:
    """Replace control characters with spaces, so that text cannot forge a header or an escape."""
    return _CONTROL.sub(" ", text).strip()


def opening(message: str, longest: int = 160) -> str:
    """Return a message's first sentence or, if that is over `longest`, its first clause."""
    sentence = found[0] if (found := _SENTENCE.match(message)) else message
    clause = _CLAUSE.match(sentence) if len(sentence) > longest else None
    return clause[0] if clause else sentence


def clip(text: str, length: int) -> str:
    """Shorten text to at most `length` characters, ending with an ellipsis if it was cut."""
    return text if len(text) <= length else text[: length - 1].rstrip() + "\N{HORIZONTAL ELLIPSIS}"


def rough(value: float) -> str:
    """Format a value from a user's file. From a million up it keeps three digits, to hide ids."""
    return f"{value:,.0f}" if 100 <= abs(value) < 1e6 else f"{value:.3g}"


def listed(names: Iterable[str], most: int = 4) -> str:
    """Quote and join up to `most` names, and count the rest.

    >>> print(listed("abcde", most=2))
    "a", "b" and 3 more
    """
    quoted = [f'"{name}"' for name in names]
    if len(quoted) > most:
        quoted[most:] = [f"{count(len(quoted) - most)} more"]
    return " and ".join(filter(None, [", ".join(quoted[:-1]), *quoted[-1:]]))


def quoted(values: Iterable[str]) -> str:
    """List up to five values from a user's file, with card numbers and addresses masked."""
    return listed(map(mask_cell, values), most=5)
