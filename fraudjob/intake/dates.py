"""Parse dates and times in their usual written and numeric forms, and convert them to UTC."""

import re
from datetime import date, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

import polars as pl

from fraudjob.intake.cells import (
    NO_DATE,
    NO_VALUE,
    as_text,
    by_distinct,
    evaluate,
    folded,
    without_codes,
)
from fraudjob.intake.numbers import read_numbers
from fraudjob.intake.schema import words
from fraudjob.store.records.schema import Field, Order
from fraudjob.times import STAMP

_EPOCHS = {"epoch_s": 1e6, "epoch_ms": 1e3, "epoch_us": 1.0, "epoch_ns": 1e-3}  # in microseconds
ELAPSED = {"seconds": 1e6, "minutes": 60e6, "hours": 3600e6, "days": 86400e6}
_DIGITS = {"yyyymmddhhmmss": "", "yyyymmdd": "000000", "yyyymm": "01000000", "yyyy": "0101000000"}
# Counts of local time: how many make a day, and the days from their start to 1970.
_SERIALS = {"serial": (1.0, 25569), "sas_days": (1, 3653), "sas_seconds": (86400, 3653)}
_SERIALS |= {"epoch_days": (1, 0), "stata_ms": (86400e3, 3653), "spss_seconds": (86400, 141428)}
_APPLE_EPOCH = 978_307_200  # seconds from 1970 to 2001
COUNTS = (*_SERIALS, *_EPOCHS, "apple_seconds", *ELAPSED, *_DIGITS)
_PLACEHOLDERS = [datetime(1899, 12, 30), datetime(1899, 12, 31), datetime(1900, 1, 1)]
_PLACEHOLDERS += [datetime(2099, 12, 31), datetime(2199, 12, 31)]
_PLAUSIBLE = pl.when(pl.first().is_between(datetime(1850, 1, 1), datetime(2250, 1, 1))).then(
    pl.first()
)
# Hours from UTC. CST and IST each stand for several zones, so only the job's zone can settle them.
_ZONES = {"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "bst": 1, "cet": 1, "cest": 2, "eet": 2}
_ZONES |= {"eest": 3, "msk": 3, "sast": 2, "sgt": 8, "hkt": 8, "jst": 9, "kst": 9, "aest": 10}
_ZONES |= {"aedt": 11, "nzst": 12, "nzdt": 13, "brt": -3, "edt": -4, "est": -5, "cdt": -5}
_ZONES |= {"mdt": -6, "mst": -7, "pdt": -7, "pst": -8}

_MONTHS = ["january", "february", "march", "april", "may", "june", "july", "august"]
_MONTHS += ["september", "october", "november", "december"]
_MONTH = {name[:n]: str(i) for i, name in enumerate(_MONTHS, 1) for n in (3, 4, 9)}
_CLOCK = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<day>.+?)"
    r"(?:(?:[t:_]|,? (?:at )?)(?P<h>[0-9]{1,2})[:.](?P<m>[0-9]{2})"
    r"(?:[:.](?P<s>[0-9]{2})(?:[.,:](?P<f>[0-9]+))?)? ?(?P<half>[ap]m)?"
    r" ?(?P<zone>[a-z]{1,4}|[a-z]+/[a-z_/-]+)?"
    r"(?: ?(?P<sign>[-+])(?P<oh>[0-9]{1,2}):?(?P<om>[0-9]{2})?(?: [a-z]+| ?[(\[].*[)\]])?)?)?$"
)
_REWRITES = {
    r"^([0-9]{4}-[0-9]{2}-[0-9]{2})-([0-9]{2}\.)": "$1 $2",  # Db2
    r"^([0-9]{8})[t _]([0-9]{2})([0-9]{2})([0-9]{2})": "$1 $2:$3:$4",  # ISO 8601's basic form
    r"^([a-z]{3} [a-z]{3} [0-9]{1,2}) ([0-9]{2}:.*) ([0-9]{4})$": "$1 $3 $2",  # C and Java
}
_Y, _N, _NAME = r"(?P<y>[0-9]{4}|[0-9]{2})", "[0-9]{1,2}", r"(?P<m>[a-z]{3,9})\.?"
_DAY = rf"(?P<d>{_N})(?:st|nd|rd|th)?"
_CLEAR_FORMS = [
    rf"^(?P<y>[0-9]{{4}}) ?[-/.年] ?(?P<m>{_N}|[a-z]{{3,9}})(?:[-/.月] ?(?P<d>{_N})日?|月)?$",
    r"^(?P<y>[0-9]{4})(?P<m>[0-9]{2})(?P<d>[0-9]{2})$",
    rf"^{_DAY}[-/. ]*{_NAME}[-/, ]*{_Y}$",
    rf"^{_NAME}[-/ ]?(?:{_DAY}[-/, ]+)?{_Y}$",
    rf"^(?P<m>{_N})[-/](?P<d>)(?P<y>[0-9]{{4}})$",
]
_ORDERED_FORMS = {
    "dmy": rf"^(?P<d>{_N})[-/.] ?(?P<m>{_N})[-/.] ?{_Y}$",
    "mdy": rf"^(?P<m>{_N})[-/.] ?(?P<d>{_N})[-/.] ?{_Y}$",
    "ymd": rf"^(?P<y>[0-9]{{2}})[-/.](?P<m>{_N})[-/.](?P<d>{_N})$",
}
NEEDS_ORDER = rf"^\s*(?:[A-Za-z]+,? )?{_N}[-/.] ?{_N}[-/.] ?[0-9]{{2}}"
_USUAL = re.compile(
    r"(?:(?P<year>\d{4})|\d\d?)(?P<mark>[-/.])\d\d?(?P=mark)(?(year)\d\d?|\d{4})"
    r"(?:(?P<joint>[ T])\d\d?:\d\d(?P<s>:\d\d(?P<f>\.\d+)?)?(?P<zone>Z|[-+]\d\d:\d\d)?)?"
)


def to_utc(times: pl.Series, zone: str) -> pl.Series:
    """Convert naive times in `zone` to naive UTC.

    When clocks go back, a repeated time is taken as the earlier one. When they go forward, a
    skipped time moves an hour later.
    """
    if zone == "UTC":
        return times

    def localised(local: pl.Expr) -> pl.Expr:
        return local.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")

    aware = pl.coalesce(localised(pl.first()), localised(pl.first() + timedelta(hours=1)))
    return evaluate(times, aware.dt.convert_time_zone("UTC").dt.replace_time_zone(None))


def _native(times: pl.Series, zone: str) -> pl.Series:
    """Convert a date or datetime column to naive UTC. `zone` applies if it has none of its own."""
    if getattr(times.dtype, "time_zone", None):
        times, zone = times.dt.convert_time_zone("UTC").dt.replace_time_zone(None), "UTC"
    return to_utc(evaluate(times.cast(STAMP, strict=False), _PLAUSIBLE), zone)


def _days(text: pl.Series, order: Order | None, ahead: int) -> pl.Series:
    """Rewrite each date as year-month-day text, without checking that the day exists."""
    year = pl.col("y").cast(pl.Int32)
    near = year + 1900 + 100 * (year + 2000 <= date.today().year + ahead)
    year = pl.when(pl.col("y").str.len_bytes() == 2).then(near).otherwise(year)
    day = pl.col("d").replace("", None).fill_null("1")
    joined = pl.concat_str(year, pl.col("m").replace(_MONTH), day, separator="-")
    days = text.clear(len(text))
    for form in [_ORDERED_FORMS[order], *_CLEAR_FORMS] if order else _CLEAR_FORMS:
        if days.has_nulls() and text.str.contains(form).any():
            found = text.str.extract_groups(form).struct.unnest().select(joined).to_series()
            days = days.zip_with(days.is_not_null(), found)
    return days


@cache
def _zone_names() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones() if "/" in name}


def _in_named_zones(times: pl.Series, names: pl.Series, zone: str) -> pl.Series:
    """Convert each time from the zone that it names, or from `zone`. An unknown name gives null."""
    result = to_utc(times, zone)
    own = {datetime(2020, month, 1, tzinfo=ZoneInfo(zone)).strftime("%Z") for month in (1, 7)}
    for name in names.drop_nulls().unique():
        rows = names.eq_missing(name).arg_true()
        if name in _ZONES:
            result.scatter(rows, times[rows] - timedelta(hours=_ZONES[name]))
        elif name in _zone_names():
            result.scatter(rows, to_utc(times[rows], _zone_names()[name]))
        elif name.upper() not in own:
            result.scatter(rows, None)
    return result


def parse_text(
    cells: pl.Series, order: Order | None, zone: str = "UTC", ahead: int = 15
) -> pl.Series:
    """Parse dates with separators or month names into UTC. With no `order`, 03/04/2026 is null.

    A two-digit year lies at most `ahead` years in the future.
    """
    text = folded(cells)
    for form, usual in _REWRITES.items():
        text = text.str.replace(form, usual)
    found = text.str.extract_groups(_CLOCK).struct.unnest()
    days = by_distinct(found["day"], lambda text: _days(text, order, ahead))
    hour, minute, second, oh, om = (
        pl.col(part).cast(pl.Int64).fill_null(0) for part in ("h", "m", "s", "oh", "om")
    )
    half = pl.col("half")
    valid = (hour < 24) & (minute < 60) & (second <= 60) & (oh <= 14)
    valid &= half.is_null() | (hour <= 12)
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    offset = (oh * 60 + om) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    micro = pl.col("f").str.pad_end(6, "0").str.slice(0, 6).cast(pl.Int64).fill_null(0)
    clock = pl.duration(hours=hour, minutes=minute - offset, seconds=second, microseconds=micro)
    midnight = days.str.to_datetime("%Y-%m-%d", time_unit="us", strict=False)
    times = found.select(pl.when(valid).then(pl.lit(midnight) + clock)).to_series()
    times = evaluate(times, _PLAUSIBLE)
    return times.zip_with(
        found["sign"].is_not_null(), _in_named_zones(times.clone(), found["zone"], zone)
    )


def from_counts(values: pl.Series, format: str, zone: str = "UTC") -> pl.Series:
    """Convert numbers that stand for dates into UTC times. `format` is one of COUNTS."""
    if format in _DIGITS:
        text = as_text(values) + _DIGITS[format]
        text = evaluate(text, pl.when(pl.first().str.len_bytes() == 14).then(pl.first()))
        return _native(text.str.to_datetime("%Y%m%d%H%M%S", time_unit="us", strict=False), zone)
    value = pl.first()
    if format == "apple_seconds":
        value, format = pl.when(value > 0).then(value + _APPLE_EPOCH), "epoch_s"
    if format in _SERIALS:
        per_day, before = _SERIALS[format]
        valid, micro = value > 366, ((value / per_day - before) * 86400).round() * 1e6
    else:
        micro, zone = value * (_EPOCHS | ELAPSED)[format], "UTC"
        # A zero among epoch times is a placeholder, not a row from 1970.
        valid = (micro >= 1e14) | (format in ELAPSED)
    whole = pl.when(valid, micro.abs() < 1e16).then(micro.round()).cast(pl.Int64, strict=False)
    return _native(evaluate(values, whole.cast(STAMP)), zone)


def count_format(values: pl.Series) -> str | None:
    """Return the format of COUNTS in which nearly all values are plausible dates, if any."""
    middle = values.median()
    if not isinstance(middle, float):
        return None
    digits = [name for name in _DIGITS if len(name) == len(f"{middle:.0f}")]
    epochs = [name for name, micro in _EPOCHS.items() if 3e14 < middle * micro < 5e15]
    for format in [*digits, *epochs, "serial"]:
        years = from_counts(values, format).dt.year().fill_null(0)
        if years.is_between(1920, date.today().year + 40).sum() >= 0.98 * len(values):
            return format
    return None


def read_dates(cells: pl.Series, field: Field, zone: str) -> tuple[pl.Series, pl.Series]:
    """Return the cells as UTC times, and a mask of the filled cells that are not dates.

    Times with no zone of their own are in `zone`, unless the column's name says UTC.
    """
    named_utc = "utc" in words(cells.name) and not re.search(r"[-+] ?\d", cells.name)
    zone = "UTC" if named_utc and not field.legacy else zone
    times, unreadable = _read_dates(without_codes(cells, field.missing), field, zone)
    blanks = pl.Series([] if field.legacy else _PLACEHOLDERS, dtype=STAMP)
    if field.missing:  # 1970-01-01 also stands for 1970-01-01 00:00:00
        blanks = blanks.append(parse_text(pl.Series(field.missing), field.order).drop_nulls())
    is_blank = times.is_in(to_utc(blanks, zone).clone().append(blanks).implode())
    return (times.set(is_blank.fill_null(False), None) if is_blank.any() else times), unreadable


def _read_dates(cells: pl.Series, field: Field, zone: str) -> tuple[pl.Series, pl.Series]:
    if cells.dtype.is_temporal():
        times = _native(cells, zone)
        return times, times.is_null() & cells.dt.year().is_between(1754, 2998).fill_null(False)
    if field.format in COUNTS:
        numbers, _ = read_numbers(cells, Field(type="number", decimal=field.decimal))
        if field.format in ("epoch_us", "epoch_ns", "yyyymmddhhmmss"):  # as long as card numbers
            numbers = cells.cast(pl.Float64, strict=False)
        times, cells = from_counts(numbers, field.format, zone), as_text(cells)
    else:
        cells = as_text(cells)
        times = _by_pattern(cells, field, zone)
    if not (unreadable := times.is_null() & cells.is_not_null()).any():
        return times, unreadable
    rest = unreadable.arg_true()
    # A user's pattern settles the order too, so a cell that departs from it is not given another.
    order = field.order if field.format in (None, *COUNTS) else None
    parsed = by_distinct(cells[rest], lambda text: parse_text(text, order, zone, field.years_ahead))
    text = folded(cells[rest].filter(parsed.is_null()))
    blank = text.is_in(NO_VALUE) | text.str.contains(NO_DATE)
    unreadable = unreadable.scatter(rest, False).scatter(rest.filter(parsed.is_null()), ~blank)
    return times.scatter(rest, parsed), unreadable


def _by_pattern(cells: pl.Series, field: Field, zone: str) -> pl.Series:
    """Parse with the user's strftime pattern or the first cell's: far quicker than `parse_text`."""
    pattern = field.format or _pattern_of(str(cells.drop_nulls().first()), field.order)
    if pattern is None:
        return pl.Series(cells.name, dtype=STAMP).clear(len(cells))
    cells = cells.str.strip_chars() if field.format else cells
    times = cells.str.to_datetime(pattern, time_unit="us", strict=False, cache=False)
    return _native(times, "UTC" if pattern.endswith("Z") else zone)


def _pattern_of(cell: str, order: Order | None) -> str | None:
    """Return the strftime pattern of a date in one of the commonest forms, or None."""
    if not (found := _USUAL.fullmatch(cell)):
        return None
    day = "ymd" if found["year"] else order if order != "ymd" else None
    if day is None:
        return None
    pattern = found["mark"].join(f"%{part}" for part in day.replace("y", "Y"))
    if found["joint"]:
        pattern += f"{found['joint']}%H:%M" + ":%S" * bool(found["s"]) + "%.f" * bool(found["f"])
    return pattern + {None: "", "Z": "Z"}.get(found["zone"], "%:z")
