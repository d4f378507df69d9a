"""Find a stored row by its id, or by its file and line."""

from collections.abc import Iterable

import polars as pl

from fraudjob.columns import ID, LINE, ROW
from fraudjob.errors import UsageError
from fraudjob.intake.cells import without_point
from fraudjob.job.dataset import Dataset
from fraudjob.job.ingest.repeats import ids_overlap
from fraudjob.store import parts
from fraudjob.store.damage import files_with_rows
from fraudjob.store.records.files import FileRecord

_NOT_STORED = "Rejected rows are not stored, nor those of files that are refused or unread."


def find_row(data: Dataset, row_id: str, name: str | None) -> tuple[FileRecord, pl.DataFrame]:
    """Return a row's file and all its stored columns. Accepted files come before held ones.

    With a file's `name`, `row_id` is the line. Errors do not quote it, as it may be a card number.
    """
    files = [f for f in files_with_rows(data.store) if f.role == "events" and f.contents.parts]
    if name is not None:
        if not (row_id.isdecimal() and int(row_id) < parts.LINES_PER_FILE):
            raise UsageError("With --file, give the row's source_row, which is a whole number.")
        # A name may have come more than once, and the latest queue means the latest file.
        named = [file for file in reversed(files) if file.name == name]
        if found := _first_match(data, named, LINE, int(row_id)):
            return found
        raise UsageError(f"The job has no such row of a file of that name. {_NOT_STORED}")
    if not data.settings.columns.id:
        raise UsageError(
            "This job has no columns.id. Name the row as the queue does: "
            "`fraudjob explain SOURCE_ROW --file SOURCE_FILE`."
        )
    # The queue puts an apostrophe before an id that a spreadsheet could run as a formula.
    typed = pl.Series([row_id, row_id.removeprefix("'")]).str.strip_chars()
    for wanted in pl.concat([typed, without_point(typed)]).unique(maintain_order=True):
        near = [file for file in files if ids_overlap(file.contents.ids, (wanted, wanted))]
        if found := _first_match(data, near, ID, wanted):
            return found
    raise UsageError(f"The job has no row with that id. {_NOT_STORED}")


def _first_match(
    data: Dataset, files: Iterable[FileRecord], column: str, value: str | int
) -> tuple[FileRecord, pl.DataFrame] | None:
    folder, by_number = data.store.folder, {file.number: file for file in files}
    matches = parts.scan(folder, by_number.values(), [ROW, column]).filter(pl.col(column) == value)
    if (found := matches.head(1).collect()).is_empty():
        return None
    file = by_number[found.select(parts.FILE_NUMBER).item()]
    return file, parts.read_row(folder, file, found[ROW].item())
