import duckdb
import pytest

from dq_assets.core.names import TableName
from dq_assets.core.sql import Sql
from dq_assets.engines.dialect import BadSql, Query, expression

T = TableName("silver.t")


@pytest.mark.parametrize(
    "text",
    [
        "select a from silver.t",
        'select t.a from "Silver" . T; -- done',
        "select silver.t.a from silver.t",
        "with t as (select 'é silver.x' as note, * from silver.t) select a from t /* gold.y */",
        "select a from silver.t x where a between (select min(a) from silver.t) and 9",
        "from silver.t select a -- ;",
    ],
)
def test_a_query_reads_what_stands_in_for_its_tables(text):
    query = Query.parse(text)

    assert list(query.tables) == [T]
    assert duckdb.sql(f"from {query.over({T: Sql('(select 7 as a)')})}").fetchall() == [(7,)]


@pytest.mark.parametrize(
    ("text", "copied"),
    [
        ("select t.a, t.b as c, t.d + 1 as e, u.f from silver.t left join silver.u using (a)", {"a": "a", "c": "b"}),
        ("select a from silver.t", {"a": "a"}),
        ("select a from silver.t join silver.u on true", {}),
        ("select t.a from silver.t full join silver.u using (a)", {}),
        ("select t.a from silver.t as t(b, a)", {}),
        ("select u.*, t.a from silver.t, silver.u", {}),
        ("select 1 as a, t.a from silver.t", {}),
        ("select t.a from silver.t group by rollup (t.a)", {}),
        ("select a from silver.t union all select a from silver.u", {}),
    ],
)
def test_only_a_plain_copy_counts_as_passed_through(text, copied):
    assert Query.parse(text).passed_through(T) == copied


def test_dividing_by_zero_in_a_check_gives_null():
    divisions = expression("[1 / 0, 1 // (2 - 2), 1 % 0, 6 / (1 / 0), 6 / (4 / 2)]")

    assert duckdb.sql(f"select {divisions}").fetchall() == [([None, None, None, None, 3],)]


@pytest.mark.parametrize("text", ["1), (2", "true) from range(1) where (true", "a in (from silver.t)", "1); select (2"])
def test_an_expression_is_one_expression(text):
    with pytest.raises(BadSql):
        expression(text)
