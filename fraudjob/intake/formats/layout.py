"""Find the table in a text file or sheet: below any title, and above any totals or footer."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from fraudjob.errors import FileRefused
from fraudjob.intake.cells import NO_VALUE, TOTAL
from fraudjob.intake.schema import Spellings, clean_name, name_key
from fraudjob.intake.table import LocatedRefusal, check_width
from fraudjob.settings import Source

HEAD_ROWS = 200
FOOT_ROWS = 20
Row = Sequence[str]  # trimmed cells, "" where blank

_NUMBER = re.compile(r"[-+(\u2212]?[$€£¥]?\s?[.,]?\d[\d.,'\s]*(?:[eE][-+]?\d+)?\s?[%$€£]?[-)]?")
_DATE = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}(?:[ T].*)?")
_AMOUNT = re.compile(rf"(?:[^\W\d]{{1,3}}[$. ] ?)?{_NUMBER.pattern}(?: [^\W\d]{{1,3}}\.?)?")
# What names do not have: a long number, a decimal, a date or a mail address.
_DATA = re.compile(r"\d{9}|\d[.,]\d\d(?!\d)|\d[-/]\d\d?[-/]\d|\w@\w")
_FOOTER = re.compile(
    r"(?i)(?:total|generated|exported|printed|created|source|notes?|report|page|end of|eof|"
    r"trailer|rows?|records?|count|confidential)\b|\(?[\d,]+ (?:rows?|records?)\b|```|[#*]|-{3}"
)


@dataclass(frozen=True)
class Layout:
    """Where a table's rows start, and what its columns are called."""

    start: int  # index of the first row of data
    names: list[str]  # "" for a column with no name, which is not read
    hits: int  # names that the job knows
    notes: list[str]


def _filled(row: Row) -> list[str]:
    return list(filter(None, row))


def column(rows: Sequence[Row], at: int) -> list[str]:
    """Return the filled cells that the rows have in one place."""
    return [row[at] for row in rows if at < len(row) and row[at]]


def _is_value(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell) or _DATE.fullmatch(cell))


def _could_be_header(row: Row) -> bool:
    """Return whether a row is mostly words. A few years or small whole numbers are allowed."""
    values = [cell for cell in _filled(row) if _is_value(cell)]
    small = all(cell.isdigit() and len(cell) <= 4 for cell in values)
    return bool(_filled(row)) and small and len(values) < len(_filled(row)) / 2


def _has_data_below(grid: Sequence[Row], i: int) -> bool:
    below = grid[i + 1] if i + 1 < len(grid) else ()
    return _could_be_header(grid[i]) and len(_filled(below)) > 2 and any(map(_is_value, below))


def _find_header(grid: Sequence[Row], known: Collection[str]) -> int | None:
    """Return the header's index: the row with most known names, or else the first wide one."""
    widths = [len(row) - row.count("") for row in grid]
    sizes, hits = Counter(widths), []
    for row in grid[: HEAD_ROWS // 2] if known else ():
        hits.append(sum(key in known for key in {*map(name_key, _filled(row))}))
        if hits[-1] == max(sizes):  # no row can have more
            break
    usual = max(sizes, key=lambda size: size * sizes[size], default=0)
    wide = [i for i, width in enumerate(widths) if width > usual / 2]
    if any(hits):
        best = max(range(len(hits)), key=lambda i: (hits[i], i in wide, -i))
        if best in wide or hits[best] > 1 or usual <= 2:
            return best
    # Export details may be as wide as a narrow table, but an empty row comes between them.
    for gap in reversed([i for i, width in enumerate(widths[:20]) if not width]):
        above = max(widths[:gap], default=0)
        below = [i for i in wide if i > gap]
        narrower = len(below) > gap and (above <= 2 or above < widths[below[0]])
        if narrower and _could_be_header(grid[below[0]]):
            if any(map(_is_value, grid[below[1]] if len(below) > 1 else ())):
                wide = below
            break
    # Two cells are a key and its value, unless the table itself is about that narrow.
    named = (i for i in wide if widths[i] > 2 or usual <= 2 or _has_data_below(grid, i))
    top = next(named, None)
    if top is None or not _could_be_header(grid[top]):
        return None
    following = [any(map(_is_value, row)) for row in grid[top + 1 : top + 3]]
    if following == [False, True]:
        upper, lower = _filled(grid[top]), _filled(grid[top + 1])
        spans = len(upper) < len(lower) and bool(grid[top][0] or not grid[top + 1][0])
        return top + (spans or len(set(lower)) > len(set(upper)))
    return top


def _is_record(row: Row, below: Sequence[Row], known: Collection[str]) -> bool:
    """Return whether a row is like those below it, with no cell that only a header would have.

    Column names are shown, and records never are, so a record must not pass for a header.
    """
    if any(name_key(cell) in known for cell in _filled(row)):
        return False
    others = [other for other in below[:50] if other != row]  # joined files repeat their header
    alike = False
    for at, cell in enumerate(row):
        cells = column(others, at)
        if not (cell and cells) or re.fullmatch(r"(19|20)\d\d", cell):  # a year can head a column
            continue
        if "x" in _form(cell) and sum("x" in _form(each) for each in cells) < len(cells) / 2:
            return False
        same = sum(
            _form(other) == _form(cell) or bool(_DATA.search(other) and _DATA.search(cell))
            for other in cells
        )
        coded = bool(re.search(r"[\d@]", cell)) and same > len(cells) / 2
        alike |= coded or cells.count(cell) > 1
    return alike


def _form(cell: str) -> str:
    """Reduce a cell to the order of its words, numbers and signs: "4 Mill Road" to "9 x"."""
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d]+( +[^\W\d]+)*", "x", cell))


def _is_units(row: Row, below: Sequence[Row]) -> bool:
    """Return whether a row holds units: it has no numbers, and words above numeric columns."""
    if not below or any(re.search(r"\d\d|^\d", cell) for cell in row):
        return False
    if _filled(row) and all(re.fullmatch(r"[-=_\u2013]+", cell) for cell in _filled(row)):
        return True  # a rule under the header, or dashes for "no unit"
    worded = [
        i
        for i, cell in enumerate(row)
        if (cell == "%" or cell.lower() not in NO_VALUE)
        and sum(map(_is_value, column(below, i))) > len(below) / 2
    ]
    return len(worded) > 1 or (len(worded) == 1 and not row[0])


def _check_fit(names: Row, rows: Sequence[Row], lines: Sequence[int]) -> None:
    """Refuse a table that is all in one column, or has a likelier header among its first rows."""
    named = _filled(names)
    parts = [len(re.split(r"[^\w./-]+", " ".join(row).strip())) for row in [named, *rows[:5]]]
    if len(named) == 1 and (len(re.findall("[,;|]", named[0])) > 1 or min(parts) > 2):
        raise FileRefused(
            "the whole header is in one cell, as when columns have fixed widths, or a spreadsheet "
            "has saved a CSV with another separator. Use a CSV, or set separator under [source].",
            settings=["separator"],
        )
    for i, row in enumerate(rows[:30]):
        keys = set(map(name_key, _filled(row)))
        unlike = len(keys.intersection(map(name_key, named))) < len(keys) / 2
        wide = len(keys) >= len(named) > 2
        if wide and unlike and i < len(rows) / 2 and _is_units(row, rows[i + 1 : i + 21]):
            raise LocatedRefusal(
                f"line {lines[i]}: it looks like a header too, below other rows. Set header_line "
                "under [source] to the line that holds the column names.",
                settings=["header_line"],
            )


def _with_groups(names: list[str], above: Row) -> list[str]:
    """Complete blank and repeated names from the upper row of a two-row header."""
    counts, group, joined = Counter(names), "", []
    for name, upper in zip(names, [*above, *[""] * len(names)], strict=False):
        group = upper or group
        joined.append(f"{group} {name}" if name and counts[name] > 1 else name or upper)
    return joined


def unique_names(headers: Sequence[str], known: Spellings) -> tuple[list[str], list[str]]:
    """Return clean column names, with a second "a" as "a (2)", and a note on each such repeat.

    A name that is in `known` gets the spelling that it has there.
    """
    check_width(len(headers))
    names, notes, seen = [], [], Counter[str]()
    for name in map(clean_name, headers):
        seen[name_key(name)] += 1
        if name and (count := seen[name_key(name)]) > 1:
            notes.append(f'"{name}" heads more than one column; the later is "{name} ({count})".')
            name = f"{name} ({count})"
            seen[name_key(name)] += 1
        names.append(name and known.get(name_key(name), name))
    return names, notes


def find_layout(
    grid: Sequence[Row], lines: Sequence[int], known: Spellings, source: Source
) -> Layout:
    """Find the header and the first row of data, or refuse a file with no header.

    `grid` holds the first rows of the file or sheet, and `lines` their line numbers.
    """
    if not any(clean_name(cell) for row in grid for cell in row):
        raise FileRefused("the file is empty. Export it again.")
    check_width(max(len(row) - row.count("") for row in grid))
    if source.column_names:
        names, twice = unique_names(source.column_names, known)
        return Layout(0, names, len(names), twice)
    if header_line := source.header_line:
        header = lines.index(header_line) if header_line in lines else None
    else:
        header = _find_header(grid, known)
        if header is not None and _is_record(grid[header], grid[header + 1 :], known):
            header = None
    if header is None or not any(map(clean_name, grid[header])):
        place = f"on line {header_line}" if header_line else "at the top"
        raise FileRefused(
            f"no row of column names was found {place}. Under [source], set header_line to the "
            "header's line, or column_names if the file has no header.",
            settings=["header_line", "column_names"],
        )
    cells, start, notes = list(grid[header]), header + 1, []
    if header and len(_filled(grid[header - 1])) > 1 and _could_be_header(grid[header - 1]):
        cells = _with_groups(cells, grid[header - 1])
    if any(map(_filled, grid[:header])):
        notes.append(f"The header is on line {lines[header]}; what is above it was passed over.")
    below = [row for row in grid[start + 1 : start + 21] if _filled(row)]
    if start < len(grid) and _is_units(grid[start], below):
        notes.append(f"Line {lines[start]} holds units or descriptions, and was passed over.")
        start += 1
    names, twice = unique_names(cells, known)
    for i, name in enumerate(names):
        if not name and column(grid[start:], i):
            notes.append(f"Column {i + 1} has no name, and was passed over.")
    hits = sum(name_key(name) in known for name in names if name)
    if len(_filled(names)) == 1 or not (header_line or hits):
        _check_fit(names, grid[start:], lines[start:])
    return Layout(start, names, hits, notes + twice)


def _size(cell: str) -> float:
    """Return the size of a number's whole part, whichever its decimal mark is."""
    return float(re.sub(r"[.,](\d\d?|\d{4,})\D*$|\D", "", cell) or 0)


def _adds_up(row: Row, head: Sequence[Row]) -> bool:
    """Return whether a row lacks a date or word that all others have, and outdoes their numbers."""
    rows = [other for other in head if other != row and len(_filled(other)) > len(_filled(row))]
    lacking = larger = False
    for at in range(max(map(len, rows))) if len(rows) > 2 else ():
        cell, cells = "".join(row[at : at + 1]), column(rows, at)
        sizes = [_size(c) for c in cells if _AMOUNT.fullmatch(c) and not _DATE.fullmatch(c)]
        lacking |= not cell and len(cells) == len(rows) and not sizes
        if sizes and _AMOUNT.fullmatch(cell):
            larger |= _size(cell) > max(max(sizes), sum(sizes) / 2)
    return lacking and larger


def _is_totals(row: Row, head: Sequence[Row]) -> bool:
    """Return whether a row has only a label, sums, and words that all rows have, such as EUR."""
    (place, first), *rest = ((at, cell) for at, cell in enumerate(row) if cell)
    sums = all(
        _AMOUNT.fullmatch(cell)
        or cell.lower() in NO_VALUE
        or (len(head) > 5 and {*column(head, at)} == {cell})
        for at, cell in rest
    )
    label = not _DATE.fullmatch(first) and (first.isalpha() or " " in first or place > 0)
    return sums and bool(re.fullmatch(f"{TOTAL}:?", first) or (label and _adds_up(row, head)))


def footer_rows(tail: Sequence[Row], head: Sequence[Row], width: int, *, ended: bool = True) -> int:
    """Count the last rows that are totals, notes or blank.

    `head` holds the first rows of data. `ended` says that the last line has a line end.
    """
    count = 0
    for i in reversed(range(len(tail))):
        if filled := _filled(tail[i]):
            first, apart = filled[0], i > 0 and not _filled(tail[i - 1])
            prose = " " in first and not _is_value(first) and (ended or apart or count > 0)
            prose = prose and len(filled) == 1 and len(re.findall("[;|\t]", first)) < width - 1
            note = (prose or _FOOTER.match(first)) and len(filled) < min(3, width / 2)
            # "Total" may be a real value, such as a merchant's name, if the first rows have it.
            a_level = column(head, list(tail[i]).index(first)).count(first) > 1
            if a_level or not (note or _is_totals(tail[i], head)):
                break
        count += 1
    return count


def footer_note(tail: Sequence[Row], count: int, last_line: int) -> list[str]:
    """Return a note that names the footer's lines, or no note if they are all blank."""
    lines = [last_line - back for back in range(count) if _filled(tail[-1 - back])]
    if not lines:
        return []
    place = f"Lines {lines[-1]} to {lines[0]} hold" if lines[1:] else f"Line {lines[0]} holds"
    return [f"{place} totals or a footer, which were passed over."]
