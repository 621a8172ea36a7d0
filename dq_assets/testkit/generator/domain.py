"""The rows that one source may hold, given its contract and its own checks."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from random import Random
from typing import Any

from sqlglot import exp

from dq_assets.checks.accepted import Accepted
from dq_assets.checks.not_null import NotNull
from dq_assets.checks.rows import ROW, RowCheck
from dq_assets.checks.rule import Rule
from dq_assets.core.errors import QueryError
from dq_assets.core.names import DAY
from dq_assets.core.sql import Sql, all_of, name, sql, where
from dq_assets.engines.base import Engine
from dq_assets.engines.dialect import expression
from dq_assets.project.project import Project
from dq_assets.project.tables import Silver
from dq_assets.testkit.generator.candidates import Candidates
from dq_assets.testkit.generator.guarantees import guarantees, subject_of
from dq_assets.testkit.generator.hints import columns_in, parsed
from dq_assets.testkit.rows import Row, Rows

COMMON = 3
"""How many ordinary values a column takes. They are few so that rows often agree."""
MOST_EDGES = 16
RANDOM_ROWS = 200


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
        subject = subject_of(self.project, self.engine, self.table, rows, {})
        # try(): a check that cannot be worked out for a row holds the table, just as one that fails does.
        fails = (check.fails(subject) for check in (self._checks if checks is None else checks))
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
        return {**record, DAY: self.table.calendar.day_of(when) if hasattr(when, "tzinfo") and when else when}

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
                        applies=check.applies(),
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
        named = {check.accepted.column.lower()} if isinstance(check, Accepted) else set()
    return not check.where and named == {column.lower()}


@dataclass(frozen=True)
class Domain:
    rules: Rules
    pools: dict[str, list[Any]]
    """For each column, the values to try, plainest first. None is among them unless it is ruled out."""
    spares: dict[str, list[Any]]
    """More values, with which to tell keys apart."""
    valid: tuple[Row, ...]
    """Rows that meet the rules, plainest first. Empty if none could be found."""

    @classmethod
    def of(cls, rules: Rules, offered: Mapping[str, Candidates], known: Sequence[Row]) -> "Domain":
        """`offered` have passed `rules.allowed`. `known` are rows that the project's cases give."""
        source = rules.table.source
        required = {*source.key, source.event_time} - set(source.nullable_key)
        for check in guarantees(rules.table):
            required.update(check.not_null if isinstance(check, NotNull) and not check.where else ())
        pools, spares = {}, {}
        for column, values in offered.items():
            spares[column] = list(dict.fromkeys(values.ordinary + values.edges))
            null = [] if column in required else rules.allowed(column, [None])
            pools[column] = list(dict.fromkeys(spares[column][:COMMON] + values.edges[:MOST_EDGES] + null)) or [None]

        plain, chance = {column: pool[0] for column, pool in pools.items()}, Random(0)
        tries = [plain, *({**plain, column: value} for column, pool in pools.items() for value in pool[1:])]
        tries += [{**plain, **{c: value for c, value in row.items() if value is not None}} for row in known]
        for n in range(RANDOM_ROWS):
            tries.append(
                {c: chance.choice(pool) if chance.random() < n / RANDOM_ROWS else pool[0] for c, pool in pools.items()}
            )

        def oddness(row: Row) -> int:
            ranks = (pool.index(row[c]) if row[c] in pool else 1 for c, pool in pools.items())
            return sum(100 + rank for rank in ranks if rank) + 100 * list(row.values()).count(None)

        batches = (tries[n : n + 1000] for n in range(0, len(tries), 1000))
        return cls(rules, pools, spares, tuple(sorted((r for b in batches for r in rules.passing(b)), key=oddness)))

    @property
    def table(self) -> Silver:
        return self.rules.table

    def plainest_with(self, column: str) -> list[Row]:
        """For each value that the column may have, the plainest row that has it."""
        found: dict[object, Row] = {}
        for row in self.valid:
            found.setdefault(row[column], row)
        return list(found.values())[: COMMON + MOST_EDGES + 1]

    def keyed_apart(self, rows: Iterable[Row], sparing: str | None = None) -> list[Row]:
        """The rows, with a new key for each that repeats one. The column `sparing` is left as it is."""
        key = self.table.key
        found: dict[object, Row] = {}
        for n, row in enumerate(rows):
            others = ({**row, c: value} for c in reversed(key) if c != sparing for value in self.spares[c])
            for option in (row, *others):
                if (identity := tuple(option[c] for c in key) or n) not in found:
                    found[identity] = option
                    break
        return list(found.values())
