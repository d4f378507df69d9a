"""Parse formatted numbers: 1.234,50, (12.50), $1,200, 13.5%, 36 months."""

from typing import Literal

import polars as pl

from fraudjob.intake.cells import NO_VALUE, by_distinct, folded, has_any, without_codes
from fraudjob.store.records.schema import Decimal, Field

_FORM = (
    r"^(?P<open>\()?(?P<sign>[-+])? ?"
    r"(?P<before>[a-z]{0,3}\p{Sc}|[a-z]{2,3}\. ?|\p{L}{1,3} |[a-z]{3}|r[mps]|s/)? ?"
    r"(?P<inner>[-+(])?(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?)(?P<power>e[-+]?[0-9]+)?"
    r"(?P<after> ?[%\p{Sc}元]| \p{L}{1,12})?(?P<minus>-)?(?P<close>\))?$"
)
_GROUPS = r"[0-9]+|[1-9][0-9]{0,2}(?:[ '][0-9]{3})+"
_VALID: dict[Decimal, str] = {
    ".": rf"^(?:{_GROUPS}|[1-9][0-9]{{0,2}}(?:,[0-9]{{2}})*(?:,[0-9]{{3}})+)?(?:\.[0-9]*)?$",
    ",": rf"^(?:{_GROUPS}|[1-9][0-9]{{0,2}}(?:\.[0-9]{{3}})+)?(?:,[0-9]+)?$",
}
# These change the size or sign of the number, so dropping them would misread it.
_NOT_UNITS = ["k", "m", "mm", "mn", "b", "bn", "thousand", "million", "billion", "cr", "dr", "万"]
_EITHER_MARK = r"^[-+]?[1-9][0-9]{0,2}\.[0-9]{3}$"
_PLAIN_VOTES = [
    pl.first().str.contains(".", literal=True).sum().alias("marked"),
    pl.first().str.contains(_EITHER_MARK).sum().alias("either"),
]
_CREDIT_DEBIT = r"(?i)(\d) ?[cd]r\.?\s*$"
_TRUTHS = {"true": "1", "false": "0", "inf": "1e999", "-inf": "-1e999", "infinity": "1e999"}


def _parse(cells: pl.Series, *, legacy: bool = False) -> pl.DataFrame:
    """Return each cell's unit, and its value with "." and with "," as the decimal mark."""
    text = folded(cells).str.replace_many(["\u2212", "\u2013", "\u2019"], ["-", "-", "'"])
    text = text.str.replace(r"^(\p{Sc}) ?-$|^- ?(\p{Sc})$", "${1}0${2}")  # accountants' zero
    if not legacy:  # the dash in 12.- stands for no cents, and is no minus
        text = text.str.replace(r"([0-9][.,])--?( \S+)?$", "${1}00$2")
    found = text.replace(_TRUTHS).str.extract_groups(_FORM).struct.unnest()
    opened = pl.col("open").is_not_null() | pl.col("inner").eq_missing("(")
    signs = pl.any_horizontal(pl.col("sign", "inner", "minus").eq_missing("-"))
    unit = pl.concat_str(pl.col("before", "after").str.strip_chars(" ."), ignore_nulls=True)
    unit = unit.str.replace(r"^(\p{L}{2,})s$", "$1")
    well_formed = (opened == pl.col("close").is_not_null()) & ~unit.is_in(_NOT_UNITS)

    def value(mark: Decimal) -> pl.Expr:
        digits = pl.col("digits").str.replace_all(f"[^0-9{mark}]", "").str.replace(",", ".")
        size = (digits + pl.col("power").fill_null("")).cast(pl.Float64, strict=False)
        valid = well_formed & pl.col("digits").str.contains(_VALID[mark])
        return pl.when(valid).then(pl.when(opened | signs).then(-size).otherwise(size)).alias(mark)

    return found.select(value("."), value(","), unit=unit)


def sign_style(cells: pl.Series) -> Literal["cr_dr", "overpunch"] | None:
    """Return how a ledger has written the signs of these numbers, if it is not with a minus."""
    if not to_float(cells).has_nulls():
        return None
    if cells.str.contains(_CREDIT_DEBIT).sum() > max(1, len(cells) / 100):
        return "cr_dr"
    punched = cells.str.contains(r"^[0-9]{3,}[0-9{}A-R]$").all()
    return "overpunch" if punched and cells.str.contains("[{}]$").any() else None


def with_minus(cells: pl.Series, signs: str | None) -> pl.Series:
    """Rewrite 9.57 CR as -9.57, or COBOL's 95P as -957. Debits count as positive."""
    if not signs or cells.dtype != pl.String:
        return cells
    if signs == "cr_dr":
        negated = cells.str.replace(r"(?i)^\s*(.*\d) ?cr\.?\s*$", "-$1")
        return negated.str.replace(_CREDIT_DEBIT, "$1")
    found = cells.str.strip_chars().str.replace(r"^([0-9]+[}J-R])$", "-$1")
    digits = found.str.replace_many(list("{ABCDEFGHI}JKLMNOPQR"), list("0123456789" * 2))
    return digits.zip_with(found.str.contains(r"^-?[0-9]+[{}A-R]$").fill_null(False), cells)


def to_float(cells: pl.Series) -> pl.Series:
    """Cast the cells to floats. Formatted numbers and words become null."""
    return cells.cast(pl.Float64, strict=False)


def decimal_votes(cells: pl.Series) -> dict[str, int]:
    """Count the cells whose decimal mark must be ".", must be ",", or could be "either"."""
    if not has_any(cells, ".,"):
        return {}
    if not to_float(cells).has_nulls():
        marked, either = cells.to_frame().select(_PLAIN_VOTES).row(0)
        return {".": marked - either, ",": 0, "either": either}
    point, comma = pl.col("."), pl.col(",")
    either_way = (point != comma).fill_null(False)
    # Nobody writes dollars or pounds with three decimals after a comma.
    dollars = either_way & pl.col("unit").is_in(["$", "£"]) & (point.abs() > comma.abs())
    votes = _parse(cells).select(
        ((point.is_not_null() & comma.is_null()) | dollars).sum().alias("."),
        (comma.is_not_null() & point.is_null()).sum().alias(","),
        either=(either_way & ~dollars).sum(),
    )
    return votes.row(0, named=True)


def usual_unit(cells: pl.Series) -> str | None:
    """Return the commonest unit or currency of the numbers, such as "%" or "$", if any."""
    if not to_float(cells).has_nulls():
        return None
    units = _parse(cells).filter(pl.coalesce(".", ",").is_not_null())["unit"]
    return (units.mode().min() or None) if len(units) else None  # type: ignore[return-value]


def written_as_numbers(cells: pl.Series, unit: str | None) -> pl.Series:
    """Mark the cells that are numbers in `unit`, with either decimal mark."""
    return _parse(cells).select(pl.coalesce(".", ",").is_not_null() & _has_unit(unit)).to_series()


def _has_unit(unit: str | None) -> pl.Expr:
    found = pl.col("unit")
    return found.is_in(["", unit]) if unit else found.str.contains(r"^[%\p{Sc}]?$")


def read_numbers(cells: pl.Series, field: Field) -> tuple[pl.Series, pl.Series]:
    """Return the cells as floats, and a mask of the filled cells that are not numbers.

    A whole number as long as a card number counts as unreadable, so that it is never shown.
    """
    if cells.dtype.is_temporal():
        return pl.Series(cells.name, [None] * len(cells), pl.Float64), cells.is_not_null()
    cells = with_minus(without_codes(cells, field.missing), field.signs)
    plain = cells
    if field.decimal == "," and cells.dtype == pl.String:  # a cell with a point is not plain then
        plain = cells.str.replace(".", "_", literal=True).str.replace(",", ".", literal=True)
    values = to_float(plain)
    if cells.dtype == pl.String and values.null_count() > cells.null_count():
        rest = (values.is_null() & cells.is_not_null()).arg_true()
        values = values.scatter(rest, by_distinct(cells[rest], lambda c: _formatted(c, field)))
    unreadable = values.is_null()
    if cells.has_nulls():
        unreadable &= cells.is_not_null()
    if field.missing:  # a code may be written 99,999.00
        values = without_codes(values, field.missing)
    if not are_clean_floats(values):
        size = values.abs()
        card = (size.is_between(1e13, 1e19) & (size == size.floor())).fill_null(False)
        values, unreadable = values.set(card, None).fill_nan(None), unreadable | card
    if field.scale or field.factor:
        factor = (field.scale or 1) * (field.factor or 1)
        values = (values * factor).round_sig_figs(14) + 0  # adding 0 turns -0 into 0
    return values, unreadable


def are_clean_floats(values: pl.Series) -> bool:
    """Return True only for floats with no NaN, no infinity and none as long as a card number."""
    return values.dtype == pl.Float64 and (values.dot(values) or 0) < 1e26


def _formatted(cells: pl.Series, field: Field) -> pl.Series:
    """Parse formatted numbers, giving NaN for a mark such as "n/a" and null for anything else."""
    value = pl.when(_has_unit(field.unit)).then(pl.col(field.decimal or "."))
    blank = folded(cells).is_in(NO_VALUE)
    parsed = _parse(cells, legacy=field.legacy)
    return parsed.select(pl.when(blank).then(float("nan")).otherwise(value)).to_series()
