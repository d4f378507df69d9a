"""Start a job from a SQL query: `init` looks at a download of its rows, and keeps none of them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from pydantic import ValidationError

from fraudjob.errors import UsageError
from fraudjob.settings import Source
from fraudjob.settings.base import first_cause


class Download(NamedTuple):
    path: Path
    source: dict[str, str]  # the keys of [source] that pull the same rows


@contextmanager
def downloaded(url: str, query: str | None, cursor: str | None) -> Iterator[Download]:
    """Yield a private, temporary Parquet file of the query's rows."""
    import sqlalchemy as sa  # loads slowly

    from fraudjob.connectors.databases.query import Query
    from fraudjob.connectors.databases.session import connect

    if not query:
        raise UsageError('A database needs --query, such as "select * from payments".')
    scheme, _, file = url.partition(":///")
    if scheme == "sqlite" and file:  # settings name files from the job's folder, not from this one
        url = f"sqlite:///{Path(file).resolve()}"
    try:
        Source(events=url, query=query, cursor=cursor)
    except ValidationError as error:
        raise UsageError(f"{first_cause(error)}.") from None
    with TemporaryDirectory() as folder:
        path = Path(folder, "query.parquet")
        with connect(url, Path()) as session:
            rows = Query(session, "--query", query, cursor)
            if not rows.download([sa.true()], path, in_order=False):
                raise UsageError("--query gives no rows.")
        source = {"events": url, "query": query}
        yield Download(path, source | ({"cursor": rows.cursor} if rows.cursor else {}))
