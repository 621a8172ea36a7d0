import pytest

from dq_assets_tests.databases.conftest import mysql, opened, postgres, postgres_server
from dq_assets_tests.dbt.analytics import Analytics

__all__ = ["mysql", "postgres", "postgres_server"]


@pytest.fixture(params=["duckdb", "postgres"])
def team(request, monkeypatch, story, tmp_path):
    """A dbt project over a shop's tables, in a database."""
    return Analytics(story, opened(request.param, request, monkeypatch), tmp_path / "analytics", monkeypatch)
