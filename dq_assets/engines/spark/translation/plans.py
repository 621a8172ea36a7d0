"""Walk a plan from its leaves up, writing each operator as Spark SQL."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count

from dq_assets.core.sql import Sql
from dq_assets.engines.spark.translation.aggregates import group
from dq_assets.engines.spark.translation.binder import Binder
from dq_assets.engines.spark.translation.joins import join
from dq_assets.engines.spark.translation.kinds import BIGINT, DataType, Node, NotTranslatable
from dq_assets.engines.spark.translation.relations import Builder, SparkQuery, clause, keys
from dq_assets.engines.spark.translation.scalars import WorkerFunction
from dq_assets.engines.spark.translation.terms import Term, call, constant, read_value
from dq_assets.engines.spark.translation.windows import windows

_ONE_ROW = SparkQuery("(select 0)", ())
_shared_numbers = count()


@dataclass(frozen=True)
class Scan:
    columns: dict[str, DataType]
    used: set[str]


@dataclass(frozen=True)
class Translation:
    """Columns go by position, as `fields` names them: in the result, and in each view that it reads."""

    query: str
    kinds: list[DataType]
    tables: dict[str, Scan]
    """The stand-ins that it reads."""
    shared: dict[str, str]
    """Views to compute once, in this order."""
    functions: set[WorkerFunction]


def fields(number: int) -> list[str]:
    return [f"f{n}" for n in range(number)]


def translate(query: Sql, binder: Binder) -> Translation:
    plan = binder.plan(query)
    walk = _Walk(plan, Builder(binder))
    result = walk.relation(plan)
    ordered = clause("order by", result.order)
    text, kinds = result.select(fields(len(result.columns))) + ordered, [c.kind for c in result.columns]
    return Translation(text, kinds, walk.tables, walk.shared, walk.builder.scalars.functions)


class _Walk:
    def __init__(self, plan: Node, builder: Builder) -> None:
        self.builder = builder
        self.tables: dict[str, Scan] = {}
        self.shared: dict[str, str] = {}
        self._uses = Counter(node["cte_index"] for node in _operators(plan) if "cte_index" in node)
        self._named: dict[int, Node | tuple[str, list[DataType]]] = {}

    def relation(self, node: Node) -> SparkQuery:
        operator, builder = node["type"].removeprefix("LOGICAL_"), self.builder
        if operator == "MATERIALIZED_CTE":
            return self._with(node)
        if operator == "RECURSIVE_CTE":
            raise NotTranslatable("WITH RECURSIVE")
        inputs = [self.relation(child) for child in node.get("children", ())]
        first = inputs[0] if inputs else _ONE_ROW
        match operator:
            case "DUMMY_SCAN":  # It has a column, which shifts those of whatever it is joined to.
                return builder.project(first, [constant(0, BIGINT)])
            case "EMPTY_RESULT":
                nulls = [constant(None, DataType.of(kind)) for kind in node["return_types"]]
                return builder.project(first, nulls).where("false")
            case "GET" if node["qname"]["path"] == ["seq_scan"]:
                return self._scan(node)
            case "GET":
                return table_function(node, first, builder)
            case "CTE_REF":
                named = self._named[node["cte_index"]]
                return self.relation(named) if isinstance(named, dict) else self._view(*named)
            case "EXPRESSION_GET" if node["children"][0]["type"] == "LOGICAL_DUMMY_SCAN":
                return self._values(node)
            case "PROJECTION":
                return builder.project(first, [builder.read(e, first.columns) for e in node["expressions"]])
            case "FILTER":
                conditions = [
                    builder.scalars.spark(builder.read(e, first.columns)) for e in node.get("expressions", ())
                ]
                return first.where(" and ".join(conditions) or "true").mapped(node.get("projection_map"))
            case "ORDER_BY":
                first, order = builder.sort_keys(first, node["orders"])
                return replace(first, order=tuple(order)).mapped(node.get("projections"))
            case "LIMIT":
                return _limit(node, first)
            case "DISTINCT":
                return self._distinct(node, first)
            case "UNION" | "EXCEPT" | "INTERSECT":
                return self._combine(operator.lower() + " all" * node["setop_all"], inputs)
            case "CROSS_PRODUCT" | "COMPARISON_JOIN" | "ANY_JOIN" | "ASOF_JOIN":
                return join(node, first, inputs[1], builder)
            case "AGGREGATE_AND_GROUP_BY":
                return group(node, first, builder)
            case "WINDOW":
                return windows(node, first, builder)
            case "UNNEST":
                return unnest(node, first, builder)
        raise NotTranslatable(
            "VALUES that read another table" if operator == "EXPRESSION_GET" else operator.replace("_", " ")
        )

    def _scan(self, node: Node) -> SparkQuery:
        table, kinds = node["function_data"]["table"], [DataType.of(kind) for kind in node["returned_types"]]
        # A scan that needs no column lists a row id, which nothing reads.
        used = [min(column["index"], len(kinds) - 1) for column in node["column_indexes"]]
        scan = self.tables.setdefault(table, Scan(dict(zip(node["names"], kinds, strict=True)), set()))
        scan.used.update(node["names"][n] for n in used)
        return self._view(table, kinds).mapped(used)

    def _view(self, view: str, kinds: Sequence[DataType]) -> SparkQuery:
        columns = tuple(map(self.builder.column, kinds))
        return SparkQuery(f"{view} as t({', '.join(column.text for column in columns)})", columns)

    def _with(self, node: Node) -> SparkQuery:
        named, body = node["children"]
        index = node["table_index"]
        self._named[index] = named
        if self._uses[index] > 1 and node["materialize"] != "CTE_MATERIALIZE_NEVER":
            relation, view = self.relation(named), f"dq_shared_{next(_shared_numbers)}"
            self.shared[view] = relation.select(fields(len(relation.columns)))
            self._named[index] = view, [column.kind for column in relation.columns]
        return self.relation(body)

    def _values(self, node: Node) -> SparkQuery:
        rows = [[self.builder.read(value, ()) for value in row] for row in node["expressions"]]
        written = [", ".join(map(self.builder.scalars.spark, row)) for row in rows]
        if all(self.builder.scalars.is_native(term) for row in rows for term in row):
            source = "(values " + ", ".join(f"({row})" for row in written) + ")"
        else:
            source = "(" + " union all ".join(f"select {row}" for row in written) + ")"
        return self._view(source, [DataType.of(kind) for kind in node["expr_types"]])

    def _distinct(self, node: Node, relation: SparkQuery) -> SparkQuery:
        targets = [self.builder.read(target, relation.columns) for target in node["distinct_targets"]]
        relation, targets = self.builder.compute(relation, targets)
        by = ", ".join(dict.fromkeys(keys(targets)))
        if set(targets) == set(relation.columns):
            return SparkQuery(f"(select distinct {by} from {relation.source})", relation.columns)
        relation, order = self.builder.sort_keys(relation, node.get("order_by", {}).get("orders", ()))
        numbered = f"row_number() over (partition by {by} order by {', '.join(order) or 'true'})"
        relation, [number] = self.builder.add(relation, [(numbered, BIGINT)])
        return relation.where(f"{number.text} = 1")

    def _combine(self, how: str, inputs: Sequence[SparkQuery]) -> SparkQuery:
        names = fields(len(inputs[0].columns) if how == "union all" else len(keys(inputs[0].columns)))
        combined = f" {how} ".join(relation.select(names) for relation in inputs)
        return self._view(f"({combined})", [column.kind for column in inputs[0].columns])


def _limit(node: Node, relation: SparkQuery) -> SparkQuery:
    clauses = clause("order by", relation.order)
    for word in ("limit", "offset"):
        if (given := node[f"{word}_val"])["type"] == "CONSTANT_VALUE":
            clauses += f" {word} {given['constant_integer']}"
        elif given["type"] != "UNSET":
            raise NotTranslatable(f"{word.upper()} with anything but a number of rows")
    return replace(relation, source=f"(select * from {relation.source}{clauses})")


def _operators(plan: Node) -> Iterator[Node]:
    yield plan
    for child in plan.get("children", ()):
        yield from _operators(child)


def unnest(node: Node, relation: SparkQuery, builder: Builder) -> SparkQuery:
    lists = [builder.read(expression["child"], relation.columns) for expression in node["expressions"]]
    exploded, [_, *elements] = _explode(relation, lists, builder)
    return exploded.showing([*relation.columns, *elements])


def table_function(node: Node, relation: SparkQuery, builder: Builder) -> SparkQuery:
    """`relation` holds its arguments, unless they are constants."""
    function = node["qname"]["path"][-1]
    if function not in ("unnest", "range", "generate_series"):
        raise NotTranslatable(f"the table function {function}", "Load that data as a source")
    args = [read_value(value, DataType.of(value["type"])) for value in node.get("parameters", ())]
    args = args or list(relation.columns[: len(node["input_table_types"])])
    values = args[0] if function == "unnest" else call(function, DataType.of(node["returned_types"][0]).listed, args)
    exploded, [position, element] = _explode(relation, [values], builder)
    exploded, [ordinal] = builder.add(exploded, [(f"{position.text} + 1L", BIGINT)])
    given = [element if column["index"] == 0 else ordinal for column in node["column_indexes"]]
    return exploded.showing([*given, *(relation.columns[n] for n in node.get("projected_input", ()))])


def _explode(relation: SparkQuery, lists: Sequence[Term], builder: Builder) -> tuple[SparkQuery, list[Term]]:
    """The position, and each list's element there. Shorter lists are made up with NULL."""
    if any(values.kind.id != "LIST" for values in lists):
        raise NotTranslatable("unnesting what is not a list")
    relation, lists = builder.compute(relation, lists)
    position, row = builder.column(BIGINT), builder.column(BIGINT)
    zipped = f"arrays_zip({', '.join(f'coalesce({values.text}, array())' for values in lists)})"
    source = f"(select *, posexplode({zipped}) as ({position.text}, {row.text}) from {relation.source})"
    elements = [(f"{row.text}.`{n}`", values.kind.parts[0][1]) for n, values in enumerate(lists)]
    exploded, columns = builder.add(SparkQuery(source, ()), elements)
    return exploded, [position, *columns]
