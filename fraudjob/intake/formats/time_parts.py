"""Join a time that is spread over several columns. "Date + Time" names the result."""

import re
from collections.abc import Iterator
from itertools import product

import polars as pl

from fraudjob.intake.dates import parse_text
from fraudjob.intake.schema import JOINT, always_read, find_name, name_key
from fraudjob.intake.table import Table
from fraudjob.settings import Settings
from fraudjob.store.records.schema import Schema

_NO_DAY = r"^(?:1899-12-3[01]|1900-01-01|1970-01-01)[ T]"  # what Excel and SQL put before a clock
_MIDNIGHT = r"[ T]00?:00(?::00(?:\.0+)?)?$"
_CLOCK = r"^[0-9]{1,2}:[0-9]{2}|^[0-9]{5,6}$"  # a smaller number may be no time of day at all
_HOUR = r"(^|_)(hour|minute|second)$"
_ZONE, _HALF = r"zone$|(^|_)tz$", r"^am[_/]?pm$"
# Words in the names of the columns that give the day, and then of those that give its time.
_NAMED = [
    (day, clock)
    for day in (["year", "month", "day"], ["date"])
    for clock in (["time"], ["hour", "minute", "second"], ["hour", "minute"], ["hour"], [])
]
_NAMED += [(["datum"], ["uhrzeit"]), (["datum"], ["zeit"]), (["date"], ["heure"])]
_NAMED += [(["fecha"], ["hora"]), (["data"], ["hora"]), (["data"], ["ora"]), (["_dt"], ["_tm"])]


def parts_of(name: str, header: list[str]) -> list[str]:
    """Return the header's columns that a name such as "Date + Time" joins, or none."""
    parts = [find_name(part, header) or "" for part in name.split(JOINT)]
    return parts if all(parts) and not find_name(name, header) else []


def with_joined_time(table: Table, settings: Settings, schema: Schema) -> Table:
    """Add the joined column that the settings name, in place of its parts.

    A file that is read with no roles gets one if its columns join into valid times. It keeps the
    parts of the date, since the user may yet choose one as the time.
    """
    columns = settings.columns
    if columns.time or columns.id or settings.labelled:
        name = columns.time or ""
    elif schema:
        name = next((each for each in schema if parts_of(each, table.names)), "")
    else:
        name = _find_joined(table)
    if not (parts := parts_of(name, table.names)):
        return table
    needed = [*always_read(settings), *columns.keep, *(columns.features or ())]
    spare = parts if columns.time else parts[_date_parts(parts) :]
    hidden = [part for part in spare if not find_name(part, needed)]
    return table.with_columns({name: _joined(parts)}, hidden)


def _named(pattern: str, names: list[str]) -> list[str]:
    return [name for name in names if re.search(pattern, name_key(name))]


def _date_parts(parts: list[str]) -> int:
    """Count the parts that give the day: a year, a month and a day, or else one date."""
    return 3 if len(parts) - len(_named(f"{_HOUR}|{_ZONE}|{_HALF}", parts)) >= 3 else 1


def _text(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.String).str.strip_chars().str.replace(r"^([0-9]+)\.0$", "$1")


def _clock(names: list[str]) -> pl.Expr:
    """Return a time of day as text. Digits alone are hours, minutes and seconds, as in 90500."""
    texts = [_text(name).str.replace(_NO_DAY, "").replace("", None) for name in names]
    text = pl.concat_str((each.str.zfill(2) for each in texts), separator=":")
    if _named(_HOUR, names):
        text = text.str.replace(r"^([0-9]{2})$", "$1:00")
    digits = text.str.zfill(6).str.replace(r"^(..)(..)(..)$", "$1:$2:$3")
    return pl.when(text.str.contains(r"^[0-9]{1,6}$")).then(digits).otherwise(text)


def _joined(parts: list[str]) -> pl.Expr:
    count, last = _date_parts(parts), _named(f"{_ZONE}|{_HALF}", parts[1:])
    day = pl.concat_str(map(_text, parts[:count]), separator="-")
    clock = [name for name in parts[count:] if name not in last]
    timed = [day.str.replace(_MIDNIGHT, ""), _clock(clock)] if clock else [day]
    whole = pl.concat_str(*timed, *map(_text, last), separator=" ", ignore_nulls=True)
    return pl.when(day.is_not_null()).then(whole)


def _candidates(names: list[str]) -> Iterator[list[str]]:
    """Yield the lists of columns that their names suggest, the most complete first."""
    half, zone = _named(_HALF, names)[:1], _named(_ZONE, names)[:1]
    for name, (day, clock) in product(names, _NAMED):
        if day[0] in (key := name_key(name)):
            found = [find_name(key.replace(day[0], word), names) for word in day]
            found += [
                find_name(key.replace(day[0], w), names) or find_name(w, names) for w in clock
            ]
            parts = [*filter(None, found), *(half if clock else ())]
            # A zone that is not beside a whole timestamp is more likely the customer's.
            if all(found) and zone and (clock or names.index(zone[0]) == names.index(name) + 1):
                yield parts + zone
            if all(found) and len(parts) > 1:
                yield parts


def _find_joined(table: Table) -> str:
    """Return the name of the first candidate that gives valid times, or "" if none does."""
    for parts in _candidates(table.names):
        rows = next(table.chunks(parts, small=True)).cells.head(2000)
        for name in parts[_date_parts(parts) :][:1]:
            text = rows.select(_text(name).str.replace(_NO_DAY, "")).to_series()
            one_zone = _named(_ZONE, [name]) and text.n_unique() <= 2  # winter's and summer's
            if not (one_zone or _named(_HOUR, [name]) or text.str.contains(_CLOCK).any()):
                rows = rows.clear()
        text = rows.select(_joined(parts)).to_series().drop_nulls()
        valid = max(parse_text(text, order).count() for order in ("dmy", "mdy"))
        if valid > 0.95 * len(text):
            return JOINT.join(parts)
    return ""
