from dataclasses import replace

import polars as pl
import pytest

from fraudjob.intake import add_unreadable, read_rows
from fraudjob.settings import Settings


@pytest.fixture
def read(tmp_path):
    """Reads text, bytes or a path as one batch. Keywords other than these are [columns] keys."""

    def read(content, *, schema=None, role="events", source=None, top=None, **columns):
        path = tmp_path / "upload"
        if isinstance(content, str | bytes):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        else:
            path = content
        given = {"columns": columns, "source": source or {}, "labels": {"delay": "0d"}}
        settings = Settings.model_validate(given | (top or {}))
        batches = list(read_rows(path, "day.csv", settings, schema or {}, role=role))
        unreadable = {}
        for batch in batches:
            add_unreadable(unreadable, batch)
        return replace(
            batches[-1],
            rows=pl.concat(batch.rows for batch in batches),
            rejects=pl.concat(batch.rejects for batch in batches),
            unreadable=unreadable,
            notes=[note for batch in batches for note in batch.notes],
        )

    return read


@pytest.fixture
def column(read):
    """Reads cells as the column "x" of a file with semicolons."""

    def column(*cells, **options):
        return read("n;x\n" + "".join(f"{i};{cell}\n" for i, cell in enumerate(cells)), **options)

    return column
