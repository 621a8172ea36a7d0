"""The conditions that a row must meet to get through a model, so that the plainest row can be one that does."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from sqlglot import exp

from dq_assets.core.errors import QueryError
from dq_assets.core.sql import Sql, sql, where
from dq_assets.engines.base import Engine
from dq_assets.project.tables import Model
from dq_assets.testkit.generator.code import columns_in, parsed
from dq_assets.testkit.rows import Rows


@dataclass(frozen=True)
class Filter:
    column: str
    condition: Sql

    def passing(self, engine: Engine, kind: str, values: Sequence[Any]) -> list[Any]:
        """None of them, if it was meant for a column of another type."""
        rows = Rows({self.column: kind}, tuple({self.column: value} for value in values))
        try:
            chosen = where(rows.relation, sql("try({c})", c=self.condition))
            return Rows.fetch(engine, chosen, rows.columns).values(self.column)
        except QueryError:
            return []


def filters_of(model: Model) -> Iterator[Filter]:
    """Each term about a single column, in its `where` and `on` clauses and in its grain's `where`."""
    grain = model.settings.grain
    clauses = [parsed(text) for parent in grain.parents if (text := grain.filter_for(parent))]
    if model.query:
        tree = parsed(model.code)
        clauses += [node.this for node in tree.find_all(exp.Where) if not isinstance(node.parent, exp.Filter)]
        clauses += [join.args["on"] for join in tree.find_all(exp.Join) if join.args.get("on")]
    for clause in (clause.unnest() for clause in clauses):
        for term in clause.flatten() if isinstance(clause, exp.And) else [clause]:
            if len(named := columns_in(term)) == 1 and not term.find(exp.Query):
                bare = term.transform(lambda node: exp.Column(this=node.this) if isinstance(node, exp.Column) else node)
                yield Filter(named.pop(), Sql(bare.sql(dialect="duckdb")))
