"""Every value comes out of a database as it is stored, on servers whose zone is not the project's."""

from datetime import UTC, datetime
from decimal import Decimal

import pytest

from dq_assets_tests.services.servers import execute

pytestmark = pytest.mark.services


def source(story, url, table, columns, more="key: [id]"):
    story.write("sources/t.yaml", f"database: {{url: '{url}', {table}}}\ncolumns: {{id: integer, {columns}}}\n{more}")


def test_postgres_values_that_python_would_change(story, postgres):
    execute(url := postgres.new_database(), "create table t (id int, j jsonb, i interval, ends timestamptz, x date)")
    row = """'{"n": [12345678901234567.89, 1.5]}', '1 month', '9999-12-31 23:59:59+00', 'infinity'"""
    execute(url, f"insert into t values (1, {row}), (2, '12345678901234567.89', '2 days', 'infinity', '-infinity')")
    source(story, url, "table: t", "j: text, i: text, ends: {type: timestamp, null_values: infinity}")

    assert story.run().code == 0
    assert story.rows("silver.t", "j, i, epoch(ends)") == [
        ("12345678901234567.89", "2 days", None),
        ('{"n": [12345678901234567.89, 1.5]}', "1 mon", 253402300799),
    ]


def test_a_cursor_in_another_case(story, postgres):
    execute(url := postgres.new_database(), 'create table t (id int, "updatedAt" timestamp)')
    source(story, url, "table: t, cursor: updatedat", "updatedAt: timestamp")

    for n in (1, 2):
        execute(url, f"insert into t values ({n}, '2025-06-02 1{n}:00')")
        assert story.run().troubles == []
    assert story.rows("silver.t", "id") == [(1,), (2,)]


def test_a_repeated_key_that_is_deleted_in_the_database_clears_with_the_next_pull(story, postgres):
    execute(url := postgres.new_database(), "create table t (id int, n int); insert into t values (1, 1)")
    source(story, url, "table: t, cursor: n", "n: integer", "key: [id]\nload: append")
    story.run()
    execute(url, "insert into t values (1, 2), (2, 3)")
    assert story.run().blocked_by("silver.t") == story.run().blocked_by("silver.t") == ["unique"]

    execute(url, "delete from t where n = 2")

    assert story.run().troubles == []
    assert story.rows("silver.t", "id, n") == [(1, 1), (2, 3)]


def test_mysql(story, mysql):
    mysql.execute("create table t (id int, at timestamp(6), wall datetime, paid bit(1), net decimal(30,2), span time)")
    insert = (
        "insert into t values ({}, '2025-06-03 0{}:30:00.25', '2025-06-02 12:00', {}, 12345678901234567.89, '25:00')"
    )
    columns = 'at: timestamp, wall: timestamp, paid: boolean, net: "decimal(30,2)", span: text'
    source(story, mysql.url, "table: t, cursor: AT, lookback: 1m", columns)

    for values in ((1, 5, 1), (2, 6, 0)):
        mysql.execute(insert.format(*values))
        assert story.run().troubles == []

    noon, net = datetime(2025, 6, 2, 16, tzinfo=UTC), Decimal("12345678901234567.89")
    assert story.rows("silver.t", "* exclude (_day)") == [
        (1, datetime(2025, 6, 3, 0, 0, 0, 250000, UTC), noon, True, net, "25:00:00"),
        (2, datetime(2025, 6, 3, 1, 0, 0, 250000, UTC), noon, False, net, "25:00:00"),
    ]
    assert story.run().published == []
