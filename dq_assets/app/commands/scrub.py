"""`dq scrub`"""

from dq_assets.catalog.refresh import refresh_catalog
from dq_assets.maintenance.scrub import scrub_record
from dq_assets.pipeline.connections import open_state
from dq_assets.pipeline.schema_inference import validated_columns
from dq_assets.project.project import Project


def scrub(project: Project) -> int:
    """Returns how many records it changed."""
    columns = validated_columns(project)
    with open_state(project) as state, state.lock("writer", on_wait=lambda: None):
        changed = scrub_record(project, state, columns)
        project.warehouse.catalog.unlink(missing_ok=True)
        refresh_catalog(project, state)
    return changed
