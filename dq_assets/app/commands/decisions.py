"""What the commands that record a decision share: release, reject, rollback and backfill."""

import getpass
from dataclasses import dataclass
from datetime import UTC, datetime

from dq_assets.core.decisions import Decision, DecisionKind
from dq_assets.core.errors import UsageError
from dq_assets.core.names import TableName
from dq_assets.core.results import TableResult


@dataclass(frozen=True)
class Recovery:
    """What was done or, after a dry run, would be."""

    summary: str
    decisions: tuple[Decision, ...] = ()
    """Empty if it had been decided already."""
    details: tuple[str, ...] = ()
    next_step: str = ""
    tables: tuple[TableResult, ...] = ()
    """What became of each table that it put through the gate."""
    ok: bool = True
    """False if a table did not follow."""


def decide(kind: DecisionKind, table: TableName, reason: str, who: str | None, now: datetime | None) -> Decision:
    if not reason.strip() and kind is not DecisionKind.BACKFILL:
        raise UsageError("give a reason: it is shown on the incident and in the report")
    return Decision(kind, table, named_or_os_user(who), now or datetime.now(UTC), reason.strip())


def named_or_os_user(typed: str | None) -> str:
    try:
        return " ".join((typed or "").split()) or getpass.getuser()
    except (KeyError, OSError):  # A container may run under an id that has no name.
        return "unknown"
