"""The definition of bad: when a loan's horizon ends, and the whole definition in words."""

import math
from collections.abc import Mapping
from datetime import timedelta

import polars as pl

from fraudjob.columns import TIME
from fraudjob.labels.lateness import days_in_words
from fraudjob.labels.meanings import Meaning, meanings
from fraudjob.privacy import mask, nameable
from fraudjob.settings import Settings, format_duration
from fraudjob.times import local_time
from fraudjob.wording import plural, quoted

_MONTH = timedelta(days=365 / 12)


def _calendar_months(settings: Settings) -> int | None:
    """Return the horizon in calendar months, where it is meant so: "12mo" is stored as 360 days."""
    horizon = settings.labels.horizon
    if not (horizon and settings.labels.stays_bad) or horizon.seconds or horizon.days < 180:
        return None
    if horizon.days % 365 == 0:
        return horizon.days // 365 * 12
    return None if horizon.days % 30 else horizon.days // 30


def horizon_months(settings: Settings) -> int | None:
    """Return the month on book in which the horizon ends, if there is one."""
    horizon = settings.labels.horizon
    return (
        (_calendar_months(settings) or math.ceil(horizon / _MONTH - 0.1) or 1) if horizon else None
    )


def horizon_end(settings: Settings) -> pl.Expr:
    """Return the time at which each row reaches the horizon; null without one."""
    if months := _calendar_months(settings):
        start = local_time(settings.timezone)
        end = start.dt.offset_by(f"{months}mo").dt.replace_time_zone(
            settings.timezone, ambiguous="latest", non_existent="null"
        )
        in_utc = end.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return in_utc.fill_null(pl.col(TIME).dt.offset_by(f"{months}mo"))
    return pl.col(TIME) + pl.lit(settings.labels.horizon, pl.Duration("us"))


def definition_of_bad(settings: Settings, statuses: Mapping[str, int], *, listed: bool) -> str:
    """Say which rows count as positive and which as negative. The first sentence stands alone.

    `statuses` counts the rows of each label value, and `listed` says that lists name positives.
    """
    meant = meanings(statuses, settings.labels)

    def named(meaning: Meaning, *, only_late: bool = False) -> list[str]:
        among = [*days_in_words(meant), "late", "in arrears"] if only_late else meant
        found = nameable({s: statuses[s] for s in among if meant.get(s) == meaning})
        return [quoted(found).replace('" and "', '" or "')] if found else []

    if settings.traits.by_vintage:
        late = named("open", only_late=True)
        text = _of_loans(settings, named("positive"), named("indeterminate"), late, listed=listed)
    else:
        positive, negative, neither = (
            [f'"{settings.columns.label}" is {values}' for values in named(meaning)]
            for meaning in ("positive", "negative", "indeterminate")
        )
        positive += ["the row is on a list of labels"] * listed
        negative += ["the row is on no list"] * listed
        text = f"Positive: {', or '.join(positive)}"
        if horizon := settings.labels.horizon:
            text += f", within {format_duration(horizon)}" * bool(settings.labels.reported)
            negative.append(f"it has not gone bad by the horizon of {format_duration(horizon)}")
        text += f". Negative: {', or '.join(negative)}."
        text += "".join(f" Left out: {each}." for each in neither)
    if settings.delay and (settings.labels.horizon or timedelta(0)) < settings.delay:
        text += f" A row counts once it is {format_duration(settings.delay)} old."
    return mask(text)


def _of_loans(
    settings: Settings, bad: list[str], doubtful: list[str], late: list[str], *, listed: bool
) -> str:
    labels, horizon, ever = settings.labels, settings.labels.horizon, settings.labels.stays_bad
    bad, doubtful = ([f"marked {each}" for each in values] for values in (bad, doubtful))
    if days := labels.bad_from:
        bad.insert(0, f"{days} or more days past due")
        if labels.indeterminate_days:
            doubtful.insert(0, f"{labels.indeterminate_days} to {days - 1} days past due")
    bad += ["on a list of defaults"] * (listed or not bad)
    text, age = f"A loan is bad if it is {'ever ' * ever}{', or '.join(bad)}", ""
    if horizon:
        months = _calendar_months(settings)
        age = plural(months, "month") if months else plural(horizon.days, "day")
    dated = horizon and (labels.reported or ever)
    text += f"{',' * (len(bad) > 1)} within {age} of its start" if dated else " at any age"
    text += "; a cure does not undo that." if ever else ", unless a later status undoes that."
    if doubtful:
        text += (
            f" It is indeterminate, and left out, if {'at worst' if ever else 'at last'} it is "
            f"{', or '.join(doubtful)}."
        )
    if dated and not labels.reported:
        text += " A loan that is marked bad in its first export counts at any age."
    if not horizon:
        return (
            f"{text} Any other loan is good once it has closed."
            if not listed
            else (f"{text} Any other loan is good.")
        )
    even = "".join(f", even if it is {each} then" for each in late)
    return f"{text} Any other loan is good once it is {age} old{even}."
