"""An empty database for each test: in SQLite, or in PostgreSQL by either of its drivers."""

import itertools
from dataclasses import dataclass

import polars as pl
import pytest
import sqlalchemy as sa

from postgres_server import PASSWORD, postgres_server, programs

_SQL_TYPES = {pl.String: sa.Text, pl.Float64: sa.Double, pl.Date: sa.Date, pl.Datetime: sa.DateTime}


@dataclass
class Database:
    url: str  # as a job has it
    engine: sa.Engine

    def run(self, *statements):
        """Commit the statements, and return the last one's rows."""
        with self.engine.begin() as connection:
            for each in statements:
                result = connection.exec_driver_sql(each, execution_options={"no_parameters": True})
            return [tuple(row) for row in result] if result.returns_rows else None

    def append(self, name, rows):
        types = {
            n: _SQL_TYPES.get(kind.base_type(), sa.BigInteger) for n, kind in rows.schema.items()
        }
        table = sa.Table(name, sa.MetaData(), *itertools.starmap(sa.Column, types.items()))
        with self.engine.begin() as connection:
            table.create(connection, checkfirst=True)
            connection.execute(table.insert(), rows.to_dicts())


@pytest.fixture(scope="session")
def server():
    if not programs():
        pytest.skip("PostgreSQL is not installed")
    with postgres_server() as server:
        yield server


@pytest.fixture
def postgres(server, monkeypatch):
    monkeypatch.setenv("FRAUDJOB_SQL_PASSWORD", PASSWORD)
    own = sa.make_url(server.url()).set(drivername="postgresql+psycopg", password=PASSWORD)
    database = Database(server.url(), sa.create_engine(own, poolclass=sa.NullPool))
    database.run("drop schema public cascade", "create schema public")
    return database


@pytest.fixture
def psycopg(postgres):
    return Database(postgres.url.replace("postgresql", "postgresql+psycopg"), postgres.engine)


@pytest.fixture
def sqlite(tmp_path):
    url = f"sqlite:///{tmp_path}/my shop#1.db"
    return Database(url, sa.create_engine(url, poolclass=sa.NullPool))


@pytest.fixture(params=["postgres", "sqlite", "psycopg"])
def database(request):
    return request.getfixturevalue(request.param)
