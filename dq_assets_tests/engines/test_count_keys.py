"""DuckDB counts keys by sorting them, and must find what any other engine finds by grouping."""

from contextlib import closing

import pytest

from dq_assets.core.sql import Sql
from dq_assets.engines.duck import DuckDBEngine
from dq_assets.engines.queries import QueryRunner
from dq_assets.relations.keys import null_key


@pytest.mark.parametrize("count", [DuckDBEngine.count_keys, QueryRunner.count_keys], ids=["sorting", "grouping"])
@pytest.mark.parametrize(
    ("rows", "found"),
    [
        ("select 1, 1 where false", (0, 0, False)),
        ("values (1, 1), (1, 2), (1, null)", (3, 0, False)),
        ("values (1, null), (2, 2), (1, null)", (3, 0, True)),
        ("values (null, 1), (2, 2), (null, 3)", (3, 2, False)),
        ("select range % 299999, 1 from range(300000)", (300_000, 0, True)),
    ],
)
def test_rows_null_keys_and_repeats(count, rows, found):
    with closing(DuckDBEngine("UTC")) as engine:
        relation = Sql(f"(from ({rows}) as t(h, before))")

        assert count(engine, relation, ["h", "before"], null_key(["h", "before"], nullable=["before"])) == found
