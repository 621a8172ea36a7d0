"""From the counts that were judged to the check's verdict."""

from collections.abc import Callable, Sequence
from datetime import date

from dq_assets.checks.base import Verdict
from dq_assets.checks.kinds.volume.baselines import ALARMS, TOTAL
from dq_assets.checks.kinds.volume.judges import Judged
from dq_assets.core.results import Finding, Numbers, Outcome


def verdict_of(
    judged: Sequence[Judged],
    headline: Judged | str,
    finding: Callable[[Judged], Finding],
    day_of: Callable[[Judged], date],
) -> Verdict:
    """`headline` is the newest total, which is shown even when it is not due to be judged; or why there is none."""
    found = sorted((one for one in judged if one.found), key=lambda one: one.gravity, reverse=True)
    totals = [one for one in judged if one.segment == TOTAL]
    # A warning with no band is that of a holiday, which is still not known to be complete.
    compared = frozenset(day_of(one) for one in totals if one.band or one.outcome in (Outcome.PASS, Outcome.BLOCK))
    summary, numbers, passed = str(headline), Numbers(), False
    if isinstance(headline, Judged):
        summary, numbers, passed = finding(headline).message, headline.numbers, headline.outcome is Outcome.PASS
        if headline.found:
            summary += "; it has been through the gate, and has not moved since"
        elif headline.band and passed:
            summary += f"; {headline.band.sight}"
    worst = next((one for one in found if one.mark in ALARMS), None)
    return Verdict(
        tuple(map(finding, found)),
        summary,
        skipped=not found and not passed,
        numbers=worst.numbers_as_told if worst else numbers,
        overall=numbers if worst and isinstance(headline, Judged) else None,
        remedy="Deliver it again, complete",
        judged_days=compared,
        unjudged_days=frozenset(map(day_of, totals)) - compared,
    )
