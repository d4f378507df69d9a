"""Keep an attack's rows from passing for a fault in their file."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from fraudjob.columns import ROW, TIME
from fraudjob.findings import Finding, FindingKind
from fraudjob.job.attack_search import search_attacks
from fraudjob.job.dataset import Dataset
from fraudjob.monitor.files.arrival import merge_tallies, tally
from fraudjob.monitor.files.checks import check_file
from fraudjob.monitor.files.volume import usual_rows
from fraudjob.store import parts
from fraudjob.store.records.files import FileRecord
from fraudjob.store.records.monitoring import Arrival

_MOVED_BY_ATTACKS: set[FindingKind] = {
    "blanks", "constant", "sign", "zeros", "shift", "unit", "new_levels", "vanished_levels",
}  # fmt: skip


def check_without_attacks(
    data: Dataset,
    file: FileRecord,
    arrival: Arrival,
    usual: Sequence[Arrival],
    importance: Mapping[str, float] | None,
) -> list[Finding]:
    """Check a file. If its columns look wrong and it holds an attack, check only its other rows."""
    settings, folder = data.settings_as_written, data.store.folder
    findings = check_file(arrival, usual, importance, settings)
    if not any(each.kind in _MOVED_BY_ATTACKS and each.level != "info" for each in findings):
        return findings
    others = [each for each in data.store.files.history("events") if each.number != file.number]
    if not (attacks := search_attacks(data, [*others, file], parts.scan(folder, [file], [TIME]))):
        return findings
    members = pl.Series(np.concatenate([each.rows for each in attacks])).implode()
    types = {name: column.type for name, column in arrival.tally.columns.items()}
    rest = merge_tallies(
        tally(rows.filter(~pl.col(ROW).is_in(members)), types, settings, data.store.schema.get())
        for rows in parts.each_part(folder, file)
    )
    late = any(each.kind == "late_rows" for each in findings)
    if not (late or _are_extra(arrival, rest.rows, usual)):
        return findings
    if not rest.rows:
        return [each for each in findings if each.kind not in _MOVED_BY_ATTACKS]
    return check_file(arrival.replace(tally=rest), usual, importance, settings)


def _are_extra(arrival: Arrival, others: int, usual: Sequence[Arrival]) -> bool:
    """Return whether the file has its usual number of `others`. A fault adds no rows."""
    if not (expected := usual_rows(arrival.tally, [each.tally for each in usual])):
        return False
    centre, attacked = (expected.low + expected.high) / 2, arrival.tally.rows - others
    return others >= min(expected.low, centre - attacked / 2)
