"""Build the tables that a change touches, as they were and as they would be, from the same inputs."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import datetime

from dq_assets.checks.base import Check
from dq_assets.checks.kinds.schema import Schema
from dq_assets.checks.kinds.unique.source import SourceUnique
from dq_assets.core.errors import DqError
from dq_assets.core.names import TableName
from dq_assets.core.results import Status
from dq_assets.pipeline import outcomes
from dq_assets.pipeline.build_table import build_table
from dq_assets.pipeline.connections import existing_state
from dq_assets.pipeline.run_context import Run
from dq_assets.project.project import Project
from dq_assets.project.tables import Table
from dq_assets.state.store import State
from dq_assets.testkit.scratch import Scratch


@dataclass(frozen=True)
class Builds:
    edited: Collection[TableName]
    touched: list[TableName]
    """Those and their descendants."""
    before: Run
    after: Run


def edited_tables(old: Project, new: Project) -> set[TableName]:
    prints = [{name: table.fingerprint for name, table in project.tables.items()} for project in (old, new)]
    return {name for name in (*old.tables, *new.tables) if prints[0].get(name) != prints[1].get(name)}


def build_both(scratch: Scratch, old: Project, new: Project, now: datetime) -> Builds:
    with existing_state(new) as real:
        shared = scratch.copy_of(real)
    served = shared.versions.served()
    sides = [
        scratch.project(side, (_ungated(t, served) for t in side.tables.values()), new.folder) for side in (old, new)
    ]
    edited = edited_tables(old, new)
    touched = list(dict.fromkeys(name for side in reversed(sides) for name in side.downstream(edited)))

    base = scratch.run(sides[1], shared, now)
    needed = {name for side in sides for name in side.upstream(touched)} - set(touched)
    for table in (table for table in sides[1].tables.values() if table.name in needed):
        version = base.served(table.name)
        if not table.code and version.provenance.fingerprint == table.fingerprint:
            base.results[table.name] = outcomes.of(version, Status.UNCHANGED)
        elif not (result := build_table(table, base)).status.ok:
            raise DqError(f"{table.name}, which the change reads, cannot be built: {result.message}")
    before, after = (_build(scratch, side, shared, base, touched) for side in sides)
    return Builds(edited, touched, before, after)


def _build(scratch: Scratch, side: Project, shared: State, base: Run, touched: Collection[TableName]) -> Run:
    run = scratch.run(side, scratch.copy_of(shared), base.now)
    run.results.update(base.results)
    for table in (table for table in side.tables.values() if table.name in touched):
        if model := side.model(table.name):  # `history: keep` would leave old days alone, and hide what new code does.
            table = replace(model, settings=model.settings.model_copy(update={"history": "rebuild"}))
        build_table(table, run)
    return run


def _ungated(table: Table, served: Collection[TableName]) -> Table:
    """Without the checks that could only hold it, since a diff is most wanted when the change is wrong.

    A source that has never been loaded is read from its landing folder; any other takes in nothing new.
    """
    kept: list[Check] = [check for check in table.checks if isinstance(check, Schema)]
    kept += [
        check.model_copy(update={"on_fail": "report"}) for check in table.checks if isinstance(check, SourceUnique)
    ]
    kept += [check.model_copy(update={"tolerate": 1.0}) for check in table.quarantines]
    table = replace(table, checks=tuple(kept))
    return table.sealed() if table.name in served else table
