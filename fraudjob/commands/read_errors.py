"""Report what could not be read in a file, for `profile` and `drift`, which go on without it."""

from pathlib import Path

from fraudjob.errors import FileRefused
from fraudjob.findings import Finding
from fraudjob.intake import Batch, first_reject
from fraudjob.privacy import mask
from fraudjob.wording import plural


def read_errors(path: Path, batch: Batch) -> list[Finding]:
    """Return findings on a file's rejected rows and unreadable cells. Raise if no row is left."""
    errors = []
    if batch.rejects.height:
        message = (
            f"{path.name}: {plural(batch.rejects.height, 'row')} could not be read, and "
            f"played no part (first on {first_reject(batch.rejects)})."
        )
        if batch.rows.is_empty():
            raise FileRefused(mask(f"{message} No row is left."))
        errors.append(Finding(level="attention", kind="rejected", message=message, file=path.name))
    for name, (count, line) in batch.unreadable.items():
        message = (
            f'{path.name}, column "{name}": {plural(count, "value")} could not be read as a '
            f"{batch.schema[name].type} (first on line {line}), and counted as blank."
        )
        errors.append(Finding(level="attention", kind="unreadable", message=message, column=name))
    return [*errors, *(note for note in batch.notes if note.column)]
