"""Window functions."""

from dq_assets.core.sql import Sql
from dq_assets.engines.spark.translation.aggregates import Aggregate
from dq_assets.engines.spark.translation.kinds import EXACT, DataType, Node, NotTranslatable
from dq_assets.engines.spark.translation.relations import Builder, SparkQuery, clause, direction, keys
from dq_assets.engines.spark.translation.terms import Term

_RANKS = ("row_number", "rank", "dense_rank", "percent_rank", "cume_dist", "ntile")
_VALUES = ("first_value", "last_value", "nth_value")


def windows(node: Node, relation: SparkQuery, builder: Builder) -> SparkQuery:
    results = []
    for expression in node["expressions"]:
        relation, result = _window(expression, relation, builder)
        results.append(result)
    return builder.project(SparkQuery(relation.source, ()), [*relation.columns, *results])


def _window(node: Node, relation: SparkQuery, builder: Builder) -> tuple[SparkQuery, Term]:
    function = node["type"].removeprefix("WINDOW_").lower().replace("rank_dense", "dense_rank")
    if node["exclude_clause"] != "NO_OTHER" or "GROUPS" in node["start"] + node["end"]:
        raise NotTranslatable("a window frame with EXCLUDE or GROUPS")
    if function != "aggregate" and (function not in (*_RANKS, *_VALUES, "lag", "lead") or node.get("arg_orders")):
        how = " with an ORDER BY of its own" if "arg_orders" in node else ""
        raise NotTranslatable(f"the window function {function}{how}")
    relation, parts = builder.compute(relation, [builder.read(p, relation.columns) for p in node.get("partitions", ())])
    relation, order = _order(node, relation, builder)
    if function == "row_number" and not order:  # So that a task that is retried gives the same numbers.
        order = [column.text for column in relation.columns if not column.kind.has_map]
    over = clause("partition by", keys(parts)) + clause("order by", order or ["true"])

    if function == "aggregate":
        relation, aggregate = Aggregate.read(node, relation, builder)
        over = f" over ({over} {_frame(node, relation, builder)})"
        relation, [measured] = builder.add(relation, [aggregate.measure(builder, over)])
        return relation, aggregate.finish(measured)

    kind, terms = (
        DataType.of(node["return_type"]),
        [builder.read(c, relation.columns) for c in node.get("children", ())],
    )
    counts = {"ntile": 0, "nth_value": 1, "lag": 1, "lead": 1}
    relation, columns = builder.compute(relation, terms)
    args = [
        _number(term, builder) if counts.get(function) == n else column.text
        for n, (term, column) in enumerate(zip(terms, columns, strict=True))
    ]
    frame = _frame(node, relation, builder) if function in _VALUES else ""
    nulls = " ignore nulls" if node["ignore_nulls"] else ""
    called = f"{function}({', '.join(args)}){nulls} over ({over} {frame})"
    relation, [result] = builder.add(relation, [(f"cast({called} as {kind.spark})", kind)])
    return relation, result


def _order(node: Node, relation: SparkQuery, builder: Builder) -> tuple[SparkQuery, list[str]]:
    if not _measures_range(node):
        return builder.sort_keys(relation, node.get("orders", ()))
    [order] = node["orders"]
    key = builder.read(order["expression"], relation.columns)
    if key.op == "cast" and key.args[0].kind.id == "DATE":  # DuckDB takes an interval from a date as a timestamp.
        key = key.args[0]
    if key.kind.id not in (*EXACT, "DATE"):
        raise NotTranslatable(
            f"a RANGE frame over {key.kind.id}", "Order it by a date or a whole number, such as epoch_ms(...)"
        )
    relation, [column] = builder.compute(relation, [key])
    return relation, [f"{column.text} {direction(order)}"]


def _measures_range(node: Node) -> bool:
    return any(node[end].startswith("EXPR") and node[end].endswith("RANGE") for end in ("start", "end"))


def _frame(node: Node, relation: SparkQuery, builder: Builder) -> str:
    bounds = []
    for end in ("start", "end"):
        words = node[end].lower().split("_")
        if words[0] == "expr":
            size = builder.read(node[f"{end}_expr"], relation.columns)
            if words[2] == "range":  # The plan has the bound itself: the key, plus or minus the size.
                size = size.args[0] if size.op == "cast" else size
                size = size.args[-1] if size.op in ("+", "-") else size
            words[0] = _number(size, builder)
        bounds.append(" ".join(words[:2]))
    unit = "range" if "RANGE" in node["start"] + node["end"] else "rows"
    return f"{unit} between {bounds[0]} and {bounds[1]}"


def _number(term: Term, builder: Builder) -> str:
    """A constant that Spark wants written plainly: a whole number, or a whole number of days."""
    evaluate = builder.scalars.binder.evaluate
    text = evaluate(Sql(term.text)) if term.op == "constant" else None
    if text and term.kind.id == "INTERVAL":
        text = "0" if text == "00:00:00" else text.removesuffix("s").removesuffix(" day")
    if not text or not text.removeprefix("-").isdigit():
        raise NotTranslatable("a window whose size or offset is not a fixed whole number of rows, units or days")
    return text
