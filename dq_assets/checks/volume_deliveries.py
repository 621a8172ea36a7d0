"""Volume by delivery, for snapshots and for sources with no event time. Pure."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from dq_assets.checks.bands import LEAST_UNTRIED, LEAST_WARN, Band, VolumeSettings
from dq_assets.checks.baselines import TOTAL, Baselines, Counts, DayOutcome
from dq_assets.checks.counts import CountJudge, Judged
from dq_assets.core.decisions import ReleasedFinding


@dataclass(frozen=True)
class DeliveryCount:
    """One delivery's rows, in total and per segment, and what became of each."""

    rank: int
    rows: dict[str, int]
    marks: dict[str, str]


def identity(rank: int) -> str:
    """A release is for one delivery, not for every later one with as few rows."""
    return f"delivery {rank}"


@dataclass
class DeliveryJudge(CountJudge):
    snapshot: bool

    @classmethod
    def over(
        cls,
        tallies: Sequence[DeliveryCount],
        settings: VolumeSettings,
        snapshot: bool,
        new_normals: Sequence[ReleasedFinding] = (),
    ) -> "DeliveryJudge":
        counts: Counts = defaultdict(dict, {TOTAL: {}})
        for at, tally in enumerate(tallies):
            for segment, rows in tally.rows.items():
                counts[segment].update({at: rows} if rows else {})
        marks = {(s, at): DayOutcome(mark) for at, tally in enumerate(tallies) for s, mark in tally.marks.items()}
        turns = {identity(tally.rank): at for at, tally in enumerate(tallies)}
        restarts = [(accepted.segment, turns[accepted.value]) for accepted in new_normals if accepted.value in turns]
        return cls(settings, Baselines(counts, 1, settings.learned, marks=marks, new_normals=restarts), snapshot)

    def delivery(self, at: int) -> list[Judged]:
        """The total comes first."""
        return [self.record(self.judge(segment, at)) for segment in self.segments(at)]

    def fewest_peers(self) -> int:
        return 1 if self.snapshot else super().fewest_peers()

    def needs_rows(self, segment: str) -> bool:
        return self.snapshot

    def untried_band(self, baseline: Sequence[int]) -> Band | None:
        """A snapshot may change only once a year, so it cannot wait for its spread to be learned."""
        return Band.learned(baseline, 0, self.settings.min_rows, (LEAST_WARN, LEAST_UNTRIED)) if self.snapshot else None
