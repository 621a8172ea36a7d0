"""A model's declared grain, and the rows going in and out that its checks compare."""

from collections.abc import Sequence
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, model_validator

from dq_assets.checks.base import Expression
from dq_assets.checks.context import CheckContext, Upstream
from dq_assets.core.names import TableName
from dq_assets.core.settings import Names, Settings, listed
from dq_assets.core.sql import Sql, day_in, join, name, sql, where

Tables = Annotated[tuple[TableName, ...], BeforeValidator(listed, json_schema_input_type=str | list[str])]

FLOW_DAY = "dq_day"


def _totals(value: Any) -> Any:
    columns = listed(value)
    return {column: str(name(column)) for column in columns} if isinstance(columns, list) else columns


class Grain(Settings):
    key: Names = ()
    nullable_key: Names = ()
    keeps: Tables = ()
    explodes: Tables = ()
    aggregates: Tables = ()
    where: Expression | dict[TableName, Expression] | None = None
    conserve: Annotated[
        dict[str, Expression], BeforeValidator(_totals, json_schema_input_type=str | list[str] | dict[str, str])
    ] = {}  # noqa: RUF012 (pydantic copies it)

    @model_validator(mode="after")
    def _one_relation(self) -> Self:
        if sum(map(bool, (self.keeps, self.explodes, self.aggregates))) > 1:
            raise ValueError("give only one of `keeps`, `explodes` and `aggregates`; it may list several tables")
        if not self.parents and (self.conserve or self.where or not self.key):
            raise ValueError("say which table the model `keeps`, `explodes` or `aggregates`")
        if isinstance(self.where, dict) and not self.where.keys() <= set(self.parents):
            raise ValueError("`where` names a table that is not a parent of the grain")
        if not set(self.nullable_key) <= set(self.key):
            raise ValueError("`nullable_key` must be among the columns of `key`")
        return self

    @property
    def parents(self) -> tuple[TableName, ...]:
        return self.keeps or self.explodes or self.aggregates

    def filter_for(self, parent: TableName) -> str | None:
        return self.where.get(parent) if isinstance(self.where, dict) else self.where


class Flow:
    """Both sides of a model over the days being judged, each with its day in the column `dq_day`."""

    def __init__(self, grain: Grain, context: CheckContext) -> None:
        self.grain, self.context = grain, context
        self.parents: dict[TableName, Upstream] = {parent: context.others[parent] for parent in grain.parents}
        dated = all(rows.day_column for rows in (context.rows, *(parent.rows for parent in self.parents.values())))
        self.by_day = dated and not context.engine.is_remote  # There, nothing says that a row keeps its day.

    def rows_out(self, columns: Sequence[Sql]) -> Sql:
        days = self.context.days if self.by_day else set(self.context.counts_with_quarantined())
        return sql("({q})", q=self._select(self.context.with_quarantined(days), self.context.day_column, columns))

    def rows_in(self, columns: Sequence[Sql]) -> Sql:
        selects = []
        for table, parent in self.parents.items():
            rows = parent.rows.on(self.context.days) if self.by_day else parent.rows.all()
            condition = self.grain.filter_for(table)
            rows = where(rows, self.context.engine.expression(condition) if condition else None)
            selects.append(self._select(rows, parent.rows.day_column, columns))
        return sql("({q})", q=join(selects, " union all "))

    def shared(self, columns: Sequence[str]) -> list[str]:
        """Those of the columns that are on both sides, with one type."""
        sides = [self.context.rows, *(parent.rows for parent in self.parents.values())]
        types = [{column.lower(): kind for column, kind in side.columns.items()} for side in sides]
        return [c for c in columns if c.lower() in types[0] and len({side.get(c.lower()) for side in types}) == 1]

    def parent_key(self) -> list[str]:
        """The columns that tell which input row an output row came from, if the output has them all."""
        key, *others = {parent.key for parent in self.parents.values()}
        return list(key) if not others and self.shared(key) == list(key) else []

    def _select(self, rows: Sql, day_column: str | None, columns: Sequence[Sql]) -> Sql:
        day = day_in(day_column if self.by_day else None)
        return sql("select {c} from {r}", c=join([sql("{d} as {n}", d=day, n=name(FLOW_DAY)), *columns]), r=rows)
