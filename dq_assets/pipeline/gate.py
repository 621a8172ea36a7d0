"""The gate, which is write-audit-publish: `prepare` stages a table and checks it, and `commit` publishes it.

Between the two no reader sees anything, so several tables can be prepared before any is committed.
"""

import time
from dataclasses import dataclass, replace

from dq_assets.checks.runner import Audit, run_checks
from dq_assets.core import quoting
from dq_assets.core.decisions import Decision, DecisionKind
from dq_assets.core.errors import DqError
from dq_assets.core.results import Status, TableResult
from dq_assets.pipeline import outcomes
from dq_assets.pipeline.builders import stage
from dq_assets.pipeline.builders.build import Build, Staging
from dq_assets.pipeline.builders.staged import StagedVersion
from dq_assets.pipeline.intake import take_in
from dq_assets.pipeline.planning.plan import Correction
from dq_assets.pipeline.planning.planner import plan_for
from dq_assets.pipeline.privacy import Privacy
from dq_assets.pipeline.publishing import missing_files, publish, recover_pending
from dq_assets.pipeline.run_context import Run
from dq_assets.project.tables import Table
from dq_assets.state.versions import Pending, Version


@dataclass(frozen=True)
class Prepared:
    run: Run
    served: Version
    staging: Staging
    privacy: Privacy
    result: TableResult
    """What becomes of the table when this is committed."""
    version: Version | None = None
    """What it then serves: a new version, or the same with a new provenance. None if it was refused."""
    history: Decision | None = None
    """What its checks found in history, to be recorded with the version."""


def prepare(table: Table, run: Run, correction: Correction | None = None) -> Prepared:
    served, staging, privacy = run.served(table.name), Staging(table.name, run), Privacy(table, run)
    try:
        with run.engine.scratch(), quoting.in_force(privacy.quoting()):
            present = None if correction else take_in(table, run)
            files_lost = bool(missing_files(run.project.warehouse, served))
            plan = plan_for(table, run.record, run.now, run.request, correction, files_lost)
            return _write_and_audit(Build(plan, run, staging, present), privacy)
    except (DqError, OSError) as error:
        return Prepared(run, served, staging, privacy, _failure(served, error, privacy))


def commit(prepared: Prepared) -> TableResult:
    """Publishes it if it passed, and in any case deletes the staged files that are not served."""
    run, name = prepared.run, prepared.served.table
    try:
        result = _serve(prepared, prepared.version) if prepared.version else prepared.result
    except (DqError, OSError) as error:
        recover_pending(run.project, run.state)
        run.record.versions.pop(name, None)
        committed = run.served(name).number != prepared.served.number
        result = (
            run.state.results.latest()[name].result if committed else _failure(prepared.served, error, prepared.privacy)
        )
    discard(prepared)
    return result


def discard(prepared: Prepared) -> None:
    """In place of `commit`, it leaves the table as it was."""
    prepared.staging.discard(but=prepared.run.served(prepared.served.table).snapshots)


def _write_and_audit(build: Build, privacy: Privacy) -> Prepared:
    plan, run = build.plan, build.run
    staged = stage(plan, build)
    privacy.columns = staged.snapshots.rows.columns
    audit = _audit(build, staged)
    if refusal := outcomes.refused(plan, staged.is_new, audit.results):
        return Prepared(run, plan.served, build.staging, privacy, refusal)

    version = _next_version(plan.served, staged, audit)
    result = outcomes.of(version, Status.PUBLISHED if staged.is_new else Status.UNCHANGED, audit.results)
    if staged.is_new:
        result = replace(result, days_written=staged.days_written, corrected=plan.correction is not None)
    history = None
    if audit.history:
        history = Decision(
            DecisionKind.FIRST_LOAD, version.table, "dq", run.now, "history", accepted=tuple(audit.history)
        )
    return Prepared(run, plan.served, build.staging, privacy, result, version, history)


def _audit(build: Build, staged: StagedVersion) -> Audit:
    build.working("checking")
    plan, before, started = build.plan, build.plan.served.provenance, time.perf_counter()
    audit = run_checks(
        plan.table.checks,
        staged.context,
        judged_by=before.checks,
        memory=before.memory,
        decisions=plan.decisions,
        correction=staged.is_correction,
    )
    build.run.check_seconds += time.perf_counter() - started
    audit.results += outcomes.of_storage(plan, audit.results)
    return audit


def _next_version(served: Version, staged: StagedVersion, audit: Audit) -> Version:
    """If the staged rows are those being served, only what they account for moves on."""
    provenance = replace(staged.provenance, checks=audit.fingerprints, memory=audit.memory)
    if not staged.is_new:
        return replace(served, provenance=provenance)
    number = served.number + 1
    changed_in = staged.snapshots.changed_in | dict.fromkeys(staged.changed, number)
    snapshots = replace(staged.snapshots, changed_in=changed_in)
    return Version(served.table, number, snapshots, provenance, correction=staged.is_correction)


def _serve(prepared: Prepared, version: Version) -> TableResult:
    run, served = prepared.run, prepared.served
    if version.number != served.number:
        run.listener.working(version.table, "publishing", 0, 0)
        pending = Pending(run.recorded(prepared.result), prepared.history)
        version = publish(run.project, run.state, served, version, pending)
    elif version.provenance != served.provenance or prepared.history:
        with run.state.transaction():
            run.state.versions.rebase(version.table, version.number, version.provenance)
            if prepared.history:
                run.state.decisions.add(prepared.history)
    run.record.versions[version.table] = version
    return replace(prepared.result, version=version.number)


def _failure(served: Version, error: Exception, privacy: Privacy) -> TableResult:
    return outcomes.failed(served, privacy.told(error))
