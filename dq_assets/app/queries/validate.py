"""Check a project without reading any data."""

from dataclasses import dataclass

from dq_assets.core.names import TableName
from dq_assets.engines.queries import Columns
from dq_assets.pipeline.schema_inference import infer_schemas, validated_columns
from dq_assets.project.project import Project
from dq_assets.project.sensitive import Sensitivity


@dataclass(frozen=True)
class Validated:
    columns: dict[TableName, Columns]
    """Of each table for which they can be known."""
    sensitive: dict[TableName, dict[str, str]]
    """The columns that are never quoted, each with why."""
    open_views: list[TableName]
    """dbt's views that lie straight over a source."""


def validate(project: Project) -> Validated:
    """Raises every fault that can be found."""
    columns = validated_columns(project)
    sensitivity = Sensitivity(project.tables, columns.get)
    views = [t.name for t in project.tables.values() if t.shows_unchecked_rows]
    return Validated(columns, {table: sensitivity.reasons(table) for table in project.tables}, views)


def known_columns(project: Project) -> dict[TableName, Columns]:
    """For a project that may have faults."""
    return infer_schemas(project)
