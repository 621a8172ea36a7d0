import pytest

from dq_assets.engines.read_only import what_it_does_besides_reading


@pytest.mark.parametrize(
    "text",
    [
        "select 1;",
        "-- é; copy t to 'f'\nfrom gold.g where note = 'copy; checkpoint()'",
        "select copy, count(*) query from silver.ads group by all",
        "(select 1) union all (values (2))",
        "with a as (from range(3)) from a, read_csv('rates.csv'), duckdb_tables()",
        "describe gold.g",
        "show all tables",
        "summarize gold.g",
        """pivot gold.g on "copy" using sum(net)""",
        "/* é */ explain analyze from gold.g",
        "explain (format json) from gold.g",
        "",
    ],
)
def test_a_query_that_only_reads(text):
    assert what_it_does_besides_reading(text) is None


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("copy (select 1) to 'f'", "COPY"),
        ("with a as (copy t to 'f') from a", "COPY"),
        ("describe with a as (copy t to 'f') from a", "COPY"),
        ("with a as (copy t to 'f') pivot a on x using sum(y)", "COPY"),
        ("explain analyze copy t to 'f'", "COPY"),
        ("explain (analyze) copy t to 'f'", "COPY"),
        ("with a as (select 1) insert into t from a", "INSERT"),
        ("with a as (delete from t returning *) from a", "DELETE"),
        ("attach 'f' as other", "ATTACH"),
        ("export database 'folder'", "EXPORT"),
        ("install httpfs", "INSTALL"),
        ("load httpfs", "LOAD"),
        ("set log_query_path = 'f'", "SET"),
        ("pragma enable_profiling", "PRAGMA"),
        ("call checkpoint()", "CALL"),
        ("create persistent secret (type http)", "CREATE"),
        ("create table u as pivot t on x", "CREATE"),
        ("select 1; select 2", "several statements"),
        ("select (from Enable_Logging(storage_path = 'f'))", "enable_logging()"),
        ("from query('select 1')", "query()"),
        ("""pivot (from "checkpoint"()) on x""", "checkpoint()"),
    ],
)
def test_sql_that_does_more(text, named):
    assert what_it_does_besides_reading(text) == named
