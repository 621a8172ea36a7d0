"""What has landed, and whether a run is owed for it. Reads no data."""

from dataclasses import dataclass
from datetime import datetime

from dq_assets.core.decisions import DecisionKind
from dq_assets.core.names import TableName
from dq_assets.core.results import Status
from dq_assets.core.settings import fingerprint
from dq_assets.ingest.origins import landing_of
from dq_assets.project.project import Project
from dq_assets.project.tables import Bronze
from dq_assets.state.database import Busy
from dq_assets.state.store import State


@dataclass(frozen=True)
class Landed:
    """All of one source's deliveries, whether or not a run has taken them in."""

    source: TableName
    count: int
    digest: str
    newest_path: str
    newest_ns: int
    unseen: int

    @classmethod
    def at(cls, source: Bronze, project: Project, state: State) -> "Landed | None":
        unseen = landing_of(source, project.folder).unseen(state)
        known = {(delivery.modified_ns, delivery.path) for delivery in state.deliveries.of(source.name.name)}
        if not (deliveries := sorted(known | {(entry.modified_ns, entry.path) for entry in unseen})):
            return None
        newest_ns, newest_path = deliveries[-1]
        return cls(source.name, len(deliveries), fingerprint(deliveries), newest_path, newest_ns, len(unseen))


def pull_is_due(project: Project, state: State, now: datetime) -> bool:
    """Nothing lands from a database until a run asks for it."""
    databases = (source for source in project.sources if source.source.database)
    return any(landing_of(source, project.folder).pull_is_due(state, now) for source in databases)


def run_under_way(state: State) -> bool:
    try:
        with state.lock("writer"):
            return False
    except Busy:
        return True


def any_held(state: State) -> bool:
    return any(last.result.status in (Status.HELD, Status.FAILED) for last in state.results.latest().values())


def decisions_waiting(state: State) -> int:
    """If a decision waits for the next run to carry it out, how many there have been; otherwise 0."""
    for_the_next_run = (DecisionKind.RELEASE, DecisionKind.REJECT, DecisionKind.UNDO_REJECT)
    decisions = [decision for decision in state.decisions.by_people() if decision.kind in for_the_next_run]
    last_run = state.runs.where("id = (select max(id) from runs)")
    return len(decisions) if decisions and last_run and decisions[-1].at >= last_run[0].started_at else 0


def run_cut_short(project: Project, state: State) -> str | None:
    """The last run that did not end, unless every table has been through the gate since.

    It may have taken deliveries in, after which nothing in the landing folder shows that they are unpublished.
    """
    last = state.runs.where("id = (select max(id) from runs where finished_at is null or error is not null)")
    if not last:
        return None
    since = "run_id in (select run_id from runs where id > ?)"
    newest = f"id in (select max(id) from table_results where {since} group by table_name)"
    seen = {recorded.result.table for recorded in state.results.where(newest, last[0].id, checks=False)}
    return None if seen >= project.tables.keys() else last[0].run_id
