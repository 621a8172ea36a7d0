"""Replay `volume` over a table's history, and suggest a band."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import date
from math import ceil, inf
from statistics import fmean, median

from dq_assets.checks.backtest import FEWEST_DAYS, QUIET, Alarm, Backtest, quantile
from dq_assets.checks.context import CheckContext
from dq_assets.checks.kinds.volume.bands import VolumeSettings
from dq_assets.checks.kinds.volume.baselines import TOTAL
from dq_assets.checks.kinds.volume.by_day import ByDay
from dq_assets.checks.kinds.volume.day_judge import history
from dq_assets.checks.kinds.volume.judges import DeliveryCount, DeliveryJudge, Judged
from dq_assets.checks.kinds.volume.memory import segments_by_day
from dq_assets.core import phrases
from dq_assets.core.results import Outcome
from dq_assets.core.settings import WEEKDAYS


def replay_days(check: str, table: ByDay) -> Backtest:
    context, stated, totals = table.context, table.settings, table.totals
    if (finished := table.finished) is None:
        return Backtest(context.table, check)
    days = history(totals, finished.toordinal())
    counts = {TOTAL: totals} | segments_by_day(context, table.by, days)

    def under(settings: VolumeSettings) -> list[Judged]:
        return list(replace(table, settings=settings).judge_of(counts).replay(days))

    replay = _volume(check, stated, context, under, lambda count: (date.fromordinal(count.at), ""))
    weekdays = {WEEKDAYS[date.fromordinal(at).weekday()] for at in days if at in totals}
    never = [day for day in WEEKDAYS if day not in weekdays and day not in context.calendar.closed]
    if never and len(days) >= FEWEST_DAYS:
        closed = ", ".join([*context.calendar.closed, *never])
        return replace(replay, suggestion=f"Set `closed: [{closed}]`: those days never have rows. {replay.suggestion}")
    return replay


def replay_deliveries(check: str, stated: VolumeSettings, snapshot: bool, context: CheckContext) -> Backtest:
    """In total only: the segments of a snapshot are gone once the next has replaced it."""
    loads = context.source.loads
    tallies = [DeliveryCount(load.rank, {TOTAL: load.stats.rows}, {}) for load in loads]

    def under(settings: VolumeSettings) -> list[Judged]:
        judge = DeliveryJudge.over(tallies, settings, snapshot, context.past.new_normals)
        return [count for at in range(len(loads)) for count in judge.delivery(at)]

    return _volume(
        check,
        stated,
        context,
        under,
        lambda count: (context.calendar.day_of(loads[count.at].landed), loads[count.at].path),
    )


def _volume(
    check: str,
    stated: VolumeSettings,
    context: CheckContext,
    under: Callable[[VolumeSettings], list[Judged]],
    when: Callable[[Judged], tuple[date, str]],
) -> Backtest:
    judged = under(stated)
    alarms = []
    for count in _fired(judged):
        day, path = when(count)
        alarms.append(Alarm(day, count.outcome, f"{path or phrases.scope(count.segment, day)}: {count}"))
    bands = [(count.rows, count.band) for count in judged if count.segment == TOTAL and count.band and count.rows]
    loss = halves = None
    if bands:
        loss = round(min(median(band.warn.loss for _, band in bands), 1), 3)
        halves = round(fmean(band.outcome(rows // 2) is not Outcome.PASS for rows, band in bands), 3)
    suggestion = _volume_suggestion(stated, under)
    return Backtest(context.table, check, len(_worst(judged)), tuple(alarms), loss, halves, suggestion)


def _volume_suggestion(settings: VolumeSettings, under: Callable[[VolumeSettings], list[Judged]]) -> str:
    def with_band(warn: float | None, block: float | None) -> list[Judged]:
        return under(settings.model_copy(update={"warn": warn, "block": block}))

    def firing(judged: Sequence[Judged]) -> str:
        return f"would have fired on {len(_fired(judged)):,} of {len(_worst(judged)):,}"

    strays: dict[int, float] = defaultdict(float)
    for count in with_band(inf, None):
        if count.band and count.rows and count.band.expected >= settings.min_rows:
            strays[count.at] = max(strays[count.at], abs(count.rows / count.band.expected - 1))
    if len(strays) < FEWEST_DAYS:
        return ""
    warn = max(ceil(100 * quantile(strays.values(), QUIET)), 5)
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
    ranked = sorted(
        (count for count in judged if count.band or count.mark), key=lambda count: (count.at, count.gravity)
    )
    return list({count.at: count for count in ranked}.values())


def _fired(judged: Iterable[Judged]) -> list[Judged]:
    return [count for count in _worst(judged) if count.found]
