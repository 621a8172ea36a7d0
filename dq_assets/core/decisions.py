"""What a person decided about a table or a delivery."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from enum import StrEnum

from dq_assets.core.names import TableName


class DecisionKind(StrEnum):
    RELEASE = "release"
    REJECT = "reject"
    UNDO_REJECT = "undo_reject"
    ROLLBACK = "rollback"
    BACKFILL = "backfill"
    SNOOZE = "snooze"
    END_SNOOZE = "end_snooze"
    CLOSE = "close"
    ERASE = "erase"
    END_ERASE = "end_erase"
    FIRST_LOAD = "first_load"
    """Made by dq: what a table's first load found in its history, or an erasure brought about, counts as released."""


@dataclass(frozen=True)
class ReleasedFinding:
    """A released finding."""

    check: str
    day: date | None = None
    segment: str = ""
    value: str = ""


@dataclass(frozen=True)
class Erased:
    """What must stay out of a source. It holds keyed hashes, and no value."""

    column: str
    value: str
    rows: tuple[str, ...] = ()
    """The other versions of the records that were erased, which lack the value."""
    row_columns: tuple[str, ...] = ()
    last_delivery: int | None = None
    """If a later delivery may rightly have such a version again: the id of the last that `rows` apply to."""
    emptied: tuple[tuple[str, date], ...] = ()
    """Each content that lost all its rows of a day, with that day."""
    lasting: tuple[str, ...] = ()
    """Those of `rows` that can only be the person's, and so stay out of later deliveries too."""
    records: tuple[str, ...] = ()
    """What tells each erased record from a new one: the hash of its `record_columns`."""
    record_columns: tuple[str, ...] = ()
    origin: str = ""
    """Where the source's deliveries came from."""
    earlier_names: tuple[str, ...] = ()
    """The sources that it was made for, if this one took it over without `was`."""
    ends_after: int | None = None
    """Once it has been ended: the id of the last delivery that it applies to."""
    row_types: tuple[str, ...] = ()
    """The type that each of `row_columns` had. A hash is of a value as that type spells it."""

    @property
    def types(self) -> dict[str, str]:
        return dict(zip(self.row_columns, self.row_types, strict=False))

    def applies_to(self, delivery: int) -> bool:
        return self.ends_after is None or delivery <= self.ends_after


@dataclass(frozen=True)
class Decision:
    kind: DecisionKind
    table: TableName
    """For a rejection, the source's bronze table."""
    who: str
    at: datetime
    reason: str
    summary: str = ""
    """What it did, in a line."""
    accepted: tuple[ReleasedFinding, ...] = ()
    new_normal: bool = False
    content: str = ""
    """The content that was rejected."""
    path: str = ""
    """Where that content was delivered."""
    once: bool = False
    """The content has no rows, as an error page has none. If it comes again, that is another loss."""
    replaced: int = 0
    """The version that a rollback took out of service."""
    restored: int = 0
    """The version that it served again, as the next one."""
    findings: tuple[str, ...] = ()
    """What a release accepted, as its maker was shown it."""
    check: str = ""
    """The check that a snooze is for. Empty for all of the table's."""
    since: datetime | None = None
    until: datetime | None = None
    through: date | None = None
    """The last day that is closed. None lifts the close."""
    column: str = ""
    """What gives a row its day, for closing."""
    restates: bool = False
    """It lets closed days change."""
    erased: Erased | None = None
    last_result: int = 0
    """For what the next run carries out: the id of the newest result on record when it was decided."""

    def as_json(self) -> dict[str, str]:
        return {
            "kind": self.kind.value,
            "table": self.table,
            "who": self.who,
            "at": self.at.isoformat(timespec="seconds"),
            "reason": self.reason,
            "summary": self.summary,
        }


def released_findings(decisions: Sequence[Decision]) -> frozenset[ReleasedFinding]:
    """All that these decisions have accepted, what dq excused as history too."""
    return frozenset(finding for decision in decisions for finding in decision.accepted)


def closed_by(decisions: Sequence[Decision]) -> Decision | None:
    """Of a table's decisions, the one that says how far it is closed."""
    last = next((decision for decision in reversed(decisions) if decision.kind is DecisionKind.CLOSE), None)
    return last if last and last.through else None


def erasures(decisions: Sequence[Decision]) -> list[Erased]:
    """Oldest first, each with its end if it has one."""
    found: list[Erased] = []
    for decision in decisions:
        if decision.erased and decision.kind is DecisionKind.END_ERASE:
            end = decision.erased
            ended = [one.column == end.column and one.value == end.value and one.ends_after is None for one in found]
            found = [
                replace(one, ends_after=end.ends_after) if it else one for one, it in zip(found, ended, strict=True)
            ]
        elif decision.erased:
            found.append(decision.erased)
    return found


def emptied_days(decisions: Sequence[Decision]) -> dict[str, list[date]]:
    """For each content: the days that it brought, and of which erasures have left no row."""
    emptied: dict[str, list[date]] = {}
    for content, day in (one for decision in decisions if decision.erased for one in decision.erased.emptied):
        emptied.setdefault(content, []).append(day)
    return emptied
