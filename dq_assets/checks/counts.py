"""The verdict on one count, of a day or of a delivery. Pure, so that `dq backtest` can replay it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import median

from dq_assets.checks.bands import LEAST_BLOCK, LEAST_WARN, Band, VolumeSettings, robust_sigma
from dq_assets.checks.baselines import TOTAL, Baselines, DayOutcome
from dq_assets.core import phrases
from dq_assets.core.results import Numbers, Outcome

FEWEST_PEERS = 3


@dataclass(frozen=True)
class Judged:
    segment: str
    at: int
    rows: int
    outcome: Outcome
    band: Band | None = None
    remark: str = ""
    shifted: bool = False

    @property
    def found(self) -> bool:
        return self.outcome.severity >= Outcome.NOTE.severity

    @property
    def mark(self) -> DayOutcome | None:
        marks = {Outcome.WARN: DayOutcome.WARNED, Outcome.BLOCK: DayOutcome.BLOCKED}
        return DayOutcome.SHIFTED if self.shifted else marks.get(self.outcome)

    @property
    def gravity(self) -> tuple[int, int, bool, bool]:
        return self.outcome.severity, self.at, not self.rows, self.segment == TOTAL

    @property
    def numbers(self) -> Numbers:
        if self.band is None:
            return Numbers(self.rows)
        expected, limits = self.band.expected, self.band.warn
        return Numbers(self.rows, expected, max(expected * (1 - limits.loss), 0), expected * (1 + limits.gain))

    def __str__(self) -> str:
        text = phrases.count(self.rows, "row") if self.rows else "no rows"
        if self.band:
            limits = self.band.block if self.outcome is Outcome.BLOCK else self.band.warn
            text += f", expected {self.band.expected:,.0f}" + (f" {limits}" if self.rows else "")
        return f"{text}; {self.remark}" if self.remark else text


@dataclass
class CountJudge:
    """Judge positions in order, and `record` each verdict, so that it bears on later baselines."""

    settings: VolumeSettings
    baselines: Baselines

    def segments(self, at: int) -> Iterator[str]:
        yield TOTAL
        if self.baselines.rows(TOTAL, at):
            yield from (segment for segment, first in self.baselines.first.items() if segment != TOTAL and first <= at)

    def record(self, judged: Judged) -> Judged:
        self.baselines.mark(judged.segment, judged.at, judged.mark)
        return judged

    def judge(self, segment: str, at: int) -> Judged:
        baselines = self.baselines
        rows, baseline = baselines.rows(segment, at), baselines.of(segment, at)
        skip = Judged(segment, at, rows, Outcome.SKIP)
        if segment != TOTAL:
            if at == baselines.first[segment] != baselines.segments_from:
                return replace(skip, outcome=Outcome.NOTE, remark="a new segment")
            usual = baseline or self.lately(segment, at)
            if not usual or not all(usual) or median(usual) < self.settings.min_rows:
                return skip
        enough = len(baseline) >= (self.fewest_peers() if baselines.restart(segment, at) is None else 1)
        band = self._band(baseline, segment, at) if enough else None
        if not rows and self.needs_rows(segment):
            return Judged(segment, at, 0, Outcome.BLOCK, band)
        if reason := self.swing_expected(at):
            return replace(skip, remark=reason)
        if band is None:
            return replace(
                skip, remark=self.too_few(len(baseline), at) if not enough else "its spread is not known yet"
            )
        judged = Judged(segment, at, rows, band.outcome(rows), band)
        if judged.found and (run := baselines.shift(segment, at, band.expected)):
            level = self._band(run, segment, at)
            if level and level.outcome(rows) is Outcome.PASS:
                return Judged(segment, at, rows, Outcome.PASS, level, "the baseline has moved to this level", True)
        return judged

    def _band(self, baseline: Sequence[int], segment: str, at: int) -> Band | None:
        if not self.settings.learned:
            return Band.stated(baseline, self.settings)
        sigma = robust_sigma(self.baselines.deviations(segment, at))
        if sigma is None:
            return self.untried_band(baseline)
        return Band.learned(baseline, sigma, self.settings.min_rows, self.least_losses(at))

    # Where days and deliveries differ.

    def fewest_peers(self) -> int:
        return FEWEST_PEERS

    def needs_rows(self, segment: str) -> bool:
        return True

    def lately(self, segment: str, at: int) -> list[int]:
        """What shows that a segment is established, if it has no peers yet."""
        return []

    def swing_expected(self, at: int) -> str:
        return ""

    def least_losses(self, at: int) -> tuple[float, float]:
        return LEAST_WARN, LEAST_BLOCK

    def untried_band(self, baseline: Sequence[int]) -> Band | None:
        return None

    def too_few(self, peers: int, at: int) -> str:
        return f"{phrases.count(peers, 'earlier delivery', 'earlier deliveries')} to compare with, too few for a band"
