"""A dbt table that gains rows every day must reach the business day, whether or not it says when they are due."""

import shutil
from datetime import timedelta

import pytest

from dq_assets_tests.dbt.analytics import FILES
from dq_assets_tests.dbt.test_gate import on_duckdb

pytestmark = pytest.mark.services


def watch(team, promised=""):
    """dbt runs once. The tests then do to its tables what later runs would."""
    shutil.rmtree(team.folder / "snapshots")
    team.write("models/lines.sql", "{{ config(event_time='ordered_at') }}" + FILES["models/lines.sql"])
    team.write("models/archive.sql", "select date '2020-01-01' + range::int as day from range(60)")
    assert team.own_dbt("build") == 0
    promise(team, promised)


def promise(team, tables, mode="watch"):
    days = "days: [mon, tue, wed, thu, fri, sat, sun]"
    sla = f"sla: {{ready_by: '07:00', {days}{tables and f', tables: [{tables}]'}}}"
    team.story.settings(f"dbt: {{project: '{team.folder}', mode: {mode}}}\n{sla}")


def morning(team):
    assert team.mart.run().code == 0
    return team.story.dq("report", "--json", "--now", f"{team.mart.day + timedelta(1)}T07:30").json


def build(team):
    team.database.do("insert into analytics.lines select * from mart.orders except select * from analytics.lines")


@on_duckdb
@pytest.mark.parametrize("promised", ["", "dbt.totals"])
def test_a_model_that_dbt_has_not_brought_up_to_the_day_misses_the_sla(team, promised):
    watch(team, promised)
    assert morning(team)["met"] is True
    team.mart.load()

    told = morning(team)

    assert told["met"] is False and "dbt.lines" in told["verdict"]["detail"]
    team.mart.load()
    build(team)
    assert morning(team)["met"] is True


@on_duckdb
def test_a_model_need_get_no_further_than_a_source_that_is_said_to_lag(team):
    team.story.write("dbt/shop_orders.yaml", 'event_time: ordered_at\narrives: {by: "0 3 * * *", lag: 2}')
    watch(team)
    team.mart.day += timedelta(1)

    assert morning(team)["met"] is True


@on_duckdb
def test_a_gated_model_is_not_ready_while_its_source_is_short_of_the_day(team):
    for file in (*team.folder.glob("models/*"), *team.folder.glob("snapshots/*"), *team.folder.glob("seeds/*")):
        file.unlink()
    team.write("models/sources.yml", "sources: [{name: shop, schema: mart, tables: [{name: orders}]}]")
    team.write("models/total.sql", "select sum(net) as net from {{ source('shop', 'orders') }}")
    promise(team, "dbt.total", mode="gate")
    assert morning(team)["met"] is True
    team.mart.day += timedelta(1)

    assert morning(team)["met"] is False
