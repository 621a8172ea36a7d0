"""SQL whose result must be the same on both engines, and rows chosen to tell the two dialects apart."""

TABLES = {
    "t": """
        select cast(id as integer) as id, cast(i as bigint) as i, cast(d as decimal(12,2)) as d, cast(f as double) as f,
               cast(s as varchar) as s, cast(dt as date) as dt, cast(ts as timestamptz) as ts, cast(b as boolean) as b,
               cast(l as integer[]) as l, cast(w as decimal(38,10)) as w, id % 3 as g
        from (values
            (1, 7, '2.50', '2.5', 'Straße', '2024-12-30', '2025-11-02 01:30:00-04', true, [3, 1], '0.0000000001'),
            (2, -7, '-2.50', '-2.5', '', '2021-01-03', '2025-11-02 01:30:00-05', false, [], '-1234567.0123456785'),
            (3, 0, '0.00', '0', ' a\\b_% ', '2024-02-29', '2025-03-09 03:30:00.25-04', true, [null, 1], '0'),
            (4, null, null, null, null, null, null, null, null, null),
            (5, 2, '0.05', 'nan', 'İ😀x', '1500-03-01', '1969-12-31 23:59:59.999999+00', false, [3], '2.5'),
            (6, 2, '1234567890.15', 'inf', '42', '9999-12-31', '2025-06-03 03:59:59+00', null, [3, null], '3.5'),
            (7, 1000003, '-0.45', '-0.0', 'it''s ${x} {0}', '2025-01-31', '2025-06-03 04:00:00+00', true, [1], '1e15'),
            (8, 3, '3.35', '0.125', 'a\nb', '2025-01-28', '2024-12-31 23:00:00-05', false, [2, 2], '7')
        ) as given(id, i, d, f, s, dt, ts, b, l, w)
    """,
    "u": """
        select cast(i as bigint) as i, s, n
        from (values (2, '42', 1), (2, 'x', 2), (7, null, 3), (null, '', 4), (5, 'Straße', 5)) as given(i, s, n)
    """,
}

# Each is a list of expressions over `t`.
NATIVE = {
    "arithmetic": "i + 1, i - id, i * i, -i, abs(i), d + i, d - 0.005, d * 1.5, d * id, -d, abs(d), w + w, w * 2,"
    " w - d, f + 1, f * f, -f, abs(f), cast(i as hugeint) * 100000000000000000000, round(d, 1), round(d), round(w, 9)",
    "division": "i / 2, d / 3, i / i, 1 / f, f / f, -1 / f, d / nullif(i, 0), isnan(f), isfinite(f)",
    "comparisons": "f > 5, f = f, f = 0, s < 'a', s >= 'İ', d = 2.5, d <> i, i between 0 and 3, i + 1 between 1 and 3,"
    " dt > '2024-12-30', ts < '2025-11-02 01:30', i in (2, null), i not in (2, 7), s in ('', '42'), b > false,"
    " i is distinct from 2, i is not distinct from null, greatest(i, d), least(s, 'b'), greatest(dt, null)",
    "logic": "b and i > 0, b or i > 0, not b, b is null, l is not null, coalesce(d, i, 0), nullif(i, 2),"
    " case when b then d when i = 2 then 0.001 end, if(b, 'y', null), b is true, [i, 1], null",
    "casts": "d::int8, w::int8, d::decimal(11,1), w::decimal(25,9), i::decimal(9,2), i::int4, i::double, d::double,"
    " w::double, i::text, b::text, b::int, dt::text, dt::timestamp, dt::timestamp::date, ts::date, ts::timestamp,"
    " try_cast(id as bigint)",
    "dates": "dt - 1, dt + -id, dt - date '2024-01-01', date_diff('day', dt, date '2024-01-01'), year(dt), year(ts),"
    " quarter(dt), month(ts), day(dt), dayofmonth(ts), dayofyear(dt), dayofweek(dt), dayofweek(ts), isodow(dt),"
    " week(dt), week(ts), extract(dow from ts::timestamp), date_trunc('week', dt), date_trunc('month', dt),"
    " date_trunc('quarter', dt), date_trunc('year', dt)",
    "text": r"s || 'x', s || i, concat(s, i, null), concat_ws('-', s, i), concat_ws(s, 'a', 'b'), length(s),"
    r" contains(s, '\'), contains(s, ''), starts_with(s, 'St'), ends_with(s, 'x'), s like '%\b%', s like 'İ_x',"
    r" s like 'a_b', s not like '%{0}', s like '% a\__%', 'it''s \n ${x} {0} `'",
    "constants": "1e400, 0.1, -0.05, 1e-7, 123456789012345678901234.5, 12345678901234567890123, 'nan'::double,"
    " date '2020-01-31' + interval 1 month, timestamptz '1850-01-01 12:00', '\\xAA'::blob, time '10:00', pi(),"
    " current_date - date '2000-01-01' > 9000, case when id < 0 then 'x'::int end",
}
ON_WORKERS = {
    "numbers": "i // 2, i % 3, d % 2, round(f), round(f, 2), round(i, -1), round(d, -1), floor(d), ceil(f),"
    " sqrt(abs(i)),"
    " try_cast(f as int), try_cast(f as decimal(5,2)), try_cast(i as tinyint), f::text, d::text, i::bool, sign(d),"
    " greatest(f, 1), f in (0, 2.5), i & 5, hash(i, s), hash(d) % 10, try(1 // i)",
    "text": r"upper(s), lower(s), trim(s), substr(s, 0, 3), s[-1], left(s, -1), split_part(s, 'a', 2), md5(s),"
    r" regexp_replace(s, '(a)', '\1\1'), regexp_extract(s, '\w+'), s ilike 'STRASSE', s like s, try_cast(s as int),"
    r" case when regexp_matches(s, '^\d+$') then s::int end, printf('%05d', i), levenshtein(s, 'ab'), to_json(l) ->> 0",
    "times": "ts + interval 1 day, ts::timestamp::timestamptz, dt - interval (id) month, epoch(ts -"
    " ts::date::timestamptz),"
    " date_trunc('hour', ts), strftime(ts, '%Y-%m-%d %H:%M %z'), ts at time zone 'Asia/Kolkata', ts::text,"
    " ts::timestamp::time,"
    " date_diff('month', dt, date '2025-01-01'), last_day(dt), hour(ts), ts < now() - interval 200 year, ts >= dt",
    "nested": "l[1], len(l), list_sort(l), l = [3], list_sum(l), {'a b': i, 'c': l}, {'k': s}.k, string_split(s, 'a'),"
    " [1, 2], {'a': 1}, map([id], [s]), (i, s) = (2, '42'), md5(s)::uuid",
}
AGGREGATES = {
    "native": "count(*), count(s), count(distinct i), count_if(b), sum(i), sum(d), sum(w), sum(b), sum(f), avg(i),"
    " avg(d), avg(f), avg(w) filter (where id = 5),"
    " min(s), max(f), min(ts), max(b), bool_and(b), bool_or(b), arg_max(s, id), arg_min(d, id),"
    " sum(d) filter (where b), count(*) filter (where i > 99), count_if(b) filter (where false), sum(distinct i),"
    " any_value(i) filter (where id = 7)",
    "on workers": "median(d), quantile_cont(i, 0.3), quantile_disc(s, 0.5), string_agg(s, '{0}' order by id desc),"
    " list(i order by id), list(distinct i order by i), first(s order by i desc, id), last(i order by id), min(l),"
    " round(stddev(i), 6), round(corr(i, id), 6), list(id order by id) filter (where b), count(distinct (i, b)),"
    " string_agg('x'), percentile_disc(0.5) within group (order by i desc)",
}
WINDOWS = {
    "ranks": "row_number() over (order by i, id), rank() over (order by i desc), dense_rank() over (order by s),"
    " percent_rank() over (order by f), cume_dist() over (order by b), ntile(3) over (order by id), rank() over ()",
    "values": "lag(i) over w, lead(d, 2, 0) over w, lag(i ignore nulls) over w, first_value(s) over w,"
    " last_value(b ignore nulls) over w, nth_value(i, 2) over w, lag(i, 1, id) over w",
    "frames": "sum(d) over (order by i), count(*) over (), avg(d) over (w rows between 1 preceding and 1 following),"
    " sum(i) over (order by i range 2 preceding), count(*) over (order by i desc range between 1 preceding and 4"
    " following), sum(i) over (order by dt range interval 3 day preceding), sum(i) filter (where b) over w,"
    " max(s) over (w rows between current row and unbounded following), count(distinct i) over (partition by b),"
    " median(i) over (w rows 2 preceding), count(*) over (order by dt range interval 1 week preceding)",
}
QUERIES = {
    "outer joins": "select t.id, u.n, v.n from t full join u using (i) right join u as v on v.n = t.id or v.s = t.s",
    "join on a function": "select id, n from t left join u on upper(t.s) = upper(u.s) or (t.i = u.i and"
    " md5(u.s) > '5')",
    "inner join on a function of both": "select id, n from t join u on levenshtein(t.s, u.s) < 2",
    "semi and anti": "select id from t semi join u on t.i is not distinct from u.i anti join u as v on t.s = v.s",
    "asof": "select id, u.i, v.n from t asof left join u on t.i >= u.i asof join u as v on t.s = v.s and t.id > v.n",
    "in and exists": "select id, i in (select i from u), i not in (select i from u where i > 0), i in (select i from u"
    " where false), exists (from u where u.s = t.s), i in (select i from u where u.n < t.id), (i, s) in (select i, s"
    " from u), i > all (select n from u) from t",
    "exists over a union": "select id from (from t union all from t) as a where not exists (from u where u.i = a.i)"
    " or id in (select n from u)",
    "scalar subqueries": "select id, (select max(n) from u), (select count(*) from u where u.i < t.i),"
    " (select s from u where u.n = t.id) from t",
    "lateral": "select id, n from t, lateral (select n from u where u.i = t.i order by n desc limit 1)",
    "sets": "(select i from t union all select i from u except all select n from u) union all"
    " (select d from t intersect select 0) union all (select i from t union select i from u except select 7)",
    "union by name": "select id, s from t union all by name select n, s from u",
    "distinct": "select distinct b, i from t union all (select distinct on (b) b, i from t order by b, id desc)",
    "qualify": "select * exclude (l) replace (i + 1 as i) from t qualify row_number() over (partition by b"
    " order by id) = 1",
    "grouping sets": "select b, g, grouping(b, g), count(*) from t group by cube (b, g) having count(*) > 1"
    " union all select b, 0, 0, count(*) from t where false group by rollup (b)",
    "pivots": "unpivot (pivot (select b, g, i from t) on g in (0, 1) using sum(i)) on columns(* exclude b)",
    "unnest": "select id, unnest(l), unnest([1, id]) from t union all select id, x, n from t, unnest(l) with"
    " ordinality z(x, n)",
    "series": "select * from range(2), generate_series(date '2025-03-08', date '2025-03-10', interval 1 day),"
    " unnest(['a'])",
    "values": "select * from (values (1, 'a', [1]), (2, null, null)), (values (0.5), (10))",
    "no table": "select count(*), (select max(n) from u), 2 in (select i from u), unnest([1, 2]), row_number() over ()",
    "shared": "with c as (select i, count(*) as n from t group by all) select * from c, c as e where c.n < e.n",
    "filter first": r"select * from (select s::int as n from t where regexp_matches(s, '^\d+$')) where n > 0",
    "null order": "select id from t order by i desc, s nulls first, id limit 6 offset 1",
    "list order": "select id from t order by l desc",
    "order by all": "select f, s, b from t order by all",
}

EXPRESSIONS = {f"native {k}": v for k, v in NATIVE.items()} | {f"{k} on workers": v for k, v in ON_WORKERS.items()}
CASES = {
    **{name: f"select id, {listed} from t" for name, listed in EXPRESSIONS.items()},
    **{f"aggregates {name}": f"select g, {listed} from t group by g" for name, listed in AGGREGATES.items()},
    **{f"aggregates {name} of nothing": f"select {listed} from t where id < 0" for name, listed in AGGREGATES.items()},
    **{f"window {k}": f"select id, {v} from t window w as (partition by g order by id)" for k, v in WINDOWS.items()},
    **QUERIES,
}

FAILURES = {
    "overflow": ("select i * 9223372036854775807 from t", "verflow"),
    "narrow cast": ("select d::int1 from t", "verflow"),
    "bad text": ("select s::int from t where id = 1", "Could not convert string 'Straße'"),
    "error()": ("select case when i > 5 then error('too many') else upper(s) end from t", "^too many$"),
    "two rows for one value": ("select (select s from u where u.i = t.i) from t", "More than one row"),
    "no such column": ("select nope from t", "nope"),
}
