"""Make something happen in the middle of a run."""

from deltalake import DeltaTable

from dq_assets.core.names import TableName
from dq_assets.pipeline.builders.build import Build
from dq_assets.project.project import Project
from dq_assets.storage.delta import DeltaLog


def before_commit(monkeypatch, table, action):
    """Once: after the table's version is proposed in the state, and before its Delta commit."""
    commit, actions = DeltaLog.commit, [action]

    def interrupted(log, *arguments):
        if log.table == table and actions:
            actions.pop()()
        return commit(log, *arguments)

    monkeypatch.setattr(DeltaLog, "commit", interrupted)


def while_checking(monkeypatch, table, action):
    """Once: after the table is staged."""
    working, actions = Build.working, [action]

    def interrupted(build, doing, *counts):
        if build.plan.table.name == table and doing == "checking" and actions:
            actions.pop()()
        return working(build, doing, *counts)

    monkeypatch.setattr(Build, "working", interrupted)


def delta(story, table):
    """The table as any Delta reader finds it."""
    warehouse = Project.load(story.folder).warehouse
    return DeltaTable(warehouse.locate(TableName(table)), storage_options=warehouse.folder.delta_options)


def delta_rows(story, table):
    from deltalake import QueryBuilder

    found = QueryBuilder().register("t", delta(story, table)).execute("select * from t").read_all()
    return sorted(zip(*(column.to_pylist() for column in found.columns), strict=True))
