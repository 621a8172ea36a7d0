"""Users' SQL reads the project's tables and the clock, and nothing else."""

import pytest

from dq_assets.engines.clock import Reads, read_by
from dq_assets.engines.dialect import BadSql, Query, expression


@pytest.mark.parametrize(
    "source",
    [
        "'rates.csv'",
        '"rates.parquet"',
        "'data/*.json'",
        "'s3://bucket/rates'",
        "read_csv('rates.txt')",
        "READ_PARQUET(['a', 'b'])",
        "read_text('rates')",
        "glob('*')",
        "query_table('rates.csv')",
        "query('from silver.t')",
        "(describe 'rates.csv')",
        '(with "rates.csv" as (from "rates.csv") from "rates.csv")',
    ],
)
def test_a_file_or_an_address_is_refused_in_a_query_and_in_an_expression(source):
    with pytest.raises(BadSql, match="a source") as refusal:
        assert Query.parse(f"select 1\nfrom silver.t, {source}").tables
    assert refusal.value.line == 2
    with pytest.raises(BadSql, match="a source"):
        expression(f"a in (select a from {source})")


@pytest.mark.parametrize(
    ("text", "said"),
    [("from orders", "silver.orders"), ("with x as (copy (select 1) to 'out.csv') select 1", "COPY")],
)
def test_nor_may_a_query_name_an_unknown_table_or_write(text, said):
    with pytest.raises(BadSql, match=said):
        assert Query.parse(text).tables


def test_generated_rows_and_the_querys_own_names_are_no_inputs():
    text = "with recursive N as (select 1 union all from n) from n, range(3), unnest([1]), json_each('[1]'), silver.t"

    assert list(Query.parse(text).tables) == ["silver.t"]


@pytest.mark.parametrize(
    ("text", "reads"),
    [
        ("from silver.t where d > business_day() - 30", Reads.DATE),
        ("age(born) > interval 18 year", Reads.DATE),
        ("d = CURRENT_DATE or due < ago(interval 1 hour)", Reads.TIME),
        ("due < current_timestamp", Reads.TIME),
        ("age(a, b) > interval 1 day and now = today and note = 'now()' -- today()", Reads.NOTHING),
        ("not sql, now", Reads.NOTHING),
    ],
)
def test_what_reads_the_clock(text, reads):
    assert read_by(text) is reads
