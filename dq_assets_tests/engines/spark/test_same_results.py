"""The differential test: whatever is not refused gives DuckDB's values, in DuckDB's types."""

from contextlib import closing

import pytest

from dq_assets.core.errors import QueryError
from dq_assets.core.sql import Sql, sql
from dq_assets.engines.duck import DuckDBEngine
from dq_assets.engines.settings import EngineSettings
from dq_assets_tests.engines.spark.cases import CASES, FAILURES, TABLES
from dq_assets_tests.engines.spark.local import SETTINGS
from dq_assets_tests.story import ZONE

pytestmark = pytest.mark.services


@pytest.fixture(scope="module")
def engines():
    with closing(DuckDBEngine(ZONE)) as duck, closing(EngineSettings(**SETTINGS).open(ZONE, None, None)) as spark:
        yield duck, spark


@pytest.fixture(scope="module")
def ask(engines, tmp_path_factory):
    """Runs a query over the tables, which are Parquet files."""
    duck, folder = engines[0], tmp_path_factory.mktemp("tables") / "odd [name] {x} 100%"
    folder.mkdir()
    relations = {table: Sql(f"({query})") for table, query in TABLES.items()}
    list(duck.write({str(folder / table): relation for table, relation in relations.items()}))

    def ask(engine, query):
        t, u = (engine.scan([f"{folder / table}.parquet"], duck.columns(relations[table])) for table in "tu")
        named = "with t as not materialized (from {t}), u as not materialized (from {u}) from ({q})"
        return engine.rows(sql(named, t=t, u=u, q=Sql(query)))

    return ask


def shown(rows, ordered=False):
    """By repr, so that 1.50 is not 1.5, 2 is not 2.0, and NaN is NaN."""
    found = [[repr(value) for value in row] for row in rows]
    return found if ordered else sorted(found)


@pytest.mark.parametrize("case", CASES)
def test_gives_duckdbs_result(engines, ask, case):
    expected, found = (shown(ask(engine, CASES[case]), ordered="order" in case) for engine in engines)

    assert expected
    assert found == expected


@pytest.mark.parametrize("case", FAILURES)
def test_fails_where_duckdb_fails(engines, ask, case):
    (duck, spark), (query, message) = engines, FAILURES[case]

    with pytest.raises(QueryError):
        ask(duck, query)
    with pytest.raises(QueryError, match=message) as raised:
        ask(spark, query)
    assert len(str(raised.value)) < 400


def test_writes_the_files_that_duckdb_would(engines, tmp_path):
    duck, spark = engines
    relation = Sql(
        f"""(select *, {{'a b': [ts]}} as "x.`y", map([id], [d]) as m, 'a'::blob as z from ({TABLES["t"]}))"""
    )
    [[original]] = duck.write({str(tmp_path / "duck"): relation})
    columns = duck.columns(relation)

    [[copy], nothing] = spark.write(
        {
            str(tmp_path / "spark"): spark.scan([original.path], columns),
            str(tmp_path / "empty"): Sql("(select 1 as a where false)"),
        }
    )

    def described(file):
        schema = duck.rows(sql("select * exclude (file_name, repetition_type) from parquet_schema({p})", p=file.path))
        return file.rows, schema, shown(duck.rows(sql("from read_parquet({p})", p=file.path)))

    assert described(copy) == described(original)
    assert nothing == []
    assert len(list(tmp_path.iterdir())) == 2


def test_digest_tells_a_value_from_the_same_value_in_another_column(engines):
    spark = engines[1]
    rows = "(values (1, 'x', null), (2, null, 'x'), (3, 'x', null)) as v(n, a, b)"

    digests = dict(spark.rows(sql("select n, {d} from {r} group by n", d=spark.digest(["a", "b"]), r=Sql(rows))))

    assert digests[1] == digests[3] != digests[2]


def test_a_digest_that_is_stored_is_the_same_on_both_engines(engines, ask):
    columns = list(engines[0].columns(Sql(f"({TABLES['t']})")))

    expected, found = (ask(engine, f"select {engine.lasting_digest(columns)} from t") for engine in engines)

    assert shown(found) == shown(expected)
