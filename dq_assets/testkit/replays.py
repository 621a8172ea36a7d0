"""What one check would have raised over a table's history, and the setting which that history suggests."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from math import ceil, inf, isfinite
from statistics import fmean, median

from dq_assets.checks.bands import VolumeSettings
from dq_assets.checks.baselines import TOTAL
from dq_assets.checks.context import CheckContext
from dq_assets.checks.counts import Judged
from dq_assets.checks.metrics import MetricCheck
from dq_assets.checks.runner import CEILING
from dq_assets.checks.volume import Volume
from dq_assets.checks.volume_days import DayJudge, history
from dq_assets.checks.volume_deliveries import DeliveryCount, DeliveryJudge
from dq_assets.checks.volume_memory import segments_by_day
from dq_assets.core import phrases
from dq_assets.core.names import TableName
from dq_assets.core.results import Outcome
from dq_assets.core.settings import WEEKDAYS

QUIET = 0.98
"""A suggested setting would have been quiet on this share of days."""
FEWEST_DAYS = 14
"""To suggest anything from."""


@dataclass(frozen=True)
class Alarm:
    day: date
    outcome: Outcome
    message: str


@dataclass(frozen=True)
class Backtest:
    table: TableName
    check: str
    judged: int = 0
    """Days, or deliveries."""
    alarms: tuple[Alarm, ...] = ()
    """The worst finding of each on which the check would have fired, oldest first."""
    smallest_loss: float | None = None
    """For volume: the share of a typical day's rows that must be lost for the band to see it."""
    halves_caught: float | None = None
    """For volume: the share of days on which it would have seen half of the rows missing."""
    suggestion: str = ""
    problem: str = ""
    """Why it could not be replayed."""


def replay_days(check: Volume, context: CheckContext) -> Backtest:
    if (finished := context.watermarks.finished) is None:
        return Backtest(context.table, check.name)
    totals = {day.toordinal(): rows for day, rows in context.counts_with_quarantined().items() if day}
    days = history(totals, finished.toordinal())
    counts = {TOTAL: totals} | segments_by_day(context, check.settings.by, days)

    def under(settings: VolumeSettings) -> list[Judged]:
        excused, normals = context.watermarks.excused, context.new_normals
        return list(DayJudge.over(counts, settings, context.calendar, excused, None, normals).replay(days))

    replay = _volume(check, context, under, lambda one: (date.fromordinal(one.at), ""))
    weekdays = {WEEKDAYS[date.fromordinal(at).weekday()] for at in days if at in totals}
    never = [day for day in WEEKDAYS if day not in weekdays and day not in context.calendar.closed]
    if never and len(days) >= FEWEST_DAYS:
        closed = ", ".join([*context.calendar.closed, *never])
        return replace(replay, suggestion=f"Set `closed: [{closed}]`: those days never have rows. {replay.suggestion}")
    return replay


def replay_deliveries(check: Volume, context: CheckContext) -> Backtest:
    """In total only: the segments of a snapshot are gone once the next has replaced it."""
    loads = context.loads
    tallies = [DeliveryCount(load.rank, {TOTAL: load.stats.rows}, {}) for load in loads]

    def under(settings: VolumeSettings) -> list[Judged]:
        judge = DeliveryJudge.over(tallies, settings, check.load == "snapshot", context.new_normals)
        return [one for at in range(len(loads)) for one in judge.delivery(at)]

    return _volume(
        check, context, under, lambda one: (context.calendar.day_of(loads[one.at].landed), loads[one.at].path)
    )


def replay_metric(check: MetricCheck, context: CheckContext) -> Backtest:
    timeline, finished = check.timeline(context), context.watermarks.finished
    days = {day for day in timeline.days() if finished and day <= finished}
    points = check.replay(days, check.measure(timeline, days), context.calendar, context.new_normals)
    judged = sorted((point for point in points if point.outcome is not Outcome.SKIP), key=lambda p: (p.day, p.strain))
    worst = {point.day: point for point in judged}.values()
    outcome = CEILING.get(check.on_fail, Outcome.BLOCK)
    alarms = tuple(Alarm(p.day, outcome, p.finding.message) for p in worst if p.outcome is Outcome.BLOCK)
    strains = [point.strain for point in worst if isfinite(point.strain)]
    suggestion = ""
    if len(strains) >= FEWEST_DAYS:
        suggestion = f"`{check.setting_for(_quantile(strains, QUIET))}` would have been quiet on {QUIET:.0%} of days."
    return Backtest(context.table, check.name, len(worst), alarms, suggestion=suggestion)


def _volume(
    check: Volume,
    context: CheckContext,
    under: Callable[[VolumeSettings], list[Judged]],
    when: Callable[[Judged], tuple[date, str]],
) -> Backtest:
    judged = under(check.settings)
    alarms = []
    for one in _fired(judged):
        day, path = when(one)
        alarms.append(Alarm(day, one.outcome, f"{path or phrases.scope(one.segment, day)}: {one}"))
    bands = [(one.rows, one.band) for one in judged if one.segment == TOTAL and one.band and one.rows]
    loss = halves = None
    if bands:
        loss = round(min(median(band.warn.loss for _, band in bands), 1), 3)
        halves = round(fmean(band.outcome(rows // 2) is not Outcome.PASS for rows, band in bands), 3)
    suggestion = _volume_suggestion(check.settings, under)
    return Backtest(context.table, check.name, len(_worst(judged)), tuple(alarms), loss, halves, suggestion)


def _volume_suggestion(settings: VolumeSettings, under: Callable[[VolumeSettings], list[Judged]]) -> str:
    def with_band(warn: float | None, block: float | None) -> list[Judged]:
        return under(settings.model_copy(update={"warn": warn, "block": block}))

    def firing(judged: Sequence[Judged]) -> str:
        return f"would have fired on {len(_fired(judged)):,} of {len(_worst(judged)):,}"

    strays: dict[int, float] = defaultdict(float)
    for one in with_band(inf, None):
        if one.band and one.rows and one.band.expected >= settings.min_rows:
            strays[one.at] = max(strays[one.at], abs(one.rows / one.band.expected - 1))
    if len(strays) < FEWEST_DAYS:
        return ""
    warn = max(ceil(100 * _quantile(strays.values(), QUIET)), 5)
    if warn < 45:
        block = min(2 * warn, 45)  # Any wider and half a file would only warn.
        return f"`warn: {warn}%, block: {block}%` {firing(with_band(warn / 100, block / 100))}."
    learned = "Keep the learned band" if settings.learned else "Leave out `warn` and `block` for the learned band"
    return (
        f"{learned}, which {firing(with_band(None, None))}. The counts are too noisy for a quiet band to be sure of"
        " seeing half a file: `reconcile` with the sender's control totals."
    )


def _worst(judged: Iterable[Judged]) -> list[Judged]:
    """One for each day or delivery that was judged."""
    ranked = sorted((one for one in judged if one.band or one.mark), key=lambda one: (one.at, one.gravity))
    return list({one.at: one for one in ranked}.values())


def _fired(judged: Iterable[Judged]) -> list[Judged]:
    return [one for one in _worst(judged) if one.found]


def _quantile(values: Iterable[float], share: float) -> float:
    ordered = sorted(values)
    return ordered[ceil(share * len(ordered)) - 1]
