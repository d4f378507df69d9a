"""What `init` tells the user: first the facts to check at a glance, then each column's role."""

from datetime import datetime

import polars as pl

from fraudjob.columns import LABEL, TIME
from fraudjob.commands.init.draft import Draft
from fraudjob.commands.init.given_files import Contents, Files
from fraudjob.commands.init.history import History
from fraudjob.levels import LevelNamer
from fraudjob.model.split import LEAST_ROWS
from fraudjob.record import Span
from fraudjob.wording import percent, period, plural, quoted

_WITHOUT = {
    "time": "No time column (--time): no split by time, and no entity history.",
    "id": "No id column (--id): a row is known by its file and line.",
    "amount": "No amount column (--amount): there is no expected loss.",
}


def span_of(rows: pl.DataFrame) -> Span:
    """Return the count and the dates of rows that have LABEL."""
    times: list[datetime | None] = [None, None]
    if TIME in rows.columns:
        times = list(rows.select(start=pl.min(TIME), end=pl.max(TIME)).row(0))
    return Span(start=times[0], end=times[1], rows=len(rows), positives=int(rows[LABEL].sum()))


def at_a_glance(found: Span, training: Span, history: History, files: int) -> list[str]:
    """Return a line each on the rows with their dates, the positives, and the rows to train on."""

    def dates(span: Span) -> str:
        return f", {period(span.start, span.end)}" if span.start else ""

    followed = len(history.rows)
    of_rows = "the rows" if followed == found.rows else f"the {followed:,} rows with a label column"
    scarce = min(training.positives, training.rows - training.positives) < LEAST_ROWS
    too_few = f" That is too few: a model needs {LEAST_ROWS} rows of each class." if scarce else ""
    return [
        f"{plural(found.rows, 'row')} in {plural(files, 'file')}{dates(found)}.",
        f"Positives: {found.positives:,}, {percent(found.positives / max(followed, 1))} of "
        f"{of_rows}.",
        f"To train and test on: {plural(training.rows, 'row')} "
        f"({percent(training.rows / max(found.rows, 1))}) with "
        f"{plural(training.positives, 'positive')}{dates(training)}.{too_few}",
    ]


def encoding_lines(given: Files, contents: Contents, draft: Draft) -> list[str]:
    """Return a line on the text files' encoding, with words that a wrong one would garble."""
    if not (encodings := sorted({given.encodings.get(path) or "" for path in given.events} - {""})):
        return []
    if encodings == ["ascii"]:
        return ["Text encoding: plain ASCII."]
    namer = LevelNamer.of(contents.schema, draft.columns["entities"])
    examples = [name for name in given.header if not name.isascii()]
    for name, field in contents.schema.items():
        if len(examples) < 2 and field.type == "category" and name in contents.sample.columns:
            levels = namer.names(contents.sample[name], contents.sample).values()
            examples += [level for level in levels if not level.isascii()]
    such_as = f", which gives {quoted(examples[:2])}" if examples else ""
    names = " and ".join(each for each in encodings if each != "ascii")
    return [f"Text encoding: {names} (--encoding){such_as}."]


def role_lines(draft: Draft) -> list[str]:
    """Return a line for each role that a column was given, or that none was."""
    columns = draft.columns
    lines = [
        f'{role.title()}: "{columns[role]}".' if columns.get(role) else line
        for role, line in _WITHOUT.items()
    ]
    for key, title in (("entities", "Entities"), ("protected", "Protected, so never a feature")):
        lines += [f"{title}: {quoted(columns[key])}."] if columns.get(key) else []
    for kind in ("category", "text"):
        names = [name for name, each in columns["types"].items() if each == kind]
        lines += [f"Read as {kind}: {quoted(names)}."] if names else []
    return lines
