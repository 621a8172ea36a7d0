"""Rows that may be shown: each sensitive value is replaced by its stand-in."""

from contextlib import closing
from datetime import datetime

from dq_assets.core.quoting import Quoting
from dq_assets.core.results import Sample
from dq_assets.pipeline.privacy import Privacy
from dq_assets.pipeline.run_context import Run
from dq_assets.project.project import Project
from dq_assets.project.sensitive import Sensitivity
from dq_assets.project.tables import Table
from dq_assets.state.store import State
from dq_assets.state.versions import Version

MOST_ROWS = 20


def stored_sample(sample: Sample, table: Table, project: Project, state: State) -> Sample:
    """It was masked when it was stored, but a column may have been marked since."""
    sensitivity = Sensitivity(project.tables, lambda name: state.versions.latest(name).snapshots.rows.columns or None)
    marked = {column for column in (sample[0] if sample else ()) if sensitivity.reason(table.name, column)}
    return Quoting(marked.__contains__, state.stand_in_key).sample(sample)


def newest_quarantined(table: Table, served: Version, project: Project, state: State, now: datetime) -> Sample:
    """None of a table that has been edited since it was built: what is sensitive is known only of today's code."""
    from dq_assets.engines.duck import DuckDBEngine

    snapshot = served.snapshots.quarantined
    if not snapshot or not snapshot.rows or served.provenance.fingerprint != table.fingerprint:
        return ()
    with closing(DuckDBEngine(project.settings.timezone)) as engine:
        engine.attach_storage(project.warehouse.folder.connect)
        run = Run("", project, state, engine, lambda: now)
        relation, rows = run.relation(table.name.in_layer("quarantine"), snapshot), Sample()
        for day in sorted(snapshot.slices, reverse=True):
            rows += engine.sample(relation.of_slices([day]), MOST_ROWS - len(rows))
            if len(rows) == MOST_ROWS:
                break
        return Privacy(table, run).quoting().sample(rows)
