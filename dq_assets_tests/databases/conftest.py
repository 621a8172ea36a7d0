import pytest

from dq_assets_tests.databases.engines import DuckDBFile, MySQLDatabase, PostgresDatabase
from dq_assets_tests.services.fixtures import mysql, postgres, postgres_server

__all__ = ["mysql", "postgres", "postgres_server"]

ON_A_SERVER = [pytest.param(name, marks=pytest.mark.services) for name in ("postgres", "mysql")]


def opened(kind, request, monkeypatch):
    if kind == "duckdb":
        database = DuckDBFile(request.getfixturevalue("tmp_path") / "dwh.duckdb")
    else:
        database = {"postgres": PostgresDatabase, "mysql": MySQLDatabase}[kind](request.getfixturevalue(kind))
    monkeypatch.setenv("DWH_URL", database.url)
    return database


@pytest.fixture(params=["duckdb", *ON_A_SERVER])
def database(request, monkeypatch):
    """With an empty schema `mart`. DWH_URL is that of a role that can only select."""
    return opened(request.param, request, monkeypatch)


@pytest.fixture
def duck(request, monkeypatch):
    return opened("duckdb", request, monkeypatch)


@pytest.fixture
def pg(request, monkeypatch):
    return opened("postgres", request, monkeypatch)
