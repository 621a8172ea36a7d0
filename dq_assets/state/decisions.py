"""The record of decisions. Later ones overrule earlier ones; none is ever taken out."""

from collections.abc import Sequence

from dq_assets.core.decisions import Decision, DecisionKind
from dq_assets.core.names import TableName
from dq_assets.state.database import Part
from dq_assets.state.encoding import from_json, to_json


class Decisions(Part):
    def add(self, decision: Decision) -> int:
        """Returns its place in the record."""
        [(id_,)] = self.db.execute(
            "insert into decisions (table_name, kind, decision) values (?, ?, ?) returning id",
            *(decision.table, decision.kind.value, to_json(decision)),
        )
        return int(id_)

    def conclude(self, id_: int, decision: Decision) -> None:
        """For one that is recorded before it is carried out: say how it ended."""
        self.db.execute("update decisions set decision = ? where id = ?", to_json(decision), id_)

    def erasures(self) -> dict[int, Decision]:
        """By their places in the record."""
        rows = self.db.execute("select id, decision from decisions where kind = ?", DecisionKind.ERASE.value)
        return {id_: from_json(Decision, decision) for id_, decision in rows}

    def about(self, table: TableName) -> list[Decision]:
        """Oldest first."""
        rows = self.db.execute("select decision from decisions where table_name = ? order by id", table)
        return [from_json(Decision, decision) for (decision,) in rows]

    def by_people(self) -> list[Decision]:
        """Oldest first."""
        rows = self.db.execute(
            "select decision from decisions where kind <> ? order by id", DecisionKind.FIRST_LOAD.value
        )
        return [from_json(Decision, decision) for (decision,) in rows]

    def snoozes(self) -> list[Decision]:
        """And the decisions that ended one early. Oldest first."""
        kinds = DecisionKind.SNOOZE.value, DecisionKind.END_SNOOZE.value
        rows = self.db.execute("select decision from decisions where kind in (?, ?) order by id", *kinds)
        return [from_json(Decision, decision) for (decision,) in rows]


def rejected(decisions: Sequence[Decision]) -> set[str]:
    """The content that stands rejected."""
    last = {decision.content: decision.kind for decision in decisions if decision.content}
    return {content for content, kind in last.items() if kind is DecisionKind.REJECT}


def pinned_by(decisions: Sequence[Decision]) -> Decision | None:
    """The rollback that has not been released."""
    for decision in reversed(decisions):
        if decision.kind in (DecisionKind.RELEASE, DecisionKind.ROLLBACK):
            return decision if decision.kind is DecisionKind.ROLLBACK else None
    return None


def version_before(served: int, decisions: Sequence[Decision]) -> int:
    """Where a rollback goes by default. One that follows another goes further back, not to what that one took away."""
    copies = {decision.replaced + 1: decision.restored for decision in decisions if decision.restored}
    while served in copies:
        served = copies[served]
    return served - 1
