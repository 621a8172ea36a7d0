"""Whether checks give in a database the verdicts that they give in DuckDB, on rows made to tell dialects apart."""

import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo

from dq_assets.checks.base import Check
from dq_assets.checks.context import CheckContext, Upstream
from dq_assets.checks.kinds.unique import Unique
from dq_assets.checks.runner import BROKEN, fingerprint_of, run_checks
from dq_assets.core.calendar import Calendar
from dq_assets.core.errors import QueryError
from dq_assets.core.names import DAY, TableName
from dq_assets.core.results import CheckResult, Outcome
from dq_assets.core.sql import Sql, join, literal, name, sql
from dq_assets.core.watermarks import Watermarks
from dq_assets.engines.databases.columns import DatabaseColumn
from dq_assets.engines.databases.runner import DatabaseRunner
from dq_assets.engines.duck import DuckDBEngine
from dq_assets.engines.types import TIMESTAMP
from dq_assets.relations.base import QueryRelation, Relation
from dq_assets.relations.database import DatabaseRelation
from dq_assets.table_kinds.watched.tables import MeasuredSettings

LAST_DAY = date(2025, 3, 24)
"""The days before it include those on which North America's clocks change."""
NOW = datetime(2025, 3, 25, 12, tzinfo=UTC)
DAYS, ROWS_A_DAY = 23, 24
TABLE, TARGET = TableName("watched.sales"), TableName("watched.shelf")
COLUMNS = {
    "id": DatabaseColumn("VARCHAR", "text"),
    "sold": DatabaseColumn(TIMESTAMP, "timestamp", zoned=True),
    "channel": DatabaseColumn("VARCHAR", "text"),
    "sku": DatabaseColumn("VARCHAR", "text"),
    "units": DatabaseColumn("BIGINT", "bigint"),
    "net": DatabaseColumn("DECIMAL(12,2)", "decimal"),
    "weight": DatabaseColumn("DOUBLE", "double"),
}
CHECKS = [
    {"name": "not_null", "not_null": ["sku", "weight"]},
    {"name": "accepted", "accepted": {"column": "channel", "values": ["web", "it's a 100% \\ store"]}},
    {"name": "accepted_number", "accepted": {"column": "units", "values": ["1", "2", "3"]}},
    {"name": "rule", "rule": "net / units > 0 and weight > 0", "where": "channel = 'web'"},
    {"name": "rule_on_the_clock", "rule": "sold <= now()"},
    {"name": "references", "references": {"columns": ["sku"], "table": TARGET}},
    {
        "name": "plausible",
        "plausible": {"metric": "sum(net) / sum(units)", "by": ["channel"], "within": "50%", "weeks": 2},
    },
    {"name": "share", "share": {"metric": "count(*)", "by": ["channel"], "max_move": 15}},
    {"name": "reconcile", "reconcile": {"with": TARGET, "by": ["channel"], "measure": "net"}},
    {"name": "sql", "sql": f"select id from {TABLE} where net > 1000"},
]

Row = dict[str, Any]
Fault = Callable[[list[Row]], list[Row]]
"""Of the last day's rows."""


def _first(**changes: object) -> Fault:
    return lambda rows: [rows[0] | changes, *rows[1:]]


FAULTS: dict[str, Fault] = {
    "none": lambda rows: rows,
    "keys that differ only in case or padding": lambda rows: [
        row | {"id": key} for row, key in zip(rows, ["a", "A", "a ", "á", *map(str, range(len(rows)))], strict=False)
    ],
    "a key repeated": lambda rows: [*rows, rows[0]],
    "an old key again": _first(id="0-0"),
    "NULLs": _first(id=None, sku=None, net=None, weight=None),
    "another case or padding": lambda rows: [rows[0] | {"channel": "WEB"}, rows[1] | {"sku": "s1 "}, *rows[2:]],
    "division by zero": _first(units=0),
    "a time in the future": _first(sold=NOW + timedelta(minutes=1)),
    "a channel lost": lambda rows: [row for row in rows if row["channel"] != "web"],
    "cents": lambda rows: [row | {"net": row["net"] * 100} for row in rows],
    "no rows": lambda rows: [],
    "NaN": _first(weight=float("nan")),
}

Place = Callable[[Sequence[Row]], str]
"""Puts rows where a database can read them, and gives what follows `from`."""


@dataclass(frozen=True)
class Compared:
    fault: str
    check: str
    expected: Outcome
    difference: str = ""


def compare(runner: DatabaseRunner, place: Place | None = None) -> Iterator[Compared]:
    """With no `place`, the rows are written into each query, so a role that can only read will do."""
    place = place or _in_the_query(runner)
    settings = MeasuredSettings.model_validate(
        {"key": ["id"], "event_time": "sold", "volume": {"by": ["channel"], "min_rows": 5}, "checks": CHECKS}
    )
    checks = [check for check in settings.all_checks() if check.kind not in ("schema", "loss", "freshness")]
    # DuckDB judges keys as it does for a table of dq's own.
    in_duckdb = [Unique(key=settings.key) if isinstance(check, Unique) else check for check in checks]
    history, last = _rows(runner.zone)
    with closing(DuckDBEngine(runner.zone.key)) as duck:
        duck.set_clock(NOW)
        ours, theirs = (
            _in_duckdb(duck, history + last),
            DatabaseRelation(runner, place(history + last), COLUMNS, "sold"),
        )
        for fault, spoil in FAULTS.items():
            if fault == "NaN" and not runner.dialect.has_nan:
                continue
            rows = history + spoil(last)
            expected = _results(in_duckdb, _in_duckdb(duck, rows), ours, runner.zone)
            there = DatabaseRelation(runner, place(rows), COLUMNS, "sold")
            try:
                with runner.scratch():
                    found = _results(checks, there, theirs, runner.zone)
            except QueryError as error:
                yield Compared(fault, "days", Outcome.PASS, str(error))
                continue
            for check, result in expected.items():
                yield Compared(fault, check, result.outcome, _difference(result, found[check]))


def _rows(zone: ZoneInfo) -> tuple[list[Row], list[Row]]:
    draw, rows = random.Random(1), list[Row]()
    for n in range(DAYS * ROWS_A_DAY):
        day, hour = divmod(n, ROWS_A_DAY)
        at = datetime.combine(LAST_DAY - timedelta(DAYS - 1 - day), time(hour, 59 * (hour % 2)), zone)
        units = draw.randint(1, 3)
        values = [f"{day}-{hour}", at.astimezone(UTC), "web" if hour % 2 == 0 else "it's a 100% \\ store"]
        values += [f"s{hour % 4}", units, Decimal(units * draw.randint(1800, 2200)) / 100, draw.randint(4, 8) / 4]
        rows.append(dict(zip(COLUMNS, values, strict=True)))
    return rows[:-ROWS_A_DAY], rows[-ROWS_A_DAY:]


def _in_duckdb(duck: DuckDBEngine, rows: Sequence[Row]) -> Relation:
    typed = join(sql("cast({c} as {t}) as {c}", c=name(column), t=Sql(kind.type)) for column, kind in COLUMNS.items())
    values = join(sql("({v})", v=join(row.values())) for row in rows)
    query = "(select {typed}, cast(sold as date) as {day} from (values {values}) as t({columns}))"
    table = duck.materialize(sql(query, typed=typed, day=name(DAY), values=values, columns=join(map(name, COLUMNS))))
    return QueryRelation(duck, table, DAY)


def _in_the_query(runner: DatabaseRunner) -> Place:
    def written(value: object, column: DatabaseColumn) -> Sql:
        if isinstance(value, datetime):
            return runner.translator.native(runner.dialect.time(value))
        return literal(value) if isinstance(value, str | int) else sql("cast({v} as {t})", v=value, t=Sql(column.type))

    @cache
    def part(rows: tuple[tuple[object, ...], ...]) -> str:
        values = join(sql("({v})", v=join(map(written, row, COLUMNS.values()))) for row in rows)
        return runner.translator.query(
            sql("select * from (values {v}) as t({c})", v=values, c=join(map(name, COLUMNS)))
        )

    def place(rows: Sequence[Row]) -> str:
        cells, history = tuple(tuple(row.values()) for row in rows), (DAYS - 1) * ROWS_A_DAY
        return f"({' union all '.join(part(some) for some in (cells[:history], cells[history:]) if some)})"

    return place


def _results(checks: Sequence[Check], rows: Relation, target: Relation, zone: ZoneInfo) -> Mapping[str, CheckResult]:
    """As on a night after one that passed, so that nothing is excused as history."""
    watermarks = Watermarks(LAST_DAY, LAST_DAY, LAST_DAY)
    context = CheckContext(
        TABLE,
        rows.engine,
        NOW,
        Calendar(zone),
        rows,
        days=frozenset({None, *(LAST_DAY + timedelta(n) for n in range(-DAYS + 2, 3))}),
        watermarks=watermarks,
        others={TARGET: Upstream(target, watermarks)},
        key=("id",),
    )
    judged_by = {check.name: fingerprint_of(check) for check in checks}
    return {result.check: result for result in run_checks(checks, context, judged_by, {}, []).results}


def _difference(expected: CheckResult, found: CheckResult) -> str:
    def verdict(result: CheckResult) -> object:
        places = sorted((str(f.day), f.segment, f.outcome) for f in result.findings)
        value = result.numbers.value
        return result.outcome, places, result.passed_records, result.failed_records, value and f"{value:.4g}"

    if found.remedy != BROKEN and verdict(expected) == verdict(found):
        return ""
    return f"DuckDB gives {expected.outcome} ({expected.message}), and it gives {found.outcome} ({found.message})"
