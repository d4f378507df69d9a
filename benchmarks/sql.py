"""Time a pull from PostgreSQL beside the Arrow readers, and measure its peak memory.

    python benchmarks/sql.py [ROWS]

It starts a server of its own. connectorx is left out unless it is installed (see peers.txt).
"""

import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import quote

import tomlkit

from fraudjob.job.context import open_job, start_run
from fraudjob.job.pull.step import pull

sys.path.append(str(Path(__file__).parent.parent / "tests" / "support"))
from postgres_server import PASSWORD, Postgres, postgres_server

QUERY, ROUNDS, GOAL = "select * from payments", 7, 1.5
PAYMENTS = """
select n::bigint as id, timestamp '2020-01-01' + n * interval '9 s' as paid_at,
    (random() * 5000)::int as customer, (random() * 10000)::int as terminal,
    round((random() * 200)::numeric, 2)::float as amount, 'shop ' || n % 1000 as shop,
    (random() < 0.01)::int as is_fraud, timestamptz '2020-01-01' + n * interval '9 s' as loaded_at
from generate_series({}, {}) n
"""


def run_sql(server: Postgres, *statements: str) -> None:
    with server.connect() as connection, connection.cursor() as cursor:
        for each in statements:
            cursor.execute(each)


def fill(server: Postgres, rows: int) -> None:
    table = f"create unlogged table payments as {PAYMENTS.format(1, rows)}"
    index = "create index on payments (loaded_at)"
    run_sql(server, "drop table if exists payments", table, index, "vacuum analyze payments")


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def pull_into(server: Postgres, job: str) -> float:
    """Time the whole step: the login, the count, the read, the original and its record."""
    source = {"events": server.url(), "query": QUERY, "cursor": "loaded_at"}
    columns = {"id": "id", "label": "is_fraud"}
    Path(job, "fraudjob.toml").write_text(tomlkit.dumps({"source": source, "columns": columns}))
    with open_job(Path(job)) as (store, settings):
        return seconds_of(partial(pull, start_run(store, settings), settings))


def compare_times(server: Postgres, rows: int, folder: str) -> None:
    def adbc() -> None:
        with server.connect() as connection, connection.cursor() as cursor:
            cursor.execute(QUERY)
            assert len(cursor.fetch_arrow_table()) == rows

    def connectorx(**options: object) -> None:
        from connectorx import read_sql

        url = server.url().replace("@", f":{quote(PASSWORD, safe='')}@")
        assert len(read_sql(url, QUERY, return_type="arrow", **options)) == rows

    readers = {"ADBC": adbc}
    if find_spec("connectorx"):
        readers["connectorx"] = connectorx
        readers["connectorx, 2 partitions"] = lambda: connectorx(partition_on="id", partition_num=2)
    times: dict[str, list[float]] = {name: [] for name in ("fraudjob", *readers)}
    for _ in range(ROUNDS):  # in turns, so that a busy moment slows them all
        times["fraudjob"].append(pull_into(server, tempfile.mkdtemp(dir=folder)))
        for name, read in readers.items():
            times[name].append(seconds_of(read))
    print(f"| {rows:,} rows | Best | Median |\n|---|--:|--:|")
    for name, own in times.items():
        print(f"| {name} | {min(own):.2f} s | {statistics.median(own):.2f} s |")
    ours, *theirs = map(min, times.values())
    print(f"\n{ours / min(theirs):.2f} times the fastest reader's time; the goal is {GOAL}.\n")


def measured_pull(server: Postgres, job: str) -> str:
    import fraudjob.connectors.databases.postgres
    import fraudjob.job.pull.queries  # noqa: F401  (so that loading it is not timed)

    seconds = pull_into(server, job)
    # getrusage would count the parent's memory too.
    peak = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    return f"{seconds:.2f} s, {int(peak) / 1024:.0f} MB"


def measure_memory(server: Postgres, rows: int, folder: str) -> None:
    def add(first: int, last: int) -> list[str]:
        return [f"insert into payments {PAYMENTS.format(first, last)}"]

    job, cells = tempfile.mkdtemp(dir=folder), []
    for changes in ([], add(rows + 1, rows + 10_000), add(rows + 10_001, rows + 20_000), add(0, 0)):
        run_sql(server, *changes)
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            cells.append(process.submit(measured_pull, server, job).result())
    print(f"| {rows:,} | {' | '.join(cells)} |", flush=True)


def main(rows: int) -> None:
    os.environ["FRAUDJOB_SQL_PASSWORD"] = PASSWORD
    with postgres_server() as server, tempfile.TemporaryDirectory() as folder:
        fill(server, rows)
        compare_times(server, rows, folder)
        print("| Rows | First pull | 10,000 more | 10,000 more again | One late row in the first |")
        print("|--:|--:|--:|--:|--:|")
        measure_memory(server, rows, folder)
        fill(server, 4 * rows)
        measure_memory(server, 4 * rows, folder)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
