"""What the working tree's changes do to the tables."""

from datetime import UTC, datetime

from dq_assets.core.listener import Listener
from dq_assets.project.project import Project
from dq_assets.testkit.diff.changes import TableDiff, build_both, edited_tables, table_diff
from dq_assets.testkit.diff.git import project_at
from dq_assets.testkit.scratch import open_scratch


def diff(
    project: Project, ref: str, now: datetime | None, most: int, listener: Listener | None = None
) -> list[TableDiff]:
    """Lists up to `most` rows of each table."""
    with project_at(project, ref) as whole:
        earlier, project = whole.offline, project.offline
        if not edited_tables(earlier, project):
            return []
        with open_scratch(project, listener) as scratch:
            builds = build_both(scratch, earlier, project, now or datetime.now(UTC))
            return [table_diff(builds, table, ref, most) for table in builds.touched if not table.traits.is_raw]
