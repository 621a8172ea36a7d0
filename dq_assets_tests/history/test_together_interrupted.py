"""A reader polls the catalog and the publish database while a group's publish is killed before each of its writes."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from threading import Event

import duckdb
import pytest
from deltalake import DeltaTable

from dq_assets_tests.databases.polling import polling
from dq_assets_tests.faults import child
from dq_assets_tests.history.books import AGREE, lay_out, night

NOW = "--now", "2025-06-04T04:00"
PUBLISH = 'connections: {dwh: {url: "${DWH_URL}"}}\npublish: {mart: {schema: gold}}'


def totals_in(file):
    with duckdb.connect(config={"threads": 1}) as db:
        db.execute(f"attach '{file}' as served (read_only); use served")
        return db.execute(AGREE).fetchone()


def totals_in_delta(story):
    tables = (DeltaTable(story.folder / "warehouse/gold" / name).file_uris() for name in ("headline", "detail"))
    return tuple(duckdb.sql(f"select sum(net) from read_parquet({files})").fetchall()[0][0] for files in tables)


@contextmanager
def polled(files):
    over, seen = Event(), set()

    def poll():
        while not over.wait(0.05):
            seen.update(map(totals_in, files))

    with ThreadPoolExecutor(1) as pool:
        reader = pool.submit(poll)
        try:
            yield seen
        finally:
            over.set()
        reader.result()
    seen.update(map(totals_in, files))


def a_night(story):
    story.deliver("sales/3.csv", "id,day,net / s3,2025-06-03,40")
    return ("run", *NOW), 75


def a_rollback(story):
    return ("rollback", "gold.detail", "--to", "1", "--reason", "wrong", *NOW), 10


def a_rejection(story):
    story.dq("reject", "landing/sales/2.csv", "--reason", "a test file")
    story.deliver("sales/3.csv", "id,day,net / s3,2025-06-03,125")
    return ("run", *NOW), 10


def kill_at(steps, event, story, saved):
    lay_out(story, PUBLISH.replace("${DWH_URL}", "duckdb:///warehouse/mart.duckdb"))
    night(story, 1, 10)
    assert night(story, 2, 25).troubles == []
    (command, after), warehouse = event(story), story.folder / "warehouse"
    shutil.copytree(warehouse, saved)
    child.finish(child.start(story, *command, log_steps_to=saved.with_name("steps")))
    files = warehouse / "catalog.duckdb", warehouse / "mart.duckdb"
    for step in steps(saved.with_name("steps").read_text().splitlines()):
        shutil.rmtree(warehouse)
        shutil.copytree(saved, warehouse)
        with polled(files) as seen:
            killed = child.finish(child.start(story, *command, kill_at_step=step)) == child.KILLED
            seen.update(map(totals_in, files))
            if command[0] == "rollback" and "rolled back" not in story.dq("status").out:
                story.dq(*command)
            story.dq("run", *NOW)
        assert seen <= {(35, 35), (after, after)}, step
        assert {*map(totals_in, files), totals_in_delta(story)} == {(after, after)}, step
        if not killed:
            return step
    return None


def test_a_kill_between_the_two_commits(story, tmp_path_factory):
    def between(steps):
        return [steps.index("delta gold.headline")]

    assert kill_at(between, a_night, story, tmp_path_factory.mktemp("saved") / "warehouse") is None


@pytest.mark.slow
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("event", [a_night, a_rollback, a_rejection])
def test_a_kill_before_each_write(story, tmp_path_factory, event, stride):
    def each(steps):
        return count((steps.index("delta gold.detail") + 1) % stride, stride)

    assert kill_at(each, event, story, tmp_path_factory.mktemp("saved") / "warehouse") > 10


@pytest.mark.services
def test_a_reader_of_postgres_never_sees_them_disagree(story, postgres, monkeypatch):
    monkeypatch.setenv("DWH_URL", url := postgres.new_database())
    assert night(lay_out(story, PUBLISH), 1, 10).troubles == []
    with polling(url, AGREE) as seen:
        night(story, 2, 25)
        story.dq("rollback", "gold.headline", "--reason", "wrong", "--now", "2025-06-03T05:00")
        story.dq("release", "gold.headline", "--reason", "right")
        night(story, 3, 40)
        story.dq("reject", "landing/sales/2.csv", "--reason", "a test file")
        night(story, 4, 125)
        story.dq("status")
    assert seen == {(10, 10), (35, 35), (75, 75), (50, 50)}
