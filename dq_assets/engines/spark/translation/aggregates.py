"""Aggregates: the common ones natively, and any other by handing each group's values to DuckDB on the workers."""

from collections.abc import Sequence
from dataclasses import dataclass

from dq_assets.core.sql import Sql, join, name, sql
from dq_assets.engines.spark.translation.kinds import BIGINT, BOOLEAN, EXACT, INTEGERS, DataType, Node
from dq_assets.engines.spark.translation.relations import Builder, SparkQuery, direction, keys
from dq_assets.engines.spark.translation.terms import Term, constant

_ORDER_IS_NOTHING_TO = ("count", "count_star", "count_if", "sum", "avg", "min", "max", "bool_and", "bool_or")


@dataclass(frozen=True)
class Aggregate:
    function: str
    kind: DataType
    args: tuple[Term, ...]
    distinct: bool
    only_where: Term | None
    order: tuple[tuple[Term, str], ...]

    @classmethod
    def read(cls, node: Node, relation: SparkQuery, builder: Builder) -> tuple[SparkQuery, "Aggregate"]:
        """From an aggregate or a window. The relation comes back with all that it reads as columns."""
        orders = node.get("order_bys", {}).get("orders") or node.get("arg_orders", ())
        filters = [node[key] for key in ("filter", "filters") if key in node]
        args = list(node.get("children", ()))
        if "quantiles" in node.get("function_data", {}) and args[-1]["type"] == "OPERATOR_CAST" and len(args) > 1:
            args[-1] = args[-1]["children"][0]  # DuckDB finds the position from the fraction as it was written.
        nodes = [*args, *(order["expression"] for order in orders), *filters]
        terms = [builder.read(child, relation.columns) for child in nodes]
        relation, columns = builder.compute(relation, [term for term in terms if term.op != "constant"])
        terms = [term if term.op == "constant" else columns.pop(0) for term in terms]
        only_where, arity = terms.pop() if filters else None, len(args)
        return relation, cls(
            node["qname"]["path"][-1],
            DataType.of(node["return_type"]),
            tuple(terms[:arity]),
            bool(node.get("distinct")) or node.get("aggregate_type") == "DISTINCT",
            only_where,
            tuple(zip(terms[arity:], map(direction, orders), strict=True)),
        )

    def measure(self, builder: Builder, over: str = "") -> tuple[str, DataType]:
        """Spark SQL for a group, or with `over` for a window. `finish` makes the result of what it gives."""
        if native := self._native(builder, over):
            return f"cast({native} as {self.kind.spark})", self.kind
        members = ", ".join(f"{builder.scalars.spark(term)} as m{n}" for n, term in enumerate(self._members))
        kind = DataType("STRUCT", parts=tuple((f"m{n}", term.kind) for n, term in enumerate(self._members)))
        return f"collect_list({self._kept(builder, f'struct({members})')}){over}", kind.listed

    def finish(self, measured: Term) -> Term:
        if measured.kind == self.kind:
            return measured
        member = {term: sql("r.{m}", m=name(f"m{n}")) for n, term in enumerate(self._members)}
        args = join(Sql(arg.text) if arg.op == "constant" and n else member[arg] for n, arg in enumerate(self.args))
        order = join(sql("{m} {d}", m=member[term], d=Sql(way)) for term, way in self.order)
        query = sql(
            "(select {f}({distinct}{args}{order}) from dq_group)",
            f=name(self.function),
            distinct=Sql("distinct " if self.distinct else ""),
            args=args,
            order=sql(" order by {o}", o=order) if order else order,
        )
        group = sql("(with dq_group as (select unnest({{0}}) as r) {q})", q=query)
        return Term("sql", self.kind, (measured,), group)

    @property
    def _members(self) -> list[Term]:
        varying = [arg for n, arg in enumerate(self.args) if arg.op != "constant" or not n]
        return list(dict.fromkeys([*varying, *(term for term, _ in self.order)])) or [constant(0, BIGINT)]

    def _kept(self, builder: Builder, value: str) -> str:
        return f"if({builder.scalars.spark(self.only_where)}, {value}, null)" if self.only_where else value

    def _native(self, builder: Builder, over: str) -> str | None:
        function, kind = self.function, self.args[0].kind if self.args else BOOLEAN
        if (self.distinct and (over or kind.has_map)) or (self.order and function not in _ORDER_IS_NOTHING_TO):
            return None
        value = self._kept(builder, builder.scalars.spark(self.args[0]) if self.args else "true")

        def of(function: str, *args: str) -> str:
            return f"{function}({'distinct ' * self.distinct}{', '.join(args)}){over}"

        whole = f"cast({value} as decimal(20,0))" if kind.id in (*INTEGERS[:-1], "BOOLEAN") else value
        match function:
            case "count" | "count_star":
                return of("count", value)
            case "count_if":
                return of("sum", f"cast({value} as bigint)")
            case "sum" if kind.id in (*EXACT, "BOOLEAN", "DOUBLE"):
                return of("sum", whole)
            case "avg" if kind.id in EXACT:
                # One division of two whole numbers, as in DuckDB. Spark's own would round a decimal to four places.
                total, unit = of("sum", whole), 10**kind.scale if kind.scale <= 6 else 1  # More could overflow.
                return f"double({total} * {unit}) / (double(nullif({of('count', value)}, 0)) * {unit})"
            case "avg" if kind.id == "DOUBLE":
                return of("avg", value)
            case "min" | "max" if len(self.args) == 1 and not kind.parts:
                return of(function, value)
            case "first" | "arbitrary" if not self.only_where and not over:
                return of("first", value)
            case "any_value" if not self.distinct:
                return of("first", value, "true")
            case "arg_min" | "arg_max" if len(self.args) == 2 and not self.args[1].kind.parts and not self.distinct:
                by = f"if({value} is null, null, {builder.scalars.spark(self.args[1])})"
                return of(f"{function[4:]}_by", value, by)
            case "bool_and" | "bool_or":
                return of(function, value)
        return None


def group(node: Node, relation: SparkQuery, builder: Builder) -> SparkQuery:
    relation, groups = builder.compute(relation, [builder.read(g, relation.columns) for g in node.get("groups", ())])
    aggregates = []
    for expression in node.get("expressions", ()):
        relation, aggregate = Aggregate.read(expression, relation, builder)
        aggregates.append(aggregate)
    measures = [aggregate.measure(builder) for aggregate in aggregates]
    functions = node.get("grouping_functions", ())
    columns = [builder.column(k) for k in (*(g.kind for g in groups), *(k for _, k in measures))]
    columns += [builder.column(BIGINT) for _ in functions]

    def select(chosen: Sequence[int]) -> str:
        values = [g.text if n in chosen else f"cast(null as {g.kind.spark})" for n, g in enumerate(groups)]
        values += [text for text, _ in measures]
        values += [f"{int(''.join('0' if n in chosen else '1' for n in function), 2)}L" for function in functions]
        named = [f"{value} as {column.text}" for value, column in zip(values, columns, strict=True)]
        by = ", ".join(keys(groups[n] for n in chosen))
        return f"select {', '.join([*named, 'count(*)'])} from {relation.source}" + (f" group by {by}" if by else "")

    # Spark's own grouping sets give no grand total when there are no rows.
    selects = map(select, node.get("grouping_sets") or [range(len(groups))])
    names = ", ".join(column.text for column in columns) or "0"
    grouped = SparkQuery(f"(select {names} from ({' union all '.join(selects)}))", ())
    for n, aggregate in enumerate(aggregates, len(groups)):
        columns[n] = aggregate.finish(columns[n])
    return builder.project(grouped, columns)
