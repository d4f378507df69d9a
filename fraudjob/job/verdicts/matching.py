"""Find the stored row that each verdict is about, though a spreadsheet may have spoilt its id."""

import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from itertools import chain
from typing import NamedTuple

import polars as pl

from fraudjob.columns import FLAG, ID, LINE, QUEUED_ROW, ROW, TIME
from fraudjob.job.verdicts.reading import SOURCE_FILE, SOURCE_ROW
from fraudjob.store import parts
from fraudjob.store.folder import StateFolder
from fraudjob.store.records.files import FileRecord
from fraudjob.times import STAMP

_KEPT_DIGITS = 15  # of a number in a spreadsheet
_NUMBER = re.compile(r"[-+]?[0-9]{1,60}(\.[0-9]*)?(?P<exponent>[eE][-+]?[0-9]{1,3})?")
_EXPONENT = re.compile(r"[0-9]([.,][0-9]{1,20})?[eE]\+?[0-9]{1,2}")
_GROUPED = re.compile(r"[0-9]{1,3}([,.'\s][0-9]{3})+")
_ADDED = re.compile(r"^'|(?<=\d)[.,]0+$")  # the queue's guard against formulas, or decimals
_NO_ROW = "it fits no stored row"
_SEVERAL = f"it fits several rows; it needs its id as text, {SOURCE_FILE} and {SOURCE_ROW}"


class _Stored(NamedTuple):
    row: int
    id: str | None
    time: datetime | None


def match_rows(
    answers: pl.DataFrame, folder: StateFolder, events: Sequence[FileRecord]
) -> pl.DataFrame:
    """Give each answer QUEUED_ROW, TIME and the true ID of its row, or the "cause" of having none.

    The file and line find the row, if its id can be the one in the cell. Otherwise the id alone
    does, if it fits only one row.
    """
    at_place, cells = _by_place(answers, folder, events), answers[ID].to_list()
    found = [
        [row for row in at_place[name, line] if not (cell and row.id) or _could_be(cell, row.id)]
        for cell, name, line in answers.select(ID, SOURCE_FILE, SOURCE_ROW).iter_rows()
    ]
    found = _prefer_flagged(found, folder, events)
    left = {cell for cell, rows in zip(cells, found, strict=True) if cell and not rows}
    # One long id with all its digits shows that the column was kept as text.
    long = [cell for cell in cells if cell and cell.isdecimal() and len(cell) > _KEPT_DIGITS]
    rounded = set(long) if all(map(_fits_a_spreadsheet, long)) else set()
    by_id = _by_id(left - rounded, folder, events)
    rounded |= {cell for cell, rows in by_id.items() if not rows and _EXPONENT.fullmatch(cell)}
    by_id |= _by_rounded_id(left & rounded, folder, events)

    def outcome(cell: str | None, rows: list[_Stored]) -> tuple[object, ...]:
        if len(rows := rows or by_id.get(cell or "", [])) == 1:
            return (*rows[0], None)
        return None, None, None, _SEVERAL if rows else _NO_ROW

    schema = pl.Schema({QUEUED_ROW: pl.Int64(), ID: pl.String(), TIME: STAMP, "cause": pl.String()})
    matched = pl.DataFrame(list(map(outcome, cells, found)), schema, orient="row")
    return answers.drop(ID, SOURCE_FILE, SOURCE_ROW).hstack(matched)


def _could_be(cell: str, stored: str) -> bool:
    """Return whether a spreadsheet could have made this cell of the stored id.

    >>> _could_be("4,2E+17", "423456789012345678"), _could_be("71", "0071"), _could_be("'=a", "=a")
    (True, True, True)
    >>> _could_be("4.3E+17", "413456789012345678"), _could_be("71", "72")
    (False, False)
    """
    if stored in (cell, cell.removeprefix("'")):
        return True
    text = _ungrouped(cell).replace(",", ".")
    if not ((shown := _NUMBER.fullmatch(text)) and _NUMBER.fullmatch(stored)):
        return False
    number = Decimal(text)
    last_place = int(number.as_tuple().exponent) if shown["exponent"] else 0
    last_place = max(last_place, number.adjusted() + 1 - _KEPT_DIGITS)
    return abs(number - Decimal(stored)) < Decimal(10) ** last_place


def _fits_a_spreadsheet(digits: str) -> bool:
    """Return whether a long number is one that rounding to 15 digits, or to a float, can give."""
    nearest = float(digits)
    is_float = nearest > 2**53 and Decimal(digits) in (Decimal(nearest), Decimal(repr(nearest)))
    return not digits.startswith("0") and (is_float or not digits[_KEPT_DIGITS:].strip("0"))


def _by_place(
    answers: pl.DataFrame, folder: StateFolder, events: Sequence[FileRecord]
) -> defaultdict[tuple[str, int], list[_Stored]]:
    """Return the rows at each file name and line. Several files may have come under one name."""
    given = set(answers[SOURCE_FILE].drop_nulls())
    files = {f.number: f for f in events if not given.isdisjoint([f.name, f"'{f.name}"])}
    rows = parts.scan(folder, files.values(), [ROW, ID, TIME, LINE])
    found = defaultdict[tuple[str, int], list[_Stored]](list)
    for *row, line in (
        rows.filter(pl.col(LINE).is_in(answers[SOURCE_ROW].implode())).collect().rows()
    ):
        name = files[row[0] // parts.LINES_PER_FILE].name
        for written in (name, f"'{name}"):
            found[written, line].append(_Stored(*row))
    return found


def _prefer_flagged(
    found: list[list[_Stored]], folder: StateFolder, events: Sequence[FileRecord]
) -> list[list[_Stored]]:
    """Of several rows at one name and line, keep those that a queue can have held."""
    numbers = {each.row // parts.LINES_PER_FILE for rows in found if rows[1:] for each in rows}
    scores = parts.scan_scores(folder, [file for file in events if file.number in numbers])
    flagged = set(scores.filter(FLAG).select(ROW).collect()[ROW])
    return [[each for each in rows if each.row in flagged] or rows for rows in found]


def _by_rounded_id(
    cells: set[str], folder: StateFolder, events: Sequence[FileRecord]
) -> dict[str, list[_Stored]]:
    """Return rows whose id rounds to each cell: enough of them to tell one from several."""
    rows = parts.scan(folder, events if cells else [], [ROW, ID, TIME])
    rows = rows.with_columns(number=pl.col(ID).cast(pl.Float64, strict=False))
    ordered, found = rows.drop_nulls("number").sort("number").collect(), {}
    for cell in cells:
        at = ordered["number"].search_sorted(float(cell.replace(",", ".")))
        near = ordered.slice(max(at - 2, 0), 4).drop("number").rows()
        found[cell] = [_Stored(*row) for row in near if _could_be(cell, row[1])]
    return found


def _by_id(
    cells: set[str], folder: StateFolder, events: Sequence[FileRecord]
) -> dict[str, list[_Stored]]:
    """Return the rows whose id is each cell, but for its guard, separators or lost zeros."""
    forms = {cell: {cell, _ADDED.sub("", cell), _ungrouped(cell)} for cell in cells}
    wanted = pl.Series(list(chain(*forms.values())), dtype=pl.String).implode()
    rows = parts.scan(folder, events if cells else [], [ROW, ID, TIME])
    rows = rows.with_columns(bare=pl.col(ID).str.replace(r"^0+([0-9]+)$", "$1"))
    found = defaultdict[str, set[_Stored]](set)
    for *row, bare in (
        rows.filter(pl.any_horizontal(pl.col(ID, "bare").is_in(wanted))).collect().rows()
    ):
        for key in (row[1], bare):
            found[key].add(_Stored(*row))
    return {cell: list({row for form in forms[cell] for row in found[form]}) for cell in cells}


def _ungrouped(cell: str) -> str:
    return re.sub(r"\D", "", cell) if _GROUPED.fullmatch(cell) else cell
