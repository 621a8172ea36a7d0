"""Prove from a query's syntax tree that building it a day at a time gives what building it whole gives.

It does if every step that combines rows keeps to one day of the inputs: each group, window, join and DISTINCT. The
proof follows the columns that tell a row's day. Whatever it does not understand is not proven.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum

from dq_assets.engines.dialect import Query, walk
from dq_assets.engines.parser import Node


class NotProven(Exception):
    """Its text completes "it is built whole, since ..."."""


class _Day(Enum):
    """What a column says of the day of the input rows that its row came from."""

    NOTHING = 0
    ALWAYS = 1
    IF_LEFT = 2
    """After a full join: it is NULL for a row that came from the other side alone."""
    IF_RIGHT = 3


@dataclass(frozen=True)
class _Column:
    table: str
    name: str
    day: _Day = _Day.NOTHING
    in_star: bool = True


@dataclass(frozen=True)
class _Rows:
    columns: tuple[_Column, ...] = ()
    daily: bool = False
    """It reads an input that is given by day."""
    reach: int = 0
    """How many days back its windows look."""

    def saying(self, day: _Day) -> list[_Column]:
        """Its columns, once an outer join may have made them NULL."""
        return [replace(column, day=day if column.day is _Day.ALWAYS else _Day.NOTHING) for column in self.columns]


_Tables = Mapping[str, _Rows]


def prove(
    query: Query, columns: Mapping[str, Collection[str]], days: Mapping[str, Collection[str]], day: str, days_back: int
) -> None:
    """`days` has, for each input that is read by day, the columns whose values fall on their row's day."""
    tables = {}
    for table, its_columns in columns.items():
        dated = {column.lower() for column in days.get(table, ())}
        named = (_Column("", c.lower(), _Day.ALWAYS if c.lower() in dated else _Day.NOTHING) for c in its_columns)
        tables[table] = _Rows(tuple(named), daily=table in days)
    rows = _query(query.tree, tables)
    if _day_of_column([day], rows.columns) is not _Day.ALWAYS:
        raise NotProven(f"`{day}` is not plainly the day of its input rows")
    if rows.reach > days_back:
        raise NotProven(f"it looks {rows.reach} days back, and `days_back` is {days_back}")


def is_looked_up(query: Query, table: str, key: Collection[str]) -> bool:
    """Whether the table is read once, by a join on this key, so that its rows reach only the rows with their key."""
    uses = [node for node in query.nodes if node.get("type") == "BASE_TABLE" and _table_name(node) == table]
    joins = [node for node in query.nodes if node.get("type") == "JOIN" and any(node["right"] is u for u in uses)]
    if len(uses) != 1 or not joins or joins[0]["join_type"] in ("RIGHT", "FULL"):
        return False
    joined = {column.lower() for column in joins[0].get("using_columns", ())}
    for sides in _equated(joins[0].get("condition")):
        names = {side.get("column_names", [""])[-1].lower() for side in sides}
        joined |= names if len(names) == 1 else set()
    return {column.lower() for column in key} <= joined


def _query(node: Node, tables: _Tables) -> _Rows:
    for cte in node.get("cte_map", {}).get("map", ()):
        rows = _renamed(_query(cte["value"]["query_node"], tables), "", cte["value"].get("aliases", ()))
        tables = {**tables, cte["key"].lower(): rows}
    if node["type"] == "SELECT_NODE":
        rows = _select(node, tables)
    elif node["type"] == "SET_OPERATION_NODE":
        rows = _combined(node, [_query(child, tables) for child in node["children"]])
    else:
        rows = _unknown(node, tables, "it has a recursive query")
    if rows.daily and ("sample" in node or any("LIMIT" in m["type"] for m in node.get("modifiers", ()))):
        raise NotProven("a LIMIT or a sample picks among the rows of all days")
    return rows


def _select(node: Node, tables: _Tables) -> _Rows:
    source = _from(node["from_table"], tables)
    clauses = [clause for key, clause in node.items() if key not in ("from_table", "cte_map")]
    for subquery in _within(clauses, "SUBQUERY"):
        _unknown(subquery["subquery"], tables, "a subquery reads other days")
    output: list[_Column] = []
    for item in node["select_list"]:
        output += _selected(item, source.columns, output)
    if not source.daily:
        return _Rows(tuple(output))

    def has_day(expressions: Sequence[Node]) -> bool:
        return any(_day_of(expression, source.columns, output) is _Day.ALWAYS for expression in expressions)

    # One grouping needs no proof: a plain column can be selected only if it is grouped by.
    sets = [[node["group_expressions"][n] for n in members or ()] for members in node.get("group_sets", ())]
    if len(sets) > 1 and not all(map(has_day, sets)):
        raise NotProven("a grouping set spans days")
    targets = [m["distinct_on_targets"] for m in node.get("modifiers", ()) if "distinct_on_targets" in m]
    if not all(map(has_day, targets)):
        raise NotProven("DISTINCT ON picks among the rows of all days")
    reach = 0
    for window in _within(clauses, "WINDOW"):
        if not has_day(window.get("partitions", ())):
            orders = [order["expression"] for order in window.get("orders", ()) if order["type"] != "DESCENDING"]
            if not has_day(orders) or (back := _days_preceding(window)) is None:
                raise NotProven(f"the window of {window['function_name']}() spans days")
            reach = max(reach, back)
    return _Rows(tuple(output), daily=True, reach=source.reach + reach)


def _selected(item: Node, source: Sequence[_Column], earlier: Sequence[_Column]) -> list[_Column]:
    if item["class"] != "STAR":
        named = item.get("alias") or item.get("column_names", [""])[-1]
        always = _day_of(item, source, earlier) is _Day.ALWAYS
        return [_Column("", named.lower(), _Day.ALWAYS if always else _Day.NOTHING)]
    if item.get("columns") or "rename_list" in item or "qualified_exclude_list" in item:
        return []
    table, left_out = item.get("relation_name", "").lower(), {c.lower() for c in item.get("exclude_list", ())}
    replaced = {entry["key"].lower(): _day_of(entry["value"], source) for entry in item.get("replace_list", ())}
    return [
        _Column("", c.name, _Day.ALWAYS if replaced.get(c.name, c.day) is _Day.ALWAYS else _Day.NOTHING)
        for c in source
        if c.name not in left_out and (c.table == table if table else c.in_star)
    ]


def _from(node: Node, tables: _Tables) -> _Rows:
    match node["type"]:
        case "JOIN":
            rows = _joined(node, _from(node["left"], tables), _from(node["right"], tables))
        case "BASE_TABLE":
            rows = tables.get(_table_name(node), _Rows())
        case "SUBQUERY":
            rows = _query(node["subquery"]["node"], tables)
        case _:
            rows = _unknown(node, tables, "a pivot or a table function reads other days")
    if rows.daily and "sample" in node:
        raise NotProven("a sample picks among the rows of all days")
    if node["type"] == "JOIN":
        _unknown(node.get("condition", {}), tables, "a subquery reads other days")
    if alias := node.get("alias", node.get("table_name", "")):
        return _renamed(rows, alias.lower(), node.get("column_name_alias", ()))
    return rows


def _joined(node: Node, left: _Rows, right: _Rows) -> _Rows:
    kind, shared = node["join_type"], [column.lower() for column in node.get("using_columns", ())]
    if node["ref_type"] == "NATURAL":
        shared = [column.name for column in left.columns if any(column.name == c.name for c in right.columns)]
    kept = {"LEFT": [left], "ANTI": [left], "SEMI": [left], "RIGHT": [right], "FULL": [left, right]}.get(kind, [])
    daily, one_to_one = left.daily or right.daily, node["ref_type"] in ("ASOF", "NEAREST")
    if daily and (node["ref_type"] == "POSITIONAL" or (one_to_one and right.daily)):
        raise NotProven("a join picks among the rows of all days")
    if daily and not all(side.daily for side in kept):
        raise NotProven("a join keeps the rows of a table that is read whole")
    if left.daily and right.daily and not _on_the_day(node, shared, left, right):
        raise NotProven("a join matches rows of different days")

    ours, theirs = list(left.columns), list(right.columns)
    if kind == "FULL":
        ours, theirs = left.saying(_Day.IF_LEFT), right.saying(_Day.IF_RIGHT)
    elif kind == "LEFT":
        theirs = right.saying(_Day.NOTHING)
    elif kind == "RIGHT":
        ours = left.saying(_Day.NOTHING)
    elif kind in ("SEMI", "ANTI"):
        theirs = []
    columns = []
    for column in ours:
        if column.name in shared and column.in_star:
            sides = [_day_of_column([column.name], side) for side in (ours, theirs)]
            columns.append(_Column("", column.name, _Day.ALWAYS if _Day.ALWAYS in sides else _first_known(sides)))
        columns.append(replace(column, in_star=column.in_star and column.name not in shared))
    columns += [replace(column, in_star=column.in_star and column.name not in shared) for column in theirs]
    return _Rows(tuple(columns), daily, max(left.reach, right.reach))


def _on_the_day(node: Node, shared: Sequence[str], left: _Rows, right: _Rows) -> bool:
    pairs = [(_day_of_column([c], left.columns), _day_of_column([c], right.columns)) for c in shared]
    for sides in _equated(node.get("condition")):
        pairs += [(_day_of(a, left.columns), _day_of(b, right.columns)) for a, b in (sides, sides[::-1])]
    return (_Day.ALWAYS, _Day.ALWAYS) in pairs


def _combined(node: Node, parts: Sequence[_Rows]) -> _Rows:
    daily = any(part.daily for part in parts)
    if daily and not all(part.daily for part in parts):
        raise NotProven("it is combined with rows that have no day")
    columns = []
    for n, column in enumerate(parts[0].columns):
        if node["setop_type"] == "UNION_BY_NAME":
            days = {_day_of_column([column.name], part.columns) for part in parts}
        else:
            days = {part.columns[n].day if n < len(part.columns) else _Day.NOTHING for part in parts}
        columns.append(replace(column, day=_Day.ALWAYS if days == {_Day.ALWAYS} else _Day.NOTHING))
    return _Rows(tuple(columns), daily, max(part.reach for part in parts))


def _unknown(node: Node, tables: _Tables, reason: str) -> _Rows:
    """Anything at all may be done with tables that are read whole."""
    read = (tables.get(_table_name(part)) for part in walk(node) if part.get("type") == "BASE_TABLE")
    if any(rows and rows.daily for rows in read):
        raise NotProven(reason)
    return _Rows()


def _day_of(node: Node, *scopes: Sequence[_Column]) -> _Day:
    """Of an expression. A name is looked for in each scope in turn."""
    arguments = [argument["expression"] for argument in node.get("arguments", ())]
    if node["class"] == "COLUMN_REF":
        return _day_of_column(node["column_names"], *scopes)
    if node["class"] == "CAST" and node["type_expr"].get("type_name", "").lower() == "date":
        return _day_of(node["child"], *scopes)
    if node["type"] == "OPERATOR_COALESCE":
        return _first_known([_day_of(child, *scopes) for child in node["children"]])
    if node["class"] == "FUNCTION" and node["function_name"] == "date" and len(arguments) == 1:
        return _day_of(arguments[0], *scopes)
    if node["class"] == "FUNCTION" and node["function_name"] == "date_trunc" and _text(arguments[0]) == "day":
        return _day_of(arguments[1], *scopes)
    return _Day.NOTHING


def _day_of_column(path: Sequence[str], *scopes: Sequence[_Column]) -> _Day:
    *table, name = (part.lower() for part in path)
    for column in (column for scope in scopes for column in scope):
        if column.name == name and (column.table == table[-1] if table else column.in_star):
            return column.day
    return _Day.NOTHING


def _first_known(days: Sequence[_Day]) -> _Day:
    return _Day.ALWAYS if set(days) in ({_Day.ALWAYS}, {_Day.IF_LEFT, _Day.IF_RIGHT}) else _Day.NOTHING


def _days_preceding(window: Node) -> int | None:
    """For `range between interval 6 days preceding and current row`. Rows cannot be counted: a day may have none."""
    if (window["type"], window["start"], window["end"]) != ("WINDOW_AGGREGATE", "EXPR_PRECEDING_RANGE", _NOW):
        return None
    parts = list(walk(window["start_expr"]))
    texts = [_text(part) for part in parts if part.get("class") == "CONSTANT"]
    if len(texts) != 1 or not {part["function_name"] for part in parts if "function_name" in part} <= _IN_DAYS:
        return None
    days = re.fullmatch(r"(\d+)( days?)?", texts[0])
    return int(days[1]) if days else None


_NOW, _IN_DAYS = "CURRENT_ROW_RANGE", {"to_days", "trunc"}


def _equated(condition: Node | None) -> Iterator[tuple[Node, Node]]:
    if condition and condition["type"] == "CONJUNCTION_AND":
        for child in condition["children"]:
            yield from _equated(child)
    elif condition and condition["type"] in ("COMPARE_EQUAL", "COMPARE_NOT_DISTINCT_FROM"):
        yield condition["left"], condition["right"]


def _within(tree: object, kind: str) -> Iterator[Node]:
    """The expressions of one class, less those inside a subquery."""
    if isinstance(tree, dict):
        if tree.get("class") == kind:
            yield tree
        tree = [child for key, child in tree.items() if key != "subquery"]
    if isinstance(tree, list):
        for child in tree:
            yield from _within(child, kind)


def _renamed(rows: _Rows, table: str, names: Sequence[str]) -> _Rows:
    shown = [column for column in rows.columns if column.in_star]
    columns = (_Column(table, names[n].lower() if n < len(names) else c.name, c.day) for n, c in enumerate(shown))
    return replace(rows, columns=tuple(columns))


def _table_name(node: Node) -> str:
    return ".".join(node["qualified_name"]["path"]).lower()


def _text(node: Node) -> str:
    return str(node.get("literal", {}).get("text", "")).lower()
