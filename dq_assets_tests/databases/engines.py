"""Each database that dq can watch, as its owner uses it. SQL is written as for DuckDB."""

from datetime import datetime

import duckdb
import sqlglot

from dq_assets.core.sql import join, sql
from dq_assets_tests.services.servers import HOST, PASSWORD, execute

READER_PASSWORD = "only-re4ds-s3cret"


class Database:
    def insert(self, table, rows):
        if rows:
            self.do(f"insert into {table} values " + join(sql("({v})", v=join(map(self.value, row))) for row in rows))

    def value(self, value):
        return value


class DuckDBFile(Database):
    kind = "duckdb"

    def __init__(self, file):
        self.file, self.url = file, f"duckdb:///{file}"
        self.owner_url = self.url
        self.do("create schema mart")

    def do(self, statement):
        with duckdb.connect(self.file) as db:
            return db.execute(statement).fetchall()


class PostgresDatabase(Database):
    kind = "postgres"

    def __init__(self, server):
        self.server, self.owner_url = server, server.new_database()
        self.url = self.owner_url.replace(f"dq:{PASSWORD}", f"reader:{READER_PASSWORD}")
        if not self.do("select 1 from pg_roles where rolname = 'reader'"):
            self.do(f"create role reader login password '{READER_PASSWORD}'")
        self.do("create schema mart; grant usage on schema mart to reader")
        self.do("alter default privileges in schema mart grant select on tables to reader")

    def do(self, statement):
        return execute(self.owner_url, statement.replace(" double", " double precision"))


class MySQLDatabase(Database):
    """Its text is in the server's own collation, which ignores case and accents."""

    kind = "mysql"

    def __init__(self, server):
        self.server, self.url = server, f"mysql://reader:{READER_PASSWORD}@{HOST}:{server.port}/mart"
        for statement in (
            "drop database if exists mart",
            "create database mart",
            f"create user if not exists reader identified by '{READER_PASSWORD}'",
            "grant select on mart.* to reader",
        ):
            server.execute(statement)

    def do(self, statement):
        for one in sqlglot.transpile(statement, "duckdb", "mysql"):
            self.server.execute(one.replace(" TEXT", " VARCHAR(40)"))

    def value(self, value):
        return value.isoformat(" ") if isinstance(value, datetime) else value
