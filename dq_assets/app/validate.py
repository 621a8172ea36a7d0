"""Check a project without reading any data."""

from contextlib import closing

from dq_assets.core.errors import UsageError
from dq_assets.core.names import TableName
from dq_assets.engines.queries import Columns
from dq_assets.pipeline.schema_inference import InferredSchemas
from dq_assets.project.project import Project


def validate(project: Project) -> dict[TableName, Columns]:
    """Raises every fault that can be found. Returns the columns of each table for which they can be known."""
    with closing(project.settings.engine.rehearse(project.settings.timezone)) as engine:
        shapes = InferredSchemas(project, engine)
        if problems := shapes.problems():
            raise UsageError("\n".join(problems))
    return shapes.columns
