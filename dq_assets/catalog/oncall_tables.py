"""The catalog's on-call tables."""

from dq_assets.catalog.table import CatalogTable
from dq_assets.state.incidents import Incidents
from dq_assets.state.sla import Attainment, SlaDays, by_month, last_judged
from dq_assets.state.store import State


def oncall_tables(state: State) -> list[CatalogTable]:
    """Called by every command. A table is written again only when its rows have changed."""
    return [_incidents(state), _sla(state)]


def _incidents(state: State) -> CatalogTable:
    columns = dict.fromkeys(("id", "table_name", "check_name", "owner", "severity", "state", "message"), "varchar")
    columns |= dict.fromkeys(("opened_at", "due_at", "acknowledged_at", "resolved_at"), "timestamptz")
    columns |= {"acknowledged_by": "varchar", "escalated_to": "varchar[]", "triage": "varchar", "diagnosis": "varchar"}
    rows = [
        (
            *(i.id, i.table, i.check, i.owner, i.failure.result.outcome, i.state, i.failure.result.message),
            *(i.opened_at, i.due_at, i.acknowledged_at, i.resolved_at),
            *(i.acknowledged_by, i.escalated_to, i.triage, i.diagnosis),
        )
        for i in Incidents(state.db).all()
    ]
    return CatalogTable("dq_incidents", columns, rows)


def _sla(state: State) -> CatalogTable:
    columns = {"business_day": "date", "due_at": "timestamptz", "ready_at": "timestamptz", "met": "boolean"}
    columns |= {"at_risk": "boolean", "attainment_30_days": "double", "month": "varchar", "attainment_month": "double"}
    days = [day for day in SlaDays(state.db).through() if day.due_at]
    months = by_month(days)
    rows = [
        (
            *(day.business_day, day.due_at, day.ready_at, day.met, day.at_risk),
            *(Attainment.of(last_judged(days[max(n - 30, 0) : n + 1])).share, day.month, months[day.month].share),
        )
        for n, day in enumerate(days)
    ]
    return CatalogTable("dq_sla", columns, rows)
