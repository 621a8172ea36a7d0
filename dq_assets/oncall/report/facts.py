"""What the daily report says, whatever form it takes."""

from dataclasses import dataclass
from datetime import date, timedelta

from dq_assets.core import phrases
from dq_assets.core.decisions import Decision, ReleasedFinding
from dq_assets.core.incidents import Incident
from dq_assets.core.names import TableName
from dq_assets.core.results import CheckResult, Outcome, Status, TableResult
from dq_assets.oncall import sla
from dq_assets.oncall.context import OnCallContext
from dq_assets.pipeline.outcomes import STORAGE
from dq_assets.pipeline.planning.corrections import taken_back
from dq_assets.state.sla import Attainment, SlaDay, by_month, last_judged


@dataclass(frozen=True)
class Acceptance:
    """A failure that the day's tables have, and that someone released."""

    table: TableName
    check: str
    message: str
    decision: Decision

    def __str__(self) -> str:
        return f"{self.decision.who} accepted, in {self.table}: {self.message} ({self.decision.reason})"


@dataclass(frozen=True)
class Report:
    day: SlaDay
    checks: list[tuple[TableName, CheckResult]]
    """The last word of each check on the business day."""
    served: dict[TableName, TableResult | None]
    """The tables that the SLA is about."""
    held: list[TableResult]
    """Waiting, held or failed. What is only skipped for their sake is left out."""
    incidents: list[Incident]
    """Those not resolved, the blocking ones first."""
    decisions: list[Decision]
    history: list[SlaDay]
    """Every day on which the SLA was met or missed."""
    accepted: list[Acceptance]
    undermined: bool
    """Since it was built, gold has lost its files, or rows that it has were taken back."""

    def with_outcome(self, *outcomes: Outcome) -> list[tuple[TableName, CheckResult]]:
        return [(table, check) for table, check in self.checks if check.outcome in outcomes]

    @property
    def counts(self) -> dict[str, int]:
        groups = {"passed": Outcome.PASS, "notes": Outcome.NOTE, "warnings": Outcome.WARN, "failures": Outcome.BLOCK}
        return {name: len(self.with_outcome(outcome)) for name, outcome in (groups | {"skipped": Outcome.SKIP}).items()}

    @property
    def checks_accepted(self) -> int:
        """Those that count as notes only because they were released."""
        notes = {(table, check.check) for table, check in self.with_outcome(Outcome.NOTE)}
        return len(notes & {(acceptance.table, acceptance.check) for acceptance in self.accepted})

    @property
    def in_doubt(self) -> bool:
        """Gold was ready, and has since failed a check, or lost the day to a rejection or a rollback."""
        stopped = [result for result in self.served.values() if result and not result.status.ok]
        lost = any(result.suspect or (result.through or date.min) < self.day.business_day for result in stopped)
        return (lost or self.undermined) and self.day.ready_at is not None

    @property
    def attainment(self) -> Attainment:
        return Attainment.of(last_judged(self.history))

    @property
    def months(self) -> dict[str, Attainment]:
        return by_month(self.history)


def facts(oncall: OnCallContext) -> Report:
    days = oncall.sla_days.through(oncall.business_day)
    known = days.pop() if days and days[-1].business_day == oncall.business_day else SlaDay(oncall.business_day)
    today = sla.measure(oncall, known)
    latest = oncall.last_results()
    stopped = (Status.WAITING, Status.HELD, Status.FAILED)
    # From the start of yesterday, since yesterday's report went out before most of yesterday's decisions were made.
    since = min(oncall.calendar.start_of(oncall.business_day), oncall.now - timedelta(days=1))
    checks, promised, unresolved = (
        _last_words(oncall),
        sla.promised_tables(oncall.project),
        oncall.incidents.unresolved(),
    )
    undermined = any(i.blocks and i.check == STORAGE and i.table in promised for i in unresolved) or any(
        taken_back(oncall.state.versions.latest(table), oncall.project, oncall.state) for table in promised
    )
    return Report(
        today,
        checks,
        {table: latest.get(table) for table in promised},
        [latest[table] for table in oncall.project.tables if table in latest and latest[table].status in stopped],
        sorted(unresolved, key=lambda incident: (not incident.blocks, incident.due_at)),
        [decision for decision in oncall.state.decisions.by_people() if since <= decision.at <= oncall.now],
        [day for day in (*days, today) if day.met is not None],
        _accepted(oncall, checks),
        undermined,
    )


def _accepted(oncall: OnCallContext, checks: list[tuple[TableName, CheckResult]]) -> list[Acceptance]:
    releases = {(d.table, accepted): d for d in oncall.state.decisions.by_people() for accepted in d.accepted}
    found = []
    for table, check in checks:
        messages: dict[Decision, dict[str, None]] = {}
        for finding in check.findings:
            if decision := releases.get((table, ReleasedFinding(check.check, *finding.identity))):
                messages.setdefault(decision, {})[finding.message.removesuffix(" (released)")] = None
        found += [Acceptance(table, check.check, phrases.some(list(said)), by) for by, said in messages.items()]
    return found


def _last_words(oncall: OnCallContext) -> list[tuple[TableName, CheckResult]]:
    """A later run repeats only the checks that are due, so the day's runs are read together."""
    tables: dict[TableName, dict[str, CheckResult]] = {}
    for recorded in oncall.state.results.of_day(oncall.business_day):
        result = recorded.result
        checks = {name: c for name, c in tables.get(result.table, {}).items() if not (c.blocks and result.status.ok)}
        checks |= {c.check: c for c in result.checks if c.outcome is not Outcome.SKIP or c.check not in checks}
        tables[result.table] = checks
    return [(table, check) for table, checks in tables.items() for check in checks.values()]
