"""Checked tables, copied into the database that dashboards read."""

import shutil
import subprocess
import sys
from itertools import count

import pytest

from dq_assets_tests.databases.conftest import opened
from dq_assets_tests.databases.mart import open_incidents
from dq_assets_tests.databases.polling import polling
from dq_assets_tests.messages import mentions
from dq_assets_tests.story import Story

BI = "publish.bi"
SETTINGS = """
connections: {dwh: {url: "${DWH_URL}"}}
publish: {bi: {schema: analytics}}
sla: {ready_by: "07:00"}
"""
TOTALS = "select (select sum(net) from analytics.daily), (select sum(net) from analytics.total)"


@pytest.fixture(params=["duckdb", pytest.param("postgres", marks=pytest.mark.services)])
def bi(request, monkeypatch):
    database = opened(request.param, request, monkeypatch)
    monkeypatch.setenv("DWH_URL", database.owner_url)
    return database


@pytest.fixture
def pg(pg, monkeypatch):
    monkeypatch.setenv("DWH_URL", pg.owner_url)
    return pg


def sales(story):
    story.settings(SETTINGS)
    story.source("sales", "columns: {id: integer, day: date, net: 'decimal(9,2)'}\nkey: [id]\nevent_time: day")
    grain = "grain: {key: [day], aggregates: silver.sales}\nday: day"
    story.model("gold.daily", "select day, sum(net) as net from silver.sales group by all", grain)
    story.model("gold.total", "select sum(net) as net from silver.sales", "grain: {aggregates: silver.sales}")
    story.deliver("sales/1.csv", "id,day,net / 1,2025-06-01,10 / 2,2025-06-02,20")


def next_file(story, day, rows):
    story.deliver(f"sales/{day}.csv", f"id,day,net / {rows}", at=f"2025-06-{day:02}T02:00")
    return f"2025-06-{day:02}T04:00"


def assert_equal_to_gold(story, database):
    for table in ("daily", "total"):
        assert sorted(database.do(f"select * from analytics.{table}")) == story.rows(f"gold.{table}")


def live_through_changes(story, database):
    night = story.run(next_file(story, 4, "3,2025-06-03,30 / 1,2025-06-01,5"))
    assert (night.status(BI), night[BI]["days_written"]) == ("published", 2)
    assert_equal_to_gold(story, database)
    assert story.dq("rollback", "silver.sales", "--reason", "wrong", "--now", "2025-06-04T05:00").code == 0
    assert database.do(TOTALS) == [(30, 30)]
    assert database.do("select status from analytics.dq_tables") == [("skipped",), ("skipped",)]
    story.dq("release", "silver.sales", "--reason", "right after all")
    story.run(next_file(story, 5, "4,2025-06-04,40"), "--select", "gold.daily", "--select", "gold.total")
    assert database.do(TOTALS) == [(95, 95)]
    story.dq("reject", "landing/sales/5.csv", "--reason", "a test file")
    story.run("2025-06-05T05:00")
    assert database.do(TOTALS) == [(55, 55)]
    story.edit("models/gold/daily.sql", "as net", "as net, count(*) as lines")
    assert story.run("2025-06-05T06:00").status(BI) == "published"
    assert_equal_to_gold(story, database)
    assert story.run("2025-06-05T06:30").status(BI) == "unchanged"


def test_a_file_follows_gold_while_a_reader_has_it_open(story, duck):
    sales(story)
    assert story.run().troubles == []
    duck.do("create view mart.mine as select sum(net) from analytics.daily")
    script = "import duckdb, sys; db = duckdb.connect(sys.argv[1], read_only=True); print(flush=True); input()"
    line = [sys.executable, "-c", script, duck.file]
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as reader:
        reader.stdout.readline()
        live_through_changes(story, duck)
        reader.communicate(b"\n")
    assert duck.do("from mart.mine") == [(55,)]


@pytest.mark.services
def test_a_reader_of_postgres_sees_only_whole_runs_and_keeps_its_view_and_grant(story, pg):
    sales(story)
    assert story.run().troubles == []
    pg.do("grant usage on schema analytics to reader; grant select on analytics.total to reader")
    pg.do("create view mart.mine as select day, net from analytics.daily")
    with polling(pg.url, "select (select sum(net) from mart.mine), (select sum(net) from analytics.total)") as seen:
        live_through_changes(story, pg)
    assert seen == {(30, 30), (55, 55), (95, 95)}
    story.edit("models/gold/daily.sql", "sum(net) as net", "cast(sum(net) as double) as net")
    night = story.run("2025-06-05T06:40")
    assert night.status(BI) == "failed" and "mart.mine" in night[BI]["message"]
    pg.do("drop view mart.mine")
    assert story.run("2025-06-05T06:50").status(BI) == "published"
    assert sorted(pg.do("select day, net, lines from analytics.daily")) == story.rows("gold.daily")


def test_every_value_arrives_exactly(story, bi):
    sales(story)
    story.model(
        "gold.odd",
        r"""
        select 1 as "it's ""%s"" ", '' as blank, null::text as nothing, E'a,"b"\n\\.\n\\N' as text,
            0.1::double + 0.2::double as f, '-inf'::double as inf, '\x00\xFF'::blob as b, true as yes,
            1234567890123456789012345678.0123456789::decimal(38,10) as d, [{'a': 'x'}] as nested,
            timestamptz '2025-03-09 07:00:00.000001+00' as t
        from silver.sales limit 1
        """,
        "grain: {key: [blank]}",
    )
    assert story.run().troubles == []
    assert bi.do("select * from analytics.odd") == story.rows("gold.odd")


def test_a_table_that_is_someone_elses_is_left_alone_and_gold_is_not_ready(story, bi):
    sales(story)
    bi.do("create schema analytics; create table analytics.total as select 7 as mine")
    night = story.run()
    assert night.status(BI) == "failed" and "analytics.total" in night[BI]["message"]
    assert bi.do("select table_name from information_schema.tables where table_schema = 'analytics'") == [("total",)]
    assert bi.do("select * from analytics.total") == [(7,)]
    assert open_incidents(story) == [(BI, "build")] and story.query("select ready_at from dq_sla") == [(None,)]
    bi.do("drop table analytics.total")
    assert story.run("2025-06-03T05:00").troubles == [] and open_incidents(story) == []
    assert story.query("select hour(ready_at) from dq_sla") == [(5,)]
    bi.do("truncate analytics.daily; drop table analytics.total")
    assert story.run("2025-06-03T06:00").status(BI) == "published"
    assert_equal_to_gold(story, bi)


def test_neither_a_sandbox_nor_a_copy_of_the_project_replaces_productions_tables(story, duck, tmp_path):
    sales(story)
    laptop = Story(tmp_path / "laptop")
    shutil.copytree(story.folder, laptop.folder, dirs_exist_ok=True)
    story.run()
    for copy in (story, laptop):
        copy.edit("models/gold/total.sql", "sum(net)", "2 * sum(net)")
    assert story.dq("run", "--sandbox", "trial").code == 0
    assert laptop.run().status(BI) == "held" and duck.do(TOTALS) == [(30, 30)]
    assert laptop.dq("release", BI, "--reason", "the old warehouse is lost").code == 0
    assert laptop.run().status(BI) == "published" and duck.do(TOTALS) == [(30, 60)]


KILLED_AT = """
import os, shutil, signal, sys
import psycopg
from dq_assets.cli.main import main
from dq_assets.adapters.duckdb.publishing import FileWriter
from dq_assets.adapters.postgresql.publishing import PostgresWriter
from dq_assets.state.versions import Versions

left = int(sys.argv[1])

def counted(owner, name):
    original = getattr(owner, name)
    def step(*arguments, **named):
        global left
        if (left := left - 1) < 0:
            os.kill(os.getpid(), signal.SIGKILL)
        return original(*arguments, **named)
    setattr(owner, name, step)

for name in ("_begin", "_alter", "_replace", "_copy_in"):
    counted(PostgresWriter, name)
counted(psycopg.Connection, "commit")
counted(shutil, "copyfileobj")
counted(FileWriter, "_write")
counted(Versions, "propose")
counted(Versions, "confirm")
main(sys.argv[2:])
"""


@pytest.mark.slow
def test_a_kill_at_each_step_loses_nothing(story, bi):
    sales(story)
    story.run()
    for step in count():
        day, before = 4 + step, bi.do(TOTALS)
        now = next_file(story, day, f"{day},2025-06-{day - 1:02},1")
        story.edit("models/gold/total.sql", " from", f", {step} as c{step} from")
        line = [sys.executable, "-c", KILLED_AT, str(step), "run", "--project", story.folder, "--now", now]
        code = subprocess.run(line, capture_output=True).returncode
        assert bi.do(TOTALS) in (before, [(31 + step, 31 + step)])
        assert story.run(now).status(BI) in ("published", "unchanged")
        assert_equal_to_gold(story, bi)
        if code == 0:
            break
        assert code == -9
    assert step >= 3


@pytest.mark.services
def test_a_server_that_stops_in_the_middle_is_caught_up_by_the_next_run(story, pg, monkeypatch):
    from dq_assets.adapters.postgresql.publishing import PostgresWriter

    sales(story)
    story.run()
    with monkeypatch.context() as patch:
        copy_in = PostgresWriter._copy_in
        patch.setattr(PostgresWriter, "_copy_in", lambda *arguments: (copy_in(*arguments), pg.server.stop()))
        night = story.run(next_file(story, 4, "3,2025-06-03,30"))
    assert (night.status("gold.daily"), open_incidents(story)) == ("published", [(BI, "connection")])
    pg.server.start()
    assert pg.do(TOTALS) == [(30, 30)]
    assert story.run(next_file(story, 5, "4,2025-06-04,40"))[BI]["days_written"] == 2
    assert_equal_to_gold(story, pg)
    assert open_incidents(story) == []


@pytest.mark.services
@pytest.mark.parametrize("value", ["'a' || chr(0)", "['a' || chr(0)]", "['nan'::double]"])
def test_a_value_that_postgres_cannot_take_is_named_and_keeps_back_only_its_table(story, pg, value):
    sales(story)
    notes = f"select id, day, case when net = 30 then {value} end as note from silver.sales"
    story.model("gold.notes", notes, "grain: {key: [id], keeps: silver.sales}\nday: day")
    story.run()

    night = story.run(next_file(story, 4, "3,2025-06-03,30"))

    assert night.status(BI) == "failed" and mentions(night[BI]["message"], "gold.notes", "column note", "id=3")
    assert_equal_to_gold(story, pg)
    assert pg.do("select status, row_count from analytics.dq_tables where table_name = 'gold.notes'") == [("failed", 2)]

    assert story.run(next_file(story, 5, "3,2025-06-03,31 / 4,2025-06-04,40")).status(BI) == "published"
    assert (pg.do("select count(*) from analytics.notes"), open_incidents(story)) == ([(4,)], [])


@pytest.mark.services
@pytest.mark.parametrize("identity", ["nothing", "default"])
def test_its_tables_can_be_in_a_publication(story, pg, identity):
    sales(story)
    story.run()
    for table in ("daily", "dq_tables"):
        pg.do(f"alter table analytics.{table} replica identity {identity}")
    pg.do("create publication downstream for table analytics.daily, analytics.total, analytics.dq_tables")

    assert story.run(next_file(story, 4, "3,2025-06-03,30 / 1,2025-06-01,5")).status(BI) == "published"
    assert_equal_to_gold(story, pg)


def notes(story, value):
    """Of the rows 3 to 7 that come next, 6 has this value."""
    sales(story)
    query = f"select id, day, case when id = 6 then {value} end as note from silver.sales"
    story.model("gold.notes", query, "grain: {key: [id], keeps: silver.sales}\nday: day")
    story.run()
    return next_file(story, 4, " / ".join(f"{n},2025-06-03,6" for n in range(3, 8)))


@pytest.mark.services
@pytest.mark.parametrize(
    ("value", "added", "said"),
    [
        ("'Łódź'", "", "column note"),
        ("date '0001-01-01' - 4000000", "", "column note"),
        ("'private'", "alter table analytics.notes add constraint plain check (note <> 'private')", "(plain)"),
        ("(select string_agg(md5(range::text)) from range(400))", "create index on analytics.notes (note)", "limit"),
    ],
)
def test_whatever_postgres_refuses_names_its_row_and_keeps_back_only_its_table(
    story, pg, monkeypatch, value, added, said
):
    name = pg.owner_url.rpartition("/")[2] + "_latin"
    pg.do(f"create database {name} encoding 'latin1' locale 'C' template template0")
    pg.owner_url += "_latin"
    monkeypatch.setenv("DWH_URL", pg.owner_url)
    morning = notes(story, value)
    pg.do(added or "select 1")

    message = story.run(morning)[BI]["message"]

    assert mentions(message, "gold.notes", "id=6") and said in message and "private" not in message
    assert_equal_to_gold(story, pg)
    assert pg.do("select count(*) from analytics.notes") == [(2,)]


@pytest.mark.services
@pytest.mark.parametrize(
    "value",
    [
        "date '0001-01-01' - 1",
        "timestamptz '0001-01-01 00:00:00+02'",
        "{'sum': [12345678901234567890.123456], 'text': 'a \"1\" 2', 'float': -1e-20::double, 'n': 3, 'is': true}",
    ],
)
def test_a_value_that_postgres_writes_in_its_own_way_is_no_difference(story, pg, value):
    morning = notes(story, value)

    assert story.run(morning).code == story.dq("verify", "--now", morning).code == 0


@pytest.mark.parametrize(("restored", "total"), [("warehouse/_dq", 60), ("warehouse", 30)])
def test_a_copy_goes_back_to_a_backup_only_if_gold_does(story, duck, restored, total):
    sales(story)
    story.run()
    shutil.copytree(story.folder / restored, story.folder / "backup")
    story.run(next_file(story, 4, "3,2025-06-03,30"))
    (story.folder / "landing/sales/4.csv").unlink()
    shutil.rmtree(story.folder / restored)
    (story.folder / "backup").rename(story.folder / restored)

    night = story.run("2025-06-04T05:00")

    assert duck.do(TOTALS) == [(total, total)]
    assert ("from a backup" in night[BI]["message"]) == (total == 60)
    next_file(story, 4, "3,2025-06-03,30")
    assert story.run("2025-06-04T06:00", "--full-refresh").status(BI) == "published"
    assert duck.do(TOTALS) == [(60, 60)]
