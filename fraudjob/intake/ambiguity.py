"""Decide what one cell cannot show: the decimal mark in 1,234 and the month in 03/04/2026."""

from collections import Counter
from collections.abc import Iterable
from typing import TypeVar

import polars as pl

from fraudjob.intake import dates, numbers
from fraudjob.intake.cells import shape
from fraudjob.intake.table import LocatedRefusal, Table
from fraudjob.settings import Settings
from fraudjob.store.records.schema import Decimal, Order, Schema

_Choice = TypeVar("_Choice", Decimal, Order)


def _agreed(choices: Iterable[_Choice | None]) -> _Choice | None:
    """Return what the file's columns show, if those that show anything agree."""
    shown = set(filter(None, choices))
    return shown.pop() if len(shown) == 1 else None


def _mark(votes: Counter[str]) -> Decimal | None:
    return None if votes["."] == votes[","] else "." if votes["."] > votes[","] else ","


def decimal_marks(
    table: Table, samples: dict[str, pl.Series], fields: Schema, settings: Settings, most: int
) -> dict[str, Decimal | None]:
    """Return each sampled column's decimal mark, or refuse the file if one is ambiguous.

    The first of these decides: the setting, the column's sample, the file's other columns, the
    whole column, earlier files. A sample of `most` values may not be the whole column.
    """
    votes = {name: Counter(numbers.decimal_votes(cells)) for name, cells in samples.items()}
    shown, setting = [_mark(each) for each in votes.values()], settings.source.decimal
    # Workbooks and JSON store a number with a point, whatever the user's locale.
    has_points = table.separator is None or (table.separator == "," and not any(shown))
    marks: dict[str, Decimal | None] = {}
    undecided: list[str] = []
    for name, cells in samples.items():
        given = settings.columns.formats.get(name, "").split()
        mark: Decimal | None = "." if "." in given else "," if "," in given else None
        mark = mark or (setting if table.separator else None)
        mark = mark or _mark(votes[name]) or _agreed(shown)
        if mark is None and has_points and not cells.str.contains(",", literal=True).any():
            marks[name] = "." if votes[name]["either"] or fields[name].decimal else None
        else:
            marks[name] = mark or setting
            undecided += [] if marks[name] else [name]
    if longer := [name for name in undecided if len(samples[name]) == most]:
        for chunk in table.chunks(longer):
            for cells in chunk.cells.select(longer):
                marked = cells.filter(cells.str.contains("[.,]"))
                votes[cells.name].update(numbers.decimal_votes(marked))
    for name in undecided:
        marks[name] = _mark(votes[name]) or fields[name].decimal
        if marks[name] is None and (votes[name]["either"] or votes[name][","]):
            raise LocatedRefusal(
                f'column "{name}": numbers like {_example(table, name, "[0-9][.,][0-9]")} do not '
                'show whether the mark is for decimals or thousands. Set decimal = "." or "," '
                "under [source].",
                settings=["decimal"],
            )
    return marks


def _order_votes(table: Table, name: str) -> Counter[str]:
    """Count the dates that fit only one order of day, month and year.

    It reads the whole column: in a sorted file, the first 13th of a month may come late.
    """
    votes: Counter[str] = Counter()
    for chunk in table.chunks([name]):
        days = chunk.cells[name].str.extract(f"({dates.NEEDS_ORDER}(?:[0-9]{{2}})?)").drop_nulls()
        counts = days.alias("day").value_counts()
        dmy, mdy, ymd = (dates.parse_text(counts["day"], order) for order in ("dmy", "mdy", "ymd"))
        shown = {
            "dmy": dmy.is_not_null() & mdy.is_null(),
            "mdy": mdy.is_not_null() & dmy.is_null(),
            "ymd": ymd.is_not_null() & dmy.is_null() & mdy.is_null(),
            "either": dmy != mdy,
            "undotted": ~counts["day"].str.contains(".", literal=True),
        }
        votes.update({key: int(counts["count"].filter(rows).sum()) for key, rows in shown.items()})
        votes["all"] += len(days)
    return votes


def _order(votes: Counter[str], known: Order | None) -> Order | None:
    """Return the order that clearly wins the votes, if one does."""
    orders: list[Order] = ["dmy", "mdy", "ymd"]
    best, second, _ = sorted(orders, key=lambda order: -votes[order])
    typos = min(2, votes["all"] // 20)
    if known and known != best and votes[best] <= typos:
        return None  # a typo or two does not overturn what earlier files showed
    return best if votes[best] > 10 * votes[second] else None


def date_orders(
    table: Table, samples: dict[str, pl.Series], fields: Schema, settings: Settings
) -> dict[str, Order]:
    """Return each date column's order of day, month and year, or refuse an ambiguous file.

    The first of these decides: the setting, the column, the file's other columns, earlier files.
    "ymd" also stands for a column whose dates needed no order.
    """
    found: dict[str, Order] = {}
    votes: dict[str, Counter[str]] = {}
    for name, cells in samples.items():
        if fields[name].format in dates.ELAPSED:
            continue
        found[name] = settings.source.date_order or fields[name].order or "ymd"
        patterned = fields[name].format not in (None, *dates.COUNTS)
        undecided = not (settings.source.date_order or patterned) and cells.dtype == pl.String
        if undecided and cells.str.contains(dates.NEEDS_ORDER).any():
            votes[name] = _order_votes(table, name)
    known = {name: found[name] if found[name] != "ymd" else None for name in votes}
    own = {name: _order(votes[name], known[name]) for name in votes}
    elsewhere = _agreed(own.values())
    for name, each in votes.items():
        mixed = not own[name] and min(each["dmy"], each["mdy"]) > min(2, each["all"] // 20)
        order = own[name] or elsewhere or known[name] or (None if each["undotted"] else "dmy")
        if mixed or (order is None and each["either"]):
            cause = "have the day first in some rows and the month in others"
            raise LocatedRefusal(
                f'column "{name}": dates like {_example(table, name, dates.NEEDS_ORDER)} '
                f"{cause if mixed else 'do not show whether the day or the month comes first'}. "
                'Set date_order = "dmy" or "mdy" under [source].',
                settings=["date_order"],
            )
        found[name] = order or found[name]
    return found


def _example(table: Table, name: str, pattern: str) -> str:
    """Describe the column's first cell that matches `pattern` by its shape and its line."""
    matches = (c.cells.filter(c.cells[name].str.contains(pattern)) for c in table.chunks([name]))
    line, cell = next((found.row(0) for found in matches if len(found)), (0, ""))
    return f"{shape(cell)} (first on line {line})"
