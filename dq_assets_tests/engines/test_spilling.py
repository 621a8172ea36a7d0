from contextlib import closing

import duckdb

from dq_assets.core.sql import Sql
from dq_assets.engines.duck import DuckDBEngine


def test_a_connection_that_has_spilled_serves_another_engine(tmp_path):
    """Dagster's resource gives one connection to a run, and then to its share of verification."""
    rows, small = (
        Sql("(select range as n, hash(range) as h from range(3000000))"),
        {"memory_limit": "30MB", "threads": 1},
    )
    with duckdb.connect() as connection:
        for _ in range(2):
            with closing(DuckDBEngine("UTC", tmp_path, small, connection.cursor())) as engine, engine.scratch():
                assert engine.rows(Sql(f"select count(*) from {engine.materialize(rows)}")) == [(3_000_000,)]
                assert list(tmp_path.glob("tmp-spill-*/*"))
