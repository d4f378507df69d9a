"""`fraudjob drift`: which columns differ between any two files."""

from pathlib import Path

from fraudjob.commands.guess import guess_entities
from fraudjob.commands.read_errors import read_errors
from fraudjob.disk import write_whole
from fraudjob.errors import FileRefused
from fraudjob.intake import AS_FOUND, read_whole, types_of
from fraudjob.levels import LevelNamer
from fraudjob.monitor.file_drift import compare_tables
from fraudjob.report.pages import render_drift
from fraudjob.settings import Source
from fraudjob.store.records.schema import Schema
from fraudjob.summary.monitor import FileDrift


def drift_files(
    reference: Path, current: Path, *, out: Path | None = None, source: Source = AS_FOUND
) -> FileDrift:
    """Compare two files column by column. With `out`, write the report there too."""
    try:
        then = read_whole(reference, source)
    except FileRefused:  # the other file may settle its decimal mark or its order of day and month
        then = read_whole(reference, source, schema=_schema_if_readable(current, source))
    now = read_whole(current, source, schema=then.schema)
    errors = [*read_errors(reference, then), *read_errors(current, now)]
    schema = then.schema | now.schema
    namer = LevelNamer.of(schema, guess_entities(then.rows))
    drift, findings = compare_tables(then.rows, now.rows, types_of(schema), namer)
    result = FileDrift(
        **dict(drift),
        reference_file=reference.name,
        current_file=current.name,
        findings=[*errors, *findings],
    )
    if out:
        write_whole(out, render_drift(result))
    return result


def _schema_if_readable(path: Path, source: Source) -> Schema | None:
    try:
        return read_whole(path, source).schema
    except FileRefused:
        return None
