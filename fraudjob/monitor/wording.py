"""Numbers and names as findings print them."""

from collections.abc import Iterable
from datetime import datetime, time

POSITIVES = {"cards": "frauds", "loans": "defaults"}


def percent(share: float) -> str:
    return f"{share:.0%}" if share == 0 or share >= 0.095 else f"{100 * share:.2g}%"


def number(value: float) -> str:
    """Three significant digits at most past a million, so that no identifier shows whole."""
    if abs(value) >= 1e6:
        return f"{value:.3g}"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'s' * (round(count) != 1)}"


def moment(when: datetime) -> str:
    return _day(when) if when.time() == time() else f"{_day(when)}, {when:%H:%M}"


def _day(when: datetime) -> str:
    return f"{when.day} {when:%b %Y}"


def dates(start: datetime, end: datetime) -> str:
    return " to ".join(dict.fromkeys(map(_day, (start, end))))


def listed(names: Iterable[str], most: int = 4) -> str:
    quoted = [f'"{name}"' for name in names]
    if len(quoted) > most:
        quoted[most:] = [f"{len(quoted) - most} more"]
    return " and ".join(filter(None, [", ".join(quoted[:-1]), *quoted[-1:]]))
