"""A session with a DuckDB file. It is open only between rests, since a reader keeps its writer out."""

from collections.abc import Iterator
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

import duckdb

from dq_assets.core.sql import Sql, name, sql
from dq_assets.engines.databases.columns import OTHER, DatabaseColumn
from dq_assets.engines.databases.sessions import ROWS_AT_ONCE, Batch, Constraints, Session
from dq_assets.engines.duck import DuckDBEngine
from dq_assets.engines.duck_calls import open_duckdb
from dq_assets.engines.duck_files import catalog_name
from dq_assets.engines.types import TIMESTAMP


class FileSession(Session):
    _db: duckdb.DuckDBPyConnection

    def rest(self) -> None:
        if self.connected:
            self._db.close()
            self._spill.cleanup()

    def close(self) -> None:
        self.rest()
        self.connected = False

    def keep(self, query: str) -> tuple[DuckDBEngine, Sql] | None:
        table = sql("memory.main.{t}", t=name(f"dq_sample_{uuid4().hex}"))
        self.rows(f"create table {table} as {query}")
        return DuckDBEngine(self.zone, connection=self._db.cursor()), table

    def _begin(self) -> None:
        if self.connected and self._is_open():
            return
        self.connected = False
        file, self._spill = self.folder / self.connection.file, TemporaryDirectory(prefix="dq-spill-")
        self._db = open_duckdb(self.zone, {"temp_directory": self._spill.name, "file_search_path": str(self.folder)})
        catalog = name(catalog_name(file))
        self._db.execute(sql("attach {f} as {c} (type duckdb, read_only); use {c}", f=str(file), c=catalog))
        self.connected = True

    def _is_open(self) -> bool:
        try:
            self._db.cursor().close()
        except duckdb.ConnectionException:
            return False
        return True

    def _cut_off(self) -> None:
        self._db.interrupt()

    def _rows(self, query: str) -> tuple[list[str], list[tuple[Any, ...]]]:
        result = self._db.execute(query)
        return [column[0] for column in result.description], result.fetchall()

    def _batches(self, query: str) -> Iterator[Batch]:
        result = self._db.execute(query)
        while batch := result.fetchmany(ROWS_AT_ONCE):
            yield batch

    def _columns(self, schema: str | None, table: str) -> dict[str, DatabaseColumn]:
        query = (
            "select column_name, data_type from duckdb_columns() where database_name = current_database()"
            " and lower(schema_name) = lower({s}) and lower(table_name) = lower({t}) order by column_index"
        )
        found = self._rows(sql(query, s=schema or "main", t=table))[1]
        return {column: DatabaseColumn(_nearest(kind), kind, zoned=kind == TIMESTAMP) for column, kind in found}

    def _tables(self, schema: str | None) -> list[tuple[str, str]]:
        query = (
            "select table_schema, table_name from information_schema.tables where table_catalog = current_database()"
            " and lower(table_schema) = lower(coalesce({s}, table_schema))"
        )
        return [(found, table) for found, table in self._rows(sql(query, s=schema))[1]]

    def _constraints(self, schema: str, table: str) -> Constraints:
        query = (
            "select constraint_type, constraint_column_names, referenced_table, referenced_column_names"
            " from duckdb_constraints() where database_name = current_database()"
            " and schema_name = {s} and table_name = {t} order by constraint_type"
        )
        found = self._rows(sql(query, s=schema, t=table))[1]
        return Constraints(
            [tuple(columns) for kind, columns, _, _ in found if kind in ("PRIMARY KEY", "UNIQUE")],
            [(tuple(columns), other, tuple(to)) for kind, columns, other, to in found if kind == "FOREIGN KEY"],
        )


def _nearest(declared: str) -> str:
    if declared.endswith("]") or declared.startswith(("STRUCT", "MAP", "UNION")):
        return OTHER
    if declared in ("BOOLEAN", "DATE") or declared.startswith("DECIMAL"):
        return declared
    if declared.endswith(("INT", "INTEGER")):
        return "BIGINT"
    starts = {"TIMESTAMP": TIMESTAMP, "FLOAT": "DOUBLE", "DOUBLE": "DOUBLE"}
    starts |= dict.fromkeys(("VARCHAR", "UUID", "ENUM"), "VARCHAR")
    return next((kind for start, kind in starts.items() if declared.startswith(start)), OTHER)
