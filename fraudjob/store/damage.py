"""Find what is missing from state/, or is not as it was written."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

import polars as pl

from fraudjob.columns import ID, ROW
from fraudjob.store import models, parts
from fraudjob.store.ledger import Store
from fraudjob.store.records.files import FileRecord
from fraudjob.store.seals import broken


class Damage(NamedTuple):
    what: Literal["rows", "scores", "model", "original"]
    path: Path
    problem: str  # follows the path in a sentence
    file: FileRecord | None = None
    number: int = 0  # the model's version, or which of the file's scorings


def files_with_rows(store: Store) -> list[FileRecord]:
    """Return the files whose parts are in use: the history, and the rows that a hold keeps out."""
    kept_out = (
        f
        for f in store.files.in_state("held", "discarded")
        if f.state == "held" or f.faulty_columns
    )
    return [*store.files.history(), *store.files.history("verdicts"), *kept_out]


def find_damage(store: Store, *, thorough: bool) -> Iterator[Damage]:
    """Compare state/ with the ledger: by sizes or, if `thorough`, by checksums and row counts too.

    The champion's files are always checked in full.
    """
    sealed, folder = store.seals.all(), store.folder

    def problems(place: Path, checksums: bool, *names: str) -> list[tuple[Path, str]]:
        # Format 1 kept no seals, so what it had already lost is known only by its name.
        lost = [(place / n, "is missing") for n in names if n not in sealed.get(place, ())]
        return [*lost, *broken(place, sealed.get(place, {}), checksums=checksums)]

    for file in files_with_rows(store):
        names = [f"{part}.parquet" for part in range(file.contents.parts)]
        names += ["labels.parquet"] * bool(file.updates.count)
        found = problems(
            place := parts.rows_folder(folder, file), thorough, *names * file.in_history
        )
        if thorough and file.in_history and not found:
            found = [(place, problem) for problem in _miscounted_rows(store, file)]
        yield from (Damage("rows", *each, file) for each in found)
        for turn, scoring in enumerate(file.outputs.scorings if file.in_history else ()):
            found = problems(place := parts.scores_folder(folder, file, turn), thorough, "flagged")
            if thorough and not found and not scoring.lost:
                stored = _count(parts.scan_scores(folder, [file], turn))
                found = [(place, _wrong_count(stored, scoring.rows))] * (stored != scoring.rows)
            yield from (Damage("scores", *each, file, turn) for each in found)

    champion, retired = store.champion.get(), store.retired_models.get()
    for version in sorted({*range(1, store.cards.last_number() + 1)} - retired.keys()):
        in_full = thorough or version == champion
        found = problems(place := folder.model(version), in_full, "trees.json", "model.json")
        if in_full and not found and not models.is_readable(folder, version):
            found = [(place, "cannot be read")]
        yield from (Damage("model", *each, number=version) for each in found)


def damaged_originals(store: Store) -> Iterator[Damage]:
    """Yield each kept source file that is missing, or no longer has its hash."""
    kept = {f.sha256: f for f in reversed(store.files.all()) if f.original_kept}
    for sha256, file in kept.items():
        if not store.folder.is_sound(sha256):
            path = store.folder.original(sha256)
            yield Damage("original", path, "has changed" if path.exists() else "is missing", file)


def _miscounted_rows(store: Store, file: FileRecord) -> Iterator[str]:
    counts = [(parts.scan_updates(store.folder, [file]).select(ID), file.updates.count)]
    if file.role != "labels":
        counts.append((parts.scan(store.folder, [file], [ROW]), file.contents.accepted))
    for rows, expected in counts:
        if (stored := _count(rows)) != expected:
            yield _wrong_count(stored, expected)


def _count(rows: pl.LazyFrame) -> int | None:
    try:
        return rows.collect().height
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        return None


def _wrong_count(stored: int | None, expected: int) -> str:
    return (
        "cannot be read"
        if stored is None
        else f"has {stored:,} rows, where {expected:,} were written"
    )
