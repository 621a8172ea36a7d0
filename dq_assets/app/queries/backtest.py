"""Replay a project's history through its statistical checks, as they are set now."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from dq_assets.checks.backtest import Backtest
from dq_assets.checks.base import Check, Declared
from dq_assets.checks.context import CheckContext, CheckPast, SourceContext, Upstream
from dq_assets.core import quoting
from dq_assets.core.decisions import new_normals
from dq_assets.core.errors import DqError, QueryError
from dq_assets.core.names import TableName
from dq_assets.pipeline.build_table import build_table
from dq_assets.pipeline.connections import open_engine, read_state
from dq_assets.pipeline.gate.target import target_of
from dq_assets.pipeline.privacy import Privacy
from dq_assets.pipeline.run_context import Run
from dq_assets.project.project import Project
from dq_assets.project.tables import Table
from dq_assets.state.store import State


def backtest(project: Project, now: datetime | None = None, only: Collection[TableName] = ()) -> list[Backtest]:
    """Reads the versions being served. A table that has none is built aside, since its band may be what holds it."""
    moment = now or datetime.now(UTC)
    watched = [table for table in project.tables.values() if table.name.traits.changes_unseen]
    whole, project = project, project.offline
    tables = [table for table in project.tables.values() if (not only or table.name in only) and _statistical(table)]
    with ExitStack() as stack:
        engine = stack.enter_context(open_engine(project, scratch=True))
        runs: dict[TableName, Run] = {}
        if project.warehouse.private.exists():
            served = Run("backtest", project, stack.enter_context(read_state(project)), engine, lambda: moment)
            runs = {table.name: served for table in tables if served.served(table.name).number}
        if unbuilt := [table.name for table in tables if table.name not in runs]:
            folder = Path(stack.enter_context(TemporaryDirectory(prefix="dq-backtest-")))
            aside = replace(
                project, settings=project.settings.model_copy(update={"storage": str(folder), "state": None})
            )
            state = stack.enter_context(closing(State.in_folder(aside.warehouse.private)))
            run = Run("backtest", aside, state, engine, lambda: moment)
            for name in project.upstream(unbuilt):
                build_table(_without_history_or_clock(project.tables[name]), run)
            runs |= dict.fromkeys(unbuilt, run)
        replays: list[Backtest] = []
        for table in tables:
            with quoting.in_force(Privacy(table, runs[table.name]).quoting()):
                replays += _replays(table, runs[table.name])
        if watched := [table for table in watched if not only or table.name in only]:
            live = Run("backtest", whole, stack.enter_context(read_state(whole)), engine, lambda: moment)
            stack.enter_context(closing(live.databases))
            replays += [replay for table in watched for replay in _replays_in_place(table, live)]
        return replays


def _replays_in_place(table: Table, run: Run) -> list[Backtest]:
    checks = [check for check in _statistical(table) if table.day_column or isinstance(check, Declared)]
    privacy = Privacy(table, run).quoting()
    try:
        with run.databases.runner(table.connection).scratch(), quoting.in_force(privacy):
            context = target_of(table.name).measured_again(table, run)
            assert context
            replays = (check.backtest(replace(context, days=frozenset(context.rows.counts))) for check in checks)
            return list(filter(None, replays))
    except DqError as error:
        return [Backtest(table.name, check.name, problem=privacy.error(str(error))) for check in checks[:1]]


def _statistical(table: Table) -> Sequence[Check]:
    return [check for check in table.checks if check.has_baseline]


def _without_history_or_clock(table: Table) -> Table:
    def stays(check: Check) -> bool:
        return not check.about_history and not check.about_the_clock

    return replace(table, checks=tuple(filter(stays, table.checks)))


def _replays(table: Table, run: Run) -> Iterator[Backtest]:
    version = run.served(table.name)
    rows, quarantined = version.snapshots.rows, version.snapshots.quarantined
    loads = run.served(table.inputs[0]).provenance.bronze.loads if table.takes_in_deliveries else ()
    context = CheckContext(
        table.name,
        run.engine,
        run.now,
        table.calendar,
        run.relation(table.name, rows),
        run.relation(table.name.in_layer("quarantine"), quarantined) if quarantined else None,
        watermarks=version.provenance.watermarks,
        source=SourceContext(loads, loads[-1:] if table.is_latest_snapshot else loads),
        others={name: _upstream(name, run) for name in table.inputs},
        key=table.key,
    )
    context = replace(context, days=frozenset(context.rows.counts))
    normals = new_normals(run.state.decisions.about(table.name))
    for check in _statistical(table):
        seen = replace(context, past=CheckPast(new_normals=tuple(n for n in normals if n.check == check.name)))
        if not version.number:
            result = run.results[table.name]
            cause = run.results[result.causes[0]] if result.causes else result
            yield Backtest(table.name, check.name, problem=f"{cause.table} could not be built: {cause.message}")
            continue
        try:
            if replayed := check.backtest(seen):
                yield replayed
        except QueryError as error:
            yield Backtest(
                table.name, check.name, problem=f"the check could not run: {quoting.current().error(str(error))}"
            )


def _upstream(name: TableName, run: Run) -> Upstream:
    version = run.served(name)
    return Upstream(run.relation(name, version.snapshots.rows), version.provenance.watermarks)
