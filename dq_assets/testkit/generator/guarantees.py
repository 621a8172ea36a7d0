"""What a table's checks promise to whoever reads it, tried on rows in memory by the checks themselves."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

from dq_assets.checks.base import Check
from dq_assets.checks.context import CheckContext, Upstream
from dq_assets.checks.kinds.sql import SqlCheck
from dq_assets.checks.row_checks import RowCheck, tagged
from dq_assets.core.names import FAILED_CHECKS, TableName
from dq_assets.core.watermarks import Watermarks
from dq_assets.engines.base import Engine
from dq_assets.project.project import Project
from dq_assets.project.tables import Table
from dq_assets.testkit.rows import Row, Rows


@dataclass(frozen=True)
class Refusal:
    """The gate would hold the table."""

    table: TableName
    why: str
    rows: tuple[Row, ...] = ()
    """Those at fault, as far as that is known."""


def guarantees(table: Table) -> list[Check]:
    """Its declared checks that let no bad row through. One that warns, or tolerates some, promises nothing."""
    return [
        check
        for check in table.screened_by
        if (isinstance(check, RowCheck) and check.quarantines)
        or (isinstance(check, RowCheck) and check.on_fail == "block" and not check.tolerate)
        or (isinstance(check, SqlCheck) and check.on_fail == "block")
    ]


def needs(table: Table) -> set[TableName]:
    """The other tables that decide which rows it may have."""
    return {*table.inputs, *(other for check in guarantees(table) for other in check.tables())} - {table.name}


def context_of(
    project: Project, engine: Engine, table: Table, rows: Rows, others: Mapping[TableName, Rows]
) -> CheckContext:
    contents = rows.contents(engine, table.day_column)
    upstream = {
        other.name: Upstream(others[other.name].contents(engine, other.day_column), Watermarks(), other.key)
        for other in (project.tables[name] for name in table.depends_on if name in others)
    }
    days = frozenset(contents.counts).union(*(other.rows.counts for other in upstream.values())) | {None}
    return CheckContext(table.name, engine, datetime.now(UTC), table.calendar, contents, days=days, others=upstream)


def screen(
    project: Project, engine: Engine, table: Table, rows: Rows, others: Mapping[TableName, Rows]
) -> Rows | Refusal:
    """The rows that stay out of quarantine. A check that names a table which is not among `others` is left out."""
    checks = [check for check in guarantees(table) if others.keys() | {table.name} >= set(check.tables())]
    if rows and (row_checks := [check for check in checks if isinstance(check, RowCheck)]):
        marked = tagged(rows.relation, row_checks, context_of(project, engine, table, rows, others))
        quarantining = {check.name for check in row_checks if check.quarantines}
        kept, broken = [], set[str]()
        at_fault = []
        for record in Rows.fetch(engine, marked, rows.columns | {FAILED_CHECKS: "VARCHAR"}).records:
            failed = set(filter(None, record[FAILED_CHECKS].split(", ")))
            if not failed:
                kept.append({column: record[column] for column in rows.columns})
            elif failed.isdisjoint(quarantining):
                at_fault.append(record)
                broken |= failed
        if at_fault:
            return Refusal(table.name, f"its check {min(broken)} fails", tuple(at_fault))
        rows = rows if len(kept) == len(rows) else rows.having(kept)
    for check in checks:
        if isinstance(check, SqlCheck):
            verdict = check.judge(context_of(project, engine, table, rows, others))
            if verdict.findings:
                return Refusal(table.name, f"its check {check.name} fails", verdict.sample)
    return rows


def keys_of(table: Table, rows: Rows) -> list[tuple[object, ...]]:
    return list(zip(*(rows.values(column) for column in table.key), strict=True))
