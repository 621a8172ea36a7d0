"""An order's lines must not be served without the order, so dbt's tables that are connected go together."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from dq_assets.core.names import TableName
from dq_assets.core.results import Status, TableResult
from dq_assets.pipeline import outcomes
from dq_assets.pipeline.run_context import Run
from dq_assets.project.dbt_tables import DbtTable

Results = dict[TableName, TableResult]


def with_their_groups(tables: Sequence[DbtTable], run: Run, judged: Mapping[TableName, TableResult]) -> Results:
    """From what each table's own checks said, to what becomes of it."""
    results = {
        table.name: _gated(judged[table.name], run) if table.is_gated else judged[table.name] for table in tables
    }
    for group in _groups([table for table in tables if table.is_gated]):
        stopped = [results[table.name] for table in group if not results[table.name].status.ok]
        if stopped and not _causes(stopped):
            name = stopped[0].table
            results[name] = outcomes.failed(
                run.served(name), "dbt skipped it or its tests, and no other table says why"
            )
            stopped = [results[name]]
        for table in group if stopped else ():
            if (own := results[table.name]).status in (Status.PUBLISHED, Status.SKIPPED):
                results[table.name] = replace(skipped(table.name, run, stopped), checks=own.checks)
    return results


def skipped(table: TableName, run: Run, stopped: Iterable[TableResult]) -> TableResult:
    """`stopped` are what it waits for, some of which may only be waiting in turn."""
    causes = _causes(stopped)
    message = f"it waits for {', '.join(causes)}" if causes else ""
    return replace(outcomes.of(run.served(table), Status.SKIPPED), message=message, causes=causes)


def _causes(stopped: Iterable[TableResult]) -> tuple[TableName, ...]:
    each = (result.causes if result.status is Status.SKIPPED else [result.table] for result in stopped)
    return tuple(dict.fromkeys(cause for causes in each for cause in causes))


def _groups(tables: Sequence[DbtTable]) -> list[list[DbtTable]]:
    """Lineage connects two tables, and so does a check or a test that reads both."""
    names = {table.node.id: table.name for table in tables}
    group_of = {table.name: {table.name} for table in tables}
    for table in tables:
        tested_with = (names[id_] for test in table.node.tests for id_ in test.reads if id_ in names)
        joined = set[TableName]().union(
            *(group_of.get(name, ()) for name in (table.name, *table.depends_on, *tested_with))
        )
        group_of |= dict.fromkeys(joined, joined)
    groups: dict[TableName, list[DbtTable]] = {}
    for table in tables:
        groups.setdefault(min(group_of[table.name]), []).append(table)
    return list(groups.values())


def _gated(result: TableResult, run: Run) -> TableResult:
    """What a watched table would be called, as a gated one is."""
    if result.status is Status.HEALTHY:
        return replace(result, status=Status.PUBLISHED)
    if result.status in (Status.FAILING, Status.WAITING):
        status = Status.HELD if result.status is Status.FAILING else Status.WAITING
        return outcomes.of(run.served(result.table), status, result.checks)
    return result
