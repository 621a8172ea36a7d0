"""Tell a query that only reads from SQL that would write a file, attach a database or change a setting.

A database that is attached read-only does not settle it: DuckDB still lets COPY overwrite any file, even from within a
SELECT, and some table functions act rather than read.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

import duckdb

from dq_assets.engines import parser
from dq_assets.engines.duck_calls import explained, open_duckdb

_STARTS_A_QUERY = re.compile(r"select|from|with|values|table|describe|desc|show|summarize|(un)?pivot\w*|\(+")
_READS = re.compile(
    r"(read|parquet|duckdb|pragma)_\w+|json_each|json_tree|range|generate_series|unnest|repeat|repeat_row|glob"
    r"|sniff_csv|summary|histogram|histogram_values|query_table|pg_timezone_names|icu_calendar_names"
)
_EXPLAIN = re.compile(r"explain\b\s*(analy[sz]e\b|\((\s*(analyze|format\s+\w+)\s*,?)+\))?", re.IGNORECASE)


def what_it_does_besides_reading(text: str) -> str | None:
    """Such as `COPY` or `checkpoint()`; None for one query that only reads. Raises if it cannot be parsed."""
    with explained():
        statements = duckdb.extract_statements(text)
    if len(statements) > 1:
        return "several statements"
    if not statements:
        return None
    tokens = _tokens(text)
    if explain := _EXPLAIN.match(" ".join(tokens)):
        return what_it_does_besides_reading(explain.string[explain.end() :])
    words = [token.strip().lower() for token in tokens]
    if not _STARTS_A_QUERY.fullmatch(words[0]):
        return words[0].upper()
    tree = parser.parsed(text)
    if not tree["error"]:
        return next(_actions_in_tree(tree), None)
    if statements[0].type.name == "MULTI":
        return next(_actions_in_words(words), None)
    return str(statements[0].type.name)


def _actions_in_tree(node: object) -> Iterator[str]:
    if isinstance(node, dict):
        kind = node.get("type")
        if isinstance(kind, str) and kind.endswith("_QUERY_NODE"):
            yield kind.removesuffix("_QUERY_NODE")
        if kind == "TABLE_FUNCTION" and not _READS.fullmatch(function := node["function"]["function_name"].lower()):
            yield f"{function}()"
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            yield from _actions_in_tree(child)


def _actions_in_words(words: list[str]) -> Iterator[str]:
    """For a PIVOT that finds its own columns, of which DuckDB gives no tree."""
    with open_duckdb() as db:
        listed = db.execute("select function_name from duckdb_functions() where function_type = 'table'").fetchall()
    acting = {function for (function,) in listed if not _READS.fullmatch(function)}
    for word, following in pairwise(words):
        if word == "copy":
            yield "COPY"
        elif following == "(" and (function := word.strip('"')) in acting:
            yield f"{function}()"


def _tokens(text: str) -> list[str]:
    """Without the comments."""
    raw, found = text.encode(), duckdb.tokenize(text)
    ends = [start for start, _ in found[1:]] + [len(raw)]
    return [raw[start:end].decode() for (start, kind), end in zip(found, ends, strict=False) if kind.name != "comment"]
