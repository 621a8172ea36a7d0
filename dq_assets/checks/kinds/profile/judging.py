"""Judge a profile against those before it. Pure.

Each statistic is forecast, and its score is its error over the errors that it usually has. The table's score is the
largest, and one threshold holds for that: so a table with more columns does not raise more false alarms.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from math import log, sqrt
from statistics import median

from dq_assets.checks.kinds.profile import statistics as s
from dq_assets.checks.kinds.profile.measuring import SAMPLE_ROWS, Profile
from dq_assets.checks.kinds.profile.statistics import ColumnStatistic, Statistic
from dq_assets.core.results import Outcome

KEPT = 98
"""Days, or deliveries, of history."""
WARN_AT, BLOCK_AT = 2.5, 4.5
FEWEST_ROWS = 5
SETTLED = 14
"""With less history than this, a table's usual errors are taken to be larger than they have been."""
SUNDAY = 0
"""The remainder of its ordinal, in weeks. A day that keeps a Sunday's hours is a holiday, and has not been shifted."""
IN_CENTS = 1.7
"""A rise in size, in powers of ten, that is further than any month or weekday jumps."""
DENSE = log(2)
"""A key that usually skips half its numbers or more shares them with other tables, so a quiet day skips more."""
RESENT_WITHIN = 56
RESENT = ColumnStatistic(s.TABLE, "sent again")


@dataclass(frozen=True)
class Deviation:
    measure: ColumnStatistic
    score: float
    outcome: Outcome
    today: float = 0
    usual: float = 0
    label: str = ""


@dataclass
class Past:
    profile: Profile
    score: float = 0
    failed: frozenset[str] = frozenset()
    """The columns for which it is in no baseline."""
    blocked: bool = False


@dataclass(frozen=True)
class Scored:
    score: float
    threshold: float
    deviations: list[Deviation]
    """The worst first."""


@dataclass
class ProfileJudge:
    """Positions are days' ordinals, or deliveries' turns. Judge them in order, and `record` each."""

    weekly: bool
    fewest: int = SETTLED
    past: dict[int, Past] = field(default_factory=dict)
    new_normals: Mapping[str, int] = field(default_factory=dict)
    """For a column, the position from which its history counts."""
    is_ordinary: Callable[[int], bool] = lambda at: True
    is_unsettled: Callable[[int], bool] = lambda at: False
    """Near a holiday, behaviour is allowed to swing."""

    def record(self, at: int, profile: Profile, judged: Scored | None) -> None:
        found = judged.deviations if judged else []
        failed = frozenset(deviation.measure.column for deviation in found)
        blocked = any(deviation.outcome is Outcome.BLOCK for deviation in found)
        self.past[at] = Past(profile, judged.score if judged else 0, failed, blocked)

    def baseline(self, at: int) -> "Baseline":
        earlier = {p: self.past[p] for p in sorted(self.past) if at - KEPT <= p < at and self.is_ordinary(p)}
        return Baseline(self, at, {p: entry for p, entry in earlier.items() if entry.profile.rows >= FEWEST_ROWS})


@dataclass
class Baseline:
    judge: ProfileJudge
    at: int
    earlier: dict[int, Past]
    _series: dict[ColumnStatistic, dict[int, float]] = field(default_factory=dict)
    _forecasts: dict[ColumnStatistic, tuple[float, float]] = field(default_factory=dict)
    _clean: dict[str, dict[int, Profile]] = field(default_factory=dict)

    def verdict(self, profile: Profile, finished: bool = True) -> Scored | None:
        """None without enough rows or history. Of a day that is not finished, only gross changes of form count."""
        labels = self._add_times(profile) if finished else {}
        if len(self.earlier) < self.judge.fewest or profile.rows < FEWEST_ROWS:
            return None
        scores = sorted(entry.score for entry in self.earlier.values() if not entry.blocked)
        threshold = min(max(WARN_AT, 1.1 * _quantile(scores or [0], 0.98)), BLOCK_AT)
        values = dict.fromkeys(self._categories_in(profile), 0.0) | profile.values
        scored = [deviation for measure, value in values.items() if (deviation := self._score(measure, value, profile))]
        scored += self._resent(profile) if finished else []
        counted = [d for d in scored if d.outcome is Outcome.BLOCK or (finished and d.score >= threshold)]
        found = [replace(deviation, label=labels.get(deviation.measure, deviation.label)) for deviation in counted]
        found.sort(key=lambda deviation: (deviation.outcome.severity, deviation.score), reverse=True)
        return Scored(max((deviation.score for deviation in scored), default=0), threshold, found)

    def usual(self, measure: ColumnStatistic) -> float | None:
        recent = list(self.series(measure).values())[-SETTLED:]
        return median(recent) if recent else None

    def series(self, measure: ColumnStatistic) -> dict[int, float]:
        if measure not in self._series:
            clean = self._clean_for(measure.column)
            if measure.statistic == s.MIX.name:
                listed = measure._replace(label="")
                series = {p: entry.values.get(measure, 0) for p, entry in clean.items() if listed in entry.values}
            else:
                series = {p: entry.values[measure] for p, entry in clean.items() if measure in entry.values}
            self._series[measure] = series
        return self._series[measure]

    def _clean_for(self, column: str) -> dict[int, Profile]:
        if column not in self._clean:
            restarts = self.judge.new_normals
            start = restarts[column] if restarts.get(column, self.at) < self.at else 0
            accepted = {p for p in restarts.values() if p < self.at}
            self._clean[column] = {
                p: entry.profile
                for p, entry in self.earlier.items()
                if p >= start and (p == start or (column not in entry.failed and (not entry.blocked or p in accepted)))
            }
        return self._clean[column]

    def _score(self, measure: ColumnStatistic, value: float, profile: Profile) -> Deviation | None:
        statistic, series = s.BY_NAME[measure.statistic], self.series(measure)
        restarted = self.judge.new_normals.get(measure.column, self.at) < self.at
        if len(series) < (1 if restarted else self.judge.fewest) or (usual := self.usual(measure)) is None:
            return None
        if statistic is s.MIX and not value and measure.label:
            return self._vanished(measure, usual, profile)
        in_cents = statistic is s.SIZE and value - usual > IN_CENTS
        if abs(value - usual) < statistic.least or not (in_cents or self._applies(statistic, measure, usual)):
            return None

        expected, usual_error = self._forecast(measure, statistic)
        change = value - expected
        if abs(change) < statistic.least or (statistic.only_rises and change < 0):
            return None
        rows = profile.rows * profile.values.get(_share_of(measure), 1) if statistic is s.SEGMENT_SIZE else profile.rows
        thinner = sqrt(max(self._usual_rows / profile.rows, 1)) ** 0.5
        young = max(SETTLED / len(series), 1) ** 0.25
        scale = (usual_error * thinner + statistic.noise(max(rows, 1))) * young
        score = abs(statistic.scaled(value) - statistic.scaled(expected)) / scale
        is_gross = statistic.gross is not None and abs(change) >= statistic.gross
        if not is_gross or statistic in (s.CUT_OFF, s.SHIFTED):
            score /= 3 if self.judge.is_unsettled(self.at) else 1
        blocks = is_gross and score >= (2 * BLOCK_AT if statistic is s.CUT_OFF else BLOCK_AT)
        return Deviation(measure, score, Outcome.BLOCK if blocks else Outcome.WARN, value, expected, measure.label)

    def _applies(self, statistic: Statistic, measure: ColumnStatistic, usual: float) -> bool:
        if statistic is s.REPEATED:
            return usual < 0.25  # Where rows are often alike, a busy day has more that are.
        if statistic is s.GAPS:
            return usual < DENSE
        if statistic is s.MIX and usual < 0.02:
            return False  # A new category is no alarm.
        recent = list(self._clean_for(measure.column).values())[-SETTLED:]
        one_valued = sum(measure.column in entry.one_valued for entry in recent) * 2 > len(recent)
        return statistic.of_one_value or not one_valued

    def _vanished(self, measure: ColumnStatistic, usual: float, profile: Profile) -> Deviation | None:
        """A category that has had rows on every day, and of which this day should have had many."""
        shares = list(self.series(measure).values())[-4 * 7 :]
        if not self._applies(s.MIX, measure, usual) or min(shares) == 0:
            return None
        score = min(min(shares) * min(profile.rows, SAMPLE_ROWS) / 4, 2 * BLOCK_AT)
        score /= 3 if self.judge.is_unsettled(self.at) else 1
        return Deviation(measure, score, Outcome.WARN, 0, usual, measure.label)

    def _forecast(self, measure: ColumnStatistic, statistic: Statistic) -> tuple[float, float]:
        """What is expected, by whichever way has erred least, and how far that way usually errs."""
        if measure not in self._forecasts:
            series = self.series(measure)
            ways = [_by_recent(series, self.at), *([_by_weekday(series, self.at)] if self.judge.weekly else [])]
            choices: list[tuple[float, float]] = []
            for forecasts in ways:
                errors = [
                    abs(statistic.scaled(series[p]) - statistic.scaled(f)) for p, f in forecasts.items() if p in series
                ]
                if self.at in forecasts and (len(errors) >= 7 or not choices):
                    choices.append((_quantile(errors or [0], 0.95), forecasts[self.at]))
            error, expected = min(choices)
            self._forecasts[measure] = expected, error
        return self._forecasts[measure]

    def _categories_in(self, profile: Profile) -> Iterator[ColumnStatistic]:
        """Those that each column had when it was last clean."""
        for listed in (m for m in profile.values if m.statistic == s.MIX.name and not m.label):
            for last in list(self._clean_for(listed.column).values())[-1:]:
                yield from (m for m in last.values if m[:2] == listed[:2])

    def _resent(self, profile: Profile) -> list[Deviation]:
        """Only of a feed whose days have all been different."""
        digests = {p: entry.profile.digest for p, entry in self.earlier.items() if not entry.blocked}
        same = [p for p, digest in digests.items() if digest == profile.digest and p >= self.at - RESENT_WITHIN]
        accepted = self.judge.new_normals.get(s.TABLE, self.at) < self.at
        if (
            not same
            or accepted
            or not self.judge.weekly
            or profile.rows < 20
            or len(set(digests.values())) < len(digests)
        ):
            return []
        return [Deviation(RESENT, 4 * BLOCK_AT, Outcome.BLOCK, label=str(date.fromordinal(same[-1])))]

    def _add_times(self, profile: Profile) -> dict[ColumnStatistic, str]:
        """These two depend on the usual day, so they join the profile here. Returns their labels."""
        timed = {p: entry.hours for p, entry in self._clean_for(s.TABLE).items() if entry.hours}
        usual, sundays = _usual_hours(timed, self.at % 7), _usual_hours(timed, SUNDAY)
        if not profile.hours or not usual:
            return {}
        fits = _fits(profile.hours, usual)
        best_fit = max(fits.values())
        if best_fit - fits[0] >= s.SHIFTED.least and sum(map(min, sundays, profile.hours)) > best_fit:
            usual, fits = sundays, _fits(profile.hours, sundays)
        on_the_hour = round(profile.last_event * 60) % 60 == 1
        hour, part = divmod(min(int(profile.last_event) + 1 if on_the_hour else profile.last_event, 24), 1)
        after = sum(usual[int(hour) :]) - part * sum(usual[int(hour) : int(hour) + 1])
        best = max(fits, key=lambda n: fits[n])
        cut_off, shifted = ColumnStatistic(s.TABLE, s.CUT_OFF.name), ColumnStatistic(s.TABLE, s.SHIFTED.name)
        profile.values |= {cut_off: max(after, 0), shifted: fits[best] - fits[0]}
        minutes = max(round(profile.last_event * 60) - 1, 0)
        return {cut_off: f"{minutes // 60:02}:{minutes % 60:02}", shifted: f"{min(best, 24 - best)} hours"}

    @cached_property
    def _usual_rows(self) -> float:
        return median(entry.profile.rows for entry in self.earlier.values())


def _usual_hours(timed: Mapping[int, list[float]], weekday: int) -> list[float]:
    peers = [hours for p, hours in timed.items() if p % 7 == weekday][-6:]
    return [sum(shares) / len(peers) for shares in zip(*peers, strict=True)]


def _fits(hours: list[float], usual: list[float]) -> dict[int, float]:
    """The share of the rows that fit the usual day, if they are moved by each number of hours."""
    return {n: sum(map(min, usual, hours[n:] + hours[:n])) for n in (0, *range(2, 23))}


def _share_of(measure: ColumnStatistic) -> ColumnStatistic:
    return ColumnStatistic(measure.label.partition("=")[0], s.MIX.name, measure.label)


def _by_recent(series: Mapping[int, float], at: int) -> dict[int, float]:
    values, positions = list(series.values()), [*series, at]
    return {p: median(values[max(n - SETTLED, 0) : n]) for n, p in enumerate(positions) if n >= min(3, len(values))}


def _by_weekday(series: Mapping[int, float], at: int) -> dict[int, float]:
    forecasts, peers = {}, dict[int, list[float]]()
    for p in (*series, at):
        earlier = peers.setdefault(p % 7, [])
        if earlier:
            forecasts[p] = median(earlier[-5:])
        earlier += [series[p]] if p in series else []
    return forecasts


def _quantile(values: Iterable[float], share: float) -> float:
    ordered = sorted(values)
    return ordered[min(int(share * len(ordered)), len(ordered) - 1)]


EXPLAINED_BY_AGE = 0.25
"""A change is put down to the day's youth if earlier days, when they were new, showed this share of it."""


def less_what_age_explains(scored: Scored, as_they_came: Baseline) -> Scored:
    """For a snapshot's new day, judged against its own older days, whose rows may have filled in since they came.

    `as_they_came` has too few days to judge by, and may have none.
    """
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
