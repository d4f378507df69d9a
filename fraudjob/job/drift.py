"""`fraudjob drift`: which columns differ between any two files."""

from pathlib import Path

from fraudjob.errors import FileRefused
from fraudjob.findings import Finding
from fraudjob.intake import Batch, read_whole
from fraudjob.monitor.tables import compare_tables
from fraudjob.monitor.wording import counted
from fraudjob.privacy import mask
from fraudjob.report import render_drift
from fraudjob.settings import Source
from fraudjob.store.disk import write_whole
from fraudjob.summary.monitor import FileDrift

_ANY = Source()


def drift_files(
    reference: Path, current: Path, *, out: Path | None = None, source: Source = _ANY
) -> FileDrift:
    """With `out`, the report is written there too."""
    then = read_whole(reference, source)
    now = read_whole(current, source, schema=then.schema)
    flaws = [*_flaws(reference, then), *_flaws(current, now)]
    types = {name: field.type for name, field in (then.schema | now.schema).items()}
    drift, findings = compare_tables(then.rows, now.rows, types)
    result = FileDrift(
        **dict(drift),
        reference_file=reference.name,
        current_file=current.name,
        findings=[*flaws, *findings],
    )
    if out:
        write_whole(out, render_drift(result))
    return result


def _flaws(path: Path, batch: Batch) -> list[Finding]:
    """Damage is part of what this command is asked to find, so it is told and not refused."""
    flaws = []
    if batch.rejects.height:
        line, _, cause = batch.rejects.row(0)
        message = (
            f"{path.name}: {counted(batch.rejects.height, 'row')} could not be read, and "
            f"played no part (first on line {line}: {cause})."
        )
        if batch.rows.is_empty():
            raise FileRefused(mask(f"{message} No row is left to compare."))
        flaws.append(Finding(level="attention", kind="rejected", message=message, file=path.name))
    for name, (count, line) in batch.unreadable.items():
        message = (
            f'{path.name}, column "{name}": {counted(count, "value")} could not be read as a '
            f"{batch.schema[name].type} (first on line {line}), and counted as blank."
        )
        flaws.append(Finding(level="attention", kind="unreadable", message=message, column=name))
    return [*flaws, *(note for note in batch.notes if note.column)]
