"""Read the answered rows of a queue that analysts have filled in."""

from pathlib import Path

import polars as pl

from fraudjob.columns import ID, LINE, STATUS
from fraudjob.errors import FileRefused, did_you_mean
from fraudjob.intake.cells import identifiers, without_point
from fraudjob.intake.convert import statuses
from fraudjob.intake.formats.detect import open_table, refusing
from fraudjob.intake.schema import find_name, spellings
from fraudjob.intake.table import rejects_of
from fraudjob.settings import Settings, Source

ANSWER, SOURCE_FILE, SOURCE_ROW = "verdict", "source_file", "source_row"  # as queue.csv has them


def read_answers(path: Path, name: str, settings: Settings) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the rows that have a verdict, and the malformed lines.

    The rows have LINE, STATUS, ID, SOURCE_FILE and SOURCE_ROW; a deleted column is blank.
    """
    own_id = settings.columns.id or ""
    known = spellings([ANSWER, SOURCE_FILE, SOURCE_ROW, own_id, f"input_{own_id}"])
    with refusing(name):
        # The other format settings describe the feed, and not what a spreadsheet makes of a queue.
        table = open_table(path, Source(encodings=settings.source.encodings), known, name=name)
        id_name = id_column(table.names, settings)
        _check_header(table.names, id_name)
        wanted = [ANSWER, id_name, SOURCE_FILE, SOURCE_ROW]
        chunks = list(table.chunks([each for each in table.names if each in wanted]))
    empty = pl.DataFrame(schema={LINE: pl.Int64, **dict.fromkeys(wanted, pl.String)})
    cells = pl.concat([*(chunk.cells for chunk in chunks), empty], how="diagonal_relaxed")
    line = without_point(identifiers(cells[SOURCE_ROW])).str.replace_all(r"[,.'\s](\d{3})", "$1")
    rows = pl.DataFrame(
        {
            LINE: cells[LINE],
            STATUS: statuses(cells[ANSWER]),
            ID: identifiers(cells[id_name]),
            SOURCE_FILE: identifiers(cells[SOURCE_FILE]),
            SOURCE_ROW: line.cast(pl.Int64, strict=False),
        }
    )
    return rows.drop_nulls(STATUS), pl.concat([rejects_of(), *(chunk.rejects for chunk in chunks)])


def id_column(names: list[str], settings: Settings) -> str:
    """Return the id's name in a queue, which renames a column whose name it needs for its own."""
    own = settings.columns.id or ""
    return f"input_{own}" if f"input_{own}" in names else own


def _check_header(names: list[str], id_name: str) -> None:
    if ANSWER not in names:
        raise FileRefused(
            f'it has no column "{ANSWER}".{did_you_mean(ANSWER, names)} Fill in that column of '
            "queue.csv, and keep its heading."
        )
    if find_name(f"{ANSWER} (2)", names):
        raise FileRefused(f'two columns are headed "{ANSWER}". Rename or remove one of them.')
    if id_name not in names and not {SOURCE_FILE, SOURCE_ROW} <= {*names}:
        keep = ", ".join(f'"{name}"' for name in (id_name, SOURCE_FILE, SOURCE_ROW) if name)
        raise FileRefused(f"nothing tells which rows its verdicts are about. Keep {keep}.")
