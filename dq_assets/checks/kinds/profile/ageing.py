"""A snapshot's new day against its own older days, whose rows may have filled in since they came."""

from dataclasses import replace

from dq_assets.checks.kinds.profile import statistics as s
from dq_assets.checks.kinds.profile.judging import IN_CENTS, RESENT, Baseline, Deviation, Scored

EXPLAINED_BY_AGE = 0.25
"""A change is put down to the day's youth if earlier days, when they were new, showed this share of it."""


def less_what_age_explains(scored: Scored, as_they_came: Baseline) -> Scored:
    """`as_they_came` has too few days to judge by, and may have none."""
    if not scored.deviations:
        return scored
    left = [deviation for deviation in scored.deviations if not _may_be_youth(deviation, as_they_came)]
    return replace(scored, score=max((deviation.score for deviation in left), default=0), deviations=left)


def _may_be_youth(deviation: Deviation, as_they_came: Baseline) -> bool:
    if deviation.measure == RESENT:
        return False
    change, when_new = deviation.today - deviation.usual, as_they_came.usual(deviation.measure)
    if when_new is None:
        return not (deviation.measure.statistic == s.SIZE.name and change > IN_CENTS)
    return (when_new - deviation.usual) * change >= EXPLAINED_BY_AGE * change**2
