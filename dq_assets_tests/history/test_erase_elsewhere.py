"""Erasure from a bucket, from Postgres, from a database source and from an asset's frames."""

import sqlite3
from contextlib import closing

import pandas as pd
import pytest

from dq_assets.app.commands.deliver import deliver
from dq_assets.project.project import Project
from dq_assets_tests.history.people import GONE, NAME, NOW, OLD_ADDRESS, command, holds, lay_out, traces
from dq_assets_tests.services.servers import execute

SOURCE = "columns: {id: integer, email: text, name: text}\nkey: [id]\n"
PEOPLE = [(1, "one@example.org", "One"), (7, GONE, NAME)]


def test_a_database_that_goes_on_giving_the_row(story, tmp_path):
    def insert(*rows):
        with closing(sqlite3.connect(tmp_path / "crm.sqlite")) as db, db:
            db.execute("create table if not exists people (id integer, email text, name text)")
            db.executemany("insert into people values (?, ?, ?)", rows)

    insert(*PEOPLE)
    story.write("sources/customers.yaml", f"{SOURCE}database: {{url: sqlite:///{tmp_path}/crm.sqlite, table: people}}")
    story.run()
    assert story.dq(*command()).code == 0
    assert story.run("2025-06-05T04:00").troubles == []
    insert((2, "two@example.org", "Two"))
    assert story.run("2025-06-06T04:00").troubles == []
    assert story.rows("silver.customers", "id") == [(1,), (2,)]
    assert traces(story.folder) == []


def test_frames_in_the_inbox(story):
    def send(identity, rows):
        deliver(
            Project.load(story.folder),
            "customers",
            pd.DataFrame(rows, columns=["id", "email", "name"]),
            "crm",
            [identity],
        )

    story.write("sources/customers.yaml", f"{SOURCE}asset: crm/customers")
    send("a", PEOPLE)
    story.run()
    send("b", [(2, "two@example.org", "Two"), PEOPLE[1]])
    assert story.dq(*command()).code == 0
    assert traces(story.folder) == []
    assert story.run(NOW).troubles == []
    assert story.rows("silver.customers", "id") == [(1,), (2,)]


def test_a_publish_database_that_is_down_loses_the_rows_with_the_next_run(story):
    lay_out(story, "connections: {dwh: {url: duckdb:///mart.duckdb}}\npublish: {mart: {schema: gold}}")
    unclosed = story.write("mart.duckdb.wal", b"")
    done = story.dq(*command(), "--json")
    assert (done.code, traces(story.folder)) == (1, ["mart.duckdb"])
    assert "publish.mart still has the rows" in done.json["details"][0]
    unclosed.unlink()
    story.run(NOW, "--select", "bronze.customers")
    assert traces(story.folder) == []


@pytest.mark.services
def test_in_s3_and_postgres(story, s3, postgres, monkeypatch):
    place, state, mart = s3.new_place(), postgres.new_database(), postgres.new_database()
    monkeypatch.setenv("STATE_URL", state)
    monkeypatch.setenv("DWH_URL", mart)
    publish = 'connections: {dwh: {url: "${DWH_URL}"}}\npublish: {mart: {schema: gold}}'
    lay_out(story, f'storage: {place}\nstate: "${{STATE_URL}}"\n{publish}')
    texts, client = (GONE, OLD_ADDRESS, NAME), s3.client()

    def in_the_bucket():
        listed = client.list_objects_v2(Bucket=s3.BUCKET, Prefix=place.split("/", 3)[3])["Contents"]
        bodies = {one["Key"]: client.get_object(Bucket=s3.BUCKET, Key=one["Key"])["Body"].read() for one in listed}
        return [key for key, body in bodies.items() if holds(body, texts)]

    def in_the_files_of(url):
        execute(url, "checkpoint")
        files = (
            "select relname, pg_read_binary_file(pg_relation_filepath(c.oid)) from pg_class c join pg_namespace n"
            " on n.oid = relnamespace where relkind in ('r', 'i')"
            " and nspname not in ('pg_catalog', 'information_schema')"
        )
        return [name for name, data in execute(url, files) if holds(bytes(data), texts)]

    assert in_the_bucket() and in_the_files_of(state) and in_the_files_of(mart)
    assert story.dq(*command()).code == 0
    assert (in_the_bucket(), in_the_files_of(state), in_the_files_of(mart), traces(story.folder)) == ([], [], [], [])
    assert execute(mart, "select id from gold.people order by 1") == [(1,), (2,), (3,)]
    assert story.run(NOW, "--full-refresh").code == 0
    assert story.rows("gold.people", "id") == [(1,), (2,), (3,)]
