"""What can be told without Spark: none of this needs Java or pyspark."""

import subprocess
import sys
from contextlib import closing

import pytest

from dq_assets.core.sql import Sql, sql
from dq_assets.engines.duck import DuckDBEngine
from dq_assets.engines.spark.translation.binder import Binder
from dq_assets.engines.spark.translation.kinds import NotTranslatable
from dq_assets.engines.spark.translation.plans import translate
from dq_assets_tests.engines.spark.cases import AGGREGATES, NATIVE, TABLES
from dq_assets_tests.shop import Shop
from dq_assets_tests.story import ZONE, Story

SPARK = "engine: {type: spark, master: local}"


@pytest.fixture(scope="module")
def binder():
    with closing(DuckDBEngine(ZONE)) as engine:
        for table, query in TABLES.items():
            engine.rows(sql("create table {t} as {q}", t=Sql(table), q=Sql(query)))
        yield Binder(engine.db)


@pytest.mark.parametrize("listed", [*NATIVE.values(), AGGREGATES["native"]], ids=[*NATIVE, "aggregates"])
def test_the_native_cases_do_test_sparks_own_functions(binder, listed):
    assert translate(Sql(f"select {listed} from t"), binder).functions == set()


@pytest.mark.parametrize(
    ("query", "named"),
    [
        ("with recursive r as (select 1 as n union select n + 1 from r where n < 3) from r", "WITH RECURSIVE"),
        ("select random() from t", "random()"),
        ("select list_transform(l, lambda x: x + 1) from t", "a lambda"),
        ("select sum(i) over (order by id rows 1 preceding exclude current row) from t", "EXCLUDE"),
        ("select sum(i) over (order by ts range interval 1 hour preceding) from t", "RANGE frame"),
        ("select sum(i) over (order by dt range interval 1 month preceding) from t", "whole number"),
        ("select lag(i, id) over (order by id) from t", "whole number"),
        ("select max(ts - ts) from t", "INTERVAL"),
        ("select s collate nocase from t order by 1", "COLLATE"),
        ("select cast(s as enum('b', 'a')) from t", "ENUM"),
        ("select coalesce(dt, 'infinity') from t", "infinite date"),
        ("select * from t using sample 2", "SAMPLE"),
        ("select * from t limit 10%", "LIMIT"),
        ("select * from t positional join u", "POSITIONAL JOIN"),
        ("select * from duckdb_settings()", "duckdb_settings"),
        ("select distinct map([id], [s]) from t", "MAP"),
        ("select * from t left join u on levenshtein(t.s, u.s) < 2", "levenshtein"),
        ("select struct_insert({'a': i}, b := s) from t", "struct_insert"),
    ],
)
def test_refuses_what_would_differ(binder, query, named):
    with pytest.raises(NotTranslatable) as raised:
        translate(Sql(query), binder)

    assert named in str(raised.value)


def test_validate_names_the_model_and_the_check_that_spark_refuses(tmp_path):
    shop = Shop(tmp_path, SPARK, history=1)
    assert shop.dq("validate").code == 0
    shop.append("sources/products.yaml", "checks: [{name: lucky, rule: random() < 2}]")
    shop.edit("models/gold/channel_daily.sql", "group by all", "group by all using sample 5")

    refused = shop.dq("validate")

    assert refused.code == 2
    assert "models/gold/channel_daily.sql: on Spark, SAMPLE cannot" in refused.err
    assert "lucky: on Spark, random()" in refused.err
    shop.edit("dq.yaml", SPARK, "")
    assert shop.dq("validate").code == 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("{type: spark}", "give either `master`"),
        ("{type: spark, master: local, remote: 'sc://localhost'}", "give either `master`"),
        ("{type: spark, remote: 'localhost/;token=hunter2'}", "such as sc://"),
        ("{master: local}", "`master` is a setting of `type: spark`"),
        ("{type: spark, master: local, threads: 2}", "`threads` is a setting of `type: duckdb`"),
        ("{type: spark, master: local, conf: {spark.sql.ansi.enabled: false}}", "must stay true"),
        ("{type: spark, master: local, conf: {spark.sql.session.timeZone: UTC}}", "the project's `timezone`"),
    ],
)
def test_settings_that_cannot_be_kept_are_refused(tmp_path, settings, message):
    refused = Story(tmp_path, f"engine: {settings}").dq("validate")

    assert refused.code == 2
    assert message in refused.err
    assert "hunter2" not in refused.err


def test_without_the_extra_only_a_run_is_refused(tmp_path):
    Shop(tmp_path, SPARK, history=1)

    def without_pyspark(command):
        code = "import sys; sys.modules['pyspark'] = None; from dq_assets.cli.main import main; main()"
        return subprocess.run(
            [sys.executable, "-c", code, command, "--project", tmp_path], capture_output=True, text=True
        )

    assert without_pyspark("validate").returncode == 0
    run = without_pyspark("run")
    assert (run.returncode, run.stderr) == (
        2,
        "`engine: {type: spark}` needs an extra: pip install 'dq-assets[spark]'\n",
    )
