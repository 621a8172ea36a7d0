"""Rows that a rejection or a rollback has taken back: which tables still have them, and are due to drop them."""

from collections import defaultdict
from collections.abc import Sequence

from dq_assets.core.decisions import Decision, Rejection, Rollback, of_kind, pinned_by, rejected
from dq_assets.core.names import TableName
from dq_assets.pipeline.planning.plan import BuildPlan, Correction
from dq_assets.pipeline.planning.planner import kind_of_plan
from dq_assets.pipeline.planning.record import Record
from dq_assets.project.project import Project
from dq_assets.project.tables import Table, history_of
from dq_assets.state.store import State
from dq_assets.state.versions import Version


def correction_due(table: Table, record: Record) -> Correction | None:
    """Even a table that cannot move on must stop serving what has been taken back. None if it serves no such rows."""
    served = record.served(table.name)
    if not served.number or not served.provenance.inputs.keys() >= set(table.stored_dependencies):
        return None
    wanted = kind_of_plan(table).corrected_inputs(table, record)
    if wanted is None:
        return None
    inputs = {name: version for name, number in wanted.items() if (version := record.version(name, number))}
    return Correction(inputs) if len(inputs) == len(wanted) else None


def corrections_due(group: Sequence[Table], record: Record) -> dict[TableName, Correction]:
    """If one table of a group is due, all that have been published go with it. Empty if one of them cannot."""
    published = [table for table in group if record.served(table.name).number]
    due = {table.name: correction_due(table, record) for table in published}
    if not any(due.values()):
        return {}
    every = {t.name: found for t in published if (found := due[t.name] or as_it_was_built(t, record))}
    return every if len(every) == len(published) else {}


def as_it_was_built(table: Table, record: Record) -> Correction | None:
    used = record.served(table.name).provenance.inputs
    inputs = {name: v for name in table.stored_dependencies if (v := record.version(name, used.get(name, 0)))}
    return Correction(inputs) if len(inputs) == len(table.stored_dependencies) else None


def goes_first(correction: BuildPlan, project: Project) -> bool:
    """A correction is published apart from new rows, so that a descendant can follow it without accepting them."""
    if correction.edited or len(project.downstream([correction.table.name])) == 1:
        return False
    behind = any(used.number != correction.record.served(name).number for name, used in correction.inputs.items())
    return behind or correction.has_news


def taken_back(version: Version, project: Project, state: State) -> list[Decision]:
    """The rejections and rollbacks that stand, and that this version does not honour."""
    decisions = state.decisions.by_people()
    about: dict[TableName, list[Decision]] = defaultdict(list)
    for decision in decisions:
        about[decision.table].append(decision)
    withdrawn = {table: rejected(made) for table, made in about.items()}
    rejections = [r for r in of_kind(decisions, Rejection) if r.content in withdrawn[r.table]]
    rollbacks = list(filter(None, map(pinned_by, about.values())))
    unhonoured: set[Decision] = set()
    for ancestor in _lineage(version, project, state) if rejections or rollbacks else ():
        unhonoured.update(rejection for rejection in rejections if _has_rejected_rows(ancestor, rejection))
        unhonoured.update(rollback for rollback in rollbacks if _was_rolled_back(ancestor, rollback))
    return [decision for decision in decisions if decision in unhonoured]


def _was_rolled_back(version: Version, rollback: Rollback) -> bool:
    return version.table == rollback.table and rollback.restored < version.number <= rollback.replaced


def _has_rejected_rows(version: Version, decision: Rejection) -> bool:
    if version.table == decision.table:
        return any(load.content == decision.content for load in version.provenance.bronze.loads)
    silver = decision.table.in_layer("silver")
    return version.table in (silver, history_of(silver)) and decision.content in version.provenance.silver.taken_in


def _lineage(version: Version, project: Project, state: State) -> list[Version]:
    """It stops at a source's silver table, which need not have taken in all that its bronze holds."""
    found = {(version.table, version.number): version}
    for table in reversed(project.tables.values()):
        for built in [v for v in found.values() if v.table == table.name and not table.takes_in_deliveries]:
            for used in built.provenance.inputs.items():
                if used[0] in table.inputs and used not in found and (parent := state.versions.get(*used)):
                    found[used] = parent
    return list(found.values())
