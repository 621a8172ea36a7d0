"""Relations in Spark SQL, built up a step at a time."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import count

from dq_assets.engines.spark.translation.binder import Binder
from dq_assets.engines.spark.translation.kinds import BLOB, DataType, Node, NotTranslatable
from dq_assets.engines.spark.translation.scalars import Scalars
from dq_assets.engines.spark.translation.terms import Term, call, constant, read


@dataclass(frozen=True)
class SparkQuery:
    source: str
    """What can follow `from`. No two columns in a query share a name, so none needs qualifying."""
    columns: tuple[Term, ...]
    """Those of the source's columns that the plan sees, in its order."""
    order: tuple[str, ...] = ()
    """Spark forgets the order of a subquery, so it is carried up to where it counts."""

    def showing(self, columns: Iterable[Term]) -> "SparkQuery":
        return replace(self, columns=tuple(columns))

    def mapped(self, positions: Sequence[int] | None) -> "SparkQuery":
        return self.showing(self.columns[n] for n in positions) if positions else self

    def where(self, condition: str) -> "SparkQuery":
        return replace(self, source=f"(select * from {self.source} where {condition})")

    def select(self, names: Sequence[str]) -> str:
        chosen = ", ".join(f"{column.text} as {name}" for column, name in zip(self.columns, names, strict=True))
        return f"select {chosen or '0'} from {self.source}"


class Builder:
    def __init__(self, binder: Binder) -> None:
        self.scalars = Scalars(binder)
        self._numbers = count()

    def column(self, kind: DataType) -> Term:
        return Term("column", kind, text=f"c{next(self._numbers)}")

    def read(self, node: Node, columns: Sequence[Term]) -> Term:
        return read(node, columns, self.scalars.binder.evaluate)

    def add(self, relation: SparkQuery, expressions: Sequence[tuple[str, DataType]]) -> tuple[SparkQuery, list[Term]]:
        """The relation with more columns in its source, each given as Spark SQL."""
        if not expressions:
            return relation, []
        columns = [self.column(kind) for _, kind in expressions]
        added = ", ".join(f"{text} as {c.text}" for (text, _), c in zip(expressions, columns, strict=True))
        return replace(relation, source=f"(select *, {added} from {relation.source})"), columns

    def compute(self, relation: SparkQuery, terms: Sequence[Term]) -> tuple[SparkQuery, list[Term]]:
        """The relation, and a column of its source for each term."""
        new = list(dict.fromkeys(term for term in terms if term.op != "column"))
        relation, columns = self.add(relation, [(self.scalars.spark(term), term.kind) for term in new])
        found = dict(zip(new, columns, strict=True))
        return relation, [found.get(term, term) for term in terms]

    def project(self, relation: SparkQuery, terms: Sequence[Term]) -> SparkQuery:
        relation, columns = self.compute(relation, terms)
        return relation.showing(columns)

    def sort_keys(self, relation: SparkQuery, orders: Sequence[Node]) -> tuple[SparkQuery, list[str]]:
        terms = [_sortable(self.read(order["expression"], relation.columns)) for order in orders]
        relation, keys = self.compute(relation, terms)
        return relation, [f"{key.text} {direction(order)}" for key, order in zip(keys, orders, strict=True)]


def direction(order: Node) -> str:
    nulls = "first" if "FIRST" in order["null_order"] else "last"
    return f"{'desc' if order['type'] == 'DESCENDING' else 'asc'} nulls {nulls}"


def clause(keyword: str, items: Sequence[str]) -> str:
    """With a space before it. Empty if it has no items."""
    return f" {keyword} {', '.join(items)}" if items else ""


def keys(columns: Iterable[Term]) -> list[str]:
    """The names of columns that rows are to be matched or grouped by."""
    columns = list(columns)
    if any(column.kind.has_map for column in columns):
        raise NotTranslatable("matching or grouping rows by a MAP", "Use map_entries(...)")
    return [column.text for column in columns]


def _sortable(term: Term) -> Term:
    """Within a list or a struct, Spark puts NULL first and DuckDB last."""
    if not term.kind.parts:
        return term
    key = call("create_sort_key", BLOB, [term, constant("asc nulls last", DataType("VARCHAR"))])
    return call("case", BLOB, [call("is null", DataType("BOOLEAN"), [term]), constant(None, BLOB), key])
