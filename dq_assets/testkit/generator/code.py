"""What can be read from a model's code, or a check's, without running it.

Its filters are the conditions that a row must meet to get through it, so that the plainest row can be one that does.
"""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import sqlglot
from sqlglot import exp

from dq_assets.core.errors import QueryError
from dq_assets.core.sql import Sql, sql, where
from dq_assets.engines.base import Engine
from dq_assets.project.tables import Model, Table
from dq_assets.testkit.rows import Rows


@cache
def parsed(text: str) -> exp.Expr:
    try:
        return sqlglot.parse_one(text, dialect="duckdb", error_level=sqlglot.ErrorLevel.RAISE)
    except sqlglot.errors.SqlglotError:  # DuckDB accepts more than sqlglot does, and a hint can be done without.
        return exp.Null()


def columns_in(node: exp.Expr) -> set[str]:
    return {column.name.lower() for column in node.find_all(exp.Column)}


def words(text: str) -> set[str]:
    """Whatever in some code might be a column's name."""
    return {word for pattern in (r"\w+", r'"([^"\n]+)"', r"'([^'\n]+)'") for word in re.findall(pattern, text.lower())}


def mentioned_by(table: Table) -> set[str]:
    """The words of its code, its grain and its checks."""
    return words(" ".join([table.code, *(repr(check) for check in table.checks)]))


def joined_by(model: Model) -> set[str]:
    """The columns that it may join on."""
    if not model.query:
        return {
            text.lower()
            for node in ast.walk(ast.parse(model.code))
            if isinstance(node, ast.keyword) and node.arg in ("on", "left_on", "right_on")
            for text in python_constants(node.value)
        }
    nodes = list(parsed(model.code).walk())
    using = {name.name for node in nodes if isinstance(node, exp.Join) for name in node.args.get("using") or ()}
    return {column.lower() for column in using.union(*filter(None, map(equated, nodes)))}


def equated(node: exp.Expr) -> tuple[str, str] | None:
    if not isinstance(node, exp.EQ | exp.NullSafeEQ):
        return None
    left, right = columns_in(node.this), columns_in(node.expression)
    return (left.pop(), right.pop()) if len(left) == len(right) == 1 else None


def python_constants(node: ast.AST) -> list[str]:
    found = (inner.value for inner in ast.walk(node) if isinstance(inner, ast.Constant))
    return [str(value) for value in found if isinstance(value, str | int | float)]


@dataclass(frozen=True)
class Filter:
    column: str
    condition: Sql

    def passing(self, engine: Engine, kind: str, values: Sequence[Any]) -> list[Any]:
        """None of them, if it was meant for a column of another type."""
        rows = Rows({self.column: kind}, tuple({self.column: value} for value in values))
        try:
            chosen = where(rows.relation, sql("try({c})", c=self.condition))
            return Rows.fetch(engine, chosen, rows.columns).values(self.column)
        except QueryError:
            return []


def filters_of(model: Model) -> Iterator[Filter]:
    """Each term about a single column, in its `where` and `on` clauses and in its grain's `where`."""
    grain = model.settings.grain
    clauses = [parsed(text) for parent in grain.parents if (text := grain.filter_for(parent))]
    if model.query:
        tree = parsed(model.code)
        clauses += [node.this for node in tree.find_all(exp.Where) if not isinstance(node.parent, exp.Filter)]
        clauses += [join.args["on"] for join in tree.find_all(exp.Join) if join.args.get("on")]
    for clause in (clause.unnest() for clause in clauses):
        for term in clause.flatten() if isinstance(clause, exp.And) else [clause]:
            if len(named := columns_in(term)) == 1 and not term.find(exp.Query):
                bare = term.transform(lambda node: exp.Column(this=node.this) if isinstance(node, exp.Column) else node)
                yield Filter(named.pop(), Sql(bare.sql(dialect="duckdb")))
