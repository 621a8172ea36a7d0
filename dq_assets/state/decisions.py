"""The record of decisions. Later ones overrule earlier ones; none is ever taken out."""

import json
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator

from dq_assets.core.decisions import KINDS, D, Decision, FirstLoad, of_kind
from dq_assets.core.names import TableName
from dq_assets.state.database import Part
from dq_assets.state.encoding import from_json, to_json


def _with_its_kind(decision: Decision) -> dict[str, Any]:
    return {"kind": decision.kind, **json.loads(to_json(decision))}


def _of_its_kind(stored: dict[str, Any]) -> Decision:
    return from_json(KINDS[stored["kind"]], json.dumps(stored))


StoredDecision = Annotated[Decision, PlainValidator(_of_its_kind), PlainSerializer(_with_its_kind)]
"""For a decision inside another stored record, where no column gives its kind."""


class Decisions(Part):
    def add(self, decision: Decision) -> int:
        """Returns its place in the record."""
        [(id_,)] = self.db.execute(
            "insert into decisions (table_name, kind, decision) values (?, ?, ?) returning id",
            *(decision.table, decision.kind, to_json(decision)),
        )
        return int(id_)

    def update(self, id_: int, decision: Decision) -> None:
        """To say how it ended, or to follow a rename."""
        update = "update decisions set table_name = ?, decision = ? where id = ?"
        self.db.execute(update, decision.table, to_json(decision), id_)

    def about(self, table: TableName) -> list[Decision]:
        return list(self.where("table_name = ?", table).values())

    def by_people(self) -> list[Decision]:
        return list(self.where("kind <> ?", FirstLoad.kind).values())

    def of_kind(self, *kinds: type[D]) -> list[D]:
        found = self.where(f"kind in ({', '.join('?' * len(kinds))})", *(kind.kind for kind in kinds))
        return of_kind(found.values(), *kinds)

    def where(self, condition: str, *parameters: object) -> dict[int, Decision]:
        """By their places in the record, oldest first."""
        rows = self.db.execute(f"select id, kind, decision from decisions where {condition} order by id", *parameters)
        return {id_: from_json(KINDS[kind], text) for id_, kind, text in rows}
