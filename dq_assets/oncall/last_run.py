"""A project that cannot be read, as its last run recorded it, so that readers still learn what is being served."""

from dq_assets.core.errors import UsageError
from dq_assets.core.names import TableName
from dq_assets.project.project import Project
from dq_assets.project.tables import Table
from dq_assets.state.store import State


def readable(project: Project, state: State) -> Project:
    """The project itself, if it has no fault."""
    try:
        if project.tables and not project.fault:
            return project
        fault = project.fault
    except UsageError as error:
        if not state.project_tables.owners():
            raise
        fault = str(error)
    owners = state.project_tables.owners()
    return project.with_fault(fault, {name: _as_recorded(name, owners, project, state) for name in owners})


def _as_recorded(name: TableName, owners: dict[TableName, str], project: Project, state: State) -> Table:
    served = state.versions.latest(name)
    earlier = list(owners)[: list(owners).index(name)]
    return Table(
        name=name,
        file=project.file,
        owner=owners[name],
        description="",
        calendar=project.calendar,
        inputs=tuple(table for table in earlier if table in served.provenance.inputs),
        checks=(),
        key=(),
        day_column=served.snapshots.rows.sliced_by if served.is_dated else None,
        fingerprint=served.provenance.fingerprint,
        was=None,
    )
