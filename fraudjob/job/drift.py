"""`fraudjob drift`: which columns differ between any two files."""

from pathlib import Path

from fraudjob.intake import read_whole
from fraudjob.job.flaws import flaws_of
from fraudjob.monitor.tables import compare_tables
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
    flaws = [*flaws_of(reference, then), *flaws_of(current, now)]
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
