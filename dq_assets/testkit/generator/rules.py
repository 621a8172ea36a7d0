"""Try a source's own row checks on rows that are being made up."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

from sqlglot import exp

from dq_assets.checks.kinds.accepted import AcceptedCheck
from dq_assets.checks.kinds.rule import Rule
from dq_assets.checks.row_checks import ROW, RowCheck
from dq_assets.core.errors import QueryError
from dq_assets.core.names import DAY
from dq_assets.core.sql import Sql, all_of, name, sql, where
from dq_assets.engines.base import Engine
from dq_assets.engines.dialect import expression
from dq_assets.project.project import Project
from dq_assets.project.tables import Silver
from dq_assets.testkit.generator.code import columns_in, parsed
from dq_assets.testkit.generator.guarantees import context_of, guarantees
from dq_assets.testkit.rows import Row, Rows


@dataclass(frozen=True)
class Rules:
    """The checks that judge one of a source's rows by itself."""

    project: Project
    engine: Engine
    table: Silver

    def allowed(self, column: str, values: Sequence[Any]) -> list[Any]:
        """Those that no check on this column alone refuses."""
        checks = [check for check in self._checks if _concerns_only(check, column)]
        if not checks or not values:
            return list(values)
        passing = [record[column] for record in self.passing([{column: value} for value in values], checks)]
        return [value for value in values if value in passing]

    def passing(self, records: Iterable[Row], checks: Sequence[RowCheck] | None = None) -> tuple[Row, ...]:
        rows = Rows(self.table.source.silver_columns, tuple(map(self.dated, records)))
        relation = self._solved(rows) if checks is None else rows.relation
        context = context_of(self.project, self.engine, self.table, rows, {})
        # try(): a check that cannot be worked out for a row holds the table, just as one that fails does.
        fails = (check.fails(context) for check in (self._checks if checks is None else checks))
        passes = all_of(sql("try(not {f})", f=failure) for failure in fails)
        with suppress(QueryError):
            chosen = sql("(select * from {r} as {a} where {p})", r=relation, a=ROW, p=passes)
            return Rows.fetch(self.engine, chosen, rows.columns).records
        return rows.records

    def alive(self, rows: Rows) -> Rows:
        if not (deleted := self.table.source.deleted_when):
            return rows
        alive = where(rows.relation, sql("not coalesce({e}, false)", e=expression(deleted)))
        return Rows.fetch(self.engine, alive, rows.columns)

    def dated(self, record: Row) -> Row:
        when = record.get(self.table.source.event_time or "")
        return {**record, DAY: self.table.calendar.day_of(when) if isinstance(when, datetime) else when}

    def _solved(self, rows: Rows) -> Sql:
        """Chance would seldom meet `net = gross - discount`, so such a column is worked out from the others."""
        relation = rows.relation
        for check in self._checks:
            tree = parsed(check.rule).unnest() if isinstance(check, Rule) else None
            sides = [tree.this, tree.expression] if isinstance(tree, exp.EQ) else []
            for target, value in zip(sides, reversed(sides), strict=True):
                if isinstance(target, exp.Column) and (column := rows.spelled(target.name)) and column != DAY:
                    relation = sql(
                        "(select * replace (if({applies}, try(cast({v} as {t})), {c}) as {c}) from {r})",
                        applies=check.applies(self.engine),
                        v=expression(value.sql(dialect="duckdb")),
                        t=Sql(rows.columns[column]),
                        c=name(column),
                        r=relation,
                    )
                    break
        return relation

    @cached_property
    def _checks(self) -> list[RowCheck]:
        own = (check for check in guarantees(self.table) if isinstance(check, RowCheck) and not check.tables())
        return [term for check in own for term in _terms(check)]


def _terms(check: RowCheck) -> list[RowCheck]:
    """`a and b` as two rules, since each may be about a single column."""
    if isinstance(check, Rule) and isinstance(tree := parsed(check.rule).unnest(), exp.And):
        return [check.model_copy(update={"rule": term.sql(dialect="duckdb")}) for term in tree.flatten()]
    return [check]


def _concerns_only(check: RowCheck, column: str) -> bool:
    if isinstance(check, Rule):
        named = columns_in(parsed(check.rule))
    else:
        named = {check.accepted.column.lower()} if isinstance(check, AcceptedCheck) else set()
    return not check.where and named == {column.lower()}
