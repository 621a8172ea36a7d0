"""Whatever is proven must give the same by day as whole, and ordinary models must be proven."""

import duckdb
import pytest

from dq_assets.core.sql import Sql
from dq_assets.engines.day_proof import NotProven, is_looked_up, prove
from dq_assets.engines.dialect import Query

COLUMNS = {"silver.s": ["d", "t", "k", "n"], "silver.c": ["d", "k", "m"], "silver.p": ["k", "label"]}
DAYS = {"silver.s": ["d", "t"], "silver.c": ["d"]}
TABLES = {
    "silver.s": "select date '2025-06-01' + (i * i % 5)::int as d, d + to_hours(i % 7) as t, i % 3 as k, i as n"
    " from range(40) as r(i)",
    "silver.c": "select date '2025-06-01' + (i % 6)::int as d, i % 4 as k, i as m from range(12) as r(i)",
    "silver.p": "select i as k, 'x' || i as label from range(2) as r(i)",
}
PROVEN = [
    "from silver.s",
    "select s.* exclude (t), label from silver.s left join silver.p using (k)",
    "select cast(t as date) as d, k, sum(n) from silver.s group by all",
    "select d, k, sum(n) from silver.s group by d, rollup (k)",
    "select d, n / sum(n) over (partition by d) from silver.s",
    "select t::date as d, k from silver.s qualify row_number() over (partition by date(t), k order by n) = 1",
    "select distinct on (d, k) d, k, n from silver.s order by n",
    "with x(e, z) as (select d, sum(n) from silver.s group by 1) select d, n / z from silver.s join x on d = e",
    "select d, n, m from silver.s full join silver.c using (d, k)",
    "select coalesce(a.d, b.d) as d, n, m from silver.s a full join silver.c b on a.d = b.d and a.k = b.k",
    "select d, n from silver.s union all select d, m from silver.c",
    "select d, n from silver.s where k in (select k from silver.p)",
    "select d, x from silver.s, unnest([1, 2]) as u(x)",
    "select d, sum(sum(n)) over (order by d range interval 1 day preceding) from silver.s group by d",
]
NOT_PROVEN = [
    "select d, sum(n) over (order by d) from silver.s",
    "select d, lag(n) over (partition by k order by n) from silver.s",
    "select d, sum(n) over (order by d, n rows 1 preceding) from silver.s",
    "select d, sum(n) over (order by d range interval 3 days preceding) from silver.s",
    "select d, sum(n) over (order by d desc range interval 1 day preceding) from silver.s",
    "select d, sum(n) over (order by d range interval 1 week preceding) from silver.s",
    "select min(d) as d, k from silver.s group by k",
    "select a.d, b.n from silver.s a join silver.s b on a.d = b.d + 3",
    "select a.d, m from silver.s a join silver.c using (k)",
    "select d, n / (select sum(n) from silver.s) from silver.s",
    "select d, n / total from silver.s, (select sum(n) as total from silver.s)",
    "select d from silver.s a where not exists (from silver.s b where b.k = a.k and b.d < a.d)",
    "select distinct on (k) d, k from silver.s order by n",
    "select d, n from silver.s order by n limit 3",
    "select d, sum(n) from silver.s group by rollup (d)",
    "select d, label from silver.p left join (from silver.s where n = 1) using (k)",
    "select d, n from silver.s union all select date '2025-06-01', 0",
    "select a.d, m from silver.s a asof join silver.c b on a.k = b.k and a.d > b.d + 1",
    "select * replace (d + 1 as d) from silver.s",
]


def is_the_same_by_day(query):
    def rows(first, last, keep="true"):
        days = f"where d between date '2025-06-01' + {first} and date '2025-06-01' + {last}"
        inputs = {t: Sql(f"(from ({text}) {days if t in DAYS else ''})") for t, text in TABLES.items()}
        return duckdb.sql(f"from {query.over(inputs)} where {keep}").fetchall()

    by_day = [row for n in range(6) for row in rows(n - 1, n, f"d = date '2025-06-01' + {n}")]
    return sorted(by_day, key=str) == sorted(rows(0, 5), key=str)


@pytest.mark.parametrize("text", PROVEN)
def test_proven(text):
    prove(Query.parse(text), COLUMNS, DAYS, "d", days_back=1)

    assert is_the_same_by_day(Query.parse(text))


@pytest.mark.parametrize("text", NOT_PROVEN)
def test_not_proven(text):
    with pytest.raises(NotProven):
        prove(Query.parse(text), COLUMNS, DAYS, "d", days_back=1)


@pytest.mark.parametrize(
    ("text", "looked_up"),
    [
        ("from silver.s left join silver.p using (k)", True),
        ("from silver.s a join silver.p b on a.k = b.k and n > 0", True),
        ("from silver.s a join silver.p b on a.n = b.k", False),
        ("select *, (select count(*) from silver.p) from silver.s join silver.p using (k)", False),
    ],
)
def test_a_lookup_is_a_join_on_its_key(text, looked_up):
    assert is_looked_up(Query.parse(text), "silver.p", ["k"]) is looked_up
