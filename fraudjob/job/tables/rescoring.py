"""Let rows that are scored outside a run see the tables as the job's own copies of them did."""

import logging
from dataclasses import replace

import polars as pl

from fraudjob.columns import ID, ROW, TIME
from fraudjob.errors import FileRefused
from fraudjob.features.related.table import table_of
from fraudjob.job.dataset import Dataset
from fraudjob.job.score.scorer import Scorer
from fraudjob.job.tables.checks import unmatched
from fraudjob.store import parts


def with_tables_as_known(data: Dataset, scorer: Scorer, rows: pl.DataFrame) -> Scorer:
    """Return a scorer that gives each stored id the versions that had come when its file did.

    Rows that lack a key are refused, and a warning is logged if unusually many find no match.
    """
    in_rules = [column for feature in scorer.rulebook.features for column in feature.joins]
    used = {table_of(scorer.tables, each).name for each in [*scorer.spec.table_types, *in_rules]}
    twins = _twins(data, rows) if used and ID in rows.columns else None
    tables = {name: replace(scorer.tables[name], twins=twins) for name in used}
    for table in tables.values():
        if table.event_key not in rows.columns:
            raise FileRefused(
                f'The rows need the column "{table.stored.on}", for the table "{table.name}".'
            )
        card = data.store.cards[scorer.version]
        for finding in unmatched(data, table, card, rows, "what was given"):
            logging.getLogger("fraudjob").warning("%s", finding.message)
    return replace(scorer, tables=tables)


def _twins(data: Dataset, rows: pl.DataFrame) -> pl.DataFrame:
    """Return the ROW of each row whose id the job has stored, and the stored ROW."""
    span = rows.select(start=pl.min(TIME), end=pl.max(TIME)).row(0) if TIME in rows else (None,)
    files = [file for file in data.store.files.history("events") if file.overlaps(*span)]
    stored = parts.scan(data.store.folder, files, [ID, ROW])
    return rows.lazy().select(ID, own=ROW).join(stored, ID).drop(ID).unique("own").collect()
