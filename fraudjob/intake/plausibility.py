"""Check what the reading of each new column leads to, and ask if that is implausible."""

import re
from collections.abc import Iterator
from datetime import date

import polars as pl

from fraudjob.intake import dates, infer, numbers
from fraudjob.intake.cells import as_text, levels, shape
from fraudjob.intake.schema import JOINT
from fraudjob.intake.table import LocatedRefusal
from fraudjob.settings import Settings
from fraudjob.store.records.schema import Field, Schema

_LIKE_DATE = (
    r"^(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ]+\p{L}{3,9}\.?[-/. ]+(?:\d\d){1,2}"
    r"|\d\d?[-/. ]+\d\d?[-/. ]+(?:19|20|25)\d\d)(?:[ T,].{0,40})?$"
)
_LIKE_AMOUNT = r"^[^\d]{0,5}\d{1,3}(?:[.,' ]?\d{3})*[.,]\d\d[^\d]{0,5}$"
_LIKE_BLANK = r"(?i)^(?:not? |undef|unavail|(?:xna|n[./]?[dr]|k\.?a)\b)"
_THOUSANDTHS = {"bhd", "bd", "jod", "jd", "kwd", "kd", "lyd", "omr", "tnd"}  # dinars and rials
_CURRENCY = {"currency", "ccy", "curr", "cur", "währung", "devise", "moneda", "moeda", "valuta"}


def questions(
    samples: dict[str, pl.Series], fields: Schema, settings: Settings
) -> Iterator[LocatedRefusal]:
    """Yield a refusal for each sampled column whose reading is implausible and was not set."""
    for name, cells in samples.items():
        if len(cells) and name not in settings.columns.formats:
            for cause, keys in _doubts(cells, fields[name], settings):
                if cause:
                    yield LocatedRefusal(f'column "{name}": {cause}', settings=keys)
                    break


def _doubts(
    cells: pl.Series, field: Field, settings: Settings
) -> Iterator[tuple[str | None, list[str]]]:
    """Yield the doubt, if any, of each check that applies, with the settings that answer it."""
    name, columns, is_text = cells.name, settings.columns, cells.dtype == pl.String
    dated = field.type == "date" and field.format not in dates.ELAPSED
    if columns.amount and not columns.currency:
        yield _several_currencies(cells, columns.amount), ["currency", "rates"]
    if name not in columns.types and not dated:
        yield _unread_dates(as_text(cells.head(2000))), ["formats", "types"]
    if field.type == "number":
        values = numbers.read_numbers(cells, field)[0]
        if is_text:
            yield _thousands(cells, field, settings), ["decimal"]
            yield _several_signs(cells, field), ["formats"]
        if name == columns.amount:
            yield _negative(values), ["formats"]
        elif name not in columns.missing:
            yield _far_value(values, 100 if infer.is_money(name) else 10, 0), ["missing"]
    elif name in columns.types or name in columns.entities:
        return
    elif dated:
        times = dates.read_dates(cells, field, "UTC")[0].drop_nulls()
        yield _year_first(cells, times, field, settings) if is_text else None, ["date_order"]
        yield _era(cells, times, field, settings), ["formats"]
        if name not in columns.missing:
            days = times.dt.epoch("d")
            yield _far_value(days - (days.unique().quantile(0.5) or 0), 5, 730), ["missing"]
    elif is_text and field.type != "date":
        yield _left_as_text(cells.head(2000)), ["missing", "types"]


def assumptions(
    fields: Schema, earlier: Schema, new: dict[str, pl.Series], settings: Settings
) -> Iterator[tuple[str, str]]:
    """Yield a column and a note for each guess that the user should know of.

    `new` has the samples of the columns that are not in the `earlier` schema.
    """
    for name, field in fields.items():
        if field.scale:
            yield name, f"had percentages on another scale: multiplied by {field.scale:g}."
        before = earlier[name].missing if name in earlier else None
        if field.missing not in (None, before) and name not in settings.columns.missing:
            codes = f"{', '.join(field.missing)} as no value" if field.missing else "NA as a level"
            yield name, f"is read with {codes}. columns.missing can say otherwise."
        if name not in new or name in settings.columns.formats:
            continue
        if field.format == "seconds":
            units = "If it counts minutes, hours or days, say so in columns.formats."
            yield name, f"is read as seconds from some start. {units}"
        if field.signs == "cr_dr":
            yield name, 'is read with CR as negative. "negated" in columns.formats reverses that.'
        first = as_text(new[name].head(100))
        if field.type == "number" and first.str.contains(r"^[-+]?00[0-9]+$").any():
            cents = 'If it is in "cents", say so in columns.formats.'
            yield name, f"is padded, with no decimal mark. {cents}"


def mostly_negative(amounts: pl.Series) -> bool:
    """Return whether purchases seem to be written as negative, as on a bank statement."""
    return (amounts < 0).sum() > max(20, 2 * (amounts > 0).sum())


def _negative(amounts: pl.Series) -> str | None:
    if not mostly_negative(amounts):
        return None
    return (
        "most amounts are negative, so no loss would be expected. If those are the purchases, give "
        'the column "negated" in formats under [columns]; if not, give it its decimal mark.'
    )


def _several_currencies(cells: pl.Series, amount: str) -> str | None:
    """Doubt an amount beside a column that gives it several currencies."""
    words = infer.name_words(cells.name)
    # "Billing currency" goes with "amount" or "billing amount", and not with "settled amount".
    own, others = infer.name_words(amount) - {"amount", "amt"}, words - _CURRENCY - {"code"}
    if not words & _CURRENCY or (own and others and own != others) or "usd" in own or "eur" in own:
        return None
    codes = levels(cells).drop_nulls().unique()
    if len(codes) < 2 or not codes.str.contains(r"^(?:[a-z]{3}|[0-9]{2,3}|\p{Sc})$").all():
        return None
    return (
        f'it names {len(codes)} currencies, whose "{amount}" cannot be added up. Under [columns], '
        f'set currency = "{cells.name}" and a rate for each, as in '
        'rates = { USD = 1, JPY = 0.007 }; or currency = "none" if all are in one.'
    )


def _several_signs(cells: pl.Series, field: Field) -> str | None:
    """Doubt plain numbers among which some have one currency sign, and some another."""
    signed = cells.filter(numbers.to_float(cells).is_null())
    if field.unit or signed.str.extract(r"(\p{Sc})").drop_nulls().n_unique() < 2:
        return None
    way = "Export plain numbers with the currency in a column of its own, or give it its decimal"
    return f"it has several currency signs. {way} mark in formats under [columns]."


def _thousands(cells: pl.Series, field: Field, settings: Settings) -> str | None:
    """Doubt a decimal mark that always has three digits after it, as in $98.470 beside $990."""
    if not (mark := field.decimal) or settings.source.decimal:
        return None
    marked = cells.filter(cells.str.contains(mark, literal=True))
    if len(marked) < 5 or not marked.str.contains(rf"^\D*[1-9]\d{{0,2}}[{mark}]\d{{3}}\D*$").all():
        return None
    # What writes 990.000 as 990 would write 98.470 as 98.47.
    whole = cells.str.contains(r"^\D*[1-9]\d*\D*$").any() and marked.str.contains(r"0\D*$").any()
    money = infer.is_money(cells.name) and len(marked) >= 20 and field.unit not in _THOUSANDTHS
    if not (whole or money or "$" in (field.unit or "")):
        return None
    called, other = ("point", ",") if mark == "." else ("comma", ".")
    return (
        f"numbers like {shape(marked[0])} always have three digits after the {called}, so it may "
        f'mark thousands. Set decimal = "{other}" under [source] if it does, or "{mark}" if not.'
    )


def _far_value(values: pl.Series, factor: float, least: float) -> str | None:
    """Doubt a common value that is `factor` times as far from 0 as `least` and all other values."""
    sizes = values.abs().drop_nulls()
    farthest = sizes.filter(sizes == sizes.max()) if len(sizes) else sizes
    if len(farthest) < max(3, len(sizes) / 100) or sizes.n_unique() <= 10:
        return None
    if farthest[0] <= factor * max(least, sizes.unique().sort()[-2]):
        return None
    end = "lowest" if -farthest[0] in values else "highest"
    return (
        f"its {end} value is common, and lies far from all others. If it stands for no value, list "
        "it in missing under [columns]; if not, give the column an empty list there."
    )


def _years(times: pl.Series) -> tuple[int, int, int]:
    """Return the first, middle and last year, without the outermost hundredth at each end."""
    years = times.dt.year()
    first, middle, last = (int(years.quantile(share) or 0) for share in (0.01, 0.5, 0.99))
    return first, middle, last


def _year_first(cells: pl.Series, times: pl.Series, field: Field, settings: Settings) -> str | None:
    """Doubt 25-03-01 as a day in 2001, if year first gives a shorter and more recent span."""
    if field.order == "ymd" or settings.source.date_order:
        return None
    if not cells.str.contains(r"^\d\d[-/.]\d\d?[-/.]\d\d(?:\D|$)").all():
        return None
    other = dates.parse_text(cells, "ymd")
    (first, middle, last), (start, centre, end) = _years(times), _years(other)
    recent = middle + 5 < centre and end <= date.today().year
    if not (recent and other.count() >= len(times) and end - start <= last - first):
        return None
    return (
        f"its dates run from {first} to {last}, or from {start} to {end} if the year comes first. "
        f'Set date_order = "ymd" or "{field.order}" under [source].'
    )


def _era(cells: pl.Series, times: pl.Series, field: Field, settings: Settings) -> str | None:
    """Doubt dates that lie long ago, far ahead, at both ends of a century, or all before 1 am."""
    named, now, is_text = infer.name_words(cells.name), date.today().year, cells.dtype == pl.String
    first, _, last = _years(times)
    if not last:
        return None
    days = times.dt.month().n_unique() * times.dt.day().n_unique()
    # With its day taken for the year, as in 25-Mar-01, a column has many years and few days.
    as_days = 2001 <= first < last - 15 <= 2016 and (days <= 3 or (days <= 24 and last >= 2030))
    if field.format == "serial" and last < 1990 and not named & infer.PAST:
        way = "If they are SAS's or Stata's, give it \"sas_days\" in formats under [columns]; "
        way += 'if they count from 1970, "epoch_days"; if they are Excel\'s, "serial".'
    elif field.format in ("epoch_s", "epoch_ms") and first > now + 1 and not named & infer.FUTURE:
        way = 'If they are SAS\'s or Stata\'s, give it "sas_seconds" or "stata_ms" in formats '
        way += f'under [columns]; if not, "{field.format}".'
    elif field.format == "epoch_s" and last + 31 <= now and not named & infer.PAST:
        way = 'If they count from 2001, as Apple\'s do, give it "apple_seconds" in formats under '
        way += '[columns]; if not, "epoch_s".'
    elif is_text and last > now and first < now - 70 and last - first < 100:
        way = 'If its years have two digits, give it "past" or "future" in formats under [columns].'
    elif is_text and as_days and not cells.str.contains(r"\d{4}").any():
        way = 'If those years are days, give it a pattern such as "%y-%b-%d" in formats under '
        way += '[columns]; if not, "past" or "future".'
    elif JOINT in cells.name and times.dt.hour().max() == 0 and len(times.dt.minute().unique()) > 5:
        way = "All are before 1 am. If 0905 is 09:05, export it so, or give the column a pattern "
        way += 'such as "%Y%m%d 00:%H:%M" in formats under [columns].'
    elif cells.name == settings.columns.time and (last < 1960 or last - first > 60):
        way = 'Name another time, such as "Date + Time", or set its formats under [columns].'
    else:
        return None
    return f"its values are read as dates from {first} to {last}. {way}"


def _unread_dates(cells: pl.Series) -> str | None:
    """Doubt values that look like dates, or have a date's digits under its name, as 250301 has."""
    like = cells.str.contains(_LIKE_DATE)
    if re.search(r"(?i:(^|[\W_])(date|datum)|_dt)$|[a-z]Date$", cells.name):
        like |= cells.str.contains(r"^\d{6,8}$|^.{1,30}\D(?:19|20)\d\d$|\(\d{13}")
    if like.sum() <= 0.95 * len(cells):
        return None
    return (
        f"values like {shape(cells[0])} look like dates, but cannot be read. Under [columns], give "
        'their pattern in formats, such as "%y%m%d", or the column another type in types.'
    )


def _left_as_text(cells: pl.Series) -> str | None:
    """Doubt a column of text that looks like amounts, or like numbers and a code."""
    most, cell = 0.9 * len(cells), shape(cells[0])
    or_text = 'or give it "text" or "category" in types under [columns].'
    readable = numbers.to_float(cells).is_not_null()
    values, others = cells.filter(readable), cells.filter(~readable)
    measured = values.str.contains(r"\.\d*[1-9]").any() or others.str.contains(_LIKE_BLANK).all()
    measured |= infer.is_money(cells.name)
    if measured and values.n_unique() > 20 and 0 < others.n_unique() <= 3:
        way = f"If that means no value, list it in missing, {or_text}"
        return f"it holds numbers, and words like {shape(others[0])}. {way}"
    like = r"^\D{0,8}\d[\d.,' ]*\D{0,8}$" if infer.is_money(cells.name) else _LIKE_AMOUNT
    amounts = cells.filter(cells.str.contains(like) & ~cells.str.contains(infer.PERSONAL))
    if len(amounts) > most and amounts.n_unique() > max(20, len(cells) / 4):
        way = f"Export plain numbers, with any currency in a column of its own, {or_text}"
        return f"values like {cell} look like numbers, but cannot be read. {way}"
    return None
