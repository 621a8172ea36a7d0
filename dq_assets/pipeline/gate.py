"""The gate, which is write-audit-publish: `prepare` stages tables and checks them, and `commit` publishes them.

It takes a `publish_together` group as one, and any other table alone. No reader sees anything until the commit.
"""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date

from dq_assets.checks.kinds.closed import with_closing
from dq_assets.checks.runner import Audit, run_checks
from dq_assets.core import quoting
from dq_assets.core.decisions import Decision, DecisionKind
from dq_assets.core.errors import Damaged, DqError
from dq_assets.core.names import DELIVERY, TableName
from dq_assets.core.results import Status, TableResult
from dq_assets.pipeline import outcomes
from dq_assets.pipeline.builders import stage
from dq_assets.pipeline.builders.build import Build, Staging
from dq_assets.pipeline.builders.staged import StagedVersion
from dq_assets.pipeline.day_record import days_brought, with_its_days
from dq_assets.pipeline.intake import take_in
from dq_assets.pipeline.lasting_damage import copies_damaged_rows, require_sound_inputs
from dq_assets.pipeline.planning.plan import Correction
from dq_assets.pipeline.planning.planner import plan_for
from dq_assets.pipeline.privacy import Privacy
from dq_assets.pipeline.publishing import Publication, missing_files, publish_all, recover_pending
from dq_assets.pipeline.run_context import Run
from dq_assets.project.tables import Table
from dq_assets.state.versions import Pending, Version

Corrections = Mapping[TableName, Correction]
_UNTRIED = Status.SKIPPED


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


@dataclass(frozen=True)
class _Draft:
    build: Build
    staged: StagedVersion
    privacy: Privacy


def prepare(tables: Sequence[Table], run: Run, corrections: Corrections | None = None) -> list[Prepared]:
    """All are staged before any is checked, so that their checks can compare them."""
    prepared = {
        table.name: Prepared(run, served, Staging(table.name, run), Privacy(table, run), outcomes.of(served, _UNTRIED))
        for table in tables
        for served in [run.served(table.name)]
    }
    drafts: list[_Draft] = []
    try:
        with run.engine.scratch(), run.supposing() as record:
            for table in tables:
                one = prepared[table.name]
                correction = corrections and corrections[table.name].following(record.supposed)
                drafts.append(_write(table, one, correction or None))
                if table.together:
                    record.suppose(next_version(one.served, drafts[-1].staged))
            for draft in drafts:
                table = draft.build.plan.table
                if all(prepared[name].version for name in table.inputs if name in prepared):
                    prepared[table.name] = _judge(draft, prepared[table.name], drafts)
    except (DqError, OSError, OverflowError) as error:  # The last is from counting on from a day such as 9999-12-31.
        one = prepared[table.name]
        prepared[table.name] = replace(one, result=_failure(one, error), version=None)
    return _all_or_none(list(prepared.values()))


def commit(group: Sequence[Prepared]) -> list[TableResult]:
    """Publishes them if they passed, and in any case deletes the staged files that are not served."""
    run = group[0].run
    try:
        results = _serve(group) if group[0].version else [one.result for one in group]
    except (DqError, OSError) as error:
        recover_pending(run.project, run.state)
        for one in group:
            run.record.versions.pop(one.served.table, None)
        if run.served(group[0].served.table).number != group[0].served.number:
            results = [run.state.results.latest()[one.served.table].result for one in group]
        else:
            failure = _failure(group[0], error)
            results = [failure, *(outcomes.held_with(one.served, [failure]) for one in group[1:])]
    for one in group:
        one.staging.discard(but=run.served(one.served.table).snapshots)
    return results


def next_version(served: Version, staged: StagedVersion) -> Version:
    """If the staged rows are those being served, only what they account for moves on."""
    if not staged.is_new:
        return replace(served, provenance=staged.provenance)
    number = served.number + 1
    changed_in = staged.snapshots.changed_in | dict.fromkeys(staged.changed, number)
    snapshots = replace(staged.snapshots, changed_in=changed_in)
    return Version(served.table, number, snapshots, staged.provenance, correction=staged.is_correction)


def _write(table: Table, prepared: Prepared, correction: Correction | None) -> _Draft:
    run, privacy = prepared.run, prepared.privacy
    with quoting.in_force(privacy.quoting()):
        present = None if correction else take_in(table, run)
        files_lost = run.repair_of(table.name).files_damaged or missing_files(run.project.warehouse, prepared.served)
        plan = plan_for(table, run.record, run.now, run.request_for(table.name), correction, bool(files_lost))
        staged = stage(plan, build := Build(plan, run, prepared.staging, present))
        if staged.is_new:
            require_sound_inputs(plan, run)
        if staged.is_new and not files_lost and copies_damaged_rows(plan, staged.snapshots, run):
            prepared.staging.discard(but=prepared.served.snapshots)
            plan = plan_for(table, run.record, run.now, run.request_for(table.name), correction, files_lost=True)
            staged = stage(plan, build := Build(plan, run, prepared.staging, present))
    privacy.columns = staged.snapshots.rows.columns
    return _Draft(build, staged, privacy)


def _judge(draft: _Draft, prepared: Prepared, group: Sequence[_Draft]) -> Prepared:
    plan, staged, run = draft.build.plan, draft.staged, prepared.run
    audit = _audit(draft)
    if refusal := outcomes.refused(plan, any(one.staged.is_new for one in group), audit.results):
        return replace(prepared, result=replace(refusal, held_days=_days_kept_back(staged, plan.served)))
    provenance = replace(staged.provenance, checks=audit.fingerprints, memory=audit.memory)
    version = next_version(plan.served, replace(staged, provenance=provenance))
    inputs = [plan.inputs[name] for name in plan.table.inputs]
    checks = with_closing(plan.table.checks, plan.decisions)
    version = with_its_days(version, plan.served, plan.table, checks, audit.days, inputs)
    result = outcomes.of(version, Status.PUBLISHED if staged.is_new else Status.UNCHANGED, audit.results)
    if staged.is_new:
        result = replace(result, days_written=staged.days_written, corrected=plan.correction is not None)
    history = None
    if audit.history:
        history = Decision(
            DecisionKind.FIRST_LOAD, version.table, "dq", run.now, "history", accepted=tuple(audit.history)
        )
    return replace(prepared, result=result, version=version, history=history)


def _days_kept_back(staged: StagedVersion, served: Version) -> frozenset[date]:
    rows = staged.snapshots.rows
    if rows.sliced_by == DELIVERY:
        return days_brought(staged.context.loads, served)
    return frozenset(date.fromisoformat(day) for day in staged.changed & rows.slices.keys() if day)


def _audit(draft: _Draft) -> Audit:
    build, staged = draft.build, draft.staged
    build.working("checking")
    build.set_clock()
    plan, before, started = build.plan, build.plan.served.provenance, time.perf_counter()
    with quoting.in_force(draft.privacy.quoting()):
        audit = run_checks(
            with_closing(plan.table.checks, plan.decisions),
            build.beside_its_group(staged.context),
            judged_by=before.checks,
            memory=before.memory,
            decisions=plan.decisions,
            correction=staged.is_correction,
            standing_hold=lambda: build.run.state.history.standing_hold(plan.table.name),
        )
    build.run.check_seconds += time.perf_counter() - started
    audit.results += outcomes.of_storage(plan, audit.results)
    return audit


def _all_or_none(group: list[Prepared]) -> list[Prepared]:
    """If one is refused, so are all. If one has new rows, each gets a version, so that they can go back as one."""
    if len(group) == 1:
        return group
    passed = [one.version for one in group if one.version]
    if len(passed) < len(group):
        refused = [one.result for one in group if not one.version and one.result.status is not _UNTRIED]
        return [
            one
            if one.result in refused
            else replace(one, result=outcomes.held_with(one.served, refused, one.result.checks), version=None)
            for one in group
        ]
    changed = [one for one in group if one.result.status is Status.PUBLISHED]
    numbers = {one.served.table: one.served.number + bool(changed) for one in group}
    in_step = []
    for one, version in zip(group, passed, strict=True):
        version, result = in_step_with(version, numbers), one.result
        if changed and result.status is not Status.PUBLISHED:
            version = replace(version, correction=all(c.version and c.version.correction for c in changed))
            result = replace(result, status=Status.PUBLISHED, corrected=changed[0].result.corrected)
        in_step.append(replace(one, version=version, result=result))
    return in_step


def in_step_with(version: Version, numbers: Mapping[TableName, int]) -> Version:
    """With its number among these, and the others' noted as those that it is served beside."""
    others = {table: number for table, number in numbers.items() if table != version.table}
    provenance = replace(version.provenance, inputs=version.provenance.inputs | others)
    return replace(version, number=numbers[version.table], provenance=provenance)


def _serve(group: Sequence[Prepared]) -> list[TableResult]:
    run, passed = group[0].run, [(one, one.version) for one in group if one.version]
    versions = {version.table: version for _, version in passed}
    if group[0].result.status is Status.PUBLISHED:
        run.listener.working(group[0].served.table, "publishing", 0, 0)
        numbers = {one.served.table: one.served.number for one in group if one.served.number}
        # A group that is new to dq.yaml must be able to go back, too.
        outgoing = [one.served for one in group if one.served.number]
        _rebase(run, [(in_step_with(old, numbers | old.provenance.inputs), old, None) for old in outgoing])
        publications = [Publication(one.served, v, Pending(run.recorded(one.result), one.history)) for one, v in passed]
        versions = publish_all(run.project, run.state, publications, over_newer=run.request.full_refresh)
    else:
        _rebase(run, [(version, one.served, one.history) for one, version in passed])
    run.record.versions.update(versions)
    return [replace(one.result, version=versions[one.served.table].number) for one in group]


def _rebase(run: Run, moves: Sequence[tuple[Version, Version, Decision | None]]) -> None:
    moves = [(new, old, history) for new, old, history in moves if history or new.provenance != old.provenance]
    if moves:
        with run.state.transaction():
            for version, _, history in moves:
                run.state.versions.rebase(version.table, version.number, version.provenance)
                if history:
                    run.state.decisions.add(history)


def _failure(prepared: Prepared, error: Exception) -> TableResult:
    if isinstance(error, Damaged):
        return outcomes.damaged(prepared.served, prepared.privacy.told(error), error.remedy)
    return outcomes.failed(prepared.served, prepared.privacy.told(error))
