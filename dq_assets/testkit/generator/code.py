"""What can be read from a model's code, or a check's, without running it."""

import ast
import re
from functools import cache

import sqlglot
from sqlglot import exp

from dq_assets.project.tables import Model, Table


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
