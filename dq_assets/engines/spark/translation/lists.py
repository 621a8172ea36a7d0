"""Rows that are made from lists: unnest, range and generate_series."""

from collections.abc import Sequence

from dq_assets.engines.spark.translation.kinds import BIGINT, DataType, Node, NotTranslatable
from dq_assets.engines.spark.translation.relations import Builder, SparkQuery
from dq_assets.engines.spark.translation.terms import Term, call, read_value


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
