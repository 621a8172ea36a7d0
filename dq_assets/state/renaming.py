"""Give a table's deliveries, results, decisions and incidents to its new name."""

from dataclasses import replace

from dq_assets.core.names import TableName
from dq_assets.state.store import State


def rename_records(state: State, old: TableName, new: TableName, offset: int) -> None:
    """Its versions are numbered `offset` higher there."""
    db = state.db
    if old.traits.has_deliveries:
        for part in ("content_days", "readings"):
            known = f"select content from {part} where source = ?"
            db.execute(f"delete from {part} where source = ? and content in ({known})", old.name, new.name)
        for part in ("deliveries", "content_days", "readings", "pulls"):
            db.execute(f"update {part} set source = ? where source = ?", new.name, old.name)
    db.execute("update table_results set table_name = ?, version = version + ? where table_name = ?", new, offset, old)
    for id_, decision in state.decisions.where("table_name = ?", old).items():
        state.decisions.update(id_, decision.renamed(new, offset))
    incidents = state.incidents
    for incident in (incident for incident in incidents.all() if incident.table == old):
        incidents.save(replace(incident, failure=replace(incident.failure, table=new)))
    for part in ("incidents", "erasure_steps"):
        db.execute(f"update {part} set table_name = ? where table_name = ?", new, old)
