import pytest

from fraudjob.intake import join_batches, read_rows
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
        return join_batches(read_rows(path, "day.csv", settings, schema or {}, role=role))

    return read


@pytest.fixture
def column(read):
    """Reads cells as the column "x" of a file with semicolons."""

    def column(*cells, **options):
        return read("n;x\n" + "".join(f"{i};{cell}\n" for i, cell in enumerate(cells)), **options)

    return column
