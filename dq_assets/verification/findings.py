"""What verification found of a table."""

from dataclasses import dataclass, field

from dq_assets.core import phrases
from dq_assets.core.days import Day
from dq_assets.core.names import TableName
from dq_assets.core.results import VERIFY, CheckResult, Finding, Outcome, Sample
from dq_assets.state.verifications import Repair

REPAIR = "To repair it: dq verify --repair"


@dataclass(frozen=True)
class Difference:
    message: str
    repair: Repair = field(default_factory=Repair)
    """Empty if it needs a person."""
    remedy: str = REPAIR
    days: frozenset[Day] = frozenset()
    sample: Sample = ()
    outcome: Outcome = Outcome.BLOCK
    """A warning, if what readers see is not known to be wrong."""
    distrusts: TableName | None = None
    """The table whose shortcut must have caused it."""
    repair_alerts: bool = False
    """The run that carries out its repair tells the owner, through one of the table's own checks."""


@dataclass(frozen=True)
class TableVerification:
    table: TableName
    compared: tuple[str, ...] = ()
    """Each completes "Verified: ..."."""
    differences: tuple[Difference, ...] = ()
    left_out: tuple[str, ...] = ()
    """What could not be compared, and why."""
    repaired: tuple[Difference, ...] = ()
    is_unfinished: bool = False
    """Something that should have been compared could not be, so the table is not verified."""

    @property
    def ok(self) -> bool:
        return not self.differences and not self.is_unfinished

    @property
    def repair(self) -> Repair:
        repair = Repair()
        for difference in self.differences:
            repair |= difference.repair
        return repair

    @property
    def days(self) -> list[Day]:
        return sorted({day for found in (*self.differences, *self.repaired) for day in found.days if day}, key=str)

    @property
    def summary(self) -> str:
        if self.is_unfinished:
            return f"Not verified. Not compared: {'; '.join(self.left_out)}"
        compared = [f"Verified: {'; '.join(self.compared)}"] if self.compared else []
        left_out = [f"Not compared: {'; '.join(self.left_out)}"] if self.left_out else []
        return ". ".join([*compared, *left_out]) or "There is nothing to compare"

    def as_check(self) -> CheckResult:
        if self.differences:
            worst = max(self.differences, key=lambda difference: difference.outcome.severity)
            return _failure(self.differences, worst.outcome, worst.remedy)
        if self.repaired and not self.is_unfinished:
            return _failure(self.repaired, Outcome.NOTE, "It has been repaired")
        return CheckResult(VERIFY, VERIFY, Outcome.PASS if self.compared and self.ok else Outcome.SKIP, self.summary)


def _failure(differences: tuple[Difference, ...], outcome: Outcome, remedy: str) -> CheckResult:
    messages = [difference.message for difference in differences]
    findings = tuple(Finding(outcome, message) for message in messages)
    sample = next((difference.sample for difference in differences if difference.sample), ())
    return CheckResult(VERIFY, VERIFY, outcome, phrases.some(messages), findings, sample=sample, remedy=remedy)
