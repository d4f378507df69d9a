"""Guess each column's role from the words in its name and the shape of its values."""

import re
from collections.abc import Collection, Mapping
from typing import Any

import polars as pl

from fraudjob.columns import ColumnType
from fraudjob.errors import Question
from fraudjob.intake.convert import statuses
from fraudjob.intake.dates import count_format
from fraudjob.intake.trade_words import GROUPS, names_a_protected_trait, trade_words
from fraudjob.kinds import KindName
from fraudjob.labels.meanings import SPELLINGS, Meaning, is_set_or_blank, usual_meaning
from fraudjob.wording import quoted

_KEY, _EVENT, _PARTY = GROUPS["key"], GROUPS["event"], GROUPS["party"]
_CLOCK, _START = GROUPS["clock"], GROUPS["start"]
_MOST_STATUSES = 20
# Statuses beyond those that a run knows. `init` lists the ones that it finds under [labels].
_STATUSES: dict[Meaning, str] = {
    "positive": "(confirmed)?fraud|cbk|charged?back|(charged?|chg|write|written)off",
    "negative": "completed|paidinfull|paidoff|fullypaid|(no|not|non)(fraud|default|chargeback)",
    "open": r"(pastdue|late|overdue)(\d+days)?|\d+(dpd|dayspastdue|dayslate)|delinquent|performing",
}
_PROTECTED_LEVELS = {"male", "female", "married", "divorced", "widowed", "hispanic", "caucasian"}


def names_a_party(name: str) -> bool:
    """Return whether a column's name is that of a customer, card, terminal or the like."""
    named = trade_words(name)
    return bool(named & _PARTY) and named <= _PARTY | _KEY | {"name", "address"}


def _could_be_codes(cells: pl.Series) -> bool:
    """Return whether the values could be codes: text, or numbers without a fraction."""
    return cells.dtype == pl.String or (cells.dtype.is_float() and (cells == cells.floor()).all())


def _is_filled(cells: pl.Series) -> bool:
    return cells.null_count() <= 0.05 * len(cells)


def only_best(merits: Mapping[str, Any], option: str, role: str, way_out: str) -> str | None:
    """Return the column with the most merit for a role, if any. Ask for `option` if several tie."""
    highest = max(merits.values(), default=None)
    best = [name for name in merits if merits[name] == highest]
    if len(best) > 1:
        raise Question(f"{role} could be any of {quoted(best)}. {way_out}", option)
    return best[0] if best else None


def guess_meaning(status: str) -> Meaning:
    """Return what a label value is likely to mean, however its words are spaced."""
    letters = re.sub(r"[\W_]", "", status.rpartition(":")[2])
    likely = (each for each, pattern in _STATUSES.items() if re.fullmatch(pattern, letters))
    return next(likely, usual_meaning(status.removesuffix(".")))


def guess_label(rows: pl.DataFrame) -> str | None:
    """Return the column that says how each row turned out. Raise if several could."""
    doubts = {cells.name: _doubt_as_label(cells) for cells in rows}
    merits = {name: -doubt for name, doubt in doubts.items() if doubt is not None}
    return only_best(merits, "label", "The label", "Name it with --label.")


def _doubt_as_label(cells: pl.Series) -> int | None:
    """Rank a column as the label, from 0 for the surest. Return None if it cannot be one."""
    named = trade_words(cells.name)
    outcome, weak = named & GROUPS["outcome"], named & GROUPS["weak_outcome"]
    if named & GROUPS["not_outcome"] or cells.dtype.is_temporal():
        return None
    if outcome and is_set_or_blank(cells):
        cells = cells.cast(pl.String).fill_null("0")
    if not (outcome or weak or cells.dtype == pl.String):
        return None
    if not 2 <= cells.drop_nulls().n_unique() <= _MOST_STATUSES:
        return None
    meant = {value: guess_meaning(value) for value in statuses(cells).drop_nulls().unique()}
    found = set(meant.values())
    plain = {"positive", "negative"} <= found and (
        "unknown" not in found or cells.dtype == pl.String
    )
    # Whether a value names the bad outcome itself: "charged off" does, and "yes" does not.
    worded = any(meant[each] == "positive" for each in meant.keys() - SPELLINGS["positive"])
    # "has_cbk" and "LoanStatus" name the outcome alone. "default_on_file" may be of another loan.
    alone = (outcome or weak) and named <= outcome | weak | _EVENT | GROUPS["flag"]
    ranks = [
        plain and outcome and alone,
        worded and (alone or (plain and (outcome or weak))),
        plain and (outcome or alone or (worded and "unknown" not in found)),
        alone and (len(meant) == 2 or {"loan", "status"} <= named),
    ]
    return next((doubt for doubt, holds in enumerate(ranks) if holds), None)


def ask_for_label(rows: pl.DataFrame) -> Question:
    """Return the question that asks for --label, with the columns that could be it."""
    pairs = [cells.name for cells in rows if cells.drop_nulls().n_unique() == 2]
    hint = f" These have two values: {quoted(reversed(pairs))}." if pairs else ""
    return Question(
        f"No column is plainly the label.{hint} Name the one that says how each row turned out "
        "with --label, or add a file that lists the ids of the positives.",
        "label",
    )


def guess_time(rows: pl.DataFrame) -> str | None:
    """Return the column that dates the event. Raise if several could."""
    merits: dict[str, tuple[bool, bool, bool, bool]] = {}
    for cells in rows:
        named, dated = trade_words(cells.name), cells.dtype.is_temporal()
        if not _is_filled(cells) or named & GROUPS["other_date"]:
            continue
        if not dated and not (named & _CLOCK and _counts_time(cells, named)):
            continue
        if dated and not named & (_CLOCK | _EVENT | _START | {"day"}) and cells.n_unique() == 1:
            continue
        timed = not dated or bool((cells != cells.dt.truncate("1d")).any())
        merits[cells.name] = dated, bool(named & (_EVENT | _START)), timed, bool(named & _CLOCK)
    way_out = "Name the column that dates the transaction or the start of the loan with --time"
    return only_best(merits, "time", "The time", f"{way_out}, or pass --time none.")


def _counts_time(cells: pl.Series, named: frozenset[str]) -> bool:
    """Return whether the numbers are epoch or serial times, or a count that rises down the file."""
    values = cells.cast(pl.Float64, strict=False).drop_nulls()
    if len(values) < 0.95 * len(cells) or not named <= _CLOCK | _EVENT | _START | {"unix", "epoch"}:
        return False
    rising = values.n_unique() > 20 and (values.diff() < 0).sum() <= 0.01 * len(values)
    return rising or count_format(values) is not None


def guess_id(rows: pl.DataFrame) -> str | None:
    """Return the column that identifies a row. A few rows may be there twice."""
    found = []
    for cells in rows:
        named = trade_words(cells.name)
        keyed = named & _KEY and named <= _KEY | _EVENT | {"case", "record"}
        if (
            keyed
            and _is_filled(cells)
            and cells.n_unique() >= 0.95 * len(cells)
            and _could_be_codes(cells)
        ):
            found.append(cells.name)
    return min(found, key=lambda name: ("id" not in trade_words(name), name), default=None)


def guess_amount(rows: pl.DataFrame) -> str | None:
    """Return the column that holds the amount."""
    numeric = (cells.name for cells in rows if cells.dtype.is_float() and _is_filled(cells))
    found = [name for name in numeric if _names_amount(trade_words(name))]

    def doubt(name: str) -> tuple[bool, int, str]:
        named = trade_words(name)
        return not named & GROUPS["money"], len(named - GROUPS["money"] - _EVENT), name

    return min(found, key=doubt, default=None)


def _names_amount(named: frozenset[str]) -> bool:
    """Return whether the words name an amount, or the value, price or total of the event."""
    of_event = named & GROUPS["worth"] and named & _EVENT and named <= GROUPS["worth"] | _EVENT
    return bool(of_event or (named & GROUPS["money"] and not named & GROUPS["other_money"]))


def guess_entities(rows: pl.DataFrame) -> list[str]:
    """Return up to four columns that name a customer, card, terminal or the like."""
    found = []
    for cells in rows:
        values, party = cells.drop_nulls(), names_a_party(cells.name)
        if party and 20 <= values.n_unique() < 0.99 * len(values) and _could_be_codes(values):
            found.append(cells.name)
    # A merchant's id and its name are one entity.
    ranked = sorted(found, key=lambda name: ("name" in trade_words(name), name))
    parties = {trade_words(name) & _PARTY: name for name in reversed(ranked)}
    return [name for name in ranked if name in parties.values()][:4]


def guess_types(rows: pl.DataFrame) -> dict[str, ColumnType]:
    """Return the columns that are only codes or a person's details, as "category" or "text"."""
    types: dict[str, ColumnType] = {}
    for cells in rows.select(sorted(rows.columns)):
        named, values = trade_words(cells.name), cells.drop_nulls()
        coded = named & GROUPS["code"] or "id" in named or (named & _KEY and named <= _KEY | _PARTY)
        if coded and cells.dtype.is_float() and values.n_unique() > 2 and _could_be_codes(values):
            personal = named & _PARTY and not named & GROUPS["code"] and values.n_unique() >= 20
            unique = values.n_unique() > 0.9 * len(values)
            types[cells.name] = "text" if personal or unique else "category"
        elif cells.dtype == pl.String and _names_personal_detail(named) and values.n_unique() >= 20:
            types[cells.name] = "text"
    return types


def _names_personal_detail(named: frozenset[str]) -> bool:
    """Return whether the words are those of a person's name or street."""
    return bool(named & GROUPS["personal"] and named <= GROUPS["personal"] | GROUPS["whose"])


def guess_protected(rows: pl.DataFrame) -> list[str]:
    """Return the columns that hold a protected attribute, by their names or their levels."""

    def has_protected_levels(cells: pl.Series) -> bool:
        if cells.dtype != pl.String or cells.n_unique() > _MOST_STATUSES:
            return False
        levels = set(cells.drop_nulls().unique().str.to_lowercase())
        found = {word for level in levels for word in re.findall(r"\w+", level)}
        return len(found & _PROTECTED_LEVELS) > 1 or {"married", "single"} <= found

    return sorted(
        cells.name
        for cells in rows
        if names_a_protected_trait(cells.name) or has_protected_levels(cells)
    )


def guess_kind(
    names: Collection[str], outcomes: Collection[str], *, timed: bool
) -> KindName | None:
    """Return whether the rows are cards or loans, or None if nothing says so.

    The `outcomes`, which are the label's name and values, count first: a fraudulent loan
    application is fraud, and a default on a credit card is credit risk. Then come the columns'
    `names`, and then whether the rows are `timed` to the minute, as loans seldom are.
    """
    said = {word for text in outcomes for word in trade_words(text)}
    if said & {"default", "fraud", "chargeback"}:
        return "loans" if "default" in said else "cards"
    loans, cards = (
        sum(bool(trade_words(text) & GROUPS[kind]) for text in [*names, *outcomes])
        for kind in ("loans", "cards")
    )
    if loans != cards:
        return "loans" if loans > cards else "cards"
    if timed:
        return "cards"
    return "loans" if "bad" in said else None
