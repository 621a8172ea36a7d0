"""Judge a watched table. dq cannot hold it, so all that is kept back is the baseline that later looks compare with."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from zoneinfo import ZoneInfo

from dq_assets.checks.base import Check
from dq_assets.checks.context import CheckContext, Report, Upstream
from dq_assets.checks.runner import BROKEN, Audit, run_checks
from dq_assets.core import quoting
from dq_assets.core.decisions import Decision, DecisionKind
from dq_assets.core.errors import DqError, QueryError, Unreachable
from dq_assets.core.names import TableName
from dq_assets.core.results import CheckResult, Outcome, Status, TableResult
from dq_assets.engines.databases.settings import split_name
from dq_assets.pipeline import outcomes
from dq_assets.pipeline.day_record import with_its_days
from dq_assets.pipeline.privacy import Privacy
from dq_assets.pipeline.run_context import Run
from dq_assets.pipeline.watching import reach
from dq_assets.pipeline.watching.look import Look
from dq_assets.project.watched import Watched
from dq_assets.relations.database import DatabaseRelation
from dq_assets.state.versions import Provenance, Snapshots, Version
from dq_assets.storage.snapshot import Snapshot

CAUSES = {"loss": ("freshness", "volume", "profile"), "unique": ("volume", "profile"), "schema": ("profile",)}
"""When the first of these blocks, its incident covers those. A TRUNCATE fails four checks, and is one fault."""


@dataclass(frozen=True)
class Judgement:
    result: TableResult
    version: Version | None = None
    """What to remember, if it passed."""
    history: Decision | None = None

    def accept(self, run: Run) -> None:
        if self.version:
            with run.state.transaction():
                run.state.versions.replace(self.version)
                if self.history:
                    run.state.decisions.add(self.history)
            run.record.versions[self.version.table] = self.version


def watch(table: Watched, run: Run) -> TableResult:
    judgement = judge(table, run)
    judgement.accept(run)
    return judgement.result


def judge(table: Watched, run: Run, how: Callable[[], Judgement] | None = None) -> Judgement:
    """`how` takes the place of the usual look and checks."""
    served, privacy = run.served(table.name), Privacy(table, run)
    if told_of := run.databases.given_up(table.connection):
        return Judgement(outcomes.unreachable(served, told_of))
    run.listener.working(table.name, "checking", 0, 0)
    try:
        with run.databases.runner(table.connection).scratch(), quoting.in_force(privacy.quoting()):
            return how() if how else check(look_at(table, run), run, table.checks, {})
    except Unreachable as error:
        return Judgement(outcomes.unreachable(served, run.databases.note(table.connection, table.name, error), error))
    except Misshapen as error:
        return Judgement(outcomes.misshapen(served, str(error)))
    except DqError as error:
        return Judgement(outcomes.failed(served, privacy.told(error)))


class Misshapen(DqError):
    """The table, or its event time, is not there."""


def check(look: Look, run: Run, checks: Sequence[Check], reported: Mapping[str, Report]) -> Judgement:
    table, started = look.table, time.perf_counter()
    context, before = replace(context_of(look, run), reported=reported), _accepted(table, run)
    hold = partial(run.state.history.standing_hold, table.name)
    audit = run_checks(checks, context, before.checks, before.memory, look.decisions, standing_hold=hold)
    run.check_seconds += time.perf_counter() - started
    return _conclude(look, audit, run.served(table.name), run)


def _accepted(table: Watched, run: Run) -> Provenance:
    """Nothing carries over to another table, or to days that are told in another way."""
    provenance = run.served(table.name).provenance
    same_days = provenance.observed and provenance.observed.event_time == table.settings.event_time
    return provenance if provenance.fingerprint == table.fingerprint and same_days else Provenance()


def look_at(table: Watched, run: Run, counts_rows: bool = True, every_day: bool = False) -> Look:
    runner, (schema, name) = run.databases.runner(table.connection), split_name(table.table)
    if not (columns := runner.session.columns(schema, name)):
        raise Misshapen(f"there is no table {table.table} in `{table.connection}`")
    try:
        rows = DatabaseRelation.named(runner, schema, name, columns, table.settings.event_time)
        rows.stored_zone = ZoneInfo(table.stored_zone) if table.stored_zone else rows.stored_zone
    except QueryError as error:
        raise Misshapen(str(error)) from None
    run.databases.relations[table.name] = rows
    before, decisions = _accepted(table, run), run.record.decisions(table.name)
    look = Look(
        table,
        rows,
        run.now,
        before.observed,
        before.watermarks,
        decisions,
        every_day or run.request.full_refresh,
        counts_rows,
    )
    rows.known_counts = look.survey.counts
    return look


def context_of(look: Look, run: Run) -> CheckContext:
    table, last = look.table, run.result_of(look.table.name)
    found_before = (finding for check in (last.checks if last else ()) for finding in check.findings)
    failed_before = {f.day for f in found_before if f.outcome.severity >= Outcome.WARN.severity}
    doubted = run.repair_of(table.name).days
    return CheckContext(
        table.name,
        look.rows.engine,
        run.now,
        table.calendar,
        look.rows,
        days=look.days(failed_before | doubted),
        doubted_days=doubted,
        watermarks=look.standing.watermarks,
        others=_others(table, run),
        key=table.key,
        loads=look.looks,
        active_loads=look.looks[-1:],
        standing=look.standing,
        declared=look.rows.declared,
        observed=look.before,
        unavailable=reach.unavailable(table, run),
    )


def _others(table: Watched, run: Run) -> dict[TableName, Upstream]:
    versions = (run.served(name) for name in table.stored_dependencies)
    stored = {v.table: Upstream(run.relation(v.table, v.snapshots.rows), v.provenance.watermarks) for v in versions}
    return stored | reach.upstreams(table, run)


def _conclude(look: Look, audit: Audit, served: Version, run: Run) -> Judgement:
    checks, watermarks = _with_their_causes(audit.results, look.table.checks), look.standing.watermarks
    if any(check.blocks or check.waits for check in checks):
        status = Status.FAILING if any(check.blocks for check in checks) else Status.WAITING
        return Judgement(
            replace(outcomes.of(served, status, checks), through=watermarks.through, rows=look.rows.row_count)
        )
    observed, before = look.observed, served.provenance
    provenance = Provenance(
        look.table.fingerprint, checks=audit.fingerprints, memory=audit.memory, watermarks=watermarks, observed=observed
    )
    moved = not look.before or look.before.rows_by_day != observed.rows_by_day or before.watermarks != watermarks
    snapshots = Snapshots(Snapshot(look.rows.columns, look.rows.day_column))
    version = Version(served.table, served.number + moved, snapshots, provenance, published_at=run.now)
    version = with_its_days(version, served, look.table, look.table.checks, audit.days)
    history = Decision(DecisionKind.FIRST_LOAD, served.table, "dq", run.now, "history", accepted=tuple(audit.history))
    return Judgement(outcomes.of(version, Status.HEALTHY, checks), version, history if audit.history else None)


def _with_their_causes(results: list[CheckResult], checks: tuple[Check, ...]) -> list[CheckResult]:
    blocking = {result.kind for result in results if result.blocks and result.remedy != BROKEN}

    def explained(result: CheckResult) -> CheckResult:
        if result.remedy == BROKEN and "schema" in blocking:
            return CheckResult(result.check, result.kind, Outcome.SKIP, result.message)
        causes = (kind for kind, effects in CAUSES.items() if kind in blocking and result.kind in effects)
        return replace(result, explained_by=next(causes, "")) if result.findings else result

    order = [check.name for check in checks]
    return sorted(map(explained, results), key=lambda result: order.index(result.check))
