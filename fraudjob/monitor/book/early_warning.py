"""Warn when young vintages have far more bad loans than their scores predict, or far fewer."""

from collections.abc import Iterator, Mapping
from datetime import date
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fraudjob.findings import Finding, Level
from fraudjob.monitor.book.vintages import Book, Table
from fraudjob.wording import count, figure, month, number, percent, plural

_FALSE_ALARMS = 0.01  # a run, over all its windows together, for each of the two findings
_SCATTER = 0.1  # by which an ordinary vintage's true rate differs from its scores
_LEAST_FACTOR, _LEAST_BAD = 1.5, 5
_FEW = 0.25  # of the predicted number
_QUARTER = 3


class _Window(NamedTuple):
    """Some cells of the book's tables."""

    cells: NDArray[np.bool_]
    latest_months: int = 0  # if it takes only the latest months of every vintage


def check_vintages(
    book: Book, told: Mapping[date, float]
) -> tuple[dict[date, float], list[Finding]]:
    """Return the vintages under a warning, each with its excess as reported, and the findings.

    `told` is what the last run returned. A warning asks for attention once. It is then a note,
    until the bad loans are far beyond even the excess that was reported.
    """
    vintages, windows = book.curves.vintages, list(_windows(book))
    young = {each.month for each in book.curves.young}
    warned = {when: ratio for when, ratio in told.items() if when in young}
    allowed = book.expected * np.array([[told.get(each.month, 1.0)] for each in vintages])
    news = _worst(book, windows, allowed)
    findings = list(_too_few(book, windows))
    if worst := news or _worst(book, windows, book.expected):
        ratio = book.observed[worst.cells].sum() / book.expected[worst.cells].sum()
        named = [vintages[at].month for at in np.flatnonzero(worst.cells.any(axis=1))]
        warned |= {when: max(ratio, warned.get(when, 1)) for when in named if news}
        findings.append(_warning(book, worst, "attention" if news else "info"))
    return warned, findings


def _windows(book: Book) -> Iterator[_Window]:
    """Yield each young vintage, each three in a row, all together, and their latest months."""
    ages = np.array([[each.months] for each in book.curves.vintages])
    cells = (book.expected > 0) & (ages < book.curves.horizon)
    young, rows = np.flatnonzero(cells.any(axis=1)), np.arange(len(ages))[:, None]
    for size in sorted({1, min(_QUARTER, len(young)), len(young)}) if len(young) else ():
        for first in range(len(young) - size + 1):
            yield _Window(cells & np.isin(rows, young[first : first + size]))
    ago = ages - np.arange(cells.shape[1])
    # A lender that writes loans off once a quarter has no single month to judge.
    monthly = all(book.observed[cells & (ago == back)].sum() for back in range(1, _QUARTER))
    for months in [1] * monthly + [_QUARTER] if len(young) > _QUARTER else ():
        yield _Window(cells & (ago < months), months)


def _chance(book: Book, cells: NDArray[np.bool_], expected: Table, at_least: float) -> float:
    """Return the chance of at least so many bad loans in these cells, if the scores are right.

    The count is negative binomial: Poisson, about a mean that is itself uncertain, both because
    vintages differ and because the timing was learnt from a limited number of loans.
    """
    from scipy.special import betainc

    mean, timed_by = expected[cells].sum(), (book.timed_by + 0.5)[cells.any(axis=0)].sum()
    shape = 1 / (1 / timed_by + _SCATTER**2)
    return float(betainc(at_least, shape, mean / (mean + shape)))


def _worst(book: Book, windows: list[_Window], expected: Table) -> _Window | None:
    """Return the window whose excess over `expected` is least likely, if it is beyond chance."""
    chances = {}
    for at, window in enumerate(windows):
        bad = book.observed[window.cells].sum()
        if bad >= max(_LEAST_BAD, _LEAST_FACTOR * expected[window.cells].sum()):
            chances[at] = _chance(book, window.cells, expected, bad)
    if chances and min(chances.values()) < _FALSE_ALARMS / len(windows):
        return windows[min(chances, key=chances.__getitem__)]
    return None


def _warning(book: Book, window: _Window, level: Level) -> Finding:
    named = [book.curves.vintages[at] for at in np.flatnonzero(window.cells.any(axis=1))]
    bad, due = book.observed[window.cells].sum(), book.expected[window.cells].sum()
    first, last = named[0], named[-1]
    seen = f"{count(bad)} of {sum(each.loans for each in named):,} loans"
    advice = "Look at what changed in who was approved then, and consider a stricter cut-off."
    if window.latest_months:
        subject = "Young loans are"
        months = f"{window.latest_months} months" if window.latest_months > 1 else "month"
        seen = f"{count(bad)} in the latest {months}"
        advice = "Look at collections, at how statuses are booked, and at the economy."
    elif first is last:
        subject = f"The {month(first.month)} vintage is"
        seen += f" in {plural(first.months, 'month')} on book"
    else:
        subject = f"The vintages of {month(first.month)} to {month(last.month)} are"
        seen += " so far"
    loans = [each.loans for each in named]
    mean_pd = float(np.average([each.mean_pd or 0 for each in named], weights=loans))
    message = (
        f"{'Still so: ' * (level == 'info')}{subject} going bad faster than predicted: {seen}, "
        f"against about {number(due, 2)}. That is {figure(bad / due, 1)} times as many, so their "
        f"mean PD of {percent(mean_pd)} looks too low. {advice}"
    )
    return Finding(level=level, kind="early_warning", message=message)


def _too_few(book: Book, windows: list[_Window]) -> Iterator[Finding]:
    """Report a quarter with next to no bad loans, as when the book stops recording them."""
    for cells in (each.cells for each in windows if each.latest_months == _QUARTER):
        bad, due = book.observed[cells].sum(), book.expected[cells].sum()
        if bad <= _FEW * due and 1 - _chance(book, cells, book.expected, bad + 1) < _FALSE_ALARMS:
            message = (
                f"Next to no young loans are going bad: {count(bad)} in the latest {_QUARTER} "
                f"months, against about {count(due)} predicted. Check that the book still records "
                "them, or a new model will learn that those loans were good."
            )
            yield Finding(level="attention", kind="few_defaults", message=message)
