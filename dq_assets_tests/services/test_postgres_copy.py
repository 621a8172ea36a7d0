"""COPY must spell each value as the driver's own values are spelled, since a pull is compared with earlier ones."""

from datetime import UTC, datetime
from tempfile import mkdtemp

import duckdb
import pytest

from dq_assets.core.errors import BuildError
from dq_assets.engines.duck_calls import configure
from dq_assets.ingest.database import row_by_row
from dq_assets.ingest.database.connecting import fetch_window
from dq_assets.ingest.database.cursor import Cursor
from dq_assets.project.source import DatabaseSettings
from dq_assets_tests.services.servers import execute

pytestmark = pytest.mark.services

DAYS = ["2025-06-02", "1850-01-01", "2099-01-01", "0001-01-01", "0003-01-01", "9999-12-31", "infinity", "-infinity"]
TIMES = [*DAYS, "2025-06-02 23:30:00.25", "2025-06-03 03:59:59.000001", "2025-06-03 09:00", "9999-12-31 23:59:59+00"]
VALUES = {
    "text": ["", " a ", 'say "1,2"', "a\r\nb\n", "\r", "\\.", "\\N", "\ufeffé😀", "100%", "#", "x" * 3_000_000],
    "char(3)": ["a", ""],
    "bigint": ["0", "-9223372036854775808", "9007199254740993"],
    "numeric": ["1.10", "-0.000000000000000000001", "1e40", "0.000", "NaN", "Infinity"],
    "float8": ["1", "0.1", "1e15", "1e-5", "-0", "NaN", "-Infinity"],
    "float4": ["0.1", "16777216"],
    "boolean": ["true", "false"],
    "uuid": ["A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"],
    "date": [*DAYS, "0044-03-15 BC", "12025-01-01"],
    "timestamp": [*TIMES, "0044-03-15 12:00 BC"],
    "timestamptz": [*TIMES, "0044-03-15 12:00 BC"],
    "time": ["12:00:00.5"],
    "interval": ["1 month 2 hours"],
    "bytea": ["\\x00ff", ""],
    "jsonb": ['{"n": [1.10, 12345678901234567.89, "é"]}', '"text"', "null", "true"],
    "integer[]": ["{1,NULL}", "{}"],
    "inet": ["192.0.2.1/32"],
}
CURSORS = {
    "date": DAYS,
    "timestamp": TIMES,
    "timestamptz": TIMES,
    "integer": ["3", "20", "-1"],
    "numeric": ["1.50", "NaN", "10.25"],
    "text": ["2025-06-02 10:00:00", "2025-06-01T23:00:00", "2099-01-01"],
}


@pytest.fixture
def fetched(postgres, tmp_path, monkeypatch):
    """What each of the two ways makes of a column of values."""
    url = postgres.new_database()

    def once(cursor, options):
        database = DatabaseSettings.model_validate({"url": url + options, "query": "select v from t where '%' = '%'"})
        cursor = Cursor("v", None, datetime(2025, 6, 3, 4, tzinfo=UTC)) if cursor else None
        with duckdb.connect() as db:
            configure(db, "UTC")
            window = fetch_window(db, database, cursor, None, tmp_path, tmp_path / mkdtemp(dir=tmp_path))
            return db.sql(f"select c0, position::text from {window.rows} order by all").fetchall(), cursor

    def both(kind, values, cursor=False, options=""):
        execute(url, f"drop table if exists t; create table t (v {kind})")
        execute(url, f"insert into t select v::{kind} from unnest(%s::text[]) as v", values)
        copied = once(cursor, options)
        with monkeypatch.context() as patch:
            patch.setattr("dq_assets.ingest.database.postgres_copy.fetch", row_by_row.fetch)
            return copied, once(cursor, options)

    return both


def test_every_type_is_spelled_alike(fetched):
    for kind, values in VALUES.items():
        copied, by_row = fetched(kind, [None, *values, None])
        assert copied == by_row and len(copied[0]) == len(values) + 2, kind


def test_a_cursor_has_the_same_positions_and_mark(fetched):
    for kind, values in CURSORS.items():
        copied, by_row = fetched(kind, [None, *values], cursor=True)
        assert copied == by_row and copied[1].mark, kind


@pytest.mark.parametrize(
    ("kind", "value", "options"),
    [("date", "2025-06-02", "?options=-cdatestyle%3DGerman"), ("text", "é", "?client_encoding=latin1")],
)
def test_a_session_that_writes_values_in_its_own_way(fetched, kind, value, options):
    copied, by_row = fetched(kind, [value], options=options)
    assert copied == by_row == ([(value, None)], None)


@pytest.mark.parametrize(
    "fault", ["1 / (50000 - n)", "case n when 50000 then pg_terminate_backend(pg_backend_pid()) end"]
)
def test_a_query_that_fails_part_of_the_way_delivers_nothing(story, postgres, fault):
    query = f"select n, {fault} as fault from generate_series(1, 900000) as n"
    database = f"database: {{url: '{postgres.new_database()}', query: '{query}'}}"
    story.write("sources/t.yaml", f"{database}\ncolumns: {{n: integer}}\nkey: [n]")

    result = story.run()["bronze.t"]

    assert result["status"] == "failed" and "could not be read" in result["message"]
    assert not list(story.folder.glob("warehouse/archive/t/*"))


def test_no_rows(fetched):
    (rows, cursor), _ = fetched("date", [], cursor=True)
    assert rows == [] and cursor.mark is None


def test_a_cursor_that_is_no_time_or_number_is_refused(fetched):
    with pytest.raises(BuildError, match=r"^the cursor `v` holds"):
        fetched("text", ["soon"], cursor=True)
