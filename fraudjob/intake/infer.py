"""Infer a column's type, its codes for no value and its spellings from a sample of its values."""

import re

import polars as pl

from fraudjob.columns import ColumnType
from fraudjob.intake import dates, numbers
from fraudjob.intake.cells import NO_DATE, as_text, without_point
from fraudjob.intake.schema import words
from fraudjob.store.records.schema import Field, Schema

PERSONAL = (
    r"^[^@\s]+@[^@\s]+\.\w+$"  # mail address
    r"|^(?:[0-9]{1,3}\.){3}[0-9]{1,3}$"  # IP address
    r"|^[0-9*xX•]{4}(?:[ -]?[0-9*xX•]){8,15}$"  # card number, masked or not
    r"|^[A-Z]{2}[0-9]{2}(?: ?[A-Z0-9]){11,30}$"  # IBAN
    r"|^[0-9]{3}-[0-9]{2,3}-[0-9]{4}$|^\+[0-9][0-9 ()-]{8,}$"  # tax or telephone number
)
# By its values alone, a serial day or an epoch time is a number like any other.
_DATE_NAME = re.compile(r"(?i:(?<![a-z])(date|dob|timestamp|opened)(?![a-z])|_at$)|[a-z]Date$")
_VERSION = r"^(?:[0-9]\.[0-9]+|[0-9]+\.[0-9])\.[0-9]{1,2}$"
_CURRENCIES = "usd|eur|gbp|chf|jpy|cny|rmb|inr|brl|cad|aud|mxn|zar|sek|nok|dkk|pln"
_MONEY = {"amount", "amt", "amnt", "balance", "principal", "price", "income", "salary", "fee"}
_MONEY |= {"montant", "betrag", "importe", "importo", "monto", "valor", "bedrag"}
_NOT_MONEY = {"id", "code", "no", "number", "ref", "band", "bucket", "range", "group", "type"}
_NOT_MONEY |= {"account", "acct", "card", "date", "class", "bin", "tier"}
PAST = {"birth", "birthdate", "birthday", "dob", "born"}
FUTURE = {"maturity", "matures", "expiry", "expiration", "expires", "exp", "due", "end", "until"}
_NINES = r"^(?:-9{2,}|9{2,}[6789])(?:\.9+)?$"
_MOST_SPELLINGS = 500


def is_money(name: str) -> bool:
    """Return whether a column's name says that it holds sums of money."""
    named = name_words(name)
    return bool(named & _MONEY or name.lower().endswith("amt")) and not named & _NOT_MONEY


def name_words(name: str) -> frozenset[str]:
    """Return the words of a column's name, without any digits, as in PAY_AMT1."""
    return words(re.sub(r"\d", " ", name))


def infer_field(sample: pl.Series, kind: ColumnType | None, zone: str) -> Field:
    """Return what a new column's `sample` shows of it. A `kind` of None is inferred."""
    signs = None
    if sample.dtype == pl.String and kind in (None, "number"):
        signs = numbers.sign_style(sample.head(2000))
        dated = sample.filter(~sample.str.contains(NO_DATE))
        if kind is None and 0 < len(dated) < len(sample) and infer_type(dated, zone) == "date":
            kind = "date"
    if signs and kind is None:  # with its signs, 0000000095G is no code with leading zeros
        plain = numbers.with_minus(sample, signs)
        kind = "number" if signs == "overpunch" or infer_type(plain, zone) == "number" else None
    kind, named = kind or infer_type(sample, zone), name_words(sample.name)
    ahead = 0 if named & PAST else 60 if named & FUTURE else 15
    signs = signs if kind == "number" else None
    return Field(type=kind, signs=signs, years_ahead=ahead, legacy=False)


def missing_codes(values: pl.Series, *, money: bool) -> list[str]:
    """Return the repeated runs of nines, such as 99999999 or -999, that lie far from all else.

    A sum of `money` may well be 999 or 9999, so it takes more digits and a wider gap.
    """
    if not values.count() or (values.max() < 996 and values.min() > -99):  # type: ignore[operator]
        return []
    values = values.drop_nulls()
    nines = as_text(values).str.contains(_NINES) & ~values.is_between(0, 9990 if money else 0)
    others, codes = values.filter(~nines), values.filter(nines & values.is_duplicated())
    if others.n_unique() < 10:
        return []
    low, high = others.sort()[[0, -1]] * (20 if money else 5)
    return as_text(codes.filter(~codes.is_between(min(low, 0), max(high, 0))).unique()).to_list()


def infer_type(sample: pl.Series, zone: str) -> ColumnType:
    """Return the type of the column from a `sample` that is trimmed and has no blanks."""
    if sample.dtype.is_temporal():
        return "date"
    if sample.dtype == pl.Boolean:
        return "number"
    text = without_point(as_text(sample))
    if _DATE_NAME.search(sample.name):
        values = numbers.to_float(text.str.replace(",", ".", literal=True))
        if dates.count_format(values):
            return "date"
    values = numbers.to_float(text)
    if not values.has_nulls() and (values != values.floor()).sum() > len(text) / 2:
        return "number"
    whole = text.filter(text.str.contains(r"^[0-9]+$"))
    if len(whole) > len(text) / 2:
        lengths = whole.str.len_bytes()
        if lengths.eq(8).all() and dates.count_format(numbers.to_float(whole)) == "yyyymmdd":
            return "date"
        # Sums of money differ in length; account and telephone numbers do not.
        same_length = lengths.n_unique() == 1 and len(whole) >= 20 and whole.n_unique() > 1
        money = is_money(sample.name)
        sizes = whole.str.strip_chars_start("0").str.len_bytes() if money else lengths
        if (sizes >= (9 if same_length and not money else 13)).sum() > len(text) / 2:
            return "text"
        if not money and whole.str.contains(r"^0[0-9]").any():
            return _text_or_category(text)
    if not values.has_nulls():
        return "number"
    head = text.head(2000)
    if head.str.contains(PERSONAL).sum() > len(head) / 2:
        return "text"
    if head.str.contains(r"(?i)\d|^(true|false)$").sum() > len(head) / 2:
        unit = numbers.usual_unit(head)
        # Letters before digits are more often a code, as in POS 12, than a currency.
        usual = head.str.contains(rf"(?i)^(?:{_CURRENCIES})|\p{{Sc}}|^\P{{L}}|^true|^false")
        priced = (
            head.n_unique() > 20 and head.str.contains(r"[0-9][.,][0-9]{2}$").sum() > len(head) / 2
        )
        plain = usual.sum() > len(head) / 2 or priced or is_money(sample.name)
        if plain and _mostly(head, numbers.written_as_numbers(head, unit)):
            return "number"
        dated = dates.parse_text(head, "dmy", zone).is_not_null()
        if head.str.contains(dates.NEEDS_ORDER).any():
            dated |= dates.parse_text(head, "mdy", zone).is_not_null()
        if _mostly(head, dated & ~head.str.contains(_VERSION)):
            return "date"
    return _text_or_category(text)


def _mostly(text: pl.Series, readable: pl.Series) -> bool:
    """Return whether the unreadable cells are few enough to be typos, unlike 3+ in 0, 1, 2, 3+."""
    others = len(text) - int(readable.sum())
    if others <= max(1, len(text) // 100):
        return others < len(text) / 2
    return others <= len(text) / 5 and text.filter(readable).n_unique() > 20


def _text_or_category(text: pl.Series) -> ColumnType:
    distinct = text.n_unique()
    nearly_unique = len(text) >= 20 and distinct > 0.9 * len(text)
    varied = distinct > 50 and distinct > len(text) / 2
    prose = varied and text.str.contains(r"\S \S").sum() > len(text) / 4
    return "text" if nearly_unique or prose else "category"


def with_spellings(schema: Schema, earlier: Schema, cells: pl.DataFrame) -> Schema:
    """Return the schema with each level's commonest spelling. An `earlier` spelling stands.

    Levels are stored in lower case, and reports show them as the files do.
    """
    result, dtypes = dict(schema), cells.schema
    for name, field in schema.items():
        known = earlier[name].spellings if name in earlier else {}
        listed = field.type == "category" and dtypes.get(name) == pl.String
        if listed and len(known) < _MOST_SPELLINGS:
            counts = cells[name].drop_nulls().alias("level").value_counts()
            ranked = counts.sort("count", "level", descending=[False, True])["level"]
            found = {text.strip().lower(): text.strip() for text in ranked.tail(_MOST_SPELLINGS)}
            found = {level: text for level, text in found.items() if text != level}
            result[name] = field.replace(spellings=found | known)
    return result
