"""A database that is down, slow or refuses the login is one incident, and stops nothing else."""

import os
import signal
from contextlib import contextmanager

import pytest

from dq_assets_tests.databases.mart import open_incidents

pytestmark = pytest.mark.services


@contextmanager
def down(pg, monkeypatch):
    pg.server.stop()
    yield
    pg.server.start()


@contextmanager
def wrong_password(pg, monkeypatch):
    monkeypatch.setenv("DWH_URL", pg.url.replace("s3cret", "mist4ken"))
    yield
    monkeypatch.setenv("DWH_URL", pg.url)


@contextmanager
def locked(pg, monkeypatch):
    import psycopg

    with psycopg.connect(pg.owner_url) as owner:
        owner.execute("lock mart.a, mart.b, mart.c")
        yield


@contextmanager
def frozen(pg, monkeypatch):
    """The test server's process stops in the middle of a statement, and so never ends it."""
    from dq_assets.engines.databases.server import ServerSession

    rows, stopped = ServerSession._rows, []

    def freezing(session, query):
        stopped.append(session._driver.info.backend_pid)
        os.kill(stopped[-1], signal.SIGSTOP)
        return rows(session, query)

    with monkeypatch.context() as patch:
        patch.setattr(ServerSession, "_rows", freezing)
        try:
            yield
        finally:
            for process in stopped:
                os.kill(process, signal.SIGCONT)


@pytest.mark.parametrize("outage", [down, wrong_password, locked, frozen])
def test_an_outage_is_one_incident(story, pg, monkeypatch, outage):
    story.settings('connections: {dwh: {url: "${DWH_URL}", timeout: 1s}}')
    for table in "abc":
        pg.do(f"create table mart.{table} as select 1 as id")
        story.write(f"watched/{table}.yaml", f"table: mart.{table}")
    story.source("own", "columns: {id: integer}\nkey: [id]")
    story.deliver("own/1.csv", "id / 1")
    with outage(pg, monkeypatch):
        night = story.run()
    assert [night.status(f"watched.{table}") for table in "abc"] == ["failed", "skipped", "skipped"]
    assert night.status("silver.own") == "published" and open_incidents(story) == [("watched.a", "connection")]
    assert "only-re4ds" not in str(night.json)
    assert story.run("2025-06-03T05:00").troubles == [] and open_incidents(story) == []


def test_a_check_cannot_write_even_as_the_owner(story, pg, monkeypatch):
    monkeypatch.setenv("DWH_URL", pg.owner_url)
    pg.do("create table mart.a as select 1 as id; create sequence mart.s")
    story.settings('connections: {dwh: {url: "${DWH_URL}"}}')
    story.write("watched/a.yaml", "{table: mart.a, checks: [{name: writes, rule: \"nextval('mart.s') > 0\"}]}")
    assert "read-only" in story.run().check("watched.a", "writes")["message"]
    assert pg.do("select is_called from mart.s") == [(False,)]
