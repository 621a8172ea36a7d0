"""From the SQL that checks write, which is DuckDB's, to a database's own. What has no exact equal is refused."""

import logging
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime, timedelta
from itertools import count
from typing import Any

import sqlglot
from sqlglot import exp

from dq_assets.core.errors import QueryError
from dq_assets.core.sql import Sql
from dq_assets.engines.databases.columns import DatabaseColumn
from dq_assets.engines.databases.dialect import Dialect
from dq_assets.engines.types import is_number

logging.getLogger("sqlglot").setLevel(logging.ERROR)  # Its warnings quote the query.


class Translator:
    def __init__(self, dialect: Dialect, now: datetime) -> None:
        """`now` is in the project's zone."""
        self.dialect, self.now = dialect, now
        self.columns: dict[str, DatabaseColumn] = {}
        """Of the tables in use, so that a name can be given in any case, as it can in DuckDB."""
        self._native: dict[str, str] = {}
        self._aliases = count()

    def native(self, text: str) -> Sql:
        """What stands in a check's query for a table or an expression that is already in the dialect."""
        stand_in = f"dq_native_{len(self._native)}"
        self._native[stand_in] = text
        return Sql(stand_in)

    def quoted(self, identifier: str) -> str:
        return self._written(exp.to_identifier(identifier, quoted=True))

    def query(self, text: Sql) -> str:
        with _refusing():
            tree = sqlglot.parse_one(text, read="duckdb")
            for node in reversed(list(tree.walk())):
                if (new := self._translated(node)) is not node:
                    node.replace(new)
            return self._written(tree)

    def expression(self, text: str, maybe_nan: Collection[str] = ()) -> Sql:
        """A user's. As in DuckDB, dividing by zero gives NULL, and so do NaN and infinity in those columns."""
        tree = self._parsed(f"select (\n{text}\n)")
        if not isinstance(tree, exp.Select) or len(tree.expressions) != 1 or tree.args.get("from_"):
            raise QueryError("write one SQL expression")
        value, before = tree.expressions[0], tree.copy()
        for node in reversed(list(value.walk())):
            if isinstance(node, exp.Div | exp.Mod | exp.IntDiv):
                node.set("expression", exp.Nullif(this=node.expression, expression=exp.Literal.number(0)))
            elif isinstance(node, exp.Column) and node.name.lower() in maybe_nan and not _asked_about(node):
                column = self._written(node)
                node.replace(exp.var(f"(case when abs({column}) < 1e308 then {column} end)"))
        self._stop_the_clock(tree)
        return self.native(f"({text}\n)" if tree == before else self._written(value))

    def is_aggregate(self, text: str) -> bool:
        return self._parsed(f"select (\n{text}\n)").find(exp.AggFunc) is not None

    def columns_in(self, text: str) -> set[str]:
        return {column.name.lower() for column in self._parsed(f"select (\n{text}\n)").find_all(exp.Column)}

    def select(self, text: str, relations: Mapping[str, Sql]) -> Sql:
        """A user's query, as a relation that reads these in place of the tables that it names."""
        tree = self._parsed(text)
        if not isinstance(tree, exp.Query):
            raise QueryError("write exactly one SELECT")
        for table in list(tree.find_all(exp.Table)):
            if relation := relations.get(f"{table.db}.{table.name}".lower()):
                alias = table.args.get("alias") or exp.TableAlias(this=table.this)
                rows = self.query(Sql(f"select * from {relation}"))
                table.replace(exp.Table(this=exp.var(f"({rows})"), alias=alias))
        self._stop_the_clock(tree)
        return self.native(f"({self._written(tree)})")

    def _translated(self, node: Any) -> Any:
        match node:
            case exp.Table() if node.name in self._native and not node.this.quoted:
                return exp.Table(this=exp.var(self._native[node.name]), alias=self._alias(node))
            case exp.Column() if node.name in self._native and not node.this.quoted:
                return exp.var(self._native[node.name])
            case exp.Identifier() if node.quoted and node.name not in self.columns:
                node.set("this", next((c for c in self.columns if c.lower() == node.name.lower()), node.name))
            case exp.Subquery() if isinstance(node.parent, exp.From | exp.Join):
                node.set("alias", self._alias(node))
            case exp.Ordered():  # It only decides which rows a message names, so NULLs go where the database puts them.
                order = sqlglot.Dialect.get_or_raise(self.dialect.name).NULL_ORDERING
                node.set(
                    "nulls_first",
                    order != "nulls_are_last" and (order == "nulls_are_small") != bool(node.args.get("desc")),
                )
            case exp.CountIf():
                return exp.Count(this=exp.case().when(node.this, "1"))
            case exp.TryCast():  # It only rounds floats that DuckDB has summed.
                return node.this
            case exp.Cast() if node.to.this.name == "UBIGINT" and self.dialect.name != "duckdb":
                return node.this
            case exp.Cast() if node.this.is_string and node.name == "nan":
                node.this.set("this", "NaN")
            case exp.NEQ() if isinstance(node.expression, exp.Cast) and node.expression.name == "NaN":
                return exp.var(f"({self.dialect.is_a_number.format(self._written(node.this))})")
            case exp.In() if isinstance(node.this, exp.Column) and (column := self.columns.get(node.this.name)):
                node.set("expressions", [_as_for(column, value) for value in node.expressions])
            case exp.Anonymous() if node.name.lower() == "hash":
                return exp.var(f"({self.dialect.hash([self._written(value) for value in node.expressions])})")
            case exp.Anonymous() | exp.NullSafeEQ() | exp.Filter() | exp.Qualify():
                raise QueryError(f"{self.dialect.name} has no exact equal of `{node.sql('duckdb')[:80]}`")
        return node

    def _stop_the_clock(self, tree: Any) -> None:
        today = self.now.date()
        for node in list(tree.find_all(exp.CurrentDate, exp.CurrentTimestamp, exp.Anonymous)):
            if isinstance(node, exp.CurrentDate):
                node.replace(exp.var(f"date '{today}'"))
            elif isinstance(node, exp.CurrentTimestamp) or node.name.lower() == "now":
                node.replace(exp.var(self.dialect.time(self.now)))
            elif node.name.lower() == "business_day":
                node.replace(exp.var(f"date '{today - timedelta(1)}'"))

    def _alias(self, node: Any) -> Any:
        return node.args.get("alias") or exp.TableAlias(this=exp.to_identifier(f"dq_t{next(self._aliases)}"))

    def _parsed(self, text: str) -> Any:
        with _refusing():
            statements = [one for one in sqlglot.parse(text, read=self.dialect.name) if one]
        if len(statements) != 1:
            raise QueryError("write exactly one statement")
        return statements[0]

    def _written(self, node: Any) -> str:
        with _refusing():
            return str(node.sql(self.dialect.name, unsupported_level=sqlglot.ErrorLevel.RAISE, comments=False))


def _asked_about(column: exp.Column) -> bool:
    return isinstance(column.parent, exp.Is | exp.IsNan | exp.IsInf)


def _as_for(column: DatabaseColumn, value: Any) -> Any:
    """`accepted` gives its values as text. MySQL would take any text for the number 0."""
    if not value.is_string or not is_number(column.type):
        return value
    if not re.fullmatch(r"-?\d+(\.\d+)?", value.name):
        raise QueryError(f"`{value.name}` is not a number, and the column is {column.declared}")
    return exp.var(value.name)


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except sqlglot.errors.SqlglotError as error:
        raise QueryError(re.sub(r"\x1b\[\d+m", "", str(error)).partition("\n")[0]) from None
