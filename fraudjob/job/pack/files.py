"""Write the files from which a validator can recompute a card's figures, to out/models/v<n>/."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from fraudjob.columns import ID, LABEL, LINE, ROW, SCORE, TIME, WEIGHT
from fraudjob.disk import replacing_privately, sha256_of
from fraudjob.intake.writing import table_writer
from fraudjob.job.dataset import Dataset
from fraudjob.job.pack.characteristics import Binned
from fraudjob.job.pack.fairness import with_groups
from fraudjob.model.training import Trained
from fraudjob.monitor.results import protected_groups
from fraudjob.store import parts


def write_files(
    data: Dataset, trained: Trained, binned: Sequence[Binned], applicants: pl.DataFrame | None
) -> dict[str, str]:
    """Write the files, as private as score files, and return the SHA-256 of each by its name."""
    scores, model = data.settings.scores, trained.tested
    folder = data.store.folder.job_dir / "out" / "models" / f"v{trained.card.version}"
    for leftover in folder.glob("*"):  # of a run that was killed
        leftover.unlink()
    tables = {f"test-scores.{scores.format}": _test_scores(data, trained)}
    if binned:
        tables["bins.parquet"] = _bins(trained, binned)
    if scorecard := trained.card.scorecard:
        tables["scorecard.csv"] = pl.DataFrame(scorecard.rows(), infer_schema_length=None)
    if codes := [each.model_dump() for each in trained.card.reason_codes]:
        tables["reason-codes.csv"] = pl.DataFrame(codes, infer_schema_length=None)
    if applicants is not None:
        tables[f"applicants.{scores.format}"] = _applicants(data, applicants)
    names = [each.name for each in model.spec.features]
    matrix = pl.DataFrame(model.matrix(trained.test_block.values), names, orient="row")
    for name, rows in (tables | {"test-features.parquet": matrix}).items():
        with table_writer(folder / name, scores.group) as write:
            write(rows)
    # Without the tables of levels, which can be people's names. The matrix is encoded already.
    shown: dict[str, Any] = {"calibration": True, "features": {"__all__": {"name", "title"}}}
    spec = model.spec.model_dump_json(include=shown, indent=1).encode()
    for name, content in (("tested-trees.json", model.trees), ("tested-model.json", spec)):
        with replacing_privately(folder / name, scores.group) as partial:
            partial.write_bytes(content)
    return {path.name: sha256_of(path) for path in sorted(folder.iterdir())}


def _sources(data: Dataset, rows: pl.DataFrame) -> pl.DataFrame:
    """Return where each row is in the user's own files."""
    roles, names = data.settings.columns, {f.number: f.name for f in data.store.files.history()}
    given = {"id": ID} if roles.id else {}
    given |= {"time_utc": TIME} if roles.time else {}
    return data.widen(rows.select(ROW), [*given.values()]).select(
        **given,
        source_file=parts.FILE_NUMBER.replace_strict(names),
        source_row=pl.col(ROW) % parts.LINES_PER_FILE,
    )


def _test_scores(data: Dataset, trained: Trained) -> pl.DataFrame:
    rows, amount = trained.test_scores, data.settings.columns.amount
    return _sources(data, rows).with_columns(
        *([trained.test_block.rows[amount].alias("amount")] if amount else []),
        label=rows[LABEL],
        weight=rows[WEIGHT],
        score=rows[SCORE],
    )


def _bins(trained: Trained, binned: Sequence[Binned]) -> pl.DataFrame:
    blocks = {"train": trained.train_block, "test": trained.test_block}
    return pl.concat(
        block.rows.select(
            pl.lit(name).alias("block"),
            pl.col(LABEL).alias("label"),
            pl.col(WEIGHT).alias("weight"),
            *(pl.Series(f"bin:{b.title}", b.names).gather(b.slots[at]) for b in binned),
        )
        for at, (name, block) in enumerate(blocks.items())
    )


def _applicants(data: Dataset, scores: pl.DataFrame) -> pl.DataFrame:
    rows, columns = with_groups(data, scores.with_row_index(LINE))
    sheet = _sources(data, scores).with_columns(weight=scores[WEIGHT], score=scores[SCORE])
    for column in columns:
        names = pl.Series(f"group:{column}", [None] * len(rows), pl.String)
        for name, part in protected_groups(rows, column, data.namer).items():
            names.scatter(part[LINE], name)
        sheet = sheet.with_columns(names)
    return sheet
