"""A session with a database server, through SQLAlchemy."""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import sqlalchemy as sa

from dq_assets.engines.databases import drivers
from dq_assets.engines.databases.columns import OTHER, DatabaseColumn
from dq_assets.engines.databases.sessions import GRACE, ROWS_AT_ONCE, Batch, Constraints, Session, hang_up
from dq_assets.engines.types import TIMESTAMP

AS_IT_IS = {"no_parameters": True}
"""Or a driver would take % for the start of one."""
ITS_OWN = ("information_schema", "mysql", "performance_schema", "sys")


class ServerSession(Session):
    _link: sa.Connection

    def rest(self) -> None:
        if self.connected:
            with suppress(sa.exc.SQLAlchemyError):
                self._link.rollback()

    def close(self) -> None:
        if self.connected:
            with suppress(sa.exc.SQLAlchemyError):
                self._link.close()
            self.connected = False

    def _begin(self) -> None:
        if not self.connected or self._link.invalidated:
            self.close()
            patience = self.connection.timeout.total_seconds() + GRACE
            engine = drivers.engine_for(self.connection.url, f"the connection `{self.name}`", patience)
            self._link = engine.connect()
            self._driver, self.connected = self._link.connection.driver_connection, True
        if not self._link.in_transaction():
            self._link.begin()
            for statement in self.dialect.begin(self.connection.timeout, self.zone):
                self._link.exec_driver_sql(statement, execution_options=AS_IT_IS)

    def _cut_off(self) -> None:
        if self.connected:
            hang_up(self._driver)

    def _rows(self, query: str) -> tuple[list[str], list[tuple[Any, ...]]]:
        result = self._link.exec_driver_sql(query, execution_options=AS_IT_IS)
        return [self.dialect.stored_name(key) for key in result.keys()], [tuple(row) for row in result]  # noqa: SIM118

    def _batches(self, query: str) -> Iterator[Batch]:
        with self._link.exec_driver_sql(query, execution_options=AS_IT_IS | {"stream_results": True}) as result:
            yield from result.partitions(ROWS_AT_ONCE)

    def _columns(self, schema: str | None, table: str) -> dict[str, DatabaseColumn]:
        try:
            with warnings.catch_warnings(action="ignore", category=sa.exc.SAWarning):  # Of types that it does not know.
                found = sa.inspect(self._link).get_columns(table, schema)
        except sa.exc.NoSuchTableError:
            return {}
        return {self.dialect.stored_name(column["name"]): self._column(column["type"]) for column in found}

    def _column(self, kind: Any) -> DatabaseColumn:
        try:
            declared = kind.compile(self._link.dialect)
        except sa.exc.CompileError:
            declared = "unknown"
        kind = getattr(kind, "data_type", kind)  # Of a domain.
        if isinstance(kind, sa.DateTime):
            return DatabaseColumn(TIMESTAMP, declared, zoned=bool(kind.timezone) or self.dialect.is_instant(declared))
        return DatabaseColumn("DECIMAL(19,2)" if declared == "MONEY" else _nearest_duckdb_type(kind), declared)

    def _tables(self, schema: str | None) -> list[tuple[str, str]]:
        inspector = sa.inspect(self._link)
        schema = schema or (inspector.default_schema_name if self.dialect.schemas_are_databases else None)
        schemas = [schema] if schema else [s for s in inspector.get_schema_names() if s.lower() not in ITS_OWN]
        found = [(s, t) for s in schemas for t in (*inspector.get_table_names(s), *inspector.get_view_names(s))]
        if self.dialect.has_materialized_views:
            found += [(s, table) for s in schemas for table in inspector.get_materialized_view_names(s)]
        parts = set(self._rows(self.dialect.partitions)[1]) if self.dialect.partitions else set()
        return [table for table in found if table not in parts]

    def _constraints(self, schema: str, table: str) -> Constraints:
        inspector, found = sa.inspect(self._link), Constraints()
        with suppress(NotImplementedError, sa.exc.NoSuchTableError):
            found.keys.append(tuple(inspector.get_pk_constraint(table, schema)["constrained_columns"]))
            found.keys.extend(tuple(key["column_names"]) for key in inspector.get_unique_constraints(table, schema))
            found.references.extend(
                (tuple(key["constrained_columns"]), key["referred_table"], tuple(key["referred_columns"]))
                for key in inspector.get_foreign_keys(table, schema)
                if key["referred_schema"] in (None, schema)
            )
        return found


def _nearest_duckdb_type(kind: Any) -> str:
    if isinstance(kind, sa.Float):
        return "DOUBLE"
    if isinstance(kind, sa.Numeric):
        fits = kind.precision and kind.precision <= 38 and 0 <= (kind.scale or 0) <= kind.precision
        return f"DECIMAL({kind.precision},{kind.scale or 0})" if fits else "DECIMAL(38,12)"
    plain = {sa.Boolean: "BOOLEAN", sa.Integer: "BIGINT", sa.Date: "DATE", sa.String: "VARCHAR", sa.Uuid: "VARCHAR"}
    return next((name for base, name in plain.items() if isinstance(kind, base)), OTHER)
