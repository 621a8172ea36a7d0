"""The gate: stage a table, check it, and only then publish it."""

import time
from contextlib import suppress
from dataclasses import replace

from dq_assets.checks.runner import Judgement, judge
from dq_assets.core import quoting, variables
from dq_assets.core.decisions import Decision, DecisionKind
from dq_assets.core.errors import DqError
from dq_assets.core.results import Status, TableResult
from dq_assets.ingest.landing import Landing
from dq_assets.pipeline import outcomes
from dq_assets.pipeline.bronze import stage_bronze
from dq_assets.pipeline.change import Change
from dq_assets.pipeline.draft import StagedVersion
from dq_assets.pipeline.external_compaction import adopt_compacted_files
from dq_assets.pipeline.model import stage_model
from dq_assets.pipeline.privacy import Privacy
from dq_assets.pipeline.publishing import publish, recover_pending
from dq_assets.pipeline.run import Run
from dq_assets.pipeline.silver import stage_silver
from dq_assets.pipeline.withdrawn import taken_back
from dq_assets.project.tables import Bronze, Model, Silver, Table
from dq_assets.state.decisions import pinned_by
from dq_assets.state.versions import Pending, Version


def build(table: Table, run: Run) -> TableResult:
    """Bring a table up to date if it can be, and record what became of it."""
    with suppress(DqError, OSError):  # The build meets the same fault, and reports it.
        adopt_compacted_files(table.name, run)
    if rollback := pinned_by(run.state.decisions.about(table.name)):
        if isinstance(table, Bronze) and table.source.files:  # Files may be tidied away in the meantime.
            Landing.of(table, run.project.folder).take_in(run.state, run.project.warehouse, run.now)
        result = outcomes.pinned(run.served(table.name), rollback)
    else:
        result = _catch_up(table, run)
    if not result.status.ok and not result.suspect:
        result = outcomes.still_serving(result, taken_back(run.served(table.name), run.project, run.state))
    if result.status is not Status.PUBLISHED:  # A publish records its result along with its version.
        run.state.results.add(run.recorded(result))
    run.results[table.name] = result = outcomes.for_the_whole_run(result)
    run.listener.finished(result)
    return result


def _catch_up(table: Table, run: Run) -> TableResult:
    """What has been taken back must leave the table whether or not anything new can come in."""
    correction = Change.to_corrections(table, run)
    corrected = _attempt(correction) if correction and correction.goes_first else None
    result = outcomes.skipped(table, run) or _attempt(Change.to_latest(table, run))
    if correction and not corrected and not result.status.ok:
        corrected = _attempt(correction)
    return outcomes.after_correction(result, corrected) if corrected else result


def _attempt(change: Change) -> TableResult:
    run, name, privacy = change.run, change.table.name, Privacy(change.table, change.run)
    try:
        with run.engine.scratch(), quoting.in_force(privacy.quoting()):
            result = _through_the_gate(change, privacy)
    except (DqError, OSError) as error:
        recover_pending(run.project, run.state)
        run.versions.pop(name, None)
        if run.served(name).number != change.served.number:  # The error came after the commit.
            result = run.state.results.latest()[name].result
        else:
            result = outcomes.failed(change.served, privacy.quoting().error(variables.hide(str(error))))
    served = run.served(name).snapshots
    change.stage.discard(but=served.rows.files)
    change.quarantine.discard(but=served.quarantined.files if served.quarantined else ())
    return result


def _through_the_gate(change: Change, privacy: Privacy) -> TableResult:
    change.set_clock()
    draft = _stage(change)
    privacy.columns = draft.snapshots.rows.columns
    judgement = _check(change, draft)
    judgement.results += outcomes.of_storage(change, judgement.results)
    if refusal := outcomes.refused(change, draft, judgement.results):
        return refusal
    return _accept(change, draft, judgement)


def _stage(change: Change) -> StagedVersion:
    match table := change.table:
        case Bronze():
            return stage_bronze(table, change)
        case Silver():
            return stage_silver(table, change)
        case Model():
            return stage_model(table, change)
    raise TypeError(table)


def _check(change: Change, draft: StagedVersion) -> Judgement:
    change.working("checking")
    started, before = time.perf_counter(), change.served.provenance
    judgement = judge(
        change.table.checks, draft.context, before.checks, before.memory, change.decisions, draft.correction
    )
    change.run.check_seconds += time.perf_counter() - started
    return judgement


def _accept(change: Change, draft: StagedVersion, judgement: Judgement) -> TableResult:
    """Publish the draft or, if its rows are those being served, only note what they now account for."""
    run, served, name = change.run, change.served, change.table.name
    provenance = replace(draft.provenance, checks=judgement.fingerprints, memory=judgement.memory)
    history = None
    if judgement.history:
        history = Decision(DecisionKind.FIRST_LOAD, name, "dq", run.now, "history", accepted=tuple(judgement.history))
    if not draft.new:
        if provenance != served.provenance or history:
            with run.state.db.transaction():
                run.state.versions.rebase(name, served.number, provenance)
                if history:
                    run.state.decisions.add(history)
        run.versions[name] = replace(served, provenance=provenance)
        return outcomes.of(run.versions[name], Status.UNCHANGED, judgement.results)

    change.working("publishing")
    changed_in = draft.snapshots.changed_in | dict.fromkeys(draft.changed, served.number + 1)
    version = Version(
        name, served.number + 1, replace(draft.snapshots, changed_in=changed_in), provenance, draft.correction
    )
    result = outcomes.of(version, Status.PUBLISHED, judgement.results)
    result = replace(result, days_written=draft.days_written, corrected=change.only_correct)
    run.versions[name] = publish(run.project, run.state, served, version, Pending(run.recorded(result), history))
    return replace(result, version=run.versions[name].number)
