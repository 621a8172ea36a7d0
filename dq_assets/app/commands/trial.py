"""What would follow from a decision: the run that carries it out is made on a scratch copy, and nobody is told."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from datetime import UTC, datetime

from dq_assets.app.commands.rollback import roll_back_in
from dq_assets.core.decisions import Decision, Rollback, pinned_by
from dq_assets.core.names import TableName
from dq_assets.core.results import Status, TableResult
from dq_assets.maintenance.rename import follow_renames
from dq_assets.pipeline.build_table import build_table
from dq_assets.pipeline.connections import existing_state
from dq_assets.project.project import Project
from dq_assets.testkit.scratch import open_scratch


@dataclass(frozen=True)
class Trial:
    results: tuple[TableResult, ...]
    """Of the tables that the decision reaches, and of whatever else they would wait for."""
    untried: tuple[TableName, ...]
    """Those that it reaches, and that dq does not build itself."""

    def having(self, *statuses: str) -> list[TableResult]:
        return [result for result in self.results if result.status in map(Status, statuses)]


def try_out(project: Project, decisions: Sequence[Decision], now: datetime | None) -> Trial:
    """Files that have landed are read, as the next run would read them. No database is pulled from."""
    reached = project.downstream(decision.table for decision in decisions)
    needed = project.upstream(reached)
    with open_scratch(project) as scratch, ExitStack() as connections:
        with existing_state(project) as real:
            state = scratch.copy_of(real)
            latest = (real or state).results.latest()
            rollbacks = [pinned for table in needed if (pinned := pinned_by((real or state).decisions.about(table)))]
        tables = (table.sealed(but_for_files=True) for table in project.tables.values())
        copy = scratch.project(project, tables, project.folder)
        follow_renames(copy, state)
        run = scratch.run(copy, state, now or datetime.now(UTC))
        connections.enter_context(closing(run.databases))
        run.results.update({table: recorded.result for table, recorded in latest.items()})
        for rollback in rollbacks:
            state.decisions.add(rollback)
        tried = [table for table in needed if table.is_stored]
        if decisions[0].kind == Rollback.kind:
            results = roll_back_in(run, decisions, [table for table in reached if table in tried])
        else:
            for decision in decisions:
                state.decisions.add(decision)
            results = [build_table(copy.tables[table], run) for table in tried]
    shown = [result for result in results if result.table in reached or not result.status.ok]
    return Trial(tuple(shown), tuple(table for table in reached if table not in tried))
