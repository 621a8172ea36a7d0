"""Read users' SQL with the parser that will run it, so that dq accepts exactly DuckDB's dialect."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from dq_assets.core.names import LAYERS, TableName
from dq_assets.core.sql import Sql, join, name, sql
from dq_assets.engines import parser
from dq_assets.engines.parser import Node

_IDENTIFIER = rb'(?:"(?:[^"]|"")+"|\w+)'
_SCHEMA = re.compile(_IDENTIFIER + rb"\s*\.\s*")
_TABLE = re.compile(_SCHEMA.pattern + _IDENTIFIER)
_PATH = re.compile(r"\.\w|://")
_GENERATORS = (
    *("range", "generate_series", "unnest", "repeat", "repeat_row", "json_each", "json_tree"),
    *("pg_timezone_names", "icu_calendar_names"),
)
"""The table functions whose rows come from their arguments alone."""
MAKE_A_SOURCE = "Make what it reads a source, in sources/<name>.yaml, so that it is checked and its changes are seen"


class BadSql(ValueError):
    def __init__(self, message: str, line: int = 1) -> None:
        super().__init__(message)
        self.line = line


@dataclass(frozen=True)
class Query:
    """One SELECT that names its inputs as `layer.table`."""

    text: str
    tree: Node

    @classmethod
    def parse(cls, text: str) -> "Query":
        parsed = parser.parsed(text)
        if parsed["error"] and parsed["error_type"] == "parser":
            raise BadSql(parsed["error_message"], text[: int(parsed.get("position", 0))].count("\n") + 1)
        if parsed["error"] or len(parsed.get("statements", ())) != 1:
            raise BadSql("write exactly one SELECT (a PIVOT must list its values with IN)")
        return cls(text, parsed["statements"][0]["node"])

    @cached_property
    def tables(self) -> dict[TableName, int]:
        """The tables that it reads, each with the line that first names it."""
        self._refuse_other_inputs()
        found: dict[TableName, int] = {}
        for node in self._nodes("BASE_TABLE"):
            if "schema_name" in node:
                line = self._line_of(node)
                try:
                    found.setdefault(TableName(".".join(node["qualified_name"]["path"])), line)
                except ValueError as error:
                    raise BadSql(str(error), line) from None
        return found

    def over(self, relations: Mapping[TableName, Sql]) -> Sql:
        """The query as a relation that reads the given relations in place of its tables."""
        if not self.tables:
            return sql("(\n{q}\n)", q=self._renamed)
        inputs = join(
            sql("{n} as not materialized (select * from {r})", n=name(f"{t.layer}__{t.name}"), r=relations[t])
            for t in self.tables
        )
        return sql("(with {inputs} select * from (\n{q}\n))", inputs=inputs, q=self._renamed)

    def passed_through(self, table: TableName) -> dict[str, str]:
        """Output columns that are plainly a column of `table`, with that column. Lower case; errs towards fewer."""
        node, source = self.tree, self.tree.get("from_table", {})
        while source.get("type") == "JOIN" and source["join_type"] in ("LEFT", "INNER"):
            source = source["left"]
        alone = source is node.get("from_table")
        if ".".join(source.get("qualified_name", {}).get("path", ())).lower() != table or "column_name_alias" in source:
            return {}
        alias = source.get("alias", table.name).lower()
        found, named = {}, []
        for column in node["select_list"]:
            path = [part.lower() for part in column.get("column_names", ())]
            named.append(column.get("alias", path[-1] if path else "").lower())
            if path and (path[:-1] == [alias] or (alone and len(path) == 1)):
                found[named[-1]] = path[-1]
        if len(node.get("group_sets", ())) > 1 or any(column["type"] == "STAR" for column in node["select_list"]):
            return {}
        return {output: column for output, column in found.items() if named.count(output) == 1}

    def _refuse_other_inputs(self) -> None:
        """What is not a table is neither checked nor watched for changes."""
        own = {entry["key"].lower() for node in self.nodes for entry in node.get("cte_map", {}).get("map", ())}
        for node in self.nodes:
            kind = str(node.get("type"))
            if kind.endswith("_QUERY_NODE"):
                raise BadSql(f"write a SELECT that only reads, with no {kind.partition('_')[0]} in it")
            if kind == "TABLE_FUNCTION" and (function := node["function"]["function_name"]).lower() not in _GENERATORS:
                raise BadSql(f"{function}() reaches outside the project's tables. {MAKE_A_SOURCE}", self._line_of(node))
            if kind == "BASE_TABLE" and _PATH.search(path := node["table_name"]):
                raise BadSql(f"it reads the file or address '{path}'. {MAKE_A_SOURCE}", self._line_of(node))
            if kind == "BASE_TABLE" and "schema_name" not in node and (table := node["table_name"]).lower() not in own:
                raise BadSql(f"name `{table}` with its layer, as in silver.{table}", self._line_of(node))

    def _line_of(self, node: Node) -> int:
        return self.text.encode()[: node["query_location"]].count(b"\n") + 1

    @cached_property
    def _renamed(self) -> Sql:
        """The text as written, but for the names of tables, so that nothing is lost in translation."""
        text = self.text.encode()
        edits = [(n, _TABLE, _stand_in(n)) for n in self._nodes("BASE_TABLE") if "schema_name" in n]
        edits += [
            (n, _SCHEMA, "")
            for n in self._nodes("COLUMN_REF")
            if len(n["column_names"]) > 2 and n["column_names"][0].lower() in LAYERS
        ]
        once_each = {node["query_location"]: (pattern, new) for node, pattern, new in edits}
        for start, (pattern, new) in sorted(once_each.items(), key=lambda edit: -edit[0]):
            if match := pattern.match(text, start):
                text = text[:start] + new.encode() + text[match.end() :]
        return Sql(re.sub(r";(?:\s|;|--[^\n']*|/\*[^']*?\*/)*\Z", "", text.decode()))

    def _nodes(self, kind: str) -> Iterator[Node]:
        return (node for node in self.nodes if node.get("type") == kind)

    @cached_property
    def nodes(self) -> list[Node]:
        return list(walk(self.tree))


@cache
def expression(text: str, floats: frozenset[str] = frozenset()) -> Sql:
    """One scalar expression, in which dividing by zero gives NULL rather than an infinity that could pass a check.

    So do NaN and infinity in the columns `floats`, which SQL holds to be greater than any number.
    """
    query = Query.parse(f"select (\n{text}\n)")
    if len(query.tree.get("select_list", ())) != 1 or query.tree["from_table"]["type"] != "EMPTY":
        raise BadSql("write one SQL expression")
    if query.tables:
        raise BadSql("an expression cannot read a table; use a `references` or `sql` check")
    divisions = [node for node in walk(query.tree) if node.get("function_name") in ("/", "//", "%")]
    compared = _compared(query.tree, floats)
    if not divisions and not compared:
        return Sql(f"({text}\n)")
    for column in compared:
        path = join(map(name, column["column_names"]), ".")
        finite = Query.parse(f"select case when abs({path}) < cast('inf' as double) then {path} end")
        column.clear()
        column.update(finite.tree["select_list"][0])
    for division in divisions:
        guard = Query.parse("select nullif(divisor, 0)").tree["select_list"][0]
        guard["arguments"][0], division["arguments"][1] = division["arguments"][1], {"expression": guard}
    return Sql(f"({parser.written(query.tree).removeprefix('SELECT ')})")


def _compared(tree: Node, columns: frozenset[str]) -> list[Node]:
    """The uses of these columns, less those that ask whether the value is missing or finite."""
    asking = [
        node
        for node in walk(tree)
        if node.get("type") in ("OPERATOR_IS_NULL", "OPERATOR_IS_NOT_NULL")
        or node.get("function_name") in ("isnan", "isinf", "isfinite")
    ]
    asked = {id(part) for node in asking for part in walk(node)}
    uses = (node for node in walk(tree) if node.get("class") == "COLUMN_REF" and id(node) not in asked)
    return [node for node in uses if node["column_names"][-1].lower() in columns]


def _stand_in(table: Node) -> str:
    alias = "" if "alias" in table else f" as {name(table['table_name'])}"
    return name(f"{table['schema_name']}__{table['table_name']}".lower()) + alias


def walk(node: Any) -> Iterator[Node]:
    stack = [node]
    while stack:
        node = stack.pop()
        if isinstance(node, dict):
            yield node
            stack += reversed(node.values())
        elif isinstance(node, list):
            stack += reversed(node)
