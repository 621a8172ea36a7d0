"""DuckDB, on the driver, with an empty table standing in for each relation that Spark holds."""

import json
from collections.abc import Mapping
from itertools import count

import duckdb

from dq_assets.core.errors import QueryError
from dq_assets.core.sql import Sql, empty, name, sql
from dq_assets.engines.duck_calls import explained
from dq_assets.engines.spark.translation.kinds import Node, NotTranslatable


class Binder:
    def __init__(self, db: duckdb.DuckDBPyConnection) -> None:
        self.db = db
        self._numbers = count()
        self._values: dict[Sql, str | None] = {}
        # Past this many values, a PIVOT would become an operator of its own and not filtered aggregates.
        db.execute("set pivot_filter_threshold = 100000")

    def stand_in(self, relation: Sql) -> str:
        """The name of a new table with the columns of the relation."""
        table = f"dq_relation_{next(self._numbers)}"
        with explained():
            self.db.execute(sql("create table {t} as from {r} with no data", t=name(table), r=relation))
        return table

    def plan(self, query: Sql) -> Node:
        ask = "select json_serialize_plan({q}, optimize := false, skip_null := true, skip_empty := true)"
        with explained():
            [(text,)] = self.db.execute(sql(ask, q=str(query))).fetchall()
            answer = json.loads(text)
            if answer["error"]:
                self.db.sql(sql("from ({q})", q=query))  # A mistake in the query is told in DuckDB's own words.
                raise NotTranslatable(f"this query ({answer['error_message']})")
        plan: Node = answer["plans"][0]
        return plan

    def evaluate(self, constant: Sql) -> str | None:
        if constant not in self._values:
            with explained():
                [(self._values[constant],)] = self.db.execute(sql("select cast({c} as varchar)", c=constant)).fetchall()
        return self._values[constant]

    def binds(self, expression: Sql, columns: Mapping[str, str]) -> bool:
        try:
            with explained():
                self.db.sql(sql("select {e} from {r}", e=expression, r=empty(columns or {"a0": "INTEGER"})))
        except QueryError:
            return False
        return True
