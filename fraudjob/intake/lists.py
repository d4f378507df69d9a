"""Check that a label file with no label column is really a list of positives."""

from collections import Counter
from collections.abc import Iterable

import polars as pl

from fraudjob.intake.convert import statuses
from fraudjob.intake.table import LocatedRefusal, Table
from fraudjob.labels.meanings import has_outcome_values
from fraudjob.settings import Settings

_MOST_STATUSES = 50


def status_column(parts: Iterable[pl.DataFrame]) -> str | None:
    """Return the first text column whose values are outcomes, such as "reversed", if any.

    It reads all the parts, since the only negative outcome may be in the last row.
    """
    counts: dict[str, Counter[str]] = {}
    varied: set[str] = set()
    for part in parts:
        for cells in part.select(pl.col(pl.String)).drop(varied):
            if cells.n_unique() > _MOST_STATUSES:
                varied.add(cells.name)
                continue
            found = statuses(cells).drop_nulls().alias("status").value_counts()
            counts.setdefault(cells.name, Counter()).update(dict(found.iter_rows()))
    return next((n for n in counts if n not in varied and has_outcome_values(counts[n])), None)


def check_list(table: Table, settings: Settings) -> None:
    """Refuse a label file that lacks the label column but has outcomes in another column."""
    columns = settings.columns
    if columns.label in table.names or settings.labels.days_past_due in table.names:
        return
    known = {columns.id, columns.time, settings.labels.reported, *columns.ignore}
    others = [name for name in table.names if name not in known]
    if others and (name := status_column(chunk.cells for chunk in table.chunks(others))):
        way = f'Set label = "{name}" under [columns]'
        if columns.label:
            way = f'Head it "{columns.label}", as label under [columns] says'
        raise LocatedRefusal(
            f'column "{name}": it marks some rows as negative or open, but is not the label, so '
            f"every row would count as positive. {way}, or list it in ignore if it is no outcome."
        )
