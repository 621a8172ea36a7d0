"""The project's tables as of its last run, so that commands can list them without reading the project."""

from collections.abc import Mapping

from dq_assets.core.names import TableName
from dq_assets.state.database import Part


class ProjectTables(Part):
    def owners(self) -> dict[TableName, str]:
        """In dependency order."""
        rows = self.db.execute("select table_name, owner from project_tables order by position")
        return {TableName(table): owner for table, owner in rows}

    def set(self, owners: Mapping[TableName, str]) -> None:
        if list(self.owners().items()) != list(owners.items()):
            with self.db.transaction():
                self.db.execute("delete from project_tables")
                rows = [(table, owner, position) for position, (table, owner) in enumerate(owners.items())]
                self.db.execute_many("insert into project_tables values (?, ?, ?)", rows)
