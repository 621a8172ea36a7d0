"""Which columns of its inputs each column of a query is made from. Where it cannot tell, it errs towards more."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from dq_assets.engines.dialect import Query
from dq_assets.engines.parser import Node

Origins = frozenset[tuple[str, str]]
"""Tables and their columns, in lower case."""

ANY_COLUMN = "*"
_TELLS_NO_VALUE = {"count", "count_star", "count_if", "countif", "approx_count_distinct"}
_ONLY_CHOOSES_ROWS = {"filter", "order_bys", "partitions", "orders", "when_expr"}


@dataclass(frozen=True)
class Lineage:
    columns: tuple[tuple[str, Origins], ...] = ()
    """In order. A column that has no name of its own has an empty one."""
    others: Origins | None = None
    """Set if it may have more columns than those, which are then made from these."""

    @classmethod
    def of_table(cls, table: str, columns: Iterable[str] | None) -> "Lineage":
        if columns is None:
            return cls(others=frozenset({(table, ANY_COLUMN)}))
        return cls(tuple((column.lower(), frozenset({(table, column.lower())})) for column in columns))

    @property
    def everything(self) -> Origins:
        return _union([*(origins for _, origins in self.columns), self.others or Origins()])

    def find(self, name: str) -> Origins | None:
        named = [origins for column, origins in self.columns if column == name]
        if not named:
            return self.others
        return _union([*named, self.others or Origins()])

    def of(self, column: str) -> Origins:
        """The engine makes up a name for a column that has none, or one that is taken."""
        if column != ANY_COLUMN and (found := self.find(column.lower())) is not None:
            return found
        return self.everything

    def renamed(self, aliases: Sequence[str]) -> "Lineage":
        if not aliases:
            return self
        if self.others is not None:
            return Lineage(others=self.everything)
        names = [alias.lower() for alias in aliases] + [name for name, _ in self.columns[len(aliases) :]]
        return Lineage(tuple((name, origins) for name, (_, origins) in zip(names, self.columns, strict=False)))


@dataclass(frozen=True)
class _Scope:
    tables: Mapping[str, Lineage]
    """The project's, and those of `with`."""
    relations: tuple[tuple[str, Lineage], ...] = ()
    """Those of this `from`, by alias."""
    star: Lineage = field(default_factory=Lineage)
    outer: "_Scope | None" = None

    def inner(self) -> "_Scope":
        return _Scope(self.tables, outer=self)

    @property
    def everything(self) -> Origins:
        own = _union(relation.everything for _, relation in self.relations)
        return own | self.outer.everything if self.outer else own

    def resolve(self, path: Sequence[str]) -> Origins | None:
        """`column`, `alias.column`, `layer.table.column`, a field of any of those, or an alias for its whole row."""
        for at, part in enumerate(path[:2]):
            named = [relation for alias, relation in self.relations if alias == part]
            if named and path[at + 1 :]:
                return _union(relation.of(path[at + 1]) for relation in named)
        if len(path) > 1 and self.outer and (correlated := self.outer.resolve(path)) is not None:
            return correlated | (self.star.find(path[0]) or Origins())
        found = [relation.find(path[0]) for _, relation in self.relations]
        if any(origins is not None for origins in found):
            return _union(origins for origins in found if origins)
        if whole := [relation.everything for alias, relation in self.relations if alias == path[0]]:
            return _union(whole)
        return self.outer.resolve(path) if self.outer else None


def trace(query: Query, inputs: Mapping[str, Iterable[str] | None]) -> Lineage:
    """`inputs` has the columns of each table that it reads, or None where they are not known."""
    return _query(query.tree, _Scope({table: Lineage.of_table(table, columns) for table, columns in inputs.items()}))


def _query(node: Node, scope: _Scope) -> Lineage:
    for cte in node.get("cte_map", {}).get("map", ()):
        lineage = _query(cte["value"]["query_node"], scope).renamed(cte["value"].get("aliases", ()))
        scope = replace(scope, tables={**scope.tables, cte["key"].lower(): lineage})
    match node["type"]:
        case "SELECT_NODE":
            return _select(node, _from(node["from_table"], scope.inner()))
        case "SET_OPERATION_NODE":
            parts = [_query(child, scope) for child in node.get("children") or (node["left"], node["right"])]
            return _by_name(parts) if node["setop_type"] == "UNION_BY_NAME" else _by_position(parts)
        case "RECURSIVE_CTE_NODE":
            known, before = _query(node["left"], scope).renamed(node.get("aliases", ())), None
            while known != before:
                again = replace(scope, tables={**scope.tables, node["cte_name"].lower(): known})
                known, before = _by_position([known, _query(node["right"], again)]), known
            return known
    return _anything(scope)


def _from(node: Node, scope: _Scope) -> _Scope:
    """The scope, with these relations added."""
    if node["type"] == "EMPTY":
        return scope
    if node["type"] == "JOIN" and "alias" not in node:
        left = _from(node["left"], scope)
        both = _from(node["right"], left)
        if node.get("using_columns") or node["ref_type"] == "NATURAL":
            return replace(both, star=_joined(both.star, len(left.star.columns), node.get("using_columns")))
        return replace(both, star=left.star) if node["join_type"] in ("SEMI", "ANTI") else both
    relation = _relation(node, scope).renamed(node.get("column_name_alias", ()))
    alias = str(node.get("alias", node.get("table_name", ""))).lower()
    return replace(scope, relations=(*scope.relations, (alias, relation)), star=_beside(scope.star, relation))


def _relation(node: Node, scope: _Scope) -> Lineage:
    match node["type"]:
        case "BASE_TABLE":
            return scope.tables.get(".".join(node["qualified_name"]["path"]).lower()) or _anything(scope)
        case "SUBQUERY":
            return _query(node["subquery"]["node"], scope)
        case "TABLE_FUNCTION" if node["function"].get("function_name") in ("unnest", "range", "generate_series"):
            return Lineage(others=_expression(node["function"], scope))
        case "EXPRESSION_LIST":
            return Lineage(others=_expression(node["values"], scope))
        case "PIVOT":
            return Lineage(others=_from(node["source"], scope.inner()).everything)
    return _anything(scope)


def _select(node: Node, scope: _Scope) -> Lineage:
    lineage = Lineage()
    for item in node["select_list"]:
        # A column may be made from one that was named earlier in the same list.
        aliases = _Scope(scope.tables, (("", Lineage(lineage.columns)),), outer=scope.outer)
        lineage = _beside(lineage, _item(item, replace(scope, outer=aliases)))
    return lineage


def _item(node: Node, scope: _Scope) -> Lineage:
    if node["class"] == "STAR" and not node.get("columns"):
        return _star(node, scope)
    origins = _expression(node, scope)
    name = node.get("alias") or node.get("column_names", [""])[-1]
    spreads = any(part.get("columns") is True or _spreads(part) for part in _giving_values(node))
    if spreads or (not name and any(part.get("class") == "STAR" for part in _giving_values(node))):
        return Lineage(others=origins)
    return Lineage(((name.lower(), origins),))


def _spreads(node: Node) -> bool:
    """Unnesting a struct gives a column for each field."""
    return node.get("function_name") in ("unnest", "unlist") and ("alias" not in node or len(node["arguments"]) > 1)


def _star(node: Node, scope: _Scope) -> Lineage:
    star = scope.star
    if relation := node.get("relation_name", "").lower():
        named = [found for alias, found in scope.relations if alias == relation]
        star = named[0] if named else Lineage(others=scope.everything)
    if "qualified_exclude_list" in node or any(len(item["key"]) > 1 for item in node.get("rename_list", ())):
        return Lineage(others=scope.everything)
    left_out = {column.lower() for column in node.get("exclude_list", ())}
    replaced = {item["key"].lower(): _expression(item["value"], scope) for item in node.get("replace_list", ())}
    renamed = {item["key"]["column"].lower(): item["value"].lower() for item in node.get("rename_list", ())}
    kept = [(renamed.get(c, c), replaced.get(c, origins)) for c, origins in star.columns if c not in left_out]
    return Lineage(tuple(kept), None if star.others is None else _union([star.others, *replaced.values()]))


def _expression(tree: Any, scope: _Scope) -> Origins:
    nodes = list(_giving_values(tree))
    parameters = {
        part["column_names"][0].lower()
        for node in nodes
        if node.get("class") == "LAMBDA"
        for part in _giving_values(node["lhs"])
        if "column_names" in part
    }
    found = []
    for node in nodes:
        if node.get("class") == "SUBQUERY":
            found.append(_query(node["subquery"]["node"], scope).everything)
        elif node.get("class") in ("STAR", "POSITIONAL_REFERENCE"):
            found.append(scope.star.everything)
        elif path := _path(node):
            origins = scope.resolve(path)
            if origins is None and path[0] not in parameters and not path[0].startswith("current_"):
                origins = scope.everything
            found.append(origins or Origins())
    return _union(found)


def _path(node: Node) -> list[str]:
    """In `email.upper()`, the column is parsed as the function's schema."""
    is_function = node.get("class") == "FUNCTION"
    parts = node.get("qualified_name", {}).get("path", [])[:-1] if is_function else node.get("column_names", [])
    return [part.lower() for part in parts] if parts != ["main"] else []


def _giving_values(tree: Any) -> Iterator[Node]:
    """The nodes of an expression, less those that only count, compare or choose. A subquery is not entered."""
    stack = [tree]
    while stack:
        node = stack.pop()
        if isinstance(node, list):
            stack += node
        elif isinstance(node, dict) and not _tells_no_value(node):
            yield node
            ordered_set = not node.get("arguments")  # As in `mode() within group (order by x)`.
            skipped = _ONLY_CHOOSES_ROWS - ({"order_bys", "orders"} if ordered_set or _is_quantile(node) else set())
            if node.get("class") != "SUBQUERY":
                stack += [child for key, child in node.items() if key not in skipped]


def _is_quantile(node: Node) -> bool:
    return str(node.get("function_name")).startswith(("quantile", "percentile"))


def _tells_no_value(node: Node) -> bool:
    return (
        node.get("function_name") in _TELLS_NO_VALUE
        or node.get("type") in ("OPERATOR_IS_NULL", "OPERATOR_IS_NOT_NULL")
        or str(node.get("type")).startswith(("WINDOW_ROW_NUMBER", "WINDOW_RANK", "WINDOW_NTILE"))
        or node.get("class") in ("COMPARISON", "BETWEEN")
        or node.get("subquery_type") in ("EXISTS", "NOT_EXISTS", "ANY")
    )


def _beside(left: Lineage, right: Lineage) -> Lineage:
    unknown = [side.others for side in (left, right) if side.others is not None]
    return Lineage(left.columns + right.columns, _union(unknown) if unknown else None)


def _joined(star: Lineage, width_of_left: int, using: Sequence[str] | None) -> Lineage:
    """`using` and `natural` give each shared column once."""
    left, right = star.columns[:width_of_left], star.columns[width_of_left:]
    shared = {name.lower() for name in using} if using else {name for name, _ in left}
    merged = [(name, star.of(name) if name in shared else origins) for name, origins in left]
    return Lineage((*merged, *(column for column in right if column[0] not in shared)), star.others)


def _by_position(parts: Sequence[Lineage]) -> Lineage:
    if any(part.others is not None or len(part.columns) != len(parts[0].columns) for part in parts):
        return Lineage(others=_union(part.everything for part in parts))
    names = [name for name, _ in parts[0].columns]
    return Lineage(tuple((name, _union(part.columns[n][1] for part in parts)) for n, name in enumerate(names)))


def _by_name(parts: Sequence[Lineage]) -> Lineage:
    every = Lineage()
    for part in parts:
        every = _beside(every, part)
    return Lineage(tuple((name, every.of(name)) for name in dict(every.columns)), every.others)


def _anything(scope: _Scope) -> Lineage:
    return Lineage(others=_union(table.everything for table in scope.tables.values()) | scope.everything)


def _union(sets: Iterable[Origins]) -> Origins:
    return Origins().union(*sets)
