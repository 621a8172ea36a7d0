"""Queries change nothing."""

import pytest

from dq_assets.app.queries.backlog import backlog
from dq_assets.app.queries.backtest import backtest
from dq_assets.app.queries.incidents import failing_often, list_incidents
from dq_assets.app.queries.plan import plan_run
from dq_assets.app.queries.report import report
from dq_assets.app.queries.standing import standings
from dq_assets.app.queries.status import status
from dq_assets.app.queries.validate import validate
from dq_assets.core.errors import DqError
from dq_assets.pipeline.connections import read_state
from dq_assets.project.project import Project
from dq_assets_tests.services.stock import Stock


def files_of(story):
    return {file: file.read_bytes() for file in story.folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize("has_run", [False, True])
def test_no_query_changes_a_file_or_mends_the_catalog(tmp_path, has_run):
    stock = Stock(tmp_path)
    if has_run:
        stock.run()
        (tmp_path / "warehouse/catalog.duckdb").unlink()
    before = files_of(stock)

    for ask in (status, plan_run, list_incidents, failing_often, report, validate, backtest):
        ask(Project.load(tmp_path))
    for ask in (backlog, standings):
        ask(project := Project.load(tmp_path), project.tables)

    assert files_of(stock) == before


def test_the_state_that_a_query_reads_refuses_a_write(tmp_path):
    Stock(tmp_path).run()

    with read_state(Project.load(tmp_path)) as state, pytest.raises(DqError, match="readonly"):
        state.bookmarks.set("any", "thing")
